/** The graded evidence of one disease or one microbe, as a conclusion and as tables. */

import type { Citation, RowDetails, Statement } from "../payload";
import type { Frame } from "../table/frame";
import { capitalize } from "../text";
import type { Atlas } from "./atlas";
import { createConfounderRenderer, formatPairUrl } from "./links";
import { TableSection } from "./TableSection";
import { ESTABLISHED_DEFINITION, formatSiteName, formatSitePhrase } from "./wording";

const MAX_NAMES_IN_CONCLUSION = 5;

interface EvidenceProps {
  atlas: Atlas;
  /** Rows of `atlas.summary`. */
  rows: number[];
  labelKey: "disease" | "microbe";
  rank?: string;
}

/** Return the label of `rows`, which belong to one disease or microbe, with their sites and any contaminant caveat. */
function formatLabelWithSites(summary: Frame, label: string, rows: number[], includesSites: boolean): string {
  const annotations = includesSites ? summary.getDistinctTexts(rows, "site").map(formatSiteName) : [];
  if (rows.some((row) => summary.getText(row, "caveat").includes("contaminant")))
    annotations.push("a likely contaminant");
  return annotations.length > 0 ? `${label} (${annotations.join(", ")})` : label;
}

export function EvidenceConclusion({ atlas: { summary }, rows, labelKey }: EvidenceProps) {
  const establishedRows = summary.selectRows({ established: "yes" }, rows);
  const sites = summary.getDistinctTexts(establishedRows, "site");
  // A site that all rows share is named once.
  const sharedSitePhrase = sites.length === 1 && sites[0] ? ` ${formatSitePhrase(sites[0])}` : "";
  const lines = ["increased", "decreased"].flatMap((direction) => {
    const groups = [...summary.groupRows(summary.selectRows({ direction }, establishedRows), labelKey)];
    if (groups.length === 0) return [];
    const labels = groups
      .slice(0, MAX_NAMES_IN_CONCLUSION)
      .map(([label, group]) => formatLabelWithSites(summary, label, group, sites.length > 1));
    if (groups.length > labels.length) labels.push(`and ${groups.length - labels.length} more`);
    return (
      <p key={direction}>
        <strong>
          Established{sharedSitePhrase} as {direction}
          {labelKey === "disease" && " in"}:
        </strong>{" "}
        {labels.join("; ")}.
      </p>
    );
  });
  return <div class="summary lead">{lines.length > 0 ? lines : "No change is established here yet."}</div>;
}

/** Return a statement for each direction in `rows` of the papers or the cohorts in `frame`. */
function listStatements(
  frame: Frame,
  rows: number[],
  heading: string,
  labelKey: string,
  noDirectionText: string,
): Statement[] {
  return [...frame.groupRows(rows, "direction")].map(([direction, group]) => {
    const citations = [...frame.groupRows(group, labelKey)].map(
      ([label, [row]]): Citation => [label, frame.getText(row, "url")],
    );
    return [heading, `${capitalize(direction || noDirectionText)}:`, citations];
  });
}

function buildRowDetails({ summary, papers, cohorts }: Atlas, row: number): RowDetails {
  const cells = Object.fromEntries(["microbe", "disease", "site"].map((key) => [key, summary.getText(row, key)]));
  const statements = [
    ...listStatements(cohorts, cohorts.selectRows(cells), "Cohorts", "cohort", "no change"),
    ...listStatements(papers, papers.selectRows(cells), "Papers", "reference", "changed, with no direction given"),
  ];
  return { statements, contributions: [], edges: [] };
}

export function EvidenceTable({
  atlas,
  rows,
  labelKey,
  rank,
  isEstablished,
}: EvidenceProps & { isEstablished: boolean }) {
  const { summary } = atlas;
  const instruction = `Follow a ${labelKey} for its papers and cohorts.`;
  return (
    <TableSection
      id={isEstablished ? "established" : "unestablished"}
      title={isEstablished ? "Established changes" : "Changes that are not established"}
      intro={
        isEstablished
          ? `${ESTABLISHED_DEFINITION} ${instruction}`
          : `${instruction} With no grade, cohorts tested it and found no change.`
      }
      frame={summary}
      rows={summary.selectRows({ established: isEstablished ? "yes" : "no" }, rows)}
      labelKey={labelKey}
      hiddenKeys={[labelKey === "disease" ? "microbe" : "disease"]}
      getCellUrl={(row, key) =>
        key === labelKey ? formatPairUrl(summary, row, { site: summary.getText(row, "site"), rank }) : undefined
      }
      getDetails={(row) => buildRowDetails(atlas, row)}
      renderCell={createConfounderRenderer(atlas, summary)}
    />
  );
}

/** A disease and a microbe: their evidence at each site, their studies and their prediction. */

import { DrawnFigure } from "../../figures/Figure";
import { buildPlotEntries, drawRowPlot } from "../../figures/rowPlot";
import { Notes } from "../../layout/Disclosure";
import { joinItems } from "../../layout/inline";
import { Main } from "../../layout/Page";
import type { Frame } from "../../table/frame";
import { capitalize } from "../../text";
import type { Atlas, Ranking } from "../atlas";
import { createConfounderRenderer, EntityLink, formatPairUrl } from "../links";
import { formatSubject, type Scope, ScopeControls } from "../scope";
import { TableSection } from "../TableSection";
import { formatSiteName, formatSitePhrase, formatStudyCounts } from "../wording";

const EFFECT_KEYS = { value: "effect", low: "effect_low", high: "effect_high", series: "direction" };

interface PairProps {
  atlas: Atlas;
  disease: string;
  microbe: string;
  scope: Scope;
}

function describeFinding(summary: Frame, row: number): string {
  const grade = summary.getText(row, "grade");
  if (!grade) return "no change was found";
  if (grade === "mixed") return "studies disagree";
  return `${summary.getText(row, "direction") || "reported with no direction"}, on ${grade} evidence`;
}

function describeSiteEvidence(summary: Frame, row: number): string {
  const studyCounts = formatStudyCounts(summary.getValue(row, "studies"), summary.getValue(row, "cohorts"));
  const [site, caveat, confounders] = ["site", "caveat", "confounders"].map((key) => summary.getText(row, key));
  return [
    `${capitalize(formatSitePhrase(site))}: ${describeFinding(summary, row)} (${studyCounts}).`,
    caveat && `Caveat: ${caveat}.`,
    confounders && `Possible confounders: ${confounders}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Return the ranking within `scope`, limited to the pair's row. Other ranks are fallbacks for `scope.rank`. */
function findPairRanking({ atlas, disease, microbe, scope }: PairProps): Ranking | undefined {
  for (const rank of new Set([scope.rank, undefined, ...atlas.payload.ranks])) {
    const ranking = atlas.findRanking(disease, scope.site, rank);
    const rows = ranking?.frame.selectRows({ microbe }, ranking.rows) ?? [];
    if (ranking && rows.length > 0) return { ...ranking, rows };
  }
  return undefined;
}

function describeCandidate({ frame, rows: [row], rank, site, genericStatement }: Ranking): string {
  if (genericStatement) return genericStatement;
  const position = `It is ${rank ? `${rank} ` : ""}candidate ${frame.getText(row, "rank")} to examine${site && ` ${formatSitePhrase(site)}`}`;
  const reason = frame.getText(row, "reason");
  return reason ? `${position}: ${reason}.` : `${position}.`;
}

/** An interval plot of the AUC of each cohort at the site of `summaryRow`, followed by the pooled AUC. */
function CohortFigure({
  atlas: { summary, cohorts },
  summaryRow,
  cohortRows,
  title,
}: {
  atlas: Atlas;
  summaryRow: number;
  cohortRows: number[];
  title: string;
}) {
  const site = summary.getText(summaryRow, "site");
  const entries = buildPlotEntries(cohorts, cohorts.selectRows({ site }, cohortRows), {
    ...EFFECT_KEYS,
    label: "cohort",
  })
    .map((entry) => ({ ...entry, series: entry.series || "not significant" }))
    .sort((first, second) => second.value - first.value);
  if (entries.length === 0) return null;
  if (entries.length > 1) {
    const pooledEntries = buildPlotEntries(summary, [summaryRow], { ...EFFECT_KEYS, label: "site" });
    entries.push(...pooledEntries.map((entry) => ({ ...entry, label: "Pooled", series: "pooled" })));
  }
  const options = {
    title,
    subtitle: `Case-control cohorts ${formatSitePhrase(site)}`,
    axisTitle: "AUC (above 0.5 is higher in cases)",
    reference: { value: 0.5, label: "chance" },
    entries,
  };
  return <DrawnFigure title={`AUC ${site}`} caption="" drawPlot={(width) => drawRowPlot(options, width)} />;
}

function OtherSites({ summary, rows, rank }: { summary: Frame; rows: number[]; rank?: string }) {
  if (rows.length === 0) return null;
  const items = rows.map((row) => {
    const site = summary.getText(row, "site");
    return [
      <a key={site} href={formatPairUrl(summary, row, { site, rank })}>
        {formatSiteName(site)}
      </a>,
      ` (${describeFinding(summary, row)})`,
    ];
  });
  return <p class="summary">Other sites: {joinItems(items)}.</p>;
}

export function PairView(props: PairProps) {
  const { atlas, disease, microbe, scope } = props;
  const { summary, papers, cohorts } = atlas;
  const { site } = scope;
  const allRows = summary.selectRows({ microbe, disease });
  const [rows, paperRows, cohortRows] = [summary, papers, cohorts].map((frame) =>
    frame.selectRows({ microbe, disease, site }),
  );
  const ranking = findPairRanking(props);
  const title = `${microbe} in ${disease}`;
  return (
    <Main title={title} subject={formatSubject(title, { site })}>
      <ScopeControls scope={scope} sites={summary.getDistinctTexts(allRows, "site")} />
      <div class="summary lead">
        {rows.map((row) => (
          <p key={row}>{describeSiteEvidence(summary, row)}</p>
        ))}
        {rows.length === 0 &&
          `No study in this data reports or measures this pair${site === undefined ? "" : ` ${formatSitePhrase(site)}`}.`}
      </div>
      {ranking && <p class="summary">{describeCandidate(ranking)}</p>}
      <OtherSites summary={summary} rows={allRows.filter((row) => !rows.includes(row))} rank={scope.rank} />
      <p class="summary screen-only">
        More on <EntityLink kind="disease" name={disease} scope={scope} />, or on{" "}
        <EntityLink kind="microbe" name={microbe} scope={{ site }} />.
      </p>
      <TableSection
        id="evidence"
        title="Evidence"
        frame={summary}
        rows={rows}
        hiddenKeys={["disease", "microbe"]}
        renderCell={createConfounderRenderer(atlas, summary)}
      >
        <div class="figures">
          {rows.map((row) => (
            <CohortFigure key={row} atlas={atlas} summaryRow={row} cohortRows={cohortRows} title={title} />
          ))}
        </div>
      </TableSection>
      {ranking && (
        <TableSection
          id="prediction"
          title="Prediction"
          frame={ranking.frame}
          rows={ranking.rows}
          hiddenKeys={["microbe", "reason"]}
          renderCell={createConfounderRenderer(atlas, ranking.frame)}
        >
          <Notes id="prediction.notes" notes={ranking.notes} />
        </TableSection>
      )}
      <TableSection
        id="papers"
        title="Papers"
        intro="A paper has a row for each comparison that it makes."
        frame={papers}
        rows={paperRows}
        labelKey="reference"
      />
      <TableSection id="cohorts" title="Measured cohorts" frame={cohorts} rows={cohortRows} labelKey="cohort" />
    </Main>
  );
}

/** Two diseases: the changes that are established in both, and in only one. */

import { Notes } from "../../layout/Disclosure";
import { Main } from "../../layout/Page";
import { Frame } from "../../table/frame";
import { formatCount } from "../../text";
import type { Atlas } from "../atlas";
import { EntityLink, formatEntityUrl, formatPairUrl } from "../links";
import { formatSubject, type Scope, ScopeControls } from "../scope";
import { TableSection } from "../TableSection";
import { ESTABLISHED_DEFINITION, formatSiteName } from "../wording";

const MAX_NAMES_IN_CONCLUSION = 5;
const SHARED_KEYS = ["microbe", "site"];
const DOWNLOAD_NAMES_BY_KEY = {
  direction: "direction",
  grade: "grade",
  effect: "AUC",
  effect_low: "AUC low",
  effect_high: "AUC high",
};
const SINGLE_DISEASE_CAVEAT =
  "This need not be a difference: the other disease may be less studied. There, an AUC with no direction means no change, and a blank means no study.";

/** One microbe at one site. */
interface Change {
  /** The summary row for each disease, or undefined if the disease has none. */
  rows: (number | undefined)[];
  establishedRows: number[];
}

function joinChanges(summary: Frame, rowsPerDisease: number[][]): Change[] {
  const getKey = (row: number) => JSON.stringify(SHARED_KEYS.map((key) => summary.getText(row, key)));
  const isEstablished = (row: number | undefined): row is number =>
    row !== undefined && summary.getText(row, "established") === "yes";
  const indexes = rowsPerDisease.map((rows) => new Map(rows.map((row) => [getKey(row), row])));
  const establishedKeys = new Set(rowsPerDisease.flat().filter(isEstablished).map(getKey));
  return [...establishedKeys].map((key) => {
    const rows = indexes.map((rowsByKey) => rowsByKey.get(key));
    return { rows, establishedRows: rows.filter(isEstablished) };
  });
}

/** Return `changes` as a table with the columns of both `diseases`, whose keys end in the disease's index. */
function buildComparisonFrame(summary: Frame, changes: Change[], diseases: string[]): Frame {
  const columns = SHARED_KEYS.map((key) =>
    summary.takeColumn(
      key,
      changes.map((change) => change.establishedRows[0]),
    ),
  );
  const downloadNames: Record<string, string> = {};
  for (const [index, disease] of diseases.entries()) {
    for (const [key, downloadName] of Object.entries(DOWNLOAD_NAMES_BY_KEY)) {
      const column = summary.takeColumn(
        key,
        changes.map((change) => change.rows[index]),
      );
      columns.push({ ...column, key: `${key}${index}`, heading: key === "direction" ? disease : column.heading });
      downloadNames[`${key}${index}`] = `${downloadName}: ${disease}`;
    }
  }
  return new Frame({ rowCount: changes.length, columns, displayedKeys: columns.map(({ key }) => key), downloadNames });
}

interface ChangeTableProps {
  summary: Frame;
  diseases: string[];
  changes: Change[];
  id: string;
  title: string;
  intro?: string;
}

function ChangeTable({ summary, diseases, changes, ...sectionProps }: ChangeTableProps) {
  const frame = buildComparisonFrame(summary, changes, diseases);
  function getCellUrl(row: number, key: string): string | undefined {
    const scope = { site: frame.getText(row, "site") };
    if (key === "microbe") return formatEntityUrl({ kind: "microbe", name: frame.getText(row, key) }, scope);
    const summaryRow = changes[row].rows.find((_, index) => key === `direction${index}`);
    return summaryRow === undefined ? undefined : formatPairUrl(summary, summaryRow, scope);
  }
  return (
    <TableSection {...sectionProps} frame={frame} rows={frame.allRows} labelKey="microbe" getCellUrl={getCellUrl} />
  );
}

/** Return the count of `changes`, followed by up to `MAX_NAMES_IN_CONCLUSION` microbes with their sites. */
function describeChanges(summary: Frame, changes: Change[]): string {
  if (changes.length === 0) return "no established change.";
  const labels = changes
    .slice(0, MAX_NAMES_IN_CONCLUSION)
    .map(
      ({ establishedRows: [row] }) =>
        `${summary.getText(row, "microbe")} (${formatSiteName(summary.getText(row, "site"))})`,
    );
  if (changes.length > labels.length) labels.push(`and ${changes.length - labels.length} more`);
  return `${formatCount(changes.length, "established change")}: ${labels.join("; ")}.`;
}

export function CompareView({ atlas, diseases, scope }: { atlas: Atlas; diseases: string[]; scope: Scope }) {
  const { summary } = atlas;
  const allRowsPerDisease = diseases.map((disease) => summary.selectRows({ disease }));
  const changes = joinChanges(
    summary,
    allRowsPerDisease.map((rows) => summary.selectRows({ site: scope.site, taxon_rank: scope.rank }, rows)),
  );
  const changesInBothDiseases = changes.filter((change) => change.establishedRows.length === 2);
  const hasOneDirection = (change: Change) =>
    summary.getDistinctTexts(change.establishedRows, "direction").length === 1;
  const oppositeChanges = changesInBothDiseases.filter((change) => !hasOneDirection(change));
  const sharedChanges = changesInBothDiseases.filter(hasOneDirection);
  const sharesStudies = diseases.some((disease, index) =>
    [disease, ...atlas.findRelatives(disease).subtypes].includes(diseases[1 - index]),
  );
  const title = diseases.join(" and ");
  const tableProps = { summary, diseases };
  return (
    <Main title={title} subject={formatSubject(title, scope)}>
      <ScopeControls
        scope={scope}
        sites={summary.getDistinctTexts(allRowsPerDisease.flat(), "site")}
        ranks={atlas.payload.ranks}
      />
      <div class="summary lead">
        <p>They go opposite ways in {describeChanges(summary, oppositeChanges)}</p>
        <p>They share {describeChanges(summary, sharedChanges)}</p>
      </div>
      <p class="summary">
        {diseases.map((name) => [
          <EntityLink key={name} kind="disease" name={name} scope={scope} />,
          ` has ${atlas.describeStudies(name)}. `,
        ])}
        {ESTABLISHED_DEFINITION}
      </p>
      <Notes
        notes={sharesStudies ? ["One includes the studies of the other, so they agree in part by construction."] : []}
      />
      <ChangeTable {...tableProps} id="opposite" title="Opposite directions in the two" changes={oppositeChanges} />
      <ChangeTable {...tableProps} id="shared" title="Same direction in both" changes={sharedChanges} />
      {diseases.map((disease, index) => (
        <ChangeTable
          {...tableProps}
          key={disease}
          id={`only${index + 1}`}
          title={`Established only in ${disease}`}
          intro={SINGLE_DISEASE_CAVEAT}
          changes={changes.filter(
            ({ rows, establishedRows }) => establishedRows.length === 1 && establishedRows[0] === rows[index],
          )}
        />
      ))}
    </Main>
  );
}

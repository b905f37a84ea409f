/** The lists of diseases and exposures. */

import { Notes } from "../../layout/Disclosure";
import { Main } from "../../layout/Page";
import type { EntityKind } from "../../payload";
import type { Frame } from "../../table/frame";
import { formatCount } from "../../text";
import type { Atlas } from "../atlas";
import { formatEntityUrl } from "../links";
import { TableSection } from "../TableSection";

function EntityTable({ frame, kind, title, intro }: { frame: Frame; kind: EntityKind; title: string; intro: string }) {
  return (
    <TableSection
      id={`${kind}s`}
      title={title}
      intro={intro}
      frame={frame}
      rows={frame.allRows}
      labelKey={kind}
      getCellUrl={(row, key) => (key === kind ? formatEntityUrl({ kind, name: frame.getText(row, kind) }) : undefined)}
    />
  );
}

export function HomeView({ atlas }: { atlas: Atlas }) {
  const { payload, diseases, microbes } = atlas;
  const sources = atlas.cohorts.allRows.length > 0 ? "papers and measured cohorts" : "papers";
  return (
    <Main title={payload.title} subject="microbelink">
      <p class="summary lead">
        What {sources} say of {formatCount(diseases.allRows.length, "disease")} and{" "}
        {formatCount(microbes.allRows.length, "microbe")}, and which microbes to examine next. Search above, or choose a
        disease.
      </p>
      <Notes notes={[...payload.notes, payload.rankingDescription]} />
      <EntityTable
        frame={diseases}
        kind="disease"
        title="Diseases"
        intro="The most studied come first. A disease includes the studies of its subtypes."
      />
      <EntityTable
        frame={atlas.exposureCounts}
        kind="exposure"
        title="Exposures"
        intro="These are associated with stool microbes too, so they can confound a study of a disease."
      />
    </Main>
  );
}

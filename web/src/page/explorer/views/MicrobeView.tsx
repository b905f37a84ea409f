/** A microbe: its diseases, and the exposures with which it is associated. */

import { Main } from "../../layout/Page";
import { formatCount } from "../../text";
import type { Atlas } from "../atlas";
import { EvidenceConclusion, EvidenceTable } from "../evidence";
import { formatSubject, type Scope, ScopeControls } from "../scope";
import { MicrobeExposures } from "./ExposureView";

export function MicrobeView({ atlas, microbe, scope: { site } }: { atlas: Atlas; microbe: string; scope: Scope }) {
  const { summary } = atlas;
  const allRows = summary.selectRows({ microbe });
  const evidenceProps = { atlas, rows: summary.selectRows({ site }, allRows), labelKey: "disease" } as const;
  const taxonRank = atlas.getMicrobeText(microbe, "taxon_rank");
  const diseaseCount = Number(atlas.getMicrobeText(microbe, "diseases"));
  return (
    <Main title={microbe} subject={formatSubject(microbe, { site })}>
      <ScopeControls scope={{ site }} sites={summary.getDistinctTexts(allRows, "site")} />
      <EvidenceConclusion {...evidenceProps} />
      <p class="summary">
        Over all sites, it is found changed in {formatCount(diseaseCount, "disease")}.{" "}
        {taxonRank && `Its rank is ${taxonRank}, and taxa within it are counted apart. `}A disease includes the studies
        of its subtypes.
      </p>
      <EvidenceTable {...evidenceProps} isEstablished={true} />
      <EvidenceTable {...evidenceProps} isEstablished={false} />
      <MicrobeExposures atlas={atlas} microbe={microbe} />
    </Main>
  );
}

/** An exposure with its stool taxa, and the exposures of a microbe. */

import { formatAddress } from "../../address";
import { RowFigure } from "../../figures/TableFigures";
import { joinItems } from "../../layout/inline";
import { Main } from "../../layout/Page";
import { Section } from "../../layout/Section";
import type { Exposure, PlotSpec } from "../../payload";
import { capitalize, formatNumber } from "../../text";
import type { Atlas } from "../atlas";
import { EntityLink, formatEntityUrl } from "../links";
import { formatSubject, type Scope, ScopeControls } from "../scope";
import { TableSection } from "../TableSection";

const THRESHOLD_PHRASE = "at a false discovery rate of 0.05";

function buildCorrelationPlotSpec(exposure: Exposure): PlotSpec {
  return {
    title: "Correlations in stool",
    caption: "",
    label: "microbe",
    value: "correlation",
    low: "correlation_low",
    high: "correlation_high",
    series: "direction",
    reference: 0,
    referenceLabel: "no association",
    axisTitle: `Correlation with ${exposure.label}`,
  };
}

export function ExposureView({ atlas, exposure, scope: { rank } }: { atlas: Atlas; exposure: Exposure; scope: Scope }) {
  const { exposureEffects: effects, exposureCounts: counts } = atlas;
  const [countRow] = counts.selectRows({ exposure: exposure.name });
  const [testedCount, increasedCount, decreasedCount] = ["tested", "increased", "decreased"].map((key) =>
    formatNumber(counts.getValue(countRow, key) ?? 0),
  );
  const title = capitalize(exposure.name);
  const plotSpec = buildCorrelationPlotSpec(exposure);
  const diseaseLinks = exposure.diseases.map(([name, label]) => [
    <EntityLink key={name} kind="disease" name={name} />,
    label !== exposure.label && ` (${label})`,
  ]);

  function getMicrobeUrl(row: number): string | undefined {
    const microbe = { kind: "microbe", name: effects.getText(row, "microbe") } as const;
    return atlas.hasData(microbe) ? formatEntityUrl(microbe) : undefined;
  }

  return (
    <Main title={title} subject={formatSubject(title, { rank })}>
      <p class="summary lead">
        With {exposure.label}, of {testedCount} taxa tested in stool, {increasedCount} increased and {decreasedCount}{" "}
        decreased {THRESHOLD_PHRASE}.
      </p>
      <p class="summary">{exposure.source}</p>
      <ScopeControls scope={{ rank }} ranks={atlas.payload.ranks} />
      <TableSection
        id="taxa"
        title="Associated taxa"
        intro="The most significant come first."
        frame={effects}
        rows={effects.selectRows({ exposure: exposure.name, taxon_rank: rank })}
        labelKey="microbe"
        hiddenKeys={["exposure"]}
        getCellUrl={(row, key) => (key === "microbe" ? getMicrobeUrl(row) : undefined)}
        renderFigures={(rows) => <RowFigure frame={effects} rows={rows} spec={plotSpec} />}
      />
      {diseaseLinks.length > 0 && (
        <Section
          id="diseases"
          title="Diseases that it may confound"
          intro="It is common in these diseases (model-labelled)."
        >
          <p class="summary">{joinItems(diseaseLinks)}.</p>
        </Section>
      )}
    </Main>
  );
}

export function MicrobeExposures({ atlas: { exposureEffects: effects }, microbe }: { atlas: Atlas; microbe: string }) {
  const formatExposureUrl = (row: number) =>
    formatAddress("exposure", { exposure: effects.getText(row, "exposure"), "taxa.filter": microbe });
  return (
    <TableSection
      id="exposures"
      title="Associated exposures"
      intro={`These are associated with ${microbe} in stool, ${THRESHOLD_PHRASE}. One that is common in a disease may explain a change there.`}
      frame={effects}
      rows={effects.selectRows({ microbe })}
      labelKey="exposure"
      hiddenKeys={["microbe", "taxon_rank"]}
      getCellUrl={(row, key) => (key === "exposure" ? formatExposureUrl(row) : undefined)}
    />
  );
}

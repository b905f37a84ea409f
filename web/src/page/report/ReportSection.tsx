/** One table of a report, with its figures. */

import { useMemo } from "preact/hooks";
import { formatEntityUrl } from "../explorer/links";
import { ImageFigure } from "../figures/Figure";
import { NetworkFigure, RowFigure } from "../figures/TableFigures";
import { Section } from "../layout/Section";
import type { EntityKind, SectionPayload } from "../payload";
import { DataTable } from "../table/DataTable";
import { Frame } from "../table/frame";

const KIND_BY_LABEL_COLUMN: Record<string, EntityKind> = { taxon: "microbe", microbe: "microbe", disease: "disease" };

interface ReportSectionProps {
  id: string;
  section: SectionPayload;
  explorerUrl?: string;
  isOpenByDefault: boolean;
}

export function ReportSection({ id, section, explorerUrl, isOpenByDefault }: ReportSectionProps) {
  const { title, labelColumn, rowDetails, network } = section;
  const frame = useMemo(() => new Frame(section.table), [section]);
  if (frame.allRows.length === 0) {
    return <Section id={id} title={title} intro={section.emptyText} />;
  }

  function renderExplorerLink(row: number) {
    const kind = KIND_BY_LABEL_COLUMN[labelColumn ?? ""];
    if (!explorerUrl || !labelColumn || !kind || frame.getText(row, "verdict") === "unresolved") return null;
    const name = frame.getText(row, "ncbi_name") || frame.getText(row, labelColumn);
    return (
      <p class="screen-only">
        <a href={explorerUrl + formatEntityUrl({ kind, name })}>{name} in the explorer</a>
      </p>
    );
  }

  function renderFigures(rows: number[]) {
    return (
      <div class="figures">
        {section.figures.map((figure) => (
          <ImageFigure key={figure.title} {...figure} />
        ))}
        {section.plots.map((spec) => (
          <RowFigure key={spec.title} frame={frame} rows={rows} spec={spec} />
        ))}
        {network && rowDetails && labelColumn && (
          <NetworkFigure frame={frame} rows={rows} labelKey={labelColumn} rowDetails={rowDetails} spec={network} />
        )}
      </div>
    );
  }

  return (
    <Section id={id} title={title} intro={section.intro} isOpenByDefault={isOpenByDefault}>
      <DataTable
        id={id}
        title={title}
        frame={frame}
        rows={frame.allRows}
        labelKey={labelColumn}
        getDetails={rowDetails ? (row) => rowDetails[row] : undefined}
        renderDetailsFooter={renderExplorerLink}
        renderFigures={renderFigures}
      />
    </Section>
  );
}

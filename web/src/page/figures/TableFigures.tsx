/** The figures that are drawn from the first rows of a table. */

import { useCallback, useContext } from "preact/hooks";
import { SubjectContext } from "../layout/Page";
import type { NetworkSpec, PlotSpec, RowDetails } from "../payload";
import type { Frame } from "../table/frame";
import { formatNumber } from "../text";
import { DrawnFigure } from "./Figure";
import { drawNetworkPlot } from "./networkPlot";
import { buildPlotEntries, drawRowPlot } from "./rowPlot";

const MAX_PLOT_ROWS = 20;
const MAX_NETWORK_ROWS = 10;
const MAX_EDGES_PER_ROW = 3;

function formatSubtitle(subject: string, drawnCount: number, rowCount: number): string {
  return drawnCount < rowCount ? `${subject}. The first ${drawnCount} of ${formatNumber(rowCount)} rows.` : subject;
}

export function RowFigure({ frame, rows, spec }: { frame: Frame; rows: number[]; spec: PlotSpec }) {
  const subject = useContext(SubjectContext);
  const drawPlot = useCallback(
    (width: number) => {
      const allEntries = buildPlotEntries(frame, rows, spec);
      const entries = allEntries.slice(0, MAX_PLOT_ROWS);
      const options = {
        title: spec.title,
        subtitle: formatSubtitle(subject, entries.length, allEntries.length),
        axisTitle: spec.axisTitle ?? frame.getColumn(spec.value).heading ?? spec.title,
        reference: spec.reference === null ? undefined : { value: spec.reference, label: spec.referenceLabel },
        entries,
      };
      return drawRowPlot(options, width);
    },
    [frame, rows, spec, subject],
  );
  if (rows.every((row) => frame.getValue(row, spec.value) === null)) return null;
  return <DrawnFigure title={spec.title} caption={spec.caption} drawPlot={drawPlot} />;
}

interface NetworkFigureProps {
  frame: Frame;
  rows: number[];
  labelKey: string;
  rowDetails: RowDetails[];
  spec: NetworkSpec;
}

export function NetworkFigure({ frame, rows, labelKey, rowDetails, spec }: NetworkFigureProps) {
  const subject = useContext(SubjectContext);
  const drawPlot = useCallback(
    (width: number) => {
      const networkRows = rows.slice(0, MAX_NETWORK_ROWS).map((row) => ({
        name: frame.getText(row, labelKey),
        kind: labelKey,
        edges: rowDetails[row].edges.slice(0, MAX_EDGES_PER_ROW),
      }));
      const subtitle = formatSubtitle(subject, networkRows.length, rows.length);
      return drawNetworkPlot({ ...spec, subtitle, rows: networkRows }, width);
    },
    [frame, rows, labelKey, rowDetails, spec, subject],
  );
  if (rows.slice(0, MAX_NETWORK_ROWS).every((row) => rowDetails[row].edges.length === 0)) return null;
  const caption = `${spec.caption} At most ${MAX_EDGES_PER_ROW} lines are drawn for each row.`;
  return <DrawnFigure title={spec.title} caption={caption} drawPlot={drawPlot} />;
}

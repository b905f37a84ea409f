/** A plot with one line per table row: a bar from zero, or a point with its interval. */

import * as Plot from "@observablehq/plot";
import type { PlotSpec } from "../payload";
import type { Frame } from "../table/frame";
import { buildStandaloneSvg, type FigureLabels, type LegendEntry } from "./standalone";
import { assignColors, FONT_SIZE, GRAY, LINE_HEIGHT, measureText, ROW_PADDING, wrapText } from "./style";

const MAX_LABEL_FRACTION = 0.38;
const LABEL_GAP = 10;
const TICK_AREA_HEIGHT = 26;
const TICK_SPACING = 70;
const BAR_HALF_HEIGHT = 6;
const REFERENCE_DASH_PATTERN = "4 3";

export interface PlotEntry {
  label: string;
  value: number;
  /** The value as the table displays it. */
  text: string;
  series: string;
  interval?: [low: number, high: number];
}

export interface RowPlotOptions extends FigureLabels {
  entries: PlotEntry[];
  axisTitle: string;
  reference?: { value: number; label: string };
}

interface PositionedEntry extends PlotEntry {
  lines: string[];
  y: number;
}

/** Return an entry for each of `rows` that has a value in the columns that `keys` names. */
export function buildPlotEntries(
  frame: Frame,
  rows: number[],
  keys: Pick<PlotSpec, "label" | "value" | "low" | "high" | "series">,
): PlotEntry[] {
  return rows.flatMap((row): PlotEntry[] => {
    const value = frame.getValue(row, keys.value);
    if (value === null) return [];
    const { low, high, series } = keys;
    return [
      {
        label: frame.getText(row, keys.label),
        value,
        text: frame.getText(row, keys.value),
        series: series ? frame.getText(row, series) : "",
        interval: low && high ? [frame.getValue(row, low) ?? value, frame.getValue(row, high) ?? value] : undefined,
      },
    ];
  });
}

function stackEntries(entries: PlotEntry[], labelWidth: number): { rows: PositionedEntry[]; height: number } {
  let height = 0;
  const rows = entries.map((entry) => {
    const lines = wrapText(entry.label, labelWidth);
    const rowHeight = lines.length * LINE_HEIGHT + ROW_PADDING;
    height += rowHeight;
    return { ...entry, lines, y: height - rowHeight / 2 };
  });
  return { rows, height };
}

function buildValueMarks(rows: PositionedEntry[], colors: Map<string, string>): Plot.Markish[] {
  const getColor = (row: PositionedEntry) => colors.get(row.series);
  if (rows.some((row) => row.interval)) {
    return [
      Plot.ruleY(rows, {
        y: "y",
        x1: (row) => row.interval[0],
        x2: (row) => row.interval[1],
        stroke: getColor,
        strokeWidth: 1.5,
      }),
      Plot.dot(rows, { y: "y", x: "value", r: 4, fill: getColor }),
    ];
  }
  return [
    Plot.ruleY(rows, { y: "y", x1: 0, x2: "value", stroke: getColor, strokeWidth: 2 * BAR_HALF_HEIGHT }),
    Plot.ruleX([0]),
  ];
}

function buildLegend(colors: Map<string, string>, { entries, reference }: RowPlotOptions): LegendEntry[] {
  const hasIntervals = entries.some((entry) => entry.interval);
  const legend: LegendEntry[] = [...colors]
    .filter(([label]) => label)
    .map(([label, color]) => ({ label, color, shape: hasIntervals ? "circle" : "square" }));
  if (hasIntervals) legend.push({ label: "95% interval", color: GRAY, shape: "line" });
  if (reference) {
    const label = `${reference.label} (${reference.value})`;
    legend.push({ label, color: GRAY, shape: "line", dashPattern: REFERENCE_DASH_PATTERN });
  }
  return legend;
}

export function drawRowPlot(options: RowPlotOptions, width: number): SVGSVGElement {
  const { entries, axisTitle, reference } = options;
  const { rows, height: rowsHeight } = stackEntries(entries, MAX_LABEL_FRACTION * width);
  const marginLeft = 2 * LABEL_GAP + Math.max(...rows.flatMap((row) => row.lines).map((line) => measureText(line)), 0);
  const marginRight = 2 * LABEL_GAP + Math.max(...rows.map((row) => measureText(row.text)));
  // The title is centred under the axis, so it may extend as far as the nearer edge of the figure.
  const axisTitleLines = wrapText(axisTitle, width - Math.abs(marginLeft - marginRight) - LABEL_GAP);
  const axisHeight = TICK_AREA_HEIGHT + axisTitleLines.length * LINE_HEIGHT + LABEL_GAP;
  const isPercentage = entries.every((entry) => entry.text.endsWith("%"));
  const colors = assignColors(entries.map((entry) => entry.series));
  const lineHeight = LINE_HEIGHT / FONT_SIZE;

  const plot = Plot.plot({
    width,
    height: rowsHeight + axisHeight,
    marginTop: 0,
    marginBottom: axisHeight,
    marginLeft,
    marginRight,
    x: {
      tickFormat: isPercentage ? "~%" : undefined,
      label: null,
      nice: true,
      grid: true,
      tickSpacing: TICK_SPACING,
      line: true,
    },
    y: { type: "identity", axis: null },
    color: { type: "identity" },
    marks: [
      reference && Plot.ruleX([reference.value], { stroke: GRAY, strokeDasharray: REFERENCE_DASH_PATTERN }),
      ...buildValueMarks(rows, colors),
      Plot.text(rows, {
        y: "y",
        text: (row) => row.lines.join("\n"),
        frameAnchor: "left",
        textAnchor: "end",
        dx: -LABEL_GAP,
        lineHeight,
      }),
      Plot.text(rows, { y: "y", text: "text", frameAnchor: "right", dx: marginRight - LABEL_GAP }),
      Plot.text([axisTitleLines.join("\n")], {
        frameAnchor: "bottom",
        lineAnchor: "top",
        dy: TICK_AREA_HEIGHT,
        lineHeight,
      }),
    ],
  });
  return buildStandaloneSvg(plot, options, buildLegend(colors, options));
}

/** The title and the legend that make a plot a standalone SVG. Observable Plot would put them in HTML around it. */

import { render } from "preact";
import { FONT_FAMILY, FONT_SIZE, FOREGROUND_COLOR, GRAY, LINE_HEIGHT, measureText, wrapText } from "./style";

const TITLE_FONT_SIZE = 14;
/** Bold text is about a tenth wider than the measured text. */
const TITLE_MEASURED_SIZE = 15.5;
const TITLE_LINE_HEIGHT = 18;
const PADDING = 8;
const SWATCH_WIDTH = 22;
const LEGEND_GAP = 16;

export interface LegendEntry {
  label: string;
  color: string;
  shape: "square" | "circle" | "line";
  dashPattern?: string;
}

export interface FigureLabels {
  title: string;
  subtitle?: string;
}

interface PositionedEntry extends LegendEntry {
  x: number;
  y: number;
  lines: string[];
}

function layOutLegend(entries: LegendEntry[], width: number): { positionedEntries: PositionedEntry[]; height: number } {
  let x = 0;
  let y = 0;
  let height = 0;
  const positionedEntries = entries.map((entry) => {
    const lines = wrapText(entry.label, width - SWATCH_WIDTH);
    const entryWidth = SWATCH_WIDTH + Math.max(...lines.map((line) => measureText(line)));
    if (x > 0 && x + entryWidth > width) {
      x = 0;
      y = height;
    }
    const positionedEntry = { ...entry, x, y, lines };
    x += entryWidth + LEGEND_GAP;
    height = Math.max(height, y + lines.length * LINE_HEIGHT + 2);
    return positionedEntry;
  });
  return { positionedEntries, height };
}

function Swatch({ shape, color, dashPattern }: LegendEntry) {
  if (shape === "square") return <rect x={6} y={3} width={10} height={10} fill={color} />;
  if (shape === "circle") return <circle cx={11} cy={8} r={5} fill={color} />;
  return <path d="M0 8h18" stroke={color} stroke-width={1.5} stroke-dasharray={dashPattern} />;
}

function TextLines({
  lines,
  x = 0,
  top = 0,
  lineHeight = LINE_HEIGHT,
}: {
  lines: string[];
  x?: number;
  top?: number;
  lineHeight?: number;
}) {
  return (
    <>
      {lines.map((line, index) => (
        <text key={line} x={x} y={top + (index + 0.8) * lineHeight}>
          {line}
        </text>
      ))}
    </>
  );
}

/** Return an SVG with `labels` above `plot`, and `legend` below it. */
export function buildStandaloneSvg(plot: Element, labels: FigureLabels, legend: LegendEntry[]): SVGSVGElement {
  const width = Number(plot.getAttribute("width"));
  const textWidth = width - 2 * PADDING;
  const titleLines = wrapText(labels.title, textWidth, TITLE_MEASURED_SIZE);
  const subtitleLines = wrapText(labels.subtitle ?? "", textWidth);
  const subtitleTop = PADDING + titleLines.length * TITLE_LINE_HEIGHT;
  const plotTop = subtitleTop + subtitleLines.length * LINE_HEIGHT + PADDING;
  const legendTop = plotTop + Number(plot.getAttribute("height"));
  const { positionedEntries, height: legendHeight } = layOutLegend(legend, textWidth);
  const height = legendTop + legendHeight + PADDING;

  const container = document.createElement("div");
  render(
    <svg
      role="img"
      aria-label={labels.title}
      width={width}
      height={height}
      viewBox={`0 0 ${width} ${height}`}
      font-family={FONT_FAMILY}
      font-size={FONT_SIZE}
      fill={FOREGROUND_COLOR}
    >
      <rect width={width} height={height} fill="white" />
      <g font-size={TITLE_FONT_SIZE} font-weight="bold">
        <TextLines lines={titleLines} x={PADDING} top={PADDING} lineHeight={TITLE_LINE_HEIGHT} />
      </g>
      <g fill={GRAY}>
        <TextLines lines={subtitleLines} x={PADDING} top={subtitleTop} />
      </g>
      {positionedEntries.map((entry) => (
        <g key={entry.label} transform={`translate(${PADDING + entry.x} ${legendTop + entry.y})`}>
          <Swatch {...entry} />
          <TextLines lines={entry.lines} x={SWATCH_WIDTH} />
        </g>
      ))}
    </svg>,
    container,
  );
  const svg = container.firstElementChild as SVGSVGElement;

  // Editors and converters apply attributes more reliably than Plot's style sheet.
  plot.querySelector("style")?.remove();
  plot.removeAttribute("font-family");
  plot.removeAttribute("font-size");
  plot.setAttribute("color", FOREGROUND_COLOR);
  plot.setAttribute("overflow", "visible");
  plot.setAttribute("aria-hidden", "true");
  plot.setAttribute("y", String(plotTop));
  svg.append(plot);
  return svg;
}

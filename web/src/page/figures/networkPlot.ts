/** A diagram with table rows on the right, each connected to the nodes of its evidence on the left. */

import * as Plot from "@observablehq/plot";
import type { NetworkEdge, NetworkSpec } from "../payload";
import { buildStandaloneSvg, type FigureLabels, type LegendEntry } from "./standalone";
import { BLUE, FONT_SIZE, FOREGROUND_COLOR, GRAY, LINE_HEIGHT, ORANGE, ROW_PADDING, wrapText } from "./style";

const LABEL_FRACTION = 0.36;
const LABEL_OFFSET = 10;
const ARROWS_BY_DIRECTION = new Map([
  ["increased", "↑"],
  ["decreased", "↓"],
]);

export interface NetworkRow {
  name: string;
  kind: string;
  edges: NetworkEdge[];
}

export interface NetworkPlotOptions extends FigureLabels, Pick<NetworkSpec, "nodeTitle" | "rowTitle"> {
  rows: NetworkRow[];
}

interface DiagramNode {
  kind: string;
  lines: string[];
  y: number;
}

function getEdgeStyle(sign: number): { color: string; dashPattern?: string } {
  if (sign > 0) return { color: BLUE };
  return sign < 0 ? { color: ORANGE, dashPattern: "6 3" } : { color: GRAY, dashPattern: "2 2" };
}

function getNodeShape(kind: string): "square" | "circle" {
  return kind === "disease" ? "square" : "circle";
}

function formatNodeLabel([name, , , , direction]: NetworkEdge): string {
  const arrow = ARROWS_BY_DIRECTION.get(direction ?? "");
  return arrow ? `${name}\u00a0${arrow}` : name;
}

/** Return the edges' distinct nodes by label, in order of the mean index of their `rows`, which reduces crossings. */
function collectNodes(rows: NetworkRow[], labelWidth: number): Map<string, DiagramNode> {
  const nodes = new Map<string, { kind: string; rowIndices: number[] }>();
  for (const [rowIndex, row] of rows.entries()) {
    for (const edge of row.edges) {
      const label = formatNodeLabel(edge);
      nodes.set(label, { kind: edge[1], rowIndices: [...(nodes.get(label)?.rowIndices ?? []), rowIndex] });
    }
  }
  const computeMean = (values: number[]) => values.reduce((sum, value) => sum + value) / values.length;
  const sortedNodes = [...nodes].sort(
    ([, first], [, second]) => computeMean(first.rowIndices) - computeMean(second.rowIndices),
  );
  return new Map(sortedNodes.map(([label, { kind }]) => [label, { kind, lines: wrapText(label, labelWidth), y: 0 }]));
}

function getNodeHeight(node: DiagramNode): number {
  return node.lines.length * LINE_HEIGHT + ROW_PADDING;
}

function getColumnHeight(nodes: DiagramNode[]): number {
  return nodes.reduce((height, node) => height + getNodeHeight(node), 0);
}

/** Set the `y` of `nodes` so that they fill `height` below `top`. */
function distributeNodes(nodes: DiagramNode[], top: number, height: number): void {
  const scale = height / getColumnHeight(nodes);
  let y = top;
  for (const node of nodes) {
    node.y = y + (scale * getNodeHeight(node)) / 2;
    y += scale * getNodeHeight(node);
  }
}

function buildColumnMarks(nodes: DiagramNode[], titleLines: string[], x: number, isLeft: boolean): Plot.Markish[] {
  const textOptions = {
    x,
    dx: isLeft ? -LABEL_OFFSET : LABEL_OFFSET,
    textAnchor: isLeft ? "end" : "start",
    lineHeight: LINE_HEIGHT / FONT_SIZE,
  } as const;
  return [
    Plot.text([titleLines.join("\n")], { ...textOptions, y: 2, lineAnchor: "top", fontWeight: "bold" }),
    Plot.dot(nodes, {
      x,
      y: "y",
      r: 4.5,
      fill: FOREGROUND_COLOR,
      symbol: (node: DiagramNode) => getNodeShape(node.kind),
    }),
    Plot.text(nodes, { ...textOptions, y: "y", text: (node) => node.lines.join("\n") }),
  ];
}

function buildLegend(rows: NetworkRow[]): LegendEntry[] {
  const edges = rows.flatMap((row) => row.edges);
  const signsByMeaning = new Map(edges.map(([, , meaning, sign]) => [meaning, sign]));
  const kinds = new Set([...edges.map(([, kind]) => kind), ...rows.map((row) => row.kind)]);
  const legend: LegendEntry[] = [
    ...[...signsByMeaning].map(([label, sign]): LegendEntry => ({ label, shape: "line", ...getEdgeStyle(sign) })),
    ...[...kinds].map((kind) => ({ label: kind, shape: getNodeShape(kind), color: FOREGROUND_COLOR })),
  ];
  if (edges.some(([, , , , direction]) => ARROWS_BY_DIRECTION.has(direction ?? ""))) {
    legend.push({ label: "↑ increased, ↓ decreased", shape: "line", color: "none" });
  }
  return legend;
}

export function drawNetworkPlot(options: NetworkPlotOptions, width: number): SVGSVGElement {
  const { rows } = options;
  const leftX = LABEL_FRACTION * width + 2 * LABEL_OFFSET;
  const rightX = width - leftX;
  const labelWidth = LABEL_FRACTION * width;
  const nodesByLabel = collectNodes(rows, labelWidth);
  const leftNodes = [...nodesByLabel.values()];
  const rightNodes = rows.map(({ name, kind }) => ({ kind, lines: wrapText(name, labelWidth), y: 0 }));
  const [leftTitle, rightTitle] = [options.nodeTitle, options.rowTitle].map((title) =>
    wrapText(title, labelWidth - LABEL_OFFSET),
  );
  const top = Math.max(leftTitle.length, rightTitle.length) * LINE_HEIGHT + ROW_PADDING;
  const height = Math.max(getColumnHeight(leftNodes), getColumnHeight(rightNodes));
  distributeNodes(leftNodes, top, height);
  distributeNodes(rightNodes, top, height);

  const links = rows.flatMap((row, index) =>
    row.edges.map((edge) => ({
      sign: Math.sign(edge[3]),
      y1: nodesByLabel.get(formatNodeLabel(edge))?.y,
      y2: rightNodes[index].y,
    })),
  );
  const linkMarks = [1, -1, 0].map((sign) => {
    const { color, dashPattern } = getEdgeStyle(sign);
    return Plot.link(
      links.filter((link) => link.sign === sign),
      { x1: leftX, x2: rightX, y1: "y1", y2: "y2", curve: "bump-x", stroke: color, strokeDasharray: dashPattern },
    );
  });
  const plot = Plot.plot({
    width,
    height: top + height + ROW_PADDING,
    margin: 0,
    x: { type: "identity", axis: null },
    y: { type: "identity", axis: null },
    marks: [
      ...linkMarks,
      ...buildColumnMarks(leftNodes, leftTitle, leftX, true),
      ...buildColumnMarks(rightNodes, rightTitle, rightX, false),
    ],
  });
  return buildStandaloneSvg(plot, options, buildLegend(rows));
}

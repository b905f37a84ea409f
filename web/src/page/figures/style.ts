/** The colours and fonts of figures, and the measurement of their text. */

export const FOREGROUND_COLOR = "#1c2630";
export const GRAY = "#6b7783";
export const BLUE = "#0072b2";
export const ORANGE = "#c25400";
export const FONT_FAMILY = "Arial, Helvetica, sans-serif";
export const FONT_SIZE = 12;
export const LINE_HEIGHT = 15;
export const ROW_PADDING = 7;

/** The remaining colours of the Okabe-Ito palette. */
const OTHER_COLORS = ["#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const COLORS_BY_SERIES = new Map([
  ["increased", ORANGE],
  ["decreased", BLUE],
  ["no change", GRAY],
  ["not significant", GRAY],
  ["unclear", GRAY],
  ["for", BLUE],
  ["against", ORANGE],
  ["pooled", FOREGROUND_COLOR],
]);

/** Return a colour for each of `seriesNames`. A direction has the same colour in every figure. */
export function assignColors(seriesNames: string[]): Map<string, string> {
  const names = [...new Set(seriesNames)];
  const fixedColors = names.map((name) => COLORS_BY_SERIES.get(name));
  const unusedColors = [BLUE, ORANGE, ...OTHER_COLORS].filter((color) => !fixedColors.includes(color));
  return new Map(names.map((name, index) => [name, fixedColors[index] ?? unusedColors.shift() ?? GRAY]));
}

const measuringContext = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;

export function measureText(text: string, fontSize = FONT_SIZE): number {
  measuringContext.font = `${FONT_SIZE}px ${FONT_FAMILY}`;
  return (measuringContext.measureText(text).width * fontSize) / FONT_SIZE;
}

/** Return `text` as lines that fit `width`. Nothing is truncated: a longer word is split. */
export function wrapText(text: string, width: number, fontSize = FONT_SIZE): string[] {
  const lines: string[] = [];
  for (const word of text.match(/[\S\u00a0]+/g) ?? []) {
    const extendedLine = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && measureText(extendedLine, fontSize) <= width) {
      lines[lines.length - 1] = extendedLine;
      continue;
    }
    const partCount = Math.ceil(measureText(word, fontSize) / width);
    const partLength = Math.ceil(word.length / Math.max(partCount, 1));
    lines.push(...(word.match(new RegExp(`.{1,${partLength}}`, "gu")) ?? []));
  }
  return lines;
}

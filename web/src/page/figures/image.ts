/** SVG source as an image, and its conversion to PNG. */

const PNG_SCALE = 3;
const PIXELS_PER_POINT = 4 / 3;

export function formatSvgUrl(svgSource: string): string {
  return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svgSource)}`;
}

/** Return the size in pixels of an SVG from matplotlib, whose `viewBox` is in points. */
export function readSvgSize(svgSource: string): { width?: number; height?: number } {
  const match = /viewBox="0 0 ([\d.]+) ([\d.]+)"/.exec(svgSource);
  if (!match) return {};
  const [width, height] = match.slice(1).map((points) => Math.round(PIXELS_PER_POINT * Number(points)));
  return { width, height };
}

export async function convertSvgToPng(svgSource: string): Promise<Blob> {
  const image = new Image();
  image.src = formatSvgUrl(svgSource);
  await image.decode();
  const canvas = new OffscreenCanvas(PNG_SCALE * image.naturalWidth, PNG_SCALE * image.naturalHeight);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/png" });
}

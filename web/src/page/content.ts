/** Decoding of the content that `render_html_page` embeds as base64 of gzipped JSON. */

import type { PageContent } from "./payload";

function decodeBase64(text: string): Uint8Array<ArrayBuffer> {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) {
    bytes[index] = characters.charCodeAt(index);
  }
  return bytes;
}

export function readPageContent(): Promise<PageContent> {
  const compressedBytes = decodeBase64(document.getElementById("content")?.textContent ?? "");
  const jsonStream = new Blob([compressedBytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(jsonStream).json();
}

/** Text normalization and formatting. */

const NUMBER_FORMAT = new Intl.NumberFormat("en");

/** Return the lowercase words of `text` without accents, as `split_words` in `ontology/text.py` does. */
export function splitWords(text: string): string[] {
  const unaccentedText = text.normalize("NFKD").replace(/[\p{M}\p{Cf}]/gu, "");
  return unaccentedText.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}

export function removePossessives(text: string): string {
  return text.replace(/['’‘`´ʼ]s\b/gi, "");
}

export function formatNumber(count: number): string {
  return NUMBER_FORMAT.format(count);
}

export function formatCount(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Names of downloaded files, and the download itself. */

import { removePossessives, splitWords } from "./text";

const STOP_WORDS = new Set("a an and at by examine for in is known next of site the to what with your".split(" "));
const MAX_SUBJECT_LENGTH = 36;
const MAX_ITEM_LENGTH = 24;
const OBJECT_URL_LIFETIME_MS = 60_000;

/** Return the leading `words` that fit `maxLength`, joined by hyphens. */
function joinLeadingWords(words: string[], maxLength: number): string {
  const text = words.join("-");
  return text.length <= maxLength ? text : text.slice(0, maxLength + 1).replace(/-[^-]*$/, "");
}

function getKeywords(text: string): string[] {
  return splitWords(removePossessives(text)).filter((word) => !STOP_WORDS.has(word));
}

/** Return a short file name without extension, for the table or figure `itemTitle` of a page about `subject`. */
export function formatFileStem(subject: string, itemTitle: string): string {
  const subjectPart = joinLeadingWords(getKeywords(subject), MAX_SUBJECT_LENGTH);
  const itemWords = getKeywords(itemTitle).filter((word) => !subjectPart.split("-").includes(word));
  return [subjectPart, joinLeadingWords(itemWords, MAX_ITEM_LENGTH)].filter(Boolean).join("-") || "microbelink";
}

export function downloadFile(fileName: string, content: Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}

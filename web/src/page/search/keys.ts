/** The lookup keys of a query, computed as the command line computes them. */

import type { EntityKind, Vocabulary } from "../payload";
import { removePossessives, splitWords } from "../text";

const STOP_WORDS = ["of", "the"];
const MIN_PLURAL_LENGTH = 4;

/** Return the key of `label`, as `compute_disease_key` in `ontology/diseases.py` does. */
export function computeDiseaseKey(label: string, { spellings, numerals }: Vocabulary): string {
  let text = splitWords(removePossessives(label)).join(" ");
  for (const [british, american] of spellings) {
    text = text.replaceAll(british, american);
  }
  let stems = text.split(" ").map((word) => (word.length >= MIN_PLURAL_LENGTH ? word.replace(/s$/, "") : word));
  if (text.includes("type")) {
    stems = stems.map((stem) => (Object.hasOwn(numerals, stem) ? numerals[stem] : stem));
  }
  return stems
    .filter((stem) => stem && !STOP_WORDS.includes(stem))
    .sort()
    .join(" ");
}

/** Return the key of the last named level of `label`, which may be a lineage or have a prefixed taxid. */
function computeMicrobeKey(label: string): string {
  const levels = label
    .split(/[;|]/)
    .map((level) => level.replace(/^\s*([a-z]__|(ncbitaxon|taxid|txid)[:_ ]*(?=\d))/i, ""));
  return levels.map((level) => splitWords(level).join(" ")).findLast(Boolean) ?? "";
}

/** Return the keys under which `query` may denote an entity of `kind`, the most literal first. */
export function computeKeys(query: string, kind: EntityKind, vocabulary: Vocabulary): string[] {
  if (kind === "microbe") return [computeMicrobeKey(query)];
  if (kind === "exposure") return [splitWords(query).join(" ").replace(/s$/, "")];
  const key = computeDiseaseKey(query.replace(/^\s*mesh[:_ ]+(?=d\d)/i, ""), vocabulary);
  // MeSH names each cancer "Neoplasms".
  return [...new Set([key, computeDiseaseKey(key.replaceAll("cancer", "neoplasm"), vocabulary)])];
}

/** The search over diseases, microbes and exposures. Only a name that the command line accepts is an exact match. */

import type { EntityKind, Vocabulary } from "../payload";
import { removePossessives, splitWords } from "../text";
import { hasWordPrefixes, KeyIndex } from "./keyIndex";
import { computeDiseaseKey, computeKeys } from "./keys";

// These limits are those of `suggest_disease`, `_suggest_diseases` and `TaxonResolver.suggest_name`.
const MAX_EDIT_DISTANCE = 2;
const CHARACTERS_PER_EDIT = 5;
const MAX_TRANSPOSED_LENGTH = 20;
const MAX_QUERY_LENGTH = 300;

export interface Entity {
  kind: EntityKind;
  name: string;
}

/** How a match relates to the query: by equality, prefix, edit distance or shared words. */
export type MatchType = "exact" | "completion" | "correction" | "related";

export interface SearchMatch extends Entity {
  type: MatchType;
}

/** Return the exact match in `matches`, or undefined unless there is exactly one. */
export function getUniqueExactMatch(matches: SearchMatch[]): SearchMatch | undefined {
  const exactMatches = matches.filter((match) => match.type === "exact");
  return exactMatches.length === 1 ? exactMatches[0] : undefined;
}

function listTranspositions(text: string): string[] {
  const pairCount = Math.max(Math.min(text.length, MAX_TRANSPOSED_LENGTH) - 1, 0);
  return Array.from(
    { length: pairCount },
    (_, index) => text.slice(0, index) + text[index + 1] + text[index] + text.slice(index + 2),
  );
}

function normalizeName(name: string): string {
  return splitWords(removePossessives(name)).join(" ");
}

/** The search over the entities of one kind. */
class KindSearch {
  private readonly index: KeyIndex;
  private readonly names: { name: string; lowercaseName: string; normalizedName: string }[];

  constructor(
    private readonly kind: EntityKind,
    private readonly vocabulary: Vocabulary,
  ) {
    this.index = new KeyIndex(vocabulary.keys[kind]);
    this.names = vocabulary.keys[kind].map(([name]) => ({
      name,
      lowercaseName: name.toLowerCase(),
      normalizedName: normalizeName(name),
    }));
  }

  private computeKeys(query: string): string[] {
    return computeKeys(query, this.kind, this.vocabulary).filter(Boolean);
  }

  private findNamesByKey(query: string): string[] {
    const namesPerKey = this.computeKeys(query).map((key) => this.index.findExactNames(key));
    return namesPerKey.find((names) => names.length > 0) ?? [];
  }

  findExactNames(query: string, isInData: (name: string) => boolean): string[] {
    const lowercaseQuery = query.toLowerCase();
    const node = this.names.find(({ name, lowercaseName }) => lowercaseName === lowercaseQuery && isInData(name));
    return node ? [node.name] : this.findNamesByKey(query);
  }

  findNameCompletions(query: string): string[] {
    const prefixes = splitWords(removePossessives(query));
    if (prefixes.length === 0) return [];
    return this.names.filter(({ normalizedName }) => hasWordPrefixes(normalizedName, prefixes)).map(({ name }) => name);
  }

  findSynonymCompletions(query: string): string[] {
    return this.computeKeys(query).flatMap((key) => this.index.findCompletions(key));
  }

  findContainedNames(query: string): string[] {
    return this.computeKeys(query).flatMap((key) => this.index.findContainedNames(key));
  }

  findCorrections(query: string): { name: string; distance: number }[] {
    const keys = this.computeKeys(query);
    // IDs are not corrected, because an edit gives a different valid ID.
    if (keys.length === 0 || /\d{3}/.test(query)) return [];
    if (this.kind !== "disease") {
      return this.index.findMisspelledNames(keys[0], keys[0].length < CHARACTERS_PER_EDIT ? 0 : MAX_EDIT_DISTANCE);
    }
    // Users often omit the last word of a name, and a shorter key allows a smaller edit distance.
    const corrections = [...keys, computeDiseaseKey(`${query} disease`, this.vocabulary)].flatMap((key) =>
      this.index.findMisspelledNames(key, Math.min(MAX_EDIT_DISTANCE, Math.floor(key.length / CHARACTERS_PER_EDIT))),
    );
    const transposedNames = listTranspositions(query).flatMap((text) => this.findNamesByKey(text));
    return [...transposedNames.map((name) => ({ name, distance: 1 })), ...corrections];
  }
}

export class SearchEngine {
  private readonly searchesByKind = new Map<EntityKind, KindSearch>();

  /** `isInData` distinguishes the entities that have data from the diseases that are only in the vocabulary. */
  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly isInData: (entity: Entity) => boolean,
  ) {}

  /** Return the search over `kind`, whose index is built at the first call. */
  private getKindSearch(kind: EntityKind): KindSearch {
    const search = this.searchesByKind.get(kind) ?? new KindSearch(kind, this.vocabulary);
    this.searchesByKind.set(kind, search);
    return search;
  }

  /** Build the indexes of `kinds`, so that the first keystroke need not wait for them. */
  buildIndexes(kinds: EntityKind[]): void {
    for (const kind of kinds) this.getKindSearch(kind);
  }

  /** Return the entities of `kinds` that match `text`, best first. */
  findMatches(text: string, kinds: EntityKind[]): SearchMatch[] {
    const query = text.trim().replace(/\s+/g, " ").slice(-MAX_QUERY_LENGTH);
    if (!query) return [];
    const collectMatches = (
      type: MatchType,
      findNames: (search: KindSearch, kind: EntityKind) => string[],
    ): SearchMatch[] =>
      kinds.flatMap((kind) => findNames(this.getKindSearch(kind), kind).map((name) => ({ kind, name, type })));
    const selectStudiedMatches = (matches: SearchMatch[]) => matches.filter(this.isInData);

    const exactMatches = collectMatches("exact", (search, kind) =>
      search.findExactNames(query, (name) => this.isInData({ kind, name })),
    );
    if (exactMatches.length > 1) return removeDuplicates([...selectStudiedMatches(exactMatches), ...exactMatches]);

    const completions = collectMatches("completion", (search) => search.findNameCompletions(query));
    const synonymCompletions = collectMatches("related", (search) => search.findSynonymCompletions(query));
    const corrections = exactMatches.length > 0 ? [] : this.findCorrections(query, kinds);
    const hasCompletion = exactMatches.length + completions.length + synonymCompletions.length > 0;
    const containedMatches = hasCompletion
      ? []
      : collectMatches("related", (search) => search.findContainedNames(query));
    return removeDuplicates([
      ...selectStudiedMatches(exactMatches),
      ...exactMatches,
      ...selectStudiedMatches(completions),
      ...corrections,
      ...selectStudiedMatches([...synonymCompletions, ...containedMatches]),
      ...completions,
      ...synonymCompletions,
      ...containedMatches,
    ]);
  }

  /** Return the entities of `kinds` that are similar to `query`, sorted by edit distance and then by `isInData`. */
  private findCorrections(query: string, kinds: EntityKind[]): SearchMatch[] {
    const corrections = kinds.flatMap((kind) =>
      this.getKindSearch(kind)
        .findCorrections(query)
        .map(({ name, distance }) => ({ kind, name, distance, isInData: this.isInData({ kind, name }) })),
    );
    corrections.sort(
      (first, second) => first.distance - second.distance || Number(second.isInData) - Number(first.isInData),
    );
    return corrections.map(({ kind, name }) => ({ kind, name, type: "correction" }));
  }
}

/** Return the first of `matches` for each entity. */
function removeDuplicates(matches: SearchMatch[]): SearchMatch[] {
  const matchesByEntity = new Map<string, SearchMatch>();
  for (const match of matches) {
    const entityKey = `${match.kind} ${match.name}`;
    if (!matchesByEntity.has(entityKey)) matchesByEntity.set(entityKey, match);
  }
  return [...matchesByEntity.values()];
}

/** The names of one kind of entity, by exact, misspelled, partial or contained key. */

import computeEditDistance from "damerau-levenshtein";

const MIN_CONTAINED_KEY_LENGTH = 4;
const MASK_BIT_COUNT = 32;

/** Return a bit mask of the characters in `key`. */
function computeCharacterMask(key: string): number {
  let mask = 0;
  for (let index = 0; index < key.length; index++) {
    mask |= 1 << (key.charCodeAt(index) % MASK_BIT_COUNT);
  }
  return mask;
}

function countBits(mask: number): number {
  let bitCount = 0;
  for (let remainingBits = mask; remainingBits !== 0; remainingBits &= remainingBits - 1) bitCount++;
  return bitCount;
}

/** Return whether each of `prefixes` starts a word of `text`. */
export function hasWordPrefixes(text: string, prefixes: string[]): boolean {
  return prefixes.every((prefix) => text.startsWith(prefix) || text.includes(` ${prefix}`));
}

export class KeyIndex {
  private readonly namesByKey = new Map<string, string[]>();
  private readonly keys: string[];

  constructor(entries: [name: string, keys: string][]) {
    for (const [name, joinedKeys] of entries) {
      for (const key of joinedKeys.split("|").filter(Boolean)) {
        this.namesByKey.set(key, [...this.findExactNames(key), name]);
      }
    }
    this.keys = [...this.namesByKey.keys()];
  }

  findExactNames(key: string): string[] {
    return this.namesByKey.get(key) ?? [];
  }

  /** Return the names of the keys within the optimal string alignment distance `maxDistance` of `queryKey`. */
  findMisspelledNames(queryKey: string, maxDistance: number): { name: string; distance: number }[] {
    if (maxDistance === 0) return [];
    const queryMask = computeCharacterMask(queryKey);
    // An edit changes the length by at most 1, and the set of characters by at most 2. Few keys pass these bounds.
    const candidateKeys = this.keys.filter(
      (key) =>
        Math.abs(key.length - queryKey.length) <= maxDistance &&
        countBits(computeCharacterMask(key) ^ queryMask) <= 2 * maxDistance,
    );
    return candidateKeys.flatMap((key) => {
      const distance = computeEditDistance(queryKey, key).steps;
      return distance <= maxDistance ? this.findExactNames(key).map((name) => ({ name, distance })) : [];
    });
  }

  /** Return the names of the keys in which each word of `queryKey` starts a word. */
  findCompletions(queryKey: string): string[] {
    const prefixes = queryKey.split(" ");
    return this.keys.filter((key) => hasWordPrefixes(key, prefixes)).flatMap((key) => this.findExactNames(key));
  }

  /** Return the names of the keys whose words are all in `queryKey`, longest first, as "asthma" is in "severe asthma". */
  findContainedNames(queryKey: string): string[] {
    const queryWords = new Set(queryKey.split(" "));
    const containedKeys = this.keys.filter(
      (key) =>
        key.length >= MIN_CONTAINED_KEY_LENGTH &&
        key.length < queryKey.length &&
        key.split(" ").every((word) => queryWords.has(word)),
    );
    return containedKeys
      .sort((first, second) => second.length - first.length)
      .flatMap((key) => this.findExactNames(key));
  }
}

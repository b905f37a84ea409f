/** Phrases that several views share. */

import { formatCount } from "../text";

export const ESTABLISHED_DEFINITION =
  "Established means that at least two studies agree on the direction, with few against.";

export function formatStudyCounts(paperCount: number | null, cohortCount: number | null): string {
  const phrases = [paperCount && formatCount(paperCount, "paper"), cohortCount && formatCount(cohortCount, "cohort")];
  return phrases.filter(Boolean).join(" and ");
}

/** Return the name of `site`, which is "" for studies that state none. */
export function formatSiteName(site: string): string {
  return site || "no stated site";
}

export function formatSitePhrase(site: string): string {
  return site ? `at the ${site} site` : "with no stated site";
}

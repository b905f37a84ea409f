/** The one-line description of a search match. */

import type { Entity } from "../search/engine";
import { formatCount } from "../text";
import type { Atlas } from "./atlas";

function describeDisease(atlas: Atlas, disease: string): string {
  const { broaderDiseases, subtypes } = atlas.findRelatives(disease);
  const [parent] = broaderDiseases;
  const parentPhrase = parent ? `; part of ${parent} (${atlas.describeStudies(parent)})` : "";
  if (atlas.hasData({ kind: "disease", name: disease })) return atlas.describeStudies(disease) + parentPhrase;
  if (subtypes.length > 0) return `no study of its own; includes ${formatCount(subtypes.length, "studied disease")}`;
  return `no study in this data${parentPhrase}`;
}

export function describeEntity(atlas: Atlas, { kind, name }: Entity): string {
  if (kind === "disease") return describeDisease(atlas, name);
  if (kind === "exposure") {
    const rows = atlas.exposureEffects.selectRows({ exposure: name });
    return `exposure, associated with ${formatCount(rows.length, "microbe")}`;
  }
  const diseaseCount = Number(atlas.getMicrobeText(name, "diseases"));
  return `${atlas.getMicrobeText(name, "taxon_rank") || "microbe"}, changed in ${formatCount(diseaseCount, "disease")}`;
}

/** The URLs of the explorer's views, and links to them. */

import type { ComponentChildren } from "preact";
import { formatAddress } from "../address";
import { joinItems } from "../layout/inline";
import type { Entity } from "../search/engine";
import type { Frame } from "../table/frame";
import type { Atlas } from "./atlas";
import { formatScopeParameters, type Scope } from "./scope";

const CONFOUNDER_SEPARATOR = "; ";

export function formatEntityUrl({ kind, name }: Entity, scope: Scope = {}): string {
  return formatAddress(kind, { [kind]: name, ...formatScopeParameters(scope) });
}

/** Return the URL of the disease and the microbe in `row` of `frame`, within `scope`. */
export function formatPairUrl(frame: Frame, row: number, scope: Scope): string {
  const pair = { disease: frame.getText(row, "disease"), microbe: frame.getText(row, "microbe") };
  return formatAddress("pair", { ...pair, ...formatScopeParameters(scope) });
}

export function EntityLink({ kind, name, scope, label = name }: Entity & { scope?: Scope; label?: string }) {
  return <a href={formatEntityUrl({ kind, name }, scope)}>{label}</a>;
}

/** A sentence that starts with `prefix` and lists `diseases` with their study counts, or nothing if there are none. */
export function DiseaseList({ atlas, prefix, diseases }: { atlas: Atlas; prefix: string; diseases: string[] }) {
  if (diseases.length === 0) return null;
  const items = diseases.map((name) => [
    <EntityLink key={name} kind="disease" name={name} />,
    ` (${atlas.describeStudies(name)})`,
  ]);
  return (
    <p class="summary">
      {prefix} {joinItems(items)}.
    </p>
  );
}

/** Return a `renderCell` function for `frame` that links each confounder to the view of its exposure. */
export function createConfounderRenderer(atlas: Atlas, frame: Frame): (row: number, key: string) => ComponentChildren {
  return (row, key) => {
    if (key !== "confounders") return undefined;
    const exposuresByLabel = atlas.findCommonExposures(frame.getText(row, "disease"));
    const labels = frame.getText(row, key).split(CONFOUNDER_SEPARATOR);
    return joinItems(
      labels.map((label) => {
        const name = exposuresByLabel.get(label);
        return name ? <EntityLink key={label} kind="exposure" name={name} label={label} /> : label;
      }),
    );
  };
}

/** Inline content: citations and separated lists. */

import type { ComponentChildren } from "preact";

/** A link to `url`, or only `label` unless `url` is an HTTP(S) URL. User data can supply any `url`. */
export function CitationLink({ label, url }: { label: string; url: string | null }) {
  if (!url || !/^https?:\/\//.test(url)) return <>{label}</>;
  return (
    <a href={url} rel="noreferrer">
      {label}
    </a>
  );
}

export function joinItems(items: ComponentChildren[], separator = "; "): ComponentChildren[] {
  return items.flatMap((item, index) => (index === 0 ? [item] : [separator, item]));
}

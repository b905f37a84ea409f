/** A search box. Enter opens a unique exact match, and otherwise moves the focus to the first suggestion. */

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { EntityKind } from "../payload";
import { formatNumber } from "../text";
import { type Entity, getUniqueExactMatch, type SearchEngine, type SearchMatch } from "./engine";

const MAX_SUGGESTION_COUNT = 8;

interface SearchBoxProps {
  label: string;
  engine: SearchEngine;
  kinds: EntityKind[];
  getUrl(entity: Entity): string;
  describeEntity(entity: Entity): string;
}

function formatStatus(query: string, matches: SearchMatch[]): string {
  if (!query.trim()) return "";
  if (matches.length === 0) return "Nothing in this page has that name, or one close to it.";
  const [{ type }] = matches;
  if (type === "exact" && !getUniqueExactMatch(matches)) return `“${query.trim()}” has several meanings. Choose one.`;
  if (type === "correction" || type === "related") return "There is no exact match. Did you mean:";
  return matches.length > MAX_SUGGESTION_COUNT
    ? `The first ${MAX_SUGGESTION_COUNT} of ${formatNumber(matches.length)} matches.`
    : "";
}

export function SearchBox({ label, engine, kinds, getUrl, describeEntity }: SearchBoxProps) {
  const [query, setQuery] = useState("");
  const containerRef = useRef<HTMLElement>(null);
  const matches = useMemo(() => engine.findMatches(query, kinds), [engine, query, kinds]);
  useEffect(() => {
    const clearQuery = () => setQuery("");
    addEventListener("popstate", clearQuery);
    return () => removeEventListener("popstate", clearQuery);
  }, []);

  function handleKeyDown(event: KeyboardEvent): void {
    const controls = [...(containerRef.current?.querySelectorAll<HTMLElement>("input, a") ?? [])];
    const [input, firstLink] = controls;
    const index = controls.indexOf(event.target as HTMLElement);
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      controls[index + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
    } else if (event.key === "Enter" && event.target === input && !event.isComposing) {
      if (getUniqueExactMatch(matches)) firstLink.click();
      else firstLink?.focus();
    } else if (event.key === "Escape") {
      setQuery("");
      input.focus();
    } else {
      return;
    }
    event.preventDefault();
  }

  return (
    <search class="search" aria-label={label} ref={containerRef} onKeyDown={handleKeyDown}>
      <input
        type="search"
        placeholder={label}
        aria-label={label}
        autocomplete="off"
        spellcheck={false}
        value={query}
        onFocus={() => setTimeout(() => engine.buildIndexes(kinds))}
        onInput={(event) => setQuery(event.currentTarget.value)}
      />
      <div class="suggestions">
        <p role="status">{formatStatus(query, matches)}</p>
        <ul class="matches">
          {matches.slice(0, MAX_SUGGESTION_COUNT).map((match) => (
            <li key={match.kind + match.name}>
              <a href={getUrl(match)} onClick={() => setQuery("")}>
                <strong>{match.name}</strong> <span>{describeEntity(match)}</span>
              </a>
            </li>
          ))}
        </ul>
      </div>
    </search>
  );
}

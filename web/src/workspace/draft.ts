// The state of the form as the user edits it, and its conversion to the form that the server receives.
import { settings } from "./api";
import type { Analysis, Form, MetadataColumn, Options, OptionValue, Problem } from "./types";

/** A problem with choices. It stays in the form after it is answered, so that the answer can be changed. */
export interface Question extends Problem {
  /** The options when the question was asked. */
  baseline: Options;
}

export interface Draft {
  analysis: Analysis;
  /** The role of each table by its id, which is "" for an unused one. */
  roles: Record<string, string>;
  /** Numeric options are stored as the raw input text. */
  options: Options;
  questions: Question[];
  /** The names of the study's file and metadata. */
  studyKey: string;
  /** The `STUDY_OPTIONS` of the studies that were in the form earlier. */
  optionsByStudyKey: Record<string, Options>;
  /** The id of the abundances that each taxonomy was first used with. */
  studyIdByTaxonomyId: Record<string, string>;
  rerunsOnChange: boolean;
}

export const EMPTY_DRAFT: Draft = {
  analysis: "match",
  roles: {},
  options: {},
  questions: [],
  studyKey: "",
  optionsByStudyKey: {},
  studyIdByTaxonomyId: {},
  rerunsOnChange: true,
};

/** The role of one table that has both the abundances and the metadata. */
export const COMBINED_ROLE = "combined";
const SAMPLE_OPTIONS = ["group", "subset", "adjust", "subject", "block", "method"];
const RESULT_OPTIONS = ["covariate", "positive", "tool", "all_rows"];
const DISEASE_OPTIONS = ["new_disease", "prior", "model", "parameters"];
const NUMERIC_OPTIONS = ["threshold", "top", "seed"];
/** The options that refer to the content of the study's files. */
export const STUDY_OPTIONS = [...SAMPLE_OPTIONS, ...RESULT_OPTIONS, "case", "control", "reverse", "columns"];
const STORAGE_KEY = "microbelink-draft";

export function isMapping(value: unknown): value is Record<string, string | string[]> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function filterEntries<T>(record: Record<string, T>, predicate: (key: string, value: T) => unknown) {
  return Object.fromEntries(Object.entries(record).filter(([key, value]) => predicate(key, value)));
}

/** Return `value` as JSON with sorted keys, so that equal values give equal text. */
export function serializeCanonically(value: unknown): string {
  return JSON.stringify(value, (_, element) =>
    isMapping(element)
      ? Object.fromEntries(Object.entries(element).sort(([firstKey], [secondKey]) => (firstKey < secondKey ? -1 : 1)))
      : element,
  );
}

export function setOptions(draft: Draft, options: Options): Draft {
  return { ...draft, options: { ...draft.options, ...options } };
}

/** Return the `value` of the option `name` as the server expects it, or undefined if it is empty. */
function normalizeValue(name: string, value: OptionValue | undefined): OptionValue | undefined {
  if (typeof value === "string") {
    const text = value.trim();
    const number = Number(text.replace(",", "."));
    return text && NUMERIC_OPTIONS.includes(name) && Number.isFinite(number) ? number : text || undefined;
  }
  if (isMapping(value)) {
    const entries = filterEntries<string | string[]>(value, (key, element) => key && element.length > 0);
    return Object.keys(entries).length > 0 ? (entries as OptionValue) : undefined;
  }
  if (Array.isArray(value)) {
    const items = value.map((item) => item.trim()).filter(Boolean);
    return items.length > 0 ? items : undefined;
  }
  return value === false ? undefined : value;
}

/** Return the files and the options of `draft` that apply to its analysis and its type of study. */
export function buildForm(draft: Draft): Form {
  const omittedNames = new Set(settings.inapplicableParameters[draft.analysis]);
  const files: Form["files"] = {};
  for (const [tableId, tableRole] of Object.entries(draft.roles)) {
    for (const role of tableRole === COMBINED_ROLE ? ["abundances", "metadata"] : [tableRole]) {
      if (role && !omittedNames.has(role)) files[role] = [...(files[role] ?? []), tableId];
    }
  }
  const unusedNames = [
    ...(files.abundances ? RESULT_OPTIONS : SAMPLE_OPTIONS),
    ...(normalizeValue("disease", draft.options.disease) ? [] : DISEASE_OPTIONS),
  ];
  const options: Options = {};
  for (const [name, value] of Object.entries(draft.options)) {
    const normalizedValue = normalizeValue(name, value);
    if (normalizedValue !== undefined && !omittedNames.has(name) && !unusedNames.includes(name)) {
      options[name] = normalizedValue;
    }
  }
  return { analysis: draft.analysis, files, options };
}

/** Return the options that select `column` as the group column, with the groups only if their names imply them. */
export function getGroupOptions(column: MetadataColumn | undefined): Options {
  return { group: column?.name ?? "", case: [], control: [], ...column?.impliedGroups };
}

/** Set the group column of `draft` if it is undefined and exactly one of `columns` has the highest `groupScore`. */
export function prefillGroup(draft: Draft, columns: MetadataColumn[]): Draft {
  const maxScore = Math.max(1, ...columns.map((column) => column.groupScore));
  const candidates = columns.filter((column) => column.groupScore === maxScore);
  if (draft.options.group !== undefined || candidates.length !== 1) return draft;
  return setOptions(draft, getGroupOptions(candidates[0]));
}

/** Return the draft of this tab, which persists across reloads and history navigation, or null in a new tab. */
export function loadDraft(): Draft | null {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "null");
  } catch {
    return null;
  }
}

export function saveDraft(draft: Draft): void {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(draft));
  } catch {
    // The form still works where storage is disabled.
  }
}

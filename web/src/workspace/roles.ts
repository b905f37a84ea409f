// The assignment of the uploaded tables to their roles in the form.
import { COMBINED_ROLE, type Draft, filterEntries, STUDY_OPTIONS } from "./draft";
import type { Form, Table } from "./types";

type Roles = Draft["roles"];

const STUDY_ROLES = ["taxa", "abundances", COMBINED_ROLE];
const AUXILIARY_ROLES = ["metadata", "taxonomy"];

export function findStudyTable(roles: Roles, tables: Table[]): Table | undefined {
  return tables.find((table) => STUDY_ROLES.includes(roles[table.id]));
}

/** Return `roles` with `role` for `tableId`. A table with the same role, or a conflicting study role, gets "". */
function replaceRole(roles: Roles, tableId: string, role: string): Roles {
  const conflictingRoles = STUDY_ROLES.includes(role) ? STUDY_ROLES : role === "data" ? [] : [role];
  const entries = Object.entries(roles).map(([id, oldRole]) => [id, conflictingRoles.includes(oldRole) ? "" : oldRole]);
  return { ...Object.fromEntries(entries), [tableId]: role };
}

/** Return whether `draft` first used `taxonomy` for other samples than those of `study`. */
function isTaxonomyOfOtherStudy(draft: Draft, taxonomy: Table, study: Table, tables: Table[]): boolean {
  const originalStudy = tables.find((table) => table.id === draft.studyIdByTaxonomyId[taxonomy.id]);
  if (!originalStudy || originalStudy.id === study.id) return false;
  const isShared = (table: Table) =>
    originalStudy.relatedTableIds.includes(table.id) && study.relatedTableIds.includes(table.id);
  return !tables.some((table) => table.kind === "metadata" && isShared(table));
}

/** Return the roles of `draft` with `study` in `studyRole`, and the latest metadata and taxonomy that share its ids. */
function selectStudy(draft: Draft, study: Table, studyRole: string, tables: Table[]): Roles {
  const { roles } = draft;
  // Ids such as "ASV1" recur in unrelated studies, where they denote different taxa.
  const isRelatedTable = (table: Table) =>
    study.relatedTableIds.includes(table.id) && !isTaxonomyOfOtherStudy(draft, table, study, tables);
  const replacesStudy = findStudyTable(roles, tables) !== undefined;
  let newRoles = replaceRole(roles, study.id, studyRole);
  for (const role of AUXILIARY_ROLES) {
    const isUsed = studyRole === "abundances" || (studyRole === COMBINED_ROLE && role === "taxonomy");
    const relatedTables = tables.filter((table) => table.kind === role && isRelatedTable(table));
    const assignedTable = tables.find((table) => newRoles[table.id] === role);
    const relatedTable =
      isUsed && assignedTable && isRelatedTable(assignedTable) ? assignedTable : relatedTables.at(-1);
    if (isUsed && relatedTable) newRoles = replaceRole(newRoles, relatedTable.id, role);
    else if (assignedTable && (!isUsed || replacesStudy)) newRoles = replaceRole(newRoles, assignedTable.id, "");
  }
  return newRoles;
}

/** Return `draft` with the study in `roles` recorded for their taxonomy in `studyIdByTaxonomyId`, unless it has an entry. */
function recordTaxonomyStudy(draft: Draft, roles: Roles, tables: Table[]): Draft {
  const study = findStudyTable(roles, tables);
  const taxonomy = tables.find((table) => roles[table.id] === "taxonomy");
  if (!study || !taxonomy) return draft;
  return { ...draft, studyIdByTaxonomyId: { [taxonomy.id]: study.id, ...draft.studyIdByTaxonomyId } };
}

/** Return `previousDraft` with `roles`. If the study changes, its options are stored, and the new study's are restored. */
function applyRoles(previousDraft: Draft, roles: Roles, tables: Table[]): Draft {
  const draft = recordTaxonomyStudy(previousDraft, roles, tables);
  const metadata = tables.find((table) => roles[table.id] === "metadata");
  // Names are the key, so that a corrected file keeps the options of the file that it replaces.
  const studyKey = `${findStudyTable(roles, tables)?.name}\n${metadata?.name}`;
  if (studyKey === draft.studyKey) return { ...draft, roles };
  const studyOptions = filterEntries(draft.options, (name) => STUDY_OPTIONS.includes(name));
  const otherOptions = filterEntries(draft.options, (name) => !STUDY_OPTIONS.includes(name));
  return {
    ...draft,
    roles,
    studyKey,
    options: { ...otherOptions, ...draft.optionsByStudyKey[studyKey] },
    optionsByStudyKey: { ...draft.optionsByStudyKey, [draft.studyKey]: studyOptions },
    questions: draft.questions.filter((question) => question.field === "disease"),
  };
}

export function setRole(draft: Draft, table: Table, role: string, tables: Table[]): Draft {
  const roles = STUDY_ROLES.includes(role)
    ? selectStudy(draft, table, role, tables)
    : replaceRole(draft.roles, table.id, role);
  return applyRoles(draft, roles, tables);
}

/** Remove from `draft` the tables that are not in `tables`, and give the new ones their recognized roles. */
export function syncRoles(draft: Draft, tables: Table[]): Draft {
  const newTables = tables.filter((table) => !Object.hasOwn(draft.roles, table.id));
  if (newTables.length === 0 && Object.keys(draft.roles).length === tables.length) return draft;
  let roles = Object.fromEntries(tables.map((table) => [table.id, draft.roles[table.id] ?? ""]));
  const hasMetadata = (table: Table) =>
    tables.some((other) => other.kind === "metadata" && table.relatedTableIds.includes(other.id));
  const studies = newTables.filter((table) => STUDY_ROLES.includes(table.kind));
  const study = studies.find((table) => table.kind === "abundances" && hasMetadata(table)) ?? studies[0];
  if (study) {
    // The metadata of an earlier study must not take precedence over metadata uploaded with this study.
    for (const table of newTables) {
      if (AUXILIARY_ROLES.includes(table.kind) && study.relatedTableIds.includes(table.id)) {
        roles = replaceRole(roles, table.id, table.kind);
      }
    }
    const studyRole = study.hasMetadata && !hasMetadata(study) ? COMBINED_ROLE : study.kind;
    roles = selectStudy({ ...draft, roles }, study, studyRole, tables);
  }
  const currentStudy = findStudyTable(roles, tables);
  const sharesIds = (table: Table) => Number(currentStudy?.relatedTableIds.includes(table.id) ?? false);
  for (const table of newTables.toSorted((a, b) => sharesIds(b) - sharesIds(a))) {
    const isRoleAssigned = table.kind !== "data" && newTables.some((other) => roles[other.id] === table.kind);
    // A table that belongs to another study, or was uploaded with a study that requires none, gets no role.
    const hasOtherUse =
      (study && roles[study.id] !== "abundances") || (table.relatedTableIds.length > 0 && !sharesIds(table));
    const isUnusedAuxiliaryTable = AUXILIARY_ROLES.includes(table.kind) && hasOtherUse;
    if (!STUDY_ROLES.includes(table.kind) && !isRoleAssigned && !isUnusedAuxiliaryTable) {
      roles = replaceRole(roles, table.id, table.kind);
    }
  }
  const hasSeparateMetadata = Object.values(roles).includes("metadata");
  if (currentStudy && roles[currentStudy.id] === COMBINED_ROLE && hasSeparateMetadata) {
    roles[currentStudy.id] = "abundances";
  }
  return applyRoles(draft, roles, tables);
}

/** Return `draft` with the files and the options of an earlier run's `form`. */
export function restoreForm(draft: Draft, form: Form, tables: Table[]): Draft {
  const getRole = (tableId: string) => {
    const roles = Object.keys(form.files).filter((role) => form.files[role].includes(tableId));
    return roles.length > 1 ? COMBINED_ROLE : (roles[0] ?? "");
  };
  const roles = Object.fromEntries(tables.map((table) => [table.id, getRole(table.id)]));
  return { ...applyRoles(draft, roles, tables), analysis: form.analysis, options: form.options, questions: [] };
}

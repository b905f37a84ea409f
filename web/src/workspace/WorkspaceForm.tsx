// The form, its check and its runs. The current report is the run whose form equals the edited form.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import * as api from "./api";
import { CheckSection } from "./CheckSection";
import { buildForm, type Draft, EMPTY_DRAFT, loadDraft, prefillGroup, saveDraft, serializeCanonically } from "./draft";
import { FileSection } from "./FileSection";
import { Checkbox, FormContext } from "./fields";
import { AdvancedSection, AnalysisField, EvidenceSection, StudySection } from "./OptionSections";
import { updateQuestions } from "./questions";
import { type RunActions, RunCard } from "./RunCard";
import { findStudyTable, restoreForm, syncRoles } from "./roles";
import type { Check, ServerState, Table } from "./types";
import { useCheck } from "./useCheck";
import { isPending, type Server } from "./useServer";
import { useUploads } from "./useUploads";

/** The event that starts a run once the form is checked: the Run button, or a change to a form whose study has a report. */
type RunTrigger = "button" | "change" | null;

/** Return this tab's draft or, in a new tab, the form of the latest run in `state`. */
function getInitialDraft(state: ServerState, tables: Table[]): Draft {
  const latestRun = state.runs.at(-1);
  return loadDraft() ?? (latestRun ? restoreForm(EMPTY_DRAFT, latestRun.form, tables) : EMPTY_DRAFT);
}

function applyCheck(draft: Draft, check: Check): Draft {
  return updateQuestions(prefillGroup(draft, check.columns ?? []), check.problems);
}

function focusElement(selector: string): boolean {
  const element = document.querySelector<HTMLElement>(selector);
  element?.focus();
  return element !== null;
}

export function WorkspaceForm({ server, state }: { server: Server; state: ServerState }) {
  const tables = state.uploads.flatMap((upload) => upload.tables);
  const [draft, setDraft] = useState(() => getInitialDraft(state, tables));
  const [isTyping, setIsTyping] = useState(false);
  const [runTrigger, setRunTrigger] = useState<RunTrigger>(null);
  const { transfers, errorMessages, addFiles } = useUploads(server);
  useLayoutEffect(() => saveDraft(draft), [draft]);

  // Roles are assigned per batch of uploads, so that they are independent of the upload order.
  const areFilesRead = transfers.length === 0 && state.uploads.every((upload) => upload.tables.length > 0);
  const areRolesSynced = areFilesRead && syncRoles(draft, tables) === draft;
  useLayoutEffect(() => {
    if (areFilesRead && !areRolesSynced) setDraft((current) => syncRoles(current, tables));
  });

  const form = buildForm(draft);
  const formKey = serializeCanonically(form);
  const canCheck = areRolesSynced && state.data.status === "done" && !server.errorMessage;
  const { check, isCurrent } = useCheck(form, canCheck, isTyping, (newCheck) =>
    setDraft((current) => applyCheck(current, newCheck)),
  );
  const study = findStudyTable(draft.roles, tables);
  const currentRun = state.runs.find((run) => serializeCanonically(run.form) === formKey);
  const otherRuns = state.runs.filter((run) => run !== currentRun).reverse();
  const hasStudyRun = state.runs.some((run) => study && Object.values(run.form.files).flat().includes(study.id));

  useEffect(() => {
    if (!runTrigger || !isCurrent || !check || !canCheck || isTyping) return;
    setRunTrigger(null);
    if (check.problems.length === 0) {
      if (runTrigger === "button" || !currentRun) server.updateState(api.startRun(form));
    } else if (runTrigger === "button" && !focusElement(".question.open input")) {
      focusElement("#check-heading");
    }
  });

  // A run can raise a question that the check did not.
  const runProblem = currentRun?.problem;
  useEffect(() => {
    if (runProblem?.choices.length) setDraft((current) => updateQuestions(current, [runProblem]));
  }, [runProblem?.message]);

  function editDraft(change: (current: Draft) => Draft) {
    setDraft(change);
    const isSameStudy = change(draft).studyKey === draft.studyKey;
    setRunTrigger(draft.rerunsOnChange && hasStudyRun && isSameStudy ? "change" : null);
  }

  function submitForm(event: Event) {
    event.preventDefault();
    setIsTyping(false);
    setRunTrigger("button");
  }

  const actions: RunActions = {
    cancelRun: (run) => server.updateState(api.cancelRun(run.id)),
    removeRun(run) {
      focusElement("#report-heading");
      server.updateState(api.removeRun(run.id));
    },
    restoreRun(run) {
      focusElement("#report-heading");
      setDraft((current) => restoreForm(current, run.form, tables));
    },
    async validateContrast(run, fileName) {
      await addFiles([await api.fetchDownload(run.id, fileName)]);
      setDraft((current) => ({ ...current, analysis: "validate" }));
      setRunTrigger("button");
    },
  };

  let waitMessage = "";
  if (state.data.status !== "done") waitMessage = "Waiting for the evidence.";
  else if (!areFilesRead) waitMessage = "Reading your files…";
  else if (!isCurrent) waitMessage = state.runs.some(isPending) ? "Waiting for the running analysis…" : "Checking…";

  return (
    <FormContext.Provider value={{ draft, check, vocabulary: server.vocabulary, editDraft }}>
      <form
        class="workspace"
        onSubmit={submitForm}
        onInput={(event) => setIsTyping((event.target as Element).matches("textarea, [type=text]"))}
        onChange={() => setIsTyping(false)}
        onFocusOut={() => setIsTyping(false)}
      >
        <div>
          <FileSection
            uploads={state.uploads}
            transfers={transfers}
            errorMessages={errorMessages}
            onAdd={addFiles}
            onRemove={(upload) => server.updateState(api.removeUpload(upload.id))}
          />
          <AnalysisField />
          {(form.files.taxa || (form.files.abundances && form.files.metadata)) && <StudySection form={form} />}
          <EvidenceSection form={form} isCheckCurrent={isCurrent} />
          <AdvancedSection form={form} study={study} />
        </div>
        <div class="results">
          <CheckSection waitMessage={waitMessage} />
          <section aria-labelledby="report-heading">
            <h2 id="report-heading" tabIndex={-1}>
              Report
            </h2>
            <div class="actions">
              <button type="submit" class="primary">
                Run
              </button>
              <Checkbox
                label="Rerun when a choice changes"
                isChecked={draft.rerunsOnChange}
                onToggle={(rerunsOnChange) => setDraft({ ...draft, rerunsOnChange })}
              />
            </div>
            {currentRun ? (
              <RunCard key={currentRun.id} run={currentRun} isCurrent actions={actions} />
            ) : (
              <p class="hint">{runTrigger ? "It runs once the check passes." : "These choices have no report yet."}</p>
            )}
          </section>
          {otherRuns.length > 0 && (
            <section aria-labelledby="history-heading">
              <h2 id="history-heading">Reports of other choices</h2>
              {otherRuns.map((run) => (
                <RunCard key={run.id} run={run} isCurrent={false} actions={actions} />
              ))}
            </section>
          )}
        </div>
      </form>
    </FormContext.Provider>
  );
}

import { useState } from "preact/hooks";
import { getDownloadUrl } from "./api";
import { describeOptions } from "./CheckSection";
import type { Job, Run } from "./types";
import { isPending } from "./useServer";

const DOWNLOAD_LABELS: Record<string, string> = { html: "HTML", xlsx: "Workbook", tsv: "Saved contrast" };

export interface RunActions {
  cancelRun: (run: Run) => void;
  removeRun: (run: Run) => void;
  restoreRun: (run: Run) => void;
  validateContrast: (run: Run, fileName: string) => void;
}

export function JobProgress({ job }: { job: Job }) {
  const step = job.status === "queued" ? "Waiting for the previous job" : job.step || "Starting";
  return (
    <p class="progress">
      <progress aria-label={step} />
      <span role="status">{step}…</span> {job.seconds ? `${job.seconds} s` : ""}
    </p>
  );
}

function Command({ command }: { command: string }) {
  const [isCopied, setIsCopied] = useState(false);
  return (
    <details>
      <summary>Command that reproduces it</summary>
      <p class="hint">Run it in the directory that holds your files.</p>
      <pre>
        {command.split(/(?<= )(?=--)/).map((option) => (
          <code key={option}>{option}</code>
        ))}
      </pre>
      <button type="button" onClick={() => navigator.clipboard.writeText(command).then(() => setIsCopied(true))}>
        {isCopied ? "Copied" : "Copy"}
      </button>
    </details>
  );
}

/** A run with its progress or its report. `isCurrent` is whether its form equals the one on the page. */
export function RunCard({ run, isCurrent, actions }: { run: Run; isCurrent: boolean; actions: RunActions }) {
  const { report } = run;
  const contrastName = report?.downloadNames.find((name) => name.endsWith(".tsv"));
  return (
    <article class={isCurrent ? "run current" : "run"} aria-label={`Report ${run.number}`}>
      <h3>
        {run.number}. {report?.title ?? (run.form.analysis === "match" ? "Match" : "Validation")}
      </h3>
      <p class="hint">{[run.tableNames.join(", "), describeOptions(run.form.options)].filter(Boolean).join(" · ")}</p>
      {run.conclusion && <p class="conclusion">{run.conclusion}</p>}
      {isPending(run) && <JobProgress job={run} />}
      {run.status === "canceled" && <p role="status">Canceled.</p>}
      {run.problem && (
        <p class="error" role="alert">
          {run.problem.message}
        </p>
      )}
      {report && (
        <>
          <div aria-live="polite">
            {report.summary.slice(0, isCurrent ? 2 : 1).map((paragraph) => (
              <p class="conclusion" key={paragraph}>
                {paragraph}
              </p>
            ))}
          </div>
          <p class="actions">
            <a class="open-report" href={`/reports/${run.id}`}>
              Open report {run.number}
            </a>
            {report.downloadNames.map((name) => (
              <a key={name} href={getDownloadUrl(run.id, name)} download={name}>
                {DOWNLOAD_LABELS[name.split(".").at(-1) ?? ""]}
              </a>
            ))}
          </p>
          <Command command={report.command} />
        </>
      )}
      <p class="actions">
        {!isCurrent && (
          <button type="button" onClick={() => actions.restoreRun(run)}>
            Use its choices
          </button>
        )}
        {isCurrent && contrastName && Boolean(report?.signatureSize) && (
          <button type="button" onClick={() => actions.validateContrast(run, contrastName)}>
            Validate its hits{run.form.options.prior ? ` (${report?.signatureSize} without the prior)` : ""}
          </button>
        )}
        {isPending(run) ? (
          <button type="button" key="cancel" onClick={() => actions.cancelRun(run)}>
            Cancel
          </button>
        ) : (
          <button type="button" key="remove" onClick={() => actions.removeRun(run)}>
            Remove
          </button>
        )}
      </p>
    </article>
  );
}

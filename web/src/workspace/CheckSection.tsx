import { useContext } from "preact/hooks";
import { settings } from "./api";
import { type Draft, setOptions } from "./draft";
import { FormContext } from "./fields";
import type { DesignCheck, Options, Problem } from "./types";

/** Return the `options` of a form as text, such as "Covariates: age, sex". */
export function describeOptions(options: Options): string {
  const describeValue = (value: unknown): string => {
    if (Array.isArray(value)) return value.join(", ");
    if (typeof value !== "object" || value === null) return String(value);
    return Object.entries(value)
      .map(([key, element]) => `${key} = ${describeValue(element)}`)
      .join("; ");
  };
  return Object.entries(settings.optionLabels)
    .filter(([name]) => options[name] !== undefined)
    .map(([name, label]) => (options[name] === true ? label : `${label}: ${describeValue(options[name])}`))
    .join(" · ");
}

/** Return the text of `problem` for the check, which does not show its choices as controls. */
function describeProblem({ message, choices }: Problem): string {
  if (choices.length === 0) return message;
  const choicesText = message.endsWith(":") ? ` ${choices.map((choice) => choice.label).join("; ")}` : "";
  return `Answer in the form: ${message}${choicesText}`;
}

function applyRecommendation(draft: Draft, { adjust, ...otherOptions }: Options): Draft {
  const covariates = [...((draft.options.adjust ?? []) as string[]), ...((adjust ?? []) as string[])];
  return setOptions(draft, { ...otherOptions, adjust: [...new Set(covariates)].sort() });
}

function DesignCheckItem({ designCheck }: { designCheck: DesignCheck }) {
  const { editDraft } = useContext(FormContext);
  const { finding, action, recommendedOptions } = designCheck;
  const recommendation = describeOptions(recommendedOptions);
  return (
    <li>
      {finding} {action}{" "}
      {recommendation && (
        <button type="button" onClick={() => editDraft((draft) => applyRecommendation(draft, recommendedOptions))}>
          Use {recommendation}
        </button>
      )}
    </li>
  );
}

/** The result of the check: the problems that prevent a run, or the groups and the design. */
export function CheckSection({ waitMessage }: { waitMessage: string }) {
  const { check } = useContext(FormContext);
  const warnings = check?.designChecks?.filter((designCheck) => designCheck.action) ?? [];
  const otherMessages = [
    ...(check?.designChecks ?? []).filter(({ action }) => !action).map(({ name, finding }) => `${name}: ${finding}`),
    ...(check?.notes ?? []),
  ];
  const status = check?.problems.length ? "Not ready yet." : "Ready to run.";
  return (
    <section class="check" aria-labelledby="check-heading" aria-busy={Boolean(waitMessage)}>
      <h2 id="check-heading" tabIndex={-1}>
        Check
      </h2>
      <p class="hint" role="status">
        {waitMessage || status}
      </p>
      <div aria-live="polite">
        {check?.problems.map((problem) => (
          <p class="problem" key={problem.message}>
            {describeProblem(problem)}
          </p>
        ))}
        {check?.description && <p class="description">{check.description}</p>}
      </div>
      {warnings.length > 0 && (
        <ul class="design-warnings">
          {warnings.map((designCheck) => (
            <DesignCheckItem key={designCheck.finding} designCheck={designCheck} />
          ))}
        </ul>
      )}
      {otherMessages.length > 0 && (
        <details>
          <summary>
            {check?.designChecks ? "Other checks and notes" : "Notes"} ({otherMessages.length})
          </summary>
          <ul>
            {otherMessages.map((message) => (
              <li key={message}>{message}</li>
            ))}
          </ul>
        </details>
      )}
    </section>
  );
}

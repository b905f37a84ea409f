// The library's questions, as fields of the form. An answer is stored only as the options that its choice sets.
import { type Draft, filterEntries, isMapping, type Question, serializeCanonically } from "./draft";
import type { Choice, Options, OptionValue, Problem } from "./types";

export function isChoiceSelected(choice: Choice, options: Options): boolean {
  return Object.entries(choice.options).every(([name, value]) => {
    const actualValue = options[name];
    const comparedValue =
      isMapping(value) && isMapping(actualValue)
        ? filterEntries<unknown>(actualValue, (key) => Object.hasOwn(value, key))
        : actualValue;
    return serializeCanonically(comparedValue) === serializeCanonically(value);
  });
}

/** Add the `problems` that have choices to `draft`, and remove the unanswered questions that no longer arise. */
export function updateQuestions(draft: Draft, problems: Problem[]): Draft {
  const messages = new Set(problems.map((problem) => problem.message));
  const retainedQuestions = draft.questions.filter(
    (question) =>
      messages.has(question.message) || question.choices.some((choice) => isChoiceSelected(choice, draft.options)),
  );
  const newQuestions = problems
    .filter(
      (problem) => problem.choices.length > 0 && !retainedQuestions.some(({ message }) => message === problem.message),
    )
    .map((problem) => ({ ...problem, baseline: draft.options }));
  return { ...draft, questions: [...retainedQuestions, ...newQuestions] };
}

/** Return `options` with `changes`. A mapping changes only in the keys that `changes` has. */
function mergeOptions(options: Options, changes: Options): Options {
  const mergedOptions = { ...options };
  for (const [name, value] of Object.entries(changes)) {
    const oldValue = options[name];
    mergedOptions[name] = isMapping(value) && isMapping(oldValue) ? ({ ...oldValue, ...value } as OptionValue) : value;
  }
  return mergedOptions;
}

/** Return `options` with the options of `choice` reset to their values in `baseline`. */
function revertChoice(options: Options, choice: Choice, baseline: Options): Options {
  const revertedOptions = { ...options };
  for (const [name, value] of Object.entries(choice.options)) {
    const currentValue = options[name];
    revertedOptions[name] =
      isMapping(value) && isMapping(currentValue)
        ? (filterEntries<unknown>(currentValue, (key) => !Object.hasOwn(value, key)) as OptionValue)
        : baseline[name];
  }
  return revertedOptions;
}

/** Answer `question` in `draft` with `choice`. The later questions of its field depended on the old answer. */
export function answerQuestion(draft: Draft, question: Question, choice: Choice): Draft {
  const laterQuestions = draft.questions
    .slice(draft.questions.indexOf(question) + 1)
    .filter(({ field }) => field === question.field);
  let { options } = draft;
  for (const { choices, baseline } of [question, ...laterQuestions].reverse()) {
    const earlierChoice = choices.find((candidate) => isChoiceSelected(candidate, options));
    if (earlierChoice) options = revertChoice(options, earlierChoice, baseline);
  }
  const questions = draft.questions.filter((other) => !laterQuestions.includes(other));
  return { ...draft, questions, options: mergeOptions(options, choice.options) };
}

// The generic controls of the form. Each edits the option `name`, under the label that the server gives it.
import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import { settings } from "./api";
import { type Draft, type Question, setOptions } from "./draft";
import { answerQuestion, isChoiceSelected } from "./questions";
import type { Check, Options, OptionValue, Vocabulary } from "./types";

export interface FormEditor {
  draft: Draft;
  check: Check | null;
  vocabulary: Vocabulary | null;
  editDraft: (change: (draft: Draft) => Draft) => void;
}

export const FormContext = createContext({} as FormEditor);

interface FieldProps {
  name: string;
  hint?: string;
}

export function useOption<T extends OptionValue>(name: string, emptyValue: T): [T, (value: T) => void] {
  const { draft, editDraft } = useContext(FormContext);
  const setValue = (value: T) => editDraft((current) => setOptions(current, { [name]: value }));
  return [(draft.options[name] as T | undefined) ?? emptyValue, setValue];
}

export function toggleItem(items: string[], item: string, isIncluded: boolean): string[] {
  const otherItems = items.filter((other) => other !== item);
  return isIncluded ? [...otherItems, item].sort() : otherItems;
}

function Hint({ name, hint }: FieldProps) {
  return (
    <p class="hint" id={`${name}-hint`}>
      {hint}
    </p>
  );
}

function Field({ name, hint, children }: FieldProps & { children: ComponentChildren }) {
  return (
    <div class="option" data-option={name}>
      <label for={`${name}-input`}>{settings.optionLabels[name]}</label>
      {children}
      <Hint name={name} hint={hint} />
    </div>
  );
}

export function FieldGroup({ name, hint, children }: FieldProps & { children: ComponentChildren }) {
  return (
    <fieldset class="option wide" data-option={name} aria-describedby={`${name}-hint`}>
      <legend>{settings.optionLabels[name]}</legend>
      {children}
      <Hint name={name} hint={hint} />
    </fieldset>
  );
}

export function Suggestions({ id, values }: { id: string; values: string[] }) {
  return (
    <datalist id={id}>
      {[...new Set(values)].filter(Boolean).map((value) => (
        <option key={value} value={value} />
      ))}
    </datalist>
  );
}

interface TextFieldProps extends FieldProps {
  placeholder?: string;
  suggestions?: string[];
  /** The options to set besides `name` when the user types. */
  resetOptions?: Options;
}

export function TextField({ name, hint, placeholder, suggestions, resetOptions }: TextFieldProps) {
  const { editDraft } = useContext(FormContext);
  const [value] = useOption<string | number>(name, "");
  const setValue = (text: string) => editDraft((draft) => setOptions(draft, { ...resetOptions, [name]: text }));
  return (
    <Field name={name} hint={hint}>
      <input
        id={`${name}-input`}
        type="text"
        value={value}
        placeholder={placeholder}
        autocomplete="off"
        list={suggestions && `${name}-suggestions`}
        aria-describedby={`${name}-hint`}
        onInput={(event) => setValue(event.currentTarget.value)}
      />
      {suggestions && <Suggestions id={`${name}-suggestions`} values={suggestions} />}
    </Field>
  );
}

interface SelectFieldProps extends FieldProps {
  values: string[];
  emptyLabel: string;
  onSelect?: (value: string) => void;
}

export function SelectField({ name, hint, values, emptyLabel, onSelect }: SelectFieldProps) {
  const [selectedValue, setValue] = useOption<string>(name, "");
  return (
    <Field name={name} hint={hint}>
      <select
        id={`${name}-input`}
        value={selectedValue}
        aria-describedby={`${name}-hint`}
        onChange={(event) => (onSelect ?? setValue)(event.currentTarget.value)}
      >
        {[...new Set(["", ...values, selectedValue])].map((value) => (
          <option key={value} value={value}>
            {value || emptyLabel}
          </option>
        ))}
      </select>
    </Field>
  );
}

interface CheckboxProps {
  label: string;
  isChecked: boolean;
  isDisabled?: boolean;
  onToggle: (isChecked: boolean) => void;
}

export function Checkbox({ label, isChecked, isDisabled, onToggle }: CheckboxProps) {
  return (
    <label class="choice">
      <input
        type="checkbox"
        checked={isChecked}
        disabled={isDisabled}
        onChange={(event) => onToggle(event.currentTarget.checked)}
      />
      <span>{label}</span>
    </label>
  );
}

export function FlagField({ name, hint, isDisabled }: FieldProps & { isDisabled?: boolean }) {
  const [value, setValue] = useOption<boolean>(name, false);
  const label = settings.optionLabels[name];
  return (
    <div class="option wide" data-option={name}>
      <Checkbox label={label} isChecked={value && !isDisabled} isDisabled={isDisabled} onToggle={setValue} />
      <Hint name={name} hint={hint} />
    </div>
  );
}

export function CheckboxListField({ name, hint, values }: FieldProps & { values: string[] }) {
  const [selectedValues, setValues] = useOption<string[]>(name, []);
  return (
    <FieldGroup name={name} hint={hint}>
      <div class="choices">
        {[...new Set([...values, ...selectedValues])].map((value) => (
          <Checkbox
            key={value}
            label={value}
            isChecked={selectedValues.includes(value)}
            onToggle={(isChecked) => setValues(toggleItem(selectedValues, value, isChecked))}
          />
        ))}
      </div>
    </FieldGroup>
  );
}

/** A list of strings, one per line, since a group's name can contain any separator. */
export function LinesField({ name, hint }: FieldProps) {
  const [lines, setLines] = useOption<string[]>(name, []);
  return (
    <Field name={name} hint={hint}>
      <textarea
        id={`${name}-input`}
        rows={2}
        value={lines.join("\n")}
        aria-describedby={`${name}-hint`}
        onInput={(event) => setLines(event.currentTarget.value.split("\n"))}
      />
    </Field>
  );
}

function QuestionField({ question }: { question: Question }) {
  const { draft, editDraft } = useContext(FormContext);
  const selectedChoice = question.choices.find((choice) => isChoiceSelected(choice, draft.options));
  return (
    <fieldset class={selectedChoice ? "question" : "question open"}>
      <legend>{question.message}</legend>
      <div class="choices">
        {question.choices.map((choice) => (
          <label class="choice" key={choice.label}>
            <input
              type="radio"
              name={question.message}
              checked={choice === selectedChoice}
              onChange={() => editDraft((current) => answerQuestion(current, question, choice))}
            />
            <span>{choice.label}</span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}

/** The questions of the form that belong to one of `fields`, in the order in which they were asked. */
export function Questions({ fields }: { fields: string[] }) {
  const { draft } = useContext(FormContext);
  const questions = draft.questions.filter((question) => fields.includes(question.field));
  return (
    <>
      {questions.map((question) => (
        <QuestionField key={question.message} question={question} />
      ))}
    </>
  );
}

import { useEffect, useState } from "preact/hooks";
import { checkForm } from "./api";
import { serializeCanonically } from "./draft";
import type { Check, Form } from "./types";

const DEBOUNCE_MS = 50;
const TYPING_DEBOUNCE_MS = 500;

/**
 * Check `form` whenever it changes, unless `isEnabled` is false, and pass each result to `onCheck`.
 * Return the latest check of the form's files, and whether it also matches the form's options.
 */
export function useCheck(form: Form, isEnabled: boolean, isTyping: boolean, onCheck: (check: Check) => void) {
  const [result, setResult] = useState<{ formKey: string; filesKey: string; check: Check } | null>(null);
  const formKey = serializeCanonically(form);
  const { taxa, abundances, metadata } = form.files;
  const filesKey = serializeCanonically([taxa, abundances, metadata]);
  const isCurrent = result?.formKey === formKey;

  useEffect(() => {
    if (!isEnabled || isCurrent) return;
    let isStale = false;
    async function requestCheck() {
      const check = await checkForm(form).catch(
        (error: Error): Check => ({ problems: [{ field: "", message: error.message, choices: [] }] }),
      );
      if (isStale) return;
      if (!check) return requestCheck();
      // A form that the server rejected has no columns, but its fields must remain rendered.
      setResult((previous) => {
        const columns = check.columns ?? (previous?.filesKey === filesKey ? previous.check.columns : undefined);
        return { formKey, filesKey, check: { ...check, columns } };
      });
      onCheck(check);
    }
    const timer = setTimeout(requestCheck, isTyping ? TYPING_DEBOUNCE_MS : DEBOUNCE_MS);
    return () => {
      isStale = true;
      clearTimeout(timer);
    };
  }, [formKey, isEnabled, isTyping]);

  return { check: result?.filesKey === filesKey ? result.check : null, isCurrent };
}

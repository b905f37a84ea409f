/** Collapsible secondary content, such as notes and definitions. */

import type { ComponentChildren } from "preact";
import { useAddressParameter } from "../address";

const MAX_OPEN_NOTE_COUNT = 3;

/** Return whether the element with the parameter `name` is open, and a function that toggles it. */
export function useOpenState(name: string, isOpenByDefault: boolean): [boolean, () => void] {
  const [state, setState] = useAddressParameter(name);
  const isOpen = state === undefined ? isOpenByDefault : state === "open";
  return [isOpen, () => setState(isOpen ? "closed" : "open")];
}

interface DisclosureProps {
  id: string;
  title: string;
  isOpenByDefault?: boolean;
  /** Whether it is printed even when it is closed. */
  isAlwaysPrinted?: boolean;
  children: ComponentChildren;
}

export function Disclosure({ id, title, isOpenByDefault = false, isAlwaysPrinted = true, children }: DisclosureProps) {
  const [isOpen, toggleOpen] = useOpenState(id, isOpenByDefault);
  return (
    <div class="disclosure">
      <button type="button" class="toggle" aria-expanded={isOpen} onClick={toggleOpen}>
        {title}
      </button>
      <div class={isOpen ? undefined : "print-only"}>{(isOpen || isAlwaysPrinted) && children}</div>
    </div>
  );
}

export function Notes({ id = "notes", notes }: { id?: string; notes: string[] }) {
  if (notes.length === 0) return null;
  return (
    <div class="notes">
      <Disclosure
        id={id}
        title={`Notes and caveats (${notes.length})`}
        isOpenByDefault={notes.length <= MAX_OPEN_NOTE_COUNT}
      >
        <ul>
          {notes.map((note) => (
            <li key={note}>{note}</li>
          ))}
        </ul>
      </Disclosure>
    </div>
  );
}

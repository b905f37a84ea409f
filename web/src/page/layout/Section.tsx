/** A titled part of a page. A closed section is neither rendered nor printed. */

import type { ComponentChildren } from "preact";
import { useOpenState } from "./Disclosure";

interface SectionProps {
  /** The name of the URL fragment parameter that stores whether the section is open. */
  id: string;
  title: string;
  intro?: string;
  isOpenByDefault?: boolean;
  children?: ComponentChildren;
}

export function Section({ id, title, intro, isOpenByDefault = true, children }: SectionProps) {
  const [isOpen, toggleOpen] = useOpenState(id, isOpenByDefault);
  return (
    <section id={`section-${id}`} class={isOpen ? undefined : "closed"}>
      <h2>
        <button type="button" class="toggle" aria-expanded={isOpen} onClick={toggleOpen}>
          {title}
        </button>
      </h2>
      {isOpen && intro && <p class="intro">{intro}</p>}
      {isOpen && children}
    </section>
  );
}

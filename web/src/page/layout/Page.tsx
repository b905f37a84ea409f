/** The layout of every page: its header, title and footer. */

import { type ComponentChildren, createContext, Fragment } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { ProvenanceEntry } from "../payload";
import { Disclosure } from "./Disclosure";
import { IS_NARROW_VIEWPORT } from "./viewport";

/** The subject of the current view, used in download file names and figure subtitles. */
export const SubjectContext = createContext("");

interface HeaderProps {
  homeUrl?: string;
  workspaceUrl?: string;
  explorerUrl?: string;
  children?: ComponentChildren;
}

export function Header({ homeUrl, workspaceUrl, explorerUrl, children }: HeaderProps) {
  const Brand = homeUrl ? "a" : "span";
  return (
    <header class="masthead">
      <Brand class="brand" href={homeUrl}>
        microbelink
      </Brand>
      {children}
      {workspaceUrl && (
        <a class="workspace-link" href={workspaceUrl}>
          Analyse your own study
        </a>
      )}
      {explorerUrl && (
        <a class="explorer-link screen-only" href={explorerUrl}>
          Explore the evidence
        </a>
      )}
    </header>
  );
}

interface MainProps {
  title: string;
  /** The default is `title`. */
  subject?: string;
  children: ComponentChildren;
}

export function Main({ title, subject = title, children }: MainProps) {
  useLayoutEffect(() => {
    document.title = `${title} · microbelink`;
  }, [title]);
  return (
    <main>
      <h1 tabIndex={-1}>{title}</h1>
      <SubjectContext.Provider value={subject}>{children}</SubjectContext.Provider>
    </main>
  );
}

export function Footer({ provenance }: { provenance: ProvenanceEntry[] }) {
  return (
    <footer>
      <Disclosure id="sources" title="Methods, data and citations" isOpenByDefault={!IS_NARROW_VIEWPORT}>
        <dl>
          {provenance.map(([label, text]) => (
            <Fragment key={label + text}>
              <dt>{label}</dt>
              <dd>{label === "Command" ? <code>{text}</code> : text}</dd>
            </Fragment>
          ))}
        </dl>
      </Disclosure>
    </footer>
  );
}

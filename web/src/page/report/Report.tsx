/** A report: its conclusion, contents, notes and sections. */

import { useLayoutEffect } from "preact/hooks";
import { formatAddress, pushParameters, readAddress, useNavigationCount } from "../address";
import { Notes } from "../layout/Disclosure";
import { Footer, Header, Main } from "../layout/Page";
import { IS_NARROW_VIEWPORT } from "../layout/viewport";
import type { ReportPayload, SectionPayload } from "../payload";
import { restoreScrollPosition } from "../scroll";
import { formatCount } from "../text";
import { ReportSection } from "./ReportSection";

function getSectionId(index: number): string {
  return `s${index + 1}`;
}

function ContentsEntry({ id, section }: { id: string; section: SectionPayload }) {
  const parameters = { section: id, [id]: "open" };
  // The link's `href` omits the table state parameters, which a click must preserve.
  function navigateToSection(event: MouseEvent): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    pushParameters(parameters, false);
  }
  return (
    <li>
      <a href={formatAddress("", parameters)} onClick={navigateToSection}>
        {section.title}
      </a>{" "}
      <span>{formatCount(section.table.rowCount, "row")}</span>
    </li>
  );
}

function Contents({ sections }: { sections: SectionPayload[] }) {
  if (sections.length < 2) return null;
  return (
    <nav class="contents" aria-label="Contents">
      <h2>Contents</h2>
      <ol>
        {sections.map((section, index) => (
          <ContentsEntry key={section.title} id={getSectionId(index)} section={section} />
        ))}
      </ol>
    </nav>
  );
}

function scrollToSavedPositionOrSection(): void {
  if (restoreScrollPosition()) return;
  const section = document.getElementById(`section-${readAddress().parameters.section}`);
  section?.scrollIntoView();
  section?.querySelector("button")?.focus({ preventScroll: true });
}

interface ReportProps {
  report: ReportPayload;
  workspaceUrl?: string;
  explorerUrl?: string;
}

export function Report({ report, workspaceUrl, explorerUrl }: ReportProps) {
  const navigationCount = useNavigationCount();
  useLayoutEffect(scrollToSavedPositionOrSection, [navigationCount]);
  const [conclusion, ...paragraphs] = report.summary;
  return (
    <>
      <Header workspaceUrl={workspaceUrl} explorerUrl={explorerUrl} />
      <Main title={report.title}>
        <div class="opening">
          <div>
            {conclusion && <p class="summary lead">{conclusion}</p>}
            {paragraphs.map((paragraph) => (
              <p key={paragraph} class="summary">
                {paragraph}
              </p>
            ))}
          </div>
          <Contents sections={report.sections} />
        </div>
        <Notes notes={report.notes} />
        {report.sections.map((section, index) => (
          <ReportSection
            key={getSectionId(index)}
            id={getSectionId(index)}
            section={section}
            explorerUrl={explorerUrl}
            isOpenByDefault={!section.isCollapsed && (index === 0 || !IS_NARROW_VIEWPORT)}
          />
        ))}
      </Main>
      <Footer provenance={report.provenance} />
    </>
  );
}

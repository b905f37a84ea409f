/** The entry point of the explorer and of every report. */

import { render } from "preact";
import { readPageContent } from "./content";
import { Atlas } from "./explorer/atlas";
import { Explorer } from "./explorer/Explorer";
import { Report } from "./report/Report";
import { trackScrollPosition } from "./scroll";

async function startPage(): Promise<void> {
  const { report, explorer, workspaceUrl, explorerUrl } = await readPageContent();
  const root = document.getElementById("page") as HTMLElement;
  root.replaceChildren();
  trackScrollPosition();
  if (report) {
    render(<Report report={report} workspaceUrl={workspaceUrl} explorerUrl={explorerUrl} />, root);
  } else if (explorer) {
    render(<Explorer atlas={new Atlas(explorer)} workspaceUrl={workspaceUrl} />, root);
  }
}

startPage();

// The entry point of the server's pages: the workspace, and the explorer's loading page.
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { fetchExplorerJob } from "./api";
import { installClickGuard } from "./clickGuard";
import { JobProgress } from "./RunCard";
import type { Job } from "./types";
import { isPending, useServer } from "./useServer";
import { WorkspaceForm } from "./WorkspaceForm";

const EXPLORER_PATH = "/explorer";
const EXPLORER_VIEW_PATTERN = /^#(?!match|result)\w/;
const EXPLORER_POLL_INTERVAL_MS = 300;

function Header({ linkUrl, linkText }: { linkUrl: string; linkText: string }) {
  return (
    <header class="workspace-header">
      <p class="brand">microbelink</p>
      <a href={linkUrl}>{linkText}</a>
    </header>
  );
}

function ErrorMessage({ message }: { message: string }) {
  return (
    <p class="error" role="alert">
      {message}
    </p>
  );
}

function WorkspacePage() {
  const server = useServer();
  const { state } = server;
  return (
    <>
      <Header linkUrl={EXPLORER_PATH} linkText="Explore the evidence" />
      <main>
        <h1>Analyse your own study</h1>
        <p class="intro">Your files stay on this machine, and are deleted when the server stops.</p>
        {server.errorMessage && <ErrorMessage message={server.errorMessage} />}
        {state && <WorkspaceForm server={server} state={state} />}
        {state && isPending(state.data) && (
          <div class="loading">
            <JobProgress job={{ ...state.data, status: "running", step: "Loading the evidence" }} />
          </div>
        )}
      </main>
    </>
  );
}

function ExplorerLoadingPage() {
  const [job, setJob] = useState<Job>({ status: "running" });
  useEffect(() => {
    const showError = ({ message }: Error) =>
      setJob({ status: "failed", problem: { field: "", message, choices: [] } });
    if (job.status === "done") location.reload();
    if (isPending(job)) setTimeout(() => fetchExplorerJob().then(setJob, showError), EXPLORER_POLL_INTERVAL_MS);
  }, [job]);
  return (
    <>
      <Header linkUrl="/" linkText="Analyse your own study" />
      <main>
        <h1>Preparing the explorer</h1>
        {job.problem ? <ErrorMessage message={job.problem.message} /> : <JobProgress job={job} />}
      </main>
    </>
  );
}

// The response has set the cookie, so the token need not stay in the address bar or the history.
history.replaceState(null, "", location.pathname + location.hash);
const isExplorer = location.pathname === EXPLORER_PATH;
if (!isExplorer && EXPLORER_VIEW_PATTERN.test(location.hash)) {
  location.replace(EXPLORER_PATH + location.hash); // a bookmark from when the explorer was at the root
} else {
  installClickGuard();
  render(isExplorer ? <ExplorerLoadingPage /> : <WorkspacePage />, document.getElementById("workspace") as Element);
}

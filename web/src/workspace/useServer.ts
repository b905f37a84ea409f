import { useEffect, useRef, useState } from "preact/hooks";
import { fetchState, fetchVocabulary } from "./api";
import type { Job, ServerState, Vocabulary } from "./types";

const BUSY_POLL_INTERVAL_MS = 100;
const IDLE_POLL_INTERVAL_MS = 3000;

export function isPending(job: Job): boolean {
  return job.status === "queued" || job.status === "running";
}

export interface Server {
  state: ServerState | null;
  vocabulary: Vocabulary | null;
  errorMessage: string;
  /** Await `request`, whose response is the new state. */
  updateState: (request: Promise<ServerState>) => Promise<void>;
}

/** Poll the server's state, which other tabs can change too. */
export function useServer(): Server {
  const [response, setResponse] = useState({ state: null as ServerState | null, errorMessage: "" });
  const [vocabulary, setVocabulary] = useState<Vocabulary | null>(null);
  const requestCounts = useRef({ sent: 0, applied: 0 }).current;

  async function updateState(request: Promise<ServerState>) {
    const requestNumber = ++requestCounts.sent;
    try {
      const state = await request;
      if (requestNumber < requestCounts.applied) return;
      requestCounts.applied = requestNumber;
      setResponse({ state, errorMessage: "" });
    } catch (error) {
      setResponse(({ state }) => ({ state, errorMessage: (error as Error).message }));
    }
  }

  const { state, errorMessage } = response;
  useEffect(() => {
    const isBusy =
      !state || [state.data, ...state.runs].some(isPending) || state.uploads.some(({ tables }) => tables.length === 0);
    const interval = isBusy && !errorMessage ? BUSY_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS;
    const timer = setTimeout(() => updateState(fetchState()), state || errorMessage ? interval : 0);
    return () => clearTimeout(timer);
  }, [response]);

  const isLoaded = state?.data.status === "done";
  useEffect(() => {
    if (isLoaded && !vocabulary) fetchVocabulary().then(setVocabulary, () => {}); // the poll reports a failure
  }, [isLoaded, errorMessage]);

  return { state, vocabulary, errorMessage, updateState };
}

// Requests to the server. A cookie carries the token.
import type { Check, Form, Job, ServerState, Settings, Vocabulary } from "./types";

export const settings: Settings = JSON.parse(document.getElementById("settings")?.textContent ?? "{}");

const CLIENT_ID = Math.random().toString(36).slice(2);
const NO_CONNECTION_MESSAGE = "Cannot connect to the server. If it was stopped, its files and reports are deleted.";

async function sendRequest(method: string, url: string, form?: Form): Promise<Response> {
  const response = await fetch(url, { method, body: form && JSON.stringify(form) }).catch(() => {
    throw new Error(NO_CONNECTION_MESSAGE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function fetchJson<T>(method: string, url: string, form?: Form): Promise<T> {
  return (await sendRequest(method, url, form)).json();
}

export const fetchState = () => fetchJson<ServerState>("GET", "/api/state");
export const fetchVocabulary = () => fetchJson<Vocabulary>("GET", "/api/vocabulary");
export const fetchExplorerJob = () => fetchJson<Job>("GET", "/api/explorer");
export const removeUpload = (id: string) => fetchJson<ServerState>("DELETE", `/api/uploads/${id}`);
export const startRun = (form: Form) => fetchJson<ServerState>("POST", "/api/runs", form);
export const cancelRun = (id: string) => fetchJson<ServerState>("POST", `/api/runs/${id}/cancel`);
export const removeRun = (id: string) => fetchJson<ServerState>("DELETE", `/api/runs/${id}`);
/** Resolve to null if a newer check from this page has replaced the one of `form`. */
export const checkForm = (form: Form) => fetchJson<Check | null>("POST", `/api/check?client=${CLIENT_ID}`, form);

export function getDownloadUrl(runId: string, fileName: string): string {
  return `/reports/${runId}/${encodeURIComponent(fileName)}`;
}

export async function fetchDownload(runId: string, fileName: string): Promise<File> {
  const response = await sendRequest("GET", getDownloadUrl(runId, fileName));
  return new File([await response.blob()], fileName);
}

/** Upload `file`, and pass the sent fraction to `onProgress`. An abort of `signal` resolves the promise. */
export function uploadFile(file: File, onProgress: (fraction: number) => void, signal: AbortSignal): Promise<void> {
  // fetch reports no upload progress.
  const request = new XMLHttpRequest();
  return new Promise((resolve, reject) => {
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => (request.status === 201 ? resolve() : reject(new Error(request.responseText)));
    request.onerror = () =>
      reject(new Error(`Cannot upload ${file.name}. It may be a directory, or the server may have stopped.`));
    request.onabort = () => resolve();
    if (signal.aborted) return resolve();
    signal.onabort = () => request.abort();
    request.open("POST", `/api/uploads?name=${encodeURIComponent(file.name)}`);
    request.send(file);
  });
}

import { useState } from "preact/hooks";
import { fetchState, settings, uploadFile } from "./api";
import type { Server } from "./useServer";

export interface Transfer {
  file: File;
  sentFraction: number;
  controller: AbortController;
}

export function formatGigabytes(byteCount: number): string {
  return `${Number((byteCount / 1e9).toPrecision(3))}\u00a0GB`;
}

/** Return an error message if `file` and `storedSizes` exceed a limit, or else "". The server has the same limits. */
function findLimitViolation(file: File, storedSizes: number[]): string {
  const { fileBytes, totalBytes, fileCount } = settings.limits;
  if (file.size > fileBytes) return `${file.name} is too large: the limit is ${formatGigabytes(fileBytes)} per file.`;
  if (storedSizes.length < fileCount && storedSizes.reduce((sum, size) => sum + size, file.size) <= totalBytes)
    return "";
  return `${file.name} exceeds the workspace limit of ${fileCount} files and ${formatGigabytes(totalBytes)}. Remove a file first.`;
}

/** Upload files to `server`. Return the unfinished transfers, the errors of the last batch, and `addFiles`. */
export function useUploads(server: Server) {
  const [transfers, setTransfers] = useState<Transfer[]>([]);
  const [errorMessages, setErrorMessages] = useState<string[]>([]);
  const addErrorMessage = (message: string) => setErrorMessages((messages) => [...messages, message]);

  async function addFiles(files: File[]) {
    setErrorMessages([]);
    const storedSizes = [
      ...(server.state?.uploads ?? []).map((upload) => upload.byteCount),
      ...transfers.map((transfer) => transfer.file.size),
    ];
    const batch: Transfer[] = [];
    for (const file of files) {
      const violation = findLimitViolation(file, storedSizes);
      if (violation) {
        addErrorMessage(violation);
      } else {
        storedSizes.push(file.size);
        batch.push({ file, sentFraction: 0, controller: new AbortController() });
      }
    }
    setTransfers((current) => [...current, ...batch]);
    for (const { file, controller } of batch) {
      const showProgress = (sentFraction: number) =>
        setTransfers((current) =>
          current.map((transfer) => (transfer.controller === controller ? { ...transfer, sentFraction } : transfer)),
        );
      await uploadFile(file, showProgress, controller.signal).catch((error: Error) => addErrorMessage(error.message));
      await server.updateState(fetchState());
      setTransfers((current) => current.filter((transfer) => transfer.controller !== controller));
    }
  }

  return { transfers, errorMessages, addFiles };
}

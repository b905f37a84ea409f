import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { settings } from "./api";
import { COMBINED_ROLE } from "./draft";
import { FormContext } from "./fields";
import { setRole } from "./roles";
import type { Table, Upload } from "./types";
import { formatGigabytes, type Transfer } from "./useUploads";

interface FileSectionProps {
  uploads: Upload[];
  transfers: Transfer[];
  errorMessages: string[];
  onAdd: (files: File[]) => void;
  onRemove: (upload: Upload) => void;
}

/** Pass the files that are dropped anywhere on the page to `onDrop`, and return whether files are being dragged. */
function useFileDrop(onDrop: (files: File[]) => void): boolean {
  const [isDragging, setIsDragging] = useState(false);
  const latestOnDrop = useRef(onDrop);
  latestOnDrop.current = onDrop;
  useEffect(() => {
    function handleDrag(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setIsDragging(event.type === "dragover");
      if (event.type === "drop") latestOnDrop.current([...event.dataTransfer.files]);
    }
    const controller = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      document.addEventListener(type, handleDrag, { signal: controller.signal });
    }
    return () => controller.abort();
  }, []);
  return isDragging;
}

function TableRow({ table, tables }: { table: Table; tables: Table[] }) {
  const { draft, editDraft } = useContext(FormContext);
  const { taxa, abundances, ...otherLabels } = settings.roleLabels;
  const labels = { "": "Not used", taxa, abundances, [COMBINED_ROLE]: "Abundances with metadata", ...otherLabels };
  // The description is that of the recognized role.
  const isRoleCorrected = !["", table.kind, COMBINED_ROLE].includes(draft.roles[table.id] ?? "");
  const changeRole = (role: string) => editDraft((current) => setRole(current, table, role, tables));
  return (
    <div class="table-row">
      <div>
        <strong>{table.name}</strong>
        {!isRoleCorrected && <p class={table.kind ? "hint" : "hint unusable"}>{table.description}</p>}
      </div>
      <select
        aria-label={`Role of ${table.name}`}
        value={draft.roles[table.id] ?? ""}
        onChange={(event) => changeRole(event.currentTarget.value)}
      >
        {Object.entries(labels).map(([role, label]) => (
          <option key={role} value={role}>
            {label}
          </option>
        ))}
      </select>
    </div>
  );
}

export function FileSection({ uploads, transfers, errorMessages, onAdd, onRemove }: FileSectionProps) {
  const isDragging = useFileDrop(onAdd);
  const inputRef = useRef<HTMLInputElement>(null);
  const tables = uploads.flatMap((upload) => upload.tables);
  const { fileBytes, totalBytes, fileCount } = settings.limits;

  function addSelectedFiles(fileInput: HTMLInputElement) {
    onAdd([...(fileInput.files ?? [])]);
    fileInput.value = ""; // so that the same file can be selected again after it is corrected
  }

  function removeUpload(upload: Upload) {
    inputRef.current?.focus({ preventScroll: true }); // the focused button disappears
    onRemove(upload);
  }

  return (
    <section aria-labelledby="files-heading">
      <h2 id="files-heading">Files</h2>
      <label class={isDragging ? "drop-zone dragging" : "drop-zone"}>
        <input ref={inputRef} type="file" multiple onChange={(event) => addSelectedFiles(event.currentTarget)} />
        <strong>Drop all your files here, or choose them</strong>
        <span class="hint">
          Abundances with their sample metadata, a tool's result, or a list of taxa. Up to {formatGigabytes(fileBytes)}{" "}
          per file, {fileCount} files and {formatGigabytes(totalBytes)} in all.
        </span>
      </label>
      {errorMessages.map((message) => (
        <p class="error" role="alert" key={message}>
          {message}
        </p>
      ))}
      <ul class="files">
        {uploads.map((upload) => (
          <li key={upload.id}>
            <div>
              {upload.tables.length === 0 && <strong>{upload.name}</strong>}
              {upload.tables.length === 0 && <p class="hint">Reading…</p>}
              {upload.tables.map((table) => (
                <TableRow key={table.id} table={table} tables={tables} />
              ))}
            </div>
            <button type="button" aria-label={`Remove ${upload.name}`} onClick={() => removeUpload(upload)}>
              Remove
            </button>
          </li>
        ))}
        {transfers.map(({ file, sentFraction, controller }) => (
          <li key={controller}>
            <div>
              <strong>{file.name}</strong>
              <progress aria-label={`Upload of ${file.name}`} value={sentFraction || 0} />
            </div>
            <button type="button" aria-label={`Cancel the upload of ${file.name}`} onClick={() => controller.abort()}>
              Cancel
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}

"""The state of a running server: its data, uploads, runs and explorer. Only the event loop's thread changes it."""

import secrets
import shutil
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from microbelink.server.config import ServerConfig
from microbelink.server.form import parse_form
from microbelink.server.runs import Run, build_download_stem, describe_job
from microbelink.server.streams import start_copying_streams
from microbelink.server.uploads import Upload, UploadedTable, UploadStore
from microbelink.server.worker import Job, JobError, Worker

_RUN_ID_BYTES = 4


class Workspace:
    """The workspace of the data and model in `config`, with its files in the private `directory`.

    The data starts loading in the background when the instance is created.
    """

    def __init__(self, config: ServerConfig, directory: Path) -> None:
        self.store = UploadStore(directory)
        self.runs: dict[str, Run] = {}
        self.explorer_path = directory / "explorer.html"
        self._directory = directory
        self._config_future = start_copying_streams(config, directory)
        self._worker = Worker(self._config_future, directory)
        self._explorer_worker = Worker(self._config_future, directory)
        self._is_closed = False
        self._load_job = self._worker.submit_job("load_data", True)
        self._recognition_jobs: dict[str, Job] = {}
        self._check_jobs: dict[str, Job] = {}
        self._run_count = 0

    def close(self) -> None:
        """Kill the worker processes."""
        self._is_closed = True
        self._config_future.cancel()
        self._worker.close()
        self._explorer_worker.close()

    def add_load_error_callback(self, callback: Callable[[str], None]) -> None:
        """Call `callback` with the error's message, in any thread, if the data or the model fails to load."""

        def report_error(future: Future) -> None:
            if not self._is_closed and future.exception():
                callback(str(future.exception()))

        self._load_job.future.add_done_callback(report_error)

    def to_json(self) -> dict[str, Any]:
        """Return the state that the page displays."""
        self._collect_recognized_tables()
        return {
            "data": describe_job(self._load_job),
            "uploads": [upload.to_json() for upload in self.store.uploads.values() if upload.is_complete],
            "runs": [run.to_json() for run in self.runs.values()],
        }

    def get_vocabulary(self) -> dict[str, Any] | None:
        """Return the allowed values of the form's fields, or None until the data is loaded."""
        return self._load_job.future.result() if describe_job(self._load_job)["status"] == "done" else None

    @cached_property
    def explorer_job(self) -> Job:
        """The job that writes the explorer. It runs in a separate process, so that it blocks no analysis."""
        job = self._explorer_worker.submit_job("write_explorer", self.explorer_path)
        job.future.add_done_callback(self._close_explorer_worker)
        return job

    def _close_explorer_worker(self, future: Future) -> None:
        if not self._is_closed:
            self._explorer_worker.close()

    def recognize_upload(self, upload: Upload) -> None:
        """Queue the recognition of the content of `upload`."""
        self._recognition_jobs[upload.id] = self._worker.submit_job("recognize_file", upload.path)

    def _collect_recognized_tables(self) -> None:
        """Store the tables of each finished recognition."""
        for upload_id, job in list(self._recognition_jobs.items()):
            if not job.future.done():
                continue
            del self._recognition_jobs[upload_id]
            try:
                tables = job.future.result()
            except JobError as error:
                tables = [UploadedTable(self.store.uploads[upload_id].path.name, "", error.problem["message"])]
            self.store.set_tables(upload_id, tables)

    def remove_upload(self, upload_id: str) -> None:
        """Delete the upload `upload_id`, and cancel its recognition and the unfinished runs that read it."""
        upload = self.store.uploads.get(upload_id)
        if upload is None:
            return
        table_ids = {table.id for table in upload.tables}
        for run in self.runs.values():
            if any(table_ids.intersection(run_table_ids) for run_table_ids in run.form["files"].values()):
                self._cancel_job(run.job)
        with suppress(KeyError):
            self._cancel_job(self._recognition_jobs.pop(upload_id))
        self.store.remove_upload(upload_id)
        self._worker.submit_job("evict_cached_file", upload.path)

    def check_form(self, form: Any, client_id: str) -> Job:
        """Queue the check of `form`, and cancel any queued check of the client `client_id`."""
        request = parse_form(form, self.store.get_table_path)
        if client_id in self._check_jobs:
            self._check_jobs[client_id].future.cancel()
        self._check_jobs[client_id] = self._worker.submit_job("check_form", request)
        return self._check_jobs[client_id]

    def start_run(self, form: Any) -> Run:
        """Queue the analysis of `form` and return its run, or return an equal run that is pending or done."""
        request = parse_form(form, self.store.get_table_path)
        for run in list(self.runs.values()):
            if run.request == request:
                if describe_job(run.job)["status"] not in ("failed", "canceled"):
                    return run
                self.remove_run(run.id)
        self._run_count += 1
        run_id = f"{self._run_count}-{secrets.token_hex(_RUN_ID_BYTES)}"
        directory = self._directory / f"run-{run_id}"
        job = self._worker.submit_job("run_analysis", request, directory, build_download_stem(request, self._run_count))
        self.runs[run_id] = Run(run_id, self._run_count, form, request, directory, job)
        return self.runs[run_id]

    def cancel_run(self, run_id: str) -> None:
        """Stop the run `run_id`, unless it has finished."""
        if run_id in self.runs:
            self._cancel_job(self.runs[run_id].job)

    def remove_run(self, run_id: str) -> None:
        """Stop the run `run_id`, and delete its report."""
        self.cancel_run(run_id)
        if run_id in self.runs:
            shutil.rmtree(self.runs.pop(run_id).directory, ignore_errors=True)

    def _cancel_job(self, job: Job) -> None:
        if not job.future.done() and self._worker.cancel_job(job):
            self._worker.submit_job("load_data", False)  # so that the next job does not wait for the data to load

"""One analysis of the workspace, from its submission to its stored report."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePath
from time import monotonic
from typing import Any, NamedTuple

from microbelink.server.form import FILE_PARAMETERS, AnalysisRequest
from microbelink.server.worker import Job, JobError

PAGE_FILE_NAME = "page.html"
_MAX_NAME_PART_LENGTH = 40


class RunResult(NamedTuple):
    """A finished analysis: its report's `title` and `summary`, its `command`, and the `suffixes` of its downloads.

    `signature_size` is the number of hits that a validation of its saved contrast would score.
    """

    title: str
    summary: list[str]
    command: str
    suffixes: list[str]
    signature_size: int


def get_table_name(path: str) -> str:
    """Return the file name in `path`, with any sheet's name."""
    return PurePath(path).name


def build_download_stem(request: AnalysisRequest, run_number: int) -> str:
    """Return a file name without a suffix, from the study, groups and disease of `request`, and `run_number`."""
    options = request.options
    study_name = get_table_name(request.paths.get("taxa") or request.paths.get("abundances", ""))
    parts = [re.sub(r"\.\w+", "", study_name), options.get("covariate", "")]
    if options.get("case") and options.get("control"):
        parts.append(" ".join([*options["case"], "vs", *options["control"]]))
    parts += [options.get("disease", "").replace("'", ""), f"{request.analysis} {run_number}"]
    slugs = ("-".join(re.findall(r"[^\W_]+", part[:_MAX_NAME_PART_LENGTH])) for part in parts)
    return "_".join(filter(None, slugs))


def describe_job(job: Job) -> dict[str, Any]:
    """Return the "status" of `job`, with its progress while it runs or its "problem" if it failed."""
    if job.is_canceled:
        return {"status": "canceled"}
    if job.future.done():
        error = job.future.exception()
        return {"status": "failed", "problem": error.problem} if isinstance(error, JobError) else {"status": "done"}
    if job.start_time is None:
        return {"status": "queued"}
    return {"status": "running", **job.progress._asdict(), "seconds": int(monotonic() - job.start_time)}


@dataclass
class Run:
    """A submitted form.

    Attributes:
        id: The id in the report's URL.
        number: The run's position among the server's runs, from 1.
        form: The form as the page sent it.
        request: The validated form.
        directory: The directory of the outputs.
        job: The job that writes them, and returns a `RunResult`.
    """

    id: str
    number: int
    form: dict[str, Any]
    request: AnalysisRequest
    directory: Path
    job: Job

    @property
    def result(self) -> RunResult | None:
        """The result, or None unless the run is done."""
        return self.job.future.result() if describe_job(self.job)["status"] == "done" else None

    @property
    def download_names(self) -> list[str]:
        """The file names of the downloads."""
        stem = build_download_stem(self.request, self.number)
        return [f"{stem}{suffix}" for suffix in (self.result.suffixes if self.result else ())]

    def to_json(self) -> dict[str, Any]:
        """Return the fields that the page displays."""
        table_paths = [path for role in FILE_PARAMETERS for path in _to_list(self.request.paths.get(role, []))]
        run_json = {"id": self.id, "number": self.number, "form": self.form, **describe_job(self.job)}
        run_json["tableNames"] = list(dict.fromkeys(map(get_table_name, table_paths)))
        if run_json["status"] == "done":
            title, summary, command, _, signature_size = self.job.future.result()
            run_json["report"] = {
                "title": title,
                "summary": summary,
                "command": command,
                "downloadNames": self.download_names,
                "signatureSize": signature_size,
            }
        return run_json


def _to_list(paths: str | list[str]) -> list[str]:
    return [paths] if isinstance(paths, str) else paths

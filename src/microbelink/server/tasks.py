"""The jobs of a worker process."""

import gc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from microbelink.cohort.analysis import TEST_METHODS
from microbelink.data.dataset import Dataset
from microbelink.io.designs import DESIGNS
from microbelink.io.results.table import RESULT_COLUMN_ROLES
from microbelink.io.results.tools import TOOL_READERS
from microbelink.matching.match import match_details
from microbelink.models.registry import MODELS
from microbelink.prediction.predictor import fit
from microbelink.report.explorer import EXPLORER_TITLE, build_explorer_payload
from microbelink.report.match_conclusion import format_match_conclusion
from microbelink.report.match_page import build_match_report
from microbelink.report.match_tables import build_match_sheets
from microbelink.report.messages import format_parameters_as_words
from microbelink.report.page import Report, render_html_page
from microbelink.report.validation import build_validation_report, get_validation_tables
from microbelink.server.config import ServerConfig
from microbelink.server.downloads import RunOutputs
from microbelink.server.form import EVIDENCE_PARAMETERS, AnalysisRequest
from microbelink.server.form_check import FormCheck, require_explicit_choices, require_study_files
from microbelink.server.problems import remove_directories
from microbelink.server.recognition import recognize_file
from microbelink.server.runs import PAGE_FILE_NAME, RunResult, get_table_name
from microbelink.server.study_cache import StudyCache, collect_warnings
from microbelink.server.uploads import UploadedTable
from microbelink.server.worker import Progress
from microbelink.utils.errors import require_choice
from microbelink.utils.logs import log_warning
from microbelink.validation.validate import validation_details

_WORKSPACE_URL = "/"
_EXPLORER_URL = "/explorer"
_DEFAULT_REQUEST = AnalysisRequest("match", {}, {})


class WorkerTasks:
    """The state of a worker process. Each public method is a job.

    Args:
        config: The server's data and model.
        private_directory: The directory of the uploads and the reports.
        report_progress: Sends the current step to the server.
    """

    def __init__(
        self, config: ServerConfig, private_directory: Path, report_progress: Callable[[Progress], None]
    ) -> None:
        self._config = config
        self._private_directory = str(private_directory)
        self._report_progress = report_progress
        self._cache = StudyCache(config)

    def _format_message(self, message: str) -> str:
        return format_parameters_as_words(remove_directories(message, self._private_directory))

    def _load_dataset(self, request: AnalysisRequest) -> tuple[Dataset, list[str]]:
        """Return the evidence of `request`, and the warnings of loading it."""
        self._report_progress(Progress("Loading the evidence"))
        with collect_warnings() as warnings:
            return self._cache.load_dataset(request), warnings

    def load_data(self, logs_warnings: bool) -> dict[str, Any]:
        """Load the server's data and return the allowed values of the form's fields.

        With `logs_warnings`, the warnings of loading are logged.
        """
        data, warnings = self._load_dataset(_DEFAULT_REQUEST)
        model = self._config.build_model({})
        for warning in warnings if logs_warnings else ():
            log_warning(warning)
        gc.freeze()  # the collector would otherwise traverse the modules and the data during runs
        contrasts = data.tables.contrasts.take(data.tables.observed_contrast_indices)
        return {
            "diseases": sorted(map(str, data.tables.diseases.names)),
            "sites": sorted(set(map(str, contrasts.site)) - {""}),
            "specimens": sorted(set(map(str, contrasts.specimen)) - {""}),
            "methods": TEST_METHODS,
            "tools": list(TOOL_READERS),
            "columnRoles": RESULT_COLUMN_ROLES,
            "designs": DESIGNS,
            "models": list(MODELS),
            "defaultModel": model.name,
            "defaultSeed": self._config.seed,
        }

    def recognize_file(self, path: Path) -> list[UploadedTable]:
        """Return the tables of the upload at `path`."""
        data, _ = self._load_dataset(_DEFAULT_REQUEST)
        with collect_warnings():
            return recognize_file(path, data.name_resolver, self._cache.read_matrix)

    def evict_cached_file(self, path: Path) -> None:
        """Evict the cache entries that were read from the removed upload at `path`."""
        self._cache.discard_path(str(path))

    def check_form(self, request: AnalysisRequest) -> dict[str, Any]:
        """Return the check of `request`."""
        return FormCheck(request, self._cache, self._private_directory).run()

    def run_analysis(self, request: AnalysisRequest, run_directory: Path, download_stem: str) -> RunResult:
        """Run `request`, and write its page and outputs to `run_directory`. `download_stem` names the report's file."""
        require_study_files(request)
        require_explicit_choices(request)
        if "model" in request.options:  # the library would also load a model from a path
            require_choice("model", request.options["model"], MODELS)
        command = self._format_command(request, f"{download_stem}.html")
        data, load_warnings = self._load_dataset(request)
        build_outputs = self._build_match_outputs if request.analysis == "match" else self._build_validation_outputs
        with collect_warnings():
            outputs = build_outputs(request, data, load_warnings, command)
        payload = outputs.payload
        run_directory.mkdir()
        outputs.write_to_directory(run_directory)
        content = {"report": payload, "workspaceUrl": _WORKSPACE_URL, "explorerUrl": _EXPLORER_URL}
        page = render_html_page(payload["title"], content)
        (run_directory / PAGE_FILE_NAME).write_bytes(page)
        return RunResult(payload["title"], list(payload["summary"]), command, outputs.suffixes, outputs.signature_size)

    def _format_command(self, request: AnalysisRequest, report_name: str) -> str:
        """Return the command that writes the report of `request` to `report_name`, in the directory of its files."""
        table_names_by_role: dict[str, Any] = {
            role: list(map(get_table_name, path)) if role == "data" else get_table_name(path)
            for role, path in request.paths.items()
        }
        arguments = {**table_names_by_role, **request.options, "report": report_name}
        return self._config.format_command(request.analysis, arguments)

    def _get_query_arguments(self, request: AnalysisRequest) -> dict[str, Any]:
        """Return the keyword arguments of the library's function for `request`, other than its study and data."""
        arguments = {"seed": self._config.seed, **request.paths, **request.options}
        applied_parameters = ("taxa", "abundances", "model", "parameters", *EVIDENCE_PARAMETERS)
        return {name: value for name, value in arguments.items() if name not in applied_parameters}

    def _build_payload(self, report: Report, warnings: list[str], command: str) -> dict[str, Any]:
        """Return the page data of `report` with `warnings` and `command`, and with no other path."""
        notes = [remove_directories(note, self._private_directory) for note in (*warnings, *report.notes)]
        return replace(report, notes=notes, command=command).to_payload()

    def _build_match_outputs(
        self, request: AnalysisRequest, data: Dataset, load_warnings: list[str], command: str
    ) -> RunOutputs:
        """Return the match of `request` with `data`, with the `load_warnings` and the `command` that reproduces it."""
        self._report_progress(Progress("Step 1 of 3: reading and testing your study"))
        with collect_warnings() as read_warnings:
            study: Any = self._cache.read_study(request, data)
        self._report_progress(Progress("Step 2 of 3: comparing it with the evidence"))
        model = self._config.build_model(request.options)
        result = match_details(study, data, model=model, for_report=True, **self._get_query_arguments(request))
        result.notes[:] = dict.fromkeys([*result.notes, *read_warnings])
        conclusion = format_parameters_as_words(format_match_conclusion(result))
        self._report_progress(Progress("Step 3 of 3: building the report", conclusion))
        payload = self._build_payload(build_match_report(result), load_warnings, command)
        sheets = build_match_sheets(result, None, load_warnings, self._format_message)
        contrast = None if result.disease is None else result.contrast()
        is_validatable = result.is_measured and contrast is not None
        signature_size = int((result.taxa["q_value"] <= result.study.threshold).sum()) if is_validatable else 0
        return RunOutputs(payload, sheets, result.provenance | {"command": command}, contrast, signature_size)

    def _build_validation_outputs(
        self, request: AnalysisRequest, data: Dataset, load_warnings: list[str], command: str
    ) -> RunOutputs:
        """Return the validation of `request` in `data`, with the `load_warnings` and the reproducing `command`."""
        self._report_progress(Progress("Step 1 of 2: scoring the public cohorts"))
        with collect_warnings() as query_warnings:
            tables = self._cache.read_name_tables(request.paths["taxa"])
            arguments: dict[str, Any] = {"disease": None, **self._get_query_arguments(request)}
            result = validation_details(tables, data=data, **arguments)
        self._report_progress(Progress("Step 2 of 2: building the report"))
        warnings = [*load_warnings, *query_warnings]
        notes = pd.DataFrame({"note": list(map(self._format_message, [*result.summary, *warnings]))})
        payload = self._build_payload(build_validation_report(result), warnings, command)
        sheets = get_validation_tables(result) | {"notes": notes}
        return RunOutputs(payload, sheets, result.provenance | {"command": command})

    def write_explorer(self, path: Path) -> None:
        """Write the explorer of the server's data and model to `path`."""
        data, warnings = self._load_dataset(_DEFAULT_REQUEST)
        self._report_progress(Progress("Ranking the microbes of every disease"))
        with collect_warnings() as fit_warnings:
            predictor = fit(data, self._config.build_model({}))
            messages = list(map(self._format_message, [*warnings, *fit_warnings]))
            payload = build_explorer_payload(predictor, warnings=messages)
        path.write_bytes(render_html_page(EXPLORER_TITLE, {"explorer": payload, "workspaceUrl": _WORKSPACE_URL}))

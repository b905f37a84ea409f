"""Reading of a form's study, with each stage cached by the options that it depends on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

from microbelink.cohort.metadata import Metadata, read_metadata
from microbelink.data.dataset import Dataset
from microbelink.data.name_resolution import NameTables, read_name_tables
from microbelink.io.abundance.matrix import AbundanceMatrix
from microbelink.io.abundance.reader import read_abundance_matrix
from microbelink.io.files import read_raw_table
from microbelink.io.groups import GroupAssignment
from microbelink.io.results.table import ReadOptions
from microbelink.matching.options import SampleDesignOptions
from microbelink.matching.study import MeasuredStudy, UserStudy, read_measured_study, read_result_study
from microbelink.server.config import ServerConfig
from microbelink.server.form import EVIDENCE_PARAMETERS, AnalysisRequest
from microbelink.server.recognition import find_header_index
from microbelink.utils.logs import capture_warnings, log_warning, suppress_logging

ValueT = TypeVar("ValueT")
_READ_PARAMETERS = ("threshold", "covariate", "reverse", "columns", "tool", "all_rows", "positive")
_DESIGN_PARAMETERS = ("metadata", "taxonomy", "group", "subject", "adjust", "block", "subset", "method")
_STUDY_PARAMETERS = ("taxa", "abundances", "case", "control", "seed", *_READ_PARAMETERS, *_DESIGN_PARAMETERS)


class _CacheEntry(NamedTuple, Generic[ValueT]):
    arguments: dict[str, Any]
    value: ValueT
    warnings: list[str]


class StageCache(Generic[ValueT]):
    """The `capacity` most recently used results of one stage. A cache hit logs the warnings again."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: list[_CacheEntry[ValueT]] = []

    def get_or_compute(self, arguments: dict[str, Any], compute_value: Callable[[], ValueT]) -> ValueT:
        """Return the value that is stored for `arguments`, or else store the result of `compute_value`."""
        entry = next((entry for entry in self._entries if entry.arguments == arguments), None)
        # Eviction comes first, so that a large table is freed before the next one is read.
        self._entries = [other for other in self._entries if other is not entry][: self._capacity - 1]
        if entry is None:
            with collect_warnings() as warnings:
                entry = _CacheEntry(arguments, compute_value(), warnings)
        self._entries.insert(0, entry)
        for warning in entry.warnings:
            log_warning(warning)
        return entry.value

    def discard_path(self, path: str) -> None:
        """Remove the entries that were computed from the file at `path`."""
        escaped_path = repr(path)[1:-1]
        self._entries = [entry for entry in self._entries if escaped_path not in repr(entry.arguments)]


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list of the block's warnings, which are not logged."""
    with suppress_logging(), capture_warnings() as warnings:
        yield warnings


def build_read_options(request: AnalysisRequest) -> ReadOptions:
    """Return the options of `request` that control how its study's file is read."""
    group_assignment = GroupAssignment.from_arguments(request.options.get("case"), request.options.get("control"))
    return ReadOptions(group_assignment=group_assignment, **request.select_arguments(*_READ_PARAMETERS))


class StudyCache:
    """The parsed files, datasets and studies of recent forms, under the server's `config`."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._datasets: StageCache[Dataset] = StageCache(2)
        self._matrices: StageCache[AbundanceMatrix] = StageCache(2)
        self._name_tables: StageCache[NameTables] = StageCache(2)
        self._metadata_tables: StageCache[Metadata] = StageCache(2)
        self._studies: StageCache[UserStudy] = StageCache(1)

    def discard_path(self, path: str) -> None:
        """Evict the entries that were computed from the file at `path`."""
        for cache in (self._datasets, self._matrices, self._name_tables, self._metadata_tables, self._studies):
            cache.discard_path(path)

    def load_dataset(self, request: AnalysisRequest) -> Dataset:
        """Return the evidence that `request` selects."""
        arguments = request.select_arguments(*EVIDENCE_PARAMETERS)
        return self._datasets.get_or_compute(arguments, lambda: self._config.load_dataset(arguments))

    def read_matrix(self, path: str) -> AbundanceMatrix:
        """Return the abundances at `path`."""
        return self._matrices.get_or_compute({"path": path}, lambda: read_abundance_matrix(path))

    def read_name_tables(self, path: str) -> NameTables:
        """Return the raw tables of the result or list at `path`."""
        return self._name_tables.get_or_compute({"path": path}, lambda: read_name_tables(path, "microbe"))

    def read_metadata(self, path: str) -> Metadata:
        """Return the metadata at `path`, with an arbitrary group column."""

        def read_table() -> Metadata:
            raw_table = read_raw_table(path)
            # The library finds the header row below any title by the name of one of its columns.
            return read_metadata(path, raw_table.rows[find_header_index(raw_table)][-1].strip().lstrip("# "))

        return self._metadata_tables.get_or_compute({"path": path}, read_table)

    def read_study(self, request: AnalysisRequest, data: Dataset) -> UserStudy:
        """Return the study of `request`, with its names resolved against `data`, the result of `load_dataset`."""
        read_options = build_read_options(request)

        def read_uncached_study() -> UserStudy:
            design_options = SampleDesignOptions(**request.select_arguments(*_DESIGN_PARAMETERS))
            sample_options = design_options.to_sample_options()
            if sample_options is None:
                tables = self.read_name_tables(request.paths["taxa"])
                return read_result_study(tables, data, read_options, for_report=True)
            matrix = self.read_matrix(request.paths["abundances"])
            seed = request.options.get("seed", self._config.seed)
            method = design_options.test_method
            return read_measured_study(matrix, sample_options, data, read_options, method, seed, for_report=True)

        arguments = request.select_arguments(*_STUDY_PARAMETERS, *EVIDENCE_PARAMETERS)
        if "abundances" in arguments:  # a cohort's tests do not depend on the threshold
            arguments.pop("threshold", None)
        study = self._studies.get_or_compute(arguments, read_uncached_study)
        if isinstance(study, MeasuredStudy) and study.threshold != read_options.threshold:
            return study.with_threshold(read_options.threshold)
        return study

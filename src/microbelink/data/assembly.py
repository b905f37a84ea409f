"""Assembly of a Dataset from the parsed inputs of `load`: merging, deduplication and the exclusion of studies."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from microbelink.data.dataset import Dataset
from microbelink.data.deduplication import DeduplicationResult, merge_duplicate_studies
from microbelink.data.description import OUTCOME_INCLUDED, count_row_outcomes
from microbelink.data.exclusion import exclude_studies, find_studies
from microbelink.data.import_log import ImportLog
from microbelink.data.merge import merge_parts
from microbelink.data.node_resolution import DatasetPart, resolve_names
from microbelink.data.normalization import normalize_findings
from microbelink.data.part_cache import get_or_compute_part
from microbelink.datasets.catalog import get_source
from microbelink.io.findings import Findings
from microbelink.ontology.resolver import NameResolver
from microbelink.utils.errors import format_list
from microbelink.utils.logs import log_warning

DuplicateRule: TypeAlias = Callable[[DatasetPart, int], DeduplicationResult]
"""A function with the signature of `merge_duplicate_studies`."""


class DatasetInputs(NamedTuple):
    """The parsed arguments of one call of `load`. `settings` are those of `Dataset.settings`."""

    builtin_names: Sequence[str]
    datasets: Sequence[Dataset]
    user_parts: Sequence[DatasetPart]
    name_resolver: NameResolver
    settings: Mapping[str, Any]
    excluded_study_ids: str | Sequence[str] | None


def build_part(
    findings: Findings, sources: list[dict[str, Any]], name_resolver: NameResolver, keep_names: bool
) -> tuple[DatasetPart, list[str]]:
    """Return the part for `findings`, and warnings about unparsed cells.

    `sources` are the provenance entries of the inputs. Names are resolved with `name_resolver`, and `keep_names`
    retains them as written.
    """
    tables, warnings = normalize_findings(findings)
    excluded_rows = [(findings.source, reason, row_count) for reason, row_count in findings.excluded_row_counts.items()]
    part = DatasetPart(tables, ImportLog(sources, excluded_rows))
    return resolve_names(part, name_resolver, keep_names), warnings


def _load_builtin_part(
    source_names: Sequence[str], name_resolver: NameResolver, keep_names: bool, merge_duplicates: DuplicateRule
) -> DatasetPart:
    """Return the built-in sources in `source_names`, merged and passed to `merge_duplicates`, or the cached result.

    Names are resolved with `name_resolver`, and `keep_names` retains them as written.
    """
    sources = {source_name: get_source(source_name) for source_name in source_names}
    provenance_by_name = {source_name: source.build_provenance(source_name) for source_name, source in sources.items()}
    for source in sources.values():
        if source.warning:
            log_warning(source.warning)

    def build_merged_part() -> DatasetPart:
        parts = []
        for source_name, source in sources.items():
            part, _ = build_part(source.read(), [provenance_by_name[source_name]], name_resolver, keep_names)
            parts.append(part)
        return merge_duplicates(merge_parts(parts, keep_names), 0).part

    cache_key = (provenance_by_name, keep_names, name_resolver.cache_key, merge_duplicates.__name__)
    return get_or_compute_part(cache_key, build_merged_part)


def _convert_dataset_to_part(data: Dataset, name_resolver: NameResolver, keep_names: bool) -> DatasetPart:
    """Return `data` as a part to merge. Its names are resolved again if `name_resolver` or `keep_names` differs."""
    part = DatasetPart(data.tables, data.import_log)
    if data.name_resolver.cache_key == name_resolver.cache_key and data.keep_names == keep_names:
        return part
    return resolve_names(part, name_resolver, keep_names)


def _log_excluded_rows(data: Dataset, input_names: Collection[str]) -> None:
    """Log a warning for each reason for which rows of the inputs in `input_names` were excluded from `data`."""
    if not input_names:
        return
    for source_name, counts in count_row_outcomes(data).items():
        for reason, row_count in counts.items():
            if source_name in input_names and reason != OUTCOME_INCLUDED:
                log_warning(f"{source_name}: excluded {row_count:,} of its rows ({reason}).")


def _merge_inputs(inputs: DatasetInputs, merge_duplicates: DuplicateRule) -> DatasetPart:
    """Return `inputs` as one part, without the duplicates that `merge_duplicates` finds."""
    keep_names = inputs.settings["keep_names"]
    parts = [_convert_dataset_to_part(dataset, inputs.name_resolver, keep_names) for dataset in inputs.datasets]
    if inputs.builtin_names:
        parts.insert(0, _load_builtin_part(inputs.builtin_names, inputs.name_resolver, keep_names, merge_duplicates))
    if not inputs.datasets and not inputs.user_parts:
        return parts[0]
    merged_part = merge_parts([*parts, *inputs.user_parts], keep_names)
    checked_contrast_count = len(parts[0].tables.observed_contrast_indices) if parts else 0
    merged_part, descriptions = merge_duplicates(merged_part, checked_contrast_count)
    if descriptions:
        log_warning(
            f"These records describe the same subjects, and count as one study: {format_list(descriptions, 3)}."
        )
    return merged_part


def assemble_dataset(
    inputs: DatasetInputs, merge_duplicates: DuplicateRule = merge_duplicate_studies, log_excluded_rows: bool = True
) -> Dataset:
    """Return the Dataset of `inputs`, without the duplicates that `merge_duplicates` finds.

    If `log_excluded_rows`, a warning counts the rows of the user's tables that the Dataset omits.
    """
    tables, import_log = _merge_inputs(inputs, merge_duplicates)
    data = Dataset.from_tables(tables, inputs.name_resolver, import_log, **inputs.settings)
    if log_excluded_rows:
        _log_excluded_rows(data, {part.tables.contrasts.origin[0] for part in inputs.user_parts})
    data = exclude_studies(data, find_studies(data, inputs.excluded_study_ids))
    return data.with_similarities(inputs.datasets)

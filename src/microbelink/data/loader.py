"""Loading of built-in datasets, user files and DataFrames, alone or merged."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from microbelink.data.assembly import DatasetInputs, assemble_dataset, build_part
from microbelink.data.dataset import Dataset
from microbelink.data.description import OUTCOME_INCLUDED, count_row_outcomes
from microbelink.data.merge import merge_parts
from microbelink.data.node_resolution import DatasetPart
from microbelink.data.releases import register_inputs
from microbelink.data.user_similarity import SIMILARITY_VERSIONS, attach_user_similarity
from microbelink.data.user_tables import read_associations
from microbelink.datasets import bugsigdb
from microbelink.datasets.catalog import DATASETS, get_source
from microbelink.io.associations.long_table import score_association_header
from microbelink.io.designs import CASE_CONTROL, DESIGNS
from microbelink.io.files import STDIN_PATH, get_display_name, read_raw_table
from microbelink.io.findings import Findings
from microbelink.io.groups import GroupAssignment
from microbelink.io.overrides import read_overrides
from microbelink.io.raw_table import RawTable, convert_frame_to_raw_table
from microbelink.io.results.table import DEFAULT_THRESHOLD, ReadOptions
from microbelink.ontology.resolver import NameResolver
from microbelink.utils.errors import InputError, format_list, require_choice, require_items, require_type
from microbelink.utils.files import PathLike, compute_sha256, get_file_name, split_sheet_name
from microbelink.utils.logs import log_warning

DataSource: TypeAlias = PathLike | pd.DataFrame
DataLike: TypeAlias = Dataset | DataSource | Sequence[DataSource | Dataset]
_RawInput: TypeAlias = RawTable | Path
"""A user's unparsed table, or the path of a directory of BugSigDB tables."""


def build_name_resolver(
    overrides: PathLike | Mapping[str, str] | None = None, taxdump: PathLike | None = None
) -> NameResolver:
    """Return a NameResolver that applies `overrides` and uses `taxdump`. Either may be None."""
    require_type("overrides", overrides, str | os.PathLike | Mapping, "{'E. coli': '562'}")
    if overrides is not None and not isinstance(overrides, Mapping):
        overrides = read_overrides(overrides)
    target_by_label = {label: str(target) for label, target in (overrides or {}).items()}
    name_resolver = NameResolver(target_by_label, Path(taxdump) if taxdump else None)
    name_resolver.validate_overrides()
    return name_resolver


def _build_source_provenance(source: DataSource, raw_input: _RawInput | None = None) -> dict[str, Any]:
    """Return the name and SHA-256 hashes of a user's `source`, reusing the hash of `raw_input` if it has one."""
    if isinstance(source, pd.DataFrame):
        row_hashes = pd.util.hash_pandas_object(source.astype(str)).to_numpy()
        digest = hashlib.sha256(row_hashes.tobytes())
        return {"name": "DataFrame", "sha256": {"DataFrame": digest.hexdigest()}}
    path, _ = split_sheet_name(source)
    if isinstance(raw_input, RawTable):
        return {
            "name": get_display_name(source) if str(path) == STDIN_PATH else get_file_name(source),
            "sha256": {get_display_name(source): raw_input.sha256},
        }
    files = bugsigdb.find_table_files(path) if path.is_dir() else [path]
    digests = {get_file_name(file): compute_sha256(file) for file in files if file.is_file()}
    return {"name": get_file_name(source), "sha256": digests}


def _read_raw_input(source: DataSource, frame_name: str) -> _RawInput:
    """Return the unparsed table of `source`, or its path if it is a directory. `frame_name` labels a DataFrame."""
    if isinstance(source, pd.DataFrame):
        if source.empty:
            raise InputError(f"{frame_name} in `data` is empty: its shape is {source.shape}.")
        return convert_frame_to_raw_table(source, frame_name)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Data must be a name, a path, a DataFrame or a Dataset, not {type(source).__name__}.")
    path, _ = split_sheet_name(source)
    if not path.exists() and str(path) != STDIN_PATH:
        raise InputError(f"{str(source)!r} is neither a file nor a built-in dataset ({', '.join(DATASETS)}).")
    return path if path.is_dir() else read_raw_table(source, score_association_header)


def _has_reported_p_values(findings: Findings) -> bool:
    """Return whether `findings` has P or q values that a threshold applies to."""
    return bool({"p_value", "q_value"} & set(findings.table)) and "measured" not in findings.table


def _require_options_applied(user_findings: Sequence[Findings], read_options: ReadOptions) -> None:
    """Raise an InputError if `read_options` has an option that applies to none of `user_findings`."""
    if read_options.threshold != DEFAULT_THRESHOLD and not any(map(_has_reported_p_values, user_findings)):
        raise InputError(
            f"`threshold={read_options.threshold}` applies to the P or q values of a user table, "
            "but `data` includes no such table."
        )
    requested_labels = [*read_options.group_assignment.group_names, *read_options.columns.values()]
    if not user_findings and requested_labels:
        raise InputError(
            f"`case`, `control` and `columns` (given {format_list(map(repr, requested_labels))}) "
            "apply to a user table, but `data` includes none."
        )
    groups = list(dict.fromkeys(group for findings in user_findings for group in findings.groups))
    source_names = format_list(findings.source for findings in user_findings)
    read_options.group_assignment.require_groups_present(groups, source_names)


def _select_applicable_columns(raw_inputs: Sequence[_RawInput], columns: Mapping[str, str]) -> list[dict[str, str]]:
    """Return, for each of `raw_inputs`, the items of `columns` whose header it has.

    A header that no input has is passed to all of them, so that their readers report the error.
    """
    presence_by_header = {
        header: [isinstance(raw_input, RawTable) and raw_input.has_header(header) for raw_input in raw_inputs]
        for header in columns.values()
    }
    return [
        {
            role: header
            for role, header in columns.items()
            if presence_by_header[header][index] or not any(presence_by_header[header])
        }
        for index in range(len(raw_inputs))
    ]


def _read_user_findings(
    raw_inputs: Sequence[_RawInput], name_resolver: NameResolver, read_options: ReadOptions
) -> list[Findings]:
    """Return the findings of each of `raw_inputs`, and check that every option in `read_options` was used.

    `name_resolver` is used to detect the microbe and disease columns.
    """
    user_findings = []
    columns_by_input = _select_applicable_columns(raw_inputs, read_options.columns)
    for raw_input, columns in zip(raw_inputs, columns_by_input, strict=True):
        if isinstance(raw_input, Path):
            user_findings.append(bugsigdb.read_directory(raw_input))
        else:
            user_findings.append(read_associations(raw_input, name_resolver, replace(read_options, columns=columns)))
    _require_options_applied(user_findings, read_options)
    return user_findings


def _build_user_part(
    source: DataSource, raw_input: _RawInput, findings: Findings, name_resolver: NameResolver, keep_names: bool
) -> DatasetPart:
    """Return the part for the `findings` of a user's `source`, and log its unparsed cells and unresolved names.

    `raw_input` is the content that was read from `source`. Names are resolved with `name_resolver`, and `keep_names`
    retains them as written.
    """
    inherited_sources = getattr(source, "attrs", {}).get("sources", [])
    sources = [_build_source_provenance(source, raw_input), *inherited_sources]
    part, warnings = build_part(findings, sources, name_resolver, keep_names)
    label_resolutions = part.import_log.label_resolutions
    for kind, entries in label_resolutions.items():
        unresolved_labels = dict.fromkeys(entry["input"] for entry in entries if not entry["id"])
        if unresolved_labels:
            warnings.append(
                f"{len(unresolved_labels):,} {kind} names did not resolve and are retained as written: "
                f"{format_list(unresolved_labels, 3)}"
            )
    near_match_labels = dict.fromkeys(entry["input"] for entry in label_resolutions["microbe"] if entry["near"])
    if near_match_labels:
        warnings.append(
            f"{len(near_match_labels):,} names are only near matches of a taxon and do not count as evidence for it: "
            f"{format_list(near_match_labels, 3)}"
        )
    for warning in warnings:
        log_warning(f"{findings.source}: {warning}.")
    return part


def build_dataset_from_findings(findings: Findings, name_resolver: NameResolver | None = None) -> Dataset:
    """Return a Dataset that contains only `findings`, with their names resolved by `name_resolver`."""
    name_resolver = name_resolver or NameResolver()
    part, _ = build_part(findings, [{"name": findings.source, "sha256": {}}], name_resolver, keep_names=False)
    return Dataset.from_tables(merge_parts([part], keep_names=False).tables, name_resolver, part.import_log)


def _parse_designs(design: str | Sequence[str]) -> tuple[str, ...]:
    """Return the designs that `design` names, in the order of `DESIGNS`. A string may be a comma-separated list."""
    values = [design] if isinstance(design, str) else design
    requested_designs = {design_name.strip().lower() for value in values for design_name in value.split(",")}
    for design_name in requested_designs:
        require_choice("design", design_name, (*DESIGNS, "all"))
    return tuple(design_name for design_name in DESIGNS if requested_designs & {design_name, "all"})


def _partition_sources(source: DataLike) -> tuple[list[str], list[Dataset], list[DataSource]]:
    """Return the distinct built-in source names, the Datasets, and the user files or DataFrames in `source`."""
    sources: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("No data was given: `data` is an empty list. Give at least one source.")
    for item in sources:
        if not isinstance(item, str | os.PathLike | pd.DataFrame | Dataset):
            raise InputError(
                f"A data source cannot be of type {type(item).__name__}. Give a name, a path, a DataFrame, a Dataset, "
                "or a list such as ['atlas', 'ours.tsv']."
            )
    builtin_names: list[str] = []
    datasets = []
    user_sources = []
    for source_entry in sources:
        if isinstance(source_entry, Dataset):
            datasets.append(source_entry)
        elif isinstance(source_entry, str) and source_entry.lower() in DATASETS:
            builtin_names.extend(DATASETS[source_entry.lower()])
        else:
            user_sources.append(source_entry)
    return list(dict.fromkeys(builtin_names)), datasets, user_sources


def _get_inherited_settings(
    builtin_names: Sequence[str], datasets: Sequence[Dataset], user_sources: Sequence[DataSource]
) -> Mapping[str, Any]:
    """Return the settings that a source implies when it is loaded alone, or no settings for several sources.

    The sources are those in `builtin_names`, `datasets` and `user_sources` together.
    """
    if len(builtin_names) + len(datasets) + len(user_sources) != 1:
        return {}
    if builtin_names:
        return {"keep_names": get_source(builtin_names[0]).is_benchmark}
    if datasets:
        return datasets[0].settings
    return getattr(user_sources[0], "attrs", {})


def load(
    source: DataLike = "atlas",
    keep_names: bool = False,
    *,
    design: str | Sequence[str] | None = None,
    exact: bool = False,
    exclude_study: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    case: str | Sequence[str] | None = None,
    control: str | Sequence[str] | None = None,
    threshold: float = 0.05,
    overrides: PathLike | Mapping[str, str] | None = None,
    taxdump: PathLike | None = None,
    disease_similarity: DataSource | None = None,
    microbe_similarity: DataSource | None = None,
) -> Dataset:
    """Read associations from a built-in name, a path, a DataFrame or a Dataset, or merge a list of them.

    A Dataset in `source` keeps its provenance, overrides and user-supplied similarities.

    Args:
        source: "atlas", "cohorts", "bugsigdb", "bugsigdb-2022", "disbiome", "disbiome-benchmark", "hmdad" or
            "starter"; a path, a DataFrame or a Dataset; or a list of these.
        keep_names: Whether to make one node per name as written, with every pair and no pooling. "hmdad" and
            "disbiome-benchmark" imply it when they are loaded alone, and so do their records.
        design: The contrast designs that count as evidence, or "all". The default is "case-control".
        exact: Whether a disease excludes its subtypes.
        exclude_study: The PMIDs, DOIs or BioProjects of studies to exclude, with any that share their subjects.
        columns: The header to use for each role, such as `{"microbe": "Taxon"}`.
        case: The groups of a table that are cases, if their names do not indicate it.
        control: The groups of a table that are controls, if their names do not indicate it.
        threshold: The largest q or P value at which a row is a finding, in a table that has such values.
        overrides: The id or name that each label resolves to, as a mapping or a two-column file.
        taxdump: An NCBI taxdump archive or directory to use instead of the bundled taxonomy.
        disease_similarity: A labeled matrix to use instead of the MeSH similarity.
        microbe_similarity: A labeled matrix to use instead of the gene-content similarity.

    Returns:
        The merged Dataset, with its names resolved.

    >>> data = ml.load(pd.DataFrame({"disease": ["T2D", "Crohn's disease"], "microbe": ["Firmicutes", "Roseburia"]}))
    >>> data.records[["disease", "microbe"]].to_numpy().tolist()
    [['Diabetes Mellitus, Type 2', 'Bacillota'], ['Crohn Disease', 'Roseburia']]
    """
    require_items("design", design, str, "['case-control']")
    builtin_names, datasets, user_sources = _partition_sources(source)
    inherited_settings = _get_inherited_settings(builtin_names, datasets, user_sources)
    keep_names = keep_names or inherited_settings.get("keep_names", False)
    exact = exact or inherited_settings.get("exact", False)
    designs = _parse_designs(design or inherited_settings.get("designs", CASE_CONTROL))
    name_resolver = build_name_resolver(overrides, taxdump)
    for dataset in datasets:
        merged_overrides = {**dataset.name_resolver.overrides, **name_resolver.overrides}
        name_resolver = NameResolver(merged_overrides, name_resolver.taxdump or dataset.name_resolver.taxdump)

    has_several_inputs = len(user_sources) + len(datasets) > 1
    raw_inputs = [
        _read_raw_input(user_source, f"DataFrame {source_number}" if has_several_inputs else "DataFrame")
        for source_number, user_source in enumerate(user_sources, start=len(datasets) + 1)
    ]
    group_assignment = GroupAssignment.from_arguments(case, control)
    read_options = ReadOptions(threshold, columns={} if columns is None else columns, group_assignment=group_assignment)
    user_findings = _read_user_findings(raw_inputs, name_resolver, read_options)
    user_parts = [
        _build_user_part(user_source, raw_input, findings, name_resolver, keep_names)
        for user_source, raw_input, findings in zip(user_sources, raw_inputs, user_findings, strict=True)
    ]

    settings = {"keep_names": keep_names, "designs": designs, "exact": exact}
    inputs = DatasetInputs(builtin_names, datasets, user_parts, name_resolver, settings, exclude_study)
    data = assemble_dataset(inputs)
    for axis, similarity in (("diseases", disease_similarity), ("microbes", microbe_similarity)):
        if similarity is not None:
            data = attach_user_similarity(data, axis, similarity)
            data.import_log.sources.append(
                _build_source_provenance(similarity) | {"version": SIMILARITY_VERSIONS[axis]}
            )
    register_inputs(data, inputs)
    return data


def ensure_dataset(data: DataLike) -> Dataset:
    """Return `data` if it is a Dataset, and otherwise load it."""
    return data if isinstance(data, Dataset) else load(data)


def require_findings(data: DataLike) -> Dataset:
    """Return `data` as a Dataset, or raise an InputError if it has no reported finding."""
    data = ensure_dataset(data)
    if data.shape[0]:
        return data
    reasons = format_list(
        f"{row_count:,} rows: {reason}"
        for counts in count_row_outcomes(data).values()
        for reason, row_count in counts.items()
        if reason != OUTCOME_INCLUDED
    )
    message = f"This data has no reported finding ({reasons})." if reasons else "This data has no reported finding."
    if not data.findings.evidence_contrast_mask.all():
        message += " To count other contrast designs as evidence, give `design`."
    if data.tables.contrasts.measured.any():
        message += (
            " Cohorts alone support only evidence queries and, with five or more projects, the model 'ensemble'."
            " Add `data='atlas'`."
        )
    raise InputError(message)

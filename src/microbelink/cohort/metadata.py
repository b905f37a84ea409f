"""Read the sample metadata, and resolve the columns and groups that the user named."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from microbelink.io.columns import resolve_selected_columns
from microbelink.io.files import read_raw_table
from microbelink.io.groups import GroupAssignment, normalize_group_name
from microbelink.io.raw_table import RawTable, clean_cell, convert_frame_to_raw_table, map_unique_values
from microbelink.ontology.text import normalize_key, normalize_whitespace
from microbelink.utils.errors import AmbiguityError, InputError, format_list
from microbelink.utils.files import PathLike
from microbelink.utils.logs import log_warning

TableSource: TypeAlias = PathLike | pd.DataFrame | pd.Series
_MAX_GROUPS = 50
_MISSING_WORDS = {"unknown", "missing", "not applicable", "not available", "not collected", "not provided"}


class Metadata(NamedTuple):
    """A table of sample metadata.

    Attributes:
        name: The name of its source, for messages.
        table: The cells as text, with "" for a missing value.
        group: The header of the group column.
    """

    name: str
    table: pd.DataFrame
    group: str

    def find_header(self, requested_header: str) -> str:
        """Return the header that `requested_header` names, by its spelling or its column number."""
        headers = list(self.table.columns)
        column_indices = resolve_selected_columns(headers, {"column": str(requested_header)}, ["column"], self.name)
        return headers[column_indices["column"]]


def read_table_source(source: TableSource, source_name: str, score_row: Callable[[list[str]], float] = len) -> RawTable:
    """Return the rows of `source` as text.

    Args:
        source: A path, a DataFrame, or a Series indexed by id.
        source_name: The name in messages of a source that is not a file.
        score_row: The scoring function that `read_raw_table` selects a file's layout with.
    """
    if isinstance(source, pd.Series):
        header = "group" if source.name is None else source.name
        source = source.to_frame(header).rename_axis(source.index.name or "id")
    if isinstance(source, pd.DataFrame):
        return convert_frame_to_raw_table(source, source_name)
    return read_raw_table(source, score_row)


def _normalize_column(column: pd.Series) -> pd.Series:
    """Return `column` with normalized whitespace, and with "" for each missing value.

    Unlike in a result table, "none" is a level (of antibiotics, for example), and so is "-" in a column with "+".
    """
    levels = {"none", "-"} if column.str.strip().eq("+").any() else {"none"}

    def normalize_cell(cell: str) -> str:
        normalized_cell = normalize_whitespace(cell)
        if normalized_cell.casefold() in levels:
            return normalized_cell
        is_missing = normalized_cell == "." or normalize_key(normalized_cell).removeprefix("missing ") in _MISSING_WORDS
        return "" if is_missing else clean_cell(normalized_cell)

    return map_unique_values(column, normalize_cell)


def read_metadata(source: TableSource, group: str | None) -> Metadata:
    """Return the sample metadata in `source`. `group` names its group column, and is optional for a Series."""

    def has_group(row: list[str]) -> bool:
        return len(row) > 1 and (group is None or normalize_key(group) in map(normalize_key, row))

    raw_table = read_table_source(source, "the metadata", has_group)
    if isinstance(source, pd.Series) and (group is None or source.name is None):
        group = raw_table.rows[0][-1]
    table = raw_table.to_frame(raw_table.find_header(has_group) or 0, comment_prefixes=("#",))
    table = table.apply(_normalize_column) if table.size else table
    duplicate_mask = table.columns.duplicated(keep=False) & (table.columns != "")
    table.columns = [
        f"{header} (column {index + 1})" if duplicate_mask[index] else header
        for index, header in enumerate(table.columns)
    ]
    if group is None:
        raise AmbiguityError(
            f"{raw_table.name} has the columns {format_list(table.columns, 20)}.",
            "Which holds the groups?",
            {
                header: {"group": header}
                for header, cells in table.items()
                if 1 < cells.nunique() <= min(_MAX_GROUPS, len(cells) // 2)
            },
        )
    metadata = Metadata(raw_table.name, table, group)
    return metadata._replace(group=metadata.find_header(group))


def match_subset(samples: pd.DataFrame, subset: Mapping[str, str | Sequence[str]], metadata: Metadata) -> np.ndarray:
    """Return a mask of the `samples` that have one of the requested values in every column of `subset`.

    The columns are looked up in `metadata`.
    """
    mask = np.ones(len(samples), bool)
    for requested_header, values in subset.items():
        column = samples[metadata.find_header(requested_header)]
        normalized_values = column.map(normalize_group_name)
        labels = [str(value) for value in (values if isinstance(values, list | tuple) else [values])]
        for label in labels:
            if not (normalized_values == normalize_group_name(label)).any():
                raise InputError(
                    f"No sample has {label!r} in the column {column.name!r} of {metadata.name}. Its values are: "
                    f"{format_list(filter(None, column.unique()), 20)}."
                )
        mask &= normalized_values.isin(map(normalize_group_name, labels)).to_numpy()
    if not mask.any():
        raise InputError(f"No sample of {metadata.name} meets every condition of the subset {dict(subset)}.")
    return mask


def assign_groups(groups: pd.Series, group_assignment: GroupAssignment, reverse: bool, file_name: str) -> np.ndarray:
    """Return 1 for each case, -1 for each control, and 0 for each excluded sample.

    Args:
        groups: The group label of each sample.
        group_assignment: The labels that the user named as cases and controls.
        reverse: Whether to swap the cases and the controls.
        file_name: The name of the metadata, for messages.
    """
    if groups.nunique() > _MAX_GROUPS:
        raise InputError(
            f"`group={groups.name!r}` has {groups.nunique():,} distinct values in {file_name}; the limit is "
            f"{_MAX_GROUPS}. Give the column of case and control labels."
        )
    signs = groups.map(group_assignment.compute_group_signs(groups.unique(), file_name)).fillna(0).to_numpy(int)
    excluded_counts = groups[signs == 0].value_counts()
    if len(excluded_counts):
        excluded_groups = format_list(
            f"{group or 'no group'} ({sample_count})" for group, sample_count in excluded_counts.items()
        )
        log_warning(f"Excluded the samples that are neither cases nor controls: {excluded_groups}.")
    return -signs if reverse else signs

"""Normalization of one source's rows into the three tables, before its names are resolved."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from microbelink.data.nodes import Nodes
from microbelink.data.tables import Contrasts, Observations, Studies, Tables
from microbelink.io.designs import CASE_CONTROL, DESIGNS
from microbelink.io.directions import parse_direction
from microbelink.io.findings import CONTRAST_COLUMNS, STUDY_COLUMNS, Findings
from microbelink.io.raw_table import clean_cell, map_unique_values
from microbelink.io.values import (
    convert_directions_to_signs,
    parse_count,
    parse_doi,
    parse_number,
    parse_pmids,
    parse_year,
)
from microbelink.ontology.sites import get_site_group, get_specimen_type
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.limits import require_network_size

_STATISTIC_COLUMNS = ("effect", "standard_error", "p_value", "q_value", "prevalence")
_INTEGER_COLUMNS = ("pmid", "year", "n_cases", "n_controls")
_CONTRAST_PARSERS: dict[str, Callable[[str], object]] = {
    "site": get_site_group,
    "year": parse_year,
    "pmid": parse_pmids,
}


def _factorize_rows(table: pd.DataFrame, columns: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the index of each row's combination of `columns`, and a table of the distinct combinations.

    A column that is absent from `table` is filled with "".
    """
    present_columns = [column for column in columns if column in table]
    group_indices = table.groupby(present_columns, sort=False, dropna=False).ngroup().to_numpy()
    first_row_indices = np.flatnonzero(np.diff(np.maximum.accumulate(group_indices), prepend=-1))
    distinct_rows = table[present_columns].iloc[first_row_indices]
    return group_indices, distinct_rows.reindex(columns=columns, fill_value="").reset_index(drop=True)


def _parse_column(
    table: pd.DataFrame, column: str, parse_cell: Callable[[str], object], row_counts: np.ndarray
) -> list[str]:
    """Apply `parse_cell` to `column` of `table` in place, and return a warning if any value cannot be parsed.

    `row_counts` is the number of input rows that each row of `table` stands for.
    """
    if column not in table:
        return []
    codes, cells = pd.factorize(table[column].to_numpy(object))
    values = pd.Series([parse_cell(cell) for cell in cells], dtype=object).to_numpy()
    invalid_mask = np.array([not value and bool(clean_cell(cell)) for cell, value in zip(cells, values, strict=True)])
    table[column] = pd.Series(values[codes], table.index, object)
    if not invalid_mask.any():
        return []
    row_count = row_counts[invalid_mask[codes]].sum()
    examples = format_list(map(repr, cells[invalid_mask]), 3)
    return [f"{row_count:,} rows are included with no {column}, because these values cannot be parsed: {examples}"]


def _extract_study_id(cell: str) -> str:
    """Return the cleaned `cell` if it contains a digit, as a study identifier does, and otherwise ""."""
    return clean_cell(cell) if any(map(str.isdigit, cell)) else ""


def _derive_columns(table: pd.DataFrame) -> None:
    """Fill the DOI and study columns of `table` in place, from the unparsed text of other columns."""
    for column in ("doi", "study", "pmid"):
        if column not in table:
            continue
        dois = map_unique_values(table[column], parse_doi)
        if column == "doi" or "doi" not in table:
            table["doi"] = dois
        else:
            table["doi"] = table["doi"].where(table["doi"] != "", dois)
    if "pmid" in table:
        # Another kind of id in the PMID column still distinguishes the papers.
        pmid_mask = map_unique_values(table["pmid"], parse_pmids).astype(bool)
        non_pmid_ids = map_unique_values(table["pmid"].where(~pmid_mask, ""), _extract_study_id)
        table["study"] = table["study"].where(table["study"] != "", non_pmid_ids) if "study" in table else non_pmid_ids


def _parse_contrast_cells(table: pd.DataFrame, row_counts: np.ndarray) -> list[str]:
    """Parse the study and contrast columns of `table` in place, and return warnings about invalid values.

    `row_counts` is the number of input rows that each row of `table` stands for.
    """
    # The derived columns come first, because parsing discards the text that they need.
    _derive_columns(table)
    warnings = _parse_column(table, "specimen", get_specimen_type, row_counts)
    if "site" in table:
        # A row with no specimen gets the one that its site names, as in "colon biopsy".
        site_specimens = map_unique_values(table["site"], get_specimen_type)
        specimens = table.get("specimen", site_specimens)
        table["specimen"] = specimens.where(specimens != "", site_specimens)
    for column, parse_cell in _CONTRAST_PARSERS.items():
        warnings += _parse_column(table, column, parse_cell, row_counts)
    return warnings


def _split_by_pmid(
    contrast_rows: pd.DataFrame, contrast_indices: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Repeat each of the parsed `contrast_rows` for each of its PMIDs.

    `contrast_indices` gives the contrast of each input row.

    Returns:
        The contrasts with at most one PMID each; and for each observation, its input row and its new contrast.
    """
    if "pmid" in contrast_rows:
        contrast_rows = contrast_rows.explode("pmid").fillna({"pmid": ""})
    pmid_counts = np.bincount(contrast_rows.index)
    repeat_counts = pmid_counts[contrast_indices]
    row_indices = np.repeat(np.arange(len(contrast_indices)), repeat_counts)
    # The last observation of an input row is paired with the last copy of its contrast, and so on backward.
    offsets = np.cumsum(pmid_counts)[contrast_indices] - np.cumsum(repeat_counts)
    return contrast_rows, row_indices, np.arange(len(row_indices)) + offsets[row_indices]


def _parse_floats(column: pd.Series, parse_cell: Callable[[str], float] = parse_number) -> np.ndarray:
    """Return `column` as an array of floats, applying `parse_cell` unless it is already numeric."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    return map_unique_values(column, parse_cell).to_numpy(float)


def _exclude_incomplete_rows(findings: Findings) -> None:
    """Exclude the rows of `findings` with no disease or no microbe, and check the size of what remains."""
    table = findings.table
    findings.exclude_rows((table["disease"] == "") & (table["disease_id"] == ""), "no disease")
    findings.exclude_rows((table["microbe"] == "") & (table["taxid"] == ""), "no microbe")
    disease_count = max(table["disease"].nunique(), table["disease_id"].nunique())
    microbe_count = max(table["microbe"].nunique(), table["taxid"].nunique())
    require_network_size(disease_count, microbe_count)
    if findings.table.empty:
        reasons = format_list(
            f"{row_count:,} with {reason}" for reason, row_count in findings.excluded_row_counts.items()
        )
        details = f": {reasons}" if reasons else ""
        raise InputError(f"{findings.source} has no row that can be used{details}.")


def _build_studies_and_contrasts(
    contrast_rows: pd.DataFrame, disease_indices: np.ndarray, origin: str
) -> tuple[Studies, Contrasts]:
    """Return one study and one contrast for each of `contrast_rows`, which were read from the input `origin`.

    `disease_indices` gives the disease of each row.
    """
    row_count = len(contrast_rows)
    columns = {column_name: contrast_rows[column_name].to_numpy(object) for column_name in contrast_rows}
    columns |= {column_name: _parse_floats(contrast_rows[column_name], parse_count) for column_name in _INTEGER_COLUMNS}
    study_columns = columns | {"id": columns["study"]}
    contrast_columns = columns | {
        "study": np.arange(row_count),
        "disease": disease_indices,
        "name": columns["contrast"],
        "assay": columns["method"],
        "design": [DESIGNS.index(design or CASE_CONTROL) for design in columns["design"]],
        "measured": columns["measured"].astype(bool),
        "source": np.where(columns["source"] == "", origin, columns["source"]),
        "origin": origin,
    }
    return Studies.from_columns(row_count, **study_columns), Contrasts.from_columns(row_count, **contrast_columns)


def _build_observations(table: pd.DataFrame, microbe_indices: np.ndarray) -> Observations:
    """Return one observation per row of the parsed `table`, with its `microbe_indices` and no contrast."""
    columns = {
        "microbe": microbe_indices,
        "label": table["microbe"].where(table["microbe"] != "", table["taxid"]).to_numpy(object),
        "sign": convert_directions_to_signs(table["direction"].to_numpy(object)),
    }
    if "near" in table:
        columns["is_near_match"] = table["near"].to_numpy(bool)
    if "significant" in table:
        columns["significant"] = table["significant"].to_numpy(bool)
    columns |= {
        column_name: _parse_floats(table[column_name]) for column_name in _STATISTIC_COLUMNS if column_name in table
    }
    return Observations.from_columns(len(table), **columns)


def normalize_findings(findings: Findings) -> tuple[Tables, list[str]]:
    """Split `findings` into the three tables.

    Returns:
        The tables, with one study per contrast and one node per label, and warnings about unparsed cells.
    """
    _exclude_incomplete_rows(findings)
    table = findings.table.copy(deep=False)
    warnings = _parse_column(table, "direction", parse_direction, np.ones(len(table), int))
    # A contrast has many rows, so its cells are parsed once. Contrasts that differ only in spelling are then merged.
    contrast_columns = (*STUDY_COLUMNS, *CONTRAST_COLUMNS)
    raw_indices, raw_contrasts = _factorize_rows(table, [column for column in contrast_columns if column in table])
    warnings += _parse_contrast_cells(raw_contrasts, np.bincount(raw_indices))
    parsed_contrasts, row_indices, parsed_indices = _split_by_pmid(raw_contrasts, raw_indices)
    merged_indices, contrast_rows = _factorize_rows(parsed_contrasts, contrast_columns)

    disease_indices, disease_rows = _factorize_rows(contrast_rows, ("disease", "disease_id"))
    microbe_indices, microbe_rows = _factorize_rows(table, ("microbe", "taxid", "taxid_path"))
    studies, contrasts = _build_studies_and_contrasts(contrast_rows, disease_indices, findings.source)
    observations = _build_observations(table, microbe_indices).take(row_indices)
    observations = replace(observations, contrast=merged_indices[parsed_indices])
    diseases = Nodes([{"name": label, "id": disease_id} for label, disease_id in disease_rows.to_numpy()])
    microbes = Nodes([{"name": label, "id": taxid, "path": path} for label, taxid, path in microbe_rows.to_numpy()])
    return Tables(studies, contrasts, observations, diseases, microbes), warnings

"""Format detection and parsing of a user's association file."""

import pandas as pd

from microbelink.datasets import bugsigdb, disbiome
from microbelink.io import saved_contrast
from microbelink.io.associations.long_table import read_long_table, score_association_header
from microbelink.io.associations.matrix import is_disease_axis_first, is_matrix, read_association_matrix
from microbelink.io.columns import COLUMN_ROLE_NAMES, find_candidate_columns
from microbelink.io.findings import Findings
from microbelink.io.raw_table import RawTable, clean_cell
from microbelink.io.results.table import ReadOptions
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.text import normalize_key
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.logs import log_warning

_COMPLETE_HEADER_SCORE = 200
"""The minimum score of a header that names both a disease column and a microbe column."""


def _read_pair_list(raw_table: RawTable, name_resolver: NameResolver) -> Findings | None:
    """Read `raw_table` as disease-microbe pairs with no recognized header, or return None if it is not such a list.

    `name_resolver` determines which column has the diseases.
    """
    rows = [[clean_cell(cell) for cell in row] for row in raw_table.rows]
    if max(map(len, rows)) != 2:
        return None
    pairs = [row for row in rows if len(row) == 2]
    is_disease_first = is_disease_axis_first([row[0] for row in pairs], [row[1] for row in pairs], name_resolver)
    if is_disease_first is None:
        return None
    columns = ["disease", "microbe"] if is_disease_first else ["microbe", "disease"]
    padded_rows = [[*row, ""][:2] for row in rows]
    findings = Findings(raw_table.name, pd.DataFrame(padded_rows, columns=columns))
    first_pair = findings.table.iloc[rows.index(pairs[0])]
    if not (
        name_resolver.resolve_disease(first_pair["disease"]).id or name_resolver.resolve_taxon(first_pair["microbe"]).id
    ):
        findings.exclude_rows(findings.table.index.to_series() == first_pair.name, "taken as the header")
    log_warning(f"{raw_table.name}: no header was recognized, so the columns are read as {', '.join(columns)}.")
    return findings


def _has_role_column(headers: list[str]) -> bool:
    """Return whether any of `headers` names a column of a long table, such as a microbe or a year."""
    return any(find_candidate_columns(headers, role) for role in COLUMN_ROLE_NAMES)


def read_associations(raw_table: RawTable, name_resolver: NameResolver, read_options: ReadOptions) -> Findings:
    """Detect the format of `raw_table` and return its findings.

    Args:
        raw_table: A saved contrast, a matrix, a list of pairs, a BugSigDB or Disbiome export, or a long table.
        name_resolver: The resolver that distinguishes diseases from microbes where no header does.
        read_options: The user's columns, groups and threshold.
    """
    requested_headers = {normalize_key(header) for header in read_options.columns.values() if not header.isdecimal()}

    def score_header(row: list[str]) -> float:
        score = score_association_header(row)
        if requested_headers & {normalize_key(cell) for cell in row}:
            score += _COMPLETE_HEADER_SCORE
        return score

    header_index = raw_table.find_header(lambda row: saved_contrast.FORMAT_VERSION_COLUMN in row)
    if header_index is not None:
        return saved_contrast.read_contrast(raw_table.to_frame(header_index), raw_table.name)

    header_index = raw_table.find_header(score_header)
    if header_index is None:
        if is_matrix(raw_table):
            return read_association_matrix(raw_table, name_resolver)
        findings = _read_pair_list(raw_table, name_resolver)
        if findings is not None:
            return findings
        raise InputError(
            f"Found no disease and microbe columns in {raw_table.name}, which starts: "
            f"{format_list(raw_table.rows[0])}. Name them with `columns={{'disease': 'HEADER', 'microbe': 'HEADER'}}`."
        )

    # A header that names one axis and another role, such as a year, belongs to a long table that lacks a column.
    header = raw_table.rows[header_index]
    if score_header(header) < _COMPLETE_HEADER_SCORE and not _has_role_column(header[1:]) and is_matrix(raw_table):
        return read_association_matrix(raw_table, name_resolver)

    table = raw_table.to_frame(header_index)
    for source in (bugsigdb, disbiome):
        if not read_options.columns and source.REQUIRED_COLUMNS.issubset(table.columns):
            return source.parse_export(table, raw_table.name)
    return read_long_table(table, raw_table.name, name_resolver, read_options)

"""Parse a large numeric table with a few text columns into a sparse matrix, one row at a time."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.io.columns import find_candidate_columns, find_rank_columns, tokenize_header
from microbelink.io.raw_table import clean_cell, format_cell, resize_row
from microbelink.io.values import is_number, parse_number
from microbelink.ontology.text import normalize_whitespace
from microbelink.utils.errors import InputError, format_count
from microbelink.utils.limits import MAX_ABUNDANCE_CELLS, require_within_limit
from microbelink.utils.logs import log_warning

_THOUSANDS_PATTERN = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_ID_WORDS = {"id", "otu", "asv", "feature", "sample", "index", "no", "row", "x", "perc", "taxid", "taxonomy", "ncbi"}
_NUMERIC_METADATA_HEADERS = ("confidence", "consensus", "size", "numotus")
_MAX_SAMPLED_ROWS = 100
_MAX_SAMPLED_COLUMNS = 200
_MAX_SAMPLED_CELLS = 200_000
_MAX_SAMPLED_VALUES = 10
_WIDTH_SAMPLE_ROWS = 10
_ROW_NAME_SAMPLE_ROWS = 5
_MIN_FILLED_HEADER_CELLS = 2
_ZERO_CELLS = frozenset(["0", "0.0"])

NumberedRows = Iterator[tuple[int, list[str]]]
"""The line number and the cells of each row."""


@dataclass
class AbundanceMatrix:
    """An abundance table in the orientation of its file, with samples in either the rows or the columns.

    Attributes:
        name: The name of the table in messages.
        text_columns: The first column, and every other column that does not contain abundances.
        value_headers: The header of each column of `values`.
        values: The abundances, with one row per row of `text_columns`.
    """

    name: str
    text_columns: pd.DataFrame
    value_headers: list[str]
    values: sparse.csr_array


class _ThousandsSeparatorDetector:
    """Distinguishes counts such as "1,055" from decimals.

    In a table of counts, three digits follow every separator, and some nonzero cells have no separator.

    Attributes:
        example: The first cell with a separator, or "".
    """

    def __init__(self) -> None:
        self.example = ""
        self._has_unformatted_integers = False
        self._has_decimals = False

    @property
    def has_thousands_separator(self) -> bool:
        """Whether the rows so far are counts with a thousands separator."""
        return bool(self.example) and self._has_unformatted_integers and not self._has_decimals

    def add_row(self, cells: list[str], values: np.ndarray, has_missing_values: bool) -> None:
        """Update the detector with one row's `cells`, its nonzero `values`, and whether it `has_missing_values`."""
        if self._has_decimals:
            return
        separated_cells = []
        if has_missing_values or not (values == np.rint(values)).all():
            separated_cells = [cell.strip() for cell in cells if "." in cell or "," in cell]
        self._has_decimals = not all(map(_THOUSANDS_PATTERN.fullmatch, separated_cells))
        if len(values) > len(separated_cells):
            self._has_unformatted_integers = True
        if separated_cells and not self.example:
            self.example = separated_cells[0]


def _extract_kraken_file_names(numbered_rows: NumberedRows) -> tuple[dict[str, str], NumberedRows]:
    """Consume the leading comments of `numbered_rows`, and return the file name of each alias and the other rows.

    `combine_kreports` names its samples S1, S2 and so on, and lists their files above the table.
    """
    file_names: dict[str, str] = {}
    for line_number, row in numbered_rows:
        if len(row) > 2 or not row[0].startswith("#"):
            return file_names, chain([(line_number, row)], numbered_rows)
        alias = f"S{len(file_names) + 1}"
        if len(row) == 2 and row[0] == f"#{alias}":
            file_names[alias] = PurePosixPath(row[1].replace("\\", "/")).name
    return file_names, numbered_rows


def _find_header_index(rows: Sequence[list[str]]) -> int:
    """Return the index of the first of `rows` that is as wide as the table, or one cell narrower.

    R writes no header above its row names.
    """
    width = np.median([len(row) for row in rows[-_WIDTH_SAMPLE_ROWS:]])
    min_filled_count = min(width / 2, _MIN_FILLED_HEADER_CELLS)
    return next(
        index for index, row in enumerate(rows) if len(row) >= width - 1 and sum(map(bool, row)) >= min_filled_count
    )


def _parse_headers(header_row: list[str], body_rows: list[list[str]], kraken_file_names: dict[str, str]) -> list[str]:
    """Return one header per column of `body_rows`, from `header_row`.

    Each Kraken alias is replaced by its value in `kraken_file_names`.
    """
    headers = []
    for cell in header_row:
        prefix, separator, suffix = normalize_whitespace(cell).lstrip("# ").rpartition("_")
        headers.append(kraken_file_names.get(prefix, prefix) + separator + suffix)
    has_row_names = body_rows and all(len(row) == len(headers) + 1 for row in body_rows[:_ROW_NAME_SAMPLE_ROWS])
    return ["", *headers] if has_row_names else headers


def _find_text_headers(headers: list[str]) -> set[int]:
    """Return 0 and the indices of the `headers` of ids, ranks and classifier scores.

    The cells of such columns may be numeric or empty. Only the two ends of the table are searched.
    """
    indices = range(len(headers))
    end_indices = sorted({*indices[:_MAX_SAMPLED_COLUMNS], *indices[-_MAX_SAMPLED_COLUMNS:]})
    end_headers = [headers[index] for index in end_indices]
    offsets = [
        *find_rank_columns(end_headers),
        *find_candidate_columns(end_headers, "taxid"),
        *(offset for offset, header in enumerate(end_headers) if header.casefold() in _NUMERIC_METADATA_HEADERS),
    ]
    return {0, *(end_indices[offset] for offset in offsets)}


def _is_text_column(cells: Iterable[str]) -> bool:
    """Return whether fewer than half of a sample of the distinct non-missing `cells` are numbers."""
    sampled_cells = list(islice(filter(clean_cell, dict.fromkeys(cells)), _MAX_SAMPLED_VALUES))
    number_count = sum(map(is_number, sampled_cells))
    return number_count < len(sampled_cells) / 2


def _find_text_columns(headers: list[str], body_rows: list[list[str]]) -> list[int]:
    """Return the sorted indices of the columns that are not abundances, by their `headers` or by `body_rows`."""
    width = len(headers)
    sampled_rows = [resize_row(row, width) for row in body_rows[: 1 + _MAX_SAMPLED_CELLS // width]]
    text_indices = _find_text_headers(headers)
    for index, cells in enumerate(zip(*sampled_rows, strict=True)):
        if not headers[index] or _is_text_column(cells):
            text_indices.add(index)
    return sorted(text_indices)


def _parse_abundances(cells: list[str], line_number: int, source_name: str) -> np.ndarray:
    """Return `cells` as floats, with NaN for a missing value. The fastest conversion is tried first.

    `source_name` and `line_number` locate the row in error messages.
    """
    line = " ".join(cells).encode(errors="replace")
    if len(line.translate(None, b"0123456789")) == len(cells) - 1:  # Only the separators are not digits.
        counts = np.fromstring(line, np.uint64, sep=" ")
        # An empty cell is skipped, and an overflow gives the largest integer.
        if len(counts) == len(cells) and counts.max() < np.iinfo(np.uint64).max:
            return counts.astype(float)
    with suppress(ValueError):
        return np.array([0.0 if cell in _ZERO_CELLS else float(cell) for cell in cells])
    with suppress(ValueError):
        return np.array([cell.replace(",", ".") or "nan" for cell in cells], float)
    values_by_cell = {cell: parse_number(cell) for cell in set(cells)}
    for cell, value in values_by_cell.items():
        if np.isnan(value) and clean_cell(cell):
            raise InputError(f"Line {line_number} of {source_name} has {cell!r}. Expected a numeric abundance.")
    return np.array([values_by_cell[cell] for cell in cells])


def _iter_data_rows(numbered_rows: NumberedRows, width: int, source_name: str) -> NumberedRows:
    """Yield each of `numbered_rows` with exactly `width` cells, except comments and section headings.

    `source_name` identifies the input in messages.
    """
    for line_number, row in numbered_rows:
        is_heading = width > 2 and row[0] and not any(islice(row, 1, None))
        if is_heading or row[0].startswith("#"):
            continue
        if any(row[width:]):
            raise InputError(
                f"Line {line_number} of {source_name} has {len(row):,} cells, but the header has {width:,}."
            )
        yield line_number, row if len(row) == width else resize_row(row, width)


def _log_empty_cells(source_name: str, empty_count: int) -> None:
    """Log a warning that `empty_count` empty cells of `source_name` were read as 0, unless there are none."""
    if empty_count:
        log_warning(f"{source_name}: read {format_count(empty_count, 'empty cell')} as 0.")


def parse_abundance_rows(numbered_rows: NumberedRows, source_name: str) -> AbundanceMatrix:
    """Return the abundance table in `numbered_rows`. Its header and text columns are detected from the first rows.

    `source_name` identifies the input in messages.
    """
    non_empty_rows = ((line_number, row) for line_number, row in numbered_rows if any(row))
    kraken_file_names, remaining_rows = _extract_kraken_file_names(non_empty_rows)
    leading_rows = list(islice(remaining_rows, _MAX_SAMPLED_ROWS))
    if len(leading_rows) < 2:
        raise InputError(f"{source_name} has no rows of abundances.")
    sampled_rows = [row for _, row in leading_rows]
    header_index = _find_header_index(sampled_rows)
    body_rows = sampled_rows[header_index + 1 :]
    headers = _parse_headers(sampled_rows[header_index], body_rows, kraken_file_names)
    text_indices = _find_text_columns(headers, body_rows)
    # A named, numeric first column may be a sample or a taxon, so it is kept both as abundances and as text.
    is_first_numeric = len(text_indices) > 1 and not (
        _is_text_column(row[0] for row in body_rows) or tokenize_header(headers[0]) <= _ID_WORDS
    )
    label_indices = text_indices
    if is_first_numeric:
        text_indices = text_indices[1:]
        label_indices = [*text_indices, 0]

    label_rows = []
    # These buffers grow in place, whereas concatenating an array per row would double the peak memory.
    nonzero_indices = array("i")
    nonzero_values = array("d")
    row_pointers = [0]
    empty_count = 0
    separator_detector = _ThousandsSeparatorDetector()
    data_rows = chain(leading_rows[header_index + 1 :], remaining_rows)
    for line_number, row in _iter_data_rows(data_rows, len(headers), source_name):
        label_rows.append([row[index] for index in label_indices])
        for index in reversed(text_indices):
            del row[index]
        values = _parse_abundances(row, line_number, source_name)
        missing_mask = np.isnan(values)
        missing_count = int(np.count_nonzero(missing_mask))
        column_indices = ((values != 0) & ~missing_mask).nonzero()[0]
        values = values[column_indices]
        separator_detector.add_row(row, values, missing_count > 0)
        empty_count += missing_count
        nonzero_indices.frombytes(column_indices.astype(np.intc).tobytes())
        nonzero_values.frombytes(values.tobytes())
        row_pointers.append(len(nonzero_values))

    value_headers = np.delete(np.array(headers, object), text_indices).tolist()
    if not label_rows or not value_headers:
        raise InputError(f"{source_name} has no abundances: it needs a column or a row of numbers for each sample.")
    if separator_detector.has_thousands_separator:
        raise InputError(
            f"{source_name} appears to use a thousands separator, as in {separator_detector.example!r}. "
            "Save the counts without a separator."
        )
    _log_empty_cells(source_name, empty_count)
    abundances = sparse.csr_array(
        (np.asarray(nonzero_values), np.asarray(nonzero_indices), np.array(row_pointers, np.intc)),
        shape=(len(label_rows), len(value_headers)),
    )
    text_columns = pd.DataFrame(label_rows, columns=[headers[index] for index in label_indices], dtype=object)
    return AbundanceMatrix(source_name, text_columns, value_headers, abundances)


def convert_frame_to_abundance_matrix(frame: pd.DataFrame, source_name: str) -> AbundanceMatrix:
    """Return `frame` as an AbundanceMatrix named `source_name`, whose first text column is the index of `frame`."""
    require_within_limit(f"cells in {source_name}", frame.size, MAX_ABUNDANCE_CELLS)
    headers = [normalize_whitespace(format_cell(header)) for header in frame.columns]
    text_mask = np.array([not pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes], bool)
    # The index counts as column 0 of the searched headers.
    text_mask[[index - 1 for index in _find_text_headers(["", *headers]) if index > 0]] = True

    index_names = [level_name or "" for level_name in frame.index.names]
    text_columns = frame.loc[:, text_mask].reset_index(names=index_names, allow_duplicates=True)
    text_columns = text_columns.astype(object).where(text_columns.notna(), None)
    text_columns = text_columns.map(format_cell).astype(object).rename(columns=format_cell)
    values = frame.loc[:, ~text_mask].to_numpy(float, na_value=np.nan)
    _log_empty_cells(source_name, int(np.isnan(values).sum()))
    value_headers = np.array(headers, object)[~text_mask].tolist()
    return AbundanceMatrix(source_name, text_columns, value_headers, sparse.csr_array(np.nan_to_num(values)))

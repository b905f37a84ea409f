"""A table as rows of strings, independent of the file format."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from microbelink.ontology.text import normalize_key, normalize_whitespace
from microbelink.utils.errors import InputError
from microbelink.utils.limits import MAX_CELLS, MAX_ROWS, require_within_limit
from microbelink.utils.logs import log_warning

_HEADER_SEARCH_ROW_COUNT = 50
_MISSING_VALUES = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "–", "—", "?"])
_MISSING_VALUES |= {"#nv", "#n/d", "#n/b", "#н/д"}  # Excel's #N/A in other languages
_FOOTNOTE_PREFIX_PATTERN = re.compile(r"(?i)[*†‡§]+ ?\S|(notes?|abbreviations?|source|legend|footnotes?) ?[:.]")
_MIN_SENTENCE_WORD_COUNT = 4
_ESCAPED_FORMULA_PREFIXES = ("'=", "'+", "'-", "'@")


def clean_cell(cell: str) -> str:
    """Return `cell` with normalized whitespace and no formula-escaping quote. A missing value becomes ""."""
    normalized_cell = normalize_whitespace(cell)
    if normalized_cell.casefold() in _MISSING_VALUES:
        return ""
    return normalized_cell[1:] if normalized_cell.startswith(_ESCAPED_FORMULA_PREFIXES) else normalized_cell


def map_unique_values(column: pd.Series, function: Callable[[str], object]) -> pd.Series:
    """Return `function` applied to the text `column`, with one call per distinct value."""
    codes, unique_values = pd.factorize(column.to_numpy(object))
    mapped_values = pd.Series(list(map(function, unique_values.tolist())), dtype=object)
    return pd.Series(mapped_values.to_numpy()[codes], column.index, dtype=object)


def compute_cell_mask(column: pd.Series, predicate: Callable[[str], object]) -> np.ndarray:
    """Return a mask of the cells of `column` for which `predicate` is true, with one call per distinct value."""
    return map_unique_values(column, lambda cell: bool(predicate(cell))).to_numpy(bool)


def resize_row(row: list[str], width: int) -> list[str]:
    """Return a copy of `row` with exactly `width` cells: truncated, or padded with empty cells."""
    return row[:width] + [""] * (width - len(row))


def _is_footnote(row: list[str], column_count: int) -> bool:
    """Return whether `row` starts with a footnote marker, or is a sentence that does not have `column_count` cells."""
    first_cell = next(cell.strip() for cell in row if cell.strip())
    if _FOOTNOTE_PREFIX_PATTERN.match(first_cell):
        return True
    has_number = any(re.fullmatch(r"[-+<]?\d[\d.,eE+-]*", cell.strip()) for cell in row)
    return (
        not has_number
        and len(row) != column_count
        and len(first_cell.split()) >= _MIN_SENTENCE_WORD_COUNT
        and (len(row) == 1 or row[-1].endswith("."))
    )


@dataclass
class RawTable:
    """The non-empty rows of a table, before its header is identified.

    Attributes:
        name: The name of the table in messages.
        rows: The cells of each row, without trailing empty cells.
        line_numbers: The 1-based line number of each row.
        row_widths: The cell count of each row, including trailing empty cells.
        separator: The field separator of a text file.
        text: The content of a text file, which is needed for a list whose names contain the separator.
        member_name: The file name within an archive or a directory.
        sha256: The hexadecimal digest of the file.
    """

    name: str
    rows: list[list[str]]
    line_numbers: list[int]
    row_widths: list[int]
    separator: str = ""
    text: str = ""
    member_name: str = ""
    sha256: str = ""

    @classmethod
    def from_numbered_rows(
        cls, table_name: str, numbered_rows: Iterable[tuple[int, list[str]]], separator: str = ""
    ) -> "RawTable":
        """Return the table of `numbered_rows`, which are pairs of a line number and cells, without the empty rows.

        `table_name` identifies the table in messages, and `separator` is the delimiter of its file.
        """
        raw_table = cls(table_name, [], [], [], separator)
        cell_count = 0
        for line_number, row in numbered_rows:
            width = len(row)
            while row and not row[-1].strip():
                row.pop()
            if row:
                raw_table.rows.append(row)
                raw_table.line_numbers.append(line_number)
                raw_table.row_widths.append(width)
                cell_count += len(row)
            if cell_count > MAX_CELLS or line_number > MAX_ROWS:
                require_within_limit(f"rows in {table_name}", line_number, MAX_ROWS)
                require_within_limit(f"cells in {table_name}", cell_count, MAX_CELLS)
        return raw_table

    def find_header(self, score_header: Callable[[list[str]], float]) -> int | None:
        """Return the index of the first leading row that maximizes `score_header`, or None if all scores are 0."""
        leading_rows = self.rows[:_HEADER_SEARCH_ROW_COUNT]
        scores = [score_header([normalize_whitespace(cell) for cell in row]) for row in leading_rows]
        return scores.index(max(scores)) if any(scores) else None

    def has_header(self, header: str) -> bool:
        """Return whether a cell of the leading rows equals `header` after normalization."""
        return self.find_header(lambda row: normalize_key(header) in map(normalize_key, row)) is not None

    def to_frame(self, header_index: int, comment_prefixes: tuple[str, ...] = ("# ", "#q2:")) -> pd.DataFrame:
        """Return the rows after `header_index` as uncleaned strings, indexed by line number.

        Footnotes, repeated headers and rows that start with one of `comment_prefixes` are skipped.
        """
        header = self.rows[header_index]
        rows_by_line = self._select_data_rows(header_index, comment_prefixes)
        max_row_length = max(map(len, rows_by_line.values()), default=0)
        used_width = min(self.row_widths[header_index], max_row_length)
        header = header + [""] * (used_width - len(header))
        if self.separator and max_row_length > len(header):
            if self._has_row_names(rows_by_line, len(header)):
                header = ["", *header]  # R writes no header for its row names.
            self._require_max_width(rows_by_line, len(header))

        width = len(header)
        require_within_limit(f"cells in {self.name}", width * len(rows_by_line), MAX_CELLS)
        rows = [row if len(row) == width else resize_row(row, width) for row in rows_by_line.values()]
        column_names = [normalize_whitespace(cell).lstrip("# ") for cell in header]
        return pd.DataFrame(rows, list(rows_by_line), column_names, dtype=object)

    def _select_data_rows(self, header_index: int, comment_prefixes: tuple[str, ...]) -> dict[int, list[str]]:
        """Return the data rows after `header_index` by line number, and log a warning for the skipped rows.

        A row that starts with one of `comment_prefixes` is a comment.
        """
        header = self.rows[header_index]
        numbered_rows = zip(self.line_numbers[header_index + 1 :], self.rows[header_index + 1 :], strict=True)
        rows_by_line = {
            line_number: row
            for line_number, row in numbered_rows
            if row != header and not row[0].startswith(comment_prefixes)
        }
        skipped_count = len(self.rows) - header_index - 1 - len(rows_by_line)
        if skipped_count:
            log_warning(f"{self.name}: skipped {skipped_count:,} comment lines or repeats of the header.")
        while len(rows_by_line) > 1 and len(header) > 1:
            last_line_number = next(reversed(rows_by_line))
            if not _is_footnote(rows_by_line[last_line_number], len(header)):
                break
            log_warning(f"{self.name}: skipped the footnote in line {last_line_number}.")
            del rows_by_line[last_line_number]
        return rows_by_line

    def _has_row_names(self, rows_by_line: dict[int, list[str]], header_width: int) -> bool:
        """Return whether the rows in `rows_by_line` exceed `header_width` because they start with unique row names."""
        rows = rows_by_line.values()
        first_cells = [row[0].strip() for row in rows]
        if len(set(first_cells)) < len(first_cells):
            return False
        if all(cell.isdigit() for cell in first_cells):
            return True
        # A comma within a name also adds a cell, unless the file quotes its fields.
        is_quoted = self.text.lstrip().startswith('"') and all(len(row) <= header_width + 1 for row in rows)
        return (self.separator in "\t " or is_quoted) and all(
            self.row_widths[bisect_left(self.line_numbers, line_number)] > header_width for line_number in rows_by_line
        )

    def _require_max_width(self, rows_by_line: dict[int, list[str]], max_width: int) -> None:
        for line_number, row in rows_by_line.items():
            if len(row) > max_width:
                raise InputError(
                    f"Line {line_number} of {self.name} has more cells than the header: expected {max_width}, "
                    f"got {len(row)}. Quote any name that contains {self.separator!r}."
                )


def format_cell(value: object) -> str:
    """Return `value` as a string. An integral float has no decimals, and None is an empty string."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def convert_frame_to_raw_table(frame: pd.DataFrame, table_name: str) -> RawTable:
    """Return `frame` as a raw table called `table_name`. A named or non-numeric index becomes the first column."""
    require_within_limit(f"rows in {table_name}", len(frame), MAX_ROWS)
    if frame.index.name or not pd.api.types.is_numeric_dtype(frame.index):
        frame = frame.reset_index(names=[level or "" for level in frame.index.names], allow_duplicates=True)
    data_rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    text_rows = ([format_cell(cell) for cell in row] for row in chain([list(frame.columns)], data_rows))
    return RawTable.from_numbered_rows(table_name, enumerate(text_rows, 1))


def clean_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with `clean_cell` applied to every cell."""
    return table.apply(map_unique_values, args=(clean_cell,)) if table.size else table

"""Separator detection and parsing of delimited text, in memory or as a stream."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

import numpy as np

from microbelink.io.encodings import decode_bytes
from microbelink.io.raw_table import RawTable
from microbelink.utils.errors import InputError
from microbelink.utils.limits import (
    MAX_ABUNDANCE_BYTES,
    MAX_ABUNDANCE_CELLS,
    MAX_CELLS,
    MAX_FILE_BYTES,
    MAX_ROWS,
    require_within_limit,
)

_COUNT_CHUNK_BYTES = 1 << 18
_STREAM_HEAD_SIZE = 1 << 20
_SEPARATORS = "\t;,|"
_MAX_SAMPLE_LENGTH = 1_000_000
_SAMPLE_LINE_COUNT = 200
_LINE_PREFIX_LENGTH = 300
_NUMERIC_SAMPLE_LINE_COUNT = 20
_LINE_SUFFIX_LENGTH = 2000
_NUMBER_SEPARATOR_PATTERN = re.compile(r'(?<=[\d"%])[\t;, ](?="?[\d.])')
_MARKDOWN_DELIMITER_ROW_PATTERN = re.compile(r"[: ]*---[-: ]*")
_EOF_SENTINEL = "\x1eEOF"


def _parse_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Return the line number and the fields of each row in `lines`, except a Markdown table's delimiter row.

    `separator` delimits the fields.
    """
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (
        (reader.line_num, row)
        for row in reader
        if separator != "|" or not _MARKDOWN_DELIMITER_ROW_PATTERN.fullmatch("".join(row))
    )


def _is_space_separated(line: str) -> bool:
    """Return whether `line` has space-separated fields, as R's write.table writes them."""
    # Names contain spaces too, so only quoted fields or several numbers are evidence.
    return bool(
        re.match(r'"[^"]*" ["\d-]', line)
        or re.search(r"\S( +(-?\d\S*|NA|TRUE|FALSE)(?!\S)){2}", line[:_LINE_PREFIX_LENGTH])
    )


def _detect_separator(file_text: str) -> str:
    """Return the separator that gives the largest number of the first rows of `file_text` the same field count."""
    lines = io.StringIO(file_text[:_MAX_SAMPLE_LENGTH], newline=None)
    data_lines = (line for line in lines if line.strip() and not line.startswith("# "))
    sample_lines = list(islice(data_lines, _SAMPLE_LINE_COUNT))

    def score_separator(separator: str) -> int:
        width_counts = Counter(len(row) for _, row in _parse_rows(sample_lines, separator) if len(row) > 1)
        # Tabs rarely occur in names, so their field counts need not be consistent.
        return 2 * width_counts.total() if separator == "\t" else max(width_counts.values(), default=0)

    is_mostly_space_separated = 2 * sum(map(_is_space_separated, sample_lines)) > len(sample_lines)
    if is_mostly_space_separated and not any(separator in sample_lines[0] for separator in _SEPARATORS):
        return " "
    return max(_SEPARATORS, key=score_separator)


def _detect_matrix_separator(file_text: str) -> str:
    """Return the separator between the numbers of the abundance matrix that starts with `file_text`."""
    # Only line ends are sampled, because line starts contain lineages with their own separators. Neither detector can
    # replace the other: _detect_separator selects ";" for a CSV of "k__X;p__Y" lineages whose header has no corner
    # cell, and this function selects a space or "," for a table of text or of decimal commas with few numbers per row.
    line_suffixes = [line[-_LINE_SUFFIX_LENGTH:] for line in file_text.splitlines()[-_NUMERIC_SAMPLE_LINE_COUNT:]]
    separator_counts = Counter(chain.from_iterable(map(_NUMBER_SEPARATOR_PATTERN.findall, line_suffixes)))
    for separator in "\t;":
        if separator_counts[separator] >= max(2 * len(line_suffixes), 1):
            return separator
    for separator in ", ":
        if separator_counts[separator]:
            return separator
    return _detect_separator(file_text)


def _count_separators(chunk: bytes, separator: str) -> int:
    """Return the number of times that `separator` ends a cell in `chunk`. A run of spaces ends at most one."""
    byte_values = np.frombuffer(chunk, np.uint8)
    separator_mask = byte_values == ord(separator)
    if separator == " ":
        separator_mask[1:] &= byte_values[:-1] > ord(" ")
    return int(np.count_nonzero(separator_mask))


def parse_delimited_text(file_text: str, source_name: str) -> RawTable:
    """Return the table in `file_text`, named `source_name`. Excel's "sep=" line overrides separator detection."""
    csv.field_size_limit(MAX_FILE_BYTES)
    declaration = re.match(r'"?sep=(.)"?\s*[\r\n]', file_text)
    separator = declaration[1] if declaration and declaration[1] in _SEPARATORS else _detect_separator(file_text)
    chunk_starts = range(0, len(file_text), _COUNT_CHUNK_BYTES)
    chunks = (file_text[start : start + _COUNT_CHUNK_BYTES].encode(errors="replace") for start in chunk_starts)
    cell_count = sum(_count_separators(chunk, separator) for chunk in chunks)
    require_within_limit(f"cells in {source_name}", cell_count, MAX_CELLS)
    # An unclosed quote consumes the sentinel, which is how it is detected.
    lines = chain(io.StringIO(file_text.rstrip("\x1a") + "\n", newline=None), [_EOF_SENTINEL])
    numbered_rows = islice(_parse_rows(lines, separator), 1 if declaration else 0, None)
    raw_table = RawTable.from_numbered_rows(source_name, numbered_rows, separator)
    raw_table.text = file_text
    raw_table.line_numbers.pop()
    if raw_table.rows.pop() != [_EOF_SENTINEL]:
        last_line_number = max(raw_table.line_numbers, default=0)
        raise InputError(f"{source_name} has a quote that is never closed, after line {last_line_number}.")
    return raw_table


def _require_abundance_limits(stream: IO[bytes], separator: str, source_name: str) -> None:
    """Check the byte, line and cell counts of `stream` before parsing. Counting takes 1% of the time of parsing.

    `separator` delimits the cells. `source_name` identifies the input in messages.
    """
    stream.seek(0)
    line_count = 0
    cell_count = 0
    while chunk := stream.read(_COUNT_CHUNK_BYTES):
        byte_values = np.frombuffer(chunk, np.uint8)  # NumPy counts several times faster than `bytes.count`.
        line_count += max(int(np.count_nonzero(byte_values == ord(line_end))) for line_end in "\n\r")
        cell_count += _count_separators(chunk, separator)
        require_within_limit(f"unpacked bytes in {source_name}", stream.tell(), MAX_ABUNDANCE_BYTES)
        require_within_limit(f"rows in {source_name}", line_count, MAX_ROWS)
        require_within_limit(f"cells in {source_name}", cell_count, MAX_ABUNDANCE_CELLS)
    stream.seek(0)


def stream_rows(stream: IO[bytes], source_name: str) -> Iterator[tuple[int, list[str]]]:
    """Return an iterator over the line number and the fields of each row of the abundance matrix in `stream`.

    The matrix may be too large for a `RawTable`, so its encoding and separator are detected from its start.
    `source_name` identifies the file in error messages.
    """
    _, encoding = decode_bytes(stream.read(_STREAM_HEAD_SIZE), source_name, is_complete=False)
    stream.seek(0)
    text_stream = io.TextIOWrapper(stream, encoding, "replace", newline=None)
    leading_text = text_stream.read(_STREAM_HEAD_SIZE).lstrip("\ufeff") + text_stream.readline(MAX_FILE_BYTES)
    if "\x00" in leading_text:
        raise InputError(f"{source_name} is not a table in text, a workbook, a BIOM file or a QIIME 2 artifact.")
    csv.field_size_limit(MAX_FILE_BYTES)
    separator = _detect_matrix_separator(leading_text)
    text_stream.detach()
    _require_abundance_limits(stream, separator, source_name)
    text_stream = io.TextIOWrapper(stream, encoding, "replace", newline=None)
    first_line = text_stream.readline().lstrip("\ufeff")
    return _parse_rows(chain([first_line], text_stream), separator)

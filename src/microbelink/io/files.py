"""Reading of raw tables from delimited text, a JSON list, a workbook, or an archive or a directory of tables."""

import gzip
import hashlib
import io
import json
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path, PurePath
from typing import IO

import pandas as pd

from microbelink.io.delimited_text import parse_delimited_text
from microbelink.io.encodings import decode_text_file
from microbelink.io.raw_table import RawTable, clean_table, convert_frame_to_raw_table
from microbelink.io.workbooks import read_workbook_sheets
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.files import PathLike, get_file_name, register_input_file, split_sheet_name
from microbelink.utils.limits import (
    MAX_FILE_BYTES,
    MAX_ROWS,
    require_within_limit,
)
from microbelink.utils.logs import log_warning

STDIN_PATH = "-"
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".res")
_MAX_MEMBER_COUNT = 50
_READ_CHUNK_BYTES = 1 << 22


def _parse_json_records(file_text: str, source_name: str) -> RawTable:
    try:
        return convert_frame_to_raw_table(pd.DataFrame(json.loads(file_text), dtype=object), source_name)
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{source_name} is not a JSON list of objects ({error}).") from error


def _read_bounded_stream(stream: IO[bytes] | gzip.GzipFile, source_name: str) -> bytes:
    """Return the content of `stream`, or raise InputError as soon as it exceeds `MAX_FILE_BYTES`.

    `source_name` identifies the input in messages.
    """
    content = io.BytesIO()
    while chunk := stream.read(_READ_CHUNK_BYTES):
        content.write(chunk)
        require_within_limit(f"bytes in {source_name}", content.tell(), MAX_FILE_BYTES)
    return content.getvalue()


def _read_bytes(path: Path, source_name: str) -> bytes:
    try:
        if str(path) == STDIN_PATH:
            return _read_bounded_stream(sys.stdin.buffer, source_name)
        require_within_limit(f"bytes in {source_name}", path.stat().st_size, MAX_FILE_BYTES)
        register_input_file(path)
        with path.open("rb") as stream:
            return _read_bounded_stream(stream, source_name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _read_members(
    paths: Iterable[PurePath], read_member: Callable[[PurePath], bytes], source_name: str
) -> list[RawTable]:
    """Return the tables among the `paths` of an archive or a directory, and the text of its data package files.

    `read_member` returns the content of a path. `source_name` identifies the input in messages.
    """
    member_paths = sorted(
        path for path in paths if path.suffix.lower() in (*_TABLE_SUFFIXES, ".jsonl") or path.name == "datapackage.json"
    )
    require_within_limit(f"tables in {source_name}", len(member_paths), _MAX_MEMBER_COUNT)
    for member_name, member_count in Counter(path.name for path in member_paths).items():
        if member_count > 1:
            raise InputError(f"{source_name} contains several tables named {member_name!r}. Give one result at a time.")
    raw_tables = []
    for path in member_paths:
        table_name = f"{source_name}/{get_file_name(path)}"
        member_text = decode_text_file(read_member(path), table_name)
        if path.suffix.lower() in _TABLE_SUFFIXES:
            raw_table = parse_delimited_text(member_text, table_name)
        else:
            raw_table = RawTable(table_name, rows=[[""]], line_numbers=[1], row_widths=[1], text=member_text)
        raw_table.member_name = path.name
        raw_tables.append(raw_table)
    return raw_tables


def _read_directory(directory: Path, source_name: str) -> list[RawTable]:
    """Return the tables of the QIIME 2 result that was exported or extracted to `directory`.

    `source_name` identifies the input in messages.
    """
    paths = [path for pattern in ("*", "data/*", "*/data/*") for path in directory.glob(pattern) if path.is_file()]
    slice_paths = [path for path in paths if path.name.endswith(("_slice.csv", ".jsonl", "datapackage.json"))]
    if not slice_paths:
        raise InputError(f"{directory} is a directory that contains no slices of a QIIME 2 result. Give a file.")
    return _read_members(slice_paths, lambda path: _read_bytes(Path(path), source_name), source_name)


def _parse_file_content(content: bytes, source_name: str, sheet_name: str | None, max_rows: int) -> list[RawTable]:
    """Return the tables in `content`, whose format is detected from its first bytes.

    `sheet_name` selects one sheet of a workbook, and `max_rows` is the row limit of a text file. `source_name`
    identifies the input in messages.
    """
    try:
        if content.startswith(GZIP_MAGIC):
            content = _read_bounded_stream(gzip.GzipFile(fileobj=io.BytesIO(content)), source_name)
        if content.startswith(ZIP_MAGIC):
            archive = zipfile.ZipFile(io.BytesIO(content))
            unpacked_size = sum(member.file_size for member in archive.infolist())
            require_within_limit(f"unpacked bytes in {source_name}", unpacked_size, 2 * MAX_FILE_BYTES)
            is_workbook = bool({"[Content_Types].xml", "content.xml"} & set(archive.namelist()))
            if not is_workbook:
                paths = map(PurePath, archive.namelist())
                data_paths = [path for path in paths if not {"provenance", "__MACOSX"} & set(path.parts)]
                return _read_members(data_paths, lambda path: archive.read(path.as_posix()), source_name)
    except (OSError, EOFError, KeyError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{source_name} is not a readable xlsx workbook, zip or gzip file ({error}).") from error
    if content.startswith((ZIP_MAGIC, XLS_MAGIC)):
        return read_workbook_sheets(content, source_name, sheet_name)
    file_text = decode_text_file(content, source_name)
    if re.match(r'\s*(\[\s*[{\]]|\{\s*")', file_text):
        return [_parse_json_records(file_text, source_name)]
    if file_text.count("\n") > max_rows:
        non_empty_lines = islice(re.finditer(r"\w.*", file_text), max_rows + 1)
        require_within_limit(f"rows in {source_name}", sum(1 for _ in non_empty_lines), max_rows)
    return [parse_delimited_text(file_text, source_name)]


def get_display_name(file: PathLike) -> str:
    """Return the name that identifies `file` in messages."""
    path, _ = split_sheet_name(file)
    if str(path) == STDIN_PATH:
        return "standard input"
    return get_file_name(path) or get_file_name(path.resolve())


def read_text_file(file: PathLike) -> str:
    """Return the text of `file`, in any supported encoding and within the size limits."""
    name = get_display_name(file)
    return decode_text_file(_read_bytes(Path(file), name), name)


def read_raw_tables(file: PathLike, max_rows: int = MAX_ROWS) -> list[RawTable]:
    """Return the non-empty tables of a file or a directory.

    Args:
        file: A path. "book.xlsx[Sheet2]" selects one sheet, and "-" is standard input.
        max_rows: The maximum number of non-empty rows in a text file.
    """
    path, sheet_name = split_sheet_name(file)
    source_name = get_display_name(file)
    if path.is_dir() and str(path) != STDIN_PATH:
        raw_tables = _read_directory(path, source_name)
    else:
        content = _read_bytes(path, source_name)
        raw_tables = _parse_file_content(content, source_name, sheet_name, max_rows)
        digest = hashlib.sha256(content).hexdigest()
        for raw_table in raw_tables:
            raw_table.sha256 = digest
    non_empty_tables = [raw_table for raw_table in raw_tables if raw_table.rows]
    if not non_empty_tables:
        raise InputError(f"{source_name} is empty.")
    return non_empty_tables


def select_table(raw_tables: Iterable[RawTable], selected_table: RawTable) -> RawTable:
    """Return `selected_table`, and log a warning that lists the other `raw_tables`, if any."""
    other_names = format_list(raw_table.name for raw_table in raw_tables if raw_table is not selected_table)
    if other_names:
        log_warning(f"Read {selected_table.name}. To read another sheet, give it as the file: {other_names}.")
    return selected_table


def read_raw_table(file: PathLike, score_header: Callable[[list[str]], float] = len) -> RawTable:
    """Return the first table of `file` that has a header according to `score_header`, or else its first table."""
    raw_tables = read_raw_tables(file)
    tables_with_header = (raw_table for raw_table in raw_tables if raw_table.find_header(score_header) is not None)
    return select_table(raw_tables, next(tables_with_header, raw_tables[0]))


def read_clean_table(file: PathLike) -> pd.DataFrame:
    """Return the table in `file` with its first row as the header and with cleaned cells."""
    return clean_table(read_raw_table(file).to_frame(0))

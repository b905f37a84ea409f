"""Access to the ontology tables that are bundled with the package."""

import gzip
from bisect import bisect_left
from functools import cache
from pathlib import Path

TABLES_DIRECTORY = Path(__file__).with_name("tables")


def _read_content(file_name: str) -> bytes:
    content = (TABLES_DIRECTORY / file_name).read_bytes()
    return gzip.decompress(content) if file_name.endswith(".gz") else content


def read_bundled_rows(file_name: str) -> list[list[str]]:
    """Return the rows of the bundled tab-separated table `file_name`, without its comment lines."""
    return [line.split("\t") for line in _read_content(file_name).decode().splitlines() if line and line[0] != "#"]


@cache
def _load_lines(file_name: str) -> list[bytes]:
    return _read_content(file_name).splitlines()


def find_bundled_row(file_name: str, key: str) -> list[str] | None:
    """Return the row of the sorted table `file_name` whose first cell is `key`, or None.

    A binary search parses only that row, so a query does not pay for a dictionary of the whole table.
    """
    lines = _load_lines(file_name)
    prefix = f"{key}\t".encode()
    index = bisect_left(lines, prefix)
    return lines[index].decode().split("\t") if index < len(lines) and lines[index].startswith(prefix) else None

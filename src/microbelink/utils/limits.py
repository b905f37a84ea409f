"""Limits on the size of input, and the measurement of available memory."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from microbelink.utils.errors import InputError

MAX_FILE_BYTES = 250_000_000
MAX_ROWS = 2_000_000
MAX_CELLS = 50_000_000
MAX_ABUNDANCE_BYTES = 4_000_000_000
MAX_ABUNDANCE_CELLS = 500_000_000
MAX_DISEASES = 20_000
MAX_MICROBES = 100_000
MAX_PAIRS = 200_000_000
MAX_LISTED_TAXA = 200_000
MAX_SPLIT_ROWS = 50_000_000
MAX_SHEET_COLUMNS = 16_384  # the limit of the xlsx format
MAX_UPLOAD_BYTES = 1_000_000_000


class RowLimit(NamedTuple):
    """The maximum row count of an output format, which a query checks before it computes the rows.

    Attributes:
        output_name: The name of the format in messages.
        max_row_count: The largest valid row count.
        advice: A sentence that tells the user how to stay within the limit.
    """

    output_name: str
    max_row_count: int
    advice: str = "Use a subset or, for a ranking, a lower `top`."

    def require_row_count(self, row_count: int) -> None:
        """Raise an InputError if `row_count` exceeds `max_row_count`."""
        if row_count > self.max_row_count:
            raise InputError(
                f"Too many rows for {self.output_name} ({row_count:,}): the limit is {self.max_row_count:,}. "
                f"{self.advice}"
            )


REPORT_ROW_LIMIT = RowLimit("a report", 50_000)
NETWORK_ROW_LIMIT = RowLimit("a network", 50_000)
EXPLORER_ROW_LIMIT = RowLimit("an explorer", 1_000_000)
SHEET_ROW_LIMIT = RowLimit("an xlsx sheet", 1_048_575, "Use TSV or CSV.")  # the format's limit, without the header


def require_within_limit(description: str, item_count: int, limit: int) -> None:
    """Raise an InputError if `item_count` exceeds `limit`. `description` is a plural noun for the counted items."""
    if item_count > limit:
        raise InputError(f"Too many {description}: the limit is {limit:,}. Use a subset, or split the input.")


def require_sheet_columns(column_count: int) -> None:
    """Raise an InputError if an xlsx sheet cannot hold `column_count` columns."""
    if column_count > MAX_SHEET_COLUMNS:
        raise InputError(
            f"Too many columns for an xlsx sheet ({column_count:,}): the limit is {MAX_SHEET_COLUMNS:,}. "
            "Use TSV or CSV."
        )


def require_network_size(disease_count: int, microbe_count: int) -> None:
    """Raise an InputError if `disease_count`, `microbe_count` or their product exceeds its limit."""
    require_within_limit(f"distinct disease names ({disease_count:,})", disease_count, MAX_DISEASES)
    require_within_limit(f"distinct microbe names ({microbe_count:,})", microbe_count, MAX_MICROBES)
    require_within_limit(
        f"possible pairs ({disease_count:,} x {microbe_count:,})", disease_count * microbe_count, MAX_PAIRS
    )


def get_available_memory() -> int:
    """Return the available memory in bytes, within any limit on this process or its container."""
    import psutil

    process = psutil.Process()
    available_bytes = psutil.virtual_memory().available
    if sys.platform == "linux":
        address_space_limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space_limit > 0:
            available_bytes = min(available_bytes, address_space_limit - process.memory_info().vms)
        with suppress(OSError, ValueError):
            cgroup_path = Path("/proc/self/cgroup").read_text().rsplit(":", 1)[-1].strip()
            cgroup_limit = int(Path(f"/sys/fs/cgroup{cgroup_path}/memory.max").read_text())
            available_bytes = min(available_bytes, cgroup_limit - process.memory_info().rss)
    return max(0, available_bytes)

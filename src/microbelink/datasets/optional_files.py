"""Tables derived from pinned files that a query can do without."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any

from microbelink.datasets.downloads import PINNED_FILES, fetch_file, get_download_address, is_cached
from microbelink.utils.cache import get_cache_entry_path, get_or_compute
from microbelink.utils.errors import InputError

_RETRY_INTERVAL_SECONDS = 3600
_value_by_entry_path: dict[Path, Any] = {}
"""The values that this process has loaded. One report uses each several times."""


class DownloadPolicy(Enum):
    """Whether to download a file that is not in the cache."""

    NEVER = auto()
    UNLESS_RECENTLY_FAILED = auto()
    ALWAYS = auto()


def fetch_optional_files(file_names: Sequence[str], policy: DownloadPolicy) -> None:
    """Ensure that the cache has `file_names`. Raise InputError if a download fails, or if `policy` forbids it."""
    missing_names = [file_name for file_name in file_names if not is_cached(file_name)]
    if not missing_names:
        return
    # An offline query would otherwise wait for the connection timeout on every run.
    failure_marker_path = get_cache_entry_path("download-failure", os.environ.get("MICROBELINK_MIRROR"), ".txt")
    failure_time = failure_marker_path.stat().st_mtime if os.access(failure_marker_path, os.F_OK) else 0
    has_recently_failed = time.time() - failure_time < _RETRY_INTERVAL_SECONDS
    is_blocked = policy is DownloadPolicy.NEVER or (policy is not DownloadPolicy.ALWAYS and has_recently_failed)
    # Reading a mirror directory is no download.
    address = get_download_address(missing_names[0], PINNED_FILES[missing_names[0]].repository_path)
    if is_blocked and "://" in address:
        raise InputError(f"{missing_names[0]} is not in the cache.")
    try:
        for file_name in missing_names:
            fetch_file(file_name)
    except InputError:
        with suppress(OSError):
            failure_marker_path.parent.mkdir(parents=True, exist_ok=True)
            failure_marker_path.touch()
        raise


def load_derived_value(
    kind: str, file_names: Sequence[str], compute_value: Callable[[], Any], policy: DownloadPolicy
) -> Any:
    """Return the JSON value that `compute_value` derives from pinned files, from the cache if it is there.

    Callers must not mutate the value.

    Args:
        kind: The name of the cache entry.
        file_names: The pinned files that `compute_value` reads.
        compute_value: The function that derives the value.
        policy: Whether to download those of `file_names` that are not in the cache.

    Raises:
        InputError: If one of `file_names` is needed and unavailable.
    """

    def fetch_and_compute() -> Any:
        fetch_optional_files(file_names, policy)
        return compute_value()

    checksums = [PINNED_FILES[file_name].sha256 for file_name in file_names]
    path = get_cache_entry_path(kind, checksums)
    if path not in _value_by_entry_path:
        _value_by_entry_path[path] = get_or_compute(kind, checksums, fetch_and_compute)
    return _value_by_entry_path[path]

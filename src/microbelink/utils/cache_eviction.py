"""Eviction of derived cache entries, in a directory that several installations and processes may share.

The name of an entry contains the id of the installation that wrote it. A registration file gives the location of each
installation, so that any other can check whether it still exists. No lock is needed: entries are written atomically,
and a process that loses one recomputes it.
"""

import hashlib
import json
import os
import platform
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from microbelink.utils.files import write_text

MAX_UNUSED_SECONDS = 30 * 24 * 3600
MAX_TOTAL_BYTES = 1_000_000_000
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_INSTALLATION_ID_LENGTH = 16
# The entries of version 0.2 have no installation id.
_ENTRY_NAME_PATTERN = re.compile(r"[a-z-]+?(?:-(?P<installation_id>[0-9a-f]{16}))?-[0-9a-f]{24}\.(?:json|npz|txt)")
_TEMPORARY_FILE_GLOB = f".{'[0-9a-f]' * 32}.part"
_REGISTRATION_PREFIX = "installation-"
_REGISTRATION_GLOB = f"{_REGISTRATION_PREFIX}{'[0-9a-f]' * _INSTALLATION_ID_LENGTH}.json"


class _CacheEntry(NamedTuple):
    """A file of the cache. `installation_id` is None if its name has none."""

    last_used_time: float
    path: Path
    byte_count: int
    installation_id: str | None


def compute_installation_id(package_directory: Path) -> str:
    """Return a digest of the name, size and modification time of each file in `package_directory`.

    The version number is not enough, because the code of an editable installation changes within one version.
    """
    files = []
    for directory, subdirectory_names, file_names in os.walk(package_directory):
        subdirectory_names[:] = [name for name in subdirectory_names if name != "__pycache__"]
        for file_name in file_names:
            with suppress(OSError):
                status = Path(directory, file_name).stat()
                files.append((file_name, status.st_size, status.st_mtime_ns))
    return hashlib.sha256(repr(sorted(files)).encode()).hexdigest()[:_INSTALLATION_ID_LENGTH]


@cache
def get_installation_id() -> str:
    """Return the id of the installation that this process runs."""
    return compute_installation_id(_PACKAGE_DIRECTORY)


def register_installation(directory: Path) -> None:
    """Record the host and the location of this installation in the cache `directory`."""
    location = {"host": platform.node(), "package_directory": str(_PACKAGE_DIRECTORY)}
    write_text(directory / f"{_REGISTRATION_PREFIX}{get_installation_id()}.json", json.dumps(location))


def mark_used(path: Path) -> None:
    """Set the modification time of the entry at `path` to now. Many file systems do not record access times."""
    with suppress(OSError):
        os.utime(path)


def _is_uninstalled(registration_path: Path, installation_id: str) -> bool:
    """Return whether the installation `installation_id`, registered at `registration_path`, was replaced or removed.

    The result is False if that cannot be checked, as for an installation on another host or in another user's home.
    """
    if installation_id == get_installation_id():
        return False
    try:
        location = json.loads(registration_path.read_bytes())
        if location["host"] != platform.node():
            return False
        package_directory = Path(location["package_directory"])
    except (OSError, ValueError, KeyError, TypeError):
        return False
    try:
        os.scandir(package_directory).close()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return compute_installation_id(package_directory) != installation_id


def _list_entries(directory: Path) -> list[_CacheEntry]:
    """Return the entries in `directory`, the most recently used first. Files with other names are not entries."""
    entries = []
    for path in directory.iterdir():
        match = _ENTRY_NAME_PATTERN.fullmatch(path.name)
        if match is None:
            continue
        with suppress(OSError):
            status = path.stat()
            # Version 0.2 does not call `mark_used`.
            last_used_time = status.st_mtime if match["installation_id"] else max(status.st_mtime, status.st_atime)
            entries.append(_CacheEntry(last_used_time, path, status.st_size, match["installation_id"]))
    return sorted(entries, reverse=True)


def _delete_file(path: Path) -> None:
    """Delete `path`, unless another process has deleted it, has it open on Windows, or owns it."""
    with suppress(OSError):
        path.unlink()


def evict_entries(directory: Path) -> None:
    """Delete the entries in `directory` that no installation can use, that have expired, or that exceed its limit."""
    registration_paths = {
        path.stem.removeprefix(_REGISTRATION_PREFIX): path for path in directory.glob(_REGISTRATION_GLOB)
    }
    uninstalled_ids = {
        installation_id
        for installation_id, path in registration_paths.items()
        if _is_uninstalled(path, installation_id)
    }
    expiry_time = time.time() - MAX_UNUSED_SECONDS
    total_bytes = 0
    retained_ids = set()
    for entry in _list_entries(directory):
        is_usable = entry.installation_id not in uninstalled_ids and entry.last_used_time >= expiry_time
        total_bytes += entry.byte_count if is_usable else 0
        if is_usable and total_bytes <= MAX_TOTAL_BYTES:
            retained_ids.add(entry.installation_id)
        else:
            _delete_file(entry.path)
    for installation_id in registration_paths.keys() - retained_ids:
        _delete_file(registration_paths[installation_id])
    # A killed process leaves its temporary file, but a recent one may still be in use.
    for path in directory.glob(_TEMPORARY_FILE_GLOB):
        with suppress(OSError):
            if path.stat().st_mtime < expiry_time:
                path.unlink()

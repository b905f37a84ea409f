"""The disposable cache of derived results. Entries are JSON or numeric arrays, never pickles."""

import hashlib
import io
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from platformdirs import user_cache_path

from microbelink.utils.cache_eviction import evict_entries, get_installation_id, mark_used, register_installation
from microbelink.utils.errors import InputError
from microbelink.utils.files import open_atomic
from microbelink.utils.logs import log_warning

_KEY_DIGEST_LENGTH = 24


def get_cache_directory() -> Path:
    """Return the directory in MICROBELINK_CACHE, or else the platform's cache directory for the user."""
    return Path(os.environ.get("MICROBELINK_CACHE") or user_cache_path("microbelink")).expanduser()


def _compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def get_cache_entry_path(kind: str, key: object, suffix: str = ".json") -> Path:
    """Return the path of this installation's entry for `key`. Its name starts with `kind` and ends with `suffix`."""
    key_digest = _compute_digest(repr(key))[:_KEY_DIGEST_LENGTH]
    return get_cache_directory() / "derived" / f"{kind}-{get_installation_id()}-{key_digest}{suffix}"


def get_or_compute(kind: str, key: object, compute_value: Callable[[], Any]) -> Any:
    """Return the JSON value cached for `kind` and `key`, calling `compute_value` if it is missing or corrupt."""
    path = get_cache_entry_path(kind, key)
    with suppress(OSError, ValueError):
        checksum, serialized_value = path.read_text(encoding="utf-8").split("\n", 1)
        if checksum == _compute_digest(serialized_value):
            mark_used(path)
            return json.loads(serialized_value)
    serialized_value = json.dumps(compute_value())
    _write_entry(path, f"{_compute_digest(serialized_value)}\n{serialized_value}".encode())
    return json.loads(serialized_value)


def get_or_compute_arrays(kind: str, key: object, compute_arrays: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return the named arrays cached for `kind` and `key`, calling `compute_arrays` if they are missing or corrupt.

    The checksums of the NPZ archive detect corruption.
    """
    import numpy as np

    path = get_cache_entry_path(kind, key, ".npz")
    with suppress(OSError, ValueError, EOFError, BadZipFile, NotImplementedError), np.load(path) as archive:
        arrays = dict(archive)
        mark_used(path)
        return arrays
    arrays = compute_arrays()
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    _write_entry(path, buffer.getvalue())
    return arrays


def _write_entry(path: Path, content: bytes) -> None:
    """Write `content` to `path` and evict stale entries. A failure only logs a warning, as the cache is optional."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(path) as stream:
            stream.write(content)
        register_installation(path.parent)
        evict_entries(path.parent)
    except (OSError, InputError):
        log_warning(
            f"Cannot write to the cache at {get_cache_directory()}; set MICROBELINK_CACHE to a writable directory."
        )

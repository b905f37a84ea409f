"""Atomic writes, which preserve the old content on failure, and the registry of input files to protect."""

import filecmp
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from microbelink.utils.errors import InputError

PathLike = str | os.PathLike[str]
_UUID_GLOB = "[0-9a-f]" * 32
_SHEET_REFERENCE_PATTERN = re.compile(r"(?P<path>.+\.(?:xls[xmb]?|ods))\[(?P<sheet>.+)\]", re.IGNORECASE)
_TARGET_DIGEST_LENGTH = 16
_input_paths: set[Path] = set()


def split_sheet_name(file: PathLike) -> tuple[Path, str | None]:
    """Return the path in `file` and its sheet name, as in `book.xlsx[Sheet2]`, or None if it names no sheet."""
    match = _SHEET_REFERENCE_PATTERN.fullmatch(str(file))
    path = match["path"] if match else file
    sheet_name = match["sheet"] if match else None
    return Path(os.path.expanduser(path)), sheet_name  # noqa: PTH111


def replace_undecodable_bytes(text: str) -> str:
    """Return `text` with "?" for each byte of a file name or an argument that is invalid in the system's encoding."""
    return text.encode(errors="replace").decode()


def get_file_name(path: PathLike) -> str:
    """Return the last component of `path` as text that any output can hold."""
    return replace_undecodable_bytes(Path(path).name)


def register_input_file(path: Path) -> None:
    """Record `path` as an input of this process, for `is_input_file`."""
    _input_paths.add(path.resolve())


def is_input_file(path: Path) -> bool:
    """Return whether `path` is a registered input file, or a symbolic or hard link to one."""
    return path.is_file() and any(input_path.is_file() and path.samefile(input_path) for input_path in _input_paths)


@contextmanager
def open_atomic(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary stream to a temporary file, which replaces `path` only when the block succeeds."""
    target = Path(path)
    if target.is_char_device() or target.is_fifo():
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary_path.open("wb") as stream:
            yield stream
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def _build_exists_error(path: PathLike) -> InputError:
    return InputError(f"{path} already exists. Give a new or empty directory.")


def require_empty_directory(path: PathLike) -> None:
    """Raise an InputError unless `path` is missing, empty or left by an interrupted `create_directory_atomic`."""
    directory = Path(path)
    if not directory.exists():
        return
    if not directory.is_dir():
        raise _build_exists_error(path)
    was_publishing = any(directory.glob(f".{_UUID_GLOB}.ready"))
    if not was_publishing and not all(entry.match(f".{_UUID_GLOB}.part") for entry in directory.iterdir()):
        raise _build_exists_error(path)


def _publish_files(staging_directory: Path, target: Path) -> None:
    """Move the files of `staging_directory` into `target`. Existing files must be identical, and none is replaced."""
    names = sorted(file.relative_to(staging_directory) for file in staging_directory.rglob("*") if file.is_file())
    existing_names = {file_name for file_name in names if os.path.lexists(target / file_name)}
    if not all(
        filecmp.cmp(staging_directory / file_name, target / file_name, shallow=False) for file_name in existing_names
    ):
        raise _build_exists_error(target)
    # The suffix tells a rerun that the visible files come from an interrupted run.
    ready_directory = staging_directory.rename(target / f".{uuid.uuid4().hex}.ready")
    for file_name in names:
        if file_name not in existing_names:
            (target / file_name).parent.mkdir(parents=True, exist_ok=True)
            (ready_directory / file_name).rename(target / file_name)


@contextmanager
def create_directory_atomic(path: PathLike, *, is_rerun: bool = False) -> Iterator[Path]:
    """Yield a staging directory, whose files appear at `path` once all are written. No file is replaced.

    With `is_rerun`, `path` may already hold files. The staging directories of killed runs are removed on success.
    """
    if not is_rerun:
        require_empty_directory(path)
    target = Path(path).resolve()
    # Runs with other targets share the parent directory, so a sibling's name identifies its target.
    target_digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:_TARGET_DIGEST_LENGTH]
    sibling_prefix = f".{target_digest}-"
    if target.exists():
        # An empty directory may be the working directory or a mount point, so it is filled and not replaced.
        staging_directory = target / f".{uuid.uuid4().hex}.part"
    else:
        staging_directory = target.parent / f"{sibling_prefix}{uuid.uuid4().hex}.part"
    try:
        staging_directory.mkdir(parents=True)
        yield staging_directory
        if target.exists():
            _publish_files(staging_directory, target)
        else:
            staging_directory.rename(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
    stale_directories = [
        *target.glob(f".{_UUID_GLOB}.part"),
        *target.glob(f".{_UUID_GLOB}.ready"),
        *target.parent.glob(f"{sibling_prefix}{_UUID_GLOB}.part"),
    ]
    for directory in stale_directories:
        shutil.rmtree(directory, ignore_errors=True)


def write_text(path: PathLike, text: str) -> None:
    """Write `text` to `path` atomically, in UTF-8."""
    with open_atomic(path) as stream:
        stream.write(text.encode())


def compute_sha256(path: PathLike) -> str:
    """Return the hexadecimal SHA-256 digest of the file at `path`."""
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()

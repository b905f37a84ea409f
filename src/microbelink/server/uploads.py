"""The uploaded files, which are stored in the server's private directory until they are removed."""

import re
import secrets
import shutil
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from microbelink.server.problems import UPLOAD_DIRECTORY_PREFIX
from microbelink.utils.errors import InputError
from microbelink.utils.limits import MAX_UPLOAD_BYTES

MAX_UPLOAD_COUNT = 100
MAX_TOTAL_UPLOAD_BYTES = 4 * MAX_UPLOAD_BYTES
_MAX_NAME_BYTES = 200
_ID_BYTES = 6
_MIN_SHARED_KEY_COUNT = 4


@dataclass
class UploadedTable:
    """A file, or one sheet of a workbook, with its detected role.

    Attributes:
        name: The file's name, followed by any sheet's name in brackets.
        kind: A key of `FILE_PARAMETERS`, or "" if the content was not recognized.
        description: A summary of the content, or the error message if it is unusable.
        headers: The first headers, as suggestions for the column roles.
        keys: The normalized cells that may be sample or feature ids.
        has_metadata: Whether a table of abundances also has columns of sample metadata.
        id: The id in forms.
        related_table_ids: The ids of the tables that share samples or features with this one.
    """

    name: str
    kind: str
    description: str
    headers: list[str] = field(default_factory=list)
    keys: frozenset[str] = frozenset()
    has_metadata: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(_ID_BYTES))
    related_table_ids: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Return the fields that the page displays."""
        return {
            "id": self.id,
            "name": self.name,
            "kind": self.kind,
            "description": self.description,
            "headers": self.headers,
            "hasMetadata": self.has_metadata,
            "relatedTableIds": self.related_table_ids,
        }


@dataclass
class Upload:
    """An uploaded file with its `id`, `path` and `byte_count`. Its `tables` are empty until it is recognized."""

    id: str
    path: Path
    byte_count: int
    is_complete: bool = False
    tables: list[UploadedTable] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Return the fields that the page displays."""
        tables = [table.to_json() for table in self.tables]
        return {"id": self.id, "name": self.path.name, "byteCount": self.byte_count, "tables": tables}


def sanitize_file_name(file_name: str) -> str:
    """Return the last component of `file_name`, without control characters and truncated to `_MAX_NAME_BYTES`."""
    base_name = re.sub(r"[\x00-\x1f\x7f]", "", re.split(r"[/\\]", file_name)[-1])
    return base_name.encode(errors="replace")[-_MAX_NAME_BYTES:].decode(errors="ignore").strip(". ") or "upload"


class UploadStore:
    """The uploads in `directory`. Each has a subdirectory, so that messages can use its original name."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.uploads: dict[str, Upload] = {}

    @property
    def tables(self) -> list[UploadedTable]:
        """The tables of all recognized uploads."""
        return [table for upload in self.uploads.values() for table in upload.tables]

    def require_capacity(self, file_name: str, byte_count: int) -> None:
        """Raise an InputError if the file `file_name` of `byte_count` bytes would exceed a limit."""
        if byte_count > MAX_UPLOAD_BYTES:
            raise InputError(f"{file_name} is too large: the limit is {MAX_UPLOAD_BYTES / 1e9:g} GB per file.")
        total_byte_count = byte_count + sum(upload.byte_count for upload in self.uploads.values())
        if len(self.uploads) >= MAX_UPLOAD_COUNT or total_byte_count > MAX_TOTAL_UPLOAD_BYTES:
            raise InputError(
                f"{file_name} exceeds the workspace limit of {MAX_UPLOAD_COUNT} files and "
                f"{MAX_TOTAL_UPLOAD_BYTES / 1e9:g} GB. Remove a file first."
            )

    async def save_upload(self, file_name: str, byte_count: int, chunks: AsyncIterator[bytes]) -> Upload:
        """Write the `byte_count` bytes of `chunks` as `file_name`. An interrupted upload leaves no file."""
        upload_id = secrets.token_hex(_ID_BYTES)
        path = self._directory / f"{UPLOAD_DIRECTORY_PREFIX}{upload_id}" / sanitize_file_name(file_name)
        upload = self.uploads[upload_id] = Upload(upload_id, path, byte_count)
        try:
            path.parent.mkdir(0o700)
            with path.open("wb") as stream:
                async for chunk in chunks:
                    stream.write(chunk)
        except BaseException:
            self.remove_upload(upload_id)
            raise
        upload.is_complete = True
        return upload

    def set_tables(self, upload_id: str, tables: list[UploadedTable]) -> None:
        """Store the `tables` of the upload `upload_id`, and link each to those of other kinds that share its ids."""
        self.uploads[upload_id].tables = tables
        for table in tables:
            for other_table in self.tables:
                is_linked = other_table.kind == table.kind or other_table.id in table.related_table_ids
                if not is_linked and len(table.keys & other_table.keys) >= _MIN_SHARED_KEY_COUNT:
                    table.related_table_ids.append(other_table.id)
                    other_table.related_table_ids.append(table.id)

    def remove_upload(self, upload_id: str) -> None:
        """Delete the upload `upload_id`, if it exists."""
        upload = self.uploads.pop(upload_id, None)
        if upload is not None:
            shutil.rmtree(upload.path.parent, ignore_errors=True)
            removed_ids = {table.id for table in upload.tables}
            for table in self.tables:
                table.related_table_ids = [
                    table_id for table_id in table.related_table_ids if table_id not in removed_ids
                ]

    def get_table_path(self, table_id: str) -> str:
        """Return the path of the table `table_id`, in the library's notation for a sheet."""
        for upload in self.uploads.values():
            for table in upload.tables:
                if table.id == table_id:
                    return f"{upload.path}{table.name.removeprefix(upload.path.name)}"
        raise InputError(
            f"The form's table {table_id!r} was not found, because its file was removed. Add the file again."
        )

"""Read an abundance matrix from a file or a DataFrame."""

import gzip
import io
import shutil
import sys
import tempfile
import zipfile
import zlib
from contextlib import ExitStack
from typing import IO, Any

import pandas as pd

from microbelink.io.abundance.biom import HDF5_MAGIC, read_biom
from microbelink.io.abundance.matrix import (
    AbundanceMatrix,
    NumberedRows,
    convert_frame_to_abundance_matrix,
    parse_abundance_rows,
)
from microbelink.io.delimited_text import stream_rows
from microbelink.io.files import (
    GZIP_MAGIC,
    STDIN_PATH,
    XLS_MAGIC,
    ZIP_MAGIC,
    get_display_name,
    read_raw_table,
)
from microbelink.io.raw_table import resize_row
from microbelink.utils.errors import InputError
from microbelink.utils.files import PathLike, register_input_file, split_sheet_name
from microbelink.utils.limits import MAX_ABUNDANCE_BYTES, MAX_FILE_BYTES, require_within_limit

_SIGNATURE_BYTES = 64
_BOM_AND_WHITESPACE = b"\xef\xbb\xbf \r\n"


def _peek_signature(stream: IO[bytes]) -> bytes:
    """Return the first bytes of `stream`, and rewind it."""
    signature = stream.read(_SIGNATURE_BYTES)
    stream.seek(0)
    return signature


def _open_content(file: PathLike, source_name: str, exit_stack: ExitStack) -> Any:
    """Return a seekable binary stream of `file`, unpacked from gzip or a QIIME 2 artifact. `exit_stack` closes it.

    `source_name` identifies the input in messages.
    """
    path = split_sheet_name(file)[0]
    stream: Any
    if str(path) == STDIN_PATH:
        stream = exit_stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(sys.stdin.buffer, stream)
    else:
        stream = exit_stack.enter_context(path.open("rb"))
    register_input_file(path)
    byte_count = stream.seek(0, io.SEEK_END)
    require_within_limit(f"bytes in {source_name}", byte_count, MAX_ABUNDANCE_BYTES)
    stream.seek(0)

    signature = _peek_signature(stream)
    if signature.startswith(GZIP_MAGIC):
        return gzip.GzipFile(fileobj=stream, mode="rb")
    if signature.startswith(ZIP_MAGIC):
        archive = zipfile.ZipFile(stream)
        for member in archive.infolist():
            if member.filename.endswith("/data/feature-table.biom"):
                require_within_limit(f"unpacked bytes in {source_name}", member.file_size, MAX_ABUNDANCE_BYTES)
                return io.BytesIO(archive.read(member))
        stream.seek(0)
    return stream


def _read_workbook_rows(file: PathLike) -> NumberedRows:
    """Return the rows of the workbook or archive `file`, each padded to its original width."""
    raw_table = read_raw_table(file)
    return zip(raw_table.line_numbers, map(resize_row, raw_table.rows, raw_table.row_widths), strict=True)


def read_abundance_matrix(source: PathLike | pd.DataFrame | AbundanceMatrix) -> AbundanceMatrix:
    """Return the abundances in `source`: a parsed matrix, a DataFrame, or a text, workbook, BIOM or QIIME 2 file."""
    if isinstance(source, AbundanceMatrix):
        return source
    if isinstance(source, pd.DataFrame):
        return convert_frame_to_abundance_matrix(source, "the abundances")
    source_name = get_display_name(source)
    try:
        with ExitStack() as exit_stack:
            stream = _open_content(source, source_name, exit_stack)
            signature = _peek_signature(stream)
            if signature.startswith((ZIP_MAGIC, XLS_MAGIC)):
                return parse_abundance_rows(_read_workbook_rows(source), source_name)
            if signature.startswith(HDF5_MAGIC):
                return read_biom(stream, source_name, is_hdf5=True)
            if signature.lstrip(_BOM_AND_WHITESPACE).startswith(b"{"):
                content = stream.read(MAX_FILE_BYTES + 1)
                require_within_limit(f"bytes in {source_name}", len(content), MAX_FILE_BYTES)
                return read_biom(io.BytesIO(content), source_name, is_hdf5=False)
            return parse_abundance_rows(stream_rows(stream, source_name), source_name)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {source_name}: {getattr(error, 'strerror', None) or error}.") from error

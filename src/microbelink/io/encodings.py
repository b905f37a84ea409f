"""Decoding of a text file's bytes."""

import codecs

from microbelink.utils.errors import InputError
from microbelink.utils.limits import (
    MAX_ROWS,
    require_within_limit,
)
from microbelink.utils.logs import log_warning

_DEFAULT_ENCODINGS = ("utf-8", "windows-1252")
# UTF-32 is first because its little-endian byte order mark starts with that of UTF-16.
_ENCODING_BY_BOM = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def decode_bytes(content: bytes, source_name: str, is_complete: bool = True) -> tuple[str, str]:
    """Return the text of `content` without a byte order mark, and its encoding.

    Unless `is_complete`, `content` is the start of the file `source_name`, and may end inside a character.
    """
    encodings = list(_DEFAULT_ENCODINGS)
    for bom, encoding in _ENCODING_BY_BOM.items():
        if content.startswith(bom):
            content = content.removeprefix(bom)
            encodings.insert(0, encoding)
            break
    # Strict decoding precedes statistical detection: even when restricted to these encodings, charset-normalizer 3.5
    # misread 3 of 405 test files, all valid UTF-8, and it decodes "↓" in a short table as Windows-1252.
    for encoding in encodings:
        try:
            return codecs.getincrementaldecoder(encoding)().decode(content, is_complete), encoding
        except UnicodeDecodeError:
            continue

    from charset_normalizer import from_bytes

    best_match = from_bytes(content).best()
    if best_match is not None:
        return str(best_match), best_match.encoding
    log_warning(f"{source_name} has bytes that are not valid {encodings[0]}. They were replaced with U+FFFD.")
    return content.decode(encodings[0], "replace"), encodings[0]


def decode_text_file(content: bytes, source_name: str) -> str:
    """Return the text of `content`, or raise InputError if it is binary or has too many lines.

    `source_name` identifies the input in messages.
    """
    require_within_limit(f"rows in {source_name}", max(content.count(b"\n"), content.count(b"\r")), MAX_ROWS)
    file_text, _ = decode_bytes(content, source_name)
    if "\x00" in file_text or file_text.startswith("%PDF"):
        raise InputError(
            f"{source_name} is not a workbook, nor text in UTF-8, UTF-16 or Windows-1252. Save it as CSV or xlsx."
        )
    return file_text

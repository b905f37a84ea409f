"""Text normalization, which gives one key to spellings that differ only in case, accents, spaces or punctuation."""

import re
import unicodedata
from functools import lru_cache

_NON_WORD_PATTERN = re.compile(r"[^\w\n]|_")
_INVISIBLE_CHARACTER_PATTERN = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b-\u200f\u2060\ufeff\ufffe\uffff\ud800-\udfff]"
)
_ASCII_WORD_TABLE = re.sub(_NON_WORD_PATTERN.pattern.encode(), b" ", bytes(range(256))).lower()
"""Lowercases letters and replaces punctuation by spaces, several times faster than `_NON_WORD_PATTERN` does."""
LABEL_CACHE_SIZE = 1 << 17
"""The size of a cache by label. A large input is processed in several passes, so it has to fit as a whole."""


def normalize_whitespace(label: str) -> str:
    """Return `label` in Unicode NFC, with single ASCII spaces and no invisible characters."""
    if not (label.isascii() and label.isprintable()):
        label = unicodedata.normalize("NFC", _INVISIBLE_CHARACTER_PATTERN.sub("", label))
    return " ".join(label.split())


def _simplify_characters(text: str) -> str:
    """Return `text` in lowercase, without accents, and with a space for each non-word character except a newline."""
    if text.isascii():
        return text.encode().translate(_ASCII_WORD_TABLE).decode()
    decomposed_text = unicodedata.normalize("NFKD", _INVISIBLE_CHARACTER_PATTERN.sub("", text))
    unaccented_text = "".join(character for character in decomposed_text if not unicodedata.combining(character))
    return _NON_WORD_PATTERN.sub(" ", unaccented_text.casefold())


def split_words(label: str) -> list[str]:
    """Return the lowercase words of `label`, without accents."""
    return _simplify_characters(label).split()


def normalize_lines(text: str) -> list[str]:
    """Return `normalize_key` of each line of `text`, several times faster than a call per line."""
    return [" ".join(line.split()) for line in _simplify_characters(text).split("\n")]


@lru_cache(maxsize=LABEL_CACHE_SIZE)
def normalize_key(label: str) -> str:
    """Return the lookup key of `label`: its lowercase, unaccented words, joined by single spaces."""
    return " ".join(split_words(label))

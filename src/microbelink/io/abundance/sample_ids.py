"""Match the sample labels of an abundance table to the sample ids of its metadata."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from microbelink.io.columns import tokenize_header

_COUNT_SUFFIX_PATTERN = re.compile(r"(?i)(num|lvl|counts?|reads)$")
_SEQUENCER_SUFFIX_PATTERN = re.compile(r"(?i)(_S\d+)?(_L\d{3})?_R[12]_001|\.(f(ast)?[aq]|[bs]am)(\.gz)?")
_MAX_SAMPLED_LABELS = 500
_MAX_ID_LENGTH = 100
_ID_WORDS = {"id", "sample", "sampleid", "samplename", "name", "run", "accession", "library"}
_ROW_NUMBER_WORDS = {"x", "unnamed", "index", "row", "no", "0", "1"}


class SampleIdMatch(NamedTuple):
    """The result of matching sample labels to ids.

    Attributes:
        indices: The index of each label among the ids, or -1.
        sample_mask: False for the additional columns of a sample, such as Bracken's fractions.
    """

    indices: np.ndarray
    sample_mask: np.ndarray

    @property
    def match_count(self) -> int:
        """The number of labels that match an id."""
        return int((self.indices >= 0).sum())


def is_id_header(header: str) -> bool:
    """Return whether `header` consists only of words for a sample id."""
    return bool(header) and tokenize_header(header) - {"x"} <= _ID_WORDS and header.casefold() != "x"


def are_row_numbers(header: str, labels: Sequence[str]) -> bool:
    """Return whether `labels` count from 0 or 1 under a generic `header`, as R and pandas write their row numbers."""
    if not tokenize_header(header) <= _ROW_NUMBER_WORDS:
        return False
    return any(list(labels) == list(map(str, range(start, start + len(labels)))) for start in (0, 1))


def _normalize_id(label: str) -> str:
    """Return `label` without the changes that R and Excel make to an id, and without sequencer file suffixes."""
    normalized_id = _SEQUENCER_SUFFIX_PATTERN.sub("", label.strip()).casefold()
    normalized_id = re.sub(r"^x(?=[\d.])", "", normalized_id)
    if re.fullmatch(r"\d{1,30}([.,]\d{1,30})?", normalized_id):
        numeric_id = Decimal(normalized_id.replace(",", "."))
        return f"{numeric_id.normalize():f}"
    normalized_id = re.sub(r"[\W_]", ".", normalized_id)
    return re.sub(r"^0+(?=\d)", "", normalized_id)


def _normalize_file_name(label: str) -> str:
    """Return the last path component of `label` as a normalized id."""
    return _normalize_id(re.split(r"[/\\]", label)[-1])


def _match_ids_with_suffix(labels: Sequence[str], ids: Sequence[str], normalize: Callable[[str], str]) -> SampleIdMatch:
    """Return the match of `labels` to `ids` after applying `normalize` and removing the most frequent label suffix.

    Profilers add one suffix to every id, and Bracken and Kraken write two columns per sample.
    """
    indices_by_key = {normalize(sample_id): index for index, sample_id in enumerate(ids) if sample_id}
    if len(indices_by_key) < len(set(ids) - {""}):  # Normalization has merged two ids.
        indices_by_key = {}
    keys = list(map(normalize, labels))
    sampled_keys = keys[:_MAX_SAMPLED_LABELS] + keys[_MAX_SAMPLED_LABELS:][-_MAX_SAMPLED_LABELS:]
    suffix_counts: Counter[str] = Counter()
    search_length = min(max(map(len, indices_by_key), default=0) + 1, _MAX_ID_LENGTH)
    for key in sampled_keys:
        id_lengths = [len(key), *(separator.start() for separator in re.finditer(r"[._ -]", key[:search_length]))]
        suffix_counts.update(key[length:] for length in id_lengths if key[:length] in indices_by_key)

    def score_suffix(suffix: str) -> tuple[int, bool, bool]:
        return suffix_counts[suffix], suffix == "", bool(_COUNT_SUFFIX_PATTERN.search(suffix))

    best_suffix = max(suffix_counts, key=score_suffix, default="")
    sample_mask = np.array([key.endswith(best_suffix) for key in keys], bool)
    indices = np.array([indices_by_key.get(key.removesuffix(best_suffix), -1) for key in keys], int)
    return SampleIdMatch(np.where(sample_mask, indices, -1), sample_mask)


def match_sample_ids(labels: Sequence[str], ids: Sequence[str]) -> SampleIdMatch:
    """Return the match of `labels` to `ids` that finds the most samples, with the least normalization among ties."""
    best_match = _match_ids_with_suffix(labels, ids, str.strip)
    for normalize in (_normalize_id, _normalize_file_name):
        if best_match.match_count >= min(len(labels), len(ids)):
            break
        match = _match_ids_with_suffix(labels, ids, normalize)
        if match.match_count > best_match.match_count:
            best_match = match
    return best_match

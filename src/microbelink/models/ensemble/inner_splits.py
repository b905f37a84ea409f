"""The inner cross-validation folds of the training data, on which the ensemble fits its weights."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.data.signatures import Signatures, build_signatures

HOLD_OUT_STRATEGIES = ("years", "studies", "pairs")
INNER_FOLD_COUNT = 10
_MIN_STUDY_COUNT = 100
_MIN_YEAR_COUNT = 4
_MIN_NAMED_STUDY_FRACTION = 0.5
# The rolling-origin splits, as fractions of the studies in chronological order.
_FIRST_ORIGIN = 0.4
_ORIGIN_STEP = 0.06
_FORECAST_HORIZON = 3 * _ORIGIN_STEP


class InnerFold(NamedTuple):
    """The training and the held-out signatures of one inner fold."""

    train: Signatures
    held_out: Signatures


def select_hold_out_strategy(data: Dataset) -> str:
    """Return the first of "years", "studies" and "pairs" for which `data` has enough studies and years."""
    studies = data.findings.get_text_column("study")
    named_mask = data.findings.named_study_mask
    if len(set(studies[named_mask])) < _MIN_STUDY_COUNT or named_mask.mean() < _MIN_NAMED_STUDY_FRACTION:
        return "pairs"
    dated_mask = named_mask & ~np.isnan(data.findings.years)
    year_count = len(np.unique(data.findings.years[dated_mask]))
    dated_study_count = len(set(studies[dated_mask]))
    return "years" if year_count >= _MIN_YEAR_COUNT and dated_study_count >= _MIN_STUDY_COUNT else "studies"


def _generate_pair_folds(data: Dataset, rng: np.random.Generator) -> Iterator[InnerFold]:
    pairs, pair_indices = np.unique(data.network.cell_indices, return_inverse=True)
    fold_indices = (rng.permutation(len(pairs)) % INNER_FOLD_COUNT)[pair_indices]
    for fold_index in range(min(INNER_FOLD_COUNT, len(pairs))):
        held_out_mask = fold_indices == fold_index
        yield InnerFold(build_signatures(data, ~held_out_mask), build_signatures(data, held_out_mask, by_study=False))


def _generate_study_folds(data: Dataset, rng: np.random.Generator, by_year: bool) -> Iterator[InnerFold]:
    """Yield folds that keep each study intact: rolling-origin folds if `by_year`, and otherwise random folds.

    The folds partition the studies of `data`. Random folds are drawn from `rng`.
    """
    signatures = build_signatures(data)
    if by_year:
        signatures = signatures.take(np.flatnonzero(~np.isnan(signatures.years)))
    _, first_indices, study_indices = np.unique(signatures.study_indices, return_index=True, return_inverse=True)
    study_count = len(first_indices)
    sort_keys = rng.random(study_count)
    if by_year:
        sort_keys += signatures.years[first_indices]
    study_ranks = np.argsort(np.argsort(sort_keys))
    quantiles = (study_ranks / max(study_count, 1))[study_indices]
    for fold_index in range(INNER_FOLD_COUNT):
        if by_year:
            origin = _FIRST_ORIGIN + _ORIGIN_STEP * fold_index
            train_mask = quantiles < origin
            held_out_mask = (quantiles >= origin) & (quantiles < origin + _FORECAST_HORIZON)
        else:
            held_out_mask = (quantiles * INNER_FOLD_COUNT).astype(int) == fold_index
            train_mask = ~held_out_mask
        yield InnerFold(signatures.take(np.flatnonzero(train_mask)), signatures.take(np.flatnonzero(held_out_mask)))


def generate_inner_folds(data: Dataset, hold_out: str, rng: np.random.Generator) -> Iterator[InnerFold]:
    """Return an iterator over the folds of `data` under the strategy `hold_out`, shuffled by `rng`."""
    if hold_out == "pairs":
        return _generate_pair_folds(data, rng)
    return _generate_study_folds(data, rng, by_year=hold_out == "years")

"""The rank of each held-out pair among the negatives, with ties counted separately."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from microbelink.evaluation.splits import Fold
from microbelink.models.base import drop_broadcast_copies
from microbelink.prediction.ranking import TIE_TOLERANCE

RANK_COUNT_NAMES = ("above", "tied", "rivals")
"""The column prefixes for the counts of higher-scoring, tied and all negatives."""
RANK_SCOPES = ("global", "disease", "global_warm", "disease_warm")
_RANK_COUNT_COLUMNS = [f"{count_name}_{scope}" for scope in RANK_SCOPES for count_name in RANK_COUNT_NAMES]
_COLD, _WARM = range(2)
_PACKED_COUNTS_KEY = "rank_counts"
"""The key of an array of targets by the cold and the warm negatives by the result of `NegativeCounter`."""

NegativeCounter = Callable[[np.ndarray], np.ndarray | list]
"""Maps a mask of negatives to the counts for each target: among all queries and then within its own query, the
negatives that exceed it, those that exceed or tie with it, and all negatives."""


def _compute_tie_bounds(target_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest score that ties with each of `target_scores`."""
    tolerances = TIE_TOLERANCE * abs(target_scores)
    return target_scores - tolerances, target_scores + tolerances


def _compare_scores(comparison: np.ufunc, scores: np.ndarray, bound: np.ndarray) -> np.ndarray:
    """Return the mask `comparison(scores, bound)`. If `scores` is a broadcast row or column, only that is compared."""
    distinct_scores = drop_broadcast_copies(scores)
    if distinct_scores is scores:
        return comparison(scores, bound)
    mask = np.empty(scores.shape, bool)
    mask[...] = comparison(distinct_scores, bound)
    return mask


def _build_single_target_counter(scores: np.ndarray, query_index: int, microbe_index: int) -> NegativeCounter:
    """Return a counter for the one target at (`query_index`, `microbe_index`) of `scores`, which sorts nothing."""
    lower_bound, upper_bound = _compute_tie_bounds(scores[query_index, microbe_index])
    above_mask = _compare_scores(np.greater, scores, upper_bound)
    above_or_tied_mask = _compare_scores(np.greater_equal, scores, lower_bound)

    def count_negatives(negative_mask: np.ndarray) -> list:
        masks = (above_mask & negative_mask, above_or_tied_mask & negative_mask, negative_mask)
        return [[list(map(np.count_nonzero, masks)), [np.count_nonzero(mask[query_index]) for mask in masks]]]

    return count_negatives


def build_negative_counter(scores: np.ndarray, target_indices: tuple[np.ndarray, np.ndarray]) -> NegativeCounter:
    """Return a counter of the `scores` that outrank the targets at `target_indices`, which are sorted by query.

    Each query's scores are sorted separately, and its counts for every distinct target score are summed over the
    queries. That is faster than sorting all scores, and needs no copy of them.
    """
    query_indices, microbe_indices = target_indices
    if len(query_indices) == 1:
        return _build_single_target_counter(scores, int(query_indices[0]), int(microbe_indices[0]))
    distinct_scores, distinct_indices = np.unique(scores[target_indices], return_inverse=True)
    lower_bounds, upper_bounds = _compute_tie_bounds(distinct_scores)
    query_starts = np.flatnonzero(np.diff(query_indices, prepend=-1)).tolist()
    other_query_mask = np.ones(len(scores), bool)
    other_query_mask[query_indices] = False

    def count_distinct(negative_scores: np.ndarray) -> np.ndarray:
        """Return the three counts among `negative_scores` for each distinct target score."""
        sorted_scores = negative_scores[negative_scores >= lower_bounds[0]]
        sorted_scores.sort()
        counts = np.zeros((3, len(distinct_scores)), int)
        counts[2] = len(negative_scores)
        # The targets above every negative keep their counts of 0, which makes a query with few negatives cheap.
        stop = lower_bounds.searchsorted(sorted_scores[-1], "right") if len(sorted_scores) else 0
        counts[0, :stop] = len(sorted_scores) - sorted_scores.searchsorted(upper_bounds[:stop], "right")
        counts[1, :stop] = len(sorted_scores) - sorted_scores.searchsorted(lower_bounds[:stop], "left")
        return counts

    def count_negatives(negative_mask: np.ndarray) -> np.ndarray:
        counts = np.empty((len(query_indices), 2, 3), int)
        global_counts = count_distinct(scores[other_query_mask][negative_mask[other_query_mask]])
        for start, stop in pairwise([*query_starts, len(query_indices)]):
            query_index = query_indices[start]
            query_counts = count_distinct(scores[query_index][negative_mask[query_index]])
            global_counts += query_counts
            counts[start:stop, 1] = query_counts[:, distinct_indices[start:stop]].T
        counts[:, 0] = global_counts[:, distinct_indices].T
        return counts

    return count_negatives


class FoldRanker:
    """A callable that ranks the held-out pairs of `fold` by any model's scores."""

    def __init__(self, fold: Fold) -> None:
        fold_input = fold.fold_input
        data = fold_input.network
        query_indices, microbe_indices = fold.target_indices
        disease_degrees, microbe_degrees = data.network.degrees
        warm_query_mask = disease_degrees[fold_input.disease_indices] > 0
        warm_microbe_mask = microbe_degrees > 0
        warm_target_mask = warm_query_mask[query_indices] & warm_microbe_mask[microbe_indices]

        self._target_indices = fold.target_indices
        self._metadata = {
            "disease": data.diseases.names[fold_input.disease_indices[query_indices]],
            "site": fold_input.sites[query_indices],
            "microbe": data.microbes.names[microbe_indices],
            "warm": warm_target_mask,
        }
        # The negatives are partitioned, so that each is counted once. Only a warm target needs the partition.
        if warm_query_mask.all() and warm_microbe_mask.all():
            self._negative_masks = {_WARM: fold.negative_mask}
        elif warm_target_mask.any():
            warm_negative_mask = fold.negative_mask & warm_microbe_mask
            warm_negative_mask[~warm_query_mask] = False
            self._negative_masks = {_COLD: fold.negative_mask ^ warm_negative_mask, _WARM: warm_negative_mask}
        else:
            self._negative_masks = {_COLD: fold.negative_mask}

    def __call__(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns that `build_rank_table` takes for `scores`, with one row per held-out pair."""
        target_scores = scores[self._target_indices]
        count_negatives = build_negative_counter(scores, self._target_indices)
        counts = np.zeros((len(target_scores), 2, 2, 3), int)
        for partition_index, negative_mask in self._negative_masks.items():
            counts[:, partition_index] = count_negatives(negative_mask)
        return {**self._metadata, "score": target_scores, _PACKED_COUNTS_KEY: counts}


def build_rank_table(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return `columns` as a table, in which any counts from a `FoldRanker` become ranks and one column per count."""
    columns = dict(columns)
    partition_counts = columns.pop(_PACKED_COUNTS_KEY, None)
    if partition_counts is None:
        return pd.DataFrame(columns)
    warm_counts = partition_counts[:, _WARM] * columns["warm"][:, None, None]
    counts = np.concatenate([partition_counts.sum(axis=1), warm_counts], axis=1)
    counts[..., 1] -= counts[..., 0]
    count_columns = dict(zip(_RANK_COUNT_COLUMNS, counts.reshape(len(counts), -1).T, strict=True))
    for scope in ("global", "disease"):
        columns[f"rank_{scope}"] = 1 + count_columns[f"above_{scope}"] + count_columns[f"tied_{scope}"] / 2
    return pd.DataFrame(columns | count_columns)

"""Metrics and curves from the per-pair ranks. Every metric is a mean over held-out pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.evaluation.ranks import RANK_COUNT_NAMES

STRATA = ("all", "warm", "cold")
METRICS = ("auc_global", "auc_disease", "aupr", "hits@10", "hits@20", "hits@50", "mrr")
PRIMARY_METRICS = ("auc_disease", "hits@20")


class MetricSet(NamedTuple):
    """The strata and metrics that a protocol reports."""

    strata: tuple[str, ...]
    metrics: tuple[str, ...]
    primary_metrics: tuple[str, ...]
    resampling_unit: str
    """The column whose groups the bootstrap resamples."""
    compute_values: Callable[[pd.DataFrame, str], pd.DataFrame]
    """Maps one model's rows and a stratum to a table of the values to average, the resampling unit and `repeat`."""


def select_stratum(ranks: pd.DataFrame, stratum: str) -> pd.DataFrame:
    """Return the rows of `ranks` in `stratum`, with rank counts that refer to that stratum's negatives."""
    if stratum == "cold":
        return ranks[~ranks["warm"]]
    if stratum != "warm":
        return ranks
    warm_ranks = ranks[ranks["warm"]]
    columns = [f"{count_name}_{scope}" for count_name in RANK_COUNT_NAMES for scope in ("global", "disease")]
    return warm_ranks.assign(**{column: warm_ranks[f"{column}_warm"] for column in columns})


def get_rank_counts(ranks: pd.DataFrame, scope: str) -> list[np.ndarray]:
    """Return the counts of higher-scoring, tied and all negatives in `scope`, for each pair in `ranks`."""
    return [ranks[f"{count_name}_{scope}"].to_numpy() for count_name in RANK_COUNT_NAMES]


def compute_hits_at_k(ranks: pd.DataFrame, k: float, scope: str = "disease") -> np.ndarray:
    """Return the probability that each pair in `ranks` is in the top `k` of `scope`, with ties broken at random."""
    above_counts, tied_counts, _ = get_rank_counts(ranks, scope)
    return np.clip((k - above_counts) / (tied_counts + 1), 0, 1)


def _compute_aucs(ranks: pd.DataFrame, scope: str) -> np.ndarray:
    """Return the fraction of the negatives in `scope` that each pair of `ranks` outranks. A tie counts as half."""
    above_counts, tied_counts, negative_counts = get_rank_counts(ranks, scope)
    return 1 - (above_counts + tied_counts / 2) / np.where(negative_counts > 0, negative_counts, np.nan)


def _compute_reciprocal_ranks(ranks: pd.DataFrame) -> np.ndarray:
    """Return the expected reciprocal rank of each pair of `ranks` within its disease, with ties broken at random."""
    above_counts, tied_counts, _ = get_rank_counts(ranks, "disease")
    worst_ranks = above_counts + tied_counts + 1
    harmonic_numbers = np.concatenate([[0], np.cumsum(1 / np.arange(1, worst_ranks.max(initial=1) + 1))])
    return (harmonic_numbers[worst_ranks] - harmonic_numbers[above_counts]) / (tied_counts + 1)


def compute_precisions(ranks: pd.DataFrame) -> np.ndarray:
    """Return the precision at each pair in `ranks`.

    The held-out pairs of a repeat are pooled, and ordered by the number of negatives that outrank them.
    """
    above_counts, tied_counts, _ = get_rank_counts(ranks, "global")
    false_positives = pd.Series(above_counts + tied_counts).groupby(ranks["repeat"].to_numpy())
    # Pairs that tie with negatives are retrieved together, at the end of their block of ties.
    true_positives = np.where(tied_counts > 0, false_positives.rank(method="max"), false_positives.rank(method="first"))
    return true_positives / (true_positives + above_counts + tied_counts)


def compute_pair_metrics(ranks: pd.DataFrame) -> pd.DataFrame:
    """Return the value of each of `METRICS` for each pair in `ranks`."""
    columns = {
        "auc_global": _compute_aucs(ranks, "global"),
        "auc_disease": _compute_aucs(ranks, "disease"),
        "aupr": compute_precisions(ranks),
        "hits@10": compute_hits_at_k(ranks, 10),
        "hits@20": compute_hits_at_k(ranks, 20),
        "hits@50": compute_hits_at_k(ranks, 50),
        "mrr": _compute_reciprocal_ranks(ranks),
    }
    return pd.DataFrame(columns, ranks.index)


def _compute_pair_metric_values(ranks: pd.DataFrame, stratum: str) -> pd.DataFrame:
    stratum_ranks = select_stratum(ranks, stratum)
    return compute_pair_metrics(stratum_ranks).join(stratum_ranks[["disease", "repeat"]])


PAIR_METRIC_SET = MetricSet(STRATA, METRICS, PRIMARY_METRICS, "disease", _compute_pair_metric_values)


def compute_roc_curve(ranks: pd.DataFrame, point_count: int = 401) -> pd.DataFrame:
    """Return the true positive rate of `ranks` at `point_count` evenly spaced false positive rates.

    A block of ties is interpolated linearly.
    """
    rank_counts = np.column_stack(get_rank_counts(ranks, "global"))
    distinct_counts, weights = np.unique(rank_counts, axis=0, return_counts=True)
    above_counts, tied_counts, negative_counts = distinct_counts.T
    false_positive_rates = np.linspace(0, 1, point_count)
    true_positive_rates = []
    for false_positive_rate in false_positive_rates:
        false_positives = false_positive_rate * negative_counts
        tie_fractions = np.clip((false_positives - above_counts) / np.maximum(tied_counts, 1), 0, 1)
        retrieved_fractions = np.where(tied_counts > 0, tie_fractions, false_positives >= above_counts)
        true_positive_rates.append(float(np.average(retrieved_fractions, weights=weights)))
    return pd.DataFrame(
        {"false_positive_rate": [0.0, *false_positive_rates], "true_positive_rate": [0.0, *true_positive_rates]}
    )

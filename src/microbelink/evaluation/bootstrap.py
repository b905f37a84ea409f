"""Bootstrap intervals over diseases or projects. Models share each resample, so their comparisons are paired."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.evaluation.metrics import MetricSet

RESAMPLE_COUNT = 2000
INTERVAL_PERCENTILES = (2.5, 97.5)
_INTERVAL_COLUMNS = [
    "model",
    "stratum",
    "n",
    "metric",
    "value",
    "sd",
    "low",
    "high",
    "against",
    "gain",
    "gain_low",
    "gain_high",
    "ratio",
    "ratio_low",
    "ratio_high",
]


class _MetricEstimates(NamedTuple):
    """The metrics of one model in one stratum."""

    sample_size: int
    means: pd.Series
    standard_deviations: pd.Series
    """The standard deviation of each metric's mean over the repeats."""
    bootstrap_means: np.ndarray
    """A matrix of resamples by metrics."""


@lru_cache(maxsize=1)
def _draw_group_counts(group_count: int, seed: int) -> np.ndarray:
    """Return how often each resample draws each of `group_count` groups. Every model gets the same draws of `seed`."""
    probabilities = np.full(group_count, 1 / group_count)
    return np.random.default_rng(seed).multinomial(group_count, probabilities, RESAMPLE_COUNT)


def compute_bootstrap_means(values: pd.DataFrame, groups: pd.Series, seed: int) -> np.ndarray:
    """Return the column means of `values`, one row per resample, with whole `groups` drawn with replacement.

    `seed` initializes the random number generator.
    """
    grouped_values = values.groupby(groups.to_numpy())
    group_sums = grouped_values.sum().to_numpy()
    group_sizes = grouped_values.count().to_numpy()
    group_count = len(group_sums)
    draw_counts = _draw_group_counts(group_count, seed)
    resample_sizes = draw_counts @ group_sizes
    return np.einsum("rg,gc->rc", draw_counts, group_sums) / np.where(resample_sizes > 0, resample_sizes, np.nan)


def compute_percentile_interval(samples: np.ndarray) -> tuple[float, float]:
    """Return the 95% percentile interval of the finite `samples`, or two NaNs if there are none."""
    finite_samples = samples[np.isfinite(samples)]
    if not len(finite_samples):
        return np.nan, np.nan
    lower_bound, upper_bound = np.percentile(finite_samples, INTERVAL_PERCENTILES)
    return float(lower_bound), float(upper_bound)


def _estimate_metrics(
    ranks: pd.DataFrame, stratum: str, seed: int, metric_set: MetricSet
) -> dict[str, _MetricEstimates]:
    """Return the estimates of `metric_set` for each model in `ranks` that has rows in `stratum`.

    `seed` initializes the bootstrap.
    """
    estimates = {}
    for model, model_ranks in ranks.groupby("model", sort=False):
        table = metric_set.compute_values(model_ranks, stratum)
        if not len(table):
            continue
        values = table[list(metric_set.metrics)]
        estimates[model] = _MetricEstimates(
            sample_size=int(values[metric_set.primary_metrics[-1]].count()),
            means=values.mean(),
            standard_deviations=values.groupby(table["repeat"]).mean().std(),
            bootstrap_means=compute_bootstrap_means(values, table[metric_set.resampling_unit], seed),
        )
    return estimates


def build_interval_table(
    ranks: pd.DataFrame, baselines: Collection[str], seed: int, metric_set: MetricSet
) -> pd.DataFrame:
    """Estimate each metric, and compare it with that of the best baseline.

    Args:
        ranks: The rows of every model, as returned by `compute_ranks`.
        baselines: The labels of the models to compare with. The best one is selected per stratum and metric.
        seed: The seed of the resamples.
        metric_set: The strata and metrics to report.

    Returns:
        One row per model, stratum and metric, with the value, its standard deviation over repeats, its interval, and
        its gain over and ratio to the best baseline.
    """
    rows = []
    for stratum in metric_set.strata:
        estimates = _estimate_metrics(ranks, stratum, seed, metric_set)
        for model, model_estimates in estimates.items():
            for metric_index, metric in enumerate(metric_set.metrics):
                value = model_estimates.means[metric]
                samples = model_estimates.bootstrap_means[:, metric_index]
                baseline_values = pd.Series({baseline: estimates[baseline].means[metric] for baseline in baselines})
                best_baseline = baseline_values.fillna(0).idxmax()
                baseline_value = estimates[best_baseline].means[metric]
                baseline_samples = estimates[best_baseline].bootstrap_means[:, metric_index]
                ratio_samples = samples / np.where(baseline_samples > 0, baseline_samples, np.nan)
                rows.append(
                    (
                        model,
                        stratum,
                        model_estimates.sample_size,
                        metric,
                        value,
                        model_estimates.standard_deviations[metric],
                        *compute_percentile_interval(samples),
                        best_baseline,
                        value - baseline_value,
                        *compute_percentile_interval(samples - baseline_samples),
                        value / baseline_value if baseline_value else np.nan,
                        *compute_percentile_interval(ratio_samples),
                    )
                )
    table = pd.DataFrame(rows, columns=_INTERVAL_COLUMNS)
    model_indices = pd.Index(ranks["model"].unique()).get_indexer(table["model"])
    return table.iloc[np.argsort(model_indices, kind="stable")].reset_index(drop=True)

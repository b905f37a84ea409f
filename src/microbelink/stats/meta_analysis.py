"""Random-effects meta-analysis of many groups of effects at once, with the Paule-Mandel estimator."""

from typing import NamedTuple

import numpy as np

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-9


class MetaAnalysisResult(NamedTuple):
    """The pooled estimates, with one value per group. A group with no study has NaN.

    Attributes:
        effect: The random-effects mean.
        standard_error: The standard error of `effect`.
        heterogeneity: I², from 0 to 1. It is NaN for a single study.
        between_study_variance: The Paule-Mandel estimate of τ².
    """

    effect: np.ndarray
    standard_error: np.ndarray
    heterogeneity: np.ndarray
    between_study_variance: np.ndarray


def pool_effects(
    groups: np.ndarray, effects: np.ndarray, standard_errors: np.ndarray, group_count: int
) -> MetaAnalysisResult:
    """Return the random-effects mean of `effects` within each group.

    Args:
        groups: The index of each effect's group, from 0 to `group_count` - 1.
        effects: One effect per study and group.
        standard_errors: The standard error of each effect.
        group_count: The length of the result's arrays.
    """

    def sum_values_by_group(values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values, group_count)

    def compute_weighted_fit(variance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights = 1 / (standard_errors**2 + variance[groups])
        mean = sum_values_by_group(weights * effects) / sum_values_by_group(weights)
        return weights, mean, (effects - mean[groups]) ** 2

    degrees_of_freedom = sum_values_by_group(np.ones(len(effects))) - 1
    variance = np.zeros(group_count)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights, mean, squared_residuals = compute_weighted_fit(variance)
        cochran_q = sum_values_by_group(weights * squared_residuals)
        heterogeneity = np.where(degrees_of_freedom > 0, np.maximum(1 - degrees_of_freedom / cochran_q, 0), np.nan)
        # Q is convex in the variance, so Newton's method approaches the root from below.
        for _ in range(_MAX_ITERATIONS):
            excess_q = np.where(
                degrees_of_freedom > 0, sum_values_by_group(weights * squared_residuals) - degrees_of_freedom, 0
            )
            if not (excess_q > _TOLERANCE).any():
                break
            variance += np.where(
                excess_q > _TOLERANCE, excess_q / sum_values_by_group(weights**2 * squared_residuals), 0
            )
            weights, mean, squared_residuals = compute_weighted_fit(variance)
        standard_error = np.where(degrees_of_freedom >= 0, sum_values_by_group(weights) ** -0.5, np.nan)
    return MetaAnalysisResult(mean, standard_error, heterogeneity, variance)

"""P values and intervals from statistics that were recomputed under a null hypothesis."""

from typing import NamedTuple

import numpy as np

from microbelink.stats.significance import NOMINAL_ALPHA, Z_95

PERMUTATION_COUNT = 999
_TIE_TOLERANCE = 1e-6


def compute_permutation_p_values(observed: np.ndarray | float, null: np.ndarray) -> np.ndarray:
    """Return the upper-tail P value of each `observed` statistic. `null` has the permutations on its first axis."""
    return (1 + (null >= observed - _TIE_TOLERANCE).sum(axis=0)) / (1 + len(null))


def compute_max_t_p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Return P values of `observed` against `null` that control the family-wise error (Westfall and Young's max-T)."""
    statistics = np.vstack([observed, null])
    standard_deviation = statistics.std(axis=0)
    # The median keeps a statistic that hardly varies from dominating the maximum.
    scale = np.where(standard_deviation > _TIE_TOLERANCE, standard_deviation + np.median(standard_deviation), np.inf)
    standardized_statistics = (statistics - statistics.mean(axis=0)) / scale
    adjusted_p_values = compute_permutation_p_values(
        standardized_statistics[0], standardized_statistics[1:].max(axis=1, keepdims=True)
    )
    return np.maximum(adjusted_p_values, compute_permutation_p_values(observed, null))


class SignTestResult(NamedTuple):
    """The 95% interval of a fraction of positive signs, and the two-sided P value against one half."""

    lower_bound: float
    upper_bound: float
    p_value: float


def _standardize_signs(signs: np.ndarray) -> np.ndarray:
    """Return the absolute z score of the sum of `signs` along the last axis."""
    return np.abs(signs.sum(axis=-1)) / np.sqrt(np.maximum(np.count_nonzero(signs, axis=-1), 1))


def run_sign_test(signs: np.ndarray, null_signs: np.ndarray) -> SignTestResult:
    """Return the test of correlated `signs` (1, -1, or 0 for none) against the rows of `null_signs`.

    The interval is Wilson's, for the number of independent signs that has the null's critical value.
    """
    null_statistics = _standardize_signs(null_signs)
    critical_value = np.quantile(null_statistics, 1 - NOMINAL_ALPHA, method="higher") + _TIE_TOLERANCE
    sign_count = np.count_nonzero(signs)
    # SciPy's Wilson interval takes whole counts only.
    z_squared_per_sign = max(critical_value, Z_95) ** 2 / sign_count
    fraction = (signs > 0).sum() / sign_count
    center = (fraction + z_squared_per_sign / 2) / (1 + z_squared_per_sign)
    margin = np.sqrt(z_squared_per_sign * fraction * (1 - fraction) + z_squared_per_sign**2 / 4) / (
        1 + z_squared_per_sign
    )
    p_value = compute_permutation_p_values(_standardize_signs(signs), null_statistics)
    return SignTestResult(float(max(center - margin, 0)), float(min(center + margin, 1)), float(p_value))

"""The adaptive, optionally weighted, false discovery rate."""

from typing import NamedTuple

import numpy as np

from microbelink.stats.power import compute_power

_STOREY_LAMBDA = 0.5
# Below this many null statistics, a tail count is too noisy and is extrapolated.
_MIN_TAIL_COUNT = 10
# Null statistics are in single precision, and one that equals the observed statistic must count.
_TIE_TOLERANCE = 1e-3
_BATCH_CELL_COUNT = 50_000
"""Batches that fit in the processor's cache are sorted in half the time of one large array."""
_WEIGHT_ALPHA = 0.0125
"""A typical P value at the boundary of the discoveries."""
_WEIGHT_EXPONENT = 1.5
_UNIFORM_WEIGHT_FRACTION = 0.1


class SignedTests(NamedTuple):
    """Two-sided P values with the signs of their effects. Permutations, if any, are on the first axis."""

    p_values: np.ndarray
    signs: np.ndarray


class DirectionalWeights(NamedTuple):
    """Weights of each test's two one-sided hypotheses. Their sum has a mean of 1 over the tests."""

    increase: np.ndarray
    decrease: np.ndarray

    def weight_p_values(self, tests: SignedTests) -> np.ndarray:
        """Return each one-sided P value of `tests`, divided by the weight of its direction."""
        return tests.p_values / 2 / np.where(tests.signs > 0, self.increase, self.decrease)


def compute_prior_weights(effect: np.ndarray, effect_variance: np.ndarray, information: float) -> DirectionalWeights:
    """Return weights that favor the discoveries that a prior predicts.

    Any weights control the false discovery rate, provided that they are independent of the group labels.

    Args:
        effect: The prior mean of each standardized effect.
        effect_variance: The prior variance of each standardized effect.
        information: The study's Fisher information, as from `compute_information`.
    """
    increase_weights = compute_power(effect, information, effect_variance, _WEIGHT_ALPHA) ** _WEIGHT_EXPONENT
    decrease_weights = compute_power(-effect, information, effect_variance, _WEIGHT_ALPHA) ** _WEIGHT_EXPONENT
    scale = (1 - _UNIFORM_WEIGHT_FRACTION) / (increase_weights + decrease_weights).mean()
    min_weight = _UNIFORM_WEIGHT_FRACTION / 2
    return DirectionalWeights(scale * increase_weights + min_weight, scale * decrease_weights + min_weight)


def _estimate_false_counts(cutoffs: np.ndarray, null_tests: SignedTests, weights: DirectionalWeights) -> np.ndarray:
    """Return the mean number per permutation of `null_tests`, under `weights`, at or below each of `cutoffs`."""
    permutation_count = len(null_tests.p_values)
    batch_size = max(1, _BATCH_CELL_COUNT // len(cutoffs))
    sorted_batches = []
    for start in range(0, permutation_count, batch_size):
        batch = SignedTests(*(values[start : start + batch_size] for values in null_tests))
        sorted_batches.append(np.sort(weights.weight_p_values(batch), axis=None))
    smallest_statistics = np.sort(np.concatenate([statistics[:_MIN_TAIL_COUNT] for statistics in sorted_batches]))
    tail_start = max(smallest_statistics[:_MIN_TAIL_COUNT][-1], np.finfo(float).tiny)
    limits = np.maximum(cutoffs, tail_start) * (1 + _TIE_TOLERANCE)
    counts = 1 + sum(statistics.searchsorted(limits, "right") for statistics in sorted_batches)
    return counts * np.minimum(cutoffs, tail_start) / tail_start / permutation_count


def compute_q_values(
    tests: SignedTests, null_tests: SignedTests | None = None, weights: DirectionalWeights | None = None
) -> np.ndarray:
    """Return the smallest false discovery rate at which each test is a discovery. It is never below the P value.

    This is the step-up procedure with Storey's estimate of the null fraction (Storey, Taylor and Siegmund 2004,
    doi:10.1111/j.1467-9868.2004.00439.x), and with weights as in Ramdas et al. 2019 (doi:10.1214/18-AOS1765).

    Args:
        tests: The observed tests.
        null_tests: The same tests under permutations. They give the number of false discoveries to expect, which
            for a rare taxon is far from what its P value implies. Without them, null P values are taken as uniform.
        weights: The weights of the hypotheses. They are equal by default.
    """
    test_count = len(tests.p_values)
    if weights is None:
        weights = DirectionalWeights(np.full(test_count, 0.5), np.full(test_count, 0.5))
    statistics = weights.weight_p_values(tests)
    order = statistics.argsort()
    if null_tests is None:
        false_counts = test_count * statistics[order]
        null_tail_probabilities = np.full(test_count, 1 - _STOREY_LAMBDA)
    else:
        false_counts = _estimate_false_counts(statistics[order], null_tests, weights)
        null_tail_probabilities = (null_tests.p_values > _STOREY_LAMBDA).mean(axis=0)

    total_weights = weights.increase + weights.decrease
    observed_tail_weight = total_weights.max() + total_weights @ (tests.p_values > _STOREY_LAMBDA)
    null_fraction = observed_tail_weight / max(total_weights @ null_tail_probabilities, observed_tail_weight)
    false_discovery_rates = null_fraction * false_counts / np.arange(1, test_count + 1)
    q_values = np.empty(test_count)
    q_values[order] = np.minimum.accumulate(false_discovery_rates[::-1])[::-1]
    return np.clip(q_values, tests.p_values, 1)

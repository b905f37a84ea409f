"""Correlations and cosines, against SciPy and zero_order_correlation formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cosine

from microbelink.stats.correlation import compute_cosines, compute_rank_correlations, convert_t_statistics


@given(st.integers(0, 10_000))
def test_partial_rank_correlation_matches_recursion_formula(seed):
    rng = np.random.default_rng(seed)
    covariate = rng.normal(size=40)
    predictor = covariate + rng.normal(size=40)
    response = np.maximum(predictor + covariate + rng.normal(size=40), 0)
    correlations = stats.spearmanr(np.column_stack([response, predictor, covariate])).statistic
    zero_order_correlation, response_covariate, predictor_covariate = correlations[np.triu_indices(3, 1)]
    scale = np.sqrt((1 - response_covariate**2) * (1 - predictor_covariate**2))
    expected = (zero_order_correlation - response_covariate * predictor_covariate) / scale

    adjusted = compute_rank_correlations(response[:, None], predictor, covariate[:, None])
    unadjusted = compute_rank_correlations(response[:, None], predictor, np.empty((40, 0)))

    assert np.tanh(adjusted.value) == pytest.approx([expected])
    assert adjusted.standard_error == pytest.approx([1 / 6])
    assert np.tanh(unadjusted.value) == pytest.approx([zero_order_correlation])


def test_t_statistic_converts_to_pearson_correlation():
    fit = stats.linregress(*np.random.default_rng(0).normal(size=(2, 30)))
    fisher_z = convert_t_statistics(np.array([fit.slope / fit.stderr]), np.array([30]))
    assert np.tanh(fisher_z.value) == pytest.approx([fit.rvalue])


def test_cosine_uses_only_covered_features():
    signature, reference = np.random.default_rng(0).normal(size=(2, 12))
    coverage = np.arange(12) < 7
    cosines = compute_cosines(signature[None], reference[:, None], coverage[:, None])
    assert cosines[0, 0] == pytest.approx(1 - cosine(signature[:7], reference[:7]))

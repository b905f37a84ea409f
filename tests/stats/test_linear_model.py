"""The group test compared with statsmodels, and LinDA and PERMANOVA compared with R."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from microbelink.stats.compositional import fit_linda
from microbelink.stats.linear_model import GroupModel
from microbelink.stats.permanova import compute_centroid_distances, run_permanova
from microbelink.stats.ranks import rank_columns
from tests.stats.fixed_cohort import METADATA, PROPORTIONS

IS_CASE = METADATA["group"].to_numpy()
COVARIATES = np.column_stack([METADATA["age"], METADATA["sex"] == "m"]).astype(float)
FAMILIES = METADATA["family"].to_numpy()


@given(st.integers(0, 10**6))
def test_sparse_ranks_match_scipy_up_to_constant_shift(seed):
    values = np.random.default_rng(seed).poisson([0.0, 0.1, 1, 30], (15, 4)).astype(float)
    shifts = rankdata(values, axis=0) - rank_columns(sparse.csc_array(values)).toarray()
    assert not np.ptp(shifts, axis=0).any()


@given(st.integers(0, 10**6), st.integers(0, 3), st.integers(1, 6))
def test_fit_matches_ordinary_least_squares(seed, covariate_count, block_count):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"y": rng.normal(size=30), "group": rng.permutation(30) % 2 * 1.0})
    table["block"] = np.arange(30) % block_count
    covariates = pd.DataFrame(rng.normal(size=(30, covariate_count))).add_prefix("x")
    expected = smf.ols(" + ".join(["y ~ group + C(block)", *covariates]), table.join(covariates)).fit()
    model = GroupModel(table["group"].to_numpy(bool), covariates.to_numpy(), table["block"].to_numpy())
    fit = model.fit(table[["y"]].to_numpy())
    assert (fit.coefficient[0], fit.p_value[0]) == pytest.approx((expected.params["group"], expected.pvalues["group"]))
    assert model.interpolate_p_values(fit.z) == pytest.approx(fit.p_value, rel=1e-3)


def test_null_z_matches_fit_of_labels_permuted_within_blocks():
    model = GroupModel(IS_CASE, blocks=FAMILIES)
    permuted_groups = model.permute_group(5, np.random.default_rng(0))
    null_standard_error = model.fit(PROPORTIONS).null_standard_error
    null_z = model.compute_null_z(sparse.csc_array(PROPORTIONS), null_standard_error, permuted_groups)
    for labels, z in zip(permuted_groups.T > 0, null_z, strict=True):
        assert (labels != IS_CASE).any() and np.bincount(FAMILIES, labels).tolist() == [2] * 6
        np.testing.assert_allclose(z, GroupModel(labels, blocks=FAMILIES).fit(PROPORTIONS).z, atol=1e-5)


def test_null_z_is_the_correlation_of_the_residuals_with_the_permuted_groups():
    rng = np.random.default_rng(0)
    covariate = rng.normal(size=(len(IS_CASE), 1))
    model = GroupModel(IS_CASE, covariate, FAMILIES)
    responses = 50 + 5 * covariate + FAMILIES[:, None] + rng.normal(size=(len(IS_CASE), 4))
    offset = rng.normal(size=len(IS_CASE))
    permuted_groups = model.permute_group(20, rng)
    nuisance = np.hstack([covariate, np.eye(FAMILIES.max() + 1)[FAMILIES]])
    residuals = responses - offset[:, None]
    residuals -= nuisance @ np.linalg.lstsq(nuisance, residuals)[0]
    correlations = permuted_groups.T @ residuals / np.linalg.norm(residuals, axis=0)
    null_standard_error = model.fit(responses, offset).null_standard_error
    null_z = model.compute_null_z(sparse.csc_array(responses), null_standard_error, permuted_groups, offset)
    np.testing.assert_allclose(null_z, correlations * np.sqrt(len(IS_CASE) - nuisance.shape[1]), atol=1e-5)


def test_null_p_values_of_linda_equal_its_tests_of_permuted_labels():
    model = GroupModel(IS_CASE)
    abundances = [sparse.csc_array(PROPORTIONS)]
    permuted_groups = model.permute_group(10, np.random.default_rng(0))
    _, p_values = fit_linda(abundances, model, permuted_groups)
    for labels, null_p_values in zip(permuted_groups.T > 0, p_values[1:], strict=True):
        np.testing.assert_allclose(null_p_values, fit_linda(abundances, GroupModel(labels))[1][0], rtol=1e-3)


def test_linda_matches_r():
    """Compare with MicrobiomeStat 1.4.

    The R call is linda(..., "~ group + age + family", feature.dat.type = "proportion", is.winsor = FALSE).
    """
    expected_fold_changes = [
        1.0242,
        -1.4836,
        -0.1457,
        -0.2575,
        -0.4543,
        0.369,
        0.7353,
        0.1808,
        0.5652,
        -0.0964,
        0.4454,
        0.0142,
    ]
    expected_p_values = [
        0.008753,
        0.0009072,
        0.6541,
        0.5047,
        0.3043,
        0.364,
        0.09135,
        0.7191,
        0.1773,
        0.7846,
        0.1302,
        0.9716,
    ]
    # R scales a numeric group to unit variance.
    result = fit_linda([sparse.csc_array(PROPORTIONS)], GroupModel(IS_CASE, COVARIATES[:, :1], FAMILIES))
    np.testing.assert_allclose(result[0][0] * IS_CASE.std(ddof=1), expected_fold_changes, atol=0.002)
    np.testing.assert_allclose(result[1][0], expected_p_values, rtol=0.02)


def test_permanova_and_dispersion_match_r():
    """Compare with vegan 2.7.5.

    The R calls are adonis2(d ~ group + age + sex + family, by = "margin") and betadisper with bias.adjust.
    """
    distances = squareform(pdist(PROPORTIONS, "braycurtis"))
    model = GroupModel(IS_CASE, COVARIATES, FAMILIES)
    result = run_permanova(distances, model, model.permute_group(9999, np.random.default_rng(0)))
    assert (result.pseudo_f, result.r_squared) == pytest.approx((6.12495, 0.16063341), rel=1e-5)
    assert result.p_value == pytest.approx(0.0036, abs=0.003)
    expected = [0.145173, 0.335323, 0.438301, 0.304499]
    np.testing.assert_allclose(compute_centroid_distances(distances, IS_CASE)[:4], expected, atol=1e-6)


def test_sparse_fit_with_offset_matches_dense_fit_of_the_difference():
    model = GroupModel(IS_CASE, COVARIATES, FAMILIES)
    offset = PROPORTIONS[:, :3].sum(axis=1)
    expected = model.fit(PROPORTIONS - offset[:, None])
    np.testing.assert_allclose(model.fit(sparse.csc_array(PROPORTIONS), offset), expected)


def test_large_response_that_the_design_explains_has_no_variance():
    responses = 1e6 * np.column_stack([np.ones(len(IS_CASE)), FAMILIES + 1, COVARIATES[:, 0]]) / 3
    fit = GroupModel(IS_CASE, COVARIATES, FAMILIES).fit(sparse.csc_array(responses))
    assert fit.null_standard_error.tolist() == [0, 0, 0]

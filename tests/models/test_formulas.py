"""Tests of the models against reference implementations and published values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import microbelink as ml
from microbelink.models.published.matrix_operations import solve_linear_system
from microbelink.models.published.prwhmda import PRWHMDA
from microbelink.models.published.wmghmda import WMGHMDA
from microbelink.models.registry import MODELS
from tests import oracles
from tests.helpers import make_dataset_from_matrix, make_random_matrix

SEEDS = st.integers(0, 10_000)
FRACTIONS = st.floats(0.05, 0.95)


@pytest.mark.parametrize(
    ("model_name", "settings", "expected_scores"),
    [
        ("wmghmda", {"alpha": 0, "beta": 0}, (0.00816953, 0.00465929, 0.0044783)),
        ("prwhmda", {}, (0.027578, 0, 0)),
        ("katzhmda", {}, (6.60308e-05, 2.93807e-05, 9.31024e-06)),
        ("lrlshmda", {}, (0.108366, 0.0651294, 0.0268273)),
        ("birwhmda", {}, (0.0178389, 0.00933899, 0.00317294)),
        ("ntshmda", {}, (0.000542486, 0.000131086, 0.000101722)),
        ("ngrhmda", {}, (0.284571, 0.14874, 0.143514)),
        ("bdsilp", {}, (0.082645, 0.0499256, 0.0360899)),
        ("rwrhmda", {}, (0.0163287, 0.0081953, 0.0076434)),
        ("pbhmda", {}, (1, 0, 0)),
        ("cmfhmda", {}, (0.202708, 0.0153344, 0.0164867)),
    ],
)
def test_scores_on_small_network_match_reference_values(model_name, settings, expected_scores):
    data = make_dataset_from_matrix([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]])
    scores = MODELS[model_name](**settings).score(data)
    np.testing.assert_allclose([scores[0, 2], scores[0, 3], scores[2, 1]], expected_scores, rtol=2e-5)


@given(SEEDS, FRACTIONS, FRACTIONS, FRACTIONS, FRACTIONS)
def test_prwhmda_matches_dense_random_walk(seed, lam, gamma, eta, xi):
    links = make_random_matrix(seed, density=0.2)
    scores = PRWHMDA(lam=lam, gamma=gamma, eta=eta, xi=xi).score(make_dataset_from_matrix(links))
    expected_scores = oracles.compute_prwhmda_scores(links, lam, gamma, eta, xi)
    np.testing.assert_allclose(scores, expected_scores, rtol=1e-10, atol=1e-16)


@given(SEEDS, FRACTIONS, FRACTIONS, FRACTIONS, FRACTIONS)
def test_wmghmda_matches_unpreconditioned_iteration(starter, seed, alpha, beta, mu, gamma):
    finding_mask = np.random.default_rng(seed).random(len(starter.network.disease_indices)) < 0.6
    data = starter.select_findings(finding_mask)
    disease_prior = ml.similarity_matrix(data, "diseases", "semantic").to_numpy()
    microbe_prior = ml.similarity_matrix(data, "microbes", "functional").to_numpy()
    settings = {"alpha": alpha, "beta": beta, "mu": mu, "gamma": gamma}
    expected_scores = oracles.compute_wmghmda_scores(data.matrix, disease_prior, microbe_prior, **settings)
    np.testing.assert_allclose(WMGHMDA(**settings).score(data), expected_scores, rtol=1e-8, atol=1e-13)


@given(SEEDS)
def test_wmghmda_without_priors_matches_oracle_in_factor_and_power_forms(seed):
    links = make_random_matrix(seed, (5, 30), 0.2)
    data = make_dataset_from_matrix(links)
    disease_prior = np.zeros((5, 5))
    microbe_prior = np.eye(30)

    expected_factor_scores = oracles.compute_wmghmda_scores(links, disease_prior, microbe_prior)
    np.testing.assert_allclose(WMGHMDA().score(data), expected_factor_scores, rtol=1e-8, atol=1e-13)

    expected_power_scores = oracles.compute_wmghmda_scores(links, disease_prior, microbe_prior, iteration_count=2)
    np.testing.assert_allclose(WMGHMDA(dual_path="power", steps=2).score(data), expected_power_scores, rtol=1e-6)


@pytest.mark.parametrize("tolerance", [1e-4, 3e-9, 1e-12])
@pytest.mark.parametrize("beta", [0, 1e-320, 0.7, 1])
def test_wmghmda_error_is_within_tolerance(starter, beta, tolerance):
    disease_prior = ml.similarity_matrix(starter, "diseases", "semantic").to_numpy()
    microbe_prior = ml.similarity_matrix(starter, "microbes", "functional").to_numpy()
    expected_scores = oracles.compute_wmghmda_scores(starter.matrix, disease_prior, microbe_prior, beta=beta)
    scores = WMGHMDA(beta=beta, tolerance=tolerance).score(starter)
    np.testing.assert_allclose(scores, expected_scores, rtol=2 * tolerance, atol=1e-15)


def test_wmghmda_scores_of_network_without_links_are_zero(starter):
    data = starter.select_findings(np.zeros(len(starter.network.disease_indices), bool))
    assert not WMGHMDA().score(data).any()


@given(SEEDS)
def test_linear_solver_matches_numpy_when_rows_must_be_pivoted(seed):
    rng = np.random.default_rng(seed)
    coefficients = rng.permutation(np.eye(6) + rng.random((6, 6)) / 10)
    right_hand_side = rng.random((6, 4))
    expected_solution = np.linalg.solve(coefficients, right_hand_side)
    np.testing.assert_allclose(solve_linear_system(coefficients, right_hand_side), expected_solution, atol=1e-14)


def test_singular_linear_system_raises_input_error():
    with pytest.raises(ml.InputError, match="singular"):
        solve_linear_system(np.ones((3, 3)), np.eye(3))


def test_wmghmda_scores_are_independent_of_block_size(starter, monkeypatch):
    single_block_scores = WMGHMDA().score(starter)
    monkeypatch.setattr("microbelink.models.published.metagraph_equation._BLOCK_CELL_COUNT", 30)
    monkeypatch.setattr("microbelink.models.published.metagraph_equation._MAX_COPY_CELL_COUNT", 0)
    np.testing.assert_allclose(WMGHMDA().score(starter), single_block_scores, rtol=1e-8)


@pytest.mark.parametrize("settings", [{"max_iterations": 2}, {"lambda1": 1, "lambda5": 1, "gamma": 1, "mu": 0.8}])
def test_wmghmda_nonconvergence_raises_convergence_error(starter, settings):
    with pytest.raises(ml.ConvergenceError, match="converge"):
        WMGHMDA(**settings).score(starter)


def test_pbhmda_matches_path_enumeration():
    disease_count = 4
    microbe_count = 6
    threshold = 0.5
    alpha = 2.26
    max_edge_count = 3
    links = make_random_matrix(3, (disease_count, microbe_count), 0.4)
    disease_kernel = oracles.compute_gaussian_kernel(links)
    microbe_kernel = oracles.compute_gaussian_kernel(links.T)
    disease_kernel[disease_kernel < threshold] = 0
    microbe_kernel[microbe_kernel < threshold] = 0
    edge_weights = np.block([[disease_kernel, links], [links.T, microbe_kernel]])
    path_sums = np.zeros((disease_count, disease_count + microbe_count))

    def accumulate_paths(path, weight):
        """Add `path`, whose edge weights multiply to `weight`, and all its simple extensions to `path_sums`."""
        edge_count = len(path) - 1
        last_index = path[-1]
        path_sums[path[0], last_index] += weight ** (alpha * edge_count)
        if edge_count == max_edge_count:
            return
        for next_index in set(np.flatnonzero(edge_weights[last_index])) - set(path):
            accumulate_paths([*path, next_index], weight * edge_weights[last_index, next_index])

    for disease_index in range(disease_count):
        accumulate_paths([disease_index], 1.0)
    scores = MODELS["pbhmda"]().score(make_dataset_from_matrix(links))
    np.testing.assert_allclose(scores, path_sums[:, disease_count:], atol=1e-12)


def test_site_popularity_counts_each_study_once():
    rows = [
        ("Asthma", "Dorea", "gut", 1),
        ("Obesity", "Dorea", "gut", 1),
        ("Obesity", "Blautia", "gut", 2),
        ("Asthma", "Rothia", "oral", 3),
    ]
    data = ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "site", "pmid"]))
    scores = ml.fit(data, "site-popularity", smoothing=1).scores("stool").loc["Asthma"]
    expected_scores = {"Dorea": (1 + 1 / 3) / 3, "Blautia": (1 + 1 / 3) / 3, "Rothia": (1 / 3) / 3}
    assert scores.to_dict() == pytest.approx(expected_scores)


def test_predictions_match_published_case_studies(hmdad, find_external_file):
    case_studies = pd.read_csv(find_external_file("../checks/case-studies.tsv"), sep="\t")
    for disease, published_ranking in case_studies.query("paper == 'prwhmda'").groupby("disease"):
        predictions = ml.fit(hmdad, "prwhmda").predict(disease, top=10)
        assert predictions["microbe"].tolist() == published_ranking["microbe"].tolist()
        np.testing.assert_allclose(100 * predictions["score"], published_ranking["score_percent"], atol=0.01)

    wmghmda_rankings = case_studies.query("paper == 'wmghmda'").groupby("disease")
    for (disease, published_ranking), min_overlap_count in zip(wmghmda_rankings, (30, 38), strict=True):
        predictions = ml.fit(hmdad, "wmghmda").predict(disease, top=50)
        assert predictions["microbe"].isin(published_ranking["microbe"]).sum() >= min_overlap_count

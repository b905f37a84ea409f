"""Tests of the contract that every model in the registry must satisfy."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from microbelink.evaluation.fold_input import compute_link_scores
from microbelink.evaluation.splits import StudySplit, TimeSplit
from microbelink.models.registry import MODELS
from tests.helpers import make_dataset_from_matrix, make_findings, make_random_matrix

SEEDED_MODEL_NAMES = [name for name, model in MODELS.items() if any(field.name == "seed" for field in fields(model))]


@pytest.fixture(params=MODELS)
def model_name(request):
    return request.param


def compute_scores(model_name, data):
    return MODELS[model_name]().fit(data).compute_scores(np.arange(data.shape[0]), None)


def compute_score_table(model_name, data):
    return pd.DataFrame(compute_scores(model_name, data), data.diseases.names, data.microbes.names)


def compute_fold_score_table(model_name, data, protocol):
    split = StudySplit(np.flatnonzero(data.tables.studies.pmid >= 1016)) if protocol == "study" else TimeSplit(2018)
    fold_input = split.build_fold(data).fold_input
    scores = compute_link_scores(MODELS[model_name](), fold_input)
    query_labels = [fold_input.network.diseases.names[fold_input.disease_indices], fold_input.sites]
    return pd.DataFrame(scores, query_labels, fold_input.network.microbes.names)


@pytest.mark.parametrize(
    "matrix",
    [[[1]], [[0, 0], [0, 0]], [[1, 1], [1, 1]], [[1, 0, 0], [0, 0, 0]], [[1, 1, 0, 0]], [[1], [0], [1]], np.eye(3)],
)
def test_degenerate_network_has_finite_scores(model_name, matrix):
    scores = compute_scores(model_name, make_dataset_from_matrix(matrix))
    assert scores.shape == np.shape(matrix)
    assert np.isfinite(scores).all()


def test_fit_is_deterministic(model_name, small_dataset):
    np.testing.assert_array_equal(compute_scores(model_name, small_dataset), compute_scores(model_name, small_dataset))


def test_scores_are_invariant_to_record_order(model_name, small_dataset):
    shuffled_data = ml.load(make_findings().sample(frac=1, random_state=0))
    expected = compute_scores(model_name, small_dataset)
    np.testing.assert_allclose(compute_scores(model_name, shuffled_data), expected, rtol=1e-9)


def test_scores_are_invariant_to_node_order_in_matrix_file(model_name, tmp_path):
    findings = make_findings()
    table = pd.crosstab(findings["disease"], findings["microbe"]).clip(upper=1)
    table.to_csv(tmp_path / "sorted.csv")
    table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1).to_csv(tmp_path / "shuffled.csv")
    sorted_data = ml.load(tmp_path / "sorted.csv")
    shuffled_data = ml.load(tmp_path / "shuffled.csv")
    assert sorted_data.shape == table.shape
    pd.testing.assert_frame_equal(
        compute_score_table(model_name, sorted_data), compute_score_table(model_name, shuffled_data), check_like=True
    )


@pytest.mark.parametrize("model_name", [name for name in MODELS if name not in SEEDED_MODEL_NAMES])
def test_unseeded_model_is_permutation_equivariant(model_name):
    rng = np.random.default_rng(0)
    matrix = make_random_matrix(0)
    permutation = np.ix_(rng.permutation(7), rng.permutation(12))
    np.testing.assert_allclose(
        compute_scores(model_name, make_dataset_from_matrix(matrix[permutation])),
        compute_scores(model_name, make_dataset_from_matrix(matrix))[permutation],
        rtol=1e-7,
        atol=1e-12,
    )


@pytest.mark.parametrize("model_name", SEEDED_MODEL_NAMES)
def test_seed_changes_scores(model_name):
    data = make_dataset_from_matrix(make_random_matrix(0))
    assert not np.array_equal(MODELS[model_name](seed=1).score(data), compute_scores(model_name, data))


@pytest.mark.parametrize("protocol", ["study", "time"])
def test_held_out_only_nodes_do_not_change_other_scores(model_name, protocol):
    findings = make_findings()
    new_pairs = [("Gout", "Akkermansia"), ("Gout", "Slackia"), ("Acne", "Roseburia"), ("Obesity", "Abiotrophia")]
    new_findings = pd.DataFrame(new_pairs, columns=["disease", "microbe"]).assign(site="feces", pmid=1023, year=2021)
    expected = compute_fold_score_table(model_name, ml.load(findings), protocol)
    extended_scores = compute_fold_score_table(model_name, ml.load(pd.concat([findings, new_findings])), protocol)
    assert len(extended_scores) == len(expected) + 2
    pd.testing.assert_frame_equal(
        extended_scores.loc[expected.index], expected, rtol=1e-12, atol=0, check_index_type=False
    )


def test_predict_and_explain_return_same_score(model_name, small_dataset):
    predictor = ml.fit(small_dataset, model_name)
    table = predictor.predict("obesity", top=3, rank="all")
    assert len(table) == 3
    assert not table["known"].any()
    assert table["score"].is_monotonic_decreasing
    assert predictor.explain("obesity", table["microbe"][0]).prediction["score"] == table["score"][0]


def test_invalid_parameter_raises_input_error(model_name):
    with pytest.raises(ml.InputError, match="Unknown parameter"):
        ml.fit("starter", model_name, undeclared_parameter=1)
    for field in fields(MODELS[model_name]):
        for value in (-1, "nan", "many"):
            with pytest.raises(ml.InputError, match=field.name):
                MODELS[model_name](**{field.name: value})

"""The splits, ranks and metrics of the evaluation protocols."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import microbelink as ml
from microbelink.evaluation.cohort_protocol import build_cohort_splits
from microbelink.evaluation.metrics import compute_roc_curve
from microbelink.evaluation.protocols import ProtocolConfig, select_default_protocol
from microbelink.evaluation.runner import compute_model_ranks
from microbelink.models.base import ChangePrediction, Scorer
from microbelink.models.registry import MODELS
from tests import oracles
from tests.helpers import GUT_TAXA, make_cohort_dataset, make_dataset_from_matrix, make_findings, make_random_matrix


class Discrete(ml.Model):
    """A model with fixed scores that take `level_count` distinct values, so that there are many ties."""

    level_count: int = ml.parameter(4, 1, 100)

    def score(self, data):
        return np.random.default_rng(0).integers(self.level_count, size=data.shape)


def compute_popularity_ranks(data, model="popularity", **options):
    """Evaluate `model` on `data`, and return the ranks of the popularity baseline."""
    return ml.evaluate(data, model, jobs=1, **options).ranks.query("model == 'popularity'")


@pytest.mark.parametrize(
    ("protocol", "held_out_axis"), [("loocv", None), ("kfold", None), ("new-disease", 0), ("new-microbe", 1)]
)
def test_each_pair_is_held_out_once_with_all_its_findings(small_dataset, protocol, held_out_axis):
    held_out_counts = np.zeros(small_dataset.shape)
    for split in ProtocolConfig(protocol).build_splits(small_dataset):
        fold = split.build_fold(small_dataset)
        held_out_counts[fold.target_indices] += 1
        assert not fold.training.matrix[fold.target_indices].any()
        assert fold.training.matrix.sum() + len(fold.target_indices[0]) == small_dataset.matrix.sum()
        assert not fold.training.import_log.label_resolutions
        if held_out_axis is not None:
            assert not fold.training.network.degrees[held_out_axis][fold.target_indices[held_out_axis]].any()
    np.testing.assert_array_equal(held_out_counts, small_dataset.matrix)


def test_time_protocol_selects_expected_targets_and_negatives():
    rows = [
        ("Asthma", "Dorea", "gut", 2017),
        ("Gout", "Blautia", "gut", 2018),
        ("Gout", "Rothia", "oral", 2018),
        ("Gout", "Neisseria", "oral", 2018),
        ("Asthma", "Blautia", "gut", 2019),
        ("Asthma", "Dorea", "gut", 2019),
        ("Asthma", "Alistipes", "gut", 2019),
        ("Asthma", "Rothia", "gut", None),
        ("Obesity", "Rothia", "oral", 2020),
    ]
    data = ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "site", "year"]))
    fold = ProtocolConfig("time", cutoff=2018).build_splits(data)[0].build_fold(data)
    assert "Alistipes" not in fold.training.microbes.names
    ranks = compute_popularity_ranks(data, protocol="time", cutoff=2018)
    assert ranks[["disease", "site", "microbe", "warm", "rivals_disease"]].to_numpy().tolist() == [
        ["Asthma", "gut", "Blautia", True, 2],
        ["Obesity", "oral", "Rothia", False, 3],
    ]


def compute_expected_metrics(scores, matrix, cell):
    """Return the metrics of the held-out pair `cell`, by direct comparison of `scores`."""
    row_index, column_index = cell
    negative_mask = matrix == 0
    global_above_count, global_tied_count = oracles.count_higher_and_tied_scores(scores, negative_mask, cell)
    above_count, tied_count = oracles.count_higher_and_tied_scores(
        scores[row_index], negative_mask[row_index], column_index
    )
    possible_ranks = np.arange(above_count + 1, above_count + tied_count + 2)
    retrieved_mask = scores >= scores[cell]
    return {
        "auc_global": 1 - (global_above_count + global_tied_count / 2) / negative_mask.sum(),
        "auc_disease": 1 - (possible_ranks.mean() - 1) / negative_mask[row_index].sum(),
        "hits@10": (possible_ranks <= 10).mean(),
        "mrr": (1 / possible_ranks).mean(),
        "aupr": retrieved_mask[matrix == 1].sum() / retrieved_mask.sum(),
    }


@given(st.integers(0, 1000))
def test_metrics_equal_brute_force_values(seed):
    matrix = make_random_matrix(seed, (4, 30), 0.15)
    data = make_dataset_from_matrix(matrix)
    result = ml.evaluate(data, Discrete, "kfold", folds=3, seed=seed, jobs=1)
    scores = Discrete().score(data)
    expected_rows = [
        compute_expected_metrics(scores, matrix, np.unravel_index(cell_index, matrix.shape))
        for split in ProtocolConfig("kfold", folds=3, seed=seed).build_splits(data)
        for cell_index in split.held_out_cells
    ]
    expected_means = pd.DataFrame(expected_rows).mean(skipna=False)
    summary_row = result.summary.iloc[0]
    np.testing.assert_allclose(summary_row[expected_means.index].astype(float), expected_means)
    curve = compute_roc_curve(result.ranks.query("model == 'discrete'"))
    area = np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"])
    assert area == pytest.approx(summary_row["auc_global"], abs=0.002)


def test_constant_model_has_auc_one_half_and_baseline_has_zero_gain_over_itself(small_dataset):
    result = ml.evaluate(small_dataset, Discrete(level_count=1), "kfold", repeats=3, jobs=1)
    constant_rows = result.summary.query("model == 'discrete'")
    assert (constant_rows[["auc_global", "auc_disease", "auc_disease_low", "auc_disease_high"]] == 0.5).all(axis=None)
    self_comparisons = result.intervals.query("model == against")
    assert (self_comparisons[["gain", "gain_low", "gain_high"]] == 0).all(axis=None)
    assert result.summary.query("model == 'popularity'")["auc_disease_sd"].iloc[0] > 0


def test_only_leaky_model_has_high_auc_on_random_network():
    data = make_dataset_from_matrix(make_random_matrix(0, (30, 80), 0.25))

    class FullCosineKernelModel(ml.Model):
        """A model that computes its kernel from the full data, as much published code does."""

        def score(self, training):
            return training.matrix @ oracles.compute_cosine_similarity(data.matrix.T)

    built_in_models = [model_name for model_name in MODELS if model_name != "site-popularity"]
    summary = ml.evaluate(data, [*built_in_models, FullCosineKernelModel], "kfold").summary
    assert summary.query("stratum == 'warm' and auc_disease > 0.55")["model"].tolist() == ["fullcosinekernelmodel"]


@pytest.mark.parametrize(
    ("axis", "method", "parameter"),
    [
        ("diseases", "gaussian", "disease_similarity"),
        ("microbes", "gaussian", "microbe_similarity"),
        ("microbes", "cosine", "microbe_similarity"),
    ],
)
def test_similarity_computed_from_test_pairs_raises_input_error(small_dataset, axis, method, parameter):
    kernel = ml.similarity_matrix(small_dataset, axis, method).round(3)
    with pytest.raises(ml.InputError, match=f"`{parameter}` .* leak"):
        ml.evaluate(ml.load(small_dataset.records, **{parameter: kernel}), "wmghmda")


def test_nan_score_raises_input_error(small_dataset):
    class NanScoreModel(ml.Model):
        def score(self, data):
            return np.full(data.shape, np.nan)

    with pytest.raises(ml.InputError, match="NaN"):
        ml.evaluate(small_dataset, NanScoreModel, jobs=1)


def test_study_protocol_selects_expected_targets_and_negatives():
    rows = [("Asthma", "Dorea", 1), ("Asthma", "Blautia", 1), ("Gout", "Blautia", 1), ("Gout", "Rothia", 1)]
    rows += [("Asthma", "Dorea", 2), ("Asthma", "Rothia", 2), ("Asthma", "Slackia", 2), ("Obesity", "Dorea", 2)]
    data = ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "pmid"]))
    ranks = compute_popularity_ranks(data, protocol="study")
    # Blautia and Slackia are each in one study, and both studies have Dorea in asthma.
    assert ranks[["disease", "microbe", "warm", "rivals_disease"]].to_numpy().tolist() == [
        ["Gout", "Rothia", False, 2],
        ["Asthma", "Rothia", True, 0],
        ["Obesity", "Dorea", False, 2],
    ]


def test_training_set_excludes_held_out_studies(atlas):
    records = atlas.records
    all_held_out_studies = []
    for split in ProtocolConfig("study").build_splits(atlas):
        training = split.build_fold(atlas).training
        held_out_studies = atlas.tables.studies.id[split.held_out_study_indices].tolist()
        expected_records = records[~records["study"].isin(held_out_studies)].reset_index(drop=True)
        pd.testing.assert_frame_equal(training.records, expected_records)
        assert set(training.studies["study"]) == set(expected_records["study"])
        assert all(degrees.all() for degrees in training.network.degrees)
        all_held_out_studies += held_out_studies
    assert sorted(all_held_out_studies) == sorted(set(records["study"]))


def test_study_folds_are_independent_of_row_order(small_dataset):
    shuffled_data = ml.load(make_findings().sample(frac=1, random_state=0))
    expected_ranks = ml.evaluate(small_dataset, "popularity", jobs=1).ranks
    pd.testing.assert_frame_equal(ml.evaluate(shuffled_data, "popularity", jobs=1).ranks, expected_ranks)


def test_default_protocol_depends_on_data(small_dataset, atlas):
    for data in (small_dataset, atlas, ml.load("disbiome")):
        assert select_default_protocol(data) == "study"
    for source in (make_findings(12), make_findings().drop(columns="pmid"), "hmdad", "disbiome-benchmark"):
        assert select_default_protocol(ml.load(source)) == "kfold"
    assert select_default_protocol(ml.load("cohorts")) == "cohort"
    assert ml.evaluate(small_dataset, "popularity").provenance["protocol"] == "study"
    assert ml.tune(small_dataset, generations=1).provenance["protocol"] == "study"


def test_study_protocol_without_study_ids_raises_input_error():
    with pytest.raises(ml.InputError, match="needs studies"):
        ml.evaluate(ml.load(make_findings().drop(columns="pmid")), protocol="study")


@pytest.mark.parametrize("model", ["ensemble", "wmghmda", "katzhmda"])
def test_nodes_unique_to_held_out_cohort_do_not_change_other_scores(model):
    def compute_held_out_scores(cohort_rows):
        data = ml.load([make_findings(), make_cohort_dataset(cohort_rows)])
        split = next(
            split
            for split in build_cohort_splits(data, fold_count=None, seed=0)
            if "s0" not in set(split.build_training_data(data).studies["study"])
        )
        return compute_model_ranks(data, MODELS[model](), [split]).set_index(["disease", "microbe"])["score"]

    rng = np.random.default_rng(0)
    rows = [
        (f"s{study_index}", disease, microbe, rng.uniform(0.3, 0.7))
        for study_index, disease in enumerate(["Obesity", "Asthma"] * 4)
        for microbe in GUT_TAXA
    ]
    new_node_rows = [
        ("s0", "Obesity", "Slackia", 0.7),
        ("s0", "Obesity", "Blautia obeum", 0.3),
        ("s0", "Gout", "Dorea", 0.3),
    ]
    original_scores = compute_held_out_scores(rows)
    extended_scores = compute_held_out_scores(rows + new_node_rows)
    assert len(extended_scores) == len(original_scores) + len(new_node_rows)
    pd.testing.assert_series_equal(extended_scores.loc[original_scores.index], original_scores, rtol=1e-12, atol=0)


def test_model_that_mutates_training_set_does_not_affect_baselines(small_dataset):
    class MutatingModel(ml.Model):
        def score(self, data):
            data.network.degrees[1][:] *= -1
            return data.matrix

    pd.testing.assert_frame_equal(
        compute_popularity_ranks(small_dataset, MutatingModel), compute_popularity_ranks(small_dataset, Discrete)
    )


def test_nan_cohort_prediction_raises_input_error():
    class NanScorer(Scorer):
        def predict_changes(self, disease_index, site, case_count, control_count):
            return ChangePrediction(*np.full((3, self.data.shape[1]), np.nan))

    class NanPredictionModel(ml.Model):
        uses_cohorts = True

        def fit(self, data):
            return NanScorer(self, data)

    with pytest.raises(ml.InputError, match="NaN"):
        ml.evaluate("cohorts", NanPredictionModel, folds=2, jobs=1)


def test_model_state_is_not_shared_between_folds(small_dataset):
    class Stateful(ml.Model):
        def __init__(self):
            self.cache = {}

        def score(self, data):
            self.last_data = data
            return self.cache.setdefault("links", data.matrix)

    ranks = ml.evaluate(small_dataset, Stateful, "kfold", jobs=1).ranks.query("model == 'stateful'")
    assert (ranks["score"] == 0).all()


def test_dataframe_scores_are_aligned_by_label(small_dataset):
    class DataFrameModel(ml.Model):
        last_row_index: int = 99

        def score(self, data):
            table = pd.DataFrame(data.matrix, data.diseases.names, data.microbes.names)
            return table.iloc[self.last_row_index :: -1, ::-1]

    np.testing.assert_array_equal(ml.fit(small_dataset, DataFrameModel).scores(), small_dataset.matrix)
    with pytest.raises(ml.InputError, match="no scores for Periodontitis"):
        ml.fit(small_dataset, DataFrameModel, last_row_index=6).scores()

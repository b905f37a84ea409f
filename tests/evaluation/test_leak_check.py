"""The leak checks of external models and score files."""

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from microbelink.evaluation import perturbations
from microbelink.evaluation.fold_input import compute_link_scores
from microbelink.evaluation.protocols import ProtocolConfig
from microbelink.models.base import ChangePrediction, Scorer
from microbelink.models.registry import MODELS
from microbelink.report.evaluation_page import build_evaluation_report
from microbelink.report.evaluation_text import format_evaluation
from tests import oracles
from tests.helpers import make_dataset_from_matrix, make_random_matrix


class Propagation(ml.Model):
    """A model that propagates links over the Gaussian kernels of the training set."""

    def compute_kernels(self, data):
        return oracles.compute_gaussian_kernel(data.matrix), oracles.compute_gaussian_kernel(data.matrix.T)

    def score(self, data):
        disease_kernel, microbe_kernel = self.compute_kernels(data)
        return disease_kernel @ data.matrix + data.matrix @ microbe_kernel


def make_full_kernel_model(full_data):
    """Return a `Propagation` class that uses the kernels of `full_data` for every training set."""
    disease_kernel = ml.similarity_matrix(full_data, "diseases", "gaussian")
    microbe_kernel = ml.similarity_matrix(full_data, "microbes", "gaussian")

    class FullKernelModel(Propagation):
        def compute_kernels(self, data):
            return (
                disease_kernel.loc[data.diseases.names, data.diseases.names].to_numpy(),
                microbe_kernel.loc[data.microbes.names, data.microbes.names].to_numpy(),
            )

    return FullKernelModel


def make_prefitted_model(full_data, model):
    """Return a model class that ignores its training set and returns the scores of `model` on `full_data`."""
    scores = ml.fit(full_data, model).scores()

    class Prefitted(ml.Model):
        def score(self, data):
            return scores.loc[data.diseases.names, data.microbes.names]

    return Prefitted


def get_failed_checks(evaluation):
    return evaluation.leak_checks.query("verdict == 'suspect'").groupby("model")["check"].agg(set).to_dict()


@pytest.mark.parametrize("source", ["hmdad", "disbiome-benchmark", "atlas"])
def test_full_data_kernel_is_flagged_in_models_and_score_files(atlas, tmp_path, source):
    data = ml.load(source)
    splits_directory = tmp_path / "splits"
    models_by_directory = {
        tmp_path / "valid_files": Propagation,
        tmp_path / "fullkernelmodel_files": make_full_kernel_model(data),
    }
    ml.write_splits(splits_directory, data, folds=3)
    for score_directory, model in models_by_directory.items():
        ml.write_scores(score_directory, splits_directory, model, data)
    models = list(models_by_directory.values())
    result = ml.evaluate(data, models, splits=splits_directory, scores=list(models_by_directory))
    assert get_failed_checks(result) == {
        "fullkernelmodel": {"kernel of the full data"},
        "fullkernelmodel_files": {"kernel of the full data"},
    }
    assert result.summary.groupby("model")["leak_check"].first().dropna().to_dict() == {
        "propagation": "passed",
        "valid_files": "passed",
        "fullkernelmodel": "suspect",
        "fullkernelmodel_files": "suspect",
    }


def test_full_data_kernel_is_flagged_after_normalization_or_factorization(hmdad):
    disease_kernel = oracles.compute_gaussian_kernel(hmdad.matrix)
    microbe_kernel = oracles.compute_gaussian_kernel(hmdad.matrix.T)

    class Projection(ml.Model):
        def score(self, data):
            links = data.matrix + 1e-30
            disease_projection = disease_kernel @ links / np.linalg.norm(links, axis=0)
            microbe_projection = links @ microbe_kernel / np.linalg.norm(links, axis=1)[:, None]
            kernel_norms = np.linalg.norm(disease_kernel, axis=1)[:, None] + np.linalg.norm(microbe_kernel, axis=0)
            return (disease_projection + microbe_projection) / kernel_norms

    class Factorization(MODELS["grnmfhmda"]):
        def _impute_links_and_build_graph(self, similarity, links):
            full_kernel = disease_kernel if len(links) == len(disease_kernel) else microbe_kernel
            return super()._impute_links_and_build_graph(full_kernel, links)

    failed_checks = get_failed_checks(ml.evaluate(hmdad, [Projection, Factorization]))
    assert "kernel of the full data" in failed_checks["projection"]
    assert "AUC lost by renaming" in failed_checks["factorization"]


@pytest.mark.parametrize("model", ["wmghmda", "site-popularity"])
def test_name_permutation_preserves_scores_of_id_based_model(small_dataset, model):
    fold_input = ProtocolConfig("study").build_splits(small_dataset)[0].build_fold(small_dataset).fold_input
    permuted_input, column_indices = perturbations.permute_node_names(fold_input, seed=0)
    permuted_scores = compute_link_scores(MODELS[model](), permuted_input)
    np.testing.assert_allclose(permuted_scores[:, column_indices], compute_link_scores(MODELS[model](), fold_input))
    original_records = fold_input.training.records
    permuted_records = permuted_input.training.records
    assert original_records["taxid"].equals(permuted_records["taxid"])
    assert (original_records["microbe"] != permuted_records["microbe"]).mean() > 0.5


def test_leak_free_model_is_not_flagged_under_new_microbe_protocol(hmdad):
    assert ml.evaluate(hmdad, Propagation, "new-microbe", folds=10).suspect_models == []


def test_leaky_model_is_flagged_under_loocv(hmdad):
    assert ml.evaluate(hmdad, make_full_kernel_model(hmdad), "loocv").suspect_models == ["fullkernelmodel"]


def test_score_files_of_single_node_folds_are_partly_checked(hmdad, tmp_path):
    ml.write_splits(tmp_path / "splits", hmdad, "new-disease")
    ml.write_scores(tmp_path / "external", tmp_path / "splits", "prwhmda", hmdad)
    result = ml.evaluate(hmdad, [], splits=tmp_path / "splits", scores=tmp_path / "external")
    assert result.summary["leak_check"][0] == "partly checked"


def test_full_data_scores_are_flagged_and_not_reported_as_best(hmdad, tmp_path, caplog):
    model = make_prefitted_model(hmdad, "wmghmda")
    ml.write_splits(tmp_path / "splits", hmdad)
    ml.write_scores(tmp_path / "external", tmp_path / "splits", model, hmdad)
    result = ml.evaluate(hmdad, [model, "prwhmda"], splits=tmp_path / "splits", scores=tmp_path / "external")
    failed_checks = get_failed_checks(result)
    expected_checks = {"hidden pairs like known links", "scores ignore the training set"}
    assert expected_checks <= failed_checks["external"]
    assert expected_checks | {"hidden pairs after a shuffle"} <= failed_checks["prefitted"]
    assert "external may have used the held-out data" in caplog.text
    assert "prwhmda ranks best" in build_evaluation_report(result).summary[0]
    assert "It cannot detect" in " ".join(format_evaluation(result).split())


def test_full_data_counts_are_flagged_despite_moderate_auc(atlas):
    data = ml.load("disbiome-benchmark")
    failed_checks = get_failed_checks(ml.evaluate(data, make_prefitted_model(data, "popularity")))["prefitted"]
    assert "scores ignore the training set" in failed_checks
    assert "hidden pairs like known links" not in failed_checks


def test_subclasses_of_built_in_models_are_not_flagged(hmdad):
    subclasses = [type(f"External{model_name}", (model,), {}) for model_name, model in MODELS.items()]
    result = ml.evaluate(hmdad, subclasses)
    assert result.leak_checks["model"].nunique() == len(MODELS)
    assert result.suspect_models == []


def test_leak_free_model_is_not_flagged_on_block_diagonal_network():
    block_matrix = np.kron(np.eye(6), np.ones((6, 15))) * make_random_matrix(0, (36, 90), 0.8)

    class CommonNeighbors(ml.Model):
        def score(self, data):
            return data.matrix @ data.matrix.T @ data.matrix

    result = ml.evaluate(make_dataset_from_matrix(block_matrix), CommonNeighbors, jobs=1)
    assert result.summary["auc_disease"][0] > 0.97
    assert result.suspect_models == []


def test_model_that_uses_held_out_cohorts_is_flagged():
    data = ml.load(["cohorts", "starter"])
    cohort_tests = data.observations.merge(data.contrasts.query("measured"), on="contrast")
    effects = cohort_tests.groupby(["n_cases", "n_controls", "microbe"])["effect"].mean() - 0.5

    class OracleScorer(Scorer):
        def predict_changes(self, disease_index, site, case_count, control_count):
            cohort_effects = effects[case_count, control_count].reindex(self.data.microbes.names, fill_value=0)
            values = cohort_effects.to_numpy()
            return ChangePrediction(abs(values), np.sign(values), abs(values))

    class Oracle(ml.Model):
        uses_cohorts = True

        def fit(self, data):
            return OracleScorer(self, data)

    leak_free_model = type("LeakFree", (MODELS["ensemble"],), {})
    result = ml.evaluate(data, [Oracle, leak_free_model], "cohort", folds=3, jobs=1)
    assert get_failed_checks(result) == {"oracle": {"hidden cohorts foreseen"}}


def test_shuffle_preserves_microbes_per_site_and_adds_no_held_out_pair(hmdad):
    def get_site_microbe_pairs(data):
        return set(pd.MultiIndex.from_frame(data.records[["site", "microbe"]].fillna("")))

    fold = ProtocolConfig("kfold").build_splits(hmdad)[0].build_fold(hmdad)
    original_data = fold.training
    shuffled_data = perturbations.shuffle_links(fold, seed=0).training
    assert not shuffled_data.matrix[fold.target_indices].any()
    shared_link_count = (shuffled_data.matrix * original_data.matrix).sum()
    assert shared_link_count < 0.6 * original_data.matrix.sum() < 0.75 * shuffled_data.matrix.sum()
    assert get_site_microbe_pairs(shuffled_data) <= get_site_microbe_pairs(original_data)


def test_built_in_models_are_not_checked(small_dataset):
    assert "leak_check" not in ml.evaluate(small_dataset, "prwhmda", jobs=1).summary


def test_leak_check_can_be_disabled(small_dataset):
    assert ml.evaluate(small_dataset, Propagation, leak_check=False, jobs=1).leak_checks.empty

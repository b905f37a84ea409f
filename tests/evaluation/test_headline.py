"""Tests of the conclusion that `evaluate` prints, of its strata and sites, and of its options for stored splits."""

import numpy as np
import pytest

import microbelink as ml
from microbelink.evaluation.cohort_protocol import build_cohort_splits
from microbelink.evidence_synthesis.grades import ESTABLISHED_GRADES
from microbelink.report.evaluation_text import format_evaluation
from tests.helpers import GUT_TAXA, ORAL_TAXA, make_cohort_dataset, make_findings, run_cli

PLUGIN_SOURCE = """
import microbelink as ml

class Degree(ml.Model):
    def score(self, data):
        return data.matrix.sum(axis=0) + 0 * data.matrix
"""


class UnlinkedNodes(ml.Model):
    """A model that only favours the microbes with no training link."""

    def score(self, data):
        return np.broadcast_to(data.matrix.sum(axis=0) == 0, data.shape)


def test_headline_gives_no_credit_for_favouring_unlinked_nodes(hmdad):
    evaluation = ml.evaluate(hmdad, UnlinkedNodes, leak_check=False, jobs=1)
    aucs = evaluation.summary.drop_duplicates("stratum").set_index("stratum")["auc_disease"]
    assert aucs["all"] > 0.65
    headline, summary, *_ = format_evaluation(evaluation).split("\n\n")
    assert "warm stratum" in headline
    assert "with an AUC of 0.500. That is worse than the best control" in " ".join(headline.split())
    assert "warm" in summary.splitlines()[2]


@pytest.mark.parametrize("protocol", ["new-disease", "new-microbe"])
def test_headline_names_no_model_without_warm_pairs(small_dataset, protocol):
    evaluation = ml.evaluate(small_dataset, UnlinkedNodes, protocol, leak_check=False, jobs=1)
    assert format_evaluation(evaluation).startswith("No model is named best")


def test_reference_gains_are_differences_from_published_methods(small_dataset):
    evaluation = ml.evaluate(small_dataset, "katzhmda", "kfold", compare_published=True, jobs=1)
    aucs = evaluation.summary.query("stratum == 'warm'").set_index("model")["auc_disease"]
    rows = evaluation.reference_gains.query("model == 'katzhmda' and stratum == 'warm' and metric == 'auc_disease'")
    assert rows["against"].tolist() == ["wmghmda", "prwhmda"]
    np.testing.assert_allclose(rows["gain"], aucs["katzhmda"] - aucs[["wmghmda", "prwhmda"]])


def test_external_model_is_compared_with_published_methods(tmp_path):
    (tmp_path / "degree.py").write_text(PLUGIN_SOURCE)
    make_findings().to_csv(tmp_path / "data.csv", index=False)
    options = ("--data", "data.csv", "--model", "degree.py:Degree", "--no-leak-check", "--jobs", 1)
    headline = " ".join(run_cli("evaluate", *options, cwd=tmp_path).stdout.split("\n\n")[0].split())
    assert "against wmghmda" in headline
    assert "against prwhmda" in headline


@pytest.mark.parametrize(("stored_seed", "requested_seed"), [(0, 3), (3, 0)])
def test_seed_that_differs_from_stored_splits_is_refused(tmp_path, stored_seed, requested_seed):
    directory = tmp_path / "splits"
    ml.write_splits(directory, "starter", "kfold", seed=stored_seed)
    process = run_cli("evaluate", "--splits", directory, "--seed", requested_seed, expected_exit_code=2)
    assert f"--seed {requested_seed}" in process.stderr
    for seed in (None, stored_seed):
        assert ml.evaluate(models=[], splits=directory, seed=seed, jobs=1).provenance["seed"] == stored_seed


def test_candidate_stratum_uses_grades_of_training_data_only():
    genera = [name for name in GUT_TAXA + ORAL_TAXA if " " not in name and name != "Lachnospiraceae"]
    # Blautia changes in every cohort. Dorea changes in both cohorts of gout, and is established only by both.
    records = []
    for study_index in range(8):
        disease = "Gout" if study_index < 2 else "Asthma"
        aucs = {"Blautia": 0.25} | ({"Dorea": 0.8} if disease == "Gout" else {})
        records += [(f"P{study_index}", disease, genus, aucs.get(genus, 0.5)) for genus in genera]
    data = make_cohort_dataset(records)
    assert ml.evidence("gout", data, microbe="Dorea")["grade"][0] in ESTABLISHED_GRADES
    ranks = ml.evaluate(data, [], "cohort", jobs=1).ranks
    assert ranks["new"].all()
    established_rows = ranks[~ranks["candidate"]]
    assert set(zip(established_rows["disease"], established_rows["microbe"], strict=True)) == {("Asthma", "Blautia")}
    assert not established_rows["named_candidate"].any()
    assert (established_rows["named_new"] > 0).all()


def test_candidate_stratum_excludes_reported_pairs(atlas):
    metadata = build_cohort_splits(atlas, 5, 0)[0].build_fold(atlas).test_metadata
    assert not (metadata["candidate"] & ~metadata["new"]).any()
    assert (metadata["new"] & ~metadata["candidate"]).any()


def test_site_estimates_average_to_overall_estimate():
    evaluation = ml.evaluate("cohorts", [], "cohort", folds=2, jobs=1)
    sites = evaluation.by_site.query("model == 'other-cohorts' and stratum == 'candidate'")
    overall = evaluation.summary.query("model == 'other-cohorts' and stratum == 'candidate'").iloc[0]
    assert {"gut", "oral", "vaginal"} <= set(sites["site"])
    assert sites["n"].sum() == overall["n"]
    assert np.average(sites["value"], weights=sites["n"]) == pytest.approx(overall["confirmed@10"])
    assert "confirmed@10 by site" in format_evaluation(evaluation)


def test_large_data_is_not_compared_with_published_methods_by_default(tmp_path):
    node_count = 1750
    rows = (f"dx{index},mx{(index + shift) % node_count}\n" for index in range(node_count) for shift in (0, 1))
    (tmp_path / "data.csv").write_text("disease,microbe\n" + "".join(rows))
    (tmp_path / "model.py").write_text(
        "import microbelink as ml\nclass Links(ml.Model):\n    def score(self, data): return data.matrix * 1.0\n"
    )
    options = ("--data", "data.csv", "--keep-names", "--model", "model.py:Links", "--folds", 2, "--no-leak-check")
    process = run_cli("evaluate", *options, cwd=tmp_path)
    assert "needs --compare-published" in process.stderr
    assert "wmghmda" not in process.stdout.lower()

"""Tests of the ensemble's literature submodel, its regressions and its cache."""

import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.discrete.discrete_model import Logit

import microbelink as ml
from microbelink.models.ensemble.inner_splits import generate_inner_folds, select_hold_out_strategy
from microbelink.models.ensemble.regression import fit_logistic_regression
from microbelink.utils.cache import get_cache_directory
from tests.helpers import GUT_TAXA, ORAL_TAXA, make_dataset_from_matrix, make_findings, make_random_matrix


def test_hold_out_strategy_depends_on_available_columns():
    findings = make_findings(study_count=160)
    tables = (findings, findings.drop(columns="year"), findings.drop(columns="pmid"))
    assert [select_hold_out_strategy(ml.load(table)) for table in tables] == ["years", "studies", "pairs"]


@pytest.mark.parametrize("hold_out", ["years", "studies"])
def test_inner_folds_have_disjoint_studies(hold_out):
    data = ml.load(make_findings(study_count=160))
    for train, held_out in generate_inner_folds(data, hold_out, np.random.default_rng(0)):
        assert len(held_out)
        assert set(train.study_indices).isdisjoint(held_out.study_indices)
        if hold_out == "years":
            assert train.years.max() <= held_out.years.min()


@pytest.mark.parametrize("seed", range(3))
def test_logistic_regression_matches_statsmodels_and_respects_bounds(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(300, 4))
    labels = (features @ [1, -1, 0.5, 2] + rng.logistic(size=300) > 0).astype(float)
    table = dict(zip("abcd", features.T, strict=True))

    unbounded_weights = fit_logistic_regression(table, labels, np.ones(300), {}, {}, 1e-9)
    expected = Logit(labels, features).fit(disp=0).params
    np.testing.assert_allclose(list(unbounded_weights.values()), expected, atol=2e-3)

    bounded_weights = fit_logistic_regression(table, labels, np.ones(300), {}, {"b": 0}, 1e-9)
    expected = np.insert(Logit(labels, features[:, [0, 2, 3]]).fit(disp=0).params, 1, 0)
    np.testing.assert_allclose(list(bounded_weights.values()), expected, atol=2e-3)


def test_ensemble_recovers_site_rates_and_directions():
    findings = make_findings(study_count=400)
    predictor = ml.fit(findings.assign(disease="dx" + (findings["pmid"] % 160).astype(str)))
    for site, microbes, expected_rate in (("gut", GUT_TAXA, 3 / 12), ("oral", ORAL_TAXA, 2 / 6)):
        table = predictor.predict("Psoriasis", site, top=len(microbes), rank="all")
        assert set(table["microbe"]) == set(microbes)
        assert table["probability"].mean() == pytest.approx(expected_rate, rel=0.35)
    directions = predictor.predict("Psoriasis", "gut", top=None).set_index("microbe")["expected_direction"]
    assert directions["Blautia"] == "decreased"
    assert directions["Bacteroides"] == "increased"


def test_unlinked_microbes_are_not_ranked_higher():
    matrix = make_random_matrix(0, (20, 80), 0.06)
    matrix[np.random.default_rng(1).integers(20, size=80), np.arange(80)] = 1
    summary = ml.evaluate(make_dataset_from_matrix(matrix), "ensemble", jobs=1).summary.set_index(["model", "stratum"])
    assert summary.loc[("ensemble", "cold"), "auc_disease"] < 0.5


def test_new_disease_uses_mesh_neighbors_in_small_dataset(starter):
    crohns_table = ml.fit(starter).predict("Crohn's disease", top=None).set_index("microbe")
    copd_table = ml.fit(starter).predict("COPD", top=None).set_index("microbe")
    assert crohns_table.loc["Alistipes", "lift"] > 1 > copd_table.loc["Alistipes", "lift"]


def test_weight_cache_is_json_keyed_by_data_and_parameters(tmp_path, monkeypatch, small_dataset):
    monkeypatch.setenv("MICROBELINK_CACHE", str(tmp_path))
    uncached_scores = ml.fit(small_dataset).scores()
    pd.testing.assert_frame_equal(ml.fit(small_dataset).scores(), uncached_scores)
    (entry_path,) = get_cache_directory().glob("derived/ensemble-*")
    assert json.loads(entry_path.read_text().split("\n", 1)[1])
    ml.fit(small_dataset, penalty=5).scores()
    ml.fit(small_dataset.records.assign(direction="increased")).scores()
    assert len(list(get_cache_directory().glob("derived/ensemble-*"))) == 3


def test_ensemble_outperforms_baselines_and_published_models_on_time_split(atlas):
    # Only development years are used, so that changes to the model are not tuned on the reported test years.
    development_data = ml.load(atlas.records.query("year <= 2018"))
    summary = ml.evaluate(development_data, ["ensemble", "wmghmda", "prwhmda"], "time", cutoff=2016).summary
    for _, stratum in summary.groupby("stratum"):
        assert set(stratum.set_index("model")[["auc_disease", "hits@20"]].idxmax()) == {"ensemble"}

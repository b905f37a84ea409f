"""Tests of `Predictor.predict`, `Predictor.explain` and the ranking of scores."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import microbelink as ml
from microbelink.prediction.ranking import rank_scores


def test_predict_returns_top_scoring_unlinked_microbes(small_dataset):
    predictor = ml.fit(small_dataset, "wmghmda")
    table = predictor.predict("crohn", top=None, rank="all")
    scores = predictor.scores().loc["Crohn Disease"]
    known_microbes = set(small_dataset.records.query("disease == 'Crohn Disease'")["microbe"])
    assert set(table["microbe"]) == set(scores.index) - known_microbes
    assert table["score"].tolist() == scores[table["microbe"]].tolist()
    expected_top_scores = scores.drop(list(known_microbes)).nlargest(3).tolist()
    assert predictor.predict("crohn", top=3, rank="all")["score"].tolist() == expected_top_scores
    full_table = predictor.predict("crohn", top=0, include_known=True, rank="all")
    assert set(full_table.query("known")["microbe"]) == known_microbes


def test_predict_supports_microbe_rank_and_all_disease_queries(small_dataset):
    predictor = ml.fit(small_dataset)
    disease_table = predictor.predict(microbe="853", top=None)
    assert set(disease_table["microbe"]) == {"Faecalibacterium prausnitzii"}
    expected_scores = predictor.scores().loc[disease_table["disease"], "Faecalibacterium prausnitzii"]
    np.testing.assert_allclose(disease_table["score"], expected_scores)
    assert set(predictor.predict("obesity", rank="Species")["taxon_rank"]) == {"species"}
    assert predictor.predict(top=2, rank="all").groupby("disease").size().tolist() == [2] * 8
    assert predictor.predict("obesity", sort="lift")["lift"].is_monotonic_decreasing


@pytest.fixture
def two_component_predictor():
    """Return a random walk model on a network in which Gout is disconnected from the other diseases."""
    pairs = [
        ("Asthma", "Dorea"),
        ("Obesity", "Dorea"),
        ("Obesity", "Rothia"),
        ("Obesity", "Blautia"),
        ("Gout", "Alistipes"),
    ]
    return ml.fit(pd.DataFrame(pairs, columns=["disease", "microbe"]), "prwhmda")


def test_tied_scores_share_rank_in_alphabetical_order(two_component_predictor):
    table = two_component_predictor.predict("asthma")
    assert table[["rank", "microbe"]].to_numpy().tolist() == [[1, "Blautia"], [1, "Rothia"], [3, "Alistipes"]]


def test_all_zero_scores_raise_input_error(two_component_predictor):
    with pytest.raises(ml.InputError, match="no path"):
        two_component_predictor.predict("gout")


def test_linked_relative_column_names_parent_or_child():
    pairs = [("Asthma", "Roseburia"), ("Gout", "Roseburia hominis"), ("Gout", "Lachnospiraceae"), ("Gout", "Rothia")]
    predictor = ml.fit(pd.DataFrame(pairs, columns=["disease", "microbe"]))
    table = predictor.predict("asthma", rank="all").set_index("microbe")
    assert table["linked_relative"].dropna().to_dict() == {
        "Roseburia hominis": "parent Roseburia",
        "Lachnospiraceae": "child Roseburia",
    }


@pytest.mark.parametrize("model_name", ["wmghmda", "ensemble"])
def test_predict_supports_new_diseases_and_microbes(starter, model_name):
    predictor = ml.fit(starter, model_name)
    table = predictor.predict("Crohn's disease")
    assert table["score"].min() > 0
    assert "is new" in table.attrs["notes"][0]
    assert "Inflammatory Bowel Diseases" in table.attrs["notes"][0]
    assert len(predictor.predict(microbe="Roseburia")) == 6


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"disease": "Crohn's disease"}, "wmghmda"),
        ({"disease": "astma"}, r"Did you mean:\s+disease='Asthma'"),
        ({"disease": "CD"}, "Celiac"),
        ({"disease": "diet"}, "not a disease"),
        ({"microbe": "Bacteriodes"}, r"Did you mean:\s+microbe='Bacteroides'"),
        ({"disease": "asthma", "site": "gut"}, "no body sites"),
        ({"disease": "asthma", "rank": "tribe"}, "genus"),
        ({"disease": "asthma", "top": -1}, "at least 0"),
        ({"disease": "asthma", "sort": "lift"}, "ensemble"),
    ],
)
def test_invalid_query_raises_input_error(starter, query, message):
    with pytest.raises(ml.InputError, match=message):
        ml.fit(starter, "prwhmda").predict(**query)


@pytest.mark.parametrize("microbe", ["Firmicutes", "Alistipes"])
def test_meta_graph_contributions_sum_to_score(starter, microbe):
    explanation = ml.fit(starter, "wmghmda").explain("asthma", microbe)
    contributions = explanation.contributions["contribution"]
    assert len(contributions) == 6
    assert (contributions >= 0).all()
    assert contributions.sum() == pytest.approx(explanation.prediction["score"], rel=1e-8)


def test_ensemble_contributions_sum_to_log_odds_and_paths_cite_records(small_dataset):
    predictor = ml.fit(small_dataset)
    records = small_dataset.records
    for microbe in ("Roseburia", "Dorea", "Rothia"):
        explanation = predictor.explain("obesity", microbe)
        odds = np.exp(explanation.contributions["contribution"].sum())
        assert odds / (1 + odds) == pytest.approx(explanation.prediction["score"])
        pair_records = records.query("disease == 'Obesity' and microbe == @microbe")
        assert sorted(explanation.studies["pmid"]) == sorted(pair_records["pmid"])
        assert len(explanation.paths)
        for path in explanation.paths.itertuples():
            cited_records = records[records["pmid"] == int(path.pmids.split(";")[0])]
            assert cited_records["disease"].iloc[0] in path.path
            assert any(microbe_name in path.path for microbe_name in cited_records["microbe"])


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=12), st.integers(0, 14), st.integers(0, 99))
def test_top_ranking_is_prefix_of_full_ranking(base_scores, top_count, seed):
    relative_noise = 6e-11 * np.random.default_rng(seed).integers(4, size=len(base_scores))
    scores = np.array(base_scores) * (1 + relative_noise)
    for top_array, full_array in zip(rank_scores(scores, top_count), rank_scores(scores), strict=True):
        assert top_array.tolist() == full_array[: top_count or None].tolist()

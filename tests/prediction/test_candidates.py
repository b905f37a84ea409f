"""Tests of which rows a ranking has, of their site, scope and reason, and of their agreement between interfaces."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from microbelink.data.nodes import Nodes
from microbelink.evidence_synthesis.grades import ESTABLISHED_GRADES
from microbelink.models.ensemble.literature_model import BASE_VALUE_LABEL
from microbelink.ontology.taxonomy import RANKS
from microbelink.prediction import tables
from microbelink.prediction.reasons import _format_reason, _StudyCounts
from microbelink.prediction.selection import CandidateSelection
from microbelink.report import explorer, explorer_rankings
from microbelink.report.prediction_pages import build_prediction_report
from microbelink.utils import threads
from tests.helpers import run_cli, run_cli_json

ALISTIPES_TAXA = [
    "Alistipes",
    *(f"Alistipes {epithet}" for epithet in ("finegoldii", "onderdonkii", "putredinis", "shahii", "indistinctus")),
]
OTHER_GENERA = ["Blautia", "Dorea", "Rothia", "Roseburia", "Veillonella", "Neisseria", "Treponema", "Gemella"]


@pytest.fixture(scope="module")
def predictor(atlas):
    return ml.fit(atlas)


@pytest.fixture(scope="module")
def all_disease_table(predictor):
    return predictor.predict()


@pytest.fixture(scope="module")
def established_pairs(atlas):
    """Return the pairs of disease and microbe that `evidence` grades as established, for three diseases."""
    table = pd.concat(
        [ml.evidence(disease, atlas, top=None) for disease in ("Crohn's disease", "IBD", "periodontitis")]
    )
    return get_pairs(table[table["grade"].isin(ESTABLISHED_GRADES)])


def get_pairs(table):
    return set(zip(table["disease"], table["microbe"], strict=True))


@pytest.mark.parametrize("disease", ["Crohn's disease", "IBD", "periodontitis"])
def test_known_pairs_are_reported_or_established(predictor, established_pairs, disease):
    candidates = predictor.predict(disease, top=0)
    full_table = predictor.predict(disease, top=0, include_known=True)
    assert not get_pairs(candidates) & established_pairs
    assert get_pairs(candidates) == get_pairs(full_table[~full_table["known"]])
    cohort_pairs = get_pairs(full_table[full_table["known_from"] == "cohorts"])
    assert cohort_pairs
    assert cohort_pairs <= established_pairs


def test_established_pair_is_excluded_from_every_query(atlas, predictor, all_disease_table, established_pairs):
    pair = ("Crohn Disease", "Roseburia hominis")
    assert pair in established_pairs
    assert not get_pairs(all_disease_table) & established_pairs
    assert pair not in get_pairs(predictor.predict(microbe=pair[1], top=0))
    assert pair in get_pairs(predictor.predict(microbe=pair[1], top=0, include_known=True))
    assert not get_pairs(ml.fit(atlas, "katzhmda").predict(pair[0], top=0)) & established_pairs
    explanation = predictor.explain(*pair)
    assert explanation.prediction["known"]
    assert "is not reported for Crohn Disease in this data, but its cohorts establish" in explanation.summary_text


def test_genus_has_at_most_three_of_ten_rows_and_no_candidate_is_lost():
    pairs = [("Asthma", "Bacteroides"), ("Gout", "Bacteroides"), ("Obesity", "Bacteroides")]
    pairs += [(disease, microbe) for disease in ("Gout", "Obesity") for microbe in ALISTIPES_TAXA]
    pairs += [("Gout", microbe) for microbe in OTHER_GENERA]
    predictor = ml.fit(pd.DataFrame(pairs, columns=["disease", "microbe"]), "katzhmda")
    full_table = predictor.predict("asthma", top=0)
    assert set(full_table["microbe"][:6]) == set(ALISTIPES_TAXA)
    assert full_table["grouped_relatives"].isna().all()
    table = predictor.predict("asthma")
    assert table["microbe"][:10].isin(ALISTIPES_TAXA).sum() == 3
    assert table["score"].is_monotonic_decreasing
    grouped_names = table["grouped_relatives"].dropna().str.split("; ").explode()
    assert sorted([*table["microbe"], *grouped_names]) == sorted(full_table["microbe"])
    assert table["rank"].tolist() == full_table.set_index("microbe")["rank"][table["microbe"]].tolist()
    assert any("`top=0`" in note for note in table.attrs["notes"])


def test_genus_limit_holds_in_every_ten_rows_of_every_disease(predictor, all_disease_table):
    microbes = predictor.network.microbes
    taxonomy_genera = microbes.lineages[:, RANKS.index("genus")]
    genera = all_disease_table["microbe"].map(dict(zip(microbes.names, taxonomy_genera, strict=True)))
    for _, disease_genera in genera.groupby(all_disease_table["disease"]):
        for start in range(len(disease_genera)):
            window = disease_genera.iloc[start : start + 10]
            assert max(Counter(window[window > 0]).values(), default=0) <= 3
    assert all_disease_table["grouped_relatives"].notna().any()


def test_published_model_on_benchmark_is_not_grouped(hmdad):
    predictor = ml.fit(hmdad, "wmghmda")
    expected_table = predictor.predict(top=0).groupby("disease").head(50)
    assert predictor.predict(top=50)["microbe"].tolist() == expected_table["microbe"].tolist()


@pytest.mark.parametrize(
    ("disease", "expected_site", "other_site"),
    [("atopic dermatitis", "skin", "gut"), ("long COVID", "gut", "oral"), ("Parkinson's disease", "gut", "oral")],
)
def test_default_site_is_named_and_other_sites_are_offered(predictor, disease, expected_site, other_site):
    table = predictor.predict(disease)
    assert set(table["site"]) == {expected_site}
    pd.testing.assert_frame_equal(table, predictor.predict(disease, expected_site))
    assert any(f"`site='{other_site}'`" in note for note in table.attrs["notes"])
    assert set(predictor.predict(disease, other_site)["site"]) == {other_site}


def test_oral_candidates_exclude_gut_and_environmental_genera(predictor):
    table = predictor.predict(site="oral", top=0)
    assert {"Periodontitis", "Dental Caries"} <= set(table["disease"])
    assert not table["microbe"].str.match("Roseburia|Comamonas").any()


def test_generic_ranking_is_replaced_in_text_and_report_only(predictor):
    query = ("Parkinson's disease", "blood")
    result = predictor.run_query(query[0], None, query[1], CandidateSelection())
    statement = result.generic_statements["Parkinson Disease"]
    assert len(result.table) == 20
    assert statement in result.table.attrs["notes"]
    report = build_prediction_report(result)
    assert report.summary[0] == statement
    assert not report.sections
    assert not predictor.run_query(query[0], None, None, CandidateSelection()).generic_statements

    arguments = ("predict", query[0], "--site", query[1])
    assert (
        run_cli(*arguments).stdout
        == f"{statement}\nTo list the rows anyway, use --sort confirmation or --sort probability.\n"
    )
    lines = run_cli(*arguments, "--sort", "probability").stdout.splitlines()
    assert lines[0].split()[:4] == ["rank", "disease", "site", "microbe"]
    assert result.table["microbe"][0] in lines[2]
    assert len(run_cli_json(*arguments)) == 20


@pytest.mark.parametrize(
    ("disease", "is_generic"),
    [("psoriasis", True), ("periodontitis", False), ("bacterial vaginosis", False), ("Epilepsy", False)],
)
def test_ranking_with_uncertain_directions_is_generic(predictor, disease, is_generic):
    result = predictor.run_query(disease, None, None, CandidateSelection())
    assert result.is_scored_by_confirmation
    assert bool(result.generic_statements) == is_generic


def test_direction_with_low_confidence_is_unclear(predictor):
    tables = [predictor.predict(disease, top=0) for disease in ("psoriasis", "atopic dermatitis")]
    table = pd.concat(tables, ignore_index=True).dropna(subset="confirmation")
    unclear_mask = table["expected_direction"] == "unclear"
    assert 0 < unclear_mask.sum() < len(table)
    assert unclear_mask.equals(table["direction_confidence"] < 0.75)
    assert not table["reason"][unclear_mask].str.match("higher|lower|leans").any()


def test_ranking_at_site_with_one_project_is_generic(predictor):
    result = predictor.run_query("atopic dermatitis", None, None, CandidateSelection())
    assert (result.table["direction_confidence"][:10] >= 0.75).mean() > 0.5
    assert "single project" in result.generic_statements["Dermatitis, Atopic"]
    assert not predictor.run_query("atopic dermatitis", None, "gut", CandidateSelection()).generic_statements


def test_disease_specific_scope_requires_own_evidence(atlas, predictor, all_disease_table):
    lupus_table = predictor.predict("lupus", top=0).set_index("microbe")
    assert lupus_table["scope"]["Roseburia faecis"] == "general"
    specific_rows = all_disease_table[all_disease_table["scope"] == "this disease"]
    assert len(specific_rows)
    assert (specific_rows["cohorts"] > 0).all()
    crohn_rows = predictor.predict("Crohn's disease", top=0).query("scope == 'this disease'")
    directions = ml.evidence("Crohn's disease", atlas, site="gut", top=None).set_index("microbe")["direction"]
    assert crohn_rows["expected_direction"].tolist() == directions[crohn_rows["microbe"]].tolist()


def test_reason_names_largest_contribution(predictor):
    for microbe in ["Blautia", *predictor.predict("Crohn's disease", top=8)["microbe"]]:
        explanation = predictor.explain("Crohn's disease", microbe, paths=0)
        terms = explanation.contributions.set_index("evidence")["contribution"].drop(BASE_VALUE_LABEL)
        assert explanation.prediction["main_evidence"] == terms.idxmax()
        assert f"The largest contribution is from {terms.idxmax()}." in explanation.summary_text


@pytest.mark.parametrize(
    ("category", "increased_count", "decreased_count", "expected_reason"),
    [
        ("illness in general", 2, 1, "lower in illness in general; higher in 2 and lower in 1 of 9 cohorts"),
        ("this disease's cohorts", 2, 1, "leans lower in this disease's cohorts; higher in 2 and lower in 1 of 9"),
        ("this disease's cohorts", 1, 5, "lower in 5 and higher in 1 of 9 cohorts"),
    ],
)
def test_reason_includes_opposing_cohorts(category, increased_count, decreased_count, expected_reason):
    counts = _StudyCounts(0, 0, 0, 9, increased_count, decreased_count)
    assert _format_reason(-1, category, "", counts).startswith(expected_reason)


def test_explorer_agrees_with_predict_for_every_disease(predictor, all_disease_table, monkeypatch):
    for module in (explorer, explorer_rankings):
        monkeypatch.setattr(module, "serialize_pair_table", lambda table, *_: table)
    payload = explorer.build_explorer_payload(predictor)
    rankings = [ranking for ranking in payload["rankings"] if not ranking["site"] and not ranking["rank"]]
    explorer_table = pd.concat([ranking["table"] for ranking in rankings])
    statements = {disease: text for ranking in rankings for disease, text in ranking["generic"].items()}
    assert set(explorer_table["disease"]) == set(payload["tables"]["diseases"]["disease"])
    network_tables = dict(list(all_disease_table.groupby("disease")))
    assert "Epilepsy" in set(explorer_table["disease"])
    for disease, rows in explorer_table.groupby("disease"):
        expected_rows = network_tables.get(disease)
        if expected_rows is None:
            result = predictor.run_query(disease, None, None, CandidateSelection())
            expected_rows = result.table
            assert statements.get(disease) == result.generic_statements.get(disease)
        columns = ["rank", "microbe", "site", "reason"]
        assert rows[columns].to_numpy().tolist() == expected_rows[columns].to_numpy().tolist(), disease
        np.testing.assert_allclose(rows["score"], expected_rows["score"], rtol=1e-5)


def test_rows_are_filled_when_one_genus_dominates_the_ranking():
    genus_index = RANKS.index("genus")
    genus_taxids = [1] * 200 + list(range(2, 12))
    entries = [
        {"name": f"taxon {index}", "lineage": [taxid * (rank_index == genus_index) for rank_index in range(len(RANKS))]}
        for index, taxid in enumerate(genus_taxids)
    ]
    values = {"score": np.linspace(1, 0, len(entries))}
    indices, ranks, top_values = CandidateSelection(5).select_top_candidates(
        values, np.ones(len(entries), bool), Nodes(entries)
    )
    assert indices.tolist() == [0, 1, 2, 200, 201]
    assert ranks.tolist() == [1, 2, 3, 201, 202]
    assert len(top_values["grouped_relatives"][2].split("; ")) == 197


def test_ranking_does_not_depend_on_batches_or_threads(small_dataset, monkeypatch):
    expected_table = ml.fit(small_dataset).predict(top=5)
    monkeypatch.setattr(tables, "_CELL_BATCH_SIZE", 1)
    monkeypatch.setattr(threads, "_get_blas_thread_limit", lambda: 2)
    pd.testing.assert_frame_equal(ml.fit(small_dataset).predict(top=5), expected_table)

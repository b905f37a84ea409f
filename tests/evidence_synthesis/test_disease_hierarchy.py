"""Tests of the pooling of evidence over disease subtypes and over the species of a genus."""

import pandas as pd
import pytest

import microbelink as ml

ROWS = [
    ("Crohn's disease", "Roseburia", "down", 1),
    ("Ulcerative colitis", "Roseburia", "down", 1),
    ("Ileal Crohn's disease", "Roseburia", "down", 2),
    ("Ulcerative colitis", "Roseburia", "up", 3),
    ("Ulcerative colitis", "Dorea longicatena", "up", 3),
    ("IBD", "Blautia", "up", 4),
    ("Gout", "Dorea", "down", 5),
    ("Gout", "Blautia", "up", 5),
    ("Gout", "Rothia", "up", 5),
    ("Gout", "Rothia", "down", 6),
]
TABLE = pd.DataFrame(ROWS, columns=["disease", "microbe", "direction", "pmid"])


def get_verdict_and_counts(disease, microbe, direction, data=TABLE, **options):
    result = ml.match({microbe: direction}, data, disease, **options).iloc[0]
    return result[["verdict", "studies", "agreeing", "opposing"]].tolist()


def test_study_of_two_subtypes_counts_as_one_vote():
    assert get_verdict_and_counts("IBD", "Roseburia", "down") == ["mixed", 3, 2, 1]
    assert get_verdict_and_counts("Crohn's", "Roseburia", "down") == ["known", 2, 2, 0]
    assert get_verdict_and_counts("gastrointestinal diseases", "Roseburia", "up") == ["mixed", 3, 1, 2]
    assert get_verdict_and_counts("gout", "Rothia", "up") == ["mixed", 2, 1, 1]


def test_exact_and_keep_names_disable_subtype_pooling():
    assert get_verdict_and_counts("IBD", "Roseburia", "down", exact=True) == ["new", 0, 0, 0]
    unpooled_data = ml.load(TABLE, keep_names=True)
    assert get_verdict_and_counts("IBD", "Roseburia", "down", data=unpooled_data) == ["new", 0, 0, 0]


def test_subtype_is_related_to_broader_disease_but_not_to_siblings():
    assert get_verdict_and_counts("Crohn's", "Blautia", "up") == ["related", 0, 0, 0]
    assert get_verdict_and_counts("Crohn's", "Dorea longicatena", "up") == ["new", 0, 0, 0]
    table = ml.fit(TABLE).predict("Crohn's").set_index("microbe")
    assert table["known_in"].dropna().to_dict() == {"Blautia": "Inflammatory Bowel Diseases"}


@pytest.mark.parametrize("model", ["ensemble", "wmghmda"])
def test_reported_species_excludes_genus_from_predictions_without_adding_vote(model):
    predictor = ml.fit(TABLE, model)
    assert set(predictor.predict("IBD")["microbe"]) == {"Rothia"}
    assert set(predictor.predict("IBD", exact=True)["microbe"]) == {"Rothia", "Roseburia", "Dorea", "Dorea longicatena"}
    assert "Inflammatory Bowel Diseases" not in set(predictor.predict(microbe="Roseburia")["disease"])
    assert "through its species" in predictor.explain("IBD", "Dorea").summary_text
    assert get_verdict_and_counts("IBD", "Dorea", "down") == ["related", 0, 0, 0]


def test_equivalent_disease_terms_merge_into_one_node():
    table = pd.DataFrame(
        {"disease": ["Autism", "Autism spectrum disorder", "D001321"], "microbe": ["Dorea", "Rothia", "Blautia"]}
    )
    assert ml.load(table).shape == (1, 3)
    assert ml.load(table, keep_names=True).shape == (3, 3)
    assert ml.match(["Rothia"], table, "autistic disorder")["verdict"][0] == "known"

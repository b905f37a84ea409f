"""Tests that each feature orders two microbes of a small dataset as its description implies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from microbelink.evidence_synthesis.cohorts import add_measured_nodes
from microbelink.models.ensemble.features.calibration import CALIBRATION_FEATURES, CalibrationInput
from microbelink.models.ensemble.features.direction import DIRECTION_FEATURES
from microbelink.models.ensemble.features.effect import EFFECT_FEATURES, VARIANCE_FEATURES
from microbelink.models.ensemble.features.report import REPORT_FEATURES
from microbelink.models.ensemble.literature_model import LiteratureModel
from microbelink.models.ensemble.site_matrices import EffectQueries, SiteStudyMatrices
from tests.helpers import make_cohort_dataset

CROHNS = "Crohn Disease"
COLITIS = "Colitis, Ulcerative"
# Each entry is one study: its disease, site, year and taxa. The prefix "-" denotes a decrease.
PAPERS = [
    (CROHNS, "gut", 2015, "Dorea,-Roseburia hominis,-Bacteroides fragilis"),
    (CROHNS, "gut", 2016, "Dorea,-Alistipes shahii"),
    (COLITIS, "gut", 2016, "Sutterella,-Collinsella"),
    ("Gout", "gut", 2010, "Dorea,-Roseburia hominis,Klebsiella,-Dialister"),
    ("Obesity", "gut", 2020, "Prevotella,Bacillota,Bacilli,Eubacteriales,Lachnospiraceae,Fusobacteriia"),
    ("Obesity", "gut", 2020, "Prevotella,Roseburia,Roseburia faecis,Alistipes putredinis,Prevotella copri"),
    ("Acne", "skin", 2015, "Cutibacterium,Cutibacterium acnes,Escherichia coli K-12,Dorea formicigenerans,UCG-002"),
    ("Gingivitis", "oral", 2015, "Rothia,-Blautia,-Dorea longicatena"),
]
COHORT_AUCS = {
    CROHNS: {"Dorea": 0.8, "Collinsella": 0.2, "Klebsiella": 0.8, "Roseburia hominis": 0.7, "Rothia": 0.5},
    COLITIS: {"Sutterella": 0.8, "Collinsella": 0.3},
    "Gout": {"Dorea": 0.7, "Klebsiella": 0.7, "Dialister": 0.8, "Rothia": 0.5},
    "Obesity": {"Dorea": 0.4, "Dialister": 0.3, "Prevotella": 0.8},
}
# For each feature, a microbe with a higher value and one with a lower value.
LITERATURE_FEATURE_CASES = {
    "site_rate": ("Prevotella", "Cutibacterium"),
    "site_cooccurrence": ("Klebsiella", "Cutibacterium"),
    "clade_rate": ("Roseburia", "Sutterella"),
    "descendant_rate": ("Roseburia", "Sutterella"),
    "parent_rate": ("Roseburia faecis", "Cutibacterium acnes"),
    "recency_trend": ("Roseburia", "Klebsiella"),
    "is_phylum": ("Bacillota", "Dorea"),
    "is_class": ("Bacilli", "Dorea"),
    "is_order": ("Eubacteriales", "Dorea"),
    "is_family": ("Lachnospiraceae", "Dorea"),
    "is_species": ("Roseburia faecis", "Dorea"),
    "is_other_rank": ("Escherichia coli K-12", "Dorea"),
    "is_sequenced_taxon": ("Bacteroides fragilis", "UCG-002"),
    "mesh_neighbor_rate": ("Sutterella", "Klebsiella"),
    "similar_study_rate": ("Klebsiella", "Sutterella"),
    "ridge_reconstruction": ("Klebsiella", "Sutterella"),
    "sibling_enrichment": ("Roseburia faecis", "Cutibacterium acnes"),
    "family_enrichment": ("Blautia", "Rothia"),
    "rank_enrichment": ("Cutibacterium acnes", "Cutibacterium"),
    "user_similarity_score": ("Rothia", "Blautia"),
    "site_direction": ("Klebsiella", "Dialister"),
    "family_direction": ("Segatella copri", "Collinsella"),
    "mesh_neighbor_direction": ("Sutterella", "Collinsella"),
    "lineage_direction": ("Dorea longicatena", "Roseburia"),
    "concordant_study_direction": ("Klebsiella", "Dialister"),
    "same_disease_direction": ("Dorea", "Roseburia hominis"),
}
COHORT_FEATURE_CASES = {
    "same_disease_cohort_effect": ("Dorea", "Collinsella"),
    "same_disease_vote_rate": ("Dorea", "Alistipes shahii"),
    "same_disease_genus_vote": ("Dorea longicatena", "Alistipes putredinis"),
    "mesh_neighbor_effect": ("Sutterella", "Prevotella"),
    "nonspecific_effect": ("Prevotella", "Collinsella"),
    "other_disease_genus_vote": ("Alistipes shahii", "Bacteroides fragilis"),
    "prevalence": ("Dorea", "Cutibacterium"),
    "log_test_count": ("Dorea", "Sutterella"),
    "log_report_count": ("Prevotella", "Sutterella"),
    "is_species": ("Roseburia faecis", "Dorea"),
    "same_disease_genus_effect": ("Dorea longicatena", "Alistipes putredinis"),
    "other_disease_vote_rate": ("Prevotella", "Dialister"),
    "log_same_disease_test_weight": ("Dorea", "Prevotella"),
    "log_same_disease_change_ratio": ("Dorea", "Rothia"),
    "log_same_disease_report_count": ("Dorea", "Prevotella"),
}
# These need the correlations of the public cohorts.
COABUNDANCE_FEATURE_CASES = {
    "same_disease_coabundant_effect": ("Escherichia", "Faecalibacterium"),
    "same_disease_coabundant_vote": ("Dorea longicatena", "Alistipes putredinis"),
    "mesh_neighbor_coabundant_effect": ("Veillonella", "Coprococcus"),
    "other_disease_coabundant_vote": ("Leyella stercorea", "Bacteroides fragilis"),
}
EXPECTED_CALIBRATION_VALUES = {
    "log_softmax_score": [-1, -2],
    "intercept": [1, 1],
    "log_expected_new_links": np.log([4, 4]),
    "log_disease_degree": np.log([10, 10]),
    "is_known": [0, 1],
    "known_pair_interaction": [0, -2],
    "same_disease_report_rate": np.log([1, 3 / 6]),
    "same_disease_report_count": np.log([1, 4]),
}


@pytest.fixture(scope="module")
def papers():
    findings = [
        (disease, taxon.lstrip("-"), "down" if taxon[0] == "-" else "up", site, year, pmid)
        for pmid, (disease, site, year, taxa) in enumerate(PAPERS, 1)
        for taxon in taxa.split(",")
    ]
    return pd.DataFrame(findings, columns=["disease", "microbe", "direction", "site", "year", "pmid"])


@pytest.fixture(scope="module")
def public_dataset(papers):
    return add_measured_nodes(ml.load([papers, "cohorts"]))


@pytest.fixture(scope="module")
def feature_dataset(papers):
    cohorts = make_cohort_dataset(
        [(disease, disease, taxon, auc) for disease, aucs in COHORT_AUCS.items() for taxon, auc in aucs.items()]
    )
    similarity = pd.DataFrame([[1, 0.9], [0.9, 1]], ["Dorea", "Rothia"], ["Dorea", "Rothia"])
    return add_measured_nodes(ml.load([papers, cohorts], microbe_similarity=similarity))


def compute_feature_values(features, feature_name, queries, microbe_names):
    (feature,) = (feature for feature in features if feature.name == feature_name)
    return pd.Series(np.broadcast_to(feature.compute_values(queries), queries.shape)[0], microbe_names).astype(float)


def test_every_feature_has_description_and_test_case():
    for features, cases in (
        ([*REPORT_FEATURES, *DIRECTION_FEATURES], LITERATURE_FEATURE_CASES),
        ([*EFFECT_FEATURES, *VARIANCE_FEATURES], COHORT_FEATURE_CASES | COABUNDANCE_FEATURE_CASES),
        (CALIBRATION_FEATURES, EXPECTED_CALIBRATION_VALUES),
    ):
        assert {feature.name for feature in features} - {"intercept"} == set(cases) - {"intercept"}
        assert all(feature.description.endswith(".") for feature in features)


@pytest.mark.parametrize("feature_name", LITERATURE_FEATURE_CASES)
def test_literature_feature_orders_microbes(feature_dataset, feature_name):
    rows = np.array([feature_dataset.diseases.find_index(CROHNS)])
    queries = LiteratureModel(feature_dataset).build_queries(rows, "gut")
    microbe_names = feature_dataset.microbes.names
    values = compute_feature_values([*REPORT_FEATURES, *DIRECTION_FEATURES], feature_name, queries, microbe_names)
    higher_microbe, lower_microbe = LITERATURE_FEATURE_CASES[feature_name]
    assert values[higher_microbe] > values[lower_microbe]


def test_literature_features_of_selected_microbes_equal_those_of_all_microbes(feature_dataset):
    disease_count, microbe_count = feature_dataset.shape
    queries = LiteratureModel(feature_dataset).build_queries(np.arange(disease_count), None)
    microbe_indices = np.random.default_rng(0).integers(microbe_count, size=(disease_count, 12))
    selected_queries = replace(queries, microbe_indices=microbe_indices)
    for feature in [*REPORT_FEATURES, *DIRECTION_FEATURES]:
        all_values = np.broadcast_to(feature.compute_values(queries), queries.shape)
        expected_values = np.take_along_axis(all_values, microbe_indices, axis=1)
        np.testing.assert_allclose(feature.compute_values(selected_queries), expected_values, atol=1e-12)


@pytest.mark.parametrize("feature_name", COHORT_FEATURE_CASES | COABUNDANCE_FEATURE_CASES)
def test_cohort_feature_orders_microbes(feature_dataset, public_dataset, feature_name):
    data = public_dataset if feature_name in COABUNDANCE_FEATURE_CASES else feature_dataset
    site_matrices = SiteStudyMatrices(data, "gut")
    queries = EffectQueries(site_matrices, np.array([data.diseases.find_index(CROHNS)]))
    microbe_names = data.microbes.names[site_matrices.microbe_indices]
    values = compute_feature_values([*EFFECT_FEATURES, *VARIANCE_FEATURES], feature_name, queries, microbe_names)
    higher_microbe, lower_microbe = (COHORT_FEATURE_CASES | COABUNDANCE_FEATURE_CASES)[feature_name]
    assert values[higher_microbe] > values[lower_microbe]


def test_indirect_evidence_weight_decreases_with_the_disease_cohorts(public_dataset):
    site_matrices = SiteStudyMatrices(public_dataset, "gut")
    disease_indices = np.array([public_dataset.diseases.find_index(name) for name in (CROHNS, "Acne Vulgaris")])
    column = public_dataset.microbes.names[site_matrices.microbe_indices].tolist().index("Dorea")
    studied_weight, unstudied_weight = EffectQueries(site_matrices, disease_indices).indirect_evidence_weight[:, column]
    assert studied_weight < 0.7
    assert unstudied_weight == 1


def test_calibration_features_match_expected_values():
    calibration_input = CalibrationInput(
        log_softmax_score=np.array([-1, -2]),
        expected_new_link_count=np.array(4),
        disease_degrees=np.array(9),
        study_counts=np.array(5),
        report_counts=np.array([0, 3]),
    )
    for feature_name, values in CALIBRATION_FEATURES.compute_table(calibration_input, np.ones(2, bool)).items():
        np.testing.assert_allclose(values, EXPECTED_CALIBRATION_VALUES[feature_name], atol=1e-8)

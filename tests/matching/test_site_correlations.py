"""The taxon correlations that the null model of a result file uses at each body site."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from benchmarks.site_false_alarms import measure_false_positives
from microbelink.datasets.correlations import load_correlations, load_site_correlations

CHANGED_TAXA = ["Gardnerella", "Prevotella", "Sneathia"]
UNCHANGED_TAXA = [
    *("Lactobacillus", "Streptococcus", "Dialister", "Megasphaera", "Finegoldia", "Anaerococcus"),
    *("Peptoniphilus", "Veillonella", "Corynebacterium", "Staphylococcus", "Gemella", "Parvimonas"),
]


@pytest.mark.parametrize(
    ("site", "excluded_project"), [(None, None), ("gut", None), ("blood", None), ("skin", "Chen_2025")]
)
def test_gut_and_sites_without_cohorts_use_pooled_correlations(site, excluded_project):
    (correlations,) = load_site_correlations(site, excluded_project)
    assert correlations is load_correlations()


def test_other_sites_have_one_component_per_cohort_outside_excluded_project():
    assert len(load_site_correlations("vaginal")) == 12
    assert len(load_site_correlations("vaginal", "Ravel_2011")) == 11


@pytest.mark.parametrize(("site", "uses_pooled_correlations"), [("gut", True), ("vaginal", False)])
def test_match_uses_correlations_of_requested_site(site, uses_pooled_correlations):
    result_table = pd.DataFrame({"microbe": CHANGED_TAXA + UNCHANGED_TAXA, "direction": "increased"})
    result_table["p_value"] = [0.001] * len(CHANGED_TAXA) + [0.6] * len(UNCHANGED_TAXA)
    match = ml.match_details(result_table, "cohorts", site=site)
    pooled_match = replace(match, correlations=load_correlations())
    assert np.array_equal(match.diseases["p_value"], pooled_match.diseases["p_value"]) == uses_pooled_correlations


def test_shuffled_skin_lists_rarely_match_a_disease(atlas, public_cohorts):
    runs = measure_false_positives([cohort for cohort in public_cohorts if cohort.entry.site == "skin"])
    list_runs = runs[runs["input"] == "list"]
    assert len(list_runs) >= 30
    assert list_runs["is_false_positive"].mean() <= 0.1


@pytest.mark.parametrize(("site", "expected_count"), [("gut", 1), ("vaginal", 2), ("oral", 1)])
def test_result_gets_conservative_nulls_where_site_cohorts_lack_most_of_its_taxa(site, expected_count):
    taxids = max((correlations.taxids for correlations in load_site_correlations("oral")), key=len)
    result_table = pd.DataFrame({"taxid": taxids, "direction": "increased", "p_value": 0.6})
    result_table.loc[:2, "p_value"] = 1e-6
    assert len(ml.match_details(result_table, "cohorts", site=site)._signatures.disease_nulls) == expected_count


def test_match_adds_direction_null_only_at_sites_with_few_projects():
    hits = {"Staphylococcus": "increased", "Streptococcus": "increased", "Cutibacterium": "decreased"}
    for site, expected_count in (("gut", 1), ("skin", 2)):
        assert len(ml.match_details(hits, "cohorts", site=site)._signatures.disease_nulls) == expected_count

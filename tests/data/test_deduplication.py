"""Merging of the records that describe the same subjects."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import microbelink as ml
from microbelink.data.duplicates import finding_lists
from microbelink.data.releases import Release, reload_for_release
from microbelink.evaluation.protocols import ProtocolConfig

TAXA = np.array([f"Taxon {index}" for index in range(400)])
TESTED_TAXON_COUNT = 120
STANDARD_ERROR = 0.05


def make_paper(study, taxon_indices, **columns):
    fields = {"study": study, "disease": "Crohn's disease", "direction": "increased", "site": "gut"}
    return pd.DataFrame({"microbe": TAXA[list(taxon_indices)]} | fields | columns)


def make_background(paper_count=40):
    rng = np.random.default_rng(0)
    taxon_samples = [rng.choice(len(TAXA), 8, replace=False) for _ in range(paper_count)]
    return pd.concat([make_paper(f"other {index}", taxa, year=2015) for index, taxa in enumerate(taxon_samples)])


def make_z(seed):
    return np.random.default_rng(seed).normal(0, 2, TESTED_TAXON_COUNT)


def make_cohort(study, z, disease="Crohn's disease", **columns):
    fields = {
        "study": study,
        "disease": disease,
        "site": "gut",
        "n_cases": 61,
        "n_controls": 47,
        "microbe": TAXA[: len(z)],
        "direction": np.where(z > 0, "increased", "decreased"),
        "measured": True,
        "significant": abs(z) > 2,
        "effect": 0.5 + STANDARD_ERROR * z,
        "standard_error": STANDARD_ERROR,
        "p_value": 2 * ndtr(-abs(z)),
        "prevalence": 0.5,
        "microbelink_contrast": 1,
    }
    empty_columns = dict.fromkeys(["disease_id", "taxid", "case_group", "control_group", "q_value"], "")
    return pd.DataFrame(fields | empty_columns | columns)


def load_papers(*papers):
    return ml.load(pd.concat([make_background(), *papers], ignore_index=True))


def get_merged_ids(data):
    return data.studies.set_index("study")["merged_ids"].dropna().to_dict()


def test_nearly_equal_records_of_one_input_have_one_vote(caplog):
    data = load_papers(make_paper("A", range(20), pmid="11"), make_paper("B", range(19)))
    assert get_merged_ids(data) == {"PMID:11": "B"}
    assert "19 of 20 findings are in both" in caplog.text
    expected = ml.evidence("Crohn's disease", load_papers(make_paper("A", range(20), pmid="11")), top=0)
    pd.testing.assert_frame_equal(ml.evidence("Crohn's disease", data, top=0), expected)


def test_identical_papers_merge_under_later_pmid_and_are_excluded_by_either():
    data = load_papers(
        make_paper("A", range(20), pmid="11", year=2012), make_paper("B", range(20), pmid="12", year=2019)
    )
    assert get_merged_ids(data) == {"PMID:12": "PMID:11"}
    assert data.studies.set_index("study").loc["PMID:12", "year"] == 2019
    assert len(ml.load(data, exclude_study="11").studies) == len(data.studies) - 1
    assert len(ml.load([data, make_paper("C", [300], pmid="11")]).studies) == len(data.studies)


@pytest.mark.parametrize(
    ("first_paper", "second_paper"),
    [
        (make_paper("A", range(20), pmid="11"), make_paper("B", range(13), pmid="12")),
        (make_paper("A", range(20)), make_paper("B", range(20), disease="ulcerative colitis")),
        (make_paper("A", range(20)), make_paper("B", range(20), direction="decreased")),
        (make_paper("A", range(3)), make_paper("B", range(3))),
        (make_paper("A", range(12)), make_paper("", range(60))),
    ],
    ids=["different PMIDs", "different diseases", "opposite directions", "short lists", "unnamed compilation"],
)
def test_distinct_papers_are_not_merged(first_paper, second_paper):
    assert get_merged_ids(load_papers(first_paper, second_paper)) == {}


def test_partial_overlap_merges_only_across_inputs():
    original = make_paper("A", range(20), pmid="11")
    summary = make_paper("B", range(8))
    assert get_merged_ids(load_papers(original, summary)) == {}
    assert get_merged_ids(ml.load([load_papers(original), summary])) == {"PMID:11": "B"}


def test_record_without_identifier_does_not_join_two_papers():
    papers = load_papers(make_paper("A", range(14), pmid="11"), make_paper("B", range(6, 20), pmid="12"))
    data = ml.load([papers, make_paper("C", range(20))])
    assert list(get_merged_ids(data).values()) == ["C"]
    assert {11, 12} <= set(data.studies["pmid"].dropna())


def test_merged_study_is_on_one_side_of_each_split():
    other_disease = make_background().assign(disease="asthma", study=lambda table: "asthma " + table["study"])
    data = load_papers(make_paper("A", range(20), pmid="11"), make_paper("B", range(20)), other_disease)
    training_counts = []
    for split in ProtocolConfig.from_options(data, "study", 3, 1, None, 0).build_splits(data):
        tables = split.build_fold(data).fold_input.network.tables
        study_ids = tables.studies.id[tables.contrasts.study[tables.observations.contrast]]
        training_counts.append(int(np.isin(study_ids, ["PMID:11", "B"]).sum()))
    assert sorted(training_counts) == [0, 40, 40]


def test_candidate_pairs_grow_linearly_for_common_findings():
    study_count = 500
    papers = [make_paper(f"S{index}", range(4)) for index in range(study_count)]
    tables = ml.load(pd.concat(papers, ignore_index=True)).tables
    assert len(tables.studies) == study_count
    pairs = finding_lists._score_list_pairs(tables, np.ones(len(tables.contrasts), bool))
    assert study_count <= len(pairs) <= 10 * study_count


@pytest.mark.parametrize("sign", [1, -1])
def test_copy_of_cohort_is_excluded_and_reported(sign, caplog):
    public_data = ml.load([make_cohort("public", make_z(0)), make_cohort("other", make_z(1))])
    copy = make_cohort("ours", sign * (make_z(0) + make_z(2) / 4)[:80])
    data = ml.load([copy, public_data])
    assert get_merged_ids(data) == {"public": "ours"}
    assert "excluded 80 of its rows (a copy of public" in caplog.text
    pd.testing.assert_frame_equal(data.observations, public_data.observations)


def test_tool_result_of_cohort_is_excluded():
    result = make_cohort("ours", make_z(0), measured=False, effect="", standard_error="")
    data = ml.load([result, make_cohort("public", make_z(0))])
    assert data.contrasts["measured"].tolist() == [True]


@pytest.mark.parametrize(
    "cohort",
    [
        make_cohort("ours", (make_z(0) + make_z(1)) / 2 + make_z(2) / 3),
        make_cohort("ours", make_z(0), "ulcerative colitis"),
    ],
    ids=["similar effects", "shared controls"],
)
def test_distinct_cohort_is_not_merged(cohort):
    assert len(ml.load([make_cohort("public", make_z(0)), cohort]).studies) == 2


@pytest.mark.parametrize(("country", "expected"), [("Spain", {"PMID:11": "ours"}), ("Japan", {})])
def test_cohort_merges_with_its_paper_from_same_country(country, expected):
    columns = {"measured": False, "n_cases": "", "n_controls": "", "pmid": "11", "country": country}
    paper = make_cohort("A", make_z(0), **columns).nlargest(12, "effect")
    cohorts = [make_cohort("ours", make_z(0), country="Spain"), make_cohort("other", make_z(1))]
    assert get_merged_ids(ml.load([paper, *cohorts])) == expected


def test_paper_that_agrees_with_every_cohort_is_not_merged():
    shared_z = np.where(np.arange(TESTED_TAXON_COUNT) < 12, 4.0, 0)
    cohorts = [make_cohort(f"cohort {seed}", shared_z + make_z(seed) * (shared_z == 0)) for seed in range(5)]
    assert get_merged_ids(ml.load([load_papers(make_paper("A", range(12), pmid="11")), *cohorts])) == {}


def test_earlier_release_does_not_merge_user_records():
    data = ml.load([load_papers(make_paper("A", range(20)), make_paper("B", range(20))), make_cohort("C", make_z(0))])
    assert get_merged_ids(data) == {"A": "B"}
    assert {"A", "B", "C"} <= set(reload_for_release(data, Release({})).studies["study"])

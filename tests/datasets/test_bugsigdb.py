"""The identifiers and review flags of BugSigDB's exports."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import microbelink as ml
from microbelink.datasets import bugsigdb, design_labels
from tests.helpers import format_bugsigdb_dump, run_cli_json

REVIEW_STATES_PATH = Path(__file__).with_name("bugsigdb_review_states.csv")
SIGNATURE = {
    "Study": "30000001",
    "PMID": "30000001",
    "Experiment": "Experiment 1",
    "Host species": "Homo sapiens",
    "Condition": "Asthma,Obesity",
    "Group 0 name": "healthy controls",
    "Group 1 name": "patients",
    "Abundance in Group 1": "increased",
    "NCBI Taxonomy IDs": "2|561",
}


@pytest.fixture
def intervention_label(monkeypatch):
    """Label SIGNATURE's contrast, on the page "Study 7", with a design that `classify_design` would not return."""
    checksum = design_labels.compute_checksum("asthma,obesity", "healthy controls", "patients")
    label = design_labels.DesignLabel(design_labels.ContrastDesign("intervention"), pmid="30000001")
    labels = {("bugsigdb", paper_id, checksum): label for paper_id in ("30000001", "Study 7")}
    monkeypatch.setattr(design_labels, "_load_labels", lambda: labels)


@pytest.mark.parametrize(
    ("changed_fields", "expected_design"),
    [
        ({}, "intervention"),
        ({"Study": "Study 7"}, "intervention"),
        ({"Study": "Study 7", "PMID": "NA"}, "intervention"),
        ({"Experiment": "Experiment 9"}, "intervention"),
        ({"Condition": "obesity,Asthma"}, "intervention"),
        ({"Group 0 name": "patients", "Group 1 name": "healthy controls"}, "case-control"),
        ({"Study": "30000002", "PMID": "30000002"}, "case-control"),
    ],
)
def test_design_label_is_keyed_by_paper_conditions_and_groups(intervention_label, changed_fields, expected_design):
    data = ml.load(pd.DataFrame([SIGNATURE | changed_fields]))
    assert set(data.contrasts["design"]) == {expected_design}


def test_second_page_without_pmid_is_merged_into_same_study(intervention_label):
    second_page = SIGNATURE | {"Study": "Study 7", "PMID": "NA"}
    unlabeled_signature = second_page | {"Experiment": "Experiment 2", "Condition": "Gout"}
    data = ml.load(pd.DataFrame([SIGNATURE, second_page, unlabeled_signature]))
    assert data.studies["pmid"].tolist() == [30000001]


def test_designs_are_unchanged_when_studies_are_renamed_to_pmids(full_dump):
    first_page = full_dump.groupby("PMID")["Study"].transform("first")
    renamed_mask = full_dump["Study"] == first_page
    pmids = full_dump["PMID"].where(renamed_mask)
    renamed_dump = full_dump.assign(Study=pmids.fillna(full_dump["Study"]), PMID=pmids)
    columns = ["disease", "design", "case_group", "direction", "taxid"]
    expected = bugsigdb.parse_export(full_dump, "2022").table[columns]
    pd.testing.assert_frame_equal(bugsigdb.parse_export(renamed_dump, "2025").table[columns], expected)


@pytest.mark.parametrize("is_update", [False, True])
def test_flagged_rows_are_excluded_and_counted_by_reason(mirror, is_update):
    if is_update:
        shutil.copyfile(REVIEW_STATES_PATH, mirror / "full_dump.csv")
        ml.update("v1")
    source = "bugsigdb" if is_update else REVIEW_STATES_PATH
    assert ml.load(source).studies["pmid"].tolist() == [30000001]
    rows = run_cli_json("data", "describe", "--data", source)
    assert {row["item"]: row["count"] for row in rows if row["item"].startswith("left out")} == {
        "left out: the paper is retracted": 1,
        "left out: BugSigDB marks the study as incorrect": 1,
        "left out: BugSigDB marks the signature as incomplete": 1,
    }


def test_only_retraction_tag_excludes_study(tmp_path):
    tags = {"30000001": "Contamination issues suspected", "30000002": "Batch effect issues suspected,Retracted paper"}
    rows = [SIGNATURE | {"Study": pmid, "PMID": pmid, "Quality control tag": tag} for pmid, tag in tags.items()]
    path = tmp_path / "full_dump.csv"
    path.write_bytes(format_bugsigdb_dump(pd.DataFrame(rows)))
    assert ml.load(path).studies["pmid"].tolist() == [30000001]

"""Tests that an oversized output is refused before its rows are computed."""

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from microbelink.evidence_synthesis import summary
from microbelink.matching import study
from microbelink.report import page
from microbelink.report.match_page import build_match_report
from microbelink.utils.limits import MAX_SHEET_COLUMNS, RowLimit
from tests.helpers import run_cli

DISEASE_COUNT = 2600
MICROBE_COUNT = 420
PREDICT_ALL = ("predict", "--all", "--top", "0")
FAILING_MODEL_SOURCE = """
import microbelink as ml

class FailingModel(ml.Model):
    def score(self, data):
        raise RuntimeError("scoring started")
"""


@pytest.fixture
def run_failing_model(tmp_path):
    """Return a function that runs a command with a model that raises when it scores, and returns the stderr."""
    (tmp_path / "model.py").write_text(FAILING_MODEL_SOURCE)
    rows = (f"dx{index},mx{index % MICROBE_COUNT}\n" for index in range(DISEASE_COUNT))
    (tmp_path / "data.csv").write_text("disease,microbe\n" + "".join(rows))

    def run_failing_model(*arguments):
        options = ("--data", "data.csv", "--model", "model.py:FailingModel")
        return run_cli(*arguments, *options, expected_exit_code=2, cwd=tmp_path).stderr

    return run_failing_model


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ((*PREDICT_ALL, "--report", "out.html"), "a report (1,089,400): the limit is 50,000"),
        ((*PREDICT_ALL, "--output", "out.graphml"), "a network (1,089,400): the limit is 50,000"),
        ((*PREDICT_ALL, "--output", "out.xlsx"), "an xlsx sheet (1,089,400): the limit is 1,048,575"),
        (("explorer", "out.html"), "a report (52,000): the limit is 50,000"),
    ],
)
def test_oversized_output_is_refused_before_scoring(run_failing_model, tmp_path, arguments, expected_message):
    assert f"Too many rows for {expected_message}" in run_failing_model(*arguments)
    assert not list(tmp_path.glob("out.*"))


def test_output_within_limit_reaches_scoring(run_failing_model):
    assert "scoring started" in run_failing_model("predict", "--all", "--top", "19", "--output", "out.graphml")


def test_oversized_rank_workbook_is_refused_before_scoring(run_failing_model, tmp_path):
    # The model, two published methods and two baselines each rank every link once per repeat.
    stderr = run_failing_model("evaluate", "--repeats", "135", "--ranks", "out.xlsx")
    assert f"Too many rows for an xlsx sheet ({5 * 135 * DISEASE_COUNT:,})" in stderr
    assert not list(tmp_path.glob("out.*"))


def fail_on_call(*arguments, **options):
    raise RuntimeError("computation started")


def test_oversized_evidence_report_is_refused_before_rows_are_labeled(small_dataset, monkeypatch):
    disease = small_dataset.diseases.names[0]
    row_count = len(ml.evidence(disease, small_dataset, top=0))
    row_limits = [RowLimit("a report", row_count - 1)]
    monkeypatch.setattr(summary, "EvidenceViews", fail_on_call)
    with pytest.raises(ml.InputError, match=rf"a report \({row_count}\)"):
        summary.query_evidence(small_dataset, disease, None, None, None, 0, row_limits)
    with pytest.raises(RuntimeError, match="computation started"):
        summary.query_evidence(small_dataset, disease, None, None, None, row_count - 1, row_limits)


@pytest.mark.parametrize(("max_row_count", "expected_error"), [(2, ml.InputError), (3, RuntimeError)])
def test_oversized_abundance_report_is_refused_before_testing(starter, monkeypatch, max_row_count, expected_error):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(500, (3, 20)), ["Dorea", "Rothia", "Blautia"])
    counts = counts.add_prefix("sample")
    groups = pd.Series(["case", "control"] * 10, counts.columns)
    monkeypatch.setattr(study, "REPORT_ROW_LIMIT", RowLimit("a report", max_row_count))
    monkeypatch.setattr(study, "analyze_cohort", fail_on_call)
    with pytest.raises(expected_error, match=r"a report \(3\)|computation started"):
        ml.match_details(counts, starter, metadata=groups, for_report=True)


def test_report_limit_applies_to_each_table(starter, monkeypatch):
    """Otherwise a list that passes the early check would be refused after all of its tests."""
    report = build_match_report(ml.match_details({"Dorea": "down", "Rothia": "up"}, starter, "Crohn's disease"))
    max_row_count = max(len(section.table) for section in report.sections)
    monkeypatch.setattr(page, "REPORT_ROW_LIMIT", RowLimit("a report", max_row_count))
    assert report.to_payload()
    monkeypatch.setattr(page, "REPORT_ROW_LIMIT", RowLimit("a report", max_row_count - 1))
    with pytest.raises(ml.InputError, match=rf"a report \({max_row_count}\)"):
        report.to_payload()


def test_oversized_similarity_workbook_is_refused(tmp_path):
    rows = (f"dx{index % 9},mx{index}\n" for index in range(MAX_SHEET_COLUMNS))
    (tmp_path / "data.csv").write_text("disease,microbe\n" + "".join(rows))
    arguments = ("similarity", "microbes", "--data", "data.csv", "--keep-names", "--output", "out.xlsx")
    assert "columns for an xlsx sheet (16,385)" in run_cli(*arguments, expected_exit_code=2, cwd=tmp_path).stderr

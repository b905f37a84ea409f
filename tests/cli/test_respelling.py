"""The command line formats the backticked parameters in the library's messages as options."""

from pathlib import Path

import pandas as pd
import pytest

import microbelink as ml
from microbelink.cli import messages
from microbelink.cli.messages import format_parameters_as_options
from microbelink.cli.output import render_report
from microbelink.report.page import Report
from tests.helpers import make_findings, run_cli

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Give `case='CD'`.", "Give --case CD."),
        ("Give `adjust='age at visit'`.", "Give --adjust 'age at visit'."),
        ("Give `adjust=['age', 'sex']`.", "Give --adjust age --adjust sex."),
        ("Give `columns={'q': 'FDR'}`.", "Give --column q=FDR."),
        ("`exact=True` or `all_rows`", "--exact or --all-rows"),
        ("Give `leak_check=False`.", "Give --no-leak-check."),
        ("The column `unknown_word` needs `site`.", "The column `unknown_word` needs --site."),
        ("`site=not a literal`", "`site=not a literal`"),
    ],
)
def test_only_parameters_are_formatted_as_options(message, expected):
    assert format_parameters_as_options(message) == expected


def test_message_without_backticks_does_not_inspect_commands(monkeypatch):
    monkeypatch.delattr(messages, "_get_option_flags")
    message = "Give the site and the case group."
    assert format_parameters_as_options(message) is message


def test_report_spells_summary_notes_and_warnings_as_words_without_duplicates():
    provenance = {"microbelink": "0", "vocabularies": {}}
    report = Report("Title", ["Check `case`."], ["Use `exact=True`.", "See `unknown_word`."], [], provenance)
    page = render_report(report, ["Give `site`.", "Use `exact=True`.", "Check `case`."]).decode()
    for expected in ("Check the case group.", "Use an exact match of", "Give the body site.", "See `unknown_word`."):
        assert page.count(expected) == 1


def test_evidence_report_spells_notes_as_words(tmp_path):
    make_findings().to_csv(tmp_path / "findings.csv", index=False)
    run_cli("evidence", "IBD", "--data", tmp_path / "findings.csv", "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "An exact match of the disease excludes them" in page
    assert "--exact" not in page and "`exact" not in page


def test_design_table_formats_only_action_column(tmp_path):
    metadata = pd.read_csv(EXAMPLES / "samples.tsv", sep="\t")
    metadata["`site`"] = metadata["age"] % 7
    metadata.to_csv(tmp_path / "samples.tsv", sep="\t", index=False)
    sample_arguments = ["--metadata", tmp_path / "samples.tsv", "--group", "diagnosis", "--case", "CD"]
    output_arguments = ["--show", "design", "--output", tmp_path / "design.tsv"]
    run_cli("match", EXAMPLES / "counts.tsv", "--data", "cohorts", *sample_arguments, *output_arguments)
    design = pd.read_csv(tmp_path / "design.tsv", sep="\t").set_index("column")
    assert "--adjust age" in design.loc["age", "action"]
    assert "`site`" in design.loc["`site`", "finding"]


def test_match_summary_formats_options_and_is_not_repeated_on_stderr(tmp_path):
    evidence = ml.evidence("Crohn's disease", data="cohorts", top=60)
    reversed_directions = evidence["direction"].map({"increased": "decreased", "decreased": "increased"})
    reversed_hits = evidence[["microbe"]].assign(direction=reversed_directions).dropna()
    reversed_hits.to_csv(tmp_path / "hits.csv", index=False)
    result = run_cli("match", tmp_path / "hits.csv", "--data", "cohorts", "--disease", "Crohn's disease")
    assert "--case and --control" in " ".join(result.stdout.split())
    assert "`" not in result.stdout + result.stderr
    assert "--case and --control" not in result.stderr

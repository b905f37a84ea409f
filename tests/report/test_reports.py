"""The content of each report, as its page receives it."""

import base64
import gzip
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import microbelink as ml
from microbelink.datasets import dutch_microbiome
from microbelink.evidence_synthesis.exposures import query_exposure
from microbelink.evidence_synthesis.summary import query_evidence
from microbelink.models.ensemble.planned_cohort import PlannedCohort
from microbelink.prediction.selection import CandidateSelection
from microbelink.report.evaluation_page import build_evaluation_report
from microbelink.report.evidence_pages import build_comparison_report, build_evidence_report
from microbelink.report.exposures import build_exposure_report
from microbelink.report.match_page import build_match_report
from microbelink.report.match_text import format_match
from microbelink.report.prediction_pages import build_explanation_report, build_prediction_report
from microbelink.report.validation import build_validation_report
from tests.helpers import make_findings, run_cli

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SAMPLE_OPTIONS = {"metadata": EXAMPLES / "samples.tsv", "group": "diagnosis", "case": "CD"}
FLAG_OR_PARAMETER_PATTERN = re.compile(r"(?<![\w-])--[a-z]|`[a-z_]+[=`]")
NEGATIVE_ZERO_PATTERN = re.compile(r"(?<![\w.])-0\.0+(?!\d)")
REPORT_FIXTURES = [
    "evidence_report",
    "exposure_report",
    "comparison_report",
    "prediction_report",
    "explanation_report",
    "match_report",
    "validation_report",
    "evaluation_report",
]


def load_findings(*findings):
    """Return a dataset of `findings`, each a disease, a microbe, a direction, a site and a number of papers."""
    rows = [finding for *finding, paper_count in findings for _ in range(paper_count)]
    table = pd.DataFrame(rows, columns=["disease", "microbe", "direction", "site"])
    return ml.load(table.assign(pmid=range(1, len(table) + 1)))


def query_evidence_report(data, disease=None, microbe=None):
    return build_evidence_report(*query_evidence(data, disease, microbe, None, None, 20))


def find_section(report, title_prefix):
    [section] = [section for section in report.sections if section.title.startswith(title_prefix)]
    return section


def get_row_details(section, label):
    return section.row_details[section.table[section.label_column].tolist().index(label)]


def list_strings(value):
    """Return every string in the JSON data `value`, except the figures' SVG."""
    if isinstance(value, dict):
        value = [element for key, element in value.items() if key != "svg"]
    if isinstance(value, list | tuple):
        return [text for element in value for text in list_strings(element)]
    return [value] if isinstance(value, str) else []


def read_report_payload(path):
    encoded_content = re.search(r"H4sI[\w+/=]+", path.read_text("utf-8"))[0]
    return json.loads(gzip.decompress(base64.b64decode(encoded_content)))["report"]


@pytest.fixture(scope="module")
def cohorts():
    return ml.load("cohorts")


@pytest.fixture(scope="module")
def predictor(cohorts):
    return ml.fit(cohorts)


@pytest.fixture(scope="module")
def evidence_report(cohorts):
    return query_evidence_report(cohorts, "IBD")


@pytest.fixture(scope="module")
def exposure_report():
    return build_exposure_report(query_exposure("age", None, None, None, 20))


@pytest.fixture(scope="module")
def comparison_report(cohorts):
    return build_comparison_report(ml.compare("Crohn's disease", "CRC", cohorts), cohorts)


@pytest.fixture(scope="module")
def prediction_report(predictor):
    return build_prediction_report(predictor.run_query("CRC", None, None, CandidateSelection()))


@pytest.fixture(scope="module")
def explanation_report(predictor):
    planned_cohort = PlannedCohort.from_arguments(None, None, 1)
    results = predictor.explain_with_result("CRC", "Parvimonas micra", None, 3, 100, planned_cohort, True)
    return build_explanation_report(*results)


@pytest.fixture(scope="module")
def match(cohorts):
    taxon_sets = {"producers": ["Roseburia", "Faecalibacterium", "Coprococcus", "Blautia"]}
    return ml.match_details(
        EXAMPLES / "counts.tsv", cohorts, "Crohn's disease", taxon_sets=taxon_sets, **SAMPLE_OPTIONS
    )


@pytest.fixture(scope="module")
def match_report(match):
    return build_match_report(match)


@pytest.fixture(scope="module")
def validation_report(cohorts):
    return build_validation_report(ml.validation_details({"Parvimonas": 1, "Roseburia": -1}, "CRC", cohorts))


@pytest.fixture(scope="module")
def evaluation(starter):
    return ml.evaluate(starter, ["katzhmda"], jobs=1)


@pytest.fixture(scope="module")
def evaluation_report(evaluation):
    return build_evaluation_report(evaluation)


# Every report


@pytest.mark.parametrize("fixture_name", REPORT_FIXTURES)
def test_report_has_no_flag_parameter_or_negative_zero(request, fixture_name):
    texts = list_strings(request.getfixturevalue(fixture_name).to_payload(["Give `site='gut'`."]))
    assert "Give the body site 'gut'." in texts
    assert not [text for text in texts if FLAG_OR_PARAMETER_PATTERN.search(text) or NEGATIVE_ZERO_PATTERN.search(text)]


@pytest.mark.parametrize("fixture_name", REPORT_FIXTURES)
def test_report_opens_briefly_and_labels_every_plot(request, fixture_name):
    report = request.getfixturevalue(fixture_name)
    assert len(report.summary) <= 4 and len(report.summary[0]) <= 400
    for section in report.sections:
        assert all(plot.title and plot.axis_title and plot.value in section.table for plot in section.plots)
        assert all(plot.reference_label != "no difference" for plot in section.plots if plot.reference is not None)
        assert section.network is None or all(section.network)


def test_cli_report_has_its_command_and_spells_warnings_as_words(tmp_path):
    options = ["--group", "diagnosis", "--case", "CD", "--data", "cohorts", "--report", "my report.html"]
    metadata_option = f"--metadata={EXAMPLES / 'samples.tsv'}"
    process = run_cli("match", EXAMPLES / "counts.tsv", metadata_option, *options, cwd=tmp_path)
    payload = read_report_payload(tmp_path / "my report.html")
    expected_command = ["microbelink", "match", "counts.tsv", "--metadata=samples.tsv", *options]
    assert shlex.split(dict(payload.pop("provenance"))["Command"]) == expected_command
    assert "--adjust age" in process.stderr
    for part in (payload["notes"], payload["sections"]):
        assert "give the covariate 'age'" in " ".join(list_strings(part))
    assert not FLAG_OR_PARAMETER_PATTERN.search(" ".join(list_strings(payload)))


# evidence and compare


def test_microbe_headline_names_the_site_of_each_direction():
    data = load_findings(("CRC", "Alloprevotella", "up", "feces", 4), ("CRC", "Alloprevotella", "down", "saliva", 3))
    assert query_evidence_report(data, microbe="Alloprevotella").summary[0] == (
        "The evidence is firmest in Colorectal Neoplasms (increased, gut); and Colorectal Neoplasms (decreased, oral)."
    )


def test_evidence_report_names_common_site_and_groups_papers_by_direction():
    data = load_findings(("Gout", "Dorea", "down", "feces", 5), ("Gout", "Dorea", None, "feces", 1))
    report = query_evidence_report(data, "Gout")
    assert report.summary[0] == "The evidence at the gut site is firmest for Dorea (decreased)."
    statements = get_row_details(report.sections[0], "Dorea").statements
    citation_counts = {statement.sentence: len(statement.citations) for statement in statements}
    assert citation_counts == {"Decreased (gut):": 5, "Changed, with no direction given (gut):": 1}


def test_grade_column_has_its_sort_order(evidence_report):
    columns = evidence_report.sections[0].payload["table"]["columns"]
    [grade_column] = [column for column in columns if column["key"] == "grade"]
    assert grade_column["sortOrder"] == ["strong", "moderate", "weak", "mixed"]


def test_pair_at_several_sites_has_one_forest_plot_per_site(cohorts):
    table = ml.evidence(microbe="Streptococcus", data=cohorts, top=None)
    sites_by_disease = table.groupby("disease")["site"].agg(list)
    disease = sites_by_disease.map(len).idxmax()
    sites = sites_by_disease[disease]
    section = find_section(query_evidence_report(cohorts, disease, "Streptococcus"), "Measured cohorts")
    assert len(sites) > 1 and not section.plots
    assert sorted(figure.title for figure in section.figures) == sorted(f"Forest plot ({site})" for site in sites)
    assert sum(figure.svg.count(b" / ") - 1 for figure in section.figures) == len(section.table)


def test_comparison_headline_names_opposite_changes_before_shared_ones():
    data = load_findings(
        ("Gout", "Dorea", "up", "feces", 3),
        ("Acne", "Dorea", "down", "feces", 3),
        ("Gout", "Blautia", "down", "feces", 3),
        ("Acne", "Blautia", "down", "feces", 3),
    )
    report = build_comparison_report(ml.compare("Gout", "Acne", data), data)
    assert report.summary[0] == "Increased in Gout but decreased in Acne Vulgaris: Dorea at the gut site."
    assert report.summary[1].startswith("Changed in the same direction in both: Blautia (decreased) at the gut site.")
    [section] = report.sections
    assert section.download_names["direction_b"] == "direction: Acne Vulgaris"
    headings = [statement.heading for statement in get_row_details(section, "Dorea").statements]
    assert headings == ["Papers on Gout", "Papers on Acne Vulgaris"]


def test_comparison_headline_names_changes_that_cohorts_rule_out(comparison_report):
    table = comparison_report.sections[0].table
    unchanged_rows = table[table["relation"] == "unchanged in the other"]
    microbe = unchanged_rows["microbe"][unchanged_rows["established_in"] == "Crohn Disease"].iloc[0]
    assert f"Changed in Crohn Disease but not in Colorectal Neoplasms: {microbe} (" in comparison_report.summary[1]


def test_comparison_headline_claims_no_difference_from_missing_evidence():
    data = load_findings(("Gout", "Dorea", "up", "feces", 3), ("Acne", "Blautia", "down", "feces", 1))
    assert build_comparison_report(ml.compare("Gout", "Acne", data), data).summary[0] == (
        "No difference is established. "
        "Established in Gout, with too little evidence in the other: Dorea (increased) at the gut site."
    )


# predict and explain


def test_prediction_headline_gives_direction_and_details_start_with_main_reason(prediction_report):
    [section] = prediction_report.sections
    first_row = section.table.iloc[0]
    assert f"{first_row['microbe']} ({first_row['expected_direction']})" in prediction_report.summary[0]
    assert {"site", "confounders"} <= set(section.column_headings)
    assert {details.statements[0].heading for details in section.row_details} == {"Main reason"}


def test_statement_cites_exactly_its_supporting_papers():
    findings = make_findings()
    finding = findings.head(1).assign(microbe="Agathobacter rectalis", direction="decreased")
    extra_rows = [finding.assign(pmid=3001), finding.assign(pmid=3002), finding.assign(pmid=3999, direction=None)]
    predictor = ml.fit(pd.concat([findings, *extra_rows]), "wmghmda")
    planned_cohort = PlannedCohort.from_arguments(None, None, 1)
    results = predictor.explain_with_result("obesity", "Agathobacter rectalis", None, 3, 100, planned_cohort, True)
    [details] = build_explanation_report(*results).sections[0].row_details
    statement = next(item for item in details.statements if "Agathobacter rectalis is decreased" in item.sentence)
    assert sorted(label for label, _ in statement.citations) == ["PMID:3001", "PMID:3002"]


def test_explanation_names_confounders(atlas):
    planned_cohort = PlannedCohort.from_arguments(None, None, 1)
    predictor = ml.fit(atlas)
    results = predictor.explain_with_result("type 2 diabetes", "Escherichia", None, 3, 100, planned_cohort, True)
    report = build_explanation_report(*results)
    assert "Possible confounders of that change: metformin" in report.summary[1]
    assert "metformin" in report.sections[0].table["confounders"].iloc[0]
    assert "confounders" in report.sections[0].column_headings


# match


def test_match_report_opens_with_hit_count_and_agreement(match, match_report):
    conclusion = match_report.summary[0]
    assert conclusion.startswith(f"{match.taxa['significant'].sum()} taxa differ between the groups.")
    assert f"{match.agreement.agreeing} of the {match.agreement.taxa} established changes" in conclusion
    assert ("may be chance" in conclusion) == (match.agreement.low <= 0.5)
    assert "See the design checks on: age." in match_report.summary[-1]
    assert not set(match.summary) & set(match_report.to_payload()["notes"])


def test_match_report_has_every_result_and_collapses_its_appendix(find_external_file, match, match_report):
    find_external_file(dutch_microbiome.FILE_NAME)
    tables_by_title = {
        "Design checks": match.design,
        "Groups, diversity": match.community,
        "Taxon sets": match.enrichment,
        "Possible confounders": match.confounders,
        "Similar diseases": match.diseases,
        "What else": match.suggestions,
        "What became": match.taxa,
    }
    for title, table in tables_by_title.items():
        assert len(find_section(match_report, title).table) == len(table) > 0
    assert find_section(match_report, "What became").is_collapsed
    assert not find_section(match_report, "Design checks").is_collapsed
    for section in match_report.sections:
        assert sum("heading" in column for column in section.payload["table"]["columns"]) <= 12


def test_reversed_groups_are_the_conclusion(cohorts):
    evidence = ml.evidence("Crohn's disease", data=cohorts, top=60)
    directions = evidence["direction"].map({"increased": "decreased", "decreased": "increased"})
    match = ml.match_details(evidence[["microbe"]].assign(direction=directions).dropna(), cohorts, "Crohn's disease")
    summary = build_match_report(match).to_payload()["summary"]
    assert summary[0].startswith("The groups may be reversed") and "the case group and the control group" in summary[0]
    assert "reversed" not in " ".join(summary[1:])


def test_shared_taxa_give_direction_and_agreement_in_rows_and_edges():
    agreeing_findings = [("Gout", microbe, "up", "feces", 4) for microbe in ("Dorea", "Blautia", "Alistipes")]
    data = load_findings(
        *agreeing_findings, ("Gout", "Roseburia", "up", "feces", 2), ("Acne", "Rothia", "up", "feces", 1)
    )
    taxa = pd.DataFrame({"microbe": ["Dorea", "Blautia", "Alistipes", "Roseburia"], "direction": [*["up"] * 3, "down"]})
    section = find_section(build_match_report(ml.match_details(taxa, data)), "Similar diseases")
    details = get_row_details(section, "Gout")
    assert [(edge.meaning, edge.sign, edge.direction) for edge in details.network_edges] == [
        *[("agrees with your direction", 1, "increased")] * 2,
        ("opposes your direction", -1, "decreased"),
    ]
    [statement] = [statement for statement in details.statements if "oppose" in statement.heading]
    assert statement.sentence == "Roseburia is decreased in your study (studies for 0, against 2)."
    assert len(statement.citations) == 2


def test_disease_without_shared_taxon_is_explained():
    data = load_findings(
        ("Gout", "Blautia obeum", "up", "feces", 3),
        ("Acne", "Rothia", "up", "feces", 3),
        ("Asthma", "Alistipes", "down", "feces", 3),
    )
    taxa = pd.DataFrame({"microbe": ["Blautia wexlerae"], "direction": ["up"]})
    section = find_section(build_match_report(ml.match_details(taxa, data)), "Similar diseases")
    row = section.table.set_index("disease").loc["Gout"]
    assert row["shared"] == 0 and "related taxa" in row["remark"]
    details = get_row_details(section, "Gout")
    assert details.statements[0].heading == "No shared taxon" and not details.network_edges


def test_verdict_row_keeps_input_name_and_counts_each_paper_once():
    data = load_findings(("Gout", "Agathobacter rectalis", "down", "feces", 5), ("Acne", "Dorea", "up", "feces", 1))
    taxa = pd.DataFrame({"microbe": ["Eubacterium rectale"], "direction": ["down"]})
    section = build_match_report(ml.match_details(taxa, data, "Gout", "gut")).sections[0]
    row = section.table.set_index("taxon").loc["Eubacterium rectale"]
    assert (row["ncbi_name"], row["studies_for"], row["studies_against"]) == ("Agathobacter rectalis", 5, 0)
    assert sum(len(statement.citations) for statement in section.row_details[0].statements) == 5


def test_small_negative_similarity_is_displayed_without_sign(cohorts):
    match = ml.match_details(pd.DataFrame({"microbe": ["Roseburia"], "direction": ["down"]}), cohorts, site="gut")
    vars(match)["general"] = -0.001  # the value of the cached property
    assert "is 0.00." in find_section(build_match_report(match), "Similar diseases").intro
    assert "in general: 0.00," in format_match(match)


# evaluate


@pytest.mark.parametrize(("gain", "gain_high", "suffix"), [(-0.1, -0.05, ")"), (-0.1, 0.05, ", not significant)")])
def test_evaluation_headline_mentions_control_that_leads_on_hits(evaluation, monkeypatch, gain, gain_high, suffix):
    intervals = evaluation.intervals.assign(gain=0.1)
    changed_columns = ["value", "gain", "gain_high", "against"]
    intervals.loc[intervals["metric"] == "hits@20", changed_columns] = [0.4, gain, gain_high, "microbe-degree"]
    monkeypatch.setitem(vars(evaluation), "intervals", intervals)
    headline = build_evaluation_report(evaluation).summary[0]
    assert headline.endswith(f"The control microbe-degree leads on hits@20 (0.500 against 0.400{suffix}.")


def test_evaluation_plot_has_chance_line_and_agrees_with_headline(evaluation_report):
    section = evaluation_report.sections[0]
    [plot] = section.plots
    assert (plot.reference, plot.reference_label) == (0.5, "chance")
    auc = section.table.set_index("model").loc["katzhmda", "value"]
    assert "katzhmda ranks best" in evaluation_report.summary[0] and f"{auc:.3f}" in evaluation_report.summary[0]

"""The HTML reports of `predict` and `explain`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from microbelink.evidence_synthesis.aggregation import aggregate_evidence
from microbelink.evidence_synthesis.citations import PairReports
from microbelink.evidence_synthesis.contaminants import describe_contaminants
from microbelink.evidence_synthesis.summary import EvidenceViews
from microbelink.io.values import DECREASED, INCREASED
from microbelink.prediction.explanation import Explanation
from microbelink.prediction.generic_rankings import GENERIC_RANKING_HINT
from microbelink.prediction.genus_groups import GROUPED_COLUMN
from microbelink.prediction.result import PredictionResult
from microbelink.report.evidence_pages import build_cohort_sections, build_statements_by_pair
from microbelink.report.page import (
    CitedStatement,
    NetworkEdge,
    NetworkSpec,
    PlotSpec,
    Report,
    ReportSection,
    RowDetails,
)
from microbelink.report.row_evidence import RowEvidence, collect_row_evidence
from microbelink.report.text import HYPOTHESIS_DISCLAIMER, format_conjunction_list
from microbelink.utils.errors import format_count
from microbelink.utils.limits import REPORT_ROW_LIMIT

_NETWORK_CAPTION = "Each of the first candidates is joined to the reports that contribute most to its score."
_EDGE_MEANINGS = {
    "disease": "another disease reports the microbe or a related one",
    "microbe": "the disease reports a related microbe",
}
_SCORE_AXIS_TITLES = {
    "confirmation": "Probability that a new cohort confirms the change",
    "probability": "Probability that the next paper reports it",
    "score": "Score of the model",
}
_PAPER_HEADINGS = {
    "reference": "Paper",
    "year": "Year",
    "direction": "Direction",
    "disease": "Studied as",
    "site": "Site",
    "method": "Method",
    "source": "Source",
}
_MAX_NAMES_IN_CONCLUSION = 3
_MIN_CONTRIBUTION_FRACTION = 0.05
"""A contribution below this fraction of the summed absolute contributions is not shown as a reason."""


def _get_citations(reports: PairReports) -> list[tuple[str, str]]:
    return [(reference.short_citation, reference.url) for reference in reports.references]


def _query_direct_evidence(prediction_result: PredictionResult, row_evidence: list[RowEvidence]) -> EvidenceViews:
    """Return the papers and cohorts of the diseases and microbes in `row_evidence`, at `prediction_result.site`."""
    data = prediction_result.scorer.data
    disease_indices = np.unique([evidence.disease_index for evidence in row_evidence]).astype(int)
    microbe_indices = np.unique([evidence.microbe_index for evidence in row_evidence]).astype(int)
    evidence_summary = aggregate_evidence(
        data,
        data.disease_table_indices[disease_indices],
        data.microbe_table_indices[microbe_indices],
        prediction_result.site,
        include_specificity=False,
    )
    return EvidenceViews(data, evidence_summary, None)


def _build_row_details(
    prediction_result: PredictionResult, evidence: RowEvidence, reason: object, direct_statements: list[CitedStatement]
) -> RowDetails:
    """Return the details of one ranked row.

    Args:
        prediction_result: The ranking that contains the row.
        evidence: The row's score contributions and supporting paths.
        reason: The row's `reason` cell, which may be missing.
        direct_statements: The statements of the papers and cohorts on the row's pair.
    """
    data = prediction_result.scorer.data
    first_index = 0 if prediction_result.scorer.model.has_additive_score else 1
    contributions = dict(list(evidence.contributions.items())[first_index:])
    threshold = _MIN_CONTRIBUTION_FRACTION * sum(map(abs, contributions.values()))
    paths = [path for path in evidence.paths if contributions.get(path.evidence, threshold) >= threshold]
    paths.sort(key=lambda path: -contributions.get(path.evidence, threshold))

    statements_by_link: dict[tuple[int, int], CitedStatement] = {}
    network_edges = []
    for path in paths:
        # Several meta-paths may pass through the same link, which is listed once.
        statement = CitedStatement("Related reports", f"{path.sentence}.", _get_citations(path.reports))
        statements_by_link.setdefault((path.row, path.column), statement)
        if path.row != evidence.disease_index:
            network_edges.append(NetworkEdge(data.diseases.names[path.row], "disease", _EDGE_MEANINGS["disease"], 1))
        else:
            network_edges.append(NetworkEdge(data.microbes.names[path.column], "microbe", _EDGE_MEANINGS["microbe"], 0))
    statements = [*direct_statements, *statements_by_link.values()]
    if isinstance(reason, str):
        statements.insert(0, CitedStatement("Main reason", f"{reason[0].upper()}{reason[1:]}."))

    main_contributions = [
        (category, float(f"{value:.3g}")) for category, value in contributions.items() if abs(value) > threshold
    ]
    main_contributions.sort(key=lambda contribution: -contribution[1])
    return RowDetails(statements, main_contributions, list(dict.fromkeys(network_edges)))


def _get_score_column(table: pd.DataFrame, is_scored_by_confirmation: bool) -> str:
    """Return the name of the column that orders the rows of `table`.

    `is_scored_by_confirmation` is whether the rows are ordered by their confirmation probability.
    """
    if is_scored_by_confirmation:
        return "confirmation"
    if "probability" in table and table["probability"].notna().all():
        return "probability"
    return "score"


def get_ranking_headings(
    table: pd.DataFrame, is_scored_by_confirmation: bool, label_column: str = "microbe"
) -> Mapping[str, str]:
    """Return the headings of the columns to display, in display order.

    Args:
        table: The ranked rows.
        is_scored_by_confirmation: Whether the rows are ordered by their confirmation probability.
        label_column: The column that identifies a row, "microbe" or "disease".
    """
    score_column = _get_score_column(table, is_scored_by_confirmation)
    headings = {
        "rank": "Rank",
        label_column: label_column.title(),
        "site": "Site",
        score_column: score_column.title(),
        "expected_direction": "Expected direction",
    }
    if is_scored_by_confirmation:
        headings |= {"effect": "Expected AUC", "samples_needed": "Samples per group", "probability": "Probability"}
    else:
        headings["lift"] = "Lift"
    if "reason" in table:
        headings |= {"scope": "Scope", "reason": "Reason"}
    else:
        headings["linked_relative"] = "Already linked"
    headings["known_in"] = "Known in"
    headings["caveat"] = "Caveat"
    headings["confounders"] = "Possible confounders"
    if table["known"].any():
        headings["known_from"] = "Known from"
    if table[GROUPED_COLUMN].notna().any():
        headings[GROUPED_COLUMN] = "Grouped relatives"
    return headings


def build_ranking_section(
    prediction_result: PredictionResult, title: str, label_column: str = "microbe"
) -> ReportSection:
    """Return `prediction_result` as a section with `title`. `label_column` is "microbe" or "disease"."""
    table = prediction_result.table
    REPORT_ROW_LIMIT.require_row_count(len(table))
    is_single_row = len(table) == 1
    row_evidence = collect_row_evidence(prediction_result, paths_per_meta_path=2 if is_single_row else 1)
    statements_by_pair = {}
    if row_evidence:
        statements_by_pair = build_statements_by_pair(_query_direct_evidence(prediction_result, row_evidence))
    row_details = []
    for evidence, row in zip(row_evidence, table.to_dict("records"), strict=True):
        statements_by_site = statements_by_pair.get((row["disease"], row["microbe"]), {})
        direct_statements = [statement for statements in statements_by_site.values() for statement in statements]
        row_details.append(_build_row_details(prediction_result, evidence, row.get("reason"), direct_statements))

    headings = get_ranking_headings(table, prediction_result.is_scored_by_confirmation, label_column)
    table = table.assign(caveat=describe_contaminants(table))
    section = ReportSection(title, table, headings, label_column=label_column, row_details=row_details)
    section.empty_text = "There is no candidate."
    if not is_single_row:
        score_column = _get_score_column(table, prediction_result.is_scored_by_confirmation)
        section.intro = f"Open a {label_column} for its evidence."
        query_names = table["disease" if label_column == "microbe" else "microbe"].unique()
        subject = f"{label_column}s for {query_names[0]}" if len(query_names) == 1 else f"{label_column}s"
        plot = PlotSpec(f"Candidate {subject}", "", label_column, score_column)
        plot.axis_title = _SCORE_AXIS_TITLES[score_column]
        if "expected_direction" in table and table["expected_direction"].notna().all():
            plot.series = "expected_direction"
        section.plots = [plot]
        network_title = f"Reports that support the candidate {subject}"
        section.network = NetworkSpec(network_title, _NETWORK_CAPTION, "Source of the support", "Candidates, by rank")
    return section


def describe_training_data(prediction_result: PredictionResult) -> str:
    """Return a paragraph that names the model of `prediction_result` and counts the data that it was fitted to."""
    data = prediction_result.scorer.data
    sources = []
    finding_count = len(data.network.disease_indices)
    if finding_count:
        disease_count = int((data.network.degrees[0] > 0).sum())
        sources.append(f"{finding_count:,} reported findings on {format_count(disease_count, 'disease')}")
    cohort_count = int(data.tables.contrasts.measured[data.tables.observed_contrast_indices].sum())
    if cohort_count and prediction_result.is_scored_by_confirmation:
        sources.append(format_count(cohort_count, "measured cohort"))
    model_name = prediction_result.scorer.model.name
    return f"Ranked by the {model_name} model, from {' and '.join(sources)}. {HYPOTHESIS_DISCLAIMER}"


def _describe_first_candidates(table: pd.DataFrame, label_column: str) -> str:
    """Return a sentence that names the first rows of `table` by their `label_column`, with any expected direction."""
    rows = table.head(_MAX_NAMES_IN_CONCLUSION)
    labels = rows[label_column]
    if "expected_direction" in rows:
        directions = rows["expected_direction"].astype("str")
        labels = labels + (" (" + directions + ")").where(directions.isin([INCREASED, DECREASED]), "")
    subject = "The strongest candidate is" if len(rows) == 1 else "The strongest candidates are"
    if rows["known"].any():
        subject = "Including known pairs, the ranking starts with"
    return f"{subject} {format_conjunction_list(labels)}."


def build_prediction_report(prediction_result: PredictionResult) -> Report:
    """Return the report of `prediction_result`, which ranks microbes for a disease or diseases for a microbe."""
    table = prediction_result.table
    provenance = table.attrs["provenance"]
    query = provenance["query"]
    query_column = "disease" if query["microbe"] is None else "microbe"
    label_column = "microbe" if query_column == "disease" else "disease"
    if len(table):
        query_name = table[query_column].iloc[0]
        conclusion = _describe_first_candidates(table, label_column)
    else:
        query_name = query[query_column]
        conclusion = "There is no candidate."
    title = f"{label_column.title()}s to examine next for {query_name}"
    if prediction_result.site:
        title += f" at the {prediction_result.site} site"
    statements = list(prediction_result.generic_statements.values())
    if statements:
        notes = [note for note in prediction_result.notes if note not in statements]
        return Report(title, [*statements, GENERIC_RANKING_HINT], notes, [], provenance)
    section = build_ranking_section(prediction_result, f"Candidate {label_column}s", label_column)
    summary = [conclusion, describe_training_data(prediction_result)]
    return Report(title, summary, prediction_result.notes, [section], provenance)


def build_explanation_report(explanation: Explanation, prediction_result: PredictionResult) -> Report:
    """Return the report of `explanation`. `prediction_result` has one row, for the explained pair."""
    sections = [build_ranking_section(prediction_result, "The pair and its evidence")]
    row_evidence = collect_row_evidence(prediction_result, paths_per_meta_path=0)
    sections += build_cohort_sections(_query_direct_evidence(prediction_result, row_evidence))
    if len(explanation.studies):
        sections.append(ReportSection("Papers", explanation.studies, _PAPER_HEADINGS, label_column="reference"))
    pair = explanation.prediction
    title = f"{pair['microbe']} and {pair['disease']}"
    summary = [*explanation.summary_paragraphs, describe_training_data(prediction_result)]
    return Report(title, summary, explanation.notes, sections, explanation.provenance)

"""The HTML reports of `evidence` and `compare`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.caveats import describe_caveats
from microbelink.evidence_synthesis.contaminants import describe_contaminants
from microbelink.evidence_synthesis.summary import EvidenceViews, query_evidence
from microbelink.evidence_synthesis.summary_text import format_grade_summary
from microbelink.plotting.evidence_figures import format_cohort_labels, plot_evidence
from microbelink.plotting.figures import render_figure
from microbelink.report.evidence_headlines import format_comparison_headline, format_evidence_headline
from microbelink.report.page import CitedStatement, Figure, Report, ReportSection, RowDetails
from microbelink.utils.limits import REPORT_ROW_LIMIT

_AUC_HEADING = "AUC (95% CI)"
SUMMARY_HEADINGS = {
    "disease": "Disease",
    "microbe": "Microbe",
    "site": "Site",
    "direction": "Direction",
    "grade": "Grade",
    "caveat": "Caveat",
    "studies": "Papers",
    "increased": "Say increased",
    "decreased": "Say decreased",
    "cohorts": "Cohorts",
    "effect": _AUC_HEADING,
    "specificity": "Specificity",
    "confounders": "Possible confounders",
}
PAPER_HEADINGS = {
    "reference": "Paper",
    "year": "Year",
    "direction": "Direction",
    "studied_as": "Studied as",
    "site": "Site",
    "specimen": "Specimen",
    "case_group": "Who the cases were",
    "n_cases": "Cases",
    "n_controls": "Controls",
}
COHORT_HEADINGS = {
    "cohort": "Cohort",
    "site": "Site",
    "specimen": "Specimen",
    "assay": "Assay",
    "n_cases": "Cases",
    "n_controls": "Controls",
    "control_type": "Kind of control",
    "effect": _AUC_HEADING,
    "p_value": "P",
    "prevalence": "Prevalence",
    "adjustment": "Adjustment",
    "caveats": "Caveats of the cohort",
}
FOREST_PLOT_CAPTION = (
    "Left of 0.5 it is lower in cases, and right of it higher. Lines are 95% intervals; a diamond pools cohorts."
)
_STATEMENT_COLUMNS = ("disease", "microbe", "site", "direction", "cited_as", "url")
_MAX_FIGURE_ROWS = 30
StatementsByPair = dict[tuple[str, str], dict[str, list[CitedStatement]]]


def _replace_missing_text(cell: object, default: str = "") -> str:
    return cell if isinstance(cell, str) else default


def build_statements_by_pair(evidence: EvidenceViews, microbes: Iterable[str] | None = None) -> StatementsByPair:
    """Group the cohorts and papers of a query into one statement per direction.

    Args:
        evidence: The result of the query.
        microbes: The names of the microbes to include. The default is all.

    Returns:
        The statements by (disease, microbe) and then by site, which is "" where it is not stated. Both levels are
        default dictionaries.
    """
    statements: StatementsByPair = defaultdict(lambda: defaultdict(list))
    microbe_names = None if microbes is None else set(microbes)
    for heading, table, missing_direction_text in (
        ("Cohorts", evidence.cohorts, "No change"),
        ("Papers", evidence.studies, "Changed, with no direction given"),
    ):
        table = table[list(_STATEMENT_COLUMNS)]
        if microbe_names is not None:
            table = table[table["microbe"].isin(microbe_names)]
        citations: dict[tuple[str, str, str, str], dict[str, str | None]] = defaultdict(dict)
        rows = table.sort_values("direction", kind="stable").to_numpy(object).tolist()
        for disease, microbe, site, direction, label, url in rows:
            direction = _replace_missing_text(direction, missing_direction_text).capitalize()
            key = (disease, microbe, _replace_missing_text(site), direction)
            citations[key][label] = _replace_missing_text(url) or None
        for (disease, microbe, site, direction), urls_by_label in citations.items():
            sentence = f"{direction} ({site}):" if site else f"{direction}:"
            statement = CitedStatement(f"{heading} on {disease}", sentence, list(urls_by_label.items()))
            statements[disease, microbe][site].append(statement)
    return statements


def _group_measured_rows(summary: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Return each site with its rows of `summary` that have cohorts, in descending order of their number."""
    rows = summary[summary["cohorts"] > 0]
    groups = rows.groupby(rows["site"].fillna("no stated site"), sort=False)
    return sorted(((str(site), site_rows) for site, site_rows in groups), key=lambda group: -len(group[1]))


def build_cohort_sections(evidence: EvidenceViews) -> list[ReportSection]:
    """Return a section with the cohorts of the one pair in `evidence` and a forest plot per site, if it has cohorts."""
    if evidence.cohorts.empty:
        return []
    figures = []
    for site, rows in _group_measured_rows(evidence.summary):
        figure = plot_evidence(evidence, has_disease=True, has_microbe=True, rows=rows)
        figures.append(Figure(f"Forest plot ({site})", FOREST_PLOT_CAPTION, render_figure(figure, "svg")))
    table = evidence.cohorts.assign(cohort=format_cohort_labels(evidence.cohorts))
    return [ReportSection("Measured cohorts", table, COHORT_HEADINGS, label_column="cohort", figures=figures)]


def _build_pooled_figures(evidence: EvidenceViews, label_column: str) -> list[Figure]:
    """Return a figure of the first measured rows of `evidence` at the site that has most, or none if no row has one.

    `label_column` is the column that differs between the rows: "microbe" or "disease".
    """
    groups = _group_measured_rows(evidence.summary)
    if not groups:
        return []
    site, site_rows = groups[0]
    rows = site_rows.head(_MAX_FIGURE_ROWS)
    figure = plot_evidence(evidence, label_column == "microbe", label_column == "disease", rows)
    caption = "An AUC above 0.5 is higher in cases."
    measured_count = (evidence.summary["cohorts"] > 0).sum()
    if len(rows) < measured_count:
        caption += f" Of the {measured_count:,} rows with cohorts, these are the first {len(rows):,} at this site."
    return [Figure(f"What cohorts measure ({site})", caption, render_figure(figure, "svg"))]


def build_evidence_report(evidence: EvidenceViews, notes: Sequence[str], provenance: Mapping[str, Any]) -> Report:
    """Return the report of the `evidence`, `notes` and `provenance` that `query_evidence` returned."""
    REPORT_ROW_LIMIT.require_row_count(len(evidence.summary))
    table = evidence.summary.assign(caveat=describe_caveats(evidence.summary))
    query = provenance["query"]
    query_columns = [column for column in ("microbe", "disease") if query[column] is not None]
    query_names = [table[column].iloc[0] if len(table) else query[column] for column in query_columns]
    title = "What is known of " + " in ".join(query_names)
    if table.empty:
        return Report(title, notes[:1], notes, [], provenance)

    label_column = "disease" if query_columns == ["microbe"] else "microbe"
    statements = build_statements_by_pair(evidence)
    row_details = [
        RowDetails(statements[disease, microbe][_replace_missing_text(site)])
        for disease, microbe, site in zip(table["disease"], table["microbe"], table["site"], strict=True)
    ]
    headings = {
        column: heading
        for column, heading in SUMMARY_HEADINGS.items()
        if column == label_column or column not in query_columns
    }
    intro = f"Open a {label_column} for its papers and cohorts."
    summary_section = ReportSection("The evidence", table, headings, intro, label_column, row_details)
    sections = [summary_section]
    if query_columns == ["microbe", "disease"]:
        conclusion = " ".join(format_grade_summary(row) for _, row in table.iterrows())
        sections += build_cohort_sections(evidence)
        if len(evidence.studies):
            sections.append(ReportSection("Papers", evidence.studies, PAPER_HEADINGS, label_column="reference"))
    else:
        conclusion = format_evidence_headline(table, label_column)
        summary_section.figures = _build_pooled_figures(evidence, label_column)
    return Report(title, [conclusion, notes[0]], notes, sections, provenance)


def build_comparison_report(table: pd.DataFrame, data: Dataset) -> Report:
    """Return the report of a `table` from `compare`, with the papers and cohorts of each row taken from `data`."""
    notes = table.attrs["notes"]
    provenance = table.attrs["provenance"]
    query = provenance["query"]
    if table.empty:
        return Report(" and ".join(query["diseases"]), notes[:1], notes, [], provenance)

    diseases_by_suffix = {suffix: table[f"disease_{suffix}"].iloc[0] for suffix in ("a", "b")}
    headings = {"microbe": "Microbe", "site": "Site", "relation": "Relation"}
    paragraphs = format_comparison_headline(table, *diseases_by_suffix.values())
    paragraphs[-1] += f" {notes[0]}"
    row_details = [RowDetails() for _ in range(len(table))]
    download_names: dict[str, str] = {}
    for suffix, disease in diseases_by_suffix.items():
        evidence, _, _ = query_evidence(data, disease, None, query["site"], query["rank"], None)
        statements = build_statements_by_pair(evidence, table["microbe"])
        for details, microbe, site in zip(row_details, table["microbe"], table["site"], strict=True):
            details.statements += statements[disease, microbe][_replace_missing_text(site)]
        direction_column = f"direction_{suffix}"
        unchanged_mask = table[f"grade_{suffix}"].isna() & (table[f"cohorts_{suffix}"] > 0)
        table = table.assign(**{direction_column: table[direction_column].mask(unchanged_mask, "no change")})
        headings[direction_column] = f"{disease} ({suffix})"
        headings |= {f"grade_{suffix}": f"Grade ({suffix})", f"effect_{suffix}": f"AUC ({suffix})"}
        disease_columns = [
            column for column in table if column.endswith(f"_{suffix}") and column != f"disease_{suffix}"
        ]
        download_names |= {column: f"{column.removesuffix(f'_{suffix}')}: {disease}" for column in disease_columns}
    table = table.assign(caveat=describe_contaminants(table))
    headings["caveat"] = "Caveat"
    intro = "Open a microbe for its papers and cohorts."
    section = ReportSection(
        "Side by side", table, headings, intro, "microbe", row_details, download_names=download_names
    )
    title = " and ".join(diseases_by_suffix.values())
    return Report(title, paragraphs, notes, [section], provenance)

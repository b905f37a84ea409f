"""The HTML report of `match`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from microbelink.cohort.taxon_table import SUMMED
from microbelink.evidence_synthesis.contaminants import UNAVAILABLE_NOTE
from microbelink.matching.result import Match
from microbelink.matching.verdicts import sort_rows_by_verdict
from microbelink.plotting.figures import render_figure
from microbelink.plotting.match_figures import effects_figure, plot_ordination
from microbelink.report.enrichment import build_enrichment_section
from microbelink.report.evidence_pages import build_statements_by_pair
from microbelink.report.exposures import build_exposure_comparison_section
from microbelink.report.match_conclusion import (
    format_match_paragraphs,
    list_design_warnings,
    list_enriched_sets,
    list_similar_exposures,
)
from microbelink.report.match_tables import get_match_table
from microbelink.report.match_text import describe_taxon_caveats
from microbelink.report.messages import format_parameters_as_words
from microbelink.report.page import CitedStatement, Figure, Report, ReportSection, RowDetails
from microbelink.report.prediction_pages import build_ranking_section
from microbelink.report.similar_diseases import build_diseases_section, build_pubmed_citations
from microbelink.utils.errors import InputError, format_count

_DESIGN_HEADINGS = {"check": "Check", "finding": "Finding", "p_value": "P", "action": "Consequence"}
_COMMUNITY_HEADINGS = {
    "measure": "Measure",
    "section": "Part",
    "cases": "Cases",
    "controls": "Controls",
    "statistic": "Statistic",
    "value": "Value",
    "p_value": "P",
}
_MAX_ROWS_WITH_SUMMED_FEATURES = 10_000


def _get_statistic_headings(match: Match) -> dict[str, str]:
    """Return the headings of the effect sizes of `match`, and of the q value that decides its significance."""
    headings = {"effect": "AUC" if match.is_measured else "Effect", "log2_fold_change": "Log2 fold change"}
    return headings | ({"q_informed": "Informed q"} if match.study.uses_prior else {"q_value": "q"})


def _build_verdict_details(row: Any, statements_by_site: Mapping[str, list[CitedStatement]]) -> RowDetails:
    """Return the remark and pooled effect of a verdict `row`, then the `statements_by_site` that apply to its site."""
    statements = []
    if pd.notna(row.remark):
        sentence = f"{row.remark[0].upper()}{row.remark[1:]}."
        if row.verdict == "related":
            labels = row.references.split("; ") if pd.notna(row.references) else []
            urls_by_label = dict(build_pubmed_citations(row.pmids))
            citations = [(label, urls_by_label.get(label)) for label in labels]
            statements.append(CitedStatement("Related reports", sentence, citations))
        else:
            statements.append(CitedStatement("Remark", sentence))
    if pd.notna(row.measured):
        statements.append(CitedStatement("Pooled over cohorts", f"It was {row.measured}."))
    for site, site_statements in statements_by_site.items():
        if pd.isna(row.site) or site in (row.site, ""):
            statements += site_statements
    return RowDetails(statements)


def _build_verdicts_section(match: Match) -> ReportSection:
    """Return the verdict of each taxon in `match`, with the figure of its effects against the published evidence."""
    table = sort_rows_by_verdict(match.verdicts)
    table = table.assign(
        studies_for=table["agreeing"] + table["cohorts_agreeing"],
        studies_against=table["opposing"] + table["cohorts_opposing"],
        ncbi_name=table["compared_with"].where(table["compared_with"] != table["taxon"]),
        caveat=describe_taxon_caveats(table),
        study_direction=table["direction"].where(table["significant"], "not significant"),
    )
    disease = match.disease_name
    statements_by_pair = build_statements_by_pair(match.evidence, table["compared_with"].dropna())
    row_details = [
        _build_verdict_details(row, statements_by_pair.get((disease, row.compared_with), {}))
        for row in table.itertuples()
    ]
    headings = {
        "taxon": "Taxon",
        "ncbi_name": "Compared as",
        "verdict": "Verdict",
        "study_direction": "Your direction",
        **_get_statistic_headings(match),
        **({"site": "Site"} if table["site"].nunique() > 1 else {}),
        "evidence_direction": "Evidence says",
        "grade": "Grade",
        "studies_for": "Studies for",
        "studies_against": "Studies against",
        "caveat": "Caveat",
        "confounders": "Possible confounders",
    }
    intro = "Open a taxon for its papers and the reason for its verdict."
    missed_count = (~table["significant"]).sum()
    if missed_count:
        intro += (
            f" Besides your hits, the table has the established taxa that are not significant here ({missed_count:,})."
        )
    section = ReportSection(f"Your taxa in {disease}", table, headings, intro, "taxon", row_details)
    section.empty_text = f"No taxon is significant, and none that was tested is established in {disease}."
    with suppress(InputError):  # no taxon has a direction in both the study and the evidence
        svg = render_figure(effects_figure(match), "svg")
        caption = "Each point is a taxon. It agrees with the evidence in the upper right and lower left quadrants."
        section.figures = [Figure("Effects against the evidence", caption, svg)]
    return section


def _build_significant_taxa_section(match: Match) -> ReportSection:
    table = match.taxa[match.taxa["significant"]].sort_values("p_value", kind="stable")
    table = table.assign(caveat=describe_taxon_caveats(table))
    headings = {"taxon": "Taxon", "direction": "Direction", **_get_statistic_headings(match), "caveat": "Caveat"}
    empty_text = "No taxon is significant. The last section has the statistics of every taxon."
    return ReportSection("Significant taxa", table, headings, label_column="taxon", empty_text=empty_text)


def _build_design_section(match: Match) -> ReportSection:
    """Return the design checks of `match`, collapsed unless one of them has a consequence."""
    table = get_match_table(match, "design", format_parameters_as_words)
    is_collapsed = not list_design_warnings(match)
    return ReportSection("Design checks", table, _DESIGN_HEADINGS, label_column="check", is_collapsed=is_collapsed)


def _build_community_section(match: Match) -> ReportSection:
    intro = (
        "Medians with quartiles. Diversity, PERMANOVA and dispersion are tested under the study's design."
        " Where dispersion differs, that alone can make PERMANOVA significant."
    )
    caption = "Each point is a subject. Subjects with similar communities are close together."
    figure = Figure("Ordination", caption, render_figure(plot_ordination(match), "svg"))
    title = "Groups, diversity and composition"
    return ReportSection(title, match.community, _COMMUNITY_HEADINGS, intro, "measure", figures=[figure])


def _build_detail_sections(match: Match) -> list[ReportSection]:
    """Return the design, community, enrichment and exposure sections that `match` has.

    A section with no significant finding is collapsed.
    """
    sections = [_build_design_section(match), _build_community_section(match)] if match.is_measured else []
    if match.has_enrichment:
        sections.append(replace(build_enrichment_section(match), is_collapsed=not list_enriched_sets(match)))
    if match.has_confounders:
        section = build_exposure_comparison_section(match.confounders, match.describe_confounders())
        sections.append(replace(section, is_collapsed=not list_similar_exposures(match)))
    return sections


def _build_suggestions_section(match: Match) -> ReportSection:
    """Return the further microbes to examine for the disease of `match`, with fewer columns than `predict` shows."""
    section = build_ranking_section(match.prediction, "What else to examine")
    hidden_columns = ["site", "reason"]
    if match.prediction.is_scored_by_confirmation:
        hidden_columns.append("probability")
    headings = {column: heading for column, heading in section.column_headings.items() if column not in hidden_columns}
    intro = " ".join([*match.prediction.sort_order_notes, section.intro])
    return replace(section, column_headings=headings, intro=format_parameters_as_words(intro), plots=())


def _build_names_section(match: Match) -> ReportSection:
    """Return the outcome of each input row of `match`. A large table omits the features that were summed into taxa."""
    taxa = match.taxa
    intro = ""
    if match.is_measured and len(taxa) > _MAX_ROWS_WITH_SUMMED_FEATURES:
        summed_mask = taxa["outcome"].str.startswith(SUMMED)
        if summed_mask.any():
            intro = f"Not listed: {format_count(summed_mask.sum(), 'feature')} summed into these taxa."
            taxa = taxa[~summed_mask]
    headings = {
        "input": "As given",
        "compared_with": "Read as",
        "status": "Status",
        "outcome": "Outcome",
        "direction": "Direction",
        "p_value": "P",
        **_get_statistic_headings(match),
        "significant": "Significant",
        "suggestion": "Suggestion",
    }
    return ReportSection("What became of each name", taxa, headings, intro, "input", is_collapsed=True)


def build_match_report(match: Match) -> Report:
    """Return the report of `match`: its conclusion, notes, tables and methods."""
    notes = list(match.notes)
    methods = match.methods
    if match.has_enrichment:
        methods += f" {match.enrichment_methods}"
    elif UNAVAILABLE_NOTE not in notes:
        notes.append(UNAVAILABLE_NOTE)
    if match.disease is None:
        title = "Your taxa against reported studies"
        provenance = match.provenance
        sections = [_build_significant_taxa_section(match)] if match.is_measured else []
        sections += [build_diseases_section(match), *_build_detail_sections(match)]
    else:
        title = f"Your taxa and {match.disease_name}"
        provenance = match.suggestions.attrs["provenance"]
        sections = [_build_verdicts_section(match), *_build_detail_sections(match)]
        sections += [build_diseases_section(match), _build_suggestions_section(match)]
    sections.append(_build_names_section(match))
    return Report(title, format_match_paragraphs(match), notes, sections, provenance, methods)

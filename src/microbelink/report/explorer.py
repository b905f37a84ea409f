"""The explorer: one HTML page that embeds the tables of every disease, microbe, pair and exposure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.description import format_recency_note
from microbelink.data.lookup import locate_site
from microbelink.evidence_synthesis import grades
from microbelink.evidence_synthesis.aggregation import aggregate_evidence
from microbelink.evidence_synthesis.caveats import describe_caveats
from microbelink.evidence_synthesis.cohorts import MEASURED_RANKS
from microbelink.evidence_synthesis.contaminants import (
    format_contaminant_notes,
    mark_contaminants,
)
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.evidence_synthesis.stool import is_stool_query
from microbelink.evidence_synthesis.summary import EvidenceViews, label_summary_table
from microbelink.plotting.evidence_figures import format_cohort_labels
from microbelink.prediction.predictor import Predictor
from microbelink.prediction.selection import CandidateSelection
from microbelink.report.evidence_pages import COHORT_HEADINGS, PAPER_HEADINGS, SUMMARY_HEADINGS
from microbelink.report.explorer_exposures import build_explorer_exposures
from microbelink.report.explorer_rankings import build_explorer_rankings, get_ranking_row_limit
from microbelink.report.messages import format_parameters_as_words
from microbelink.report.page import format_provenance, render_html_page
from microbelink.report.search_keys import build_search_vocabulary
from microbelink.report.table_serialization import serialize_pair_table
from microbelink.report.text import HYPOTHESIS_DISCLAIMER
from microbelink.utils.limits import EXPLORER_ROW_LIMIT

EXPLORER_TITLE = "Microbes and disease"
_INTERVAL_COLUMNS = ("effect_low", "effect_high")
_DISEASE_HEADINGS = {
    "disease": "Disease",
    "papers": "All papers",
    "cohorts": "All cohorts",
    "established": "Established",
    "sites": "Studies by site",
}


def _format_study_counts_by_site(evidence: EvidenceViews) -> pd.Series:
    """Return the study counts of each disease in `evidence` as text, such as "gut (12), oral (3)"."""
    studies = pd.concat([evidence.studies, evidence.cohorts]).dropna(subset="site")
    study_counts = studies.groupby(["disease", "site"])["study"].nunique()
    sites = study_counts.sort_values(ascending=False, kind="stable").reset_index(name="study_count")
    labels = sites["site"] + " (" + sites["study_count"].astype("str") + ")"
    return labels.groupby(sites["disease"]).agg(", ".join)


def _build_disease_table(evidence: EvidenceViews, summary: pd.DataFrame) -> pd.DataFrame:
    """Return each disease of `summary` with its counts in `evidence`, in descending order of study count."""
    names = pd.Index(summary["disease"].unique(), name="disease")
    counts = {
        "papers": evidence.studies.groupby("disease")["study"].nunique(),
        "cohorts": evidence.cohorts.groupby("disease")["study"].nunique(),
        "established": summary.groupby("disease")["established"].sum(),
    }
    table = pd.DataFrame(counts, names).fillna(0).astype(int)
    study_counts = table["papers"] + table["cohorts"]
    table["sites"] = _format_study_counts_by_site(evidence)
    return table.iloc[np.lexsort((names, -study_counts))].reset_index()


def _collect_subtypes(data: Dataset, included_names: set[str]) -> dict[str, list[str]]:
    """Return, for each disease of `data` that has any, its subtypes that are in `included_names`."""
    names = data.tables.diseases.names
    parent_indices, subtype_indices = build_subtype_matrix(data, data.tables.diseases).nonzero()
    subtypes: dict[str, list[str]] = {}
    for parent_index, subtype_index in zip(parent_indices, subtype_indices, strict=True):
        if parent_index != subtype_index and names[subtype_index] in included_names:
            subtypes.setdefault(names[parent_index], []).append(names[subtype_index])
    return subtypes


def _build_microbe_table(predictor: Predictor, summary: pd.DataFrame) -> pd.DataFrame:
    """Return each microbe of `predictor` or `summary` with its rank, in descending order of graded disease count."""
    graded_diseases = summary["disease"].where(summary["grade"].notna())
    disease_counts = graded_diseases.groupby(summary["microbe"]).nunique()
    names = disease_counts.index.union(predictor.network.microbes.names).unique()
    disease_counts = disease_counts.reindex(names, fill_value=0).sort_values(ascending=False, kind="stable")
    table = disease_counts.rename_axis("microbe").reset_index(name="diseases")
    microbes = predictor.data.tables.microbes
    ranks_by_name = dict(zip(microbes.names, microbes.ranks, strict=True))
    return table.assign(taxon_rank=table["microbe"].map(ranks_by_name))


def _require_explorer_size(predictor: Predictor, site: str | None, selection: CandidateSelection) -> None:
    """Raise InputError if the links of `predictor`, or its ranking at `site` under `selection`, exceed their limit.

    Both counts are known before any evidence is aggregated or scored. Each link has a row in the summary.
    """
    EXPLORER_ROW_LIMIT.require_row_count(len(predictor.data.network.linked_pairs[0]))
    predictor.require_ranking_size(get_ranking_row_limit(predictor), None, site, selection)


def build_explorer_payload(
    predictor: Predictor,
    site: str | None = None,
    selection: CandidateSelection | None = None,
    warnings: Sequence[str] = (),
) -> dict[str, Any]:
    """Build the data of the explorer.

    Args:
        predictor: The fitted model and its dataset.
        site: The body site of the candidates. It does not filter the evidence.
        selection: The candidate filters. They do not filter the evidence.
        warnings: The warnings of the run, to show before the page's notes.

    Returns:
        JSON data for the page's script.
    """
    data = predictor.data
    selection = selection or CandidateSelection()
    is_stool = is_stool_query(site) and selection.planned_cohort.allows_stool
    _require_explorer_size(predictor, site, selection)
    site = locate_site(predictor.network, site, predictor.model.uses_cohorts)
    evidence = EvidenceViews(data, aggregate_evidence(data, np.arange(len(data.tables.diseases))), None)
    summary = label_summary_table(data, evidence.evidence_summary.table)
    summary = mark_contaminants(summary, data)
    summary["caveat"] = describe_caveats(summary)
    summary["confounders"] = evidence.confounders.values
    summary["established"] = summary["grade"].isin(grades.ESTABLISHED_GRADES)

    diseases = _build_disease_table(evidence, summary)
    microbes = _build_microbe_table(predictor, summary)
    cohorts = evidence.cohorts.assign(cohort=format_cohort_labels(evidence.cohorts))
    tables = {
        "diseases": serialize_pair_table(diseases, _DISEASE_HEADINGS),
        "microbes": serialize_pair_table(microbes, {"diseases": "Diseases"}, "taxon_rank"),
        "summary": serialize_pair_table(
            summary, SUMMARY_HEADINGS, *_INTERVAL_COLUMNS, "taxid", "taxon_rank", "established"
        ),
        "papers": serialize_pair_table(evidence.studies, PAPER_HEADINGS, "url"),
        "cohorts": serialize_pair_table(cohorts, COHORT_HEADINGS, *_INTERVAL_COLUMNS, "direction", "url"),
    }
    rankings = build_explorer_rankings(predictor, summary, site, selection, is_stool)
    exposures = build_explorer_exposures(data, diseases["disease"])
    exposure_names = [exposure["name"] for exposure in exposures["catalog"]]

    ranking_description = f"Candidates are ranked by the {predictor.model.name} model. {HYPOTHESIS_DISCLAIMER}"
    if site:
        ranking_description += f" They are for the {site} site."
    notes = [*warnings, format_recency_note(data, "This is what the data holds")]
    if summary["established"].any():
        notes.append(grades.format_agreement_rates())
        notes += format_contaminant_notes(summary[summary["established"]])
    notes += evidence.confounders.notes
    return {
        "title": EXPLORER_TITLE,
        "tables": tables,
        "subtypes": _collect_subtypes(data, set(diseases["disease"])),
        "rankings": rankings,
        "ranks": MEASURED_RANKS,
        "rankingSite": site,
        "rankingDescription": ranking_description,
        "exposures": exposures,
        "vocabulary": build_search_vocabulary(data, diseases["disease"], microbes["microbe"], exposure_names),
        "notes": [format_parameters_as_words(note) for note in notes],
        "provenance": format_provenance(predictor.build_provenance(site=site, **vars(selection))),
    }


def render_explorer_page(
    predictor: Predictor, site: str | None, selection: CandidateSelection, warnings: list[str]
) -> bytes:
    """Return the explorer as HTML. See `build_explorer_payload` for `predictor`, `site`, `selection` and `warnings`."""
    return render_html_page(EXPLORER_TITLE, {"explorer": build_explorer_payload(predictor, site, selection, warnings)})

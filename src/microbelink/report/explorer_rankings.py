"""The candidates that the explorer lists for each disease, body site and taxonomic rank."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from microbelink.evidence_synthesis.cohorts import MEASURED_RANKS
from microbelink.evidence_synthesis.contaminants import (
    describe_contaminants,
)
from microbelink.models.base import Scorer
from microbelink.prediction.caveats import add_caveats_at_sites
from microbelink.prediction.dispatch import build_model_notes, get_primary_sites, has_reasons, specify_cohort
from microbelink.prediction.generic_rankings import find_generic_rankings
from microbelink.prediction.predictor import Predictor
from microbelink.prediction.result import PredictionResult, get_confirmation_score_mask
from microbelink.prediction.selection import CandidateSelection
from microbelink.prediction.tables import rank_microbes_at_sites
from microbelink.report.prediction_pages import get_ranking_headings
from microbelink.report.row_evidence import collect_row_evidence
from microbelink.report.table_serialization import serialize_pair_table
from microbelink.utils.limits import EXPLORER_ROW_LIMIT, REPORT_ROW_LIMIT, RowLimit

_MAX_CITATIONS_PER_REASON = 3


def get_ranking_row_limit(predictor: Predictor) -> RowLimit:
    """Return the limit on a ranking by `predictor`, which is lower if each row's reason needs a path search."""
    return EXPLORER_ROW_LIMIT if has_reasons(predictor.model) else REPORT_ROW_LIMIT


def _add_missing_reasons(prediction_result: PredictionResult) -> pd.DataFrame:
    """Return the table of `prediction_result`, with each row's strongest path as `reason` if the model gives none."""
    table = prediction_result.table
    if "reason" in table:
        return table
    REPORT_ROW_LIMIT.require_row_count(len(table))
    reasons: list[str | None] = []
    for evidence in collect_row_evidence(prediction_result, paths_per_meta_path=1):
        strongest_path = max(evidence.paths, key=lambda path: path.weight, default=None)
        if strongest_path is None:
            reasons.append(None)
        else:
            citations = strongest_path.reports.format_citations(_MAX_CITATIONS_PER_REASON)
            reasons.append(f"{strongest_path.sentence} ({citations})")
    return table.assign(reason=reasons)


def _iter_scorers(predictor: Predictor, disease_names: pd.Series) -> Iterator[tuple[Scorer, np.ndarray]]:
    """Yield the scorers that `predictor` uses for `disease_names`, each with the rows of the diseases that it ranks.

    A disease with studies only of its subtypes is not a node of the network, so it is added as a query adds it.
    """
    network = predictor.network
    yield predictor.get_scorer(network), np.arange(network.shape[0])
    if not predictor.model.supports_new_diseases:
        return
    table_diseases = network.tables.diseases
    studied_indices = np.flatnonzero(pd.Index(table_diseases.names).isin(disease_names))
    entries = [table_diseases.entries[index] for index in np.setdiff1d(studied_indices, network.disease_table_indices)]
    # The ensemble's scores do not depend on other unlinked nodes. Those of another model may.
    entry_batches = [entries] if has_reasons(predictor.model) else [[entry] for entry in entries]
    for entry_batch in filter(None, entry_batches):
        data = network.with_nodes(diseases=entry_batch)
        yield predictor.get_scorer(data), np.arange(network.shape[0], data.shape[0])


def _select_queries(
    scorer: Scorer, scorer_rows: np.ndarray, studied_sites: pd.DataFrame, default_site: str | None
) -> dict[str | None, np.ndarray]:
    """Return the diseases to rank for each requested site, with `default_site` first.

    Args:
        scorer: The fitted model.
        scorer_rows: The indices of the diseases.
        studied_sites: Each `disease` that has evidence, with each `site` at which it has any.
        default_site: The only site to rank at. With None, each disease is ranked at its default site and at every
            site where it is studied.
    """
    network = scorer.data
    names_by_site = {default_site: studied_sites["disease"]}
    if default_site is None:
        for site, disease_names in studied_sites.groupby("site", sort=False)["disease"]:
            if scorer.model.uses_cohorts or site in network.findings.sites:
                names_by_site[site] = disease_names
    scorer_names = pd.Index(network.diseases.names[scorer_rows])
    rows_by_site = {site: scorer_rows[scorer_names.isin(names)] for site, names in names_by_site.items()}
    return {site: rows for site, rows in rows_by_site.items() if len(rows)}


def _iter_ranked_tables(
    scorer: Scorer, rows_by_site: dict[str | None, np.ndarray], selections: list[CandidateSelection], is_stool: bool
) -> Iterator[tuple[str | None, int, pd.DataFrame]]:
    """Yield each site of `rows_by_site`, each index into `selections`, and the table that `scorer` gives for them.

    If `is_stool` is False, no candidate has confounders.
    """
    # A disease's default site is usually also requested by name, and is scored once.
    queries_by_site = {
        site: list(zip(rows.tolist(), get_primary_sites(scorer, rows, site), strict=True))
        for site, rows in rows_by_site.items()
    }
    queries = sorted(set().union(*queries_by_site.values()))
    index_by_query = {query: index for index, query in enumerate(queries)}
    rows = np.array([row for row, _ in queries])
    sites = np.array([site for _, site in queries], object)
    table, query_indices, selection_indices = rank_microbes_at_sites(scorer, rows, sites, selections)
    table, _ = add_caveats_at_sites(scorer.data, table, rows[query_indices], sites[query_indices], is_stool)
    table["caveat"] = describe_contaminants(table)
    for site, site_queries in queries_by_site.items():
        site_mask = np.isin(query_indices, [index_by_query[query] for query in site_queries])
        for selection_index in range(len(selections)):
            yield site, selection_index, table[site_mask & (selection_indices == selection_index)]


def _iter_rankings(
    scorer: Scorer,
    rows_by_site: dict[str | None, np.ndarray],
    default_site: str | None,
    selection: CandidateSelection,
    is_stool: bool,
) -> Iterator[dict[str, Any]]:
    """Yield the serialized result of `predict` for some diseases, per site and taxonomic rank.

    Args:
        scorer: The fitted model.
        rows_by_site: The result of `_select_queries`.
        default_site: The site of the query, whose rankings the page shows first.
        selection: The candidate filters. If it has no rank, there is also a ranking for each of `MEASURED_RANKS`.
        is_stool: False if the query names a specimen other than stool. No candidate has confounders then.
    """
    network = scorer.data
    ranks = [rank for rank in MEASURED_RANKS if selection.rank is None and rank in network.microbes.ranks]
    selections = [selection, *(replace(selection, rank=rank) for rank in ranks)]
    model_notes = {
        (site, network.diseases.names[row]): build_model_notes(scorer, row, site)
        for site, rows in rows_by_site.items()
        for row in rows.tolist()
    }
    for site, selection_index, ranked_table in _iter_ranked_tables(scorer, rows_by_site, selections, is_stool):
        table = _add_missing_reasons(PredictionResult(ranked_table, scorer, site, [], selection.samples))
        # Diseases that are scored by confirmation have other columns, so they are serialized separately.
        confirmation_mask = table["disease"].isin(table["disease"][get_confirmation_score_mask(table)].unique())
        for rows in (table[mask] for mask in (~confirmation_mask, confirmation_mask) if mask.any()):
            result = PredictionResult(rows, scorer, site, [], selection.samples)
            sort_notes = result.sort_order_notes if selection.sort in ("score", "confirmation") else []
            headings = get_ranking_headings(rows, result.is_scored_by_confirmation)
            yield {
                "site": "" if site == default_site else site,
                "rank": ("", *ranks)[selection_index],
                "notes": {
                    disease_name: [*sort_notes, *model_notes[site, disease_name]]
                    for disease_name in rows["disease"].unique()
                },
                "generic": find_generic_rankings(rows, selection, scorer.data),
                "table": serialize_pair_table(rows, headings, "taxid"),
            }


def build_explorer_rankings(
    predictor: Predictor, summary: pd.DataFrame, site: str | None, selection: CandidateSelection, is_stool: bool
) -> list[dict[str, Any]]:
    """Return the rankings by `predictor` for the diseases and sites of the evidence `summary`.

    `site` is the `default_site` of `_iter_rankings`, which also describes `selection` and `is_stool`.
    """
    studied_sites = summary[["disease", "site"]].drop_duplicates()
    rankings: list[dict[str, Any]] = []
    for scorer, scorer_rows in _iter_scorers(predictor, studied_sites["disease"]):
        cohort_scorer = specify_cohort(scorer, selection.planned_cohort)
        rows_by_site = _select_queries(cohort_scorer, scorer_rows, studied_sites, site)
        if rows_by_site:
            rankings += _iter_rankings(cohort_scorer, rows_by_site, site, selection, is_stool)
    return rankings

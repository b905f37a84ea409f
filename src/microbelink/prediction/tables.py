"""The ranked tables of `predict`."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.disease_hierarchy import (
    build_subtype_matrix,
    find_broader_rows,
)
from microbelink.evidence_synthesis.established import KnownPairs, find_known_pairs
from microbelink.evidence_synthesis.sites import compute_studied_mask
from microbelink.models.base import Model, Scorer
from microbelink.prediction.dispatch import (
    build_display_columns,
    compute_output_columns,
    compute_unfitted_site_taxon_mask,
    get_primary_sites,
    get_site_taxon_mask,
    map_batches,
)
from microbelink.prediction.genus_groups import GROUPED_COLUMN, count_guaranteed_rows
from microbelink.prediction.selection import CandidateSelection
from microbelink.similarity.taxonomic import compute_taxonomic_relations
from microbelink.utils.errors import InputError
from microbelink.utils.logs import track_progress

ResultT = TypeVar("ResultT")
_CELL_BATCH_SIZE = 250_000


class _RankedPairs(NamedTuple):
    """The rank, disease index, microbe index and output values of each selected pair, with its `KnownPairs`."""

    ranks: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    values: dict[str, np.ndarray]


class MicrobeRankings(NamedTuple):
    """Several rankings of microbes, concatenated by query and then by selection.

    Attributes:
        table: The ranked pairs.
        query_indices: The query of each row of `table`.
        selection_indices: The selection of each row of `table`.
    """

    table: pd.DataFrame
    query_indices: np.ndarray
    selection_indices: np.ndarray


def _concatenate_values(batches: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {column_name: np.concatenate([batch[column_name] for batch in batches]) for column_name in batches[0]}


def _concatenate_rankings(rankings: Sequence[_RankedPairs]) -> _RankedPairs:
    ranks, rows, columns, values = zip(*rankings, strict=True)
    return _RankedPairs(
        np.concatenate(ranks), np.concatenate(rows), np.concatenate(columns), _concatenate_values(values)
    )


def _map_score_batches(
    scorer: Scorer,
    rows: np.ndarray,
    sites: np.ndarray,
    samples_per_group: int,
    reduce_batch: Callable[[np.ndarray, dict[str, np.ndarray]], list[ResultT]],
) -> list[ResultT]:
    """Score queries in batches of one site, and return one result per query, in order.

    Args:
        scorer: The fitted model.
        rows: The disease index of each query.
        sites: The site of each query, or "" for none.
        samples_per_group: As for `compute_output_columns`.
        reduce_batch: Takes the indices of a batch's queries and their `compute_output_columns`, and returns the result
            of each. It may be called from several threads.
    """
    batch_size = max(1, _CELL_BATCH_SIZE // scorer.data.shape[1])
    results: dict[int, ResultT] = {}
    with track_progress("Scoring", len(rows)) as advance_progress:

        def score_batch(indices: np.ndarray) -> list[ResultT]:
            matrices = compute_output_columns(scorer, rows[indices], sites[indices[0]] or None, samples_per_group)
            advance_progress(len(indices))
            return reduce_batch(indices, matrices)

        for site in sorted(set(sites)):
            site_indices = np.flatnonzero(sites == site)
            batches = np.split(site_indices, range(batch_size, len(site_indices), batch_size))
            site_results = chain.from_iterable(map_batches(scorer, score_batch, batches))
            results.update(zip(site_indices.tolist(), site_results, strict=True))
    return [results[index] for index in range(len(rows))]


def _restrict_mask_to_site_taxa(candidate_mask: np.ndarray, site_taxon_mask: np.ndarray) -> np.ndarray:
    """Return the intersection of `candidate_mask` and `site_taxon_mask`, or `candidate_mask` if that is empty."""
    restricted_mask = candidate_mask & site_taxon_mask
    return restricted_mask if restricted_mask.any() else candidate_mask


class _MicrobeCandidates:
    """The microbes that `selection` makes `model` rank for each disease of `data` at `site`, whatever the scores."""

    def __init__(self, model: Model, data: Dataset, site: str | None, selection: CandidateSelection) -> None:
        self.selection = selection
        self.grouped_microbes = data.microbes if selection.groups_relatives(model, data) else None
        self._eligible_mask = selection.get_rank_mask(model, data)
        if site and not model.uses_sites:
            site_microbe_indices = data.network.microbe_indices[data.findings.get_text_column("site") == site]
            self._eligible_mask &= np.isin(np.arange(data.shape[1]), site_microbe_indices)

    def compute_mask(self, known_mask: np.ndarray, site_taxon_mask: np.ndarray) -> np.ndarray:
        """Return a mask of one disease's candidates, from its pairs in `known_mask` and its `site_taxon_mask`."""
        candidate_mask = self._eligible_mask & (self.selection.include_known | ~known_mask)
        if self.selection.includes_all_ranks:
            return candidate_mask
        return _restrict_mask_to_site_taxa(candidate_mask, site_taxon_mask | known_mask)


def count_ranked_microbes(
    model: Model, data: Dataset, rows: np.ndarray, site: str | None, selection: CandidateSelection
) -> int:
    """Return the row count of `rank_microbes` for `rows`, `site` and `selection`, without fitting `model` to `data`.

    A known pair may have no probability or lift. In those orders it is not counted, and neither is a taxon that
    may be grouped with its relatives, so the count is a lower bound.
    """
    candidates = _MicrobeCandidates(model, data, site, selection)
    known_masks = find_known_pairs(data, rows).known_mask
    site_taxon_masks = compute_unfitted_site_taxon_mask(model, data, rows, site)
    row_count = 0
    for known_mask, site_taxon_mask in zip(known_masks, site_taxon_masks, strict=True):
        candidate_mask = candidates.compute_mask(known_mask, site_taxon_mask)
        if selection.sort in ("probability", "lift"):
            candidate_mask &= ~known_mask
        if candidates.grouped_microbes is None:
            candidate_count = int(candidate_mask.sum())
        else:
            candidate_count = count_guaranteed_rows(candidates.grouped_microbes, candidate_mask)
        row_count += min(candidate_count, selection.top or candidate_count)
    return row_count


def _find_linked_relatives(data: Dataset, rows: np.ndarray, columns: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """Return for each pair a parent taxon, or else a child taxon, that is already linked to the disease.

    The pairs are given by `rows` and `columns` in the network of `data`.
    """
    names = data.microbes.names
    child_indices, parent_indices = compute_taxonomic_relations(data.microbes).parents.nonzero()
    parent_by_column = np.full(data.shape[1], -1)
    parent_by_column[child_indices] = parent_indices
    distinct_rows, row_indices = np.unique(rows, return_inverse=True)
    links = build_subtype_matrix(data)[distinct_rows] @ data.network.sparse_matrix
    link_rows, link_columns = links.nonzero()
    # The keys of one disease are spaced so that a missing parent, -1, matches no microbe.
    key_stride = data.shape[1] + 1
    link_offsets = link_rows.astype(np.int64) * key_stride
    pair_offsets = row_indices * key_stride

    last_child_by_key = pd.Series(link_columns).groupby(link_offsets + parent_by_column[link_columns]).max()
    children = last_child_by_key.reindex(pair_offsets + columns, fill_value=-1).to_numpy()
    parents = parent_by_column[columns]
    parent_mask = pd.Index(pair_offsets + parents).isin(link_offsets + link_columns)
    relatives = np.full(len(rows), None, object)
    relatives[children >= 0] = "child " + names[children[children >= 0]]
    relatives[parent_mask] = "parent " + names[parents[parent_mask]]
    return pd.array(relatives, dtype="str")


def _find_linked_broader_diseases(
    data: Dataset, rows: np.ndarray, columns: np.ndarray
) -> pd.api.extensions.ExtensionArray:
    """Return for each pair the nearest broader disease that is linked to the microbe.

    The pairs are given by `rows` and `columns` in the network of `data`.
    """
    links = data.network.sparse_matrix
    names = np.full(len(rows), None, object)
    for row, pair_indices in pd.Series(rows).groupby(rows).indices.items():
        for broader_row in reversed(find_broader_rows(data, row)):
            linked_columns = links.indices[links.indptr[broader_row] : links.indptr[broader_row + 1]]
            names[pair_indices[np.isin(columns[pair_indices], linked_columns, kind="table")]] = data.diseases.names[
                broader_row
            ]
    return pd.array(names, dtype="str")


def _build_table(scorer: Scorer, ranked_pairs: _RankedPairs, sites: np.ndarray) -> pd.DataFrame:
    """Return the table of the `ranked_pairs` of `scorer`, each of which is at the corresponding one of `sites`."""
    data = scorer.data
    ranks, rows, columns, values = ranked_pairs
    known_pairs = KnownPairs(values["reported_mask"], values["known_mask"])
    known_sources = np.full(len(rows), None, object)
    known_sources[known_pairs.known_mask] = "cohorts"
    known_sources[known_pairs.reported_mask] = "papers"
    return pd.DataFrame(
        {
            "rank": ranks,
            "disease": data.diseases.names[rows],
            "microbe": data.microbes.names[columns],
            "taxid": data.microbes.taxids.take(columns),
            "score": values["score"],
            "known": known_pairs.known_mask,
            "taxon_rank": pd.array([rank or None for rank in data.microbes.ranks], dtype="str").take(columns),
            **build_display_columns(scorer, rows, columns, sites, values, known_pairs),
            "linked_relative": _find_linked_relatives(data, rows, columns),
            "known_in": _find_linked_broader_diseases(data, rows, columns),
            "known_from": pd.array(known_sources, dtype="str"),
            GROUPED_COLUMN: pd.array(values[GROUPED_COLUMN], dtype="str"),
        }
    )


def rank_microbes_at_sites(
    scorer: Scorer,
    rows: np.ndarray,
    sites: np.ndarray,
    selections: Sequence[CandidateSelection],
    required_column: int | None = None,
) -> MicrobeRankings:
    """Rank microbes for several queries under several selections, scoring each query once.

    Args:
        scorer: The fitted model.
        rows: The disease index of each query.
        sites: The site of each query, as `get_primary_sites` returns it.
        selections: The selections, which must have the same `samples`.
        required_column: A microbe to rank even if it is not a candidate.
    """
    distinct_rows, row_indices = np.unique(rows, return_inverse=True)
    known_pairs = find_known_pairs(scorer.data, distinct_rows)
    candidates_by_site = {
        site: [_MicrobeCandidates(scorer.model, scorer.data, site, selection) for selection in selections]
        for site in {site_name or None for site_name in sites}
    }

    def rank_query(
        row: int, site: str | None, values: dict[str, np.ndarray], site_taxon_mask: np.ndarray
    ) -> list[_RankedPairs]:
        rankings = []
        for candidates in candidates_by_site[site]:
            candidate_mask = candidates.compute_mask(values["known_mask"], site_taxon_mask)
            if required_column is not None:
                candidate_mask[required_column] = True
            columns, ranks, top_values = candidates.selection.select_top_candidates(
                values, candidate_mask, candidates.grouped_microbes
            )
            rankings.append(_RankedPairs(ranks, np.full(len(columns), row), columns, top_values))
        return rankings

    def rank_batch(indices: np.ndarray, matrices: dict[str, np.ndarray]) -> list[list[_RankedPairs]]:
        site = sites[indices[0]] or None
        site_taxon_masks = get_site_taxon_mask(scorer, rows[indices], site)
        matrices |= {mask_name: mask[row_indices[indices]] for mask_name, mask in known_pairs._asdict().items()}
        return [
            rank_query(row, site, {name: matrix[index] for name, matrix in matrices.items()}, site_taxon_masks[index])
            for index, row in enumerate(rows[indices].tolist())
        ]

    rankings_per_query = _map_score_batches(scorer, rows, sites, selections[0].samples, rank_batch)
    rankings = [ranking for query_rankings in rankings_per_query for ranking in query_rankings]
    ranking_indices = np.repeat(np.arange(len(rankings)), [len(ranking.ranks) for ranking in rankings])
    query_indices, selection_indices = np.divmod(ranking_indices, len(selections))
    table = _build_table(scorer, _concatenate_rankings(rankings), sites[query_indices])
    return MicrobeRankings(table, query_indices, selection_indices)


def rank_microbes(
    scorer: Scorer,
    rows: np.ndarray,
    site: str | None,
    selection: CandidateSelection,
    required_column: int | None = None,
) -> pd.DataFrame:
    """Return the table of the microbes that `scorer` ranks for the diseases in `rows` at `site`, under `selection`.

    The microbe `required_column` is ranked even if it is not a candidate.
    """
    sites = get_primary_sites(scorer, rows, site)
    return rank_microbes_at_sites(scorer, rows, sites, [selection], required_column).table


def rank_candidate_diseases(
    scorer: Scorer, column: int, site: str | None, selection: CandidateSelection
) -> pd.DataFrame:
    """Return the table of the diseases that `scorer` ranks for microbe `column` at `site`, under `selection`."""
    if selection.rank is not None and not selection.includes_all_ranks:
        raise InputError(f"`rank={selection.rank!r}` filters microbes, so it cannot be combined with `microbe`.")
    data = scorer.data
    rows = np.arange(data.shape[0])
    known_pairs = KnownPairs(*(mask[:, 0] for mask in find_known_pairs(data, rows, np.array([column]))))
    known_mask = known_pairs.known_mask
    candidate_mask = selection.include_known | ~known_mask
    if site:
        candidate_mask &= compute_studied_mask(data, site)
    if not selection.includes_all_ranks:
        site_taxon_mask = get_site_taxon_mask(scorer, rows, site)[:, column] | known_mask
        candidate_mask = _restrict_mask_to_site_taxa(candidate_mask, site_taxon_mask)
    # Without a candidate, one disease is still scored, so that the empty table has the model's columns.
    scored_rows = rows[candidate_mask] if candidate_mask.any() else rows[:1]
    sites = get_primary_sites(scorer, rows, site)

    def select_column(indices: np.ndarray, matrices: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
        return [{name: matrix[[index], column] for name, matrix in matrices.items()} for index in range(len(indices))]

    cells = _map_score_batches(scorer, scored_rows, sites[scored_rows], selection.samples, select_column)
    values = _concatenate_values(cells) | {name: mask[scored_rows] for name, mask in known_pairs._asdict().items()}
    top_indices, ranks, top_values = selection.select_top_candidates(values, candidate_mask[scored_rows])
    top_rows = scored_rows[top_indices]
    ranked_pairs = _RankedPairs(ranks, top_rows, np.full(len(top_rows), column), top_values)
    return _build_table(scorer, ranked_pairs, sites[top_rows])

"""Detection of the records that report nearly the same findings."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.disease_tree import build_depth_matrix, build_relation_matrix
from microbelink.data.duplicates.links import LinkStrength, StudyLink
from microbelink.data.tables import UNNAMED_STUDY_PREFIX, Tables

_SIGN_COUNT = 3
_WINDOW_SIZE = 8
"""The number of following lists that a list is paired with, in the inverted index of one finding and disease."""
_MIN_SHARED_FINDINGS = 3
_DUPLICATE_OVERLAP = 0.85
"""The proportion of a paper's shorter list of findings that its longer list, by other curators, also contains."""
_SITE_PRIOR_WEIGHT = 100
"""The pseudocount, in findings, that shrinks a disease's taxon frequencies toward those of its site."""

# `benchmarks.deduplication` measures these thresholds.
_MIN_PROBABLE_LOG_ODDS = 9.0
_MIN_STRONG_LOG_ODDS = 20.0
_MIN_STRONG_JACCARD_INDEX = 0.5
_MIN_IDENTICAL_FINDINGS = 8
_MIN_IDENTICAL_JACCARD_INDEX = 0.8


class _FindingLists(NamedTuple):
    """The findings that each input contains for each study. Every field has one row per list.

    Attributes:
        study_indices: The study of each list.
        findings: A binary matrix with a column per combination of a taxon and a direction.
        diseases: A binary matrix with a column per disease.
        sites: A binary matrix with a column per site. A list with no stated site has every site.
    """

    study_indices: np.ndarray
    findings: sparse.csr_array
    diseases: sparse.csr_array
    sites: sparse.csr_array


def is_nearly_identical(shared_counts: Any, first_counts: Any, second_counts: Any) -> Any:
    """Return whether lists of `first_counts` and `second_counts` findings, with `shared_counts` in common, match."""
    union_counts = first_counts + second_counts - shared_counts
    return (shared_counts >= _MIN_IDENTICAL_FINDINGS) & (shared_counts >= _MIN_IDENTICAL_JACCARD_INDEX * union_counts)


def _build_binary_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix of `shape` that is 1 at each pair of `rows` and `columns`, which may repeat."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape).sign()


def _build_finding_lists(tables: Tables) -> _FindingLists:
    """Return one list of the significant, reported observations of `tables` per study and input."""
    contrasts = tables.contrasts
    observations = tables.observations
    reported_mask = observations.significant & ~contrasts.measured[observations.contrast]
    contrast_indices = observations.contrast[reported_mask]
    origin_indices, origins = pd.factorize(contrasts.origin)
    list_keys = contrasts.study * len(origins) + origin_indices
    distinct_keys, rows = np.unique(list_keys[contrast_indices], return_inverse=True)
    list_count = len(distinct_keys)
    finding_keys = (observations.microbe * _SIGN_COUNT + observations.sign + 1)[reported_mask]
    site_indices, site_names = pd.factorize(contrasts.site)
    site_mask = np.zeros((list_count, len(site_names)))
    site_mask[rows, site_indices[contrast_indices]] = 1
    site_mask[~site_mask[:, site_names != ""].any(axis=1)] = 1
    return _FindingLists(
        study_indices=distinct_keys // len(origins),
        findings=_build_binary_matrix(rows, finding_keys, (list_count, _SIGN_COUNT * len(tables.microbes))),
        diseases=_build_binary_matrix(rows, contrasts.disease[contrast_indices], (list_count, len(tables.diseases))),
        sites=sparse.csr_array(site_mask),
    )


def _find_candidate_pairs(
    lists: _FindingLists, broader_diseases: sparse.csr_array, query_mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the pairs of `lists` that are worth scoring, in time linear in the number of findings.

    This is sorted-neighborhood blocking on an inverted index of findings and diseases. The lists under one key are
    sorted by their MinHash, so that similar lists are within `_WINDOW_SIZE` of each other even if the key is common.

    Args:
        lists: The lists of findings.
        broader_diseases: A matrix of lists by diseases, which is nonzero for a list's diseases and their ancestors.
        query_mask: A mask of `lists`. Each pair includes at least one of these.
    """
    list_count, key_count = lists.findings.shape
    key_hashes = np.random.default_rng(0).random(key_count)
    min_hashes = np.minimum.reduceat(key_hashes[lists.findings.indices], lists.findings.indptr[:-1])
    finding_rows, finding_keys = lists.findings.nonzero()
    entry_indices, disease_indices = broader_diseases[finding_rows].nonzero()
    rows = finding_rows[entry_indices].astype(np.int64)
    index_keys = disease_indices.astype(np.int64) * key_count + finding_keys[entry_indices]
    queried_mask = pd.Index(index_keys).isin(index_keys[query_mask[rows]])
    rows = rows[queried_mask]
    index_keys = index_keys[queried_mask]
    order = np.lexsort((rows, min_hashes[rows], index_keys))
    rows = rows[order]
    index_keys = index_keys[order]

    pair_keys = []
    for offset in range(1, _WINDOW_SIZE + 1):
        first_rows = rows[:-offset]
        second_rows = rows[offset:]
        pair_mask = (index_keys[:-offset] == index_keys[offset:]) & (query_mask[first_rows] | query_mask[second_rows])
        pair_keys.append(first_rows[pair_mask] * list_count + second_rows[pair_mask])
    distinct_keys, key_counts = np.unique(np.concatenate(pair_keys), return_counts=True)
    return np.divmod(distinct_keys[key_counts > 1], list_count)


def _count_common_columns(first_matrix: sparse.csr_array, second_matrix: sparse.csr_array) -> np.ndarray:
    """Return the dot product of each row of `first_matrix` with the same row of `second_matrix`."""
    return first_matrix.multiply(second_matrix).sum(axis=1)


def _count_background_findings(
    findings: sparse.csr_array, queries: sparse.csr_array, categories: sparse.csr_array
) -> tuple[sparse.csr_array, np.ndarray]:
    """Count the findings of the lists that have a category, such as a site, in common with each query.

    Args:
        findings: A binary matrix of lists by findings.
        queries: A matrix of queries by categories.
        categories: A matrix of lists by categories.

    Returns:
        A matrix of counts with a row per distinct query, and the row of each query.
    """
    query_keys = queries.sign() @ np.random.default_rng(0).random(queries.shape[1])
    _, first_indices, query_rows = np.unique(query_keys, return_index=True, return_inverse=True)
    counts = (queries[first_indices] @ categories.T).sign() @ findings
    counts.sort_indices()
    return counts, query_rows


def _compute_log_odds(
    lists: _FindingLists, related_diseases: sparse.csr_array, shorter_rows: np.ndarray, longer_rows: np.ndarray
) -> np.ndarray:
    """Return the log odds that each pair of lists comes from one study, as opposed to two studies of the disease.

    Args:
        lists: The lists of findings.
        related_diseases: A matrix of lists by diseases, which is nonzero where they are related.
        shorter_rows: The list of each pair that has fewer findings.
        longer_rows: The other list of each pair.
    """
    if not len(shorter_rows):
        return np.zeros(0)
    pair_indices, keys = lists.findings[shorter_rows].nonzero()
    shared_mask = lists.findings[longer_rows[pair_indices], keys] > 0
    list_lengths = np.diff(lists.findings.indptr)
    shorter_lengths = list_lengths[shorter_rows][pair_indices]
    longer_lengths = list_lengths[longer_rows][pair_indices]
    pair_sites = lists.sites[shorter_rows] + lists.sites[longer_rows]

    site_counts, site_rows = _count_background_findings(lists.findings, pair_sites, lists.sites)
    site_rows = site_rows[pair_indices]
    site_frequencies = (site_counts[site_rows, keys] - shared_mask) / site_counts.sum(axis=1)[site_rows]
    disease_counts, disease_rows = _count_background_findings(
        lists.findings, related_diseases[shorter_rows], lists.diseases
    )
    disease_rows = disease_rows[pair_indices]
    other_counts = disease_counts[disease_rows, keys] - 1 - shared_mask
    other_totals = disease_counts.sum(axis=1)[disease_rows] - shorter_lengths - longer_lengths
    frequencies = (other_counts + _SITE_PRIOR_WEIGHT * site_frequencies) / (other_totals + _SITE_PRIOR_WEIGHT)

    null_probabilities = np.minimum(1 - np.exp(-longer_lengths * frequencies), _DUPLICATE_OVERLAP)
    likelihood_ratios = np.where(
        shared_mask, _DUPLICATE_OVERLAP / null_probabilities, (1 - _DUPLICATE_OVERLAP) / (1 - null_probabilities)
    )
    return np.bincount(pair_indices, np.log(likelihood_ratios))


def _score_list_pairs(tables: Tables, query_contrast_mask: np.ndarray) -> pd.DataFrame:
    """Score the pairs of studies of `tables` that share findings on one disease.

    Args:
        tables: The tables.
        query_contrast_mask: A mask of the contrasts. Each pair has a study with one of these.

    Returns:
        A row per pair of lists, with the `study` index and finding `count` of the `first` and `second` list,
        their `shared_count`, their `log_odds`, and whether they have a `same_site`.
    """
    lists = _build_finding_lists(tables)
    broader_diseases = sparse.csr_array(lists.diseases @ build_depth_matrix(tables.diseases).T)
    related_diseases = lists.diseases @ build_relation_matrix(tables.diseases)
    query_mask = np.isin(lists.study_indices, tables.contrasts.study[query_contrast_mask])
    first_rows, second_rows = _find_candidate_pairs(lists, broader_diseases, query_mask)
    shared_counts = _count_common_columns(lists.findings[first_rows], lists.findings[second_rows]).astype(int)
    pair_mask = (
        (shared_counts >= _MIN_SHARED_FINDINGS)
        & (lists.study_indices[first_rows] != lists.study_indices[second_rows])
        & (_count_common_columns(related_diseases[first_rows], lists.diseases[second_rows]) > 0)
    )
    pair_rows = np.sort([first_rows[pair_mask], second_rows[pair_mask]], axis=0)
    list_lengths = np.diff(lists.findings.indptr)
    order = np.argsort(list_lengths[pair_rows], axis=0, kind="stable")
    shorter_rows, longer_rows = np.take_along_axis(pair_rows, order, axis=0)
    columns = {
        "shared_count": shared_counts[pair_mask],
        "same_site": _count_common_columns(lists.sites[shorter_rows], lists.sites[longer_rows]) > 0,
        "log_odds": _compute_log_odds(lists, related_diseases, shorter_rows, longer_rows),
    }
    for prefix, rows in (("first", shorter_rows), ("second", longer_rows)):
        columns[f"{prefix}_study"] = lists.study_indices[rows]
        columns[f"{prefix}_count"] = list_lengths[rows]
    return pd.DataFrame(columns)


def find_list_links(tables: Tables, query_contrast_mask: np.ndarray) -> list[StudyLink]:
    """Return the links between the studies of `tables` whose findings overlap far beyond chance, strongest first.

    Each link involves a study with a contrast in `query_contrast_mask`.
    """
    reported_mask = query_contrast_mask & ~tables.contrasts.measured
    if not reported_mask[tables.observations.contrast[tables.observations.significant]].any():
        return []
    pairs = _score_list_pairs(tables, reported_mask)
    pairs = pairs[pairs["log_odds"] >= _MIN_PROBABLE_LOG_ODDS].sort_values("log_odds", ascending=False, kind="stable")
    links = []
    for pair in pairs.itertuples():
        # A placeholder study may compile many papers, and so contain all the findings of any one.
        study_ids = tables.studies.id[[pair.first_study, pair.second_study]]
        unnamed_count = sum(study_id.startswith(UNNAMED_STUDY_PREFIX) for study_id in study_ids)
        union_count = pair.first_count + pair.second_count - pair.shared_count
        is_strong = (
            pair.log_odds >= _MIN_STRONG_LOG_ODDS and pair.shared_count >= _MIN_STRONG_JACCARD_INDEX * union_count
        )
        is_identical = is_nearly_identical(pair.shared_count, pair.first_count, pair.second_count)
        if is_strong and is_identical and unnamed_count <= 1:
            strength = LinkStrength.CERTAIN
        elif is_strong and not unnamed_count:
            strength = LinkStrength.STRONG
        elif pair.same_site and not unnamed_count:
            strength = LinkStrength.PROBABLE
        else:
            continue
        reason = f"{pair.shared_count:,} of {union_count:,} findings are in both"
        links.append(StudyLink(pair.first_study, pair.second_study, strength, reason))
    return links

"""Signatures under the null hypothesis. Every null model preserves the correlation between taxa."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from microbelink.cohort.analysis import CohortAnalysis
from microbelink.data.dataset import Dataset
from microbelink.datasets.correlations import POOLED_SITE, TaxonCorrelations, count_site_projects
from microbelink.evidence_synthesis.cohorts import MEASURED_RANKS, MIN_PROJECTS
from microbelink.matching.signature import Signature
from microbelink.matching.signature_similarity import (
    MAX_ABSOLUTE_Z,
    SignatureBatch,
    SignatureSimilarity,
    compute_auc_z_scores,
)
from microbelink.stats.factor_model import draw_correlated_normals, draw_normal_mixture
from microbelink.stats.significance import NULL_AUC

_MIN_STRATUM_SIZE = 12
# Tuned on hits from cohorts with permuted labels, in the projects whose id has an even checksum.
_SELECTION_GAIN = 2.5
_LOG_EPSILON = 1e-7
_MIN_COVERED_FRACTION = 0.5


def compute_microbe_loadings(data: Dataset, correlations: TaxonCorrelations) -> np.ndarray:
    """Return the factor loadings in `correlations`, with a row per microbe of `data`.

    A microbe that `correlations` lacks gets the mean loadings of its nearest relatives there.
    """
    taxonomy = data.name_resolver.taxon_resolver.taxonomy
    loadings = np.zeros((data.shape[1], correlations.loadings.shape[1]), np.float32)
    table_lineages = np.array(
        [taxonomy.get_ranked_lineage(taxonomy.get_current_taxid(int(taxid)) or 0) for taxid in correlations.taxids]
    )
    lineages = data.microbes.lineages
    for depth in range(1, lineages.shape[1]):
        means = pd.DataFrame(correlations.loadings).groupby(table_lineages[:, depth]).mean().drop(0, errors="ignore")
        indices = means.index.get_indexer(lineages[:, depth])
        loadings[indices >= 0] = means.to_numpy()[indices[indices >= 0]]
    indices = pd.Index(correlations.taxids).get_indexer(data.microbes.taxids.to_numpy(int, na_value=0))
    loadings[indices >= 0] = correlations.loadings[indices[indices >= 0]]
    return loadings


def compute_mixture_loadings(data: Dataset, components: Sequence[TaxonCorrelations]) -> np.ndarray:
    """Return the factor loadings of a mixture, with the axes `components`, microbes of `data` and factors."""
    return np.stack([compute_microbe_loadings(data, correlations) for correlations in components])


def permute_signature(signature: Signature, analysis: CohortAnalysis) -> SignatureBatch:
    """Return the `signature` of a cohort under each permutation of the group labels in `analysis`."""
    row_weights = signature.row_weights[: len(analysis.tested_indices)]
    row_indices = np.flatnonzero(np.diff(row_weights.indptr))
    standard_errors = analysis.effects["standard_error"].to_numpy()[row_indices]
    null_auc = NULL_AUC + analysis.null_z[:, row_indices] * standard_errors
    values = compute_auc_z_scores(null_auc, standard_errors) @ row_weights[row_indices]
    return SignatureBatch(
        np.broadcast_to(signature.compared_taxa.microbe_indices, values.shape), values, includes_unchanged=True
    )


def simulate_tested_lists(
    observed: SignatureBatch, loadings: np.ndarray, draw_count: int, rng: np.random.Generator
) -> SignatureBatch:
    """Return `draw_count` signatures over the taxa of `observed`, with normal z scores correlated by `loadings`.

    `loadings` is the result of `compute_mixture_loadings`. The random numbers are drawn from `rng`.
    """
    z = draw_normal_mixture(loadings[:, observed.microbe_indices[0]], draw_count, rng)
    np.clip(z, -MAX_ABSOLUTE_Z, MAX_ABSOLUTE_Z, out=z)
    return SignatureBatch(np.broadcast_to(observed.microbe_indices, z.shape), z, includes_unchanged=True)


def _amplify_loadings(loadings: np.ndarray) -> np.ndarray:
    """Return `loadings`, whose last axis is the factors, with stronger correlations and still unit variances."""
    communalities = (loadings**2).sum(axis=-1, keepdims=True)
    return _SELECTION_GAIN * loadings / np.sqrt(1 + (_SELECTION_GAIN**2 - 1) * communalities)


def _draw_selected_normals(loadings: np.ndarray, draw_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `draw_count` normal draws with amplified `loadings`, since selection for significance adds correlation.

    The random numbers are drawn from `rng`.
    """
    return draw_correlated_normals(_amplify_loadings(loadings), draw_count, rng)


def simulate_hit_directions(
    observed: SignatureBatch, loadings: np.ndarray, draw_count: int, rng: np.random.Generator
) -> SignatureBatch:
    """Return `draw_count` signatures over the hits of `observed`, with random signs correlated by `loadings`.

    The random numbers are drawn from `rng`.
    """
    z = _draw_selected_normals(loadings[observed.microbe_indices[0]], draw_count, rng)
    return SignatureBatch(np.broadcast_to(observed.microbe_indices, z.shape), np.sign(z))


def has_unknown_correlations(
    observed: SignatureBatch, data: Dataset, site: str | None, components: Sequence[TaxonCorrelations]
) -> bool:
    """Return whether `observed` is a result from outside the gut, most of whose taxa no one of `components` has.

    `components` represent `site`, and `observed` refers to the microbes of `data`.
    """
    if not observed.includes_unchanged or site in (None, POOLED_SITE):
        return False
    taxids = data.microbes.taxids.to_numpy(int, na_value=0)[observed.microbe_indices[0]]
    covered_mask = np.isin(taxids, np.concatenate([correlations.taxids for correlations in components]))
    return bool(np.count_nonzero(covered_mask) < _MIN_COVERED_FRACTION * len(taxids))


def simulate_conservative_lists(
    observed: SignatureBatch,
    site_loadings: np.ndarray,
    pooled_loadings: np.ndarray,
    draw_count: int,
    rng: np.random.Generator,
) -> list[SignatureBatch]:
    """Return two sets of `draw_count` null signatures, from `rng`, for an `observed` with unknown correlations.

    Loadings that are imputed as the mean of a taxon's relatives understate its correlations. Both the mixture
    `site_loadings` and the matrix `pooled_loadings` are therefore amplified.
    """
    return [
        simulate_tested_lists(observed, _amplify_loadings(loadings), draw_count, rng)
        for loadings in (site_loadings, pooled_loadings[None])
    ]


def requires_direction_null(observed: SignatureBatch, site: str | None) -> bool:
    """Return whether the list `observed` must also be tested against `simulate_hit_directions` at `site`.

    Random lists assume that the pooled correlations describe the site, which fails where few projects contribute.
    """
    is_directed_list = not observed.includes_unchanged and observed.values.size > 0 and observed.values.all()
    return bool(is_directed_list and site and count_site_projects(site) < MIN_PROJECTS)


def _stratify_taxa_by_frequency(frequencies: np.ndarray) -> np.ndarray:
    """Return a stratum index for each of `frequencies`, grouping similar values. Zeros form a separate stratum."""
    negated_frequencies, inverse_indices, change_counts = np.unique(
        -frequencies, return_inverse=True, return_counts=True
    )
    strata = np.zeros(len(negated_frequencies), int)
    stratum = 0
    stratum_size = 0
    for index, change_count in enumerate(change_counts):
        remaining_count = change_counts[index:][negated_frequencies[index:] < 0].sum()
        if not negated_frequencies[index] or min(stratum_size, remaining_count) >= _MIN_STRATUM_SIZE:
            stratum += 1
            stratum_size = 0
        strata[index] = stratum
        stratum_size += change_count
    return strata[inverse_indices]


def simulate_hit_lists(
    observed: SignatureBatch,
    similarity: SignatureSimilarity,
    site: str | None,
    loadings: np.ndarray,
    draw_count: int,
    rng: np.random.Generator,
) -> SignatureBatch:
    """Return signatures in which each hit is replaced by a random change of the same rank and reporting frequency.

    A change is a taxon with a direction. Within a stratum, the changes with the shortest exponential waiting times are
    selected. The times come from correlated normal draws, so correlated taxa tend to be selected together.

    Args:
        observed: The study's hits.
        similarity: The source of the reporting frequencies.
        site: The body site at which reports are counted, or None for all sites.
        loadings: The factor loadings of each microbe.
        draw_count: The number of signatures.
        rng: The random number generator.
    """
    microbe_count = similarity.data.shape[1]
    frequencies = similarity.count_reports(site)
    changes = pd.DataFrame(
        {
            "sign": np.repeat([-1, 0, 1], microbe_count),
            "column": np.tile(np.arange(microbe_count), 3),
            "frequency": frequencies.ravel(),
            "rank": np.tile(pd.Index(MEASURED_RANKS).get_indexer(similarity.data.microbes.ranks), 3),
            "is_reported": np.tile(frequencies[1] > 0, 3),
            "is_tested": np.tile(similarity.compute_tested_mask(site), 3),
        }
    )
    changes["is_directed"] = changes["sign"] != 0
    hits = pd.MultiIndex.from_arrays([np.sign(observed.values[0]).astype(int), observed.microbe_indices[0]])
    changes["is_hit"] = pd.MultiIndex.from_frame(changes[["sign", "column"]]).isin(hits)
    category_columns = ["rank", "is_reported", "is_tested", "is_directed"]
    changes["stratum"] = changes.groupby(category_columns)["frequency"].transform(
        lambda frequency: _stratify_taxa_by_frequency(frequency.to_numpy())
    )
    changes = changes[changes.groupby([*category_columns, "stratum"])["is_hit"].transform("any")]

    microbe_indices, inverse_indices = np.unique(changes["column"], return_inverse=True)
    normals = _draw_selected_normals(loadings[microbe_indices], draw_count, rng)
    signs = changes["sign"].to_numpy()
    selected_indices = [np.empty((draw_count, 0), int)]
    for member_indices in changes.groupby([*category_columns, "stratum"]).indices.values():
        z = normals[:, inverse_indices[member_indices]]
        tail_probabilities = ndtr(-z * signs[member_indices]) if signs[member_indices[0]] else 2 * ndtr(-np.abs(z))
        waiting_times = -np.log1p(_LOG_EPSILON - tail_probabilities) / np.maximum(
            changes["frequency"].to_numpy()[member_indices], 1
        )
        hit_count = changes["is_hit"].to_numpy()[member_indices].sum()
        selected_indices.append(member_indices[waiting_times.argpartition(hit_count - 1, axis=1)[:, :hit_count]])
    drawn_indices = np.hstack(selected_indices)
    return SignatureBatch(changes["column"].to_numpy()[drawn_indices], signs[drawn_indices])

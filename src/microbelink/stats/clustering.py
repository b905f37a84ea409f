"""Find and measure dependence between the rows of a table of residuals."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_MAD_TO_STANDARD_DEVIATION = 1.4826
_REPLICATE_STANDARD_DEVIATIONS = (3, 5)
_BACKGROUND_QUANTILE = 0.998
_MIN_WITHIN_GROUP_EXCESS = 5
_MIN_REPLICATE_CORRELATION = 0.3
_MAX_REPLICATE_CORRELATION = 0.97
_BACKGROUND_ROW_COUNT = 300
_MAX_ABSOLUTE_CORRELATION = 0.999  # keeps Fisher's z finite
_NORM_EPSILON = 1e-12
_DISTANT_NEIGHBOR_RANKS = slice(5, 10)
_MIN_NEAREST_SAME_GROUP_FRACTION = 0.95
_MIN_NEIGHBOR_Z = 6


class ClusterDependence(NamedTuple):
    """The dependence between the rows of one cluster.

    Attributes:
        design_effect: The factor by which the clusters inflate the variance of a contrast.
        correlation: The mean correlation of two rows in one cluster.
    """

    design_effect: float
    correlation: float


def estimate_cluster_dependence(residuals: np.ndarray, contrast: np.ndarray, clusters: np.ndarray) -> ClusterDependence:
    """Return how `clusters` (an index per row) affect `contrast`, averaged over standardized columns of `residuals`."""
    row_count = len(clusters)
    indicator = sparse.csr_array((np.ones(row_count), (clusters, np.arange(row_count))))
    weighted_residuals = contrast[:, None] * residuals
    design_effect = ((indicator @ weighted_residuals) ** 2).sum() / (weighted_residuals**2).sum()
    pair_count = (np.bincount(clusters) ** 2).sum() - row_count
    cross_products = ((indicator @ residuals) ** 2).sum() - (residuals**2).sum()
    return ClusterDependence(float(design_effect), float(cross_products / (pair_count * residuals.shape[1])))


def _cluster_rows_within_groups(profiles: np.ndarray, is_case: np.ndarray, threshold: float) -> np.ndarray:
    """Return a cluster index per row of `profiles`, linking rows of one group that correlate above `threshold`.

    Average linkage prevents a chain of moderately similar rows from forming one cluster. `is_case` gives the group of
    each row.
    """
    clusters = np.arange(len(profiles))
    for group_mask in (is_case, ~is_case):
        correlations = profiles[group_mask] @ profiles[group_mask].T
        candidate_mask = (correlations > threshold).sum(axis=1) > 1
        if candidate_mask.sum() < 2:
            continue
        from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and most studies never get here

        distances = 1 - correlations[np.ix_(candidate_mask, candidate_mask)][np.triu_indices(candidate_mask.sum(), 1)]
        labels = fcluster(linkage(np.maximum(distances, 0), "average"), 1 - threshold, "distance")
        clusters[np.flatnonzero(group_mask)[candidate_mask]] = clusters.max() + labels
    return np.unique(clusters, return_inverse=True)[1]


def _subsample_rows(rows: np.ndarray) -> np.ndarray:
    """Return at most `_BACKGROUND_ROW_COUNT` evenly spaced `rows`."""
    step = 1 + len(rows) // _BACKGROUND_ROW_COUNT
    return rows[::step]


def _normalize_profiles(residuals: np.ndarray) -> np.ndarray:
    """Return the rows of `residuals` centered and of length 1, so that their dot products are correlations."""
    centered_residuals = residuals - residuals.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centered_residuals, axis=1, keepdims=True)
    return (centered_residuals / (norms + _NORM_EPSILON)).astype(np.float32)


def has_replicate_neighbors(residuals: np.ndarray, is_case: np.ndarray) -> bool:
    """Return whether nearly every row of `residuals` has a replicate, by the groups in `is_case` of its neighbors.

    A row's nearest neighbor is then in its own group, and its sixth to tenth neighbors far less often. A community
    type or a group effect moves both alike. The test needs no threshold on the correlation, so it works on few taxa.
    """
    if len(residuals) <= _DISTANT_NEIGHBOR_RANKS.stop:
        return False
    profiles = _normalize_profiles(residuals)
    query_indices = _subsample_rows(np.arange(len(profiles)))
    correlations = profiles[query_indices] @ profiles.T
    correlations[np.arange(len(query_indices)), query_indices] = -np.inf
    neighbor_indices = np.argsort(-correlations, axis=1)[:, : _DISTANT_NEIGHBOR_RANKS.stop]
    same_group_mask = is_case[neighbor_indices] == is_case[query_indices, None]
    nearest_fraction = same_group_mask[:, 0].mean()
    distant_fraction = same_group_mask[:, _DISTANT_NEIGHBOR_RANKS].mean()
    # The binomial variance is at most 0.25, and is doubled because nearest neighbors are often mutual.
    z = (nearest_fraction - distant_fraction) / np.sqrt(0.5 / len(query_indices))
    return bool(nearest_fraction >= _MIN_NEAREST_SAME_GROUP_FRACTION and z >= _MIN_NEIGHBOR_Z)


def cluster_replicates(residuals: np.ndarray, is_case: np.ndarray, min_mean_size: float) -> np.ndarray:
    """Return a cluster index per row of `residuals`.

    Rows of one group in `is_case` share a cluster if they correlate far more than the other pairs. If the mean cluster
    size per row reaches `min_mean_size`, replicates are present. The threshold is then lowered to the correlation that
    rows of different groups reach, since a false negative costs more than a false positive.
    """
    profiles = _normalize_profiles(residuals)
    case_profiles = _subsample_rows(profiles[is_case])
    control_profiles = _subsample_rows(profiles[~is_case])
    background_z = np.arctanh(
        np.clip(case_profiles @ control_profiles.T, -_MAX_ABSOLUTE_CORRELATION, _MAX_ABSOLUTE_CORRELATION)
    )
    median_z = np.median(background_z)
    standard_deviation = _MAD_TO_STANDARD_DEVIATION * np.median(np.abs(background_z - median_z))
    lenient_z, strict_z = median_z + standard_deviation * np.array(_REPLICATE_STANDARD_DEVIATIONS)
    lenient_z = np.clip(np.quantile(background_z, _BACKGROUND_QUANTILE), lenient_z, strict_z)
    # Community types, such as the vaginal ones, correlate unrelated rows in both groups. Replicates share a group.
    within_group_correlations = np.concatenate(
        [(rows @ rows.T)[np.triu_indices(len(rows), 1)] for rows in (case_profiles, control_profiles)]
    )
    within_group_fraction = (within_group_correlations > np.tanh(strict_z)).mean()
    has_within_group_excess = within_group_fraction >= _MIN_WITHIN_GROUP_EXCESS * (background_z > strict_z).mean()
    if not (has_within_group_excess or has_replicate_neighbors(residuals, is_case)):
        return np.arange(len(profiles))
    for fisher_z in (strict_z, lenient_z):
        threshold = np.clip(np.tanh(fisher_z), _MIN_REPLICATE_CORRELATION, _MAX_REPLICATE_CORRELATION)
        clusters = _cluster_rows_within_groups(profiles, is_case, threshold)
        if np.bincount(clusters)[clusters].mean() < min_mean_size:
            break
    return clusters

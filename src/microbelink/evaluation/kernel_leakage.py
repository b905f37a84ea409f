"""A test of whether scores are better explained by the kernels of the full data than by those of the training set.

A kernel that includes held-out links also changes the scores of other pairs. The test therefore uses only pairs that
are unlinked in the full data, so that a method is not penalized for ranking held-out pairs well.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evaluation.splits import Fold
from microbelink.similarity.profiles import compute_cosine_similarity, compute_gaussian_kernel
from microbelink.utils.threads import split_row_blocks

_MAX_QUERY_COUNT = 400
_MAX_MICROBE_COUNT = 2_500
_MAX_PAIR_COUNT = 60_000
_MIN_PAIR_COUNT = 1_500
_MIN_HELD_OUT_COUNT = 20
_RESIDUAL_VARIANCE_FLOOR = 1e-4
"""The fraction of the scores' variance below which a fit is treated as exact."""
_SINGULAR_VALUE_CUTOFF = 1e-12
_BLOCK_CELL_COUNT = 4_000_000
"""The number of cells of the microbe kernel that are held in memory at a time."""


def _generate_kernel_features(
    link_data: Dataset, kernel_data: Dataset, row_indices: np.ndarray, column_indices: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the links of `link_data`, propagated over each axis by each kernel of `kernel_data`.

    Each matrix is restricted to `row_indices` and `column_indices`, which refer to `link_data`.
    """
    disease_indices = pd.Index(kernel_data.diseases.names).get_indexer(link_data.diseases.names)
    microbe_indices = pd.Index(kernel_data.microbes.names).get_indexer(link_data.microbes.names)
    links = link_data.network.sparse_matrix
    profiles = kernel_data.network.sparse_matrix
    microbe_profiles = profiles.T.tocsr()
    selected_links = links[row_indices]
    for compute_kernel in (compute_gaussian_kernel, compute_cosine_similarity):
        disease_kernel = compute_kernel(profiles, rows=disease_indices[row_indices])[:, disease_indices]
        yield disease_kernel @ links[:, column_indices]
        microbe_feature = np.empty((len(row_indices), len(column_indices)))
        kernel_sums = np.empty(len(column_indices))
        for block in split_row_blocks((len(column_indices), kernel_data.shape[1]), _BLOCK_CELL_COUNT):
            kernel_rows = microbe_indices[column_indices[block]]
            transposed_kernel = compute_kernel(microbe_profiles, rows=kernel_rows).T[microbe_indices]
            microbe_feature[:, block] = selected_links @ transposed_kernel
            kernel_sums[block] = transposed_kernel.sum(axis=0)
        yield microbe_feature
        if compute_kernel is compute_gaussian_kernel:
            # Most methods normalize the kernel by its row sums.
            yield microbe_feature / kernel_sums


def compute_full_kernel_gain(data: Dataset, fold: Fold, input_data: Dataset, scores: np.ndarray, seed: int) -> float:
    """Compare regressions of the scores on the kernels of the full data and on those of the training set.

    Args:
        data: The full data.
        fold: The fold that was scored.
        input_data: The network that the scores were computed from.
        scores: The scores, as queries by microbes.
        seed: The seed of the sample of pairs.

    Returns:
        The fraction of the residual variance that the full data's kernels remove, or NaN if there are too few pairs.
    """
    rng = np.random.default_rng(seed)
    fold_input = fold.fold_input
    disease_degrees, microbe_degrees = input_data.network.degrees
    query_indices = rng.permutation(np.flatnonzero(disease_degrees[fold_input.disease_indices]))[:_MAX_QUERY_COUNT]
    row_indices = fold_input.disease_indices[query_indices]
    column_indices = rng.permutation(input_data.shape[1])[:_MAX_MICROBE_COUNT]
    unlinked_mask = input_data.network.sparse_matrix[row_indices][:, column_indices].toarray() == 0
    negative_mask = fold.negative_mask[np.ix_(query_indices, column_indices)] & unlinked_mask
    sample_indices = rng.permutation(np.flatnonzero(negative_mask))[:_MAX_PAIR_COUNT]
    if len(sample_indices) < _MIN_PAIR_COUNT or len(fold.target_indices[0]) < _MIN_HELD_OUT_COUNT:
        return np.nan

    def center_values_by_query(values: np.ndarray, use_ranks: bool = True) -> np.ndarray:
        """Return `values` at the sampled pairs, centered per query.

        With `use_ranks`, the values are converted to ranks first.
        """
        table = pd.DataFrame(np.where(negative_mask, values, np.nan))
        # Single precision preserves ties despite rounding errors, and ranks are invariant to rescaling.
        table = table.div(table.abs().max(axis=1), axis=0).astype(np.float32)
        if use_ranks:
            table = table.rank(axis=1, pct=True)
        centered_values = table.sub(table.mean(axis=1), axis=0).to_numpy(float)
        return np.nan_to_num(centered_values.ravel()[sample_indices])

    def compute_kernel_features(kernel_data: Dataset) -> list[np.ndarray]:
        features = _generate_kernel_features(input_data, kernel_data, row_indices, column_indices)
        return [center_values_by_query(feature) for feature in features]

    sample_row_indices, _ = np.unravel_index(sample_indices, negative_mask.shape)
    log_degrees = np.log1p(disease_degrees[row_indices])[sample_row_indices]
    shared_features = [
        np.ones(len(sample_indices)),
        log_degrees - log_degrees.mean(),
        center_values_by_query(microbe_degrees[column_indices]),
        center_values_by_query(microbe_degrees[column_indices], use_ranks=False),
    ]
    if input_data is not fold_input.network:
        shared_features += compute_kernel_features(input_data)
    response = center_values_by_query(scores[np.ix_(query_indices, column_indices)])

    def compute_residual_sum_of_squares(kernel_data: Dataset) -> float:
        features = shared_features + compute_kernel_features(kernel_data)
        terms = np.array(
            [
                first_feature * second_feature
                for first_feature, second_feature in combinations_with_replacement(features, 2)
            ]
        )
        coefficients = np.linalg.lstsq(terms @ terms.T, terms @ response, rcond=_SINGULAR_VALUE_CUTOFF)[0]
        residuals = response - coefficients @ terms
        return float((residuals**2).sum() + _RESIDUAL_VARIANCE_FLOOR * (response @ response)) or 1.0

    return max(1 - compute_residual_sum_of_squares(data) / compute_residual_sum_of_squares(fold_input.network), -1)

"""Similarities between the rows (profiles) of a matrix. Pass its transpose to compare the columns."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from microbelink.similarity.normalization import compute_reciprocal
from microbelink.similarity.sparse_matrices import build_sparse_matrix, get_row_indices, replace_values
from microbelink.utils.threads import map_in_threads, split_row_blocks

ProfileMatrix: TypeAlias = np.ndarray | sparse.csr_array
RowSelector: TypeAlias = np.ndarray | slice
_ALL_ROWS = slice(None)
_BLOCK_CELL_COUNT = 1_000_000
"""The number of matrix cells in a block of rows."""
_LOGISTIC_STEEPNESS = 15
_LOGISTIC_INVERSE_ODDS_AT_ZERO = 9999
"""The logistic transform maps a similarity of 0 to 1 / (1 + this value)."""


def _select_rows(matrix: sparse.csr_array, rows: RowSelector) -> sparse.csr_array:
    """Return `rows` of `matrix`, without a copy if they are a slice of all its rows."""
    row_count = matrix.shape[0]
    selects_all_rows = isinstance(rows, slice) and rows.indices(row_count) == (0, row_count, 1)
    return matrix if selects_all_rows else matrix[rows]


def compute_gaussian_kernel(
    profiles: ProfileMatrix, mean_squared_norm: float | None = None, rows: RowSelector = _ALL_ROWS, scale: float = 1
) -> np.ndarray:
    """Compute the Gaussian interaction profile kernel, exp(-|a - b|² / mean |a|²).

    Args:
        profiles: A binary matrix with one profile per row.
        mean_squared_norm: The mean of |a|², if `profiles` is only a subset of the profiles that define it.
        rows: The rows of the kernel to compute.
        scale: A factor to multiply the kernel by, which saves a pass over the result.

    Returns:
        The similarity of each profile in `rows` to every profile.

    >>> compute_gaussian_kernel(np.array([[1.0, 0.0], [0.0, 1.0]])).round(3).tolist()
    [[1.0, 0.135], [0.135, 1.0]]
    """
    sparse_profiles = build_sparse_matrix(profiles) if isinstance(profiles, np.ndarray) else profiles.tocsr()
    squared_norms = np.diff(sparse_profiles.indptr)
    profile_count = len(squared_norms)
    if mean_squared_norm is None:
        mean_squared_norm = sparse_profiles.nnz / profile_count
    # Squared distances between binary profiles are small integers, so a lookup table replaces the exponential.
    lookup_table = scale * np.exp(np.arange(2 * squared_norms.max() + 1) / -(mean_squared_norm or 1))
    distance_dtype = np.promote_types(np.min_scalar_type(-len(lookup_table)), np.int16)
    squared_norms = squared_norms.astype(distance_dtype)
    sparse_profiles = replace_values(sparse_profiles, np.ones(sparse_profiles.nnz, distance_dtype))
    scaled_transpose = np.zeros(sparse_profiles.shape[::-1], distance_dtype)
    scaled_transpose[sparse_profiles.indices, get_row_indices(sparse_profiles)] = -2
    selected_profiles = _select_rows(sparse_profiles, rows)
    selected_squared_norms = squared_norms[rows, None]
    kernel = np.empty((len(selected_squared_norms), profile_count))

    def fill_block(block_rows: slice) -> None:
        squared_distances = _select_rows(selected_profiles, block_rows) @ scaled_transpose
        squared_distances += selected_squared_norms[block_rows]
        squared_distances += squared_norms
        lookup_table.take(squared_distances.astype(np.intp), out=kernel[block_rows], mode="clip")

    map_in_threads(fill_block, split_row_blocks(kernel.shape, _BLOCK_CELL_COUNT))
    return kernel


def compute_cosine_similarity(profiles: ProfileMatrix, rows: RowSelector = _ALL_ROWS) -> np.ndarray:
    """Return the cosine similarity of `rows` of `profiles` to every row.

    An all-zero profile has similarity 0 to every profile, including itself.
    """
    similarity: Any = profiles[rows] @ profiles.T
    if sparse.issparse(similarity):
        similarity = similarity.toarray()
    inverse_norms = np.sqrt(compute_reciprocal((profiles * profiles).sum(axis=1)))
    similarity *= inverse_norms
    similarity *= inverse_norms[rows, None]
    return similarity


def compute_spearman_similarity(profiles: np.ndarray) -> np.ndarray:
    """Return the rank correlation of binary `profiles`, which equals their Pearson correlation, clipped below at 0."""
    return np.maximum(compute_cosine_similarity(profiles - profiles.mean(axis=1, keepdims=True)), 0)


def apply_logistic_transform(similarity: np.ndarray) -> np.ndarray:
    """Return a logistic function of `similarity`, which maps low values toward 0 and high values toward 1.

    KATZHMDA and its successors apply it to the disease similarity.
    """
    return 1 / (1 + _LOGISTIC_INVERSE_ODDS_AT_ZERO * np.exp(-_LOGISTIC_STEEPNESS * similarity))


def find_unique_rows(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the distinct rows of the binary matrix `profiles`.

    Returns:
        The index of the first occurrence of each distinct row, and for every row the index of its distinct row.
    """
    packed_rows = np.ascontiguousarray(np.packbits(profiles.astype(bool, copy=False), axis=1))
    row_keys = packed_rows.view(f"V{packed_rows.shape[1]}").ravel()
    _, first_indices, inverse_indices = np.unique(row_keys, return_index=True, return_inverse=True)
    return first_indices, inverse_indices

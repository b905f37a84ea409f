"""A two-group linear model with covariates and blocks, fitted to many responses at once, and its permutations."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

_BATCH_CELL_COUNT = 4_000_000
_CACHE_CELL_COUNT = 32_000
"""The size of a batch whose temporary arrays stay in the processor's cache."""
_ZERO_VARIANCE = 1e-10
_ROUNDING_TOLERANCE = 1e-11
"""A smaller residual sum of squares, relative to the response's own, is rounding error."""
_P_GRID_SIZE = 1024


class GroupFit(NamedTuple):
    """The fit of the group term, with one value per response.

    Attributes:
        coefficient: The mean of the cases minus that of the controls.
        null_standard_error: The standard error, estimated without the group term. It is 0 where covariates and blocks
            explain all of the response's variance.
        z: `coefficient` divided by `null_standard_error`.
        p_value: The P value of the ordinary least-squares t test.
    """

    coefficient: np.ndarray
    null_standard_error: np.ndarray
    z: np.ndarray
    p_value: np.ndarray

    @classmethod
    def concatenate(cls, fits: Iterable["GroupFit"]) -> "GroupFit":
        """Return one fit with the responses of all `fits`, in order."""
        return cls(*map(np.concatenate, zip(*fits, strict=True)))


def build_averaging_matrix(cluster_indices: np.ndarray) -> sparse.csr_array:
    """Return the matrix of clusters by rows that averages the rows with each value of `cluster_indices`."""
    # With 64-bit indices here, SciPy would convert the indices of every matrix that is multiplied by this one.
    coordinates = (cluster_indices.astype(np.int32), np.arange(len(cluster_indices), dtype=np.int32))
    return sparse.csr_array((1 / np.bincount(cluster_indices)[cluster_indices], coordinates))


def _normalize_columns(values: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(values, axis=0)
    return values / np.where(norms > _ZERO_VARIANCE, norms, np.inf)


def _sum_row_squares(rows: np.ndarray | sparse.csr_array) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        return np.vecdot(rows, rows)
    # The power operator of a sparse matrix would sort and copy its indices.
    return sparse.csr_array((np.square(rows.data), rows.indices, rows.indptr), rows.shape).sum(axis=1)


class GroupModel:
    """The model `response ~ group + covariates + block`, with a fixed effect for each block.

    Args:
        is_case: Whether each row is in the case group.
        covariates: A matrix with one numeric covariate per column.
        blocks: The index of each row's block, numbered from 0 without gaps.
    """

    def __init__(
        self, is_case: np.ndarray, covariates: np.ndarray | None = None, blocks: np.ndarray | None = None
    ) -> None:
        row_count = len(is_case)
        self.is_case = is_case
        self.covariates = np.empty((row_count, 0)) if covariates is None else covariates
        self.blocks = np.zeros(row_count, int) if blocks is None else blocks
        self._block_sizes = np.bincount(self.blocks)
        self._block_means = build_averaging_matrix(self.blocks)

        standardized = _normalize_columns(self.covariates - self.covariates.mean(axis=0))
        vectors, singular_values, _ = np.linalg.svd(self._subtract_block_means(standardized), full_matrices=False)
        self.covariate_basis = vectors[:, singular_values**2 > _ZERO_VARIANCE]
        self.degrees_of_freedom = row_count - len(self._block_sizes) - self.covariate_basis.shape[1] - 1
        self.group_residuals = self.compute_residuals(is_case.astype(float)[:, None])[:, 0]
        self.information = float(self.group_residuals @ self.group_residuals)

    def add_covariates(self, covariates: np.ndarray) -> "GroupModel":
        """Return a new model that also adjusts for the columns of `covariates`."""
        return GroupModel(self.is_case, np.hstack([self.covariates, covariates]), self.blocks)

    def _subtract_block_means(self, values: np.ndarray) -> np.ndarray:
        row_means = (self._block_means @ values)[self.blocks]
        return np.subtract(values, row_means, out=row_means)

    def compute_residuals(self, values: np.ndarray) -> np.ndarray:
        """Return the part of each column of `values` that the blocks and covariates do not explain."""
        centered_values = self._subtract_block_means(values)
        if self.covariate_basis.size:
            centered_values -= self.covariate_basis @ (self.covariate_basis.T @ centered_values)
        return centered_values

    def fit(self, responses: np.ndarray | sparse.csc_array, offset: np.ndarray | None = None) -> GroupFit:
        """Return the test of the group term for each column of `responses`, after subtracting any vector `offset`.

        The sums of squares are expanded into inner products, so sparse responses stay sparse.
        """
        if isinstance(responses, np.ndarray):
            responses = responses - responses.mean(axis=0)  # a large mean would cause cancellation
        response_rows = responses.T.astype(float, copy=False)
        offset_residuals = np.zeros(len(self.blocks)) if offset is None else self.compute_residuals(offset)
        vectors = np.column_stack([self.group_residuals, offset_residuals, self.covariate_basis])
        products = response_rows @ vectors
        coefficient = (products[:, 0] - self.group_residuals @ offset_residuals) / self.information

        total_squares = _sum_row_squares(response_rows) + offset_residuals @ offset_residuals
        block_squares = (response_rows @ self._block_means.T) ** 2 @ self._block_sizes
        residual_squares = total_squares - block_squares - (products[:, 2:] ** 2).sum(axis=1) - 2 * products[:, 1]
        residual_squares[residual_squares < _ROUNDING_TOLERANCE * total_squares] = 0
        null_variance = residual_squares / (self.degrees_of_freedom + 1)
        null_standard_error = np.sqrt(np.where(null_variance > _ZERO_VARIANCE, null_variance, 0) / self.information)
        z = coefficient / np.where(null_standard_error > 0, null_standard_error, np.inf)
        return GroupFit(coefficient, null_standard_error, z, self.compute_p_values(z))

    def compute_p_values(self, z: np.ndarray) -> np.ndarray:
        """Return the t test's two-sided P value for each `z` of a GroupFit."""
        from scipy.special import stdtr  # importing it would add a tenth to the time of an `evidence` query

        residual_squares = np.maximum(self.degrees_of_freedom + 1 - z**2, _ZERO_VARIANCE)
        t = np.abs(z) * np.sqrt(self.degrees_of_freedom / residual_squares)
        return 2 * stdtr(self.degrees_of_freedom, -t)

    def interpolate_p_values(self, z: np.ndarray) -> np.ndarray:
        """Return `compute_p_values(z)` to about four digits, fast enough for every permutation of every response."""
        max_z = min(np.sqrt(self.degrees_of_freedom + 1), np.abs(z).max(initial=1))
        grid = np.linspace(0, max_z, _P_GRID_SIZE)
        log_p = np.log(self.compute_p_values(grid) + np.finfo(float).tiny)
        slopes = np.diff(log_p, append=log_p[-1])
        flat_z = z.ravel()
        p_values = np.empty(z.size)
        # The grid is uniform, so a division replaces the binary search of `np.interp`.
        for start in range(0, z.size, _CACHE_CELL_COUNT):
            batch = slice(start, start + _CACHE_CELL_COUNT)
            grid_offsets = np.minimum(np.abs(flat_z[batch], dtype=float) / grid[1], _P_GRID_SIZE - 1)
            indices = grid_offsets.astype(int)
            p_values[batch] = np.exp(log_p[indices] + slopes[indices] * (grid_offsets - indices))
        return p_values.reshape(z.shape)

    def permute_group(self, permutation_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return `permutation_count` columns of the group's residuals, permuted within blocks and of unit norm.

        Permuting the residuals preserves the group's relation to the covariates (Smith's scheme in Winkler et al. 2014,
        doi:10.1016/j.neuroimage.2014.01.060). Without covariates, it is the exact permutation of the labels. The
        permutations are drawn from `rng`.
        """
        row_count = len(self.blocks)
        block_order = self.blocks.argsort(kind="stable")
        permuted_groups = np.empty((row_count, permutation_count))
        batch_size = max(1, _BATCH_CELL_COUNT // row_count)
        for start in range(0, permutation_count, batch_size):
            batch = permuted_groups[:, start : start + batch_size]
            sort_keys = rng.random(batch.T.shape) + self.blocks
            batch[block_order] = self.group_residuals[sort_keys.argsort(axis=1)].T
            batch[:] = _normalize_columns(self.compute_residuals(batch))
        return permuted_groups

    def compute_null_z(
        self,
        responses: sparse.csc_array,
        null_standard_error: np.ndarray,
        permuted_groups: np.ndarray,
        offset: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the z of each column of `responses` minus any `offset`, with a row per column of `permuted_groups`.

        The permuted groups are orthogonal to the blocks and the covariates, so the responses need no residuals.
        `null_standard_error`, from `fit`, gives the norm of those.
        """
        null_z = np.empty((responses.shape[1], permuted_groups.shape[1]), np.float32)
        float32_groups = permuted_groups.astype(np.float32, copy=False)
        batch_size = max(1, _BATCH_CELL_COUNT // responses.shape[0])
        for start in range(0, responses.shape[1], batch_size):
            columns = slice(start, start + batch_size)
            response_rows = responses[:, columns].T.toarray()
            if offset is not None:
                response_rows -= offset
            response_rows -= response_rows.mean(axis=1, keepdims=True)  # A large mean would cause cancellation.
            np.matmul(response_rows.astype(np.float32, copy=False), float32_groups, out=null_z[columns])
        residual_deviations = null_standard_error * np.sqrt(self.information)
        null_z /= np.where(residual_deviations > 0, residual_deviations, np.inf)[:, None]
        return np.ascontiguousarray(null_z.T)

"""The fixed-point equation of WMGHMDA's iteration (Eq. 18), and its residual."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from microbelink.utils.errors import ConvergenceError
from microbelink.utils.threads import map_in_threads, split_row_blocks

_BLOCK_CELL_COUNT = 2_000_000
"""The number of matrix cells in a block of rows."""
_MAX_COPY_CELL_COUNT = 25_000_000
"""The size of the largest microbe step matrix that is copied whole to single precision."""


@dataclass(frozen=True)
class FixedPointEquation:
    """The equation P = B + w0 P + w1 X + w2 Y + w3 Y D + q0 X∘X + q1 Y∘Y.

    The scores P have one row per microbe, so that a block of microbes is contiguous in memory. X = P D is the disease
    path term, and Y = M P is the microbe path term.

    Attributes:
        disease_steps: The symmetric matrix D, which is the normalized disease similarity minus the identity.
        microbe_steps: The symmetric matrix M, which is the same for the microbes.
        linear_weights: The scalars w0 to w3.
        quadratic_weights: The column vectors q0 and q1, with one weight per row of P.
        source_term: The matrix B.
        path_weights: Matrices that replace w1 and w2 elementwise, in the equation from `build_error_equation`.
    """

    disease_steps: np.ndarray
    microbe_steps: np.ndarray
    linear_weights: Sequence[float]
    quadratic_weights: Sequence[np.ndarray]
    source_term: np.ndarray
    path_weights: Sequence[np.ndarray] = ()

    @cached_property
    def _row_slices(self) -> list[slice]:
        return split_row_blocks(self.source_term.shape, _BLOCK_CELL_COUNT)

    @cached_property
    def _weighted_disease_steps(self) -> np.ndarray:
        return self.linear_weights[3] * self.disease_steps

    def compute_path_terms(self, scores: np.ndarray, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Return `rows` of the path terms X and Y for P = `scores`."""
        return scores[rows] @ self.disease_steps, self.microbe_steps[rows].astype(scores.dtype, copy=False) @ scores

    def compute_sparse_path_terms(self, scores: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Return the path terms X and Y for the sparse matrix P = `scores`."""
        transposed_scores = scores.T
        microbe_paths = np.empty(scores.shape, scores.dtype)

        def fill_block(rows: slice) -> None:
            microbe_paths[rows] = (transposed_scores @ self.microbe_steps[:, rows].astype(scores.dtype, copy=False)).T

        map_in_threads(fill_block, split_row_blocks(self.microbe_steps.shape, _BLOCK_CELL_COUNT))
        return scores @ self.disease_steps, microbe_paths

    def compute_block_residual(
        self, scores: np.ndarray, path_terms: tuple[np.ndarray, np.ndarray], rows: slice = slice(None)
    ) -> np.ndarray:
        """Compute the right-hand side minus P, which is the change that one plain iteration would make.

        Args:
            scores: The matrix P.
            path_terms: The selected rows of X and Y.
            rows: The selection.

        Returns:
            The selected rows of the residual.
        """
        residual = path_terms[1] @ self._weighted_disease_steps
        residual += self.source_term[rows]
        term = (self.linear_weights[0] - 1) * scores[rows]
        residual += term
        for index, paths in enumerate(path_terms):
            np.multiply(self.quadratic_weights[index][rows], paths, out=term)
            term += self.path_weights[index][rows] if self.path_weights else self.linear_weights[index + 1]
            term *= paths
            residual += term
        return residual

    def compute_residual(self, scores: np.ndarray) -> np.ndarray:
        """Return the residual at `scores`, computed in blocks of rows."""
        blocks = map_in_threads(
            lambda rows: self.compute_block_residual(scores, self.compute_path_terms(scores, rows), rows),
            self._row_slices,
        )
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def compute_damping(self, disease_values: np.ndarray, microbe_values: np.ndarray) -> np.ndarray:
        """Return 1 minus the linear part, with the scalars `disease_values` and `microbe_values` for D and M.

        Raises:
            ConvergenceError: A result is not positive, so the iteration diverges.
        """
        w0, w1, w2, w3 = self.linear_weights
        damping = (-w2 - w3 * disease_values) * microbe_values
        damping += 1 - w0 - w1 * disease_values
        if damping.min(initial=1) <= 0:
            raise ConvergenceError(
                f"WMGHMDA does not converge with these weights: its damping factor is {damping.min():.3g}. "
                "Decrease mu or the weights lambda1 to lambda4."
            )
        return damping

    @cached_property
    def float32_equation(self) -> "FixedPointEquation":
        """The equation in single precision. A large M is not copied, but converted block by block when it is used."""
        microbe_steps = self.microbe_steps
        if microbe_steps.size <= _MAX_COPY_CELL_COUNT:
            microbe_steps = microbe_steps.astype(np.float32)
        return FixedPointEquation(
            disease_steps=self.disease_steps.astype(np.float32),
            microbe_steps=microbe_steps,
            linear_weights=self.linear_weights,
            quadratic_weights=[weights.astype(np.float32) for weights in self.quadratic_weights],
            source_term=self.source_term.astype(np.float32, copy=False),
        )

    def build_error_equation(self, scores: np.ndarray) -> "FixedPointEquation":
        """Return the single-precision equation whose solution is the solution of this one minus `scores`.

        Its source term is the residual at `scores`, which is computed in double precision before it is rounded.
        """
        float32_equation = self.float32_equation
        source_term, *path_weights = np.empty((3, *scores.shape), np.float32)

        def fill_block(rows: slice) -> None:
            path_terms = self.compute_path_terms(scores, rows)
            source_term[rows] = self.compute_block_residual(scores, path_terms, rows)
            # The weight of a path term becomes the derivative of its linear and quadratic terms.
            for index, paths in enumerate(path_terms):
                weights = path_weights[index][rows]
                weights[:] = paths
                weights *= 2 * float32_equation.quadratic_weights[index][rows]
                weights += self.linear_weights[index + 1]

        map_in_threads(fill_block, self._row_slices)
        return replace(float32_equation, source_term=source_term, path_weights=path_weights)

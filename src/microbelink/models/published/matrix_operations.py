"""Matrix operations that several published methods share, such as a checked linear solver."""

import numpy as np
from scipy.linalg import blas, lapack

from microbelink.data.dataset import Dataset
from microbelink.similarity.normalization import normalize_rows
from microbelink.utils.errors import InputError

_MAX_GROWTH_FACTOR = 1e11
"""A solution this much larger than the right-hand side is mostly rounding error."""


def build_microbe_profiles(data: Dataset) -> np.ndarray:
    """Return a microbe-by-disease mask of the links in `data`."""
    profile_mask = np.zeros(data.shape[::-1], bool)
    profile_mask[data.network.microbe_indices, data.network.disease_indices] = True
    return profile_mask


def add_to_diagonal(matrix: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """Add `values` to the diagonal of the square `matrix` in place, and return `matrix`."""
    matrix.flat[:: len(matrix) + 1] += values
    return matrix


def compute_max_magnitude(values: np.ndarray) -> float:
    """Return the largest absolute value in `values`: 0 if it is empty, and NaN if it contains a NaN."""
    return float(max(values.max(initial=0), -values.min(initial=0)))


def solve_linear_system(coefficients: np.ndarray, right_hand_side: np.ndarray) -> np.ndarray:
    """Solve a linear system whose conditioning depends on the user's parameters.

    Args:
        coefficients: The square matrix A.
        right_hand_side: The matrix B.

    Returns:
        The solution X of A X = B.

    Raises:
        InputError: The system is singular or too ill-conditioned.
    """
    factors, pivots, error_code = lapack.dgetrf(coefficients)
    row_order = lapack.dlaswp(np.arange(len(pivots), dtype=float)[:, None], pivots)[:, 0].astype(int)
    # The transposed system needs no copy to column-major order, and OpenBLAS solves it twice as fast as `dgetrs` does.
    transposed = right_hand_side[row_order].T
    transposed = blas.dtrsm(1, factors, transposed, side=1, lower=True, trans_a=True, diag=True, overwrite_b=True)
    solution = blas.dtrsm(1, factors, transposed, side=1, trans_a=True, overwrite_b=True).T
    max_magnitude = _MAX_GROWTH_FACTOR * compute_max_magnitude(right_hand_side)
    if not error_code and compute_max_magnitude(solution) <= max_magnitude:
        return solution
    cause = f"LAPACK error code {error_code}" if error_code else f"the solution exceeds {max_magnitude:.3g}"
    raise InputError(
        f"The model's linear system is singular or ill-conditioned with these parameters ({cause}), so it has no "
        "unique solution. Use values further from the bounds of their ranges."
    )


def build_intra_network_transitions(similarity: np.ndarray, links: np.ndarray, jump_probability: float) -> np.ndarray:
    """Build the transition probabilities of a random walk within the disease network or the microbe network.

    Args:
        similarity: The similarity of the network's nodes.
        links: The links to the other network, with one row per node.
        jump_probability: The probability of moving to the other network from a node that has a link.

    Returns:
        The row-normalized `similarity`, with the rows of linked nodes scaled by 1 - `jump_probability`.
    """
    transitions = normalize_rows(similarity)
    transitions[links.any(axis=1)] *= 1 - jump_probability
    return transitions

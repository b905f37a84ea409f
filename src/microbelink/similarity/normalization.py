"""Matrix normalizations. In all of them, division by zero gives 0."""

import numpy as np


def compute_reciprocal(values: np.ndarray) -> np.ndarray:
    """Return 1 / `values` elementwise, with 0 where a value is 0."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values != 0)


def normalize_rows(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix` with each row divided by its sum."""
    return matrix * compute_reciprocal(matrix.sum(axis=1))[:, None]


def normalize_columns(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix` with each column divided by its sum."""
    return matrix * compute_reciprocal(matrix.sum(axis=0))


def normalize_symmetrically(matrix: np.ndarray) -> np.ndarray:
    """Return D^-1/2 `matrix` D^-1/2, where D is the diagonal matrix of the row sums."""
    scale = np.sqrt(compute_reciprocal(matrix.sum(axis=1)))
    normalized_matrix = matrix * scale
    normalized_matrix *= scale[:, None]
    return normalized_matrix

"""Construction of sparse matrices with little overhead, which matters when a small network is fitted in every fold."""

from copy import copy

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse


def build_sparse_matrix(matrix: np.ndarray, dtype: DTypeLike | None = None) -> sparse.csr_array:
    """Return the dense `matrix` in CSR format, optionally as `dtype`. SciPy's conversion is slower, as it uses COO."""
    row_count, column_count = matrix.shape
    (cell_indices,) = matrix.astype(bool, copy=False).ravel().nonzero()
    row_indices, column_indices = np.divmod(cell_indices, column_count)
    row_pointers = row_indices.searchsorted(np.arange(row_count + 1))
    values = np.asarray(matrix[row_indices, column_indices], dtype)
    return sparse.csr_array((values, column_indices, row_pointers), matrix.shape)


def get_row_indices(matrix: sparse.csr_array) -> np.ndarray:
    """Return the row of each stored value of `matrix`."""
    row_pointers = matrix.indptr
    return np.arange(len(row_pointers) - 1).repeat(row_pointers[1:] - row_pointers[:-1])


def replace_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """Return a matrix that shares the sparsity structure of `matrix`, and has the stored `values`."""
    new_matrix = copy(matrix)  # A shallow copy skips the validation in the constructor.
    new_matrix.data = values
    return new_matrix

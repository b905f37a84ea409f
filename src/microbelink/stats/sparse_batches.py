"""Batches of the rows or stored values of a large sparse matrix, which bound the size of temporary arrays."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

_BATCH_VALUE_COUNT = 1_000_000


def split_by_size(sizes: np.ndarray, batch_size: float) -> list[slice]:
    """Return one or more consecutive slices of the items with `sizes`, each with a total of about `batch_size`."""
    batch_indices = (np.cumsum(sizes) - sizes) // batch_size
    boundaries = [0, *(np.flatnonzero(np.diff(batch_indices)) + 1).tolist(), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(boundaries)]


def iter_value_slices(value_count: int) -> Iterator[slice]:
    """Yield consecutive slices that cover an array of `value_count` values."""
    return (slice(start, start + _BATCH_VALUE_COUNT) for start in range(0, value_count, _BATCH_VALUE_COUNT))


def iter_row_slices(matrix: sparse.csr_array) -> Iterator[tuple[slice, slice]]:
    """Yield consecutive slices of the rows of `matrix`, each with the slice of those rows in `matrix.data`."""
    for row_slice in split_by_size(np.diff(matrix.indptr), _BATCH_VALUE_COUNT):
        yield row_slice, slice(matrix.indptr[row_slice.start], matrix.indptr[row_slice.stop])


def count_column_values(matrix: sparse.csr_array) -> np.ndarray:
    """Return the number of stored values in each column of `matrix`."""
    counts = np.zeros(matrix.shape[1], int)
    for value_slice in iter_value_slices(matrix.nnz):
        counts += np.bincount(matrix.indices[value_slice], minlength=len(counts))
    return counts

"""Ranks of sparse, non-negative columns."""

from itertools import pairwise

import numpy as np
from scipy import sparse

# Equal proportions differ in their last bits when one comes from counts and another from percentages.
_TIE_TOLERANCE = 1e-9


def rank_columns(values: sparse.csc_array) -> sparse.csc_array:
    """Return the mid-ranks of each column of `values` minus the mid-rank of its zeros, so the result stays sparse.

    A regression with an intercept is invariant to that shift. `values` must store no explicit zero.
    """
    values.sum_duplicates()  # the result shares its indices, which must not be sorted in place later
    row_count = values.shape[0]
    ranks = np.empty(values.nnz, np.float32)
    for start, stop in pairwise(values.indptr.tolist()):
        if start == stop:
            continue
        order = values.data[start:stop].argsort()
        sorted_values = values.data[start:stop][order]
        step_mask = sorted_values[1:] > sorted_values[:-1] * (1 + _TIE_TOLERANCE)
        boundaries = np.concatenate([[0], step_mask.nonzero()[0] + 1, [stop - start]])
        zero_count = row_count - (stop - start)
        midranks = (boundaries[:-1] + boundaries[1:] + zero_count) / 2
        ranks[start + order] = midranks.repeat(boundaries[1:] - boundaries[:-1])
    return sparse.csc_array((ranks, values.indices, values.indptr), values.shape)


def rank_dense_columns(values: np.ndarray) -> np.ndarray:
    """Return `rank_columns` for the dense matrix `values`, which may hold negative numbers."""
    return rank_columns(sparse.csc_array(values - values.min(axis=0))).toarray()

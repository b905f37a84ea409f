"""Downsampling that gives a quantity, such as sequencing depth, the same distribution in two groups."""

import numpy as np
from scipy import sparse

from microbelink.stats.sparse_batches import iter_row_slices, iter_value_slices


def match_quantiles(values: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """Return the minimum of each of `values` and the same quantile of the other group in `is_case`."""
    matched_values = values.copy()
    for group_mask in (is_case, ~is_case):
        indices = np.flatnonzero(group_mask)[values[group_mask].argsort(kind="stable")]
        quantiles = (np.arange(len(indices)) + 0.5) / len(indices)
        other_values = np.quantile(values[~group_mask], quantiles, method="inverted_cdf")
        matched_values[indices] = np.minimum(values[indices], other_values)
    return matched_values


def thin_counts(counts: sparse.csr_array, fractions: np.ndarray, rng: np.random.Generator) -> None:
    """Subsample `counts` in place, retaining each read with its row's probability in `fractions`.

    The random numbers are drawn from `rng`.
    """
    # Estimated counts need not be integers, and stochastic rounding preserves their expectation.
    for value_slice in iter_value_slices(counts.nnz):
        values = counts.data[value_slice]
        np.floor(values + rng.random(len(values)), out=values)
    row_lengths = np.diff(counts.indptr)
    for row_slice, value_slice in iter_row_slices(counts):
        probabilities = fractions[row_slice].repeat(row_lengths[row_slice])
        counts.data[value_slice] = rng.binomial(counts.data[value_slice].astype(np.int64), probabilities)
    counts.eliminate_zeros()

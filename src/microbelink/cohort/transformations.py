"""Detect and invert transformations of abundances, since transformed values must not be divided by their sums."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from microbelink.cohort.table import are_counts
from microbelink.utils.errors import InputError
from microbelink.utils.logs import log_warning

_INVERSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log2(x + 1)": lambda values: np.exp2(values) - 1,
    "log(x + 1)": np.expm1,
    "log10(x + 1)": lambda values: 10**values - 1,
    "sqrt(x)": np.square,
    "arcsin(sqrt(x))": lambda values: np.sin(values) ** 2,
}
_MAX_SAMPLED_ROWS = 200
_MAX_LOGARITHM = 35
_MAX_PERCENTAGE_TOTAL = 102
_TOTAL_TOLERANCE = 0.005
_COUNT_TOLERANCE = 0.1
_MIN_DISTINCT_COUNTS = 8
_MAX_CHECKED_COUNTS = 30
"""Only the smallest distinct values are checked, since rounding error hides whether a larger one is an integer."""


def _has_constant_total(values: sparse.csr_array) -> bool:
    totals = values.sum(axis=1)
    return bool(np.ptp(totals[totals > 0]) <= _TOTAL_TOLERANCE * totals.max())


def _are_approximate_counts(values: np.ndarray) -> bool:
    """Return whether the smallest distinct `values` are positive integers, up to rounding error."""
    smallest_values = np.unique(values)[:_MAX_CHECKED_COUNTS]
    integer_mask = (np.abs(smallest_values - np.rint(smallest_values)) < _COUNT_TOLERANCE) & (smallest_values > 0.5)
    return len(smallest_values) >= _MIN_DISTINCT_COUNTS and bool(integer_mask.all())


def invert_transformation(values: sparse.csr_array, file_name: str) -> sparse.csr_array:
    """Return `values` (samples by features) on their original scale, if an inverse gives counts or constant totals.

    Raises:
        InputError: If `values`, read from `file_name`, appear to be logarithms that cannot be inverted.
    """
    sampled_rows = values[:_MAX_SAMPLED_ROWS]
    if not sampled_rows.nnz or are_counts(sampled_rows.data) or _has_constant_total(sampled_rows):
        return values
    is_logarithmic = values.data.max() <= _MAX_LOGARITHM
    for transformation_name, inverse in _INVERSES.items():
        if not (is_logarithmic or transformation_name == "sqrt(x)"):
            continue
        restored_values = sampled_rows.copy()
        restored_values.data = inverse(restored_values.data)
        is_counts = _are_approximate_counts(restored_values.data)
        if is_counts or _has_constant_total(restored_values):
            log_warning(
                f"{file_name} holds {transformation_name} of the abundances, which is inverted before the test."
            )
            restored_values = values.copy()
            restored_values.data = np.rint(inverse(values.data)) if is_counts else inverse(values.data)
            return restored_values
    if is_logarithmic and np.median(values.sum(axis=1)) > _MAX_PERCENTAGE_TOTAL:
        raise InputError(
            f"{file_name} seems to hold logarithms: no value exceeds {values.data.max():.3g}, yet they are neither "
            "counts nor percentages. Give the abundances without any transformation."
        )
    return values

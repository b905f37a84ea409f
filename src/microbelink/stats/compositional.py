"""Log-ratio tests with bias correction.

`abundances` are the taxa of one rank, as batches of columns that can be iterated repeatedly. No column is empty.
"""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtr

from microbelink.stats.linear_model import GroupFit, GroupModel
from microbelink.utils.threads import map_in_threads

_MEAN_SHIFT_ITERATIONS = 500
_MEAN_SHIFT_TOLERANCE = 1e-4  # in bandwidths
_NORMAL_INTERQUARTILE_RANGE = 1.34


def estimate_modes(values: np.ndarray) -> np.ndarray:
    """Return the kernel density mode of each row of `values`, by Gaussian mean shift from the shortest half's mean."""
    sorted_values = np.sort(values, axis=1)
    column_count = values.shape[1]
    half_count = (column_count + 1) // 2
    start_indices = (sorted_values[:, half_count - 1 :] - sorted_values[:, : column_count - half_count + 1]).argmin(
        axis=1
    )
    modes = np.take_along_axis(sorted_values, start_indices[:, None] + np.arange(half_count), axis=1).mean(axis=1)
    if column_count < 2:
        return modes
    lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75], axis=1)
    scale = np.minimum(values.std(axis=1, ddof=1), (upper_quartile - lower_quartile) / _NORMAL_INTERQUARTILE_RANGE)
    bandwidths = 0.9 * scale * column_count**-0.2  # Silverman's rule
    active_indices = np.flatnonzero(bandwidths > 0)
    # The offsets are in bandwidths, so single precision is far within the tolerance.
    offsets = ((values - modes[:, None])[active_indices] / bandwidths[active_indices, None]).astype(np.float32)
    for _ in range(_MEAN_SHIFT_ITERATIONS):
        weights = np.exp(offsets**2 / -2)
        weights += np.finfo(np.float32).tiny
        steps = np.vecdot(weights, offsets) / weights.sum(axis=1)
        modes[active_indices] += steps * bandwidths[active_indices]
        active_mask = np.abs(steps) > _MEAN_SHIFT_TOLERANCE
        active_indices = active_indices[active_mask]
        offsets = offsets[active_mask]
        offsets -= steps[active_mask, None]
        if not len(active_indices):
            break
    return modes


def _compute_half_minima(abundances: sparse.csc_array) -> np.ndarray:
    """Return half of the smallest nonzero value of each column of `abundances`, which replaces its zeros."""
    return np.minimum.reduceat(abundances.data, abundances.indptr[:-1]) / 2


def _compute_shifted_logarithms(abundances: sparse.csc_array) -> sparse.csc_array:
    """Return log2 of `replace_zeros(abundances)`, shifted in each column so that its zeros stay zero.

    A regression with an intercept is invariant to that shift.
    """
    values = _compute_half_minima(abundances).repeat(np.diff(abundances.indptr))
    np.divide(abundances.data, values, out=values)
    np.log2(values, out=values)
    return sparse.csc_array((values, abundances.indices, abundances.indptr), abundances.shape)


def replace_zeros(abundances: sparse.csc_array) -> np.ndarray:
    """Return `abundances` as a dense array, with each zero replaced by half of its column's smallest value."""
    values = abundances.toarray()
    return np.maximum(values, _compute_half_minima(abundances), out=values)


def fit_linda(
    abundances: Iterable[sparse.csc_array], model: GroupModel, permuted_groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Fit `model` to `abundances` by LinDA (Zhou et al. 2022, doi:10.1186/s13059-022-02655-5).

    Returns:
        The log2 fold changes and the P values. Both have a row for the observed groups, and then one for each column of
        `permuted_groups`.
    """

    def sum_logarithms(batch: sparse.csc_array) -> tuple[np.ndarray, int]:
        return _compute_shifted_logarithms(batch).sum(axis=1), batch.shape[1]

    row_sums, taxon_counts = zip(*map_in_threads(sum_logarithms, abundances), strict=True)
    # A centered log ratio is a logarithm minus the mean of its row.
    row_means = np.sum(row_sums, axis=0) / sum(taxon_counts)

    def fit_batch(batch: sparse.csc_array) -> tuple[GroupFit, np.ndarray]:
        logarithms = _compute_shifted_logarithms(batch)
        fit = model.fit(logarithms, row_means)
        if permuted_groups is None:
            return fit, np.empty((0, batch.shape[1]))
        return fit, model.compute_null_z(logarithms, fit.null_standard_error, permuted_groups, row_means)

    fits, null_z_batches = zip(*map_in_threads(fit_batch, abundances), strict=True)
    fit = GroupFit.concatenate(fits)
    z = np.vstack([fit.z, np.hstack(null_z_batches)])
    coefficients = z * fit.null_standard_error
    log_fold_changes = coefficients - estimate_modes(coefficients)[:, None]
    residual_squares = np.maximum(model.degrees_of_freedom + 1 - z**2, 0)
    standard_errors = fit.null_standard_error * np.sqrt(residual_squares / model.degrees_of_freedom)
    t = log_fold_changes / np.where(standard_errors > 0, standard_errors, np.inf)
    equivalent_z = t * np.sqrt((model.degrees_of_freedom + 1) / (model.degrees_of_freedom + t**2))
    p_values = model.interpolate_p_values(equivalent_z)
    p_values[0] = 2 * stdtr(model.degrees_of_freedom, -np.abs(t[0]))
    return log_fold_changes, p_values


def fit_ancombc2(abundances: Iterable[sparse.csc_array], model: GroupModel) -> tuple[np.ndarray, np.ndarray]:
    """Fit `model` to `abundances` by scikit-bio's ANCOM-BC2 (doi:10.1038/s41592-023-02092-7).

    Zeros are replaced first: as missing values, they give a discovery in most cohorts with permuted labels.

    Returns:
        The log2 fold changes and the P values, each as one row.
    """
    from skbio.stats.composition import ancombc2

    predictors = np.column_stack([model.is_case, model.covariate_basis]).astype(float)
    metadata = pd.DataFrame(predictors).add_prefix("x")
    terms = list(metadata.columns)
    if model.blocks.any():
        metadata["block"] = model.blocks
        terms.append("C(block)")
    values = np.hstack([replace_zeros(batch) for batch in abundances])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        table = ancombc2(pd.DataFrame(values), metadata, " + ".join(terms)).result
    group_rows = table.xs("x0", level="Covariate")
    p_values = group_rows["pvalue"].fillna(1).to_numpy()
    return group_rows["Log(FC)"].fillna(0).to_numpy()[None] / np.log(2), p_values[None]

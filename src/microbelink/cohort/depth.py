"""Equalization of sampling effort between the groups, which would otherwise bias the test of every rare taxon."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.cohort.covariates import Covariate, format_number
from microbelink.cohort.design_check import DesignCheck
from microbelink.cohort.table import MIN_PREVALENCE, Cohort, are_counts
from microbelink.stats.power import compute_information
from microbelink.stats.resampling import match_quantiles, thin_counts
from microbelink.stats.significance import NOMINAL_ALPHA
from microbelink.stats.sparse_batches import iter_row_slices

_MAX_NEGLIGIBLE_SHIFT = 1.0
"""The limit on the log depth ratio times the square root of the information. It moves a rare taxon's z by ~0.25."""
_MIN_ESTIMATED_DEPTH_RATIO = 3
"""A depth that is estimated from proportions also reflects richness, so it has to differ by more."""
_MIN_RICHNESS_FOR_DEPTH = 15
_MAX_DEPTH = 1e12


class DepthResult(NamedTuple):
    """The result of `equalize_depth`.

    Attributes:
        cohort: The cohort after any thinning.
        depth: The depth of each sample before thinning, or None if it cannot be estimated.
        check: The design check of the depth.
        is_thinned: Whether reads were subsampled.
    """

    cohort: Cohort
    depth: Covariate | None
    check: DesignCheck
    is_thinned: bool = False


def _estimate_depth(cohort: Cohort) -> Covariate | None:
    """Return the read count of each sample of `cohort`, or None. In proportions, the smallest value is one read."""
    abundances = cohort.abundances
    if are_counts(abundances.data):
        return Covariate("depth", cohort.totals[:, None])
    if np.median(cohort.sample_feature_counts) < _MIN_RICHNESS_FOR_DEPTH:
        return None
    min_abundances = np.full(abundances.shape[0], np.inf)
    np.minimum.at(min_abundances, abundances.indices, abundances.data)
    return Covariate("estimated depth", np.minimum(cohort.totals / min_abundances, _MAX_DEPTH)[:, None])


def _thin_cohort(cohort: Cohort, depths: np.ndarray, rng: np.random.Generator) -> Cohort:
    """Return `cohort` with its reads subsampled from `depths` to the quantiles that both groups reach.

    The reads are drawn with `rng`.
    """
    target_depths = match_quantiles(depths, cohort.is_case)
    counts = cohort.compute_relative_abundances().tocsr()
    for row_slice, value_slice in iter_row_slices(counts):
        counts.data[value_slice] *= depths[row_slice].repeat(np.diff(counts.indptr)[row_slice])
    unlisted_reads = np.maximum(depths - counts.sum(axis=1), 0)
    fractions = target_depths / depths
    thin_counts(counts, fractions, rng)
    totals = np.maximum(counts.sum(axis=1) + np.rint(unlisted_reads * fractions), 1)
    return replace(cohort, abundances=counts.tocsc(), totals=totals)


def equalize_depth(cohort: Cohort, rng: np.random.Generator) -> DepthResult:
    """Thin the reads of `cohort` to one depth distribution in both groups, if the difference could bias the test.

    Returns:
        The cohort, thinned with `rng` if necessary, with its depth covariate and the design check of the depths.
    """
    depth = _estimate_depth(cohort)
    if depth is None:
        return DepthResult(cohort, None, DesignCheck("depth", "These proportions do not show the sequencing depth."))
    depths = depth.values[:, 0]
    is_case = cohort.is_case
    p_value = depth.compare_groups(is_case)
    case_median = np.median(depths[is_case])
    control_median = np.median(depths[~is_case])
    finding_text = (
        f"The median {depth.name} is {format_number(case_median)} reads in cases and "
        f"{format_number(control_median)} in controls."
    )
    check = DesignCheck("depth", finding_text, p_value=p_value)

    log_depths = np.log(depths)
    log_ratio = abs(log_depths[is_case].mean() - log_depths[~is_case].mean())
    shift = log_ratio * np.sqrt(compute_information(is_case.sum(), (~is_case).sum()))
    is_reliable = depth.name == "depth" or log_ratio >= np.log(_MIN_ESTIMATED_DEPTH_RATIO)
    has_zeros = ((cohort.feature_prevalence >= MIN_PREVALENCE) & (cohort.feature_prevalence < 1)).any()
    if not (p_value < NOMINAL_ALPHA and shift > _MAX_NEGLIGIBLE_SHIFT and is_reliable and has_zeros):
        return DepthResult(cohort, depth, check)
    action = "Reads were subsampled so that both groups have the same distribution of depth."
    return DepthResult(_thin_cohort(cohort, depths, rng), depth, check._replace(action=action), is_thinned=True)


def equalize_sample_counts(unit_indices: np.ndarray, is_case: np.ndarray) -> tuple[np.ndarray, list[DesignCheck]]:
    """Select samples so that both groups have the same distribution of samples per subject.

    Args:
        unit_indices: The index of the unit that each sample is averaged into.
        is_case: Whether each sample is from a case.

    Returns:
        A mask of the retained samples, and a design check if the sample counts differ between the groups.
    """
    sample_counts = np.bincount(unit_indices)
    unit_is_case = np.bincount(unit_indices, is_case) > 0
    p_value = Covariate("samples", sample_counts[:, None].astype(float)).compare_groups(unit_is_case)
    if p_value >= NOMINAL_ALPHA:
        return np.ones(len(unit_indices), bool), []
    indices_within_unit = pd.Series(unit_indices).groupby(unit_indices).cumcount().to_numpy()
    retained_mask = indices_within_unit < match_quantiles(sample_counts, unit_is_case)[unit_indices]
    case_mean = sample_counts[unit_is_case].mean()
    control_mean = sample_counts[~unit_is_case].mean()
    finding_text = (
        f"Cases have {case_mean:.1f} samples each and controls {control_mean:.1f}, "
        "and a mean of more samples detects more taxa."
    )
    action = f"{(~retained_mask).sum():,} samples, each subject's last by id, were left out to make the numbers equal."
    return retained_mask, [DesignCheck("samples per subject", finding_text, action, p_value=p_value)]

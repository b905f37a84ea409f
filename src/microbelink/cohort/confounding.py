"""Covariates that differ between the groups, and the robustness of hits to them and to a compositional test."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from microbelink.cohort.analysis import CohortAnalysis
from microbelink.cohort.covariates import Covariate
from microbelink.cohort.design import CohortDesign, can_separate_group
from microbelink.cohort.design_check import DesignCheck
from microbelink.cohort.subjects import is_subject_header
from microbelink.stats.fdr import SignedTests
from microbelink.stats.linear_model import GroupModel
from microbelink.stats.significance import NOMINAL_ALPHA, is_changed
from microbelink.utils.errors import InputError, format_count

_MIN_VALUES_PER_GROUP = 3
_MIN_UNITS_PER_LEVEL = 4


class Characteristic(NamedTuple):
    """A covariate by unit, and the P value of its difference between the groups."""

    covariate: Covariate
    p_value: float


class ConfoundingResult(NamedTuple):
    """The result of adjusting for each unbalanced covariate.

    Attributes:
        explained_by: For each tested taxon, the covariates whose adjustment makes a hit non-significant.
        checks: One design check per covariate.
    """

    explained_by: list[list[str]]
    checks: list[DesignCheck]


def compare_characteristics(design: CohortDesign) -> list[Characteristic]:
    """Return a comparison of the groups for each metadata column of `design` that holds no ids or free text.

    A column that is recorded in only one group has a P value of NaN.
    """
    is_case = design.model.is_case
    characteristics = []
    for column_name, column in design.cohort.metadata.items():
        if (
            column_name in (design.subjects.column, design.options.block)
            or is_subject_header(column_name)
            or column.nunique() < 2
        ):
            continue
        with suppress(InputError):  # too many levels
            covariate = Covariate.from_column(column, strict=False).average_values_by_unit(design.averaging_matrix)
            if len(covariate.levels) * _MIN_UNITS_PER_LEVEL > len(is_case) and column_name not in design.options.adjust:
                continue
            recorded_counts = np.bincount(is_case[~covariate.missing_mask], minlength=2)
            is_recorded = recorded_counts.min() >= _MIN_VALUES_PER_GROUP
            p_value = covariate.compare_groups(is_case) if is_recorded else np.nan
            characteristics.append(Characteristic(covariate, p_value))
    return characteristics


def _compute_confirmed_mask(tests: SignedTests, signs: np.ndarray) -> np.ndarray:
    """Return a mask of the `tests` that are nominally significant in the direction of `signs`."""
    return is_changed(tests.p_values) & (tests.signs == signs)


def check_compositional(analysis: CohortAnalysis) -> np.ndarray:
    """Return whether LinDA confirms the direction of each tested taxon of `analysis`, under the same design."""
    log_ratio_result = (
        analysis.result if analysis.method == "linda" else analysis.fit_log_ratios("linda", analysis.model)
    )
    return _compute_confirmed_mask(log_ratio_result.tests, analysis.result.tests.signs)


def _refit_hits(analysis: CohortAnalysis, model: GroupModel, hit_indices: np.ndarray) -> SignedTests:
    """Return the tests of the taxa at `hit_indices` under `model`, by the method of `analysis`."""
    if analysis.method == "rank":
        fit = analysis.fit_ranks(model, np.isin(np.arange(len(analysis.tested_indices)), hit_indices))
        return SignedTests(fit.p_value, np.sign(fit.coefficient))
    tests = analysis.fit_log_ratios(analysis.method, model).tests
    return SignedTests(tests.p_values[hit_indices], tests.signs[hit_indices])


def check_confounding(
    analysis: CohortAnalysis, characteristics: list[Characteristic], hit_mask: np.ndarray
) -> ConfoundingResult:
    """Refit the hits with each covariate that differs between the groups, one at a time.

    Missing values are imputed here, so that no hit loses significance merely because samples were dropped.

    Args:
        analysis: The cohort's tests.
        characteristics: The covariates, from `compare_characteristics`.
        hit_mask: Whether each tested taxon is significant.

    Returns:
        The covariates that explain each hit, and the design checks that report them.
    """
    is_case = analysis.model.is_case
    signs = analysis.result.tests.signs
    hit_indices = np.flatnonzero(hit_mask & is_changed(analysis.result.tests.p_values))
    explained_by: list[list[str]] = [[] for _ in hit_mask]
    checks = []
    for covariate, p_value in characteristics:
        covariate_name = covariate.name
        group_summary = f"cases {covariate.format_summary(is_case)}; controls {covariate.format_summary(~is_case)}"
        check = DesignCheck(
            "covariate", f"{covariate_name} differs between the groups: {group_summary}.", "", covariate_name, p_value
        )
        if covariate_name in analysis.design.options.adjust:
            checks.append(check._replace(finding=f"{covariate_name} is adjusted for: {group_summary}."))
            continue
        if np.isnan(p_value):
            checks.append(
                check._replace(finding=f"{covariate_name} is not recorded in both groups, so it cannot be checked.")
            )
            continue
        if p_value >= NOMINAL_ALPHA:
            checks.append(check._replace(finding=f"{covariate_name} does not differ clearly: {group_summary}."))
            continue
        model = analysis.model.add_covariates(covariate.impute_missing_values())
        if not can_separate_group(model):
            checks.append(check._replace(action="It cannot be told from the group, so any hit may be its effect."))
            continue
        action = f"To adjust, give `adjust={covariate_name!r}`."
        if len(hit_indices):
            confirmed_mask = _compute_confirmed_mask(_refit_hits(analysis, model, hit_indices), signs[hit_indices])
            explained_indices = hit_indices[~confirmed_mask]
            for index in explained_indices:
                explained_by[index].append(covariate_name)
            hit_count_text = format_count(len(hit_indices), "hit")
            action = f"{len(explained_indices):,} of {hit_count_text} do not survive adjusting for it. {action}"
        checks.append(check._replace(action=action, is_retested=bool(len(hit_indices))))
    return ConfoundingResult(explained_by, checks)

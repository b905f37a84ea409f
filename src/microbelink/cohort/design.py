"""The study design: samples aggregated into independent units, and the linear model of those units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.cohort.covariates import Covariate, encode_levels
from microbelink.cohort.depth import DepthResult, equalize_depth, equalize_sample_counts
from microbelink.cohort.design_check import DesignCheck
from microbelink.cohort.sample_types import check_sample_types
from microbelink.cohort.subjects import SubjectAssignment, encode_subjects, find_subjects
from microbelink.cohort.table import MIN_GROUP_SIZE, Cohort
from microbelink.cohort.taxon_abundances import TaxonAbundances
from microbelink.stats.linear_model import GroupModel, build_averaging_matrix
from microbelink.utils.errors import InputError, format_count, format_list

_MIN_RETAINED_INFORMATION = 0.02
"""The fraction of the group's variance that must remain after adjusting for covariates and blocks."""
_MIN_DEGREES_OF_FREEDOM = MIN_GROUP_SIZE - 1


@dataclass(frozen=True)
class DesignOptions:
    """The metadata columns that define the design.

    Attributes:
        adjust: The covariate columns.
        subject: The column of subject ids.
        block: The column of pairs, families or batches.
    """

    adjust: tuple[str, ...] = ()
    subject: str | None = None
    block: str | None = None

    @property
    def modeled_columns(self) -> tuple[str, ...]:
        """The covariate columns and the block column."""
        return self.adjust if self.block is None else (*self.adjust, self.block)


@dataclass(frozen=True)
class CohortDesign:
    """The design of a cohort. A unit is the mean of one subject's samples in one group.

    Attributes:
        options: The metadata columns that define the design.
        cohort: The samples that enter the test.
        averaging_matrix: The matrix of units by samples that averages each unit's samples.
        model: The linear model of the units.
        covariates: The covariates of `options.adjust`, by unit.
        subjects: The assignment of samples to subjects.
        pair_count: The number of subjects that are in both groups.
        depth: The result of the depth equalization.
        checks: The design checks.
    """

    options: DesignOptions
    cohort: Cohort
    averaging_matrix: sparse.csr_array
    model: GroupModel
    covariates: list[Covariate]
    subjects: SubjectAssignment
    pair_count: int
    depth: DepthResult
    checks: list[DesignCheck]

    @property
    def has_one_sample_per_unit(self) -> bool:
        """Whether `averaging_matrix` is the identity."""
        return self.model.is_case.shape == self.cohort.is_case.shape

    def compute_feature_abundances(self, unit_indices: np.ndarray) -> sparse.csr_array:
        """Return the relative abundances, with a row per unit in `unit_indices` and a column per feature."""
        weights = self.averaging_matrix[unit_indices]
        sample_mask = weights.sum(axis=0) > 0
        return weights[:, sample_mask] @ self.cohort.select_samples(sample_mask).compute_relative_abundances()

    def select_taxa(self, taxon_indices: np.ndarray) -> TaxonAbundances:
        """Return the relative abundances by unit of the taxa at `taxon_indices`."""
        averaging_matrix = None if self.has_one_sample_per_unit else self.averaging_matrix
        return TaxonAbundances(self.cohort, taxon_indices, averaging_matrix)

    def describe_adjustment(self) -> str:
        """Return how the test differs from an unadjusted comparison of independent samples, or "" if it does not."""
        parts = []
        if self.covariates:
            parts.append(f"adjusted for {', '.join(covariate.name for covariate in self.covariates)}")
        if self.options.block is not None:
            parts.append(f"blocked by {self.options.block}")
        if self.pair_count:
            parts.append(f"paired by {self.subjects.column}")
        elif len(self.model.is_case) < len(self.subjects.subjects):
            parts.append("each subject counted once")
        if self.depth.is_thinned:
            parts.append("depth equalized")
        return "; ".join(parts)


def can_separate_group(model: GroupModel) -> bool:
    """Return whether `model` leaves enough of the group's variance, and enough degrees of freedom, to test it."""
    retained_fraction = model.information / (len(model.is_case) * model.is_case.var())
    return bool(retained_fraction >= _MIN_RETAINED_INFORMATION and model.degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM)


def _drop_incomplete_samples(cohort: Cohort, columns: tuple[str, ...]) -> tuple[Cohort, list[DesignCheck]]:
    """Return `cohort` without the samples that lack a value in `columns`, and a check per affected column."""
    checks = []
    for column_name in columns:
        missing_mask = (cohort.metadata[column_name] == "").to_numpy()
        if not missing_mask.any():
            continue
        finding_text = (
            f"{column_name!r} is missing for {format_count((missing_mask & cohort.is_case).sum(), 'case')} and "
            f"{format_count((missing_mask & ~cohort.is_case).sum(), 'control')}."
        )
        action = f"Those samples were left out: {format_list(cohort.metadata.index[missing_mask], 3)}."
        checks.append(DesignCheck("missing values", finding_text, action, column_name))
        cohort = cohort.select_samples(~missing_mask)
        cohort.require_group_sizes(cohort.is_case, finding_text)
    return cohort, checks


def _assign_subjects(cohort: Cohort, options: DesignOptions) -> SubjectAssignment:
    """Return the subjects of `cohort`: from the column `options.subject` if it is set, and otherwise inferred."""
    if options.subject is None:
        blocks = None if options.block is None else encode_levels(cohort.metadata[options.block])
        return find_subjects(cohort, options.modeled_columns, blocks)
    column = cohort.metadata[options.subject]
    if (column == "").any():
        missing_ids = format_list(column.index[column == ""], 3)
        raise InputError(f"These samples have no value for `subject={options.subject!r}`: {missing_ids}.")
    subject_indices = encode_subjects(column)
    finding_text = f"{len(subject_indices):,} samples are of {subject_indices.max() + 1:,} subjects."
    check = DesignCheck("repeated samples", finding_text, column=options.subject)
    return SubjectAssignment(subject_indices, f"the column {options.subject!r}", [check], options.subject)


def _assign_blocks(cohort: Cohort, block: str | None, subject_indices: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the block index of each sample of `cohort`, and the number of paired subjects.

    Blocks come from the column `block`, except that each paired subject in `subject_indices` is a separate block.
    """
    blocks = np.zeros(len(subject_indices), int) if block is None else encode_levels(cohort.metadata[block])
    distinct_counts = (
        pd.DataFrame({"group": cohort.is_case, "block": blocks}).groupby(subject_indices).transform("nunique")
    )
    split_mask = distinct_counts["block"].to_numpy() > 1
    if split_mask.any():
        raise InputError(
            f"Some subjects have samples in several blocks of {block!r}, such as "
            f"{format_list(cohort.metadata.index[split_mask], 3)}. Give `adjust={block!r}` instead of `block`."
        )
    paired_mask = distinct_counts["group"].to_numpy() > 1
    blocks = np.where(paired_mask, blocks.max() + 1 + subject_indices, blocks)
    return pd.factorize(blocks)[0], len(np.unique(subject_indices[paired_mask]))


def _build_model(is_case: np.ndarray, covariates: list[Covariate], blocks: np.ndarray, block: str | None) -> GroupModel:
    """Return the model of `is_case` with `covariates` and `blocks`. `block` is the column name for error messages.

    Raises:
        InputError: If the blocks or a covariate are confounded with the group.
    """
    model = GroupModel(is_case, blocks=blocks)
    if not can_separate_group(model):
        raise InputError(
            f"The groups cannot be compared within the blocks of {block!r}: too few blocks hold both a case and a "
            f"control. If its values are subjects or cages within a group, give `subject={block!r}` instead."
        )
    terms = [] if block is None else [block]
    for covariate in covariates:
        model = model.add_covariates(covariate.values)
        other_terms_text = f", together with {format_list(terms)}" if terms else ""
        if model.degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM or 2 * len(covariate.levels) > len(is_case):
            raise InputError(
                f"The covariate {covariate.name!r} is confounded with the group{other_terms_text}: it has too many "
                f"levels for {len(is_case):,} subjects. Give fewer columns in `adjust`, and write dates as 2024-12-31."
            )
        if not can_separate_group(model):
            raise InputError(
                f"The covariate {covariate.name!r} is confounded with the group{other_terms_text}: it determines "
                "the case status, so no test can separate their effects."
            )
        terms.append(covariate.name)
    return model


def build_design(cohort: Cohort, options: DesignOptions, rng: np.random.Generator) -> CohortDesign:
    """Check the samples of `cohort`, correct what would invalidate the test, and return the design under `options`.

    Any subsampling draws from `rng`.

    Raises:
        InputError: If a group is too small, or the group is confounded with a covariate or the blocks.
        AmbiguityError: If the samples are of several types.
    """
    cohort.require_group_sizes(cohort.is_case)
    type_check = check_sample_types(cohort, options.modeled_columns)
    cohort, missing_checks = _drop_incomplete_samples(cohort, options.modeled_columns)
    subject_assignment = _assign_subjects(cohort, options)
    unit_indices = pd.MultiIndex.from_arrays([subject_assignment.subjects, cohort.is_case]).factorize()[0]
    unit_is_case = np.bincount(unit_indices, cohort.is_case) > 0
    cohort.require_group_sizes(unit_is_case, subject_assignment.checks[0].message)

    retained_mask, count_checks = equalize_sample_counts(unit_indices, cohort.is_case)
    unit_indices = unit_indices[retained_mask]
    depth_result = equalize_depth(cohort.select_samples(retained_mask), rng)
    cohort = depth_result.cohort
    averaging_matrix = build_averaging_matrix(unit_indices)

    sample_blocks, pair_count = _assign_blocks(cohort, options.block, subject_assignment.subjects[retained_mask])
    blocks = sample_blocks[np.unique(unit_indices, return_index=True)[1]]
    covariates = [
        Covariate.from_column(cohort.metadata[column_name]).average_values_by_unit(averaging_matrix)
        for column_name in options.adjust
    ]
    model = _build_model(unit_is_case, covariates, blocks, options.block or subject_assignment.column or None)

    checks = [*subject_assignment.checks, *count_checks]
    if not any(check.check == "families" for check in checks):
        reason = (
            "the subjects are identified"
            if subject_assignment.source or subject_assignment.column
            else "no profiles can be compared"
        )
        checks.append(DesignCheck("families", f"Not checked, because {reason}."))
    if pair_count:
        finding_text = f"{pair_count:,} values of {subject_assignment.column!r} have samples in both groups."
        checks.append(
            DesignCheck("pairs", finding_text, "The groups are compared within each.", subject_assignment.column)
        )
    if options.block is not None:
        informative_count = len(np.intersect1d(blocks[unit_is_case], blocks[~unit_is_case]))
        finding_text = (
            f"{informative_count:,} of {blocks.max() + 1:,} blocks hold both groups, and are compared within."
        )
        checks.append(DesignCheck("blocks", finding_text, column=options.block))
    checks += [depth_result.check, type_check, *missing_checks]
    return CohortDesign(
        options, cohort, averaging_matrix, model, covariates, subject_assignment, pair_count, depth_result, checks
    )

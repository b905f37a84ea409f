"""Infer which samples come from one subject, if the user names no subject column."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.cohort.covariates import encode_levels, is_measurement
from microbelink.cohort.design_check import DesignCheck
from microbelink.cohort.table import MIN_GROUP_SIZE, MIN_PREVALENCE, Cohort
from microbelink.io.columns import tokenize_header
from microbelink.stats.clustering import (
    ClusterDependence,
    cluster_replicates,
    estimate_cluster_dependence,
    has_replicate_neighbors,
)
from microbelink.stats.linear_model import GroupModel
from microbelink.stats.ranks import rank_columns

_CHECK_NAME = "repeated samples"
_OVERRIDE_HINT = "If every sample is independent, give `subject` with the column of sample ids."
_SUBJECT_WORDS = {"subject", "subj", "patient", "participant", "individual", "person", "donor", "volunteer", "mouse"}
_SUBJECT_WORDS |= {f"{word}id" for word in _SUBJECT_WORDS}
_ID_WORDS = {"id", "identifier", "no", "nr", "number", "code", "name", "host", "study", "anonymized"}
_MAX_PROFILE_TAXA = 400
_MIN_PROFILE_TAXA = 15
_MAX_PROFILE_SAMPLES = 10_000
_MIN_DESIGN_EFFECT = 1.2
_MIN_SUBJECT_CORRELATION = 0.15
_MIN_CLUSTER_CORRELATION = 0.05
_MIN_DESIGN_EFFECT_Z = 3
_EFFECTIVE_TAXON_COUNT = 20
"""Taxa are correlated, so the mean over all of them is about as precise as one over this many."""


class SubjectAssignment(NamedTuple):
    """The assignment of samples to subjects.

    Attributes:
        subjects: The subject index of each sample.
        source: What identified the subjects, for the methods paragraph. It is "" if every sample is a separate subject.
        checks: The design checks of the assignment.
        column: The metadata column of the subjects, if there is one.
    """

    subjects: np.ndarray
    source: str
    checks: list[DesignCheck]
    column: str = ""


def encode_subjects(column: pd.Series) -> np.ndarray:
    """Return a subject index per sample. A sample with no value in `column` is a separate subject."""
    codes = encode_levels(column)
    return np.where(codes >= 0, codes, codes.max() + np.cumsum(codes < 0))


def _compute_residual_profiles(cohort: Cohort) -> np.ndarray:
    """Return the standardized ranks of the most prevalent taxa of `cohort`, centered by group, a row per sample."""
    prevalent_indices = np.flatnonzero(cohort.feature_prevalence >= MIN_PREVALENCE)
    order = np.argsort(-cohort.feature_prevalence[prevalent_indices], kind="stable")
    prevalent_indices = prevalent_indices[order[:_MAX_PROFILE_TAXA]]
    residuals = rank_columns(cohort.compute_relative_abundances(prevalent_indices)).toarray()
    for group_mask in (cohort.is_case, ~cohort.is_case):
        residuals[group_mask] -= residuals[group_mask].mean(axis=0)
    standard_deviation = residuals.std(axis=0)
    return residuals[:, standard_deviation > 0] / standard_deviation[standard_deviation > 0]


def is_subject_header(header: str) -> bool:
    """Return whether `header` names a column of subject ids, such as "patient_id"."""
    words = tokenize_header(header) - _ID_WORDS
    return len(words) == 1 and words <= _SUBJECT_WORDS


def _has_significant_design_effect(dependence: ClusterDependence, cluster_count: int, taxon_count: int) -> bool:
    """Return whether `dependence` exceeds the sampling error for `cluster_count` clusters and `taxon_count` taxa."""
    standard_error = np.sqrt(2 / (cluster_count * min(taxon_count, _EFFECTIVE_TAXON_COUNT)))
    return bool(dependence.design_effect > max(_MIN_DESIGN_EFFECT, 1 + _MIN_DESIGN_EFFECT_Z * standard_error))


def _assign_subjects_by_column(column_name: str, subject_indices: np.ndarray, finding_text: str) -> SubjectAssignment:
    """Return the assignment of `subject_indices` from `column_name`, with `finding_text` as its design check."""
    subject_count = subject_indices.max() + 1
    action = f"It is used as the subject, so {len(subject_indices):,} samples count as {subject_count:,}."
    check = DesignCheck(_CHECK_NAME, finding_text, f"{action} {_OVERRIDE_HINT}", column_name)
    return SubjectAssignment(subject_indices, f"the column {column_name!r}", [check], column_name)


def _assign_subjects_by_header(cohort: Cohort, column: pd.Series) -> SubjectAssignment:
    """Return the subjects of `cohort` from `column`, whose header names subject ids.

    An id that occurs in both groups is two subjects if its samples are uncorrelated, since the numbering may restart in
    each group.
    """
    column_name = str(column.name)
    subject_indices = encode_subjects(column)
    unit_indices = pd.MultiIndex.from_arrays([subject_indices, cohort.is_case]).factorize()[0]
    checks = []
    if unit_indices.max() > subject_indices.max():
        profiles = pd.DataFrame(_compute_residual_profiles(cohort)).groupby(unit_indices).mean().to_numpy()
        unit_subjects = subject_indices[np.unique(unit_indices, return_index=True)[1]]
        correlation = estimate_cluster_dependence(profiles, np.ones(len(profiles)), unit_subjects).correlation
        if not correlation >= _MIN_CLUSTER_CORRELATION:
            subject_indices = unit_indices
            finding_text = f"Ids in {column_name!r} occur in both groups, but their samples are not alike."
            action = f"They are taken as different subjects. If they are pairs, give `subject={column_name!r}`."
            checks.append(DesignCheck("pairs", finding_text, action, column_name))
    if subject_indices.max() + 1 == len(subject_indices):
        check = DesignCheck(
            _CHECK_NAME, f"By the column {column_name!r}, each subject has one sample.", column=column_name
        )
        return SubjectAssignment(subject_indices, "", [check, *checks], column_name)
    assignment = _assign_subjects_by_column(
        column_name, subject_indices, f"The ids in the column {column_name!r} repeat."
    )
    return assignment._replace(checks=[*assignment.checks, *checks])


def _assign_subjects_by_profile(cohort: Cohort, profiles: np.ndarray) -> SubjectAssignment:
    """Return the subjects of `cohort` as the clusters of near-identical rows of `profiles`."""
    sample_count, taxon_count = profiles.shape
    has_low_richness = np.median(cohort.sample_feature_counts) < _MIN_PROFILE_TAXA
    if (
        taxon_count < _MIN_PROFILE_TAXA
        or sample_count > _MAX_PROFILE_SAMPLES
        or (has_low_richness and not has_replicate_neighbors(profiles, cohort.is_case))
    ):
        finding_text = (
            f"No column shows repeated samples. Profiles are compared only with {_MIN_PROFILE_TAXA} taxa a sample, "
            f"and {_MAX_PROFILE_SAMPLES:,} samples or fewer."
        )
        return SubjectAssignment(np.arange(sample_count), "", [DesignCheck(_CHECK_NAME, finding_text)])
    clusters = cluster_replicates(profiles, cohort.is_case, _MIN_DESIGN_EFFECT)
    cluster_sizes = np.bincount(clusters)[clusters]
    if cluster_sizes.mean() < _MIN_DESIGN_EFFECT:
        finding_text = "No column shows repeated samples, and no two profiles of a group are near-identical."
        if (cluster_sizes > 1).any():
            finding_text = (
                f"{(cluster_sizes > 1).sum():,} samples resemble another of their group closely: too few to matter."
            )
        return SubjectAssignment(np.arange(sample_count), "", [DesignCheck(_CHECK_NAME, finding_text)])
    example_ids = ", ".join(cohort.metadata.index[clusters == clusters[cluster_sizes.argmax()]][:3])
    finding_text = (
        f"{(cluster_sizes > 1).sum():,} samples are near-identical to others of their group, such as {example_ids}."
    )
    action = f"They are taken as repeats, so {sample_count:,} samples count as {clusters.max() + 1:,}. {_OVERRIDE_HINT}"
    return SubjectAssignment(clusters, "near-identical profiles", [DesignCheck(_CHECK_NAME, finding_text, action)])


def find_subjects(cohort: Cohort, modeled_columns: Collection[str], blocks: np.ndarray | None) -> SubjectAssignment:
    """Return the subjects: by a column's header, else by a column whose samples correlate, else by profile.

    Args:
        cohort: The samples.
        modeled_columns: The covariate and block columns, which are not candidates.
        blocks: The block index of each sample. Dependence within a block does not inflate the test.
    """
    sample_count = len(cohort.is_case)
    columns = cohort.metadata.drop(columns=list(modeled_columns))
    # With two values, a column such as "patient" is a boolean flag.
    subject_columns = [
        column for column_name, column in columns.items() if is_subject_header(column_name) and column.nunique() > 2
    ]
    if subject_columns:
        return _assign_subjects_by_header(
            cohort, min(subject_columns, key=lambda column: encode_subjects(column).max())
        )
    candidates = {}
    for column_name, column in columns.items():
        subject_indices = encode_subjects(column)
        if column.nunique() > MIN_GROUP_SIZE and subject_indices.max() + 1 < sample_count:
            candidates[str(column_name)] = subject_indices

    profiles = _compute_residual_profiles(cohort)
    contrast = GroupModel(cohort.is_case, blocks=blocks).group_residuals
    if not (profiles.size and contrast.any()):
        return _assign_subjects_by_profile(cohort, profiles)
    dependences = {
        column_name: estimate_cluster_dependence(profiles, contrast, codes) for column_name, codes in candidates.items()
    }
    inflating_columns = [
        column_name
        for column_name, subject_indices in candidates.items()
        if subject_indices.max() + 1 >= 2 * MIN_GROUP_SIZE
        and _has_significant_design_effect(dependences[column_name], subject_indices.max() + 1, profiles.shape[1])
    ]
    best_column = max(inflating_columns, key=lambda column_name: dependences[column_name].correlation, default=None)
    if best_column is not None and dependences[best_column].correlation >= _MIN_SUBJECT_CORRELATION:
        correlation = dependences[best_column].correlation
        finding_text = f"Samples with one value of {best_column!r} are alike (correlation {correlation:.2f})."
        return _assign_subjects_by_column(best_column, candidates[best_column], finding_text)

    assignment = _assign_subjects_by_profile(cohort, profiles)
    if assignment.source:
        return assignment
    cluster_columns = [column_name for column_name in candidates if not is_measurement(columns[column_name])]
    for column_name in cluster_columns:
        check = _check_clusters(
            column_name,
            candidates[column_name],
            dependences[column_name],
            column_name in inflating_columns,
            cohort.is_case,
        )
        correlation = dependences[column_name].correlation
        finding_text = f"Samples with one value of {column_name!r} need no correction (correlation {correlation:.2f})."
        assignment.checks.append(check or DesignCheck("families", finding_text, column=column_name))
    if not cluster_columns:
        assignment.checks.append(DesignCheck("families", "No column outside the model could identify families."))
    return assignment


def _check_clusters(
    column_name: str, clusters: np.ndarray, dependence: ClusterDependence, is_inflating: bool, is_case: np.ndarray
) -> DesignCheck | None:
    """Return a design check for a column of families, pairs or cages whose samples correlate weakly, or None.

    Args:
        column_name: The header of the column.
        clusters: The cluster index of each sample.
        dependence: The dependence within those clusters.
        is_inflating: Whether the clusters significantly inflate the variance of the group contrast.
        is_case: Whether each sample is from a case.
    """
    cluster_sizes = np.bincount(clusters)
    pair_count = (cluster_sizes * (cluster_sizes - 1) // 2).sum()
    if dependence.correlation < max(_MIN_CLUSTER_CORRELATION, 1 / np.sqrt(pair_count)):
        return None
    finding_text = (
        f"Samples with one value of {column_name!r} are somewhat alike (correlation {dependence.correlation:.2f})."
    )
    if is_inflating:
        return DesignCheck(
            "families", finding_text, f"If they are related, give `subject={column_name!r}`.", column_name
        )
    case_counts = np.bincount(clusters, is_case)
    if cluster_sizes[(case_counts > 0) & (case_counts < cluster_sizes)].sum() > len(clusters) / 2:
        return DesignCheck(
            "families", finding_text, f"`block={column_name!r}` compares the groups within them.", column_name
        )
    return None

"""The result of each study for each association: a taxon, in a disease with its subtypes, at a site."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.references import compute_unreferenced_mask
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.stats.significance import NULL_AUC
from microbelink.utils.memoization import cache_per_instance

_SHARED_CONTROL_CORRELATION = 0.5
"""The correlation of two effects from one study, whose subtypes are compared with the same controls."""


class AssociationObservations(NamedTuple):
    """Pairs of an association and an observation that is evidence for it.

    An observation of a subtype is also paired with the associations of its broader diseases.

    Attributes:
        associations: The `site` of each association, and its `disease` and `microbe` as indices into the tables.
        association_indices: The association of each pair.
        observation_indices: The observation of each pair.
    """

    associations: pd.DataFrame
    association_indices: np.ndarray
    observation_indices: np.ndarray


class StudyVotes(NamedTuple):
    """One vote per combination of a group and a study.

    Attributes:
        group_indices: The group of each vote.
        study_indices: The study of each vote.
        signs: The direction of each vote: 1, -1, or 0 if the study gives no direction or both.
        vote_indices: For each finding that was counted, the index of its vote.
    """

    group_indices: np.ndarray
    study_indices: np.ndarray
    signs: np.ndarray
    vote_indices: np.ndarray


def compute_study_votes(group_indices: np.ndarray, study_indices: np.ndarray, signs: np.ndarray) -> StudyVotes:
    """Reduce findings to one vote per group and study, sorted by group and then by study.

    Args:
        group_indices: The nonnegative index of each finding's group, such as a taxon at a site.
        study_indices: The study of each finding.
        signs: The direction of each finding: 1, -1 or 0.

    Returns:
        The group, the study and the sign of each vote, and the index of each finding's vote.
    """
    key_shape = (group_indices.max(initial=0) + 1, study_indices.max(initial=0) + 1)
    finding_keys = np.ravel_multi_index((group_indices, study_indices), key_shape)
    vote_keys, vote_indices = np.unique(finding_keys, return_inverse=True)
    increased_mask = np.bincount(vote_indices, signs == 1, len(vote_keys)) > 0
    decreased_mask = np.bincount(vote_indices, signs == -1, len(vote_keys)) > 0
    vote_groups, vote_studies = np.unravel_index(vote_keys, key_shape)
    return StudyVotes(vote_groups, vote_studies, increased_mask.astype(int) - decreased_mask, vote_indices)


@cache_per_instance
def compute_evidence_mask(data: Dataset) -> np.ndarray:
    """Return a read-only mask of the observations of `data` that are evidence: findings and cohort tests."""
    observations = data.tables.observations
    measured_mask = (data.tables.contrasts.measured & data.findings.evidence_contrast_mask)[observations.contrast]
    finding_mask = data.findings.index_by_observation >= 0
    evidence_mask = ~observations.is_near_match & (measured_mask | finding_mask)
    evidence_mask.flags.writeable = False
    return evidence_mask


def select_association_observations(
    data: Dataset, disease_indices: np.ndarray, microbe_indices: np.ndarray | None, site: str | None
) -> AssociationObservations:
    """Return the associations of some diseases and microbes, with the observations that are evidence for them.

    Args:
        data: The Dataset.
        disease_indices: Indices into `data.tables.diseases`.
        microbe_indices: Indices into `data.tables.microbes`, or None for every microbe.
        site: The site group to select, which also takes in the findings with no stated site. With None, every site
            is selected and those findings form separate associations.
    """
    contrasts = data.tables.contrasts
    observations = data.tables.observations
    subtype_matrix = build_subtype_matrix(data, data.tables.diseases)[disease_indices].tocsc()
    contrast_mask = (np.diff(subtype_matrix.indptr) > 0)[contrasts.disease]
    if site is not None:
        contrast_mask &= (contrasts.site == site) | (contrasts.site == "")
    observation_indices = np.flatnonzero(compute_evidence_mask(data) & contrast_mask[observations.contrast])
    if microbe_indices is not None:
        observation_indices = observation_indices[np.isin(observations.microbe[observation_indices], microbe_indices)]

    # An observation is repeated for each requested disease that includes its disease.
    pairs = subtype_matrix[:, contrasts.disease[observations.contrast[observation_indices]]].tocoo()
    observation_indices = observation_indices[pairs.col]

    contrast_sites = contrasts.site if site is None else np.full(len(contrasts), site, object)
    site_index_by_contrast, site_names = pd.factorize(contrast_sites)
    key_shape = (len(disease_indices), len(data.tables.microbes), max(len(site_names), 1))
    key_columns = (
        pairs.row,
        observations.microbe[observation_indices],
        site_index_by_contrast[observations.contrast[observation_indices]],
    )
    distinct_keys, association_indices = np.unique(np.ravel_multi_index(key_columns, key_shape), return_inverse=True)
    query_indices, association_microbes, site_indices = np.unravel_index(distinct_keys, key_shape)
    associations = pd.DataFrame(
        {"disease": disease_indices[query_indices], "microbe": association_microbes, "site": site_names[site_indices]}
    )
    return AssociationObservations(associations.astype({"site": object}), association_indices, observation_indices)


def _compute_group_maxima(group_indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the maximum of the nonnegative `values` by `group_indices`, ignoring NaN. An empty group gets 0."""
    maxima = np.zeros(group_indices.max(initial=-1) + 1)
    np.fmax.at(maxima, group_indices, values)
    return maxima


def _count_cases(data: Dataset, votes: StudyVotes, contrast_indices: np.ndarray) -> np.ndarray:
    """Return the number of cases for each of `votes`, whose observations belong to `contrast_indices` of `data`.

    A study's contrasts of one disease are assumed to share their cases, so only the largest counts.
    """
    contrasts = data.tables.contrasts
    key_shape = (len(votes.study_indices), len(data.tables.diseases))
    keys = np.ravel_multi_index((votes.vote_indices, contrasts.disease[contrast_indices]), key_shape)
    _, first_indices, arm_indices = np.unique(keys, return_index=True, return_inverse=True)
    arm_sizes = _compute_group_maxima(arm_indices, contrasts.n_cases[contrast_indices])
    return np.bincount(votes.vote_indices[first_indices], arm_sizes)


def compute_study_results(data: Dataset, selection: AssociationObservations) -> pd.DataFrame:
    """Combine the observations of `data` in `selection` into one result per association and study.

    Returns:
        A table whose `association` and `study` are the indices of the association and the study. `reported`, `vote`
        and `both_directions` describe the study's paper. `effect` (an AUC), `standard_error`, `z`, `prevalence` and
        `changed` (1, -1 or 0) describe its cohort, and are NaN if it has none. `cases` and `controls` are 0 where they
        are not stated. `unreferenced` is true for a study that cannot be cited.
    """
    contrasts = data.tables.contrasts
    observations = data.tables.observations
    observation_indices = selection.observation_indices
    contrast_indices = observations.contrast[observation_indices]
    study_indices = contrasts.study[contrast_indices]
    measured_mask = contrasts.measured[contrast_indices]
    signs = data.findings.observation_votes[observation_indices]
    paper_votes = compute_study_votes(selection.association_indices, study_indices, signs * ~measured_mask)
    cohort_votes = compute_study_votes(selection.association_indices, study_indices, signs * measured_mask)
    result_indices = paper_votes.vote_indices
    result_count = len(paper_votes.study_indices)

    def sum_measured_values(values: np.ndarray) -> np.ndarray:
        return np.bincount(result_indices, np.where(measured_mask, values, 0), result_count)

    directed_report_counts = np.bincount(result_indices, (signs != 0) & ~measured_mask, result_count)
    standard_errors = observations.standard_error[observation_indices]
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = standard_errors**-2
        total_weights = sum_measured_values(weights)
        effects = sum_measured_values(observations.effect[observation_indices] * weights) / total_weights
        independent_term = (1 - _SHARED_CONTROL_CORRELATION) * total_weights
        correlated_term = _SHARED_CONTROL_CORRELATION * sum_measured_values(1 / standard_errors) ** 2
        variances = (independent_term + correlated_term) / total_weights**2
        prevalence_sums = sum_measured_values(observations.prevalence[observation_indices])
        prevalences = prevalence_sums / sum_measured_values(measured_mask)
    return pd.DataFrame(
        {
            "association": paper_votes.group_indices,
            "study": paper_votes.study_indices,
            "reported": np.bincount(result_indices, ~measured_mask, result_count) > 0,
            "vote": paper_votes.signs,
            "both_directions": (paper_votes.signs == 0) & (directed_report_counts > 0),
            "unreferenced": compute_unreferenced_mask(data.tables.studies)[paper_votes.study_indices],
            "effect": effects,
            "standard_error": np.sqrt(variances),
            "z": (effects - NULL_AUC) / np.sqrt(variances),
            "prevalence": prevalences,
            "changed": np.where(total_weights > 0, cohort_votes.signs, np.nan),
            "cases": _count_cases(data, paper_votes, contrast_indices),
            # A study's subtypes are assumed to share their controls.
            "controls": _compute_group_maxima(result_indices, contrasts.n_controls[contrast_indices]),
        }
    )

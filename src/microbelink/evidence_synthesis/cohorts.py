"""Selection of the observations that were measured in cohorts, and grouping of the studies that share subjects."""

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.tables import Studies
from microbelink.utils.memoization import cache_per_instance

MEASURED_RANKS = ("genus", "species")
MIN_PROJECTS = 5
"""The minimum number of independent projects, over all sites, on which a model is trained."""


@cache_per_instance
def compute_cohort_test_mask(data: Dataset) -> np.ndarray:
    """Return a read-only mask of the observations of `data` that are a cohort's test of a genus or a species."""
    observations = data.tables.observations
    contrast_mask = data.tables.contrasts.measured & data.findings.evidence_contrast_mask
    rank_mask = np.isin(data.tables.microbes.ranks, MEASURED_RANKS)
    test_mask = contrast_mask[observations.contrast] & ~observations.is_near_match & rank_mask[observations.microbe]
    test_mask.flags.writeable = False
    return test_mask


@cache_per_instance
def count_projects_by_site(data: Dataset) -> pd.Series:
    """Return the number of independent projects with a cohort at each stated site of `data`, in descending order."""
    tables = data.tables
    contrast_indices = np.unique(tables.observations.contrast[compute_cohort_test_mask(data)])
    contrasts = tables.contrasts.take(contrast_indices)
    group_ids = compute_subject_group_ids(tables.studies)[contrasts.study]
    project_counts = pd.Series(group_ids).groupby(contrasts.site).nunique()
    return project_counts[project_counts.index != ""].sort_values(ascending=False, kind="stable")


def compute_subject_group_ids(studies: Studies) -> np.ndarray:
    """Return an integer id for each of `studies`, shared by those that enrolled some of the same subjects."""
    group_ids, _ = pd.factorize(np.where(studies.people == "", studies.id, studies.people))
    return group_ids


@cache_per_instance
def find_cohort_sites(data: Dataset) -> list[str]:
    """Return the sites of `data` that have cohorts, most projects first, or none if they have under `MIN_PROJECTS`."""
    project_counts = count_projects_by_site(data)
    return list(project_counts.index) if project_counts.sum() >= MIN_PROJECTS else []


@cache_per_instance
def _extend_with_measured_nodes(data: Dataset) -> Dataset | None:
    """Return the result of `add_measured_nodes`, or None if that is `data` itself."""
    tables = data.tables
    test_mask = compute_cohort_test_mask(data)
    tested_disease_indices = tables.contrasts.disease[tables.observations.contrast[test_mask]]
    disease_indices = np.setdiff1d(tested_disease_indices, data.disease_table_indices)
    microbe_indices = np.setdiff1d(tables.observations.microbe[test_mask], data.microbe_table_indices)
    if not len(disease_indices) and not len(microbe_indices):
        return None
    return data.with_nodes(
        diseases=[tables.diseases.entries[index] for index in disease_indices],
        microbes=[tables.microbes.entries[index] for index in microbe_indices],
    )


def add_measured_nodes(data: Dataset) -> Dataset:
    """Return `data` with the diseases and taxa that only cohorts have tested appended to the network's nodes."""
    return _extend_with_measured_nodes(data) or data

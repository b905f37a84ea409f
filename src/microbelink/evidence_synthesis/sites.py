"""The body sites at which each disease is studied, and the taxa that are resident at each site."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.data.signatures import compute_site_proportions
from microbelink.evidence_synthesis.cohorts import (
    MEASURED_RANKS,
    MIN_PROJECTS,
    compute_cohort_test_mask,
    compute_subject_group_ids,
    find_cohort_sites,
)
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.ontology.taxonomy import RANKS

_MIN_DETECTION_RATE = 0.4
_MAX_SPORADIC_PREVALENCE = 0.2
_PRIOR_COHORT_COUNT = 2
_LARGE_SITE_STUDY_COUNT = 30
"""At a site with at least this many papers, a taxon needs two reports to count as resident."""


class _RankTests(NamedTuple):
    """The cohorts' tests of the microbes of one taxonomic rank, at one site.

    Attributes:
        columns: The network columns of those microbes.
        test_counts: A matrix of diseases by `columns` with the number of tests.
        cohort_counts: The number of cohorts of each disease that test this rank.
        mean_rates: The proportion of a disease's cohorts that test each of `columns`, averaged over the diseases.
    """

    columns: np.ndarray
    test_counts: sparse.csr_array
    cohort_counts: np.ndarray
    mean_rates: np.ndarray


class _SiteTests(NamedTuple):
    """The tests at one site for each rank that has any, and the result of `_find_sporadic_microbes`."""

    rank_tests: list[_RankTests]
    sporadic_mask: np.ndarray


class SiteCoverage:
    """The distribution over body sites of the diseases and microbes in the network of `data`.

    Attributes:
        site_names: The sorted sites that have a finding or a cohort, followed by "" for no stated site.
        studied_mask: A mask of the diseases that have a study, including those of their subtypes.
        study_counts: A disease-by-site matrix with the number of studies, including those of subtypes.
        site_proportions: A disease-by-site matrix with the proportion of each disease's studies at each site.
    """

    def __init__(self, data: Dataset) -> None:
        tables = data.tables
        self._data = data
        self._tests_by_site: dict[str, _SiteTests] = {}
        test_indices = np.flatnonzero(compute_cohort_test_mask(data))
        observation_indices = np.append(data.findings.observation_indices, test_indices)
        contrasts = tables.contrasts.take(np.unique(tables.observations.contrast[observation_indices]))
        self.site_names = [*sorted(set(contrasts.site) - {""}), ""]

        rows = pd.Index(data.disease_table_indices).get_indexer(contrasts.disease)
        in_network_mask = rows >= 0
        site_indices = self._get_site_indices(contrasts.site)[in_network_mask]
        study_indices = contrasts.study[in_network_mask]
        # A contrast counts for its disease and for every broader one.
        pooled_rows, contrast_indices = build_subtype_matrix(data).tocsc()[:, rows[in_network_mask]].nonzero()
        disease_count = data.shape[0]
        study_rows, study_site_indices, _ = _find_distinct_tuples(
            (pooled_rows, site_indices[contrast_indices], study_indices[contrast_indices]),
            (disease_count, len(self.site_names), len(tables.studies)),
        )
        self.studied_mask = np.bincount(study_rows, minlength=disease_count) > 0
        self.study_counts = np.zeros((disease_count, len(self.site_names)), int)
        np.add.at(self.study_counts, (study_rows, study_site_indices), 1)
        self.site_proportions = compute_site_proportions(
            study_rows, study_site_indices, (disease_count, len(self.site_names))
        )

    def _get_site_indices(self, sites: np.ndarray) -> np.ndarray:
        return pd.Index(self.site_names).get_indexer(sites)

    def _compute_detection_rates(self, rows: np.ndarray, site: str) -> np.ndarray:
        """Return a matrix of `rows` by microbes with the proportion of the cohorts at `site` that could test each.

        Each disease's rate is shrunk toward the mean rate of all diseases, since some taxa occur in few diseases.
        Microbes whose rank no cohort measures get NaN. Those of `_find_sporadic_microbes` get 0.
        """
        data = self._data
        if site not in self._tests_by_site:
            self._tests_by_site[site] = _count_site_tests(data, site)
        rank_tests, sporadic_mask = self._tests_by_site[site]
        subtype_matrix = build_subtype_matrix(data)[rows]
        rates = np.full((len(rows), data.shape[1]), np.nan)
        for columns, test_counts, cohort_counts, mean_rates in rank_tests:
            smoothed_test_counts = (subtype_matrix @ test_counts).toarray() + _PRIOR_COHORT_COUNT * mean_rates
            smoothed_cohort_counts = subtype_matrix @ cohort_counts + _PRIOR_COHORT_COUNT
            rates[:, columns] = smoothed_test_counts / smoothed_cohort_counts[:, None]
        rates[:, sporadic_mask] = np.minimum(rates[:, sporadic_mask], 0)  # NaN is kept.
        return rates

    @cached_property
    def _reported_mask(self) -> np.ndarray:
        """A site-by-microbe mask of the microbes that enough papers report. The row for no stated site is all True."""
        data = self._data
        site_count = len(self.site_names)
        study_count = len(data.tables.studies)
        microbe_count = data.shape[1]
        study_indices = data.findings.study_indices
        site_indices = self._get_site_indices(data.tables.contrasts.site)[data.findings.contrast_indices]

        _, study_site_indices = _find_distinct_tuples((study_indices, site_indices), (study_count, site_count))
        site_study_counts = np.bincount(study_site_indices, minlength=site_count)
        _, report_site_indices, report_columns = _find_distinct_tuples(
            (study_indices, site_indices, data.network.microbe_indices), (study_count, site_count, microbe_count)
        )
        report_counts = np.zeros((site_count, microbe_count), int)
        np.add.at(report_counts, (report_site_indices, report_columns), 1)

        min_report_counts = np.where(site_study_counts >= _LARGE_SITE_STUDY_COUNT, 2, 1)
        reported_mask = report_counts >= min_report_counts[:, None]
        reported_mask[-1] = True
        return reported_mask

    def compute_resident_mask(self, rows: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """Return a mask of the resident microbes for each disease in `rows`, at the corresponding one of `sites`.

        A microbe is resident if a cohort is likely to detect it or, where cohorts give no rate, if papers report it.
        """
        resident_mask = self._reported_mask[self._get_site_indices(sites)]
        for site in set(sites) & set(find_cohort_sites(self._data)):
            site_mask = sites == site
            rates = self._compute_detection_rates(rows[site_mask], site)
            resident_mask[site_mask] = np.where(np.isnan(rates), resident_mask[site_mask], rates >= _MIN_DETECTION_RATE)
        return resident_mask


def _count_site_tests(data: Dataset, site: str) -> _SiteTests:
    """Count the tests of the cohorts of `data` at `site`."""
    contrasts = data.tables.contrasts
    observations = data.tables.observations
    test_indices = np.flatnonzero(compute_cohort_test_mask(data) & (contrasts.site == site)[observations.contrast])
    row_by_contrast = pd.Index(data.disease_table_indices).get_indexer(contrasts.disease)
    columns = pd.Index(data.microbe_table_indices).get_indexer(observations.microbe[test_indices])
    in_network_mask = (row_by_contrast[observations.contrast[test_indices]] >= 0) & (columns >= 0)
    test_indices = test_indices[in_network_mask]
    columns = columns[in_network_mask]
    contrast_indices = observations.contrast[test_indices]
    test_counts = sparse.csr_array((np.ones(len(columns)), (row_by_contrast[contrast_indices], columns)), data.shape)

    rank_tests = []
    for rank in MEASURED_RANKS:
        rank_mask = data.microbes.ranks == rank
        cohort_indices = np.unique(contrast_indices[rank_mask[columns]])
        cohort_counts = np.bincount(row_by_contrast[cohort_indices], minlength=data.shape[0])
        if not cohort_counts.any():
            continue
        rank_columns = np.flatnonzero(rank_mask)
        rank_test_counts = test_counts[:, rank_columns]
        studied_rows = np.flatnonzero(cohort_counts)
        mean_rates = (rank_test_counts[studied_rows].toarray() / cohort_counts[studied_rows, None]).mean(axis=0)
        rank_tests.append(_RankTests(rank_columns, rank_test_counts, cohort_counts, mean_rates))
    projects = compute_subject_group_ids(data.tables.studies)[contrasts.study[contrast_indices]]
    return _SiteTests(
        rank_tests, _find_sporadic_microbes(data, projects, columns, observations.prevalence[test_indices])
    )


def _find_sporadic_microbes(
    data: Dataset, projects: np.ndarray, columns: np.ndarray, prevalence: np.ndarray
) -> np.ndarray:
    """Return a mask of the microbes of `data` whose genus only one project detects, and in few of its samples.

    Such a genus may be a contaminant of that project. `projects`, `columns` and `prevalence` describe the tests at one
    site. The mask is all False if they have fewer than `MIN_PROJECTS` projects.
    """
    genus_taxids = data.microbes.lineages[:, RANKS.index("genus")]
    if len(np.unique(projects)) < MIN_PROJECTS:
        return np.zeros(len(genus_taxids), bool)
    genera = pd.DataFrame({"project": projects, "prevalence": prevalence}).groupby(genus_taxids[columns])
    sporadic_mask = (genera["project"].nunique() == 1) & (genera["prevalence"].max() < _MAX_SPORADIC_PREVALENCE)
    return (genus_taxids > 0) & np.isin(genus_taxids, sporadic_mask.index[sporadic_mask])


def _find_distinct_tuples(index_arrays: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Return the distinct combinations of `index_arrays`, whose values are bounded by `shape`, as parallel arrays."""
    return np.unravel_index(np.unique(np.ravel_multi_index(index_arrays, shape)), shape)


def compute_studied_mask(data: Dataset, site: str) -> np.ndarray:
    """Return a mask of the diseases of `data` that have a finding or a cohort at `site`, directly or in a subtype."""
    coverage = SiteCoverage(data)
    site_index = coverage.site_names.index(site)
    return coverage.studied_mask & (coverage.site_proportions[:, site_index] > 0)

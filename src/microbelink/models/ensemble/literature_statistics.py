"""The statistics behind the literature features: report rates by site, and similarities of studies and diseases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.data.signatures import Signatures, build_indicator_matrix, compute_site_proportions
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.similarity.normalization import compute_reciprocal, normalize_rows
from microbelink.similarity.priors import compute_disease_prior
from microbelink.similarity.taxonomic import TaxonGroups, compute_taxonomic_relations

REPORT_PSEUDOCOUNT = 0.3
"""The value added to report counts, so that a microbe with no report ranks just below those with one."""
SITE_PRIOR_STUDY_COUNT = 5
_INVERSE_FREQUENCY_EXPONENT = -0.25
_RIDGE_PENALTY = 2
_MESH_SIMILARITY_EXPONENT = 3
_FALLBACK_SITE_WEIGHT = 0.01


def normalize_rows_l2(matrix: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Return `matrix` with each nonzero row scaled to unit L2 norm, and the original norms."""
    norms = np.sqrt(matrix.power(2).sum(axis=1))
    return sparse.csr_array(matrix * compute_reciprocal(norms)[:, None]), norms


def impute_site_weights(
    site_proportions: np.ndarray, studied_mask: np.ndarray, neighbor_similarity: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Compute the site weights of diseases, imputing those of an unstudied disease from its MeSH neighbors.

    Args:
        site_proportions: For every disease, the proportion of its studies at each site.
        studied_mask: For every disease, whether it has a study.
        neighbor_similarity: For each of `rows`, its MeSH similarity to every disease.
        rows: The indices of the requested diseases.

    Returns:
        A matrix of `rows` by sites, whose rows sum to 1.
    """
    neighbor_weights = neighbor_similarity**_MESH_SIMILARITY_EXPONENT * studied_mask
    imputed_weights = normalize_rows(
        neighbor_weights @ site_proportions + _FALLBACK_SITE_WEIGHT * site_proportions[rows]
    )
    return np.where(studied_mask[rows, None], site_proportions[rows], imputed_weights)


def _group_index_pairs(first_indices: np.ndarray, second_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first index of each distinct pair in sorted order, and the group index of each input pair.

    The pairs are formed elementwise from `first_indices` and `second_indices`.
    """
    shape = (first_indices.max(initial=0) + 1, second_indices.max(initial=0) + 1)
    keys, group_indices = np.unique(np.ravel_multi_index((first_indices, second_indices), shape), return_inverse=True)
    return np.unravel_index(keys, shape)[0], group_indices


class LiteratureStatistics:
    """The statistics of a set of `signatures`. `data` supplies the nodes and the list of sites, but never links.

    A study-site is one study at one site. It has one vote per microbe, whatever its number of diseases.

    Attributes:
        disease_signature_indicator: Diseases by signatures, 1 where the signature is of the disease or a subtype.
        site_signature_indicator: Sites by signatures, 1 where the signature is at the site.
        links: Diseases by microbes, 1 where reported. Subtypes are not pooled.
        report_frequency: The number of signatures that report each microbe.
        report_counts: Diseases by microbes, the number of study-sites with a report. Subtypes are pooled.
        study_counts: The number of study-sites of each disease. Subtypes are pooled.
        overall_rate: The smoothed fraction of all study-sites that report each microbe.
        site_rates: Sites by microbes, the fraction at each site, shrunk toward `overall_rate`.
    """

    def __init__(self, data: Dataset, signatures: Signatures) -> None:
        disease_count = data.shape[0]
        reports = signatures.report_matrix
        self.signatures = signatures
        self.microbes = data.microbes
        self.taxonomic_relations = compute_taxonomic_relations(data.microbes)
        self.disease_similarity = compute_disease_prior(data.diseases)
        self.site_count = len(data.findings.sites) + 1

        # A queried disease includes its subtypes. As evidence for other diseases, each disease is separate.
        unpooled_indicator = build_indicator_matrix(signatures.disease_indices, disease_count)
        self.subtype_membership = build_subtype_matrix(data)
        self.disease_signature_indicator = self.subtype_membership @ unpooled_indicator
        self.links = (unpooled_indicator @ reports).sign()
        self.microbe_degrees = self.links.sum(axis=0)
        self.report_frequency = reports.sum(axis=0)

        study_site_studies, study_site_indices = _group_index_pairs(signatures.study_indices, signatures.site_indices)
        study_site_count = len(study_site_studies)
        study_site_indicator = build_indicator_matrix(study_site_indices, study_site_count)

        # A group is one study-site within one disease and its subtypes.
        disease_indices, signature_indices = self.disease_signature_indicator.nonzero()
        group_diseases, group_indices = _group_index_pairs(disease_indices, study_site_indices[signature_indices])
        group_reports = (build_indicator_matrix(group_indices, len(group_diseases)) @ reports[signature_indices]).sign()
        disease_group_indicator = build_indicator_matrix(group_diseases, disease_count)
        self.report_counts = disease_group_indicator @ group_reports
        self.study_counts = disease_group_indicator.sum(axis=1)

        # A study-site's vote and weight are divided equally among its signatures.
        inverse_report_counts = (study_site_indicator @ reports).power(-1.0)
        self._votes = sparse.csr_array(reports * (study_site_indicator.T @ inverse_report_counts))
        self._signature_weights = compute_reciprocal(study_site_indicator.sum(axis=1)) @ study_site_indicator
        self.overall_rate = (self._votes.sum(axis=0) + REPORT_PSEUDOCOUNT) / max(study_site_count, 1)
        self.site_signature_indicator = build_indicator_matrix(signatures.site_indices, self.site_count).toarray()
        self.site_rates = self.compute_report_rate(
            self.site_signature_indicator, self.overall_rate, SITE_PRIOR_STUDY_COUNT
        )

    def compute_report_rate(
        self,
        weights: np.ndarray,
        prior_rate: np.ndarray,
        prior_study_count: float,
        select_microbes: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """Compute the weighted fraction of the studies that report each microbe, shrunk toward a prior.

        Args:
            weights: The weight of each signature, along the last axis.
            prior_rate: The prior rate of each microbe.
            prior_study_count: The weight of `prior_rate`, in studies.
            select_microbes: Reduces an array over all microbes to those of `prior_rate`.

        Returns:
            The rates, with the microbes along the last axis.
        """
        vote_sums = select_microbes(weights @ self._votes) + prior_study_count * prior_rate
        weight_sums = (weights @ self._signature_weights)[..., None] + prior_study_count
        return vote_sums / weight_sums

    @cached_property
    def site_similarity(self) -> np.ndarray:
        """The squared cosine similarity between the report profiles of each pair of sites."""
        site_report_counts = self.site_signature_indicator @ self.signatures.report_matrix
        profiles, _ = normalize_rows_l2(sparse.csr_array(site_report_counts / np.sqrt(self.report_frequency + 1)))
        similarity = (profiles @ profiles.T).toarray() ** 2
        np.fill_diagonal(similarity, 1)
        similarity[-1] = 1  # A study with no stated site could be at any site.
        return similarity

    @cached_property
    def site_direction_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Sites by microbes: the increases minus the decreases, and their total, weighted by site similarity."""
        signs = self.signatures.direction_matrix
        signature_weights = self.site_similarity @ self.site_signature_indicator
        return signature_weights @ signs, signature_weights @ abs(signs)

    @cached_property
    def disease_direction_counts(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Diseases by microbes: the increases minus the decreases, and their total. Subtypes are pooled."""
        signs = self.signatures.direction_matrix
        return self.disease_signature_indicator @ signs, self.disease_signature_indicator @ abs(signs)

    @cached_property
    def inverse_frequency_weights(self) -> np.ndarray:
        """The weight of each microbe, which decreases with the number of signatures that report it."""
        return (self.report_frequency + 1) ** _INVERSE_FREQUENCY_EXPONENT

    @cached_property
    def inverse_degree_weights(self) -> np.ndarray:
        """The weight of each microbe, which decreases with the number of diseases that it is linked to."""
        return (self.microbe_degrees + 1) ** _INVERSE_FREQUENCY_EXPONENT

    @cached_property
    def normalized_disease_profiles(self) -> tuple[sparse.csr_array, np.ndarray]:
        """The weighted links of each disease scaled to unit L2 norm, and the original norms."""
        return normalize_rows_l2(self.links * self.inverse_degree_weights)

    @cached_property
    def normalized_signature_profiles(self) -> sparse.csr_array:
        """The weighted reports of each signature, scaled to unit L2 norm."""
        profiles, _ = normalize_rows_l2(self.signatures.report_matrix * self.inverse_frequency_weights)
        return profiles

    @cached_property
    def normalized_report_profiles(self) -> sparse.csr_array:
        """The weighted square roots of each disease's `report_counts`, scaled to unit L2 norm."""
        profiles, _ = normalize_rows_l2(self.report_counts.sqrt() * self.inverse_frequency_weights)
        return profiles

    @cached_property
    def ridge_inverse(self) -> np.ndarray:
        """The inverse of the regularized Gram matrix of the disease profiles."""
        from scipy.linalg import lapack  # An `evidence` query imports this module too.

        profiles, _ = self.normalized_disease_profiles
        gram_matrix = (profiles @ profiles.T).toarray(order="F")
        gram_matrix[np.diag_indices_from(gram_matrix)] += _RIDGE_PENALTY
        # The matrix is positive definite, so Cholesky's factor inverts it in 3/8 of the operations of `inv`.
        factor, _ = lapack.dpotrf(gram_matrix, overwrite_a=True)
        upper_triangle, _ = lapack.dpotri(factor, overwrite_c=True)
        return np.triu(upper_triangle, 1) + upper_triangle.T

    def get_mesh_neighbor_similarity(self, rows: np.ndarray) -> np.ndarray:
        """Return the MeSH similarity of the diseases in `rows` to every disease, with 0 for themselves and subtypes."""
        similarity = self.disease_similarity[rows]
        similarity[self.subtype_membership[rows].nonzero()] = 0
        return similarity

    def compute_default_site_weights(self, rows: np.ndarray) -> np.ndarray:
        """Return the site weights of the diseases in `rows` for a query that specifies no site."""
        disease_indices, signature_indices = self.disease_signature_indicator.nonzero()
        shape = (len(self.disease_similarity), self.site_count)
        proportions = compute_site_proportions(disease_indices, self.signatures.site_indices[signature_indices], shape)
        return impute_site_weights(proportions, self.study_counts > 0, self.get_mesh_neighbor_similarity(rows), rows)


@dataclass(frozen=True)
class LiteratureQueries:
    """A batch of queries, each a disease at a mixture of sites. Every array has one row per query.

    `microbe_indices` has a row of microbes for each query, and the features are computed for only those. None selects
    every microbe for each query. `site_weights` may then have a single row for all queries, and so does every array
    that depends only on the sites.
    """

    literature: LiteratureStatistics
    disease_indices: np.ndarray
    site_weights: np.ndarray
    microbe_indices: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The number of queries and the number of selected microbes."""
        microbe_count = len(self.literature.microbes) if self.microbe_indices is None else self.microbe_indices.shape[1]
        return len(self.disease_indices), microbe_count

    def select_microbes(self, values: np.ndarray | sparse.sparray) -> np.ndarray:
        """Return the selected microbes' `values`, which are a vector over microbes or a matrix with a row per query."""
        dense_values = values if isinstance(values, np.ndarray) else values.toarray()
        if self.microbe_indices is None:
            return dense_values
        if dense_values.ndim == 1:
            return dense_values[self.microbe_indices]
        return np.take_along_axis(dense_values, self.microbe_indices, axis=1)

    def sum_group_values(self, values: sparse.csr_array, groups: TaxonGroups) -> np.ndarray:
        """Return for each selected microbe the sum over its group in `groups` of `values`, of queries by microbes."""
        group_indices = groups.group_indices
        group_sums = (values @ groups.membership).toarray()
        return np.take_along_axis(group_sums, np.atleast_2d(self.select_microbes(group_indices)), axis=1)

    def mix_site_values(self, site_values: np.ndarray) -> np.ndarray:
        """Return the selected microbes' `site_values`, a matrix of sites by microbes, at each query's site mixture."""
        if self.microbe_indices is None:
            return self.site_weights @ site_values
        query_indices, site_indices = self.site_weights.nonzero()
        query_indicator = build_indicator_matrix(query_indices, len(self.site_weights))
        selected_values = site_values[site_indices[:, None], self.microbe_indices[query_indices]]
        return query_indicator @ (self.site_weights[query_indices, site_indices, None] * selected_values)

    @cached_property
    def site_rate(self) -> np.ndarray:
        """The report rate of each selected microbe at the query's mixture of sites."""
        return self.mix_site_values(self.literature.site_rates)

    @cached_property
    def report_counts(self) -> np.ndarray:
        """The number of the disease's studies that report each selected microbe."""
        return self.select_microbes(self.literature.report_counts[self.disease_indices])

    @cached_property
    def link_matrix(self) -> sparse.csr_array:
        """An indicator, over all microbes, of those that a study of the disease reports."""
        return self.literature.report_counts[self.disease_indices].sign()

    @cached_property
    def link_counts(self) -> np.ndarray:
        """The number of microbes that are linked to the disease, as a column."""
        return self.link_matrix.sum(axis=1)[:, None]

    @cached_property
    def site_rate_sums(self) -> np.ndarray:
        """The sum of the site rates of all microbes, as a column."""
        return self.site_weights @ self.literature.site_rates.sum(axis=1, keepdims=True)

    @cached_property
    def links_per_site_rate(self) -> np.ndarray:
        """The factor from a site rate to the expected links, if the disease's were drawn in proportion to the rates."""
        return self.link_counts * compute_reciprocal(self.site_rate_sums)

    @cached_property
    def other_disease_mask(self) -> np.ndarray:
        """A mask of the signatures of other diseases."""
        return self.literature.disease_signature_indicator[self.disease_indices].toarray() == 0

    @cached_property
    def signature_site_similarity(self) -> np.ndarray:
        """The similarity of each signature's site to the query's sites."""
        return (self.site_weights @ self.literature.site_similarity)[:, self.literature.signatures.site_indices]

    @cached_property
    def mesh_similarity(self) -> np.ndarray:
        """The MeSH similarity to each disease, with 0 for the queried disease and its subtypes."""
        return self.literature.get_mesh_neighbor_similarity(self.disease_indices)

    @cached_property
    def study_similarity(self) -> np.ndarray:
        """The cosine similarity of the disease's findings to each signature of another disease."""
        literature = self.literature
        disease_profiles = literature.normalized_report_profiles[self.disease_indices].toarray(order="F")
        similarity = disease_profiles @ literature.normalized_signature_profiles.T
        similarity[literature.disease_signature_indicator[self.disease_indices].nonzero()] = 0
        return similarity

    @cached_property
    def same_disease_direction_counts(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The increases minus the decreases of all microbes in the disease's studies, and their total."""
        net_counts, total_counts = self.literature.disease_direction_counts
        return net_counts[self.disease_indices], total_counts[self.disease_indices]

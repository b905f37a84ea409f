"""The similarity of a signature of taxa to each disease's consensus of papers and cohorts."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.data.signatures import Signatures, build_indicator_matrix, build_signatures
from microbelink.evidence_synthesis.cohorts import compute_cohort_test_mask, compute_subject_group_ids
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.similarity.normalization import compute_reciprocal, normalize_rows
from microbelink.stats.significance import NULL_AUC

# These constants were tuned on papers up to 2018 and on half of the cohorts' projects.
_ANCESTOR_WEIGHT = 0.6
"""The weight of a taxon's nearest ranked ancestor. The next ancestor gets its square, and so on."""
_OTHER_SITE_WEIGHT = 0.1
_COHORT_WEIGHT = 4
_CONSENSUS_REGULARIZATION = 40
"""Added to the squared norm of a consensus, so that a disease with few studies cannot score high."""
_COHORT_NOISE_VARIANCE = 0.3
_PRIOR_STUDY_COUNT = 3
_SITE_SMOOTHING = 0.1
"""The fraction of a signature's taxa that is expected to be absent from all studies of its site."""
MAX_ABSOLUTE_Z = 3.0
_BETWEEN_COHORT_STANDARD_DEVIATION = 0.05
"""The standard deviation of an AUC between cohorts, which does not decrease with the sample size."""


class SignatureBatch(NamedTuple):
    """Signatures with the same number of taxa, one per row.

    Attributes:
        microbe_indices: The column of each taxon in the data.
        values: Positive for an increase and negative for a decrease: 1 for a hit, or else a z score.
        includes_unchanged: Whether the non-significant taxa are included. All rows then have the same taxa, and only
            those taxa are compared.
    """

    microbe_indices: np.ndarray
    values: np.ndarray
    includes_unchanged: bool = False

    def build_matrix(self, values: np.ndarray, microbe_count: int) -> sparse.csr_array:
        """Return a matrix with a row per signature and `microbe_count` columns, with `values` at the rows' taxa."""
        signature_count, taxon_count = self.microbe_indices.shape
        row_pointers = np.arange(signature_count + 1) * taxon_count
        arrays = (values.astype(float).ravel(), self.microbe_indices.flatten(), row_pointers)
        return sparse.csr_array(arrays, (signature_count, microbe_count))

    def build_presence_matrix(self, microbe_count: int) -> sparse.csr_array:
        """Return a matrix with a row per signature and `microbe_count` columns, with 1 at the rows' taxa."""
        return self.build_matrix(np.ones(self.microbe_indices.shape), microbe_count)


class DiseaseScores(NamedTuple):
    """The similarities of a batch. Each matrix has a row per signature and a column per disease.

    Attributes:
        scores: The cosines, shrunk toward 0 for a signature whose effects barely exceed noise.
        general_scores: Each signature's score for the general disease signature, as a vector.
        projections: The projection of each signature onto each disease's consensus.
        cosines: The projections divided by the signatures' norms.
    """

    scores: np.ndarray
    general_scores: np.ndarray
    projections: np.ndarray
    cosines: np.ndarray


class _Consensus(NamedTuple):
    """The sums of each disease's study vectors at one site.

    Attributes:
        presence: A row per disease and a column per term.
        direction: A row per disease and a column per term.
        total_weights: The total weight of each disease's studies.
        general_direction: The mean direction vector of all diseases.
    """

    presence: sparse.csr_array
    direction: sparse.csr_array
    total_weights: np.ndarray
    general_direction: np.ndarray


class _Embedding(NamedTuple):
    """Signatures as the vectors `coefficients @ basis`, over the terms' presence and then their direction.

    Attributes:
        basis: The basis vectors, one per row.
        coefficients: A row per signature, or None if each row of `basis` is a signature.
        term_weights: The weight of each term in a disease's norm.
        norms: The norm of each signature.
        regularized_norms: The norms with the expected noise added.
    """

    basis: sparse.csr_array
    coefficients: np.ndarray | None
    term_weights: np.ndarray
    norms: np.ndarray
    regularized_norms: np.ndarray

    def compute_inner_products(self, vectors: sparse.csr_array) -> np.ndarray:
        """Return the inner product of each signature (rows) with each row of `vectors` (columns)."""
        products = (self.basis @ vectors.T).toarray()
        return products if self.coefficients is None else self.coefficients @ products


def _normalize_vectors(vectors: sparse.csr_array, squared_norms: np.ndarray) -> sparse.csr_array:
    """Return each row of `vectors` divided by the square root of its value in `squared_norms`."""
    return sparse.csr_array(vectors * compute_reciprocal(np.sqrt(squared_norms))[:, None])


def _build_term_matrix(data: Dataset) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the weights of the microbes of `data` (rows) on the terms (columns), and a mask of the species terms.

    A term is a microbe or one of its ranked ancestors.
    """
    microbe_count = data.shape[1]
    microbe_indices = np.arange(microbe_count)
    taxids = data.microbes.taxids.to_numpy(int, na_value=0)
    # A microbe without a taxid gets a unique negative id.
    microbe_ids = np.where(taxids > 0, taxids, -1 - microbe_indices)
    lineages = data.microbes.lineages
    # The ancestors are ordered from the nearest, and omit the top rank.
    ancestor_taxids = np.where(lineages == taxids[:, None], 0, lineages)[:, :0:-1]
    descendant_indices, rank_indices = ancestor_taxids.nonzero()
    ancestor_distances = np.cumsum(ancestor_taxids > 0, axis=1)[descendant_indices, rank_indices]

    term_ids = np.concatenate([microbe_ids, ancestor_taxids[descendant_indices, rank_indices]])
    term_indices = np.unique(term_ids, return_inverse=True)[1]
    row_indices = np.concatenate([microbe_indices, descendant_indices])
    weights = np.concatenate([np.ones(microbe_count), _ANCESTOR_WEIGHT**ancestor_distances])
    term_matrix = sparse.csr_array((weights, (row_indices, term_indices)))
    species_term_indices = term_indices[:microbe_count][data.microbes.ranks == "species"]
    return term_matrix, np.isin(np.arange(term_matrix.shape[1]), species_term_indices)


class SignatureSimilarity:
    """A vector space over taxa and their ancestors, weighted by inverse document frequency (IDF).

    Its studies are the papers' signatures followed by the cohorts. Each is normalized to unit length.

    Args:
        data: The evidence.
        signatures: The papers' signatures. They are built from `data` by default.
    """

    def __init__(self, data: Dataset, signatures: Signatures | None = None) -> None:
        self.data = data
        self.signatures = build_signatures(data) if signatures is None else signatures
        self._term_matrix, self._species_mask = _build_term_matrix(data)
        term_frequencies = (self.signatures.report_matrix @ self._term_matrix).minimum(1).sum(axis=0)
        self._idf_weights = np.sqrt(np.log((len(self.signatures) + 2) / (term_frequencies + 0.5)))

        observations = data.tables.observations
        tests = observations.take(np.flatnonzero(compute_cohort_test_mask(data)))
        cohort_contrast_indices, cohort_indices = np.unique(tests.contrast, return_inverse=True)
        coordinates = (cohort_indices, pd.Index(data.microbe_table_indices).get_indexer(tests.microbe))
        shape = (len(cohort_contrast_indices), data.shape[1])
        self.cohort_tested_matrix = sparse.csr_array((np.ones(len(tests)), coordinates), shape)
        self.cohort_z = sparse.csr_array((compute_auc_z_scores(tests.effect, tests.standard_error), coordinates), shape)

        first_observation_indices = data.findings.observation_indices[self.signatures.first_record_indices]
        paper_contrast_indices = observations.contrast[first_observation_indices]
        contrasts = data.tables.contrasts.take(np.append(paper_contrast_indices, cohort_contrast_indices))
        self.study_indices = contrasts.study
        self.sites = contrasts.site
        self.disease_indices = pd.Index(data.disease_table_indices).get_indexer(contrasts.disease)
        self._study_weights = np.where(contrasts.measured, _COHORT_WEIGHT, 1.0)
        self._consensus_by_site: dict[str | None, _Consensus] = {}

    @cached_property
    def project_fractions(self) -> np.ndarray:
        """Each study's fraction of its project: the papers, or the cohorts, with its subjects, disease and site."""
        keys = {
            "subjects": compute_subject_group_ids(self.data.tables.studies)[self.study_indices],
            "disease": self.disease_indices,
            "site": self.sites,
            "is_cohort": np.arange(len(self.sites)) >= len(self.signatures),
        }
        return 1 / pd.DataFrame(keys).groupby(list(keys))["disease"].transform("size").to_numpy()

    def _embed_hits(
        self, presence_matrix: sparse.csr_array, sign_matrix: sparse.csr_array
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return the presence vectors and the direction vectors of the hits in `presence_matrix` and `sign_matrix`.

        Each term is capped at 1, so that many species of one genus count no more than the genus itself.
        """
        presence = (presence_matrix @ self._term_matrix).minimum(1) * self._idf_weights
        direction = (sign_matrix @ self._term_matrix).minimum(1).maximum(-1) * self._idf_weights
        # The norm excludes the direction, so that a study that states none has no advantage.
        squared_norms = presence.power(2).sum(axis=1)
        return _normalize_vectors(presence, squared_norms), _normalize_vectors(direction, squared_norms)

    def _compute_term_weights(self, tested_matrix: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the term weights of each row of `tested_matrix`, and the row's expected squared norm under noise."""
        coverage = tested_matrix @ self._term_matrix
        scale_values = np.maximum(coverage.data, 1) ** -0.5
        scale = sparse.csr_array((scale_values, coverage.indices, coverage.indptr), coverage.shape)
        term_weights = sparse.csr_array(scale * self._idf_weights)
        return term_weights, _COHORT_NOISE_VARIANCE * (coverage.sign() @ self._idf_weights**2)

    @cached_property
    def _study_vectors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The presence vectors and the direction vectors of the studies. A cohort's presence vector is 0."""
        presence, direction = self._embed_hits(self.signatures.report_matrix, self.signatures.direction_matrix)
        term_weights, noise_squares = self._compute_term_weights(self.cohort_tested_matrix)
        cohort_vectors = sparse.csr_array((self.cohort_z @ self._term_matrix) * term_weights)
        cohort_vectors = _normalize_vectors(cohort_vectors, cohort_vectors.power(2).sum(axis=1) + noise_squares)
        return sparse.vstack([presence, 0 * cohort_vectors], "csr"), sparse.vstack([direction, cohort_vectors], "csr")

    def _embed_batch(self, batch: SignatureBatch) -> _Embedding:
        """Return the signatures of `batch` as vectors over the terms."""
        microbe_count = self.data.shape[1]
        first_signature = SignatureBatch(batch.microbe_indices[:1], batch.values[:1])
        first_presence = first_signature.build_presence_matrix(microbe_count)
        coverage = np.minimum((first_presence @ self._term_matrix).toarray()[0], 1)
        if not batch.includes_unchanged:
            presence, direction = self._embed_hits(
                batch.build_presence_matrix(microbe_count), batch.build_matrix(batch.values, microbe_count)
            )
            # A signature without species is not penalized for lacking a disease's species.
            has_species = coverage[self._species_mask].any()
            term_weights = (~self._species_mask | has_species).astype(float)
            norms = np.ones(len(batch.microbe_indices))
            return _Embedding(sparse.hstack([presence, direction], "csr"), None, term_weights, norms, norms)
        scale, noise_squares = self._compute_term_weights(first_presence)
        projection = sparse.csr_array(self._term_matrix[batch.microbe_indices[0]] * scale.toarray())
        squared_norms = ((batch.values @ projection[:, np.flatnonzero(coverage)]) ** 2).sum(axis=1)
        basis = sparse.hstack([sparse.csr_array(projection.shape), projection * coverage], "csr")
        regularized_norms = np.sqrt(squared_norms + noise_squares)
        return _Embedding(basis, batch.values, coverage**2, np.sqrt(squared_norms), regularized_norms)

    def compute_site_mask(self, site: str | None) -> np.ndarray:
        """Return a mask of the studies that are at `site` or state no site. None selects all studies."""
        return (self.sites == site) | (self.sites == "") | (site is None)

    def _compute_site_weights(self, site: str | None) -> np.ndarray:
        """Return the weight of each study: 1 at `site`, and less at other sites."""
        return np.where(self.compute_site_mask(site), 1, _OTHER_SITE_WEIGHT)

    def compute_evidence_weights(self, site: str | None) -> np.ndarray:
        """Return the total weight of each disease's studies at `site`, counting each project once."""
        study_weights = self._study_weights * self._compute_site_weights(site) * self.project_fractions
        return np.bincount(self.disease_indices, study_weights, self.data.shape[0])

    def _build_consensus(self, site: str | None) -> _Consensus:
        """Return the weighted sums of each disease's study vectors at `site`."""
        study_weights = self._study_weights * self._compute_site_weights(site)
        membership = build_indicator_matrix(self.disease_indices, self.data.shape[0]) * study_weights
        presence, direction = (sparse.csr_array(membership @ vectors) for vectors in self._study_vectors)
        total_weights = membership.sum(axis=1)
        # A disease's weight in the general signature grows sublinearly with its number of studies.
        disease_weights = (total_weights + _PRIOR_STUDY_COUNT) ** -0.5
        general_direction = disease_weights @ direction / (disease_weights @ total_weights + _PRIOR_STUDY_COUNT)
        return _Consensus(presence, direction, total_weights, general_direction)

    def score_diseases(self, batch: SignatureBatch, site: str | None) -> DiseaseScores:
        """Return the similarity of each signature in `batch` to each disease's consensus at `site`.

        The general signature, which all diseases share, is subtracted from each consensus and scored separately.
        """
        if site not in self._consensus_by_site:
            self._consensus_by_site[site] = self._build_consensus(site)
        presence, direction, total_weights, general_direction = self._consensus_by_site[site]
        general_vector = sparse.csr_array(np.append(np.zeros_like(general_direction), general_direction)[None])

        embedding = self._embed_batch(batch)
        general_products = embedding.compute_inner_products(general_vector)[:, 0]
        products = embedding.compute_inner_products(sparse.hstack([presence, direction], "csr"))
        products = products - np.outer(general_products, total_weights)

        # The squared norm of each consensus minus the general signature is expanded, so the matrices stay sparse.
        term_weights = embedding.term_weights
        presence_weight = 0.0 if batch.includes_unchanged else 1.0
        general_squared_norm = term_weights @ general_direction**2
        squared_norms = (direction.power(2) + presence_weight * presence.power(2)) @ term_weights
        cross_terms = direction @ (term_weights * general_direction)
        squared_norms += total_weights**2 * general_squared_norm - 2 * total_weights * cross_terms

        projections = products / np.sqrt((squared_norms + _CONSENSUS_REGULARIZATION) * (1 + presence_weight))
        inverse_norms = compute_reciprocal(embedding.regularized_norms)
        return DiseaseScores(
            scores=projections * inverse_norms[:, None],
            general_scores=general_products * inverse_norms / np.sqrt(general_squared_norm or 1),
            projections=projections,
            cosines=projections * compute_reciprocal(embedding.norms)[:, None],
        )

    def score_studies(self, batch: SignatureBatch, site: str | None) -> np.ndarray:
        """Return the cosine of the first signature in `batch` with each study, reduced for those not at `site`."""
        embedding = self._embed_batch(batch)
        products = embedding.compute_inner_products(sparse.hstack(self._study_vectors, "csr"))[0]
        products = products * compute_reciprocal(embedding.regularized_norms)[0]
        # A list of hits has a presence component as well as a direction component.
        component_count = 1 if batch.includes_unchanged else 2
        return products / component_count * self._compute_site_weights(site)

    def count_reports(self, site: str | None) -> np.ndarray:
        """Return three rows of paper counts at `site` per microbe: as decreased, in any direction, and as increased."""
        paper_weights = self.compute_site_mask(site)[: len(self.signatures)].astype(float)
        signs = self.signatures.direction_matrix
        return np.array([paper_weights @ matrix for matrix in (signs < 0, self.signatures.report_matrix, signs > 0)])

    def compute_tested_mask(self, site: str | None) -> np.ndarray:
        """Return a mask of the microbes that a cohort at `site` has tested."""
        cohort_weights = self.compute_site_mask(site)[len(self.signatures) :].astype(float)
        return cohort_weights @ self.cohort_tested_matrix > 0

    def infer_site(
        self, microbe_indices: np.ndarray, disease_index: int | None = None, papers_only: bool = False
    ) -> str | None:
        """Return the most probable site by `compute_site_posteriors`, or None if no study states a site."""
        posteriors = self.compute_site_posteriors(microbe_indices, disease_index, papers_only)
        return max(posteriors, key=posteriors.__getitem__, default=None)

    def count_studies_by_site(self, disease_index: int) -> dict[str, int]:
        """Return the number of signatures of the disease `disease_index` and its subtypes at each stated site."""
        disease_mask = np.isin(self.disease_indices, build_subtype_matrix(self.data)[[disease_index]].indices)
        sites = sorted(set(self.sites) - {""})
        return {str(site): int(np.count_nonzero(disease_mask & (self.sites == site))) for site in sites}

    def compute_site_posteriors(
        self, microbe_indices: np.ndarray, disease_index: int | None = None, papers_only: bool = False
    ) -> dict[str, float]:
        """Return the naive Bayes posterior probability of each body site that a study states, for a signature.

        A site's likelihood is an equal mixture of its reporting frequencies and a uniform distribution over its taxa.

        Args:
            microbe_indices: The taxa of the signature.
            disease_index: If given, the sites at which this disease has been studied get a larger prior.
            papers_only: Whether to ignore the cohorts. They also test rare taxa, so any abundant taxon would be
                attributed to their site.
        """
        sites = sorted(set(self.sites) - {""})
        if not sites:
            return {}
        paper_count = len(self.signatures)
        included_mask = np.ones(len(self.sites), bool)
        if papers_only and paper_count:
            included_mask[paper_count:] = False
        presence_matrix = sparse.vstack([self.signatures.report_matrix, self.cohort_tested_matrix])
        counts = np.array([((self.sites == site) & included_mask).astype(float) @ presence_matrix for site in sites])
        mixture = (normalize_rows(counts) + normalize_rows(np.sign(counts))) / 2
        likelihoods = (1 - _SITE_SMOOTHING) * mixture + _SITE_SMOOTHING / counts.shape[1]

        site_totals = 1 + counts.sum(axis=1)
        prior = site_totals / site_totals.sum()
        if disease_index is not None:
            prior = prior + list(self.count_studies_by_site(disease_index).values())
        log_posterior = np.log(likelihoods[:, microbe_indices]).sum(axis=1) + np.log(prior)
        weights = np.exp(log_posterior - log_posterior.max())
        return dict(zip(map(str, sites), (weights / weights.sum()).tolist(), strict=True))


def compute_auc_z_scores(auc: np.ndarray, standard_error: np.ndarray) -> np.ndarray:
    """Return the clipped z score of each `auc`, with the between-cohort variance added to its `standard_error`."""
    total_error = np.hypot(standard_error, _BETWEEN_COHORT_STANDARD_DEVIATION)
    return np.clip((auc - NULL_AUC) / total_error, -MAX_ABSOLUTE_Z, MAX_ABSOLUTE_Z)

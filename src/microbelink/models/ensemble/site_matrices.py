"""The cohorts and the papers of one site, as matrices over its genera and species."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.data.signatures import build_signatures
from microbelink.datasets import cohorts
from microbelink.evidence_synthesis.cohorts import MEASURED_RANKS, compute_cohort_test_mask, compute_subject_group_ids
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.models.ensemble.coabundance import CoabundanceModel
from microbelink.ontology.taxonomy import RANKS
from microbelink.similarity.priors import compute_disease_prior
from microbelink.similarity.taxonomic import TaxonGroups
from microbelink.stats.power import compute_rank_standard_deviation
from microbelink.stats.significance import NULL_AUC

_BETWEEN_COHORT_VARIANCE = 0.04
"""The variance of one disease's effect between cohorts. The weight of a very large cohort approaches 1."""
_MAX_EFFECT = 1.2
_NONSPECIFIC_PRIOR_COHORT_COUNT = 4
_PRIOR_PREVALENCE = 0.2
_OTHER_SPECIMEN_WEIGHT = 0.3
_OTHER_ASSAY_EFFECT_WEIGHT = 0.5
_OTHER_ASSAY_CORRELATION_WEIGHT = 0.1
"""The weight of another assay's correlations and prevalences, which depend on the assay more than effects do."""
INDIRECT_EVIDENCE_COHORT_COUNT = 6
"""The number of a disease's own cohorts that weigh as much as all the indirect evidence on a taxon."""
_DEFAULT_SPECIMEN_BY_SITE = {"gut": "stool"}


class WeightedSum(NamedTuple):
    """A weighted sum of effects or of votes, and the sum of its weights."""

    total: np.ndarray
    weight: np.ndarray

    def compute_shrunk_mean(self, prior_weight: float) -> np.ndarray:
        """Return the weighted mean, shrunk toward 0 by `prior_weight` additional studies of zero effect."""
        return self.total / (self.weight + prior_weight)

    def sum_over_related_taxa(self, groups: TaxonGroups) -> "WeightedSum":
        """Return for each taxon the sum over the other members of its group in `groups`."""
        return WeightedSum(*(groups.compute_group_sums(values) - values for values in self))


class SiteStudyMatrices:
    """The cohorts and the papers of `data` at one `site`. The columns of every matrix are `microbe_indices`.

    An effect is the AUC minus 0.5, divided by the standard deviation of the ranks, so that the factor between an
    effect and its z statistic depends only on the group sizes.

    Attributes:
        microbe_indices: The columns of `data` that are genera or species.
        tested_indicator: Cohorts by taxa, 1 where the cohort tested the taxon.
        prevalence: Cohorts by taxa, the fraction of samples that contain the taxon.
        significant_signs: Cohorts by taxa, the sign of a significant change, and otherwise 0.
        change_rates: The fraction of each cohort's tests that are significant.
        weights: Cohorts by taxa, the random-effects weight of each test, from 0 to 1.
        weighted_effects: Cohorts by taxa, the clipped standardized effect times its weight.
        paper_votes: Papers by taxa, the reported direction.
        paper_reports: Papers by taxa, 1 where reported.
        coabundance: The taxa's correlations in each cohort.
    """

    def __init__(self, data: Dataset, site: str) -> None:
        self.site = site
        contrasts = data.tables.contrasts
        observations = data.tables.observations
        subject_groups = compute_subject_group_ids(data.tables.studies)
        self.subtype_membership = build_subtype_matrix(data)
        self.disease_similarity = compute_disease_prior(data.diseases)
        self.microbe_indices = np.flatnonzero(np.isin(data.microbes.ranks, MEASURED_RANKS))
        self.species_mask = data.microbes.ranks[self.microbe_indices] == "species"
        lineages = data.microbes.lineages[self.microbe_indices]
        self.genus_groups = TaxonGroups.from_taxids(lineages[:, RANKS.index("genus")])

        test_mask = compute_cohort_test_mask(data) & (contrasts.site == site)[observations.contrast]
        tests = observations.take(np.flatnonzero(test_mask))
        contrast_indices, test_rows = np.unique(tests.contrast, return_inverse=True)
        test_columns = pd.Index(data.microbe_table_indices[self.microbe_indices]).get_indexer(tests.microbe)

        shape = (len(contrast_indices), len(self.microbe_indices))
        cell_indices, test_indices = np.unique(test_rows * shape[1] + test_columns, return_index=True)
        row_indices, column_indices = np.divmod(cell_indices, shape[1])
        row_offsets = row_indices.searchsorted(np.arange(shape[0] + 1))

        def build_cohort_matrix(test_values: np.ndarray) -> sparse.csr_array:
            return sparse.csr_array((test_values[test_indices].astype(float), column_indices, row_offsets), shape)

        rank_standard_deviations = compute_rank_standard_deviation(tests.prevalence)
        sampling_variances = (tests.standard_error / rank_standard_deviations) ** 2
        standardized_effects = (tests.effect - NULL_AUC) / rank_standard_deviations
        weights = _BETWEEN_COHORT_VARIANCE / (_BETWEEN_COHORT_VARIANCE + sampling_variances)
        self.tested_indicator = build_cohort_matrix(np.ones(len(tests)))
        self.prevalence = build_cohort_matrix(tests.prevalence)
        self.significant_signs = build_cohort_matrix(tests.sign * tests.significant)
        self.change_rates = abs(self.significant_signs).sum(axis=1) / self.tested_indicator.sum(axis=1)
        self.weights = build_cohort_matrix(weights)
        self.weighted_effects = build_cohort_matrix(weights * np.clip(standardized_effects, -_MAX_EFFECT, _MAX_EFFECT))
        cohort_diseases = contrasts.disease[contrast_indices]
        self.cohort_disease_indices = pd.Index(data.disease_table_indices).get_indexer(cohort_diseases)
        self.cohort_subject_groups = subject_groups[contrasts.study[contrast_indices]]
        self.group_sizes = (contrasts.n_cases[contrast_indices], contrasts.n_controls[contrast_indices])
        self.assays = contrasts.assay[contrast_indices]
        self.specimens = contrasts.specimen[contrast_indices]
        public_names = np.where(contrasts.origin == cohorts.SOURCE_NAME, contrasts.name, "")[contrast_indices]
        taxids = data.microbes.taxids.to_numpy(int, na_value=0)[self.microbe_indices]
        self.coabundance = CoabundanceModel(public_names.tolist(), np.add(*self.group_sizes), taxids)

        finding_sites = data.findings.get_text_column("site")
        near_match_mask = observations.is_near_match[data.findings.observation_indices]
        signatures = build_signatures(data, (finding_sites == site) & ~near_match_mask)
        self.paper_votes = sparse.csr_array(signatures.direction_matrix[:, self.microbe_indices])
        self.paper_reports = sparse.csr_array(signatures.report_matrix[:, self.microbe_indices])
        self.paper_disease_indices = signatures.disease_indices
        self.paper_specimens = contrasts.specimen[data.findings.contrast_indices[signatures.first_record_indices]]
        self.paper_subject_groups = subject_groups[data.findings.study_indices[signatures.first_record_indices]]


def _compute_match_weights(query_labels: np.ndarray, study_labels: np.ndarray, mismatch_weight: float) -> np.ndarray:
    """Return a matrix of `query_labels` by `study_labels`: `mismatch_weight` where stated labels differ, or 1."""
    distinct_labels, label_indices = np.unique(query_labels, return_inverse=True)
    label_column = distinct_labels.reshape(-1, 1)
    mismatch_mask = (label_column != study_labels) & (label_column != "") & (study_labels != "")
    return np.where(mismatch_mask, mismatch_weight, 1.0)[label_indices.ravel()]


def _compute_disease_balance_weights(disease_indices: np.ndarray) -> np.ndarray:
    """Return a weight of mean 1 per study in `disease_indices`. A disease's total grows with the root of its count."""
    weights = np.bincount(disease_indices)[disease_indices] ** -0.5
    return weights * len(weights) / (weights.sum() or 1)


@dataclass(frozen=True)
class EffectQueries:
    """A batch of diseases, with masks of the cohorts and papers that each may use. Every array has a row per query.

    `assays` and `specimens` are those of the cohorts to predict, or "" where they are not stated.
    """

    site_matrices: SiteStudyMatrices
    disease_indices: np.ndarray
    train_cohort_mask: np.ndarray | bool = True
    train_paper_mask: np.ndarray | bool = True
    assays: np.ndarray | str = ""
    specimens: np.ndarray | str = ""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of queries and the number of taxa."""
        return len(self.disease_indices), len(self.site_matrices.microbe_indices)

    @cached_property
    def _same_disease_mask(self) -> np.ndarray:
        """A mask of the queried disease and its subtypes, among all diseases."""
        return self.site_matrices.subtype_membership[self.disease_indices].toarray() > 0

    @cached_property
    def _resolved_specimens(self) -> np.ndarray:
        """The specimen of each query, or the site's default if it is not stated."""
        specimens = np.full(self.shape[0], self.specimens, object)
        specimens[specimens == ""] = _DEFAULT_SPECIMEN_BY_SITE.get(self.site_matrices.site, "")
        return specimens

    @cached_property
    def cohort_weights(self) -> np.ndarray:
        """The weight of each cohort: 0 unless it is for training, and below 1 if it is of another specimen."""
        specimens = self.site_matrices.specimens
        return self.train_cohort_mask * _compute_match_weights(
            self._resolved_specimens, specimens, _OTHER_SPECIMEN_WEIGHT
        )

    def _compute_assay_weights(self, mismatch_weight: float) -> np.ndarray:
        """Return 1 for each cohort of the query's assay, and `mismatch_weight` for the others."""
        return _compute_match_weights(np.asarray(self.assays, object), self.site_matrices.assays, mismatch_weight)

    @cached_property
    def _correlation_weights(self) -> np.ndarray:
        """The weight of each cohort's correlations and prevalences."""
        return self.cohort_weights * self._compute_assay_weights(_OTHER_ASSAY_CORRELATION_WEIGHT)

    @cached_property
    def same_disease_cohort_weights(self) -> np.ndarray:
        """The weights of the cohorts of the disease and its subtypes, and 0 for the others."""
        return self.cohort_weights * self._same_disease_mask[:, self.site_matrices.cohort_disease_indices]

    @cached_property
    def other_disease_cohort_weights(self) -> np.ndarray:
        """The weights of the cohorts of all other diseases, and 0 for the disease's own."""
        return self.cohort_weights - self.same_disease_cohort_weights

    def propagate_values(self, values: np.ndarray) -> np.ndarray:
        """Return for each taxon what the `values` of its co-abundant taxa imply, by the cohorts of like methods."""
        return self.site_matrices.coabundance.propagate_values(values, self._correlation_weights)

    def sum_effects(self, cohort_weights: np.ndarray) -> WeightedSum:
        """Return the sum of each taxon's effects under `cohort_weights`, a matrix of queries by cohorts."""
        site_matrices = self.site_matrices
        weights = cohort_weights * self._compute_assay_weights(_OTHER_ASSAY_EFFECT_WEIGHT)
        return WeightedSum(weights @ site_matrices.weighted_effects, weights @ site_matrices.weights)

    @cached_property
    def other_disease_effects(self) -> WeightedSum:
        """The effects in other diseases. A disease's total weight is the square root of its cohort count."""
        balance_weights = _compute_disease_balance_weights(self.site_matrices.cohort_disease_indices)
        return self.sum_effects(self.other_disease_cohort_weights * balance_weights)

    @cached_property
    def nonspecific_effect(self) -> np.ndarray:
        """The shrunk mean effect in the cohorts of all other diseases."""
        return self.other_disease_effects.compute_shrunk_mean(_NONSPECIFIC_PRIOR_COHORT_COUNT)

    def sum_specific_effects(self, cohort_weights: np.ndarray) -> WeightedSum:
        """Return the sum of the effects under `cohort_weights`, after subtracting `nonspecific_effect` from each."""
        total, weight = self.sum_effects(cohort_weights)
        return WeightedSum(total - weight * self.nonspecific_effect, weight)

    @cached_property
    def same_disease_effects(self) -> WeightedSum:
        """The disease-specific effects in the disease's cohorts."""
        return self.sum_specific_effects(self.same_disease_cohort_weights)

    @cached_property
    def indirect_evidence_weight(self) -> np.ndarray:
        """The weight of indirect evidence on each taxon: 1 without a cohort of the disease, and less with each."""
        return INDIRECT_EVIDENCE_COHORT_COUNT / (INDIRECT_EVIDENCE_COHORT_COUNT + self.same_disease_effects.weight)

    @cached_property
    def similar_disease_effects(self) -> WeightedSum:
        """The disease-specific effects in other diseases' cohorts, weighted by their squared MeSH similarity."""
        site_matrices = self.site_matrices
        similarity = site_matrices.disease_similarity[self.disease_indices][:, site_matrices.cohort_disease_indices]
        return self.sum_specific_effects(similarity**2 * self.other_disease_cohort_weights)

    @cached_property
    def _paper_weights(self) -> np.ndarray:
        """The weight of each paper: 0 unless it is for training, and below 1 if it is of another specimen."""
        specimens = self.site_matrices.paper_specimens
        return self.train_paper_mask * _compute_match_weights(
            self._resolved_specimens, specimens, _OTHER_SPECIMEN_WEIGHT
        )

    @cached_property
    def same_disease_paper_weights(self) -> np.ndarray:
        """The weights of the papers on the disease and its subtypes, and 0 for the others."""
        return self._paper_weights * self._same_disease_mask[:, self.site_matrices.paper_disease_indices]

    @cached_property
    def other_disease_paper_weights(self) -> np.ndarray:
        """The weights of the papers on all other diseases. A disease's total is the square root of its paper count."""
        balance_weights = _compute_disease_balance_weights(self.site_matrices.paper_disease_indices)
        return (self._paper_weights - self.same_disease_paper_weights) * balance_weights

    def _sum_votes(self, paper_weights: np.ndarray) -> WeightedSum:
        """Return each taxon's net votes and report count under `paper_weights`, a matrix of queries by papers."""
        site_matrices = self.site_matrices
        return WeightedSum(paper_weights @ site_matrices.paper_votes, paper_weights @ site_matrices.paper_reports)

    @cached_property
    def same_disease_votes(self) -> WeightedSum:
        """The net votes and the report counts in the disease's training papers."""
        return self._sum_votes(self.same_disease_paper_weights)

    @cached_property
    def other_disease_votes(self) -> WeightedSum:
        """The net votes and the report counts in the training papers of all other diseases."""
        return self._sum_votes(self.other_disease_paper_weights)

    @cached_property
    def test_counts(self) -> np.ndarray:
        """The weighted number of training cohorts, of any disease, that tested each taxon."""
        return self.cohort_weights @ self.site_matrices.tested_indicator

    @cached_property
    def prevalence(self) -> np.ndarray:
        """The shrunk mean prevalence of each taxon in the training cohorts that tested it."""
        prevalence_sums = self._correlation_weights @ self.site_matrices.prevalence
        test_counts = self._correlation_weights @ self.site_matrices.tested_indicator
        return (prevalence_sums + _PRIOR_PREVALENCE) / (test_counts + 1)

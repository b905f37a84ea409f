"""The features of the mean and the variance of a taxon's effect in a new cohort of a disease."""

from functools import wraps

import numpy as np

from microbelink.models.ensemble.features.base import FeatureFunction, FeatureRegistry
from microbelink.models.ensemble.site_matrices import INDIRECT_EVIDENCE_COHORT_COUNT, EffectQueries

SAME_DISEASE_COHORTS_CATEGORY = "this disease's cohorts"
SAME_DISEASE_PAPERS_CATEGORY = "this disease's papers"
SAME_DISEASE_RELATED_TAXA_CATEGORY = "its relatives in this disease"
SAME_DISEASE_COABUNDANT_TAXA_CATEGORY = "co-abundant taxa in this disease"
SIMILAR_DISEASES_CATEGORY = "cohorts of like diseases"
NONSPECIFIC_EFFECT_CATEGORY = "illness in general"
EFFECT_CATEGORIES = (
    SAME_DISEASE_COHORTS_CATEGORY,
    SAME_DISEASE_PAPERS_CATEGORY,
    SAME_DISEASE_RELATED_TAXA_CATEGORY,
    SAME_DISEASE_COABUNDANT_TAXA_CATEGORY,
    SIMILAR_DISEASES_CATEGORY,
    NONSPECIFIC_EFFECT_CATEGORY,
)

# Each mean is shrunk toward 0 by this number of cohorts, or papers, with no change.
_SAME_DISEASE_PRIOR_COHORT_COUNT = 3
_SIMILAR_DISEASE_PRIOR_COHORT_COUNT = 1
_PRIOR_PAPER_COUNT = 3
_OTHER_DISEASE_PRIOR_PAPER_COUNT = 10
# Each rate is shrunk toward 0 by this number of papers that do not report the taxon.
_SAME_DISEASE_RATE_PRIOR_COUNT = 5
_OTHER_DISEASE_RATE_PRIOR_COUNT = 20

EFFECT_FEATURES: FeatureRegistry[EffectQueries] = FeatureRegistry()
VARIANCE_FEATURES: FeatureRegistry[EffectQueries] = FeatureRegistry()


def _weight_as_indirect_evidence(compute_values: FeatureFunction[EffectQueries]) -> FeatureFunction[EffectQueries]:
    """Return `compute_values` scaled by a weight that decreases as the disease's own cohorts test the taxon."""

    @wraps(compute_values)
    def compute_weighted_values(queries: EffectQueries) -> np.ndarray:
        return compute_values(queries) * queries.indirect_evidence_weight

    return compute_weighted_values


@EFFECT_FEATURES.register_feature(SAME_DISEASE_COHORTS_CATEGORY)
def compute_same_disease_cohort_effect(queries: EffectQueries) -> np.ndarray:
    """Return each taxon's mean effect in the cohorts of the diseases in `queries`, minus the nonspecific effect."""
    return queries.same_disease_effects.compute_shrunk_mean(INDIRECT_EVIDENCE_COHORT_COUNT)


@EFFECT_FEATURES.register_feature(SAME_DISEASE_PAPERS_CATEGORY)
@_weight_as_indirect_evidence
def compute_same_disease_vote_rate(queries: EffectQueries) -> np.ndarray:
    """Return each taxon's net votes per paper on the diseases in `queries`."""
    paper_counts = queries.same_disease_paper_weights.sum(axis=1, keepdims=True)
    return queries.same_disease_votes.total / (paper_counts + _SAME_DISEASE_RATE_PRIOR_COUNT)


@EFFECT_FEATURES.register_feature(SAME_DISEASE_RELATED_TAXA_CATEGORY)
@_weight_as_indirect_evidence
def compute_same_disease_genus_effect(queries: EffectQueries) -> np.ndarray:
    """Return the mean effect of the other taxa of each genus in the cohorts of the diseases in `queries`."""
    genus_effects = queries.same_disease_effects.sum_over_related_taxa(queries.site_matrices.genus_groups)
    return genus_effects.compute_shrunk_mean(_SAME_DISEASE_PRIOR_COHORT_COUNT)


@EFFECT_FEATURES.register_feature(SAME_DISEASE_RELATED_TAXA_CATEGORY)
@_weight_as_indirect_evidence
def compute_same_disease_genus_vote(queries: EffectQueries) -> np.ndarray:
    """Return the mean vote of the other taxa of each genus in the papers on the diseases in `queries`."""
    genus_votes = queries.same_disease_votes.sum_over_related_taxa(queries.site_matrices.genus_groups)
    return genus_votes.compute_shrunk_mean(_PRIOR_PAPER_COUNT)


@EFFECT_FEATURES.register_feature(SAME_DISEASE_COABUNDANT_TAXA_CATEGORY)
@_weight_as_indirect_evidence
def compute_same_disease_coabundant_effect(queries: EffectQueries) -> np.ndarray:
    """Return the effect that co-abundant taxa imply, from the cohorts of the diseases in `queries`."""
    return queries.propagate_values(queries.same_disease_effects.compute_shrunk_mean(_SAME_DISEASE_PRIOR_COHORT_COUNT))


@EFFECT_FEATURES.register_feature(SAME_DISEASE_COABUNDANT_TAXA_CATEGORY)
@_weight_as_indirect_evidence
def compute_same_disease_coabundant_vote(queries: EffectQueries) -> np.ndarray:
    """Return the mean vote that co-abundant taxa imply, from the papers on the diseases in `queries`."""
    return queries.propagate_values(queries.same_disease_votes.compute_shrunk_mean(_PRIOR_PAPER_COUNT))


@EFFECT_FEATURES.register_feature(SIMILAR_DISEASES_CATEGORY)
@_weight_as_indirect_evidence
def compute_mesh_neighbor_effect(queries: EffectQueries) -> np.ndarray:
    """Return each taxon's mean effect in the cohorts of the MeSH neighbors of the diseases in `queries`."""
    return queries.similar_disease_effects.compute_shrunk_mean(_SIMILAR_DISEASE_PRIOR_COHORT_COUNT)


@EFFECT_FEATURES.register_feature(SIMILAR_DISEASES_CATEGORY)
@_weight_as_indirect_evidence
def compute_mesh_neighbor_coabundant_effect(queries: EffectQueries) -> np.ndarray:
    """Return the effect that co-abundant taxa imply, from the MeSH neighbors of the diseases in `queries`."""
    return queries.propagate_values(
        queries.similar_disease_effects.compute_shrunk_mean(_SIMILAR_DISEASE_PRIOR_COHORT_COUNT)
    )


@EFFECT_FEATURES.register_feature(NONSPECIFIC_EFFECT_CATEGORY)
def compute_nonspecific_effect(queries: EffectQueries) -> np.ndarray:
    """Return each taxon's mean effect in the cohorts of all diseases other than that of each of `queries`."""
    return queries.nonspecific_effect


@EFFECT_FEATURES.register_feature(NONSPECIFIC_EFFECT_CATEGORY)
@_weight_as_indirect_evidence
def compute_other_disease_vote_rate(queries: EffectQueries) -> np.ndarray:
    """Return each taxon's net votes per paper on diseases other than those of `queries`."""
    paper_counts = queries.other_disease_paper_weights.sum(axis=1, keepdims=True)
    return queries.other_disease_votes.total / (paper_counts + _OTHER_DISEASE_RATE_PRIOR_COUNT)


@EFFECT_FEATURES.register_feature(NONSPECIFIC_EFFECT_CATEGORY)
@_weight_as_indirect_evidence
def compute_other_disease_genus_vote(queries: EffectQueries) -> np.ndarray:
    """Return the mean vote of the other taxa of each genus in the papers on diseases other than those of `queries`."""
    genus_votes = queries.other_disease_votes.sum_over_related_taxa(queries.site_matrices.genus_groups)
    return genus_votes.compute_shrunk_mean(_OTHER_DISEASE_PRIOR_PAPER_COUNT)


@EFFECT_FEATURES.register_feature(NONSPECIFIC_EFFECT_CATEGORY)
@_weight_as_indirect_evidence
def compute_other_disease_coabundant_vote(queries: EffectQueries) -> np.ndarray:
    """Return the mean vote that co-abundant taxa imply, from the papers on diseases other than those of `queries`."""
    return queries.propagate_values(queries.other_disease_votes.compute_shrunk_mean(_OTHER_DISEASE_PRIOR_PAPER_COUNT))


@VARIANCE_FEATURES.register_feature()
def compute_intercept(queries: EffectQueries) -> np.ndarray:
    """Return the constant 1 for any `queries`."""
    return np.ones(1)


@VARIANCE_FEATURES.register_feature()
def compute_prevalence(queries: EffectQueries) -> np.ndarray:
    """Return the fraction of samples that contain each taxon, in the training cohorts of `queries`."""
    return queries.prevalence


@VARIANCE_FEATURES.register_feature()
def compute_log_test_count(queries: EffectQueries) -> np.ndarray:
    """Return log(1 + n), where n training cohorts of `queries` tested the taxon."""
    return np.log1p(queries.test_counts)


@VARIANCE_FEATURES.register_feature()
def compute_log_report_count(queries: EffectQueries) -> np.ndarray:
    """Return log(1 + n), where n papers on diseases other than those of `queries` report the taxon."""
    return np.log1p(queries.other_disease_votes.weight)


@VARIANCE_FEATURES.register_feature()
def compute_log_same_disease_test_weight(queries: EffectQueries) -> np.ndarray:
    """Return log(1 + w), where w is the weight of the tests of the taxon in the diseases of `queries`."""
    return np.log1p(queries.same_disease_effects.weight)


@VARIANCE_FEATURES.register_feature()
def compute_log_same_disease_report_count(queries: EffectQueries) -> np.ndarray:
    """Return log(1 + n), where n papers on the diseases of `queries` report the taxon."""
    return np.log1p(queries.same_disease_votes.weight)


@VARIANCE_FEATURES.register_feature()
def compute_log_same_disease_change_ratio(queries: EffectQueries) -> np.ndarray:
    """Return the log ratio of observed to expected changes, of either sign, in the diseases of `queries`."""
    site_matrices = queries.site_matrices
    cohort_weights = queries.same_disease_cohort_weights
    observed_counts = cohort_weights @ abs(site_matrices.significant_signs)
    expected_counts = (cohort_weights * site_matrices.change_rates) @ site_matrices.tested_indicator
    return np.log((observed_counts + 1) / (expected_counts + 1))


@VARIANCE_FEATURES.register_feature()
def is_species(queries: EffectQueries) -> np.ndarray:
    """Return whether each taxon of `queries` is a species."""
    return queries.site_matrices.species_mask

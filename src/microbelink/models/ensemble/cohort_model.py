"""The submodel of the ensemble that predicts the results of a new cohort.

The effect in a new cohort is normally distributed. Its mean is a weighted sum of features, and its variance is fitted
too. The cohort's test adds sampling noise that depends on the group sizes. The probabilities of an increase, a decrease
and no change follow for any size.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from microbelink.models.ensemble.features.base import FeatureWeights
from microbelink.models.ensemble.features.effect import EFFECT_FEATURES, VARIANCE_FEATURES
from microbelink.models.ensemble.regression import minimize_penalized_loss, to_design_matrix
from microbelink.models.ensemble.site_matrices import EffectQueries, SiteStudyMatrices
from microbelink.stats.power import (
    compute_information,
    compute_power,
    compute_power_quantile,
    compute_rank_standard_deviation,
)
from microbelink.stats.significance import NOMINAL_ALPHA, NULL_AUC

_EFFECT_PENALTY = 3_000
_VARIANCE_PENALTY = 3
_PRIOR_LOG_VARIANCE = -3.0
_MAX_LOG_VARIANCE = 10
_REFERENCE_TAXON_COUNT = 200
_MIN_PROBABILITY = 1e-9
_MIN_FEATURE_SCALE = _MIN_PROBABILITY**0.5
_EFFECT_SCALE_FACTOR = 10
"""The optimizer's scale of the effect weights, relative to the root mean square of their features."""


class EffectWeights(NamedTuple):
    """The fitted feature weights of the mean effect and of its log variance."""

    effect: FeatureWeights
    log_variance: FeatureWeights


class _TrainingExamples(NamedTuple):
    """Arrays with a row per test of a taxon in a cohort."""

    effect_design: np.ndarray
    variance_design: np.ndarray
    observed_signs: np.ndarray
    information: np.ndarray
    sample_weights: np.ndarray


def _build_training_examples(site_matrices: SiteStudyMatrices, effect_names: Sequence[str]) -> _TrainingExamples:
    """Return the tests in `site_matrices`, with `effect_names` computed from the studies of other subjects only."""
    subject_groups = site_matrices.cohort_subject_groups[:, None]
    queries = EffectQueries(
        site_matrices,
        site_matrices.cohort_disease_indices,
        train_cohort_mask=subject_groups != site_matrices.cohort_subject_groups,
        train_paper_mask=subject_groups != site_matrices.paper_subject_groups,
        assays=site_matrices.assays,
        specimens=site_matrices.specimens,
    )
    tested_mask = site_matrices.tested_indicator.toarray() > 0
    effect_table = EFFECT_FEATURES.compute_table(queries, tested_mask)
    cohort_indices, _ = tested_mask.nonzero()
    # A cohort's total weight grows with the square root of the number of taxa that it tests.
    cohort_weights = np.sqrt(_REFERENCE_TAXON_COUNT / tested_mask.sum(axis=1))
    return _TrainingExamples(
        effect_design=to_design_matrix({feature_name: effect_table[feature_name] for feature_name in effect_names}),
        variance_design=to_design_matrix(VARIANCE_FEATURES.compute_table(queries, tested_mask)),
        observed_signs=site_matrices.significant_signs.toarray()[tested_mask],
        information=compute_information(*site_matrices.group_sizes)[cohort_indices],
        sample_weights=cohort_weights[cohort_indices],
    )


def fit_effect_weights(matrices_per_site: Iterable[SiteStudyMatrices], excluded_category: str) -> EffectWeights:
    """Fit the weights by penalized maximum likelihood, predicting each cohort from the studies of other subjects.

    All sites share the weights, so that a site with a few cohorts can use what the others show about each feature.

    Args:
        matrices_per_site: The cohorts and papers of each site.
        excluded_category: A category of effect features to omit.

    Returns:
        The weights of the mean effect and of its log variance.
    """
    effect_names = [feature.name for feature in EFFECT_FEATURES if feature.category != excluded_category]
    variance_names = [feature.name for feature in VARIANCE_FEATURES]
    effect_count = len(effect_names)
    variance_count = len(variance_names)
    examples_per_site = [_build_training_examples(site_matrices, effect_names) for site_matrices in matrices_per_site]
    examples = _TrainingExamples(*map(np.concatenate, zip(*examples_per_site, strict=True)))
    effect_design, variance_design, observed_signs, information, sample_weights = examples

    def compute_quantile_gradient(quantile: np.ndarray, sign: int, likelihood: np.ndarray) -> np.ndarray:
        """Return the derivative of the loss with respect to the power `quantile` of a change with `sign`.

        `likelihood` is the likelihood of each observed outcome.
        """
        weighted_density = sample_weights * np.exp(-(quantile**2) / 2) / np.sqrt(2 * np.pi)
        likelihood_slope = (observed_signs == sign).astype(float) - (observed_signs == 0)
        return -weighted_density * likelihood_slope / likelihood

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the weighted negative log likelihood at `weights`, and its gradient."""
        effect = effect_design @ weights[:effect_count]
        variance = np.exp(np.minimum(variance_design @ weights[effect_count:], _MAX_LOG_VARIANCE))
        increase_quantile = compute_power_quantile(effect, information, variance)
        decrease_quantile = compute_power_quantile(-effect, information, variance)
        increase_probability = ndtr(increase_quantile)
        decrease_probability = ndtr(decrease_quantile)
        likelihood = _MIN_PROBABILITY + np.select(
            [observed_signs > 0, observed_signs < 0],
            [increase_probability, decrease_probability],
            1 - increase_probability - decrease_probability,
        )

        increase_gradient = compute_quantile_gradient(increase_quantile, 1, likelihood)
        decrease_gradient = compute_quantile_gradient(decrease_quantile, -1, likelihood)
        z_standard_deviation = np.sqrt(1 + information * variance)
        effect_gradient = (increase_gradient - decrease_gradient) * np.sqrt(information) / z_standard_deviation
        scale_gradient = increase_gradient * increase_quantile + decrease_gradient * decrease_quantile
        log_variance_gradient = -scale_gradient * information * variance / z_standard_deviation**2 / 2
        gradient = np.concatenate([effect_gradient @ effect_design, log_variance_gradient @ variance_design])
        return -sample_weights @ np.log(likelihood), gradient

    effect_scales = np.sqrt((effect_design**2).mean(axis=0)) + _MIN_FEATURE_SCALE
    variance_prior = [_PRIOR_LOG_VARIANCE if feature_name == "intercept" else 0.0 for feature_name in variance_names]
    fitted_weights = minimize_penalized_loss(
        compute_loss,
        prior_weights=np.append(np.zeros(effect_count), variance_prior),
        # Effect weights are non-negative, so that evidence of an increase never predicts a decrease.
        lower_bounds=np.append(np.zeros(effect_count), np.full(variance_count, -np.inf)),
        penalties=np.append(_EFFECT_PENALTY * effect_scales**2, np.full(variance_count, _VARIANCE_PENALTY)),
        scales=np.append(_EFFECT_SCALE_FACTOR * effect_scales, np.ones(variance_count)),
    ).tolist()
    return EffectWeights(
        dict(zip(effect_names, fitted_weights[:effect_count], strict=True)),
        dict(zip(variance_names, fitted_weights[effect_count:], strict=True)),
    )


class EffectPrediction:
    """The predicted effects in new cohorts. Rows are the `queries`, and columns the taxa of their site matrices.

    Attributes:
        queries: The diseases that are predicted.
        alpha: The significance level of the cohorts' tests.
        category_sums: Each feature category's term of `effect`.
        effect: The mean of the standardized effect.
        variance: The variance of the standardized effect.
    """

    def __init__(self, queries: EffectQueries, weights: EffectWeights, alpha: float = NOMINAL_ALPHA) -> None:
        self.queries = queries
        self.alpha = alpha
        self.category_sums = EFFECT_FEATURES.compute_category_sums(queries, weights.effect, queries.shape)
        self.effect = sum(self.category_sums.values(), np.zeros(queries.shape))
        self.variance = np.exp(VARIANCE_FEATURES.compute_weighted_sum(queries, weights.log_variance, queries.shape))

    def compute_detection_probabilities(
        self, information: float, effect_fraction: float = 1.0, cell_index: Any = ...
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the probabilities that a cohort detects a significant change.

        Args:
            information: The inverse of the sampling variance of the cohort's effect.
            effect_fraction: The factor by which the predicted effect is scaled.
            cell_index: The NumPy index of the cells to compute. The default is all cells.

        Returns:
            The probability of a change in the predicted direction, and that of a change in the opposite direction.
        """
        effect = effect_fraction * np.abs(self.effect[cell_index])
        variance = self.variance[cell_index]
        return compute_power(effect, information, variance, self.alpha), compute_power(
            -effect, information, variance, self.alpha
        )

    @cached_property
    def prevalence(self) -> np.ndarray:
        """The mean prevalence in the disease's cohorts that tested the taxon, shrunk toward that in all cohorts."""
        site_matrices = self.queries.site_matrices
        cohort_weights = self.queries.same_disease_cohort_weights
        prevalence_sums = cohort_weights @ site_matrices.prevalence
        test_counts = cohort_weights @ site_matrices.tested_indicator
        return (prevalence_sums + self.queries.prevalence) / (test_counts + 1)

    @property
    def auc(self) -> np.ndarray:
        """The predicted effect on the AUC scale."""
        return np.clip(NULL_AUC + self.effect * compute_rank_standard_deviation(self.prevalence), 0, 1)

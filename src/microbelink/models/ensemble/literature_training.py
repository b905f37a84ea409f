"""The training of the literature submodel: its ranking weights, then its calibration and direction weights."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import call
from typing import NamedTuple

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.ensemble.features.base import FeatureWeights
from microbelink.models.ensemble.features.calibration import (
    CALIBRATION_FEATURES,
    CALIBRATION_LOWER_BOUNDS,
    CALIBRATION_PRIOR_WEIGHTS,
    CalibrationInput,
)
from microbelink.models.ensemble.features.direction import DIRECTION_FEATURES
from microbelink.models.ensemble.features.report import (
    DISEASE_SPECIFIC_CATEGORIES,
    MESH_CATEGORY,
    REPORT_FEATURES,
    TAXON_TYPE_CATEGORY,
)
from microbelink.models.ensemble.inner_splits import INNER_FOLD_COUNT, InnerFold, generate_inner_folds
from microbelink.models.ensemble.literature_statistics import LiteratureQueries, LiteratureStatistics
from microbelink.models.ensemble.regression import FeatureTable, fit_logistic_regression, fit_softmax_regression
from microbelink.utils.logs import track_progress
from microbelink.utils.threads import map_in_threads

_QUERIES_PER_FOLD = 250
_NEGATIVES_PER_QUERY = 100
_NEGATIVE_SAMPLING_EXPONENT = 0.7
"""An unreported microbe is sampled in proportion to its site rate raised to this power."""
_DISEASE_SPECIFIC_PRIOR_WEIGHT = 0.05
"""The prior weight of disease-specific features. It is also the lower bound of the MeSH weight, because a new disease
has no other evidence, and a small dataset has too few related diseases to estimate that weight."""
_CALIBRATION_PENALTY = 1
_DIRECTION_PENALTY = 10
_DIRECTION_PRIOR_WEIGHTS = {"same_disease_direction": 1.0}


class ReportWeights(NamedTuple):
    """The fitted feature weights of the three regressions of the literature submodel."""

    ranking: FeatureWeights
    calibration: FeatureWeights
    direction: FeatureWeights


class _TrainingExamples(NamedTuple):
    """The training examples of one or more folds.

    Attributes:
        features: The report features of each sampled pair.
        candidates: For each sampled pair, its "label", "sample_weight", "query_index" and calibration inputs.
        direction_features: The direction features of each held-out finding with a direction.
        direction_labels: For each of those findings, "is_increase".
    """

    features: FeatureTable
    candidates: FeatureTable
    direction_features: FeatureTable
    direction_labels: FeatureTable


def _select_cells(queries: LiteratureQueries, cell_mask: np.ndarray) -> tuple[LiteratureQueries, np.ndarray]:
    """Return `queries` for only the microbes in each row of `cell_mask`, and the mask of those cells in the result.

    The shorter rows are padded with microbe 0.
    """
    cell_counts = np.count_nonzero(cell_mask, axis=1)
    selected_mask = np.arange(cell_counts.max()) < cell_counts[:, None]
    microbe_indices = np.zeros(selected_mask.shape, int)
    microbe_indices[selected_mask] = np.flatnonzero(cell_mask) % cell_mask.shape[1]
    return replace(queries, microbe_indices=microbe_indices), selected_mask


def _compute_inclusion_probabilities(literature: LiteratureStatistics, site_weights: np.ndarray) -> np.ndarray:
    """Return the probability of sampling each microbe of `literature` as a negative, for each row of `site_weights`."""
    distinct_site_weights, row_indices = np.unique(site_weights, axis=0, return_inverse=True)
    sampling_weights = (distinct_site_weights @ literature.site_rates) ** _NEGATIVE_SAMPLING_EXPONENT
    expected_draw_counts = _NEGATIVES_PER_QUERY * sampling_weights / sampling_weights.sum(axis=1, keepdims=True)
    return np.minimum(1, expected_draw_counts)[row_indices.ravel()]


def _sample_examples(
    data: Dataset, fold: InnerFold, hold_out: str, rng: np.random.Generator, first_query_index: int
) -> Callable[[], _TrainingExamples]:
    """Sample the examples of `fold`: all findings of its queries, and an importance sample of unreported microbes.

    The random numbers are drawn from `rng` now, so that their order is fixed. The returned function computes the
    features, and may run in another thread. Query indices start at `first_query_index`. `fold` is a fold of `data`
    under the strategy `hold_out`.
    """
    literature = LiteratureStatistics(data, fold.train)
    held_out = fold.held_out.take(np.sort(rng.permutation(len(fold.held_out))[:_QUERIES_PER_FOLD]))
    disease_indices = held_out.disease_indices
    reported_mask = (held_out.report_matrix > 0).toarray()
    signs = held_out.direction_matrix.astype(np.int8).toarray()
    if hold_out == "pairs":
        # Diseases with no held-out pair are sampled at the same rate, as negative examples for the calibration.
        negative_diseases = np.setdiff1d(fold.train.disease_indices, fold.held_out.disease_indices)
        negative_diseases = negative_diseases[rng.random(len(negative_diseases)) * len(fold.held_out) < len(held_out)]
        disease_indices = np.append(disease_indices, negative_diseases)
        padding = ((0, len(negative_diseases)), (0, 0))
        reported_mask = np.pad(reported_mask, padding)
        signs = np.pad(signs, padding)
        site_weights = literature.compute_default_site_weights(disease_indices)
    else:
        site_weights = np.eye(literature.site_count)[held_out.site_indices]
    queries = LiteratureQueries(literature, disease_indices, site_weights)

    # A node with no training link is in the data only because of a held-out finding, which would leak its label.
    linked_microbe_mask = literature.microbe_degrees > 0
    eligible_mask = np.broadcast_to(linked_microbe_mask, reported_mask.shape)
    if hold_out == "pairs":
        eligible_mask = eligible_mask & (queries.report_counts == 0) & (queries.link_counts > 0)
    inclusion_probabilities = _compute_inclusion_probabilities(literature, site_weights)
    inclusion_probabilities[reported_mask] = 1
    sampled_mask = eligible_mask & (rng.random(reported_mask.shape) < inclusion_probabilities)
    directed_mask = (signs != 0) & linked_microbe_mask

    sampled_queries, sampled_cell_mask = _select_cells(queries, sampled_mask)
    query_indices = sampled_cell_mask.nonzero()[0]
    linked_site_rates = (queries.link_matrix @ literature.site_rates.T * site_weights).sum(axis=1)
    candidates = {
        "label": reported_mask[sampled_mask].astype(float),
        "sample_weight": 1 / inclusion_probabilities[sampled_mask],
        "query_index": query_indices + first_query_index,
        "expected_new_link_count": np.maximum(queries.site_rate_sums[:, 0] - linked_site_rates, 0)[query_indices],
        "disease_degrees": queries.link_counts[query_indices, 0],
        "study_counts": literature.study_counts[disease_indices][query_indices],
        "report_counts": sampled_queries.report_counts[sampled_cell_mask],
    }
    direction_labels = {"is_increase": (signs[directed_mask] > 0).astype(float)}
    return lambda: _TrainingExamples(
        REPORT_FEATURES.compute_table(sampled_queries, sampled_cell_mask),
        candidates,
        DIRECTION_FEATURES.compute_table(*_select_cells(queries, directed_mask)),
        direction_labels,
    )


def _concatenate_tables(tables: Sequence[FeatureTable]) -> FeatureTable:
    return {feature_name: np.concatenate([table[feature_name] for table in tables]) for feature_name in tables[0]}


def _fit_ranking_weights(
    examples: _TrainingExamples, categories: dict[str, str], prior_weights: FeatureWeights, penalty: float
) -> FeatureWeights:
    """Return softmax regression weights of the features in `categories`, for the unlinked pairs of `examples`.

    `penalty` scales the shrinkage toward `prior_weights`.
    """
    # The weights of link-based features are non-negative, so that no microbe gains from having fewer links.
    lower_bounds = {
        feature_name: _DISEASE_SPECIFIC_PRIOR_WEIGHT if category == MESH_CATEGORY else 0.0
        for feature_name, category in categories.items()
        if category != TAXON_TYPE_CATEGORY
    }
    candidates = examples.candidates
    unlinked_mask = candidates["report_counts"] == 0
    return fit_softmax_regression(
        {feature_name: examples.features[feature_name][unlinked_mask] for feature_name in categories},
        candidates["label"][unlinked_mask],
        candidates["sample_weight"][unlinked_mask],
        candidates["query_index"][unlinked_mask],
        prior_weights,
        lower_bounds,
        penalty,
    )


def _fit_calibration_weights(examples: _TrainingExamples, ranking_weights: FeatureWeights) -> FeatureWeights:
    """Return logistic regression weights that map the scores under `ranking_weights` to the labels of `examples`."""
    scores = np.sum([weight * examples.features[entry_name] for entry_name, weight in ranking_weights.items()], axis=0)
    query_indices = examples.candidates["query_index"]
    unlinked_mask = examples.candidates["report_counts"] == 0
    softmax_terms = examples.candidates["sample_weight"] * np.exp(scores) * unlinked_mask
    normalizers = np.bincount(query_indices, softmax_terms)[query_indices]
    valid_mask = normalizers > 0
    candidates = {entry_name: values[valid_mask] for entry_name, values in examples.candidates.items()}
    calibration_input = CalibrationInput(
        log_softmax_score=scores[valid_mask] - np.log(normalizers[valid_mask]),
        expected_new_link_count=candidates["expected_new_link_count"],
        disease_degrees=candidates["disease_degrees"],
        study_counts=candidates["study_counts"],
        report_counts=candidates["report_counts"],
    )
    return fit_logistic_regression(
        CALIBRATION_FEATURES.compute_table(calibration_input, np.ones(len(candidates["label"]), bool)),
        candidates["label"],
        candidates["sample_weight"],
        CALIBRATION_PRIOR_WEIGHTS,
        CALIBRATION_LOWER_BOUNDS,
        _CALIBRATION_PENALTY,
    )


def _fit_direction_weights(examples: _TrainingExamples) -> FeatureWeights:
    """Return logistic regression weights for an increase, fitted to `examples`. No weight falls below its prior."""
    labels = examples.direction_labels["is_increase"]
    lower_bounds = dict.fromkeys(examples.direction_features, 0.0) | _DIRECTION_PRIOR_WEIGHTS
    return fit_logistic_regression(
        examples.direction_features,
        labels,
        np.ones(len(labels)),
        _DIRECTION_PRIOR_WEIGHTS,
        lower_bounds,
        _DIRECTION_PENALTY,
    )


def fit_report_weights(
    data: Dataset, hold_out: str, penalty: float, seed: int, excluded_category: str
) -> ReportWeights:
    """Fit the literature submodel on inner folds.

    Args:
        data: The training data.
        hold_out: One of `HOLD_OUT_STRATEGIES`.
        penalty: The ridge penalty of the ranking weights.
        seed: The seed of the folds and of the negative sampling.
        excluded_category: A category of report features to omit.

    Returns:
        The fitted weights. If no fold is usable, they are the priors, in which the site rate dominates.
    """
    rng = np.random.default_rng(seed)
    categories = {
        feature.name: feature.category for feature in REPORT_FEATURES if feature.category != excluded_category
    }
    prior_weights = {
        feature_name: _DISEASE_SPECIFIC_PRIOR_WEIGHT
        for feature_name, category in categories.items()
        if category in DISEASE_SPECIFIC_CATEGORIES
    }
    prior_weights["site_rate"] = 1.0
    max_queries_per_fold = _QUERIES_PER_FOLD + data.shape[0]
    with track_progress("Learning from held-out findings", INNER_FOLD_COUNT + 2) as advance_progress:

        def generate_fold_tasks() -> Iterator[Callable[[], _TrainingExamples]]:
            for fold_index, fold in enumerate(generate_inner_folds(data, hold_out, rng)):
                if len(fold.train) and len(fold.held_out):
                    yield _sample_examples(data, fold, hold_out, rng, fold_index * max_queries_per_fold)
                advance_progress(1)

        fold_examples = map_in_threads(call, generate_fold_tasks())
        if not fold_examples:
            return ReportWeights(prior_weights, CALIBRATION_PRIOR_WEIGHTS, _DIRECTION_PRIOR_WEIGHTS)
        examples = _TrainingExamples(*map(_concatenate_tables, zip(*fold_examples, strict=True)))
        ranking_weights = _fit_ranking_weights(examples, categories, prior_weights, penalty)
        advance_progress(1)
        calibration_weights = _fit_calibration_weights(examples, ranking_weights)
        direction_weights = _fit_direction_weights(examples)
        advance_progress(1)
    return ReportWeights(ranking_weights, calibration_weights, direction_weights)

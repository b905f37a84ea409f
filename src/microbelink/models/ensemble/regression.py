"""The ensemble's regressions, with a ridge penalty toward prior weights and optional lower bounds."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from microbelink.data.signatures import build_indicator_matrix
from microbelink.models.ensemble.features.base import FeatureWeights
from microbelink.utils.errors import ConvergenceError

FeatureTable: TypeAlias = Mapping[str, np.ndarray]
"""A mapping from a feature's name to its value in each example."""
LossFunction: TypeAlias = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""A function that returns the loss and its gradient at a vector."""

_MIN_STANDARD_DEVIATION = 0.1
_QUERY_WEIGHT_EXPONENT = -0.3
_MAX_EXPONENT = 700
_LBFGS_OPTIONS = {"maxcor": 30, "ftol": 1e-8}
_ITERATION_LIMIT_STATUS = 1


def compute_sigmoid(values: np.ndarray) -> np.ndarray:
    """Return the logistic function of `values`. Unlike SciPy's `expit` it is never 0, so its logarithm is finite."""
    return 1 / (1 + np.exp(np.minimum(-values, _MAX_EXPONENT)))


def to_design_matrix(table: FeatureTable) -> np.ndarray:
    """Return `table` as a matrix of examples by features."""
    return np.array(list(table.values()), float).T


def minimize_penalized_loss(
    compute_loss: LossFunction,
    prior_weights: np.ndarray,
    lower_bounds: np.ndarray,
    penalties: np.ndarray,
    scales: np.ndarray,
) -> np.ndarray:
    """Minimize a loss plus a ridge penalty with L-BFGS-B.

    Args:
        compute_loss: Returns the loss and its gradient at the given weights.
        prior_weights: The center of the penalty, and the initial weights.
        lower_bounds: The lower bound of each weight.
        penalties: The ridge coefficient of each weight.
        scales: The magnitude of each weight's feature, used to precondition the problem.

    Returns:
        The optimal weights.

    Raises:
        ConvergenceError: The optimizer reached its iteration limit.
    """
    from scipy.optimize import Bounds, minimize

    def compute_penalized_loss(scaled_weights: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled_weights / scales
        loss, gradient = compute_loss(weights)
        deviations = weights - prior_weights
        return loss + penalties @ deviations**2 / 2, (gradient + penalties * deviations) / scales

    result = minimize(
        compute_penalized_loss,
        prior_weights * scales,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lower_bounds * scales),
        options=_LBFGS_OPTIONS,
    )
    if result.status == _ITERATION_LIMIT_STATUS:
        raise ConvergenceError(
            f"The ensemble's weights did not converge in {result.nit} iterations. Increase the parameter penalty."
        )
    return result.x / scales


def _fit_linear_model(
    compute_score_loss: LossFunction,
    table: FeatureTable,
    prior_weights: FeatureWeights,
    lower_bounds: FeatureWeights,
    penalty: float,
) -> dict[str, float]:
    """Return the weights of the features in `table` whose linear scores minimize `compute_score_loss`.

    `penalty` scales the shrinkage toward `prior_weights`, and no weight falls below its value in `lower_bounds`.
    """
    design_matrix = to_design_matrix(table)
    prior_vector = np.array([prior_weights.get(feature_name, 0.0) for feature_name in table])
    if not len(design_matrix):
        return dict(zip(table, prior_vector.tolist(), strict=True))

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, score_gradient = compute_score_loss(design_matrix @ weights)
        return loss, score_gradient @ design_matrix

    scales = np.maximum(design_matrix.std(axis=0), _MIN_STANDARD_DEVIATION)
    bound_vector = np.array([lower_bounds.get(feature_name, -np.inf) for feature_name in table])
    fitted_weights = minimize_penalized_loss(compute_loss, prior_vector, bound_vector, penalty * scales**2, scales)
    return dict(zip(table, fitted_weights.tolist(), strict=True))


def fit_softmax_regression(
    table: FeatureTable,
    labels: np.ndarray,
    sample_weights: np.ndarray,
    query_indices: np.ndarray,
    prior_weights: FeatureWeights,
    lower_bounds: FeatureWeights,
    penalty: float,
) -> dict[str, float]:
    """Fit a softmax regression that predicts which candidates of each query are positive.

    Args:
        table: The features of each example.
        labels: 1 for a positive example and 0 for a negative one.
        sample_weights: The number of candidates that each example represents.
        query_indices: The query of each example.
        prior_weights: The center of the penalty. It is 0 for an omitted feature.
        lower_bounds: The lower bounds of the weights. An omitted feature is unbounded.
        penalty: The ridge coefficient of the standardized features.

    Returns:
        The weight of each feature, by name.
    """
    query_indicator = build_indicator_matrix(query_indices, query_indices.max(initial=0) + 1)
    positive_counts = query_indicator @ labels
    # A query's total weight grows sublinearly with its number of positives.
    query_weights = np.maximum(positive_counts, 1) ** _QUERY_WEIGHT_EXPONENT
    query_weights *= positive_counts.sum() / max(query_weights @ positive_counts, 1)
    targets = labels * query_weights[query_indices]
    target_sums = positive_counts * query_weights

    def compute_loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
        scores = scores - scores.max()
        softmax_terms = sample_weights * np.exp(scores)
        normalizers = query_indicator @ softmax_terms + np.finfo(float).tiny
        loss = target_sums @ np.log(normalizers) - targets @ scores
        gradient = softmax_terms / normalizers[query_indices] * target_sums[query_indices] - targets
        return loss, gradient

    return _fit_linear_model(compute_loss, table, prior_weights, lower_bounds, penalty)


def fit_logistic_regression(
    table: FeatureTable,
    labels: np.ndarray,
    sample_weights: np.ndarray,
    prior_weights: FeatureWeights,
    lower_bounds: FeatureWeights,
    penalty: float,
) -> dict[str, float]:
    """Fit a weighted logistic regression.

    Args:
        table: The features of each example.
        labels: 1 for a positive example and 0 for a negative one.
        sample_weights: The weight of each example.
        prior_weights: The center of the penalty. It is 0 for an omitted feature.
        lower_bounds: The lower bounds of the weights. An omitted feature is unbounded.
        penalty: The ridge coefficient of the standardized features.

    Returns:
        The weight of each feature, by name.
    """

    def compute_loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = compute_sigmoid(scores)
        log_likelihoods = np.log(probabilities) - (1 - labels) * scores
        return -sample_weights @ log_likelihoods, sample_weights * (probabilities - labels)

    return _fit_linear_model(compute_loss, table, prior_weights, lower_bounds, penalty)

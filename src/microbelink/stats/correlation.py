"""Correlations on Fisher's z scale, and the cosine similarity of signatures."""

from typing import NamedTuple

import numpy as np

from microbelink.stats.linear_model import GroupModel
from microbelink.stats.permutation import compute_max_t_p_values, compute_permutation_p_values
from microbelink.stats.ranks import rank_dense_columns

_FISHER_LOST_DEGREES_OF_FREEDOM = 3


class FisherZ(NamedTuple):
    """Correlations after Fisher's transformation, which is the inverse hyperbolic tangent."""

    value: np.ndarray
    standard_error: np.ndarray


def _transform_correlations(correlations: np.ndarray, subject_count: np.ndarray | int) -> FisherZ:
    standard_error = (subject_count - _FISHER_LOST_DEGREES_OF_FREEDOM) ** -0.5
    return FisherZ(np.arctanh(correlations), np.broadcast_to(standard_error, correlations.shape))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return the columns of `vectors` scaled to unit norm. A column of zeros is unchanged."""
    norms = np.linalg.norm(vectors, axis=0)
    return vectors / np.where(norms > 0, norms, 1)


def compute_rank_correlations(responses: np.ndarray, predictor: np.ndarray, covariates: np.ndarray) -> FisherZ:
    """Return the partial Spearman correlation of each column of `responses` with `predictor`.

    Args:
        responses: A matrix with a row per subject.
        predictor: A value per subject.
        covariates: A matrix with a row per subject and a column per variable to adjust for. It may have no column.
    """
    subject_count = len(predictor)
    ranks = rank_dense_columns(np.column_stack([predictor, responses, covariates])).astype(float)
    variable_ranks, covariate_ranks = np.hsplit(ranks, [1 + responses.shape[1]])
    model = GroupModel(np.zeros(subject_count, bool), covariate_ranks)
    residuals = normalize_vectors(model.compute_residuals(variable_ranks))
    correlations = residuals[:, 0] @ residuals[:, 1:]
    return _transform_correlations(correlations, subject_count - model.covariate_basis.shape[1])


def convert_t_statistics(t: np.ndarray, subject_counts: np.ndarray) -> FisherZ:
    """Return the partial correlation for each regression's `t`, if its `subject_counts` far exceeds its terms."""
    correlations = t / np.sqrt(t**2 + subject_counts - 2)
    return _transform_correlations(correlations, subject_counts)


class ProjectionTests(NamedTuple):
    """One-sided P values of a signature's projections: unadjusted, and adjusted for the family-wise error."""

    p_values: np.ndarray
    adjusted_p_values: np.ndarray


def compute_cosines(signatures: np.ndarray, references: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Return the cosine of each row of `signatures` with each column of `references`, or 0 if either has no norm.

    Each cosine is over the features where that column of the mask `coverage` is true.
    """
    norms = np.sqrt(signatures**2 @ coverage)
    return signatures @ normalize_vectors(references * coverage) / np.where(norms > 0, norms, 1)


def run_projection_tests(observed: np.ndarray, null: np.ndarray, directions: np.ndarray) -> ProjectionTests:
    """Test whether the signature `observed` has a positive projection onto each column of `directions`.

    The rows of `null` are signatures of noise alone. A test of the difference of two unit vectors therefore asks
    whether `observed` is closer to the first.
    """
    projections = observed @ directions
    null_projections = null @ directions
    return ProjectionTests(
        compute_permutation_p_values(projections, null_projections),
        compute_max_t_p_values(projections, null_projections),
    )

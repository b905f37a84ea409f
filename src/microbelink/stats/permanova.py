"""PERMANOVA and its dispersion test under a `GroupModel`. Those of scikit-bio take neither covariates nor blocks."""

from typing import NamedTuple

import numpy as np

from microbelink.stats.linear_model import GroupModel
from microbelink.stats.permutation import compute_permutation_p_values


class PermanovaResult(NamedTuple):
    """The PERMANOVA test of the group term.

    Attributes:
        pseudo_f: The pseudo-F statistic.
        r_squared: The group's marginal sum of squares divided by the total sum of squares.
        p_value: The permutation P value.
    """

    pseudo_f: float
    r_squared: float
    p_value: float


def run_permanova(distances: np.ndarray, model: GroupModel, permuted_groups: np.ndarray) -> PermanovaResult:
    """Return the test of the group term of `model` on the square matrix `distances`, after covariates and blocks.

    `permuted_groups` is from `model.permute_group`.
    """
    squared_distances = distances**2
    total_squares = squared_distances.sum() / (2 * len(squared_distances))
    gower_matrix = model.compute_residuals(model.compute_residuals(-squared_distances / 2).T)
    group_vector = model.group_residuals / np.sqrt(model.information)
    explained_squares = group_vector @ gower_matrix @ group_vector
    null_explained_squares = np.einsum("ij,ij->j", permuted_groups, gower_matrix @ permuted_groups)
    with np.errstate(divide="ignore", invalid="ignore"):
        pseudo_f = explained_squares / (gower_matrix.trace() - explained_squares) * model.degrees_of_freedom
        r_squared = explained_squares / total_squares
    # The pseudo-F rises with the explained sum of squares, so both give one P value.
    return PermanovaResult(
        pseudo_f, r_squared, float(compute_permutation_p_values(explained_squares, null_explained_squares))
    )


def compute_centroid_distances(distances: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """Return each row's distance to the centroid of its group in `is_case`, from a square matrix of `distances`.

    The distances are corrected for the downward bias of a small group's dispersion.
    """
    centroid_distances = np.empty(len(distances))
    for group_mask in (is_case, ~is_case):
        squared_distances = distances[np.ix_(group_mask, group_mask)] ** 2
        group_size = len(squared_distances)
        squared_to_centroid = np.abs(squared_distances.mean(axis=1) - squared_distances.mean() / 2)
        centroid_distances[group_mask] = np.sqrt(squared_to_centroid * group_size / (group_size - 1))
    return centroid_distances

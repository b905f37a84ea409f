"""LRLSHMDA (Wang et al., Scientific Reports 2017): Laplacian-regularized least squares."""

import math

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.models.published.matrix_operations import solve_linear_system
from microbelink.similarity.normalization import normalize_symmetrically
from microbelink.similarity.profiles import apply_logistic_transform, compute_gaussian_kernel


class LRLSHMDA(Model):
    """Laplacian-regularized least squares on the disease network and on the microbe network.

    Attributes:
        eta: The strength of the Laplacian regularization.
        w: The weight of the microbe network's scores. Those of the disease network have weight 1 - `w`.
    """

    eta: float = parameter(1.0, 0, math.inf, search=(0.01, 10))
    w: float = parameter(0.5)

    def _smooth_labels(self, similarity: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the least-squares fit to `labels`, regularized by the normalized Laplacian of `similarity`."""
        coefficients = -self.eta * normalize_symmetrically(similarity)
        coefficients[np.diag_indices_from(coefficients)] += 1 + self.eta
        return solve_linear_system(coefficients, labels)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the weighted mean of the links of `data` smoothed over each of the two networks."""
        links = data.matrix
        disease_based_scores = self._smooth_labels(apply_logistic_transform(compute_gaussian_kernel(links)), links)
        microbe_based_scores = self._smooth_labels(compute_gaussian_kernel(links.T), links.T).T
        return self.w * microbe_based_scores + (1 - self.w) * disease_based_scores

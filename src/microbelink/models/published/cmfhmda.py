"""CMFHMDA (Shen et al., ICIC 2017): collaborative matrix factorization.

This is a reconstruction from the drug-target method that it derives from.
"""

import math

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.similarity.profiles import compute_gaussian_kernel
from microbelink.utils.logs import log_warning

_CONVERGENCE_TOLERANCE = 1e-2
"""The largest change of a score in the last iteration, relative to the largest score, that counts as converged."""
_RANK_TOLERANCE = 1e-10
"""Singular values up to this fraction of the largest one are treated as 0."""


class CMFHMDA(Model):
    """Collaborative matrix factorization by alternating updates, initialized by a singular value decomposition.

    Attributes:
        k: The maximum number of latent factors.
        lam: The strength of the L2 regularization of the factors.
        lam_d: The weight of the penalty that fits the disease factors to the disease similarity.
        lam_m: The weight of the penalty that fits the microbe factors to the microbe similarity.
        rounds: The number of iterations.
    """

    square_matrix_count = 1

    k: int = parameter(100, 1, math.inf, search=(5, 100))
    lam: float = parameter(1.0, 0, math.inf, "(]", search=(0.1, 5))
    lam_d: float = parameter(0.1, 0, math.inf, search=(0, 1))
    lam_m: float = parameter(0.1, 0, math.inf, search=(0, 1))
    rounds: int = parameter(50, 1, math.inf)

    def _update_factors(
        self,
        factors: np.ndarray,
        fixed_factors: np.ndarray,
        links: np.ndarray,
        similarity: np.ndarray,
        similarity_weight: float,
    ) -> np.ndarray:
        """Return the next iterate of `factors`, with `fixed_factors` of the other axis held constant.

        The factors approximate `links`, and also `similarity` with the weight `similarity_weight`.
        """
        coefficients = (
            fixed_factors.T @ fixed_factors
            + self.lam * np.eye(factors.shape[1])
            + similarity_weight * factors.T @ factors
        )
        return (links @ fixed_factors + similarity_weight * (similarity @ factors)) @ np.linalg.inv(coefficients)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the low-rank reconstruction of the links of `data`, and log a warning if it has not converged."""
        links = data.matrix
        left_vectors, singular_values, right_vectors = np.linalg.svd(links, full_matrices=False)
        numerical_rank = int((singular_values > _RANK_TOLERANCE * singular_values[0]).sum())
        rank = min(self.k, numerical_rank)
        factor_scales = np.sqrt(singular_values[:rank])
        disease_factors = left_vectors[:, :rank] * factor_scales
        microbe_factors = right_vectors[:rank].T * factor_scales
        disease_similarity = compute_gaussian_kernel(links)
        microbe_similarity = compute_gaussian_kernel(links.T)
        for _ in range(self.rounds):
            previous_disease_factors = disease_factors
            previous_microbe_factors = microbe_factors
            disease_factors = self._update_factors(
                disease_factors, microbe_factors, links, disease_similarity, self.lam_d
            )
            microbe_factors = self._update_factors(
                microbe_factors, disease_factors, links.T, microbe_similarity, self.lam_m
            )
        scores = disease_factors @ microbe_factors.T
        max_change = np.abs(scores - previous_disease_factors @ previous_microbe_factors.T).max()
        if max_change > _CONVERGENCE_TOLERANCE * np.abs(scores).max():
            log_warning(f"cmfhmda did not converge with rounds={self.rounds}; its updates can oscillate.")
        return scores

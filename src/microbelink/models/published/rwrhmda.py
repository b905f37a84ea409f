"""RWRHMDA (Shen et al., Methods 2017): a three-parameter random walk with restart.

This is a reconstruction: the original takes its similarities from data that is not available.
"""

from collections.abc import Callable

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.models.published.matrix_operations import build_intra_network_transitions, solve_linear_system
from microbelink.similarity.normalization import normalize_rows
from microbelink.similarity.profiles import (
    compute_cosine_similarity,
    compute_gaussian_kernel,
    compute_spearman_similarity,
)

_SIMILARITY_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gaussian": compute_gaussian_kernel,
    "cosine": compute_cosine_similarity,
    "spearman": compute_spearman_similarity,
}


class RWRHMDA(Model):
    """A random walk with restart on the heterogeneous network of links and profile similarities.

    Attributes:
        gamma: The restart probability.
        lam: The probability of a jump between the disease network and the microbe network.
        eta: The fraction of restarts at the start node itself. The others are at the nodes linked to it.
        start: The type of the start node.
        similarity: The similarity measure of the link profiles.
    """

    square_matrix_count = 6

    gamma: float = parameter(0.7, ends="(]")
    lam: float = parameter(0.5)
    eta: float = parameter(0.5)
    start: str = parameter("disease", choices=("disease", "microbe"))
    similarity: str = parameter("gaussian", choices=tuple(_SIMILARITY_FUNCTIONS))

    def _build_transition_matrix(self, links: np.ndarray) -> np.ndarray:
        """Return the transition matrix over the row nodes of `links`, followed by its column nodes."""
        compute_similarity = _SIMILARITY_FUNCTIONS[self.similarity]
        row_to_row = build_intra_network_transitions(compute_similarity(links), links, self.lam)
        row_to_column = self.lam * normalize_rows(links)
        column_to_row = self.lam * normalize_rows(links.T)
        column_to_column = build_intra_network_transitions(compute_similarity(links.T), links.T, self.lam)
        return np.block([[row_to_row, row_to_column], [column_to_row, column_to_column]])

    def _compute_stationary_probabilities(self, links: np.ndarray) -> np.ndarray:
        """Return the probability of each column node of `links` in the walk that restarts at each row node."""
        coefficients = self._build_transition_matrix(links)
        coefficients *= self.gamma - 1
        coefficients[np.diag_indices_from(coefficients)] += 1
        row_count = len(links)
        restart_distributions = np.hstack([self.eta * np.eye(row_count), (1 - self.eta) * normalize_rows(links)])
        return self.gamma * solve_linear_system(coefficients.T, restart_distributions.T).T[:, row_count:]

    def score(self, data: Dataset) -> np.ndarray:
        """Return the stationary probability of each pair in `data`, in walks from the `start` nodes."""
        if self.start == "disease":
            return self._compute_stationary_probabilities(data.matrix)
        return self._compute_stationary_probabilities(data.matrix.T).T

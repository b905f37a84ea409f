"""NTSHMDA (Luo and Long, doi:10.1109/TCBB.2018.2883041): a random walk over reweighted links."""

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.models.published.matrix_operations import build_intra_network_transitions
from microbelink.similarity.normalization import normalize_columns, normalize_rows
from microbelink.similarity.profiles import compute_gaussian_kernel, find_unique_rows


class NTSHMDA(Model):
    """Two random walks with restart, over links reweighted by microbe similarity and by disease similarity.

    Attributes:
        gamma: The restart probability.
        phi: The probability of a jump between the disease network and the microbe network.
        delta: The probability of starting at a microbe.
        beta1: The weight of the walk over links reweighted by microbe similarity.
        beta2: The weight of the walk over links reweighted by disease similarity.
        steps: The number of steps in each walk.
    """

    square_matrix_count = 2

    gamma: float = parameter(0.7)
    phi: float = parameter(0.9)
    delta: float = parameter(0.3, ends="(]", tuned=False)
    beta1: float = parameter(0.8, ends="(]")
    beta2: float = parameter(0.2, tuned=False)
    steps: int = parameter(10, 1, 1000, tuned=False)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the weighted mean of the two walks' scores for each pair in `data`."""
        # Microbes with equal profiles have equal scores, so each distinct profile is one node, weighted by its count.
        representative_indices, profile_indices = find_unique_rows(data.matrix.T)
        links = data.matrix[:, representative_indices]
        profile_counts = np.bincount(profile_indices)
        mean_microbe_degree = len(data.network.linked_pairs[0]) / data.shape[1]
        disease_similarity = compute_gaussian_kernel(data.matrix)
        microbe_similarity = compute_gaussian_kernel(links.T, mean_microbe_degree) * profile_counts
        disease_transitions = build_intra_network_transitions(disease_similarity, links, self.phi)
        microbe_transitions = (
            build_intra_network_transitions(microbe_similarity, links.T, self.phi)
            * profile_counts[:, None]
            / profile_counts
        )

        scores = np.zeros(links.shape)
        walks = ((self.beta1, links @ microbe_similarity.T), (self.beta2, disease_similarity @ links))
        for walk_weight, link_weights in walks:
            # This normalization follows the authors, although it makes the transition matrix non-stochastic.
            disease_to_microbe = self.phi * normalize_columns(links * link_weights)
            microbe_to_disease = self.phi * normalize_rows(links * link_weights * profile_counts).T
            # These are the disease rows of the transition matrix to the power `step`.
            disease_block = np.eye(len(links))
            microbe_block = np.zeros(links.shape)
            for step in range(1, self.steps + 1):
                next_disease_block = disease_block @ disease_transitions + microbe_block @ microbe_to_disease
                microbe_block = disease_block @ disease_to_microbe + microbe_block @ microbe_transitions
                disease_block = next_disease_block
                restart_factor = self.gamma if step < self.steps else 1
                scores += walk_weight * (1 - self.gamma) ** step * restart_factor * microbe_block
        return scores.take(profile_indices, axis=1) * self.delta / data.shape[1] / (self.beta1 + self.beta2)

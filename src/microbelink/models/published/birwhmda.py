"""BiRWHMDA (Zou et al., PLoS ONE 2017): simultaneous random walks on both similarity networks."""

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.similarity.normalization import normalize_symmetrically
from microbelink.similarity.profiles import apply_logistic_transform, compute_gaussian_kernel


class BiRWHMDA(Model):
    """A bi-random walk with restart. The two step counts are the paper's l and r.

    Attributes:
        alpha: The weight of a step. A restart has weight 1 - `alpha`.
        microbe_steps: The number of steps on the microbe network.
        disease_steps: The number of steps on the disease network.
    """

    square_matrix_count = 2

    alpha: float = parameter(0.4)
    microbe_steps: int = parameter(2, 1, 100, search=(1, 5))
    disease_steps: int = parameter(2, 1, 100, search=(1, 5))

    def score(self, data: Dataset) -> np.ndarray:
        """Return the scores after the last step of a bi-random walk that starts from the links of `data`."""
        links = data.matrix
        disease_similarity = normalize_symmetrically(apply_logistic_transform(compute_gaussian_kernel(links)))
        microbe_similarity = normalize_symmetrically(compute_gaussian_kernel(links.T))
        initial_scores = links / max(links.sum(), 1)
        scores = initial_scores
        for step in range(max(self.microbe_steps, self.disease_steps)):
            walk_scores = []
            if step < self.microbe_steps:
                walk_scores.append(scores @ microbe_similarity)
            if step < self.disease_steps:
                walk_scores.append(disease_similarity @ scores)
            scores = self.alpha * np.mean(walk_scores, axis=0) + (1 - self.alpha) * initial_scores
        return scores

"""KATZHMDA (Chen et al., Bioinformatics 2017): the Katz index of short walks in the heterogeneous network."""

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.similarity.profiles import apply_logistic_transform, compute_gaussian_kernel


class KATZHMDA(Model):
    """The truncated Katz index between a disease and a microbe.

    Attributes:
        beta: The damping factor of each step.
        k: The maximum number of steps in a walk.
    """

    square_matrix_count = 1

    beta: float = parameter(0.01, ends="(]")
    k: int = parameter(2, 1, 20, search=(2, 4))

    def score(self, data: Dataset) -> np.ndarray:
        """Return the damped sum of the walks from each disease to each microbe of `data`."""
        links = data.matrix
        disease_similarity = apply_logistic_transform(compute_gaussian_kernel(links))
        microbe_similarity = compute_gaussian_kernel(links.T)
        walks_to_diseases = self.beta * disease_similarity
        walks_to_microbes = self.beta * links
        scores = walks_to_microbes
        for _ in range(self.k - 1):
            next_walks_to_diseases = self.beta * (walks_to_diseases @ disease_similarity + walks_to_microbes @ links.T)
            walks_to_microbes = self.beta * (walks_to_diseases @ links + walks_to_microbes @ microbe_similarity)
            walks_to_diseases = next_walks_to_diseases
            scores = scores + walks_to_microbes
        return scores

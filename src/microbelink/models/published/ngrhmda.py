"""NGRHMDA (Huang et al., Journal of Translational Medicine 2017): neighbor-based scores and graph diffusion.

This is a reconstruction: the formulas follow a third party's implementation.
"""

from collections.abc import Callable

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.similarity.normalization import normalize_columns, normalize_rows
from microbelink.similarity.priors import average_with_symptom_similarity
from microbelink.similarity.profiles import compute_gaussian_kernel


class NGRHMDA(Model):
    """The mean of neighbor-based collaborative filtering and a two-step graph diffusion.

    Attributes:
        alpha: The weight of the microbe-based scores in the first diffusion step.
        beta: The weight of the microbe-based scores in the second diffusion step.
        symptoms: Whether to average the disease kernel with the symptom similarity, which requires a download.
    """

    square_matrix_count = 1

    alpha: float = parameter(0.5)
    beta: float = parameter(0.5)
    symptoms: bool = parameter(False)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the mean of the neighbor-based score and the diffusion score of each pair in `data`."""
        links = data.matrix
        disease_similarity = compute_gaussian_kernel(links)
        if self.symptoms:
            disease_similarity = average_with_symptom_similarity(disease_similarity, data.diseases)
        disease_based_scores = disease_similarity @ links
        microbe_based_scores = links @ compute_gaussian_kernel(links.T)
        neighbor_scores = (disease_based_scores / data.shape[0] + microbe_based_scores / data.shape[1]) / 2

        def mix_scores(normalize: Callable[[np.ndarray], np.ndarray], microbe_weight: float) -> np.ndarray:
            """Return the weighted mean of the microbe-based and disease-based scores, after `normalize` on each.

            `microbe_weight` is the weight of the microbe-based scores.
            """
            disease_weight = 1 - microbe_weight
            return microbe_weight * normalize(microbe_based_scores) + disease_weight * normalize(disease_based_scores)

        first_step_scores = links @ mix_scores(normalize_columns, self.alpha).T
        diffusion_scores = first_step_scores @ mix_scores(normalize_rows, self.beta)
        return (neighbor_scores + diffusion_scores) / 2

"""PBHMDA (Huang et al., Frontiers in Microbiology 2017): a sum over weighted simple paths, which repeat no node.

This is a reconstruction of the score. Paths of up to three edges are counted by matrix products.
"""

import math

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.similarity.profiles import compute_gaussian_kernel


class PBHMDA(Model):
    """A path-based score. A path contributes the product of its edge weights to the power `alpha` times its length.

    Attributes:
        threshold: The minimum similarity that forms an edge.
        alpha: The decay exponent per edge.
        length: The maximum number of edges in a path.
    """

    threshold: float = parameter(0.5)
    alpha: float = parameter(2.26, 0, math.inf, "(]", search=(0.1, 5))
    length: int = parameter(3, 2, 3)

    def _compute_edge_weights(self, profiles: np.ndarray) -> np.ndarray:
        """Return the kernel of `profiles` to the power `alpha`, with 0 on the diagonal and below `threshold`."""
        similarity = compute_gaussian_kernel(profiles)
        np.fill_diagonal(similarity, 0)
        return np.power(similarity, self.alpha, out=np.zeros_like(similarity), where=similarity >= self.threshold)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the sum over the simple paths from each disease to each microbe of `data`."""
        links = data.matrix
        disease_weights = self._compute_edge_weights(links)
        microbe_weights = self._compute_edge_weights(links.T)
        scores = links + disease_weights**2 @ links + links @ microbe_weights**2
        if self.length == 3:
            disease_weights = disease_weights * disease_weights * disease_weights
            microbe_weights = microbe_weights * microbe_weights * microbe_weights
            disease_neighbor_links = disease_weights @ links
            walk_sums = (
                disease_weights @ disease_neighbor_links
                + (disease_neighbor_links + links @ microbe_weights) @ microbe_weights
                + links @ links.T @ links
            )
            # A three-edge walk that repeats a node is a link plus a closed two-edge walk at one of its ends.
            disease_closed_walks = (disease_weights**2).sum(axis=1) + data.network.degrees[0]
            microbe_closed_walks = (microbe_weights**2).sum(axis=1) + data.network.degrees[1]
            scores += walk_sums - links * (disease_closed_walks[:, None] + microbe_closed_walks - 1)
        return scores

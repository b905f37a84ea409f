"""GRNMFHMDA (He et al., Frontiers in Microbiology 2018): graph-regularized non-negative matrix factorization.

This is a reconstruction from the miRNA method that it derives from. Its result depends on the seed and on
the order of the nodes, which `load` makes alphabetical.
"""

import math

import numpy as np
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.similarity.normalization import compute_reciprocal
from microbelink.similarity.priors import average_with_symptom_similarity
from microbelink.similarity.profiles import compute_gaussian_kernel

_EPSILON = 1e-12
"""Added to the denominator of a multiplicative update to prevent division by zero."""


def _find_nearest_neighbors(similarity: np.ndarray, neighbor_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of each node's `neighbor_count` nearest neighbors by `similarity`, and their similarities.

    A node is not its own neighbor. Ties are broken in favor of the lower index.
    """
    distances = -similarity
    np.fill_diagonal(distances, np.inf)
    neighbor_count = min(neighbor_count, len(similarity) - 1)
    neighbor_indices = np.argsort(distances, axis=1, kind="stable")[:, :neighbor_count]
    return neighbor_indices, np.take_along_axis(similarity, neighbor_indices, axis=1)


def _build_neighbor_graph(neighbor_indices: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """Return the adjacency matrix with an edge of the given `weights` from each node to its `neighbor_indices`."""
    node_count, neighbor_count = neighbor_indices.shape
    row_indices = np.repeat(np.arange(node_count), neighbor_count)
    return sparse.csr_array((weights.ravel(), (row_indices, neighbor_indices.ravel())), (node_count, node_count))


class GRNMFHMDA(Model):
    """Non-negative matrix factorization of links that are first imputed from the nearest neighbors.

    Attributes:
        neighbours: The number of nearest neighbors that a node's links are imputed from.
        rho: The factor by which the weight of each successive neighbor decays.
        p: The number of neighbors per node in the regularization graphs.
        k: The number of latent factors.
        lam: The strength of the L2 regularization of the factors.
        lam_d: The strength of the graph regularization of the disease factors.
        lam_m: The strength of the graph regularization of the microbe factors.
        rounds: The number of iterations.
        seed: The seed of the random initial factors.
        symptoms: Whether to average the disease kernel with the symptom similarity.
    """

    neighbours: int = parameter(5, 1, math.inf, search=(1, 10))
    rho: float = parameter(0.7)
    p: int = parameter(5, 1, math.inf, search=(1, 10))
    k: int = parameter(20, 1, 1000, search=(2, 50))
    lam: float = parameter(1.0, 0, math.inf, search=(0, 5))
    lam_d: float = parameter(0.1, 0, math.inf, search=(0, 1))
    lam_m: float = parameter(0.1, 0, math.inf, search=(0, 1))
    rounds: int = parameter(100, 1, math.inf)
    seed: int = parameter(0, 0, math.inf)
    symptoms: bool = parameter(False)

    def _impute_links_and_build_graph(
        self, similarity: np.ndarray, links: np.ndarray
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """Return `links` imputed from each row's neighbors, and the symmetric `p`-neighbor graph of `similarity`."""
        neighbor_indices, neighbor_similarities = _find_nearest_neighbors(similarity, max(self.neighbours, self.p))
        weights = neighbor_similarities[:, : self.neighbours]
        decay = self.rho ** np.arange(weights.shape[1])
        weights = weights * decay * compute_reciprocal(weights.sum(axis=1))[:, None]
        directed_graph = _build_neighbor_graph(neighbor_indices[:, : self.p], neighbor_similarities[:, : self.p])
        imputed_links = _build_neighbor_graph(neighbor_indices[:, : self.neighbours], weights) @ links
        return imputed_links, (directed_graph + directed_graph.T) / 2

    def score(self, data: Dataset) -> np.ndarray:
        """Return the low-rank reconstruction of the imputed links of `data`."""
        links = data.matrix
        disease_similarity = compute_gaussian_kernel(links)
        if self.symptoms:
            disease_similarity = average_with_symptom_similarity(disease_similarity, data.diseases)
        disease_profiles, disease_graph = self._impute_links_and_build_graph(disease_similarity, links)
        microbe_profiles, microbe_graph = self._impute_links_and_build_graph(compute_gaussian_kernel(links.T), links.T)
        imputed_links = np.maximum(links, (disease_profiles + microbe_profiles.T) / 2)

        rng = np.random.default_rng(self.seed)
        disease_factors = rng.random((data.shape[0], self.k))
        microbe_factors = rng.random((data.shape[1], self.k))
        disease_penalties = self.lam + self.lam_d * disease_graph.sum(axis=1)[:, None]
        microbe_penalties = self.lam + self.lam_m * microbe_graph.sum(axis=1)[:, None]
        for _ in range(self.rounds):
            _update_factors(
                disease_factors, microbe_factors, imputed_links, disease_graph, self.lam_d, disease_penalties
            )
            _update_factors(
                microbe_factors, disease_factors, imputed_links.T, microbe_graph, self.lam_m, microbe_penalties
            )
        return disease_factors @ microbe_factors.T


def _update_factors(
    factors: np.ndarray,
    fixed_factors: np.ndarray,
    links: np.ndarray,
    graph: sparse.csr_array,
    graph_weight: float,
    penalties: np.ndarray,
) -> None:
    """Apply one multiplicative update to `factors` in place, with `fixed_factors` of the other axis held constant.

    The factors approximate `links`. `graph_weight` scales the regularization by `graph`, and `penalties` are the
    coefficients of the remaining penalty terms.
    """
    ratio = links @ fixed_factors + graph_weight * (graph @ factors)
    ratio /= factors @ (fixed_factors.T @ fixed_factors) + penalties * factors + _EPSILON
    factors *= ratio

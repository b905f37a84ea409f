"""BDSILP (Zhang et al., IEEE Access 2018): label propagation on both similarity networks.

This is a reconstruction from the paper's outline.
"""

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.models.published.matrix_operations import solve_linear_system
from microbelink.similarity.normalization import compute_reciprocal, normalize_rows
from microbelink.similarity.priors import compute_disease_prior
from microbelink.similarity.profiles import compute_gaussian_kernel


def _average_kernels_with_mesh(
    data: Dataset, disease_kernel: np.ndarray, microbe_kernel: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `disease_kernel` and `microbe_kernel`, each averaged with a MeSH-based similarity where that is defined.

    For diseases it is the semantic similarity. For microbes it is the best-match average of the semantic similarities
    of their diseases in `data`.
    """
    semantic_similarity = compute_disease_prior(data.diseases)
    disease_mask = semantic_similarity.diagonal() > 0
    links = data.matrix * disease_mask[:, None]
    best_matches = np.zeros(data.shape[::-1])
    for disease_index in np.flatnonzero(disease_mask):
        microbe_indices = links[disease_index].nonzero()
        best_matches[microbe_indices] = np.maximum(best_matches[microbe_indices], semantic_similarity[disease_index])
    best_match_sums = best_matches @ links
    degrees = links.sum(axis=0)
    functional_similarity = (best_match_sums + best_match_sums.T) * compute_reciprocal(degrees + degrees[:, None])
    return (
        _average_submatrix(disease_kernel, semantic_similarity, disease_mask),
        _average_submatrix(microbe_kernel, functional_similarity, degrees > 0),
    )


def _average_submatrix(kernel: np.ndarray, similarity: np.ndarray, node_mask: np.ndarray) -> np.ndarray:
    """Return the mean of `kernel` and `similarity` between nodes in `node_mask`, and `kernel` elsewhere."""
    return np.where(np.outer(node_mask, node_mask), (similarity + kernel) / 2, kernel)


class BDSILP(Model):
    """Label propagation on the disease network and on the microbe network.

    Attributes:
        alpha: The fraction of a label that is propagated to neighbors.
        w: The weight of the disease network's scores. Those of the microbe network have weight 1 - `w`.
        mesh: Whether to average the Gaussian kernels with MeSH-based similarities.
    """

    square_matrix_count = 6

    alpha: float = parameter(0.25, ends="[)")
    w: float = parameter(0.35)
    mesh: bool = parameter(True)

    def _propagate_labels(self, similarity: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the steady state of propagating `labels` over the row-normalized `similarity`."""
        coefficients = -self.alpha * normalize_rows(similarity)
        coefficients[np.diag_indices_from(coefficients)] += 1
        return (1 - self.alpha) * solve_linear_system(coefficients, labels)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the weighted mean of the links of `data` propagated over each of the two networks."""
        links = data.matrix
        disease_similarity = compute_gaussian_kernel(links)
        microbe_similarity = compute_gaussian_kernel(links.T)
        if self.mesh:
            disease_similarity, microbe_similarity = _average_kernels_with_mesh(
                data, disease_similarity, microbe_similarity
            )
        return (
            self.w * self._propagate_labels(disease_similarity, links)
            + (1 - self.w) * self._propagate_labels(microbe_similarity, links.T).T
        )

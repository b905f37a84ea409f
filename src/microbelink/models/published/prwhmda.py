"""PRWHMDA (Wu et al. 2018, doi:10.7150/ijbs.24539): a random walk with restart over cosine similarities."""

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import Model
from microbelink.models.parameters import parameter
from microbelink.models.published.matrix_operations import add_to_diagonal, build_microbe_profiles, solve_linear_system
from microbelink.similarity.normalization import compute_reciprocal
from microbelink.similarity.sparse_matrices import build_sparse_matrix, get_row_indices, replace_values


class PRWHMDA(Model):
    """A random walk with restart on the heterogeneous network of links and cosine similarities.

    With A the link matrix and n = diag(microbe degree^-1/2), the microbe cosines are n A'A n. Every step onto a
    microbe therefore passes through A', so the microbes' probabilities are n A'u + A'v for two vectors u and v over
    diseases. The stationary equations are solved for those directly, with no iteration.

    Attributes:
        lam: The probability of a jump from a microbe to a disease.
        gamma: The restart probability.
        eta: The fraction of restarts at the disease itself. The others are at its microbes.
        xi: The probability of a jump from a disease to a microbe.
    """

    square_matrix_count = 0

    lam: float = parameter(0.6)
    gamma: float = parameter(0.5, ends="(]")
    eta: float = parameter(0.76)
    xi: float = parameter(0.79)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the stationary probability of each microbe in the walk that restarts at each disease of `data`."""
        disease_count, microbe_count = data.shape
        # Every product is fastest with the links in the order of their microbes.
        profile_mask = build_microbe_profiles(data)
        dense_transposed_links = profile_mask.astype(float)
        transposed_links = build_sparse_matrix(profile_mask, float)
        links = transposed_links.T
        microbe_indices = get_row_indices(transposed_links)
        disease_indices = transposed_links.indices
        inverse_disease_degrees, inverse_microbe_degrees = map(compute_reciprocal, data.network.degrees)
        disease_scales = np.sqrt(inverse_disease_degrees)
        microbe_scales = np.sqrt(inverse_microbe_degrees)
        scale_sums = np.bincount(disease_indices, microbe_scales[microbe_indices], disease_count)
        cosine_sums = microbe_scales * np.bincount(microbe_indices, scale_sums[disease_indices], microbe_count)
        scaled_transposed_links = replace_values(transposed_links, microbe_scales[microbe_indices])

        def multiply_weighted_links(weights: np.ndarray, operand: np.ndarray = dense_transposed_links) -> np.ndarray:
            """Return A diag(`weights`) `operand`. The default `operand` is A'."""
            return replace_values(links, weights[microbe_indices]) @ operand

        # Express u, and the probability flow from microbes to diseases, as linear functions of v.
        continue_probability = 1 - self.gamma
        intra_network_weights = continue_probability * (1 - self.lam) * microbe_scales * compute_reciprocal(cosine_sums)
        u_from_v = solve_linear_system(
            add_to_diagonal(multiply_weighted_links(-intra_network_weights * microbe_scales), 1),
            multiply_weighted_links(intra_network_weights),
        )
        microbes_from_v = scaled_transposed_links @ u_from_v
        microbes_from_v[microbe_indices, disease_indices] += 1
        disease_inflow = multiply_weighted_links(
            continue_probability * self.lam * inverse_microbe_degrees, microbes_from_v
        )

        # Solve for v, with the diseases' probabilities eliminated. Column i is the walk that restarts at disease i.
        disease_cosines = links @ dense_transposed_links
        disease_cosines *= disease_scales
        disease_cosines *= disease_scales[:, None]
        column_scales = -continue_probability * (1 - self.xi) * compute_reciprocal(disease_cosines.sum(axis=0))
        disease_coefficients = add_to_diagonal(disease_cosines * column_scales, 1)
        disease_jump_probability = continue_probability * self.xi
        microbe_restart_probability = self.gamma * (1 - self.eta)
        v = inverse_disease_degrees[:, None] * solve_linear_system(
            disease_coefficients - disease_inflow * (disease_jump_probability * inverse_disease_degrees),
            add_to_diagonal(
                microbe_restart_probability * disease_coefficients, disease_jump_probability * self.gamma * self.eta
            ),
        )

        scores = transposed_links @ v
        scores += scaled_transposed_links @ (u_from_v @ v)
        return np.ascontiguousarray(scores.T)

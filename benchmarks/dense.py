"""The timing baseline for leave-one-out cross-validation: direct, efficient implementations in dense NumPy.

Unlike the tests' oracles, they handle no edge cases, and stop iterating at the papers' tolerance. The parameters are
the papers' defaults, and `adjacency` is a binary matrix of diseases by microbes.
"""

import numpy as np

from tests.oracles import compute_gaussian_kernel

_TOLERANCE = 1e-10


def _build_step_matrix(similarity):
    """Return the symmetrically normalized `similarity`, minus the identity matrix."""
    scale = similarity.sum(axis=1) ** -0.5
    step_matrix = similarity * scale * scale[:, None]
    step_matrix[np.diag_indices_from(step_matrix)] -= 1
    return step_matrix


def compute_wmghmda_scores(adjacency, semantic_similarity=None, functional_similarity=None):
    """Return the WMGHMDA scores of `adjacency`, with optional prior similarities.

    Omitting `semantic_similarity` and `functional_similarity` is equivalent to setting alpha and beta to 0.
    """
    disease_similarity = compute_gaussian_kernel(adjacency)
    if semantic_similarity is not None:
        combined_similarity = 0.6 * semantic_similarity + 0.4 * disease_similarity
        disease_similarity = np.where(semantic_similarity > 0, combined_similarity, disease_similarity)
    microbe_similarity = compute_gaussian_kernel(adjacency.T)
    if functional_similarity is not None:
        microbe_similarity = 0.7 * functional_similarity + 0.3 * microbe_similarity
    disease_steps = _build_step_matrix(disease_similarity)
    microbe_steps = _build_step_matrix(microbe_similarity)

    scores = adjacency / adjacency.sum()
    restart_term = 0.1 * adjacency
    max_change = np.inf
    while max_change >= _TOLERANCE:
        disease_term = disease_steps @ scores
        microbe_term = scores @ microbe_steps
        next_scores = (
            restart_term
            + 0.315 * scores
            + 0.09 * (disease_term + microbe_term)
            + 0.045 * (disease_steps @ microbe_term)
            + 0.018 * (disease_term**2 + microbe_term**2)
        )
        max_change = np.abs(next_scores - scores).max()
        scores = next_scores
    return scores


def _normalize_rows(weights):
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


def _compute_cosine_transitions(profiles):
    """Return the row-normalized cosine similarity of the binary `profiles`."""
    unit_profiles = profiles / np.sqrt(np.maximum(profiles.sum(axis=1, keepdims=True), 1))
    return _normalize_rows(unit_profiles @ unit_profiles.T)


def compute_prwhmda_scores(adjacency):
    """Return the PRWHMDA scores of `adjacency`, from one linear solve."""
    microbe_transitions = _compute_cosine_transitions(adjacency.T)
    disease_transitions = _compute_cosine_transitions(adjacency)
    transitions = np.block(
        [
            [0.4 * microbe_transitions, 0.6 * _normalize_rows(adjacency.T)],
            [0.79 * _normalize_rows(adjacency), 0.21 * disease_transitions],
        ]
    )
    restart_vectors = np.hstack([0.24 * _normalize_rows(adjacency), 0.76 * np.eye(len(adjacency))])
    system_matrix = np.eye(len(transitions)) - 0.5 * transitions.T
    stationary_probabilities = np.linalg.solve(system_matrix, 0.5 * restart_vectors.T).T
    return stationary_probabilities[:, : adjacency.shape[1]]

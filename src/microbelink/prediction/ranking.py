"""Competition ranks for display, in which floating-point error never separates equal scores."""

import numpy as np

TIE_TOLERANCE = 1e-10
"""The relative difference up to which two scores are tied."""


def rank_scores(scores: np.ndarray, top_count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Sort scores in descending order and rank them. Tied scores share a rank and keep their input order.

    Args:
        scores: A vector of scores.
        top_count: The number of entries to return, or None or 0 for all. Only the candidates for them are sorted.

    Returns:
        The indices into `scores` in rank order, and the rank of each.

    >>> [array.tolist() for array in rank_scores(np.array([0.2, 0.7, 0.2 + 1e-15, 0.1]))]
    [[1, 0, 2, 3], [1, 2, 2, 4]]
    """
    candidate_indices = np.arange(len(scores))
    if top_count and top_count < len(scores):
        cutoff = np.partition(scores, -top_count)[-top_count]
        # Ties can form a chain, so the margin allows one tolerance per score.
        margin = len(scores) * TIE_TOLERANCE * abs(cutoff)
        candidate_indices = np.flatnonzero(scores >= cutoff - margin)
    sorted_indices = candidate_indices[np.argsort(-scores[candidate_indices], kind="stable")]
    sorted_scores = scores[sorted_indices]
    previous_scores = np.concatenate([[np.inf], sorted_scores])[:-1]
    new_rank_mask = previous_scores - sorted_scores > TIE_TOLERANCE * np.abs(sorted_scores)
    ranks = np.maximum.accumulate(np.where(new_rank_mask, np.arange(1, len(sorted_indices) + 1), 0))
    sorted_indices = sorted_indices[np.lexsort((sorted_indices, ranks))]
    limit = top_count or None
    return sorted_indices[:limit], ranks[:limit]

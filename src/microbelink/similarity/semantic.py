"""The semantic similarity of diseases, from their ancestors in the MeSH hierarchy (WMGHMDA Eqs. 1-3)."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from microbelink.ontology.mesh import compute_ancestor_distances
from microbelink.similarity.normalization import compute_reciprocal

ANCESTOR_DECAY = 0.5
"""The factor by which the weight of an ancestor decreases with each level of distance."""


def compute_semantic_similarity(mesh_ids: Iterable[str], narrower_mask: Iterable[bool] | None = None) -> np.ndarray:
    """Compute, for every pair of diseases, the fraction of their weighted ancestors that they have in common.

    Args:
        mesh_ids: The MeSH descriptor of each disease. A disease with an empty ID has similarity 0 to every disease,
            including itself.
        narrower_mask: True for each disease that is treated as a separate term, one level below its descriptor.

    Returns:
        The symmetric disease-by-disease similarity matrix.
    """
    mesh_ids = list(mesh_ids)
    if narrower_mask is None:
        narrower_mask = [False] * len(mesh_ids)
    column_index_by_term: dict[object, int] = {}
    row_indices = []
    column_indices = []
    weights = []
    for row_index, (mesh_id, is_narrower) in enumerate(zip(mesh_ids, narrower_mask, strict=True)):
        if not mesh_id:
            continue
        term_distances: list[tuple[object, int]] = list(compute_ancestor_distances(mesh_id).items())
        if is_narrower:
            # The row index is the key of the separate term, as it cannot collide with a MeSH term.
            term_distances = [(row_index, 0), *((term, distance + 1) for term, distance in term_distances)]
        for term, distance in term_distances:
            row_indices.append(row_index)
            column_indices.append(column_index_by_term.setdefault(term, len(column_index_by_term)))
            weights.append(ANCESTOR_DECAY**distance)
    shape = (len(mesh_ids), len(column_index_by_term))
    term_weights = sparse.csr_array((weights, (row_indices, column_indices)), shape, dtype=float)
    shared_weights = (term_weights @ term_weights.sign().T).toarray()
    total_weights = term_weights.sum(axis=1)
    return (shared_weights + shared_weights.T) * compute_reciprocal(total_weights + total_weights[:, None])

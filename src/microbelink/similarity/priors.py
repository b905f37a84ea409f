"""Similarities that do not depend on the associations, so that every training set can share them."""

import numpy as np

from microbelink.data.nodes import Nodes, cache_per_nodes
from microbelink.datasets.symptoms import load_symptom_profiles
from microbelink.similarity.functional import load_bundled_table
from microbelink.similarity.profiles import compute_cosine_similarity
from microbelink.similarity.semantic import compute_semantic_similarity


def _align_user_similarity(nodes: Nodes) -> np.ndarray | None:
    """Return the user's similarity in the order of `nodes` and with a unit diagonal, or None if there is none."""
    if nodes.user_similarity is None:
        return None
    aligned_table = nodes.user_similarity.reindex(index=nodes.names, columns=nodes.names, fill_value=0.0)
    similarity = aligned_table.to_numpy(copy=True)
    np.fill_diagonal(similarity, 1)
    return similarity


@cache_per_nodes
def compute_disease_prior(diseases: Nodes) -> np.ndarray:
    """Return the user's similarity of `diseases` if there is one, and otherwise their semantic similarity."""
    user_similarity = _align_user_similarity(diseases)
    if user_similarity is not None:
        return user_similarity
    return compute_semantic_similarity(diseases.ids, diseases.narrower_mask)


@cache_per_nodes
def compute_microbe_prior(microbes: Nodes) -> tuple[np.ndarray, np.ndarray]:
    """Compute the user's similarity of `microbes` if there is one, and otherwise their functional similarity.

    Most taxa have no genome, so only a submatrix is returned.

    Returns:
        The indices of the microbes that have a prior, and their similarity matrix with 0 instead of 1 on the diagonal.
    """
    similarity = _align_user_similarity(microbes)
    if similarity is None:
        table = load_bundled_table()
        microbe_indices = np.flatnonzero([int(taxid or 0) in table.content_index_by_taxid for taxid in microbes.ids])
        similarity = table.compute_similarity(microbes.ids[microbe_indices])
    else:
        microbe_indices = np.arange(len(microbes))
    np.fill_diagonal(similarity, 0)
    return microbe_indices, similarity


@cache_per_nodes
def compute_symptom_similarity(diseases: Nodes) -> np.ndarray:
    """Return the cosine similarity of the symptom profiles of `diseases`, with NaN where a disease has no profile."""
    return compute_cosine_similarity(load_symptom_profiles().reindex(diseases.ids).to_numpy())


def average_with_symptom_similarity(similarity: np.ndarray, diseases: Nodes) -> np.ndarray:
    """Return `similarity` averaged with the symptom similarity of `diseases` wherever the latter is defined."""
    symptom_similarity = compute_symptom_similarity(diseases)
    return np.where(np.isnan(symptom_similarity), similarity, (similarity + symptom_similarity) / 2)

"""The features that predict the direction in which a paper reports a microbe.

A mean direction is the number of increases minus decreases, divided by their total plus a pseudocount.
"""

import numpy as np

from microbelink.models.ensemble.features.base import FeatureRegistry
from microbelink.models.ensemble.literature_statistics import LiteratureQueries

_SITE_PSEUDOCOUNT = 3
_FAMILY_PSEUDOCOUNT = 5
_DISEASE_PSEUDOCOUNT = 1
_CONCORDANCE_PSEUDOCOUNT = 0.5

DIRECTION_FEATURES: FeatureRegistry[LiteratureQueries] = FeatureRegistry()


@DIRECTION_FEATURES.register_feature()
def compute_site_direction(queries: LiteratureQueries) -> np.ndarray:
    """Return each microbe's mean direction in all studies at sites similar to those of `queries`."""
    net_counts, total_counts = map(queries.mix_site_values, queries.literature.site_direction_counts)
    return net_counts / (total_counts + _SITE_PSEUDOCOUNT)


@DIRECTION_FEATURES.register_feature()
def compute_family_direction(queries: LiteratureQueries) -> np.ndarray:
    """Return the mean direction of each microbe's family in all studies at sites similar to those of `queries`."""
    families = queries.literature.taxonomic_relations.family_groups
    family_counts = map(families.compute_group_sums, queries.literature.site_direction_counts)
    net_counts, total_counts = map(queries.mix_site_values, family_counts)
    return net_counts / (total_counts + _FAMILY_PSEUDOCOUNT)


@DIRECTION_FEATURES.register_feature()
def compute_mesh_neighbor_direction(queries: LiteratureQueries) -> np.ndarray:
    """Return each microbe's mean direction in the studies of the MeSH neighbors of the diseases in `queries`."""
    signatures = queries.literature.signatures
    weights = queries.mesh_similarity[:, signatures.disease_indices] ** 2 * queries.signature_site_similarity
    net_counts = queries.select_microbes(weights @ signatures.direction_matrix)
    total_counts = queries.select_microbes(weights @ abs(signatures.direction_matrix))
    return net_counts / (total_counts + _DISEASE_PSEUDOCOUNT)


@DIRECTION_FEATURES.register_feature()
def compute_lineage_direction(queries: LiteratureQueries) -> np.ndarray:
    """Return the mean direction of each microbe's ancestors and descendants in the diseases of `queries`."""
    ancestors = queries.literature.taxonomic_relations.ancestors
    lineage_matrix = ancestors + ancestors.T
    degree_weights = queries.select_microbes(queries.literature.microbe_degrees + 1) ** -0.5
    net_counts, total_counts = (
        queries.select_microbes(counts @ lineage_matrix) * degree_weights
        for counts in queries.same_disease_direction_counts
    )
    return net_counts / (total_counts + _DISEASE_PSEUDOCOUNT)


@DIRECTION_FEATURES.register_feature()
def compute_concordant_study_direction(queries: LiteratureQueries) -> np.ndarray:
    """Return each microbe's mean direction in other diseases' studies, weighted by concordance with `queries`."""
    signs = queries.literature.signatures.direction_matrix
    net_counts, _ = queries.same_disease_direction_counts
    disease_signs = net_counts.sign()
    norm_products = np.sqrt(np.outer(abs(disease_signs).sum(axis=1) + 1, abs(signs).sum(axis=1) + 1))
    concordance = (disease_signs @ signs.T).toarray() / norm_products * queries.other_disease_mask
    total_weights = queries.select_microbes(abs(concordance) @ abs(signs))
    return queries.select_microbes(concordance @ signs) / (total_weights + _CONCORDANCE_PSEUDOCOUNT)


@DIRECTION_FEATURES.register_feature()
def compute_same_disease_direction(queries: LiteratureQueries) -> np.ndarray:
    """Return the smoothed log odds of an increase in the studies of the diseases in `queries`."""
    net_counts, total_counts = queries.same_disease_direction_counts
    # Counts in units of the pseudocount keep the logarithms sparse.
    scaled_increases = (total_counts + net_counts) / (2 * _DISEASE_PSEUDOCOUNT)
    scaled_decreases = (total_counts - net_counts) / (2 * _DISEASE_PSEUDOCOUNT)
    return queries.select_microbes(scaled_increases.log1p() - scaled_decreases.log1p())

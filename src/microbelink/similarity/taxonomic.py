"""The taxonomic relations between the microbes of a Dataset."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.nodes import Nodes, cache_per_nodes
from microbelink.ontology.taxonomy import RANKS


class TaxonGroups:
    """A partition of the microbes into groups with equal `labels`.

    Attributes:
        group_indices: The group of each microbe.
        membership: The indicator matrix of microbes by groups.
    """

    def __init__(self, labels: np.ndarray) -> None:
        self.group_indices = np.unique(labels, return_inverse=True)[1]
        microbe_count = len(labels)
        self.membership = sparse.csr_array((np.ones(microbe_count), (np.arange(microbe_count), self.group_indices)))

    @classmethod
    def from_taxids(cls, taxids: np.ndarray) -> "TaxonGroups":
        """Return the partition by equal `taxids`. A microbe whose taxid is 0 forms a singleton group."""
        singleton_labels = -1 - np.arange(len(taxids))
        return cls(np.where(taxids > 0, taxids, singleton_labels))

    def compute_group_sums(self, values: np.ndarray) -> np.ndarray:
        """Return, for each microbe along the last axis of `values`, the sum over its group."""
        return (values @ self.membership).take(self.group_indices, axis=-1)


@dataclass(frozen=True)
class TaxonomicRelations:
    """The ancestors, ranks and taxonomic groups of a set of microbes.

    Attributes:
        ancestors: A microbe-by-microbe matrix that is 1 where the column is an ancestor of the row. Domains, the
            highest rank, are excluded.
        parents: `ancestors` restricted to the nearest ancestor in each row.
        rank_indices: The index of each microbe's rank in `RANKS`, or `len(RANKS)` for any other rank.
        sibling_groups: The partition by the lowest ancestor in the lineage.
        family_groups: The partition by family.
        rank_groups: The partition by rank.
    """

    ancestors: sparse.csr_array
    parents: sparse.csr_array
    rank_indices: np.ndarray
    sibling_groups: TaxonGroups
    family_groups: TaxonGroups
    rank_groups: TaxonGroups


def _build_adjacency_matrix(row_indices: np.ndarray, column_indices: np.ndarray, node_count: int) -> sparse.csr_array:
    """Return the square matrix of `node_count` nodes that is 1 at (`row_indices`, `column_indices`)."""
    return sparse.csr_array((np.ones(len(row_indices)), (row_indices, column_indices)), (node_count, node_count))


@cache_per_nodes
def compute_taxonomic_relations(microbes: Nodes) -> TaxonomicRelations:
    """Return the taxonomic relations between `microbes`, from their lineages."""
    microbe_count = len(microbes)
    taxids = microbes.taxids.to_numpy(int, na_value=-1)
    # A microbe is not its own ancestor, and the first column of a lineage is the domain.
    ancestor_taxids = np.where(microbes.lineages == taxids[:, None], 0, microbes.lineages)[:, 1:]
    unique_taxids, first_indices = np.unique(taxids, return_index=True)
    unique_taxid_indices = pd.Index(unique_taxids).get_indexer(ancestor_taxids.ravel()).reshape(ancestor_taxids.shape)
    descendant_indices, depths = (unique_taxid_indices >= 0).nonzero()
    ancestor_indices = first_indices[unique_taxid_indices[descendant_indices, depths]]
    # A microbe's ancestors are ordered by depth, so the last one is its parent.
    parent_mask = np.diff(descendant_indices, append=-1) != 0

    lowest_depths = ancestor_taxids.shape[1] - 1 - (ancestor_taxids[:, ::-1] > 0).argmax(axis=1)
    lowest_ancestor_taxids = ancestor_taxids[np.arange(microbe_count), lowest_depths]
    rank_indices = np.array([RANKS.index(rank) if rank in RANKS else len(RANKS) for rank in microbes.ranks])
    return TaxonomicRelations(
        ancestors=_build_adjacency_matrix(descendant_indices, ancestor_indices, microbe_count),
        parents=_build_adjacency_matrix(descendant_indices[parent_mask], ancestor_indices[parent_mask], microbe_count),
        rank_indices=rank_indices,
        sibling_groups=TaxonGroups.from_taxids(lowest_ancestor_taxids),
        family_groups=TaxonGroups.from_taxids(microbes.lineages[:, RANKS.index("family")]),
        rank_groups=TaxonGroups(rank_indices),
    )

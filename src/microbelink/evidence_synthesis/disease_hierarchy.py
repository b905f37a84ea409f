"""The hierarchies over which evidence is pooled: diseases with their subtypes, and genera with their species."""

import numpy as np
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.data.disease_tree import build_depth_matrix
from microbelink.data.nodes import Nodes, cache_per_nodes
from microbelink.ontology.taxonomy import RANKS
from microbelink.utils.memoization import cache_per_instance


@cache_per_nodes
def _build_pooled_subtype_matrix(diseases: Nodes) -> sparse.csr_array:
    return sparse.csr_array(build_depth_matrix(diseases).sign(), dtype=float)


def build_subtype_matrix(data: Dataset, diseases: Nodes | None = None) -> sparse.csr_array:
    """Return a square matrix with 1 where the column is the row's disease or one of its subtypes. Do not mutate it.

    Args:
        data: The Dataset. If it does not pool subtypes, the result is the identity matrix.
        diseases: The nodes that index the matrix. The default is `data.diseases`.
    """
    if diseases is None:
        diseases = data.diseases
    if not data.pools_subtypes:
        return sparse.eye_array(len(diseases), format="csr")
    return _build_pooled_subtype_matrix(diseases)


def find_subtype_rows(data: Dataset, row: int) -> list[int]:
    """Return the rows of `data` that are subtypes of the disease at `row` and have a finding."""
    disease_degrees, _ = data.network.degrees
    included_rows = build_subtype_matrix(data)[[row]].indices.tolist()
    return [subtype_row for subtype_row in included_rows if subtype_row != row and disease_degrees[subtype_row]]


def find_broader_rows(data: Dataset, row: int) -> list[int]:
    """Return the rows of `data` that include the disease at `row` and have a direct finding, nearest first."""
    if not data.pools_subtypes:
        return []
    disease_degrees, _ = data.network.degrees
    depth_matrix = build_depth_matrix(data.diseases)
    column_slice = slice(depth_matrix.indptr[row], depth_matrix.indptr[row + 1])
    depths = depth_matrix.data[column_slice].tolist()
    broader_rows = depth_matrix.indices[column_slice].tolist()
    return [
        broader_row
        for depth, broader_row in sorted(zip(depths, broader_rows, strict=True))
        if depth > 1 and disease_degrees[broader_row]
    ]


@cache_per_nodes
def build_genus_matrix(microbes: Nodes) -> sparse.csr_array:
    """Return a square matrix over `microbes` with 1 where the column is the genus of a row of lower rank."""
    taxids = microbes.taxids.to_numpy(int, na_value=-1)
    genus_taxids = microbes.lineages[:, RANKS.index("genus")]
    index_by_taxid = {taxid: index for index, taxid in enumerate(taxids.tolist())}
    genus_indices = np.array([index_by_taxid.get(taxid, -1) for taxid in genus_taxids.tolist()], int)
    rows = np.flatnonzero((genus_taxids != taxids) & (genus_indices >= 0))
    coordinates = (rows, genus_indices[rows])
    return sparse.csr_array((np.ones(len(rows)), coordinates), (len(microbes), len(microbes)))


@cache_per_instance
def compute_known_pair_mask(data: Dataset) -> sparse.csr_array:
    """Return a mask of the pairs of `data` that a paper reports.

    If `data` pools subtypes, a report also counts for the broader diseases, and that of a species for its genus.
    """
    link_counts = build_subtype_matrix(data) @ data.network.sparse_matrix
    if data.pools_subtypes:
        link_counts = link_counts + link_counts @ build_genus_matrix(data.microbes)
    return link_counts > 0

"""The bipartite network of the diseases and microbes that findings link."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class AssociationNetwork:
    """A network with one edge per finding. Several findings may link the same pair.

    Every index here refers to the network's nodes, `Dataset.diseases` and `Dataset.microbes`, and not to the tables.

    Attributes:
        shape: The number of diseases and the number of microbes.
        disease_indices: The row of each finding's disease.
        microbe_indices: The column of each finding's microbe.
    """

    shape: tuple[int, int]
    disease_indices: np.ndarray
    microbe_indices: np.ndarray

    @cached_property
    def cell_indices(self) -> np.ndarray:
        """The index of each finding in the flattened matrix."""
        return np.ravel_multi_index((self.disease_indices, self.microbe_indices), self.shape)

    @cached_property
    def linked_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the columns of the distinct linked pairs, in row-major order."""
        cell_indices = np.sort(self.cell_indices)
        first_mask = np.ones(len(cell_indices), bool)
        first_mask[1:] = cell_indices[1:] != cell_indices[:-1]
        rows, columns = np.unravel_index(cell_indices[first_mask], self.shape)
        return rows, columns

    @cached_property
    def matrix(self) -> np.ndarray:
        """The read-only adjacency matrix of 0 and 1. A disease's row excludes the findings of its subtypes."""
        matrix = np.zeros(self.shape)
        matrix[self.disease_indices, self.microbe_indices] = 1
        matrix.flags.writeable = False
        return matrix

    @cached_property
    def sparse_matrix(self) -> sparse.csr_array:
        """The adjacency matrix in CSR format."""
        row_pointers = np.append(0, np.cumsum(self.degrees[0]))
        values = np.ones(row_pointers[-1])
        return sparse.csr_array((values, self.linked_pairs[1], row_pointers), self.shape)

    @cached_property
    def unlinked_mask(self) -> np.ndarray:
        """A read-only mask of the pairs that no finding links."""
        mask = self.matrix == 0
        mask.flags.writeable = False
        return mask

    @cached_property
    def degrees(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of distinct links of each disease, and of each microbe."""
        rows, columns = self.linked_pairs
        disease_degrees = np.bincount(rows, minlength=self.shape[0])
        microbe_degrees = np.bincount(columns, minlength=self.shape[1])
        return disease_degrees, microbe_degrees

    def select_edges(self, finding_mask: np.ndarray) -> "AssociationNetwork":
        """Return the network of the findings in `finding_mask`, over the same nodes."""
        return AssociationNetwork(self.shape, self.disease_indices[finding_mask], self.microbe_indices[finding_mask])

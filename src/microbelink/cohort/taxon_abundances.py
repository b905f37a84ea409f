"""The relative abundances of a cohort's taxa, computed in batches so that no copy of the whole table is held."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from microbelink.cohort.table import Cohort
from microbelink.stats.sparse_batches import split_by_size

_BATCH_VALUE_COUNT = 1_000_000


@dataclass(frozen=True)
class TaxonAbundances:
    """An iterable of matrices with a row per unit, whose columns together are the taxa at `taxon_indices`.

    Attributes:
        cohort: The samples.
        taxon_indices: The indices of the taxa in `cohort`.
        averaging_matrix: The matrix of units by samples, or None if each sample is a unit.
    """

    cohort: Cohort
    taxon_indices: np.ndarray
    averaging_matrix: sparse.csr_array | None = None

    def __iter__(self) -> Iterator[sparse.csc_array]:
        membership = sparse.csc_array(self.cohort.membership)[:, self.taxon_indices]
        value_counts = self.cohort.feature_sample_counts @ membership
        for taxon_slice in split_by_size(value_counts, _BATCH_VALUE_COUNT):
            yield self._sum_features(membership[:, taxon_slice])

    def _sum_features(self, membership: sparse.csc_array) -> sparse.csc_array:
        """Return the abundances of the taxa in the columns of `membership`, which has a row per feature."""
        feature_indices = np.unique(membership.indices)
        abundances = self.cohort.compute_relative_abundances(feature_indices)
        if self.averaging_matrix is not None:
            abundances = self.averaging_matrix.tocsc() @ abundances
        return abundances @ membership[feature_indices]

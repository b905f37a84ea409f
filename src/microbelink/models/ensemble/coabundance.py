"""Propagation of evidence between taxa whose abundances vary together in the training cohorts."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.datasets.correlations import load_cohort_correlations

_EIGENVALUE_PENALTY = 6.0
"""The ridge penalty of a projection. It shrinks the components that explain little of a cohort's variance."""
_REFERENCE_SUBJECT_COUNT = 100
_PRIOR_WEIGHT = 0.5


class _CohortProjection(NamedTuple):
    """One cohort's ridge projection, which is `basis @ basis.T` on the taxa at `taxon_indices`."""

    cohort_index: int
    taxon_indices: np.ndarray
    basis: np.ndarray


@cache
def _get_projection_basis(cohort_name: str) -> np.ndarray:
    """Return the basis of the ridge projection of the public cohort `cohort_name`, with a row per tested taxon."""
    loadings = load_cohort_correlations()[cohort_name].loadings
    return loadings / np.sqrt((loadings**2).sum(axis=0) + _EIGENVALUE_PENALTY)


def _build_diagonal_matrix(projections: Sequence[_CohortProjection], shape: tuple[int, int]) -> sparse.csr_array:
    """Return the diagonals of `projections` as a matrix of taxa by cohorts, with `shape`."""
    if not projections:
        return sparse.csr_array(shape, dtype=np.float32)
    cohort_indices, taxon_indices, bases = zip(*projections, strict=True)
    coordinates = (np.concatenate(taxon_indices), np.repeat(cohort_indices, [len(basis) for basis in bases]))
    stacked_bases = np.vstack(bases)
    return sparse.csr_array((np.einsum("ij,ij->i", stacked_bases, stacked_bases), coordinates), shape)


class CoabundanceModel:
    """The projections onto the leading principal components of each public cohort's abundances.

    A disease shifts a community mostly along the axes on which it already varies between subjects. A taxon's change is
    therefore predictable from the changes of the taxa that share those axes.

    Args:
        cohort_names: The name of each training cohort, or "" if it is not a public one.
        subject_counts: The number of subjects of each cohort.
        taxids: The taxid of each column of the values to propagate.
    """

    def __init__(self, cohort_names: Sequence[str], subject_counts: np.ndarray, taxids: np.ndarray) -> None:
        correlations_by_name = load_cohort_correlations() if any(cohort_names) else {}
        self._cohort_weights = np.sqrt(subject_counts / _REFERENCE_SUBJECT_COUNT)
        self._projections = []
        first_indices = np.flatnonzero(~pd.Index(taxids).duplicated())
        distinct_taxids = pd.Index(taxids[first_indices])
        for cohort_index, cohort_name in enumerate(cohort_names):
            if cohort_name in correlations_by_name:
                indices = distinct_taxids.get_indexer(correlations_by_name[cohort_name].taxids.astype(taxids.dtype))
                basis = _get_projection_basis(cohort_name)[indices >= 0]
                self._projections.append(_CohortProjection(cohort_index, first_indices[indices[indices >= 0]], basis))
        self._diagonals = _build_diagonal_matrix(self._projections, (len(taxids), len(cohort_names)))

    def propagate_values(self, values: np.ndarray, cohort_weights: np.ndarray) -> np.ndarray:
        """Return the value that the other taxa imply for each taxon, averaged over the cohorts that tested it.

        Args:
            values: A matrix of queries by taxa.
            cohort_weights: A matrix of queries by cohorts.
        """
        # Taxa are rows here, so that each cohort's selection copies contiguous memory.
        taxon_values = np.ascontiguousarray(values.T, np.float32)
        weights = np.ascontiguousarray((cohort_weights * self._cohort_weights).T, np.float32)
        # Each taxon's own term is removed.
        totals = -(self._diagonals @ weights) * taxon_values
        for cohort_index, taxon_indices, basis in self._projections:
            totals[taxon_indices] += basis @ (weights[cohort_index] * (basis.T @ taxon_values[taxon_indices]))
        return (totals / (self._diagonals.sign() @ weights + _PRIOR_WEIGHT)).T

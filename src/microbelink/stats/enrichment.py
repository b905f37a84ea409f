"""Tests of sets of taxa, against statistics that were recomputed under a null hypothesis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from microbelink.stats.permutation import compute_max_t_p_values, compute_permutation_p_values
from microbelink.utils.threads import split_row_blocks

_MAX_BLOCK_CELLS = 2_000_000
_MIN_STANDARD_DEVIATION = 1e-6
# Chosen on random sets of common taxa, in the projects whose id has an even checksum.
_MAX_STRATUM_COUNT = 5
_MIN_STRATUM_SIZE = 10


class SetTestResult(NamedTuple):
    """The P value of each set: unadjusted, and adjusted for the family-wise error over the sets."""

    p_values: np.ndarray
    adjusted_p_values: np.ndarray


class TaxonSets(NamedTuple):
    """Sets of taxa. Both matrices have a row per taxon.

    Attributes:
        members: A column per set, with 1 for its members.
        background_mask: The taxa whose membership is known: a column per set, or one column for all sets.
    """

    members: sparse.csc_array
    background_mask: np.ndarray

    @property
    def member_counts(self) -> np.ndarray:
        """The number of members of each set."""
        return np.diff(self.members.indptr)

    @property
    def other_counts(self) -> np.ndarray:
        """The number of taxa in each set's background that are not its members."""
        return self.background_mask.sum(axis=0) - self.member_counts

    def select_sets(self, set_mask: np.ndarray) -> "TaxonSets":
        """Return the sets in `set_mask`."""
        is_shared = self.background_mask.shape[1] == 1
        background_mask = self.background_mask if is_shared else self.background_mask[:, set_mask]
        return TaxonSets(self.members[:, np.flatnonzero(set_mask)], background_mask)

    def select_taxa(self, taxon_indices: np.ndarray) -> "TaxonSets":
        """Return the sets over the taxa at `taxon_indices`."""
        return TaxonSets(self.members[taxon_indices], self.background_mask[taxon_indices])


def compute_set_sums(values: np.ndarray, members: sparse.csc_array) -> np.ndarray:
    """Return the sum of each row of `values` over the taxa in each column of `members`, in double precision."""
    # SciPy makes a transposed copy of the dense operand, so it gets one block at a time.
    return np.vstack([values[rows] @ members for rows in split_row_blocks(values.shape, _MAX_BLOCK_CELLS)])


def _compute_member_and_background_sums(z: np.ndarray, sets: TaxonSets) -> list[np.ndarray]:
    """Return the sums of each row of `z` over the members of `sets`, and over each column of their backgrounds."""
    columns = sparse.hstack([sets.members, sparse.csc_array(sets.background_mask)], "csc", float)
    return np.hsplit(compute_set_sums(z, columns), [sets.members.shape[1]])


def _convert_sums_to_means(
    member_sums: np.ndarray, background_sums: np.ndarray, sets: TaxonSets
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of the members of `sets` and of the other taxa, from `member_sums` and `background_sums`."""
    other_sums = background_sums - member_sums
    return member_sums / np.maximum(sets.member_counts, 1), other_sums / np.maximum(sets.other_counts, 1)


def compute_set_means(z: np.ndarray, sets: TaxonSets) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of each row of `z` over the members of each of `sets`, and over its background's other taxa."""
    member_sums, background_sums = _compute_member_and_background_sums(z, sets)
    return _convert_sums_to_means(member_sums, background_sums, sets)


def stratify_taxa(ranks: np.ndarray, prevalences: np.ndarray) -> np.ndarray:
    """Return a stratum index per taxon, shared by taxa with equal `ranks` and in the same quantile of `prevalences`."""
    strata = np.zeros(len(ranks), int)
    for rank in np.unique(ranks):
        rank_mask = ranks == rank
        stratum_count = np.clip(rank_mask.sum() // _MIN_STRATUM_SIZE, 1, _MAX_STRATUM_COUNT)
        boundaries = np.quantile(prevalences[rank_mask], np.arange(1, stratum_count) / stratum_count)
        strata[rank_mask] = strata.max() + 1 + np.searchsorted(boundaries, prevalences[rank_mask])
    return strata


def _compute_permuted_member_sums(
    z: np.ndarray, sets: TaxonSets, strata: np.ndarray, permutation_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the sums of `z` over the members of `sets`, with a row for each of `permutation_count` permutations.

    `rng` permutes the taxa of a set's background within their `strata`. Sets with equal backgrounds share permutations.
    """
    set_count = sets.members.shape[1]
    sums = np.zeros((permutation_count, set_count))
    packed_masks = np.packbits(sets.background_mask, axis=0)
    _, first_indices, background_indices = np.unique(packed_masks, axis=1, return_index=True, return_inverse=True)
    for background_index, first_index in enumerate(first_indices):
        set_indices = np.flatnonzero(np.broadcast_to(background_indices.ravel() == background_index, set_count))
        members = sets.members[:, set_indices]
        taxon_indices = np.flatnonzero(sets.background_mask[:, first_index])
        for stratum in np.unique(strata[taxon_indices]):
            stratum_indices = taxon_indices[strata[taxon_indices] == stratum]
            stratum_members = members[stratum_indices]
            tiled_z = np.broadcast_to(z[stratum_indices], (permutation_count, len(stratum_indices)))
            for rows in split_row_blocks(tiled_z.shape, _MAX_BLOCK_CELLS):
                sums[rows, set_indices] += rng.permuted(tiled_z[rows], axis=1) @ stratum_members
    return sums


def compute_set_statistics(
    z: np.ndarray, null_z: np.ndarray, sets: TaxonSets, strata: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return three standardized statistics of each set for `run_set_tests`, each with the observed value first.

    The first is the members' mean, which shows that they changed. The second is its difference from the mean of the
    other taxa. Both use `null_z`, which preserves the correlation between taxa. The third is that difference with the
    observed scores permuted within `strata`, without which random sets are significant if effects are large.

    Args:
        z: The z score of each taxon in the study.
        null_z: The z scores in each null signature (rows).
        sets: The sets, whose members are compared with the other taxa of their backgrounds.
        strata: The stratum of each taxon. Common taxa have larger scores than rare ones, and often a shared direction.
        rng: The generator of the permutations of taxa.
    """
    member_sums, background_sums = _compute_member_and_background_sums(z[None], sets)
    observed_means, observed_other_means = _convert_sums_to_means(member_sums, background_sums, sets)
    observed_differences = observed_means - observed_other_means
    null_means, null_other_means = compute_set_means(null_z, sets)
    # A permutation does not change a background's sum.
    permuted_sums = _compute_permuted_member_sums(z, sets, strata, len(null_z), rng)
    permuted_means, permuted_other_means = _convert_sums_to_means(permuted_sums, background_sums, sets)
    statistics = (
        np.vstack([observed_means, null_means]),
        np.vstack([observed_differences, null_means - null_other_means]),
        np.vstack([observed_differences, permuted_means - permuted_other_means]),
    )
    return [statistic / np.maximum(statistic.std(axis=0), _MIN_STANDARD_DEVIATION) for statistic in statistics]


def run_set_tests(statistics: Sequence[np.ndarray], signs: np.ndarray) -> SetTestResult:
    """Test whether every one of `statistics` deviates from its null mean, in the direction of each set's sign.

    Each statistic has a two-sided test, and a set's P value is the largest of them (an intersection-union test).

    Args:
        statistics: Matrices with a column per set. The first row is observed, and the others are null.
        signs: The direction to report for each set: 1 or -1. A set that deviates in the other direction gets P = 1.
    """
    p_values = np.zeros(len(signs))
    adjusted_p_values = np.zeros(len(signs))
    for statistic in statistics:
        deviations = statistic - statistic.mean(axis=0)
        observed = np.maximum(deviations[0] * signs, 0)
        null = np.abs(deviations[1:])
        p_values = np.maximum(p_values, compute_permutation_p_values(observed, null))
        adjusted_p_values = np.maximum(adjusted_p_values, compute_max_t_p_values(observed, null))
    return SetTestResult(p_values, adjusted_p_values)

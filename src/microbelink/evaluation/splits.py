"""The splits that hold out findings. Each defines a training set and the pairs that a model is evaluated on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evaluation.fold_input import FoldInput
from microbelink.evidence_synthesis.cohorts import compute_subject_group_ids
from microbelink.evidence_synthesis.disease_hierarchy import compute_known_pair_mask
from microbelink.utils.errors import InputError

DEFAULT_FOLD_COUNT = 5
_MAX_PAIRS_FOR_SINGLE_NODE_FOLDS = 50_000
"""By default, a network with more possible pairs than this holds out its nodes in groups."""
_NODE_GROUP_COUNT = 10


class Fold(NamedTuple):
    """The input of one fold, with its test labels."""

    fold_input: FoldInput
    negative_mask: np.ndarray
    """A mask, queries by microbes, of the pairs that the held-out pairs are ranked against."""
    target_indices: tuple[np.ndarray, np.ndarray]
    """The query index and the microbe index of each held-out pair, sorted by query."""

    @property
    def training(self) -> Dataset:
        """The training set."""
        return self.fold_input.training

    @property
    def evaluated_mask(self) -> np.ndarray:
        """A mask, queries by microbes, of the pairs whose scores are evaluated."""
        mask = self.negative_mask.copy()
        mask[self.target_indices] = True
        return mask


class Split(Protocol):
    """A partition of the findings into a training set and a test set."""

    @property
    def repeat(self) -> int:
        """The index of the cross-validation repeat that the split belongs to."""

    def build_fold(self, data: Dataset) -> Fold:
        """Return the fold that this split defines on `data`."""

    def count_targets(self, data: Dataset) -> int:
        """Return the number of held-out pairs that this split's fold of `data` evaluates."""


@dataclass(frozen=True)
class PairSplit:
    """A split that holds out every finding of some pairs. The negatives are the pairs unlinked in the full data."""

    held_out_cells: np.ndarray
    """The indices of the held-out pairs in the flattened matrix."""
    repeat: int = 0

    def build_fold(self, data: Dataset) -> Fold:
        """Return the fold of `data` that has one query per disease."""
        held_out_mask = np.zeros(data.network.unlinked_mask.size, bool)
        held_out_mask[self.held_out_cells] = True
        training_mask = ~held_out_mask[data.network.cell_indices]
        # Subtypes are not pooled, because a subtype often shares the paper of a held-out pair.
        training = data.without_subtype_pooling().select_findings(training_mask)
        disease_count = data.shape[0]
        fold_input = FoldInput(training, training, np.arange(disease_count), np.full(disease_count, "", object))
        rows, columns = np.unravel_index(self.held_out_cells, data.shape)
        return Fold(fold_input, data.network.unlinked_mask, (rows, columns))

    def count_targets(self, data: Dataset) -> int:
        """Return the number of held-out pairs, which does not depend on `data`."""
        return len(self.held_out_cells)


def _build_study_fold(data: Dataset, training_mask: np.ndarray, test_mask: np.ndarray) -> Fold:
    """Return the fold whose targets are the links that the findings in `test_mask` add to those in `training_mask`.

    There is one query per disease and site of the test findings. Taxa without a training finding are excluded. Both
    masks index the findings of `data`.
    """
    disease_indices = data.network.disease_indices
    microbe_indices = data.network.microbe_indices
    training_disease_mask = np.bincount(disease_indices[training_mask], minlength=data.shape[0]) > 0
    training_microbe_mask = np.bincount(microbe_indices[training_mask], minlength=data.shape[1]) > 0
    training = data.select_findings(training_mask).select_nodes(training_disease_mask, training_microbe_mask)
    test_mask = test_mask & training_microbe_mask[microbe_indices]

    training_disease_indices = np.flatnonzero(training_disease_mask)
    new_disease_indices = np.setdiff1d(disease_indices[test_mask], training_disease_indices)
    network = training.with_nodes([data.diseases.entries[index] for index in new_disease_indices])
    network_diseases = pd.Index(np.append(training_disease_indices, new_disease_indices))
    test_row_indices = network_diseases.get_indexer(disease_indices[test_mask])
    test_column_indices = np.cumsum(training_microbe_mask)[microbe_indices[test_mask]] - 1

    site_codes, site_names = pd.factorize(data.findings.get_text_column("site"), sort=True)
    key_shape = (data.shape[0], len(site_names))
    test_keys = np.ravel_multi_index((test_row_indices, site_codes[test_mask]), key_shape)
    query_keys, test_query_indices = np.unique(test_keys, return_inverse=True)
    query_row_indices, query_site_codes = np.unravel_index(query_keys, key_shape)

    reported_mask = np.zeros((len(query_keys), training.shape[1]), bool)
    reported_mask[test_query_indices, test_column_indices] = True
    unknown_mask = ~compute_known_pair_mask(network)[query_row_indices].toarray()
    target_query_indices, target_microbe_indices = (unknown_mask & reported_mask).nonzero()
    fold_input = FoldInput(training, network, query_row_indices, site_names[query_site_codes])
    return Fold(fold_input, unknown_mask & ~reported_mask, (target_query_indices, target_microbe_indices))


@dataclass(frozen=True)
class TimeSplit:
    """A split that trains on the studies up to the year `cutoff`. Undated studies are in neither set."""

    cutoff: int
    repeat: int = 0

    def build_fold(self, data: Dataset) -> Fold:
        """Return the fold of `data` whose targets are the new links of the later studies."""
        years = data.findings.years
        return _build_study_fold(data, years <= self.cutoff, years > self.cutoff)

    def count_targets(self, data: Dataset) -> int:
        """Return the number of new links of the later studies in `data`."""
        return len(self.build_fold(data).target_indices[0])


@dataclass(frozen=True)
class StudySplit:
    """A split that holds out every finding of some studies."""

    held_out_study_indices: np.ndarray
    """Indices into the table of studies."""
    repeat: int = 0

    def build_fold(self, data: Dataset) -> Fold:
        """Return the fold of `data` whose targets are the new links of the held-out studies."""
        test_mask = np.isin(data.findings.study_indices, self.held_out_study_indices)
        return _build_study_fold(data, ~test_mask, test_mask)

    def count_targets(self, data: Dataset) -> int:
        """Return the number of new links of the held-out studies in `data`."""
        return len(self.build_fold(data).target_indices[0])


def build_time_splits(data: Dataset, cutoff: int) -> list[Split]:
    """Return the single split of `data` at the year `cutoff`, and raise InputError if it has nothing to evaluate."""
    years = data.findings.years[~np.isnan(data.findings.years)]
    if not len(years):
        raise InputError("`protocol='time'` needs findings with years, and `data` has none.")
    if not years.min() <= cutoff < years.max():
        raise InputError(
            f"`cutoff={cutoff}` must leave studies in both the training set and the test set. Their years range from "
            f"{years.min():.0f} to {years.max():.0f}."
        )
    split = TimeSplit(cutoff)
    if not split.count_targets(data):
        raise InputError(
            f"No study after {cutoff} reports a new link to a taxon of the earlier studies. Change `cutoff`."
        )
    return [split]


def _partition_indices_by_group(
    element_indices: np.ndarray, group_indices: np.ndarray, fold_count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return `element_indices` partitioned at random into at most `fold_count` folds, without splitting a group.

    `group_indices` count from 0. The groups are shuffled with `rng`.
    """
    group_count = int(group_indices.max()) + 1
    if fold_count >= group_count:
        group_fold_indices = np.arange(group_count)
    else:
        group_fold_indices = rng.permutation(group_count) % fold_count
    fold_indices = group_fold_indices[group_indices]
    fold_boundaries = np.cumsum(np.bincount(fold_indices))[:-1]
    return np.split(element_indices[np.argsort(fold_indices, kind="stable")], fold_boundaries)


def generate_study_splits(data: Dataset, fold_count: int | None, repeat_count: int, seed: int) -> Iterator[Split]:
    """Yield `repeat_count` random partitions of the studies in `data`, each as `fold_count` splits.

    Studies that share subjects are held out together. A split without a new link to predict is skipped. `seed`
    initializes the random number generator.
    """
    studies = data.tables.studies
    study_indices = np.unique(data.findings.study_indices)
    # Sorting by ID makes the folds independent of the order of a file's rows.
    study_indices = study_indices[np.argsort(studies.id[study_indices])]
    group_indices, _ = pd.factorize(compute_subject_group_ids(studies)[study_indices])
    if not data.findings.named_study_mask.any() or group_indices.max() == 0:
        return
    rng = np.random.default_rng(seed)
    for repeat in range(repeat_count):
        for held_out_indices in _partition_indices_by_group(
            study_indices, group_indices, fold_count or DEFAULT_FOLD_COUNT, rng
        ):
            split = StudySplit(held_out_indices, repeat)
            if split.count_targets(data):
                yield split


def build_pair_splits(
    data: Dataset, protocol: str, fold_count: int | None, repeat_count: int, seed: int
) -> list[Split]:
    """Partition the linked pairs into folds.

    Args:
        data: The full data.
        protocol: One of "loocv", "kfold", "new-disease" and "new-microbe". The last two never split a node's pairs.
        fold_count: The number of folds, or None for the protocol's default.
        repeat_count: The number of partitions.
        seed: The seed of the partitions.

    Returns:
        One split per fold and repeat.
    """
    disease_indices, microbe_indices = data.network.linked_pairs
    cell_indices = np.ravel_multi_index((disease_indices, microbe_indices), data.shape)
    group_keys = {"new-disease": disease_indices, "new-microbe": microbe_indices}.get(protocol, cell_indices)
    _, group_indices = np.unique(group_keys, return_inverse=True)
    possible_pair_count = data.network.unlinked_mask.size
    if group_indices.max() == 0 or len(cell_indices) == possible_pair_count:
        raise InputError(
            f"This data is too small for `protocol={protocol!r}`, which needs training pairs, held-out pairs and "
            "unlinked pairs."
        )
    if fold_count is None:
        if protocol == "kfold":
            fold_count = DEFAULT_FOLD_COUNT
        elif protocol != "loocv" and possible_pair_count > _MAX_PAIRS_FOR_SINGLE_NODE_FOLDS:
            fold_count = _NODE_GROUP_COUNT
        else:
            fold_count = len(cell_indices)
    rng = np.random.default_rng(seed)
    return [
        PairSplit(held_out_cells, repeat)
        for repeat in range(repeat_count)
        for held_out_cells in _partition_indices_by_group(cell_indices, group_indices, fold_count, rng)
    ]

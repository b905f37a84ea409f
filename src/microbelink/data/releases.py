"""Reloading of data as an earlier release merged it, which the splits that it wrote are defined on."""

from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from microbelink.data.assembly import DatasetInputs, assemble_dataset
from microbelink.data.dataset import Dataset
from microbelink.data.deduplication import DeduplicationResult
from microbelink.data.duplicates import release_0_2
from microbelink.data.node_resolution import DatasetPart
from microbelink.data.user_similarity import SIMILARITY_VERSIONS

_INPUTS_BY_DATASET: WeakKeyDictionary[Dataset, DatasetInputs] = WeakKeyDictionary()
"""The inputs of each loaded Dataset. They are not one of its fields, because a training set must not inherit them."""


class Release(NamedTuple):
    """An earlier release, which had other versions of the sources and another rule for duplicates.

    Attributes:
        renamed_sources: The current names of its built-in sources that have changed since.
    """

    renamed_sources: Mapping[str, str]


def register_inputs(data: Dataset, inputs: DatasetInputs) -> None:
    """Record that `data` was assembled from `inputs`, for `reload_for_release`."""
    _INPUTS_BY_DATASET[data] = inputs


def _merge_duplicates_0_2(part: DatasetPart, checked_contrast_count: int) -> DeduplicationResult:
    """Merge the studies of `part` as version 0.2 did, which compared all, whatever `checked_contrast_count` is."""
    return DeduplicationResult(part._replace(tables=release_0_2.merge_duplicate_studies(part.tables)), [])


def reload_for_release(data: Dataset, release: Release) -> Dataset:
    """Return `data` as `release` would have loaded its inputs, or `data` itself if `load` did not return it."""
    inputs = _INPUTS_BY_DATASET.get(data)
    if inputs is None:
        return data
    release_inputs = inputs._replace(
        builtin_names=[release.renamed_sources.get(source_name, source_name) for source_name in inputs.builtin_names],
        datasets=[reload_for_release(dataset, release) for dataset in inputs.datasets],
    )
    release_data = assemble_dataset(release_inputs, _merge_duplicates_0_2, log_excluded_rows=False)
    similarity_sources = [
        source for source in data.import_log.sources if source.get("version") in SIMILARITY_VERSIONS.values()
    ]
    release_data.import_log.sources.extend(
        source for source in similarity_sources if source not in release_data.import_log.sources
    )
    return release_data.with_similarities([data])

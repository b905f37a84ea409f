"""The rows and columns of the network: the attributes of each disease and microbe, apart from its links."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from microbelink.ontology.taxonomy import RANKS
from microbelink.utils.memoization import cache_per_instance

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Nodes:
    """A list of diseases or of microbes. Training sets share one instance, so derived values are computed once.

    Attributes:
        entries: The attributes of each node, such as its "name" and "id".
        user_similarity: A user-supplied similarity matrix, labeled by node name, or None.
    """

    entries: Sequence[Mapping[str, Any]]
    user_similarity: pd.DataFrame | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.entries)

    def _get_column(self, key: str) -> np.ndarray:
        """Return the value of `key` in each entry, or "" where it is absent."""
        return np.array([entry.get(key, "") for entry in self.entries], dtype=object)

    @cached_property
    def names(self) -> np.ndarray:
        """The name of each node."""
        return self._get_column("name")

    @cached_property
    def ids(self) -> np.ndarray:
        """The MeSH id or NCBI taxid of each node as a string, or "" if its name did not resolve."""
        return self._get_column("id")

    @cached_property
    def narrower_mask(self) -> np.ndarray:
        """A mask of the diseases that are narrower than their MeSH descriptor."""
        return self._get_column("narrower").astype(bool)

    @cached_property
    def ranks(self) -> np.ndarray:
        """The taxonomic rank of each microbe, or ""."""
        return self._get_column("rank")

    @cached_property
    def taxids(self) -> pd.api.extensions.ExtensionArray:
        """The taxid of each microbe, as a nullable integer."""
        return pd.array([int(taxid) if taxid else None for taxid in self.ids], dtype="Int64")

    @cached_property
    def lineages(self) -> np.ndarray:
        """A matrix with each microbe's taxid at each of `RANKS`, or 0 where it has none."""
        return np.array([entry["lineage"] or [0] * len(RANKS) for entry in self.entries]).reshape(-1, len(RANKS))

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {node_name.casefold(): index for index, node_name in enumerate(self.names)}

    def find_index(self, node_name: str) -> int | None:
        """Return the index of the node called `node_name`, ignoring case, or None."""
        return self._index_by_name.get(node_name.casefold())

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {node_id: index for index, node_id in enumerate(self.ids) if node_id}

    def find_index_by_id(self, node_id: str) -> int | None:
        """Return the index of the node with `node_id`, or None."""
        return self._index_by_id.get(node_id)

    def select_nodes(self, mask: np.ndarray) -> "Nodes":
        """Return the nodes in `mask`."""
        if mask.all():
            return self
        return replace(self, entries=[self.entries[index] for index in np.flatnonzero(mask).tolist()])

    def with_entries(self, entries: Sequence[Mapping[str, Any]]) -> "Nodes":
        """Return these nodes with `entries` appended."""
        return replace(self, entries=[*self.entries, *entries]) if entries else self

    def add_missing_entries(self, entries: Sequence[Mapping[str, Any]]) -> tuple["Nodes", np.ndarray]:
        """Append the `entries` whose names are absent. Return the extended nodes and the index of every entry."""
        nodes = self.with_entries([entry for entry in entries if self.find_index(entry["name"]) is None])
        return nodes, np.array([nodes.find_index(entry["name"]) for entry in entries], int)


def cache_per_nodes(function: Callable[[Nodes], T]) -> Callable[[Nodes], T]:
    """Return a wrapper that caches the result of `function` for the lifetime of its Nodes argument.

    Callers must not mutate the result.
    """
    return cache_per_instance(function)

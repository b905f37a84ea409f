"""The microbial part of NCBI Taxonomy, as one table of names sorted for binary search.

A dictionary of this many names would take over a second to build at each startup.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from microbelink.ontology.bundled_tables import TABLES_DIRECTORY
from microbelink.ontology.text import LABEL_CACHE_SIZE, normalize_lines

RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")
RANKS_ABOVE_GENUS = RANKS[: RANKS.index("genus")]
ROOT_TAXID = 1
BACTERIA_TAXID = 2
ARCHAEA_TAXID = 2157
EUKARYOTA_TAXID = 2759
_ROWS_PER_BLOCK = 32
_MAX_CODE_POINT = "\U0010ffff"


class NameKind(IntEnum):
    """The relation of a name to its taxon. A lower value is preferred."""

    CURRENT = 0
    FORMER = 1
    SYNONYM = 2


class TaxonNameMatch(NamedTuple):
    """A taxon that matches a name, with the NameKind of that name."""

    taxid: int
    kind: int


def pack_integers(values: np.ndarray) -> np.ndarray:
    """Return the zigzag-encoded deltas of `values` as four byte planes, which compress far better than `values`."""
    deltas: np.ndarray = np.diff(values.astype(np.int64), prepend=0)
    zigzag_deltas = ((deltas << 1) ^ (deltas >> 63)).astype("<u4")
    return zigzag_deltas.view(np.uint8).reshape(-1, 4).T.copy()


def unpack_integers(byte_planes: np.ndarray) -> np.ndarray:
    """Return the integers that `pack_integers` encoded as `byte_planes`."""
    zigzag_deltas = byte_planes.T.copy().view("<i4").ravel()
    deltas = (zigzag_deltas >> 1) ^ -(zigzag_deltas & 1)
    return np.cumsum(deltas, dtype=np.int32)


class Taxonomy:
    """A taxonomic tree with lookup by name and by taxid.

    Args:
        tables: The arrays that `taxdump.build_taxonomy_tables` returns.
    """

    def __init__(self, tables: Mapping[str, np.ndarray]) -> None:
        name_bytes = tables["names"]
        self._name_buffer = name_bytes.tobytes()
        self._name_offsets = np.concatenate([[0], np.flatnonzero(name_bytes == ord("\n")) + 1]).data
        self._taxids = unpack_integers(tables["taxids"])
        self._name_kinds = tables["kinds"]
        self._formal_mask = tables["formal"]
        self._rank_indices = tables["ranks"]
        self._rank_names = tables["rank_names"].tolist()

        current_row_indices = np.flatnonzero(self._name_kinds == NameKind.CURRENT)
        self._parent_taxids = np.zeros_like(self._taxids)
        self._parent_taxids[current_row_indices] = unpack_integers(tables["parents"])

        merges = tables["merged"]
        merged_taxids, successor_taxids = merges
        max_taxid = max(self._taxids.max(), merges.max(initial=0))
        self._row_index_by_taxid = np.full(max_taxid + 1, -1, np.int32)
        self._row_index_by_taxid[self._taxids[current_row_indices]] = current_row_indices
        self._row_index_by_taxid[merged_taxids] = self._row_index_by_taxid[successor_taxids]

        # A sparse index of each block's first key limits the names that a binary search has to decode.
        self._first_keys = self._compute_keys(range(0, len(self._taxids), _ROWS_PER_BLOCK))
        self._get_block_keys = cache(self._compute_block_keys)
        self.find_by_name = lru_cache(maxsize=LABEL_CACHE_SIZE)(self._find_taxa_by_name)
        self._get_taxids_by_rank = lru_cache(maxsize=LABEL_CACHE_SIZE)(self._find_taxids_by_rank)
        self._formal_names_by_initial: dict[str, dict[str, int]] = {}

    def _decode_name(self, row_index: int) -> str:
        return self._name_buffer[self._name_offsets[row_index] : self._name_offsets[row_index + 1] - 1].decode()

    def _compute_keys(self, row_indices: Iterable[int]) -> list[str]:
        offsets = self._name_offsets
        lines = b"".join([self._name_buffer[offsets[index] : offsets[index + 1]] for index in row_indices])
        return normalize_lines(lines.decode())[:-1]

    def _compute_block_keys(self, block_index: int) -> list[str]:
        start_index = block_index * _ROWS_PER_BLOCK
        end_index = min(start_index + _ROWS_PER_BLOCK, len(self._taxids))
        lines = self._name_buffer[self._name_offsets[start_index] : self._name_offsets[end_index]]
        return normalize_lines(lines.decode())[:-1]

    def _get_key(self, row_index: int) -> str:
        block_index, offset = divmod(row_index, _ROWS_PER_BLOCK)
        return self._get_block_keys(block_index)[offset]

    def _find_lower_bound(self, key: str) -> int:
        """Return the index of the first row whose key is not less than `key`."""
        block_index = max(bisect_left(self._first_keys, key) - 1, 0)
        return block_index * _ROWS_PER_BLOCK + bisect_left(self._get_block_keys(block_index), key)

    def _find_taxa_by_name(self, key: str) -> list[TaxonNameMatch]:
        """Return the taxa that have a current name, a former name or a synonym that normalizes to `key`."""
        matches = []
        row_index = self._find_lower_bound(key)
        while row_index < len(self._taxids) and self._get_key(row_index) == key:
            matches.append(TaxonNameMatch(self._taxids.item(row_index), self._name_kinds.item(row_index)))
            row_index += 1
        return matches

    def compute_max_prefix_length(self, key: str) -> int:
        """Return the length of the longest prefix of `key` that the key of any name starts with."""
        row_index = self._find_lower_bound(key)
        neighbor_indices = range(max(row_index - 1, 0), min(row_index + 1, len(self._taxids)))
        neighbor_keys = [self._get_key(index) for index in neighbor_indices]
        length = 0
        for neighbor_key in neighbor_keys:
            while length < len(key) and neighbor_key.startswith(key[: length + 1]):
                length += 1
        return length

    def get_formal_names(self, initial: str) -> dict[str, int]:
        """Return the taxid, by key, of each Latin name that starts with `initial` and has no strain or clone code."""
        if initial not in self._formal_names_by_initial:
            start_index = self._find_lower_bound(initial)
            end_index = self._find_lower_bound(initial + _MAX_CODE_POINT)
            row_indices = start_index + np.flatnonzero(self._formal_mask[start_index:end_index])
            # The preferred kind comes last, so that it overwrites the others in the dictionary.
            row_indices = row_indices[np.argsort(self._name_kinds[row_indices], kind="stable")[::-1]]
            keys = self._compute_keys(row_indices.tolist())
            self._formal_names_by_initial[initial] = dict(zip(keys, self._taxids[row_indices].tolist(), strict=True))
        return self._formal_names_by_initial[initial]

    def get_current_taxid(self, taxid: int) -> int | None:
        """Return `taxid` if it is current, its successor if it was merged, or None if it is unknown."""
        is_known = 0 < taxid < len(self._row_index_by_taxid) and self._row_index_by_taxid[taxid] >= 0
        return int(self._taxids[self._row_index_by_taxid[taxid]]) if is_known else None

    @property
    def max_taxid(self) -> int:
        """The largest known taxid. NCBI assigns taxids in order of creation."""
        return len(self._row_index_by_taxid) - 1

    def get_name(self, taxid: int) -> str:
        """Return the current scientific name of `taxid`."""
        return self._decode_name(self._row_index_by_taxid.item(taxid))

    def get_all_names(self, taxids: Sequence[int]) -> list[tuple[int, str]]:
        """Return a (taxid, name) pair for each current name, former name and synonym of `taxids`."""
        row_indices = np.flatnonzero(np.isin(self._taxids, taxids)).tolist()
        return [(int(self._taxids[row_index]), self._decode_name(row_index)) for row_index in row_indices]

    def get_rank(self, taxid: int) -> str:
        """Return the rank of `taxid`, such as "genus"."""
        return self._rank_names[self._rank_indices.item(self._row_index_by_taxid.item(taxid))]

    def _get_parent_taxid(self, taxid: int) -> int:
        return self._parent_taxids.item(self._row_index_by_taxid.item(taxid))

    def get_lineage(self, taxid: int) -> list[int]:
        """Return `taxid` and its ancestors, nearest first, without the root."""
        lineage = []
        while taxid > ROOT_TAXID:
            lineage.append(taxid)
            taxid = self._get_parent_taxid(taxid)
        return lineage

    def get_ranked_lineage(self, taxid: int) -> list[int]:
        """Return the taxid at each of RANKS in the lineage of `taxid`, or 0 where the lineage lacks that rank."""
        return list(self._get_taxids_by_rank(taxid))

    def _find_taxids_by_rank(self, taxid: int) -> tuple[int, ...]:
        """Return `get_ranked_lineage(taxid)`, from the cached lineage of its parent."""
        if taxid <= ROOT_TAXID:
            return (0,) * len(RANKS)
        taxids = list(self._get_taxids_by_rank(self._get_parent_taxid(taxid)))
        rank = self.get_rank(taxid)
        if rank in RANKS and not taxids[RANKS.index(rank)]:
            taxids[RANKS.index(rank)] = int(taxid)
        return tuple(taxids)

    @cached_property
    def child_counts(self) -> np.ndarray:
        """The number of children of each taxid. A species' strain count indicates how much it has been studied."""
        return np.bincount(self._parent_taxids, minlength=len(self._row_index_by_taxid))


@cache
def load_bundled_taxonomy() -> Taxonomy:
    """Return the taxonomy that is bundled with the package."""
    with np.load(TABLES_DIRECTORY / "taxonomy.npz") as tables:
        return Taxonomy(tables)

"""Kamneva's functional similarity of genomes (doi:10.1371/journal.pcbi.1005366)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from microbelink.similarity.normalization import compute_reciprocal
from microbelink.utils.logs import track_progress

BUNDLED_TABLE_PATH = Path(__file__).with_name("tables") / "functional.npz"
QUANTIZATION_STEP = 1e-4
"""The bundled table is rounded to multiples of this, to keep the package small."""
_LINK_BATCH_SIZE = 8192


def compute_functional_index(presence_mask: np.ndarray, family_links: np.ndarray) -> np.ndarray:
    """Compute the functional association index of every pair of genomes.

    Among the links whose two gene families are each present in exactly one of the two genomes, the index is the
    fraction that connect different genomes. It is 0 where there is no such link, and therefore on the diagonal.

    Args:
        presence_mask: A genome-by-family matrix that is True where the gene family is present.
        family_links: The indices of each pair of linked families, with one row per unordered pair.

    Returns:
        The symmetric genome-by-genome matrix of the index.
    """
    genome_count = len(presence_mask)
    between_counts = np.zeros((genome_count, genome_count))
    within_counts = np.zeros((genome_count, genome_count))
    transposed_mask = np.ascontiguousarray(presence_mask.T)
    with track_progress("Comparing gene content", len(family_links)) as advance_progress:
        for start in range(0, len(family_links), _LINK_BATCH_SIZE):
            batch = family_links[start : start + _LINK_BATCH_SIZE]
            first_mask = transposed_mask[batch[:, 0]]
            second_mask = transposed_mask[batch[:, 1]]
            between_counts += _count_cooccurrences(first_mask & ~second_mask, second_mask & ~first_mask)
            within_counts += _count_cooccurrences(first_mask & second_mask, ~first_mask & ~second_mask)
            advance_progress(len(batch))
    between_counts = between_counts + between_counts.T
    within_counts = within_counts + within_counts.T
    return between_counts * compute_reciprocal(between_counts + within_counts)


def _count_cooccurrences(left_mask: np.ndarray, right_mask: np.ndarray) -> np.ndarray:
    """Return, for each column of `left_mask` and each of `right_mask`, the number of rows where both are True."""
    # The counts of one batch are small enough to be exact in single precision.
    return left_mask.astype(np.float32).T @ right_mask.astype(np.float32)


@dataclass(frozen=True)
class FunctionalTable:
    """The functional association index between distinct gene contents, and the gene content of each taxon.

    Attributes:
        content_index_by_taxid: The row and column of each taxon's gene content in `upper_triangle`.
        upper_triangle: The upper triangle of the index, in multiples of `scale`.
        scale: The factor that converts `upper_triangle` to the index.
    """

    content_index_by_taxid: dict[int, int]
    upper_triangle: np.ndarray
    scale: float = 1.0

    def compute_similarity(self, taxids: Iterable[str]) -> np.ndarray:
        """Return the similarity matrix of `taxids`. It is 1 on the diagonal, and otherwise 0 for unsequenced taxa."""
        content_indices = np.array([self.content_index_by_taxid.get(int(taxid or 0), -1) for taxid in taxids], int)
        similarity = np.zeros((len(content_indices), len(content_indices)))
        sequenced_indices = np.flatnonzero(content_indices >= 0)
        table_indices = content_indices[sequenced_indices]
        submatrix = self.upper_triangle[np.ix_(table_indices, table_indices)]
        similarity[np.ix_(sequenced_indices, sequenced_indices)] = (submatrix + submatrix.T) * self.scale
        np.fill_diagonal(similarity, 1)
        return similarity

    def save_table(self, path: Path) -> None:
        """Write the table to the NPZ file `path`, quantized, delta-encoded by row and zigzag-encoded."""
        quantized_values = np.rint(self.upper_triangle * self.scale / QUANTIZATION_STEP).astype(np.int16)
        # Rows are in taxonomic order, so consecutive rows are similar and their differences compress well.
        deltas = np.diff(quantized_values, axis=0, prepend=np.int16(0))
        zigzag_codes = ((deltas << 1) ^ (deltas >> 15)).astype("<i2")
        byte_planes = zigzag_codes.view(np.uint8).reshape(*deltas.shape, 2).transpose(2, 0, 1)
        taxid_content_pairs = np.array(sorted(self.content_index_by_taxid.items()), np.int32)
        np.savez_compressed(path, taxa=taxid_content_pairs, planes=byte_planes)


@cache
def load_sequenced_taxids() -> np.ndarray:
    """Return the taxids that have a genome in the bundled table, without decoding the index."""
    with np.load(BUNDLED_TABLE_PATH) as archive:
        return archive["taxa"][:, 0]


@cache
def load_bundled_table() -> FunctionalTable:
    """Return the bundled table, decoded from the format that `FunctionalTable.save_table` writes."""
    with np.load(BUNDLED_TABLE_PATH) as archive:
        low_bytes, high_bytes = archive["planes"].astype(np.int16)
        zigzag_codes = low_bytes | (high_bytes << 8)
        deltas = (zigzag_codes >> 1) ^ -(zigzag_codes & 1)
        upper_triangle = np.cumsum(deltas, axis=0, dtype=np.int16)
        return FunctionalTable(dict(archive["taxa"].tolist()), upper_triangle, QUANTIZATION_STEP)

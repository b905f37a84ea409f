"""The reader of gene families and their links from a release of STRING (Szklarczyk et al. 2015)."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from microbelink.ontology.taxonomy import ARCHAEA_TAXID, BACTERIA_TAXID, Taxonomy
from microbelink.similarity.functional import FunctionalTable, compute_functional_index
from microbelink.utils.errors import InputError
from microbelink.utils.files import register_input_file

MIN_NEIGHBORHOOD_SCORE = 275
"""The minimum STRING neighborhood score of a link between gene families."""
_MIN_GENOME_FRACTION = 0.5
_CHUNK_ROW_COUNT = 10**6
_ROOT_TAXID = 1


def _find_string_file(directory: Path, pattern: str) -> Path:
    """Return the only file in `directory` that matches the glob `pattern`, and register it as an input file."""
    paths = sorted(directory.glob(pattern))
    if len(paths) != 1:
        raise InputError(
            f"{directory} must contain exactly one STRING file that matches {pattern}; found {len(paths)}."
        )
    register_input_file(paths[0])
    return paths[0]


def read_string_database(directory: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read the files COG.links.* and species.mappings.* in `directory`.

    Returns:
        The taxid of each genome, the genome-by-family presence mask, and the indices of each pair of linked families,
        with one row per unordered pair.
    """
    links_path = _find_string_file(directory, "COG.links.*")
    mappings_path = _find_string_file(directory, "species.mappings.*")
    try:
        chunks = pd.read_csv(
            links_path, sep=" ", usecols=["group1", "group2", "neighborhood"], chunksize=_CHUNK_ROW_COUNT
        )
        link_table = pd.concat(chunk[chunk["neighborhood"] >= MIN_NEIGHBORHOOD_SCORE] for chunk in chunks)
        mapping_table = pd.read_csv(
            mappings_path, sep="\t", comment="#", header=None, usecols=[0, 1], dtype={0: int, 1: "category"}
        )
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"Cannot read the STRING files in {directory}: {error}") from error

    endpoint_indices, family_names = pd.factorize(link_table[["group1", "group2"]].to_numpy().ravel())
    family_links = np.unique(np.sort(endpoint_indices.reshape(-1, 2), axis=1), axis=0)
    self_link_mask = family_links[:, 0] == family_links[:, 1]

    genome_indices, taxids = pd.factorize(mapping_table[0])
    family_indices = pd.Index(family_names).get_indexer(mapping_table[1])
    linked_mask = family_indices >= 0
    presence_mask = np.zeros((len(taxids), len(family_names)), bool)
    presence_mask[genome_indices[linked_mask], family_indices[linked_mask]] = True
    return np.asarray(taxids), presence_mask, family_links[~self_link_mask]


def build_functional_table(
    directory: Path, taxonomy: Taxonomy, requested_taxids: Collection[int] | None = None
) -> FunctionalTable:
    """Compute the functional association index of the prokaryotic taxa that have a genome in STRING.

    The gene content of a taxon consists of the families that are present in at least half of its genomes.

    Args:
        directory: The directory of the STRING files.
        taxonomy: The taxonomy that assigns each genome to its ancestors.
        requested_taxids: The taxa to include, or None for all.

    Returns:
        The table, with its gene contents in taxonomic order.
    """
    genome_taxids, presence_mask, family_links = read_string_database(directory)
    genome_indices_by_taxid = defaultdict(list)
    for genome_index, genome_taxid in enumerate(genome_taxids):
        lineage = taxonomy.get_lineage(taxonomy.get_current_taxid(genome_taxid) or _ROOT_TAXID)
        if {BACTERIA_TAXID, ARCHAEA_TAXID}.isdisjoint(lineage):
            continue
        for taxid in lineage:
            if requested_taxids is None or taxid in requested_taxids:
                genome_indices_by_taxid[taxid].append(genome_index)

    # Taxa with the same genomes share one gene content.
    content_index_by_genomes: dict[tuple[int, ...], int] = {}
    content_index_by_taxid = {}
    for taxid in sorted(genome_indices_by_taxid, key=lambda taxid: taxonomy.get_lineage(taxid)[::-1]):
        genome_indices = tuple(genome_indices_by_taxid[taxid])
        content_index = content_index_by_genomes.setdefault(genome_indices, len(content_index_by_genomes))
        content_index_by_taxid[taxid] = content_index

    content_mask = np.empty((len(content_index_by_genomes), presence_mask.shape[1]), bool)
    for genome_indices, content_index in content_index_by_genomes.items():
        content_mask[content_index] = presence_mask[list(genome_indices)].mean(axis=0) >= _MIN_GENOME_FRACTION
    return FunctionalTable(content_index_by_taxid, np.triu(compute_functional_index(content_mask, family_links)))

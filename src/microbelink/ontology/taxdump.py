"""Conversion of NCBI taxdump releases into the tables of a Taxonomy."""

import io
import re
import tarfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from microbelink.ontology.taxonomy import (
    ARCHAEA_TAXID,
    BACTERIA_TAXID,
    EUKARYOTA_TAXID,
    ROOT_TAXID,
    NameKind,
    Taxonomy,
    pack_integers,
)
from microbelink.ontology.text import normalize_key
from microbelink.utils.cache import get_or_compute_arrays
from microbelink.utils.errors import InputError
from microbelink.utils.files import register_input_file
from microbelink.utils.logs import log_warning

_VIRUSES_TAXID = 10239
_ANIMALS_TAXID = 33208
_PLANTS_TAXID = 33090
_SYNONYM_CLASSES = {"synonym", "equivalent name", "genbank synonym", "anamorph", "teleomorph", "acronym"}
_VIRAL_ISOLATE_SUBSTRINGS = ("/", "(", " sp. ", "uncultured")
_FORMAL_NAME_PATTERN = re.compile(r"(Candidatus )?\[?[A-Z][a-z]+\]?( (?!bacterium$|archaeon$)[a-z]{3,})?")
_CITATION_PATTERN = re.compile(r'"|\b(1[789]|20)\d\d\)?$')
_MIN_SUCCESSOR_FRACTION = 2 / 3
_MAX_LINEAGE_DEPTH = 100
_MAX_FIELD_SPLITS = 4


@dataclass
class TaxdumpRelease:
    """The contents of one NCBI taxdump.

    Attributes:
        parents: The parent of each taxid.
        ranks: The rank of each taxid.
        names: The scientific name of each taxid.
        synonyms: Pairs of a taxid and one of its synonyms.
        merged_taxids: The replacement of each merged taxid.
    """

    parents: dict[int, int]
    ranks: dict[int, str]
    names: dict[int, str]
    synonyms: list[tuple[int, str]]
    merged_taxids: dict[int, int]

    def iter_lineage(self, taxid: int) -> Iterator[int]:
        """Yield `taxid` and its ancestors, nearest first, without the root. Raise ValueError on a cycle."""
        for _ in range(_MAX_LINEAGE_DEPTH):  # A corrupt taxdump may contain a cycle.
            if taxid == ROOT_TAXID:
                return
            yield taxid
            taxid = self.parents[taxid]
        raise ValueError(f"the lineage of taxid {taxid} contains a cycle")


def _iter_records(taxdump: Path, file_name: str) -> Iterator[list[str]]:
    """Return an iterator over the fields of each line of `file_name` in `taxdump`."""
    if taxdump.is_dir():
        content = (taxdump / file_name).read_bytes()
    elif zipfile.is_zipfile(taxdump):
        content = zipfile.Path(taxdump, file_name).read_bytes()
    else:
        with tarfile.open(taxdump) as archive:
            content = (archive.extractfile(file_name) or io.BytesIO()).read()
    return (line.decode().rstrip("\t|\r\n").split("\t|\t", _MAX_FIELD_SPLITS) for line in io.BytesIO(content))


def read_taxdump(taxdump: Path) -> TaxdumpRelease:
    """Return the release in `taxdump`, which is a tar archive, a ZIP archive or an extracted directory."""
    release = TaxdumpRelease(parents={}, ranks={}, names={}, synonyms=[], merged_taxids={})
    for taxid, parent_taxid, rank, *_ in _iter_records(taxdump, "nodes.dmp"):
        release.parents[int(taxid)] = int(parent_taxid)
        release.ranks[int(taxid)] = "domain" if rank == "superkingdom" else rank
    for taxid, taxon_name, _, name_class in _iter_records(taxdump, "names.dmp"):
        if name_class == "scientific name":
            release.names[int(taxid)] = taxon_name
        elif name_class in _SYNONYM_CLASSES and not _CITATION_PATTERN.search(taxon_name):
            release.synonyms.append((int(taxid), taxon_name))
    with suppress(FileNotFoundError, KeyError):
        merge_records = _iter_records(taxdump, "merged.dmp")
        release.merged_taxids = {int(old_taxid): int(new_taxid) for old_taxid, new_taxid in merge_records}
    return release


def _select_microbial_taxids(release: TaxdumpRelease) -> set[int]:
    """Return the lineages in `release` of all prokaryotes, and of the other microbes except unnamed isolates.

    Animals and plants are excluded.
    """
    microbial_taxids = {ROOT_TAXID}
    for taxid, taxon_name in release.names.items():
        lineage = set(release.iter_lineage(taxid))
        if BACTERIA_TAXID in lineage or ARCHAEA_TAXID in lineage:
            is_selected = True
        elif _VIRUSES_TAXID in lineage:
            is_selected = not any(substring in taxon_name for substring in _VIRAL_ISOLATE_SUBSTRINGS)
        else:
            is_named = _FORMAL_NAME_PATTERN.fullmatch(taxon_name) or release.ranks[taxid] not in (
                "species",
                "no rank",
                "isolate",
            )
            is_microbial_eukaryote = EUKARYOTA_TAXID in lineage and not lineage & {_ANIMALS_TAXID, _PLANTS_TAXID}
            is_selected = bool(is_named) and is_microbial_eukaryote
        if is_selected:
            microbial_taxids |= lineage
    return microbial_taxids


def _count_successors(
    old_release: TaxdumpRelease, new_release: TaxdumpRelease, removed_taxids: set[int]
) -> dict[int, Counter[int]]:
    """Return, for each of `removed_taxids`, the counts of its `old_release` members by ancestor in `new_release`.

    That ancestor has the rank of the removed taxon, and is 0 for a member without one.
    """
    successor_counts: dict[int, Counter[int]] = defaultdict(Counter)
    for member_taxid in old_release.parents.keys() & new_release.parents.keys():
        is_species = old_release.ranks[member_taxid] == "species"
        if is_species and not _FORMAL_NAME_PATTERN.fullmatch(old_release.names[member_taxid]):
            continue
        for removed_taxid in removed_taxids.intersection(old_release.iter_lineage(member_taxid)):
            rank = old_release.ranks[removed_taxid]
            if rank != "no rank":
                new_lineage = new_release.iter_lineage(member_taxid)
                successor_taxid = next((taxid for taxid in new_lineage if new_release.ranks[taxid] == rank), 0)
                successor_counts[removed_taxid][successor_taxid] += 1
    return successor_counts


def _infer_merges(old_release: TaxdumpRelease, new_release: TaxdumpRelease) -> dict[int, int]:
    """Return the successors of the taxids in `old_release` that `new_release` lacks.

    A successor is the taxon that received at least two thirds of the members, or else the only taxon with the same
    name and rank.
    """
    removed_taxids = old_release.parents.keys() - new_release.parents.keys()
    taxids_by_name_and_rank = defaultdict(list)
    for taxid, taxon_name in new_release.names.items():
        taxids_by_name_and_rank[taxon_name, new_release.ranks[taxid]].append(taxid)
    successor_counts = _count_successors(old_release, new_release, removed_taxids)

    merges = {}
    for taxid in removed_taxids:
        homonym_taxids = taxids_by_name_and_rank.get((old_release.names[taxid], old_release.ranks[taxid]), [])
        member_counts = successor_counts[taxid]
        successor_taxid, member_count = member_counts.most_common(1)[0] if member_counts else (0, 0)
        if successor_taxid and member_count >= _MIN_SUCCESSOR_FRACTION * member_counts.total():
            merges[taxid] = successor_taxid
        elif len(homonym_taxids) == 1:
            merges[taxid] = homonym_taxids[0]
    return merges


def build_taxonomy_tables(
    current_release: TaxdumpRelease, older_releases: Sequence[TaxdumpRelease] = ()
) -> dict[str, np.ndarray]:
    """Build the arrays of a Taxonomy.

    Args:
        current_release: The release that defines the tree.
        older_releases: Releases whose names and taxids become synonyms, newest first.

    Returns:
        The arrays by name, with the taxon names sorted by normalized key.
    """
    microbial_taxids = _select_microbial_taxids(current_release)
    merges = dict(current_release.merged_taxids)
    for release in older_releases:
        merges = _infer_merges(release, current_release) | release.merged_taxids | merges
    max_merge_count = len(older_releases) + 2

    def follow_merges(taxid: int) -> int:
        for _ in range(max_merge_count):
            if taxid in current_release.parents:
                break
            taxid = merges.get(taxid, 0)
        return taxid

    name_sources: list[tuple[NameKind, Iterable[tuple[int, str]]]] = [
        (NameKind.CURRENT, current_release.names.items()),
        *((NameKind.FORMER, release.names.items()) for release in older_releases),
        *((NameKind.SYNONYM, release.synonyms) for release in (current_release, *older_releases)),
    ]
    entries: dict[tuple[str, int], tuple[NameKind, str]] = {}
    for kind, taxid_name_pairs in name_sources:
        for source_taxid, taxon_name in taxid_name_pairs:
            taxid = follow_merges(source_taxid)
            if taxid in microbial_taxids:
                entries.setdefault((normalize_key(taxon_name), taxid), (kind, taxon_name))

    sorted_keys = sorted(entries)
    taxids = [taxid for _, taxid in sorted_keys]
    kinds = np.array([entries[key][0] for key in sorted_keys], np.uint8)
    names = [entries[key][1] for key in sorted_keys]
    parent_taxids = np.array([current_release.parents[taxid] for taxid in taxids])
    rank_names, rank_indices = np.unique([current_release.ranks[taxid] for taxid in taxids], return_inverse=True)
    merge_pairs = [
        (old_taxid, follow_merges(old_taxid))
        for old_taxid in sorted(merges)
        if old_taxid not in current_release.parents and follow_merges(old_taxid) in microbial_taxids
    ]
    return {
        "names": np.frombuffer("".join(f"{taxon_name}\n" for taxon_name in names).encode(), np.uint8),
        "taxids": pack_integers(np.array(taxids)),
        "parents": pack_integers(parent_taxids[kinds == NameKind.CURRENT]),
        "kinds": kinds,
        "formal": np.array([bool(_FORMAL_NAME_PATTERN.fullmatch(taxon_name)) for taxon_name in names]),
        "ranks": rank_indices.astype(np.uint8),
        "rank_names": rank_names,
        "merged": np.array(merge_pairs, np.int32).reshape(-1, 2).T.copy(),
    }


def get_taxdump_fingerprint(taxdump: Path) -> list[tuple[str, int, int]]:
    """Return the path, size and modification time of each file of `taxdump`, which identify it without reading it."""
    if not taxdump.exists():
        raise InputError(f"The `taxdump` path {taxdump} does not exist. Give an NCBI taxdump archive or directory.")
    paths = sorted(taxdump.glob("*.dmp")) if taxdump.is_dir() else [taxdump]
    for path in paths:
        register_input_file(path)
    return [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def load_taxdump_taxonomy(taxdump: Path) -> Taxonomy:
    """Return the Taxonomy of the user's `taxdump`, which is indexed on first use and then read from the cache."""

    def build_tables() -> dict[str, np.ndarray]:
        log_warning(f"Indexing {taxdump.name}. This is done once and can take a minute.")
        try:
            return build_taxonomy_tables(read_taxdump(taxdump))
        except (OSError, ValueError, KeyError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise InputError(f"{taxdump} is not an NCBI taxdump with nodes.dmp and names.dmp ({error}).") from error

    return Taxonomy(get_or_compute_arrays("taxonomy", get_taxdump_fingerprint(taxdump), build_tables))

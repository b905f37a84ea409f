"""Assign a table's features to the genera and species that are tested."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from microbelink.ontology.candidate_names import UNNAMED_MEMBER_PATTERN
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.taxon_labels import LineageLevel, get_display_name, is_placeholder_name, parse_label
from microbelink.ontology.taxonomy import RANKS
from microbelink.ontology.text import normalize_key

HOST = "host"
ORGANELLE = "mitochondrial or chloroplast"
UNCLASSIFIED = "unclassified"
_GENUS_INDEX = RANKS.index("genus")
_SPECIES_INDEX = RANKS.index("species")
_MAX_LABEL_LENGTH = 1000
_HOST_TAXIDS = {"9605", "9606", "10090", "10116"}
_UNCLASSIFIED_TAXIDS = ("", "-1", "0", "1")
# The lineages of humans, mice and rats from the chordates down, which Kraken lists node by node.
_HOST_NAME_PATTERN = re.compile(
    r"chordata|craniata|vertebrata|gnathostomata|(eu)?teleostomi|sarcopterygii|dipnotetrapodomorpha|tetrapoda|amniota"
    r"|mammalia|(boreo)?(eu)?theria|euarchontoglires|primates|haplorrhini|simiiformes|catarrhini|homin(oidea|i[dn]ae)"
    r"|homo( sapiens.*)?|glires|rodentia|myomorpha|mur(oidea|i[dn]ae)|mus( musculus)?|rattus( norvegicus)?"
    r"|(human|host)( reads| dna)?"
)
HOST_ANCESTORS = {"eukaryota", "opisthokonta", "metazoa", "eumetazoa", "bilateria", "deuterostomia"}
_ORGANELLE_NAME_PATTERN = re.compile(r"mitochondri(a|on)|chloroplasts?")
_UNCLASSIFIED_NAME_PATTERN = re.compile(
    r"(un(classified|assigned|known|identified|mapped)( reads)?|na|root|cellular organisms)?"
)
_BINOMIAL_PATTERN = re.compile(
    r"(?P<genus>[A-Z][a-z]+(_[A-Z]{1,2})?|GGB\d+)[ _]([a-z]{3,}(_[A-Z]{1,2})?$|sp(?![a-z])|SGB\d)"
)


class Taxon(NamedTuple):
    """A taxon that features are summed into: an NCBI taxon with a `taxid`, or else a `label` from the table."""

    rank: str
    taxid: int = 0
    label: str = ""


class FeatureAssignment(NamedTuple):
    """The taxa that one feature is summed into.

    Attributes:
        taxid: The taxid of the feature's label, or of its near match.
        genus: The genus. A label above genus rank, such as a family's unclassified members, is also stored here.
        species: The species.
        exclusion: The reason why the feature's reads are excluded from the denominator, or "".
    """

    taxid: int = 0
    genus: Taxon | None = None
    species: Taxon | None = None
    exclusion: str = ""

    @property
    def taxon(self) -> Taxon | None:
        """The species if there is one, and otherwise the genus."""
        return self.species or self.genus


def _find_exclusion(levels: Sequence[LineageLevel], taxid: str) -> str:
    """Return HOST, ORGANELLE or UNCLASSIFIED for the feature with these `levels` and `taxid`, or "" to retain it."""
    normalized_names = [normalize_key(level.name) for level in levels]
    if taxid in _HOST_TAXIDS or any(map(_HOST_NAME_PATTERN.fullmatch, normalized_names)):
        return HOST
    if any(map(_ORGANELLE_NAME_PATTERN.fullmatch, normalized_names)):
        return ORGANELLE
    if all(map(_UNCLASSIFIED_NAME_PATTERN.fullmatch, normalized_names)) and (
        normalized_names or taxid in _UNCLASSIFIED_TAXIDS
    ):
        return UNCLASSIFIED
    return ""


def _format_lineage(levels: Sequence[LineageLevel]) -> str:
    """Return `levels` as a label such as "f__Lachnospiraceae;g__Blautia"."""
    return ";".join(f"{level.rank[0]}__{level.name}" if level.rank else level.name for level in levels)


def _assign_genus(levels: Sequence[LineageLevel], name_resolver: NameResolver) -> Taxon:
    """Return the genus of the lineage `levels`, resolved with `name_resolver`.

    An unnamed member is assigned to its NCBI genus. A database-specific genus, such as Blautia_A, stays separate.
    """
    label = _format_lineage(levels)
    resolution = name_resolver.resolve_taxon(label)
    is_unnamed_member = UNNAMED_MEMBER_PATTERN.search(normalize_key(levels[-1].name).replace(" sensu stricto", ""))
    if resolution.id and (not resolution.is_near_match or is_unnamed_member):
        genus_taxid = name_resolver.taxon_resolver.taxonomy.get_ranked_lineage(int(resolution.id))[_GENUS_INDEX]
        if genus_taxid:
            return Taxon("genus", genus_taxid)
    return Taxon("genus", label=label)


def _assign_species(
    levels: Sequence[LineageLevel], binomial_genus: str | None, genus: Taxon | None, name_resolver: NameResolver
) -> tuple[Taxon | None, Taxon | None]:
    """Return the genus and the species of a species-level label that has no exact NCBI match.

    Args:
        levels: The label's lineage.
        binomial_genus: The first word of the last level's name, if that name is a binomial.
        genus: The genus of the label's near match, which is used if the label states no genus.
        name_resolver: The resolver of the genus name.
    """
    genus_index = next((index for index, level in enumerate(levels) if level.rank == "genus"), None)
    if genus_index is not None:
        genus = _assign_genus(levels[: genus_index + 1], name_resolver)
    elif binomial_genus:
        genus = _assign_genus([LineageLevel(binomial_genus, "genus")], name_resolver)
    if genus is not None and UNNAMED_MEMBER_PATTERN.search(normalize_key(levels[-1].name)):
        return genus, None
    return genus, Taxon("species", label=_format_lineage(levels))


def assign_feature(label: str, taxid: str, name_resolver: NameResolver) -> FeatureAssignment:
    """Return the genus and the species that `name_resolver` finds for a feature's `label` and optional `taxid`."""
    levels, has_unnamed_leaf, is_incomplete = parse_label(label[-_MAX_LABEL_LENGTH:])
    resolution = name_resolver.resolve_taxon(label, taxid)
    resolved_taxid = int(resolution.id or 0)
    exclusion = "" if name_resolver.is_overridden(label) else _find_exclusion(levels, taxid)
    if exclusion:
        return FeatureAssignment(resolved_taxid, exclusion=exclusion)

    lineage = name_resolver.taxon_resolver.taxonomy.get_ranked_lineage(resolved_taxid)
    genus = Taxon("genus", lineage[_GENUS_INDEX]) if lineage[_GENUS_INDEX] else None
    species = Taxon("species", lineage[_SPECIES_INDEX]) if lineage[_SPECIES_INDEX] else None
    if species and levels and levels[-1].rank == "genus" and not taxid:
        # The label is a genus code that is also the name of a strain.
        return FeatureAssignment(resolved_taxid, Taxon("genus", label=_format_lineage(levels)))
    if resolved_taxid and not resolution.is_near_match:
        if genus is None and species is None:
            genus = Taxon("genus", resolved_taxid)
        return FeatureAssignment(resolved_taxid, genus, species)
    if not levels or is_placeholder_name(levels[-1].name):  # a remainder row, such as "Other"
        return FeatureAssignment(resolved_taxid, genus)

    leaf = levels[-1]
    binomial_match = _BINOMIAL_PATTERN.match(leaf.name) if leaf.rank in (None, "species") else None
    if leaf.rank == "species" or binomial_match:
        binomial_genus = binomial_match["genus"] if binomial_match else None
        genus, species = _assign_species(levels, binomial_genus, genus, name_resolver)
        return FeatureAssignment(resolved_taxid, genus, species)
    is_above_genus = is_incomplete or (has_unnamed_leaf and genus is None)
    if leaf.rank in ("genus", None) and not is_above_genus:
        return FeatureAssignment(resolved_taxid, _assign_genus(levels, name_resolver))
    return FeatureAssignment(resolved_taxid, Taxon("genus", label=label))


def get_taxon_name(taxon: Taxon, name_resolver: NameResolver) -> str:
    """Return the NCBI name of `taxon` from `name_resolver`, or its label's display name if it has no taxid."""
    if taxon.taxid:
        return name_resolver.taxon_resolver.taxonomy.get_name(taxon.taxid)
    return get_display_name(taxon.label)

"""Generation of the taxon names that one level of a label may denote, the most literal first."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from microbelink.ontology.resolution import ResolutionStatus
from microbelink.ontology.taxon_labels import LineageLevel
from microbelink.ontology.taxonomy import RANKS, RANKS_ABOVE_GENUS, Taxonomy
from microbelink.ontology.text import normalize_key

UNNAMED_MEMBER_PATTERN = re.compile(
    r"^(un(classified|cultured|identified|known)|norank) ([kpcofg] )?"
    r"| (spp?|bacterium|unclassified|uncultured|noname|norank|(gen(us|era) )?incertae [sc]edis|sensu stricto( \d+)?)$"
)
GTDB_SUFFIX_PATTERN = re.compile(r"_(?<=[a-z]_)[A-Z]{1,2}(?:_\d+)?(?=$|[ _])")
_UNSPECIFIED_SPECIES_PATTERN = re.compile(r" spp?$")
_FEATURE_NUMBER_PATTERN = re.compile(r"(?i)^(asv|otu)[ _]?\d+[ _:.-]+|[ _]\(?(asv|otu)[ _]?\d+\)?$|[ _]clade[ _]\w$")
_STRAIN_CODE_PATTERN = re.compile(r"[^/]*(\d|[A-Z]{2}|\b(str|strain|subsp)\b)[^/]*")
_DELETED_SPACE_PATTERN = re.compile(
    r"(?<=[a-z]{4})(?=[A-Z\d])|(?<=\w)(?=group$|un(?:classified|cultured)|sensu|stricto|incertae|sedis)"
)
_GENUS_MEMBER_CODE_PATTERN = re.compile(r"(sp|spp|un(cultured|classified)|genomosp|oral|[a-z]{0,4} ?\d\w*)( .*)?")
_FAMILY_MEMBER_CODE_PATTERN = re.compile(r"(\w+ )*\w*\d\w* (\w+ )?group|ucg \d+|\d")
_FAMILY_INDEX = RANKS.index("family")
_MIN_GENUS_LENGTH = 4
_MIN_EPITHET_LENGTH = 2
_MAX_GENERA_PER_LABEL = 5


class CandidateName(NamedTuple):
    """A name to look up in the taxonomy, with the properties of the resolution that a match yields.

    Attributes:
        key: The normalized name.
        status: The status of a match. None derives it from the kind of the matched name.
        is_near_match: The value of `Resolution.is_near_match`.
        has_code: The value of `Resolution.has_code`.
    """

    key: str
    status: ResolutionStatus | None = None
    is_near_match: bool = False
    has_code: bool = False


def _find_taxids_at_ranks(taxonomy: Taxonomy, key: str, *ranks: str) -> list[int]:
    return [match.taxid for match in taxonomy.find_by_name(key) if taxonomy.get_rank(match.taxid) in ranks]


def _iter_spelling_candidates(names: Sequence[str], rank: str | None, taxonomy: Taxonomy) -> Iterator[CandidateName]:
    """Yield `names` as spelled, then without feature numbers and group suffixes, then without strain codes.

    Variants are checked against `taxonomy`, for the given `rank`.
    """
    for taxon_name in names:
        key = normalize_key(taxon_name)
        if _UNSPECIFIED_SPECIES_PATTERN.search(key):
            yield CandidateName(_UNSPECIFIED_SPECIES_PATTERN.sub("", key), is_near_match=rank == "species")
        if UNNAMED_MEMBER_PATTERN.search(key):
            is_near_match = not key.endswith("sensu stricto")
            yield CandidateName(UNNAMED_MEMBER_PATTERN.sub("", key), "approximate", is_near_match)
        yield CandidateName(key)
        yield CandidateName(key.removeprefix("candidatus "), "synonym")

    for taxon_name in names:
        key = normalize_key(GTDB_SUFFIX_PATTERN.sub("", _FEATURE_NUMBER_PATTERN.sub("", taxon_name)))
        has_feature_number = _FEATURE_NUMBER_PATTERN.search(taxon_name)
        is_higher_taxon_member = has_feature_number and _find_taxids_at_ranks(taxonomy, key, *RANKS_ABOVE_GENUS)
        is_near_match = bool(GTDB_SUFFIX_PATTERN.search(taxon_name) or is_higher_taxon_member)
        yield CandidateName(key, "approximate", is_near_match)
        if group_match := re.fullmatch(r"(\w+ [a-z]+) (?:sub)?group|([a-z]+) \d{1,2}", key):
            base_key = group_match[1] or group_match[2]
            if _find_taxids_at_ranks(taxonomy, base_key, "genus", "species"):
                yield CandidateName(base_key, "approximate", is_near_match=True)

    for taxon_name in reversed(names):
        if strain_match := re.fullmatch(r"(\[?[A-Za-z]+\]?[ _]+[a-z]{3,})[ _](.+)", taxon_name):
            species_name, suffix = strain_match.groups()
            if _STRAIN_CODE_PATTERN.fullmatch(suffix) and not species_name.endswith("bacterium"):
                yield CandidateName(normalize_key(species_name), "approximate")


def _restore_spaces(taxon_name: str, taxonomy: Taxonomy) -> str:
    """Return `taxon_name` with the spaces that LEfSe deletes, restored from the names in `taxonomy`."""
    taxon_name = _DELETED_SPACE_PATTERN.sub(" ", taxon_name)
    word_match = re.match(r"[A-Z][a-z]{8,}", taxon_name)
    if word_match is None:
        return taxon_name
    key = word_match[0].lower()
    if taxonomy.find_by_name(key):
        return taxon_name
    max_genus_length = min(len(key) - _MIN_EPITHET_LENGTH, taxonomy.compute_max_prefix_length(key))
    for split_index in range(max_genus_length, _MIN_GENUS_LENGTH - 1, -1):
        genus = key[:split_index]
        epithet = key[split_index:]
        if not _find_taxids_at_ranks(taxonomy, genus, "genus"):
            continue
        if epithet == "sp" or taxonomy.find_by_name(f"{genus} {epithet}"):
            return f"{taxon_name[:split_index]} {taxon_name[split_index:]}"
    return taxon_name


def _find_representative_genus(keys: Sequence[str], taxonomy: Taxonomy) -> int | None:
    """Return the taxid of the genus with the most children, or None unless all `keys` are genera of one family.

    Genera that 16S sequencing cannot distinguish share a label, such as "Escherichia-Shigella". `keys` are looked up in
    `taxonomy`.
    """
    genus_taxids = []
    for key in keys:
        taxids = _find_taxids_at_ranks(taxonomy, key, "genus")
        if not taxids:
            return None
        genus_taxids.append(taxids[0])
    family_taxids = {taxonomy.get_ranked_lineage(taxid)[_FAMILY_INDEX] for taxid in genus_taxids}
    if len(family_taxids) > 1:
        return None
    return max(genus_taxids, key=taxonomy.child_counts.__getitem__)


def _find_enclosing_taxon_key(taxon_name: str, taxonomy: Taxonomy) -> str | None:
    """Return the key of the taxon in `taxonomy` that the database-specific unit `taxon_name` is named after, or None.

    A Latin word is not treated as a code, because it may be a misspelled epithet.
    """
    key = normalize_key(GTDB_SUFFIX_PATTERN.sub("", taxon_name))
    if key.endswith(" et rel"):
        return key.removesuffix(" et rel")
    first_word, _, suffix = key.removeprefix("candidatus ").partition(" ")
    if taxon_name.startswith("[") or not suffix:
        return None
    if _GENUS_MEMBER_CODE_PATTERN.fullmatch(suffix) and _find_taxids_at_ranks(taxonomy, first_word, "genus"):
        return first_word
    if _FAMILY_MEMBER_CODE_PATTERN.fullmatch(suffix) and _find_taxids_at_ranks(taxonomy, first_word, "family"):
        return first_word
    genus_taxid = _find_representative_genus(key.split()[:_MAX_GENERA_PER_LABEL], taxonomy)
    return normalize_key(taxonomy.get_name(genus_taxid)) if genus_taxid else None


def _expand_leaf_name(leaf: LineageLevel, ancestors: Sequence[LineageLevel]) -> list[str]:
    """Return the possible full names of `leaf`, completed with the genus in `ancestors` where it lacks one."""
    if not ancestors:
        return [leaf.name]
    parent = ancestors[-1]
    abbreviation_match = re.fullmatch(r"([A-Z])[._ ]+([a-z]{3,})", leaf.name)
    if abbreviation_match and parent.name[0] == abbreviation_match[1]:
        return [f"{parent.name} {abbreviation_match[2]}"]
    if leaf.rank == "species" and parent.rank == "genus":
        binomial = f"{parent.name} {leaf.name}"  # Greengenes gives only the epithet.
        is_epithet = leaf.name.isalpha() and leaf.name.islower()
        return [binomial] if is_epithet else [binomial, leaf.name]
    return [leaf.name]


def iter_candidate_names(
    leaf: LineageLevel, ancestors: Sequence[LineageLevel], taxonomy: Taxonomy
) -> Iterator[CandidateName]:
    """Yield the names to look up in `taxonomy` for the level `leaf` below `ancestors`, the most literal first."""
    names = _expand_leaf_name(leaf, ancestors)
    yield from _iter_spelling_candidates(names, leaf.rank, taxonomy)
    spaced_name = _restore_spaces(names[-1], taxonomy)
    if spaced_name != names[-1]:
        yield from _iter_spelling_candidates([spaced_name], leaf.rank, taxonomy)
    for taxon_name in dict.fromkeys([spaced_name, names[0]]):
        key = _find_enclosing_taxon_key(taxon_name, taxonomy)
        if key is not None:
            yield CandidateName(key, "approximate", is_near_match=True, has_code=True)

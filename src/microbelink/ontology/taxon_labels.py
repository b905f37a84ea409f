"""Parsing of taxon labels, as profilers and statistics packages write them, into names and ranks."""

import re
from functools import lru_cache
from typing import NamedTuple

from microbelink.ontology.taxonomy import RANKS, RANKS_ABOVE_GENUS
from microbelink.ontology.text import LABEL_CACHE_SIZE, normalize_key, normalize_whitespace

_RANK_WORDS = "kingdom|domain|phylum|class|order|family|genus|species|strain"
_RANK_PREFIX_PATTERN = re.compile(
    rf"(?:d_(?P<depth>\d{{1,2}})__|(?P<letter>sk|[dkpcofgst])(?:__|[:_](?=\[?(?-i:[A-Z][a-z])))"
    rf"|(?P<word>{_RANK_WORDS})(?:__|[:._-]))",
    re.IGNORECASE,
)
_SEPARATOR_PATTERN = re.compile(
    # The leading character class lets the regex engine skip all other characters.
    rf"[;|.,_ ](?:(?<=[;|])|(?=(?i:[dkpcofgst]|d_\d)__)(?<!\b[dD]_)|(?<=[._])(?=(?i:{_RANK_WORDS}):))"
)
_DOMAIN_PATTERN = re.compile(r"(bacteria|archaea|eukaryota|fungi|viruses)(\b|_(?=[a-z]{4}))", re.IGNORECASE)
_DOTTED_LINEAGE_PATTERN = re.compile(r"([A-Z][a-z]{4,}\.){2,}\S+")
_CONFIDENCE_PATTERN = re.compile(r"\(\d{1,3}(\.\d+)?\)$")
# LEfSe writes brackets as underscores. R writes them as dots, after an X at the start of a name.
_ESCAPED_BRACKETS_PATTERN = re.compile(r"^(?:X?\.|_)([A-Z][a-z]+)[._]+")
# This excludes the underscore before a GTDB suffix, as in Blautia_A.
_WORD_UNDERSCORE_PATTERN = re.compile(r"_(?![A-Z]{1,2}(?:$|[ _]))")
_RANK_BY_PREFIX = dict(zip("dpcofgs", RANKS, strict=True)) | {"k": "domain", "t": "strain", "sk": "domain"}
_PLACEHOLDER_PATTERN = re.compile(
    r"((un(cultured|classified|identified|assigned|known)|bacterium|organism|gut|human|metagenome"
    r"|other|norank|na|sp|spp|incertae|sedis|ambiguous|taxa) ?)+"
)


class LineageLevel(NamedTuple):
    """One level of a lineage. Its rank is None if the label does not determine it."""

    name: str
    rank: str | None


class ParsedLineage(NamedTuple):
    """The result of parsing a taxon label.

    Attributes:
        levels: The named levels, highest rank first.
        has_unnamed_leaf: Whether the label ends in an unnamed member of its last level, such as `g__uncultured`.
        is_incomplete: Whether the label has an empty genus, and so denotes the unclassified members of its last level.
    """

    levels: tuple[LineageLevel, ...]
    has_unnamed_leaf: bool
    is_incomplete: bool


def is_placeholder_name(taxon_name: str) -> bool:
    """Return whether `taxon_name` consists only of placeholder words, as "uncultured bacterium" does."""
    return bool(_PLACEHOLDER_PATTERN.fullmatch(normalize_key(taxon_name)))


@lru_cache(maxsize=LABEL_CACHE_SIZE)
def _parse_level(segment: str, rank_index: int | None) -> LineageLevel:
    """Return the level in `segment`. `rank_index` is its index in RANKS, which applies if it has no rank prefix."""
    taxon_name = _CONFIDENCE_PATTERN.sub("", segment.strip(" \"'"))
    rank = None
    while rank is None or "__" in taxon_name[:3]:  # A second prefix may follow, as in "Genus:g__Dorea".
        prefix_match = _RANK_PREFIX_PATTERN.match(taxon_name)
        if prefix_match is None:
            break
        taxon_name = taxon_name[prefix_match.end() :]
        if prefix_match["depth"]:
            rank_index = int(prefix_match["depth"])
        else:
            prefix_letter = (prefix_match["letter"] or "").lower()
            rank = _RANK_BY_PREFIX.get(prefix_letter) or prefix_match["word"].lower()
    if rank is None and rank_index is not None and rank_index < len(RANKS):
        rank = RANKS[rank_index]
    if bracket_match := _ESCAPED_BRACKETS_PATTERN.match(taxon_name):
        taxon_name = f"[{bracket_match[1]}] {taxon_name[bracket_match.end() :]}"
    return LineageLevel(taxon_name.removeprefix("X.").strip(" _."), rank)


def _is_forward_filled(parent: LineageLevel, level: LineageLevel) -> bool:
    """Return whether `level` repeats the name of `parent`, which some pipelines do for an unknown genus or species."""
    return level.rank in ("genus", "species") and parent.rank not in (None, level.rank) and parent.name == level.name


def _restore_bracketed_name(match: re.Match[str]) -> str:
    """Return the lineage level in `match` with the brackets and spaces that were written as dots."""
    genus, suffix = match.groups()
    return f".[{genus}]{suffix.replace('.', ' ')}"


def _split_lineage(lineage_text: str, starts_at_domain: bool) -> list[str]:
    """Return one segment of `lineage_text` per level.

    Bare dots or underscores separate levels only in an evident lineage, such as one that `starts_at_domain`.
    """
    segments = _SEPARATOR_PATTERN.split(lineage_text)
    if len(segments) > 1 or not (starts_at_domain or _DOTTED_LINEAGE_PATTERN.fullmatch(lineage_text)):
        return segments
    uses_underscores = re.match(r"[A-Za-z]+_", lineage_text)
    separator_pattern = r"_(?=[A-Z](?:[a-z]{3}|\.))" if uses_underscores else r"\.(?=[\w\[])"
    return re.split(separator_pattern, re.sub(r"\.\.([A-Z][a-z]+)\.(.*)", _restore_bracketed_name, lineage_text))


@lru_cache(maxsize=LABEL_CACHE_SIZE)
def parse_label(label: str) -> ParsedLineage:
    """Return the lineage in `label`. A single name is a lineage of one level."""
    normalized_label = normalize_whitespace(label)
    starts_at_domain = bool(_DOMAIN_PATTERN.match(normalized_label))
    segments = _split_lineage(normalized_label, starts_at_domain)
    levels = [_parse_level(segment, index if starts_at_domain else None) for index, segment in enumerate(segments)]
    # A lineage that starts at its root is in order, even where an intermediate rank has the wrong prefix.
    if len(levels) > 1 and levels[0].rank != RANKS[0] and all(level.rank in RANKS for level in levels):
        sorted_levels = sorted(levels, key=lambda level: RANKS.index(level.rank))
        if levels[0] != sorted_levels[0]:
            levels = sorted_levels

    has_empty_leaf = "__" in normalized_label and not normalize_key(levels[-1].name)
    levels = [level for level in levels if normalize_key(level.name)]
    if len(levels) > 1 and levels[-1].rank == "strain":
        levels.pop()

    has_unnamed_leaf = False
    while len(levels) > 1 and (is_placeholder_name(levels[-1].name) or _is_forward_filled(levels[-2], levels[-1])):
        levels.pop()
        has_unnamed_leaf = True
    # In "unclassified_f__Lachnospiraceae", the placeholder precedes the name.
    if len(levels) > 1 and is_placeholder_name(levels[-2].name) and levels[-1].rank not in ("genus", "species", None):
        has_unnamed_leaf = True

    is_incomplete = has_empty_leaf and bool(levels) and levels[-1].rank in RANKS_ABOVE_GENUS
    return ParsedLineage(tuple(levels), has_unnamed_leaf, is_incomplete)


def get_display_name(label: str) -> str:
    """Return the last name in `label` as the user spelled it, without its lineage; "" if it has none."""
    levels, has_unnamed_leaf, is_incomplete = parse_label(label)
    if not levels:
        return ""
    taxon_name = levels[-1].name
    if (
        len(levels) > 1 and levels[-1].rank == "species" and taxon_name[0].islower()
    ):  # Greengenes gives only the epithet.
        taxon_name = f"{levels[-2].name} {taxon_name}"
    taxon_name = normalize_whitespace(_WORD_UNDERSCORE_PATTERN.sub(" ", taxon_name))
    return f"unclassified {taxon_name}" if has_unnamed_leaf or is_incomplete else taxon_name


def get_unresolved_name(label: str) -> str:
    """Return the name to store for an unresolved `label`: its last level, or its last two if the last is a code."""
    names = [level.name.replace("_", " ") for level in parse_label(label).levels]
    if len(names) < 2 or "__" not in label:
        return normalize_whitespace(label)
    has_latin_leaf = re.match(r"\[?[A-Z][a-z]{4}", names[-1])
    return normalize_whitespace(names[-1] if has_latin_leaf else " ".join(names[-2:]))

"""Resolution of a taxon label to an NCBI taxid. A misspelling yields a suggestion and is never corrected."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from microbelink.ontology.bundled_tables import read_bundled_rows
from microbelink.ontology.candidate_names import GTDB_SUFFIX_PATTERN, UNNAMED_MEMBER_PATTERN, iter_candidate_names
from microbelink.ontology.resolution import Resolution, ResolutionStatus
from microbelink.ontology.taxon_labels import LineageLevel, get_unresolved_name, is_placeholder_name, parse_label
from microbelink.ontology.taxonomy import (
    ARCHAEA_TAXID,
    BACTERIA_TAXID,
    RANKS,
    ROOT_TAXID,
    NameKind,
    TaxonNameMatch,
    Taxonomy,
)
from microbelink.ontology.text import LABEL_CACHE_SIZE, normalize_key, normalize_whitespace

if TYPE_CHECKING:
    from microbelink.ontology.spelling import SpellingIndex

_TAXID_PATTERN = re.compile(r"(?:(?:ncbi)?[ _:]?(?:taxon|txid|taxid)?[ _:]{0,2})([0-9]{1,9})(?:[.,]0+)?", re.I)
_FEATURE_ID_PATTERN = re.compile(r"(?i)(a?sv|z?otu)[ _]?\d+")
"""Feature IDs are never looked up, because some of them are also acronyms of viruses."""
_RANK_INDICES = {rank: index for index, rank in enumerate(RANKS)}
_MAX_LABEL_LENGTH = 1000
_MIN_SUGGESTION_KEY_LENGTH = 5
_MIN_STRAIN_COUNT_RATIO = 5


class TaxonResolver:
    """A resolver of taxon names, lineages and taxids against `taxonomy`."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self._resolve_label_cached = lru_cache(maxsize=LABEL_CACHE_SIZE)(self._resolve_label)
        self._resolve_taxid_cached = lru_cache(maxsize=LABEL_CACHE_SIZE)(self._resolve_taxid)
        self._epithet_index_by_initial: dict[str, dict[str, set[int]]] = {}
        self._spelling_index_by_initial: dict[str, SpellingIndex] = {}

    @cached_property
    def _aliases(self) -> dict[str, tuple[str, str]]:
        """The relation and the target name of each key in the alias table."""
        rows = read_bundled_rows("taxon-aliases.tsv")
        return {normalize_key(alias): (relation, taxon_name) for alias, relation, taxon_name in rows}

    def resolve_taxon(self, label: str, taxid: str = "") -> Resolution:
        """Return the resolution of `label`. An accompanying `taxid` resolves a homonym or an unknown name."""
        label_resolution = self._resolve_label_cached(label) if 0 < len(label) <= _MAX_LABEL_LENGTH else None
        id_resolution = self._resolve_taxid_cached(taxid) if taxid else None
        if id_resolution is None:
            if label_resolution is not None:
                return label_resolution
            taxon_name = get_unresolved_name(label[-_MAX_LABEL_LENGTH:]) or normalize_whitespace(taxid)
            return Resolution(taxon_name, "unresolved")

        # A genus may be accompanied by the taxid of its unnamed species, "sp.".
        if label_resolution and id_resolution.is_near_match and id_resolution.id == label_resolution.id:
            return label_resolution
        normalized_label = normalize_whitespace(label)
        if id_resolution.name == normalized_label:
            return id_resolution
        if label_resolution and label_resolution.id and not label_resolution.has_code:
            return label_resolution
        if normalized_label in ("", taxid):
            return id_resolution
        return self._resolve_unknown_label(int(id_resolution.id), label)

    def suggest_name(self, label: str) -> str:
        """Return the current name of a taxon within an edit distance of 2 from `label`, or "" if there is none."""
        levels = parse_label(label[-_MAX_LABEL_LENGTH:]).levels
        key = normalize_key(levels[-1].name) if levels else ""
        if len(key) < _MIN_SUGGESTION_KEY_LENGTH or not key.replace(" ", "").isalpha():
            return ""

        initial = key[0]
        if initial not in self._spelling_index_by_initial:
            from microbelink.ontology.spelling import SpellingIndex  # Most runs never need RapidFuzz.

            self._spelling_index_by_initial[initial] = SpellingIndex(self.taxonomy.get_formal_names(initial))
        taxid = self._spelling_index_by_initial[initial].find_closest_taxid(key)
        return "" if taxid is None else self.taxonomy.get_name(taxid)

    def find_near_ancestor(self, taxid: int, taxon_name: str) -> int | None:
        """Return the ancestor that the taxon `taxid`, called `taxon_name`, is an unnamed member of, or None.

        NCBI's "Prevotella sp." and "unclassified Prevotella" are no more specific than the genus.
        """
        base_key, placeholder_count = UNNAMED_MEMBER_PATTERN.subn("", normalize_key(taxon_name))
        if not placeholder_count or self.taxonomy.get_current_taxid(taxid) is None:
            return None
        ancestor_taxids = self.taxonomy.get_lineage(taxid)[1:]
        matches = self.taxonomy.find_by_name(base_key)
        return next((match.taxid for match in matches if match.taxid in ancestor_taxids), None)

    def _get_taxids_by_epithet(self, initial: str) -> dict[str, set[int]]:
        """Return the taxids that have each epithet, for the formal names that start with `initial`."""
        if initial not in self._epithet_index_by_initial:
            taxids_by_epithet = defaultdict(set)
            for key, taxid in self.taxonomy.get_formal_names(initial).items():
                _, _, epithet = key.partition(" ")
                taxids_by_epithet[epithet].add(taxid)
            self._epithet_index_by_initial[initial] = taxids_by_epithet
        return self._epithet_index_by_initial[initial]

    def _build_resolution(self, taxid: int, status: ResolutionStatus, is_near_match: bool = False) -> Resolution:
        """Return the resolution to `taxid`. With `is_near_match`, it is approximate regardless of `status`."""
        if is_near_match:
            status = "approximate"
        return Resolution(self.taxonomy.get_name(taxid), status, str(taxid), is_near_match=is_near_match)

    def _build_ambiguous_resolution(self, label: str, taxids: Sequence[int]) -> Resolution:
        candidates = tuple(self._build_resolution(taxid, "exact") for taxid in taxids)
        return Resolution(label, "ambiguous", candidates=candidates)

    def _resolve_unknown_label(self, taxid: int, label: str) -> Resolution:
        """Return the resolution of `label` to `taxid`.

        A label with more words than a genus or family name denotes a member of that taxon.
        """
        levels = parse_label(label[-_MAX_LABEL_LENGTH:]).levels
        label_word_count = _count_name_words(levels[-1].name) if levels else 0
        has_extra_words = label_word_count > _count_name_words(self.taxonomy.get_name(taxid))
        is_member = has_extra_words and not self.taxonomy.get_ranked_lineage(taxid)[_RANK_INDICES["species"]]
        return self._build_resolution(taxid, "approximate", is_near_match=is_member)

    def _resolve_taxid(self, taxid_text: str) -> Resolution | None:
        """Return the resolution of `taxid_text` as a current or merged taxid, or None if it is neither."""
        taxid_match = _TAXID_PATTERN.fullmatch(normalize_whitespace(taxid_text))
        if taxid_match is None:
            return None
        input_taxid = int(taxid_match[1])
        taxid = self.taxonomy.get_current_taxid(input_taxid)
        if taxid is None or taxid == ROOT_TAXID:
            return None

        if near_taxid := self.find_near_ancestor(taxid, self.taxonomy.get_name(taxid)):
            return self._build_resolution(near_taxid, "approximate", is_near_match=True)
        return self._build_resolution(taxid, "exact" if taxid == input_taxid else "synonym")

    def _resolve_label(self, label: str) -> Resolution | None:
        """Return the resolution of `label` as a taxid, a name or a lineage, or None if it is unresolved."""
        normalized_label = normalize_whitespace(label)
        if _TAXID_PATTERN.fullmatch(normalized_label):
            return self._resolve_taxid(label)
        levels, has_unnamed_leaf, is_incomplete = parse_label(label)
        if not levels or is_placeholder_name(levels[-1].name) or _FEATURE_ID_PATTERN.fullmatch(normalized_label):
            return None
        if _has_misleading_species_name(levels):
            levels = levels[:-1]
            has_unnamed_leaf = True

        *ancestors, leaf = levels
        for key, status, is_near_match, has_code in iter_candidate_names(leaf, ancestors, self.taxonomy):
            if key in self._aliases:
                relation, target_name = self._aliases[key]
                if relation == "none":
                    return None
                key = normalize_key(target_name)
                if status is None:
                    status = "synonym" if relation == "same" else "approximate"
                is_near_match |= relation == "near"
            matches = self.taxonomy.find_by_name(key) or self.taxonomy.find_by_name(f"candidatus {key}")
            if not matches:
                continue

            matches = self._select_homonyms(matches, leaf.rank, ancestors)
            if len(matches) > 1:
                return self._build_ambiguous_resolution(normalized_label, [match.taxid for match in matches])
            taxid, name_kind = matches[0]
            if self.taxonomy.get_rank(taxid) == "genus" and self._is_different_genus(leaf, ancestors, taxid):
                return None
            if conflicting_taxids := self._find_conflicting_taxids(taxid, ancestors):
                return self._build_ambiguous_resolution(normalized_label, [*conflicting_taxids, taxid])

            if status is None:
                status = "exact" if name_kind == NameKind.CURRENT else "synonym"
            resolution = self._build_resolution(taxid, status, is_near_match or has_unnamed_leaf)
            if is_incomplete or has_code:
                return resolution._replace(is_near_match=resolution.is_near_match or is_incomplete, has_code=has_code)
            return resolution
        return self._resolve_abbreviation(normalized_label, normalize_key(leaf.name))

    def _is_different_genus(self, leaf: LineageLevel, ancestors: Sequence[LineageLevel], genus_taxid: int) -> bool:
        """Return whether `leaf` only shares its name with `genus_taxid`.

        Examples are Greengenes' [Ruminococcus], and GTDB's Clostridium_Q when `ancestors` has another family.
        """
        if not GTDB_SUFFIX_PATTERN.search(leaf.name):
            return bool(re.fullmatch(r"\[\w+\]", leaf.name))
        family_taxids = {
            match.taxid
            for level in ancestors
            if level.rank == "family"
            for match in self.taxonomy.find_by_name(normalize_key(level.name))
        }
        return bool(family_taxids) and family_taxids.isdisjoint(self.taxonomy.get_lineage(genus_taxid))

    def _find_conflicting_taxids(self, taxid: int, ancestors: Sequence[LineageLevel]) -> list[int]:
        """Return the taxids of the unranked levels in `ancestors` that cannot be ancestors of `taxid`.

        They show that a label such as "Prevotella; Dorea" is a list and not a lineage.
        """
        unranked_levels = [level for level in ancestors if level.rank is None]
        if not unranked_levels:
            return []
        lineage = self.taxonomy.get_lineage(taxid)
        leaf_rank_index = _RANK_INDICES.get(self.taxonomy.get_rank(taxid), len(RANKS))

        def is_conflicting(match: TaxonNameMatch) -> bool:
            if match.taxid in lineage:
                return False
            return _RANK_INDICES.get(self.taxonomy.get_rank(match.taxid), -1) >= leaf_rank_index

        conflicting_taxids = []
        for level in unranked_levels:
            matches = self.taxonomy.find_by_name(normalize_key(level.name))
            if matches and all(map(is_conflicting, matches)):
                conflicting_taxids.append(matches[0].taxid)
        return conflicting_taxids

    def _select_homonyms(
        self, matches: list[TaxonNameMatch], rank: str | None, ancestors: Sequence[LineageLevel]
    ) -> list[TaxonNameMatch]:
        """Return the best of `matches` by agreement with `rank` and `ancestors`, name kind, and being a prokaryote."""
        if len(matches) == 1:
            return matches
        lineages = {match: set(self.taxonomy.get_lineage(match.taxid)) for match in matches}
        ancestor_taxids = {
            match.taxid for level in ancestors for match in self.taxonomy.find_by_name(normalize_key(level.name))
        }

        def score_match(match: TaxonNameMatch) -> tuple[bool, int, int, bool, int]:
            has_same_rank = self.taxonomy.get_rank(match.taxid) == rank
            shared_ancestor_count = len(ancestor_taxids & (lineages[match] - {match.taxid}))
            is_prokaryote = bool(lineages[match] & {BACTERIA_TAXID, ARCHAEA_TAXID})
            # This count prefers a phylum to its class of the same name.
            descendant_count = sum(match.taxid in lineage for lineage in lineages.values())
            return has_same_rank, shared_ancestor_count, -match.kind, is_prokaryote, descendant_count

        best_score = max(map(score_match, matches))
        return [match for match in matches if score_match(match) == best_score]

    def _resolve_abbreviation(self, label: str, key: str) -> Resolution | None:
        """Return the resolution of an abbreviated `label` with a `key` such as "e coli", or None.

        It is ambiguous unless one species has far more strains than the others.
        """
        if not re.fullmatch(r"[a-z] [a-z]{3,}", key):
            return None
        initial, epithet = key.split(" ")
        strain_counts = self.taxonomy.child_counts
        candidate_taxids = self._get_taxids_by_epithet(initial).get(epithet, set())
        taxids = sorted(candidate_taxids, key=lambda taxid: (-strain_counts[taxid], taxid))
        if not taxids:
            return None
        if len(taxids) == 1 or strain_counts[taxids[0]] >= _MIN_STRAIN_COUNT_RATIO * max(strain_counts[taxids[1]], 1):
            return self._build_resolution(taxids[0], "approximate")
        return self._build_ambiguous_resolution(label, taxids)


def _count_name_words(taxon_name: str) -> int:
    """Return the number of words in `taxon_name`, excluding the prefix "Candidatus"."""
    return len(normalize_key(taxon_name).removeprefix("candidatus ").split())


def _has_misleading_species_name(levels: Sequence[LineageLevel]) -> bool:
    """Return whether `levels` ends in an unnamed species that is labeled with a taxon other than its genus.

    SILVA labels unnamed species with any taxon: g__Blautia;s__uncultured_Firmicutes is a Blautia.
    """
    if len(levels) < 2 or levels[-2].rank != "genus":
        return False
    leaf_key = normalize_key(levels[-1].name)
    return bool(UNNAMED_MEMBER_PATTERN.search(leaf_key)) and not leaf_key.startswith(normalize_key(levels[-2].name))

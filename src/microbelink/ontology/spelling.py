"""Search for the taxon name that a misspelled key is closest to."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from microbelink.ontology.text import LABEL_CACHE_SIZE

_MAX_EDIT_DISTANCE = 2
_MASK_BITS = 64


def _compute_letter_mask(word: str) -> int:
    """Return a bit mask of the distinct letters of `word`. Letters outside ASCII may share a bit."""
    return sum({1 << (ord(letter) % _MASK_BITS) for letter in word})


class SpellingIndex:
    """An index of names by genus and epithet.

    Args:
        taxid_by_key: The taxid of each normalized name.
    """

    def __init__(self, taxid_by_key: Mapping[str, int]) -> None:
        self._epithets_by_genus: dict[str, dict[int, str]] = defaultdict(dict)
        for key, taxid in taxid_by_key.items():
            genus, _, epithet = key.partition(" ")
            self._epithets_by_genus[genus][taxid] = epithet
        self._genera = np.array(list(self._epithets_by_genus), object)
        self._letter_masks = np.array([_compute_letter_mask(genus) for genus in self._genera], np.uint64)
        self._get_similar_genera = lru_cache(maxsize=LABEL_CACHE_SIZE)(self._find_similar_genera)

    def _find_similar_genera(self, genus: str) -> list[tuple[str, int, int]]:
        """Return the closest genera within `_MAX_EDIT_DISTANCE` of `genus`, as RapidFuzz's matches.

        One edit removes at most one distinct letter and adds at most one, which rules out most genera.
        """
        letter_mask = np.uint64(_compute_letter_mask(genus))
        removed_counts = np.bitwise_count(letter_mask & ~self._letter_masks)
        added_counts = np.bitwise_count(self._letter_masks & ~letter_mask)
        candidates = self._genera[np.maximum(removed_counts, added_counts) <= _MAX_EDIT_DISTANCE].tolist()
        return process.extract(genus, candidates, scorer=OSA.distance, score_cutoff=_MAX_EDIT_DISTANCE)

    def find_closest_taxid(self, key: str) -> int | None:
        """Return the taxid of a name within `_MAX_EDIT_DISTANCE` of `key`, or None."""
        # The genus is matched first, so that only its species need to be compared.
        genus, _, epithet = key.partition(" ")
        if epithet and genus in self._epithets_by_genus:
            genus_matches = [(genus, 0, 0)]
        else:
            genus_matches = self._get_similar_genera(genus)
        for candidate_genus, genus_distance, _ in genus_matches:
            max_distance = _MAX_EDIT_DISTANCE - genus_distance
            epithet_match = process.extractOne(
                epithet, self._epithets_by_genus[candidate_genus], scorer=OSA.distance, score_cutoff=max_distance
            )
            if epithet_match:
                _, _, taxid = epithet_match
                return taxid
        return None

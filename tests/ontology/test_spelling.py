"""The shortcuts of the name search, compared with exhaustive searches."""

import re

from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from microbelink.ontology.spelling import SpellingIndex
from microbelink.ontology.taxonomy import load_bundled_taxonomy
from microbelink.ontology.text import normalize_key, normalize_lines, split_words

WORDS = st.text("abcdeé", min_size=1, max_size=6)


@given(st.lists(WORDS, unique=True), WORDS)
def test_spelling_index_finds_the_closest_name_within_two_edits(names, key):
    distances = [OSA.distance(key, name) for name in names]
    taxid = SpellingIndex({name: index for index, name in enumerate(names)}).find_closest_taxid(key)
    assert taxid == (distances.index(min(distances)) if min(distances, default=3) <= 2 else None)


@given(st.text(st.characters(codec="ascii")))
def test_ascii_words_are_runs_of_letters_and_digits(label):
    assert split_words(label) == re.findall("[a-z0-9]+", label.lower())


def test_max_prefix_length_ends_where_no_name_continues():
    taxonomy = load_bundled_taxonomy()
    assert taxonomy.compute_max_prefix_length("faecalibacteriumzzz") == len("faecalibacterium")


@given(st.lists(st.text(st.characters(exclude_characters="\n")), min_size=1))
def test_lines_are_normalized_as_separate_labels(labels):
    assert normalize_lines("\n".join(labels)) == [normalize_key(label) for label in labels]


def test_every_sampled_taxon_is_found_by_its_name():
    taxonomy = load_bundled_taxonomy()
    taxids = list(filter(None, map(taxonomy.get_current_taxid, range(2, taxonomy.max_taxid, 503))))
    assert len(taxids) > 1000
    for taxid in taxids:
        assert taxid in [match.taxid for match in taxonomy.find_by_name(normalize_key(taxonomy.get_name(taxid)))]
    assert taxonomy.find_by_name("") == taxonomy.find_by_name("zzzzzz") == []

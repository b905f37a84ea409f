"""Browser tests of the explorer's search box, against the lookups that the command line uses."""

import random
from string import ascii_lowercase
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from microbelink.data.lookup import locate_disease, locate_microbe
from microbelink.datasets.exposures import load_exposure_catalog
from microbelink.evidence_synthesis.exposures import resolve_exposure
from microbelink.ontology.diseases import read_alias_rows, resolve_disease, suggest_disease
from microbelink.ontology.mesh import load_descriptors
from microbelink.ontology.subtypes import to_canonical_disease
from microbelink.utils.errors import InputError
from tests.helpers import GUT_TAXA, ORAL_TAXA, SITE_BY_DISEASE
from tests.report.browser_actions import SEARCH_BOX_LABEL, submit_search
from tests.report.page_assertions import assert_accessible_layout

_SEARCH_SCRIPT = """async (queries) => {
  const input = document.querySelector("header input");
  let openedFragment;
  const recordClick = (event) => {
    event.preventDefault();
    openedFragment = event.target.hash;
  };
  addEventListener("click", recordClick);
  const results = [];
  for (const query of queries) {
    openedFragment = null;
    input.value = query;
    input.dispatchEvent(new Event("input"));
    await new Promise((resolve) => setTimeout(resolve));
    const suggestions = [...document.querySelectorAll(".matches strong")].map((node) => node.textContent);
    input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
    results.push([openedFragment, suggestions]);
  }
  removeEventListener("click", recordClick);
  return results;
}"""


def run_searches(page, queries):
    """Return, for each of `queries`, the name that Enter opens or None, and the suggested names."""
    results = page.evaluate(_SEARCH_SCRIPT, queries)
    opened_names = [fragment and parse_qsl(fragment.partition("?")[2])[0][1] for fragment, _ in results]
    return [(name, suggestions) for name, (_, suggestions) in zip(opened_names, results, strict=True)]


def generate_variants(label, rng):
    """Return `label` as written, in two other spellings, and with four kinds of typo after its first letter."""
    index = rng.randrange(1, max(len(label) - 1, 2))
    head, tail = label[:index], label[index:]
    letter = rng.choice(ascii_lowercase)
    typos = [head + tail[1:], head + letter + tail, head + letter + tail[1:], head + tail[1::-1] + tail[2:]]
    return [label, label.upper(), f" {label.lower().replace(',', '')} ", *typos]


def look_up_name(locate, data, query, kind):
    """Return the name of the node of `kind` that `locate` finds for `query` in `data`, or None if it raises."""
    try:
        located_data, index = locate(data, query)
    except InputError:
        return None
    return getattr(located_data, kind).names[index]


def is_exposure(query):
    try:
        return bool(resolve_exposure(query))
    except InputError:
        return False


def list_expected_suggestions(query):
    """Return the meanings of an ambiguous `query`, or else the correction that the command line offers first."""
    resolution = resolve_disease(query)
    correction = suggest_disease(query) or suggest_disease(f"{query} disease")
    diseases = resolution.candidates or ([resolve_disease(correction)] if correction else [])
    return [to_canonical_disease(disease).name for disease in diseases]


def find_disease_disagreements(page, data, queries):
    """Return each of `queries` for which the explorer `page` of `data` differs from the command line."""
    disagreements = []
    for query, (opened_name, suggestions) in zip(queries, run_searches(page, queries), strict=True):
        expected_name = look_up_name(locate_disease, data, query, "diseases")
        if expected_name is None:
            is_consistent = opened_name is None and set(list_expected_suggestions(query)) <= set(suggestions)
        elif opened_name is None:
            # The command line makes a new subtype of a name such as "severe asthma". The page can only suggest.
            is_consistent = resolve_disease(query).is_narrower and data.diseases.find_index(expected_name) is None
        else:
            is_consistent = opened_name.casefold() == expected_name.casefold()
        if not is_consistent and not is_exposure(query):
            disagreements.append((query, expected_name, opened_name, suggestions))
    return disagreements


def find_microbe_disagreements(page, data, queries):
    """Return each of `queries` for which the explorer `page` of `data` differs from the command line."""
    disagreements = []
    for query, (opened_name, suggestions) in zip(queries, run_searches(page, queries), strict=True):
        expected_name = look_up_name(locate_microbe, data, query, "microbes")
        if data.microbes.find_index(expected_name or "") is None:
            expected_name = None
        correction = data.name_resolver.taxon_resolver.suggest_name(query)
        is_correction_missing = data.microbes.find_index(correction) is not None and correction not in suggestions
        if opened_name is None:
            # The command line also accepts near matches, with a warning. The page only suggests them.
            is_near_match = data.name_resolver.resolve_taxon(query).status == "approximate"
            is_consistent = not is_correction_missing and (expected_name is None or is_near_match)
        else:
            is_consistent = opened_name == expected_name
        if not is_consistent:
            disagreements.append((query, expected_name, opened_name, suggestions))
    return disagreements


def test_disease_search_agrees_with_command_line(explorer_page, predictor):
    rng = random.Random(0)
    aliases = [label for _, _, labels in read_alias_rows("same", "under") for label in labels]
    headings = [descriptor.name for descriptor in load_descriptors().values()]
    labels = [*SITE_BY_DISEASE, *rng.sample(aliases, 40), *rng.sample(headings, 20)]
    queries = [variant for label in labels for variant in generate_variants(label, rng)]
    queries += ["PD", "AD", "CD", "depression", "D001249", "mesh:D003424", "regional enteritis", "bowel cancer"]
    assert find_disease_disagreements(explorer_page, predictor.network, queries) == []


def test_microbe_search_agrees_with_command_line(explorer_page, predictor):
    rng = random.Random(0)
    queries = [variant for label in (*GUT_TAXA, *ORAL_TAXA) for variant in generate_variants(label, rng)]
    queries += ["E. coli", "Eubacterium rectale", "NCBITaxon:841", "d__Bacteria;f__Lachnospiraceae;g__Coprococcus;s__"]
    assert find_microbe_disagreements(explorer_page, predictor.network, queries) == []


def test_exposure_search_agrees_with_command_line(explorer_page):
    bundled_exposures = load_exposure_catalog().query("source != 'dmp'")
    queries = [*bundled_exposures.index, *";".join(bundled_exposures["synonyms"]).split(";")]
    assert [name for name, _ in run_searches(explorer_page, queries)] == list(map(resolve_exposure, queries))


def test_typo_or_prefix_is_suggested_first_and_not_opened(explorer_page):
    expected_names_by_query = {
        "chrons disease": "Crohn Disease",
        "diabetis": "Diabetes Mellitus",
        "parkinsens": "Parkinson Disease",
        "akermansia": "Akkermansia",
        "periodon": "Periodontitis",
        "severe asthma attack": "Asthma",
    }
    results = run_searches(explorer_page, list(expected_names_by_query))
    assert [opened_name for opened_name, _ in results] == [None] * len(results)
    assert [suggestions[0] for _, suggestions in results] == list(expected_names_by_query.values())


def test_ambiguous_abbreviation_is_chosen_by_keyboard(explorer_page):
    page = explorer_page
    submit_search(page, "CD")
    expect(page.get_by_role("status").first).to_contain_text("several meanings")
    assert_accessible_layout(page)
    expect(page.locator(".matches a").first).to_be_focused()
    page.keyboard.press("ArrowDown")
    second_name = page.locator(".matches strong").nth(1).inner_text()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(second_name)
    expect(page.get_by_role("searchbox", name=SEARCH_BOX_LABEL)).to_have_value("")


@pytest.mark.parametrize(
    ("query", "expected_title", "expected_link"),
    [("IBD", "Inflammatory Bowel Diseases", "Crohn Disease"), ("morbid obesity", "Obesity, Morbid", "Obesity")],
)
def test_unstudied_disease_links_to_studied_relative(explorer_page, query, expected_title, expected_link):
    submit_search(explorer_page, query)
    expect(explorer_page.locator("h1")).to_have_text(expected_title)
    expect(explorer_page.locator(".lead")).to_contain_text("No study in this data")
    explorer_page.get_by_role("link", name=expected_link, exact=True).click()
    expect(explorer_page.locator("h1")).to_have_text(expected_link)

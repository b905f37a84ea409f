"""Browser tests of the explorer's views."""

import re
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect

import microbelink as ml
from microbelink.prediction.selection import CandidateSelection
from microbelink.report.explorer import build_explorer_payload, render_explorer_page
from microbelink.report.page import render_html_page
from tests.browser_fixtures import in_every_browser
from tests.helpers import GUT_TAXA, make_cohort_dataset, make_findings, run_cli
from tests.report.browser_actions import (
    DESKTOP_VIEWPORT,
    get_row_labels,
    get_scroll_position,
    get_section,
    read_csv_as_text,
    read_views,
    submit_search,
)
from tests.report.page_assertions import XSS_PAYLOAD, assert_accessible_layout

CROHN = "Crohn Disease"
DIABETES = "Diabetes Mellitus, Type 2"
EVIDENCE_TABLE_IDS = ("established", "unestablished")
UNESTABLISHED_TITLE = "Changes that are not established"


def format_fragment(view, **parameters):
    return f"#{view}?{urlencode({name: value for name, value in parameters.items() if value})}"


def list_rows(views, *table_ids):
    return [row for view in views for table_id in table_ids for row in view["tables"].get(table_id, [])]


def omit_cells(row, *headings):
    """Return the nonempty cells of `row`, except those under `headings`."""
    return {heading: text for heading, text in row["cells"].items() if text and heading not in headings}


def assert_evidence_rows_match_pair_views(page, rows, label_heading):
    """Assert that the link under `label_heading` of each of `rows` opens that row, with as many papers as it counts."""
    assert rows
    for row, view in zip(rows, read_views(page, [row["links"][label_heading] for row in rows]), strict=True):
        (pair_row,) = view["tables"]["evidence"]
        assert row["cells"][label_heading] in view["title"]
        assert omit_cells(pair_row) == omit_cells(row, label_heading)
        papers = {paper["cells"]["Paper"] for paper in view["tables"].get("papers", [])}
        assert len(papers) == int(row["cells"]["Papers"])


def assert_candidate_rows_match_pair_views(page, rows):
    assert rows
    for row, view in zip(rows, read_views(page, [row["links"]["Microbe"] for row in rows]), strict=True):
        (pair_row,) = view["tables"]["prediction"]
        assert view["title"].startswith(row["cells"]["Microbe"])
        assert omit_cells(pair_row) == omit_cells(row, "Microbe", "Reason")
        assert row["cells"]["Reason"] in view["text"] or "cannot rank candidates" in view["text"]


@pytest.fixture
def open_explorer(page, tmp_path):
    """Return a function that opens the explorer of a predictor, optionally for one site."""

    def open_page(predictor, site=None):
        path = tmp_path / "explorer.html"
        path.write_bytes(render_explorer_page(predictor, site, CandidateSelection(), []))
        page.goto(path.as_uri())
        page.locator("h1").wait_for()
        return page

    return open_page


@pytest.fixture(scope="module")
def cohort_dataset():
    """Return cohorts in which Roseburia changes in opposite directions, and Alistipes decreases in both diseases."""
    effects = {
        (CROHN, "Roseburia"): 0.25,
        (CROHN, "Alistipes"): 0.3,
        (CROHN, "Dorea"): 0.3,
        (DIABETES, "Roseburia"): 0.72,
        (DIABETES, "Alistipes"): 0.28,
    }
    return make_cohort_dataset(
        (f"{disease} {index}", disease, taxon, effects.get((disease, taxon), 0.5) + 0.01 * index)
        for disease in (CROHN, DIABETES)
        for taxon in GUT_TAXA
        for index in range(3)
    )


def test_predict_all_report_equals_explorer_file(data_file, tmp_path):
    run_cli("explorer", tmp_path / "explorer.html", "--data", data_file)
    run_cli("predict", "--all", "--data", data_file, "--report", tmp_path / "all.html")
    assert (tmp_path / "all.html").read_bytes() == (tmp_path / "explorer.html").read_bytes()


def test_disease_rows_match_disease_views(explorer_page):
    rows = list_rows(read_views(explorer_page, ["#?"]), "diseases")
    views = read_views(explorer_page, [row["links"]["Disease"] for row in rows])
    assert len(rows) == 9
    for row, view in zip(rows, views, strict=True):
        cells = row["cells"]
        assert view["title"] == cells["Disease"]
        assert f"Studied in {cells['All papers']} paper" in view["text"]
        assert cells["Studies by site"] in view["text"]
        assert len(list_rows([view], "established")) == int(cells["Established"])
        assert not re.search(r"--[a-z]|`", view["text"])


def test_evidence_rows_match_pair_views(explorer_page):
    disease_views = read_views(explorer_page, [format_fragment("disease", disease=CROHN)])
    assert_evidence_rows_match_pair_views(explorer_page, list_rows(disease_views, *EVIDENCE_TABLE_IDS), "Microbe")
    microbes = ("Agathobacter rectalis", "Roseburia", XSS_PAYLOAD)
    microbe_views = read_views(explorer_page, [format_fragment("microbe", microbe=name) for name in microbes])
    assert_evidence_rows_match_pair_views(explorer_page, list_rows(microbe_views, *EVIDENCE_TABLE_IDS), "Disease")
    assert "Established at the gut site as decreased in: Crohn Disease." in microbe_views[0]["text"]


def test_candidate_rows_match_predict_and_pair_views(explorer_page, predictor):
    for site, rank in ((None, None), ("gut", "genus"), ("oral", None), ("oral", "species")):
        fragment = format_fragment("disease", disease=CROHN, site=site, rank=rank) + "&candidates.generic=open"
        rows = list_rows(read_views(explorer_page, [fragment]), "candidates")
        expected = predictor.predict(CROHN, site, rank=rank)
        actual = [[row["cells"][heading] for heading in ("Microbe", "Site")] for row in rows]
        assert actual == expected[["microbe", "site"]].to_numpy().tolist()
        assert_candidate_rows_match_pair_views(explorer_page, rows)


def test_explorer_for_one_site_lists_candidates_at_that_site(open_explorer, predictor):
    page = open_explorer(predictor, "oral")
    fragment = format_fragment("disease", disease=CROHN, site="oral") + "&candidates.generic=open"
    rows = list_rows(read_views(page, [fragment]), "candidates")
    assert [row["cells"]["Microbe"] for row in rows] == predictor.predict(CROHN, "oral")["microbe"].tolist()


def test_exposure_rows_match_evidence_and_linked_views(explorer_page):
    exposure_rows = list_rows(read_views(explorer_page, ["#?"]), "exposures")
    views = read_views(explorer_page, [row["links"]["Exposure"] for row in exposure_rows])
    linked_rows = []
    for exposure_row, view in zip(exposure_rows, views, strict=True):
        exposure = exposure_row["cells"]["Exposure"]
        expected = ml.evidence(exposure=exposure, top=None).dropna(subset="direction")
        rows = list_rows([view], "taxa")
        actual = [[row["cells"]["Microbe"], row["cells"]["With the exposure"]] for row in rows]
        assert sorted(actual) == sorted(expected[["microbe", "direction"]].to_numpy().tolist())
        assert len(rows) == int(exposure_row["cells"]["Increased"]) + int(exposure_row["cells"]["Decreased"])
        linked_rows += [(exposure, row) for row in rows if row["links"]]

    assert linked_rows
    microbe_views = read_views(explorer_page, [row["links"]["Microbe"] for _, row in linked_rows])
    for (exposure, row), view in zip(linked_rows, microbe_views, strict=True):
        (converse_row,) = [other for other in view["tables"]["exposures"] if other["cells"]["Exposure"] == exposure]
        assert omit_cells(converse_row, "Exposure") == omit_cells(row, "Microbe", "Taxonomic rank")
    (filtered_view,) = read_views(explorer_page, [converse_row["links"]["Exposure"]])
    assert row["cells"] in [other["cells"] for other in filtered_view["tables"]["taxa"]]


def test_comparison_and_pair_views_of_cohorts(open_explorer, cohort_dataset, download_by_click):
    page = open_explorer(ml.fit(cohort_dataset))
    (view,) = read_views(page, [format_fragment("compare", disease=CROHN, other=DIABETES)])
    assert_accessible_layout(page)
    relations = ml.compare(CROHN, DIABETES, cohort_dataset).groupby("relation")["microbe"].agg(list)
    for relation in ("opposite", "shared"):
        assert [row["cells"]["Microbe"] for row in view["tables"][relation]] == relations[relation]
    download = read_csv_as_text(download_by_click(page, "Download CSV"))
    assert download.loc[0, [f"direction: {CROHN}", f"direction: {DIABETES}"]].tolist() == ["decreased", "increased"]
    for row in list_rows([view], "opposite", "shared", "only1"):
        for disease in row["links"].keys() - {"Microbe"}:
            (pair_view,) = read_views(page, [row["links"][disease]])
            assert pair_view["title"] == f"{row['cells']['Microbe']} in {disease}"
            assert pair_view["tables"]["evidence"][0]["cells"]["Direction"] == row["cells"][disease]

    (pair_view,) = read_views(page, [format_fragment("pair", disease=CROHN, microbe="Roseburia")])
    pooled = ml.evidence(CROHN, cohort_dataset, microbe="Roseburia").iloc[0]
    expect(page.locator("figure")).to_contain_text("{effect:.2f} ({effect_low:.2f}-{effect_high:.2f})".format(**pooled))
    assert len(pair_view["tables"]["cohorts"]) == 3
    assert_accessible_layout(page)


@in_every_browser
def test_state_survives_reload_and_back_and_is_downloaded(explorer_page, predictor, download_by_click):
    page = explorer_page
    assert_accessible_layout(page)
    submit_search(page, "crohns")
    expect(page.locator("h1")).to_be_focused()
    page.get_by_label("Site").select_option("gut")
    page.get_by_label("Rank").select_option("genus")
    section = get_section(page, UNESTABLISHED_TITLE)
    section.get_by_role("button", name="Microbe", exact=True).press("Enter")
    section.get_by_placeholder("Filter rows").fill("ro weak")
    evidence = ml.evidence(CROHN, predictor.data, "gut", rank="genus", top=None)
    expected_labels = sorted(name for name in evidence.query("grade == 'weak'")["microbe"] if "ro" in name.lower())
    assert len(expected_labels) > 1
    expect(section.locator("td.name")).to_have_text(expected_labels)
    section.locator(".opener").first.press("Enter")
    assert_accessible_layout(page)

    link = section.locator("td.name a").last
    link.focus()
    scroll_position = get_scroll_position(page)
    assert scroll_position > 0
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(f"{expected_labels[-1]} in {CROHN}")
    assert get_scroll_position(page) == 0
    assert_accessible_layout(page)

    for restore_view in (lambda: page.evaluate("history.back()"), page.reload):
        restore_view()
        expect(section.locator("td.name")).to_have_text(expected_labels)
        expect(section.locator(".evidence a").first).to_contain_text("PMID")
        expect(section.get_by_placeholder("Filter rows")).to_have_value("ro weak")
        expect(section.locator("th").first).to_have_attribute("aria-sort", "ascending")
        expect(page.get_by_label("Rank")).to_have_value("genus")
        assert get_scroll_position(page) == scroll_position
    download = read_csv_as_text(download_by_click(page, "Download CSV", section))
    assert download["microbe"].tolist() == get_row_labels(section)


@in_every_browser
def test_markup_in_name_stays_text(explorer_page):
    submit_search(explorer_page, XSS_PAYLOAD)
    expect(explorer_page.locator("h1")).to_have_text(XSS_PAYLOAD)
    explorer_page.locator("td.name a").first.click()
    expect(explorer_page.locator("h1")).to_contain_text(f"{XSS_PAYLOAD} in ")
    expect(explorer_page.locator("img")).to_have_count(0)


def test_comparison_is_chosen_by_search(explorer_page):
    explorer_page.set_viewport_size(DESKTOP_VIEWPORT)
    submit_search(explorer_page, "obesity")
    explorer_page.get_by_role("searchbox", name="Choose the other").fill("crohn")
    explorer_page.keyboard.press("Enter")
    expect(explorer_page.locator("h1")).to_have_text(f"Obesity and {CROHN}")
    assert_accessible_layout(explorer_page)


def test_invalid_address_shows_not_found_view_or_defaults(explorer_page):
    fragments = ["#disease?disease=constructor", "#constructor?", "#exposure?exposure=__proto__"]
    assert {view["title"] for view in read_views(explorer_page, fragments)} == {"Not in this data"}
    invalid_state = "&unestablished.sort=nothing&unestablished.open=x.99999&established.rows=-1"
    fragment = format_fragment("disease", disease=CROHN)
    view, default_view = read_views(explorer_page, [fragment + invalid_state, fragment])
    assert view["tables"] == default_view["tables"]


def test_data_without_sites_has_matching_pair_views(open_explorer, data_file):
    page = open_explorer(ml.fit(pd.read_csv(data_file).drop(columns="site"), "wmghmda"))
    views = read_views(page, [format_fragment("disease", disease=CROHN)])
    assert_evidence_rows_match_pair_views(page, list_rows(views, *EVIDENCE_TABLE_IDS), "Microbe")
    assert_candidate_rows_match_pair_views(page, list_rows(views, "candidates"))


def test_conclusion_names_site_of_each_direction(open_explorer):
    rows = [("feces", "increased"), ("saliva", "decreased")] * 3
    findings = pd.DataFrame(rows, columns=["site", "direction"]).assign(
        disease=CROHN, microbe="Prevotella", pmid=range(1, 7)
    )
    page = open_explorer(ml.fit(pd.concat([findings, make_findings()]), "wmghmda"))
    (view,) = read_views(page, [format_fragment("microbe", microbe="Prevotella")])
    assert f"increased in: {CROHN} (gut)." in view["text"]
    assert f"decreased in: {CROHN} (oral)." in view["text"]


def test_header_links_to_workspace_only_if_served(explorer_page, predictor, tmp_path):
    link = explorer_page.get_by_role("link", name="Analyse your own study")
    expect(link).to_have_count(0)
    path = tmp_path / "served.html"
    path.write_bytes(render_html_page("Served", {"explorer": build_explorer_payload(predictor), "workspaceUrl": "/"}))
    explorer_page.goto(path.as_uri())
    expect(link).to_have_attribute("href", "/")

"""Browser tests of the behaviour that all reports share, on a constructed report."""

import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

from microbelink.data.description import build_provenance
from microbelink.evidence_synthesis.grades import GRADES
from microbelink.report.page import (
    CitedStatement,
    Figure,
    NetworkEdge,
    NetworkSpec,
    PlotSpec,
    Report,
    ReportSection,
    RowDetails,
)
from tests.browser_fixtures import in_every_browser
from tests.report.browser_actions import get_row_labels, get_scroll_position, get_section, read_csv_as_text
from tests.report.page_assertions import XSS_PAYLOAD, assert_accessible_layout

ROW_COUNT = 240
TITLE = "What is known of Crohn's disease"
UNTRUSTED_NAMES = [XSS_PAYLOAD, "=SUM(A1)", "+1", "@cmd", 'a "quoted", name', "{{ 7 * 7 }}"]
PRERENDERED_SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="90pt" height="30pt" viewBox="0 0 90 30"/>'


def build_report():
    """Return a report with a long table, a wide table and a collapsed table."""
    names = [*UNTRUSTED_NAMES, *(f"Taxon {index}" for index in range(len(UNTRUSTED_NAMES), ROW_COUNT))]
    table = pd.DataFrame({"microbe": names, "effect": [0.3 + index % 40 / 100 for index in range(ROW_COUNT)]})
    table = table.assign(
        effect_low=table["effect"] - 0.1,
        effect_high=table["effect"] + 0.1,
        direction_a=["increased", "decreased"] * (ROW_COUNT // 2),
        grade=["weak", "mixed", None, "strong", "moderate"] * (ROW_COUNT // 5),
        specificity=-0.001,
    )
    citations = [("A paper", "https://example.org/1"), ("A script", "javascript:alert(1)")]
    edges = [
        NetworkEdge("Blautia", "microbe", "agrees", 1, "increased"),
        NetworkEdge("Dorea", "microbe", "opposes", -1),
    ]
    contributions = [("relatives", 1.0), ("site", -0.5)]
    details = [RowDetails([CitedStatement("Papers", f"On {name}.", citations)], contributions, edges) for name in names]
    headings = {"microbe": "Microbe", "direction_a": "Direction", "grade": "Grade", "effect": "AUC"}
    plot = PlotSpec("Effects", "", "microbe", "effect", "effect_low", "effect_high", 0.5)
    plot.axis_title, plot.reference_label, plot.series = "AUC in cases", "chance", "direction_a"
    long_section = ReportSection(
        "Taxa", table, headings | {"specificity": "Specificity"}, "", "microbe", details, [plot]
    )
    long_section.network = NetworkSpec("Shared taxa", "A caption.", "Your taxa", "Candidates")
    long_section.figures = [Figure("Ordination", "A caption.", PRERENDERED_SVG)]
    long_section.download_names = {"direction_a": "direction: Crohn Disease"}

    wide_table = pd.DataFrame({f"measurement{index}": [1.5, 2.5] for index in range(24)})
    wide_table["remark"] = "A remark that is long enough to wrap. " * 4 + "d__Bacteria;" * 12
    sections = [
        long_section,
        ReportSection("Remarks", wide_table, {column: column for column in wide_table}),
        ReportSection("Appendix", table, headings, label_column="microbe", is_collapsed=True),
    ]
    notes = [f"Note {index}." for index in range(5)]
    provenance = build_provenance(None) | {"vocabularies": {}}
    return Report(TITLE, ["The conclusion.", XSS_PAYLOAD], notes, sections, provenance)


@pytest.fixture(scope="module")
def report_url(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_bytes(build_report().render_html())
    return path.as_uri()


@pytest.fixture
def report_page(page, report_url):
    page.goto(report_url)
    page.locator("h1").wait_for()
    return page


def read_svg_texts(path):
    return ["".join(node.itertext()) for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_phone_layout_opens_with_conclusion_and_contents(report_page):
    page = report_page
    assert_accessible_layout(page)
    expect(page.locator(".lead")).to_be_in_viewport()
    expect(page.get_by_role("navigation", name="Contents")).to_be_in_viewport(ratio=1)
    expect(page.locator("tbody tr")).to_have_count(10)
    page.get_by_placeholder("Filter rows").fill("Taxon 1")
    page.get_by_role("link", name="Appendix").press("Enter")
    expect(page.get_by_role("button", name="Appendix")).to_be_focused()
    expect(get_section(page, "Appendix").locator("td.name").first).to_be_in_viewport()
    expect(page.get_by_placeholder("Filter rows").first).to_have_value("Taxon 1")
    page.go_back()
    expect(page.get_by_role("button", name="Appendix")).to_have_attribute("aria-expanded", "false")
    expect(page.get_by_placeholder("Filter rows")).to_be_in_viewport()


@in_every_browser
def test_download_has_every_filtered_row_in_order(report_page, download_by_click):
    page = report_page
    page.get_by_placeholder("Filter rows").fill("DECREASED")
    page.get_by_role("button", name="AUC").press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("output")).to_have_text("10 of 120 rows with “DECREASED”, of 240")
    download = read_csv_as_text(download_by_click(page, "Download CSV"))
    page.get_by_role("button", name="Show all").press("Enter")
    expect(page.locator("td.name")).to_have_count(120)
    assert download["microbe"].str.removeprefix("'").tolist() == get_row_labels(page)
    assert download["effect"].astype(float).is_monotonic_decreasing
    assert set(download["direction: Crohn Disease"]) == {"decreased"}


@in_every_browser
def test_untrusted_text_stays_text_in_page_and_downloads(report_page, download_by_click):
    page = report_page
    assert get_row_labels(page)[: len(UNTRUSTED_NAMES)] == UNTRUSTED_NAMES
    page.locator(".opener").first.press("Space")
    expect(page.locator(".evidence p")).to_contain_text(f"On {XSS_PAYLOAD}. Source: A paper; A script")
    expect(page.locator(".evidence a")).to_have_text(["A paper"])
    expect(page.locator("img[onerror]")).to_have_count(0)
    names = read_csv_as_text(download_by_click(page, "Download CSV"))["microbe"].head(len(UNTRUSTED_NAMES))
    assert names.tolist() == [XSS_PAYLOAD, "'=SUM(A1)", "'+1", "'@cmd", 'a "quoted", name', "{{ 7 * 7 }}"]
    svg_texts = read_svg_texts(download_by_click(page, "Save SVG", page.locator("figure").nth(1)))
    assert XSS_PAYLOAD.replace(" ", "") in [text.replace(" ", "") for text in svg_texts]
    with download_by_click(page, "Save PNG", page.locator("figure").nth(1)).open("rb") as stream:
        assert imread(stream, "png").std() > 0.05


@in_every_browser
def test_address_holds_filter_sort_page_size_and_open_rows(report_page):
    page = report_page
    page.get_by_placeholder("Filter rows").fill("taxon")
    page.get_by_role("button", name="Grade").click()
    page.get_by_role("button", name="Show 50 more").click()
    page.locator(".opener").nth(30).click()
    page.get_by_role("button", name="Remarks").click()
    expect(page.locator("tbody tr")).to_have_count(60 + 1 + 2)
    cells = page.locator("td[data-heading], .evidence p")
    expected_texts = cells.all_text_contents()
    url = page.url
    page.goto("about:blank")
    page.goto(url)
    expect(cells).to_have_text(expected_texts)


def test_reload_restores_scroll_position(report_page):
    report_page.evaluate("scrollTo(0, 900)")
    report_page.evaluate("async () => { while (history.state?.scrollY !== 900) await new Promise(setTimeout); }")
    report_page.reload()
    report_page.locator("h1").wait_for()
    assert get_scroll_position(report_page) == 900


def test_grades_sort_in_their_order_with_blanks_last(report_page, report_url):
    for sort, expected_grades in (("grade", GRADES), ("-grade", GRADES[::-1])):
        report_page.goto(f"{report_url}#?s1.rows=all&s1.sort={sort}")
        cells = report_page.locator("[data-heading=Grade]")
        expect(cells.first).to_have_text(expected_grades[0])
        assert list(dict.fromkeys(cells.all_text_contents())) == [*expected_grades, ""]
    assert set(report_page.locator("[data-heading=Specificity]").all_text_contents()) == {"0.00"}


def test_no_column_is_cut_at_any_width(report_page):
    report_page.get_by_role("button", name="Remarks").click()
    report_page.locator(".opener").first.click()
    for width in (1920, 1024, 390):
        report_page.set_viewport_size({"width": width, "height": 800})
        remark = report_page.locator("[data-heading=remark]").first
        remark.evaluate("(cell) => cell.scrollIntoView({ block: 'center' })")
        expect(remark).to_be_in_viewport(ratio=0.99)
        assert report_page.evaluate("scrollX") == 0
    assert_accessible_layout(report_page)


def test_saved_figures_stand_alone(report_page, download_by_click):
    image_path, plot_path, network_path = (
        download_by_click(report_page, "Save SVG", figure) for figure in report_page.locator("figure").all()
    )
    assert image_path.read_bytes() == PRERENDERED_SVG
    subtitle = f"{TITLE}. The first 20 of {ROW_COUNT} rows."
    plot_texts = {"Effects", subtitle, "AUC in cases", "0.2", "chance (0.5)", "increased", "decreased", "95% interval"}
    assert plot_texts <= set(read_svg_texts(plot_path))
    network_texts = {"Shared taxa", "Your taxa", "Blautia\u00a0↑", "Dorea", "agrees", "opposes", "Taxon 9"}
    assert network_texts <= set(read_svg_texts(network_path))


def test_file_names_say_what_files_hold(report_page):
    report_page.get_by_placeholder("Filter rows").fill("strong")
    file_names = []
    for button_name in ("Download CSV", "Save SVG"):
        with report_page.expect_download() as download_info:
            report_page.get_by_role("button", name=button_name).last.click()
        file_names.append(download_info.value.suggested_filename)
    assert file_names == ["crohn-disease-taxa-filtered.csv", "crohn-disease-shared-taxa.svg"]


def test_print_has_shown_rows_notes_and_definitions(report_page):
    page = report_page
    expect(page.get_by_text("Note 4.")).to_be_hidden()
    page.emulate_media(media="print")
    for selector in (".notes li", ".terms dd", "th .print-only", "output", "footer dd"):
        expect(page.locator(selector).first).to_be_visible()
    expect(page.get_by_role("button", name="Download CSV")).to_be_hidden()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 3


def test_page_includes_licences_of_bundled_libraries():
    html = build_report().render_html().decode()
    for package_name in ("preact", "@observablehq/plot", "@tanstack/table-core", "d3-dsv", "damerau-levenshtein"):
        assert re.search(rf"\n{package_name} [\d.]+\n\n.{{0,200}}Copyright", html, re.DOTALL)

"""End-to-end tests of the workspace page in a browser."""

import base64
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import microbelink as ml
from microbelink.server.form import FORM_OPTIONS
from microbelink.utils.limits import MAX_UPLOAD_BYTES
from tests.browser_fixtures import in_every_browser
from tests.report.page_assertions import XSS_PAYLOAD, assert_accessible_layout
from tests.server.client import start_server
from tests.server.studies import (
    TAXA,
    assert_command_reproduces_workbook,
    make_result,
    make_study,
    read_workbook,
    write_study,
    write_tables,
)

_DROP_FILES_SCRIPT = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, content, size] of files) {
    const file = new File([Uint8Array.from(atob(content), character => character.charCodeAt(0))], name);
    dataTransfer.items.add(size ? Object.defineProperty(file, "size", {value: size}) : file);
  }
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""
_JOB_TIMEOUT_MS = 60_000


@pytest.fixture(autouse=True)
def extend_assertion_timeout():
    """Extend the timeout of `expect` to cover a job, which can include fitting the model."""
    expect.set_options(timeout=_JOB_TIMEOUT_MS)
    yield
    expect.set_options(timeout=None)


@pytest.fixture
def workspace(page, server):
    page.goto(server.url)
    expect(page.get_by_text("Add a result, a list of taxa")).to_be_visible()
    yield page
    page.goto("about:blank")  # the page must not check files that the server's teardown removes


def wait_for_check(page):
    expect(page.locator(".check")).to_have_attribute("aria-busy", "false")


def drop_files(page, paths):
    page.evaluate(_DROP_FILES_SCRIPT, [(path.name, base64.b64encode(path.read_bytes()).decode(), 0) for path in paths])
    for path in paths:
        expect(page.get_by_label(f"Role of {path.name}")).to_be_visible()
    wait_for_check(page)


def get_group_checkbox(page, option, group):
    return page.locator(f"[data-option={option}]").get_by_label(
        re.compile(f"^{re.escape(group)} \\(".replace("/", r"\/"))
    )


def select_groups(page, cases, controls):
    for option, groups in (("case", cases), ("control", controls)):
        for group in groups:
            get_group_checkbox(page, option, group).press("Space")


def wait_for_report(page, server):
    """Wait for the report that the page shows for its form, and return its run."""
    link = page.locator(".run.current .open-report")
    expect(link).to_be_visible()
    return server.get_run(link.get_attribute("href").split("/")[-1])


def run_form(page, server):
    page.get_by_role("button", name="Run", exact=True).press("Enter")
    return wait_for_report(page, server)


@in_every_browser
def test_groups_pooled_by_keyboard_match_cli_output(workspace, server, tmp_path):
    page = workspace
    assert "token" not in page.url
    drop_files(page, write_study(tmp_path)[::-1])
    expect(page.get_by_label("Group column")).to_have_value("diagnosis")
    expect(page.locator(".problem")).to_have_text("Choose which groups are the cases and which are the controls.")
    expect(page.locator("[data-option=control] :checked")).to_have_count(0)
    select_groups(page, ["CD", "UC"], ["Control"])
    expect(page.locator(".description")).to_contain_text("Cases: CD and UC (24). Controls: Control (12).")
    page.get_by_role("button", name="Use Covariates: age").press("Enter")
    page.get_by_label("Disease", exact=True).press_sequentially("Crohn's disease")
    page.keyboard.press("Enter")
    run = wait_for_report(page, server)
    assert run["form"]["options"] == {
        "group": "diagnosis",
        "case": ["CD", "UC"],
        "control": ["Control"],
        "adjust": ["age"],
        "disease": "Crohn's disease",
    }
    page.get_by_text("Command that reproduces it").press("Enter")
    assert_accessible_layout(page)
    workbook_url = page.get_by_role("link", name="Workbook").get_attribute("href")
    workbook = server.send_request("GET", workbook_url).content
    assert_command_reproduces_workbook(page.locator("pre").inner_text(), workbook, tmp_path)
    hits = read_workbook(workbook)["names"].query("significant").set_index("input")["direction"]
    assert (hits["Roseburia"], hits["Escherichia"]) == ("decreased", "increased")

    if page.context.browser.browser_type.name == "chromium":  # an unpatched Firefox emits no download event
        with page.expect_download() as download:
            page.get_by_role("link", name="HTML").press("Enter")
        assert download.value.suggested_filename == run["report"]["downloadNames"][0]
    page.locator(".open-report").press("Enter")
    expect(page.locator("h1")).to_have_text(run["report"]["title"])
    expect(page.locator("main")).to_contain_text("cases CD and UC (24), controls Control (12)")


@in_every_browser
def test_option_change_triggers_rerun_and_preserves_state(workspace, server, tmp_path):
    page = workspace
    drop_files(page, write_study(tmp_path))
    select_groups(page, ["CD"], ["Healthy"])
    first_run = run_form(page, server)
    page.locator(".open-report").click()
    page.wait_for_url(re.compile("/reports/"))
    page.go_back()
    get_group_checkbox(page, "control", "Control").check()
    expect(page.locator(".run.current")).to_contain_text("Control and Healthy (20)")
    expect(page.locator(".run:not(.current)")).to_contain_text("Control groups: Healthy")

    page.get_by_label("Threshold").press_sequentially("1e-")
    expect(page.locator(".run.current")).to_have_count(0)
    page.get_by_label("Threshold").press_sequentially("30")
    page.reload()
    expect(page.get_by_label("Threshold")).to_have_value("1e-30")
    expect(get_group_checkbox(page, "control", "Control")).to_be_checked()
    assert len(server.get_state()["runs"]) == 2

    first_card = page.get_by_role("article", name=f"Report {first_run['number']}")
    first_card.get_by_role("button", name="Use its choices").click()
    assert wait_for_report(page, server) == first_run
    expect(page.get_by_label("Threshold")).to_have_value("")
    page.locator(".run:not(.current)").get_by_role("button", name="Remove").press("Enter")
    expect(page.locator(".run")).to_have_count(1)
    assert len(server.get_state()["uploads"]) == 2


def test_editing_disease_during_run_updates_current_report(workspace, server, tmp_path):
    page = workspace
    (tmp_path / "taxa.txt").write_text("Roseburia\nDorea\n")
    drop_files(page, [tmp_path / "taxa.txt"])
    disease_input = page.get_by_label("Disease", exact=True)
    disease_input.fill("obesity")
    disease_input.press("Enter")
    expect(page.locator(".run.current")).to_be_visible()
    disease_input.fill("ulcerative colitis")
    disease_input.press("Tab")
    assert "Colitis" in wait_for_report(page, server)["report"]["title"]
    expect(page.locator(".run:not(.current) h3")).to_contain_text("Obesity")


@in_every_browser
def test_question_fields_persist_after_double_click_and_reload(workspace, server, tmp_path):
    page = workspace
    drop_files(page, write_tables(tmp_path, {"all.tsv": make_result()}))
    term_choice = page.get_by_role("radio", name="diagnosis")
    term_choice.click()
    expect(page.get_by_role("radio", name="In the cases")).to_be_visible()
    term_choice.click()
    page.get_by_label("Disease", exact=True).fill("Chrons disease")
    expect(page.locator(".question.open")).to_have_count(2)
    assert_accessible_layout(page)
    page.reload()
    expect(term_choice).to_be_checked()
    page.get_by_role("radio", name="In the controls").check()
    page.get_by_role("radio", name="In the cases").press("Space")
    page.get_by_role("radio", name="no study has reported").check()
    page.get_by_role("radio", name="Crohn Disease").press("Space")
    run = run_form(page, server)
    assert run["form"]["options"] == {"covariate": "diagnosis", "positive": "cases", "disease": "Crohn Disease"}
    expected = ml.match(tmp_path / "all.tsv", "cohorts", **run["form"]["options"])
    verdicts = read_workbook(server.download_file(run, ".xlsx"))["verdicts"]
    assert verdicts[["input", "verdict"]].to_numpy().tolist() == expected[["input", "verdict"]].to_numpy().tolist()


@in_every_browser
def test_user_text_is_escaped_and_feature_labels_are_preserved(workspace, server, tmp_path):
    page = workspace
    markup = "<img src=x onerror=alert(1)>"
    counts, metadata = make_study({XSS_PAYLOAD: 12, "=1+1": 8, "<b>B</b>": 12})
    labels = [*TAXA[:-2], "Eubacterium_R", markup]
    paths = write_tables(
        tmp_path,
        {f"{markup}.tsv": counts.assign(taxon=labels), "m.tsv": metadata.rename(columns={"diagnosis": markup})},
    )
    drop_files(page, paths)
    page.get_by_label("Group column").select_option(markup)
    select_groups(page, [XSS_PAYLOAD, "=1+1"], ["<b>B</b>"])
    run = run_form(page, server)
    expect(page.locator(".run.current")).to_contain_text(XSS_PAYLOAD)
    expect(page.locator("main img, main b")).to_have_count(0)
    assert_accessible_layout(page)
    sheets = read_workbook(server.download_file(run, ".xlsx"))
    assert sorted(sheets["names"]["input"]) == sorted(labels)
    assert "=1+1" in set(sheets["ordination"]["group"].str.split(" and ").explode())

    page.set_viewport_size({"width": 1200, "height": 800})
    page.locator(".open-report").click()
    expect(page.locator("main")).to_contain_text(XSS_PAYLOAD)
    section = page.locator("section").filter(has=page.get_by_role("heading", name=re.compile("each name")))
    section.get_by_role("heading").get_by_role("button").click()
    for label in labels:
        section.get_by_placeholder("Filter rows").fill(label)
        expect(section.locator("td.name").get_by_text(label, exact=True)).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_uploads_show_errors_and_can_be_reassigned_or_removed(workspace, server, tmp_path):
    page = workspace
    counts_path, metadata_path = write_study(tmp_path)
    (tmp_path / "paper.pdf").write_bytes(b"%PDF-1.7\n\xff")
    page.locator("[type=file]").set_input_files([counts_path, tmp_path / "paper.pdf"])
    expect(page.locator(".files")).to_contain_text("This is a PDF document, not a table.")
    expect(page.locator(".problem")).to_contain_text("counts.tsv holds abundances. Add its sample metadata")
    page.evaluate(_DROP_FILES_SCRIPT, [("huge.tsv", "", MAX_UPLOAD_BYTES + 1)])
    expect(page.get_by_role("alert")).to_have_text("huge.tsv is too large: the limit is 1 GB per file.")
    assert_accessible_layout(page)
    page.get_by_role("button", name="Remove paper.pdf").press("Enter")
    expect(page.locator(".files li")).to_have_count(1)

    drop_files(page, [metadata_path])
    select_groups(page, ["CD"], ["Control"])
    page.get_by_label("Role of samples.tsv").select_option("Not used")
    expect(page.locator(".problem")).to_contain_text("Add its sample metadata")
    page.get_by_label("Role of samples.tsv").select_option("Sample metadata")
    expect(page.locator(".description")).to_contain_text("Cases: CD (14).")


def test_abundance_table_selects_metadata_and_taxonomy_by_shared_ids(workspace, tmp_path):
    page = workspace
    counts, metadata = make_study()
    other_counts, other_metadata = make_study({"case": 10, "control": 10})
    feature_ids = [f"ASV{index}" for index in range(len(TAXA))]
    tables = {
        "1.tsv": other_metadata.assign(sample="T" + other_metadata["sample"]),
        "2.tsv": counts,
        "3.tsv": other_counts.assign(taxon=feature_ids).rename(columns=lambda name: re.sub("^S", "TS", name)),
        "4.tsv": metadata,
        "5.tsv": pd.DataFrame({"id": feature_ids, "genus": TAXA}),
    }
    drop_files(page, write_tables(tmp_path, tables))

    def get_roles():
        return [page.get_by_label(f"Role of {name}").input_value() for name in tables]

    assert get_roles() == ["", "abundances", "", "metadata", ""]
    page.get_by_label("Role of 3.tsv").select_option("abundances")
    expect(page.locator(".description")).to_contain_text("Cases: case (10). Controls: control (10).")
    assert get_roles() == ["metadata", "", "abundances", "", "taxonomy"]


def test_taxonomy_is_not_paired_with_another_study_that_has_the_same_feature_ids(workspace, tmp_path):
    page = workspace
    counts, metadata = make_study()
    counts = counts.assign(taxon=[f"ASV{index}" for index in range(len(TAXA))])
    taxonomy = pd.DataFrame({"Feature ID": counts["taxon"], "Taxon": [f"g__{taxon}" for taxon in TAXA]})
    drop_files(page, write_tables(tmp_path, {"a.tsv": counts, "a_samples.tsv": metadata, "a_taxa.tsv": taxonomy}))
    taxonomy_role = page.get_by_label("Role of a_taxa.tsv")
    expect(taxonomy_role).to_have_value("taxonomy")
    other_counts = counts.rename(columns=lambda header: header.replace("S", "B"))
    other_metadata = metadata.assign(sample=other_counts.columns[1:])
    drop_files(page, write_tables(tmp_path, {"b.tsv": other_counts, "b_samples.tsv": other_metadata}))
    expect(page.get_by_label("Role of b.tsv")).to_have_value("abundances")
    expect(taxonomy_role).to_have_value("")
    drop_files(page, write_tables(tmp_path, {"a_corrected.tsv": counts}))
    expect(taxonomy_role).to_have_value("taxonomy")


def test_hits_of_a_match_can_be_validated(workspace, server, tmp_path):
    page = workspace
    drop_files(page, write_study(tmp_path))
    select_groups(page, ["CD"], ["Control"])
    page.get_by_label("Disease", exact=True).fill("Crohn's disease")
    page.get_by_label("Threshold").fill("1e-30")
    assert run_form(page, server)["report"]["signatureSize"] == 0
    expect(page.get_by_role("button", name="Validate its hits")).to_have_count(0)
    page.get_by_label("Threshold").fill("")
    match_run = run_form(page, server)
    page.get_by_role("button", name="Validate its hits").click()
    expect(page.locator(".run.current h3")).to_contain_text("Validation")
    run = wait_for_report(page, server)
    (tmp_path / "contrast.tsv").write_bytes(server.download_file(match_run, ".tsv"))
    expected = ml.validate_signature(tmp_path / "contrast.tsv", "Crohn's disease", "cohorts")
    actual = read_workbook(server.download_file(run, ".xlsx"))["cohorts"]
    assert actual["auc"].tolist() == pytest.approx(expected["auc"].tolist(), nan_ok=True)
    assert actual["auc"].median() > 0.6


def test_page_has_a_field_for_every_option(workspace, tmp_path):
    page = workspace

    def get_option_names():
        return set(page.locator("[data-option]").evaluate_all("fields => fields.map(field => field.dataset.option)"))

    drop_files(page, write_study(tmp_path))
    page.get_by_text("More options").click()
    page.get_by_label("Add a column to the sample filter").select_option("clinic")
    page.get_by_label("north (15)").check()
    expect(get_group_checkbox(page, "case", "CD")).to_have_accessible_name("CD (5)")
    assert_accessible_layout(page)
    option_names = get_option_names()
    drop_files(page, write_tables(tmp_path, {"result.tsv": make_result()}))
    option_names |= get_option_names()
    page.get_by_role("radio", name="Validate").check()
    assert option_names | get_option_names() == set(FORM_OPTIONS)


def test_bookmark_and_report_links_open_the_explorer(page, tmp_path, data_file):
    with start_server(tmp_path, "--data", data_file) as server:
        page.goto(f"{server.url}#disease?disease=Asthma")
        expect(page.locator("h1")).to_have_text("Asthma")
        assert page.url.startswith(f"{server.origin}/explorer#disease?")
        page.locator(".workspace-link").click()
        expect(page.locator("h1")).to_have_text("Analyse your own study")

        run = server.run_form(
            server.build_form(
                write_study(tmp_path), group="diagnosis", case=["CD"], control=["Control"], disease="asthma"
            )
        )
        page.goto(f"{server.origin}/reports/{run['id']}")
        expect(page.get_by_role("link", name="Explore the evidence")).to_have_attribute("href", "/explorer")
        page.get_by_role("button", name="Roseburia", exact=True).first.click()
        page.get_by_role("link", name="Roseburia in the explorer").click()
        expect(page.locator("h1")).to_have_text("Roseburia")
        page.goto("about:blank")

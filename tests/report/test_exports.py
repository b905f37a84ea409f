"""Tests of the CSV, xlsx, GraphML and GMT output formats."""

import csv
import io
from functools import cache

import networkx as nx
import openpyxl
import pandas as pd
import pytest

import microbelink as ml
from microbelink.report.gmt import format_gmt
from microbelink.report.workbook import build_workbook
from tests.helpers import run_cli

FORMULA = '=HYPERLINK("x")'
MARKUP = "<b>&amp;</b> {microbe}"


@pytest.fixture(scope="module")
def export_predictions(tmp_path_factory):
    """Return a function that writes the predictions for asthma to a named file and returns its path."""
    pairs = [("Asthma", "Dorea"), ("Gout", "Dorea"), ("Gout", FORMULA), ("Gout", MARKUP)]
    output_directory = tmp_path_factory.mktemp("exports")
    data_path = output_directory / "data.csv"
    pd.DataFrame(pairs, columns=["disease", "microbe"]).assign(pmid=5).to_csv(data_path, index=False)

    @cache
    def write_predictions(file_name):
        output_path = output_directory / file_name
        run_cli("predict", "asthma", "--model", "wmghmda", "--data", data_path, "--output", output_path)
        return output_path

    return write_predictions


def test_csv_escapes_formulas_and_round_trips(export_predictions):
    path = export_predictions("out.csv")
    assert {row["microbe"] for row in csv.DictReader(path.read_text().splitlines())} == {f"'{FORMULA}", MARKUP}
    run_cli("data", "export", path.with_name("data.csv"), "--output", path)
    assert set(ml.load(path).microbes.names) == {"Dorea", FORMULA, MARKUP}


def test_xlsx_stores_formulas_as_strings_and_includes_provenance(export_predictions):
    workbook = openpyxl.load_workbook(export_predictions("out.xlsx"))
    assert {(cell.value, cell.data_type) for cell in workbook["results"]["C"][1:]} == {(FORMULA, "s"), (MARKUP, "s")}
    assert ml.__version__ in workbook["provenance"]["B2"].value


def test_graphml_contains_predicted_and_reported_edges(export_predictions):
    graph = nx.read_graphml(export_predictions("out.graphml"))
    graph = nx.relabel_nodes(graph, dict(graph.nodes("name")))
    assert graph.edges["Asthma", MARKUP]["kind"] == "predicted"
    assert graph.edges["Gout", FORMULA]["kind"] == "reported"
    assert graph.edges["Gout", FORMULA]["pmids"] == "5"


def test_graphml_provenance_precedes_nodes(export_predictions):
    graphml_text = export_predictions("out.graphml").read_text()
    assert graphml_text.index('"microbelink"') < graphml_text.index("<node ")


def test_gmt_fields_are_unquoted_and_contain_no_tabs():
    table = pd.DataFrame({"disease": 'A "rare" one', "microbe": ['Bacterium "x"', "two\twords", "=1"]})
    assert format_gmt(table) == 'A "rare" one\tmicrobelink\tBacterium "x"\ttwo words\t\'=1\n'


def test_gmt_has_one_set_per_disease(export_predictions):
    (fields,) = csv.reader(export_predictions("out.gmt").read_text().splitlines(), delimiter="\t")
    assert fields[0] == "Asthma"
    assert set(fields[2:]) == {f"'{FORMULA}", MARKUP}


@pytest.mark.parametrize("row_count", [0, 4, 5])
def test_workbook_has_every_row_of_every_block(monkeypatch, row_count):
    monkeypatch.setattr("microbelink.report.workbook._BLOCK_ROW_COUNT", 2)
    rows = [("Dorea", 1.5), (None, 2), ("Rothia", None), ("Blautia", -1), ("Dialister", 0)][:row_count]
    content = build_workbook({"taxa": pd.DataFrame(rows, columns=["taxon", "effect"])}, {})
    assert list(openpyxl.load_workbook(io.BytesIO(content))["taxa"].values) == [("taxon", "effect"), *rows]

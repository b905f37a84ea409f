"""Tests that a mistyped option, a permuted table or another locale gives the same result or an error."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import microbelink as ml
from tests.cohort.test_sample_input import COUNTS, METADATA
from tests.io.test_round_trips import TAXA, TOOLS, build_result, read_directions
from tests.profiles import scale_example_count

TRUE_STATISTICS = pd.DataFrame(
    {"taxon": TAXA, "effect": [1.5, -2.5, 0.3, -0.4, 1.7, -1], "q": [0.01, 0.02, 0.7, 0.3, 0.001, 1]}
)
EXPECTED_DIRECTIONS = {"Dorea": "increased", "Rothia": "decreased", "Veillonella": "increased"}
GROUP_PAIRS = [("CD", "Control"), ("Dry", "Moist"), ("Yes", "No"), ("armB", "armA")]


@st.composite
def draw_typo(draw, original_text):
    index = draw(st.integers(0, len(original_text) - 1))
    prefix = original_text[:index]
    letter = original_text[index]
    suffix = original_text[index + 1 :]
    deletion = prefix + suffix
    duplication = prefix + letter + letter + suffix
    transposition = prefix + suffix[:1] + letter + suffix[1:]
    substitution = f"{prefix}q{suffix}"
    typos = [deletion, duplication, transposition, substitution]
    return draw(st.sampled_from([*filter(None, typos), original_text.swapcase(), f" {original_text} "]))


@pytest.mark.parametrize("tool", TOOLS)
@settings(max_examples=scale_example_count(25))
@given(st.sampled_from(GROUP_PAIRS), st.booleans(), st.data())
def test_mistyped_option_gives_same_directions_or_error(tmp_path_factory, tool, groups, is_case_reference, data):
    path = tmp_path_factory.getbasetemp() / "result.tsv"
    table = build_result(tool, TRUE_STATISTICS, "group", *groups, is_case_reference)
    table.to_csv(path, sep="\t", index=False, header=tool != "lefse")
    options = dict(zip(("case", "control"), groups, strict=True))
    assert read_directions(path, **options) == EXPECTED_DIRECTIONS
    option_name, value = data.draw(st.sampled_from([*options.items(), ("covariate", "group")]))
    options = data.draw(st.sampled_from([options, {}])) | {option_name: data.draw(draw_typo(value))}
    try:
        directions = read_directions(path, **options)
    except ml.InputError:
        return
    assert directions == EXPECTED_DIRECTIONS


@pytest.mark.parametrize("tool", TOOLS)
@settings(max_examples=scale_example_count(15))
@given(st.booleans(), st.data())
def test_permuted_table_gives_same_directions_or_error(tmp_path_factory, starter, tool, is_case_reference, data):
    path = tmp_path_factory.getbasetemp() / "result.tsv"
    table = build_result(tool, TRUE_STATISTICS, "group", "CD", "Control", is_case_reference)
    table = table.iloc[data.draw(st.permutations(range(len(TAXA))))]
    table.to_csv(path, sep="\t", index=False, header=tool != "lefse")
    assert read_directions(path) == EXPECTED_DIRECTIONS
    table = table[data.draw(st.permutations(list(table)))]
    table.to_csv(path, sep="\t", index=False, header=tool != "lefse")
    try:
        hits = ml.match_details(path, starter).taxa.query("significant")
    except ml.InputError:
        return
    assert hits.set_index("microbe")["direction"].to_dict() == EXPECTED_DIRECTIONS


def write_text(table, path, encoding="utf-8", prefix="", **options):
    path.write_bytes((prefix + table.to_csv(index=False, **options)).encode(encoding))


def write_german_excel(table, path):
    translated_table = table.apply(
        lambda column: column.map({True: "WAHR", False: "FALSCH"}) if column.dtype == bool else column
    )
    write_text(translated_table, path, "cp1252", sep=";", decimal=",", lineterminator="\r\n")


def write_table_with_empty_cells(table, path):
    padded_table = table.astype(str).assign(**{"": "", " ": ""}).reindex([*table.index, "empty", "rows"])
    write_text(padded_table, path)


def write_workbook(table, path):
    with path.open("wb") as stream:
        table.to_excel(stream, index=False, startrow=2, startcol=1, engine="openpyxl")


WRITERS = {
    "Excel's CSV UTF-8": lambda table, path: write_text(table, path, "utf-8-sig", lineterminator="\r\n"),
    "Excel's Unicode text": lambda table, path: write_text(table, path, "utf-16", sep="\t", lineterminator="\r\n"),
    "Excel for Mac": lambda table, path: write_text(table, path, lineterminator="\r"),
    "German Excel": write_german_excel,
    "a sep= line": lambda table, path: write_text(table, path, prefix="sep=;\n", sep=";"),
    "quoted decimal commas": lambda table, path: write_text(table, path, decimal=",", quoting=csv.QUOTE_ALL),
    "scientific notation": lambda table, path: write_text(table, path, float_format="%.12E", sep=";", decimal=","),
    "a title": lambda table, path: write_text(table, path, prefix="Table S1\n\n"),
    "empty rows and columns": write_table_with_empty_cells,
    "a workbook": write_workbook,
}
RESULT = TRUE_STATISTICS.set_axis(["Genus", "log2FC (CD vs HC)", "padj"], axis=1).assign(
    reject=TRUE_STATISTICS["q"] <= 0.05
)
ABUNDANCES = (COUNTS / COUNTS.sum()).round(8).rename_axis("taxon").reset_index()
SAMPLE_METADATA = METADATA.assign(
    bmi=np.random.default_rng(0).normal(25, 3, 24).round(1), city=["Köln", "Köln", "Nîmes"] * 8
)
ASSOCIATIONS = TRUE_STATISTICS.set_axis(["Microbe", "log2FC", "FDR"], axis=1).assign(
    Disease="Sjögren's syndrome", PMID=31234567
)


@pytest.mark.parametrize("file_format", WRITERS)
def test_results_are_independent_of_file_format(tmp_path, starter, file_format):
    paths = {}
    tables = {"result": RESULT, "abundances": ABUNDANCES, "samples": SAMPLE_METADATA, "pairs": ASSOCIATIONS}
    for table_name, table in tables.items():
        paths[table_name] = tmp_path / table_name
        WRITERS[file_format](table, paths[table_name])
    assert read_directions(paths["result"]) == EXPECTED_DIRECTIONS

    options = {"group": "dx", "adjust": ["bmi", "city"]}
    pd.testing.assert_frame_equal(
        ml.match_details(paths["abundances"], starter, metadata=paths["samples"], **options).taxa,
        ml.match_details(ABUNDANCES, starter, metadata=SAMPLE_METADATA, **options).taxa,
    )

    records = ml.load(paths["pairs"]).records
    assert records.set_index("microbe")["direction"].to_dict() == EXPECTED_DIRECTIONS
    assert set(records["disease"]) == {"Sjogren's Syndrome"}
    assert set(records["pmid"]) == {31234567}


def test_percentages_with_decimal_commas_equal_proportions(tmp_path, starter):
    file_text = (ABUNDANCES.set_index("taxon") * 100).to_csv(sep=";", float_format="%.6f%%")
    (tmp_path / "abundances.csv").write_text(re.sub(r"(?<=\d)\.", ",", file_text))
    pd.testing.assert_frame_equal(
        ml.match_details(tmp_path / "abundances.csv", starter, metadata=METADATA, group="dx").taxa,
        ml.match_details(ABUNDANCES, starter, metadata=METADATA, group="dx").taxa,
    )

"""Loading of user association files in different encodings, formats and layouts."""

import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import microbelink as ml
from microbelink.io.directions import parse_direction
from microbelink.io.values import parse_number, parse_pmids, parse_year
from tests.profiles import scale_example_count

TABLE = pd.DataFrame(
    [
        ("Colitis, Ulcerative", "Firmicutes", "Reduced", "stool", "101", "2018"),
        ("ulcerative colitis", "Bacillota", "down", "Faeces", "102", "2019"),
        ("Sjögren’s syndrome", "Veillonella", "up", "saliva", "103", "2020"),
        ("Asthma", "k__Bacteria; g__Veillonella", "Elevated", "sputum", "", "2020"),
    ],
    columns=["Disease", "Microbe", "Direction", "Body site", "PMID", "Year"],
)
EXPECTED_ROWS = [
    ["Colitis, Ulcerative", "Bacillota", "decreased", "gut", 101, 2018],
    ["Colitis, Ulcerative", "Bacillota", "decreased", "gut", 102, 2019],
    ["Sjogren's Syndrome", "Veillonella", "increased", "oral", 103, 2020],
    ["Asthma", "Veillonella", "increased", "airway", pd.NA, 2020],
]


def load_content(tmp_path, content, file_name="table.csv", **options):
    (tmp_path / file_name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return ml.load(tmp_path / file_name, **options)


def get_finding_rows(dataset):
    return dataset.records[["disease", "microbe", "direction", "site", "pmid", "year"]].to_numpy().tolist()


def get_pairs(dataset):
    return set(zip(dataset.records["disease"], dataset.records["microbe"], strict=True))


@settings(max_examples=scale_example_count(150))
@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    preamble=st.sampled_from(["", "Table 1. Microbes, diseases and studies\n\n", "# exported\n"]),
    transform_cell=st.sampled_from([str, str.upper, str.lower, lambda cell: f" {cell}\u00a0"]),
    has_empty_rows=st.booleans(),
    column_order=st.permutations(list(TABLE.columns)),
)
def test_text_format_does_not_affect_findings(
    tmp_path, separator, encoding, newline, preamble, transform_cell, has_empty_rows, column_order
):
    table = TABLE[column_order].map(transform_cell).rename(columns=transform_cell)
    file_text = table.to_csv(sep=separator, index=False, lineterminator="\n")
    if has_empty_rows:
        empty_row = separator.join("" for _ in TABLE.columns)
        file_text = file_text.replace("\n", f"\n{empty_row}\n\n")
    content = (preamble + file_text).replace("\n", newline).encode(encoding)
    assert get_finding_rows(load_content(tmp_path, content)) == EXPECTED_ROWS


def test_workbook_cover_sheet_and_offset_are_skipped(tmp_path):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        pd.DataFrame({"About": ["Our findings"]}).to_excel(writer, sheet_name="Cover", index=False)
        TABLE.astype({"Year": float}).to_excel(writer, sheet_name="Data", index=False, startrow=3, startcol=1)
        TABLE.head(1).to_excel(writer, sheet_name="First", index=False)
    assert get_finding_rows(load_content(tmp_path, content.getvalue(), "book.xlsx")) == EXPECTED_ROWS
    assert get_finding_rows(ml.load(f"{tmp_path}/book.xlsx[First]")) == EXPECTED_ROWS[:1]


@pytest.mark.parametrize(
    "file_text",
    [
        "Asthma,Dorea\nObesity,Blautia\nObesity,Dorea\n",
        "Dorea\tAsthma\nBlautia\tObesity\nDorea\tObesity\n",
        "disease,microbe,association\nAsthma,Dorea,1\nAsthma,Rothia,0\nObesity,Blautia,1\nObesity,Dorea,1\n",
        "disease,microbe,change\nAsthma,Dorea,up\nAsthma,Rothia,No change\nObesity,Blautia,up\nObesity,Dorea,up\n",
        "Flora,Disease,Species\nDorea,Asthma,Human\nRothia,Asthma,Mouse\nBlautia,Obesity,Human\nDorea,Obesity,Human\n",
        "Disease,Increased taxa,Decreased taxa\nAsthma,Dorea,\nObesity,Blautia,Dorea\n",
        "left,right\nAsthma,Dorea\nObesity,Blautia\nObesity,Dorea\n",
        ",Dorea,Blautia\nAsthma,1,0\nObesity,1,1\n",
        "Presence\n\nmicrobe;Asthma;Obesity\nDorea;x;x\nBlautia;;x\n",
        "Dorea\tBlautia\nAsthma\t1\t0\nObesity\t1\t1\n",
        "disease_id,disease_type,disease_name,organism_id,organism_name\n1,a,Asthma,1,Dorea\n2,b,Obesity,2,Blautia\n2,b,Obesity,1,Dorea\n",
        (
            "Condition,Host species,Location,NCBI Taxonomy"
            " ID\nAsthma,human,Peru,189330\nObesity,human,Chad,572511\nObesity,human,Chad,189330\n"
        ),
        "Disease,Phylum,Family,Genus,Species\nAsthma,Firmicutes,,Dorea,NA\nObesity,Firmicutes,,Blautia,\nObesity,,,Dorea,\n",
        (
            '[{"disease": "Asthma", "taxon": "Dorea"}, {"disease": "Obesity", "taxon": "Blautia"}, {"disease":'
            ' "Obesity", "taxon": "Dorea"}]'
        ),
    ],
)
def test_table_layouts_give_same_pairs(tmp_path, file_text):
    dataset = load_content(tmp_path, file_text)
    assert get_pairs(dataset) == {("Asthma", "Dorea"), ("Obesity", "Blautia"), ("Obesity", "Dorea")}
    assert dataset.findings.sites == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("disease,year\nAsthma,2020\n", "no microbe column"),
        ("disease,microbe\n", "no row that can be used"),
        ("disease,microbe\nAsthma,\n,Dorea\n", "no row that can be used"),
        ("disease,microbe,taxon\nAsthma,Dorea,Blautia\n", "columns={'microbe': 'taxon'}"),
        ("disease,microbe\nAsthma,Dorea\nColitis, Ulcerative,Dorea\n", "Line 3"),
        ("disease,microbe\nColitis, Ulcerative,Dorea\n", "Line 2"),
        ('disease,microbe\n"Asthma,Dorea\nObesity,Dorea\n', "never closed"),
        (",Dorea,Blautia\nAsthma,0.3,0\nObesity,1,1\n", "fractions"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
    ],
)
def test_invalid_file_raises_input_error_with_cause(tmp_path, content, message):
    with pytest.raises(ml.InputError, match=message):
        load_content(tmp_path, content)


def test_columns_parameter_resolves_ambiguous_column(tmp_path):
    dataset = load_content(tmp_path, "disease,microbe,taxon\nAsthma,Dorea,Blautia\n", columns={"microbe": "Taxon"})
    assert get_pairs(dataset) == {("Asthma", "Blautia")}


def test_excluded_rows_and_unparsed_values_are_logged(tmp_path, caplog):
    dataset = load_content(
        tmp_path, "disease,microbe,direction\nAsthma,Dorea,sideways\nAsthma,,up\nDiet,Dorea,up\nAsthma,ASV_7,up\n"
    )
    assert get_pairs(dataset) == {("Asthma", "Dorea"), ("Asthma", "ASV_7")}
    for expected_text in ("no microbe", "an exposure", "sideways", "ASV_7"):
        assert expected_text in caplog.text


def test_keep_names_normalizes_only_case_and_whitespace():
    table = pd.DataFrame({"disease": "Asthma", "microbe": ["Firmicutes", " firmicutes", "Bacillota"]})
    assert ml.load(table, keep_names=True).shape == (1, 2)
    assert ml.load(table).shape == (1, 1)


def test_shared_pmid_merges_studies_across_sources():
    first_table = pd.DataFrame({"disease": "Asthma", "microbe": ["Dorea", "Blautia"], "pmid": 7, "year": 2018})
    second_table = pd.DataFrame({"disease": "asthma", "microbe": ["Dorea", "Rothia"], "pmid": "PMID: 7", "year": 2019})
    records = ml.load([first_table, second_table]).records
    assert (len(records), set(records["study"]), set(records["year"])) == (3, {"PMID:7"}, {2019})


def test_study_labels_and_column_selections_are_scoped_to_source():
    first_table = pd.DataFrame({"disease": ["Asthma"], "microbe": "Dorea", "study": 1, "pmid": 7, "year": 2010})
    second_table = pd.DataFrame({"illness": ["Gout"], "what": "Dorea", "study": 1, "year": 2021})
    records = ml.load([ml.load(first_table), second_table], columns={"microbe": "what"}).records
    assert (records["pmid"].tolist(), records["year"].tolist()) == ([7, pd.NA], [2010, 2021])


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("direction", ["up", "-"], ["increased", ""]),
        ("direction", ["+", "-"], ["increased", "decreased"]),
        ("evidence", ["High", "Low"], ["", ""]),
    ],
)
def test_direction_parsing_depends_on_column_values(header, cells, expected):
    dataset = ml.load(pd.DataFrame({"disease": "Asthma", "microbe": ["Dorea", "Rothia"], header: cells}))
    assert dataset.findings.get_text_column("direction").tolist() == expected


def test_utf8_without_bom_is_decoded(tmp_path):
    dataset = load_content(tmp_path, "Disease,Microbe,Direction\nMénière disease,Dorea,↓\n")
    assert get_finding_rows(dataset)[0][:3] == ["Meniere Disease", "Dorea", "decreased"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_bom_selects_encoding(tmp_path, encoding):
    content = ("\ufeff" + TABLE.to_csv(index=False)).encode(encoding)
    assert get_finding_rows(load_content(tmp_path, content)) == EXPECTED_ROWS


def test_merged_cells_are_copied_to_each_row(tmp_path):
    table = pd.DataFrame(
        {"disease": ["Asthma", "Obesity", "Obesity"], "microbe": ["Dorea", "Blautia", "Dorea"], "n": 1}
    )
    table.set_index(["disease", "microbe"]).to_excel(tmp_path / "merged.xlsx", merge_cells=True)
    assert get_pairs(ml.load(tmp_path / "merged.xlsx")) == set(zip(table["disease"], table["microbe"], strict=True))


def test_study_label_with_different_years_gives_separate_studies():
    table = pd.DataFrame({"disease": ["Asthma", "Gout"], "microbe": "Dorea", "study": "Wang", "year": [2015, 2021]})
    assert ml.load(table).records["year"].tolist() == [2015, 2021]


def test_external_table_has_expected_shape(find_external_file):
    dataset = ml.load(find_external_file("../../inputs/associations.csv"))
    assert (*dataset.shape, dataset.matrix.sum()) == (3, 5, 7)


def test_parse_number_accepts_locale_and_scientific_formats():
    cells = ("1,5", "−2", "1.2E-3", "3 × 10^-2", "5%")
    assert [parse_number(cell) for cell in cells] == [1.5, -2, 0.0012, 0.03, 0.05]
    assert parse_number("<0,05") < 0.05 < parse_number("> 0.05")


def test_parse_year_requires_four_digits():
    for cell in ("2018.0", "03/05/2018", "2018-05-03 00:00:00", "2,018"):
        assert parse_year(cell) == "2018"
    assert parse_year("18") == ""


def test_parse_pmids_accepts_lists_and_urls_but_not_dois():
    assert parse_pmids("PMID: 123; 456") == ["123", "456"]
    assert parse_pmids("https://pubmed.ncbi.nlm.nih.gov/25446201/") == parse_pmids("25,446,201") == ["25446201"]
    assert parse_pmids("10.1186/s12859") == []


def test_parse_direction_returns_direction_in_cases():
    cells = ("Up", "-", "enriched in controls")
    assert [parse_direction(cell) for cell in cells] == ["increased", "decreased", "decreased"]


FUZZ_CELLS = [
    "disease",
    "microbe",
    "taxon",
    "Asthma",
    "Dorea",
    "562",
    "1",
    "0",
    "-1",
    "0,5",
    "",
    '"',
    "#",
    "padj",
    "log2FC",
]
FUZZ_CELLS += [
    "direction",
    "up",
    "metadata",
    "value",
    "class",
    "lfc_x",
    "Genus",
    "year",
    "pmid",
    "NA",
    "inf",
    "taxid",
    "é",
]


@settings(max_examples=scale_example_count(400))
@given(
    st.binary(max_size=60)
    | st.builds(
        lambda rows, separator: "\n".join(map(separator.join, rows)).encode(),
        st.lists(st.lists(st.sampled_from(FUZZ_CELLS), max_size=5), max_size=5),
        st.sampled_from(",;\t"),
    )
)
def test_arbitrary_file_returns_result_or_raises_input_error(tmp_path, starter, content):
    path = tmp_path / "any.csv"
    path.write_bytes(content)
    readers = [
        lambda: ml.load(path).records,
        lambda: ml.resolve(path),
        lambda: ml.resolve(path, diseases=True),
        lambda: ml.match_details(path, starter).taxa,
        lambda: ml.load("starter", disease_similarity=path).records,
    ]
    for reader in readers:
        try:
            assert len(reader())
        except ml.InputError as error:
            assert str(error)


def test_specimen_column_is_read_beside_site_column(caplog):
    table = TABLE.assign(
        Specimen=["Mucosal biopsy", "", "swab", "sputum"], **{"Body site": ["colon", "feces", "oral", "lung"]}
    )
    data = ml.load(table)
    assert data.contrasts["specimen"].tolist() == ["biopsy", "stool", "swab", "sputum"]
    assert "not used" not in caplog.text
    assert ml.evidence("UC", data, specimen="biopsy")["studies"].tolist() == [1]


def test_unrecognized_specimen_is_reported(caplog):
    data = ml.load(TABLE.assign(Specimen=["biopsy", "biopsy", "biopsy", "hair"], **{"Body site": "skin"}))
    assert data.contrasts["specimen"].isna().tolist() == [False, False, False, True]
    assert "no specimen, because these values cannot be parsed: 'hair'" in caplog.text


def test_specimen_column_gives_site_if_table_has_no_site_column():
    contrasts = ml.load(TABLE.rename(columns={"Body site": "Specimen"})).contrasts
    assert contrasts["site"].tolist() == ["gut", "gut", "oral", "airway"]
    assert contrasts["specimen"].tolist() == ["stool", "stool", "saliva", "sputum"]


def test_row_with_several_pmids_is_a_finding_of_each_study(caplog):
    table = TABLE.assign(Disease="Asthma", Microbe=["Dorea", "Blautia", "Roseburia", "Alistipes"], Direction="up")
    table = table.assign(PMID=["101; 102", "103", "101; 102", "103"], Year=["2020", "n.d.", "2020", "n.d."])
    records = ml.load(table.drop(columns="Body site")).records
    expected_rows = [
        ["Dorea", 101],
        ["Dorea", 102],
        ["Blautia", 103],
        ["Roseburia", 101],
        ["Roseburia", 102],
        ["Alistipes", 103],
    ]
    assert records[["microbe", "pmid"]].to_numpy().tolist() == expected_rows
    assert "2 rows are included with no year" in caplog.text

"""Tests of the result readers. `layouts/` contains synthetic values in the layouts of published files."""

import csv
import gzip
import io
import json
import shlex
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import microbelink as ml
from tests.helpers import run_cli

LAYOUT_DIRECTORY = Path(__file__).with_name("layouts")
DIRECTION_SYMBOLS = {"increased": "+", "decreased": "-"}
QIIME_SLICES = {
    "lfc_slice.csv": "id,(Intercept),stateCD\nDorea,0.1,1.5\nRothia,0.2,-2\nBlautia,1,1\n",
    "q_val_slice.csv": "id,(Intercept),stateCD\nRothia,1,0.01\nDorea,1,0.02\nBlautia,0,0.7\n",
    "datapackage.json": json.dumps({"metadata": {"intercept_groups": "state::well"}}),
}
RESULT_CSV = "taxon,log2FC,padj\nDorea,1.5,0.01\nRothia,-2,0.02\nBlautia,1,0.7\n"
EXPECTED_DIRECTIONS = {"Dorea +", "Rothia -"}


def read_taxon_directions(source, data, **options):
    """Return each taxon of `source` that is matched, as its name followed by "+" or "-" if it has a direction."""
    taxa = ml.match_details(source, data, **options).taxa.query("used")
    if "metadata" in options:
        taxa = taxa[taxa["rank"] == "genus"]
    return {f"{row.microbe} {DIRECTION_SYMBOLS.get(row.direction, '')}".strip() for row in taxa.itertuples()}


def parse_cli_options(command_line):
    """Return the options in `command_line` as keyword arguments of `ml.match_details`."""
    tokens = shlex.split(command_line)
    arguments = {}
    for flag, value in zip(tokens[::2], tokens[1::2], strict=True):
        if flag == "--column":
            role, header = value.split("=", 1)
            arguments.setdefault("columns", {})[role] = header
        else:
            arguments[flag.removeprefix("--")] = float(value) if flag == "--threshold" else value
    return arguments


def assert_expected_directions(directory, test_case, dataset):
    """Assert that the file of `test_case` gives its expected taxa, or raises InputError if "ask" is expected."""
    try:
        directions = read_taxon_directions(directory / test_case.file, dataset, **parse_cli_options(test_case.options))
    except ml.InputError as error:
        assert test_case.expected == "ask", error
        return
    assert test_case.expected != "ask", directions
    entries = test_case.expected.split("; ")
    resolved_names = ml.resolve([entry.rstrip(" +-") for entry in entries])["name"]
    expected_directions = {
        f"{taxon_name} {entry[-1]}" if entry.endswith(("+", "-")) else taxon_name
        for taxon_name, entry in zip(resolved_names, entries, strict=True)
    }
    assert directions == expected_directions, test_case


def read_test_cases(directory):
    table = pd.read_csv(directory / "expected.tsv", sep="\t", dtype=str, quoting=csv.QUOTE_NONE)
    return list(table.fillna("").itertuples())


@pytest.mark.parametrize(
    "test_case", read_test_cases(LAYOUT_DIRECTORY), ids=lambda test_case: f"{test_case.file} {test_case.options}"
)
def test_published_layout_gives_expected_directions(test_case, starter):
    assert_expected_directions(LAYOUT_DIRECTORY, test_case, starter)


@pytest.mark.parametrize("directory_name", ["results", "abundances"])
def test_external_files_give_expected_directions(find_external_file, starter, directory_name, monkeypatch):
    directory = find_external_file(f"../../inputs/{directory_name}")
    monkeypatch.chdir(directory)
    test_cases = read_test_cases(directory)
    failures = []
    for test_case in test_cases:
        try:
            assert_expected_directions(directory, test_case, starter)
        except AssertionError as error:
            failures.append(f"{test_case.file} {test_case.options}: {error}")
    assert len(test_cases) >= 7
    assert not failures, "\n".join(failures)


def test_real_results_give_expected_hit_counts_or_errors(find_external_file, starter):
    directory = find_external_file("../../inputs/real")
    maaslin2_taxa = ml.match_details(directory / "hmp2-maaslin2.tsv", starter, covariate="diagnosis=CD").taxa
    assert maaslin2_taxa["significant"].sum() == 2
    maaslin3_taxa = ml.match_details(directory / "hmp2-maaslin3.tsv", starter, covariate="diagnosis=CD").taxa
    assert (maaslin3_taxa["significant"] & maaslin3_taxa["direction"].isna()).sum() == 7
    assert ml.match_details(directory / "skin-lefse.res", starter, case="Dry").taxa["significant"].sum() == 18
    expected_messages = {
        "surgery-ancombc2.csv": "covariate='surgery_typecolectomy'",
        "skin-lefse.res": "case='Dry'",
        "jacobs-counts.tsv": "abundances",
    }
    for file_name, message in expected_messages.items():
        with pytest.raises(ml.InputError, match=message):
            ml.match(directory / file_name, starter)


def test_qiime_artifact_and_directory_give_same_directions(tmp_path, starter):
    with zipfile.ZipFile(tmp_path / "result.qza", "w") as archive:
        for file_name, file_text in QIIME_SLICES.items():
            archive.writestr(f"0a1b/data/{file_name}", file_text)
            (tmp_path / file_name).write_text(file_text)
        archive.writestr("0a1b/provenance/action/metadata.tsv", "id\tstate\n")
    assert read_taxon_directions(tmp_path / "result.qza", starter, case="CD") == EXPECTED_DIRECTIONS
    assert read_taxon_directions(tmp_path, starter, case="CD") == EXPECTED_DIRECTIONS
    assert "controls well" in ml.match_details(tmp_path, starter, case="CD").notes[0]
    with pytest.raises(ml.InputError, match="qza"):
        ml.match(tmp_path / "lfc_slice.csv", starter)


def test_gzip_stdin_and_ods_inputs_are_read(tmp_path, starter):
    (tmp_path / "result.csv.gz").write_bytes(gzip.compress(RESULT_CSV.encode()))
    assert read_taxon_directions(tmp_path / "result.csv.gz", starter) == EXPECTED_DIRECTIONS
    process = run_cli("match", "-", "--data", "starter", "--show", "names", "--format", "csv", input=RESULT_CSV)
    assert pd.read_csv(io.StringIO(process.stdout)).query("used")["microbe"].tolist() == ["Dorea", "Rothia"]
    cell_template = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = ("".join(map(cell_template.format, line.split(","))) for line in RESULT_CSV.split())
    with zipfile.ZipFile(tmp_path / "result.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        archive.writestr("content.xml", f'<office:body><table:table table:name="a">{body}</table:table></office:body>')
    assert read_taxon_directions(tmp_path / "result.ods", starter) == EXPECTED_DIRECTIONS


def test_first_note_describes_tool_groups_and_counts(tmp_path, starter):
    (tmp_path / "r.csv").write_text(RESULT_CSV)
    summary = ml.match_details(tmp_path / "r.csv", starter).notes[0]
    assert "it names no groups" in summary
    assert "3 rows tested, 2 significant (padj <= 0.05), 2 of" in summary
    (tmp_path / "r.csv").write_text("feature,metadata,value,coef,qval,remark\nDorea,dx,CON,1,0.01,checked twice\n")
    notes = ml.match_details(tmp_path / "r.csv", starter).notes
    assert "read as MaAsLin" in notes[0]
    assert "controls CON" in notes[0]
    assert "'remark'" in notes[1]


def test_tool_option_selects_reader(tmp_path, starter):
    (tmp_path / "r.csv").write_text("taxon,log2FoldChange,padj\nDorea,1.5,0.01\nRothia,-2,0.02\n")
    assert "DESeq2" in ml.match_details(tmp_path / "r.csv", starter, tool="DESeq2").notes[0]
    with pytest.raises(ml.InputError, match="lacks the columns"):
        ml.match(tmp_path / "r.csv", starter, tool="lefser")


def test_approximate_label_is_related_and_coded_label_is_known():
    rows = [("Asthma", "Faecalibacterium", "up", 1), ("Asthma", "Christensenellaceae R-7 group", "up", 1)]
    dataset = ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "direction", "pmid"]))
    assert "Christensenellaceae R-7 group" in list(dataset.microbes.names)
    directions = {"Faecalibacterium_SGB15315": "up", "Christensenellaceae_R-7_group": "up", "Faecalibacterium": "up"}
    assert ml.match(directions, dataset, disease="asthma")["verdict"].tolist() == ["related", "known", "known"]


@pytest.mark.parametrize(
    ("file_name", "column", "expected"),
    [
        ("directions.csv", "direction", {"Faecalibacterium": "decreased", "Escherichia": "decreased"}),
        ("effects.csv", "direction", {"Faecalibacterium": "decreased"}),
        ("foreign_taxids.tsv", "taxid", {"Streptococcus": 1301, "Dorea": 189330}),
        ("hosts.csv", "disease", {"Faecalibacterium": "Asthma", "Escherichia": "Obesity", "Veillonella": "Obesity"}),
        ("hosts_no_human_word.csv", "disease", {"Faecalibacterium": "Asthma"}),
        (
            "sites.csv",
            "site",
            {"Dorea": "oral", "Blautia": "gut", "Roseburia": "gut", "Prevotella": "airway", "Sutterella": "gut"},
        ),
    ],
)
def test_external_association_tables_give_expected_records(find_external_file, file_name, column, expected):
    records = ml.load(find_external_file(f"../../inputs/tables/{file_name}")).records
    assert records.set_index("microbe")[column].to_dict() == expected


def test_doi_and_pmc_id_are_not_parsed_as_pmid(find_external_file):
    records = ml.load(find_external_file("../../inputs/tables/pmids.csv")).records
    assert records["pmid"].isna().all()
    assert "doi:10.1038/nature11450" in set(records["study"])


@pytest.mark.parametrize(
    "file_text",
    [
        "Genus,Direction (HC vs CD),q/Dorea,down,0.01/Rothia,up,0.01",
        "Genus,Change in controls,q/Dorea,down,0.01/Rothia,up,0.01",
        "Genus,Abundance in healthy,q/Dorea,lower,0.01/Rothia,higher,0.01",
        "Genus,Fold change,P/Increased in CD,,/Dorea,3.5,0.01/Decreased in CD,,/Rothia,3.9,0.01",
        "Genus,P/Enriched in CD (n = 1),/Dorea,0.01/Enriched in controls,/Rothia,0.01",
        "Enriched in CD:/Dorea/Enriched in controls:/Rothia",
        "Genus,log2FC,P,Bonferroni/Dorea,1,0,0/Rothia,-1,0,0/Blautia,1,0.03,0.9",
        "Genus,log2FC,P,Benjamini-Hochberg/Dorea,1,0,0/Rothia,-1,0,0/Blautia,1,0.03,0.9",
        "Genus,log2FC,P,Pcorr/Dorea,1,0,0/Rothia,-1,0,0/Blautia,1,0.03,0.9",
        "Table 2. CD compared with healthy controls/Genus,log2FC,FDR/Dorea,2,0.01/Rothia,-2,0.01",
        "Genus,Healthy: mean rel. freq. (%),CD: mean rel. freq. (%),p-values/Dorea,1,2,0.01/Rothia,2,1,0.01",
    ],
)
def test_headers_and_section_headings_determine_directions(tmp_path, starter, file_text):
    (tmp_path / "r.csv").write_text(file_text.replace("/", "\n"))
    assert read_taxon_directions(tmp_path / "r.csv", starter) == EXPECTED_DIRECTIONS


@pytest.mark.parametrize(
    ("file_name", "file_text", "parameter"),
    [
        ("r.csv", "CD vs HC/Genus,log2FC,FDR/Dorea,2,0.01//HC vs UC/Genus,log2FC,FDR/Rothia,2,0.01", "covariate"),
        ("r.csv", "Table S3. Genera enriched in healthy controls/Genus,log2FC,FDR/Dorea,2,0.01", "positive"),
        (
            "r.csv",
            "Genus,log2FC,FDR/Dorea,2,0.01/Rothia,1,0/Positive values indicate enrichment in controls",
            "positive",
        ),
        ("Healthy_vs_CD.csv", "Genus,log2FC,FDR/Dorea,2,0.01", "positive"),
    ],
)
def test_ambiguous_caption_raises_ambiguity_error(tmp_path, starter, file_name, file_text, parameter):
    (tmp_path / file_name).write_text(file_text.replace("/", "\n"))
    with pytest.raises(ml.AmbiguityError) as error_info:
        ml.match(tmp_path / file_name, starter)
    assert error_info.value.parameter == parameter


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Direction in controls", "up"),
        ("Comparison,Direction", "Healthy vs asthma,up"),
        ("Comparison,Direction", "asthma vs healthy controls,down"),
        ("Effect size,Effect type", "0.4,OR"),
        ("Enriched in", "Controls"),
    ],
)
def test_association_table_direction_is_relative_to_cases(tmp_path, header, cells):
    (tmp_path / "t.csv").write_text(f"Disease,Microbe,{header}\nasthma,Dorea,{cells}\n")
    assert ml.load(tmp_path / "t.csv").records["direction"].tolist() == ["decreased"]


def test_first_author_distinguishes_studies():
    table = pd.DataFrame({"Disease": "asthma", "Microbe": "Dorea", "First author": ["Li", "Wu"], "Year": 2020})
    assert len(ml.load(table).studies) == 2

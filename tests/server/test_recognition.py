"""Detection of a file's role from its content, independent of its name."""

import gzip
import io
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from microbelink.io.abundance.reader import read_abundance_matrix
from microbelink.ontology.resolver import NameResolver
from microbelink.server import recognition
from microbelink.utils.errors import InputError
from tests.helpers import make_findings
from tests.server.studies import TAXA, make_result, make_study

COUNTS, METADATA = make_study()
FEATURE_IDS = [f"ASV{index}" for index in range(len(TAXA))]
SAMPLE_ROWS = COUNTS.set_index("taxon").T.rename_axis("sample").reset_index()
TAXONOMY = pd.DataFrame({"Feature ID": FEATURE_IDS, "Taxon": [f"d__Bacteria; g__{taxon}" for taxon in TAXA]})


def format_csv(table):
    return table.to_csv(index=False).encode()


def recognize_content(directory, content, file_name="file.txt"):
    (directory / file_name).write_bytes(content)
    return recognition.recognize_file(directory / file_name, NameResolver(), read_abundance_matrix)


def format_identity_matrix(labels):
    return pd.DataFrame(np.eye(len(labels)), labels, labels).to_csv().encode()


RECOGNITION_CASES = {
    "samples in columns": (format_csv(COUNTS), "abundances"),
    "samples in rows": (format_csv(SAMPLE_ROWS), "abundances"),
    "feature ids": (format_csv(COUNTS.assign(taxon=FEATURE_IDS)), "abundances"),
    "gzip": (gzip.compress(format_csv(COUNTS)), "abundances"),
    "metadata": (format_csv(METADATA), "metadata"),
    "metadata below a title": (b"Table S1, the samples\n\n" + format_csv(METADATA), "metadata"),
    "numeric metadata": (
        format_csv(METADATA.assign(**{f"x{index}": METADATA["age"] for index in range(8)})),
        "metadata",
    ),
    "taxonomy": (format_csv(TAXONOMY.assign(Confidence=0.9)), "taxonomy"),
    "metadata with pathogens as headers": (
        format_csv(METADATA.assign(**dict.fromkeys(TAXA[:3], METADATA["age"].gt(40).map({True: "Yes", False: "No"})))),
        "metadata",
    ),
    "metadata of matched pairs": (
        format_csv(pd.DataFrame({"sample": [f"S{index}" for index in range(240)], "group": ["case", "control"] * 120})),
        "metadata",
    ),
    "metadata with a host": (format_csv(METADATA.assign(host="Homo sapiens", pathogen="Escherichia coli")), "metadata"),
    "taxonomy with annotations": (format_csv(TAXONOMY.assign(Unassigned=False, sequence="ACGT" * 20)), "taxonomy"),
    "findings on one taxon": (format_csv(METADATA.assign(taxon="Escherichia coli")), "taxa"),
    "ids with directions": (format_csv(TAXONOMY.assign(direction=["up", "down"] * 6)), "taxa"),
    "ids with significance": (format_csv(TAXONOMY.assign(significant=[True, False] * 6)), "taxa"),
    "result": (format_csv(make_result()), "taxa"),
    "result below a title": (b"Table S2\n" + format_csv(make_result()), "taxa"),
    "list": ("\n".join(TAXA).encode(), "taxa"),
    "list with directions": (format_csv(pd.DataFrame({"taxon": TAXA, "direction": "up"})), "taxa"),
    "associations": (format_csv(make_findings()), "data"),
    "microbe similarity": (format_identity_matrix(TAXA), "microbe_similarity"),
    "disease similarity": (format_identity_matrix(["Asthma", "Obesity", "Crohn Disease"]), "disease_similarity"),
    "prose": (b"Dear colleague,\nplease find the files attached.\n", ""),
}


@pytest.mark.parametrize(("content", "expected_kind"), RECOGNITION_CASES.values(), ids=RECOGNITION_CASES)
def test_role_is_detected_from_content(tmp_path, content, expected_kind):
    assert [table.kind for table in recognize_content(tmp_path, content)] == [expected_kind]


@pytest.mark.parametrize(("content", "expected_kind"), RECOGNITION_CASES.values(), ids=RECOGNITION_CASES)
def test_role_is_independent_of_file_size(tmp_path, monkeypatch, content, expected_kind):
    monkeypatch.setattr(recognition, "_MAX_RAW_TABLE_BYTES", 1)
    assert [table.kind for table in recognize_content(tmp_path, content)] == [expected_kind]


def test_saved_contrast_has_taxa_role(tmp_path):
    contrast = ml.match_details({"Roseburia": -1, "Dorea": 1}, "cohorts", "asthma").contrast()
    [table] = recognize_content(tmp_path, format_csv(contrast))
    assert (table.kind, table.description) == ("taxa", "A saved contrast of 2 rows.")


def test_table_with_abundances_and_groups_sets_has_metadata(tmp_path):
    [table] = recognize_content(tmp_path, format_csv(METADATA.merge(SAMPLE_ROWS)))
    assert table.kind == "abundances" and table.has_metadata


def test_role_is_detected_per_sheet(tmp_path):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        pd.DataFrame({"Read me": ["Sequenced in 2020."]}).to_excel(writer, sheet_name="Notes", index=False)
        METADATA.to_excel(writer, sheet_name="Samples", index=False, startrow=2)
        COUNTS.to_excel(writer, sheet_name="Counts", index=False)
    tables = recognize_content(tmp_path, buffer.getvalue(), "study.xlsx")
    assert {table.name: table.kind for table in tables} == {
        "study.xlsx[Notes]": "",
        "study.xlsx[Samples]": "metadata",
        "study.xlsx[Counts]": "abundances",
    }


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [(b"%PDF-1.7\n\xff", "a PDF document"), (b"@r1\n" + b"ACGT" * 20, "sequences"), (b"", "is empty")],
)
def test_unsupported_format_raises_input_error(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        recognize_content(tmp_path, content)


def test_taxdump_is_recognized(tmp_path):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("nodes.dmp"))
    assert [table.kind for table in recognize_content(tmp_path, buffer.getvalue())] == ["taxdump"]


def test_r_data_file_error_includes_export_instructions(tmp_path):
    with pytest.raises(InputError, match=r"R data file.*tax_table"):
        recognize_content(tmp_path, gzip.compress(b"X\n\x00\x00\x00\x03"), "study.RDS")


def test_real_files_are_recognized(find_external_file):
    kind_by_suffix = {"counts.tsv": "abundances", "shares.tsv": "abundances", "metadata.tsv": "metadata"}
    paths = sorted(Path(find_external_file("../../inputs/real")).iterdir())
    actual_kinds = [recognition.recognize_file(path, NameResolver(), read_abundance_matrix)[0].kind for path in paths]
    assert actual_kinds == [kind_by_suffix.get(path.name.split("-")[-1], "taxa") for path in paths]

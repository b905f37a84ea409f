"""Tests of the stated limits on input. Each limit is lowered, so that a small file exceeds it."""

import gzip
import zipfile

import h5py
import pandas as pd
import pytest

import microbelink as ml
from microbelink.io.abundance.reader import read_abundance_matrix
from microbelink.io.files import read_raw_tables
from microbelink.utils import limits

TABLE = pd.DataFrame({"taxon": ["Dorea", "Rothia", "Blautia"] * 20, "s1": 1, "s2": 2})


def write_table(path):
    """Write `TABLE` in the format that the suffix of `path` names."""
    if path.suffix == ".xlsx":
        TABLE.to_excel(path, index=False)
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(TABLE.to_csv(index=False).encode()))
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("table.csv", TABLE.to_csv(index=False))
    elif path.suffix == ".biom":
        with h5py.File(path, "w") as file:
            file["observation/matrix/data"] = TABLE[["s1", "s2"]].to_numpy().ravel()
    else:
        TABLE.to_csv(path, index=False)


@pytest.mark.parametrize(
    ("read_file", "file_name", "constant", "limit", "counted_items"),
    [
        (read_raw_tables, "table.csv", "delimited_text.MAX_CELLS", 100, "cells"),
        (read_raw_tables, "table.xlsx", "workbooks.MAX_CELLS", 100, "cells"),
        (read_raw_tables, "table.gz", "files.MAX_FILE_BYTES", 300, "bytes"),
        (read_raw_tables, "table.zip", "files.MAX_FILE_BYTES", 300, "unpacked bytes"),
        (read_abundance_matrix, "table.csv", "abundance.reader.MAX_ABUNDANCE_BYTES", 300, "bytes"),
        (read_abundance_matrix, "table.gz", "delimited_text.MAX_ABUNDANCE_BYTES", 300, "unpacked bytes"),
        (read_abundance_matrix, "table.csv", "delimited_text.MAX_ABUNDANCE_CELLS", 100, "cells"),
        (read_abundance_matrix, "table.biom", "abundance.biom.MAX_ABUNDANCE_CELLS", 100, "cells"),
    ],
)
def test_oversized_file_is_refused(tmp_path, monkeypatch, read_file, file_name, constant, limit, counted_items):
    write_table(tmp_path / file_name)
    monkeypatch.setattr(f"microbelink.io.{constant}", limit)
    with pytest.raises(ml.InputError, match=f"Too many {counted_items} in {file_name}"):
        read_file(tmp_path / file_name)


def test_oversized_abundance_frame_is_refused(monkeypatch):
    monkeypatch.setattr("microbelink.io.abundance.matrix.MAX_ABUNDANCE_CELLS", TABLE.size - 1)
    with pytest.raises(ml.InputError, match="Too many cells in the abundances"):
        read_abundance_matrix(TABLE)


def test_oversized_list_is_refused(tmp_path, starter):
    path = tmp_path / "taxa.txt"
    path.write_text("Dorea\n" * (limits.MAX_LISTED_TAXA + 1))
    with pytest.raises(ml.InputError, match=r"Too many rows in taxa\.txt: the limit is 200,000"):
        ml.match(path, starter)


@pytest.mark.parametrize(
    ("disease_count", "microbe_count", "counted_items"),
    [(20_001, 2, "distinct disease names"), (2, 100_001, "distinct microbe names"), (10_000, 20_001, "possible pairs")],
)
def test_oversized_network_is_refused(disease_count, microbe_count, counted_items):
    row_indices = range(max(disease_count, microbe_count))
    rows = [(f"dx{index % disease_count}", f"mx{index % microbe_count}") for index in row_indices]
    with pytest.raises(ml.InputError, match=f"Too many {counted_items}"):
        ml.load(pd.DataFrame(rows, columns=["disease", "microbe"]))


def test_oversized_taxon_set_collection_is_refused(starter):
    taxon_sets = {f"set {index}": ["Dorea"] for index in range(10_001)}
    with pytest.raises(ml.InputError, match="Too many sets"):
        ml.match(["Dorea"], starter, taxon_sets=taxon_sets)


def test_oversized_splits_are_refused_before_writing(tmp_path, monkeypatch, small_dataset):
    monkeypatch.setattr("microbelink.report.split_files.MAX_SPLIT_ROWS", 100)
    with pytest.raises(ml.InputError, match="Too many training rows"):
        ml.write_splits(tmp_path / "splits", small_dataset)
    assert not (tmp_path / "splits").exists()


def test_oversized_list_for_report_is_refused_before_name_resolution(starter, monkeypatch):
    monkeypatch.delattr("microbelink.matching.study.resolve_result_taxa")
    with pytest.raises(ml.InputError, match=r"Too many rows for a report \(50,001\)"):
        ml.match_details(["Dorea"] * 50_001, starter, for_report=True)


def test_space_separated_file_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    path = tmp_path / "table.txt"
    path.write_text("taxon a b c\n" + "Dorea 1 2 3\n" * 100)
    monkeypatch.setattr("microbelink.io.delimited_text.MAX_CELLS", 100)
    monkeypatch.setattr(
        "microbelink.io.delimited_text.RawTable.from_numbered_rows", lambda *_: pytest.fail("It was parsed.")
    )
    with pytest.raises(ml.InputError, match=r"Too many cells in table\.txt: the limit is 100\."):
        read_raw_tables(path)


def test_spaces_that_align_columns_are_not_counted_as_cells(tmp_path, monkeypatch):
    path = tmp_path / "table.txt"
    path.write_text("taxon         a         b\n" + "Dorea         1         2\n" * 20)
    monkeypatch.setattr("microbelink.io.delimited_text.MAX_CELLS", 100)
    monkeypatch.setattr("microbelink.io.delimited_text.MAX_ABUNDANCE_CELLS", 100)
    assert len(read_raw_tables(path)[0].rows) == 21
    assert read_abundance_matrix(path).values.shape == (20, 2)

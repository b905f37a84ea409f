"""Decoding and containers."""

import io
import zipfile

import pytest

import microbelink as ml
from microbelink.io.abundance.reader import read_abundance_matrix
from microbelink.io.delimited_text import stream_rows


@pytest.mark.parametrize("padding", ["", "x"])
def test_character_across_the_detection_window_stays_utf8(padding):
    long_label = padding + "ö" * 600_000
    content = f"taxon,Köln\n{long_label},1\n".encode()
    rows = [row for _, row in stream_rows(io.BytesIO(content), "table.csv")]
    assert rows == [["taxon", "Köln"], [long_label, "1"]]


def test_archive_without_associations_raises_input_error(tmp_path):
    with zipfile.ZipFile(tmp_path / "result.qza", "w") as archive:
        archive.writestr("0a1b/data/lfc.jsonl", "{}")
    with pytest.raises(ml.InputError):
        ml.load(tmp_path / "result.qza")


@pytest.mark.parametrize(
    ("cells", "expected_values"),
    [
        (["0", "12", "007"], [0, 12, 7]),
        (["5", "", "3"], [5, 0, 3]),
        (["1 ", "", "3"], [1, 0, 3]),
        (["1", "9" * 25, "3"], [1, 1e25, 3]),
        (["0.0", "2.5", "1e2"], [0, 2.5, 100]),
    ],
)
def test_abundance_cells_keep_their_columns_and_values(tmp_path, cells, expected_values):
    path = tmp_path / "table.tsv"
    path.write_text("taxon\tS1\tS2\tS3\nRothia\t1\t2\t3\n" + "\t".join(["Dorea", *cells]))
    assert read_abundance_matrix(path).values.toarray()[1].tolist() == expected_values

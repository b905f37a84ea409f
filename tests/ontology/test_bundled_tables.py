"""Binary search in a sorted bundled table."""

import pytest

from microbelink.ontology.bundled_tables import find_bundled_row, read_bundled_rows

FILE_NAME = "ontology-terms.tsv.gz"


def test_every_row_is_found_by_its_key():
    rows = read_bundled_rows(FILE_NAME)
    assert len(rows) > 10_000
    assert [find_bundled_row(FILE_NAME, row[0]) for row in rows] == rows


@pytest.mark.parametrize("key", ["", "MONDO:", "\U0010ffff"])
def test_absent_key_has_no_row(key):
    assert find_bundled_row(FILE_NAME, key) is None

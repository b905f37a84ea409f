"""A synthetic study for the workspace, and the comparison of a report with its command."""

import base64
import gzip
import io
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd

from tests.server.client import TIMEOUT_SECONDS

TAXA = [
    *("Roseburia", "Faecalibacterium", "Escherichia", "Veillonella", "Blautia", "Bacteroides", "Alistipes"),
    *("Akkermansia", "Bifidobacterium", "Dorea", "Coprococcus", "Parabacteroides"),
]
GROUP_SIZES = {"CD": 14, "UC": 10, "Control": 12, "Healthy": 8}
_CASE_FOLD_CHANGES = {"Roseburia": 0.1, "Faecalibacterium": 0.1, "Escherichia": 10, "Veillonella": 10}


def make_study(group_sizes=GROUP_SIZES):
    """Return counts and metadata. The first two groups of `group_sizes` are older, and have `_CASE_FOLD_CHANGES`."""
    rng = np.random.default_rng(0)
    groups = np.repeat(list(group_sizes), list(group_sizes.values()))
    is_case = np.isin(groups, list(group_sizes)[:2])
    sample_ids = [f"S{index:02}" for index in range(len(groups))]
    abundances = pd.DataFrame(rng.lognormal(0, 0.7, (len(groups), len(TAXA))), sample_ids, TAXA)
    for taxon, fold_change in _CASE_FOLD_CHANGES.items():
        abundances.loc[is_case, taxon] *= fold_change
    counts = (10_000 * abundances.div(abundances.sum(axis=1), axis=0)).round().astype(int)
    metadata = pd.DataFrame(
        {
            "sample": sample_ids,
            "diagnosis": groups,
            "age": rng.integers(20, 55, len(groups)) + 14 * is_case,
            "clinic": np.resize(["north", "south", "east"], len(groups)),
        }
    )
    return counts.T.rename_axis("taxon").reset_index(), metadata


def write_tables(directory, tables_by_name):
    """Write each of `tables_by_name` to `directory` as TSV, and return the paths."""
    for file_name, table in tables_by_name.items():
        table.to_csv(directory / file_name, sep="\t", index=False)
    return [directory / file_name for file_name in tables_by_name]


def write_study(directory):
    counts, metadata = make_study()
    return write_tables(directory, {"counts.tsv": counts, "samples.tsv": metadata})


def make_result(terms=("age", "diagnosis")):
    """Return a MaAsLin result with numeric `terms`. The last is positive for the taxa that increase in the cases."""
    rows = [
        (taxon, term, term, np.log10(_CASE_FOLD_CHANGES.get(taxon, 1.1)), p_value, p_value)
        for term in terms
        for taxon in TAXA
        for p_value in [0.001 if term == terms[-1] and taxon in _CASE_FOLD_CHANGES else 0.7]
    ]
    return pd.DataFrame(rows, columns=["feature", "metadata", "value", "coef", "pval", "qval"])


def read_workbook(content):
    return pd.read_excel(io.BytesIO(content), None, engine="calamine")


def decode_page(content):
    """Return the JSON data that the HTML page `content` embeds."""
    return json.loads(gzip.decompress(base64.b64decode(re.search(rb'id="content">([^<]+)', content)[1])))


def assert_command_reproduces_workbook(command, workbook_content, directory):
    """Run `command` in a shell in `directory`, and assert that its tables equal those of `workbook_content`."""
    script = f'microbelink() {{ {shlex.quote(sys.executable)} -m microbelink "$@"; }}; {command} --output expected.xlsx'
    process = subprocess.run(["sh", "-c", script], cwd=directory, capture_output=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, process.stderr
    expected_sheets = read_workbook((directory / "expected.xlsx").read_bytes())
    actual_sheets = read_workbook(workbook_content)
    assert set(actual_sheets) == set(expected_sheets)
    # Each interface formats parameter names differently in these sheets.
    for sheet_name in set(expected_sheets) - {"notes", "provenance", "methods"}:
        expected_table = expected_sheets[sheet_name].drop(columns="action", errors="ignore")
        pd.testing.assert_frame_equal(actual_sheets[sheet_name][expected_table.columns], expected_table, obj=sheet_name)
    if "methods" in expected_sheets:
        actual_text, expected_text = (sheets["methods"].iloc[0, 0] for sheets in (actual_sheets, expected_sheets))
        assert re.findall(r"\w+", actual_text) == re.findall(r"\w+", expected_text)

"""Backward compatibility with release 0.1.0, which wrote `0.1.0/files` from synthetic findings. Never edit them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from tests.doc_examples import run_examples
from tests.helpers import run_cli, run_cli_json

RELEASE_DIRECTORY = Path(__file__).with_name("0.1.0")
FILES_DIRECTORY = RELEASE_DIRECTORY / "files"
_, *_NAMES_AND_TEXTS = re.split(r"(?m)^## (\S+\.md)$", (RELEASE_DIRECTORY / "examples.md").read_text("utf-8"))
EXAMPLES_BY_PAGE = dict(zip(_NAMES_AND_TEXTS[::2], _NAMES_AND_TEXTS[1::2], strict=True))
CURRENT_BY_STORED_VALUE = {
    "Autistic Disorder": "Autism Spectrum Disorder",
    "D001321": "D000067877",
    "'=our isolate": "=our isolate",
}


@pytest.mark.usefixtures("atlas")
@pytest.mark.parametrize("page", EXAMPLES_BY_PAGE)
def test_released_documentation_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(EXAMPLES_BY_PAGE[page])


def test_released_quick_start_command_returns_20_rows():
    assert len(run_cli_json("predict", "Crohn's disease", "--data", "starter")) == 20


@pytest.mark.usefixtures("atlas")
def test_released_functional_similarity_example_runs(find_external_file, tmp_path):
    similarity_path = tmp_path / "functional.tsv"
    options = ("--kind", "functional", "--string", find_external_file("../string"), "--data", "hmdad")
    run_cli("similarity", "microbes", *options, "--output", similarity_path)
    assert len(run_cli_json("predict", "asthma", "--model", "wmghmda", "--microbe-similarity", similarity_path)) == 20


@pytest.mark.parametrize("suffix", ["tsv", "csv", "json", "xlsx"])
def test_released_exports_load_without_data_loss(suffix):
    expected = pd.read_table(FILES_DIRECTORY / "export.tsv", dtype="str").replace(CURRENT_BY_STORED_VALUE)
    records = ml.load(FILES_DIRECTORY / f"export.{suffix}").records[expected.columns].astype("str")
    records["study"] = records["study"].mask(records["study"].str.startswith("unnamed:"))
    pd.testing.assert_frame_equal(records, expected)


@pytest.mark.parametrize(
    "file_name", ["diseases.tsv", "diseases.csv", "diseases.json", "diseases.xlsx", "microbes.tsv"]
)
def test_released_similarity_matrices_load_without_data_loss(file_name):
    axis = file_name.partition(".")[0]
    expected = pd.read_table(FILES_DIRECTORY / f"{axis}.tsv", index_col=0)
    expected = expected.rename(index=CURRENT_BY_STORED_VALUE, columns=CURRENT_BY_STORED_VALUE)
    parameter = f"{axis.removesuffix('s')}_similarity"
    data = ml.load(FILES_DIRECTORY / "export.tsv", **{parameter: FILES_DIRECTORY / file_name})
    nodes = getattr(data, axis)
    assert set(nodes.user_similarity.index) == set(nodes.names)
    np.testing.assert_allclose(nodes.user_similarity.loc[expected.index, expected.columns], expected, rtol=1e-15)


def test_released_overrides_file_is_applied():
    data = ml.load(FILES_DIRECTORY / "export.tsv", overrides=FILES_DIRECTORY / "overrides.tsv")
    records = data.records.set_index("microbe")
    assert "Obesity" in records["disease"].tolist()
    assert pd.isna(records.loc["Sutterella", "taxid"])


@pytest.mark.parametrize("model", ["prwhmda", "wmghmda", "ensemble", "grnmfhmda"])
def test_released_parameter_files_are_applied(model, tmp_path):
    parameter_path = FILES_DIRECTORY / f"{model}.json"
    provenance_path = tmp_path / "provenance.json"
    options = ("--data", "starter", "--params", parameter_path, "--provenance", provenance_path)
    assert run_cli_json("predict", "asthma", *options)
    expected_parameters = json.loads(parameter_path.read_text())["parameters"]
    assert json.loads(provenance_path.read_text())["models"] == {model: expected_parameters}

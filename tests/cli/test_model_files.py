"""Plugin models, which `--model FILE.py:Class` loads."""

import json
import os
from pathlib import Path

import pytest

import microbelink as ml
from tests.helpers import make_findings, run_cli, run_cli_json

PLUGIN_SOURCE = """
import microbelink as ml
from sibling import count_shared_links


class Neighbors(ml.Model):
    K: float = ml.parameter(1.0, low=0.5, high=3)

    def score(self, data):
        print("epoch 1")
        return count_shared_links(data.matrix) ** self.K @ data.matrix


class Broken(ml.Model):
    def score(self, data):
        return data.matrix[1000]


class Popularity(ml.Model):
    def score(self, data):
        return -data.matrix


class Exiting(ml.Model):
    def score(self, data):
        raise SystemExit(0)


if __name__ == "__main__":
    raise SystemExit("not run as a script")
"""
PLUGIN_REFERENCE = "my models/plugin.py:Neighbors"
DATA_ARGUMENTS = "--data", "small.csv"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "my models").mkdir()
    (tmp_path / "my models" / "plugin.py").write_text(PLUGIN_SOURCE)
    (tmp_path / "my models" / "sibling.py").write_text("def count_shared_links(links):\n    return links @ links.T\n")
    (tmp_path / "taxa.txt").write_text("Dorea\nBlautia\nRoseburia\n")
    make_findings().to_csv(tmp_path / "small.csv", index=False)
    monkeypatch.chdir(tmp_path)


def test_predict_returns_plugin_scores(small_dataset):
    scores = small_dataset.matrix @ small_dataset.matrix.T @ small_dataset.matrix
    (top_row,) = run_cli_json(
        "predict", "obesity", "--model", PLUGIN_REFERENCE, "--top", 1, "--provenance", "output.json", *DATA_ARGUMENTS
    )
    disease_index = small_dataset.diseases.find_index("Obesity")
    microbe_index = small_dataset.microbes.find_index(top_row["microbe"])
    assert top_row["score"] == scores[disease_index, microbe_index] > 0
    assert "plugin.py:Neighbors (SHA-256" in json.loads(Path("output.json").read_text())["models"]["neighbors"]["file"]


@pytest.mark.parametrize(
    "command",
    [
        ("explain", "obesity", "Akkermansia", "--provenance", "output.txt"),
        (
            "match",
            "taxa.txt",
            "--disease",
            "obesity",
            "--report",
            "output.html",
            "--format",
            "graphml",
            "-o",
            "output.txt",
        ),
        ("splits", "splits", "--scores", "scores"),
        ("models", "-o", "output.txt"),
    ],
    ids=lambda command: command[0],
)
def test_other_commands_accept_plugin(command, tmp_path):
    data_arguments = () if command[0] == "models" else DATA_ARGUMENTS
    result = run_cli(*command, "--model", PLUGIN_REFERENCE, *data_arguments)
    assert "neighbors" in result.stderr + "".join(file.read_text() for file in tmp_path.glob("output.txt"))


def test_plugin_is_parsed_in_model_list():
    rows = run_cli_json(
        "evaluate", "--model", f"{PLUGIN_REFERENCE},prwhmda", "--model", "katzhmda ntshmda", *DATA_ARGUMENTS
    )
    assert {"neighbors", "prwhmda", "katzhmda", "ntshmda"} < {row["model"] for row in rows}


def test_plugin_imports_are_isolated_in_workers(small_dataset, tmp_path):
    source = f"""
import microbelink as ml
import utils
from tests.helpers import wait_for_another_process
from pathlib import Path

class Custom(ml.Model):
    def score(self, data):
        wait_for_another_process(Path(__file__).with_name("worker_started"), {os.getpid()})
        return utils.SIGN * data.network.degrees[1] + 0 * data.matrix
"""
    for directory_name, sign in (("up", 1), ("down", -1)):
        (tmp_path / directory_name).mkdir()
        (tmp_path / directory_name / "model.py").write_text(source)
        (tmp_path / directory_name / "utils.py").write_text(f"SIGN = {sign}")
    result = ml.evaluate(small_dataset, ["up/model.py", "down/model.py"], jobs=2, leak_check=False)
    aucs = result.summary.groupby("model")["auc_global"].first()
    assert aucs["custom"] == aucs["popularity"] == pytest.approx(1 - aucs["custom'"]) != 0.5


def test_saved_plugin_parameters_require_model_option():
    run_cli("tune", "--model", PLUGIN_REFERENCE, "--generations", 2, "--save", "best.json", *DATA_ARGUMENTS)
    result = run_cli("predict", "obesity", "--params", "best.json", *DATA_ARGUMENTS, expected_exit_code=2)
    assert "--model FILE.py:Class" in result.stderr
    run_cli(
        "predict",
        "obesity",
        "--model",
        PLUGIN_REFERENCE,
        "--params",
        "best.json",
        "--provenance",
        "output.json",
        *DATA_ARGUMENTS,
    )
    saved_parameters = json.loads(Path("best.json").read_text())["parameters"]
    provenance = json.loads(Path("output.json").read_text())
    assert provenance["models"]["neighbors"]["K"] == saved_parameters["K"]


def test_plugin_with_baseline_name_does_not_replace_baseline(small_dataset):
    result = ml.evaluate(small_dataset, "my models/plugin.py:Popularity", jobs=1)
    assert "popularity" in result.controls and set(result.leak_checks["model"]) == {"popularity'"}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("absent.py:Custom", "no file absent.py"),
        ("my models/plugin.py:neighbors", "Choose from: my models/plugin.py:Neighbors"),
        ("my models/plugin.py", "does not name one subclass"),
        ("my models/sibling.py:count_shared_links", "defines none"),
        ("my models/plugin.py:Broken", "plugin.py, line 16: IndexError"),
        ("my models/plugin.py:Exiting", "SystemExit"),
        ("syntax_error.py:Custom", "syntax_error.py, line 2: SyntaxError"),
        ("missing_import.py:Custom", "missing_import.py, line 1: ModuleNotFoundError"),
    ],
)
def test_plugin_errors_exit_2_with_message(tmp_path, model, message):
    (tmp_path / "syntax_error.py").write_text("import microbelink\nclass Custom(\n")
    (tmp_path / "missing_import.py").write_text("import no_such_library\n")
    assert message in run_cli("evaluate", "--model", model, *DATA_ARGUMENTS, expected_exit_code=2).stderr


def test_plugin_file_is_not_overwritten(tmp_path):
    run_cli(
        "predict",
        "obesity",
        "--model",
        PLUGIN_REFERENCE,
        "-o",
        "my models/plugin.py",
        *DATA_ARGUMENTS,
        expected_exit_code=2,
    )
    assert (tmp_path / "my models" / "plugin.py").read_text() == PLUGIN_SOURCE

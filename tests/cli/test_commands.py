"""The output, exit codes and cleanup of commands that run as subprocesses."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import microbelink as ml
from microbelink.utils import limits
from tests.helpers import make_findings, make_random_matrix, run_cli, run_cli_json

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux signals and memory limits")
COMMAND = [sys.executable, "-m", "microbelink"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that accepts any bytes in a name")
def test_file_names_in_another_encoding_give_text_and_reports(tmp_path):
    taxa_path = tmp_path / os.fsdecode("s\xe9lection.txt".encode("latin-1"))
    taxa_path.write_text("Roseburia\nBlautia\n")
    data_path = tmp_path / os.fsdecode("donn\xe9es.csv".encode("latin-1"))
    make_findings().to_csv(data_path, index=False)
    process = run_cli("match", taxa_path, "--data", data_path, "--report", tmp_path / "report.html")
    assert "s?lection.txt" in process.stdout
    assert "s?lection.txt" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("command", "expected_option"), [("predict", "--include-known"), ("match", "--metadata")])
def test_help_does_not_import_numpy_or_pandas(command, expected_option):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], command, "--help"], capture_output=True, text=True
    )
    assert expected_option in result.stdout
    assert "numpy" not in result.stderr and "pandas" not in result.stderr


def test_output_formats_match_library_and_warnings_use_stderr(tmp_path, starter):
    query = ["predict", "Crohn's disease", "--data", "starter", "--model", "wmghmda", "--set", "alpha=0.2", "--top", 0]
    expected = ml.fit(starter, "wmghmda", alpha=0.2).predict("Crohn's disease", top=None)
    assert [row["score"] for row in run_cli_json(*query)] == pytest.approx(expected["score"].tolist(), rel=1e-9)
    result = run_cli(*query, "--output", tmp_path / "out.tsv", "--provenance", tmp_path / "provenance.json")
    assert result.stdout == "" and "is new" in result.stderr
    assert pd.read_csv(tmp_path / "out.tsv", sep="\t")["microbe"].tolist() == expected["microbe"].tolist()
    assert json.loads((tmp_path / "provenance.json").read_text())["models"]["wmghmda"]["alpha"] == 0.2
    assert run_cli(*query).stdout.splitlines()[2].split()[:3] == ["1", "Crohn", "Disease"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict"], "Give one of"),
        (["predict", "asthma", "--model", "magic"], "wmghmda"),
        (["predict", "asthma", "--set", "penalty"], "KEY=VALUE"),
        (["predict", "asthma", "--data", "absent.csv"], "neither a file"),
        (["predict", "asthma", "--report", "absent/report.html"], "existing directory"),
        (["predict", "asthma", "--data", "existing.csv"], "would overwrite"),
        (["predict", "no such disease"], "Unknown disease"),
        (["evaluate", "--protocol", "time"], "years"),
        (["evaluate", "--model", "prwhmda", "--format", "graphml", "--jobs", 1], "GraphML is for"),
        (["similarity", "microbes", "--kind", "semantic"], "functional"),
    ],
)
def test_invalid_input_exits_2_and_preserves_output_file(tmp_path, arguments, message):
    (tmp_path / "existing.csv").write_text("earlier results")
    result = run_cli(*arguments, "--data", "starter", "--output", "existing.csv", expected_exit_code=2, cwd=tmp_path)
    assert message in result.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier results"]


def test_saved_parameters_are_used_by_evaluate_and_predict(tmp_path):
    parameter_path = tmp_path / "best.json"
    common_arguments = ["--data", "starter", "--jobs", 1]
    tune_arguments = ["--metric", "mrr", "--generations", 2, "--save", parameter_path, "--plot", tmp_path / "trace.svg"]
    run_cli("tune", *common_arguments, *tune_arguments)
    output_arguments = ["--provenance", tmp_path / "provenance.json", "--ranks", tmp_path / "ranks.tsv"]
    run_cli("evaluate", *common_arguments, "--protocol", "kfold", "--params", parameter_path, *output_arguments)
    parameters = json.loads(parameter_path.read_text())["parameters"]
    assert json.loads((tmp_path / "provenance.json").read_text())["models"]["prwhmda"] == parameters
    expected_score = ml.fit("starter", "prwhmda", **parameters).predict("asthma")["score"][0]
    rows = run_cli_json("predict", "asthma", "--data", "starter", "--params", parameter_path)
    assert rows[0]["score"] == pytest.approx(expected_score)
    assert len(pd.read_csv(tmp_path / "ranks.tsv", sep="\t")) == 3 * 103


@linux_only
def test_closed_pipe_exits_141_without_message():
    process = subprocess.Popen([*COMMAND, "data", "export", "starter"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert process.stderr.read() == b""
    assert process.wait() == 141


@linux_only
@pytest.mark.parametrize(
    ("generate_rows", "model", "message"),
    [
        (lambda: "a,b\n" * limits.MAX_ROWS, "prwhmda", "Too many rows"),
        (
            lambda: "".join(f"dx{row_index},mx{row_index}\n" for row_index in range(150_000)),
            "prwhmda",
            "Too many distinct",
        ),
        (lambda: "".join(f"dx{row_index % 50},mx{row_index}\n" for row_index in range(15_000)), "wmghmda", "would fit"),
        (None, "prwhmda", "Too many bytes"),
    ],
)
def test_oversized_input_is_rejected_under_memory_limit(tmp_path, generate_rows, model, message):
    import resource

    path = tmp_path / "large.csv"
    path.write_text("disease,microbe\n" + (generate_rows() if generate_rows else ""))
    if generate_rows is None:
        os.truncate(path, 4 * limits.MAX_FILE_BYTES)
    result = run_cli(
        *("predict", "dx1", "--data", path, "--model", model),
        expected_exit_code=2,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "2"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert message in result.stderr


@linux_only
def test_sigint_stops_workers_and_leaves_no_files(tmp_path):
    rows, columns = np.nonzero(make_random_matrix(0, (100, 600), 0.1))
    (tmp_path / "data.csv").write_text("disease,microbe\n" + "".join(map("dx{},mx{}\n".format, rows, columns)))
    command = [*COMMAND, "evaluate", "--data", "data.csv", "--protocol", "loocv", "--jobs", "2", "--output", "out.tsv"]
    process = psutil.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    for _ in range(600):
        has_busy_worker = any(child.cpu_times().user > 1.5 for child in process.children())
        if has_busy_worker:
            break
        time.sleep(0.1)
    children = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in stderr
    assert has_busy_worker
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=5)[1])
    assert [file.name for file in tmp_path.iterdir()] == ["data.csv"]

"""Commands never overwrite their inputs, and never report an incomplete write as a success."""

import os
import signal
import subprocess
import sys
import time

import pytest

import microbelink as ml
from tests.helpers import make_findings, run_cli

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and signals")
EXPORT_COMMAND = [sys.executable, "-m", "microbelink", "data", "export", "starter", "--format", "csv"]


def limit_file_size():
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


def test_input_is_not_overwritten_through_links(tmp_path):
    workbook_path = tmp_path / "book.xlsx"
    make_findings().to_excel(workbook_path, sheet_name="Sheet2", index=False)
    original_content = workbook_path.read_bytes()
    (tmp_path / "soft.xlsx").symlink_to(workbook_path)
    (tmp_path / "hard.xlsx").hardlink_to(workbook_path)
    for file_name in ("book.xlsx", "soft.xlsx", "hard.xlsx"):
        result = run_cli(
            "predict", "asthma", "--data", f"{workbook_path}[Sheet2]", "-o", tmp_path / file_name, expected_exit_code=2
        )
        assert "overwrite" in result.stderr
    assert workbook_path.read_bytes() == original_content


def test_file_in_input_directory_is_not_overwritten(tmp_path, find_external_file):
    for table_name in ("stud", "exp", "sig"):
        (tmp_path / f"{table_name}.csv").write_bytes(find_external_file(f"bugsigdb-{table_name}.csv").read_bytes())
    assert "overwrite" in run_cli("data", "export", tmp_path, "-o", tmp_path / "exp.csv", expected_exit_code=2).stderr
    assert (tmp_path / "exp.csv").read_bytes() == find_external_file("bugsigdb-exp.csv").read_bytes()


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_truncated_stdout_exits_with_error(tmp_path, unbuffered):
    run_options = {"env": os.environ | {"PYTHONUNBUFFERED": unbuffered}, "stderr": subprocess.PIPE, "text": True}
    with (tmp_path / "out.csv").open("w") as output_file:
        size_limit_result = subprocess.run(
            EXPORT_COMMAND, stdout=output_file, preexec_fn=limit_file_size, **run_options
        )
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    closed_pipe_result = subprocess.run(EXPORT_COMMAND, stdout=write_descriptor, **run_options)
    os.close(write_descriptor)
    for result in (size_limit_result, closed_pipe_result):
        assert result.returncode != 0 and "Traceback" not in result.stderr


def test_failed_workbook_write_preserves_existing_file(tmp_path):
    (tmp_path / "out.xlsx").write_text("old")
    result = run_cli(
        "data", "export", "starter", "-o", tmp_path / "out.xlsx", expected_exit_code=2, preexec_fn=limit_file_size
    )
    assert "Cannot" in result.stderr and [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_sigint_during_import_exits_130(tmp_path):
    (tmp_path / "pandas.py").write_text("import pathlib, time\npathlib.Path('loading').touch()\ntime.sleep(60)\n")
    process = subprocess.Popen(
        EXPORT_COMMAND,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not (tmp_path / "loading").exists():
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in stderr


def test_near_zero_restart_probability_raises_input_error():
    with pytest.raises(ml.InputError, match="no unique solution"):
        ml.fit(ml.load("starter"), model="prwhmda", gamma=1e-17).predict("asthma")

"""A rerun of `splits` after a signal succeeds, and no rerun changes a user's files."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import microbelink as ml
from microbelink.utils.files import create_directory_atomic
from tests.helpers import run_cli

ARGUMENTS = ["splits", "splits", "--data", "starter", "--protocol", "kfold", "--folds", "2", "--jobs", "1"]
SCORE_ARGUMENTS = ["--scores", "scores", "--model", "popularity"]
SIGNAL_AFTER_CALL = """
import signal, sys
from microbelink.cli import main
from microbelink.report import split_files

function_name, signal_name = sys.argv.pop(1), sys.argv.pop(1)
original_function = getattr(split_files, function_name)

def call_and_signal(*arguments):
    original_function(*arguments)
    signal.raise_signal(signal.Signals[signal_name])

signal.signal(signal.SIGINT, signal.default_int_handler)
setattr(split_files, function_name, call_and_signal)
main()
"""


def read_tree(directory):
    return {path.relative_to(directory): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("function_name", "signal_name", "directories_exist"),
    [
        ("_write_folds", "SIGKILL", True),
        ("_write_folds", "SIGKILL", False),
        ("_write_fold_scores", "SIGKILL", True),
        ("_write_fold_scores", "SIGINT", False),
    ],
)
def test_rerun_after_signal_succeeds(tmp_path, function_name, signal_name, directories_exist):
    has_scores = function_name == "_write_fold_scores"
    arguments = ARGUMENTS + SCORE_ARGUMENTS if has_scores else ARGUMENTS
    expected_directory = tmp_path / "expected"
    actual_directory = tmp_path / "actual"
    ml.write_splits(expected_directory / "splits", "starter", "kfold", folds=2, jobs=1)
    if has_scores:
        ml.write_scores(expected_directory / "scores", expected_directory / "splits", "popularity", jobs=1)
    actual_directory.mkdir()
    if directories_exist:
        for directory in expected_directory.iterdir():
            (actual_directory / directory.name).mkdir()

    command = [sys.executable, "-c", SIGNAL_AFTER_CALL, function_name, signal_name, *arguments]
    interrupted_run = subprocess.run(command, cwd=actual_directory, capture_output=True, text=True, timeout=300)
    assert interrupted_run.returncode in (-signal.SIGKILL, 130), interrupted_run.stderr
    run_cli(*arguments, cwd=actual_directory)
    assert read_tree(actual_directory) == read_tree(expected_directory)


def write_two_files(directory):
    with create_directory_atomic(directory) as staging_directory:
        (staging_directory / "a.tsv").write_text("a")
        (staging_directory / "b.tsv").write_text("b")


def test_rerun_completes_partially_published_directory(tmp_path, monkeypatch):
    original_rename = Path.rename

    def interrupt_at_second_file(source, destination):
        if source.name == "b.tsv":
            raise KeyboardInterrupt
        return original_rename(source, destination)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupt_at_second_file)
        write_two_files(tmp_path)
    (tmp_path / "notes.txt").write_text("user data")
    write_two_files(tmp_path)
    assert read_tree(tmp_path) == {Path("a.tsv"): b"a", Path("b.tsv"): b"b", Path("notes.txt"): b"user data"}


@pytest.mark.parametrize("file_name", ["notes.txt", ".hidden", ".download.part", "manifest.json"])
def test_nonempty_directory_is_rejected_and_unchanged(tmp_path, starter, file_name):
    (tmp_path / f".{'0' * 32}.part").mkdir()
    (tmp_path / file_name).write_text("user data")
    original_tree = read_tree(tmp_path)
    with pytest.raises(ml.InputError, match="already exists"):
        ml.write_splits(tmp_path, starter, "kfold", folds=2)
    assert read_tree(tmp_path) == original_tree


@pytest.mark.parametrize(("seed", "edited_name"), [(1, "notes.txt"), (0, "fold-1/train.tsv")])
def test_different_or_edited_splits_are_rejected_and_unchanged(tmp_path, starter, seed, edited_name):
    ml.write_splits(tmp_path, starter, "kfold", folds=2)
    (tmp_path / edited_name).write_text("user data")
    original_tree = read_tree(tmp_path)
    with pytest.raises(ml.InputError, match="already exists"):
        ml.write_splits(tmp_path, starter, "kfold", folds=2, seed=seed)
    assert read_tree(tmp_path) == original_tree

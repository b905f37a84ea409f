"""Tests of the manual and the docstrings. Blocks marked `bash` need external resources or minutes, and do not run."""

import inspect
import re
import shlex
from pathlib import Path

import pytest

import microbelink as ml
from microbelink.prediction import ranking
from microbelink.similarity import profiles
from tests.doc_examples import (
    EXAMPLES_DIRECTORY,
    extract_examples,
    find_missing_lines,
    parse_commands,
    run_docstring_example,
    run_examples,
)
from tests.helpers import run_cli, run_cli_json

ROOT = Path(__file__).parents[1]
README_PATH = ROOT / "README.md"
TUTORIAL_PATH = ROOT / "docs" / "tutorial.md"
API_PATH = ROOT / "docs" / "api.md"
PAGE_PATHS = [README_PATH, *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE_PAGE_PATHS = [path for path in PAGE_PATHS if extract_examples(path.read_text("utf-8"))]

PUBLIC_OBJECTS = [getattr(ml, name) for name in ml.__all__]
PUBLIC_METHODS = [
    ml.Predictor.predict,
    ml.Predictor.explain,
    ml.Predictor.scores,
    ml.Dataset.filter,
    ml.Evaluation.compare,
    ml.Match.contrast,
]
PUBLIC_FUNCTIONS = [*filter(inspect.isfunction, PUBLIC_OBJECTS), *PUBLIC_METHODS]
# The slow example of `reproduce` runs as a fixture of test_published_results.py.
OBJECTS_WITH_EXAMPLES = [
    *(function for function in PUBLIC_FUNCTIONS if function is not ml.reproduce),
    ml.Model,
    ranking.rank_scores,
    profiles.compute_gaussian_kernel,
]


@pytest.mark.usefixtures("atlas")
@pytest.mark.parametrize("page_path", EXAMPLE_PAGE_PATHS, ids=lambda path: path.name)
def test_page_examples_run_and_print_stated_output(page_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page_path.read_text("utf-8"))


@pytest.mark.parametrize(
    ("line", "is_missing"),
    [
        ("Dorea  up  0.59", False),
        ("... up ... 0.35", False),
        ("Dorea down ...", True),
        ("Dorea up 0.5", True),
        ("Dorea up 0.5 ...", True),
    ],
)
def test_output_excerpt_matching(line, is_missing):
    missing_lines = find_missing_lines(line, "Dorea      up\n0.59  0.35\n")
    assert bool(missing_lines) == is_missing


@pytest.mark.usefixtures("atlas")
def test_tutorial_verdict_table_matches_output(monkeypatch):
    monkeypatch.chdir(ROOT)
    section = TUTORIAL_PATH.read_text("utf-8").partition("## 3.")[2]
    expected_verdicts = dict(re.findall(r"^\| \*(.+?)\* \| `(.+?)` \|", section, re.MULTILINE))
    first_example = extract_examples(section)[0]
    [arguments] = parse_commands(first_example.code)

    rows = run_cli_json(*arguments, "--show", "verdicts")

    rows_by_taxon = {row["microbe"]: row for row in rows}
    verdicts = {taxon: rows_by_taxon[taxon]["verdict"] for taxon in expected_verdicts}
    assert verdicts == expected_verdicts
    assert rows_by_taxon["Roseburia hominis"]["studies"] == 0
    assert rows_by_taxon["Bifidobacterium adolescentis"]["evidence_direction"] == "decreased"
    assert rows_by_taxon["Alistipes putredinis"]["power"] < 0.8
    assert len(verdicts) == 3


def test_model_listing_matches_example_file():
    page_text = (ROOT / "docs" / "your-model.md").read_text("utf-8")
    source = (EXAMPLES_DIRECTORY / "neighbours.py").read_text("utf-8")
    assert source in page_text


def test_first_readme_command_runs_without_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("MICROBELINK_MIRROR", str(tmp_path / "missing"))
    monkeypatch.setenv("MICROBELINK_CACHE", str(tmp_path))
    command = re.search(r"bin/microbelink (.*)", README_PATH.read_text("utf-8"))[1]

    output = run_cli(*shlex.split(command)).stdout

    assert output.count("Crohn Disease") == 20
    assert "Oxalobacter formigenes" in output
    assert "Roseburia hominis" not in output  # The cohorts establish it, so it is not a candidate.


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.name)
def test_relative_link_targets_exist(page_path):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page_path.read_text("utf-8"))
    missing_targets = [target for target in targets if not (page_path.parent / target).exists()]
    assert missing_targets == []


def test_api_reference_covers_public_names():
    documented_names = re.findall(r"^::: microbelink\.(\w+)$", API_PATH.read_text("utf-8"), re.MULTILINE)
    assert sorted(documented_names) == sorted(ml.__all__)


def test_api_reference_members_exist():
    """The site build silently omits a listed member that does not exist."""
    pattern = r"^::: microbelink\.(\w+)\n +options:\n +members: \[(.+)\]"
    member_lists = re.findall(pattern, API_PATH.read_text("utf-8"), re.MULTILINE)
    assert member_lists
    for class_name, member_list in member_lists:
        public_class = getattr(ml, class_name)
        existing_names = {*dir(public_class), *inspect.get_annotations(public_class)}
        assert set(member_list.split(", ")) <= existing_names, class_name


@pytest.mark.parametrize("function", PUBLIC_FUNCTIONS, ids=lambda function: function.__qualname__)
def test_docstring_describes_every_parameter(function):
    text_after_heading = inspect.getdoc(function).partition("Args:\n")[2]
    arguments_section = re.split(r"\n(?=\S)", text_after_heading)[0]
    described_names = re.findall(r"^ {4}\*{0,2}(\w+):", arguments_section, re.MULTILINE)
    parameter_names = set(inspect.signature(function).parameters) - {"self"}
    assert set(described_names) == parameter_names


@pytest.mark.usefixtures("atlas")
@pytest.mark.parametrize("documented_object", OBJECTS_WITH_EXAMPLES, ids=lambda item: item.__qualname__)
def test_docstring_example_passes(documented_object, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_docstring_example(documented_object)

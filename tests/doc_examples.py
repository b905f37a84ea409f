"""Run the `python` and `sh` blocks of a documentation page in the working directory, and check their stated output.

A `text` block directly after an `sh` block is an excerpt of the output of its last command. Each line of the excerpt
must occur in that output, ignoring differences in whitespace. `...` matches any text.
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import microbelink as ml
from tests.helpers import run_cli

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "docs" / "examples"
_EXAMPLE_PATTERN = re.compile(r"^```(python|sh)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


class Example(NamedTuple):
    language: str
    code: str
    expected_output: str


def extract_examples(page_text):
    return [Example(*groups) for groups in _EXAMPLE_PATTERN.findall(page_text)]


def parse_commands(code):
    """Return the arguments of each `microbelink` command in the shell script `code`."""
    argument_lists = []
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "microbelink"
        argument_lists.append(arguments)
    return argument_lists


def _normalize_whitespace(text):
    return " ".join(text.split())


def find_missing_lines(expected_output, output):
    """Return the lines of the excerpt `expected_output` that do not occur in `output`."""
    normalized_output = _normalize_whitespace(output)
    missing_lines = []
    for line in expected_output.splitlines():
        fragments = [_normalize_whitespace(fragment) for fragment in line.split("...")]
        pattern = ".*".join(rf"(?<!\w){re.escape(fragment)}(?!\w)" for fragment in fragments if fragment)
        if not re.search(pattern, normalized_output):
            missing_lines.append(line)
    return missing_lines


def _run_shell_example(example):
    for arguments in parse_commands(example.code):
        process = run_cli(*arguments)
        assert process.stdout or "Wrote" in process.stderr
    output = process.stdout + process.stderr
    missing_lines = find_missing_lines(example.expected_output, output)
    assert not missing_lines, f"Expected the lines {missing_lines} in:\n{output}"


def run_examples(page_text):
    shutil.copytree(EXAMPLES_DIRECTORY, "docs/examples")
    namespace = {"__name__": "__main__"}
    for example in extract_examples(page_text):
        if example.language == "python":
            exec(example.code, namespace)
        else:
            _run_shell_example(example)


def run_docstring_example(documented_object):
    """Assert that the docstring of `documented_object` has an example that passes, and return its variables."""
    namespace = {"ml": ml, "np": np, "pd": pd, documented_object.__name__: documented_object, "__name__": "__main__"}
    parser = doctest.DocTestParser()
    example = parser.get_doctest(documented_object.__doc__, namespace, documented_object.__qualname__, None, 0)
    results = doctest.DocTestRunner().run(example, clear_globs=False)
    assert results.attempted > 0
    assert results.failed == 0
    return example.globs

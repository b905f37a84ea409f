"""Pages spell the backticked parameters of the library's messages as words."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import microbelink as ml
from microbelink.report.messages import format_parameters_as_words

PARAMETER_PATTERN = re.compile(r"`([a-z_]+)[=`]")
# These are named only by the errors of commands that write no page.
PARAMETERS_WITHOUT_PAGE = {"abundances", "is_case", "mutation", "string", "kind", "scheduler", "port"}


def list_message_strings(path):
    """Return the string constants of the module at `path`, except its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return [constant for constant in constants if isinstance(constant, str)]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Give `case='CD'`.", "Give the case group 'CD'."),
        ("Check `case` and `control`.", "Check the case group and the control group."),
        ("Give `adjust=['age', 'sex']`.", "Give the covariates 'age', 'sex'."),
        ("Give `columns={'q': 'FDR'}`.", "Give the q column 'FDR'."),
        ("Give `subset={'type': 'stool'}`.", "Give the sample filter type = 'stool'."),
        ("Give `metadata='FILE'` and `group='COLUMN'`.", "Give the sample metadata and the group column."),
        ("It has subtypes. `exact=True` omits them.", "It has subtypes. An exact match of the disease omits them."),
        ("Omit it, or give another `site`.", "Omit it, or give another body site."),
        ("Use `site='oral'` (3) or `site='skin'` (2).", "Use the body site 'oral' (3) or 'skin' (2)."),
        ("Use `top=0` for one row each.", "Use no row limit for one row each."),
        ("The column `unknown_word` needs `site`.", "The column `unknown_word` needs the body site."),
    ],
)
def test_parameters_are_spelled_as_noun_phrases(message, expected):
    assert format_parameters_as_words(message) == expected


def test_every_parameter_in_a_library_message_has_a_noun():
    paths = [path for path in Path(ml.__file__).parent.rglob("*.py") if path.parent.name not in ("cli", "server")]
    messages = " ".join(message for path in paths for message in list_message_strings(path))
    parameters = set(PARAMETER_PATTERN.findall(messages)) | set(inspect.signature(ml.match_details).parameters)
    parameters -= {*PARAMETERS_WITHOUT_PAGE, "for_report"}
    assert {"adjust", "exact", "sort"} <= parameters
    assert not [parameter for parameter in parameters if "`" in format_parameters_as_words(f"`{parameter}`")]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Its sources (BugSigDB, which 'microbelink data update' renews; HMDAD).", "Its sources (BugSigDB; HMDAD)."),
        (
            "It is old. Run 'microbelink data update' (ml.update in Python), or give `pinned=True`.",
            "It is old. Whoever installed microbelink can correct this.",
        ),
    ],
)
def test_page_message_quotes_no_command(message, expected):
    assert format_parameters_as_words(message) == expected

"""The library's errors as problems of the form, without the server's paths."""

import re
from collections.abc import Mapping
from typing import Any, TypedDict

from microbelink.report.messages import format_parameters_as_words
from microbelink.server.form import FORM_OPTIONS
from microbelink.utils.errors import AmbiguityError

UPLOAD_DIRECTORY_PREFIX = "upload-"
_LIST_OPTIONS = ("case", "control", "adjust")
_DIRECTORY_PATTERN = re.compile(r"""(?<![^\s'"(])(?:[A-Za-z]:|~|\.{1,2})?[/\\](?:[^/\\\s'"]+[/\\]+)+""")


class Choice(TypedDict):
    """One option for resolving an ambiguity: its `label`, and the form's `options` that select it."""

    label: str
    options: dict[str, Any]


class Problem(TypedDict):
    """A validation error of a form: the `field` that displays it, its `message`, and any `choices` that resolve it."""

    field: str
    message: str
    choices: list[Choice]


def remove_directories(message: str, private_directory: str) -> str:
    """Return `message` with each path reduced to its file name. `private_directory` may contain spaces."""
    upload_directory_pattern = rf"{re.escape(private_directory)}[/\\](?:{UPLOAD_DIRECTORY_PREFIX}\w+[/\\])?"
    return _DIRECTORY_PATTERN.sub("", re.sub(upload_directory_pattern, "", message))


def convert_to_form_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the library's keyword `arguments` in the types of the form, where groups and columns are lists."""

    def to_list(value: Any) -> list[str]:
        return list(value) if isinstance(value, list | tuple) else [value]

    options: dict[str, Any] = {
        name: to_list(value) if name in _LIST_OPTIONS else value for name, value in arguments.items()
    }
    if "subset" in options:
        options["subset"] = {column: to_list(values) for column, values in options["subset"].items()}
    return options


def build_problem(error: Exception, private_directory: str, field: str = "") -> Problem:
    """Return `error` as a problem of `field`, with `private_directory` and all other directories removed."""
    message = str(error)
    choices: list[Choice] = []
    if isinstance(error, AmbiguityError):
        choices = [
            {"label": label, "options": convert_to_form_options(arguments)}
            for label, arguments in error.choices.items()
            if set(arguments) <= set(FORM_OPTIONS)
        ]
        message = f"{error.problem} {error.question}" if choices else error.problem
    elif isinstance(error, MemoryError):
        message = "There is not enough memory for this input. Use a subset of it."
    message = format_parameters_as_words(remove_directories(message, private_directory))
    return {"field": field, "message": message, "choices": choices}

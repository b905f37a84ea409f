"""The errors that a user can act on. The command line prints them and exits with status 2."""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from types import UnionType
from typing import Any

_MAX_CHOICES_SHOWN = 25
_MAX_ITEM_LENGTH = 80
_TRUNCATED_PREFIX_LENGTH = 20
_TRUNCATED_SUFFIX_LENGTH = 57
_IRREGULAR_PLURALS = {"study": "studies", "taxon": "taxa"}
_ARGUMENT_PATTERN = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`")


class InputError(ValueError):
    """A name, file, option or parameter that cannot be used. The message names the cause."""


class AmbiguityError(InputError):
    """Input that has several valid interpretations. Each interface formats the `choices` in its own syntax.

    Args:
        problem: A description of the ambiguity that names no option.
        question: The decision that the user has to make.
        choices: The keyword arguments that select each interpretation, by label.
    """

    def __init__(self, problem: str, question: str, choices: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__(problem, question, choices)
        self.problem = problem
        self.question = question
        self.choices = choices

    @property
    def parameter(self) -> str | None:
        """The parameter that the first choice sets."""
        return next((parameter_name for arguments in self.choices.values() for parameter_name in arguments), None)

    def format_message(self, format_argument: Callable[[str, Any], str]) -> str:
        """Return the message, with each parameter and its value spelled by `format_argument`."""
        lines = [f"{self.problem} {self.question}"]
        for label, arguments in list(self.choices.items())[:_MAX_CHOICES_SHOWN]:
            argument_text = " ".join(
                format_argument(parameter_name, value) for parameter_name, value in arguments.items()
            )
            lines.append(f"  {argument_text}" if label in argument_text else f"  {argument_text}  ({label})")
        if len(self.choices) > _MAX_CHOICES_SHOWN:
            lines.append(f"  and {len(self.choices) - _MAX_CHOICES_SHOWN:,} more")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.format_message(lambda parameter_name, value: f"{parameter_name}={value!r}")


class ConvergenceError(InputError):
    """An iterative solver did not converge with the given parameters."""


def replace_parameter_references(message: str, format_reference: Callable[[str, Any], str | None]) -> str:
    """Return `message` with its parameters spelled for another interface, such as the command line.

    The library's errors and warnings name a parameter in backticks, alone or with a Python literal as its value.

    Args:
        message: The text of an error or a warning.
        format_reference: Takes a parameter and its value, which is True where the message gives none. It returns their
            spelling, or None for a name that is no parameter.

    >>> replace_parameter_references("Give `site='gut'`.", lambda name, value: f"--{name} {value}")
    'Give --site gut.'
    """
    if "`" not in message:
        return message

    def replace_argument(match: re.Match[str]) -> str:
        try:
            value = ast.literal_eval(match["value"] or "True")
        except (ValueError, SyntaxError, TypeError):
            return match[0]
        return format_reference(match["name"], value) or match[0]

    return _ARGUMENT_PATTERN.sub(replace_argument, message)


def _truncate_text(text: str) -> str:
    if len(text) <= _MAX_ITEM_LENGTH:
        return text
    return f"{text[:_TRUNCATED_PREFIX_LENGTH]}...{text[-_TRUNCATED_SUFFIX_LENGTH:]}"


def format_list(items: Iterable[object], max_items: int = 8, separator: str = ", ") -> str:
    """Return the first `max_items` of `items` joined by `separator`, followed by the number omitted."""
    texts = [str(item) for item in items]
    list_text = separator.join(_truncate_text(item_text) for item_text in texts[:max_items])
    omitted_count = len(texts) - max_items
    return f"{list_text} and {omitted_count} more" if omitted_count > 0 else list_text


def format_count(item_count: int, noun: str) -> str:
    """Return `item_count` followed by `noun`, which is pluralized unless `item_count` is 1."""
    plural = _IRREGULAR_PLURALS.get(noun, f"{noun}s")
    return f"{item_count:,} {noun if item_count == 1 else plural}"


def require_choice(parameter_name: str, value: object, choices: Iterable[str]) -> None:
    """Raise an InputError for the parameter `parameter_name` if `value` is not in `choices`."""
    valid_values = list(choices)
    if value not in valid_values:
        raise InputError(f"Unknown {parameter_name} {value!r}. Choose from: {', '.join(valid_values)}.")


def require_type(parameter_name: str, value: object, expected_type: type | UnionType, example: str) -> None:
    """Raise an InputError for the parameter `parameter_name` unless `value` is None or an `expected_type`.

    The message shows `example`, which is the source text of a valid value.
    """
    if value is not None and not isinstance(value, expected_type):
        raise InputError(
            f"`{parameter_name}` cannot take a value of type {type(value).__name__}. "
            f"Give it as `{parameter_name}={example}`."
        )


def require_items(
    parameter_name: str,
    value: Any,
    item_type: type | UnionType,
    example: str,
    container_type: type | UnionType = list | tuple | Set,
) -> None:
    """Raise an InputError unless a value is None, one item or a container of items.

    Args:
        parameter_name: The name of the parameter.
        value: Its value. An iterator's items are not checked, since that would consume them.
        item_type: The type of an item.
        example: The source text of a valid value, for the message.
        container_type: The accepted containers. A mapping or a string is never one.
    """
    is_container = isinstance(value, container_type) and not isinstance(value, Mapping | str)
    if not is_container:
        require_type(parameter_name, value, item_type, example)
    elif isinstance(value, Collection):
        for item in value:
            if not isinstance(item, item_type):
                raise InputError(
                    f"`{parameter_name}` cannot take an item of type {type(item).__name__}. "
                    f"Give it as `{parameter_name}={example}`."
                )


def require_at_least(parameter_name: str, value: int | None, minimum: int) -> None:
    """Raise an InputError for `parameter_name` if `value` is below `minimum`. None, the default, is accepted."""
    if value is not None and value < minimum:
        raise InputError(f"{parameter_name} must be at least {minimum}, not {value}.")

"""The spelling of the library's parameters as command-line options."""

import shlex
from functools import cache
from typing import Any

import typer

from microbelink.utils.errors import replace_parameter_references

_POSITIONAL_PARAMETERS = ("taxa", "disease", "microbe")
_OPTION_NAME_BY_PARAMETER = {"columns": "column", "parameters": "set", "models": "model"}


def _format_flag(parameter: str) -> str:
    return "--" + _OPTION_NAME_BY_PARAMETER.get(parameter, parameter).replace("_", "-")


def _has_option(command_name: str, flag: str) -> bool:
    """Return whether `command_name` is a command that has the option `flag`."""
    from microbelink.cli.app import app

    command = getattr(typer.main.get_command(app), "commands", {}).get(command_name)
    return command is not None and any(flag in parameter.opts for parameter in command.params)


def format_option(parameter: str, value: Any, command_name: str = "") -> str:
    """Return the arguments that set the library's `parameter` to `value`, in the command `command_name` if known."""
    flag = _format_flag(parameter)
    if value is True:
        return flag
    if parameter in _POSITIONAL_PARAMETERS and not _has_option(command_name, flag):
        return shlex.quote(str(value))
    if isinstance(value, dict):
        value = [f"{key}={element}" for key, element in value.items()]
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{flag} {shlex.quote(str(element))}" for element in values)


@cache
def _get_option_flags() -> frozenset[str]:
    """Return the flags of every command and subcommand."""
    from microbelink.cli.app import app

    commands: list[Any] = [typer.main.get_command(app)]
    flags: set[str] = set()
    while commands:
        command = commands.pop()
        commands.extend(getattr(command, "commands", {}).values())
        flags.update(flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts))
    return frozenset(flags)


def _format_known_option(parameter: str, value: Any) -> str | None:
    """Return the option that sets `parameter` to `value`, or None if no command has one."""
    flag = _format_flag(parameter)
    if flag not in _get_option_flags():
        return None
    negated_flag = f"--no-{flag.removeprefix('--')}"
    if value is False and negated_flag in _get_option_flags():
        return negated_flag
    return format_option(parameter, value)


def format_parameters_as_options(message: str) -> str:
    """Return the library's `message` with its backticked parameters spelled as command-line options."""
    return replace_parameter_references(message, _format_known_option)

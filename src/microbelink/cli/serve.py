"""The `serve` command, which runs the workspace and the explorer on a local web server."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from microbelink.cli.messages import format_option
from microbelink.cli.options import (
    DataOptions,
    ModelParameterOptions,
    OptionalModelOption,
    SeedOption,
    parse_key_value_pairs,
)

if TYPE_CHECKING:
    from microbelink.data.dataset import Dataset
    from microbelink.models.base import Model

_FILE_READING_FIELDS = ("column", "case", "control", "threshold")
"""The fields of DataOptions that `serve` applies to --data, but `match` and `validate` to their own file."""
_DATA_PATH_FIELDS = ("overrides", "taxdump", "disease_similarity", "microbe_similarity")
_UNREPRODUCIBLE_DATA_COMMENT = (
    "# The server read --data with --column, --case, --control or --threshold, which this command cannot pass on.\n"
    "# Convert that file with 'microbelink data export' first, and give the result as --data.\n"
)


def _format_file_argument(file_name: str) -> str:
    """Return `file_name` in a spelling that is read as neither an option, a home directory nor a built-in dataset."""
    return f"./{file_name}" if file_name.startswith(("-", "~")) or "." not in file_name else file_name


def _quote_word(word: str) -> str:
    """Return `word` quoted for a POSIX shell. Double quotes keep a name such as "Crohn's disease" readable."""
    return f'"{word}"' if re.fullmatch(r"[\w ,.-]*'[\w ,.'-]*", word) else shlex.quote(word)


def _format_pairs(value_by_key: Mapping[str, str | list[str]]) -> list[str]:
    """Return a KEY=VALUE text for each value in `value_by_key`. Headers match without punctuation, such as "="."""
    return [
        f"{key.replace('=', ' ')}={value}"
        for key, values in value_by_key.items()
        for value in (values if isinstance(values, list) else [values])
    ]


def _format_words(parameter: str, value: Any) -> list[str]:
    """Return the unquoted command-line arguments that set `parameter` to `value`."""
    flag = format_option(parameter, True)
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    values = _format_pairs(value) if isinstance(value, dict) else value
    return [word for element in (values if isinstance(values, list) else [values]) for word in (flag, str(element))]


@dataclass(frozen=True)
class CommandLineConfig:
    """The options of `serve`, as the `ServerConfig` that the server combines with each form."""

    data_options: DataOptions
    model_options: ModelParameterOptions
    model_name: str | None = None
    seed: int = 0
    copy_by_source: Mapping[str, Path] = field(default_factory=dict)

    def list_sources(self) -> list[str]:
        """Return the values of --data and of the options that take a path."""
        paths = [*(getattr(self.data_options, name) for name in _DATA_PATH_FIELDS), self.model_options.params]
        return [*(self.data_options.data or ()), *map(str, filter(None, paths))]

    def attach_copies(self, copy_by_source: Mapping[str, Path]) -> "CommandLineConfig":
        """Return a configuration that reads the copies in `copy_by_source`. Its commands still name the sources."""
        return replace(self, copy_by_source=copy_by_source)

    def _get_readable_source(self, source: Any) -> Any:
        """Return the path of the copy of `source` if it has one, or else `source`."""
        return source and self.copy_by_source.get(str(source), source)

    def _merge_data_options(self, arguments: Mapping[str, Any]) -> DataOptions:
        """Return the server's options with those in `arguments`, whose data and excluded studies are additional."""
        options = self.data_options
        changes = {
            option.name: arguments[option.name]
            for option in fields(options)
            if option.name in arguments and option.name not in _FILE_READING_FIELDS
        }
        if "data" in changes:
            changes["data"] = [*(options.data or ["atlas"]), *changes["data"]]
        if "exclude_study" in changes:
            changes["exclude_study"] = [*(options.exclude_study or []), *changes["exclude_study"]]
        return replace(options, **changes)

    def _merge_model_options(self, arguments: Mapping[str, Any]) -> tuple[str | None, ModelParameterOptions]:
        """Return the model's name and options under `arguments`. Another model takes none of the server's options."""
        options = ModelParameterOptions() if "model" in arguments else self.model_options
        parameters = parse_key_value_pairs(options.settings, "--set")
        parameters |= parse_key_value_pairs(arguments.get("parameters"), "`parameters`")
        settings = _format_pairs(parameters)
        return arguments.get("model", self.model_name), replace(options, settings=settings or None)

    def load_dataset(self, arguments: Mapping[str, Any]) -> "Dataset":
        """Return the server's dataset, modified by `arguments`."""
        options = self._merge_data_options(arguments)
        paths = {name: self._get_readable_source(getattr(options, name)) for name in _DATA_PATH_FIELDS}
        data_sources = [str(self._get_readable_source(source)) for source in options.data or ()]
        return replace(options, data=data_sources, **paths).load_dataset()

    def build_model(self, arguments: Mapping[str, Any]) -> "Model":
        """Return the server's model, modified by `arguments`."""
        model_name, model_options = self._merge_model_options(arguments)
        model_options = replace(model_options, params=self._get_readable_source(model_options.params))
        return model_options.build_model(model_name, arguments.get("seed", self.seed))

    def format_command(self, analysis: str, arguments: Mapping[str, Any]) -> str:
        """Return the command `analysis` with `arguments` and the server's options, quoted for the platform's shell."""
        from microbelink.server.form import FILE_PARAMETERS

        values = dict(arguments)
        for role in FILE_PARAMETERS.keys() & values.keys():
            names = values[role]
            values[role] = list(map(_format_file_argument, names)) if role == "data" else _format_file_argument(names)
        study_name = values.pop("taxa", None) or values.pop("abundances")
        report_name = values.pop("report")
        data_values = vars(self._merge_data_options(values))
        values |= {name: value for name, value in data_values.items() if name not in _FILE_READING_FIELDS}
        model_name, model_options = self._merge_model_options(values)
        values |= {"model": None, "parameters": None, "seed": values.get("seed", self.seed) or None}
        if analysis == "match" and "disease" in values:  # only a disease's suggestions use the model
            values |= {"model": model_name, "parameters": model_options.settings, "params": model_options.params}
        words = ["microbelink", analysis, study_name]
        for parameter, value in (values | {"report": report_name}).items():
            words += _format_words(parameter, value)
        is_reproducible = all(data_values[name] == getattr(DataOptions, name) for name in _FILE_READING_FIELDS)
        command = subprocess.list2cmdline(words) if os.name == "nt" else " ".join(map(_quote_word, words))
        return command if is_reproducible else _UNREPRODUCIBLE_DATA_COMMENT + command


def serve_explorer(
    *,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The TCP port; 0 for any free port.")] = 8000,
    model: OptionalModelOption = None,
    seed: SeedOption = 0,
    model_options: ModelParameterOptions,
    data_options: DataOptions,
) -> None:
    """Match and validate your own files in a browser, and serve the explorer. Ctrl-C stops the server.

    \b
    Example:
      microbelink serve --port 8000
    """  # noqa: D301
    from microbelink.server.lifecycle import run_server

    run_server(CommandLineConfig(data_options, model_options, model, seed), port)

"""The output options, and the encoding and writing of results."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from microbelink.cli.messages import format_parameters_as_options
from microbelink.utils.errors import InputError, require_choice
from microbelink.utils.files import is_input_file, open_atomic, replace_undecodable_bytes, split_sheet_name
from microbelink.utils.limits import NETWORK_ROW_LIMIT, SHEET_ROW_LIMIT, RowLimit
from microbelink.utils.logs import log_warning

if TYPE_CHECKING:
    import pandas as pd

    from microbelink.prediction.result import PredictionResult
    from microbelink.report.page import Report

OUTPUT_FORMATS = ("table", "tsv", "csv", "json", "xlsx", "graphml", "gmt")
_UNSUPPORTED_SUFFIXES = ("html", "htm", "xls", "ods", "gz")
_ROW_LIMITS_BY_FORMAT = {"xlsx": [SHEET_ROW_LIMIT], "graphml": [NETWORK_ROW_LIMIT]}
_EXIT_BROKEN_PIPE = 141
FileRenderers = Mapping[Path | None, Callable[[], bytes]]
"""The function that renders each file's content, by path. The path is None if the file was not requested."""


@dataclass
class CommandOutput:
    """The result of a command, with functions that build the other representations on demand.

    Attributes:
        table: The main table.
        provenance: The versions, data and parameters that produced it.
        format_text: Returns the text for a terminal, if that differs from the aligned table.
        build_sheets: Returns the sheets of a workbook by name, if there are several.
        get_prediction_result: Returns the prediction to export as GraphML.
    """

    table: "pd.DataFrame"
    provenance: Mapping[str, Any]
    format_text: Callable[[], str] | None = None
    build_sheets: "Callable[[], dict[str, pd.DataFrame]] | None" = None
    get_prediction_result: "Callable[[], PredictionResult] | None" = None


def _encode_result(result: CommandOutput, file_format: str) -> bytes:
    from microbelink.report import text

    if file_format == "xlsx":
        from microbelink.report.workbook import build_workbook

        sheets = result.build_sheets() if result.build_sheets else {"results": result.table}
        return build_workbook(sheets, result.provenance)
    if file_format == "graphml":
        from microbelink.report.graphml import serialize_graphml

        if result.get_prediction_result is None:
            raise InputError("GraphML is for predictions: use it with predict, explain, or match --disease.")
        return serialize_graphml(result.get_prediction_result())
    if file_format == "gmt":
        from microbelink.report.gmt import format_gmt

        return format_gmt(result.table).encode()
    if file_format == "table":
        return (result.format_text() if result.format_text else text.format_aligned_table(result.table)).encode()
    if file_format == "json":
        return text.format_json_records(result.table).encode()
    return text.format_delimited_table(result.table, "," if file_format == "csv" else "\t").encode()


def _infer_format(path: Path | None) -> str:
    """Return the format that the suffix of `path` names: "tsv" for an unknown suffix, and "table" for no path."""
    suffix = path.suffix.lower().lstrip(".") if path else "table"
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"Cannot write a table as {suffix}. Use --report for HTML, and .xlsx for Excel.")
    return suffix if suffix in OUTPUT_FORMATS else "tsv"


def get_file_row_limits(path: Path | None) -> list[RowLimit]:
    """Return the limits on the row count of the format that the suffix of `path` names, or none without a `path`."""
    return list(_ROW_LIMITS_BY_FORMAT.get(_infer_format(path), [])) if path else []


def encode_table_file(path: Path, table: "pd.DataFrame", provenance: Mapping[str, Any]) -> bytes:
    """Return `table` encoded in the format that the suffix of `path` names. A workbook includes `provenance`."""
    return _encode_result(CommandOutput(table, provenance), _infer_format(path))


def format_cli_messages(messages: Sequence[str]) -> list[str]:
    """Return the library's `messages` with their backticked parameters spelled as command-line options."""
    return [format_parameters_as_options(message) for message in messages]


def _remove_directory(argument: str) -> str:
    """Return `argument` with only the file name, if it is a path or has the form `name=path`."""
    parameter_name, separator, value = argument.partition("=")
    for prefix, text in (("", argument), (parameter_name + separator, value)):
        path = split_sheet_name(text)[0]
        if len(path.parts) > 1 and path.parent.is_dir():
            return prefix + Path(text).name
    return argument


def render_report(report: "Report", warnings: Sequence[str]) -> bytes:
    """Return `report` and `warnings` as HTML, with the command line of this process as the report's command.

    The command names files without their directories, since a report is shared and a path can identify its author.
    """
    command = shlex.join(["microbelink", *map(_remove_directory, sys.argv[1:])])
    return replace(report, command=replace_undecodable_bytes(command)).render_html(warnings)


def write_stdout(content: bytes) -> None:
    """Write all of `content` to the process's original stdout. A closed pipe exits with status 141."""
    stdout: Any = sys.__stdout__
    try:
        # An unbuffered stream may write only a part, and reports the failure at the next write.
        remaining_bytes = memoryview(content)
        while remaining_bytes:
            written_count = stdout.buffer.write(remaining_bytes) or 0
            remaining_bytes = remaining_bytes[written_count:]
        stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())  # otherwise the flush at exit fails too
        if isinstance(error, BrokenPipeError):
            sys.exit(_EXIT_BROKEN_PIPE)
        raise InputError(f"Cannot write the complete result to standard output: {error.strerror}.") from error


def write_files(renderers: FileRenderers) -> None:
    """Render every file in `renderers` that has a path, and only then write them, each atomically."""
    for path in filter(None, renderers):
        if is_input_file(path):  # the files in an input directory are registered only when they are read
            raise InputError(f"Writing {path} would overwrite a file that this command reads.")
    content_by_path = {path: render_file() for path, render_file in renderers.items() if path is not None}
    for path, content in content_by_path.items():
        with open_atomic(path) as stream:
            stream.write(content)
        log_warning(f"Wrote {path}.")


@dataclass
class OutputOptions:
    """The options that set the format and destination of a result."""

    file_format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="FORMAT",
            help=f"{', '.join(OUTPUT_FORMATS)}.  [default: table, or inferred from the suffix of --output]",
        ),
    ] = None
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the result to this file instead of stdout.")
    ] = None
    provenance: Annotated[
        Path | None, Option(metavar="FILE.json", help="Also write the versions, data and parameters of the result.")
    ] = None

    def __post_init__(self) -> None:
        self._format = self.file_format.lower() if self.file_format else _infer_format(self.output)
        require_choice("format", self._format, OUTPUT_FORMATS)
        if self._format == "xlsx" and self.output is None:
            raise InputError("An xlsx workbook requires --output FILE.xlsx.")

    @property
    def is_text(self) -> bool:
        """Whether the result is written as aligned text, which may omit columns."""
        return self._format == "table"

    @property
    def is_workbook(self) -> bool:
        """Whether the result is written as an xlsx workbook."""
        return self._format == "xlsx"

    @property
    def row_limits(self) -> list[RowLimit]:
        """The limits of the format on the row count of the result."""
        return list(_ROW_LIMITS_BY_FORMAT.get(self._format, []))

    def write_result(self, result: CommandOutput, extra_files: FileRenderers | None = None) -> None:
        """Write `result` to the output file or stdout, with its provenance and the requested `extra_files`."""
        content = _encode_result(result, self._format)
        renderers = {
            self.output: lambda: content,
            self.provenance: lambda: json.dumps(result.provenance, indent=2).encode(),
        }
        write_files({**renderers, **(extra_files or {})})
        if self.output is None:
            write_stdout(content)

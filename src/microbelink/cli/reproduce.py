"""The `reproduce` command, which reruns the experiments of the two published methods."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from microbelink.cli.options import ExecutionOptions
from microbelink.cli.output import CommandOutput, OutputOptions
from microbelink.utils.errors import InputError
from microbelink.utils.logs import log_warning

_DEFAULT_DIRECTORY = Path("reproduction")
_TEXT_COLUMNS = ["paper", "item", "verdict", "quantity", "published", "measured"]


def reproduce_papers(
    directory_argument: Annotated[
        Path | None, Argument(metavar="[DIRECTORY]", help="The output directory.  [default: reproduction]")
    ] = None,
    *,
    directory_option: Annotated[
        Path | None, Option("--output", "-o", metavar="DIRECTORY", help="Equivalent to DIRECTORY.")
    ] = None,
    repeats: Annotated[int, Option(metavar="N", help="The number of repeats of the 5-fold cross-validation.")] = 100,
    file_format: Annotated[
        str, Option("--format", metavar="FORMAT", help="The format of the printed summary: table, tsv, csv or json.")
    ] = "table",
    execution_options: ExecutionOptions,
) -> None:
    """Rerun both papers' experiments, and compare the published values with the measured ones."""
    from microbelink.report import reproduction
    from microbelink.report.text import format_aligned_table

    if directory_argument and directory_option:
        raise InputError(
            f"Give the output directory once: as DIRECTORY ({directory_argument}) or as --output ({directory_option})."
        )
    output_directory = directory_argument or directory_option or _DEFAULT_DIRECTORY
    output_options = OutputOptions(file_format)
    claims = reproduction.reproduce(output_directory, repeats=repeats, **vars(execution_options))
    log_warning(
        f"Wrote tables and figures to {output_directory}. "
        f"The reasons for each verdict are in {output_directory / 'summary.md'}."
    )
    output = CommandOutput(claims, claims.attrs["provenance"], lambda: format_aligned_table(claims[_TEXT_COLUMNS]))
    output_options.write_result(output)

"""The `similarity` command, which exports a similarity matrix."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from microbelink.cli.options import DataOptions
from microbelink.cli.output import CommandOutput, OutputOptions
from microbelink.utils.errors import require_choice
from microbelink.utils.limits import require_sheet_columns


def write_similarity(
    axis: Annotated[str, Argument(metavar="diseases|microbes")],
    *,
    kind: Annotated[
        str,
        Option(
            "--kind",
            metavar="KIND",
            help="gaussian or cosine; semantic or symptom for diseases; functional for microbes.",
        ),
    ] = "gaussian",
    string_directory: Annotated[
        Path | None,
        Option("--string", metavar="DIRECTORY", help="Compute the functional similarity from these STRING files."),
    ] = None,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Write a labeled similarity matrix of the diseases or the microbes.

    \b
    Example:
      microbelink similarity diseases --kind semantic --data hmdad --output semantic.tsv
    """  # noqa: D301
    from microbelink.similarity.labeled_matrix import SIMILARITY_KINDS, similarity_matrix

    require_choice("side", axis, SIMILARITY_KINDS)
    dataset = data_options.load_dataset()
    if output_options.is_workbook:
        require_sheet_columns(len(getattr(dataset, axis)) + 1)  # the first column holds the names
    matrix = similarity_matrix(dataset, axis, kind, string=string_directory)
    output_options.write_result(CommandOutput(matrix.reset_index(allow_duplicates=True), matrix.attrs["provenance"]))

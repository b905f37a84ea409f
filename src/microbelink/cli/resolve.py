"""The `resolve` command, which maps names to NCBI or MeSH identifiers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from microbelink.cli.options import OverridesOption, TaxdumpOption
from microbelink.cli.output import CommandOutput, OutputOptions


def resolve_names(
    file: Annotated[Path, Argument(metavar="FILE", help="One name per line, or a table with a column of names.")],
    *,
    diseases: Annotated[bool, Option("--diseases", help="Resolve the names as diseases instead of taxa.")] = False,
    column: Annotated[str | None, Option(metavar="HEADER", help="The column that contains the names.")] = None,
    overrides: OverridesOption = None,
    taxdump: TaxdumpOption = None,
    output_options: OutputOptions,
) -> None:
    """Resolve taxon labels to NCBI taxids, or disease names to MeSH ids."""
    from microbelink.data import name_resolution

    header = column and column.split("=", 1)[-1]  # ROLE=HEADER is accepted, as in the other commands
    table = name_resolution.resolve(file, diseases, column=header, overrides=overrides, taxdump=taxdump)
    output_options.write_result(CommandOutput(table, table.attrs["provenance"]))

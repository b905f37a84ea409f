"""`evidence --exposure`, which lists the taxa that are associated with an exposure."""

from pathlib import Path
from typing import TYPE_CHECKING

from microbelink.cli.output import CommandOutput, OutputOptions, render_report
from microbelink.utils.logs import get_warning_history

if TYPE_CHECKING:
    import pandas as pd


def write_exposure_table(table: "pd.DataFrame", report: Path | None, output_options: OutputOptions) -> None:
    """Write the `table` of an exposure as `output_options` specify, and as HTML to `report` if that is given."""
    from microbelink.report.exposures import build_exposure_report, format_exposure_table

    def render_page() -> bytes:
        return render_report(build_exposure_report(table), get_warning_history())

    output = CommandOutput(table, table.attrs["provenance"], lambda: format_exposure_table(table))
    output_options.write_result(output, {report: render_page})

"""The `compare` command, which compares the evidence for two diseases."""

from typing import Annotated

from typer import Argument, Option

from microbelink.cli.options import DataOptions, RankOption, ReportOption, SiteOption
from microbelink.cli.output import CommandOutput, OutputOptions, render_report
from microbelink.utils.logs import get_warning_history, log_warning

_TEXT_ROWS_PER_RELATION = 10


def compare_diseases(
    first_disease: Annotated[str, Argument(metavar="DISEASE")],
    second_disease: Annotated[str, Argument(metavar="DISEASE")],
    *,
    site: SiteOption = None,
    rank: RankOption = None,
    top: Annotated[
        int | None,
        Option(
            metavar="N",
            help="The maximum number of rows per relation; 0 for all.  "
            f"[default: {_TEXT_ROWS_PER_RELATION} as text, or else all]",
        ),
    ] = None,
    report: ReportOption = None,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Show the associations that two diseases share, and those that differ.

    \b
    Example:
      microbelink compare "Crohn's disease" "ulcerative colitis" --site gut
    """  # noqa: D301
    from microbelink.evidence_synthesis import comparison
    from microbelink.report.evidence_text import format_comparison_table

    dataset = data_options.load_dataset()
    table = comparison.compare(first_disease, second_disease, dataset, site, top, rank=rank)
    report_warnings = get_warning_history()  # excludes the truncation warning, which applies only to the text

    def format_text() -> str:
        printed_table = table if top is not None else table.groupby("relation").head(_TEXT_ROWS_PER_RELATION)
        if len(printed_table) < len(table):
            log_warning(f"The first {_TEXT_ROWS_PER_RELATION} of each relation are shown; --top 0 shows all.")
        return format_comparison_table(printed_table)

    def render_page() -> bytes:
        from microbelink.report.evidence_pages import build_comparison_report

        return render_report(build_comparison_report(table, dataset), report_warnings)

    output_options.write_result(CommandOutput(table, table.attrs["provenance"], format_text), {report: render_page})

"""The `evidence` command, which summarizes published findings and cohort effects."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from microbelink.cli.exposure import write_exposure_table
from microbelink.cli.options import DataOptions, RankOption, ReportOption, SiteOption, TopOption
from microbelink.cli.output import CommandOutput, OutputOptions, render_report
from microbelink.utils.errors import InputError, require_choice
from microbelink.utils.limits import REPORT_ROW_LIMIT
from microbelink.utils.logs import get_warning_history, log_warning


def show_evidence(
    disease: Annotated[str | None, Argument(metavar="[DISEASE]", help="A name, abbreviation or id.")] = None,
    *,
    microbe: Annotated[
        str | None, Option(metavar="NAME", help="Query this microbe or, with DISEASE, the pair.")
    ] = None,
    exposure: Annotated[
        str | None, Option(metavar="NAME", help="Query a drug, nutrient or other exposure instead of a disease.")
    ] = None,
    site: SiteOption = None,
    specimen: Annotated[
        str | None, Option(metavar="TYPE", help="Count only the studies of this specimen, such as stool or biopsy.")
    ] = None,
    rank: RankOption = None,
    top: TopOption = 20,
    show: Annotated[
        str, Option(metavar="VIEW", help="summary; studies, for every paper; or cohorts, for each cohort's effect.")
    ] = "summary",
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE.svg", help="Also plot the cohorts' effects, as svg, png or pdf. A pair gives a forest plot."
        ),
    ] = None,
    report: ReportOption = None,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Show published findings and cohort effects, with their evidence grades.

    The effect is the pooled AUC of cases against controls, where 0.5 is no change. Specificity is 1 for a change
    that is unique to the disease, and 0 for one that is equally common in other diseases.

    \b
    Examples:
      microbelink evidence "colorectal cancer" --rank species
      microbelink evidence --microbe Akkermansia
      microbelink evidence --exposure metformin
      microbelink evidence "Parkinson's disease" --microbe Akkermansia --show cohorts --plot forest.svg
    """  # noqa: D301
    from microbelink.data.exclusion import select_specimen
    from microbelink.evidence_synthesis.exposures import query_exposure
    from microbelink.evidence_synthesis.summary import VIEWS, query_evidence
    from microbelink.report import evidence_text

    require_choice("view", show, VIEWS)
    if exposure is not None:
        has_disease_option = (disease, show, plot, specimen) != (None, "summary", None, None)
        if has_disease_option or data_options != DataOptions():
            raise InputError(
                "--exposure has its own data and one table. Omit DISEASE, --show, --plot, --specimen and data options."
            )
        write_exposure_table(query_exposure(exposure, microbe, site, rank, top), report, output_options)
        return
    data = select_specimen(data_options.load_dataset(), specimen)
    row_limits = output_options.row_limits
    if report is not None:
        row_limits.append(REPORT_ROW_LIMIT)
    views, notes, provenance = query_evidence(data, disease, microbe, site, rank, top, row_limits)
    for note in notes:
        log_warning(note)
    queried_columns = [name for name, value in (("disease", disease), ("microbe", microbe)) if value is not None]

    def render_plot() -> bytes:
        from microbelink.plotting.evidence_figures import plot_evidence
        from microbelink.plotting.figures import get_figure_format, render_figure

        figure = plot_evidence(views, disease is not None, microbe is not None)
        return render_figure(figure, get_figure_format(plot or ""))

    def render_page() -> bytes:
        from microbelink.report.evidence_pages import build_evidence_report

        return render_report(build_evidence_report(views, notes, provenance), get_warning_history())

    table = getattr(views, show)
    format_table = getattr(evidence_text, f"format_{show}_table")
    output = CommandOutput(
        table,
        provenance,
        format_text=lambda: format_table(table, queried_columns),
        build_sheets=lambda: {name: getattr(views, name) for name in (show, *VIEWS)},
    )
    output_options.write_result(output, {plot: render_plot, report: render_page})

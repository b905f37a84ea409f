"""The `validate` command, which estimates the AUC of a signature in public cohorts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from microbelink.cli.options import (
    DataOptions,
    ReportOption,
    SeedOption,
    SiteOption,
    StudyFileOptions,
)
from microbelink.cli.output import CommandOutput, OutputOptions, format_cli_messages, render_report
from microbelink.utils.errors import require_choice
from microbelink.utils.logs import defer_warnings, get_warning_history

_TABLE_NAMES = ("cohorts", "pooled", "diseases", "names")


def validate_signature_file(
    signature: Annotated[
        Path,
        Argument(
            metavar="SIGNATURE",
            help="A list with directions or weights, a tool's result, or a saved contrast; - for stdin.",
        ),
    ],
    *,
    disease: Annotated[str, Option(metavar="NAME", help="The disease that the signature is for.")],
    site: SiteOption = None,
    specimen: Annotated[
        str | None, Option(metavar="TYPE", help="Use only the cohorts of this specimen, such as stool or biopsy.")
    ] = None,
    show: Annotated[
        str | None, Option(metavar="TABLE", help=f"One table of the result: {', '.join(_TABLE_NAMES)}.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.svg", help="Also write a forest plot: svg, png or pdf.")] = None,
    report: ReportOption = None,
    file_options: StudyFileOptions,
    seed: SeedOption = 0,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Estimate how well your signature separates cases from controls in public cohorts.

    Here --case, --control, --threshold and --column apply to SIGNATURE. The roles of --column are microbe, taxid,
    direction, weight, group, contrast, effect, ratio, q, p and significant.

    \b
    Examples:
      microbelink validate signature.tsv --disease "colorectal cancer" --data cohorts
      microbelink validate all_results.tsv --disease "Crohn's disease" --column weight=coef --plot forest.svg
    """  # noqa: D301
    import pandas as pd

    from microbelink.report.validation import build_validation_report, format_validation, get_validation_tables
    from microbelink.validation.validate import validation_details

    if show is not None:
        require_choice("table", show, _TABLE_NAMES)
    dataset = data_options.load_reference_dataset()
    # The warnings are deferred so that they are printed after the result.
    with defer_warnings() as deferred_warnings:
        result = validation_details(
            signature,
            disease,
            dataset,
            site,
            specimen=specimen,
            seed=seed,
            **file_options.build_read_arguments(data_options),
        )
        warnings = [*get_warning_history(), *deferred_warnings]
        extra_files = {report: lambda: render_report(build_validation_report(result), warnings)}
        if plot is not None:
            from microbelink.plotting.figures import get_figure_format, render_figure
            from microbelink.plotting.validation_figures import validation_figure

            extra_files[plot] = lambda: render_figure(validation_figure(result), get_figure_format(plot))
        if show is not None or not output_options.is_text or output_options.output is not None:
            deferred_warnings[:0] = result.summary
        tables = get_validation_tables(result)
        table_name = show or "cohorts"
        notes = pd.DataFrame({"note": format_cli_messages([*result.summary, *warnings])})
        output = CommandOutput(
            tables[table_name],
            result.provenance,
            lambda: format_validation(result, show),
            build_sheets=lambda: {table_name: tables[table_name], **tables, "notes": notes},
        )
        output_options.write_result(output, extra_files)

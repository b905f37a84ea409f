"""The `match` command, which compares a user's study with the published evidence."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from microbelink.cli.messages import format_parameters_as_options
from microbelink.cli.options import (
    DataOptions,
    ModelParameterOptions,
    OptionalModelOption,
    ReportOption,
    SeedOption,
    SiteOption,
    StudyFileOptions,
    TopOption,
    parse_key_value_pairs,
)
from microbelink.cli.output import CommandOutput, OutputOptions, encode_table_file, render_report
from microbelink.report.match_tables import MATCH_TABLE_ATTRIBUTES, build_match_sheets, get_match_table
from microbelink.utils.errors import AmbiguityError, InputError, require_choice
from microbelink.utils.logs import defer_warnings, get_warning_history, log_warning

if TYPE_CHECKING:
    from microbelink.matching.result import Match

_TABLES_WITH_DISCLAIMER = (None, "diseases", "verdicts", "suggestions", "enrichment", "confounders")


def _parse_subset(conditions: list[str] | None) -> dict[str, list[str]]:
    """Return the values of the COLUMN=VALUE `conditions`, grouped by column."""
    subset: dict[str, list[str]] = {}
    for condition in conditions or []:
        [(key, value)] = parse_key_value_pairs([condition], "--subset").items()
        # The methods paragraph quotes the column, so it keeps its first spelling.
        column = next((name for name in subset if name.lower() == key), condition.partition("=")[0].strip())
        subset.setdefault(column, []).append(value)
    return subset


def match_study(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE", help="A table of abundances, a differential-abundance result, or a list; - for stdin."
        ),
    ],
    *,
    disease: Annotated[
        str | None, Option(metavar="NAME", help="Give each taxon a verdict for this disease, and suggest other taxa.")
    ] = None,
    site: SiteOption = None,
    top: TopOption = 20,
    metadata: Annotated[
        Path | None, Option(metavar="FILE", help="The sample metadata table. FILE then contains the abundances.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of --metadata that contains the groups.")
    ] = None,
    subject: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The column of subject ids: repeated samples count once, and pairs are matched."),
    ] = None,
    adjust: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to adjust for, such as age. Repeatable.")
    ] = None,
    block: Annotated[
        str | None, Option(metavar="COLUMN", help="Compare the groups within these pairs, families or batches.")
    ] = None,
    subset: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Test only these samples. Repeatable.")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="The test for abundances: rank, linda or ancombc2.  [default: rank]")
    ] = None,
    prior: Annotated[
        bool, Option("--prior", help="Determine significance by q_informed, which uses the evidence for --disease.")
    ] = False,
    taxonomy: Annotated[
        Path | None, Option(metavar="FILE", help="The taxonomy of the OTUs or ASVs, as a table or a .qza.")
    ] = None,
    taxon_sets: Annotated[
        Path | None, Option(metavar="FILE.gmt", help="Your own taxon sets to test. It implies --show enrichment.")
    ] = None,
    file_options: StudyFileOptions,
    new_disease: Annotated[
        bool, Option("--new-disease", help="Accept a --disease that is in neither the data nor the vocabulary.")
    ] = False,
    show: Annotated[
        str | None,
        Option(metavar="TABLE", help=f"One table of the result: {', '.join(MATCH_TABLE_ATTRIBUTES)}; or methods."),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.svg", help="Also plot the study's effects against those of the evidence.")
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="FILE.tsv", help="Also save the study as a contrast, for --data.")
    ] = None,
    model: OptionalModelOption = None,
    seed: SeedOption = 0,
    report: ReportOption = None,
    model_options: ModelParameterOptions,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Compare your cohort, result table or taxon list with the published evidence.

    Here --case, --control, --threshold and --column apply to FILE. The roles of --column are microbe, taxid,
    direction, group, contrast, effect, ratio, q, p and significant; and with --metadata, microbe and sample.

    \b
    Examples:
      microbelink match counts.tsv --metadata samples.tsv --group diagnosis --disease "Crohn's disease"
      microbelink match counts.tsv --metadata samples.tsv --group diagnosis --adjust age --show design
      microbelink match deseq2.csv --site gut
      microbelink match all_results.tsv --covariate diagnosis --disease IBD --report report.html
    """  # noqa: D301
    from microbelink.matching.match import match_details

    if show is not None:
        require_choice("table", show, [*MATCH_TABLE_ATTRIBUTES, "methods"])
    if taxon_sets is not None:
        show = show or "enrichment"
        if show != "enrichment" and report is None:
            raise InputError(f"--taxon-sets has no effect on --show {show}. Give --show enrichment, or --report.")
    if disease is None and (plot or save or model or model_options != ModelParameterOptions()):
        raise InputError("--plot, --save, --model, --set and --params require --disease.")
    suggestion_model = model_options.build_model(model, seed)
    dataset = data_options.load_reference_dataset()
    # The warnings are deferred so that they are printed after the result.
    with defer_warnings() as deferred_warnings:
        result = match_details(
            file,
            dataset,
            disease,
            site,
            top,
            metadata=metadata,
            group=group,
            subject=subject,
            adjust=adjust,
            block=block,
            subset=_parse_subset(subset),
            method=method,
            prior=prior,
            taxonomy=taxonomy,
            taxon_sets=taxon_sets,
            new_disease=new_disease,
            model=suggestion_model,
            seed=seed,
            for_report=report is not None,
            **file_options.build_read_arguments(data_options),
        )
        _write_match(result, show, output_options, deferred_warnings, report=report, plot=plot, save=save)


def _prepare_plot(result: "Match", path: Path) -> dict[Path | None, Callable[[], bytes]]:
    """Return the renderer of the effects plot by its `path`. If `result` has nothing to plot, warn and return none."""
    from microbelink.plotting.figures import get_figure_format, render_figure
    from microbelink.plotting.match_figures import effects_figure

    plot_format = get_figure_format(path)
    try:
        figure = effects_figure(result)
    except AmbiguityError:
        raise
    except InputError as error:
        log_warning(f"{path} was not written. {error}")
        return {}
    return {path: partial(render_figure, figure, plot_format)}


def _write_match(
    result: "Match",
    table_name: str | None,
    output_options: OutputOptions,
    deferred_warnings: list[str],
    *,
    report: Path | None,
    plot: Path | None,
    save: Path | None,
) -> None:
    """Write `result` and the requested files, and remove the printed summary from `deferred_warnings`.

    `table_name` selects the output table. `report`, `plot` and `save` are the paths of the HTML report, the figure and
    the saved contrast, or None to skip that file. `output_options` give the format and the path of the table.
    """
    from microbelink.report.match_text import format_match, format_match_table
    from microbelink.report.text import HYPOTHESIS_DISCLAIMER

    table = result.table if table_name is None else get_match_table(result, table_name, format_parameters_as_options)
    printed_messages: list[str] = []

    def format_text() -> str:
        if table_name is not None:
            return format_match_table(result, table_name, table)
        if output_options.output is None:
            printed_messages.extend(result.summary)
        return format_match(result, format_parameters_as_options)

    def render_page() -> bytes:
        from microbelink.report.match_page import build_match_report

        return render_report(build_match_report(result), [*get_warning_history(), *deferred_warnings])

    extra_files: dict[Path | None, Callable[[], bytes]] = {report: render_page}
    if save is not None:
        extra_files[save] = lambda: encode_table_file(save, result.contrast(save.stem), result.provenance)
    if plot is not None:
        extra_files |= _prepare_plot(result, plot)
    if table_name in _TABLES_WITH_DISCLAIMER:
        log_warning(HYPOTHESIS_DISCLAIMER)
    output = CommandOutput(
        table,
        result.provenance,
        format_text,
        build_sheets=lambda: build_match_sheets(
            result, table_name, [*get_warning_history(), *deferred_warnings], format_parameters_as_options
        ),
        get_prediction_result=None if result.disease is None else lambda: result.prediction,
    )
    output_options.write_result(output, extra_files)
    deferred_warnings[:] = [message for message in deferred_warnings if message not in printed_messages]

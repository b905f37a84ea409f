"""The `evaluate` command, which measures models on held-out data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from microbelink.cli.options import (
    CutoffOption,
    DataOptions,
    ExecutionOptions,
    FoldsOption,
    ModelParameterOptions,
    ProtocolOption,
    ReportOption,
    parse_model_names,
)
from microbelink.cli.output import CommandOutput, OutputOptions, encode_table_file, get_file_row_limits, render_report
from microbelink.utils.logs import get_warning_history, log_warning

if TYPE_CHECKING:
    import pandas as pd


_MAX_COMPARED_PAIRS = 3_000_000
"""On more pairs, WMGHMDA's dense products take several times as long as the evaluation that was requested."""
_OptionalSeedOption = Annotated[
    int | None,
    Option(metavar="N", help="The random seed of the splits. For a model's, use --set seed=N.  [default: 0]"),
]


@dataclass
class EvaluationExecutionOptions(ExecutionOptions):
    """`ExecutionOptions` with an optional seed, so that an explicit 0 can be checked against stored splits."""

    seed: _OptionalSeedOption = None  # type: ignore[assignment]


def evaluate_models(
    *,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A model, FILE.py:Class, or all. Repeat it or use commas for several.  [default: ensemble]",
        ),
    ] = None,
    protocol: ProtocolOption = None,
    cutoff: CutoffOption = None,
    folds: FoldsOption = None,
    repeats: Annotated[
        int | None, Option(metavar="N", help="The number of repeats, each with new random folds.  [default: 1]")
    ] = None,
    splits: Annotated[
        Path | None,
        Option(metavar="DIRECTORY", help="Use the folds that 'microbelink splits' wrote to this directory."),
    ] = None,
    scores: Annotated[
        list[Path] | None,
        Option(metavar="DIRECTORY", help="An external program's scores for the folds in --splits. Repeatable."),
    ] = None,
    leak_check: Annotated[bool, Option(help="Test external models for leakage of the held-out data.")] = True,
    compare_published: Annotated[
        bool | None,
        Option(
            help="Also evaluate wmghmda and prwhmda, and report the paired gains over them.  "
            "[default: in text output on data of moderate size, for an external method or the default model and "
            "protocol]",
            show_default=False,
        ),
    ] = None,
    ranks: Annotated[Path | None, Option(metavar="FILE", help="Also write every held-out pair's ranks.")] = None,
    intervals: Annotated[
        Path | None, Option(metavar="FILE", help="Also write every metric's interval and paired gain.")
    ] = None,
    report: ReportOption = None,
    model_options: ModelParameterOptions,
    execution_options: EvaluationExecutionOptions,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Evaluate models on held-out associations, and compare them with baselines.

    \b
    Examples:
      microbelink evaluate --data hmdad --model wmghmda,katzhmda --protocol loocv
      microbelink evaluate --protocol time --cutoff 2018
      microbelink evaluate --model my_model.py:Neighbors
      microbelink evaluate --splits splits --scores my-method --model all
    """  # noqa: D301
    from microbelink.evaluation import harness
    from microbelink.models.plugins import is_plugin_reference
    from microbelink.report.evaluation_text import format_evaluation

    model_names, parameters = model_options.resolve_models_and_parameters(parse_model_names(model))
    uses_manifest_dataset = splits is not None and data_options == DataOptions()
    dataset = None if uses_manifest_dataset else data_options.load_dataset()
    if compare_published is None:
        has_external_method = bool(scores) or any(map(is_plugin_reference, model_names))
        is_default_run = model is None and protocol is None and splits is None
        compare_published = output_options.is_text and (has_external_method or is_default_run)
        if compare_published and dataset is not None and dataset.matrix.size > _MAX_COMPARED_PAIRS:
            compare_published = False
            log_warning("On data this large, the comparison with wmghmda and prwhmda needs --compare-published.")
    result = harness.evaluate(
        dataset,
        model_names,
        protocol,
        parameters=parameters,
        folds=folds,
        repeats=repeats,
        cutoff=cutoff,
        splits=splits,
        scores=scores or (),
        leak_check=leak_check,
        compare_published=compare_published,
        rank_row_limits=get_file_row_limits(ranks),
        **vars(execution_options),
    )
    if model_options.params:
        log_warning(
            f"If {model_options.params} was tuned on this data, these metrics are optimistically biased. "
            "The metrics that tune reported are not."
        )

    def build_sheets() -> "dict[str, pd.DataFrame]":
        sheets = {"summary": result.summary, "intervals": result.intervals}
        if len(result.reference_gains):
            sheets["reference_gains"] = result.reference_gains
        if len(result.by_site):
            sheets["by_site"] = result.by_site
        if len(result.leak_checks):
            sheets["leak_checks"] = result.leak_checks
        return sheets

    def render_page() -> bytes:
        from microbelink.report.evaluation_page import build_evaluation_report

        return render_report(build_evaluation_report(result), get_warning_history())

    extra_files: dict[Path | None, Callable[[], bytes]] = {}
    if ranks:
        extra_files[ranks] = partial(encode_table_file, ranks, result.ranks, result.provenance)
    if intervals:
        extra_files[intervals] = partial(encode_table_file, intervals, result.intervals, result.provenance)
    extra_files[report] = render_page
    output = CommandOutput(result.summary, result.provenance, lambda: format_evaluation(result), build_sheets)
    output_options.write_result(output, extra_files)

"""The `tune` command, which optimizes the parameters of a model."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from microbelink.cli.options import (
    CutoffOption,
    DataOptions,
    ExecutionOptions,
    FoldsOption,
    ModelNameOption,
    ProtocolOption,
    parse_key_value_pairs,
)
from microbelink.cli.output import CommandOutput, OutputOptions
from microbelink.utils.logs import log_warning


def tune_model(
    *,
    model: ModelNameOption = "prwhmda",
    metric: Annotated[
        str,
        Option(metavar="NAME", help="top10 (pairs ranked outside their disease's top 10), or a metric of evaluate."),
    ] = "top10",
    stratum: Annotated[str, Option(metavar="NAME", help="all, warm or cold.")] = "all",
    protocol: ProtocolOption = None,
    cutoff: CutoffOption = None,
    folds: FoldsOption = None,
    search: Annotated[
        list[str] | None,
        Option(metavar="KEY", help="A parameter to optimize, instead of the model's default set. Repeatable."),
    ] = None,
    fixed_parameters: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A parameter to hold fixed.")
    ] = None,
    particles: Annotated[int, Option(metavar="N", help="The number of particles in the swarm.")] = 8,
    generations: Annotated[int, Option(metavar="N", help="The number of iterations of the swarm.")] = 15,
    mutation: Annotated[
        float, Option(metavar="P", help="The probability that a particle is reset in a generation.")
    ] = 0.1,
    save: Annotated[
        Path | None, Option(metavar="FILE.json", help="Write the parameters, for --params of predict and evaluate.")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Plot the fitness trace, as png, svg or pdf.")] = None,
    execution_options: ExecutionOptions,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Tune a model by particle swarm optimization, and evaluate it on held-out findings.

    \b
    Example:
      microbelink tune --data hmdad --model prwhmda --save best.json --plot trace.png
    """  # noqa: D301
    from microbelink.evaluation import tuning
    from microbelink.plotting.figures import get_figure_format, plot_fitness_trace, render_figure

    plot_format = get_figure_format(plot) if plot else ""
    result = tuning.tune(
        data_options.load_dataset(),
        model,
        metric,
        protocol,
        stratum=stratum,
        parameters=parse_key_value_pairs(fixed_parameters, "--set"),
        search=search,
        particles=particles,
        generations=generations,
        mutation=mutation,
        folds=folds,
        cutoff=cutoff,
        **vars(execution_options),
    )
    log_warning("These metrics come from findings that were held out before the search.")

    def encode_parameters() -> bytes:
        content = {"model": result.model.name, "parameters": result.parameters, "provenance": result.provenance}
        return json.dumps(content, indent=2).encode()

    def render_plot() -> bytes:
        return render_figure(plot_fitness_trace(result.trace, f"{metric} on the inner splits"), plot_format)

    output = CommandOutput(
        result.summary, result.provenance, build_sheets=lambda: {"summary": result.summary, "trace": result.trace}
    )
    output_options.write_result(output, {save: encode_parameters, plot: render_plot})

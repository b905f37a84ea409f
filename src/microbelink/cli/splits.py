"""The `splits` command, which exports cross-validation folds for external methods."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from microbelink.cli.options import (
    CutoffOption,
    DataOptions,
    FoldsOption,
    JobsOption,
    ModelParameterOptions,
    OptionalModelOption,
    ProtocolOption,
    RepeatsOption,
    SeedOption,
)
from microbelink.cli.output import CommandOutput, OutputOptions
from microbelink.utils.errors import InputError, format_count
from microbelink.utils.files import require_empty_directory
from microbelink.utils.logs import log_warning


def export_splits(
    output_directory: Annotated[Path, Argument(metavar="DIRECTORY", help="A new or empty directory.")],
    *,
    protocol: ProtocolOption = None,
    cutoff: CutoffOption = None,
    folds: FoldsOption = None,
    repeats: RepeatsOption = 1,
    seed: SeedOption = 0,
    scores: Annotated[
        Path | None, Option(metavar="DIRECTORY", help="Also write the scores of --model, as an example of the format.")
    ] = None,
    model: OptionalModelOption = None,
    jobs: JobsOption = None,
    model_options: ModelParameterOptions,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Write training sets and queries as text tables, for a method in any language.

    \b
    Example:
      microbelink splits splits --data hmdad
      Rscript my_method.R splits my-method
      microbelink evaluate --splits splits --scores my-method
    """  # noqa: D301
    from microbelink.data.description import build_provenance
    from microbelink.report.split_files import write_scores, write_splits

    if scores is None and (model or model_options != ModelParameterOptions()):
        raise InputError("--model, --set and --params require a directory for the scores: add --scores DIRECTORY.")
    scoring_model = model_options.build_model(model, seed=0)
    dataset = data_options.load_dataset()
    if scores:
        require_empty_directory(scores)
    table = write_splits(
        output_directory, dataset, protocol, folds=folds, repeats=repeats, cutoff=cutoff, seed=seed, jobs=jobs
    )
    log_warning(
        f"Wrote {format_count(len(table), 'fold')} to {output_directory}. "
        f"{output_directory / 'README.txt'} describes how to score them."
    )
    if scores:
        write_scores(scores, output_directory, scoring_model, dataset, jobs=jobs)
        log_warning(f"Wrote the scores of {scoring_model.name} to {scores}.")
    provenance = build_provenance(dataset, protocol=table["protocol"][0], seed=seed)
    output_options.write_result(CommandOutput(table, provenance))

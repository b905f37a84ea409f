"""The `explorer` command, which writes a dataset as one interactive HTML page."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from microbelink.cli.options import DataOptions, ModelParameterOptions, OptionalModelOption, SeedOption
from microbelink.cli.output import write_files
from microbelink.utils.errors import InputError
from microbelink.utils.logs import get_warning_history


def write_explorer(
    report: Annotated[Path, Argument(metavar="FILE.html", help="The HTML file to write.")],
    *,
    model: OptionalModelOption = None,
    seed: SeedOption = 0,
    model_options: ModelParameterOptions,
    data_options: DataOptions,
) -> None:
    """Write every disease and microbe to one self-contained HTML page.

    \b
    Example:
      microbelink explorer atlas.html
    """  # noqa: D301
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The explorer's file name must end in .html. To use {report} as the dataset, give --data.")
    from microbelink.prediction.predictor import fit
    from microbelink.prediction.selection import CandidateSelection
    from microbelink.report.explorer import render_explorer_page

    predictor = fit(data_options.load_dataset(), model_options.build_model(model, seed))

    def render_page() -> bytes:
        return render_explorer_page(predictor, None, CandidateSelection(), get_warning_history())

    write_files({report: render_page})

"""The `models` command, which lists the models and their parameters."""

from dataclasses import Field, fields
from typing import Annotated

from typer import Option

from microbelink.cli.options import parse_model_names
from microbelink.cli.output import CommandOutput, OutputOptions


def _format_allowed_values(parameter: Field) -> str:
    """Return the range or the choices of `parameter`, or an empty string if it is unconstrained."""
    if parameter.metadata.get("range"):
        return str(parameter.metadata["range"])
    if parameter.metadata.get("choices"):
        return " | ".join(parameter.metadata["choices"])
    return "true | false" if isinstance(parameter.default, bool) else ""


def list_models(
    *,
    model_names: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME", help="List only this model, or a custom model as FILE.py:Class. Repeatable."),
    ] = None,
    output_options: OutputOptions,
) -> None:
    """List the models, with their parameters and allowed values."""
    import pandas as pd

    from microbelink.data.description import build_provenance
    from microbelink.models.registry import MODELS, build_models

    rows: list[tuple[str | None, ...]] = []
    for model in build_models(parse_model_names(model_names) or list(MODELS), {}):
        parameters = fields(model)
        if not parameters:
            rows.append((model.name, None, None, None))
        for parameter in parameters:
            rows.append((model.name, parameter.name, str(parameter.default), _format_allowed_values(parameter)))
    table = pd.DataFrame(rows, columns=["model", "parameter", "default", "allowed"])
    output_options.write_result(CommandOutput(table, build_provenance(None)))

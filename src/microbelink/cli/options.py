"""The options that several commands share.

Related options form a dataclass, which a command declares as one parameter.
"""

import inspect
import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from microbelink.utils.errors import InputError
from microbelink.utils.files import is_input_file, register_input_file, split_sheet_name

if TYPE_CHECKING:
    from microbelink.data.dataset import Dataset
    from microbelink.models.base import Model

_OUTPUT_PATH_PARAMETERS = ("output", "provenance", "report", "ranks", "intervals", "save", "plot")
_MODEL_HELP = "The model: a name that 'microbelink models' lists, or a custom model as FILE.py:Class."

SiteOption = Annotated[
    str | None,
    Option(metavar="SITE", help="A body site: gut, oral, airway, skin, vaginal, ... in any source's spelling."),
]
TopOption = Annotated[int, Option(metavar="N", help="The maximum number of rows; 0 for all.")]
RankOption = Annotated[
    str | None, Option("--rank", metavar="RANK", help="Select one taxonomic rank, such as genus or species.")
]
SamplesOption = Annotated[int, Option(metavar="N", help="The number of cases, and of controls, in the planned cohort.")]
AssayOption = Annotated[str | None, Option(metavar="TYPE", help="The planned cohort's assay: 16S or shotgun.")]
PlannedSpecimenOption = Annotated[
    str | None, Option(metavar="TYPE", help="Its specimen, such as biopsy.  [default: stool in the gut, else any]")
]
TestsOption = Annotated[int, Option(metavar="N", help="The number of taxa among which it divides P < 0.05.")]
SeedOption = Annotated[int, Option(metavar="N", help="The random seed.")]
JobsOption = Annotated[int | None, Option(metavar="N", help="The number of local processes.  [default: one per core]")]
ModelNameOption = Annotated[str, Option(metavar="NAME", help=_MODEL_HELP)]
OptionalModelOption = Annotated[str | None, Option(metavar="NAME", help=f"{_MODEL_HELP}  [default: ensemble]")]
ProtocolOption = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="study, kfold, loocv, new-disease, new-microbe, time or cohort.  "
        "[default: study; kfold for the two benchmarks, and for fewer than 20 studies]",
    ),
]
RepeatsOption = Annotated[int, Option(metavar="N", help="The number of repeats, each with new random folds.")]
FoldsOption = Annotated[
    int | None,
    Option(metavar="N", help="The number of folds for study and kfold (5), or of groups of new nodes or of projects."),
]
CutoffOption = Annotated[int | None, Option(metavar="YEAR", help="The last training year of the time protocol (2018).")]
ReportOption = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a self-contained HTML report.")]
OverridesOption = Annotated[
    Path | None, Option(metavar="FILE", help="A table of two columns: a label, and the id or name that it maps to.")
]
TaxdumpOption = Annotated[
    Path | None, Option(metavar="PATH", help="An NCBI taxdump to use instead of the bundled taxonomy.")
]
ColumnOption = Annotated[
    list[str] | None, Option(metavar="ROLE=HEADER", help="The column of your file for a role, such as microbe=Taxon.")
]


def parse_key_value_pairs(pairs: list[str] | None, flag: str) -> dict[str, str]:
    """Return the KEY=VALUE strings in `pairs` as a dictionary with lowercase keys. Errors name the option `flag`."""
    value_by_key = {}
    for pair in pairs or []:
        key, separator, value = pair.partition("=")
        key = key.strip()
        if not (separator and key):
            raise InputError(f"{flag} takes KEY=VALUE, not {pair!r}.")
        if key.lower() in value_by_key:
            raise InputError(f"{flag} sets {key!r} twice. Give it once.")
        value_by_key[key.lower()] = value.strip()
    return value_by_key


def _split_model_names(models_text: str, separators: list[str | None]) -> list[str]:
    """Return `models_text` split at each of `separators` in turn, except in a plugin's path. None means whitespace."""
    from microbelink.models.plugins import is_plugin_reference

    plugin_path = Path(models_text.rpartition(":")[0])
    is_single_plugin = is_plugin_reference(models_text) and ("," not in models_text or plugin_path.is_file())
    if is_single_plugin or not separators:
        return [models_text]
    return [
        model_name
        for part in models_text.split(separators[0])
        for model_name in _split_model_names(part, separators[1:])
    ]


def parse_model_names(values: list[str] | None) -> list[str]:
    """Return the model names in `values`, which commas or spaces separate. A plugin's path may contain either."""
    return [model_name for value in values or [] for model_name in _split_model_names(value, [",", None])]


@dataclass
class DataOptions:
    """The options that select and load the dataset."""

    data: Annotated[
        list[str] | None,
        Option(
            metavar="NAME_OR_FILE",
            help=(
                "atlas (the default), cohorts, starter, hmdad, disbiome, disbiome-benchmark, bugsigdb, or your own "
                "file. Repeat it to merge datasets."
            ),
        ),
    ] = None
    keep_names: Annotated[
        bool, Option("--keep-names", help="Create one node per name as written, without merging synonyms.")
    ] = False
    exact: Annotated[bool, Option("--exact", help="Do not pool a disease with its subtypes.")] = False
    design: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=(
                "The contrast designs to include: case-control (the default), within-disease, between-diseases,"
                " intervention, other, or all."
            ),
        ),
    ] = None
    exclude_study: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Exclude a study by its PMID, DOI or BioProject. Repeatable."),
    ] = None
    column: ColumnOption = None
    case: Annotated[
        list[str] | None,
        Option(metavar="GROUP", help="The case group in your file, if it cannot be inferred from its name."),
    ] = None
    control: Annotated[list[str] | None, Option(metavar="GROUP", help="The control group in your file.")] = None
    threshold: Annotated[
        float,
        Option(metavar="Q", help="The significance threshold for the q values in your file, or else its P values."),
    ] = 0.05
    overrides: OverridesOption = None
    taxdump: TaxdumpOption = None
    disease_similarity: Annotated[
        Path | None, Option(metavar="FILE", help="A labeled matrix to use instead of the MeSH similarity.")
    ] = None
    microbe_similarity: Annotated[
        Path | None, Option(metavar="FILE", help="A labeled matrix to use instead of the functional similarity.")
    ] = None

    def load_dataset(self) -> "Dataset":
        """Return the dataset that these options select."""
        from microbelink.data.loader import load

        return load(
            self.data or "atlas",
            self.keep_names,
            design=self.design,
            exact=self.exact,
            exclude_study=self.exclude_study,
            columns=parse_key_value_pairs(self.column, "--column"),
            case=self.case,
            control=self.control,
            threshold=self.threshold,
            overrides=self.overrides,
            taxdump=self.taxdump,
            disease_similarity=self.disease_similarity,
            microbe_similarity=self.microbe_similarity,
        )

    def load_reference_dataset(self) -> "Dataset":
        """Return the dataset for a command whose --column, --case, --control and --threshold apply to its own file."""
        return replace(self, column=None, case=None, control=None, threshold=DataOptions.threshold).load_dataset()


@dataclass
class StudyFileOptions:
    """The options that say how to read a user's result or list."""

    covariate: Annotated[
        str | None, Option(metavar="NAME", help="The contrast or covariate to use, if your file has several.")
    ] = None
    tool: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The tool that wrote your file, such as deseq2 or spreadsheet.  [default: inferred from its columns]",
        ),
    ] = None
    all_rows: Annotated[
        bool, Option("--all-rows", help="Treat every row as significant, if your file has no significance column.")
    ] = False
    reverse: Annotated[bool, Option("--reverse", help="Reverse every direction in your file.")] = False
    positive: Annotated[
        str | None,
        Option(
            metavar="GROUP",
            help="cases or controls: the group in which a positive effect is higher, if your file names no groups.",
        ),
    ] = None

    def build_read_arguments(self, data_options: DataOptions) -> dict[str, Any]:
        """Return these options, and those of `data_options` that apply to the file, as keyword arguments."""
        return vars(self) | {
            "threshold": data_options.threshold,
            "case": data_options.case,
            "control": data_options.control,
            "columns": parse_key_value_pairs(data_options.column, "--column"),
        }


@dataclass
class ModelParameterOptions:
    """The options that set model parameters."""

    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A model parameter. Repeatable.")
    ] = None
    params: Annotated[
        Path | None, Option(metavar="FILE.json", help="The model and parameters that 'tune --save' wrote.")
    ] = None

    def resolve_models_and_parameters(self, requested_names: list[str]) -> tuple[list[str], dict[str, Any]]:
        """Return the model names and their parameters.

        The names are `requested_names`, or else the model in the parameter file, or else the default model.
        """
        from microbelink.models.registry import DEFAULT_MODEL, MODELS, build_models

        if self.params is None:
            return requested_names or [DEFAULT_MODEL], parse_key_value_pairs(self.settings, "--set")
        try:
            content = json.loads(self.params.read_bytes())
            saved_name = content["model"].lower()
            saved_parameters = dict(content["parameters"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self.params} is not a parameter file from 'tune --save' ({error!r}).") from error
        # A parameter file must never cause code to be loaded, so a plugin has to be requested explicitly.
        explicit_names = [model_name for model_name in requested_names if model_name.lower() != "all"]
        available_names = {model.name.lower() for model in build_models(explicit_names, {})}
        if not requested_names or explicit_names != requested_names:
            available_names.update(MODELS)
        if saved_name not in available_names:
            raise InputError(
                f"{self.params} contains parameters of {saved_name}, which is not among the requested models. "
                f"Add --model {saved_name if saved_name in MODELS else 'FILE.py:Class'}."
            )
        parameters = {f"{saved_name}.{key}": value for key, value in saved_parameters.items()}
        return requested_names or [saved_name], parameters | parse_key_value_pairs(self.settings, "--set")

    def build_model(self, model_name: str | None, seed: int) -> "Model":
        """Return the model `model_name` with these parameters, and `seed` as the default of any seed parameter."""
        from microbelink.models.registry import build_models

        names, parameters = self.resolve_models_and_parameters([model_name] if model_name else [])
        default_model = build_models(names, {})[0]
        if any(field.name == "seed" for field in fields(default_model)):
            parameters = {"seed": seed} | parameters
        return build_models(names, parameters)[0]


@dataclass
class ExecutionOptions:
    """The options that control the random seed and parallel execution."""

    seed: Annotated[
        int, Option(metavar="N", help="The random seed of the splits and the search. For a model's, use --set seed=N.")
    ] = 0
    jobs: JobsOption = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")] = (
        None
    )


def _is_standard_input(path: Path) -> bool:
    return path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))


def _validate_paths(arguments: dict[str, Any]) -> None:
    """Register the input files in `arguments`, and validate the output paths before any work starts.

    Each output must be in an existing directory, and must differ from every input and every other output.
    """
    input_sources = [
        value
        for parameter_name, value in arguments.items()
        if parameter_name not in _OUTPUT_PATH_PARAMETERS and isinstance(value, Path)
    ]
    input_sources += arguments.get("data") or []
    input_sources += arguments.get("datasets") or []
    for source in input_sources:
        register_input_file(split_sheet_name(source)[0])
    reads_stdin = "-" in map(str, input_sources)
    output_paths = set()
    for parameter_name in _OUTPUT_PATH_PARAMETERS:
        path = arguments.get(parameter_name)
        if path is None or path.is_char_device():
            continue
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: it must be a file in an existing directory.")
        if path.resolve() in output_paths or is_input_file(path) or (reads_stdin and _is_standard_input(path)):
            raise InputError(f"--{parameter_name} would overwrite {path}, which this command also reads or writes.")
        output_paths.add(path.resolve())


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return a wrapper of `command` whose signature has the fields of each dataclass parameter, for Typer to parse.

    The wrapper validates the paths, rebuilds the dataclasses and calls `command`.
    """
    option_groups: dict[str, Any] = {}
    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            option_groups[parameter.name] = parameter.annotation
        else:
            parameters.append(parameter)
    for group_class in option_groups.values():
        parameters.extend(inspect.signature(group_class).parameters.values())

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        _validate_paths(arguments)
        groups = {}
        for group_name, group_class in option_groups.items():
            group_arguments = {field.name: arguments.pop(field.name) for field in fields(group_class)}
            groups[group_name] = group_class(**group_arguments)
        with redirect_stdout(sys.stderr):  # a user's model may print, and stdout is reserved for results
            command(**arguments, **groups)

    keyword_parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run_command.__signature__ = inspect.Signature(keyword_parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command

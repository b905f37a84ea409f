"""The options and file roles of the workspace's form, and the validation of a submitted form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from microbelink.utils.errors import InputError, require_choice

ANALYSES = ("match", "validate")


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_boolean(value: Any) -> bool:
    return isinstance(value, bool)


def _is_integer(value: Any) -> bool:
    return type(value) is int


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_text_list(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _is_text_mapping(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_is_text, value.values()))


def _is_list_mapping(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_is_text_list, value.values()))


class FormOption(NamedTuple):
    """A field of the form: its `label`, and the predicate that `accepts` its JSON value."""

    label: str
    accepts: Callable[[Any], bool]


FORM_OPTIONS = {
    "group": FormOption("Group column", _is_text),
    "case": FormOption("Case groups", _is_text_list),
    "control": FormOption("Control groups", _is_text_list),
    "subset": FormOption("Sample filter", _is_list_mapping),
    "adjust": FormOption("Covariates", _is_text_list),
    "subject": FormOption("Subject column", _is_text),
    "block": FormOption("Block column", _is_text),
    "method": FormOption("Statistical test", _is_text),
    "threshold": FormOption("Threshold", _is_number),
    "covariate": FormOption("Model term", _is_text),
    "positive": FormOption("Positive group", _is_text),
    "tool": FormOption("Tool", _is_text),
    "all_rows": FormOption("Treat every row as significant", _is_boolean),
    "reverse": FormOption("Reverse the directions", _is_boolean),
    "columns": FormOption("Choice of columns", _is_text_mapping),
    "disease": FormOption("Disease", _is_text),
    "new_disease": FormOption("Declare a new disease", _is_boolean),
    "site": FormOption("Body site", _is_text),
    "specimen": FormOption("Specimen", _is_text),
    "prior": FormOption("Weight by the prior", _is_boolean),
    "exclude_study": FormOption("Studies to exclude", _is_text_list),
    "exact": FormOption("Exact match of the disease", _is_boolean),
    "design": FormOption("Study designs", _is_text_list),
    "keep_names": FormOption("Keep names as written", _is_boolean),
    "model": FormOption("Model", _is_text),
    "parameters": FormOption("Model parameters", _is_text_list),
    "top": FormOption("Row limit", _is_integer),
    "seed": FormOption("Random seed", _is_integer),
}
"""The fields, by the name of the library's parameter. No value is ever read as a path."""

FILE_PARAMETERS = {
    "taxa": "Result or list",
    "abundances": "Abundances",
    "metadata": "Sample metadata",
    "taxonomy": "Taxonomy",
    "taxon_sets": "Taxon sets",
    "data": "Additional evidence",
    "overrides": "Name overrides",
    "taxdump": "NCBI taxdump",
    "disease_similarity": "Disease similarity",
    "microbe_similarity": "Microbe similarity",
}
"""The label of each role of a file. "abundances" is the library's `taxa` when there is `metadata`."""

EVIDENCE_PARAMETERS = (
    *("data", "overrides", "taxdump", "disease_similarity", "microbe_similarity"),
    *("exclude_study", "exact", "design", "keep_names"),
)
"""The parameters that apply when the dataset is loaded."""

_MATCH_ONLY_PARAMETERS = (
    *("abundances", "metadata", "taxonomy", "taxon_sets", "group", "subset", "adjust", "subject", "block", "method"),
    *("new_disease", "prior", "model", "parameters", "top"),
)
INAPPLICABLE_PARAMETERS = {"match": ("specimen",), "validate": _MATCH_ONLY_PARAMETERS}


@dataclass(frozen=True)
class AnalysisRequest:
    """A validated form.

    Attributes:
        analysis: One of `ANALYSES`.
        paths: The path of each table, or a list of paths for "data", by a key of `FILE_PARAMETERS`.
        options: The values that differ from their defaults, by a key of `FORM_OPTIONS`.
    """

    analysis: str
    paths: Mapping[str, Any]
    options: Mapping[str, Any]

    def select_arguments(self, *parameters: str) -> dict[str, Any]:
        """Return the paths and options that are among `parameters`."""
        arguments = {**self.paths, **self.options}
        return {parameter: arguments[parameter] for parameter in parameters if parameter in arguments}


def parse_form(form: Any, get_table_path: Callable[[str], str]) -> AnalysisRequest:
    """Return the request in `form`, a JSON object with "analysis", "files" and "options".

    "files" contains a list of table ids per role, which `get_table_path` converts to paths.

    Raises:
        InputError: If a key is unknown, does not apply to the analysis, or has a value of the wrong type.
    """
    if not isinstance(form, dict) or not _is_list_mapping(form.get("files")) or type(form.get("options")) is not dict:
        raise InputError("The form must be a JSON object with 'analysis', 'files' and 'options'.")
    require_choice("analysis", form.get("analysis"), ANALYSES)
    inapplicable_parameters = INAPPLICABLE_PARAMETERS[form["analysis"]]
    for name, value in form["options"].items():
        require_choice("option", name, (option for option in FORM_OPTIONS if option not in inapplicable_parameters))
        if not FORM_OPTIONS[name].accepts(value):
            raise InputError(f"{FORM_OPTIONS[name].label}: {value!r} is not a valid value.")
    paths: dict[str, Any] = {}
    for role, table_ids in form["files"].items():
        require_choice("file role", role, (name for name in FILE_PARAMETERS if name not in inapplicable_parameters))
        if role != "data" and len(table_ids) != 1:
            raise InputError(f"The role {role!r} takes one file, not {len(table_ids)}.")
        table_paths = list(map(get_table_path, table_ids))
        paths[role] = table_paths if role == "data" else table_paths[0]
    if "taxa" in paths and "abundances" in paths:
        raise InputError("The form has both a result and a table of abundances. Use one of them.")
    return AnalysisRequest(form["analysis"], paths, form["options"])

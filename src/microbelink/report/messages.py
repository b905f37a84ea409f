"""The wording of the library's messages for pages, whose readers have no keyword arguments, flags or commands."""

import re
from collections.abc import Mapping
from typing import Any

from microbelink.utils.errors import replace_parameter_references

_NOUNS_BY_PARAMETER = {
    "adjust": "the covariate",
    "all_rows": "treating every row as significant",
    "assay": "the assay",
    "block": "the block column",
    "case": "the case group",
    "columns": "the choice of columns",
    "control": "the control group",
    "covariate": "the model term",
    "cutoff": "the cutoff year",
    "data": "the dataset",
    "design": "the study designs",
    "disease": "the disease",
    "disease_similarity": "the disease similarity",
    "exact": "an exact match of the disease",
    "exclude_study": "the study to exclude",
    "exposure": "the exposure",
    "folds": "the number of folds",
    "group": "the group column",
    "include_known": "including known pairs",
    "jobs": "the number of workers",
    "metadata": "the sample metadata",
    "method": "the statistical test",
    "microbe": "the microbe",
    "microbe_similarity": "the microbe similarity",
    "model": "the model",
    "new_disease": "declaring a new disease",
    "overrides": "the name overrides",
    "parameters": "the model parameters",
    "pinned": "the pinned release",
    "positive": "the positive group",
    "prior": "weighting by the prior",
    "protocol": "the protocol",
    "rank": "the taxonomic rank",
    "release": "the release",
    "repeats": "the number of repeats",
    "reverse": "reversing the directions",
    "samples": "the sample size",
    "scores": "the score files",
    "seed": "the random seed",
    "signature": "the signature",
    "site": "the body site",
    "sort": "the sort order",
    "specimen": "the specimen",
    "splits": "the splits",
    "stratum": "the stratum",
    "subject": "the subject column",
    "subset": "the sample filter",
    "taxa": "the taxa",
    "taxdump": "the NCBI taxonomy dump",
    "taxon_sets": "the taxon sets",
    "taxonomy": "the taxonomy table",
    "threshold": "the threshold",
    "tool": "the tool",
    "top": "the row limit",
}
_PLACEHOLDER_VALUES = ("FILE", "COLUMN", "HEADER")
# Each phrase is marked, so that its article can be adapted to the words before it.
_PHRASE_MARKER = "\ue000"
_SENTENCE_START_PATTERN = re.compile(rf"(^|[.?!] ){_PHRASE_MARKER}(\w)")
_REPEATED_ARTICLE_PATTERN = re.compile(rf"\b([Tt]he|a|another|lower|its|no) {_PHRASE_MARKER}the ")
_COMMAND_PATTERN = re.compile(r"'microbelink [a-z][a-z ]*'")
_COMMAND_CLAUSE_PATTERN = re.compile(rf", which {_COMMAND_PATTERN.pattern} \w+")
_SENTENCE_BOUNDARY_PATTERN = re.compile(r"(?<=[.?!]) ")
_COMMAND_REPLACEMENT = "Whoever installed microbelink can correct this."


def _remove_commands(message: str) -> str:
    """Return `message` without its relative clauses on a quoted command, and with any sentence on one replaced."""
    sentences = _SENTENCE_BOUNDARY_PATTERN.split(_COMMAND_CLAUSE_PATTERN.sub("", message))
    return " ".join(_COMMAND_REPLACEMENT if _COMMAND_PATTERN.search(sentence) else sentence for sentence in sentences)


def _format_value(value: Any) -> str:
    """Return a parameter's `value` as text, or "" for a placeholder such as "FILE"."""
    if isinstance(value, list | tuple):
        return ", ".join(map(repr, value))
    return "" if value in _PLACEHOLDER_VALUES else repr(value)


def _format_column_roles(headers_by_role: Mapping[str, str]) -> str:
    """Return the value `headers_by_role` of the parameter `columns` as words."""
    phrases = [f"the {role} column {_format_value(header)}".rstrip() for role, header in headers_by_role.items()]
    return " and ".join(phrases)


def _format_argument(parameter: str, value: Any) -> str | None:
    """Return `parameter` and its `value` as a noun phrase, or None if `parameter` is unknown."""
    noun = _NOUNS_BY_PARAMETER.get(parameter)
    if noun is None:
        return None
    if value is True:
        return noun
    if value is False:
        return f"not {noun}"
    if parameter == "top" and value == 0:
        return "no row limit"
    if isinstance(value, dict) and parameter == "columns":
        return _format_column_roles(value)
    if isinstance(value, dict):
        return f"{noun} " + ", ".join(f"{key} = {_format_value(element)}" for key, element in value.items())
    if parameter == "adjust" and isinstance(value, list) and len(value) > 1:
        noun += "s"
    return f"{noun} {_format_value(value)}".rstrip()


def format_parameters_as_words(message: str) -> str:
    """Return the library's `message` with its backticked parameters spelled as noun phrases, and no command.

    >>> format_parameters_as_words("To adjust, give `adjust='age'`. `exact=True` excludes subtypes.")
    "To adjust, give the covariate 'age'. An exact match of the disease excludes subtypes."
    """
    message = _remove_commands(message)
    previous_parameter = None

    def format_marked_argument(parameter: str, value: Any) -> str | None:
        nonlocal previous_parameter
        phrase = _format_argument(parameter, value)
        if phrase and parameter == previous_parameter and isinstance(value, str):
            return repr(value)  # a list of alternatives names its parameter once
        previous_parameter = parameter if isinstance(value, str) else None
        return phrase and _PHRASE_MARKER + phrase

    text = replace_parameter_references(message, format_marked_argument)
    if text == message:
        return message
    text = _REPEATED_ARTICLE_PATTERN.sub(r"\1 ", text)
    text = _SENTENCE_START_PATTERN.sub(lambda match: match[1] + match[2].upper(), text)
    return text.replace(_PHRASE_MARKER, "")

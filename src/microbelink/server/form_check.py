"""Validation of a form before its run: missing or ambiguous inputs, the group sizes, and the design."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from microbelink.cohort.confounding import check_confounding
from microbelink.cohort.design_check import DesignCheck
from microbelink.cohort.metadata import match_subset
from microbelink.data.dataset import Dataset
from microbelink.data.lookup import locate_disease, locate_site, require_disease
from microbelink.evidence_synthesis.cohorts import add_measured_nodes
from microbelink.io.abundance.samples import join_metadata
from microbelink.io.columns import tokenize_header
from microbelink.io.groups import CASES, CONTROLS, infer_group_role, normalize_group_name
from microbelink.io.values import is_number
from microbelink.matching.study import MeasuredStudy, UserStudy
from microbelink.report.messages import format_parameters_as_words
from microbelink.server.form import AnalysisRequest
from microbelink.server.problems import Problem, build_problem, convert_to_form_options
from microbelink.server.runs import get_table_name
from microbelink.server.study_cache import StudyCache, build_read_options, collect_warnings
from microbelink.utils.errors import InputError, replace_parameter_references
from microbelink.validation.signature_reader import read_signature

_MAX_LEVEL_COUNT = 50
_MAX_COLUMN_COUNT = 1000
_GROUP_HEADER_WORDS = {"group", "diagnosis", "disease", "condition", "phenotype", "case"}
_DESIGN_OPTIONS = ("adjust", "subject", "block")


def _describe_levels(column: pd.Series, subset_mask: np.ndarray) -> list[dict[str, Any]] | None:
    """Return the values of `column` with their sample counts, overall and in `subset_mask`.

    Spellings that the library treats as one group, such as "CD" and "cd", are one level. The result is None if
    `column` has more than `_MAX_LEVEL_COUNT` distinct values.
    """
    if column.nunique() > _MAX_LEVEL_COUNT:
        return None
    spellings_by_key: dict[str, list[str]] = {}
    for spelling in sorted(filter(None, column.unique()), key=lambda text: (text.casefold(), text)):
        spellings_by_key.setdefault(normalize_group_name(spelling), []).append(spelling)
    levels = []
    for spellings in spellings_by_key.values():
        level_mask = column.isin(spellings).to_numpy()
        counts = {"count": int(level_mask.sum()), "subsetCount": int((level_mask & subset_mask).sum())}
        levels.append({"value": spellings[0], "label": " / ".join(spellings), **counts})
    return levels


def _describe_column(name: str, column: pd.Series, subset_mask: np.ndarray) -> dict[str, Any]:
    """Return the metadata `column` called `name`, with its levels in `subset_mask` and any groups that they imply."""
    levels = _describe_levels(column, subset_mask)
    is_grouping = levels is not None and 1 < len(levels) <= len(column) // 2
    roles = [infer_group_role(level["value"]) for level in levels or ()] if is_grouping else []
    description: dict[str, Any] = {"name": name, "levels": levels, "isGrouping": is_grouping}
    # The page fills in the group column if one has a higher score than all others.
    has_group_header = bool(tokenize_header(name) & _GROUP_HEADER_WORDS)
    description["groupScore"] = is_grouping * (1 + has_group_header + 2 * (CONTROLS in roles))
    description["isId"] = column.is_unique and not column.map(is_number).all()
    # With a third group, or two names for the controls, the assignment is ambiguous.
    if levels and len(roles) == 2 and roles.count(CONTROLS) == 1:
        control_index = roles.index(CONTROLS)
        description["impliedGroups"] = {
            "case": [levels[1 - control_index]["value"]],
            "control": [levels[control_index]["value"]],
        }
    return description


def _describe_design_check(check: DesignCheck) -> dict[str, Any]:
    """Return `check` for the page, with the options that its action recommends."""
    recommended_arguments = {}

    def record_argument(parameter: str, value: Any) -> None:
        if parameter in _DESIGN_OPTIONS and isinstance(value, str) and value != "COLUMN":
            recommended_arguments[parameter] = value

    replace_parameter_references(check.action, record_argument)
    return {
        "name": check.check,
        "finding": format_parameters_as_words(check.finding),
        "action": format_parameters_as_words(check.action),
        "recommendedOptions": convert_to_form_options(recommended_arguments),
    }


def require_study_files(request: AnalysisRequest) -> None:
    """Raise an InputError that names the file that is missing from `request`, if any."""
    names = {role: get_table_name(path) for role, path in request.paths.items() if role != "data"}
    if "abundances" in names and "metadata" not in names:
        raise InputError(
            f"{names['abundances']} holds abundances. Add its sample metadata: a table with a row per sample, "
            "and columns for the sample's id and its group."
        )
    if "abundances" not in names and "metadata" in names:
        raise InputError(f"{names['metadata']} holds sample metadata. Add the table of abundances of those samples.")
    if "taxa" not in names and "abundances" not in names:
        alternative = (
            "a table of abundances with its sample metadata" if request.analysis == "match" else "a saved contrast"
        )
        raise InputError(f"Add a result, a list of taxa, or {alternative}.")


def require_explicit_choices(request: AnalysisRequest) -> None:
    """Raise an InputError unless `request` sets "group", "case" and "control" for abundances. They have no default."""
    if "abundances" not in request.paths:
        return
    if "group" not in request.options:
        raise InputError("Choose the `group`.")
    missing_roles = [role for name, role in (("case", CASES), ("control", CONTROLS)) if not request.options.get(name)]
    if missing_roles:
        raise InputError(f"Choose which groups are the {' and which are the '.join(missing_roles)}.")


class FormCheck:
    """The check of `request`, which reads its files through `cache`. Messages omit `private_directory`.

    It omits the per-taxon test results, so that they cannot bias the selection of the design.
    """

    def __init__(self, request: AnalysisRequest, cache: StudyCache, private_directory: str) -> None:
        self._request = request
        self._cache = cache
        self._private_directory = private_directory
        self._problems: list[Problem] = []
        self._content: dict[str, Any] = {"problems": self._problems}

    @contextmanager
    def _record_problem(self, field: str) -> Iterator[None]:
        """Return a context that records an InputError as a problem of `field`, and suppresses it."""
        try:
            yield
        except InputError as error:
            self._problems.append(build_problem(error, self._private_directory, field))

    def run(self) -> dict[str, Any]:
        """Return the "problems" that prevent a run, and the parts of the study's description that can be computed."""
        with collect_warnings():
            with self._record_problem("files"):
                require_study_files(self._request)
            if not self._problems and "abundances" in self._request.paths:
                self._describe_samples()
            with self._record_problem(""):
                self._check_against_evidence(self._cache.load_dataset(self._request))
        return self._content

    def _describe_samples(self) -> None:
        """Record the metadata's columns, with their levels among the samples that have abundances."""
        options = self._request.options
        with self._record_problem("files"):
            metadata = self._cache.read_metadata(self._request.paths["metadata"])
            self._content["metadataHeaders"] = list(filter(None, metadata.table.columns[:_MAX_COLUMN_COUNT]))
            matrix = self._cache.read_matrix(self._request.paths["abundances"])
            id_header = options.get("columns", {}).get("sample")
            id_index = None if id_header is None else metadata.table.columns.get_loc(metadata.find_header(id_header))
            samples = join_metadata(matrix, metadata.table, metadata.name, id_index).metadata
            subset_mask = np.ones(len(samples), bool)
            with self._record_problem("subset"):
                subset_mask = match_subset(samples, options.get("subset", {}), metadata)
            is_combined_table = self._request.paths["metadata"] == self._request.paths["abundances"]
            taxon_headers = set(matrix.value_headers) if is_combined_table else set()
            names = sorted(filter(None, samples.columns), key=lambda name: name in taxon_headers)[:_MAX_COLUMN_COUNT]
            self._content["columns"] = [_describe_column(name, samples[name], subset_mask) for name in names]
        if not self._problems:
            with self._record_problem("group"):
                require_explicit_choices(self._request)

    def _check_against_evidence(self, data: Dataset) -> None:
        """Resolve the study, the disease and the site against `data`, and record the results."""
        options = self._request.options
        if not self._problems:
            with self._record_problem("study"):
                self._describe_study(data)
        with self._record_problem("disease"):
            if "disease" in options:
                self._content["diseaseName"] = self._resolve_disease(data)
            elif self._request.analysis == "validate":
                raise InputError("Name the `disease` that the signature is for.")
        with self._record_problem("site"):
            self._content["siteName"] = locate_site(data, options.get("site"), include_cohorts=True)

    def _resolve_disease(self, data: Dataset) -> str:
        label = self._request.options["disease"]
        is_match = self._request.analysis == "match"
        if is_match:
            require_disease(data, label, self._request.options.get("new_disease", False))
        located_data, disease_index = locate_disease(data, label, allow_unknown=is_match)
        return str(located_data.diseases.names[disease_index])

    def _describe_study(self, data: Dataset) -> None:
        """Read the study against `data`, and record its description, any design checks, and the reader's warnings."""
        request = self._request
        study: UserStudy
        with collect_warnings() as warnings:
            if request.analysis == "validate":
                tables = self._cache.read_name_tables(request.paths["taxa"])
                study = read_signature(tables, add_measured_nodes(data), build_read_options(request)).study
            else:
                study = self._cache.read_study(request, data)
                study.require_orientation()
        if isinstance(study, MeasuredStudy):
            analysis = study.analysis
            no_hits_mask = np.zeros(len(analysis.tested_indices), bool)
            checks = [
                *analysis.design.checks,
                *check_confounding(analysis, study.diagnostics.characteristics, no_hits_mask).checks,
            ]
            cases, controls = study.group_labels
            adjustment = analysis.design.describe_adjustment()
            description = f"Cases: {cases}. Controls: {controls}. {len(no_hits_mask):,} taxa will be tested"
            self._content["description"] = f"{description}{'; ' if adjustment else ''}{adjustment}."
            self._content["designChecks"] = list(map(_describe_design_check, checks))
        else:
            self._content["description"] = study.format_summary()
        self._content["notes"] = [format_parameters_as_words(warning) for warning in dict.fromkeys(warnings)]

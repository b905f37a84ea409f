"""The types that all tool readers share: the options, the table that they read and the terms that they return."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from microbelink.io.columns import resolve_selected_columns, tokenize_header
from microbelink.io.groups import CASES, CONTROLS, GroupAssignment, normalize_group_name
from microbelink.io.raw_table import clean_cell, map_unique_values
from microbelink.io.statistics import (
    MAGNITUDE_SCALE,
    RATIO_SCALE,
    SIGNED_SCALE,
    is_flag_column,
    is_numeric_column,
    parse_effect_header,
    parse_numeric_column,
    parse_probability_column,
)
from microbelink.io.values import parse_flag
from microbelink.ontology.text import normalize_key, split_words
from microbelink.utils.errors import InputError, require_choice, require_type

RESULT_COLUMN_ROLES = (
    "microbe",
    "taxid",
    "direction",
    "group",
    "effect",
    "ratio",
    "null",
    "q",
    "p",
    "significant",
    "contrast",
)
NUMERIC_ROLES = frozenset({"effect", "q", "p"})
UNKNOWN_SCALE = "unknown"
DEFAULT_THRESHOLD = 0.05
VERSUS_PATTERN = re.compile(r"(?i)[\W_](vs\.?|versus)[\W_]")

_ID_WORDS = frozenset(split_words("no number nr id index row rank pmid year taxid x unnamed otu asv 0 1"))
_IGNORED_TERMS = ("intercept", "xintercept", "taxon")


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for reading a result.

    Attributes:
        threshold: The largest significant q value, or P value if there are no q values.
        covariate: The name of the term to read.
        group_assignment: The groups that the user assigned to the cases and to the controls.
        reverse: Whether to invert every direction.
        columns: The header or the 1-based number of a column, by role.
        tool: The name of the tool that wrote the result, or None to detect it.
        all_rows: Whether the table lists hits only, and so needs no significance column.
        positive: CASES or CONTROLS, the group in which an effect that names no groups is positive.
    """

    threshold: float = DEFAULT_THRESHOLD
    covariate: str | None = None
    group_assignment: GroupAssignment = field(default_factory=GroupAssignment)
    reverse: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    tool: str | None = None
    all_rows: bool = False
    positive: str | None = None
    is_effect_weight: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_type("columns", self.columns, Mapping, "{'microbe': 'Taxon'}")
        for header in (*self.columns, *self.columns.values()):
            require_type("columns", header, str, "{'microbe': 'Taxon', 'q': '3'}")
        if not 0 < self.threshold <= 1:
            raise InputError(f"`threshold` must be above 0 and at most 1, not {self.threshold}.")
        if self.positive is not None:
            require_choice("`positive` value", self.positive, (CASES, CONTROLS))
            if self.reverse:
                raise InputError(
                    f"`positive={self.positive!r}` and `reverse=True` both set the direction of the effects. "
                    "Give only `positive`."
                )

    @classmethod
    def from_arguments(
        cls,
        case: str | Sequence[str] | None,
        control: str | Sequence[str] | None,
        columns: Mapping[str, str] | None,
        **fields: Any,
    ) -> "ReadOptions":
        """Return the options for a user's `case`, `control` and `columns`, with the other `fields` as given."""
        require_type("columns", columns, Mapping, "{'microbe': 'Taxon'}")
        group_assignment = GroupAssignment.from_arguments(case, control)
        return cls(group_assignment=group_assignment, columns=dict(columns or {}), **fields)

    def build_query(self) -> dict[str, Any]:
        """Return the options other than the groups, by parameter name, for a provenance record."""
        return {name: value for name, value in vars(self).items() if name != "group_assignment"}


class WeightReadOptions(ReadOptions):
    """Options whose selected effect is a weight: it may be unsigned, and a column of directions still applies."""

    is_effect_weight = True


def build_abundance_table_error(source_name: str, evidence: str) -> InputError:
    """Return the error for the abundance table `source_name`, given as a result. The message quotes `evidence`."""
    return InputError(
        f"{source_name} appears to be a table of abundances by sample ({evidence}), not a result. To test it, give "
        "the sample groups with `metadata='FILE'` and `group='COLUMN'`. If a column contains q values, select it "
        "with `columns={'q': 'HEADER'}`."
    )


def normalize_header(header: str) -> str:
    """Return `header` without the case, spaces and punctuation that R, spreadsheets and retyping change."""
    return normalize_key(header).replace(" ", "")


def find_matching_headers(headers: Sequence[str], pattern: str) -> list[int]:
    """Return the indices of the `headers` that match `pattern` after `normalize_header`."""
    return [index for index, header in enumerate(headers) if re.fullmatch(pattern, normalize_header(header))]


def has_columns(headers: Sequence[str], *patterns: str) -> bool:
    """Return whether each of `patterns` matches one of `headers` after `normalize_header`."""
    return all(find_matching_headers(headers, pattern) for pattern in patterns)


def has_term_column(headers: Sequence[str], pattern: str) -> bool:
    """Return whether `pattern`, which captures a term, matches one of `headers` as it is written."""
    return any(re.fullmatch(pattern, header, re.IGNORECASE) for header in headers)


@dataclass(frozen=True)
class TermColumnIndices:
    """The column indices of one term's statistics. An absent column is None.

    Attributes:
        term: The name of the term.
        effect: The column of effects.
        scale: The scale of the effects.
        null: The column of the value that the effect was tested against, if that is not 0.
        standard_error: The column of the effects' standard errors.
        q: The column of adjusted P values.
        p: The column of P values.
        significant: The column of significance flags, for a tool that gives no P value.
        fit_validity: The column of the tool's flags for a valid fit.
        group: The column that names the group in which the taxon is higher.
        mean_indices_by_group: The column of each group's mean abundance.
        has_only_hits: Whether the tool reports significant taxa only.
    """

    term: str = ""
    effect: int | None = None
    scale: str = SIGNED_SCALE
    null: int | None = None
    standard_error: int | None = None
    q: int | None = None
    p: int | None = None
    significant: int | None = None
    fit_validity: int | None = None
    group: int | None = None
    mean_indices_by_group: Mapping[str, int] = field(default_factory=dict)
    has_only_hits: bool = False


@dataclass
class ResultTerm:
    """One comparison in a result.

    Attributes:
        rows: The statistics, indexed like the table. Each of these columns is optional: `effect`, `statement`,
            `standard_error`, `q`, `p`, `hit`, `failed` and `has_sign_conflict`.
        name: The name that the `covariate` option selects.
        aliases: Other names that the `covariate` option accepts.
        variable: The model variable, of which `group` is a level.
        group: The group that is higher where `effect` is positive.
        reference: The group that `group` is compared with.
        headers_by_role: The source header of `effect`, `statement`, `q`, `p`, `hit` and `failed`.
        warnings: The messages to log if this term is selected.
        is_numeric: Whether `variable` is known to be numeric, and so has no levels.
    """

    rows: pd.DataFrame
    name: str = ""
    aliases: tuple[str, ...] = ()
    variable: str = ""
    group: str = ""
    reference: str = ""
    headers_by_role: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    is_numeric: bool = False


@dataclass
class ResultTable:
    """The cells of a result, and a record of which columns have been used.

    Attributes:
        name: The name of the table in messages.
        frame: The cells as text, indexed by line number.
        options: The user's options.
        preamble: The lines above the header.
        labels: The taxon label of each row of `frame`, once `extract_taxon_labels` has set them.
        used_column_indices: The columns that have been read or skipped. Every `read_` method adds its column.
    """

    name: str
    frame: pd.DataFrame
    options: ReadOptions
    preamble: Sequence[str] = ()
    labels: pd.Series = field(default_factory=pd.Series)
    used_column_indices: set[int] = field(default_factory=set)

    @property
    def headers(self) -> list[str]:
        """The header of each column."""
        return list(self.frame.columns)

    @cached_property
    def selected_columns(self) -> dict[str, int]:
        """The index of each column that the user selected, by role."""
        return resolve_selected_columns(self.headers, self.options.columns, RESULT_COLUMN_ROLES, self.name)

    def find_column(self, *patterns: str) -> int | None:
        """Return the index of the first normalized header that matches, trying `patterns` in order, or None."""
        return next((index for pattern in patterns for index in find_matching_headers(self.headers, pattern)), None)

    def find_group_columns(self, pattern: re.Pattern[str]) -> dict[str, int]:
        """Return the index of each header that matches `pattern`, by the text of its capture group `group`."""
        matches = map(pattern.fullmatch, self.headers)
        return {match["group"]: index for index, match in enumerate(matches) if match}

    def select_rows(self, row_mask: pd.Series | np.ndarray) -> None:
        """Remove the rows and the labels that are not in `row_mask`."""
        self.frame = self.frame[row_mask]
        self.labels = self.labels[row_mask]

    def find_unused_statistic_columns(self) -> list[int]:
        """Return the indices of the unused columns of numbers or flags, other than ids and row numbers."""
        unused_indices = []
        for index, header in enumerate(self.headers):
            column = self.frame.iloc[:, index]
            if index in self.used_column_indices or not (is_numeric_column(column) or is_flag_column(column)):
                continue
            is_id = tokenize_header(header) <= _ID_WORDS and column.str.fullmatch(r"\s*\d*(\.0)?\s*").all()
            if not is_id:
                unused_indices.append(index)
        return unused_indices

    def skip_columns(self, *patterns: str) -> None:
        """Mark the columns that match `patterns` as used. They are outputs of the tool that are not needed."""
        self.used_column_indices.update(find_matching_headers(self.headers, "|".join(patterns)))

    def group_columns_by_term(self, **patterns_by_role: str) -> list[TermColumnIndices]:
        """Return the columns of each term, for a table with one column per statistic and term.

        Each of `patterns_by_role` has a capture group `term`. A term is returned only if it has an `effect` column.
        """
        indices_by_term: dict[str, dict[str, int]] = {}
        term_names: dict[str, str] = {}
        for index, header in enumerate(self.headers):
            for role, pattern in patterns_by_role.items():
                if match := re.fullmatch(pattern, header, re.IGNORECASE):
                    term_name = match["term"].strip(" ._:")
                    term_key = normalize_group_name(term_name)
                    indices_by_term.setdefault(term_key, {}).setdefault(role, index)
                    term_names.setdefault(term_key, term_name)
                    self.used_column_indices.add(index)
                    break
        return [
            replace(TermColumnIndices(term_names[term_key]), **indices_by_role)  # type: ignore[arg-type]
            for term_key, indices_by_role in indices_by_term.items()
            if "effect" in indices_by_role and term_key not in _IGNORED_TERMS
        ]

    def apply_selected_columns(self, columns: TermColumnIndices) -> TermColumnIndices:
        """Return `columns` with the columns that the user selected in place of the detected ones."""
        selected_indices = self.selected_columns
        overrides = {
            role: selected_indices[role]
            for role in ("q", "p", "null", "significant", "group")
            if role in selected_indices
        }
        columns = replace(columns, **overrides)  # type: ignore[arg-type]
        if "q" not in selected_indices and ("p" in selected_indices or "significant" in selected_indices):
            columns = replace(columns, q=None, p=selected_indices.get("p"))
        if "ratio" in selected_indices:
            return replace(columns, effect=selected_indices["ratio"], scale=RATIO_SCALE)
        if "effect" in selected_indices and selected_indices["effect"] != columns.effect:
            effect_column = parse_effect_header(self.headers[selected_indices["effect"]])
            scale = effect_column.scale if effect_column else UNKNOWN_SCALE
            columns = replace(columns, effect=selected_indices["effect"], scale=scale)
        if self.options.is_effect_weight and columns.scale in (UNKNOWN_SCALE, MAGNITUDE_SCALE):
            return replace(columns, scale=SIGNED_SCALE)
        return columns

    def read_cells(self, column_index: int) -> pd.Series:
        """Return the raw cells of the column at `column_index`, and mark it as used."""
        self.used_column_indices.add(column_index)
        return self.frame.iloc[:, column_index]

    def read_text(self, column_index: int) -> pd.Series:
        """Return the cleaned cells of the column at `column_index`, with "" for a missing value."""
        return map_unique_values(self.read_cells(column_index), clean_cell)

    def read_numbers(self, column_index: int) -> np.ndarray:
        """Return the column at `column_index` as floats, with NaN for a missing value."""
        return parse_numeric_column(self.read_cells(column_index), self.name)

    def read_probabilities(self, column_index: int) -> np.ndarray:
        """Return the column at `column_index` as floats from 0 to 1, with NaN for a missing value."""
        return parse_probability_column(self.read_cells(column_index), self.name)

    def read_flags(self, column_index: int) -> pd.Series:
        """Return the column at `column_index` as booleans, with None for a missing value."""
        cells = self.read_text(column_index)
        flags = map_unique_values(cells, parse_flag)
        invalid_cells = cells[flags.isna() & (cells != "") & (cells != ".")]
        if not invalid_cells.empty:
            raise InputError(
                f"Line {invalid_cells.index[0]} of {self.name} has {invalid_cells.iloc[0]!r} in column "
                f"{self.headers[column_index]!r}. Expected a boolean, such as TRUE or FALSE."
            )
        return flags


@dataclass(frozen=True)
class ToolReader:
    """The declaration of one tool's format.

    Attributes:
        name: The name of the tool in messages.
        read_terms: Returns every term of a table.
        required_columns: The patterns for `has_columns` that together identify the tool's output.
        matches_other_headers: Returns whether headers that lack `required_columns` identify it too.
    """

    name: str
    read_terms: Callable[[ResultTable], list[ResultTerm]]
    required_columns: tuple[str, ...] = ()
    matches_other_headers: Callable[[Sequence[str]], bool] = lambda headers: False

    def matches_headers(self, headers: Sequence[str]) -> bool:
        """Return whether `headers` identify the tool's output."""
        has_required_columns = bool(self.required_columns) and has_columns(headers, *self.required_columns)
        return has_required_columns or self.matches_other_headers(headers)

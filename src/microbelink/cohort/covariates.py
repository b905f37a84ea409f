"""Metadata columns as numeric or categorical covariates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from microbelink.io.columns import tokenize_header
from microbelink.io.values import parse_number
from microbelink.ontology.text import split_words
from microbelink.stats.linear_model import GroupModel
from microbelink.stats.ranks import rank_dense_columns
from microbelink.utils.errors import InputError, format_list

MAX_LEVELS = 200
_CATEGORY_WORDS = {"batch", "run", "plate", "lane", "kit", "site", "center", "centre", "cohort", "study", "id", "cage"}
_QUANTITY_WORDS = {"age", "date", "day", "days", "time", "year", "depth", "size"}
_DATE_PATTERN = r"^(\w{1,9}-\w{1,9}-\d{1,4})(?!\d)"
_DATE_FORMATS = ["%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"]
_DATE_FORMATS += ["%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"]
_MAX_LEVELS_SHOWN = 3
_MAX_CATEGORY_HEADER_WORDS = 2
_MIN_DISTINCT_NUMBERS = 5
"""A column with some text is numeric if it has this many distinct numbers, and over twice as many as texts."""


def encode_levels(column: pd.Series) -> np.ndarray:
    """Return a level index for each cell of `column`, ignoring letter case; -1 where it is missing."""
    return pd.factorize(column.str.casefold().mask(column == ""), sort=True)[0]


def _parse_dates(column: pd.Series) -> list[pd.Series]:
    """Return `column` as days since 1970, once for each distinct interpretation that parses the most cells."""
    texts = column.str.replace(r"[/., ]+", "-", regex=True).str.extract(_DATE_PATTERN)[0]
    if texts.isna().all():
        return []
    parsed_dates = [pd.to_datetime(texts, format=date_format, errors="coerce") for date_format in _DATE_FORMATS]
    days = pd.concat(
        [(dates - pd.Timestamp(0).as_unit("s")).dt.days for dates in parsed_dates], axis=1, ignore_index=True
    )
    best_format_mask = days.count() == max(days.count().max(), 1)
    return [interpretation for _, interpretation in days.loc[:, best_format_mask].T.drop_duplicates().iterrows()]


def _parse_numbers(column: pd.Series) -> pd.Series:
    """Return each cell of `column` as a number, with a date as days since 1970."""
    numeric_values = column.map({cell: parse_number(cell) for cell in column.unique()}).astype(float)
    date_interpretations = _parse_dates(column[numeric_values.isna()])
    return numeric_values.fillna(date_interpretations[0]) if date_interpretations else numeric_values


def is_measurement(column: pd.Series) -> bool:
    """Return whether `column` is numeric, apart from a few text cells, and its header names no category."""
    header = str(column.name)
    header_words = split_words(header)
    is_short_header = 0 < len(header_words) <= _MAX_CATEGORY_HEADER_WORDS
    if is_short_header and tokenize_header(header) & _CATEGORY_WORDS and not _QUANTITY_WORDS & set(header_words):
        return False
    number_mask = _parse_numbers(column[column != ""].drop_duplicates()).notna()
    number_count = number_mask.sum()
    text_count = len(number_mask) - number_count
    return bool(text_count == 0 or (number_count >= _MIN_DISTINCT_NUMBERS and number_count > 2 * text_count))


@dataclass(frozen=True)
class Covariate:
    """A metadata column in numeric form.

    Attributes:
        name: The column's header.
        values: One numeric column, or one indicator column per level. A row with a missing value is NaN.
        levels: The levels of a categorical covariate. It is empty for a numeric one.
        is_date: Whether `values` are days since 1970.
    """

    name: str
    values: np.ndarray
    levels: tuple[str, ...] = ()
    is_date: bool = False

    @classmethod
    def from_column(cls, column: pd.Series, strict: bool = True) -> "Covariate":
        """Return `column` as a covariate: numeric for numbers or dates, unless its header names a batch or an id.

        Raises:
            InputError: If `column` has too many levels or, with `strict`, has text among its numbers or ambiguous
                dates.
        """
        column_name = str(column.name)
        if is_measurement(column):
            numeric_values = _parse_numbers(column)
            text_cells = column[numeric_values.isna() & (column != "")].unique()
            if strict and len(text_cells):
                raise InputError(
                    f"The column {column_name!r} holds numbers, and also {format_list(map(repr, text_cells), 3)}. "
                    "Correct those cells, or leave them empty."
                )
            date_interpretations = _parse_dates(column)
            if strict and len(date_interpretations) > 1:
                raise InputError(
                    f"The dates in the column {column_name!r}, such as {column.max()!r}, can be day-first or "
                    "month-first. "
                    "Write them as 2024-12-31."
                )
            return cls(column_name, numeric_values.to_numpy()[:, None], is_date=bool(date_interpretations))
        codes = encode_levels(column)
        if codes.max() >= MAX_LEVELS:
            raise InputError(f"The column {column_name!r} has {codes.max() + 1:,} levels; the limit is {MAX_LEVELS}.")
        levels = column[codes >= 0].groupby(codes[codes >= 0]).first()
        indicators = np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(levels)))
        return cls(column_name, indicators, tuple(levels))

    @property
    def missing_mask(self) -> np.ndarray:
        """A mask of the rows that lack a value."""
        return np.isnan(self.values).any(axis=1)

    def average_values_by_unit(self, averaging_matrix: sparse.csr_array) -> "Covariate":
        """Return the mean of the non-missing values for each unit, which is a row of `averaging_matrix`."""
        with np.errstate(invalid="ignore"):
            values = (
                averaging_matrix @ np.nan_to_num(self.values) / (averaging_matrix @ (1.0 - self.missing_mask))[:, None]
            )
        return replace(self, values=values)

    def impute_missing_values(self) -> np.ndarray:
        """Return `values` with mean imputation, plus an indicator column of the missing rows."""
        imputed_values = np.where(np.isnan(self.values), np.nanmean(self.values, axis=0), self.values)
        return np.column_stack([imputed_values, self.missing_mask])

    def compare_groups(self, is_case: np.ndarray) -> float:
        """Return the P value of a difference between the groups in `is_case`, by a rank or a chi-squared test."""
        values = self.values[~self.missing_mask]
        is_case = is_case[~self.missing_mask]
        if not self.levels:
            return float(GroupModel(is_case).fit(rank_dense_columns(values)).p_value[0])
        observed_values = np.array([values[is_case].sum(axis=0), values[~is_case].sum(axis=0)])
        observed_values = observed_values[:, observed_values.any(axis=0)]
        if observed_values.shape[1] < 2:
            return 1.0
        expected = np.outer(observed_values.sum(axis=1), observed_values.sum(axis=0)) / observed_values.sum()
        return float(chdtrc(observed_values.shape[1] - 1, ((observed_values - expected) ** 2 / expected).sum()))

    def format_summary(self, mask: np.ndarray) -> str:
        """Return the median and quartiles, or the most frequent levels, of the rows in `mask`."""
        values = self.values[mask & ~self.missing_mask]
        if not len(values):
            return "not recorded"
        if self.levels:
            frequent_indices = np.argsort(-np.nansum(self.values, axis=0), kind="stable")[:_MAX_LEVELS_SHOWN]
            parts = [f"{self.levels[index]} {values[:, index].mean():.0%}" for index in frequent_indices]
        else:
            format_value = _format_date if self.is_date else format_number
            lower_quartile, median, upper_quartile = map(format_value, np.quantile(values, [0.25, 0.5, 0.75]))
            parts = [f"{median} ({lower_quartile} to {upper_quartile})"]
        missing_count = (mask & self.missing_mask).sum()
        if missing_count:
            parts.append(f"{missing_count:,} missing")
        return ", ".join(parts)


def _format_date(days: float) -> str:
    return str(np.datetime64(int(days), "D"))


def format_number(value: float) -> str:
    """Return `value` to three significant digits, or as an integer from 100 up."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

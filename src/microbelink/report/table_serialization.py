"""Serialization of a table into the typed columns that the page's script filters and displays."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_numeric_dtype

from microbelink.evidence_synthesis.comparison import RELATIONS
from microbelink.evidence_synthesis.grades import GRADES
from microbelink.report.glossary import HEADING_DEFINITIONS
from microbelink.report.text import format_column
from microbelink.utils.limits import EXPLORER_ROW_LIMIT

_PERCENTAGE_COLUMNS = ("probability", "confirmation", "prevalence")
_MIN_DISPLAYED_FRACTION = 0.001
_NUMBER_FORMATS = {
    "lift": "{:z.2f}×",
    "effect": "{:z.2f}",
    "specificity": "{:z.2f}",
    **dict.fromkeys(["correlation", "correlation_low", "correlation_high"], "{:z.2f}"),
    **dict.fromkeys(["random_auc_high", "ensemble_auc"], "{:z.2f}"),
    "mean_z": "{:z.2f}",
    "other_mean_z": "{:z.2f}",
    "p_value": "{:.2g}",
    "p_adjusted": "{:.2g}",
    "q_value": "{:.2g}",
    "q_informed": "{:.2g}",
    "log2_fold_change": "{:z.2f}",
}
_SORT_ORDERS = {"grade": GRADES, "grade_a": GRADES, "grade_b": GRADES, "relation": RELATIONS}


def format_effect_intervals(table: pd.DataFrame, suffix: str = "") -> list[str]:
    """Return each effect of `table` with its interval, as "0.62 (0.55-0.69)", from the columns ending in `suffix`."""
    columns = [f"effect{suffix}", f"effect_low{suffix}", f"effect_high{suffix}"]
    intervals = table[columns].to_numpy(float, na_value=np.nan)
    present_mask = ~np.isnan(intervals[:, 0])
    texts = np.full(len(table), "", object)
    texts[present_mask] = list(map("{:z.2f} ({:z.2f}-{:z.2f})".format, *intervals[present_mask].T.tolist()))
    return texts.tolist()


def _format_percentage(fraction: float) -> str:
    return f"{fraction:.1%}" if fraction >= _MIN_DISPLAYED_FRACTION else f"<{_MIN_DISPLAYED_FRACTION:.1%}"


def _format_distinct_values(column: str, values: pd.Index) -> list[str]:
    """Return the display text of each of the distinct `values` of `column`, none of which is missing."""
    if column in _PERCENTAGE_COLUMNS:
        return list(map(_format_percentage, values.tolist()))
    if column in _NUMBER_FORMATS:
        return list(map(_NUMBER_FORMATS[column].format, values.tolist()))
    return format_column(pd.Series(values))


def _encode_texts(table: pd.DataFrame, column: str) -> dict[str, list[Any]]:
    """Return the distinct display `texts` of `column` in `table`, and the `codes` of its cells."""
    suffix = column.removeprefix("effect")
    if f"effect_low{suffix}" in table:
        codes, texts = pd.factorize(np.array(format_effect_intervals(table, suffix), object))
        return {"codes": codes.tolist(), "texts": texts.tolist()}
    value_codes, values = pd.factorize(table[column])
    value_texts = np.array([*_format_distinct_values(column, values), ""], object)  # a missing value has code -1
    text_codes, distinct_texts = pd.factorize(value_texts)
    # This drops "" if no cell has it.
    codes, used_text_codes = pd.factorize(text_codes[value_codes])
    return {"codes": codes.tolist(), "texts": distinct_texts[used_text_codes].tolist()}


def _serialize_numbers(values: pd.Series) -> list[float | None]:
    """Return `values` as JSON numbers, with floats rounded to 5 significant digits and None unless finite."""
    codes, distinct_values = pd.factorize(values)
    numbers = distinct_values.tolist()
    if is_float_dtype(values):
        numbers = [float(f"{number:.5g}") if math.isfinite(number) else None for number in numbers]
    return np.array([*numbers, None], object)[codes].tolist()  # a missing value has code -1


def _get_sort_order(values: pd.Series) -> list[str]:
    """Return the categories of the ordinal column `values` in ascending order, or [] if it is not ordinal."""
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
        return [str(category) for category in values.cat.categories]
    if values.name == "verdict":
        from microbelink.matching.verdicts import VERDICTS  # It loads every result reader, which a query does not need.

        return list(VERDICTS)
    return list(_SORT_ORDERS.get(str(values.name), ()))


def _serialize_column(table: pd.DataFrame, column: str, heading: str | None) -> dict[str, Any]:
    """Return `column` of `table` as numbers if it is numeric, and as text if it has a `heading` or is not numeric."""
    values = table[column]
    payload: dict[str, Any] = {"key": column}
    if heading and (table.empty or values.notna().any()):
        payload |= {"heading": heading, "definition": HEADING_DEFINITIONS.get(heading)}
        if sort_order := _get_sort_order(values):
            payload["sortOrder"] = sort_order
    is_numeric = is_numeric_dtype(values) and not is_bool_dtype(values)
    if is_numeric:
        payload["values"] = _serialize_numbers(values)
    if heading or not is_numeric:
        payload |= _encode_texts(table, column)
    return payload


def serialize_table(
    table: pd.DataFrame, headings: Mapping[str, str], download_names: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Return `table` as JSON data for the page's script, with its text columns dictionary-encoded.

    The columns in `headings` are displayed, in that order. The others are included only in downloads, where
    `download_names` replaces the names of its columns.
    """
    return {
        "rowCount": len(table),
        "columns": [_serialize_column(table, column, headings.get(column)) for column in table],
        "displayedKeys": [column for column in headings if column in table],
        "downloadNames": dict(download_names or {}),
    }


def serialize_pair_table(table: pd.DataFrame, headings: Mapping[str, str], *extra_columns: str) -> dict[str, Any]:
    """Return the serialized disease and microbe of `table`, with the columns in `headings` and `extra_columns`.

    `extra_columns` are not displayed.
    """
    EXPLORER_ROW_LIMIT.require_row_count(len(table))
    columns = dict.fromkeys(["disease", "microbe", *headings, *extra_columns])
    return serialize_table(table[[column for column in columns if column in table]], headings)

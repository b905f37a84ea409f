"""Tables as aligned text, Markdown, CSV, TSV and JSON."""

import json
import math
import textwrap
from collections.abc import Iterable
from itertools import zip_longest

import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_numeric_dtype

from microbelink.ontology.text import normalize_whitespace

HYPOTHESIS_DISCLAIMER = "These are research hypotheses drawn from reported associations."
_COLUMN_SEPARATOR = "  "
_MIN_WRAPPED_WIDTH = 12
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_SIGNIFICANT_DIGITS = 3
_DEFAULT_DECIMALS = 4
_MAX_DECIMALS = 12
_LARGE_MAGNITUDE = 10
_LARGE_MAGNITUDE_DECIMALS = 2

# Table libraries are too slow for the aligned and Markdown tables. For 50,000 rows of 6 columns, tabulate 0.10 gives
# identical text in 2.0 s of CPU time, against 0.7 s (aligned) and 0.4 s (Markdown) here. rich 15.0 takes 1.6 s for
# 2,000 rows.


def _select_decimal_count(values: pd.Series) -> int:
    """Return a number of decimals that shows the median nonzero magnitude of `values` to `_SIGNIFICANT_DIGITS`."""
    median_magnitude = values[values != 0].abs().median()
    if pd.isna(median_magnitude):
        return _DEFAULT_DECIMALS
    if median_magnitude >= _LARGE_MAGNITUDE:
        return _LARGE_MAGNITUDE_DECIMALS
    required_decimals = _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(median_magnitude))
    return min(max(_DEFAULT_DECIMALS, required_decimals), _MAX_DECIMALS)


def format_column(values: pd.Series) -> list[str]:
    """Return `values` as display strings. Floats share one number of decimals, and missing values are empty."""
    if is_bool_dtype(values):
        return ["yes" if value else "no" for value in values]
    if not is_float_dtype(values):
        return ["" if pd.isna(value) else normalize_whitespace(str(value)) for value in values]
    decimal_count = _select_decimal_count(values)
    return ["" if pd.isna(value) else f"{value:z.{decimal_count}f}" for value in values]


def format_markdown_table(table: pd.DataFrame) -> str:
    """Return `table` as a Markdown pipe table, without padding."""
    columns = [[str(column_name), "---", *format_column(values)] for column_name, values in table.items()]
    rows = zip(*columns, strict=True)
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows)


def escape_spreadsheet_formula(cell: str) -> str:
    """Return `cell`, with a leading quote if a spreadsheet would evaluate it as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_PREFIXES) else cell


def _escape_formulas(values: pd.Series) -> pd.Series:
    """Return `values` as text, with `escape_spreadsheet_formula` called once per distinct value."""
    cells = values.astype("str").to_numpy(object, na_value="").tolist()
    escaped_cells = {cell: escape_spreadsheet_formula(cell) for cell in set(cells)}
    return pd.Series(list(map(escaped_cells.get, cells)), values.index, object)


def format_delimited_table(table: pd.DataFrame, separator: str) -> str:
    """Return `table` as CSV or TSV, according to `separator`.

    Text that a spreadsheet would evaluate as a formula gets a leading quote, which this package's parsers remove.
    """
    escaped_table = table.copy(deep=False)
    for column_index, dtype in enumerate(table.dtypes):
        if not is_numeric_dtype(dtype):
            escaped_table.isetitem(column_index, _escape_formulas(table.iloc[:, column_index]))
    escaped_table.columns = [escape_spreadsheet_formula(str(column_name)) for column_name in table.columns]
    return escaped_table.to_csv(sep=separator, index=False, lineterminator="\n")


def format_json_records(table: pd.DataFrame) -> str:
    """Return `table` as a JSON array with one row object per line, and floats at full precision."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def format_conjunction_list(names: Iterable[str]) -> str:
    """Return `names` as "A, B and C", or separated by semicolons if one contains a comma, as MeSH names do."""
    *leading_names, last_name = names
    if not leading_names:
        return last_name
    if any("," in name for name in (*leading_names, last_name)):
        return f"{'; '.join(leading_names)}; and {last_name}"
    return f"{', '.join(leading_names)} and {last_name}"


def _compute_min_column_width(cells: list[str], max_table_width: int) -> int:
    """Return the width of the longest word in `cells`, from `_MIN_WRAPPED_WIDTH` to a fifth of `max_table_width`."""
    max_word_length = max((len(word) for cell in cells for word in cell.split()), default=0)
    return min(max(max_word_length, _MIN_WRAPPED_WIDTH), max_table_width // 5)


def _reduce_column_widths(widths: list[int], min_widths: list[int], max_table_width: int) -> list[int]:
    """Return `widths` with the largest reduced until the table fits `max_table_width` or all reach `min_widths`."""
    widths = [min(width, max_table_width) for width in widths]
    excess_width = sum(widths) + len(_COLUMN_SEPARATOR) * (len(widths) - 1) - max_table_width
    for _ in range(excess_width):
        reducible_indices = [index for index, width in enumerate(widths) if width > min_widths[index]]
        if not reducible_indices:
            break
        widest_index = max(reducible_indices, key=lambda index: widths[index])
        widths[widest_index] -= 1
    return widths


def format_aligned_table(table: pd.DataFrame, max_width: int | None = None) -> str:
    """Return `table` for a terminal, with numbers right-aligned. Text is wrapped to `max_width`, never truncated."""
    columns = [[str(column_name), *format_column(values)] for column_name, values in table.items()]
    justifiers = [
        str.rjust if is_numeric_dtype(dtype) and not is_bool_dtype(dtype) else str.ljust for dtype in table.dtypes
    ]
    widths = [max(map(len, cells)) for cells in columns]
    if max_width is not None:
        min_widths = [_compute_min_column_width(cells, max_width) for cells in columns]
        widths = _reduce_column_widths(widths, min_widths, max_width)
    header, *body = zip(*columns, strict=True)
    header_rule = ["-" * width for width in widths]
    lines = []
    for row in (header, header_rule, *body):
        wrapped_cells = [
            [cell] if len(cell) <= width else textwrap.wrap(cell, width)
            for cell, width in zip(row, widths, strict=True)
        ]
        for line_cells in zip_longest(*wrapped_cells, fillvalue=""):
            padded_cells = [
                justify(cell, width) for justify, cell, width in zip(justifiers, line_cells, widths, strict=True)
            ]
            lines.append(_COLUMN_SEPARATOR.join(padded_cells).rstrip())
    return "".join(f"{line}\n" for line in lines)

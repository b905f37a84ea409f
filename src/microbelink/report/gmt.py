"""The GMT format of enrichment tools, with one taxon set per line."""

import pandas as pd

from microbelink.ontology.text import normalize_whitespace
from microbelink.report.text import escape_spreadsheet_formula
from microbelink.utils.errors import InputError, format_list


def format_gmt(table: pd.DataFrame) -> str:
    """Return `table` as GMT, with a set of microbe names per disease, and per direction if it has that column."""
    if not {"disease", "microbe"} <= set(table.columns):
        raise InputError(
            "GMT needs a table with disease and microbe columns, such as that of predict or data export. "
            f"This table has the columns {format_list(table.columns)}."
        )
    set_names = table["disease"]
    if "direction" in table:
        set_names = set_names.where(table["direction"].isna(), set_names + " (" + table["direction"] + ")")
    lines = []
    for set_name, microbes in table["microbe"].groupby(set_names, sort=False):
        fields = (set_name, "microbelink", *microbes.unique())
        escaped_fields = [escape_spreadsheet_formula(normalize_whitespace(str(field))) for field in fields]
        lines.append("\t".join(escaped_fields) + "\n")
    return "".join(lines)

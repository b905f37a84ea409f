"""The tables of a match, by the names that the command line and the workbook sheets use."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line reads the table names for its help text, which must not import pandas
    import pandas as pd

    from microbelink.matching.result import Match

MATCH_TABLE_ATTRIBUTES = {
    "diseases": "diseases",
    "verdicts": "verdicts",
    "supplement": "supplement",
    "suggestions": "suggestions",
    "enrichment": "enrichment",
    "names": "taxa",
    "design": "design",
    "community": "community",
    "ordination": "ordination",
    "shared": "shared_taxa",
    "confounders": "confounders",
    "studies": "closest_studies",
}
_DISEASE_TABLE_NAMES = ("verdicts", "supplement", "suggestions")
_SAMPLE_TABLE_NAMES = ("design", "community", "ordination")


def get_match_table(match: "Match", table_name: str, format_message: Callable[[str], str] = str) -> "pd.DataFrame":
    """Return a table of a match.

    Args:
        match: The result.
        table_name: A key of `MATCH_TABLE_ATTRIBUTES`, or "methods" for a single cell.
        format_message: Spells the backticked parameters of a message for the caller's interface.
    """
    import pandas as pd

    if table_name == "methods":
        return pd.DataFrame({"methods": [match.methods]})
    if table_name == "design":
        return match.design.assign(action=match.design["action"].map(format_message, na_action="ignore"))
    return getattr(match, MATCH_TABLE_ATTRIBUTES[table_name])


def _build_notes_table(match: "Match", warnings: Sequence[str], format_message: Callable[[str], str]) -> "pd.DataFrame":
    """Return a row per distinct message in `match` and `warnings`, formatted by `format_message`."""
    import pandas as pd

    rows = [("summary", format_message(sentence)) for sentence in match.summary]
    rows += [("note", format_message(note)) for note in (*match.notes, *warnings)]
    return pd.DataFrame(rows, columns=["kind", "text"]).drop_duplicates("text")


def build_match_sheets(
    match: "Match",
    first_table_name: str | None = None,
    warnings: Sequence[str] = (),
    format_message: Callable[[str], str] = str,
) -> "dict[str, pd.DataFrame]":
    """Return every available table of a match by name, followed by the sheet "notes".

    Args:
        match: The result.
        first_table_name: The name of the first sheet. The default is the main table.
        warnings: Further messages for the notes, such as those from loading the data.
        format_message: Spells the backticked parameters of a message for the caller's interface.
    """
    notes_sheet = {"notes": _build_notes_table(match, warnings, format_message)}
    if first_table_name == "names" and not match.study.is_oriented:
        return {first_table_name: match.taxa, **notes_sheet}
    if first_table_name not in MATCH_TABLE_ATTRIBUTES:
        first_table_name = "verdicts" if match.disease else "diseases"
    unavailable_names: list[str] = []
    if not match.disease:
        unavailable_names += _DISEASE_TABLE_NAMES
    if not match.is_measured:
        unavailable_names += _SAMPLE_TABLE_NAMES
    if not match.has_confounders:
        unavailable_names.append("confounders")
    if first_table_name != "enrichment" and not match.has_enrichment:
        unavailable_names.append("enrichment")
    available_names = [table_name for table_name in MATCH_TABLE_ATTRIBUTES if table_name not in unavailable_names]
    sheet_names = dict.fromkeys([first_table_name, *available_names, "methods"])
    sheets = {table_name: get_match_table(match, table_name, format_message) for table_name in sheet_names}
    if "enrichment" in sheets:
        sheets["methods"]["methods"] += f" {match.enrichment_methods}"
    return sheets | notes_sheet

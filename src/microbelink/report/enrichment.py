"""The enrichment table of a match, as terminal text and as a section of the HTML report."""

import textwrap

import pandas as pd

from microbelink.matching.enrichment import MEMBER_SEPARATOR, MIN_SET_SIZE
from microbelink.matching.result import Match
from microbelink.matching.taxon_sets import DISEASE_COLLECTION, TRAIT_COLLECTION, USER_COLLECTION
from microbelink.report.page import CitedStatement, ReportSection, RowDetails
from microbelink.report.text import format_aligned_table
from microbelink.stats.significance import NOMINAL_ALPHA
from microbelink.utils.errors import format_count

_LEADING_TAXON_COUNT = 2
_TITLES = {
    USER_COLLECTION: "Your sets",
    TRAIT_COLLECTION: "Traits",
    DISEASE_COLLECTION: "Established changes of diseases",
}
_HEADINGS = {
    "taxon_set": "Taxon set",
    "collection": "Collection",
    "direction": "Direction of the set",
    "taxa": "Members",
    "hits_increased": "Increased hits",
    "hits_decreased": "Decreased hits",
    "mean_z": "Mean z",
    "other_mean_z": "Mean z of other taxa",
    "p_value": "P",
    "p_adjusted": "Adjusted P of the set",
}
_DISEASE_CAVEAT = (
    "Many diseases share the same changes, so a significant signature is not specific to its disease. The ranking of "
    "diseases excludes what they share."
)


def _describe_test(table: pd.DataFrame) -> str:
    """Return the sentences that explain what a small P value in the enrichment `table` means."""
    if table["mean_z"].notna().any():
        meaning = "A small P means that the members changed in one direction, and more than the other taxa did."
    else:
        meaning = "A small P means that the members share a direction, beyond random lists. A list has little power."
    return f"{meaning} P is adjusted within each collection. A set needs {MIN_SET_SIZE} members to be tested."


def _format_rows(rows: pd.DataFrame, max_width: int) -> str:
    """Return `rows` of the enrichment table as text of at most `max_width` columns, without the empty columns."""
    hit_counts = rows["hits_increased"].astype("str") + "/" + rows["hits_decreased"].astype("str")
    leading_taxa = rows["members"].str.split(MEMBER_SEPARATOR).str[:_LEADING_TAXON_COUNT].str.join(", ")
    columns = {
        "set": rows["taxon_set"],
        "here": rows["direction"].map({"increased": "up", "decreased": "down"}),
        "taxa": rows["taxa"],
        "up/down": hit_counts.where((rows["hits_increased"] + rows["hits_decreased"]).any() & (rows["taxa"] > 0)),
        "mean z": rows["mean_z"].map("{:+z.2f}".format, na_action="ignore"),
        "others' z": rows["other_mean_z"].map("{:+z.2f}".format, na_action="ignore"),
        "P": rows["p_value"].map("{:.2g}".format, na_action="ignore"),
        "adj. P": rows["p_adjusted"].map("{:.2g}".format, na_action="ignore"),
        "leading taxa": leading_taxa,
    }
    return format_aligned_table(pd.DataFrame(columns).dropna(axis=1, how="all"), max_width)


def format_enrichment(match: Match, max_width: int) -> str:
    """Return the first sets of each collection of `match`, as text of at most `max_width` columns."""
    blocks = []
    for collection, rows in match.enrichment.groupby("collection", sort=False):
        significant_count = (rows["p_adjusted"] <= NOMINAL_ALPHA).sum()
        tested_text = format_count(rows["p_value"].count(), "tested set")
        heading = f"{_TITLES[collection]}: {significant_count:,} of {tested_text} at adjusted P <= {NOMINAL_ALPHA}."
        if rows["p_value"].isna().all():
            heading = f"{_TITLES[collection]}: no set was tested."
        displayed_rows = rows.head(match.options.top or None)
        block = f"{heading}\n{_format_rows(displayed_rows, max_width)}"
        if len(displayed_rows) < len(rows):
            block += f"{len(rows) - len(displayed_rows):,} more: --top 0 lists every set.\n"
        if collection == DISEASE_COLLECTION and significant_count:
            block += textwrap.fill(_DISEASE_CAVEAT, max_width) + "\n"
        blocks.append(block)
    legend = f"{_describe_test(match.enrichment)} Up/down counts the members that are significant on their own."
    return "\n".join([*blocks, textwrap.fill(legend, max_width) + "\n"])


def build_enrichment_section(match: Match) -> ReportSection:
    """Return the sets of `match`, each with its members."""
    table = match.enrichment
    row_details = [
        RowDetails([CitedStatement("Members, from the largest change", f"{members}.")])
        for members in table["members"].fillna("No taxon of this study")
    ]
    intro = f"Open a set for its members. {_describe_test(table)} {_DISEASE_CAVEAT}"
    return ReportSection("Taxon sets", table, _HEADINGS, intro, "taxon_set", row_details)

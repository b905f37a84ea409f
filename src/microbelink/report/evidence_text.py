"""The tables of `evidence` and `compare` as terminal text."""

import pandas as pd

from microbelink.evidence_synthesis.caveats import describe_caveats
from microbelink.evidence_synthesis.contaminants import describe_contaminants
from microbelink.report.exposures import format_confounder_block
from microbelink.report.table_serialization import format_effect_intervals
from microbelink.report.text import format_aligned_table
from microbelink.utils.errors import format_list

_MAX_SUBTYPES_SHOWN = 3
_MAX_GROUP_DESCRIPTION_LENGTH = 36
_STUDY_COLUMNS = ("year", "studied_as", "site", "case_group", "control_group", "n_cases", "n_controls", "country")


def _join_counts(table: pd.DataFrame, columns: list[str], row_mask: pd.Series) -> pd.Series:
    """Return the `columns` of `table` joined by slashes, such as "4/1", and NaN outside `row_mask`."""
    texts = ["/".join(map(str, counts)) for counts in table[columns].to_numpy()]
    return pd.Series(texts, table.index).where(row_mask)


def _format_numbers(values: pd.Series, format_string: str) -> pd.Series:
    return values.map(format_string.format, na_action="ignore")


def _format_subtypes(subtypes: str) -> str:
    return format_list(subtypes.split("; "), _MAX_SUBTYPES_SHOWN, "; ")


def _format_nonempty_columns(table: pd.DataFrame) -> str:
    """Return `table` as aligned text without its empty columns, or "" if it has no rows."""
    if table.empty:
        return ""
    nonempty_mask = table.notna() & table.astype(object).ne("")
    return format_aligned_table(table.loc[:, nonempty_mask.any()])


def _get_label_columns(query_columns: list[str]) -> list[str]:
    """Return those of "disease" and "microbe" that vary between rows, as they are not in `query_columns`."""
    return [column for column in ("disease", "microbe") if column not in query_columns]


def format_summary_table(table: pd.DataFrame, query_columns: list[str]) -> str:
    """Return the summary `table` as text, without the `query_columns`, whose values the query fixed."""
    if table.empty:
        return ""
    cohort_count_columns = ["cohorts_increased", "cohorts_decreased", "cohorts_unchanged"]
    missing_direction_texts = table["grade"].isna().map({True: "no change", False: "not stated"})
    lower_bound_suffixes = table["studies_without_size"].map(lambda study_count: "+" if study_count else "")
    display_columns = {
        "direction": table["direction"].fillna(missing_direction_texts),
        "grade": table["grade"],
        "caveat": describe_caveats(table),
        "papers": table["studies"],
        "up/down": _join_counts(table, ["increased", "decreased"], table["studies"] > 0),
        "people": table["participants"].astype("str") + lower_bound_suffixes,
        "cohorts": table["cohorts"],
        "up/down/none": _join_counts(table, cohort_count_columns, table["cohorts"] > 0),
        "AUC (95% CI)": format_effect_intervals(table),
        "I2": _format_numbers(table["heterogeneity"], "{:.0%}"),
        "specificity": _format_numbers(table["specificity"], "{:z.2f}"),
        "subtypes": table["subtypes"].map(_format_subtypes, na_action="ignore"),
    }
    labels = table[[*_get_label_columns(query_columns), "site"]]
    confounder_block = format_confounder_block(table, "disease" if query_columns == ["microbe"] else "microbe")
    return _format_nonempty_columns(labels.assign(**display_columns)) + confounder_block


def format_studies_table(table: pd.DataFrame, query_columns: list[str]) -> str:
    """Return the studies `table` as text, with one row per contrast unless "microbe" is in `query_columns`."""
    if "microbe" in query_columns:
        distinct_rows = table.drop_duplicates(table.columns.difference(["disease"]))
        display_table = distinct_rows[["direction", *_STUDY_COLUMNS, "reference"]]
    else:
        taxon_counts = table.groupby([*_STUDY_COLUMNS, "reference"], dropna=False)["microbe"].nunique()
        contrasts = taxon_counts.rename("taxa").reset_index().sort_values("year", ascending=False, kind="stable")
        display_table = contrasts[[*_STUDY_COLUMNS, "taxa", "reference"]]
    for column in ("case_group", "control_group"):
        display_table[column] = display_table[column].str.slice(0, _MAX_GROUP_DESCRIPTION_LENGTH)
    return _format_nonempty_columns(display_table)


def _format_cohort_caveats(table: pd.DataFrame) -> str:
    """Return a block with the adjustment and the caveats of each cohort in `table`, or "" if none has any."""
    tests = ("Test: " + table["adjustment"] + ". ").fillna("")
    descriptions = (tests + table["caveats"].fillna("")).str.strip()
    lines = ("  " + table["cited_as"] + ": " + descriptions)[descriptions != ""].unique()
    return "\n".join(["\nAbout the cohorts:", *lines, ""]) if len(lines) else ""


def format_cohorts_table(table: pd.DataFrame, query_columns: list[str]) -> str:
    """Return the cohorts `table` as text, without the `query_columns`, whose values the query fixed."""
    statistics = {
        "AUC (95% CI)": format_effect_intervals(table),
        "P": _format_numbers(table["p_value"], "{:.2g}"),
        "prevalence": _format_numbers(table["prevalence"], "{:.0%}"),
    }
    labels = table[[*_get_label_columns(query_columns), "studied_as", "site", "direction"]]
    metadata = table[["n_cases", "n_controls", "specimen", "control_type", "assay", "country", "cited_as"]]
    return _format_nonempty_columns(labels.assign(**statistics).join(metadata)) + _format_cohort_caveats(table)


def format_comparison_table(table: pd.DataFrame) -> str:
    """Return a `table` from `compare` as text, with three columns for each of the two diseases."""
    display_table = table[["relation", "microbe", "site"]]
    for suffix in ("a", "b"):
        paper_counts = table[f"studies_{suffix}"]
        grades = table[f"grade_{suffix}"]
        direction_prefixes = (table[f"direction_{suffix}"] + ", ").where(grades != "mixed").fillna("")
        studied_mask = paper_counts + table[f"cohorts_{suffix}"] > 0
        ungraded_texts = studied_mask.map({True: "no change found", False: "not studied"})
        vote_columns = [f"increased_{suffix}", f"decreased_{suffix}"]
        disease_columns = {
            f"in {suffix}": (direction_prefixes + grades).fillna(ungraded_texts),
            f"papers up/down {suffix}": _join_counts(table, vote_columns, paper_counts > 0),
            f"AUC {suffix}": format_effect_intervals(table, f"_{suffix}"),
        }
        display_table = display_table.assign(**disease_columns)
    return _format_nonempty_columns(display_table.assign(caveat=describe_contaminants(table)))

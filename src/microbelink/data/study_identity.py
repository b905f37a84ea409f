"""Record linkage of studies, so that a paper is one study regardless of its sources and their labels for it."""

import numpy as np
import pandas as pd

from microbelink.data.tables import UNNAMED_STUDY_PREFIX, Studies
from microbelink.io.raw_table import map_unique_values
from microbelink.ontology.text import normalize_key

_MIN_TITLE_WORDS = 6


def _build_title_key(title: str) -> str:
    """Return a normalized key for `title`, or "" if it is too short to identify a paper."""
    words = normalize_key(title.replace("<i>", "").replace("</i>", "")).split()
    return "".join(words) if len(words) >= _MIN_TITLE_WORDS else ""


def _format_integers(values: pd.Series) -> pd.Series:
    """Return the floats in `values` as strings of integers. Missing values stay missing."""
    return values.astype("Int64").astype("str")


def _fill_column_from_group(table: pd.DataFrame, column: str, key_column: str) -> None:
    """Fill missing values of `column` in `table` from the rows with the same `key_column`, if those rows agree.

    `table` is modified in place.
    """
    groups = table.groupby(key_column)[column]
    unanimous_values = groups.transform("first").where(groups.transform("nunique") == 1)
    table[column] = table[column].fillna(unanimous_values)


def _disambiguate_labels(table: pd.DataFrame) -> pd.Series:
    """Return the study labels of `table`, qualified by source or year so that each denotes one study."""
    labels = table["id"].mask(table["id"].str.startswith(UNNAMED_STUDY_PREFIX, na=False))
    # "Study 1" denotes different studies in different sources, unless the label has a prefix.
    source_counts = table.groupby(labels)["source"].transform("nunique")
    source_specific_mask = (source_counts > 1) & ~labels.str.contains(":", na=True)
    labels = labels.mask(source_specific_mask, table["source"] + ":" + labels)
    # "Wang et al." denotes different studies in 2015 and in 2021.
    year_counts = table.groupby(labels)["year"].transform("nunique")
    year_specific_mask = (year_counts > 1) & table["pmid"].isna() & table["year"].notna()
    return labels.mask(year_specific_mask, labels + " " + _format_integers(table["year"]))


def _build_study_ids(table: pd.DataFrame, disease_names: np.ndarray) -> pd.Series:
    """Return the id of each row of `table`: its PMID, DOI, label or title, or else its disease and year.

    `disease_names` gives the disease of each row.
    """
    title_groups = table.groupby("title_key")
    year_suffixes = (" " + _format_integers(table["year"])).fillna("")
    return (
        ("PMID:" + _format_integers(table["pmid"]))
        .fillna("doi:" + table["doi"])
        .fillna(title_groups["id"].transform("first"))
        .fillna(table["id"])
        .fillna(title_groups["title"].transform("first"))
        .fillna(UNNAMED_STUDY_PREFIX + pd.Series(disease_names, dtype="str") + year_suffixes)
    )


def identify_studies(
    mentions: Studies, source_names: np.ndarray, disease_names: np.ndarray
) -> tuple[Studies, np.ndarray]:
    """Merge the mentions that refer to the same study.

    Args:
        mentions: One row per contrast, with the study fields that its source gives.
        source_names: The source of each mention.
        disease_names: The disease of each mention.

    Returns:
        The distinct studies, and the study index of each mention.
    """
    text_columns = [column_name for column_name, values in mentions.arrays.items() if values.dtype == object]
    table = pd.DataFrame(mentions.arrays | {"source": source_names})
    table = table.astype(dict.fromkeys([*text_columns, "source"], "str"))
    table[text_columns] = table[text_columns].mask(table[text_columns] == "")
    table["id"] = _disambiguate_labels(table)
    title_keys = map_unique_values(pd.Series(mentions.title, dtype=object), _build_title_key).astype("str")
    table["title_key"] = title_keys.mask(title_keys == "")
    for key_column in ("id", "title_key"):
        _fill_column_from_group(table, "doi", key_column)
    for key_column in ("id", "doi", "title_key"):
        _fill_column_from_group(table, "pmid", key_column)

    study_indices, study_ids = pd.factorize(_build_study_ids(table, disease_names), sort=True)
    groups = table.groupby(study_indices)
    # Databases can disagree on a paper's year. A single year keeps the paper on one side of any time split.
    merged_studies = groups.first().assign(id=study_ids, year=groups["year"].max())
    countries = table["country"].str.split(r"; |,(?! )", regex=True).set_axis(study_indices).explode().dropna()
    merged_studies["country"] = countries.groupby(level=0).unique().map(sorted).str.join("; ") if len(countries) else ""
    columns = {
        column_name: merged_studies[column_name].to_numpy(object, na_value="")
        if column_name in text_columns
        else merged_studies[column_name].to_numpy(float)
        for column_name in mentions.arrays
    }
    return Studies(**columns), study_indices

"""Detect samples of different types, such as stool and biopsies, which must not be pooled."""

from collections.abc import Collection

import pandas as pd

from microbelink.cohort.design_check import DesignCheck
from microbelink.cohort.table import Cohort
from microbelink.ontology.sites import SITES, UNSPECIFIED_ORGAN, get_site_group, get_specimen_type
from microbelink.ontology.text import normalize_key
from microbelink.utils.errors import AmbiguityError, InputError, format_list

_MAX_SAMPLE_TYPES = 20
_TYPE_HEADERS = {
    *("sampletype", "samplesite", "samplingsite", "samplematerial", "samplesource", "specimen", "specimentype"),
    *("bodysite", "bodyhabitat", "bodyproduct", "hostbodysite", "tissue", "tissuetype", "isolationsource"),
    *("envmaterial", "envmedium", "biopsylocation", "biopsysite"),
}


def _has_mixed_types(column: pd.Series) -> bool:
    """Return whether the metadata `column` names several body sites or specimen types."""
    labels = [label for label in column.unique() if label]
    if not 1 < len(labels) <= _MAX_SAMPLE_TYPES:
        return False
    sample_types = {label: (get_site_group(label), get_specimen_type(label)) for label in labels}
    if normalize_key(str(column.name)).replace(" ", "") in _TYPE_HEADERS:
        distinct_types = {
            (site, specimen) if specimen else normalize_key(label) for label, (site, specimen) in sample_types.items()
        }
        return len(distinct_types) > 1
    # Under any other header, one site word, such as a "vaginal" delivery, does not indicate a sample type column.
    recognized_types = [(site, specimen) for site, specimen in sample_types.values() if site in SITES]
    is_complete = (column != "").all()
    has_specimen = any(specimen for _, specimen in recognized_types)
    is_site_column = len(recognized_types) == len(labels) or (has_specimen and 2 * len(recognized_types) > len(labels))
    return bool(is_complete and is_site_column and len(set(recognized_types)) > 1)


def _require_one_specimen(column: pd.Series) -> None:
    """Raise InputError if `column`, which is constant within each group, names several specimens or sites.

    Types that restate the groups, such as lesion and healthy tissue, are accepted. Stool versus biopsies is not.
    """
    labels = column.unique()
    specimens = set(map(get_specimen_type, labels)) - {""}
    sites = set(map(get_site_group, labels)) & set(SITES) - {UNSPECIFIED_ORGAN}
    if len(specimens) > 1 or len(sites) > 1:
        raise InputError(
            f"The cases and the controls are different types of sample, by the column {column.name!r}: "
            f"{format_list(labels)}. The type is confounded with the disease. To compare the types, give "
            f"`group={column.name!r}`."
        )


def check_sample_types(cohort: Cohort, modeled_columns: Collection[str]) -> DesignCheck:
    """Return the design check of the sample types of `cohort`.

    Raises:
        AmbiguityError: If the metadata shows several types, and none of `modeled_columns` accounts for them.
    """
    mixed_columns = [column_name for column_name, column in cohort.metadata.items() if _has_mixed_types(column)]
    if not mixed_columns:
        return DesignCheck("sample types", "The metadata shows no mixture of sample types.")
    for column_name in mixed_columns:
        column = cohort.metadata[column_name]
        # A finer column, such as the biopsy's location, accounts for a coarser one.
        if any(
            column.groupby(cohort.metadata[modeled_column]).nunique().max() == 1 for modeled_column in modeled_columns
        ):
            continue
        if column.groupby(cohort.is_case).nunique().max() == 1:
            _require_one_specimen(column)
            continue
        type_counts = column[column != ""].value_counts()
        types_text = format_list(f"{label} ({sample_count})" for label, sample_count in type_counts.items())
        raise AmbiguityError(
            f"The samples are of several types, by the column {column_name!r}: {types_text}.",
            "Which should be tested?",
            {label: {"subset": {column_name: label}} for label in type_counts.index}
            | {"All, adjusted for their type": {"adjust": [*modeled_columns, column_name]}},
        )
    return DesignCheck(
        "sample types", f"The model accounts for the types in {format_list(mixed_columns)}.", column=mixed_columns[0]
    )

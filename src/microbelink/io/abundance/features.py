"""Extract the labels of an abundance table's features, and detect the entries that are not features."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from microbelink.io.abundance.samples import SUMMARY_WORDS
from microbelink.io.columns import find_candidate_columns, tokenize_header
from microbelink.io.labels import select_name_column, validate_taxids
from microbelink.io.raw_table import clean_cell, map_unique_values
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.taxon_labels import is_placeholder_name

_LATIN_NAME_PATTERN = r"^(?!Status)[A-Z][a-z]{3,}(?:[aeilrn]a|us|um|bacter|monas|vibrio|oides|myces)(?:$|[ _])"
_FEATURE_NAME_PATTERN = rf"\d\d|[ACGT]{{30}}|{_LATIN_NAME_PATTERN}"


def extract_feature_labels(
    features: pd.DataFrame, name_resolver: NameResolver, selected_index: int | None, source_name: str
) -> tuple[pd.Series, pd.Series]:
    """Return the name or lineage of each feature, and its taxid, with "" where one is missing.

    Args:
        features: The text columns, with one row per feature.
        name_resolver: The resolver of taxon names.
        selected_index: The column of names that the user selected, or None to detect it.
        source_name: The name of the table in messages.
    """
    taxid_index = next(iter(find_candidate_columns(list(features.columns), "taxid")), None)
    name_column, _ = select_name_column(features, "microbe", name_resolver, selected_index, source_name, taxid_index)
    labels = map_unique_values(name_column, clean_cell)
    if taxid_index is not None:
        taxids = map_unique_values(features.iloc[:, taxid_index], lambda cell: clean_cell(cell).rpartition("|")[2])
        return labels, validate_taxids(labels, taxids, name_resolver, source_name)
    # A numeric label is an OTU id, not a taxid.
    numeric_mask = labels.str.fullmatch(r"[\d.]+")
    return labels.mask(numeric_mask, ""), labels.str[:0]


def compute_non_feature_mask(
    feature_ids: pd.Series,
    labels: pd.Series,
    resolved_mask: np.ndarray,
    has_samples_in_rows: bool,
    metadata_headers: Collection[str],
) -> np.ndarray:
    """Return a mask of the totals and, in a table with one row per sample, of metadata columns such as age.

    Args:
        feature_ids: The ids of the features, as written in the table.
        labels: Their names or lineages.
        resolved_mask: The labels that name a taxon.
        has_samples_in_rows: Whether the table has one row per sample.
        metadata_headers: The headers of the sample metadata.
    """
    non_feature_mask = np.array([bool(tokenize_header(feature_id) & SUMMARY_WORDS) for feature_id in feature_ids])
    if has_samples_in_rows:
        lineage_mask = feature_ids.str.contains("__|[;|]").to_numpy(bool)
        feature_mask = lineage_mask
        if lineage_mask.mean() <= 0.5:
            feature_mask = lineage_mask | feature_ids.str.contains(_FEATURE_NAME_PATTERN).to_numpy(bool)
        unassigned_mask = np.array([is_placeholder_name(feature_id) for feature_id in feature_ids])
        taxonomy_mask = ((labels != feature_ids) & (labels != "")).to_numpy()
        metadata_mask = feature_ids.isin(metadata_headers).to_numpy() & ~lineage_mask
        non_feature_mask |= ~(unassigned_mask | taxonomy_mask) & (~feature_mask | metadata_mask)
    return non_feature_mask & ~resolved_mask

"""Tables that hold several levels of each lineage, as MetaPhlAn's and Kraken's do."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.ontology.taxonomy import Taxonomy
from microbelink.stats.sparse_batches import iter_row_slices

_ROUNDING_TOLERANCE = 0.01
_MAX_EXCEEDED_FRACTION = 0.5
_SEPARATOR_PATTERN = "[|;]"


def _find_candidate_parents(labels: pd.Series, taxids: np.ndarray, taxonomy: Taxonomy) -> np.ndarray:
    """Return the index of each feature's nearest ancestor in the table, or -1.

    Ancestors come from the lineages in `labels` if there are any, and otherwise from `taxids` and `taxonomy`.
    """
    parent_indices = np.full(len(labels), -1)
    has_lineages = labels.str.contains(_SEPARATOR_PATTERN).any()
    if has_lineages and not labels.is_unique:
        return parent_indices
    index_by_label = {label: index for index, label in enumerate(labels)}
    index_by_taxid = {taxid: index for index, taxid in enumerate(taxids.tolist()) if taxid}
    for index, label in enumerate(labels):
        if has_lineages:
            prefixes = [label[: separator.start()] for separator in re.finditer(_SEPARATOR_PATTERN, label)]
            ancestor_indices = [index_by_label.get(prefix) for prefix in reversed(prefixes)]
        else:
            ancestor_taxids = taxonomy.get_lineage(int(taxids[index]))[1:]
            ancestor_indices = [index_by_taxid.get(taxid) for taxid in ancestor_taxids]
        parent_indices[index] = next((ancestor for ancestor in ancestor_indices if ancestor is not None), -1)
    return parent_indices


def _is_nested(values: sparse.csr_array, child_to_parent: sparse.csr_array) -> bool:
    """Return whether most parents in `child_to_parent` are never below the sum of their children in `values`."""
    parent_indices = np.unique(child_to_parent.indices)
    children = child_to_parent[:, parent_indices]
    exceeded_mask = np.zeros(len(parent_indices), bool)
    has_children_mask = np.zeros(len(parent_indices), bool)
    for row_slice, _ in iter_row_slices(values):
        rows = values[row_slice]
        child_totals = rows @ children
        excess = child_totals - rows[:, parent_indices] * (1 + _ROUNDING_TOLERANCE)
        exceeded_mask[excess.indices[excess.data > 0]] = True
        has_children_mask[child_totals.indices] = True
        if exceeded_mask.mean() >= _MAX_EXCEEDED_FRACTION:  # Further rows cannot change the answer.
            return False
    return bool(has_children_mask.any() and exceeded_mask[has_children_mask].mean() < _MAX_EXCEEDED_FRACTION)


def _compute_remainders(values: sparse.csr_array, child_to_parent: sparse.csr_array) -> sparse.csr_array:
    """Return `values` minus the sum of each feature's children in `child_to_parent`, without rounding errors."""
    child_totals = values @ child_to_parent
    remainders = sparse.csr_array((values - child_totals).maximum(0))
    above_rounding_mask = remainders > child_totals * _ROUNDING_TOLERANCE**2
    return sparse.csr_array(remainders.multiply(above_rounding_mask))


def subtract_children(
    values: sparse.csr_array, labels: pd.Series, taxids: np.ndarray, taxonomy: Taxonomy
) -> tuple[sparse.csr_array, np.ndarray]:
    """Subtract each feature's abundance from its parent's, so that each read is counted once.

    If most candidate parents are smaller than the sum of their children, the table is not nested and is unchanged.

    Args:
        values: The abundances, with a row per sample and a column per feature.
        labels: The label of each feature.
        taxids: The taxid of each feature, or 0.
        taxonomy: The source of the lineages, if `labels` have none.

    Returns:
        The remaining abundances, and the index of each feature's parent or -1.
    """
    parent_indices = _find_candidate_parents(labels, taxids, taxonomy)
    child_indices = np.flatnonzero(parent_indices >= 0)
    if not len(child_indices):
        return values, parent_indices
    feature_count = len(labels)
    edges = (child_indices.astype(np.int32), parent_indices[child_indices].astype(np.int32))
    child_to_parent = sparse.csr_array((np.ones(len(child_indices)), edges), (feature_count, feature_count))
    if not _is_nested(values, child_to_parent):
        return values, np.full(feature_count, -1)
    batches = [_compute_remainders(values[row_slice], child_to_parent) for row_slice, _ in iter_row_slices(values)]
    return sparse.vstack(batches, "csr"), parent_indices

"""User-supplied similarity matrices, which replace the bundled priors."""

from dataclasses import replace

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.lookup import find_disease_indices, find_microbe_indices
from microbelink.data.node_resolution import build_disease_entry, build_microbe_entry
from microbelink.io.associations.matrix import read_labeled_matrix
from microbelink.io.files import read_raw_table
from microbelink.io.raw_table import convert_frame_to_raw_table
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.files import PathLike
from microbelink.utils.logs import log_warning

_ROUNDING_TOLERANCE = 1e-6
SIMILARITY_VERSIONS = {"diseases": "similarity of diseases", "microbes": "similarity of microbes"}
"""The `version` of a user's similarity matrix in the provenance, by axis."""


def _read_similarity_matrix(source: PathLike | pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Read and validate `source`. Return its symmetric matrix and its display name."""
    if isinstance(source, pd.DataFrame):
        raw_table = convert_frame_to_raw_table(source, "the similarity matrix")
    else:
        raw_table = read_raw_table(source)
    matrix, _ = read_labeled_matrix(raw_table)
    row_labels = matrix.index.str.casefold()
    column_labels = matrix.columns.str.casefold()
    if row_labels.has_duplicates or sorted(row_labels) != sorted(column_labels):
        invalid_labels = {*row_labels[row_labels.duplicated()], *set(row_labels).symmetric_difference(column_labels)}
        raise InputError(
            f"{raw_table.name} must have the same names, once each, on its rows and columns; "
            f"see {format_list(invalid_labels, 3)}."
        )
    values = matrix.to_numpy()[:, column_labels.get_indexer(row_labels)]
    asymmetry = np.abs(values - values.T).max()
    if values.min() < 0 or values.max() > 1 + _ROUNDING_TOLERANCE or asymmetry > _ROUNDING_TOLERANCE:
        raise InputError(
            f"{raw_table.name} must be symmetric, with values from 0 to 1. Its values range from {values.min():g} "
            f"to {values.max():g}, and differ from its transpose by up to {asymmetry:g}."
        )
    return pd.DataFrame((values + values.T) / 2, matrix.index, matrix.index), raw_table.name


def _find_node_names(data: Dataset, axis: str, label: str) -> list[str]:
    """Return the names of the nodes on `axis` of `data` that `label` resolves to.

    A label that is not in `data` keeps its resolved name, because a query may add it as a new node.
    """
    find_indices = find_disease_indices if axis == "diseases" else find_microbe_indices
    indices = find_indices(data, label)
    if indices:
        return getattr(data, axis).names[indices].tolist()
    build_entry = build_disease_entry if axis == "diseases" else build_microbe_entry
    return [build_entry(label, "", data.name_resolver, False)["name"]]


def attach_user_similarity(data: Dataset, axis: str, source: PathLike | pd.DataFrame) -> Dataset:
    """Return `data` with the matrix in `source`, relabeled by node name, as the similarity of `axis`.

    Args:
        data: The Dataset.
        axis: "diseases" or "microbes".
        source: A labeled, symmetric matrix of values from 0 to 1.
    """
    matrix, source_name = _read_similarity_matrix(source)
    row_by_name: dict[str, int] = {}
    for row, label in enumerate(matrix.index):
        for node_name in _find_node_names(data, axis, label):
            if node_name not in row_by_name or node_name.casefold() == label.casefold():
                row_by_name[node_name] = row

    nodes = getattr(data, axis)
    missing_names = [node_name for node_name in nodes.names if node_name not in row_by_name]
    if len(missing_names) == len(nodes):
        raise InputError(f"None of the names in {source_name} is among the {axis} of the data.")
    if missing_names:
        log_warning(
            f"{source_name} lacks {len(missing_names):,} {axis}, whose similarity to all others is set to 0: "
            f"{format_list(missing_names, 3)}."
        )
    names = list(row_by_name)
    rows = list(row_by_name.values())
    similarity = pd.DataFrame(matrix.to_numpy()[np.ix_(rows, rows)], names, names)
    nodes = replace(nodes, user_similarity=similarity)
    return replace(data, diseases=nodes) if axis == "diseases" else replace(data, microbes=nodes)

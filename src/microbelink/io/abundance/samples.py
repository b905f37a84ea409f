"""Join an abundance matrix to its sample metadata. The sample ids determine the orientation of the matrix."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.io.abundance.matrix import AbundanceMatrix
from microbelink.io.abundance.sample_ids import SampleIdMatch, are_row_numbers, is_id_header, match_sample_ids
from microbelink.io.columns import tokenize_header
from microbelink.utils.errors import AmbiguityError, InputError, format_count, format_list
from microbelink.utils.logs import log_warning

SUMMARY_WORDS = {"total", "sum", "tot", "mean", "average"}
_ABUNDANCE_WORDS = {"abundance", "count", "read"}
_MAX_ID_COLUMNS = 10
_MAX_SAMPLED_LABELS = 20


@dataclass
class SampleTable:
    """The abundances and the metadata of the samples that both tables contain.

    Attributes:
        name: The name of the abundance table in messages.
        features: The text columns, with one row per feature.
        values: The abundances of every sample of the file, samples by features.
        value_indices: The row of `values` for each row of `metadata`.
        metadata: The metadata, with one row per sample.
        ids: The id of each sample.
        has_samples_in_rows: Whether the file had one row per sample, so that some features may be other measurements.
        has_nested_features: Whether a feature's abundance may include other features. Kraken's `lvl` columns do not.
        unmatched_sample_count: The number of samples of the abundances that the metadata lacks.
    """

    name: str
    features: pd.DataFrame
    values: sparse.csr_array
    value_indices: np.ndarray
    metadata: pd.DataFrame
    ids: pd.Index
    has_samples_in_rows: bool = False
    has_nested_features: bool = True
    unmatched_sample_count: int = 0

    def pop_values(self, sample_indices: np.ndarray) -> sparse.csr_array:
        """Return the abundances of the rows of `metadata` at `sample_indices`, and release the memory of `values`."""
        selected_values = self.values[self.value_indices[sample_indices]]
        self.values = self.values[:0]
        return selected_values


class _IdMatchScore(NamedTuple):
    """The quality of a match of sample labels to a metadata column. The fields are compared in order of priority."""

    has_matches: bool
    avoids_row_numbers: bool
    matches_majority: bool
    has_distinctive_labels: bool
    has_id_header: bool
    match_count: int


def join_metadata(
    matrix: AbundanceMatrix, metadata: pd.DataFrame, metadata_name: str, id_column_index: int | None
) -> SampleTable:
    """Return the samples that both `matrix` and `metadata` contain. A warning names those that either lacks.

    Args:
        matrix: The abundances, with one column per sample, one row per sample, or one row per sample and feature.
        metadata: The metadata as text, with one row per sample.
        metadata_name: The name of `metadata` in messages.
        id_column_index: The column of `metadata` that contains the sample ids, or None to detect it.
    """
    label_column_index, id_column_index = _select_id_columns(matrix, metadata, metadata_name, id_column_index)
    ids = metadata.iloc[:, id_column_index]
    if ids.str.contains("__|[|;]").mean() > 0.5:
        raise InputError(f"{metadata_name} has a row per taxon. The metadata needs a row per sample, with its id.")
    if id_column_index > 0:
        log_warning(f"{metadata_name}: the sample ids are read from column {ids.name!r}.")
    duplicate_ids = ids[ids.duplicated() & (ids != "")].unique()
    if len(duplicate_ids):
        raise InputError(f"{metadata_name} has several rows for one sample: {format_list(duplicate_ids, 3)}.")

    if label_column_index is not None and not matrix.text_columns.iloc[:, label_column_index].is_unique:
        matrix = _pivot_long_table(matrix, label_column_index)
        label_column_index = None
    if label_column_index is None:
        labels = np.array(matrix.value_headers, object)
    else:
        labels = np.array(matrix.text_columns.iloc[:, label_column_index], object)
    id_match = match_sample_ids(labels.tolist(), ids.tolist())
    matched_mask = id_match.indices >= 0
    duplicate_labels = labels[matched_mask & pd.Series(id_match.indices).duplicated().to_numpy()]
    if len(duplicate_labels):
        raise InputError(f"{matrix.name} has several columns for one sample: {format_list(duplicate_labels, 3)}.")
    unmatched_count = _log_unmatched_samples(labels, ids, id_match, matrix.name, metadata_name)

    matched_indices = np.flatnonzero(matched_mask)
    sample_metadata = metadata.iloc[id_match.indices[matched_indices]]
    sample_ids = pd.Index(sample_metadata.iloc[:, id_column_index]).rename(None)
    has_nested_features = True
    if label_column_index is None:
        matched_labels = labels[matched_indices]
        has_nested_features = not all(label.endswith("_lvl") for label in matched_labels)
        features = matrix.text_columns.loc[:, ~matrix.text_columns.columns.isin(matched_labels)]
        values = matrix.values.T.tocsr()
    else:
        feature_mask = np.array(matrix.value_headers) != matrix.text_columns.columns[label_column_index]
        features = pd.DataFrame({"feature": np.array(matrix.value_headers, object)[feature_mask]})
        values = matrix.values if feature_mask.all() else matrix.values[:, feature_mask]
    has_samples_in_rows = label_column_index is not None
    return SampleTable(
        matrix.name,
        features,
        values,
        matched_indices,
        sample_metadata,
        sample_ids,
        has_samples_in_rows,
        has_nested_features,
        unmatched_count,
    )


def _find_id_candidates(metadata: pd.DataFrame) -> list[int]:
    """Return the indices of the columns of `metadata` with mostly distinct values, those with an id header first."""
    indices = [index for index, (_, cells) in enumerate(metadata.items()) if cells.nunique() > len(cells) / 2]
    indices.sort(key=lambda index: not is_id_header(metadata.columns[index]))
    return indices[:_MAX_ID_COLUMNS]


def _score_id_match(
    labels: list[str], label_header: str, ids: list[str], id_header: str, is_user_selected: bool
) -> _IdMatchScore:
    """Return the score of matching `labels` to `ids`. If `is_user_selected` is true, `ids` may be row numbers.

    `label_header` and `id_header` are the headers of the two columns.
    """
    match_count = len(set(match_sample_ids(labels, ids).indices) - {-1})
    uses_row_numbers = are_row_numbers(label_header, labels) or (
        not is_user_selected and are_row_numbers(id_header, ids)
    )
    # Small integers, such as ages or OTU ids, can match by coincidence.
    has_integer_labels = all(map(str.isdecimal, labels[:_MAX_SAMPLED_LABELS]))
    return _IdMatchScore(
        has_matches=match_count > 0,
        avoids_row_numbers=not uses_row_numbers,
        matches_majority=match_count > min(len(ids), len(labels)) / 2,
        has_distinctive_labels=not has_integer_labels or is_id_header(label_header),
        has_id_header=is_id_header(id_header),
        match_count=match_count,
    )


def _select_id_columns(
    matrix: AbundanceMatrix, metadata: pd.DataFrame, metadata_name: str, selected_index: int | None
) -> tuple[int | None, int]:
    """Return the text column of `matrix` with the sample labels (None for its headers), and the column of the ids.

    A column of `metadata` with an id header has priority. Row numbers are used only if `selected_index` is given.
    `metadata_name` identifies `metadata` in error messages.
    """
    label_candidates: dict[int | None, tuple[str, list[str]]] = {None: ("sample", matrix.value_headers)}
    for index, (header, cells) in enumerate(matrix.text_columns.iloc[:, :_MAX_ID_COLUMNS].items()):
        label_candidates[index] = (header, list(cells.unique()))
    is_user_selected = selected_index is not None
    id_candidates = _find_id_candidates(metadata) if selected_index is None else [selected_index]
    scores = {}
    for id_index in id_candidates:
        ids = metadata.iloc[:, id_index].tolist()
        id_header = metadata.columns[id_index]
        for label_index, (label_header, labels) in label_candidates.items():
            scores[label_index, id_index] = _score_id_match(labels, label_header, ids, id_header, is_user_selected)
    if not any(score.has_matches for score in scores.values()):
        raise InputError(
            f"No sample of {metadata_name} ({format_list(metadata.iloc[:, 0], 3)}) is in {matrix.name}, whose columns "
            f"are {format_list(matrix.value_headers, 3)} and whose rows are "
            f"{format_list(matrix.text_columns.iloc[:, 0], 3)}."
        )

    label_index, id_index = max(scores, key=scores.__getitem__)
    best_score = scores[label_index, id_index]
    tied_indices = [
        index
        for index in id_candidates
        if scores[label_index, index] == best_score and not metadata.iloc[:, index].equals(metadata.iloc[:, id_index])
    ]
    if not is_user_selected and (tied_indices or not best_score.avoids_row_numbers):
        problem = "Several columns could contain" if tied_indices else "Only row numbers match"
        headers = [metadata.columns[index] or str(index + 1) for index in (id_index, *tied_indices)]
        raise AmbiguityError(
            f"{problem} the sample ids in {metadata_name} and {matrix.name}.",
            f"Which column of {metadata_name} contains the ids?",
            {header: {"columns": {"sample": header}} for header in headers},
        )
    return label_index, id_index


def _pivot_long_table(matrix: AbundanceMatrix, label_column_index: int) -> AbundanceMatrix:
    """Return a `matrix` with one row per sample and feature, as phyloseq's `psmelt` writes, as features by samples.

    The column at `label_column_index` has the sample labels.
    """
    text_columns = matrix.text_columns
    labels = text_columns.iloc[:, label_column_index]
    abundance_indices = (
        index for index, header in enumerate(matrix.value_headers) if tokenize_header(header) & _ABUNDANCE_WORDS
    )
    abundance_index = next(abundance_indices, None)
    if abundance_index is None:
        duplicate_labels = labels[labels.duplicated()].unique()
        raise InputError(f"{matrix.name} has several rows for one sample: {format_list(duplicate_labels, 3)}.")

    sample_indices, sample_labels = pd.factorize(labels)
    # The columns that describe a feature vary within a sample, and repeat between samples.
    varying_mask = text_columns.groupby(sample_indices).nunique().max().to_numpy() > 1
    repeating_mask = text_columns.nunique().to_numpy() < len(text_columns)
    feature_columns = text_columns.loc[:, varying_mask & repeating_mask]
    feature_keys = pd.MultiIndex.from_frame(feature_columns.set_axis(range(feature_columns.shape[1]), axis=1))
    feature_indices, unique_features = pd.factorize(feature_keys)
    abundances = matrix.values[:, [abundance_index]].toarray()[:, 0]
    values = sparse.csr_array((abundances, (feature_indices, sample_indices)))
    features = pd.DataFrame(unique_features.tolist(), columns=feature_columns.columns, dtype=object)
    return AbundanceMatrix(matrix.name, features, list(sample_labels), values)


def _log_unmatched_samples(
    labels: np.ndarray, ids: pd.Series, id_match: SampleIdMatch, matrix_name: str, metadata_name: str
) -> int:
    """Log a warning for the `labels` that `id_match` leaves unmatched, other than totals, and one for the `ids`.

    `matrix_name` and `metadata_name` identify the two tables in the warnings. Return the count of those labels.
    """
    unmatched_labels = [
        label
        for label in labels[id_match.sample_mask & (id_match.indices < 0)]
        if not tokenize_header(label) & SUMMARY_WORDS
    ]
    unmatched_ids = ids[~np.isin(np.arange(len(ids)), id_match.indices) & (ids != "")]
    for samples, source_name, other_name in (
        (unmatched_labels, matrix_name, metadata_name),
        (unmatched_ids, metadata_name, matrix_name),
    ):
        if len(samples):
            log_warning(
                f"Excluded {format_count(len(samples), 'sample')} of {source_name} missing from {other_name}: "
                f"{format_list(samples, 3)}."
            )
    return len(unmatched_labels)

"""Reading the scores of an external program: one file per fold, as a matrix or with one row per pair."""

import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from microbelink.evaluation.fold_input import FoldInput, add_literature_directions
from microbelink.evaluation.manifest import build_query_ids
from microbelink.io.files import read_raw_table, read_text_file
from microbelink.io.raw_table import RawTable, clean_cell
from microbelink.io.values import DECREASED, INCREASED, parse_number
from microbelink.models.base import ChangePrediction
from microbelink.ontology.text import normalize_key
from microbelink.utils.errors import InputError, format_count, format_list
from microbelink.utils.files import PathLike, compute_sha256, register_input_file
from microbelink.utils.limits import MAX_CELLS

_FOLD_FILE_PATTERN = re.compile(r"(?i)fold[-_ ]?0*(?P<fold_number>\d+)\.\w+(\.gz)?")
_QUERY_ID_PATTERN = re.compile(r"fold (?P<fold_number>\d+) (?P<digest>[0-9a-f]{8}) \d+")
_PAIR_COLUMNS: tuple[str, ...] = ("query", "microbe", "score", "direction", "confidence")
_QUERY_METADATA_COLUMNS = ("disease", "disease id", "site", "n cases", "n controls")
_SIGN_BY_DIRECTION = {INCREASED: "1", DECREASED: "-1", "": "0"}
_HEADER_SEARCH_ROW_COUNT = 50
_HEADER_SEARCH_COLUMN_COUNT = 5
_MIN_MATRIX_COLUMN_COUNT = 10
"""A table with fewer columns and repeated query IDs is assumed to have one row per pair."""
_TEXT_SUFFIXES = (".tsv", ".csv", ".txt")
_R_NAMES_HINT = "In R, set check.names = FALSE to preserve the names."
_LAYOUT_HINT = (
    "Write one row per query, with its ID from queries.tsv first and then one column per microbe; or one row per pair, "
    "with the columns query, microbe and score. Use tabs or commas as the delimiter."
)


class _ScoreCells(NamedTuple):
    """The contents of a score file, as text or numbers. The arrays of labels broadcast to the shape of the cells."""

    query_labels: np.ndarray
    microbe_labels: np.ndarray
    cells_by_field: dict[str, np.ndarray]
    """The cells of "score" and, if the file has them, of "direction" and "confidence"."""


def _is_query_id(cell: str) -> bool:
    return bool(_QUERY_ID_PATTERN.fullmatch(normalize_key(cell)))


def _parse_numbers(cells: np.ndarray, file_name: str) -> np.ndarray:
    """Return `cells` as floats, with NaN for an empty cell. Any other non-numeric cell raises InputError.

    `file_name` identifies the input in messages.
    """
    with suppress(ValueError):
        return cells.astype(float, copy=False)
    codes, distinct_cells = pd.factorize(cells.ravel())
    values = np.array([parse_number(cell) for cell in distinct_cells])
    invalid_cells = [cell for cell in distinct_cells[np.isnan(values)] if clean_cell(cell)]
    if invalid_cells:
        raise InputError(f"{file_name} has non-numeric values: {format_list(map(repr, invalid_cells), 3)}.")
    return values[codes].reshape(cells.shape)


def _find_header_index(raw_table: RawTable) -> int:
    """Return the index of the header row of `raw_table`.

    The header precedes the first row that has a query ID, unless the query IDs are the column names.
    """
    for row_index, row in enumerate(raw_table.rows[:_HEADER_SEARCH_ROW_COUNT]):
        query_id_count = sum(map(_is_query_id, row[:_HEADER_SEARCH_COLUMN_COUNT]))
        if not query_id_count:
            continue
        if query_id_count > 1 or (_is_query_id(row[-1]) and len(row) <= 2):
            return row_index
        if row_index == 0:
            raise InputError(f"{raw_table.name} has no header. {_LAYOUT_HINT}")
        return row_index - 1
    raise InputError(f"{raw_table.name} contains no query ID. {_LAYOUT_HINT}")


def _read_numeric_table(path: Path, file_name: str) -> pd.DataFrame | None:
    """Return the text file `path` as a table, if it is a header followed by rows of one label and many numbers.

    The numbers never become Python strings, which would take ten times the memory. For any other file the result is
    None. `file_name` identifies the input in messages.
    """
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        return None
    try:
        file_text = read_text_file(path)
        header_line, *lines = file_text.strip("\r\n").splitlines()
        separator = "\t" if "\t" in header_line else ","
        if header_line.count(separator) < _MIN_MATRIX_COLUMN_COUNT or file_text.count(separator) > MAX_CELLS:
            return None
        del file_text
        leading_rows = csv.reader([header_line, *lines[:1]], delimiter=separator, skipinitialspace=True, strict=True)
        raw_table = RawTable.from_numbered_rows(file_name, enumerate(leading_rows, 1), separator)
        raw_table.text = header_line
        headers = raw_table.to_frame(_find_header_index(raw_table)).columns
        label_fields = (line[: line.index(separator)] for line in lines)
        labels = [label for (label,) in csv.reader(label_fields, delimiter=separator, strict=True)]
        if len(raw_table.rows) < 2 or raw_table.rows[0] == raw_table.rows[1] or any("#" in label for label in labels):
            return None
        numbers = np.loadtxt(
            (line.partition(separator)[2] for line in lines), delimiter=separator, comments=None, ndmin=2
        )
        table = pd.DataFrame(numbers, columns=headers[1:], copy=False)
        table.insert(0, headers[0], np.array(labels, object), allow_duplicates=True)
    except (InputError, ValueError, csv.Error):
        # The general reader accepts more, and has the better error messages.
        return None
    return table


def _read_score_table(path: Path, file_name: str) -> pd.DataFrame:
    """Return the table in the score file `path`, which `file_name` identifies in messages."""
    table = _read_numeric_table(path, file_name)
    if table is not None:
        return table
    raw_table = read_raw_table(path)
    raw_table.name = file_name
    return raw_table.to_frame(_find_header_index(raw_table))


def _extract_score_cells(table: pd.DataFrame, file_name: str) -> _ScoreCells:
    """Return the labels and cells of `table`, which has one row per pair, per microbe or per query.

    `file_name` identifies the input in messages.
    """
    headers = table.columns.to_numpy(object)
    header_keys = [normalize_key(header) for header in headers]

    def get_labels(column_index: int) -> np.ndarray:
        return table.iloc[:, column_index].astype(str).to_numpy(object)

    if {"query", "microbe", "score"} <= set(header_keys):
        columns = {key: get_labels(header_keys.index(key)) for key in _PAIR_COLUMNS if key in header_keys}
        query_labels = columns.pop("query")
        microbe_labels = columns.pop("microbe")
        return _ScoreCells(query_labels, microbe_labels, columns)

    query_column_mask = np.array([bool(_QUERY_ID_PATTERN.fullmatch(key)) for key in header_keys])
    if query_column_mask.any():
        microbe_labels = get_labels(max(int(query_column_mask.argmax()) - 1, 0))[:, None]
        score_cells = table.iloc[:, query_column_mask].to_numpy()
        return _ScoreCells(headers[query_column_mask], microbe_labels, {"score": score_cells})

    query_column_index = next(index for index, cell in enumerate(table.iloc[0]) if _is_query_id(str(cell)))
    query_labels = get_labels(query_column_index)
    has_pair_headers = bool({"score", "microbe"} & set(header_keys))
    has_repeated_queries = len(set(query_labels)) * 2 <= len(query_labels)
    if has_pair_headers or (len(header_keys) < _MIN_MATRIX_COLUMN_COUNT and has_repeated_queries):
        raise InputError(f"{file_name} has the columns {format_list(headers)}. {_LAYOUT_HINT}")
    # The file may also contain the other columns of queries.tsv.
    score_column_indices = [
        index
        for index in range(query_column_index + 1, len(header_keys))
        if header_keys[index] not in _QUERY_METADATA_COLUMNS
    ]
    score_cells = table.iloc[:, score_column_indices].to_numpy()
    return _ScoreCells(query_labels[:, None], headers[score_column_indices], {"score": score_cells})


def _match_labels(labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return the index in `names` of each of `labels`, or -1 if there is no match.

    R and MATLAB change the punctuation of names, so a label also matches without it if that match is unique.
    """
    index_by_name = {node_name: index for index, node_name in enumerate(names)}

    @cache
    def build_key_index() -> dict[str, list[int]]:
        indices_by_key = defaultdict(list)
        for index, node_name in enumerate(names):
            indices_by_key[normalize_key(node_name).replace(" ", "")].append(index)
        return indices_by_key

    def find_index(label: str) -> int:
        exact_index = index_by_name.get(clean_cell(label))
        if exact_index is not None:
            return exact_index
        indices_by_key = build_key_index()
        key = normalize_key(label).replace(" ", "")
        candidate_indices = indices_by_key.get(key) or indices_by_key.get(key.removeprefix("x"), [])
        return candidate_indices[0] if len(candidate_indices) == 1 else -1

    codes, distinct_labels = pd.factorize(labels.ravel())
    return np.array([find_index(label) for label in distinct_labels], int)[codes].reshape(labels.shape)


def _raise_unknown_query_error(label: str, expected_id: str, file_name: str) -> NoReturn:
    """Raise an InputError that explains how the query `label` differs from `expected_id`, an ID of the fold.

    `file_name` is the score file that contains `label`.
    """
    actual = _QUERY_ID_PATTERN.fullmatch(normalize_key(label))
    expected = _QUERY_ID_PATTERN.fullmatch(normalize_key(expected_id))
    if actual and expected:
        if int(actual["fold_number"]) != int(expected["fold_number"]):
            raise InputError(
                f"{file_name} contains the scores of fold-{actual['fold_number']}, "
                f"not of fold-{expected['fold_number']}."
            )
        if actual["digest"] != expected["digest"]:
            raise InputError(
                f"{file_name} was computed from different splits: it has the query {label}, but these splits have "
                f"{expected_id}. Set `splits` to the directory that the scores were computed from."
            )
    raise InputError(f"{file_name} has the query {label!r}, which is not in its fold's queries.tsv.")


@dataclass(frozen=True)
class ScoreFiles:
    """The score files of one method, named after their directory."""

    name: str
    paths_by_fold: dict[str, Path]

    @classmethod
    def from_directory(cls, directory: PathLike, fold_names: Sequence[str]) -> "ScoreFiles":
        """Return the score files in `directory`, which must have exactly one file for each of `fold_names`."""
        directory = Path(directory)
        if not directory.is_dir():
            raise InputError(
                f"{directory} is not a directory. Set `scores` to a directory with one file per fold, such as "
                f"{fold_names[0]}.tsv."
            )
        paths_by_number = defaultdict(list)
        for path in sorted(directory.iterdir()):
            match = _FOLD_FILE_PATTERN.fullmatch(path.name)
            if match:
                paths_by_number[int(match["fold_number"])].append(path)
                register_input_file(path)

        names_by_number = dict(enumerate(fold_names, 1))
        missing_folds = [
            fold_name for fold_number, fold_name in names_by_number.items() if fold_number not in paths_by_number
        ]
        if missing_folds:
            raise InputError(
                f"{directory} has no scores for {format_list(missing_folds)}. Name each file after its fold, such as "
                f"{missing_folds[0]}.tsv."
            )
        extra_files = [
            path.name
            for fold_number, paths in paths_by_number.items()
            if fold_number not in names_by_number
            for path in paths
        ]
        if extra_files:
            raise InputError(
                f"{directory} has {format_list(extra_files)}, but these splits have "
                f"{format_count(len(fold_names), 'fold')}."
            )
        duplicate_files = [path.name for paths in paths_by_number.values() if len(paths) > 1 for path in paths]
        if duplicate_files:
            raise InputError(
                f"{directory} has more than one file for a fold: {format_list(duplicate_files)}. Keep one per fold."
            )
        paths_by_fold = {
            fold_name: paths_by_number[fold_number][0].resolve() for fold_number, fold_name in names_by_number.items()
        }
        return cls(directory.resolve().name, paths_by_fold)

    @property
    def provenance_entry(self) -> dict[str, Any]:
        """The entry for these files in a result's provenance."""
        file_digests = "".join(map(compute_sha256, self.paths_by_fold.values()))
        digest = hashlib.sha256(file_digests.encode()).hexdigest()
        return {"scores": f"{format_count(len(self.paths_by_fold), 'file')} (SHA-256 {digest[:12]})"}

    @property
    def has_directions(self) -> bool:
        """Whether the file of the first fold has a direction column."""
        return "direction" in self._read_cells(next(iter(self.paths_by_fold))).cells_by_field

    def _format_file_name(self, fold_name: str) -> str:
        """Return the name that identifies the file of `fold_name` in messages."""
        return f"{self.name}/{self.paths_by_fold[fold_name].name}"

    def _read_cells(self, fold_name: str) -> _ScoreCells:
        """Return the labels and cells in the file of `fold_name`."""
        file_name = self._format_file_name(fold_name)
        return _extract_score_cells(_read_score_table(self.paths_by_fold[fold_name], file_name), file_name)

    def _read_matrices(self, fold_name: str, fold_input: FoldInput) -> dict[str, np.ndarray]:
        """Return each field of the file of `fold_name` as queries by microbes, with NaN for a missing pair.

        `fold_input` defines the queries and the microbes.
        """
        file_name = self._format_file_name(fold_name)
        query_ids = build_query_ids(fold_name, fold_input)
        microbe_names = fold_input.network.microbes.names
        query_labels, microbe_labels, cells_by_field = self._read_cells(fold_name)

        query_indices = _match_labels(query_labels, query_ids)
        microbe_indices = _match_labels(microbe_labels, microbe_names.tolist())
        if (query_indices < 0).any():
            _raise_unknown_query_error(query_labels[query_indices < 0][0], query_ids[0], file_name)
        if (microbe_indices < 0).any():
            unknown_names = format_list(map(repr, dict.fromkeys(microbe_labels[microbe_indices < 0])), 3)
            raise InputError(
                f"{file_name} has names that are not in its fold's microbes.tsv: {unknown_names}. {_R_NAMES_HINT}"
            )
        pair_indices = (query_indices, microbe_indices)
        scored_mask = np.zeros(fold_input.shape, bool)
        scored_mask[pair_indices] = True
        if np.count_nonzero(scored_mask) < cells_by_field["score"].size:
            score_counts = np.bincount(np.ravel_multi_index(pair_indices, fold_input.shape).ravel())
            query_index, microbe_index = np.unravel_index(score_counts.argmax(), fold_input.shape)
            raise InputError(f"{file_name} scores {microbe_names[microbe_index]} twice for {query_ids[query_index]}.")

        if "direction" in cells_by_field:
            signs = [_SIGN_BY_DIRECTION.get(clean_cell(cell).lower(), cell) for cell in cells_by_field["direction"]]
            cells_by_field["direction"] = np.array(signs, object)
        matrices = {field: np.full(fold_input.shape, np.nan) for field in cells_by_field}
        for field, cells in cells_by_field.items():
            matrices[field][pair_indices] = _parse_numbers(cells, file_name)
        return matrices

    def read_scores(self, fold_name: str, fold_input: FoldInput, evaluated_mask: np.ndarray) -> Any:
        """Read and validate the file of one fold.

        Args:
            fold_name: The name of the fold, such as "fold-1".
            fold_input: The queries and the microbes of the fold.
            evaluated_mask: The pairs that must have a finite value.

        Returns:
            The scores as queries by microbes, or a ChangePrediction if the queries are cohorts.
        """
        matrices = self._read_matrices(fold_name, fold_input)
        file_name = self._format_file_name(fold_name)
        network = fold_input.network
        for field, matrix in matrices.items():
            missing_mask = evaluated_mask & ~np.isfinite(matrix)
            if missing_mask.any():
                missing_pairs = np.argwhere(missing_mask)
                query_index, microbe_index = missing_pairs[0]
                query_id = build_query_ids(fold_name, fold_input)[query_index]
                disease = network.diseases.names[fold_input.disease_indices[query_index]]
                raise InputError(
                    f"{file_name} is missing a finite {field} for {format_count(len(missing_pairs), 'pair')}, such as "
                    f"{network.microbes.names[microbe_index]} for {query_id} ({disease}). Give every microbe a number "
                    "for every query, and no NaN or infinity."
                )

        scores = matrices["score"]
        if fold_input.group_sizes is None:
            return scores
        if "direction" not in matrices:
            return add_literature_directions(scores, fold_input)
        signs = set(np.unique(matrices["direction"][evaluated_mask]).tolist())
        if not signs <= {-1, 0, 1} or signs == {0, 1}:
            formatted_signs = format_list((f"{sign:g}" for sign in sorted(signs)), 4)
            raise InputError(
                f"{file_name} has the directions {formatted_signs}. Write 1 for increased, -1 for decreased, and 0 for "
                "neither."
            )
        return ChangePrediction(scores, matrices["direction"], matrices.get("confidence", scores))

"""`write_splits` and `write_scores`: the folds of a protocol as TSV files, for methods in any language."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.loader import DataLike, ensure_dataset
from microbelink.data.views import build_typed_frame
from microbelink.evaluation import manifest
from microbelink.evaluation.fold_input import FoldInput
from microbelink.evaluation.protocols import ProtocolConfig, label_splits
from microbelink.evaluation.runner import get_fold_predictions, limit_jobs_to_memory
from microbelink.evidence_synthesis.cohorts import compute_cohort_test_mask
from microbelink.models.base import Model
from microbelink.models.registry import DEFAULT_MODEL, ModelLike, build_models
from microbelink.report.text import format_delimited_table
from microbelink.utils.errors import InputError, require_type
from microbelink.utils.files import PathLike, create_directory_atomic
from microbelink.utils.limits import MAX_SPLIT_ROWS, require_within_limit
from microbelink.utils.logs import track_progress
from microbelink.utils.parallel import open_worker_pool

_README_PATH = Path(__file__).with_name("assets") / "splits.txt"
_MAX_TASK_COUNT = 20


def _build_cohort_table(data: Dataset) -> pd.DataFrame:
    """Return a row for each test of a microbe in a measured cohort of `data`."""
    tables = data.tables
    observations = tables.observations.take(np.flatnonzero(compute_cohort_test_mask(data)))
    contrasts = tables.contrasts.take(observations.contrast)
    return build_typed_frame(
        {
            "study": tables.studies.id[contrasts.study],
            "cohort": observations.contrast,
            "disease": tables.diseases.names[contrasts.disease],
            "disease_id": tables.diseases.ids[contrasts.disease],
            "site": contrasts.site,
            "n_cases": contrasts.n_cases,
            "n_controls": contrasts.n_controls,
            "microbe": tables.microbes.names[observations.microbe],
            "taxid": tables.microbes.taxids.take(observations.microbe),
            "effect": observations.effect,
            "standard_error": observations.standard_error,
            "p_value": observations.p_value,
            "prevalence": observations.prevalence,
        }
    )


def _iter_fold_tables(fold_name: str, fold_input: FoldInput) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the file name and the table of each file that describes `fold_input`, the fold named `fold_name`."""
    training_data = fold_input.network
    diseases = training_data.diseases
    microbes = training_data.microbes
    query_columns = {
        "query": np.array(manifest.build_query_ids(fold_name, fold_input), object),
        "disease": diseases.names[fold_input.disease_indices],
        "disease_id": diseases.ids[fold_input.disease_indices],
        "site": fold_input.sites,
    }
    if fold_input.group_sizes is not None:
        query_columns |= {"n_cases": fold_input.group_sizes[:, 0], "n_controls": fold_input.group_sizes[:, 1]}
        yield "cohorts.tsv", _build_cohort_table(training_data)
    yield "train.tsv", training_data.records
    yield "queries.tsv", build_typed_frame(query_columns)

    disease_degrees, microbe_degrees = training_data.network.degrees
    disease_columns = {"disease": diseases.names, "disease_id": diseases.ids, "links": disease_degrees}
    yield "diseases.tsv", build_typed_frame(disease_columns)
    microbe_columns = {
        "microbe": microbes.names,
        "taxid": microbes.taxids,
        "rank": microbes.ranks,
        "links": microbe_degrees,
    }
    yield "microbes.tsv", build_typed_frame(microbe_columns)


def _write_folds(data: Dataset, task: tuple[Path, list[tuple[str, Any]]]) -> list[dict[str, Any]]:
    """Write folds of `data` and return their manifest entries. `task` is the output directory and the named splits."""
    output_directory, named_splits = task
    manifest_entries = []
    for fold_name, split in named_splits:
        fold_input = split.build_fold(data).fold_input
        fold_directory = output_directory / fold_name
        fold_directory.mkdir()
        digests = {}
        for file_name, table in _iter_fold_tables(fold_name, fold_input):
            content = format_delimited_table(table, "\t").encode()
            (fold_directory / file_name).write_bytes(content)
            digests[file_name] = hashlib.sha256(content).hexdigest()
        manifest_entries.append(
            {
                "name": fold_name,
                "id": manifest.compute_fold_id(fold_name, fold_input),
                "repeat": split.repeat,
                "findings": len(fold_input.training.network.disease_indices),
                "queries": len(fold_input.disease_indices),
                "microbes": fold_input.shape[1],
                "sha256": digests,
            }
        )
    return manifest_entries


def _has_same_splits(directory: PathLike, data: Dataset, protocol_config: ProtocolConfig) -> bool:
    """Return whether `directory` has a manifest that was written for `data` and `protocol_config`."""
    try:
        existing_manifest = manifest.Manifest.from_directory(directory)
    except InputError:
        return False
    if existing_manifest.protocol_config != protocol_config:
        return False
    return existing_manifest.data_digest == manifest.compute_data_digest(data)


def write_splits(
    folder: PathLike,
    data: DataLike = "atlas",
    protocol: str | None = None,
    *,
    folds: int | None = None,
    repeats: int = 1,
    cutoff: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Write the training set and the queries of each fold, without the test labels.

    Args:
        folder: A new or empty directory. It receives a subdirectory per fold, a manifest, and a README that describes
            them. A directory that contains the same splits is also accepted, and its files are not modified.
        data: The dataset, as for `load`.
        protocol: The evaluation protocol, as for `evaluate`.
        folds: The number of folds, as for `evaluate`.
        repeats: The number of repeats, as for `evaluate`.
        cutoff: The cutoff year of the time protocol, as for `evaluate`.
        seed: The random seed, as for `evaluate`.
        jobs: The number of worker processes, as for `evaluate`.

    Returns:
        A table with a row per fold: its name, protocol and repeat, and its numbers of findings, queries and microbes.

    >>> ml.write_splits("splits", "hmdad")["name"].tolist()
    ['fold-1', 'fold-2', 'fold-3', 'fold-4', 'fold-5']
    >>> pd.read_table("splits/fold-1/queries.tsv").columns.tolist()
    ['query', 'disease', 'disease_id', 'site']
    """
    data = ensure_dataset(data)
    protocol_config = ProtocolConfig.from_options(data, protocol, folds, repeats, cutoff, seed)
    splits = protocol_config.build_splits(data)
    max_rows_per_fold = len(data.network.disease_indices) + sum(data.shape)
    require_within_limit(f"training rows in {len(splits):,} folds", len(splits) * max_rows_per_fold, MAX_SPLIT_ROWS)
    named_splits = label_splits(splits)
    batch_size = 1 + len(splits) // _MAX_TASK_COUNT
    batches = [named_splits[start : start + batch_size] for start in range(0, len(named_splits), batch_size)]
    manifest_entries: list[dict[str, Any]] = []
    # A run that was interrupted while it wrote scores has left complete splits, which must not block its rerun.
    is_rerun = _has_same_splits(folder, data, protocol_config)
    with (
        create_directory_atomic(folder, is_rerun=is_rerun) as staging_directory,
        open_worker_pool(data, jobs) as map_tasks,
        track_progress("Writing splits", len(splits)) as advance_progress,
    ):
        for batch_entries in map_tasks(_write_folds, [(staging_directory, batch) for batch in batches]):
            manifest_entries += batch_entries
            advance_progress(len(batch_entries))
        (staging_directory / "README.txt").write_bytes(_README_PATH.read_bytes())
        manifest_text = manifest.format_manifest(data, protocol_config, manifest_entries)
        (staging_directory / manifest.MANIFEST_FILE_NAME).write_bytes(manifest_text.encode())
    table = pd.DataFrame(manifest_entries).drop(columns=["id", "sha256"])
    table.insert(1, "protocol", protocol_config.protocol)
    return table


def _format_score_row(query_id: str, scores: np.ndarray) -> str:
    """Return the line of a score matrix that holds `scores` for the query `query_id`."""
    # repr gives the shortest exact form of a float. It is the slow step, and most models tie many scores.
    codes, distinct_scores = pd.factorize(scores)
    cells = np.array(list(map(repr, distinct_scores.tolist())), object)[codes]
    return "\t".join([query_id, *cells.tolist()]) + "\n"


def _write_fold_scores(data: Dataset, task: tuple[Path, Model, str, Any]) -> None:
    """Write the scores for one fold of `data`. `task` is the output directory, the model, the fold name and split."""
    output_directory, model, fold_name, split = task
    fold = split.build_fold(data)
    predictions = get_fold_predictions(model, fold_name, fold)
    query_ids = manifest.build_query_ids(fold_name, fold.fold_input)
    microbe_names = fold.fold_input.network.microbes.names
    if fold.fold_input.group_sizes is None:
        # Columns of the default dtype would each be searched for text to escape.
        header_table = pd.DataFrame(np.empty((0, 1 + len(microbe_names))), columns=["query", *microbe_names])
        header = format_delimited_table(header_table, "\t")
        text_chunks: Iterable[str] = chain([header], map(_format_score_row, query_ids, predictions))
    else:
        scores, directions, confidences = predictions
        columns = {
            "query": np.repeat(query_ids, len(microbe_names)),
            "microbe": np.tile(microbe_names, len(query_ids)),
            "score": scores.ravel(),
            "direction": directions.ravel(),
            "confidence": confidences.ravel(),
        }
        text_chunks = [format_delimited_table(pd.DataFrame(columns), "\t")]
    with (output_directory / f"{fold_name}.tsv").open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(text_chunks)


def write_scores(
    folder: PathLike,
    splits: PathLike,
    model: ModelLike = DEFAULT_MODEL,
    data: DataLike | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    jobs: int | None = None,
) -> None:
    """Write a model's scores for existing splits, in the format of an external method.

    Evaluating the written files gives the same metrics as evaluating the model.

    Args:
        folder: A new or empty directory. It receives a file per fold.
        splits: A directory written by `write_splits`.
        model: The model, as for `evaluate`.
        data: The dataset, as for `evaluate`. By default, it is the one named in the manifest of `splits`.
        parameters: The model's parameters, as for `evaluate`.
        jobs: The number of worker processes, as for `evaluate`.

    >>> _ = ml.write_splits("splits", "hmdad")
    >>> ml.write_scores("walk", "splits", "prwhmda")
    >>> result = ml.evaluate(models="prwhmda", splits="splits", scores="walk")
    >>> aucs = result.summary.groupby("model")["auc_global"].first()
    >>> bool(aucs["walk"] == aucs["prwhmda"])
    True
    """
    require_type("parameters", parameters, Mapping, "{'alpha': 0.5}")
    split_manifest = manifest.Manifest.from_directory(splits)
    (scoring_model,) = build_models([model], parameters or {})
    data = split_manifest.load_data(data)
    named_splits = label_splits(split_manifest.rebuild_splits(data))
    scoring_model.validate_data(data)
    with (
        create_directory_atomic(folder) as staging_directory,
        open_worker_pool(data, limit_jobs_to_memory(data, [scoring_model], jobs, None)) as map_tasks,
        track_progress("Writing scores", len(named_splits)) as advance_progress,
    ):
        tasks = [(staging_directory, scoring_model, fold_name, split) for fold_name, split in named_splits]
        for _ in map_tasks(_write_fold_scores, tasks):
            advance_progress(1)

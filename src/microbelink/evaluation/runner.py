"""Parallel evaluation of models and score files on a sequence of splits."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evaluation.cohort_protocol import CohortFold, build_taxon_predictions
from microbelink.evaluation.fold_input import compute_link_scores, predict_changes
from microbelink.evaluation.protocols import label_splits
from microbelink.evaluation.ranks import FoldRanker, build_rank_table
from microbelink.evaluation.score_files import ScoreFiles
from microbelink.evaluation.splits import Fold
from microbelink.models.base import Model
from microbelink.utils.logs import log_warning, track_progress
from microbelink.utils.parallel import TaskMapper, resolve_job_count

ScoreSource = Model | ScoreFiles
ColumnArrays = dict[str, np.ndarray]
_TASKS_PER_MODEL = 16
_MAX_SPLITS_PER_TASK = 50
_MAX_GROUP_CELL_COUNT = 200_000
"""The total size of the folds that are held in memory together."""
_ALLOCATOR_WARMUP_BYTES = 30_000_000


def get_fold_predictions(source: ScoreSource, fold_name: str, fold: Fold | CohortFold) -> Any:
    """Return the link scores of `source` for `fold`, or its ChangePrediction if `fold` is a CohortFold.

    A model receives only the fold's input. Score files are selected by `fold_name`.
    """
    if isinstance(source, ScoreFiles):
        return source.read_scores(fold_name, fold.fold_input, fold.evaluated_mask)
    if isinstance(fold, CohortFold):
        return predict_changes(source, fold.fold_input)
    return compute_link_scores(source, fold.fold_input)


def _concatenate_columns(chunks: Sequence[ColumnArrays]) -> ColumnArrays:
    return {column: np.concatenate([chunk[column] for chunk in chunks]) for column in chunks[0]}


def _evaluate_splits(
    data: Dataset, task: tuple[Mapping[str, ScoreSource], Sequence[tuple[str, Any]]]
) -> dict[str, tuple[ColumnArrays, float]]:
    """Return the result columns and the elapsed seconds of each source in `task`, on its splits of `data`."""
    sources, labeled_splits = task
    # Once a block this large has been freed, glibc reuses each fold's memory for the next fold. Otherwise it returns
    # the pages to the kernel, and the page faults take a third of the running time.
    np.empty(_ALLOCATOR_WARMUP_BYTES, np.uint8)
    chunks: dict[str, list[ColumnArrays]] = {label: [] for label in sources}
    elapsed_seconds = dict.fromkeys(sources, 0.0)
    repeat_columns = []
    # On a small network most of the time is spent in the interpreter, which is faster if it repeats the same code.
    group_size = max(_MAX_GROUP_CELL_COUNT // max(math.prod(data.shape), len(data.tables.observations), 1), 1)
    for start in range(0, len(labeled_splits), group_size):
        fold_names, splits = zip(*labeled_splits[start : start + group_size], strict=True)
        folds = [split.build_fold(data) for split in splits]
        column_builders = [
            partial(build_taxon_predictions, fold=fold) if isinstance(fold, CohortFold) else FoldRanker(fold)
            for fold in folds
        ]
        for label, source in sources.items():
            start_time = time.perf_counter()
            group_chunks = [
                build_columns(get_fold_predictions(source, fold_name, fold))
                for build_columns, fold_name, fold in zip(column_builders, fold_names, folds, strict=True)
            ]
            chunks[label] += group_chunks
            elapsed_seconds[label] += time.perf_counter() - start_time
        row_counts = [len(columns["score"]) for columns in group_chunks]
        repeat_columns.append(np.repeat([split.repeat for split in splits], row_counts))
    repeat_column = {"repeat": np.concatenate(repeat_columns)}
    return {label: (repeat_column | _concatenate_columns(chunks[label]), elapsed_seconds[label]) for label in sources}


def compute_model_ranks(data: Dataset, model: Model, splits: Sequence[Any]) -> pd.DataFrame:
    """Return the ranks of `model` on `splits` of `data`, computed in the current process."""
    unlabeled_splits = [("", split) for split in splits]
    columns, _ = _evaluate_splits(data, ({model.name: model}, unlabeled_splits))[model.name]
    return build_rank_table(columns)


def compute_ranks(
    mapper: TaskMapper,
    sources: Mapping[str, ScoreSource],
    splits: Sequence[Any],
    description: str = "Evaluating",
    fast_labels: Collection[str] = (),
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Evaluate every source on every split.

    Args:
        mapper: The worker pool, which holds the data.
        sources: The models and score files, by label.
        splits: The splits of the data.
        description: The label of the progress bar.
        fast_labels: The sources that are fast enough to share another source's tasks, and so its training sets.

    Returns:
        The rows of all sources with their labels in the column `model`, and the elapsed seconds of each source.
    """
    label_groups = [[label] for label in sources if label not in fast_labels] or [[]]
    # The fast sources run first, because a user's model might modify the shared training set.
    label_groups[0] = [*fast_labels, *label_groups[0]]
    batch_size = min(math.ceil(len(splits) / _TASKS_PER_MODEL), _MAX_SPLITS_PER_TASK)
    labeled_splits = label_splits(splits)
    tasks = [
        ({label: sources[label] for label in labels}, labeled_splits[start : start + batch_size])
        for labels in label_groups
        for start in range(0, len(splits), batch_size)
    ]
    chunks: dict[str, list[ColumnArrays]] = {label: [] for label in sources}
    elapsed_seconds = dict.fromkeys(sources, 0.0)
    with track_progress(description, len(label_groups) * len(splits)) as advance_progress:
        for (_, task_splits), results in zip(tasks, mapper(_evaluate_splits, tasks), strict=True):
            for label, (columns, task_seconds) in results.items():
                chunks[label].append({"model": np.full(len(columns["score"]), label, object)} | columns)
                elapsed_seconds[label] += task_seconds
            advance_progress(len(task_splits))
    all_chunks = [chunk for source_chunks in chunks.values() for chunk in source_chunks]
    return build_rank_table(_concatenate_columns(all_chunks)), elapsed_seconds


def limit_jobs_to_memory(data: Dataset, models: Sequence[Model], jobs: int | None, scheduler: str | None) -> int:
    """Return `jobs`, reduced to the number of concurrent fits of `models` on `data` that memory allows.

    There is no limit with a `scheduler`, because the workers of a cluster do not use local memory.
    """
    requested_count = resolve_job_count(jobs)
    if scheduler:
        return requested_count
    max_job_count = min(model.require_memory(data) for model in models)
    if max_job_count < requested_count:
        log_warning(
            f"Running {max_job_count} jobs at a time, because there is not enough memory for {requested_count}."
        )
    return min(requested_count, max_job_count)

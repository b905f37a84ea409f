"""Checks for leakage of the held-out data into an external model or a directory of scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evaluation.cohort_protocol import COHORT_METRIC_SET
from microbelink.evaluation.fold_input import compute_link_scores
from microbelink.evaluation.kernel_leakage import compute_full_kernel_gain
from microbelink.evaluation.metrics import PAIR_METRIC_SET
from microbelink.evaluation.perturbations import permute_node_names, shuffle_links
from microbelink.evaluation.protocols import COHORT_PROTOCOL, ProtocolConfig, label_splits
from microbelink.evaluation.ranks import FoldRanker, build_rank_table
from microbelink.evaluation.runner import ScoreSource, compute_ranks, get_fold_predictions
from microbelink.evaluation.score_files import ScoreFiles
from microbelink.evaluation.splits import Fold
from microbelink.models.base import Model
from microbelink.models.baselines import Popularity, SitePopularity
from microbelink.models.published.prwhmda import PRWHMDA
from microbelink.models.published.wmghmda import WMGHMDA
from microbelink.utils.logs import log_warning, track_progress
from microbelink.utils.parallel import TaskMapper
from microbelink.utils.threads import split_row_blocks

_CheckFunction = Callable[[Dataset, Any], dict[str, float]]
_FileTask = tuple[ScoreFiles, Sequence[tuple[str, Any]], int]
"""A method's score files, the first two splits with their fold names, and the seed."""

PASSED = "passed"
PARTLY_CHECKED = "partly checked"
SUSPECT = "suspect"
UNCHECKED = "not checked"
_CHECK_COLUMNS = ["model", "check", "value", "limit", "verdict"]
LEAK_CHECK_LIMITATIONS = (
    "The leak check can detect scores that were computed from the full data, and most uses of a Gaussian or cosine "
    "kernel of the full matrix. It cannot detect a weak leak, parameters chosen on the held-out pairs, or external "
    "data that repeats them. In score files, it cannot detect a kernel in an intermediate step of a method. A check "
    "that could not run is reported as such. Passing is no proof, and a suspect result is a reason to read the code."
)
_MIN_EVALUATED_COUNT = 20
_MIN_HELD_OUT_FRACTION = 0.08
"""The minimum ratio of held-out pairs to training links for two folds' scores to be compared."""
_UNCHANGED_SCORE_TOLERANCE = 1e-9
_BLOCK_CELL_COUNT = 1_000_000
"""The number of scores that are compared at a time."""

PAIR_PERFORMANCE_CHECK = "hidden pairs like known links"
COHORT_PERFORMANCE_CHECK = "hidden cohorts foreseen"
SHUFFLE_CHECK = "hidden pairs after a shuffle"
RENAMING_CHECK = "AUC lost by renaming"
UNCHANGED_SCORES_CHECK = "scores ignore the training set"
FULL_KERNEL_CHECK = "kernel of the full data"
CHECK_THRESHOLDS = {
    PAIR_PERFORMANCE_CHECK: 0.6,
    COHORT_PERFORMANCE_CHECK: 0.25,
    SHUFFLE_CHECK: 0.6,
    RENAMING_CHECK: 0.08,
    UNCHANGED_SCORES_CHECK: 0.99,
    FULL_KERNEL_CHECK: 0.1,
}
_FAILURE_MESSAGES = {
    PAIR_PERFORMANCE_CHECK: "it scores held-out pairs nearly as high as known links",
    COHORT_PERFORMANCE_CHECK: "it predicts held-out cohorts far better than the training evidence allows",
    SHUFFLE_CHECK: "it still recovers the held-out pairs when trained on shuffled links",
    RENAMING_CHECK: "its gain depends on the names or indices of the nodes rather than on the training set",
    UNCHANGED_SCORES_CHECK: "its scores do not change when the training links change",
    FULL_KERNEL_CHECK: "its scores are explained by a similarity of the full data, held-out links included",
}


def _compute_primary_metric(ranks: pd.DataFrame) -> float:
    """Return `confirmed@10` or `auc_disease` for one model's `ranks`, or NaN if there are too few values."""
    if "named_all" in ranks:
        values = COHORT_METRIC_SET.compute_values(ranks, "all")["confirmed@10"]
    else:
        stratum = "warm" if ranks["warm"].any() else "all"
        values = PAIR_METRIC_SET.compute_values(ranks, stratum)["auc_disease"]
    return float(values.mean()) if values.count() >= _MIN_EVALUATED_COUNT else np.nan


def _compute_normalized_gain(value: float, reference_value: float) -> float:
    """Return the gain of `value` over `reference_value` as a fraction of the gain of a perfect 1."""
    return (value - reference_value) / (1 - reference_value) if reference_value < 1 else np.nan


def _build_score_table(fold: Fold, scores: np.ndarray) -> pd.DataFrame:
    """Return `scores` labeled by disease, site and microbe, with NaN for the pairs that `fold` does not evaluate."""
    fold_input = fold.fold_input
    return pd.DataFrame(
        np.where(fold.evaluated_mask, scores, np.nan),
        index=[fold_input.network.diseases.names[fold_input.disease_indices], fold_input.sites],
        columns=fold_input.network.microbes.names,
        copy=False,
    )


def _compute_unchanged_fraction(first_table: pd.DataFrame, second_table: pd.DataFrame) -> float:
    """Return the fraction of the pairs in both `first_table` and `second_table` that have equal scores."""
    first_scores, second_scores = (table.to_numpy() for table in first_table.align(second_table, "inner"))
    # A minimum or a 0 that many pairs share is unchanged in any method.
    min_score = np.fmin.reduce(first_scores, axis=None, initial=np.inf)
    informative_mask = (first_scores > min_score) & (first_scores != 0) & ~np.isnan(second_scores)
    informative_count = np.count_nonzero(informative_mask)
    if informative_count < _MIN_EVALUATED_COUNT:
        return np.nan
    unchanged_count = 0
    for rows in split_row_blocks(informative_mask.shape, _BLOCK_CELL_COUNT):
        unchanged_mask = np.isclose(first_scores[rows], second_scores[rows], rtol=_UNCHANGED_SCORE_TOLERANCE, atol=0)
        unchanged_count += int(np.count_nonzero(unchanged_mask & informative_mask[rows]))
    return float(unchanged_count / informative_count)


def _check_model(data: Dataset, task: tuple[Model, ProtocolConfig]) -> dict[str, float]:
    """Return the value of each check that refits the model in `task`.

    A fifth of `data` is held out. The model is fitted on the training set as it is, with its links shuffled, and with
    its nodes renamed.
    """
    model, protocol_config = task
    seed = protocol_config.seed
    if protocol_config.protocol in ("study", "time"):
        check_config = protocol_config._replace(folds=None, repeats=1)
    else:
        check_config = ProtocolConfig("kfold", seed=seed)
    try:
        fold = check_config.build_splits(data)[0].build_fold(data)
        shuffled_input = shuffle_links(fold, seed)
        renamed_input, column_indices = permute_node_names(fold.fold_input, seed)
        ranker = FoldRanker(fold)
        baseline_scores = [
            compute_link_scores(baseline, fold.fold_input) for baseline in (Popularity(), SitePopularity())
        ]
        shuffled_scores = compute_link_scores(model, shuffled_input)
        renamed_scores = compute_link_scores(model, renamed_input)
        original_scores = compute_link_scores(model, fold.fold_input)
    except Exception:
        # A model need not support input outside the requested protocol, and its evaluation must not be lost.
        return dict.fromkeys((SHUFFLE_CHECK, RENAMING_CHECK, UNCHANGED_SCORES_CHECK, FULL_KERNEL_CHECK), np.nan)

    def compute_auc(scores: np.ndarray) -> float:
        return _compute_primary_metric(build_rank_table(ranker(scores)).assign(repeat=0))

    best_baseline_auc = max(map(compute_auc, baseline_scores))
    return {
        SHUFFLE_CHECK: _compute_normalized_gain(compute_auc(shuffled_scores), best_baseline_auc),
        RENAMING_CHECK: compute_auc(original_scores) - compute_auc(renamed_scores[:, column_indices]),
        UNCHANGED_SCORES_CHECK: _compute_unchanged_fraction(
            _build_score_table(fold, shuffled_scores), _build_score_table(fold, original_scores)
        ),
        FULL_KERNEL_CHECK: compute_full_kernel_gain(data, fold, shuffled_input.network, shuffled_scores, seed),
    }


def _check_file_kernel(data: Dataset, task: _FileTask) -> dict[str, float]:
    """Return the value of the kernel check of the score files in `task`, on the first fold of `data`."""
    score_files, labeled_splits, seed = task
    fold_name, split = labeled_splits[0]
    fold = split.build_fold(data)
    scores = get_fold_predictions(score_files, fold_name, fold)
    return {FULL_KERNEL_CHECK: compute_full_kernel_gain(data, fold, fold.fold_input.network, scores, seed)}


def _check_file_changes(data: Dataset, task: _FileTask) -> dict[str, float]:
    """Return the fraction of equal scores in the first two folds of `data`, as files in `task` cannot be refitted."""
    score_files, labeled_splits, _ = task
    folds_by_name = {fold_name: split.build_fold(data) for fold_name, split in labeled_splits}
    first_fold = next(iter(folds_by_name.values()))
    # Folds that hold out only one pair or node are too similar for most scores to change.
    training_link_count = len(first_fold.training.network.linked_pairs[0])
    min_held_out_count = max(_MIN_EVALUATED_COUNT, _MIN_HELD_OUT_FRACTION * training_link_count)
    if len(folds_by_name) < 2 or len(first_fold.target_indices[0]) < min_held_out_count:
        return {UNCHANGED_SCORES_CHECK: np.nan}
    tables = [
        _build_score_table(fold, get_fold_predictions(score_files, fold_name, fold))
        for fold_name, fold in folds_by_name.items()
    ]
    return {UNCHANGED_SCORES_CHECK: _compute_unchanged_fraction(*tables)}


def _run_check(data: Dataset, task: tuple[_CheckFunction, Any]) -> dict[str, float]:
    """Return the result of the check function in `task`, for `data` and the argument in `task`."""
    check_function, argument = task
    return check_function(data, argument)


@dataclass
class LeakChecker:
    """The leak checks of one evaluation."""

    mapper: TaskMapper
    protocol_config: ProtocolConfig
    splits: Sequence[Any]
    ranks: pd.DataFrame
    """The ranks of every model in the evaluation."""
    baseline_labels: Sequence[str]

    def _compute_model_metric(self, label: str) -> float:
        return _compute_primary_metric(self.ranks[self.ranks["model"] == label])

    @cached_property
    def _best_baseline_metric(self) -> float:
        return max(map(self._compute_model_metric, self.baseline_labels))

    @cached_property
    def _reference_model_metric(self) -> float:
        """The primary metric of a leak-free published model on the same splits."""
        model = PRWHMDA() if self.ranks["warm"].any() else WMGHMDA()
        ranks, _ = compute_ranks(self.mapper, {"": model}, self.splits, "Evaluating a reference model")
        return _compute_primary_metric(ranks)

    def _check_performance(self, label: str) -> dict[str, float]:
        """Return the value of the check for implausibly high performance of the model `label`."""
        metric_value = self._compute_model_metric(label)
        gain = _compute_normalized_gain(metric_value, self._best_baseline_metric)
        if self.protocol_config.protocol == COHORT_PROTOCOL:
            return {COHORT_PERFORMANCE_CHECK: gain}
        if self.protocol_config.protocol == "new-microbe":
            # A microbe without training links reveals its held-out pairs to any method.
            return {PAIR_PERFORMANCE_CHECK: np.nan}
        if gain > CHECK_THRESHOLDS[PAIR_PERFORMANCE_CHECK]:
            # On a highly structured network, any leak-free method far outperforms the count baselines.
            gain = min(_compute_normalized_gain(metric_value, self._reference_model_metric), gain)
        return {PAIR_PERFORMANCE_CHECK: gain}

    def _compute_check_values(self, sources: Mapping[str, ScoreSource]) -> dict[str, dict[str, float]]:
        """Return the value of each check, by the label of each of `sources`."""
        check_values = {label: self._check_performance(label) for label in sources}
        first_two_splits = label_splits(self.splits)[:2]
        tasks: list[tuple[_CheckFunction, Any]] = []
        task_labels = []
        for label, source in sources.items():
            if isinstance(source, Model):
                tasks.append((_check_model, (source, self.protocol_config)))
                task_labels.append(label)
            elif self.protocol_config.protocol == COHORT_PROTOCOL:
                check_values[label] |= dict.fromkeys((UNCHANGED_SCORES_CHECK, FULL_KERNEL_CHECK), np.nan)
            else:
                file_task = (source, first_two_splits, self.protocol_config.seed)
                tasks += [(_check_file_changes, file_task), (_check_file_kernel, file_task)]
                task_labels += [label, label]
        with track_progress("Checking for leaks", len(tasks)) as advance_progress:
            for label, values in zip(task_labels, self.mapper(_run_check, tasks), strict=True):
                check_values[label] |= values
                advance_progress(1)
        return check_values

    def _find_failed_checks(self, label: str, values: Mapping[str, float]) -> list[str]:
        """Return the checks whose `values` indicate a leak in the model `label`."""
        # Legitimate external knowledge also fails these two checks, but alone it rarely outperforms the baselines.
        outperforms_baselines = self._compute_model_metric(label) > self._best_baseline_metric
        exempt_checks = () if outperforms_baselines else (UNCHANGED_SCORES_CHECK, RENAMING_CHECK)
        return [
            check for check, value in values.items() if value > CHECK_THRESHOLDS[check] and check not in exempt_checks
        ]

    def run_checks(self, sources: Mapping[str, ScoreSource]) -> pd.DataFrame:
        """Check each of `sources`, log a warning for each that fails, and return one row per source and check."""
        if not sources:
            return pd.DataFrame(columns=_CHECK_COLUMNS)
        rows = []
        for label, values in self._compute_check_values(sources).items():
            failed_checks = self._find_failed_checks(label, values)
            if failed_checks:
                reasons = "; ".join(_FAILURE_MESSAGES[check] for check in failed_checks)
                log_warning(f"{label} may have used the held-out data: {reasons}.")
            for check, value in values.items():
                if check in failed_checks:
                    verdict = SUSPECT
                elif np.isnan(value):
                    verdict = UNCHECKED
                else:
                    verdict = PASSED
                rows.append((label, check, value, CHECK_THRESHOLDS[check], verdict))
        return pd.DataFrame(rows, columns=_CHECK_COLUMNS)


def _combine_verdicts(verdicts: pd.Series) -> str:
    if (verdicts == SUSPECT).any():
        return SUSPECT
    return verdicts.iloc[0] if verdicts.nunique() == 1 else PARTLY_CHECKED


def summarize_leak_checks(checks: pd.DataFrame) -> dict[str, str]:
    """Return the overall verdict of each model in `checks`."""
    return {model: _combine_verdicts(verdicts) for model, verdicts in checks.groupby("model")["verdict"]}

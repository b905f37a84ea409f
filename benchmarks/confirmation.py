"""Benchmarks of the cohort protocol: all methods, the ensemble's gain, its calibration, and shuffled labels."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

import microbelink as ml
from benchmarks.grades import build_shuffled_cohorts
from benchmarks.public_cohorts import is_held_out_project
from benchmarks.reporting import format_interval, format_ratio_of_means
from benchmarks.split_half import measure_ceiling
from microbelink.evaluation.bootstrap import build_interval_table
from microbelink.evaluation.cohort_protocol import (
    COHORT_METRIC_SET,
    TOP_TAXON_COUNT,
    build_cohort_splits,
    compute_calibration_curve,
)
from microbelink.evaluation.runner import compute_ranks
from microbelink.models.ensemble.features.effect import EFFECT_CATEGORIES
from microbelink.models.ensemble.model import Ensemble
from microbelink.models.registry import PUBLISHED_MODELS
from microbelink.plotting.figures import plot_reliability_diagram, render_figure
from microbelink.utils.parallel import open_worker_pool

PUBLISHED_NAMES = [model.name for model in PUBLISHED_MODELS]
FOLD_COUNT = 20
"""The number of groups of projects that are held out in turn. A fit per project would take the 13 models hours."""


def _compute_held_out_mask(predictions):
    """Return a mask of the `predictions` for projects that were not used to select the ensemble's features."""
    return predictions["project"].map(is_held_out_project)


def _compute_predictions(data, models, splits):
    """Return a row for each of `models` and each taxon that a held-out cohort tested in `splits` of `data`."""
    with open_worker_pool(data) as task_mapper:
        predictions, _ = compute_ranks(task_mapper, models, splits)
    return _add_contrast_columns(predictions, data)


def _add_contrast_columns(predictions, data):
    """Return `predictions` with the name of each one's contrast in `data`, and whether its specimen is stool."""
    contrasts = data.tables.contrasts.take(predictions["cohort"].to_numpy())
    return predictions.assign(name=contrasts.name, is_stool=contrasts.specimen == "stool")


def _build_metric_rows(predictions):
    """Return a row of metrics for each model in `predictions`."""
    model_names = predictions["model"].unique()
    intervals = build_interval_table(predictions, model_names[:1], seed=0, metric_set=COHORT_METRIC_SET)
    values = intervals.set_index(["model", "stratum", "metric"])["value"]
    rows = []
    for model_name in model_names:
        row = {"model": model_name}
        for stratum in COHORT_METRIC_SET.strata:
            row[f"confirmed@10, {stratum}"] = f"{values[model_name, stratum, 'confirmed@10']:.3f}"
        for metric in ("direction_accuracy", "surer_half"):
            row[metric] = f"{values[model_name, 'all', metric]:.3f}"
        rows.append(row)
    return rows


def _build_comparison_row(label, predictions):
    """Return the row `label`: the ensemble's confirmed@10 in `predictions`, and its ratio to the best published one."""
    intervals = build_interval_table(predictions, PUBLISHED_NAMES, seed=0, metric_set=COHORT_METRIC_SET)
    intervals = intervals.query("metric == 'confirmed@10'")
    signed_count_rate = intervals.query("model == 'signed-count' and stratum == 'all'")["value"].item()
    intervals = intervals.query("model == 'ensemble'")
    row = {"test": label, "lists": intervals["n"].iloc[0]}
    for estimate in intervals.itertuples():
        row[estimate.stratum] = f"{estimate.value:.3f}"
        ratio = format_interval(estimate.ratio, estimate.ratio_low, estimate.ratio_high)
        row[f"over the best published, {estimate.stratum}"] = ratio
    signed_count_ratio = f"{intervals['value'].iloc[0] / signed_count_rate:.2f}" if signed_count_rate else ""
    return row | {"over the signed count, all": signed_count_ratio}


def _build_calibration_rows(predictions):
    """Return a row per stratum, with the predicted and observed confirmation rates of the top `predictions`."""
    rows = []
    for stratum in COHORT_METRIC_SET.strata:
        top_predictions = predictions[predictions[f"named_{stratum}"] > 0]
        confirmed_mask = top_predictions["sign"] * top_predictions["changed"] > 0
        rows.append(
            {
                "stratum": stratum,
                f"top {TOP_TAXON_COUNT}'s confirmation": top_predictions["score"].mean(),
                "observed": confirmed_mask.mean(),
                "ratio": format_ratio_of_means(top_predictions["score"], confirmed_mask, top_predictions["project"]),
            }
        )
    return rows


def _build_sensitivity_rows(atlas, splits, predictions):
    """Return the ensemble's gain in subsets of `predictions`, and with stricter versions of `splits` of `atlas`."""
    stool_predictions = predictions[predictions["is_stool"]]
    other_predictions = predictions[~predictions["is_stool"]]
    held_out_mask = _compute_held_out_mask(stool_predictions)
    single_cohort_mask = stool_predictions.groupby("disease")["project"].transform("nunique") == 1
    subsets = {
        "Stool": stool_predictions,
        "Stool, development half": stool_predictions[~held_out_mask],
        "Stool, the other half": stool_predictions[held_out_mask],
        "Stool, diseases with one project": stool_predictions[single_cohort_mask],
    }
    baseline_predictions = stool_predictions[stool_predictions["model"] != "ensemble"]
    for evidence_type in ("papers", "cohorts"):
        restricted_splits = [replace(split, held_out_contrast_type=evidence_type) for split in splits]
        restricted_predictions = _compute_predictions(atlas, {"ensemble": Ensemble()}, restricted_splits).query(
            "is_stool"
        )
        label = f"Stool, without the disease's {evidence_type}"
        subsets[label] = pd.concat([restricted_predictions, baseline_predictions], ignore_index=True)
    subsets["Outside stool"] = other_predictions
    subsets |= {f"Outside stool, {site}": subset for site, subset in other_predictions.groupby("site")}
    return [_build_comparison_row(label, subset) for label, subset in subsets.items()]


def build_tables(cohorts=None):
    """Yield the title and rows of each table, and write docs/images/confirmation.png.

    The tables of the ceiling and of shuffled labels are included only if `cohorts`, the public samples, are given.
    """
    atlas = ml.load()
    predictions = _add_contrast_columns(ml.evaluate(atlas, "all", "cohort", folds=FOLD_COUNT).ranks, atlas)
    splits = build_cohort_splits(atlas, FOLD_COUNT, seed=0)
    stool_predictions = predictions[predictions["is_stool"]]
    yield "Hidden stool cohorts", _build_metric_rows(stool_predictions)
    yield "The ensemble's lead", _build_sensitivity_rows(atlas, splits, predictions)

    ensemble_predictions = predictions[predictions["model"] == "ensemble"]
    yield "Calibration of confirmation", _build_calibration_rows(ensemble_predictions)
    figure = plot_reliability_diagram(compute_calibration_curve(ensemble_predictions), "Confirmation")
    Path("docs/images/confirmation.png").write_bytes(render_figure(figure, "png"))

    ablated_models = {category: Ensemble(without=category) for category in EFFECT_CATEGORIES}
    ablated_predictions = _compute_predictions(atlas, ablated_models, splits)
    ablated_predictions = pd.concat(
        [ensemble_predictions.assign(model="nothing"), ablated_predictions], ignore_index=True
    )
    development_mask = ablated_predictions["is_stool"] & ~_compute_held_out_mask(ablated_predictions)
    yield "Left out, on the development half", _build_metric_rows(ablated_predictions[development_mask])

    if cohorts:
        stool_cohorts = [cohort for cohort in cohorts if cohort.entry.specimen == "stool"]
        yield "The ceiling", measure_ceiling(stool_cohorts, stool_predictions)
        data = ml.load(["bugsigdb", "disbiome", "hmdad", build_shuffled_cohorts(cohorts, seed=0)])
        yield "Shuffled labels", _build_metric_rows(ml.evaluate(data, "ensemble", "cohort", folds=FOLD_COUNT).ranks)

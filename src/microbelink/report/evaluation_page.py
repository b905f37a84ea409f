"""The HTML report of `evaluate`."""

import pandas as pd

from microbelink.evaluation.cohort_protocol import COHORT_METRIC_SET, compute_calibration_curve
from microbelink.evaluation.harness import Evaluation
from microbelink.evaluation.leak_check import LEAK_CHECK_LIMITATIONS
from microbelink.models.registry import DEFAULT_MODEL
from microbelink.plotting.figures import plot_reliability_diagram, render_figure
from microbelink.report.evaluation_headline import format_gain, format_headline
from microbelink.report.page import CitedStatement, Figure, PlotSpec, Report, ReportSection, RowDetails
from microbelink.report.text import format_conjunction_list
from microbelink.stats.significance import NULL_AUC

_METRIC_HEADINGS = {
    "auc_disease": "AUC within disease",
    "hits@20": "Hits@20",
    "auc_global": "Global AUC",
    "aupr": "AUPR",
    "hits@10": "Hits@10",
    "hits@50": "Hits@50",
    "mrr": "MRR",
    "confirmed@10": "Confirmed of the top 10",
    "direction_accuracy": "Direction right",
    "surer_half": "In the surer half",
}
_LEAK_CHECK_HEADINGS = {
    "model": "Model",
    "check": "Check",
    "value": "Measured",
    "limit": "Suspect above",
    "verdict": "Leak check",
}


def _build_interval_details(intervals: pd.DataFrame, resampling_unit: str) -> RowDetails:
    """Return a statement per metric in `intervals`, with its confidence interval over `resampling_unit` and gain."""
    heading = f"95% intervals over {resampling_unit}s, and the paired gain over the best control"
    statements = []
    for _, row in intervals.iterrows():
        estimate = f"{row['value']:.3f} ({row['low']:.3f} to {row['high']:.3f})"
        sentence = f"{_METRIC_HEADINGS[row['metric']]}: {estimate}; {format_gain(row)}."
        statements.append(CitedStatement(heading, sentence))
    return RowDetails(statements)


def _build_all_metrics_section(evaluation: Evaluation, count_heading: str, intro: str) -> ReportSection:
    """Return the summary table of `evaluation` after `intro`, with `count_heading` as the heading of column `n`."""
    row_details = [
        _build_interval_details(intervals, evaluation.metric_set.resampling_unit)
        for _, intervals in evaluation.intervals.groupby(["model", "stratum"], sort=False)
    ]
    headings = {"model": "Model", "leak_check": "Leak check", "stratum": "Stratum", "n": count_heading}
    intro = f"{intro} Open a model for its intervals.".lstrip()
    return ReportSection("Every measure", evaluation.summary, headings | _METRIC_HEADINGS, intro, "model", row_details)


def _build_primary_metric_section(evaluation: Evaluation, metric: str, stratum: str, intro: str) -> ReportSection:
    """Return a section with `intro` that ranks and plots the models of `evaluation` by `metric` in `stratum`."""
    intervals = evaluation.intervals
    table = intervals[(intervals["metric"] == metric) & (intervals["stratum"] == stratum)]
    table = table.sort_values("value", ascending=False, kind="stable")[["model", "value", "low", "high"]]
    table["kind"] = table["model"].isin(evaluation.controls).map({True: "control", False: "model"})
    for models, suffix in ((evaluation.controls, " (control)"), (evaluation.suspect_models, " (suspected leak)")):
        table["model"] = table["model"].mask(table["model"].isin(models), table["model"] + suffix)
    metric_heading = _METRIC_HEADINGS[metric]
    caption = f"With 95% intervals over {evaluation.metric_set.resampling_unit}s."
    title = f"{metric_heading}, {stratum} stratum, by the {evaluation.provenance['protocol']} protocol"
    plot = PlotSpec(title, caption, "model", "value", "low", "high", series="kind")
    plot.axis_title = f"{metric_heading}, with 95% CI"
    if metric == "auc_disease":
        plot.reference = NULL_AUC
        plot.reference_label = "chance"
    headings = {"model": "Model", "value": metric_heading, "low": "From", "high": "To"}
    return ReportSection(f"The deciding measure, {stratum} stratum", table, headings, intro, "model", plots=[plot])


def _build_leak_check_content(evaluation: Evaluation) -> tuple[list[str], list[ReportSection]]:
    """Return the leak check's summary paragraph and section, or empty lists if `evaluation` has no external method."""
    if evaluation.leak_checks.empty:
        return [], []
    if evaluation.suspect_models:
        suspect_names = format_conjunction_list(evaluation.suspect_models)
        conclusion = f"Suspected of using the held-out data, and so not counted as best: {suspect_names}."
    else:
        conclusion = "The leak check found no evidence that an external method used the held-out data."
    section = ReportSection("Leak check", evaluation.leak_checks, _LEAK_CHECK_HEADINGS, LEAK_CHECK_LIMITATIONS, "model")
    return [conclusion], [section]


def _build_site_sections(evaluation: Evaluation) -> list[ReportSection]:
    """Return a section with `confirmed@10` at each site of `evaluation`, unless there is only one site."""
    if evaluation.ranks["site"].nunique() <= 1:
        return []
    headings = {"model": "Model", "site": "Site", "stratum": "Stratum", "n": "Lists"}
    headings |= {"value": _METRIC_HEADINGS["confirmed@10"], "low": "From", "high": "To"}
    return [ReportSection("By body site", evaluation.by_site, headings, "With 95% intervals over projects.", "model")]


def _build_cohort_protocol_report(evaluation: Evaluation) -> Report:
    leak_paragraphs, leak_sections = _build_leak_check_content(evaluation)
    paragraphs = format_headline(evaluation)
    rationale = "This is the primary metric because it measures how much of a short list a held-out cohort confirms."
    primary_sections = [
        _build_primary_metric_section(evaluation, "confirmed@10", stratum, rationale)
        for stratum in evaluation.summary["stratum"].unique()
    ]
    metrics_section = _build_all_metrics_section(
        evaluation,
        "Lists",
        "A taxon is new if no training paper reports it for the disease, and a candidate if the training cohorts do "
        "not establish it either.",
    )
    ensemble_ranks = evaluation.ranks[evaluation.ranks["model"] == DEFAULT_MODEL]
    if len(ensemble_ranks):
        figure = plot_reliability_diagram(compute_calibration_curve(ensemble_ranks), "Predicted confirmation")
        caption = "The ensemble's confirmation at each held-out cohort's size, and the observed confirmation rate."
        metrics_section.figures = [Figure("Curves", caption, render_figure(figure, "svg"))]
    sections = [*primary_sections, *_build_site_sections(evaluation), *leak_sections, metrics_section]
    title = "Evaluation by the cohort protocol"
    return Report(title, paragraphs + leak_paragraphs, [], sections, evaluation.provenance)


def build_evaluation_report(evaluation: Evaluation) -> Report:
    """Return the report of `evaluation`: the best model, the primary metric, the leak checks and all metrics."""
    if evaluation.metric_set is COHORT_METRIC_SET:
        return _build_cohort_protocol_report(evaluation)
    stratum = evaluation.headline_stratum or "all"
    leak_paragraphs, leak_sections = _build_leak_check_content(evaluation)
    rationale = (
        "This decides because a researcher ranks microbes for one disease at a time. Measures over all pairs also"
        " reward knowing which diseases are much studied. A control only counts links."
        " A pair is warm when its disease and its microbe both keep a link in training, and cold otherwise."
    )
    paragraphs = [
        *format_headline(evaluation),
        *leak_paragraphs,
        "Every built-in model saw only training findings, and rebuilt its similarities from them.",
    ]
    sections = [
        _build_primary_metric_section(evaluation, "auc_disease", stratum, rationale),
        *leak_sections,
        _build_all_metrics_section(evaluation, "Pairs", ""),
    ]
    title = f"Evaluation by the {evaluation.provenance['protocol']} protocol"
    return Report(title, paragraphs, [], sections, evaluation.provenance)

"""The figures of the WMGHMDA and PRWHMDA papers, plotted from the reproduced tables."""

from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.figure import Figure

from microbelink.evaluation.papers.cross_validation import BASELINE_MODEL
from microbelink.plotting.figures import (
    create_figure,
    draw_lines,
    draw_roc_curves,
    plot_fitness_trace,
    set_figure_title,
)

_BASELINE_LABEL = "Disease degree"
_ACRONYM_SUFFIXES = ("mda", "ilp")
_AUC_AXIS_MARGIN = 0.002
_WMGHMDA_TITLES = {
    "fig1-roc": "ROC curves of WMGHMDA and other methods on HMDAD",
    "fig2-recovered": "Held-out associations that rank in the top k, by LOOCV on HMDAD",
    "tableS1-precision-recall-f1": "Precision, recall and F1 of the top k on HMDAD",
    "fig3-new-diseases": "WMGHMDA's recall for a disease whose links are all held out, on HMDAD",
    "fig4-parameters": "WMGHMDA's AUC against each of its parameters, on HMDAD",
}


def _format_series_label(series_name: str) -> str:
    """Return the legend label of `series_name`, which is a model, a parameter set or a disease."""
    if series_name == BASELINE_MODEL:
        return _BASELINE_LABEL
    if series_name.endswith(_ACRONYM_SUFFIXES):
        return series_name.upper().replace("BIRW", "BiRW")
    return series_name.capitalize()


def _build_top_k_series(
    table: pd.DataFrame, group_column: str, y_column: str
) -> dict[str, tuple[pd.Series, pd.Series]]:
    """Return the `k` and `y_column` values of `table` for each value of `group_column`, by legend label."""
    groups = table.groupby(group_column, sort=False)
    return {_format_series_label(group_name): (rows["k"], rows[y_column]) for group_name, rows in groups}


def _plot_roc_curves(tables_by_title: Mapping[str, pd.DataFrame]) -> Figure:
    """Return a figure with a panel per table of `tables_by_title`, and in each panel a ROC curve per model."""
    figure, panels = create_figure(len(tables_by_title), height=5.6)
    for panel, (title, table) in zip(panels, tables_by_title.items(), strict=True):
        curves = {
            f"{_format_series_label(model)} (AUC {rows['auc'].iloc[0]:.4f})": rows.iloc[:, :2]
            for model, rows in table.groupby("model", sort=False)
        }
        baseline_labels = [label for label in curves if label.startswith(_BASELINE_LABEL)]
        draw_roc_curves(panel, curves, title, reference_series=baseline_labels)
    return figure


def _plot_top_k_metrics(table: pd.DataFrame, x_label: str, labels_by_column: Mapping[str, tuple[str, str]]) -> Figure:
    """Return a figure with a line per model of `table`. `labels_by_column` gives each panel's y label and title.

    `x_label` labels the x axis of every panel.
    """
    figure, panels = create_figure(len(labels_by_column), width=4.4)
    for panel, (column, (y_label, title)) in zip(panels, labels_by_column.items(), strict=True):
        draw_lines(
            panel,
            _build_top_k_series(table, "model", column),
            (x_label, y_label, title),
            show_markers=True,
            reference_series=[_BASELINE_LABEL],
            legend_location=None,
        )
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False, handlelength=3)
    return figure


def _plot_new_disease_recall(table: pd.DataFrame) -> Figure:
    """Return the recall at k of each held-out disease in `table`, with a panel per set of negatives."""
    figure, panels = create_figure(2, width=4.6)
    for letter, panel, (negatives, rows) in zip("ab", panels, table.groupby("rivals"), strict=True):
        mean_recall = rows.groupby("k")["recovered"].mean()
        series = _build_top_k_series(rows, "disease", "recovered") | {"Mean": (mean_recall.index, mean_recall)}
        labels = ("Top k microbes", "Proportion of links recovered", f"({letter}) Ranked among {negatives}")
        draw_lines(panel, series, labels, reference_series=["Mean"], legend_location="lower right")
    return figure


def _plot_parameter_sweeps(table: pd.DataFrame) -> Figure:
    """Return the AUC against the value of each parameter in `table`, with the same y range in every panel."""
    figure, panels = create_figure(3, width=3.6, height=3.4)
    for letter, symbol, panel, (parameter, rows) in zip("abc", "αβμ", panels, table.groupby("parameter"), strict=True):
        series = {parameter: (rows["value"], rows["auc"])}
        draw_lines(panel, series, (symbol, "LOOCV AUC", f"({letter}) {parameter}"), show_markers=True)
        panel.set_ylim(table["auc"].min() - _AUC_AXIS_MARGIN, table["auc"].max() + _AUC_AXIS_MARGIN)
    return figure


def _plot_untitled_wmghmda_figures(
    tables: Mapping[str, pd.DataFrame], repeat_count: int
) -> Iterator[tuple[str, Figure]]:
    """Yield the file stem and the panels of each WMGHMDA plot of `tables`, from `repeat_count` 5-fold repeats."""
    roc_tables = {
        "(a) LOOCV": tables["fig1-roc-loocv"],
        f"(b) 5-fold, {repeat_count} repeats": tables["fig1-roc-5-fold"],
    }
    yield "fig1-roc", _plot_roc_curves(roc_tables)

    recovery_labels = {
        "among all pairs": ("Associations recovered, of 450", "(a) Ranked among all unknown pairs"),
        "within the disease": ("Associations recovered, of 450", "(b) Ranked within the disease"),
    }
    yield "fig2-recovered", _plot_top_k_metrics(tables["fig2-recovered"], "Top k", recovery_labels)

    metric_labels = {
        "precision": ("Precision", "(a) Precision"),
        "recall": ("Recall", "(b) Recall"),
        "f1": ("F1", "(c) F1"),
    }
    metric_table = tables["tableS1-precision-recall-f1"]
    yield "tableS1-precision-recall-f1", _plot_top_k_metrics(metric_table, "Top k of the disease", metric_labels)

    yield "fig3-new-diseases", _plot_new_disease_recall(tables["fig3-new-diseases"])
    yield "fig4-parameters", _plot_parameter_sweeps(tables["fig4-parameters"])


def plot_wmghmda_figures(tables: Mapping[str, pd.DataFrame], repeat_count: int) -> Iterator[tuple[str, Figure]]:
    """Yield the file stem and the figure of each WMGHMDA plot of `tables`, from `repeat_count` 5-fold repeats."""
    for stem, figure in _plot_untitled_wmghmda_figures(tables, repeat_count):
        set_figure_title(figure, _WMGHMDA_TITLES[stem])
        yield stem, figure


def plot_prwhmda_figures(tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, Figure]]:
    """Yield the file stem and the figure of each PRWHMDA plot of `tables`."""
    yield "fig2-roc", _plot_roc_curves({"PRWHMDA under two parameter sets, LOOCV on HMDAD": tables["fig2-roc"]})
    swarm_title = "PRWHMDA's parameter search: best fitness so far"
    yield "fig3-swarm", plot_fitness_trace(tables["fig3-swarm"], "Pairs outside the top 10, of 450", swarm_title)
    yield "fig4-roc", _plot_roc_curves({"PRWHMDA and other methods, LOOCV on HMDAD": tables["fig4-roc"]})

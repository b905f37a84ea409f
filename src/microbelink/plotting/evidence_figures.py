"""Figures of the measured cohorts: forest plots for a pair or a microbe, and a heatmap of a disease's signature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from microbelink.data.loader import DataLike, ensure_dataset
from microbelink.evidence_synthesis.summary import EvidenceViews, query_evidence
from microbelink.plotting.figures import (
    COLORS,
    REFERENCE_LINE_STYLE,
    create_legend_marker,
    draw_legend,
    escape_mathtext,
    set_figure_title,
)
from microbelink.stats.significance import NOMINAL_ALPHA, NULL_AUC
from microbelink.utils.errors import InputError, format_count, format_list
from microbelink.utils.limits import require_within_limit

_DECREASED_COLOR = COLORS[0]
_INCREASED_COLOR = COLORS[1]
_NONSIGNIFICANT_COLOR = "#666666"
_MAX_ROWS = 200
_MIN_HEATMAP_ROWS = 6
_ROW_HEIGHT_INCHES = 0.24
_HEATMAP_COLUMN_WIDTH_INCHES = 0.3
_COLOR_SCALE_HALF_RANGE = 0.3
_DIAMOND_HALF_HEIGHT = 0.36
_EFFECT_AXIS_MARGIN = 0.03
_EFFECT_AXIS_LABEL = "AUC: probability that a case has more than a control"
_ANNOTATION_OFFSETS_POINTS = (8, 100)
_LABEL_CHARACTER_WIDTH_INCHES = 0.066
_CELL_MARKERS = {"significant": (".", "black"), "untested": ("x", "#999999")}


def _select_measured_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `summary` that have cohorts. Raise InputError unless they share one site."""
    rows = summary[summary["cohorts"] > 0]
    if rows.empty:
        raise InputError(
            f"No cohort matches the query (associations: {len(summary):,}), so there is nothing to plot. "
            "Papers give no effect sizes."
        )
    if rows["site"].nunique() > 1:
        sites = format_list(rows["site"].unique())
        raise InputError(f"The cohorts are from several sites: {sites}. Select one with `site`.")
    require_within_limit("rows in a figure (lower `top`)", len(rows), _MAX_ROWS)
    return rows


def format_cohort_labels(cohorts: pd.DataFrame) -> pd.Series:
    """Return an author-year label for each row of `cohorts`, followed by the disease subtype if it studied one."""
    surnames = cohorts["first_author"].str.replace(r" [A-Z]{1,3}$", "", regex=True)
    citations = (surnames + " " + cohorts["year"].astype("str")).fillna(cohorts["cited_as"])
    subtype_mask = cohorts["studied_as"] != cohorts["disease"]
    return citations + (" (" + cohorts["studied_as"] + ")").where(subtype_mask, "")


def _format_effect_interval(row: pd.Series) -> str:
    return f"{row['effect']:.2f} [{row['effect_low']:.2f}, {row['effect_high']:.2f}]"


def _get_effect_color(row: pd.Series) -> str:
    """Return the color of the direction of `row`, or gray if its confidence interval includes `NULL_AUC`."""
    if row["effect_low"] > NULL_AUC:
        return _INCREASED_COLOR
    if row["effect_high"] < NULL_AUC:
        return _DECREASED_COLOR
    return _NONSIGNIFICANT_COLOR


def _create_effect_legend(marker: str) -> list[Line2D]:
    """Return the legend entries of the colors of `_get_effect_color`, each drawn as `marker`, and of the null line."""
    return [
        create_legend_marker("Higher in cases", marker, _INCREASED_COLOR),
        create_legend_marker("Lower in cases", marker, _DECREASED_COLOR),
        create_legend_marker(f"95% CI includes {NULL_AUC}", marker, _NONSIGNIFICANT_COLOR),
        Line2D([], [], label=f"Chance (AUC {NULL_AUC})", **REFERENCE_LINE_STYLE),
    ]


def _create_forest_legend(rows: pd.DataFrame) -> list[Line2D]:
    """Return the legend entries of the colors and of the shapes that the forest plot of `rows` uses."""
    pooled_entry = create_legend_marker("Pooled over cohorts, with 95% CI", "D", "black")
    if rows["weight"].isna().all():
        return [*_create_effect_legend("D"), pooled_entry]
    cohort_entry = Line2D(
        [], [], label="One cohort, with 95% CI", marker="s", color="black", linewidth=1.1, markersize=5
    )
    return [*_create_effect_legend("s"), cohort_entry, pooled_entry]


def _draw_forest_row(panel: Axes, y: int, row: pd.Series) -> None:
    """Draw `row` at `y` of `panel` as a square on its confidence interval, or as a diamond for a pooled estimate."""
    low, effect, high = row[["effect_low", "effect", "effect_high"]]
    color = _get_effect_color(row)
    if np.isnan(row["weight"]):
        panel.fill([low, effect, high, effect], [y, y - _DIAMOND_HALF_HEIGHT, y, y + _DIAMOND_HALF_HEIGHT], color=color)
    else:
        panel.plot([low, high], [y, y], color=color, linewidth=1.1)
        panel.plot(effect, y, "s", color=color, markersize=3 + 5 * np.sqrt(row["weight"]))


def _draw_row_annotations(panel: Axes, y: int, texts: tuple[str, str], font_weight: str = "normal") -> None:
    """Draw `texts` with `font_weight` at `y` in the two text columns to the right of `panel`."""
    style: dict[str, Any] = {"fontsize": 8.5, "va": "center", "weight": font_weight}
    for offset, annotation in zip(_ANNOTATION_OFFSETS_POINTS, texts, strict=True):
        panel.annotate(
            annotation, (1, y), (offset, 0), xycoords=("axes fraction", "data"), textcoords="offset points", **style
        )


def plot_forest(
    rows: pd.DataFrame, title: str, row_heading: str, count_heading: str, extra_legend_entries: Sequence[Line2D] = ()
) -> Figure:
    """Return a forest plot.

    Args:
        rows: The effects and their confidence intervals, with the columns `label`, `weight` (from 0 to 1, or NaN for
            a pooled estimate) and `count` (text).
        title: The title of the figure.
        row_heading: The name of the y axis.
        count_heading: The heading of the `count` column.
        extra_legend_entries: The entries of any markers that the caller adds.
    """
    width = max(7.6, 5.8 + _LABEL_CHARACTER_WIDTH_INCHES * rows["label"].str.len().max())
    figure = Figure(figsize=(width, 2 + _ROW_HEIGHT_INCHES * len(rows)), layout="constrained")
    panel = figure.subplots()
    _draw_row_annotations(panel, -1, ("AUC [95% CI]", count_heading), font_weight="bold")
    for y, (_, row) in enumerate(rows.iterrows()):
        _draw_forest_row(panel, y, row)
        _draw_row_annotations(panel, y, (_format_effect_interval(row), row["count"]))
    max_deviation = max(NULL_AUC - rows["effect_low"].min(), rows["effect_high"].max() - NULL_AUC)
    half_range = min(max_deviation + _EFFECT_AXIS_MARGIN, NULL_AUC)
    panel.axvline(NULL_AUC, **REFERENCE_LINE_STYLE)
    panel.set(xlim=(NULL_AUC - half_range, NULL_AUC + half_range), ylim=(len(rows) - 0.4, -1.5))
    panel.set_xlabel(_EFFECT_AXIS_LABEL, fontsize=9)
    panel.set_ylabel(row_heading, fontsize=9)
    panel.set_yticks(range(len(rows)), map(escape_mathtext, rows["label"]))
    panel.tick_params(labelsize=8.5)
    panel.tick_params(axis="y", length=0)
    panel.spines[["top", "right", "left"]].set_visible(False)
    set_figure_title(figure, title)
    draw_legend(figure, [*_create_forest_legend(rows), *extra_legend_entries], column_count=3)
    return figure


def _format_site(row: pd.Series) -> str:
    return row["site"] if isinstance(row["site"], str) else "no stated site"


def _plot_pair_forest(pair: pd.Series, cohorts: pd.DataFrame) -> Figure:
    """Return a forest plot with a row for each of `cohorts`, and then the pooled estimate of the summary row `pair`."""
    cohorts = cohorts.sort_values("effect", ascending=False)
    precision = cohorts["standard_error"] ** -2
    cohort_rows = cohorts.assign(
        label=format_cohort_labels(cohorts) + (", " + cohorts["assay"]).fillna(""),
        weight=precision / precision.max(),
        count=cohorts["n_cases"].astype("str") + " / " + cohorts["n_controls"].astype("str"),
    )
    heterogeneity_text = "" if np.isnan(pair["heterogeneity"]) else f", I² = {pair['heterogeneity']:.0%}"
    pooled_row = pair[["effect", "effect_low", "effect_high"]].to_dict() | {
        "label": f"Random effects{heterogeneity_text}",
        "weight": np.nan,
        "count": format_count(pair["cohorts"], "cohort"),
    }
    rows = pd.concat([cohort_rows, pd.DataFrame([pooled_row])])
    return plot_forest(
        rows, f"{pair['microbe']} in {pair['disease']} ({_format_site(pair)})", "Cohort", "Cases / controls"
    )


def _plot_microbe_forest(rows: pd.DataFrame) -> Figure:
    """Return a forest plot of the summary `rows` of one microbe, with a pooled estimate per disease."""
    rows = rows.sort_values("effect", ascending=False)
    rows = rows.assign(label=rows["disease"], weight=np.nan, count=rows["cohorts"].astype("str"))
    title = f"{rows['microbe'].iloc[0]} ({_format_site(rows.iloc[0])}), pooled by disease"
    return plot_forest(rows, title, "Disease", "Cohorts")


def _draw_effect_heatmap(panel: Axes, effects: pd.DataFrame, p_values: pd.DataFrame) -> QuadMesh:
    """Draw the microbe-by-cohort `effects` on `panel`, and return the mesh.

    Cells with significant `p_values` and untested cells get markers.
    """
    microbe_count, cohort_count = effects.shape
    mesh = panel.pcolormesh(
        np.arange(cohort_count + 1) - 0.5,
        np.arange(microbe_count + 1) - 0.5,
        effects.to_numpy(),
        cmap="RdBu_r",
        vmin=NULL_AUC - _COLOR_SCALE_HALF_RANGE,
        vmax=NULL_AUC + _COLOR_SCALE_HALF_RANGE,
        edgecolors="white",
        linewidth=0.5,
    )
    for cell_type, cell_mask in (("significant", p_values < NOMINAL_ALPHA), ("untested", effects.isna())):
        marker, color = _CELL_MARKERS[cell_type]
        row_indices, column_indices = np.nonzero(cell_mask.to_numpy())
        panel.plot(column_indices, row_indices, marker, color=color, markersize=4, linestyle="none")
    cohort_labels = map(escape_mathtext, effects.columns.get_level_values("cohort"))
    panel.set_xticks(range(cohort_count), cohort_labels, fontsize=8, rotation=50, ha="right", rotation_mode="anchor")
    panel.set_yticks(range(microbe_count), map(escape_mathtext, effects.index), fontsize=8.5, fontstyle="italic")
    panel.set_ylim(microbe_count - 0.5, -0.5)
    panel.set_xlabel("Cohort", fontsize=9)
    panel.set_ylabel("Taxon", fontsize=9)
    return mesh


def _draw_pooled_effects(panel: Axes, rows: pd.DataFrame) -> None:
    for y, (_, row) in enumerate(rows.iterrows()):
        color = _get_effect_color(row)
        panel.plot([row["effect_low"], row["effect_high"]], [y, y], color=color, linewidth=1.1)
        panel.plot(row["effect"], y, "D", color=color, markersize=3.5)
    panel.axvline(NULL_AUC, **REFERENCE_LINE_STYLE)
    panel.set_xlabel("Pooled AUC, with 95% CI", fontsize=9)
    panel.spines[["top", "right", "left"]].set_visible(False)
    panel.tick_params(labelsize=8, left=False)


def _plot_disease_signature(rows: pd.DataFrame, cohorts: pd.DataFrame) -> Figure:
    """Return a heatmap of each microbe's effect in each of `cohorts`, next to the pooled effects in `rows`."""
    rows = rows.sort_values("effect", ascending=False)
    cohorts = cohorts.assign(cohort=format_cohort_labels(cohorts))
    cohorts = cohorts.sort_values(["assay", "studied_as", "cohort"])
    effects = cohorts.pivot_table("effect", "microbe", ["cohort", "study"], sort=False).reindex(rows["microbe"])
    p_values = cohorts.pivot_table("p_value", "microbe", ["cohort", "study"], sort=False).reindex(rows["microbe"])

    heatmap_width = _HEATMAP_COLUMN_WIDTH_INCHES * effects.shape[1] + 0.3
    height = 3.2 + _ROW_HEIGHT_INCHES * max(len(rows), _MIN_HEATMAP_ROWS)
    figure = Figure(figsize=(heatmap_width + 5.8, height), layout="constrained")
    heatmap_panel, pooled_panel = figure.subplots(1, 2, sharey=True, width_ratios=[heatmap_width, 1.8])
    mesh = _draw_effect_heatmap(heatmap_panel, effects, p_values)
    _draw_pooled_effects(pooled_panel, rows)
    colorbar = figure.colorbar(mesh, ax=pooled_panel, shrink=0.6, extend="both")
    colorbar.set_label("AUC in the cohort", fontsize=8.5)
    colorbar.ax.tick_params(labelsize=8)
    title = f"{rows['disease'].iloc[0]} ({_format_site(rows.iloc[0])}): cases against controls, by cohort"
    set_figure_title(figure, title)
    cell_entries = [
        create_legend_marker(f"P < {NOMINAL_ALPHA} in the cohort", *_CELL_MARKERS["significant"]),
        create_legend_marker("Not tested", *_CELL_MARKERS["untested"]),
    ]
    draw_legend(figure, [*cell_entries, *_create_effect_legend("D")], column_count=3)
    return figure


def plot_evidence(
    evidence: EvidenceViews, has_disease: bool, has_microbe: bool, rows: pd.DataFrame | None = None
) -> Figure:
    """Return the figure of a query's cohorts.

    Args:
        evidence: The result of the query.
        has_disease: Whether the query named a disease.
        has_microbe: Whether it named a microbe.
        rows: The rows of `evidence.summary` to plot. The default is all of them.
    """
    rows = _select_measured_rows(evidence.summary if rows is None else rows)
    if has_microbe and not has_disease:
        return _plot_microbe_forest(rows)
    cohorts = evidence.cohorts.merge(rows[["microbe", "site"]])
    if has_microbe:
        return _plot_pair_forest(rows.iloc[0], cohorts)
    return _plot_disease_signature(rows, cohorts)


def evidence_figure(
    disease: str | None = None,
    data: DataLike = "atlas",
    site: str | None = None,
    top: int | None = 20,
    *,
    microbe: str | None = None,
    rank: str | None = None,
    exact: bool = False,
) -> Figure:
    """Plot the cohort measurements that `evidence` summarizes for the same arguments.

    Args:
        disease: The disease to plot, as for `evidence`.
        data: The dataset, as for `load`.
        site: The body site. It is required if the cohorts are from several sites.
        top: The maximum number of rows, as for `evidence`.
        microbe: The microbe to plot, as for `evidence`.
        rank: The taxonomic rank, as for `evidence`.
        exact: Whether to exclude the subtypes of a disease.

    Returns:
        A Matplotlib figure: a forest plot for a pair, the signature across cohorts for a disease, and the effect in
        each disease for a microbe.

    >>> ml.evidence_figure("colorectal cancer", "cohorts", microbe="Parvimonas micra").savefig("forest.svg")
    """
    dataset = ensure_dataset(data).without_subtype_pooling(exact)
    evidence, _, _ = query_evidence(dataset, disease, microbe, site, rank, top)
    return plot_evidence(evidence, has_disease=disease is not None, has_microbe=microbe is not None)

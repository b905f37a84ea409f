"""Figures of a match: the study's effects against the published evidence, and the ordination of its subjects."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from microbelink.evidence_synthesis.grades import ESTABLISHED_GRADES
from microbelink.matching.result import Match
from microbelink.matching.study import get_signs
from microbelink.plotting.figures import (
    COLORS,
    REFERENCE_LINE_STYLE,
    Margins,
    create_fixed_figure,
    create_legend_marker,
    draw_legend,
    escape_mathtext,
    set_figure_title,
)
from microbelink.stats.significance import NULL_AUC
from microbelink.utils.errors import InputError

_MAX_LABELED_TAXA = 10
_MIN_LABEL_SPACING = 0.035  # as a fraction of the panel height
_LABEL_CHARACTER_WIDTH_INCHES = 0.062
_EFFECTS_MARGINS = Margins(left=0.85, right=1.4, bottom=1.1, top=0.6)
_ORDINATION_MARGINS = Margins(left=0.85, right=0.3, bottom=1.05, top=0.7)
_MAX_GROUP_LABEL_LENGTH = 80
_GROUP_MARKERS = "os"
# Clipping a leader line to its label, or shrinking it, is slower than drawing the label.
_LEADER_LINE_STYLE = {
    "arrowstyle": "-",
    "color": "#BBBBBB",
    "linewidth": 0.5,
    "relpos": (0, 0.5),
    "patchA": None,
    "shrinkA": 0,
    "shrinkB": 0,
}


class _EffectAxis(NamedTuple):
    """One axis of the scatter plot: a value per taxon, the axis label, and the value that means no effect."""

    effects: pd.Series
    label: str
    null_value: float


def _build_study_axis(taxa: pd.DataFrame, is_measured: bool) -> _EffectAxis:
    """Return the AUCs of `taxa` if `is_measured`, and otherwise their signed effects, or signs if none is given."""
    if is_measured:
        return _EffectAxis(taxa["effect"], "This study: AUC, cases against controls", NULL_AUC)
    signs = pd.Series(get_signs(taxa), taxa.index)
    if taxa["effect"].isna().all():
        return _EffectAxis(signs, "This study: increased (1) or decreased (-1) in cases", 0.0)
    return _EffectAxis(taxa["effect"].abs() * signs, "This study: effect, positive if higher in cases", 0.0)


def _build_evidence_axis(taxa: pd.DataFrame) -> _EffectAxis:
    """Return the pooled AUCs if at least half of `taxa` have one, and otherwise the net vote counts of the papers."""
    if 2 * taxa["pooled_effect"].count() >= len(taxa):
        return _EffectAxis(taxa["pooled_effect"], "Public cohorts: pooled AUC, cases against controls", NULL_AUC)
    net_votes = (taxa["agreeing"] - taxa["opposing"]) * get_signs(taxa)
    return _EffectAxis(net_votes, "Papers: reports of an increase minus reports of a decrease", 0.0)


def _draw_taxon_labels(panel: Axes, points: pd.DataFrame) -> None:
    """Label `points` to the right of `panel`, each as close to its y value as `_MIN_LABEL_SPACING` allows."""
    y_min, y_max = panel.get_ylim()
    label_y = -1.0
    for index, point in enumerate(points.sort_values("y").itertuples()):
        point_y = (point.y - y_min) / (y_max - y_min)
        remaining_count = len(points) - index - 1
        min_label_y = label_y + _MIN_LABEL_SPACING
        max_label_y = 1 - _MIN_LABEL_SPACING * remaining_count
        label_y = min(max(point_y, min_label_y), max_label_y)
        panel.annotate(
            escape_mathtext(point.taxon),
            (point.x, point.y),
            (1.02, label_y),
            textcoords="axes fraction",
            fontsize=7.5,
            fontstyle="italic",
            va="center",
            arrowprops=_LEADER_LINE_STYLE,
        )


def effects_figure(match: Match) -> Figure:
    """Plot a study's effects against the published evidence.

    Args:
        match: The result of `match_details` for a disease.

    Returns:
        A Matplotlib scatter plot of the taxa. The x axis has the pooled effects of the cohorts or, if fewer than half
        of the taxa have one, the vote counts of the papers.

    >>> taxa = pd.DataFrame({"microbe": ["Roseburia", "Blautia"], "log2FC": [-2.0, -1.0], "q": [0.01, 0.02]})
    >>> ml.effects_figure(ml.match_details(taxa, "atlas", "Crohn's disease", positive="cases")).savefig("effects.svg")
    """
    taxa = match.supplement[match.supplement["grade"].notna() & match.supplement["direction"].notna()]
    x_axis = _build_evidence_axis(taxa)
    y_axis = _build_study_axis(taxa, match.is_measured)
    points = taxa.assign(x=x_axis.effects, y=y_axis.effects).dropna(subset=["x", "y"])
    if points.empty:
        raise InputError(
            f"No taxon has a direction both in this study and in {match.disease_name}, so there is nothing to plot."
        )
    established_mask = points["grade"].isin(ESTABLISHED_GRADES)
    effect_products = ((points["x"] - x_axis.null_value) * (points["y"] - y_axis.null_value)).abs()
    labeled_indices = effect_products[established_mask & points["significant"]].nlargest(_MAX_LABELED_TAXA).index
    labeled_points = points.loc[labeled_indices]
    label_width = _LABEL_CHARACTER_WIDTH_INCHES * max(map(len, labeled_points["taxon"]), default=0)
    margins = _EFFECTS_MARGINS._replace(right=max(_EFFECTS_MARGINS.right, label_width + 0.2))
    figure, panel = create_fixed_figure(5, 4.2, margins)

    agreeing_mask = points["direction"] == points["evidence_direction"]
    categories = {
        "Weak or mixed evidence": (~established_mask, "#999999", "o"),
        "Established, same direction": (established_mask & agreeing_mask, COLORS[0], "o"),
        "Established, opposite direction": (established_mask & ~agreeing_mask, COLORS[1], "s"),
    }
    legend_entries = []
    for label, (category_mask, color, marker) in categories.items():
        category = points[category_mask]
        face_colors = np.where(category["significant"], color, "white")
        panel.scatter(category["x"], category["y"], 22, face_colors, marker=marker, edgecolors=color, linewidths=0.9)
        legend_entries.append(create_legend_marker(label, marker, color))
    null_line = panel.axvline(x_axis.null_value, label="No change", **REFERENCE_LINE_STYLE)
    panel.axhline(y_axis.null_value, **REFERENCE_LINE_STYLE)
    legend_entries += [
        create_legend_marker("Open: not significant in this study", "o", "black", markerfacecolor="white"),
        null_line,
    ]

    _draw_taxon_labels(panel, labeled_points)
    panel.set(xlabel=x_axis.label, ylabel=y_axis.label)
    set_figure_title(figure, f"This study's taxa against the evidence on {match.disease_name}")
    draw_legend(figure, legend_entries, column_count=3)
    return figure


def plot_ordination(match: Match) -> Figure:
    """Return a scatter plot of the first two principal coordinates of the subjects in `match`, colored by group."""
    figure, panel = create_fixed_figure(5.4, 4.2, _ORDINATION_MARGINS)
    legend_entries = []
    for index, (group, points) in enumerate(match.ordination.groupby("group")):
        label = escape_mathtext(f"{str(group)[:_MAX_GROUP_LABEL_LENGTH]} (n = {len(points):,})")
        marker = _GROUP_MARKERS[index]
        panel.scatter(points["PCo1"], points["PCo2"], 18, COLORS[index], marker=marker, alpha=0.75)
        legend_entries.append(create_legend_marker(label, marker, COLORS[index]))
    community = match.community.set_index("measure")
    permanova = community[community["statistic"] == "R2"].iloc[0]
    x_label, y_label = (f"{axis} ({community.loc[axis, 'value']:.0%} of variance)" for axis in ("PCo1", "PCo2"))
    panel.set(xlabel=x_label, ylabel=y_label)
    test_result = f"PERMANOVA R² = {permanova['value']:.3f}, P = {permanova['p_value']:.3f}"
    set_figure_title(figure, f"Principal coordinates of the subjects, by Bray-Curtis distance\n{test_result}")
    draw_legend(figure, legend_entries, column_count=1)
    return figure

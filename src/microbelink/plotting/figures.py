"""Shared Matplotlib functions and line plots, in a colorblind-safe palette."""

import io
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from microbelink.utils.errors import require_choice
from microbelink.utils.files import PathLike

# Okabe and Ito's palette. Line styles and markers keep the series distinct in grayscale print.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
FIGURE_FORMATS = ("png", "svg", "pdf")
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": "black", "linewidth": 0.7, "zorder": 0.9}
_LINE_STYLES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2)))
_MARKERS = "osD^v<>PX"
_REFERENCE_COLORS = ("#555555", "#888888", "#AAAAAA")
_DPI = 200
_TITLE_CHARACTERS_PER_INCH = 11
_CHANCE_LABEL = "Chance"
_SAVE_RC_PARAMS: Any = {"svg.fonttype": "none", "svg.hashsalt": "microbelink"}
# Without a date or a creator in the metadata, equal figures give byte-identical files.
_METADATA_BY_FORMAT = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
}


class Margins(NamedTuple):
    """The space around a panel, in inches."""

    left: float
    right: float
    bottom: float
    top: float


def escape_mathtext(text: object) -> str:
    """Return `text` with its dollar signs escaped, so that Matplotlib does not parse it as mathtext."""
    return str(text).replace("$", r"\$")


def _apply_panel_style(panel: Axes) -> None:
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(color="#E6E6E6", linewidth=0.6)
    panel.set_axisbelow(True)


def create_figure(panel_count: int = 1, width: float = 5.2, height: float = 4.2) -> tuple[Figure, list[Axes]]:
    """Return a figure and its row of `panel_count` panels, each `width` by `height` inches."""
    figure = Figure(figsize=(width * panel_count, height), layout="constrained")
    panels = list(figure.subplots(1, panel_count, squeeze=False)[0])
    for panel in panels:
        _apply_panel_style(panel)
    return figure, panels


def create_fixed_figure(width: float, height: float, margins: Margins) -> tuple[Figure, Axes]:
    """Return a figure and its one panel, which is `width` by `height` inches inside `margins`.

    It has no layout engine, whose passes take longer than the drawing itself.
    """
    figure_width = margins.left + width + margins.right
    figure_height = margins.bottom + height + margins.top
    figure = Figure(figsize=(figure_width, figure_height))
    figure.set_layout_engine("none")
    bounds = (margins.left / figure_width, margins.bottom / figure_height, width / figure_width, height / figure_height)
    panel = figure.add_axes(bounds)
    _apply_panel_style(panel)
    return figure, panel


def set_figure_title(figure: Figure, title: str) -> None:
    """Draw `title` at the top left of `figure`, wrapped to its width."""
    max_line_length = int(_TITLE_CHARACTERS_PER_INCH * figure.get_figwidth())
    lines = [textwrap.fill(line, max_line_length) for line in title.splitlines()]
    figure.suptitle(escape_mathtext("\n".join(lines)), x=0.01, ha="left", fontsize=11)


def create_legend_marker(label: str, marker: str, color: str, **style: Any) -> Line2D:
    """Return a legend entry with `label`, for a `marker` of `color` with further `style` properties."""
    return Line2D([], [], label=label, marker=marker, color=color, linestyle="none", markersize=5, **style)


def draw_legend(figure: Figure, handles: Sequence[Artist], column_count: int) -> None:
    """Draw the labeled `handles` in `column_count` columns, below the panels of `figure`."""
    figure.legend(handles=handles, loc="outside lower center", ncols=column_count, frameon=False, fontsize=8.5)


def _get_line_style(series_index: int) -> dict[str, Any]:
    return {
        "color": COLORS[series_index % len(COLORS)],
        "linestyle": _LINE_STYLES[series_index % len(_LINE_STYLES)],
        "linewidth": 1.7,
        "marker": _MARKERS[series_index % len(_MARKERS)],
    }


def _get_reference_line_style(series_index: int) -> dict[str, Any]:
    """Return a gray dotted style for the reference line at `series_index`.

    Its marker is from the end of `_MARKERS`, so that it differs from those of the other lines.
    """
    return {
        "color": _REFERENCE_COLORS[series_index % len(_REFERENCE_COLORS)],
        "linestyle": (0, (1, 1 + series_index)),
        "linewidth": 1.5,
        "marker": _MARKERS[-series_index - 1],
    }


def draw_lines(
    panel: Axes,
    series: Mapping[str, tuple[Iterable[float], Iterable[float]]],
    labels: tuple[str, str, str],
    *,
    show_markers: bool = False,
    reference_series: Sequence[str] = (),
    legend_location: str | None = "best",
) -> None:
    """Draw one line per series.

    Args:
        panel: The axes to draw on.
        series: The x and y values of each series, by name.
        labels: The x label, the y label and the title.
        show_markers: Whether to draw a marker at each point.
        reference_series: The names of the series to draw in gray.
        legend_location: A Matplotlib legend location, "below", or None for no legend.
    """
    colored_series = [series_name for series_name in series if series_name not in reference_series]
    for series_name, (x, y) in series.items():
        if series_name in reference_series:
            style = _get_reference_line_style(reference_series.index(series_name))
        else:
            style = _get_line_style(colored_series.index(series_name))
        if not show_markers:
            style["marker"] = ""
        panel.plot(list(x), list(y), label=escape_mathtext(series_name), markersize=4, **style)
    x_label, y_label, title = labels
    panel.set_xlabel(x_label)
    panel.set_ylabel(y_label)
    panel.set_title(title, loc="left", fontsize=11)
    if legend_location == "below":
        panel.legend(fontsize=9, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2)
    elif legend_location and len(series) > 1:
        panel.legend(fontsize=8.5, loc=legend_location, framealpha=0.9, edgecolor="none", handlelength=3)  # type: ignore[call-overload]


def draw_roc_curves(
    panel: Axes, curves: Mapping[str, pd.DataFrame], title: str, reference_series: Sequence[str] = ()
) -> None:
    """Draw ROC curves and the chance diagonal, with the legend below the panel.

    Args:
        panel: The axes to draw on.
        curves: A table of x and y values per curve name. The two column names become the axis labels.
        title: The title of the panel.
        reference_series: The names of the curves to draw in gray.
    """
    x_column, y_column = next(iter(curves.values())).columns
    series = {series_name: (curve[x_column], curve[y_column]) for series_name, curve in curves.items()}
    labels = (x_column.replace("_", " ").capitalize(), y_column.replace("_", " ").capitalize(), title)
    panel.plot([0, 1], [0, 1], label=_CHANCE_LABEL, **REFERENCE_LINE_STYLE)
    draw_lines(panel, series, labels, reference_series=reference_series, legend_location="below")
    panel.set_xlim(-0.01, 1.01)
    panel.set_ylim(-0.01, 1.01)


def plot_fitness_trace(trace: pd.DataFrame, fitness_label: str, title: str = "Best fitness so far") -> Figure:
    """Return a plot with `title` of the best fitness per generation of `trace`. `fitness_label` names the y axis."""
    figure, (panel,) = create_figure()
    series = {"best": (trace["generation"], trace["fitness"])}
    draw_lines(panel, series, ("Generation", fitness_label, title), show_markers=True)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_reliability_diagram(bins: pd.DataFrame, x_label: str) -> Figure:
    """Return a plot of the observed against the predicted frequency in `bins`, with `x_label` on the x axis."""
    figure, (panel,) = create_figure()
    diagonal = [0, bins.max(axis=None)]
    series = {"ensemble": (bins["predicted"], bins["observed"]), "equal": (diagonal, diagonal)}
    labels = (x_label, "Share found", "Predicted against observed")
    draw_lines(panel, series, labels, show_markers=True, reference_series=["equal"])
    return figure


def render_figure(figure: Figure, file_format: str) -> bytes:
    """Return `figure` as the content of a file in `file_format`, one of `FIGURE_FORMATS`."""
    buffer = io.BytesIO()
    with mpl.rc_context(_SAVE_RC_PARAMS):
        figure.savefig(buffer, format=file_format, dpi=_DPI, metadata=_METADATA_BY_FORMAT.get(file_format))
    return buffer.getvalue()


def get_figure_format(path: PathLike) -> str:
    """Return the file format in the suffix of `path`. Raise InputError unless it is one of `FIGURE_FORMATS`."""
    suffix = Path(path).suffix.lower().lstrip(".")
    require_choice("figure format", suffix, FIGURE_FORMATS)
    return suffix

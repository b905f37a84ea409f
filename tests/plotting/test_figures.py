"""Every figure stands alone: its file has a title, axis names, a scale, a legend and any chance line."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import microbelink as ml
from microbelink.plotting.figures import plot_reliability_diagram, render_figure
from microbelink.plotting.match_figures import plot_ordination
from microbelink.plotting.reproduction_figures import plot_prwhmda_figures, plot_wmghmda_figures

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
LONG_LABEL = "Faecalibacterium prausnitzii"


@pytest.fixture(scope="module")
def cohorts():
    return ml.load("cohorts")


@pytest.fixture(scope="module")
def match(cohorts):
    options = {"metadata": EXAMPLES / "samples.tsv", "group": "diagnosis", "case": "CD"}
    return ml.match_details(EXAMPLES / "counts.tsv", cohorts, "Crohn's disease", **options)


def list_legend_labels(figure):
    legends = [*figure.legends, *filter(None, (panel.get_legend() for panel in figure.axes))]
    return [text.get_text() for legend in legends for text in legend.get_texts()]


def list_panels(figure):
    return [panel for panel in figure.axes if panel.get_label() != "<colorbar>"]


def assert_stands_alone(figure):
    """Assert that `figure` has a title and named axes, and that its SVG has them unclipped and with single spaces."""
    panels = list_panels(figure)
    title = figure.get_suptitle() or panels[0].get_title("left")
    assert title and panels[0].get_ylabel()
    assert all(panel.get_xlabel() and len(panel.get_xticks()) > 1 for panel in panels)

    svg_root = ElementTree.fromstring(render_figure(figure, "svg"))
    svg_texts = [element.text or "" for element in svg_root.findall(".//{*}text")]
    assert title.splitlines()[0] in svg_texts and panels[0].get_xlabel() in svg_texts
    assert not [text for text in svg_texts if "  " in text]
    content_box = figure.get_tightbbox()
    assert (content_box.min >= -0.02).all() and (content_box.max <= figure.get_size_inches() + 0.02).all()


def has_vertical_line(panel, x):
    return any(list(line.get_xdata()) == [x, x] for line in panel.lines)


@pytest.mark.parametrize(
    "query",
    [{"disease": "CRC", "microbe": "Parvimonas micra"}, {"disease": "CRC", "top": 3}, {"microbe": "Parvimonas micra"}],
    ids=["pair", "disease", "microbe"],
)
def test_evidence_figure_has_chance_line_and_color_legend(cohorts, query):
    figure = ml.evidence_figure(data=cohorts, site="gut", **query)
    assert_stands_alone(figure)
    assert "(gut)" in figure.get_suptitle()
    assert has_vertical_line(list_panels(figure)[-1], 0.5)
    assert {"Higher in cases", "Lower in cases", "Chance (AUC 0.5)"} <= set(list_legend_labels(figure))


def test_validation_figure_explains_every_marker(cohorts):
    figure = ml.validation_figure(ml.validation_details({"Parvimonas": 1, "Roseburia": -1}, "CRC", cohorts))
    assert_stands_alone(figure)
    assert has_vertical_line(figure.axes[0], 0.5)
    expected_labels = {"Chance (AUC 0.5)", "Pooled over cohorts, with 95% CI", "95th percentile of random signatures"}
    assert expected_labels <= set(list_legend_labels(figure))


def test_effects_figure_names_disease_and_null_line(match):
    figure = ml.effects_figure(match)
    assert_stands_alone(figure)
    assert "Crohn Disease" in figure.get_suptitle()
    assert has_vertical_line(figure.axes[0], 0.5)
    assert {"No change", "Open: not significant in this study"} <= set(list_legend_labels(figure))


def test_effects_figure_widens_for_long_taxon_label(cohorts):
    taxa = pd.DataFrame({"microbe": [LONG_LABEL], "direction": ["decreased"]})
    figure = ml.effects_figure(ml.match_details(taxa, cohorts, "Crohn's disease", "gut"))
    assert LONG_LABEL in [text.get_text() for text in figure.findobj(Text)]
    assert_stands_alone(figure)


def test_ordination_names_groups_with_their_sizes(match):
    figure = plot_ordination(match)
    assert_stands_alone(figure)
    group_sizes = match.ordination["group"].value_counts()
    assert set(list_legend_labels(figure)) == {f"{group} (n = {size})" for group, size in group_sizes.items()}


def test_reliability_diagram_has_diagonal():
    bins = pd.DataFrame({"predicted": [0.1, 0.4], "observed": [0.2, 0.3]})
    figure = plot_reliability_diagram(bins, "Predicted confirmation")
    assert_stands_alone(figure)
    assert list_legend_labels(figure) == ["ensemble", "equal"]


def test_reproduction_figures_have_titles_and_roc_curves_have_chance_diagonal():
    rates = np.linspace(0, 1, 3)
    roc = pd.DataFrame({"false_positive_rate": rates, "true_positive_rate": rates**0.5, "model": "wmghmda", "auc": 0.7})
    value_columns = ["among all pairs", "within the disease", "precision", "recall", "f1", "recovered"]
    top_k = pd.DataFrame(
        {"model": "wmghmda", "disease": "asthma", "k": [1, 2, 3]} | dict.fromkeys(value_columns, rates)
    )
    tables = {
        **dict.fromkeys(["fig1-roc-loocv", "fig1-roc-5-fold", "fig2-roc", "fig4-roc"], roc),
        **dict.fromkeys(["fig2-recovered", "tableS1-precision-recall-f1"], top_k),
        "fig3-new-diseases": pd.concat([top_k.assign(rivals="all pairs"), top_k.assign(rivals="microbes")]),
        "fig4-parameters": pd.DataFrame({"parameter": ["alpha", "beta", "mu"], "value": 0.5, "auc": 0.9}),
        "fig3-swarm": pd.DataFrame({"generation": [1, 2, 3], "fitness": [9, 8, 8]}),
    }
    figures = [*plot_wmghmda_figures(tables, repeat_count=2), *plot_prwhmda_figures(tables)]
    assert len(figures) == 8
    for stem, figure in figures:
        assert_stands_alone(figure)
        assert ("Chance" in list_legend_labels(figure)) == stem.endswith("roc")

"""The forest plot of a signature's AUC in public cohorts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from microbelink.plotting.evidence_figures import plot_forest
from microbelink.plotting.figures import COLORS, create_legend_marker
from microbelink.utils.errors import format_count
from microbelink.validation.result import ENSEMBLE_SIGNATURE, USER_SIGNATURE, Validation

_EFFECT_COLUMNS = {"auc": "effect", "auc_low": "effect_low", "auc_high": "effect_high"}
_POOLED_LABELS = {USER_SIGNATURE: "Random effects", ENSEMBLE_SIGNATURE: "The ensemble's signature"}
_AXIS_LABEL = "AUC of the signature's score, estimated from summary statistics"
_MARKER_STYLES: dict[str, dict[str, Any]] = {
    "ensemble_auc": {
        "marker": "o",
        "color": COLORS[2],
        "fillstyle": "none",
        "label": "Ensemble, with the project hidden",
    },
    "random_auc_high": {"marker": "|", "color": "black", "label": "95th percentile of random signatures"},
}
_AXIS_MARGIN = 0.03


def validation_figure(result: Validation) -> Figure:
    """Plot the AUC of a signature in each cohort that measured any of its taxa, and the pooled AUC.

    Args:
        result: The result of `validation_details`.

    Returns:
        A Matplotlib figure. Each row also marks the ensemble's signature and the 95th percentile of random ones.

    >>> result = ml.validation_details({"Parvimonas": 1, "Roseburia": -1}, "CRC", "cohorts")
    >>> ml.validation_figure(result).savefig("forest.svg")
    """
    cohorts = result.cohorts.dropna(subset="auc")
    subtypes = (" (" + cohorts["disease"] + ")").where(cohorts["disease"] != result.disease, "")
    specimens = (", " + cohorts["specimen"]).fillna("") if cohorts["specimen"].nunique() > 1 else ""
    subject_counts = (cohorts["n_cases"] + cohorts["n_controls"]).astype(float)
    cohort_rows = cohorts.assign(
        label=cohorts["label"] + subtypes + (", " + cohorts["assay"]).fillna("") + specimens,
        weight=subject_counts / subject_counts.max(),
        count=cohorts["n_cases"].astype("str") + " / " + cohorts["n_controls"].astype("str"),
    )
    pooled = result.pooled
    heterogeneity_labels = pooled["heterogeneity"].map(lambda value: "" if np.isnan(value) else f", I² = {value:.0%}")
    pooled_rows = pooled.assign(
        label=pooled["signature"].map(_POOLED_LABELS) + heterogeneity_labels,
        weight=np.nan,
        count=[format_count(cohort_count, "cohort") for cohort_count in pooled["cohorts"]],
    )
    rows = pd.concat([cohort_rows, pooled_rows]).rename(columns=_EFFECT_COLUMNS)
    signature_name = result.provenance["query"]["signature"]
    title = f"Validation of {signature_name} in {result.disease} ({result.site or 'no stated site'})"
    marker_styles = {column: style for column, style in _MARKER_STYLES.items() if cohorts[column].notna().any()}
    legend_entries = [create_legend_marker(**style) for style in marker_styles.values()]
    figure = plot_forest(rows, title, "Cohort", "Cases / controls", legend_entries)

    (panel,) = figure.axes
    for column, style in marker_styles.items():
        panel.plot(cohorts[column], range(len(cohorts)), linestyle="none", markersize=5, **style)
    plotted_values = rows[["effect_low", "effect_high", *_MARKER_STYLES]].assign(reference=0.5).to_numpy(float)
    panel.set_xlim(np.nanmin(plotted_values) - _AXIS_MARGIN, min(np.nanmax(plotted_values) + _AXIS_MARGIN, 1.005))
    panel.set_xlabel(_AXIS_LABEL, fontsize=9)
    return figure

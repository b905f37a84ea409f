"""The conclusion of `evaluate`, which opens both its text output and its report."""

import pandas as pd

from microbelink.evaluation.cohort_protocol import COHORT_METRIC_SET
from microbelink.evaluation.harness import Evaluation

_TAXA_BY_COHORT_STRATUM = {"all": "all tested taxa", "new": "new taxa", "candidate": "candidates"}
_UNLINKED_NODE_CAVEAT = "a model can gain just by favouring the nodes that have no training link"


def format_gain_interval(row: pd.Series) -> str:
    """Return the gain in `row`, a row of `Evaluation.intervals`, with its confidence interval."""
    return f"{row['gain']:+z.3f} ({row['gain_low']:+z.3f} to {row['gain_high']:+z.3f})"


def format_gain(row: pd.Series) -> str:
    """Return the gain in `row`, a row of `Evaluation.intervals`, with its interval and its reference model."""
    return f"{format_gain_interval(row)} against {row['against']}"


def _select_best_row(evaluation: Evaluation, stratum: str, metric: str) -> pd.Series | None:
    """Return the interval of the best model of `evaluation` by `metric` in `stratum`, or None if there is none.

    Controls, added published methods and models with a suspected leak are ignored.
    """
    intervals = evaluation.intervals
    excluded_mask = intervals["model"].isin(
        [*evaluation.controls, *evaluation.added_references, *evaluation.suspect_models]
    )
    rows = intervals[(intervals["stratum"] == stratum) & (intervals["metric"] == metric) & ~excluded_mask]
    rows = rows.dropna(subset="value")
    return rows.loc[rows["value"].idxmax()] if len(rows) else None


def _describe_control_gain(row: pd.Series) -> str:
    """Return a sentence that compares the model in `row` with the best control."""
    if row["gain_low"] > 0:
        comparison = "better than"
    elif row["gain_high"] < 0:
        comparison = "worse than"
    else:
        comparison = "not clearly different from"
    return f"That is {comparison} the best control: {format_gain(row)}."


def _describe_reference_gains(evaluation: Evaluation, row: pd.Series) -> list[str]:
    """Return a sentence with the gains of the model in `row` over the published methods, if `evaluation` has any."""
    key_columns = ["model", "stratum", "metric"]
    gains = evaluation.reference_gains
    reference_texts = [format_gain(gain) for _, gain in gains.iterrows() if gain[key_columns].equals(row[key_columns])]
    return [f"The gain of {row['model']} is {', and '.join(reference_texts)}."] if reference_texts else []


def _describe_control_leads(evaluation: Evaluation, row: pd.Series) -> list[str]:
    """Return a sentence for each control of `evaluation` that has a higher hits@k than the model in `row`."""
    intervals = evaluation.intervals
    rows = intervals[(intervals["model"] == row["model"]) & (intervals["stratum"] == row["stratum"])]
    trailing_rows = rows[rows["metric"].str.startswith("hits@") & (rows["gain"] < 0)]
    sentences = []
    for control, control_rows in trailing_rows.groupby("against", sort=False):
        comparisons = [
            f"{lead.metric} ({lead.value - lead.gain:.3f} against {lead.value:.3f}"
            f"{'' if lead.gain_high < 0 else ', not significant'})"
            for lead in control_rows.itertuples()
        ]
        sentences.append(f"The control {control} leads on {' and '.join(comparisons)}.")
    return sentences


def _format_cohort_headline(evaluation: Evaluation) -> list[str]:
    paragraphs = []
    for stratum, taxa in _TAXA_BY_COHORT_STRATUM.items():
        row = _select_best_row(evaluation, stratum, "confirmed@10")
        if row is not None:
            result = (
                f"Among {taxa}, {row['model']} is the best requested model: held-out cohorts confirm "
                f"{row['value']:.1%} of its top 10."
            )
            sentences = [result, _describe_control_gain(row), *_describe_reference_gains(evaluation, row)]
            paragraphs.append(" ".join(sentences))
    return paragraphs


def format_headline(evaluation: Evaluation) -> list[str]:
    """Return the paragraphs that compare the best model of `evaluation` with the controls and published methods."""
    if evaluation.metric_set is COHORT_METRIC_SET:
        return _format_cohort_headline(evaluation)
    stratum = evaluation.headline_stratum
    if stratum is None:
        return [f"No model is named best: every held-out pair is cold, so {_UNLINKED_NODE_CAVEAT}."]
    row = _select_best_row(evaluation, stratum, "auc_disease")
    if row is None:
        return ["There is no model to compare with the controls."]
    scope_text = " of the requested models" if evaluation.added_references or row["gain"] < 0 else ""
    result = (
        f"On the {row['n']:,} held-out pairs of the {stratum} stratum, {row['model']} ranks best{scope_text} within a "
        f"disease, with an AUC of {row['value']:.3f}."
    )
    sentences = [result, _describe_control_gain(row), *_describe_control_leads(evaluation, row)]
    paragraphs = [" ".join(sentences), *_describe_reference_gains(evaluation, row)]
    if evaluation.provenance["protocol"] not in ("study", "time") and not evaluation.ranks["warm"].all():
        paragraphs.append(f"Do not compare models in the strata all and cold, where {_UNLINKED_NODE_CAVEAT}.")
    return paragraphs

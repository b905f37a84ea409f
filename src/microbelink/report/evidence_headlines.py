"""The conclusions that open the reports of `evidence` and `compare`."""

import pandas as pd

from microbelink.evidence_synthesis.comparison import OPPOSITE, SHARED, UNCHANGED
from microbelink.evidence_synthesis.contaminants import get_contaminant_mask
from microbelink.evidence_synthesis.grades import ESTABLISHED_GRADES
from microbelink.io.values import DECREASED, INCREASED
from microbelink.report.text import format_conjunction_list

_MAX_NAMES_IN_CONCLUSION = 5
_MAX_NAMES_PER_RELATION = 3


def _format_labels(rows: pd.DataFrame, label_column: str, direction_column: str | None) -> tuple[list[str], str]:
    """Label some rows of evidence with their direction, any contaminant mark and, unless all share it, their site.

    Args:
        rows: The rows to label.
        label_column: The column of names.
        direction_column: The column of directions, or None to omit them.

    Returns:
        The labels, and a phrase such as " at the gut site" if all rows have that site, or else "".
    """
    sites = rows["site"].fillna("no stated site")
    has_common_site = sites.nunique() == 1
    qualifiers = [] if direction_column is None else [rows[direction_column]]
    if not has_common_site:
        qualifiers.append(sites)
    qualifiers.append(get_contaminant_mask(rows).map({True: "a likely contaminant"}))
    labels = []
    for name, *cells in zip(rows[label_column], *qualifiers, strict=True):
        texts = [cell for cell in cells if isinstance(cell, str)]
        labels.append(f"{name} ({', '.join(texts)})" if texts else name)
    is_site_named = has_common_site and rows["site"].notna().all()
    return labels, f" at the {sites.iloc[0]} site" if is_site_named else ""


def format_evidence_headline(summary: pd.DataFrame, label_column: str) -> str:
    """Return a sentence that lists the first established rows of `summary` by their `label_column`, with the sites."""
    rows = summary[summary["grade"].isin(ESTABLISHED_GRADES)].head(_MAX_NAMES_IN_CONCLUSION)
    if rows.empty:
        return "No change is established here: none has two studies that agree, with few against."
    labels, site_phrase = _format_labels(rows, label_column, "direction")
    preposition = "in" if label_column == "disease" else "for"
    return f"The evidence{site_phrase} is firmest {preposition} {format_conjunction_list(labels)}."


def _describe_taxa(heading: str, rows: pd.DataFrame, direction_column: str | None = None) -> list[str]:
    """Return a sentence with `heading` and the first microbes of `rows`, or none if `rows` is empty.

    Each microbe is followed by its value of `direction_column`, if that is given.
    """
    if rows.empty:
        return []
    labels, site_phrase = _format_labels(rows.head(_MAX_NAMES_PER_RELATION), "microbe", direction_column)
    if len(rows) > len(labels):
        site_phrase += f", and {len(rows) - len(labels):,} more"
    return [f"{heading}: {format_conjunction_list(labels)}{site_phrase}."]


def format_comparison_headline(comparison: pd.DataFrame, name_a: str, name_b: str) -> list[str]:
    """Return paragraphs on the `comparison` of the diseases `name_a` and `name_b`, the clearest differences first."""
    opposite_sentences = []
    opposite_rows = comparison[comparison["relation"] == OPPOSITE]
    for direction, other_direction in ((INCREASED, DECREASED), (DECREASED, INCREASED)):
        heading = f"{direction.capitalize()} in {name_a} but {other_direction} in {name_b}"
        opposite_sentences += _describe_taxa(heading, opposite_rows[opposite_rows["direction_a"] == direction])

    unchanged_sentences = []
    unsettled_sentences = []
    for direction_column, disease, other_disease in (("direction_a", name_a, name_b), ("direction_b", name_b, name_a)):
        rows = comparison[comparison["established_in"] == disease]
        heading = f"Changed in {disease} but not in {other_disease}"
        unchanged_sentences += _describe_taxa(heading, rows[rows["relation"] == UNCHANGED], direction_column)
        heading = f"Established in {disease}, with too little evidence in the other"
        unsettled_sentences += _describe_taxa(heading, rows, direction_column)

    paragraphs = [" ".join(sentences) for sentences in (opposite_sentences, unchanged_sentences) if sentences]
    if not paragraphs:
        paragraphs = [" ".join(["No difference is established.", *unsettled_sentences])]
    shared_rows = comparison[comparison["relation"] == SHARED]
    shared_sentences = _describe_taxa("Changed in the same direction in both", shared_rows, "direction_a")
    return paragraphs + (shared_sentences or ["No change is established in the same direction in both."])

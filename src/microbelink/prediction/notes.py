"""The text of the notes on a query: its new nodes, its site filter and its selected rows."""

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.disease_hierarchy import find_subtype_rows
from microbelink.evidence_synthesis.sites import SiteCoverage
from microbelink.prediction.generic_rankings import GENERIC_RANKING_HINT
from microbelink.prediction.genus_groups import GROUPED_COLUMN, MAX_ROWS_PER_GENUS, WINDOW_ROW_COUNT
from microbelink.similarity.priors import compute_disease_prior
from microbelink.utils.errors import format_count

_MAX_SIMILAR_DISEASES_SHOWN = 5


def format_new_disease_note(data: Dataset, row: int) -> str:
    """Return a note that disease `row` has no link in `data`, with the similar diseases that inform its ranking."""
    names = data.diseases.names
    disease_name = names[row]
    if find_subtype_rows(data, row):
        return f"{disease_name} has no direct association in this data, so this model scores it from similar diseases."
    similarity = compute_disease_prior(data.diseases)[row] * SiteCoverage(data).studied_mask
    top_rows = np.argsort(-similarity, kind="stable")[:_MAX_SIMILAR_DISEASES_SHOWN]
    neighbors = "; ".join(f"{names[index]} ({similarity[index]:.2f})" for index in top_rows if similarity[index] > 0)
    if not neighbors:
        return (
            f"{disease_name} is new: this data has no association for it, and no related disease to borrow from. "
            "The ranking reflects what is reported for diseases in general."
        )
    return (
        f"{disease_name} is new: this data has no association for it. "
        f"It is scored from the most similar diseases: {neighbors}."
    )


def format_new_microbe_note(microbe_name: str) -> str:
    """Return a note that `microbe_name` has no link in the data."""
    return (
        f"{microbe_name} is new: this data has no association for it. "
        "It is scored from its relatives or its genes, where they are known."
    )


def format_site_filter_note(model_name: str, site: str, ranks_diseases: bool) -> str:
    """Return a note that `site` only filters the candidates of `model_name`, which are diseases if `ranks_diseases`."""
    candidates = "diseases studied" if ranks_diseases else "microbes reported"
    return f"{model_name} does not use body sites, so the ranking is limited to {candidates} at the {site} site."


def format_selection_notes(table: pd.DataFrame, generic_statements: dict[str, str]) -> list[str]:
    """Return the notes on the ranked `table`: its grouped rows, its diseases in `generic_statements`, or no rows."""
    notes = []
    if table.loc[~table["disease"].isin(generic_statements), GROUPED_COLUMN].notna().any():
        notes.append(
            f"A genus has at most {MAX_ROWS_PER_GENUS} of any {WINDOW_ROW_COUNT} rows, and its other candidates are "
            "grouped under them. Use `top=0` for one row each."
        )
    if generic_statements and table["disease"].nunique() > 1:
        notes.append(
            f"For {format_count(len(generic_statements), 'disease')}, this data can list only the taxa that are "
            f"common at the site. Text output omits their rows. {GENERIC_RANKING_HINT}"
        )
    else:
        notes += generic_statements.values()
    if table.empty:
        notes.append("No candidate is left: every pair asked for is already known.")
    return notes

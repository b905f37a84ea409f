"""The `site`, `confounders` and `likely_contaminant` columns of a ranked table."""

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.confounders import find_confounders
from microbelink.evidence_synthesis.contaminants import format_contaminant_notes, mark_contaminants
from microbelink.evidence_synthesis.stool import EXPOSURE_SITE, compute_non_stool_disease_mask
from microbelink.models.base import Scorer
from microbelink.prediction.dispatch import get_primary_sites


def add_caveats(
    scorer: Scorer, table: pd.DataFrame, site: str | None, is_stool: bool = True
) -> tuple[pd.DataFrame, list[str]]:
    """Add each ranked row's site, the confounders of its expected direction, and its mark as a likely contaminant.

    Args:
        scorer: The fitted model. One that predicts no direction has no confounders.
        table: The pairs that `scorer` ranked.
        site: The site group of the query, if any.
        is_stool: False if the query names a specimen other than stool, such as a biopsy.

    Returns:
        The table with the three columns, and the notes on them.
    """
    row_by_name = {name: row for row, name in enumerate(scorer.data.diseases.names)}
    rows = table["disease"].map(row_by_name).to_numpy(int)
    return add_caveats_at_sites(scorer.data, table, rows, get_primary_sites(scorer, rows, site), is_stool)


def add_caveats_at_sites(
    data: Dataset, table: pd.DataFrame, rows: np.ndarray, sites: np.ndarray, is_stool: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return `add_caveats` of `table` and `is_stool`, for pairs of the diseases of `data` in `rows`, at `sites`."""
    directions = table.get("expected_direction", pd.Series("", table.index))
    stool_mask = (sites == EXPOSURE_SITE) & is_stool & ~compute_non_stool_disease_mask(data)[rows]
    confounders = find_confounders(data, data.disease_table_indices[rows], table["taxid"], directions, stool_mask)
    site_column = pd.array([name or None for name in sites], dtype="str")
    table = mark_contaminants(table.assign(site=site_column, confounders=confounders.values), data)
    return table, [*confounders.notes, *format_contaminant_notes(table)]

"""The column `likely_contaminant` of the tables that show evidence grades."""

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.download_policy import select_download_policy
from microbelink.datasets.contaminants import load_contaminants
from microbelink.ontology.taxonomy import RANKS
from microbelink.utils.errors import InputError, format_list

CONTAMINANT_COLUMN = "likely_contaminant"
UNAVAILABLE_NOTE = (
    "The taxon sets are not downloaded, so likely contaminants are not marked and reports omit the enrichment. "
    "'microbelink data fetch' downloads them."
)


def _find_lineages(taxids: pd.Series, data: Dataset) -> np.ndarray:
    """Return the ranked lineage of each of `taxids`, with zeros for a missing taxid.

    The taxonomy is loaded only for a taxid that is not a microbe of `data`.
    """
    microbes = data.tables.microbes
    unique_taxids, inverse_indices = np.unique(taxids.to_numpy(int, na_value=0), return_inverse=True)
    lineages = np.zeros((len(unique_taxids), len(RANKS)), int)
    for index, taxid in enumerate(unique_taxids.tolist()):
        microbe_index = microbes.find_index_by_id(str(taxid))
        if microbe_index is not None:
            lineages[index] = microbes.lineages[microbe_index]
        elif taxid:
            taxonomy = data.name_resolver.taxon_resolver.taxonomy
            lineages[index] = taxonomy.get_ranked_lineage(taxonomy.get_current_taxid(taxid) or 0)
    return lineages[inverse_indices]


def mark_contaminants(table: pd.DataFrame, data: Dataset, default_site: str | None = None) -> pd.DataFrame:
    """Return `table` with the boolean column `likely_contaminant`, which is empty if its sources are unavailable.

    Args:
        table: Rows with a `taxid` and a `site`.
        data: The Dataset that the rows were derived from.
        default_site: The site of the rows that have none.
    """
    try:
        contaminants = load_contaminants(select_download_policy(data))
    except InputError:
        return table.assign(**{CONTAMINANT_COLUMN: pd.array([None] * len(table), "boolean")})
    lineages = _find_lineages(table["taxid"], data)
    sites = table["site"].to_numpy(object, na_value=default_site or "")
    contaminant_mask = np.zeros(len(table), bool)
    site_codes, distinct_sites = pd.factorize(sites)
    for site_code, site in enumerate(distinct_sites):
        site_mask = site_codes == site_code
        contaminant_mask[site_mask] = contaminants.compute_mask(lineages[site_mask], site)
    return table.assign(**{CONTAMINANT_COLUMN: pd.array(contaminant_mask, "boolean")})


def get_contaminant_mask(table: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows of `table` that `mark_contaminants` marked."""
    return table[CONTAMINANT_COLUMN].fillna(False).astype(bool)


def describe_contaminants(table: pd.DataFrame) -> pd.Series:
    """Return "likely contaminant" for each marked row of `table`, and a missing value for every other row."""
    return pd.Series("likely contaminant", table.index, dtype="str").where(get_contaminant_mask(table))


def format_contaminant_notes(table: pd.DataFrame) -> list[str]:
    """Return a note that names the marked rows of `table`, or that the marks are unavailable. The list may be empty."""
    if table[CONTAMINANT_COLUMN].isna().any():
        return [UNAVAILABLE_NOTE]
    names = table["microbe"][get_contaminant_mask(table)].unique()
    if not len(names):
        return []
    return [
        f"Likely contaminants: {format_list(names)}. Their genera occur in laboratory reagents and are not known "
        "residents of the site, so studies can agree on them without a change in the subjects."
    ]

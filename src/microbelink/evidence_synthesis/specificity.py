"""The specificity of a change: whether it is particular to one disease or common to diseases in general."""

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.evidence_synthesis.study_results import (
    AssociationObservations,
    compute_evidence_mask,
    compute_study_votes,
)

_PRIOR_STUDY_COUNT = 5


def _compute_change_rates(
    data: Dataset, associations: pd.DataFrame, site: str, sign: int
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the proportion of the studies at `site` that find a change of `sign`, for each of `associations`.

    The studies are those of `data`.

    Returns:
        The rate in the association's disease with its subtypes, and the rate in all other diseases. The second is
        NaN if no other disease has an eligible study.
    """
    tables = data.tables
    contrasts = tables.contrasts
    observations = tables.observations
    site_mask = (contrasts.site == site) | (contrasts.site == "")
    observation_indices = np.flatnonzero(compute_evidence_mask(data) & site_mask[observations.contrast])
    contrast_indices = observations.contrast[observation_indices]
    disease_indices = contrasts.disease[contrast_indices]
    study_indices = contrasts.study[contrast_indices]
    query_diseases, query_rows = np.unique(associations["disease"], return_inverse=True)
    subtype_matrix = build_subtype_matrix(data, tables.diseases)[query_diseases]

    def count_studies(keys: np.ndarray, votes: np.ndarray, query_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Count the studies that vote for each association's key, in its disease and in the other diseases.

        Args:
            keys: The key of each observation.
            votes: 1 for each observation that counts, and otherwise 0.
            query_keys: The key of each association.

        Returns:
            Two arrays with one count per association: the studies of its disease, and those of the other diseases.
        """
        distinct_keys, query_columns = np.unique(query_keys, return_inverse=True)
        key_mask = np.isin(keys, distinct_keys)
        shape = (len(tables.diseases), len(distinct_keys))
        columns = distinct_keys.searchsorted(keys[key_mask])
        cell_indices = np.ravel_multi_index((disease_indices[key_mask], columns), shape)
        study_votes = compute_study_votes(cell_indices, study_indices[key_mask], votes[key_mask])
        counts = sparse.csr_array((study_votes.signs, np.unravel_index(study_votes.group_indices, shape)), shape)
        same_disease_counts = (subtype_matrix @ counts).sorted_indices()[query_rows, query_columns]
        return same_disease_counts, counts.sum(axis=0)[query_columns] - same_disease_counts

    observed_microbes = observations.microbe[observation_indices]
    query_microbes = associations["microbe"].to_numpy()
    change_votes = (data.findings.observation_votes[observation_indices] == sign).astype(int)
    same_change_counts, other_change_counts = count_studies(observed_microbes, change_votes, query_microbes)
    # A study that names no species could not have reported one, so it is not in the denominator of a species.
    is_species = (tables.microbes.ranks == "species").astype(int)
    same_study_counts, other_study_counts = count_studies(
        is_species[observed_microbes], np.ones(len(observation_indices), int), is_species[query_microbes]
    )
    same_disease_rates = same_change_counts / (same_study_counts + _PRIOR_STUDY_COUNT)
    other_disease_rates = other_change_counts / (other_study_counts + _PRIOR_STUDY_COUNT)
    return same_disease_rates, np.where(other_study_counts != 0, other_disease_rates, np.nan)


def compute_specificity(data: Dataset, selection: AssociationObservations, consensus_signs: np.ndarray) -> np.ndarray:
    """Return the specificity of each association in `selection`, for the direction in `consensus_signs`.

    It is 1 if no study of another disease finds the change, and 0 if such studies find it at least as often. It is NaN
    if the association has no direction or `data` has no such study.
    """
    specificity = np.full(len(consensus_signs), np.nan)
    directed_associations = selection.associations.assign(sign=consensus_signs)[consensus_signs != 0]
    for (site, sign), associations in directed_associations.groupby(["site", "sign"]):
        same_disease_rates, other_disease_rates = _compute_change_rates(data, associations, site, sign)
        rate_ratios = other_disease_rates / np.where(same_disease_rates > 0, same_disease_rates, np.nan)
        specificity[associations.index] = np.clip(1 - rate_ratios, 0, 1)
    return specificity

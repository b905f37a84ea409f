"""The exposures that are common in a disease, and are associated with a taxon in the same direction as the disease."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.download_policy import select_download_policy
from microbelink.datasets.dutch_microbiome import load_dmp_effects
from microbelink.datasets.exposures import (
    DMP_SOURCE,
    load_bundled_effects,
    load_disease_exposures,
    load_exposure_catalog,
)
from microbelink.evidence_synthesis.exposures import compute_significant_signs, get_exposure_label
from microbelink.ontology.subtypes import compute_broader_term_distances
from microbelink.utils.errors import InputError

CONFOUNDER_SEPARATOR = "; "
UNAVAILABLE_NOTE = (
    "Confounders are not shown, because the Dutch Microbiome Project's table of drugs and diet (16 MB) is not in the "
    "cache. 'microbelink data fetch' downloads it."
)
_SIGN_BY_DIRECTION = {"increased": 1, "decreased": -1}


class ConfounderColumn(NamedTuple):
    """The `confounders` of each row of a table, and a note if they could not be determined."""

    values: pd.api.extensions.ExtensionArray
    notes: list[str]


def get_common_exposures(data: Dataset, disease_table_index: int) -> dict[str, int]:
    """Return the sign of each exposure that is common in the disease `disease_table_index` of `data`.

    A disease inherits the exposures of its broader terms. If they disagree, the nearest term takes precedence.
    """
    diseases = data.tables.diseases
    distances = compute_broader_term_distances(
        diseases.names[disease_table_index],
        diseases.ids[disease_table_index],
        bool(diseases.narrower_mask[disease_table_index]),
    )
    signs: dict[str, int] = {}
    for term in sorted(distances, key=distances.__getitem__, reverse=True):
        signs |= load_disease_exposures().get(term, {})
    return signs


def load_available_effects(data: Dataset) -> pd.DataFrame | None:
    """Return the effects of all exposures, or None if the DMP table is unavailable.

    That table is downloaded only if `data` itself has a downloaded source, so bundled and user data stay offline.
    """
    try:
        dmp_effects = load_dmp_effects(select_download_policy(data))
    except InputError:
        return None
    return pd.concat([dmp_effects, load_bundled_effects()], ignore_index=True)


def _index_associations(effects: pd.DataFrame) -> dict[int, list[tuple[str, int]]]:
    """Return the exposure and sign of the significant `effects` of each taxid, in ascending order of P value."""
    effects = effects.assign(sign=compute_significant_signs(effects))
    significant_effects = effects[effects["sign"] != 0].sort_values("p_value", kind="stable")
    associations = defaultdict(list)
    for taxid, exposure, sign in significant_effects[["taxid", "exposure", "sign"]].to_numpy().tolist():
        associations[taxid].append((exposure, sign))
    return associations


def find_confounders(
    data: Dataset, disease_table_indices: np.ndarray, taxids: pd.Series, directions: pd.Series, stool_mask: np.ndarray
) -> ConfounderColumn:
    """Return the exposures that are common in each row's disease, and would change its taxon in its direction.

    Args:
        data: The Dataset.
        disease_table_indices: The disease of each row, as an index of `data.tables.diseases`.
        taxids: The taxid of each row, which may be missing.
        directions: The direction of each row. Only "increased" and "decreased" can have a confounder.
        stool_mask: Whether each row is about stool, the only specimen in which the exposures were measured.

    Returns:
        The labels of each row's exposures, joined in ascending order of P value, or a missing value for none.
    """
    signs = directions.map(_SIGN_BY_DIRECTION).to_numpy(float, na_value=0)
    taxid_values = taxids.to_numpy(int, na_value=0)
    row_indices = np.flatnonzero(stool_mask & (signs != 0) & (taxid_values > 0))
    common_exposures = {index: get_common_exposures(data, index) for index in set(disease_table_indices[row_indices])}
    labels = {
        (exposure, sign): get_exposure_label(exposure, sign)
        for exposure_signs in common_exposures.values()
        for exposure, sign in exposure_signs.items()
    }
    values = np.full(len(signs), None, object)
    if not labels:
        return ConfounderColumn(pd.array(values, dtype="str"), [])
    sources = load_exposure_catalog()["source"]
    requires_dmp = any(sources[exposure] == DMP_SOURCE for exposure, _ in labels)
    effects = load_available_effects(data) if requires_dmp else load_bundled_effects()
    if effects is None:
        return ConfounderColumn(pd.array(values, dtype="str"), [UNAVAILABLE_NOTE])

    associations = _index_associations(effects)
    row_indices = row_indices[np.isin(taxid_values[row_indices], list(associations))]
    row_keys = np.column_stack([row_indices, disease_table_indices[row_indices], taxid_values[row_indices]])
    for (row_index, disease_index, taxid), sign in zip(row_keys.tolist(), signs[row_indices].tolist(), strict=True):
        exposure_signs = common_exposures[disease_index]
        row_labels = [
            labels[exposure, exposure_signs[exposure]]
            for exposure, taxon_sign in associations[taxid]
            if exposure_signs.get(exposure, 0) * taxon_sign == sign
        ]
        values[row_index] = CONFOUNDER_SEPARATOR.join(row_labels) or None
    return ConfounderColumn(pd.array(values, dtype="str"), [])

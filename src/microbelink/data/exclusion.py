"""Exclusion of studies from a Dataset by their identifiers, or by their specimen."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.data.references import build_study_reference
from microbelink.data.tables import ID_SEPARATOR
from microbelink.ontology.sites import get_specimen_type
from microbelink.utils.errors import InputError, format_list, require_items

EXCLUDED_PREFIX = "excluded studies: "
_ID_PREFIX_PATTERN = re.compile(
    r"^(pmid|doi|bioproject)\s*:?\s*|^https?://((dx\.)?doi\.org|pubmed\.ncbi\.nlm\.nih\.gov"
    r"|www\.ncbi\.nlm\.nih\.gov/bioproject)/"
)


def _normalize_id(study_id: str) -> str:
    """Return `study_id` in lower case, without a prefix such as "PMID:" or the start of a URL."""
    return _ID_PREFIX_PATTERN.sub("", study_id.strip().casefold()).rstrip("/")


def find_studies(data: Dataset, study_ids: str | int | Sequence[str | int] | None) -> np.ndarray:
    """Return the indices of the studies that have one of `study_ids` as their PMID, DOI, BioProject, id or merged id.

    Raises:
        InputError: If an id matches no study of `data`.
    """
    require_items("exclude_study", study_ids, str | int | np.integer, "['PMID:27015276']", Iterable)
    if study_ids is None or (isinstance(study_ids, str) and not study_ids):
        return np.empty(0, int)
    if isinstance(study_ids, str | int | np.integer):
        study_ids = [study_ids]
    studies = data.tables.studies
    pmids = ["" if np.isnan(pmid) else f"{pmid:.0f}" for pmid in studies.pmid]
    id_columns = (studies.id, pmids, studies.doi, studies.bioproject)
    keys = np.array([list(map(_normalize_id, ids)) for ids in id_columns])
    merged_keys = [set(map(_normalize_id, ids.split(ID_SEPARATOR))) for ids in studies.merged_ids]
    study_mask = np.zeros(len(studies), bool)
    for study_id in study_ids:
        key = _normalize_id(str(study_id))
        match_mask = (keys == key).any(axis=0) | np.array([key in study_keys for study_keys in merged_keys])
        if not key or not match_mask.any():
            raise InputError(
                f"Cannot exclude {study_id!r}: no study in this data has it as its PMID, DOI, BioProject or id. "
                "To list the valid ids, export the data's table 'studies'."
            )
        study_mask |= match_mask
    return np.flatnonzero(study_mask)


def _exclude_observations(data: Dataset, excluded_mask: np.ndarray, reason: str, filter_text: str) -> Dataset:
    """Return `data` without the observations in `excluded_mask`, logged under `reason` and `filter_text`."""
    tables = data.tables
    excluded_counts = Counter(tables.contrasts.origin[tables.observations.contrast[excluded_mask]])
    import_log = data.import_log.with_excluded_rows(excluded_counts, reason)
    import_log = replace(import_log, filters=[*import_log.filters, filter_text])
    remaining_tables = tables.select_observations(np.flatnonzero(~excluded_mask))
    return Dataset.from_tables(remaining_tables, data.name_resolver, import_log, **data.settings)


def exclude_studies(data: Dataset, study_indices: np.ndarray) -> Dataset:
    """Return `data` without the studies at `study_indices`, and without any study that shares their subjects."""
    if not len(study_indices):
        return data
    tables = data.tables
    subject_groups = set(tables.studies.people[study_indices]) - {""}
    excluded_study_mask = np.isin(tables.studies.people, list(subject_groups))
    excluded_study_mask[study_indices] = True
    contrast_indices = tables.observations.contrast
    excluded_observation_mask = excluded_study_mask[tables.contrasts.study[contrast_indices]]
    citations = [
        build_study_reference(tables.studies, index).short_citation
        for index in np.flatnonzero(excluded_study_mask).tolist()
    ]
    if excluded_observation_mask.all():
        raise InputError(f"No observation remains in this data after excluding {format_list(citations)}.")

    filter_text = EXCLUDED_PREFIX + ", ".join(citations)
    remaining_data = _exclude_observations(data, excluded_observation_mask, "its study is excluded", filter_text)
    return remaining_data.with_similarities([data])


def select_specimen(data: Dataset, specimen: str | None) -> Dataset:
    """Return `data` with only the contrasts that state `specimen`, in any spelling, or all of `data` if it is None."""
    if specimen is None:
        return data
    tables = data.tables
    specimen_type = get_specimen_type(specimen)
    available_types = sorted(set(tables.contrasts.specimen[tables.observed_contrast_indices]) - {""})
    if specimen_type not in available_types:
        raise InputError(
            f"`specimen={specimen!r}` is not a specimen of this data, which has: "
            f"{format_list(available_types, len(available_types)) or 'none'}."
        )
    excluded_mask = (tables.contrasts.specimen != specimen_type)[tables.observations.contrast]
    return _exclude_observations(
        data, excluded_mask, f"its specimen is not {specimen_type}", f"specimen: {specimen_type}"
    )

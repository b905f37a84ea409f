"""The tables as DataFrames, with names and ids instead of row indices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.references import build_study_reference
from microbelink.data.tables import Tables
from microbelink.io.designs import DESIGNS
from microbelink.io.values import convert_signs_to_directions

SAME_TAXON = "same"
NEAR_TAXON = "near"
_INTEGER_COLUMNS = ("pmid", "year", "n_cases", "n_controls")
_DESIGN_LABELS = np.array(DESIGNS, object)
_TAXON_MATCH_LABELS = np.array([SAME_TAXON, NEAR_TAXON], object)


def convert_texts_to_nullable(texts: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """Return the object array `texts` as a pandas string array, in which an empty string is a missing value."""
    return pd.array(np.where(texts == "", np.nan, texts), dtype="str")


def _convert_column_to_nullable(column_name: str, values: Any) -> Any:
    """Return `values`, the column `column_name`, with a nullable dtype if it contains strings or integers."""
    if values.dtype == object:
        return convert_texts_to_nullable(values)
    if column_name in _INTEGER_COLUMNS:
        return pd.array(np.round(values), dtype="Int64")
    return values


def build_typed_frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Return a DataFrame of `columns`, in which empty strings and NaN are pandas' missing values."""
    return pd.DataFrame(
        {column_name: _convert_column_to_nullable(column_name, values) for column_name, values in columns.items()}
    )


def build_studies_frame(tables: Tables) -> pd.DataFrame:
    """Return one row per study of `tables` that has an observation, with its sources and reference."""
    contrasts = tables.contrasts.take(tables.observed_contrast_indices)
    # The inner dicts serve as ordered sets.
    sources_by_study: dict[int, dict[str, None]] = {}
    for study_index, source in zip(contrasts.study.tolist(), contrasts.source, strict=True):
        sources_by_study.setdefault(study_index, {})[source] = None
    study_indices = np.unique(contrasts.study)
    references = [build_study_reference(tables.studies, index) for index in study_indices.tolist()]
    columns = tables.studies.take(study_indices).arrays
    study_ids = columns.pop("id")
    return build_typed_frame(
        {
            "study": study_ids,
            **columns,
            "sources": np.array(["; ".join(sources_by_study[index]) for index in study_indices.tolist()], object),
            "reference": np.array([reference.full_citation for reference in references], object),
            "url": np.array([reference.url for reference in references], object),
        }
    )


def build_contrasts_frame(tables: Tables, contrast_indices: np.ndarray | None = None) -> pd.DataFrame:
    """Return the contrasts of `tables` at `contrast_indices`, or by default all that have an observation."""
    if contrast_indices is None:
        contrast_indices = tables.observed_contrast_indices
    contrasts = tables.contrasts.take(contrast_indices)
    columns = {
        "contrast": contrast_indices,
        "study": tables.studies.id[contrasts.study],
        "disease": tables.diseases.names[contrasts.disease],
        "disease_id": tables.diseases.ids[contrasts.disease],
        "design": _DESIGN_LABELS[contrasts.design],
    }
    skipped_names = {*columns, "origin"}
    columns |= {
        column_name: values for column_name, values in contrasts.arrays.items() if column_name not in skipped_names
    }
    return build_typed_frame(columns)


def build_observations_frame(tables: Tables) -> pd.DataFrame:
    """Return one row per observation of `tables`. Only significant observations have a direction."""
    observations = tables.observations
    columns = {
        "contrast": observations.contrast,
        "label": observations.label,
        "microbe": tables.microbes.names[observations.microbe],
        "taxid": tables.microbes.taxids.take(observations.microbe),
        "taxon_match": _TAXON_MATCH_LABELS[observations.is_near_match.astype(int)],
        "significant": observations.significant,
        "direction": convert_signs_to_directions(observations.sign * observations.significant),
    }
    skipped_names = {*columns, "is_near_match", "sign"}
    columns |= {
        column_name: values for column_name, values in observations.arrays.items() if column_name not in skipped_names
    }
    return build_typed_frame(columns)


def build_records_frame(tables: Tables, observation_indices: np.ndarray, signs: np.ndarray) -> pd.DataFrame:
    """Return the rows `observation_indices` of `tables`, joined to their studies, with `signs` as directions."""
    observations = tables.observations.take(observation_indices)
    contrasts = tables.contrasts.take(observations.contrast)
    return build_typed_frame(
        {
            "disease": tables.diseases.names[contrasts.disease],
            "microbe": tables.microbes.names[observations.microbe],
            "disease_id": tables.diseases.ids[contrasts.disease],
            "taxid": tables.microbes.taxids.take(observations.microbe),
            "direction": convert_signs_to_directions(signs),
            "site": contrasts.site,
            "study": tables.studies.id[contrasts.study],
            "pmid": tables.studies.pmid[contrasts.study],
            "year": tables.studies.year[contrasts.study],
            "source": contrasts.source,
            "method": contrasts.assay,
            "design": _DESIGN_LABELS[contrasts.design],
            "taxon_match": _TAXON_MATCH_LABELS[observations.is_near_match.astype(int)],
        }
    )

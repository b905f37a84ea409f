"""Read BIOM tables (McDonald et al. 2012): version 1 in JSON, and version 2 in HDF5, as in QIIME 2 artifacts."""

import json
from typing import IO, Any

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.io.abundance.matrix import AbundanceMatrix
from microbelink.utils.errors import InputError
from microbelink.utils.limits import MAX_ABUNDANCE_CELLS, MAX_ROWS, require_within_limit

HDF5_MAGIC = b"\x89HDF"


def _format_feature_metadata(metadata: Any) -> dict[str, str]:
    """Return the non-empty entries of one feature's `metadata` as text.

    R's `make_biom` writes the lineage as a plain list, or keyed by the names of the ranks.
    """
    entries = metadata if isinstance(metadata, dict) else {"taxonomy": metadata}
    texts = {}
    for key, value in entries.items():
        value_text = ";".join(filter(None, value)) if isinstance(value, list) else str(value or "")
        if value_text:
            texts[key] = value_text
    return texts


def _build_abundance_matrix(
    source_name: str, feature_ids: list[str], feature_metadata: list[Any], sample_ids: list[str], values: Any
) -> AbundanceMatrix:
    """Return the matrix of `feature_ids` by `sample_ids` that was read from `source_name`.

    `feature_metadata` has one entry per feature. `values` is any input that `sparse.csr_array` accepts.
    """
    metadata_rows = list(map(_format_feature_metadata, feature_metadata))
    metadata_columns = pd.DataFrame(metadata_rows, range(len(feature_ids)), dtype=object).fillna("")
    text_columns = pd.concat([pd.Series(feature_ids, name="OTU ID", dtype=object), metadata_columns], axis=1)
    abundances = sparse.csr_array(values, shape=(len(feature_ids), len(sample_ids)), dtype=float)
    abundances.check_format()
    return AbundanceMatrix(source_name, text_columns, sample_ids, abundances)


def _read_json(stream: IO[bytes], source_name: str) -> AbundanceMatrix:
    """Return the dense or sparse BIOM 1 table in `stream`, which was opened from `source_name`."""
    document = json.load(stream)
    values: Any = np.array(document["data"], float)
    if "sparse" in document["matrix_type"]:
        row_indices, column_indices, abundances = values.reshape(-1, 3).T
        values = (abundances, (row_indices.astype(int), column_indices.astype(int)))
    feature_ids = [str(row["id"]) for row in document["rows"]]
    sample_ids = [str(column["id"]) for column in document["columns"]]
    feature_metadata = [row.get("metadata") for row in document["rows"]]
    return _build_abundance_matrix(source_name, feature_ids, feature_metadata, sample_ids, values)


def _read_hdf5(stream: IO[bytes], source_name: str) -> AbundanceMatrix:
    """Return the BIOM 2 table in `stream`, which was opened from `source_name`."""
    import h5py

    with h5py.File(stream) as file:
        features = file["observation"]
        matrix = file["observation/matrix"]
        require_within_limit(f"cells in {source_name}", matrix["data"].size, MAX_ABUNDANCE_CELLS)
        require_within_limit(f"rows in {source_name}", max(features["ids"].size, file["sample/ids"].size), MAX_ROWS)
        feature_ids = features["ids"].asstr()[:].tolist()
        sample_ids = file["sample/ids"].asstr()[:].tolist()
        metadata_columns = {
            key: dataset.asstr()[:].tolist()
            for key, dataset in features.get("metadata", {}).items()
            if h5py.check_string_dtype(dataset.dtype)
        }
        feature_metadata = [
            {key: cells[index] for key, cells in metadata_columns.items()} for index in range(len(feature_ids))
        ]
        csr_arrays = (matrix["data"][:], matrix["indices"][:], matrix["indptr"][:])
        return _build_abundance_matrix(source_name, feature_ids, feature_metadata, sample_ids, csr_arrays)


def read_biom(stream: IO[bytes], source_name: str, *, is_hdf5: bool) -> AbundanceMatrix:
    """Return the BIOM table in `stream`, which is HDF5 if `is_hdf5` is true and JSON otherwise.

    `source_name` identifies the input in messages.
    """
    try:
        return _read_hdf5(stream, source_name) if is_hdf5 else _read_json(stream, source_name)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{source_name} is not a readable BIOM table ({error!r}).") from error

"""The disk cache of merged built-in sources, which stores them as numeric arrays."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.import_log import ImportLog
from microbelink.data.node_resolution import DatasetPart
from microbelink.data.nodes import Nodes
from microbelink.data.tables import Contrasts, Observations, Studies, Tables
from microbelink.utils.cache import get_or_compute_arrays

_TABLE_CLASSES: dict[str, Any] = {"studies": Studies, "contrasts": Contrasts, "observations": Observations}


def _serialize_part(part: DatasetPart) -> dict[str, np.ndarray]:
    """Return `part` as numeric arrays, by name.

    A text column becomes integer codes. Its categories are stored in a JSON document, with the nodes and import log.
    """
    tables = part.tables
    arrays = {}
    categories_by_key = {}
    for table_name in _TABLE_CLASSES:
        for column_name, values in getattr(tables, table_name).arrays.items():
            key = f"{table_name}.{column_name}"
            if values.dtype == object:
                arrays[key], categories = pd.factorize(values)
                categories_by_key[key] = categories.tolist()
            else:
                arrays[key] = values
    document = [categories_by_key, tables.diseases.entries, tables.microbes.entries, vars(part.import_log)]
    arrays["document"] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    return arrays


def _deserialize_part(arrays: dict[str, np.ndarray]) -> DatasetPart:
    """Return the part that `_serialize_part` converted to `arrays`."""
    categories_by_key, disease_entries, microbe_entries, log_fields = json.loads(arrays["document"].tobytes())
    columns = arrays | {key: np.array(categories, object)[arrays[key]] for key, categories in categories_by_key.items()}
    table_by_name = {
        table_name: table_class(*(columns[f"{table_name}.{field.name}"] for field in fields(table_class)))
        for table_name, table_class in _TABLE_CLASSES.items()
    }
    tables = Tables(**table_by_name, diseases=Nodes(disease_entries), microbes=Nodes(microbe_entries))
    return DatasetPart(tables, ImportLog(**log_fields))


def get_or_compute_part(key: object, build_part: Callable[[], DatasetPart]) -> DatasetPart:
    """Return the part that is cached under `key`. On a cache miss, call `build_part` and store its result."""
    arrays = get_or_compute_arrays("data", key, lambda: _serialize_part(build_part()))
    return _deserialize_part(arrays)

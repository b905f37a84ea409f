"""The public function `similarity_matrix`, which labels a similarity with the names of a Dataset's nodes."""

from pathlib import Path

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.description import build_provenance
from microbelink.data.loader import DataLike, require_findings
from microbelink.similarity.functional import load_bundled_table
from microbelink.similarity.priors import compute_symptom_similarity
from microbelink.similarity.profiles import compute_cosine_similarity, compute_gaussian_kernel
from microbelink.similarity.semantic import compute_semantic_similarity
from microbelink.similarity.string_db import build_functional_table
from microbelink.utils.errors import InputError, require_choice
from microbelink.utils.files import PathLike, get_file_name
from microbelink.utils.limits import get_available_memory

SIMILARITY_KINDS = {
    "diseases": ("gaussian", "cosine", "semantic", "symptom"),
    "microbes": ("gaussian", "cosine", "functional"),
}
_PEAK_BYTES_PER_CELL = 32


def _require_memory(node_count: int, axis: str) -> None:
    """Raise InputError if a similarity matrix of `node_count` nodes of `axis` exceeds the available memory."""
    available_bytes = get_available_memory()
    if _PEAK_BYTES_PER_CELL * node_count**2 > available_bytes:
        max_node_count = int((available_bytes / _PEAK_BYTES_PER_CELL) ** 0.5)
        raise InputError(
            f"There is not enough memory for a similarity matrix of {node_count:,} {axis}; "
            f"about {max_node_count:,} would fit."
        )


def _compute_functional_similarity(data: Dataset, string_directory: PathLike | None) -> np.ndarray:
    """Return the functional similarity of the microbes of `data`, from `string_directory` or the bundled table."""
    if string_directory is None:
        table = load_bundled_table()
    else:
        requested_taxids = {int(taxid) for taxid in data.microbes.ids if taxid}
        taxonomy = data.name_resolver.taxon_resolver.taxonomy
        table = build_functional_table(Path(string_directory), taxonomy, requested_taxids)
    return table.compute_similarity(data.microbes.ids)


def similarity_matrix(data: DataLike, side: str, kind: str, *, string: PathLike | None = None) -> pd.DataFrame:
    """Compute the pairwise similarity of a Dataset's diseases or microbes.

    Args:
        data: A Dataset, or any source that `load` accepts.
        side: "diseases" or "microbes".
        kind: "gaussian" or "cosine"; "semantic" or "symptom" for diseases; "functional" for microbes.
        string: A directory of STRING files to compute "functional" from, instead of the bundled table.

    Returns:
        A square table whose index and columns are the names of the nodes.

    >>> ml.similarity_matrix("hmdad", "diseases", "semantic").shape
    (39, 39)
    """
    require_choice("side", side, SIMILARITY_KINDS)
    require_choice(f"similarity of {side}", kind, SIMILARITY_KINDS[side])
    if string is not None and kind != "functional":
        raise InputError(f"`string` applies only to `kind='functional'`, not to `kind={kind!r}`.")
    data = require_findings(data)
    nodes = getattr(data, side)
    _require_memory(len(nodes), side)
    if kind == "semantic":
        similarity = compute_semantic_similarity(nodes.ids, nodes.narrower_mask)
    elif kind == "symptom":
        similarity = np.nan_to_num(compute_symptom_similarity(nodes))
    elif kind == "functional":
        similarity = _compute_functional_similarity(data, string)
    else:
        profiles = data.matrix if side == "diseases" else data.matrix.T
        similarity = compute_gaussian_kernel(profiles) if kind == "gaussian" else compute_cosine_similarity(profiles)
    matrix = pd.DataFrame(similarity, index=pd.Index(nodes.names, name=side.removesuffix("s")), columns=nodes.names)
    matrix.attrs["provenance"] = build_provenance(data, similarity=kind, string=string and get_file_name(string))
    return matrix

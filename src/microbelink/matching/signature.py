"""A study's taxa as vectors over the microbes of the data."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.data.lookup import get_microbe_entry
from microbelink.data.views import NEAR_TAXON
from microbelink.evidence_synthesis.cohorts import add_measured_nodes
from microbelink.matching.caching import cache_recent_results
from microbelink.matching.signature_similarity import MAX_ABSOLUTE_Z, SignatureBatch, compute_auc_z_scores
from microbelink.matching.study import get_signs
from microbelink.matching.taxon_names import compute_taxon_weights
from microbelink.stats.significance import convert_p_to_signed_z

_MIN_UNCHANGED_ROWS = 10
_HIT_Z = 2.0


class Signature(NamedTuple):
    """A study's taxa, mapped to the microbes of a `Dataset`.

    Attributes:
        data: The evidence, with a node added for each hit that it lacked.
        hits: The significant taxa.
        compared_taxa: All tested taxa if the study lists them, and otherwise its hits.
        directions: Every taxon that has a direction, significant or not.
        row_weights: The fraction that each row of the study contributes to each column of `compared_taxa`.
    """

    data: Dataset
    hits: SignatureBatch
    compared_taxa: SignatureBatch
    directions: SignatureBatch
    row_weights: sparse.csr_array


def compute_signed_z(taxa: pd.DataFrame) -> np.ndarray:
    """Return the signed normal quantile of the P value, or else the q value, of each row of `taxa`."""
    p_values = taxa["p_value"].fillna(taxa["q_value"]).to_numpy(float)
    return convert_p_to_signed_z(p_values, get_signs(taxa))


def _compute_row_values(taxa: pd.DataFrame, is_measured: bool) -> np.ndarray:
    """Return a clipped z score for each row of `taxa`: from its AUC if `is_measured`, and else from its P value."""
    if is_measured:
        return np.nan_to_num(compute_auc_z_scores(taxa["effect"].to_numpy(), taxa["standard_error"].to_numpy()))
    z = compute_signed_z(taxa)
    z = np.where(np.isnan(z), _HIT_Z * get_signs(taxa) * taxa["significant"], z)
    # A small P value of a non-significant row may come from a failed fit.
    limits = np.where(taxa["significant"], MAX_ABSOLUTE_Z, _HIT_Z)
    return np.clip(z, -limits, limits)


def _find_microbe_indices(taxids: pd.Series, data: Dataset) -> np.ndarray:
    """Return the index of the first microbe of `data` that has each of `taxids`, or -1."""
    known_taxids, first_indices = np.unique(data.microbes.taxids.to_numpy(int, na_value=0), return_index=True)
    known_indices = pd.Index(known_taxids).get_indexer(taxids.to_numpy(int, na_value=-1))
    return np.append(first_indices, -1)[known_indices]


@cache_recent_results
def _append_microbes(data: Dataset, taxids: tuple[str, ...]) -> Dataset:
    """Return `data` with a new microbe for each of `taxids`."""
    return data.with_nodes(microbes=[get_microbe_entry(data, taxid) for taxid in taxids])


def add_taxon_nodes(data: Dataset, taxids: pd.Series) -> Dataset:
    """Return `data` with a microbe for each of `taxids` that it lacks. Missing values are ignored."""
    new_taxids = taxids[_find_microbe_indices(taxids, data) < 0].dropna().drop_duplicates().astype("str")
    return _append_microbes(data, tuple(sorted(new_taxids))) if len(new_taxids) else data


def build_signature(taxa: pd.DataFrame, evidence: Dataset, is_measured: bool) -> Signature:
    """Return the signature of `taxa` over the microbes of `evidence`. `is_measured` is true for a tested cohort."""
    measured_data = add_measured_nodes(evidence)
    signs = get_signs(taxa)
    resolved_mask = taxa["taxid"].notna().to_numpy()
    hit_mask = resolved_mask & taxa["significant"].to_numpy()
    data = add_taxon_nodes(measured_data, taxa["taxid"][hit_mask])
    microbe_indices = _find_microbe_indices(taxa["taxid"], data)

    def build_row_weights(mask: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the distinct microbes of the rows in `mask`, and the matrix of those rows' `weights` on them."""
        selected_indices, inverse_indices = np.unique(microbe_indices[mask], return_inverse=True)
        return selected_indices, sparse.csr_array(
            (weights[mask], (np.flatnonzero(mask), inverse_indices)), (len(taxa), len(selected_indices))
        )

    # A near match has weight 0: it counts toward a taxon's presence, but not toward its direction.
    weights = compute_taxon_weights(taxa).to_numpy()
    hit_indices, hit_weights = build_row_weights(hit_mask, weights)
    hits = SignatureBatch(hit_indices[None], np.sign(signs @ hit_weights)[None])
    has_unchanged_rows = (resolved_mask & ~hit_mask).sum() >= _MIN_UNCHANGED_ROWS or not hit_mask.any()
    if not (is_measured or (has_unchanged_rows and signs.any())):
        directed_indices, directed_weights = build_row_weights((microbe_indices >= 0) & (signs != 0), weights)
        directions = SignatureBatch(directed_indices[None], np.sign(signs @ directed_weights)[None])
        return Signature(data, hits, hits, directions, hit_weights)

    # The compared taxa must not depend on which were hits, or permuting the labels would not give the null.
    compared_mask = (
        (microbe_indices >= 0)
        & (microbe_indices < measured_data.shape[1])
        & (taxa["taxon_match"] != NEAR_TAXON).to_numpy()
    )
    if is_measured:
        compared_mask &= taxa["effect"].notna().to_numpy()
    tested_indices, row_weights = build_row_weights(compared_mask, weights)
    values = _compute_row_values(taxa, is_measured) @ row_weights
    compared_taxa = SignatureBatch(tested_indices[None], values[None], includes_unchanged=True)
    return Signature(data, hits, compared_taxa, compared_taxa, row_weights)

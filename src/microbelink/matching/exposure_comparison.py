"""The similarity of a study to the signature of each exposure, compared with its similarity to its disease."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.datasets.dutch_microbiome import load_dmp_effects
from microbelink.datasets.exposures import load_bundled_effects, load_exposure_catalog
from microbelink.evidence_synthesis.exposures import compute_significant_signs, get_exposure_label
from microbelink.matching.study_signatures import StudySignatures
from microbelink.stats.correlation import compute_cosines, normalize_vectors, run_projection_tests
from microbelink.stats.permutation import compute_permutation_p_values
from microbelink.stats.significance import NOMINAL_ALPHA
from microbelink.utils.errors import format_list

MIN_TAXON_COUNT = 5
"""The fewest significant taxa that an exposure needs, and the fewest taxa that a similarity is computed over."""
# The signature of a drug with few associations is mostly the general illness of its few users.
_MIN_UNCOMMON_DRUG_TAXON_COUNT = 20
_MAX_NAMES_SHOWN = 4
_COLUMN_TYPES = {
    "exposure": "str",
    "kind": "str",
    "common_in_disease": "boolean",
    "taxa": "int64",
    **dict.fromkeys(["score", "p_value", "p_adjusted", "disease_score", "p_closer"], "float64"),
    "closer_to": "str",
    "shared_taxa": "str",
}


class DiseaseReference(NamedTuple):
    """A disease to compare the exposures with.

    Attributes:
        consensus: The signed support of each microbe of the data, from -1 to 1.
        common_exposures: The sign of each exposure that is common in the disease.
    """

    consensus: np.ndarray
    common_exposures: Mapping[str, int]


class _ExposureSignatures(NamedTuple):
    """The exposures in each of their directions. The matrices have a row per taxon and a column per `table` row."""

    table: pd.DataFrame
    z: np.ndarray
    significant_signs: np.ndarray
    coverage: np.ndarray


def compute_disease_consensus(data: Dataset, summary_table: pd.DataFrame) -> np.ndarray:
    """Return (U - D) / (U + D + 2) for each microbe of `data`, from the `summary_table` of one disease and site.

    U and D are the weights of the evidence for an increase and a decrease, which define `support`.
    """
    signed_support = summary_table["consensus_sign"] * (2 * summary_table["support"] - 1)
    by_microbe = signed_support.fillna(0).groupby(summary_table["microbe"]).first()
    return by_microbe.reindex(data.microbe_table_indices, fill_value=0).to_numpy(float)


def _build_signatures(effects: pd.DataFrame, taxids: np.ndarray, common_names: list[str]) -> _ExposureSignatures:
    """Return the signatures over `taxids` of the exposures in `effects` that have enough significant taxa.

    A drug needs more of them unless it is in `common_names`, the exposures that are common in the disease.
    """
    effects = effects.assign(z=effects["fisher_z"] / effects["standard_error"], sign=compute_significant_signs(effects))
    means = effects.pivot_table(["z", "sign"], "taxid", "exposure")
    z = means["z"].reindex(taxids)
    signs = means["sign"]
    uncommon_drug_mask = (signs.columns.map(load_exposure_catalog()["kind"]) == "drug") & ~signs.columns.isin(
        common_names
    )
    min_counts = np.where(uncommon_drug_mask, _MIN_UNCOMMON_DRUG_TAXON_COUNT, MIN_TAXON_COUNT)
    eligible_mask = (signs.abs().sum() >= min_counts) & (z.count() >= MIN_TAXON_COUNT)
    rows = [(name, sign, get_exposure_label(name, sign)) for name in z.columns[eligible_mask] for sign in (1, -1)]
    table = pd.DataFrame([row for row in rows if row[-1]], columns=["name", "sign", "exposure"])
    orientations = table["sign"].to_numpy(int)
    z_values = z[table["name"]].to_numpy() * orientations
    sign_values = signs.reindex(taxids)[table["name"]].to_numpy() * orientations
    return _ExposureSignatures(table, np.nan_to_num(z_values), np.nan_to_num(sign_values), ~np.isnan(z_values))


def _compare_with_disease(
    observed: np.ndarray,
    null: np.ndarray,
    signatures: _ExposureSignatures,
    consensus: np.ndarray,
    is_similar: pd.Series,
) -> dict[str, np.ndarray]:
    """Return the columns that compare each of `signatures` with the disease's `consensus`, over the same taxa.

    `observed` is closer to an exposure only where the mask `is_similar` says that it resembles that exposure.
    """
    disease_vectors = consensus[:, None] * signatures.coverage
    comparable_mask = np.count_nonzero(disease_vectors, axis=0) >= MIN_TAXON_COUNT
    differences = (normalize_vectors(signatures.z) - normalize_vectors(disease_vectors)) * comparable_mask
    exposure_p_values = run_projection_tests(observed, null, differences).adjusted_p_values
    # The summary favors the disease only if every one of these tests does, so they need no adjustment.
    disease_p_values = run_projection_tests(observed, null, -differences).p_values
    is_similar_to_disease = run_projection_tests(observed, null, disease_vectors).p_values <= NOMINAL_ALPHA
    conditions = [
        is_similar.to_numpy() & (exposure_p_values <= NOMINAL_ALPHA),
        is_similar_to_disease & (disease_p_values <= NOMINAL_ALPHA),
    ]
    conclusions = np.select(conditions, ["exposure", "disease"], "undecided").astype(object)
    conclusions[~comparable_mask] = None
    disease_scores = compute_cosines(observed[None], disease_vectors, signatures.coverage)[0]
    return {
        "disease_score": np.where(comparable_mask, disease_scores, np.nan),
        "p_closer": np.where(comparable_mask, exposure_p_values, np.nan),
        "closer_to": conclusions,
    }


def _list_shared_taxa(names: np.ndarray, hit_signs: np.ndarray, signatures: _ExposureSignatures) -> list[str | None]:
    """Return, for each of `signatures`, the `names` of its significant taxa that have the same sign in `hit_signs`."""
    shared_taxa = []
    for z, signs in zip(signatures.z.T, signatures.significant_signs.T, strict=True):
        order = np.argsort(-np.abs(z), kind="stable")
        shared_taxa.append("; ".join(names[order][(signs * hit_signs)[order] > 0]) or None)
    return shared_taxa


def compare_with_exposures(study: StudySignatures, disease: DiseaseReference | None) -> pd.DataFrame:
    """Return a row per exposure that `study` resembles or that is common in its `disease`, the most similar first."""
    effects = pd.concat([load_dmp_effects(), load_bundled_effects()], ignore_index=True)
    data = study.observed.data
    hits = study.observed.hits
    observed = study.observed.directions
    null = study.null_directions
    microbe_indices = observed.microbe_indices[0]
    values = observed.values[0]
    taxids = data.microbes.taxids.to_numpy(int, na_value=0)[microbe_indices]
    signatures = _build_signatures(effects, taxids, [] if disease is None else list(disease.common_exposures))
    if signatures.table.empty:
        return pd.DataFrame(columns=list(_COLUMN_TYPES)).astype(_COLUMN_TYPES)

    scores = compute_cosines(observed.values, signatures.z, signatures.coverage)[0]
    null_scores = compute_cosines(null.values, signatures.z, signatures.coverage)
    tests = run_projection_tests(values, null.values, normalize_vectors(signatures.z))
    # Without the test of the cosine, any study with large effects would be significant for many exposures.
    p_values = np.maximum(tests.p_values, compute_permutation_p_values(scores, null_scores))
    hit_signs = pd.Series(hits.values[0], hits.microbe_indices[0]).reindex(microbe_indices, fill_value=0).to_numpy()
    table = signatures.table.assign(
        kind=signatures.table["name"].map(load_exposure_catalog()["kind"]),
        taxa=signatures.coverage.sum(axis=0),
        score=scores,
        p_value=p_values,
        p_adjusted=np.maximum(p_values, tests.adjusted_p_values),
        shared_taxa=_list_shared_taxa(data.microbes.names[microbe_indices], hit_signs, signatures),
    )
    if disease is not None:
        is_similar = table["p_adjusted"] <= NOMINAL_ALPHA
        consensus = disease.consensus[microbe_indices]
        table = table.assign(**_compare_with_disease(values, null.values, signatures, consensus, is_similar))
        table["common_in_disease"] = table["name"].map(disease.common_exposures) == table["sign"]
    table = table.reindex(columns=list(_COLUMN_TYPES)).astype(_COLUMN_TYPES)
    table = table[(table["score"] > 0) | table["common_in_disease"].fillna(False)]
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def describe_exposure_comparison(table: pd.DataFrame, disease: str | None) -> str:
    """Return the conclusion of `table`, from `compare_with_exposures`, for the study's `disease` if it has one."""
    if table.empty:
        return f"No exposure both resembles the study and was tested for at least {MIN_TAXON_COUNT} of its taxa."
    similar_rows = table[table["p_adjusted"] <= NOMINAL_ALPHA]
    if similar_rows.empty:
        return f"No similarity to an exposure is significant (adjusted P <= {NOMINAL_ALPHA})."
    names = format_list(similar_rows["exposure"], _MAX_NAMES_SHOWN)
    text = f"The study is significantly similar to these exposures (adjusted P <= {NOMINAL_ALPHA}): {names}."
    if disease is None:
        return f"{text} Many diseases are too. Name the study's disease to compare them with it."
    conclusions = similar_rows["closer_to"]
    if conclusions.isna().all():
        return f"{text} The evidence on {disease} covers too few of the taxa for a comparison."
    if (conclusions == "exposure").any():
        names = format_list(similar_rows["exposure"][conclusions == "exposure"], _MAX_NAMES_SHOWN)
        return f"{text} It looks more like these than like the evidence on {disease}: {names}."
    if (conclusions == "disease").all():
        return f"{text} It looks more like {disease} than like any of them."
    names = format_list(similar_rows["exposure"][conclusions != "disease"], _MAX_NAMES_SHOWN)
    return f"{text} None fits significantly better than {disease}, but the study cannot separate it from: {names}."

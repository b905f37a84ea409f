"""Rank diseases by their similarity to a study's signature, with the taxa and studies that support each."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.references import build_study_reference
from microbelink.data.views import build_typed_frame
from microbelink.evidence_synthesis.aggregation import aggregate_evidence
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.evidence_synthesis.grades import ESTABLISHED_GRADES
from microbelink.io.values import convert_signs_to_directions
from microbelink.matching.cohort_profiles import compute_profile_cosines
from microbelink.matching.signature import Signature
from microbelink.matching.signature_similarity import SignatureBatch, SignatureSimilarity
from microbelink.prediction.ranking import rank_scores
from microbelink.stats.permutation import compute_max_t_p_values, compute_permutation_p_values
from microbelink.utils.threads import map_in_threads

# These two constants were chosen on half of the cohorts' projects and papers.
_PROFILE_WEIGHT = 1 / 3
_EVIDENCE_EXPONENT = 0.2
"""A disease with 32 times less evidence needs twice the similarity for the same score."""
_MAX_STUDIES_PER_DISEASE = 3
_MIN_SUBTYPE_SCORE_RATIO = 0.75
_TIE_BREAK_MARGIN = 1e-6
_BATCH_CELL_COUNT = 2_000_000


class DiseaseRanking(NamedTuple):
    """The result of `rank_diseases`.

    Attributes:
        diseases: A row per disease with a positive score, in descending order of score.
        shared_taxa: A row per disease and significant taxon of the study that has evidence in that disease.
        closest_studies: A row for each of a disease's most similar studies.
    """

    diseases: pd.DataFrame
    shared_taxa: pd.DataFrame
    closest_studies: pd.DataFrame


def _format_pmids(data: Dataset, study_results: pd.DataFrame, pair_index: pd.Index) -> np.ndarray:
    """Return the PMIDs in `study_results` that report each pair of `pair_index`, descending and joined by ";".

    The PMIDs are looked up in the studies of `data`.
    """
    reports = study_results[study_results["reported"] & study_results["association"].isin(pair_index)]
    pmids = pd.Series(data.tables.studies.pmid[reports["study"]], reports["association"])
    pmid_texts = pmids.dropna().sort_values(ascending=False).map("{:.0f}".format)
    joined_pmids = pmid_texts.groupby(level=0).agg(";".join).astype("str")
    return joined_pmids.reindex(pair_index, fill_value="").to_numpy(object)


def _build_shared_taxa_table(
    data: Dataset, disease_indices: np.ndarray, hits: SignatureBatch, site: str | None
) -> pd.DataFrame:
    """Return a row per disease in `disease_indices` and taxon in `hits` that papers report or cohorts establish.

    The row holds the evidence at `site` if there is any, and otherwise that of another site. The evidence is that of
    `data`.
    """
    disease_table_indices = data.disease_table_indices[disease_indices]
    microbe_table_indices = data.microbe_table_indices[hits.microbe_indices[0]]
    summary = aggregate_evidence(data, disease_table_indices, microbe_table_indices, include_specificity=False)
    pairs = summary.table[(summary.table["studies"] > 0) | summary.table["grade"].isin(ESTABLISHED_GRADES)]
    other_site_mask = pairs["site"].ne(site).to_numpy()
    pairs = pairs.iloc[np.argsort(other_site_mask, kind="stable")].drop_duplicates(["disease", "microbe"])

    user_signs = pd.Series(hits.values[0], microbe_table_indices)[pairs["microbe"]].to_numpy()
    increased_counts = pairs["increased"] + pairs["cohorts_increased"]
    decreased_counts = pairs["decreased"] + pairs["cohorts_decreased"]
    direction_masks = [user_signs > 0, user_signs < 0]
    columns = {
        "disease": data.tables.diseases.names[pairs["disease"]],
        "microbe": data.tables.microbes.names[pairs["microbe"]],
        "direction": convert_signs_to_directions(user_signs),
        "studies": pairs["studies"].to_numpy(),
        "cohorts": pairs["cohorts"].to_numpy(),
        "agreeing": np.select(direction_masks, [increased_counts, decreased_counts]),
        "opposing": np.select(direction_masks, [decreased_counts, increased_counts]),
        "pmids": _format_pmids(data, summary.study_results, pairs.index),
    }
    disease_ranks = pd.Index(disease_table_indices).get_indexer(pairs["disease"])
    return build_typed_frame(columns).iloc[np.argsort(disease_ranks, kind="stable")].reset_index(drop=True)


def _build_closest_studies_table(
    similarity: SignatureSimilarity, disease_indices: np.ndarray, cosines: np.ndarray
) -> pd.DataFrame:
    """Return the studies of each disease in `disease_indices` that have the largest `cosines` with the user's study.

    `similarity` holds the published signatures that `cosines` refer to.
    """
    data = similarity.data
    order = np.argsort(-cosines, kind="stable")[: np.count_nonzero(cosines > 0)]
    closest_indices: list[int] = []
    for disease_index in disease_indices:
        same_disease_indices = order[similarity.disease_indices[order] == disease_index]
        closest_indices.extend(same_disease_indices[:_MAX_STUDIES_PER_DISEASE])
    studies = data.tables.studies.take(similarity.study_indices[closest_indices])
    references = [build_study_reference(studies, index) for index in range(len(closest_indices))]
    columns = {
        "disease": data.diseases.names[similarity.disease_indices[closest_indices]],
        "study": studies.id,
        "year": studies.year,
        "site": similarity.sites[closest_indices],
        "pmid": studies.pmid,
        "resemblance": cosines[closest_indices],
        "reference": np.array([reference.full_citation for reference in references], object),
        "url": np.array([reference.url for reference in references], object),
    }
    return build_typed_frame(columns)


def compute_disease_scores(similarity: SignatureSimilarity, observed: SignatureBatch, site: str | None) -> np.ndarray:
    """Return each disease's score under `similarity` for the signature `observed` at `site`.

    The score is the weighted mean of the cosines with the disease's consensus and with its cohorts' profile, multiplied
    by a prior that grows with the disease's evidence and is at most 1.

    A broader disease is less informative than its subtypes. If its best subtype scores nearly as high, the broader
    disease is therefore scored just below that subtype.
    """
    data = similarity.data
    consensus_cosines = similarity.score_diseases(observed, site).scores[0]
    profile_cosines = compute_profile_cosines(similarity, observed, site)
    evidence_weights = similarity.compute_evidence_weights(site)
    prior = (evidence_weights / (evidence_weights.max(initial=0) or 1)) ** _EVIDENCE_EXPONENT
    scores = prior * ((1 - _PROFILE_WEIGHT) * consensus_cosines + _PROFILE_WEIGHT * profile_cosines)

    hierarchy = build_subtype_matrix(data).tocoo()
    off_diagonal_mask = hierarchy.row != hierarchy.col
    parent_indices = hierarchy.row[off_diagonal_mask]
    subtype_indices = hierarchy.col[off_diagonal_mask]
    subtype_scores = np.where(data.diseases.narrower_mask, 0, scores)[subtype_indices]
    best_subtype_scores = np.zeros(len(scores))
    np.maximum.at(best_subtype_scores, parent_indices, subtype_scores)
    demoted_mask = (best_subtype_scores >= _MIN_SUBTYPE_SCORE_RATIO * scores) & (best_subtype_scores <= scores)
    return np.where(demoted_mask, best_subtype_scores * (1 - _TIE_BREAK_MARGIN), scores)


def compute_disease_p_values(
    similarity: SignatureSimilarity, observed: SignatureBatch, null: SignatureBatch, site: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each disease's P value for `observed` at `site`: unadjusted, and adjusted for the family-wise error.

    Both the projection onto the disease's signature and the cosine with it must exceed those of the `null` signatures.
    Without the cosine, any study with large effects would be significant for many diseases. `similarity` scores the
    signatures against the diseases.
    """
    observed_scores = similarity.score_diseases(observed, site)
    batch_count = 1 + null.microbe_indices.size // _BATCH_CELL_COUNT
    batches = (
        SignatureBatch(null.microbe_indices[row_indices], null.values[row_indices], null.includes_unchanged)
        for row_indices in np.array_split(np.arange(len(null.microbe_indices)), batch_count)
    )
    null_scores = map_in_threads(partial(similarity.score_diseases, site=site), batches)
    null_projections = np.vstack([scores.projections for scores in null_scores])
    null_cosines = np.vstack([scores.cosines for scores in null_scores])
    p_values = np.maximum(
        compute_permutation_p_values(observed_scores.projections[0], null_projections),
        compute_permutation_p_values(observed_scores.cosines[0], null_cosines),
    )
    return p_values, np.maximum(p_values, compute_max_t_p_values(observed_scores.projections[0], null_projections))


def rank_diseases(
    similarity: SignatureSimilarity,
    signature: Signature,
    nulls: Sequence[SignatureBatch],
    site: str | None,
    top_count: int | None,
) -> DiseaseRanking:
    """Return the diseases that have a positive score, best first, with their shared taxa and closest studies.

    Args:
        similarity: The vectors of the evidence.
        signature: The user's study.
        nulls: Its signatures under each null model. The largest P value applies.
        site: The body site whose studies get full weight, or None for all sites.
        top_count: The maximum number of diseases, or None or 0 for all.
    """
    observed = signature.compared_taxa
    cosines = similarity.score_studies(observed, site)
    scores = compute_disease_scores(similarity, observed, site)
    p_values_per_null = [compute_disease_p_values(similarity, observed, null, site) for null in nulls]
    p_values, adjusted_p_values = np.max(p_values_per_null, axis=0)
    order, ranks = rank_scores(scores)
    disease_indices = order[scores[order] > 0][: top_count or None]
    disease_names = pd.Series(similarity.data.diseases.names[disease_indices], dtype="str")
    shared_taxa = _build_shared_taxa_table(similarity.data, disease_indices, signature.hits, site)
    closest_studies = _build_closest_studies_table(similarity, disease_indices, cosines)

    def count_taxa_by_disease(taxa: pd.DataFrame) -> np.ndarray:
        return taxa["disease"].value_counts().reindex(disease_names, fill_value=0).to_numpy()

    taxa_by_disease = shared_taxa.groupby("disease")["microbe"]
    linked_studies = closest_studies.dropna(subset="url").drop_duplicates(["disease", "url"])
    urls_by_disease = linked_studies.groupby("disease")["url"]
    columns = {
        "rank": ranks[: len(disease_indices)],
        "disease": disease_names,
        "score": scores[disease_indices],
        "p_value": p_values[disease_indices],
        "p_adjusted": adjusted_p_values[disease_indices],
        "shared": count_taxa_by_disease(shared_taxa),
        "agreeing": count_taxa_by_disease(shared_taxa[shared_taxa["agreeing"] > shared_taxa["opposing"]]),
        "opposing": count_taxa_by_disease(shared_taxa[shared_taxa["agreeing"] < shared_taxa["opposing"]]),
        "shared_taxa": disease_names.map({disease_name: "; ".join(taxa) for disease_name, taxa in taxa_by_disease}),
        "closest_studies": disease_names.map({disease_name: " ".join(urls) for disease_name, urls in urls_by_disease}),
    }
    return DiseaseRanking(pd.DataFrame(columns), shared_taxa, closest_studies)

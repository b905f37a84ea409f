"""Detect a user's study among the studies of the data, where it would count as evidence for itself."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.cohort.taxon_abundances import TaxonAbundances
from microbelink.data.dataset import Dataset
from microbelink.data.duplicates.blocks import build_contrast_matrix, densify_rows
from microbelink.data.duplicates.cohort_copies import compare_effects
from microbelink.data.duplicates.finding_lists import is_nearly_identical
from microbelink.data.duplicates.metadata import get_group_sizes, has_distinctive_sizes, has_similar_sizes
from microbelink.data.lookup import locate_disease
from microbelink.data.references import build_study_reference
from microbelink.evidence_synthesis.cohorts import compute_cohort_test_mask
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.matching.signature import compute_signed_z
from microbelink.matching.study import MeasuredStudy, UserStudy, get_signs
from microbelink.matching.taxon_names import compute_taxon_weights
from microbelink.stats.linear_model import GroupFit, GroupModel
from microbelink.stats.ranks import rank_columns
from microbelink.stats.significance import NULL_AUC, Z_95
from microbelink.utils.memoization import cache_per_instance

_MIN_CONFIRMED_FRACTION = 0.6
_MIN_FINDINGS_WITH_DISTINCTIVE_SIZES = 2
_MIN_SAMPLE_COUNT_WITHOUT_DISEASE = 100
_MIN_FINDINGS = 8
_MIN_CONFIRMED_FRACTION_WITHOUT_DISEASE = 0.8


class DuplicateStudy(NamedTuple):
    """A study of the data that duplicates the user's.

    Attributes:
        study_index: Its row in the table of studies.
        reference: Its short citation.
        reason: The criterion that identified it.
    """

    study_index: int
    reference: str
    reason: str


def _average_values_by_taxid(taxa: pd.DataFrame, values: np.ndarray) -> pd.Series:
    """Return the mean of `values` for each taxid of `taxa`, weighted by each row's fraction of the taxon."""
    weights = compute_taxon_weights(taxa).where(~np.isnan(values), 0)
    sums = pd.DataFrame({"value": weights * values, "weight": weights})[weights > 0].groupby(taxa["taxid"]).sum()
    return (sums["value"] / sums["weight"]).rename(str)


def _compute_unadjusted_z(study: MeasuredStudy, data: Dataset) -> np.ndarray:
    """Return the z of each row of `study` over all samples and without covariates, as in a public re-analysis.

    It is NaN for a taxon that `data` lacks.
    """
    cohort = study.cohort_file.cohort
    known_mask = study.taxa["taxid"].astype("str").isin(data.tables.microbes.ids)
    compared_mask = ((compute_taxon_weights(study.taxa) > 0) & known_mask).to_numpy()[study.fdr_row_indices]
    model = GroupModel(cohort.is_case)
    design = study.analysis.design
    if design.cohort is cohort and design.has_one_sample_per_unit:
        fit = study.analysis.fit_ranks(model, compared_mask)
    else:
        batches = TaxonAbundances(cohort, study.analysis.tested_indices[compared_mask])
        fit = GroupFit.concatenate(model.fit(rank_columns(abundances)) for abundances in batches)
    z = np.full(len(study.taxa), np.nan)
    z[np.flatnonzero(compared_mask)] = fit.z
    return z


def _find_duplicate_cohorts(data: Dataset, z: pd.Series, group_sizes: np.ndarray | None) -> dict[int, str]:
    """Return a reason, by contrast index, for each cohort of `data` that correlates with `z` as a duplicate would.

    Each row of `group_sizes` holds the user's sorted group sizes, if they are known.
    """
    tables = data.tables
    observations = tables.observations
    test_mask = compute_cohort_test_mask(data)
    public_z = np.full(len(observations), np.nan)
    np.divide(observations.effect - NULL_AUC, observations.standard_error, out=public_z, where=test_mask)
    contrast_indices = np.unique(observations.contrast[test_mask])
    user_z = z.reindex(tables.microbes.ids).to_numpy(float)
    columns = np.flatnonzero(np.isfinite(user_z))
    comparison = compare_effects(
        user_z[None, columns], densify_rows(build_contrast_matrix(tables, public_z), contrast_indices, columns)
    )
    similar_size_mask: np.ndarray = np.zeros(len(contrast_indices), bool)
    if group_sizes is not None:
        public_sizes = np.sort(get_group_sizes(tables.contrasts)[contrast_indices], axis=1)
        similar_size_mask = np.any(has_similar_sizes(public_sizes[:, None], group_sizes), axis=1)
    _, copy_indices = np.nonzero(comparison.compute_copy_mask(similar_size_mask))
    return {int(contrast_indices[index]): comparison.describe_pair(0, index) for index in copy_indices.tolist()}


@cache_per_instance
def _get_paper_findings(data: Dataset) -> pd.DataFrame:
    """Return the distinct `contrast`, `taxid` and `sign` of the directed paper findings of `data`."""
    observations = data.tables.observations
    directed_mask = (data.findings.index_by_observation >= 0) & (data.findings.observation_votes != 0)
    findings = {
        "contrast": observations.contrast[directed_mask],
        "taxid": data.tables.microbes.ids[observations.microbe[directed_mask]],
        "sign": data.findings.observation_votes[directed_mask],
    }
    return pd.DataFrame(findings)[findings["taxid"] != ""].drop_duplicates()


def _find_papers_by_group_sizes(
    data: Dataset, z: pd.Series, is_case: np.ndarray, disease: str | None
) -> dict[int, str]:
    """Return a reason, by contrast index, for each paper with the group sizes of `is_case` whose findings match `z`.

    Papers on other diseases often have the same small group sizes and a few findings in common, so the thresholds are
    stricter without `disease`. The papers are those of `data`.
    """
    contrasts = data.tables.contrasts
    case_count = is_case.sum()
    control_count = len(is_case) - case_count
    candidate_mask = (contrasts.n_cases == case_count) & (contrasts.n_controls == control_count)
    if disease is not None:
        network, disease_index = locate_disease(data, disease, allow_unknown=True)
        subtype_matrix = build_subtype_matrix(network, network.tables.diseases)
        table_indices = network.disease_table_indices[[disease_index]]
        subtype_indices = subtype_matrix[table_indices].indices
        parent_indices = subtype_matrix[:, table_indices].nonzero()[0]
        candidate_mask &= np.isin(contrasts.disease, [*subtype_indices, *parent_indices])
    findings = _get_paper_findings(data)
    findings = findings[candidate_mask[findings["contrast"]]]
    signed_z = (findings["taxid"].map(z).astype(float) * findings["sign"]).dropna()
    confirmed_counts = (signed_z > Z_95).groupby(findings["contrast"]).sum()
    shared_counts = signed_z.groupby(findings["contrast"]).size()
    is_distinctive = has_distinctive_sizes(case_count, control_count) and (
        disease is not None or len(is_case) >= _MIN_SAMPLE_COUNT_WITHOUT_DISEASE
    )
    min_confirmed = _MIN_FINDINGS_WITH_DISTINCTIVE_SIZES if is_distinctive else _MIN_FINDINGS
    min_fraction = _MIN_CONFIRMED_FRACTION if disease is not None else _MIN_CONFIRMED_FRACTION_WITHOUT_DISEASE
    duplicate_mask = (confirmed_counts >= min_confirmed) & (confirmed_counts >= min_fraction * shared_counts)
    reasons = {}
    for index in shared_counts.index[duplicate_mask]:
        reasons[index] = f"the same group sizes, and {confirmed_counts[index]} of its {shared_counts[index]} findings"
    return reasons


def _find_papers_by_hits(data: Dataset, hit_signs: pd.Series) -> dict[int, str]:
    """Return a reason, by contrast index, for each paper of `data` whose findings nearly equal `hit_signs`."""
    findings = _get_paper_findings(data)
    shared_mask = findings["taxid"].map(hit_signs) == findings["sign"]
    counts = shared_mask.groupby(findings["contrast"]).agg(["sum", "size"])
    duplicates = counts[is_nearly_identical(counts["sum"], counts["size"], len(hit_signs))]
    return {
        contrast_index: f"{shared_count} of its {finding_count} findings are these hits"
        for contrast_index, shared_count, finding_count in duplicates.itertuples()
    }


def find_duplicate_studies(study: UserStudy, data: Dataset, disease: str | None) -> list[DuplicateStudy]:
    """Return the cohorts and papers of `data` that duplicate `study`. `disease` restricts the match by group sizes."""
    taxa = study.taxa
    hit_signs = np.sign(_average_values_by_taxid(taxa, np.where(taxa["significant"], get_signs(taxa), np.nan)))
    reasons = _find_papers_by_hits(data, hit_signs[hit_signs != 0])
    if isinstance(study, MeasuredStudy):
        z = _average_values_by_taxid(taxa, _compute_unadjusted_z(study, data))
        groups = (study.cohort_file.cohort.is_case, study.analysis.model.is_case)
        group_sizes = np.sort([np.bincount(is_case) for is_case in groups], axis=1)
        reasons |= _find_papers_by_group_sizes(data, z, study.cohort_file.cohort.is_case, disease)
        reasons |= _find_duplicate_cohorts(data, z, group_sizes)
    elif len(study.fdr_row_indices):
        reasons |= _find_duplicate_cohorts(data, _average_values_by_taxid(taxa, compute_signed_z(taxa)), None)
    reason_by_study = {int(data.tables.contrasts.study[contrast]): reason for contrast, reason in reasons.items()}
    return [
        DuplicateStudy(index, build_study_reference(data.tables.studies, index).short_citation, reason)
        for index, reason in reason_by_study.items()
    ]

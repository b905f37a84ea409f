"""The ensemble's columns of a ranked table, including the short `reason` text of each candidate."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis import grades
from microbelink.evidence_synthesis.aggregation import aggregate_evidence
from microbelink.evidence_synthesis.established import KnownPairs
from microbelink.io.values import convert_signs_to_directions
from microbelink.models.ensemble.features import effect as effect_features
from microbelink.models.ensemble.features import report as report_features
from microbelink.utils.errors import format_count

DISEASE_SPECIFIC_SCOPE = "this disease"
GENERAL_SCOPE = "general"
_SUPPORTING_GRADES = (grades.STRONG, grades.MODERATE, grades.WEAK)
_WEAK_REASON = "too little evidence for a direction"
_NO_PAPER_TEXTS = ("no paper on this disease names it", "reported only elsewhere or through its members")
"""The clause for a pair with no paper at its site, indexed by whether the pair counts as reported."""
_REASON_TEMPLATES = {
    effect_features.SAME_DISEASE_COHORTS_CATEGORY: "leans {direction} in this disease's cohorts",
    effect_features.SAME_DISEASE_PAPERS_CATEGORY: "{direction} in this disease's papers",
    effect_features.SAME_DISEASE_RELATED_TAXA_CATEGORY: "its relatives are {direction} in this disease",
    effect_features.SAME_DISEASE_COABUNDANT_TAXA_CATEGORY: "varies with taxa that change in this disease",
    effect_features.SIMILAR_DISEASES_CATEGORY: "{direction} in cohorts of like diseases",
    effect_features.NONSPECIFIC_EFFECT_CATEGORY: "{direction} in illness in general",
    report_features.SITE_CATEGORY: "often reported for other diseases",
    report_features.SIMILAR_STUDIES_CATEGORY: "reported in studies with like findings",
    report_features.MESH_CATEGORY: "reported for related diseases",
    report_features.LINKED_RELATED_TAXA_CATEGORY: "its relatives are reported for this disease",
    report_features.REPORTED_RANKS_CATEGORY: "this disease's studies resolve its rank",
    report_features.USER_SIMILARITY_CATEGORY: "like this disease's microbes, by your similarity",
}


class _StudyCounts(NamedTuple):
    """The counts of one pair's papers and cohorts. The fields are columns of the evidence table."""

    studies: int
    increased: int
    decreased: int
    cohorts: int
    cohorts_increased: int
    cohorts_decreased: int


def _summarize_direct_evidence(data: Dataset, rows: np.ndarray, columns: np.ndarray, sites: np.ndarray) -> pd.DataFrame:
    """Return the fields of `_StudyCounts`, `consensus_sign` and `is_supported` for each pair at its one of `sites`.

    The pairs are given by `rows` and `columns` in `data`. A pair is supported if its grade is weak or better.
    """
    pairs = pd.DataFrame({"disease": data.disease_table_indices[rows], "microbe": data.microbe_table_indices[columns]})
    field_names = [*_StudyCounts._fields, "consensus_sign", "is_supported"]
    evidence = np.zeros((len(pairs), len(field_names)), int)
    for site, site_pairs in pairs.groupby(sites):
        diseases = site_pairs["disease"].unique()
        microbes = site_pairs["microbe"].unique()
        table = aggregate_evidence(data, diseases, microbes, str(site), include_specificity=False).table
        table = table.assign(is_supported=table["grade"].isin(_SUPPORTING_GRADES).astype(int))
        evidence[site_pairs.index] = site_pairs.merge(table, "left")[field_names].fillna(0)
    return pd.DataFrame(evidence, columns=field_names)


def _format_cohort_counts(sign: float, counts: _StudyCounts) -> str:
    """Return the results of the cohorts in `counts`, with the more frequent direction first, or else that of `sign`."""
    results = [("higher", counts.cohorts_increased), ("lower", counts.cohorts_decreased)]
    if (counts.cohorts_decreased, -sign) > (counts.cohorts_increased, sign):
        results.reverse()
    changes = " and ".join(f"{direction} in {count}" for direction, count in results if count)
    cohort_text = format_count(counts.cohorts, "cohort")
    return f"{changes} of {cohort_text} of this disease" if changes else f"unchanged in its {cohort_text}"


def _format_reason(sign: float, leading_category: str, no_paper_text: str, counts: _StudyCounts) -> str:
    """Return the `reason` of one pair: the largest contribution, then the results of its cohorts and papers.

    Args:
        sign: The predicted direction, or 0 if it is unclear.
        leading_category: The feature category with the largest contribution, or "".
        no_paper_text: The clause to append if no paper reports the pair.
        counts: The pair's papers and cohorts.
    """
    cohorts_agree = sign * (counts.cohorts_increased - counts.cohorts_decreased) > 0
    counts_state_category = cohorts_agree and leading_category == effect_features.SAME_DISEASE_COHORTS_CATEGORY
    clauses = []
    if leading_category and not counts_state_category:
        template = _REASON_TEMPLATES[leading_category]
        can_fill = sign != 0 or "{direction}" not in template
        clauses.append(template.format(direction="higher" if sign > 0 else "lower") if can_fill else _WEAK_REASON)
    if counts.cohorts:
        clauses.append(_format_cohort_counts(sign, counts))
    if counts.studies:
        clauses.append(f"{format_count(counts.studies, 'paper')} ({counts.increased} up, {counts.decreased} down)")
    elif no_paper_text:
        clauses.append(no_paper_text)
    return "; ".join(clauses)


def _format_reasons(
    signs: np.ndarray, leading_categories: np.ndarray, no_paper_texts: np.ndarray, counts: pd.DataFrame
) -> np.ndarray:
    """Return `_format_reason` for each row of `signs`, `leading_categories`, `no_paper_texts` and `counts`."""
    arguments = counts.assign(sign=signs, category=leading_categories, no_paper_text=no_paper_texts)
    reason_codes = arguments.groupby(list(arguments), sort=False, dropna=False).ngroup().to_numpy()
    _, first_indices = np.unique(reason_codes, return_index=True)
    reasons = [
        _format_reason(sign, category, no_paper_text, _StudyCounts(*pair_counts))
        for *pair_counts, sign, category, no_paper_text in arguments.iloc[first_indices].to_numpy(object).tolist()
    ]
    return np.array(reasons, object)[reason_codes]


def build_ensemble_columns(
    data: Dataset,
    rows: np.ndarray,
    columns: np.ndarray,
    sites: np.ndarray,
    values: dict[str, np.ndarray],
    known_pairs: KnownPairs,
) -> dict[str, object]:
    """Build the ensemble's columns of a ranked table.

    Args:
        data: The data that the ensemble is fitted to.
        rows: The disease index of each pair.
        columns: The microbe index of each pair.
        sites: The body site of each pair, or "" for none.
        values: The pairs' entries of `scorer.compute_output_columns`.
        known_pairs: Whether each pair is reported, and whether it is known.

    Returns:
        The columns by name, in display order.
    """
    evidence = _summarize_direct_evidence(data, rows, columns, sites)
    signs = values["sign"]
    no_paper_texts = np.array(_NO_PAPER_TEXTS if len(data.network.disease_indices) else ("", ""), object)
    no_paper_texts = no_paper_texts[known_pairs.reported_mask.astype(int)]
    reasons = _format_reasons(signs, values["leading_category"], no_paper_texts, evidence[list(_StudyCounts._fields)])
    directions = np.where(signs == 0, "unclear", convert_signs_to_directions(signs))
    # Related taxa and similar diseases also make a prediction specific, but are not evidence of the pair itself.
    supported_mask = (evidence["is_supported"] > 0) & (evidence["consensus_sign"] * signs >= 0)
    specific_mask = values["is_disease_specific"] & (
        values["leading_category"] != effect_features.NONSPECIFIC_EFFECT_CATEGORY
    )
    scopes = pd.array([GENERAL_SCOPE, DISEASE_SPECIFIC_SCOPE], dtype="str")[
        np.asarray(specific_mask & supported_mask, int)
    ]
    return {
        "probability": values["probability"],
        "lift": values["lift"],
        "expected_direction": pd.array(directions, dtype="str"),
        "confirmation": values["confirmation"],
        "direction_confidence": values["direction_confidence"],
        "effect": values["effect"],
        "prevalence": values["prevalence"],
        "cohorts": evidence["cohorts"].to_numpy(),
        "samples_needed": pd.array(values["samples_needed"], dtype="Int64"),
        "scope": scopes,
        "reason": pd.array(reasons, dtype="str"),
        "main_evidence": pd.array([category or None for category in values["leading_category"]], dtype="str"),
    }

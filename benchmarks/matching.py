"""The rate at which `match` ranks a taxon list's true disease highly, and its false positive rate on random lists."""

from functools import lru_cache

import numpy as np
import pandas as pd

import microbelink as ml
from benchmarks.public_cohorts import is_held_out_project
from benchmarks.reporting import format_ratio_of_means
from microbelink.data.signatures import build_signatures
from microbelink.datasets.correlations import load_site_correlations
from microbelink.evaluation.cohort_protocol import build_cohort_splits
from microbelink.evidence_synthesis.cohorts import MEASURED_RANKS, add_measured_nodes
from microbelink.matching.disease_ranking import compute_disease_p_values, compute_disease_scores
from microbelink.matching.null_models import (
    compute_mixture_loadings,
    has_unknown_correlations,
    requires_direction_null,
    simulate_conservative_lists,
    simulate_hit_directions,
    simulate_hit_lists,
    simulate_tested_lists,
)
from microbelink.matching.signature import build_signature
from microbelink.matching.signature_similarity import SignatureBatch, SignatureSimilarity
from microbelink.stats.significance import NOMINAL_ALPHA, NULL_AUC

CUTOFF = 2019
MIN_TAXON_COUNT = 5
SITES = ("gut", "oral", "airway", "skin", "vaginal")
_NULL_DRAW_COUNT = 199
_MIN_PROJECTS_PER_DISEASE = 4
_OVERSAMPLING_FACTOR = 3
"""A random list is drawn from this many findings per taxon, because findings can repeat a taxon."""
_IBD_NAMES = ["Crohn Disease", "Colitis, Ulcerative", "Inflammatory Bowel Diseases"]
"""Each of these diseases counts as correct for a cohort of any of them."""
_COLORECTAL_CANCER = "Colorectal Neoplasms"


def compute_top_k_hit(scores, target_mask, k):
    """Return the probability that the best of `target_mask` is in the top `k` `scores`, with ties broken at random."""
    target_score = scores[target_mask].astype(float).max(initial=-np.inf)
    higher_count = (scores > target_score).sum()
    tied_count = (scores[~target_mask] == target_score).sum()
    return float(np.clip((k - higher_count) / (1 + tied_count), 0, 1))


@lru_cache(maxsize=len(SITES))
def _get_loadings(data, site, excluded_project):
    return compute_mixture_loadings(data, load_site_correlations(site, excluded_project))


def simulate_p_values(similarity, signature, site, seed, draw_count=999, excluded_project=None):
    """Return each disease's unadjusted and adjusted P values, as `match` computes them for a result file.

    Args:
        similarity: The SignatureSimilarity of the data.
        signature: A SignatureBatch of one signature.
        site: The site group, or None.
        seed: The seed of the null signatures.
        draw_count: The number of null signatures.
        excluded_project: A project whose cohorts' own correlations are not used, or None.
    """
    rng = np.random.default_rng(seed)
    data = similarity.data
    (pooled_loadings,) = _get_loadings(data, None, None)
    if has_unknown_correlations(signature, data, site, load_site_correlations(site, excluded_project)):
        site_loadings = _get_loadings(data, site, excluded_project)
        nulls = simulate_conservative_lists(signature, site_loadings, pooled_loadings, draw_count, rng)
    elif signature.includes_unchanged:
        nulls = [simulate_tested_lists(signature, _get_loadings(data, site, excluded_project), draw_count, rng)]
    else:
        nulls = [simulate_hit_lists(signature, similarity, site, pooled_loadings, draw_count, rng)]
    if requires_direction_null(signature, site):
        nulls.append(simulate_hit_directions(signature, pooled_loadings, draw_count, rng))
    return np.max([compute_disease_p_values(similarity, signature, null, site) for null in nulls], axis=0)


def _iter_cohort_lists(atlas):
    """Yield the training data, project, contrast and tested taxa for each held-out cohort of `atlas` and rank."""
    observations = atlas.observations.query("taxon_match == 'same'")
    contrasts = atlas.contrasts.set_index("contrast")
    studies = atlas.studies.set_index("study")
    project_by_study = studies["people"].fillna(studies.index.to_series())
    rank_by_microbe = dict(zip(atlas.tables.microbes.names, atlas.tables.microbes.ranks, strict=True))
    for split in build_cohort_splits(atlas, fold_count=None, seed=0):
        training_data = split.build_training_data(atlas)
        for contrast_index in split.find_held_out_cohorts(atlas):
            contrast = contrasts.loc[contrast_index]
            tests = observations[observations["contrast"] == contrast_index]
            tests = tests.assign(direction=np.where(tests["effect"] > NULL_AUC, "increased", "decreased"))
            for rank in MEASURED_RANKS:
                taxa = tests[tests["microbe"].map(rank_by_microbe) == rank]
                if taxa["significant"].sum() >= MIN_TAXON_COUNT:
                    yield training_data, project_by_study[contrast["study"]], contrast, taxa


def _score_cohort_signature(signature, disease):
    """Return the metrics of the disease ranking for `signature`, whose true disease is `disease`."""
    similarity = SignatureSimilarity(signature.data)
    disease_names = signature.data.diseases.names
    target_mask = np.isin(disease_names, _IBD_NAMES if disease in _IBD_NAMES else disease)
    site = similarity.infer_site(signature.compared_taxa.microbe_indices[0])
    scores = compute_disease_scores(similarity, signature.compared_taxa, site)
    _, adjusted_p_values = simulate_p_values(similarity, signature.compared_taxa, site, 0, _NULL_DRAW_COUNT)
    false_cancer_hit = np.nan
    if disease != _COLORECTAL_CANCER:
        false_cancer_hit = compute_top_k_hit(scores, disease_names == _COLORECTAL_CANCER, 5)
    return {
        "first": compute_top_k_hit(scores, target_mask, 1),
        "top five": compute_top_k_hit(scores, target_mask, 5),
        "colorectal cancer in others' top five": false_cancer_hit,
        "own disease significant": (adjusted_p_values[target_mask] <= NOMINAL_ALPHA).any(),
    }


def evaluate_cohort_lists(atlas):
    """Return a row of metrics per list of the cohorts of `atlas`, each matched against the data without its project."""
    results = []
    for training_data, project, contrast, taxa in _iter_cohort_lists(atlas):
        disease = contrast["disease"]
        labels = {
            "site": "gut" if contrast["site"] == "gut" else "other",
            "project": project,
            "disease": "IBD" if disease in _IBD_NAMES else disease,
        }
        signatures = {
            "The changed taxa": build_signature(taxa[taxa["significant"]], training_data, is_measured=False),
            "All that was tested": build_signature(taxa, training_data, is_measured=True),
        }
        for list_type, signature in signatures.items():
            results.append({"list": list_type} | labels | _score_cohort_signature(signature, disease))
    return pd.DataFrame(results)


def summarize_cohort_lists(results):
    """Return rows of the mean metrics in `results`: for the gut, for its held-out projects, and for the other sites."""
    gut_results = results[results["site"] == "gut"]
    subsets = {
        "gut, all": gut_results,
        "gut, held-out half": gut_results[gut_results["project"].map(is_held_out_project)],
        "other sites, all": results[results["site"] != "gut"],
    }
    rows = []
    for label, subset in subsets.items():
        for list_type, list_results in subset.groupby("list", sort=False):
            means = list_results.mean(numeric_only=True).map("{:.3f}".format)
            rows.append({"list": list_type, "projects": label, "lists": len(list_results)} | means.to_dict())
    return rows


def summarize_by_disease(results):
    """Return a row of hit rates per disease of the gut lists in `results`, with the rarely studied diseases pooled."""
    gut_results = results[results["site"] == "gut"]
    project_counts = gut_results.groupby("disease")["project"].transform("nunique")
    diseases = gut_results["disease"].where(project_counts >= _MIN_PROJECTS_PER_DISEASE, "Other diseases")
    rows = []
    for disease, disease_results in gut_results.groupby(diseases):
        row = {"disease": disease, "projects": disease_results["project"].nunique()}
        for list_type, list_results in disease_results.groupby("list", sort=False):
            row["lists"] = len(list_results)
            row[list_type] = "{:.2f} / {:.2f}".format(*list_results[["first", "top five"]].mean())
        rows.append(row)
    return sorted(rows, key=lambda row: -row["lists"])


def _extract_signature(signatures, signature_index):
    """Return the row `signature_index` of `signatures` as a SignatureBatch."""
    microbe_indices = signatures.report_matrix[[signature_index]].indices
    signs = signatures.direction_matrix[[signature_index]].toarray()[:, microbe_indices]
    return SignatureBatch(microbe_indices[None], signs)


def _compute_max_jaccard(signatures, microbe_indices, disease_count):
    """Return, for each disease, the largest Jaccard index between `microbe_indices` and one of its `signatures`."""
    intersection_sizes = signatures.report_matrix[:, microbe_indices].sum(axis=1)
    union_sizes = len(microbe_indices) + signatures.report_matrix.sum(axis=1) - intersection_sizes
    maxima = np.zeros(disease_count)
    np.maximum.at(maxima, signatures.disease_indices, intersection_sizes / union_sizes)
    return maxima


def evaluate_later_papers(atlas):
    """Return one row with the top-5 hit rates for the papers of `atlas` after `CUTOFF`, matched against earlier ones.

    Undated findings are excluded, because they could be duplicates of the test papers or come from their cohorts.
    """
    data = atlas.select_findings(~np.isnan(atlas.findings.years))
    disease_count = data.shape[0]
    site_names = [*data.findings.sites, None]
    signatures = build_signatures(data)
    training_signatures = signatures.take(np.flatnonzero(signatures.years <= CUTOFF))
    test_mask = (
        (signatures.years > CUTOFF)
        & (signatures.report_matrix.sum(axis=1) >= MIN_TAXON_COUNT)
        & np.isin(signatures.disease_indices, training_signatures.disease_indices)
    )
    test_signatures = signatures.take(np.flatnonzero(test_mask))
    similarity = SignatureSimilarity(data, training_signatures)

    rows = []
    for signature_index, disease_index in enumerate(test_signatures.disease_indices):
        signature = _extract_signature(test_signatures, signature_index)
        microbe_indices = signature.microbe_indices[0]
        inferred_site = similarity.infer_site(microbe_indices)
        true_site = site_names[test_signatures.site_indices[signature_index]]
        scores_by_method = {
            "match": compute_disease_scores(similarity, signature, inferred_site),
            "match --site": compute_disease_scores(similarity, signature, true_site),
            "best Jaccard": _compute_max_jaccard(training_signatures, microbe_indices, disease_count),
            "most studied": np.bincount(training_signatures.disease_indices, minlength=disease_count),
        }
        target_mask = np.arange(disease_count) == disease_index
        row = {method: compute_top_k_hit(scores, target_mask, 5) for method, scores in scores_by_method.items()}
        _, adjusted_p_values = simulate_p_values(similarity, signature, inferred_site, 0, _NULL_DRAW_COUNT)
        row["own disease significant"] = float(adjusted_p_values[disease_index] <= NOMINAL_ALPHA)
        rows.append(row)

    table = pd.DataFrame(rows)
    means = table.mean().map("{:.3f}".format).to_dict()
    ratio = format_ratio_of_means(table["match"], table["best Jaccard"], pd.Series(test_signatures.disease_indices))
    return [{"lists": len(table)} | means | {"match / Jaccard": ratio}]


def _draw_random_signature(data, finding_indices, probabilities, list_size, rng):
    """Return a signature of up to `list_size` distinct taxa, drawn from `finding_indices` with `probabilities`."""
    drawn_indices = rng.choice(finding_indices, _OVERSAMPLING_FACTOR * list_size, replace=False, p=probabilities)
    _, first_indices = np.unique(data.network.microbe_indices[drawn_indices], return_index=True)
    selected_indices = drawn_indices[np.sort(first_indices)[:list_size]]
    microbe_indices = data.network.microbe_indices[selected_indices]
    return SignatureBatch(microbe_indices[None], data.findings.signs[selected_indices][None])


def measure_random_list_error_rate(data, site, list_count=200, list_size=20, draw_count=_NULL_DRAW_COUNT):
    """Measure the fraction of random taxon lists for which any disease is significant.

    Args:
        data: The Dataset.
        site: The site group whose findings are drawn, with their directions.
        list_count: The number of lists per sampling scheme.
        list_size: The number of taxa per list.
        draw_count: The number of null signatures per list.

    Returns:
        A row with the rates for uniform sampling of findings and of taxa, each with the true and the inferred site.
    """
    similarity = SignatureSimilarity(data)
    rng = np.random.default_rng(0)
    finding_indices = np.flatnonzero(data.findings.get_text_column("site") == site)
    microbe_indices = data.network.microbe_indices[finding_indices]
    report_counts = np.bincount(microbe_indices)[microbe_indices]

    def has_significant_disease(signature, query_site, seed):
        _, adjusted_p_values = simulate_p_values(similarity, signature, query_site, seed, draw_count)
        return adjusted_p_values.min() <= NOMINAL_ALPHA

    row = {"site": site}
    for label, weights in (("by reports", np.ones(len(finding_indices))), ("by taxa", 1 / report_counts)):
        true_site_errors = []
        inferred_site_errors = []
        for seed in range(list_count):
            signature = _draw_random_signature(data, finding_indices, weights / weights.sum(), list_size, rng)
            inferred_site = similarity.infer_site(signature.microbe_indices[0])
            error_by_site = {
                query_site: has_significant_disease(signature, query_site, seed) for query_site in {site, inferred_site}
            }
            true_site_errors.append(error_by_site[site])
            inferred_site_errors.append(error_by_site[inferred_site])
        row[f"{label}, --site"] = np.mean(true_site_errors)
        row[f"{label}, no site"] = np.mean(inferred_site_errors)
    return row


def build_tables():
    """Yield the title and rows of each table."""
    atlas = ml.load()
    cohort_results = evaluate_cohort_lists(atlas)
    yield "Hidden cohorts' lists", summarize_cohort_lists(cohort_results)
    yield "Hidden gut cohorts by disease (first / top five)", summarize_by_disease(cohort_results)
    yield f"Papers after {CUTOFF}", evaluate_later_papers(atlas)
    yield "Random lists", [measure_random_list_error_rate(add_measured_nodes(atlas), site) for site in SITES]

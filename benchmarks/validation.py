"""The accuracy of `validate`, and the ensemble's signature against classifiers that are trained on samples.

Run `python -m benchmarks.validation [PART]...`, with the cohorts' samples in the directory that MICROBELINK_COHORTS
names. The parts are `error`, `shuffles`, `sources` and `ensemble`.
"""

import argparse
import json
import os
import pickle
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

import microbelink as ml
from benchmarks.public_cohorts import exclude_project, is_held_out_project, shuffle_labels
from benchmarks.reporting import format_interval, print_table
from benchmarks.sample_classifiers import (
    FOREST,
    RIDGE_PENALTIES,
    build_cohort_table,
    list_training_cohorts,
    rank_cohort,
    score_all_cohorts,
)
from microbelink.data.loader import build_dataset_from_findings
from microbelink.data.lookup import locate_disease
from microbelink.datasets.cohorts import build_findings
from microbelink.datasets.correlations import TaxonCorrelations
from microbelink.evaluation.bootstrap import compute_bootstrap_means, compute_percentile_interval
from microbelink.evaluation.cohort_protocol import build_cohort_splits
from microbelink.evidence_synthesis.cohorts import add_measured_nodes
from microbelink.models.ensemble.model import Ensemble
from microbelink.models.ensemble.planned_cohort import PlannedCohort
from microbelink.stats.significance import NOMINAL_ALPHA, NULL_AUC
from microbelink.utils.logs import suppress_logging
from microbelink.validation.cohort_summaries import build_cohort_summaries, estimate_separations
from microbelink.validation.ensemble_signature import compute_ensemble_weights
from microbelink.validation.pooling import pool_separations
from microbelink.validation.source_detection import is_top_taxon_list
from tools.build_cohorts import build_tables, compute_cohort_factors
from tools.cohort_samples import read_cohorts

_SIGNATURE_SIZES = (10, 30)
_SHORT_SIGNATURE_SIZE = 3
_DRAW_COUNT = 10
_SHUFFLE_COUNT = 2
_MIN_PAPER_TAXON_COUNT = 5
_FOLD_COUNT = 10


def index_summaries(network, correlations_by_name=None):
    """Return the cohort summaries of `network` under `correlations_by_name`, by the name of the contrast."""
    summaries = build_cohort_summaries(network, correlations_by_name)
    return {network.tables.contrasts.name[summary.contrast_index]: summary for summary in summaries}


def draw_signature(summary, size, microbe_count, rng):
    """Return `microbe_count` weights, of which `size` are random signs from `rng` on taxa that `summary` tested."""
    columns = rng.permutation(summary.microbe_indices)[:size]
    return np.bincount(columns, rng.choice([-1, 1], len(columns)), microbe_count)


def select_top_taxa(summary, size, microbe_count):
    """Return `microbe_count` weights, which are the signs of the `size` most significant taxa of `summary`."""
    z = summary.statistics.effects / summary.statistics.standard_errors
    top_indices = np.argsort(-np.abs(z))[:size]
    return np.bincount(summary.microbe_indices[top_indices], np.sign(z[top_indices]), microbe_count)


def build_paper_signatures(network):
    """Return the directions in each paper's contrast of `network`, as lists of weights by disease and site."""
    tables = network.tables
    findings = tables.observations.take(network.findings.observation_indices)
    votes = network.findings.signs * ~findings.is_near_match
    signatures = {}
    for contrast_index, indices in pd.Series(findings.contrast).groupby(findings.contrast).indices.items():
        key = (tables.diseases.names[tables.contrasts.disease[contrast_index]], tables.contrasts.site[contrast_index])
        weights = np.bincount(network.network.microbe_indices[indices], votes[indices], network.shape[1])
        signatures.setdefault(key, []).append(np.sign(weights).astype(np.int8))
    return signatures


def compute_query_weights(network, summaries):
    """Return the ensemble's signature for each of `summaries` of `network`, by name, as `validate` computes it."""
    ensemble_weights = Ensemble().fit_with_cache(network).weights
    weights_by_name = {}
    for (disease, site), cohorts in build_cohort_table(network).groupby(["disease", "site"]):
        if site in ensemble_weights.cohort_sites:
            _, disease_index = locate_disease(network, disease)
            disease_summaries = [summaries[name] for name in cohorts.index]
            weights = compute_ensemble_weights(
                network, disease_index, site, disease_summaries, ensemble_weights.effect_weights
            )
            weights_by_name |= zip(cohorts.index, weights, strict=True)
    return weights_by_name


def iterate_signatures(network, summaries, rng):
    """Yield a cohort's name, a type of signature and its weights, for `summaries` of `network` and draws of `rng`."""
    microbe_count = network.shape[1]
    training_names = list_training_cohorts(network)
    paper_signatures = build_paper_signatures(network)
    for name, weights in compute_query_weights(network, summaries).items():
        yield name, "the ensemble's", weights
    for name, disease, site, *_ in build_cohort_table(network).itertuples():
        summary = summaries[name]
        for size in (_SHORT_SIGNATURE_SIZE, *_SIGNATURE_SIZES):
            for _ in range(_DRAW_COUNT):
                yield name, f"{size} random taxa", draw_signature(summary, size, microbe_count, rng)
            for other_name in rng.permutation(training_names.get(name, []))[:_DRAW_COUNT]:
                weights = select_top_taxa(summaries[other_name], size, microbe_count)
                yield name, f"top {size} of another project", weights
        candidates = paper_signatures.get((disease, site), [])
        candidates = [
            weights for weights in candidates if summary.count_measured_taxa(weights) >= _MIN_PAPER_TAXON_COUNT
        ]
        for index in rng.permutation(len(candidates))[:_DRAW_COUNT]:
            yield name, "a paper's findings", candidates[index].astype(float)


def convert_to_series(network, summary, weights):
    """Return `weights`, which has a value per column of `network`, by taxid for the taxa that `summary` tested."""
    return pd.Series(weights[summary.microbe_indices], network.microbes.ids[summary.microbe_indices])


def measure_errors(data, ranked_cohorts):
    """Return the absolute differences of the estimated AUC from that of `ranked_cohorts`, the samples of `data`."""
    network = add_measured_nodes(data)
    summaries = index_summaries(network)
    no_correlations = {
        name: TaxonCorrelations(ranked.ranks.columns.astype(int), np.zeros((ranked.ranks.shape[1], 1)))
        for name, ranked in ranked_cohorts.items()
    }
    summaries_by_method = {
        "own components": summaries,
        "pooled correlations": index_summaries(network, {}),
        "independent taxa": index_summaries(network, no_correlations),
    }
    rows = []
    for name, signature_type, weights in iterate_signatures(network, summaries, np.random.default_rng(0)):
        if summaries[name].count_measured_taxa(weights):
            auc = ranked_cohorts[name].compute_signature_auc(convert_to_series(network, summaries[name], weights))
            row = {"signature": signature_type}
            for method, method_summaries in summaries_by_method.items():
                row[method] = estimate_separations([method_summaries[name]], weights).auc[0] - auc
            rows.append(row)
    errors = pd.DataFrame(rows).set_index("signature")
    table = errors.abs().groupby("signature").mean()
    table.insert(0, "estimates", errors.groupby("signature").size())
    table["bias, own"] = errors["own components"].groupby("signature").mean()
    table["95th percentile, own"] = errors["own components"].abs().groupby("signature").quantile(0.95)
    return table.reset_index()


def summarize_shuffled_cohorts(public_cohorts, rng):
    """Return the network and the summaries of `public_cohorts`, with labels shuffled by `rng`."""
    shuffled_cohorts = [shuffle_labels(cohort, rng) for cohort in public_cohorts]
    network = add_measured_nodes(build_dataset_from_findings(build_findings(*build_tables(shuffled_cohorts))))
    correlations = {cohort.entry.cohort: compute_cohort_factors(cohort) for cohort in shuffled_cohorts}
    return network, index_summaries(network, correlations)


def measure_false_positives(data, public_cohorts, shuffle_count=_SHUFFLE_COUNT):
    """Return the error rates in `shuffle_count` shuffles of `public_cohorts`, for the top taxa of cohorts of `data`."""
    rng = np.random.default_rng(0)
    real_network = add_measured_nodes(data)
    real_summaries = build_cohort_summaries(real_network)
    tables = []
    for _ in range(shuffle_count):
        network, summaries = summarize_shuffled_cohorts(public_cohorts, rng)
        cohort_table = build_cohort_table(network).loc[list(summaries)]
        labels = (cohort_table["disease"] + ", " + cohort_table["site"]).to_numpy()
        cohorts = list(summaries.values())
        fallback_cohorts = build_cohort_summaries(network, {})
        for size in np.repeat(_SIGNATURE_SIZES, _DRAW_COUNT * 2):
            top_taxa = select_top_taxa(real_summaries[rng.integers(len(real_summaries))], size, real_network.shape[1])
            weights = pd.Series(top_taxa, real_network.microbes.ids)[top_taxa != 0]
            weights = weights.reindex(network.microbes.ids, fill_value=0).to_numpy()
            separations = estimate_separations(cohorts, weights)
            pooled = pool_separations(cohorts, separations, labels)
            estimates = {
                "one cohort": separations.compute_auc_columns(),
                "one cohort, pooled correlations": estimate_separations(
                    fallback_cohorts, weights
                ).compute_auc_columns(),
                "several projects": pooled[pooled["projects"] > 1],
            }
            tables += [pd.DataFrame(columns).assign(estimate=key, taxa=size) for key, columns in estimates.items()]
    table = pd.concat(tables).dropna(subset="p_value")
    table["interval covers 0.5"] = (table["auc_low"] <= NULL_AUC) & (table["auc_high"] >= NULL_AUC)
    table["P < 0.05"] = table["p_value"] < NOMINAL_ALPHA
    table["P < 0.01"] = table["p_value"] < 0.01
    groups = table.groupby(["estimate", "taxa"])
    return groups[["interval covers 0.5", "P < 0.05", "P < 0.01"]].mean().assign(tests=groups.size()).reset_index()


def measure_source_detection(data):
    """Return how often a list of the top taxa of a cohort of `data` is attributed to it, and to another project."""
    network = add_measured_nodes(data)
    summaries = build_cohort_summaries(network)
    rows = []
    for size in _SIGNATURE_SIZES:
        for source in summaries:
            weights = select_top_taxa(source, size, network.shape[1])
            groups = {
                cohort.subject_group
                for cohort in summaries
                if is_top_taxon_list(cohort, weights, network.microbes.ranks)
            }
            other_groups = groups - {source.subject_group}
            rows.append(
                {"taxa": size, "its source": source.subject_group in groups, "another project": bool(other_groups)}
            )
    return pd.DataFrame(rows).groupby("taxa").mean().reset_index()


def score_refitted_ensemble(data, public_cohorts, ranked_cohorts):
    """Return the AUC in `ranked_cohorts` of the ensemble's signature for each of `public_cohorts`, by name.

    The features are computed from `data` without the cohort's project, and the weights are fitted without its fold.
    """
    cohorts_by_name = {cohort.entry.cohort: cohort for cohort in public_cohorts}
    cohort_table = build_cohort_table(data)
    model = Ensemble()
    aucs = {}
    for split in build_cohort_splits(data, _FOLD_COUNT, seed=0):
        fold_scorer = model.fit(add_measured_nodes(split.build_training_data(data)))
        fold_cohorts = cohort_table[cohort_table["subject_group"].isin(split.held_out_subject_groups)]
        for _, project in fold_cohorts.groupby("subject_group"):
            project_network = add_measured_nodes(exclude_project(data, cohorts_by_name[project.index[0]]))
            for name, disease, site, _, assay, specimen in project.itertuples():
                network, disease_index = locate_disease(project_network, disease, allow_unknown=True)
                scorer = model.fit_extended_data(network, lambda scorer=fold_scorer: scorer)
                scorer = scorer.with_planned_cohort(PlannedCohort(assay=assay, specimen=specimen))
                expected = scorer.get_expected_effects(disease_index, site)
                if expected is not None:
                    weights = pd.Series(expected[1], network.microbes.ids[expected[0]]).groupby(level=0).sum()
                    aucs[name] = ranked_cohorts[name].compute_signature_auc(weights)
    return pd.Series(aucs)


def _format_mean_difference(differences, projects):
    """Return the mean of `differences`, with a 95% interval from resampling `projects`."""
    means = compute_bootstrap_means(differences.to_frame().reset_index(drop=True), projects.reset_index(drop=True), 0)
    return format_interval(differences.mean(), *compute_percentile_interval(means[:, 0]), decimals=3)


def compare_with_classifiers(data, public_cohorts, ranked_cohorts, classifier_aucs):
    """Print the mean AUC in `public_cohorts` of the ensemble's signature from `data`, and of `classifier_aucs`.

    `ranked_cohorts` are the samples. The ridge penalty is the best one in the half of the projects used for tuning.
    """
    network = add_measured_nodes(data)
    summaries = index_summaries(network)
    query_aucs = {
        name: ranked_cohorts[name].compute_signature_auc(convert_to_series(network, summaries[name], weights))
        for name, weights in compute_query_weights(network, summaries).items()
    }
    table = classifier_aucs.join(build_cohort_table(data)).assign(
        ensemble=score_refitted_ensemble(data, public_cohorts, ranked_cohorts),
        query=pd.Series(query_aucs),
        is_held_out=pd.Series({cohort.entry.cohort: is_held_out_project(cohort.project) for cohort in public_cohorts}),
    )
    unscored_count = table["ensemble"].isna().sum()
    table = table.dropna(subset="ensemble")
    ridge = table.loc[~table["is_held_out"], list(RIDGE_PENALTIES)].mean().idxmax()
    strata = {
        "all": table,
        "held-out half": table[table["is_held_out"]],
        "gut": table[table["site"] == "gut"],
        "other sites": table[table["site"] != "gut"],
    }
    rows = [
        {
            "cohorts": f"{stratum} ({len(aucs)})",
            **aucs[["ensemble", ridge, FOREST]].mean(),
            "gain over ridge": _format_mean_difference(aucs["ensemble"] - aucs[ridge], aucs["subject_group"]),
            "gain over forest": _format_mean_difference(aucs["ensemble"] - aucs[FOREST], aucs["subject_group"]),
            "ensemble, not refitted": aucs["query"].mean(),
        }
        for stratum, aucs in strata.items()
        if len(aucs)
    ]
    print_table(f"Mean AUC with the project hidden ({unscored_count} cohorts have no ensemble at their site)", rows)


def _load_or_compute(directory, file_name, compute_value):
    """Return the value pickled as `file_name` in `directory`, or call `compute_value` and store its result there."""
    if directory is None:
        return compute_value()
    path = directory / file_name
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(compute_value()))
    return pickle.loads(path.read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["error", "shuffles", "sources", "ensemble"])
    parser.add_argument("--cache", type=Path, help="A directory that keeps the samples and the classifiers' AUCs.")
    arguments = parser.parse_args()
    data = ml.load("atlas")
    cohort_directory = Path(os.environ["MICROBELINK_COHORTS"])
    public_cohorts = _load_or_compute(arguments.cache, "cohorts.pkl", lambda: read_cohorts(cohort_directory))
    ranked_cohorts = {cohort.entry.cohort: rank_cohort(cohort) for cohort in public_cohorts}
    if "error" in arguments.parts:
        print_table("Mean absolute error of the estimated AUC", measure_errors(data, ranked_cohorts))
    if "shuffles" in arguments.parts:
        print_table("Shuffled labels", measure_false_positives(data, public_cohorts))
    if "sources" in arguments.parts:
        print_table("A cohort's top taxa are attributed to", measure_source_detection(data))
    if "ensemble" in arguments.parts:
        training_names = list_training_cohorts(data)
        file_name = f"classifiers-{zlib.crc32(json.dumps(training_names, sort_keys=True).encode())}.pkl"
        classifier_aucs = _load_or_compute(
            arguments.cache, file_name, lambda: score_all_cohorts(ranked_cohorts, training_names)
        )
        compare_with_classifiers(data, public_cohorts, ranked_cohorts, classifier_aucs)


if __name__ == "__main__":
    with suppress_logging():
        main()

"""The false positive rates of `match` in scenarios where the groups do not differ.

A scenario is a function of a cohort's `abundances` (samples by taxa), its true labels `is_case`, and a random generator
`rng`. It returns the abundances, the metadata and the extra options to pass to `ml.match_details`.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

import microbelink as ml
from benchmarks.public_cohorts import exclude_project, get_named_abundances
from microbelink.stats.significance import NOMINAL_ALPHA
from microbelink.utils.logs import suppress_logging
from tools.build_cohorts import compute_correlations, pool_correlations

_DEPTH = 20_000
_REDUCED_DEPTH = _DEPTH / 10
_MAX_TRIPLICATE_SUBJECTS = 80
_REPLICATE_COUNT = 3
_NULL_AGREEMENT_RATE = 0.5


def _build_metadata(abundances, is_case, **columns):
    return pd.DataFrame({"group": np.where(is_case, "case", "control"), **columns}, abundances.index)


def _normalize_rows(abundances):
    return abundances.div(abundances.sum(axis=1), axis=0)


def _draw_counts(abundances, depths, rng):
    """Return Poisson read counts for `abundances`, whose expected row sums are `depths`."""
    expected_counts = _normalize_rows(abundances).mul(depths, axis=0)
    return pd.DataFrame(rng.poisson(expected_counts), abundances.index, abundances.columns)


def shuffle_labels(abundances, is_case, rng, **options):
    """Return the scenario with unchanged `abundances`, permuted `is_case`, and `options` for `ml.match_details`."""
    return abundances, _build_metadata(abundances, rng.permutation(is_case)), options


def triplicate_samples(abundances, is_case, rng):
    """Return the scenario with three samples per row of `abundances`, which differ by log-normal and Poisson noise."""
    subject_indices = np.sort(rng.permutation(len(is_case))[:_MAX_TRIPLICATE_SUBJECTS])
    subject_labels = rng.permutation(np.arange(len(subject_indices)) % 2 == 0)
    subject_ids = subject_indices.repeat(_REPLICATE_COUNT)
    sample_ids = [f"R{index:04}" for index in rng.permutation(len(subject_ids))]
    samples = abundances.iloc[subject_ids].set_axis(sample_ids)
    counts = _draw_counts(samples * rng.lognormal(0, 0.5, samples.shape), _DEPTH, rng)
    return counts, _build_metadata(counts, subject_labels.repeat(_REPLICATE_COUNT), subject_id=subject_ids), {}


def triplicate_samples_without_subject_ids(abundances, is_case, rng):
    """Return the scenario of `triplicate_samples`, without the metadata column `subject_id`."""
    counts, metadata, options = triplicate_samples(abundances, is_case, rng)
    return counts, metadata.drop(columns="subject_id"), options


def reduce_depth(abundances, is_case, rng):
    """Return the scenario with permuted `is_case`, and counts of `abundances` at a tenth of the depth in the cases."""
    labels = rng.permutation(is_case)
    depths = np.where(labels, _REDUCED_DEPTH, _DEPTH) * rng.lognormal(0, 0.3, len(labels))
    return _draw_counts(abundances, depths, rng), _build_metadata(abundances, labels), {}


def reduce_depth_of_proportions(abundances, is_case, rng):
    """Return the scenario of `reduce_depth`, with proportions instead of counts."""
    counts, metadata, options = reduce_depth(abundances, is_case, rng)
    return _normalize_rows(counts), metadata, options


def add_numeric_confounder(abundances, is_case, rng):
    """Return the age-adjusted scenario in which age affects the labels and a third of the taxa of `abundances`."""
    taxon_count = abundances.shape[1]
    ages = rng.standard_normal(len(is_case))
    slopes = rng.normal(0, 0.7, taxon_count)
    affected_mask = rng.random(taxon_count) < 1 / 3
    confounded_abundances = abundances * np.exp(np.outer(ages, slopes * affected_mask))
    labels = rng.random(len(ages)) < expit(1.5 * ages)
    return _normalize_rows(confounded_abundances), _build_metadata(abundances, labels, age=ages), {"adjust": ["age"]}


def add_categorical_confounder(abundances, is_case, rng):
    """Return the scenario whose random labels depend on the true disease status `is_case`, adjusted for that status."""
    labels = rng.random(len(is_case)) < np.where(is_case, 0.7, 0.3)
    return abundances, _build_metadata(abundances, labels, illness=np.where(is_case, "y", "n")), {"adjust": ["illness"]}


def ignore_confounder(abundances, is_case, rng):
    """Return the scenario of `add_numeric_confounder`, without the option `adjust`."""
    confounded_abundances, metadata, _ = add_numeric_confounder(abundances, is_case, rng)
    return confounded_abundances, metadata, {}


SCENARIOS = {
    "Shuffled labels": shuffle_labels,
    "Triplicates, with a column of subjects": triplicate_samples,
    "Triplicates, unmarked": triplicate_samples_without_subject_ids,
    "A tenth of the depth, as counts": reduce_depth,
    "A tenth of the depth, as proportions": reduce_depth_of_proportions,
    "A numeric confounder, adjusted": add_numeric_confounder,
    "A categorical confounder, adjusted": add_categorical_confounder,
    "A numeric confounder, not adjusted": ignore_confounder,
    "Shuffled labels, --method linda": partial(shuffle_labels, method="linda"),
    "Shuffled labels, --method ancombc2": partial(shuffle_labels, method="ancombc2"),
}


def find_false_positives(match):
    """Return whether `match` reports a significant disease, a significant agreement, and reversed groups."""
    agreement = match.agreement
    is_agreement_significant = not agreement.low <= _NULL_AGREEMENT_RATE <= agreement.high
    return {
        "disease": (match.diseases["p_adjusted"] <= NOMINAL_ALPHA).any(),
        "agreement": is_agreement_significant if agreement.taxa else np.nan,
        "reversal": agreement.reversed,
    }


def run_scenario(scenario, cohort, data, correlations, rng):
    """Match one simulated study three times: as samples, as a result table, and as a list of the taxa at P < 0.05.

    Args:
        scenario: One of the functions in `SCENARIOS`.
        cohort: The public cohort to simulate from.
        data: The Dataset to match against.
        correlations: The taxon correlations for the result table and the list, or None for the bundled ones.
        rng: The random generator.

    Returns:
        Whether each test gave a false positive, by its name.
    """
    abundances, metadata, options = scenario(get_named_abundances(cohort), cohort.is_case, rng)
    query = {"data": data, "disease": cohort.disease, "site": "gut", "top": None}
    match = ml.match_details(abundances, metadata=metadata, group="group", **query, **options)
    taxa = match.taxa.dropna(subset="p_value")
    false_positives = {
        "taxon": taxa["significant"].any(),
        "taxon, --prior": (taxa["q_informed"] <= NOMINAL_ALPHA).any(),
    }
    false_positives |= find_false_positives(match)

    result_table = taxa[["input", "direction", "p_value", "q_value"]].rename(columns={"input": "microbe"})
    hit_list = result_table[result_table["p_value"] < NOMINAL_ALPHA].dropna()[["microbe", "direction"]]
    for input_type, table in (("file", result_table), ("list", hit_list)):
        if taxa.loc[table.index, "taxid"].notna().any():
            table_match = replace(ml.match_details(table, **query), correlations=correlations)
            false_positives |= {
                f"{input_type}: {check_name}": is_false_positive
                for check_name, is_false_positive in find_false_positives(table_match).items()
            }
    return false_positives


def _run_cohort(cohort_index, cohort, other_correlations, run_counts):
    """Return a row per run on `cohort`. `run_counts` maps scenario names to their numbers of runs."""
    with suppress_logging():
        data = exclude_project(ml.load(), cohort)
        correlations = pool_correlations(other_correlations)
        rows = []
        for scenario_name, run_count in run_counts.items():
            scenario_index = list(SCENARIOS).index(scenario_name)
            for run_index in range(run_count):
                rng = np.random.default_rng([cohort_index, run_index, scenario_index])
                try:
                    false_positives = run_scenario(SCENARIOS[scenario_name], cohort, data, correlations, rng)
                except ml.InputError:  # A small cohort can have too few subjects in a simulated group.
                    false_positives = {"refused": True}
                rows.append({"scenario": scenario_name} | false_positives)
    return rows


def measure_false_positives(cohorts, run_counts):
    """Return a row per run on `cohorts`. `run_counts` maps scenario names to their numbers of runs per cohort.

    Each cohort's project is excluded from the evidence, the prior and the correlations.
    """
    correlations = [compute_correlations(cohort) for cohort in cohorts]
    tasks = []
    for cohort_index, cohort in enumerate(cohorts):
        other_correlations = [
            cohort_correlations
            for cohort_correlations, other_cohort in zip(correlations, cohorts, strict=True)
            if other_cohort.project != cohort.project
        ]
        tasks.append(delayed(_run_cohort)(cohort_index, cohort, other_correlations, run_counts))
    return pd.DataFrame([row for rows in Parallel(n_jobs=-1)(tasks) for row in rows])


def summarize_false_positives(runs):
    """Return a row per scenario in `runs`, with its false positive rates and its completed and rejected run counts."""
    groups = runs.astype(dict.fromkeys(runs.columns.drop("scenario"), float)).groupby("scenario", sort=False)
    rates = groups.mean().drop(columns="refused", errors="ignore").map("{:.1%}".format)
    completed_counts = groups["taxon"].count()
    return rates.assign(runs=completed_counts, refused=groups.size() - completed_counts).reset_index()

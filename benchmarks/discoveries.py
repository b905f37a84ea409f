"""The replication rate of a small study's discoveries, and their false discovery rate under spike-in effects."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control, mannwhitneyu

from benchmarks.public_cohorts import exclude_project, is_held_out_project
from microbelink.cohort.analysis import analyze_cohort
from microbelink.cohort.design import DesignOptions
from microbelink.cohort.table import Cohort
from microbelink.matching.prior import compute_prior, compute_taxon_prior_weights
from microbelink.stats.fdr import compute_q_values
from microbelink.stats.significance import NOMINAL_ALPHA

FDR = 0.05
REFERENCE_METHODS = {"linda": "LinDA, in R", "zicoseq": "ZicoSeq, in R"}
BASELINE = "Mann-Whitney with Benjamini-Hochberg"
PRIOR = "and prior weights (--prior)"
MIN_TESTED_PREVALENCE = 0.05
_MIN_SPIKED_PREVALENCE = 0.3
_MIN_SPIKED_COUNT = 4
_SPIKED_FRACTIONS = (0.05, 0.3)
_FOLD_CHANGE_RANGE = (2, 8)


def run_reference_methods(directory, *methods):
    """Run the R `methods` on each NAME.tsv in `directory`, and write their results to NAME.METHOD."""
    subprocess.run(["Rscript", Path(__file__).with_name("peers.R"), directory, *methods], check=True)


def analyze_independent_samples(abundances, is_case, seed=0):
    """Return the analysis of `abundances` by `is_case`, with permutations from `seed`, and the tested taxids.

    The values are taken as proportions of the whole sample, and the rows as independent subjects.
    """
    cohort = replace(Cohort.from_frame(abundances, is_case), totals=np.ones(len(is_case)))
    cohort.metadata["sample"] = cohort.metadata.index
    analysis = analyze_cohort(cohort, DesignOptions(subject="sample"), seed=seed)
    return analysis, abundances.columns[analysis.tested_indices]


def compute_informed_q_values(analysis, taxids, prior):
    """Return the q values of the tested `taxids` of `analysis`, weighted by `prior`."""
    taxa = pd.DataFrame({"taxid": taxids, "taxon_match": "same"})
    return analysis.compute_q_values(compute_taxon_prior_weights(taxa, prior, analysis.model.information))


def _find_discoveries(abundances, is_case, prior, seed):
    """Return the discoveries' signs by taxid for each method from `BASELINE` to `PRIOR`, and the tested taxids."""
    analysis, taxids = analyze_independent_samples(abundances, is_case, seed)
    tests = analysis.result.tests
    values = abundances[taxids].to_numpy()
    baseline_tests = mannwhitneyu(values[is_case], values[~is_case], method="asymptotic")
    q_values_by_method = {
        BASELINE: false_discovery_control(baseline_tests.pvalue),
        "Ranks with a t reference": false_discovery_control(tests.p_values),
        "and Storey's null fraction": compute_q_values(tests),
        "and the permutation null (the default)": analysis.compute_q_values(),
        PRIOR: compute_informed_q_values(analysis, taxids, prior),
    }
    signs = pd.Series(tests.signs, taxids)
    return {method: signs[q_values <= FDR] for method, q_values in q_values_by_method.items()}, taxids


def _draw_sample_mask(is_case, group_size, rng):
    """Return a mask of `group_size` random cases and `group_size` random controls."""
    case_indices = rng.choice(np.flatnonzero(is_case), group_size, replace=False)
    control_indices = rng.choice(np.flatnonzero(~is_case), group_size, replace=False)
    return np.isin(np.arange(len(is_case)), [case_indices, control_indices])


def _compute_replication_tests(abundances, is_case):
    """Return the `sign` and `p_value` of each tested taxon of `abundances`, by taxid."""
    analysis, taxids = analyze_independent_samples(abundances, is_case)
    return pd.DataFrame({"sign": np.sign(analysis.rank_fit.z), "p_value": analysis.rank_fit.p_value}, taxids)


def _score_discoveries(signs, replication_tests):
    """Count the discoveries in `signs`, and those that `replication_tests` replicate or agree with in direction."""
    replication_tests = replication_tests.reindex(signs.index)
    agreement_mask = signs == replication_tests["sign"]
    replicated_mask = agreement_mask & (replication_tests["p_value"] < NOMINAL_ALPHA)
    return {"discoveries": len(signs), "replicated": replicated_mask.sum(), "same direction": agreement_mask.sum()}


def _score_reference_methods(directory, reference_draws):
    """Return a row per result of `REFERENCE_METHODS` on the tables in `directory`.

    `reference_draws` maps each table's draw id to the key columns of its rows and to its replication tests.
    """
    run_reference_methods(directory, *REFERENCE_METHODS)
    rows = []
    for path in Path(directory).iterdir():
        method = path.suffix.removeprefix(".")
        if method in REFERENCE_METHODS:
            key_columns, replication_tests = reference_draws[int(path.stem)]
            signs = pd.read_csv(path, sep="\t", index_col="taxon").query("q_value <= @FDR")["sign"]
            scores = _score_discoveries(signs, replication_tests)
            rows.append(key_columns | {"method": REFERENCE_METHODS[method]} | scores)
    return rows


def measure_replication(cohorts, atlas, group_size, draw_count=20, reference_draw_count=5):
    """Draw small studies from each cohort, and test their discoveries in its remaining samples.

    Args:
        cohorts: The public cohorts. Those with a group smaller than twice `group_size` are skipped.
        atlas: The Dataset that the prior is computed from, after excluding each cohort's project.
        group_size: The number of cases, and of controls, in each draw.
        draw_count: The number of draws per cohort and taxonomic rank.
        reference_draw_count: How many of the first draws are also analyzed by `REFERENCE_METHODS`.

    Returns:
        A table with one row per draw and method.
    """
    rng = np.random.default_rng(group_size)
    rows = []
    reference_draws = {}
    with tempfile.TemporaryDirectory() as directory:
        for cohort in cohorts:
            if np.bincount(cohort.is_case).min() < 2 * group_size:
                continue
            prior = compute_prior(exclude_project(atlas, cohort), cohort.disease, "gut")
            for abundances in cohort.relative_abundances.values():
                for draw_index in range(draw_count):
                    sample_mask = _draw_sample_mask(cohort.is_case, group_size, rng)
                    samples = abundances[sample_mask]
                    is_case = cohort.is_case[sample_mask]
                    replication_tests = _compute_replication_tests(
                        abundances[~sample_mask], cohort.is_case[~sample_mask]
                    )
                    discoveries, taxids = _find_discoveries(samples, is_case, prior, seed=draw_index)
                    null_discoveries, _ = _find_discoveries(samples, rng.permutation(is_case), prior, seed=draw_index)

                    draw_id = len(rows)
                    key_columns = {"draw": draw_id, "held out": is_held_out_project(cohort.project)}
                    for method, signs in discoveries.items():
                        row = key_columns | {"method": method, "shuffled": len(null_discoveries[method]) > 0}
                        rows.append(row | _score_discoveries(signs, replication_tests))
                    if draw_index < reference_draw_count:
                        table = samples[taxids].assign(group=is_case.astype(int))
                        table.to_csv(Path(directory, f"{draw_id}.tsv"), sep="\t", index=False)
                        reference_draws[draw_id] = (key_columns, replication_tests)
        if reference_draws:
            rows += _score_reference_methods(directory, reference_draws)
    return pd.DataFrame(rows)


def summarize_replication(results):
    """Return a row per method in `results`. Each ratio is over the draws for which both methods have a result."""
    replicated_counts = results.pivot(index="draw", columns="method", values="replicated")
    held_out_mask = results.groupby("draw")["held out"].first()
    rows = []
    for method, method_results in results.groupby("method", sort=False):
        paired_counts = replicated_counts[replicated_counts[method].notna()]
        totals = paired_counts.sum()
        held_out_totals = paired_counts[held_out_mask[paired_counts.index]].sum()
        agreement_rate = method_results["same direction"].sum() / method_results["discoveries"].sum()
        null_outcomes = method_results["shuffled"]
        rows.append(
            {
                "method": method,
                "draws": len(method_results),
                "discoveries": f"{method_results['discoveries'].mean():.1f}",
                "replicated": f"{method_results['replicated'].mean():.1f}",
                "over the first row": f"{totals[method] / totals[BASELINE]:.2f}",
                "on held-out projects": f"{held_out_totals[method] / held_out_totals[BASELINE]:.2f}",
                "--prior over it": f"{totals[PRIOR] / totals[method]:.2f}",
                "same direction": f"{agreement_rate:.0%}",
                "shuffles with a discovery": "" if null_outcomes.isna().all() else f"{null_outcomes.mean():.1%}",
            }
        )
    return rows


def add_spike_in_effects(abundances, is_case, signs, fraction, rng):
    """Add random fold changes to some prevalent taxa.

    The spiked taxa keep their sum in each sample, so the null hypothesis holds exactly for every other taxon.

    Args:
        abundances: The relative abundances, as samples by taxids.
        is_case: A mask of the samples to change.
        signs: The direction of the effect for each taxid: 1 or -1.
        fraction: The fraction of the tested taxa to change.
        rng: The random generator.

    Returns:
        The modified abundances, and the taxids of the spiked taxa.
    """
    prevalences = (abundances > 0).mean()
    candidate_taxids = abundances.columns[prevalences >= _MIN_SPIKED_PREVALENCE]
    tested_count = (prevalences >= MIN_TESTED_PREVALENCE).sum()
    requested_count = max(_MIN_SPIKED_COUNT, int(fraction * tested_count))
    spiked_taxids = rng.choice(candidate_taxids, min(len(candidate_taxids), requested_count), replace=False)
    fold_changes = rng.uniform(*_FOLD_CHANGE_RANGE, len(spiked_taxids)) ** signs[spiked_taxids].to_numpy()
    spiked_abundances = abundances[spiked_taxids] * np.where(is_case[:, None], fold_changes, 1)
    scale_factors = (abundances[spiked_taxids].sum(axis=1) / spiked_abundances.sum(axis=1)).fillna(0)
    result = abundances.copy()
    result[spiked_taxids] = spiked_abundances.mul(scale_factors, axis=0)
    return result, spiked_taxids


def measure_spike_in_fdr(cohorts, atlas, run_count=4):
    """Return the mean false discovery proportion over `run_count` runs per spiked fraction and rank of `cohorts`.

    The spike-in effects have the directions that the prior from `atlas` expects.
    """
    rng = np.random.default_rng(0)
    rows = []
    for cohort in cohorts:
        prior = compute_prior(exclude_project(atlas, cohort), cohort.disease, "gut")
        reversed_prior = prior.assign(effect=-prior["effect"])
        for abundances in cohort.relative_abundances.values():
            expected_effects = prior["effect"].reindex(abundances.columns.astype(str)).to_numpy()
            signs = pd.Series(np.where(expected_effects > 0, 1, -1), abundances.columns)
            for fraction in np.tile(_SPIKED_FRACTIONS, run_count):
                is_case = rng.permutation(cohort.is_case)
                spiked_abundances, spiked_taxids = add_spike_in_effects(abundances, is_case, signs, fraction, rng)
                analysis, taxids = analyze_independent_samples(spiked_abundances, is_case)
                q_values_by_criterion = {
                    "the default": analysis.compute_q_values(),
                    "--prior": compute_informed_q_values(analysis, taxids, prior),
                    "a reversed prior": compute_informed_q_values(analysis, taxids, reversed_prior),
                }
                for criterion, q_values in q_values_by_criterion.items():
                    discovered_taxids = taxids[q_values <= FDR]
                    false_discovery_count = (~discovered_taxids.isin(spiked_taxids)).sum()
                    rows.append(
                        {
                            "criterion": criterion,
                            "planted": f"{fraction:.0%} of taxa",
                            "FDR": false_discovery_count / max(len(discovered_taxids), 1),
                            "discoveries": len(discovered_taxids),
                        }
                    )
    groups = pd.DataFrame(rows).groupby(["planted", "criterion"], sort=False)
    return groups.agg(runs=("FDR", "size"), discoveries=("discoveries", "mean"), FDR=("FDR", "mean")).reset_index()

"""The false positive rate of `match` on result files and lists from the cohorts outside the gut, with shuffled labels.

Usage: python -m benchmarks.site_false_alarms
"""

import numpy as np
import pandas as pd

import microbelink as ml
from benchmarks.matching import simulate_p_values
from benchmarks.public_cohorts import exclude_project, is_held_out_project, load_cohorts
from benchmarks.reporting import print_table
from microbelink.evidence_synthesis.cohorts import add_measured_nodes
from microbelink.matching.signature_similarity import MAX_ABSOLUTE_Z, SignatureBatch, SignatureSimilarity
from microbelink.stats.significance import NOMINAL_ALPHA, Z_95
from tools.build_cohorts import analyze_public_cohort

_FIRST_SHUFFLE_INDEX = 500
"""The earlier shuffles of each cohort were used to choose the null models."""
_SHUFFLE_COUNT = 20
_SPUTUM_SHUFFLE_COUNT = 150
_NULL_DRAW_COUNT = 199


def _iter_shuffled_signatures(cohort, data, shuffle_count):
    """Yield each input type and its signature over `data`, for `shuffle_count` shuffles of `cohort`."""
    analysis = analyze_public_cohort(cohort)
    index_by_taxid = {taxid: index for index, taxid in enumerate(data.microbes.taxids.to_numpy(int, na_value=0))}
    tested_taxids = cohort.taxids[analysis.tested_indices]
    known_mask = np.isin(tested_taxids, list(index_by_taxid))
    microbe_indices = np.array([[index_by_taxid[taxid] for taxid in tested_taxids[known_mask]]])
    for z in analysis.null_z[_FIRST_SHUFFLE_INDEX:][:shuffle_count, known_mask]:
        clipped_z = np.clip(z, -MAX_ABSOLUTE_Z, MAX_ABSOLUTE_Z)
        yield "result file", SignatureBatch(microbe_indices, clipped_z[None], includes_unchanged=True)
        hit_mask = np.abs(z) > Z_95
        if hit_mask.any():
            yield "list", SignatureBatch(microbe_indices[:, hit_mask], np.sign(z[hit_mask])[None])


def measure_false_positives(cohorts, shuffle_count=_SHUFFLE_COUNT):
    """Return a row per run on `shuffle_count` shuffles of each of `cohorts`.

    Each cohort's project is excluded from the evidence and from its site's cohorts.
    """
    atlas = ml.load()
    rows = []
    for cohort in cohorts:
        site = cohort.entry.site
        similarity = SignatureSimilarity(add_measured_nodes(exclude_project(atlas, cohort)))
        labels = {"site": site, "is_held_out": is_held_out_project(cohort.project)}
        for seed, (input_type, signature) in enumerate(
            _iter_shuffled_signatures(cohort, similarity.data, shuffle_count)
        ):
            _, p_values = simulate_p_values(similarity, signature, site, seed, _NULL_DRAW_COUNT, cohort.project)
            rows.append(labels | {"input": input_type, "is_false_positive": p_values.min() <= NOMINAL_ALPHA})
    return pd.DataFrame(rows)


def summarize_false_positives(runs):
    """Return the rates in `runs` by input type: for all projects, for the held-out half, and for each site."""
    subsets = {"all": runs, "held-out half": runs[runs["is_held_out"]]} | dict(list(runs.groupby("site")))
    return [
        {"projects": label, "input": input_type, "runs": len(outcomes), "any disease": f"{outcomes.mean():.1%}"}
        for label, subset in subsets.items()
        for input_type, outcomes in subset.groupby("input")["is_false_positive"]
    ]


def main():
    runs = measure_false_positives([cohort for cohort in load_cohorts() if cohort.entry.site != "gut"])
    print_table("Shuffled labels outside the gut", summarize_false_positives(runs))
    sputum_cohorts = [cohort for cohort in load_cohorts() if cohort.entry.specimen == "sputum"]
    sputum_runs = measure_false_positives(sputum_cohorts, _SPUTUM_SHUFFLE_COUNT)
    print_table("Shuffled labels of shotgun sputum", summarize_false_positives(sputum_runs))


if __name__ == "__main__":
    main()

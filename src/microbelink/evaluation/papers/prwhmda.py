"""The experiments of Wu et al. 2018 (doi:10.7150/ijbs.24539)."""

import numpy as np
import pandas as pd

from microbelink.evaluation.metrics import compute_hits_at_k
from microbelink.evaluation.papers.claims import (
    KFOLD_TOLERANCES,
    LOOCV_TOLERANCES,
    RECONSTRUCTION_NOTES,
    PaperReproduction,
    read_published_rankings,
)
from microbelink.evaluation.papers.cross_validation import (
    BASELINE_MODEL,
    CrossValidationRunner,
    build_roc_table,
    compute_global_auc,
)
from microbelink.evaluation.tuning import Objective, build_search_space, run_swarm
from microbelink.models.published.prwhmda import PRWHMDA
from microbelink.prediction.predictor import fit

_PUBLISHED_LOOCV_AUCS = {"prwhmda": 0.915, "rwrhmda": 0.8112, "katzhmda": 0.8332, "birwhmda": 0.8964}
_PUBLISHED_KFOLD_AUC = 0.8875
_PUBLISHED_PARAMETER_SET_AUCS = {"parameters 1": 0.49, "parameters 2": 0.8996}
# The numbers of held-out pairs inside and outside their disease's top 10.
_PUBLISHED_HIT_COUNT = 325
_PUBLISHED_MISS_COUNT = 125
_CASE_STUDY_LENGTH = 10
_CASE_STUDY_TOLERANCES = (0, 3)
_PERCENT_TOLERANCE = 0.01
_DIAGNOSIS_NOTE = "See the diagnosis of PRWHMDA's AUC."


def _rank_zero_scores_first(ranks: pd.DataFrame) -> pd.DataFrame:
    """Return `ranks` as if a score of 0 were mistaken for rank 1. This serves only to diagnose the published AUC."""
    count_columns = ["above_global", "tied_global", "above_disease", "tied_disease"]
    return ranks.assign(**{column: ranks[column].where(ranks["score"] != 0, 0) for column in count_columns})


def _diagnose_published_auc(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add tables to `reproduction` that show how ranking scores of 0 first approximates the published AUC.

    `runner` performs the cross-validation.
    """
    ranks = runner.loocv_ranks["prwhmda"]
    zero_mask = ranks["score"] == 0
    cold_zero_mask = zero_mask & ~ranks["warm"]
    inflated_ranks = _rank_zero_scores_first(ranks)
    reproduction.tables["loocv-ranks"] = ranks[
        ["disease", "microbe", "warm", "score", "rank_global", "rank_disease", "above_disease"]
    ]
    reproduction.tables["diagnosis"] = pd.DataFrame(
        [
            ("LOOCV rounds", f"{len(ranks)}"),
            ("Rounds in which the held-out pair scores 0", f"{zero_mask.sum()}"),
            ("Of those, rounds that leave its microbe or disease with no link", f"{cold_zero_mask.sum()}"),
            ("AUC over all rounds", f"{compute_global_auc(ranks):.4f}"),
            ("AUC over the rounds with a score above 0", f"{compute_global_auc(ranks[~zero_mask]):.4f}"),
            ("AUC if the rounds that score 0 are counted as ranked first", f"{compute_global_auc(inflated_ranks):.4f}"),
            ("Published AUC", f"{_PUBLISHED_LOOCV_AUCS['prwhmda']}"),
            ("Pairs in their disease's top 10", f"{compute_hits_at_k(ranks, 10).sum():.0f}"),
            (
                "The same, if the rounds that score 0 are counted as ranked first",
                f"{compute_hits_at_k(inflated_ranks, 10).sum():.0f}",
            ),
            ("Published pairs in the top 10", f"{_PUBLISHED_HIT_COUNT}"),
        ],
        columns=["quantity", "value"],
    )


def _reproduce_parameter_sets(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the ROC curves and AUCs of the two parameter sets in Fig. 2 to `reproduction`, using `runner`."""
    models = {
        "parameters 1": PRWHMDA(lam=0.99, gamma=0.078, eta=0.44, xi=0.10),
        "parameters 2": PRWHMDA(lam=0.35, gamma=0.2, eta=0.25, xi=0.6),
    }
    ranks = runner.compute_ranks(models, runner.loocv_splits, "Parameter sets")
    reproduction.tables["fig2-roc"] = build_roc_table(ranks, list(models))
    for label, published_auc in _PUBLISHED_PARAMETER_SET_AUCS.items():
        auc = compute_global_auc(ranks[label])
        inflated_auc = compute_global_auc(_rank_zero_scores_first(ranks[label]))
        reason = f"Counting scores of 0 as ranked first gives {inflated_auc:.4f}."
        reproduction.add_numeric_claim("Fig. 2", f"LOOCV AUC, {label}", published_auc, auc, LOOCV_TOLERANCES, reason)


def _reproduce_swarm_search(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the swarm's trace in Fig. 3 to `reproduction`, using the folds of `runner`.

    As in the paper, and unlike in `tune`, the fitness is computed on the same folds that are reported.
    """
    model = PRWHMDA()
    tuned_model, trace = run_swarm(
        runner.mapper,
        model,
        build_search_space(model, fixed_names=[], search_names=None),
        runner.loocv_splits,
        Objective(),
        particle_count=2,
        generation_count=27,
        mutation_probability=0.1,
        seed=runner.seed,
        start_from_model=False,
    )
    reproduction.tables["fig3-swarm"] = trace
    reproduction.tables["fig3-best-parameters"] = pd.DataFrame([tuned_model.parameters])
    zero_count = (runner.loocv_ranks["prwhmda"]["score"] == 0).sum()
    reason = f"{zero_count} pairs score 0 whatever the parameters, so no fitness can be near {_PUBLISHED_MISS_COUNT}."
    reproduction.add_numeric_claim(
        "Fig. 3",
        "Pairs outside the top 10 after 27 generations",
        _PUBLISHED_MISS_COUNT,
        trace["fitness"].iloc[-1],
        tolerances=(5, 25),
        reason=reason,
        digits=0,
    )


def _reproduce_cross_validation(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the LOOCV AUCs in Fig. 4 and the 5-fold AUC in the text to `reproduction`, using `runner`."""
    reasons = RECONSTRUCTION_NOTES | {
        "prwhmda": _DIAGNOSIS_NOTE,
        "katzhmda": "The WMGHMDA paper gives 0.8382 for this method.",
    }
    reproduction.tables["fig4-roc"] = build_roc_table(runner.loocv_ranks, [*_PUBLISHED_LOOCV_AUCS, BASELINE_MODEL])
    for model, published_auc in _PUBLISHED_LOOCV_AUCS.items():
        auc = compute_global_auc(runner.loocv_ranks[model])
        reproduction.add_numeric_claim(
            "Fig. 4", f"{model.upper()} AUC, LOOCV", published_auc, auc, LOOCV_TOLERANCES, reasons.get(model, "")
        )
    kfold_auc = compute_global_auc(runner.kfold_ranks["prwhmda"])
    reproduction.add_numeric_claim(
        "Text", "PRWHMDA AUC, 5-fold", _PUBLISHED_KFOLD_AUC, kfold_auc, KFOLD_TOLERANCES, _DIAGNOSIS_NOTE
    )


def _add_case_study_claims(reproduction: PaperReproduction, paper_item: str, disease: str, table: pd.DataFrame) -> None:
    """Add claims to `reproduction` on how many ranks and scores in `table` agree with the published ones.

    `table` is the case study of `disease`, which the paper reports in `paper_item`.
    """
    same_rank_count = (table["microbe"] == table["printed microbe"]).sum()
    quantity = f"{disease}: microbes at their printed rank"
    reproduction.add_numeric_claim(
        paper_item, quantity, _CASE_STUDY_LENGTH, same_rank_count, _CASE_STUDY_TOLERANCES, digits=0
    )
    for column, reason in (("percent", ""), ("three-parameter walk percent", RECONSTRUCTION_NOTES["rwrhmda"])):
        differences = (table[column] - table[f"printed {column}"]).abs()
        agreeing_count = int((differences <= _PERCENT_TOLERANCE).sum())
        description = column.replace("percent", "scores")
        quantity = f"{disease}: {description} within {_PERCENT_TOLERANCE} of the printed percent"
        reproduction.add_numeric_claim(
            paper_item, quantity, _CASE_STUDY_LENGTH, agreeing_count, _CASE_STUDY_TOLERANCES, reason, digits=0
        )


def _reproduce_case_studies(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the top 10 microbes of every disease to `reproduction`, and compare three diseases with Tables 1 to 3.

    The model is fitted to the data of `runner`.
    """
    predictor = fit(runner.data, "prwhmda")
    rwrhmda_scores = fit(runner.data, "rwrhmda").scores()
    all_predictions = predictor.predict(top=_CASE_STUDY_LENGTH)
    reproduction.tables["top10-all-diseases"] = all_predictions[["disease", "rank", "microbe", "score"]]
    for table_number, (disease, columns) in enumerate(read_published_rankings("prwhmda").items(), start=1):
        published_microbes, published_scores, published_rwrhmda_scores = columns
        predictions = predictor.predict(disease, top=_CASE_STUDY_LENGTH)
        top_rwrhmda_scores = rwrhmda_scores.loc[predictions["disease"].iloc[0], predictions["microbe"]].to_numpy()
        table = pd.DataFrame(
            {
                "disease": disease,
                "rank": predictions["rank"],
                "microbe": predictions["microbe"],
                "printed microbe": published_microbes,
                "percent": 100 * predictions["score"],
                "printed percent": np.array(published_scores, float),
                "three-parameter walk percent": 100 * top_rwrhmda_scores,
                "printed three-parameter walk percent": np.array(published_rwrhmda_scores, float),
            }
        )
        reproduction.tables[f"table{table_number}-case-study"] = table
        _add_case_study_claims(reproduction, f"Table {table_number}", disease, table)


def reproduce_prwhmda(runner: CrossValidationRunner) -> PaperReproduction:
    """Run every experiment of the PRWHMDA paper with `runner`, and return the tables and claims."""
    reproduction = PaperReproduction("prwhmda")
    _reproduce_parameter_sets(runner, reproduction)
    _reproduce_swarm_search(runner, reproduction)
    _reproduce_cross_validation(runner, reproduction)
    _diagnose_published_auc(runner, reproduction)
    _reproduce_case_studies(runner, reproduction)
    return reproduction

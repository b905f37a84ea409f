"""The experiments of Long and Luo 2019 (doi:10.1186/s12859-019-3066-0)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.lookup import locate_disease
from microbelink.evaluation.metrics import compute_hits_at_k, compute_pair_metrics
from microbelink.evaluation.papers.claims import (
    CLOSE,
    KFOLD_TOLERANCES,
    LOOCV_TOLERANCES,
    NOT_REPRODUCED,
    RECONSTRUCTION_NOTES,
    REPRODUCED,
    PaperReproduction,
    read_published_rankings,
)
from microbelink.evaluation.papers.cross_validation import (
    BASELINE_MODEL,
    COMPARED_MODELS,
    CrossValidationRunner,
    build_roc_table,
    compute_global_auc,
)
from microbelink.evaluation.ranks import build_negative_counter
from microbelink.evaluation.splits import Fold, PairSplit
from microbelink.models.published.wmghmda import WMGHMDA
from microbelink.prediction.predictor import fit

_PUBLISHED_LOOCV_AUCS = {
    "wmghmda": 0.9288,
    "ntshmda": 0.9070,
    "ngrhmda": 0.9111,
    "birwhmda": 0.8964,
    "lrlshmda": 0.8909,
    "katzhmda": 0.8382,
    "bdsilp": 0.9131,
    "prwhmda": 0.9150,
}
_PUBLISHED_KFOLD_AUCS = {
    "wmghmda": 0.9068,
    "ntshmda": 0.8896,
    "ngrhmda": 0.9023,
    "birwhmda": 0.8808,
    "lrlshmda": 0.8794,
    "katzhmda": 0.8301,
    "bdsilp": 0.9030,
    "prwhmda": 0.8870,
}
_PUBLISHED_AUC_BY_PERCENT_REMOVED = {10: 0.9222, 20: 0.9161, 30: 0.9050}
_PUBLISHED_BEST_MODEL_BY_F1 = {5: "wmghmda", 10: "wmghmda"}
_PUBLISHED_BEST_MODEL_BY_HITS = {10: "wmghmda", 50: "wmghmda", 100: "ntshmda", 150: "wmghmda", 200: "wmghmda"}
_PUBLISHED_NEW_DISEASE_PERCENT = 75.4
_PUBLISHED_BEST_PARAMETERS = {"alpha": 0.6, "beta": 0.7, "mu": 0.9}
_SIMILARITY_NOTE = (
    "The authors' semantic and functional similarities are not available; ours are rebuilt from MeSH and STRING."
)
_REASON_BY_MODEL = RECONSTRUCTION_NOTES | {
    "wmghmda": _SIMILARITY_NOTE,
    "ntshmda": "Ours follows the authors' code, which has no cross-validation script.",
    "prwhmda": "See the diagnosis of PRWHMDA's AUC.",
}
_NEW_DISEASES = ("Crohn's disease", "Liver cirrhosis", "Type 1 diabetes")
_MAX_REMOVAL_REPEATS = 5


def _compute_auc_by_repeat(ranks: pd.DataFrame) -> pd.Series:
    return compute_pair_metrics(ranks)["auc_global"].groupby(ranks["repeat"]).mean()


def _reproduce_cross_validation(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the ROC curves and the AUCs in Fig. 1 to `reproduction`, using `runner`."""
    for protocol_name, ranks, published_aucs, tolerances in (
        ("LOOCV", runner.loocv_ranks, _PUBLISHED_LOOCV_AUCS, LOOCV_TOLERANCES),
        ("5-fold", runner.kfold_ranks, _PUBLISHED_KFOLD_AUCS, KFOLD_TOLERANCES),
    ):
        roc_table = build_roc_table(ranks, [*COMPARED_MODELS, BASELINE_MODEL])
        reproduction.tables[f"fig1-roc-{protocol_name.lower()}"] = roc_table
        for model in COMPARED_MODELS:
            quantity = f"{model.upper()} AUC, {protocol_name}"
            auc = compute_global_auc(ranks[model])
            reason = _REASON_BY_MODEL.get(model, "")
            reproduction.add_numeric_claim("Fig. 1", quantity, published_aucs[model], auc, tolerances, reason)
    rows = []
    for model, kfold_ranks in runner.kfold_ranks.items():
        kfold_aucs = _compute_auc_by_repeat(kfold_ranks)
        rows.append((model, compute_global_auc(runner.loocv_ranks[model]), kfold_aucs.mean(), kfold_aucs.std()))
    reproduction.tables["fig1-auc"] = pd.DataFrame(rows, columns=["model", "loocv", "5-fold mean", "5-fold sd"])


@dataclass(frozen=True)
class _LinkRemovalSplit:
    """A LOOCV split of data from which some links have been removed, so that they count as negatives."""

    removed_cells: np.ndarray
    pair_split: PairSplit
    repeat: int

    def build_fold(self, data: Dataset) -> Fold:
        """Return the fold of `pair_split` on `data` without the removed links."""
        retained_mask = ~np.isin(data.network.cell_indices, self.removed_cells)
        return self.pair_split.build_fold(data.select_findings(retained_mask))

    def count_targets(self, data: Dataset) -> int:
        """Return the number of pairs of `data` that `pair_split` holds out."""
        return self.pair_split.count_targets(data)


def _reproduce_link_removal(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the LOOCV AUCs in Table 1, for which a random fraction of the links is removed, to `reproduction`.

    `runner` performs the cross-validation.
    """
    rng = np.random.default_rng(runner.seed)
    linked_cells = np.unique(runner.data.network.cell_indices)
    rows = []
    for percent, published_auc in _PUBLISHED_AUC_BY_PERCENT_REMOVED.items():
        removed_count = len(linked_cells) * percent // 100
        splits = []
        for repeat in range(min(_MAX_REMOVAL_REPEATS, runner.repeat_count)):
            removed_cells, retained_cells = np.split(rng.permutation(linked_cells), [removed_count])
            splits += [_LinkRemovalSplit(removed_cells, PairSplit(np.array([cell])), repeat) for cell in retained_cells]
        ranks = runner.compute_ranks({"wmghmda": WMGHMDA()}, splits, f"Removing {percent}%")["wmghmda"]
        aucs = _compute_auc_by_repeat(ranks)
        rows.append((percent, published_auc, aucs.mean(), aucs.std()))
        quantity = f"LOOCV AUC with {percent}% of links removed"
        reproduction.add_numeric_claim(
            "Table 1", quantity, published_auc, aucs.mean(), LOOCV_TOLERANCES, _SIMILARITY_NOTE
        )
    reproduction.tables["table1-robustness"] = pd.DataFrame(rows, columns=["percent removed", "published", "auc", "sd"])


def _format_best_models(model_by_k: dict[int, str]) -> str:
    return ", ".join(f"{k}: {model.upper()}" for k, model in model_by_k.items())


def _add_best_model_claim(
    reproduction: PaperReproduction,
    paper_item: str,
    quantity: str,
    table: pd.DataFrame,
    column: str,
    published_models: dict[int, str],
) -> None:
    """Add the claim that, at each cutoff k, `published_models[k]` has the highest `column` in `table`.

    The claim is added to `reproduction`, for `quantity` in the paper's `paper_item`.
    """
    compared_rows = table[table["model"] != BASELINE_MODEL]
    best_models = {
        k: rows.loc[rows[column].idxmax(), "model"] for k, rows in compared_rows.groupby("k") if k in published_models
    }
    agreeing_count = sum(best_models[k] == model for k, model in published_models.items())
    if agreeing_count == len(published_models):
        verdict = REPRODUCED
    elif agreeing_count > len(published_models) / 2:
        verdict = CLOSE
    else:
        verdict = NOT_REPRODUCED
    reproduction.add_claim(
        paper_item,
        quantity,
        _format_best_models(published_models),
        _format_best_models(best_models),
        verdict,
        "The paper gives no numbers, and does not say among which pairs it ranks.",
    )


def _reproduce_precision_recall(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the precision, recall and F1 at k in Table S1 to `reproduction`, using `runner`."""
    rows = [
        (model, k, compute_hits_at_k(runner.loocv_ranks[model], k).mean())
        for model in (*COMPARED_MODELS, BASELINE_MODEL)
        for k in range(5, 51, 5)
    ]
    table = pd.DataFrame(rows, columns=["model", "k", "recall"])
    # Each fold has one positive, so at most one of the top k microbes is correct.
    table["precision"] = table["recall"] / table["k"]
    table["f1"] = 2 * table["recall"] / (table["k"] + 1)
    reproduction.tables["tableS1-precision-recall-f1"] = table
    _add_best_model_claim(reproduction, "Table S1", "Best F1 at k", table, "f1", _PUBLISHED_BEST_MODEL_BY_F1)


def _reproduce_top_k_hits(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the number of held-out pairs ranked in the top k, as in Fig. 2, to `reproduction`, using `runner`."""
    rows = []
    for model in (*COMPARED_MODELS, BASELINE_MODEL):
        ranks = runner.loocv_ranks[model]
        for k in _PUBLISHED_BEST_MODEL_BY_HITS:
            rows.append((model, k, compute_hits_at_k(ranks, k, "global").sum(), compute_hits_at_k(ranks, k).sum()))
    table = pd.DataFrame(rows, columns=["model", "k", "among all pairs", "within the disease"])
    reproduction.tables["fig2-recovered"] = table
    quantity = "Most associations recovered in the top k"
    _add_best_model_claim(reproduction, "Fig. 2", quantity, table, "among all pairs", _PUBLISHED_BEST_MODEL_BY_HITS)


def _reproduce_new_diseases(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the recall at k in Fig. 3, for which all links of a disease are held out, to `reproduction`.

    `runner` performs the cross-validation.
    """
    data = runner.data
    rows = []
    for disease in _NEW_DISEASES:
        disease_index = locate_disease(data, disease)[1]
        training = data.select_findings(data.network.disease_indices != disease_index)
        scores = WMGHMDA().score(training)[disease_index]
        linked_mask = data.matrix[disease_index] > 0
        linked_indices = np.flatnonzero(linked_mask)
        count_negatives = build_negative_counter(scores[None], (np.zeros_like(linked_indices), linked_indices))
        # Among all microbes a target is compared with itself, so `self_count` is subtracted.
        for negatives_name, negative_mask, self_count in (
            ("all microbes", np.ones(len(linked_mask), bool), 1),
            ("unlinked microbes", ~linked_mask, 0),
        ):
            counts = np.asarray(count_negatives(negative_mask[None]))
            above_counts, above_or_tied_counts, negative_count = counts[:, 0].T
            tied_counts = above_or_tied_counts - above_counts
            count_columns = {
                "above_disease": above_counts,
                "tied_disease": tied_counts - self_count,
                "rivals_disease": negative_count - self_count,
            }
            ranks = pd.DataFrame(count_columns, np.flatnonzero(linked_mask))
            rows += [(disease, negatives_name, k, compute_hits_at_k(ranks, k).mean()) for k in range(0, 291, 5)]
    table = pd.DataFrame(rows, columns=["disease", "rivals", "k", "recovered"])
    reproduction.tables["fig3-new-diseases"] = table
    recall_percents = 100 * table[table["k"] == 100].groupby("rivals")["recovered"].mean()
    reason = (
        f"{_SIMILARITY_NOTE} When a disease's other links are not counted as rivals, it is "
        f"{recall_percents['unlinked microbes']:.1f}."
    )
    reproduction.add_numeric_claim(
        "Fig. 3",
        "Percent of a new disease's links in its top 100",
        _PUBLISHED_NEW_DISEASE_PERCENT,
        recall_percents["all microbes"],
        tolerances=(1, 5),
        reason=reason,
        digits=1,
    )


def _reproduce_parameter_sweeps(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the LOOCV AUCs in Fig. 4, for which one parameter at a time varies from 0.1 to 0.9, to `reproduction`.

    `runner` performs the cross-validation.
    """
    grid = [
        (parameter_name, step_index / 10)
        for parameter_name in _PUBLISHED_BEST_PARAMETERS
        for step_index in range(1, 10)
    ]
    models = {
        f"{parameter_name}={value}": replace(WMGHMDA(), **{parameter_name: value})  # type: ignore[arg-type]
        for parameter_name, value in grid
    }
    ranks = runner.compute_ranks(models, runner.loocv_splits, "Parameter sweeps")
    table = pd.DataFrame(grid, columns=["parameter", "value"])
    table["auc"] = [compute_global_auc(model_ranks) for model_ranks in ranks.values()]
    reproduction.tables["fig4-parameters"] = table
    for parameter_name, sweep in table.groupby("parameter"):
        reproduction.add_numeric_claim(
            "Fig. 4",
            f"Best {parameter_name}",
            _PUBLISHED_BEST_PARAMETERS[parameter_name],
            sweep.loc[sweep["auc"].idxmax(), "value"],
            tolerances=(0.01, 0.21),
            reason=f"{_SIMILARITY_NOTE} The AUC varies by {np.ptp(sweep['auc']):.4f} over the sweep.",
            digits=1,
        )


def _reproduce_case_studies(runner: CrossValidationRunner, reproduction: PaperReproduction) -> None:
    """Add the top 50 microbes of two diseases to `reproduction`, and compare them with Tables 2 and 3.

    The model is fitted to the data of `runner`.
    """
    predictor = fit(runner.data, "wmghmda")
    for table_number, (disease, (published_names,)) in enumerate(read_published_rankings("wmghmda").items(), start=2):
        # Both tables print "Staphylococcus" at rank 7, which is interpreted as the species.
        expected_microbes = [*published_names[:6], "Staphylococcus aureus", *published_names[7:]]
        predictions = predictor.predict(disease, top=50)[["rank", "microbe", "score"]]
        reproduction.tables[f"table{table_number}-case-study"] = predictions.assign(
            disease=disease, in_paper=predictions["microbe"].isin(expected_microbes), printed=published_names
        )
        for k in (10, 50):
            overlap_count = int(predictions["microbe"].head(k).isin(expected_microbes[:k]).sum())
            reproduction.add_numeric_claim(
                f"Table {table_number}",
                f"{disease}: names shared with the top {k}",
                k,
                overlap_count,
                tolerances=(0, 0.3 * k),
                reason=_SIMILARITY_NOTE,
                digits=0,
            )


def reproduce_wmghmda(runner: CrossValidationRunner) -> PaperReproduction:
    """Run every experiment of the WMGHMDA paper with `runner`, and return the tables and claims."""
    reproduction = PaperReproduction("wmghmda")
    _reproduce_cross_validation(runner, reproduction)
    _reproduce_link_removal(runner, reproduction)
    _reproduce_precision_recall(runner, reproduction)
    _reproduce_top_k_hits(runner, reproduction)
    _reproduce_new_diseases(runner, reproduction)
    _reproduce_parameter_sweeps(runner, reproduction)
    _reproduce_case_studies(runner, reproduction)
    return reproduction

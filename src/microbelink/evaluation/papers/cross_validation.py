"""The cross-validation runs that the two papers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evaluation.metrics import compute_pair_metrics, compute_roc_curve
from microbelink.evaluation.protocols import ProtocolConfig
from microbelink.evaluation.runner import compute_ranks
from microbelink.evaluation.splits import Split
from microbelink.models.base import Model
from microbelink.models.registry import MODELS
from microbelink.utils.parallel import TaskMapper

COMPARED_MODELS = ("wmghmda", "ntshmda", "ngrhmda", "birwhmda", "lrlshmda", "katzhmda", "bdsilp", "prwhmda")
BASELINE_MODEL = "disease-degree"
RanksByModel = Mapping[str, pd.DataFrame]


def compute_global_auc(ranks: pd.DataFrame) -> float:
    """Return the mean global AUC of the held-out pairs in `ranks`."""
    return float(compute_pair_metrics(ranks)["auc_global"].mean())


def build_roc_table(ranks: RanksByModel, models: Sequence[str]) -> pd.DataFrame:
    """Return the ROC curves of `models` from their `ranks`, with the columns `model` and `auc` added."""
    return pd.concat(
        [compute_roc_curve(ranks[model]).assign(model=model, auc=compute_global_auc(ranks[model])) for model in models],
        ignore_index=True,
    )


@dataclass
class CrossValidationRunner:
    """A runner that cross-validates models on `data`, and caches the ranks that several experiments use."""

    data: Dataset
    mapper: TaskMapper
    repeat_count: int
    seed: int

    def compute_ranks(self, models: Mapping[str, Model], splits: Sequence[Split], description: str) -> RanksByModel:
        """Return the ranks of each of `models` on `splits`, with `description` as the label of the progress bar."""
        ranks, _ = compute_ranks(self.mapper, models, splits, description)
        return {label: ranks[ranks["model"] == label] for label in models}

    @cached_property
    def loocv_splits(self) -> Sequence[Split]:
        """One split per linked pair."""
        return ProtocolConfig("loocv").build_splits(self.data)

    @cached_property
    def loocv_ranks(self) -> RanksByModel:
        """The leave-one-out ranks of the compared models, RWRHMDA and the baseline."""
        models = {model_name: MODELS[model_name]() for model_name in (*COMPARED_MODELS, "rwrhmda", BASELINE_MODEL)}
        return self.compute_ranks(models, self.loocv_splits, "LOOCV")

    @cached_property
    def kfold_ranks(self) -> RanksByModel:
        """The repeated 5-fold ranks of the compared models and the baseline."""
        models = {model_name: MODELS[model_name]() for model_name in (*COMPARED_MODELS, BASELINE_MODEL)}
        splits = ProtocolConfig("kfold", repeats=self.repeat_count, seed=self.seed).build_splits(self.data)
        return self.compute_ranks(models, splits, "5-fold")

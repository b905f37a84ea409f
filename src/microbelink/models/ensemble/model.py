"""The ensemble model: its parameters, and the lazy fitting and caching of its weights."""

import hashlib
import math
from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.cohorts import find_cohort_sites
from microbelink.models.base import Model, Scorer
from microbelink.models.ensemble.cohort_model import EffectWeights, fit_effect_weights
from microbelink.models.ensemble.features.effect import EFFECT_CATEGORIES
from microbelink.models.ensemble.features.report import REPORT_CATEGORIES
from microbelink.models.ensemble.inner_splits import HOLD_OUT_STRATEGIES, select_hold_out_strategy
from microbelink.models.ensemble.literature_training import ReportWeights, fit_report_weights
from microbelink.models.ensemble.scorer import EnsembleScorer
from microbelink.models.ensemble.site_matrices import SiteStudyMatrices
from microbelink.models.parameters import parameter
from microbelink.utils.cache import get_or_compute
from microbelink.utils.memoization import cache_per_instance


class Ensemble(Model):
    """The default model, which combines a literature submodel and a cohort submodel.

    Attributes:
        hold_out: What the inner folds hold out: later "years", entire "studies" or single "pairs". "auto" selects
            the first of these for which there is enough data.
        penalty: The ridge penalty that shrinks the weights toward site popularity.
        without: A category of evidence to omit.
        seed: The seed of the inner folds and of the negative sampling.
    """

    supports_new_diseases = True
    supports_new_microbes = True
    pools_subtypes = True
    uses_sites = True
    uses_cohorts = True
    square_matrix_count = 0

    hold_out: str = parameter("auto", choices=("auto", *HOLD_OUT_STRATEGIES))
    penalty: float = parameter(100.0, 0, math.inf, "(]", search=(10, 1000))
    without: str = parameter("nothing", choices=("nothing", *REPORT_CATEGORIES[1:], *EFFECT_CATEGORIES))
    seed: int = parameter(0, 0, math.inf)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the report probability of every pair in `data`, with each disease at its default sites."""
        return self.fit(data).compute_scores(np.arange(data.shape[0]), None)

    def fit(self, data: Dataset) -> EnsembleScorer:
        """Return a scorer for `data`, whose weights are fitted on first use."""
        return EnsembleScorer(self, data, _LazyWeights(self, data))

    def fit_with_cache(self, data: Dataset) -> EnsembleScorer:
        """Return a scorer for `data`, whose weights are read from the disk cache if present."""
        return EnsembleScorer(self, data, _CachedWeights(self, data))

    def fit_extended_data(self, data: Dataset, get_base_scorer: Callable[[], Scorer]) -> EnsembleScorer:
        """Return a scorer for `data` that reuses the weights of `get_base_scorer()`.

        One more node or study changes the features, but has a negligible effect on the weights.
        """
        return EnsembleScorer(self, data, cast(EnsembleScorer, get_base_scorer()).weights)


class _LazyWeights:
    """The weights of both submodels, each fitted on first access."""

    def __init__(self, model: Ensemble, data: Dataset) -> None:
        self.model = model
        self.data = data

    @cached_property
    def hold_out(self) -> str:
        return select_hold_out_strategy(self.data) if self.model.hold_out == "auto" else self.model.hold_out

    def _fit_report_weights(self) -> ReportWeights:
        return fit_report_weights(self.data, self.hold_out, self.model.penalty, self.model.seed, self.model.without)

    def _fit_effect_weights(self) -> EffectWeights:
        matrices_per_site = (SiteStudyMatrices(self.data, site) for site in self.cohort_sites)
        return fit_effect_weights(matrices_per_site, self.model.without)

    @cached_property
    def cohort_sites(self) -> list[str]:
        return find_cohort_sites(self.data)

    @cached_property
    def report_weights(self) -> ReportWeights:
        return self._fit_report_weights()

    @cached_property
    def effect_weights(self) -> EffectWeights:
        return self._fit_effect_weights()


@cache_per_instance
def _compute_data_digest(data: Dataset) -> str:
    """Return the SHA-256 digest of the nodes and the table columns of `data` that the weights depend on."""
    digest = hashlib.sha256()
    for nodes in (data.diseases, data.microbes):
        digest.update(repr((nodes.names.tolist(), nodes.ids.tolist(), nodes.narrower_mask.tolist())).encode())
        if nodes.user_similarity is not None:
            digest.update(repr(list(nodes.user_similarity.index)).encode())
            digest.update(nodes.user_similarity.to_numpy().tobytes())
    tables = data.tables
    columns = [data.microbes.lineages, data.disease_table_indices, data.microbe_table_indices]
    columns += [values for table in (tables.studies, tables.contrasts) for values in table.arrays.values()]
    columns += [values for values in tables.observations.arrays.values() if values.dtype != object]
    for values in columns:
        digest.update(repr(values.tolist()).encode() if values.dtype == object else values.tobytes())
    return digest.hexdigest()


class _CachedWeights(_LazyWeights):
    """Lazy weights that are stored in the disk cache, keyed by the parameters and the data."""

    @cached_property
    def _cache_key(self) -> object:
        return self.model.parameters, self.data.settings, _compute_data_digest(self.data)

    @cached_property
    def report_weights(self) -> ReportWeights:
        return ReportWeights(*get_or_compute("ensemble", self._cache_key, self._fit_report_weights))

    @cached_property
    def effect_weights(self) -> EffectWeights:
        return EffectWeights(*get_or_compute("effects", self._cache_key, self._fit_effect_weights))

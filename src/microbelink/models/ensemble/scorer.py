"""The fitted ensemble: its scores, output columns, notes and explanations."""

from copy import copy
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.sites import SiteCoverage
from microbelink.models.base import ChangePrediction, ChangePredictor, MetaPath, Model, Scorer
from microbelink.models.ensemble.cohort_model import EffectPrediction, EffectWeights
from microbelink.models.ensemble.features.effect import NONSPECIFIC_EFFECT_CATEGORY
from microbelink.models.ensemble.features.report import SITE_CATEGORY
from microbelink.models.ensemble.inner_splits import INNER_FOLD_COUNT
from microbelink.models.ensemble.literature_model import BASE_VALUE_LABEL, LiteratureModel, LiteraturePrediction
from microbelink.models.ensemble.literature_statistics import impute_site_weights
from microbelink.models.ensemble.literature_training import ReportWeights
from microbelink.models.ensemble.planned_cohort import PlannedCohort
from microbelink.models.ensemble.site_matrices import EffectQueries, SiteStudyMatrices
from microbelink.similarity.priors import compute_disease_prior
from microbelink.stats.power import compute_information, compute_sample_size
from microbelink.utils.errors import format_list

DEFAULT_SAMPLES_PER_GROUP = 100
"""The number of cases, and of controls, in the cohort that `confirmation` refers to."""
MIN_DIRECTION_CONFIDENCE = 0.75
_MIN_DISEASE_SPECIFIC_LIFT = 1.5
_MAX_REPORTED_SAMPLE_SIZE = 5_000
PROBABILITY_NOTE_PREFIX = "Probability: "
_MIN_REPORTED_SITE_WEIGHT = 0.005
_CELL_BATCH_SIZE = 1_000_000
_COHORT_ONLY_COLUMNS = ("confirmation", "effect", "prevalence", "samples_needed")


class EnsembleWeights(Protocol):
    """The fitted weights of the ensemble, which an implementation may compute lazily."""

    @property
    def hold_out(self) -> str:
        """The hold-out strategy of the inner folds."""

    @property
    def report_weights(self) -> ReportWeights:
        """The weights of the literature submodel."""

    @property
    def cohort_sites(self) -> list[str]:
        """The sites that the cohort submodel serves."""

    @property
    def effect_weights(self) -> EffectWeights:
        """The weights of the cohort submodel, which all `cohort_sites` share. There must be at least one site."""


class _DiseasePredictions(NamedTuple):
    """The predictions of both submodels for one disease. Each is None if its submodel has no data."""

    reports: LiteraturePrediction | None
    effects: EffectPrediction | None


def _find_leading_categories(category_sums: dict[str, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Return an array of `shape` with the key of `category_sums` that has the largest value in each cell."""
    if not category_sums:
        return np.full(shape, "", object)
    category_indices = np.stack(list(category_sums.values()), axis=-1).argmax(axis=-1)
    return np.array(list(category_sums), object)[category_indices]


class EnsembleScorer(Scorer, ChangePredictor):
    """The ensemble with its `weights`. It adds confirmation, directions, primary sites and notes to a `Scorer`."""

    def __init__(self, model: Model, data: Dataset, weights: EnsembleWeights) -> None:
        super().__init__(model, data)
        self.weights = weights
        self.planned_cohort = PlannedCohort()
        self._site_matrices: dict[str, SiteStudyMatrices] = {}
        self._last_predictions: dict[tuple[int, str | None], _DiseasePredictions] = {}

    def with_planned_cohort(self, planned_cohort: PlannedCohort) -> "EnsembleScorer":
        """Return a scorer with the same fit, whose predictions refer to `planned_cohort`."""
        if planned_cohort == self.planned_cohort:
            return self
        scorer = copy(self)
        scorer.planned_cohort = planned_cohort
        scorer._last_predictions = {}
        return scorer

    @cached_property
    def _literature_model(self) -> LiteratureModel:
        return LiteratureModel(self.data)

    @cached_property
    def site_coverage(self) -> SiteCoverage:
        """The sites of the diseases and microbes of `data`."""
        return SiteCoverage(self.data)

    @property
    def _has_papers(self) -> bool:
        return len(self.data.network.disease_indices) > 0

    def _predict_reports(self, rows: np.ndarray, site: str | None) -> LiteraturePrediction:
        return LiteraturePrediction(self._literature_model.build_queries(rows, site), self.weights.report_weights)

    def _predict_effects(self, rows: np.ndarray, site: str) -> EffectPrediction:
        if site not in self._site_matrices:
            self._site_matrices[site] = SiteStudyMatrices(self.data, site)
        cohort = self.planned_cohort
        queries = EffectQueries(self._site_matrices[site], rows, assays=cohort.assay, specimens=cohort.specimen)
        return EffectPrediction(queries, self.weights.effect_weights, cohort.alpha)

    def _compute_site_weights(self, rows: np.ndarray, site: str | None) -> np.ndarray:
        """Return a matrix of `rows` by sites: an indicator of `site`, or else the diseases' site proportions."""
        coverage = self.site_coverage
        if site is not None:
            return np.tile(np.array(coverage.site_names) == site, (len(rows), 1))
        similarity = compute_disease_prior(self.data.diseases)[rows]
        return impute_site_weights(coverage.site_proportions, coverage.studied_mask, similarity, rows)

    def get_primary_sites(self, rows: np.ndarray, site: str | None) -> np.ndarray:
        """Return for each disease in `rows` the given `site`, or else its most studied site. "" denotes no site."""
        unique_rows, inverse_indices = np.unique(rows, return_inverse=True)
        site_indices = self._compute_site_weights(unique_rows, site).argmax(axis=1)
        return np.array(self.site_coverage.site_names, object)[site_indices][inverse_indices]

    def get_site_taxon_mask(self, rows: np.ndarray, site: str | None) -> np.ndarray:
        """Return a mask of `rows` by microbes, true for those that occur at `site` or the disease's primary site."""
        return self.site_coverage.compute_resident_mask(rows, self.get_primary_sites(rows, site))

    def compute_scores(self, rows: np.ndarray, site: str | None) -> np.ndarray:
        """Return the probability that a new paper at `site` reports each microbe, for each disease in `rows`."""
        cells_per_row = max(self.data.shape[1], len(self._literature_model.literature.signatures))
        batch_size = max(1, _CELL_BATCH_SIZE // cells_per_row)
        batches = (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))
        return np.vstack([self._predict_reports(batch_rows, site).probability for batch_rows in batches])

    def predict_changes(self, row: int, site: str, case_count: float, control_count: float) -> ChangePrediction | None:
        """Return the changes in a cohort of disease `row` with `case_count` cases and `control_count` controls.

        The result is None if `site` has no cohorts, and 0 for a microbe that is not a genus or a species.
        """
        if site not in self.weights.cohort_sites:
            return None
        effects = self._predict_effects(np.array([row]), site)
        information = float(compute_information(case_count, control_count))
        confirmation, opposite_probability = effects.compute_detection_probabilities(information)
        confidence = confirmation / (confirmation + opposite_probability)
        columns = self._site_matrices[site].microbe_indices
        changes = np.zeros((len(ChangePrediction._fields), self.data.shape[1]))
        changes[:, columns] = np.vstack([confirmation, np.sign(effects.effect), confidence])
        return ChangePrediction(*changes)

    def get_expected_effects(self, row: int, site: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Return microbe columns, and the mean and the variance of their standardized effects in disease `row`.

        The result is None if `site` has no cohorts.
        """
        if site is None or site not in self.weights.cohort_sites:
            return None
        effects = self._predict_effects(np.array([row]), site)
        return self._site_matrices[site].microbe_indices, effects.effect[0], effects.variance[0]

    def _compute_literature_columns(self, rows: np.ndarray, site: str | None) -> dict[str, np.ndarray]:
        shape = (len(rows), self.data.shape[1])
        if not self._has_papers:
            return {
                "score": np.zeros(shape),
                "probability": np.full(shape, np.nan),
                "lift": np.full(shape, np.nan),
                "sign": np.zeros(shape),
                "direction_confidence": np.full(shape, np.nan),
                "is_disease_specific": np.zeros(shape, bool),
                "leading_category": np.full(shape, "", object),
            }
        reports = self._predict_reports(rows, site)
        increase_probability = reports.increase_probability
        increase_mask = increase_probability >= MIN_DIRECTION_CONFIDENCE
        decrease_mask = increase_probability <= 1 - MIN_DIRECTION_CONFIDENCE
        lift = reports.lift
        specific_mask = lift >= _MIN_DISEASE_SPECIFIC_LIFT
        # Data without studies has no repeated reports from which to estimate the probability of a known pair.
        undefined_mask = (self.weights.hold_out == "pairs") & (reports.queries.report_counts > 0)
        leading_categories = np.array([SITE_CATEGORY], object).repeat(lift.size).reshape(shape)
        specific_cells = np.unravel_index(np.flatnonzero(specific_mask), shape)
        specific_sums = reports.compute_specific_terms(specific_cells)
        leading_categories[specific_cells] = _find_leading_categories(specific_sums, specific_cells[0].shape)
        return {
            "score": reports.probability,
            "probability": np.where(undefined_mask, np.nan, reports.probability),
            "lift": np.where(undefined_mask, np.nan, lift),
            "sign": increase_mask.astype(float) - decrease_mask,
            "direction_confidence": np.maximum(increase_probability, 1 - increase_probability),
            "is_disease_specific": specific_mask,
            "leading_category": leading_categories,
        }

    def _compute_cohort_columns(self, effects: EffectPrediction, samples_per_group: int) -> dict[str, np.ndarray]:
        information = float(compute_information(samples_per_group, samples_per_group))
        confirmation, opposite_probability = effects.compute_detection_probabilities(information)
        confidence = confirmation / (confirmation + opposite_probability)
        signs = np.sign(effects.effect)
        directed_mask = confidence >= MIN_DIRECTION_CONFIDENCE
        tested_mask = effects.queries.test_counts > 0
        sample_sizes = compute_sample_size(effects.effect, effects.variance, effects.alpha)
        feasible_mask = sample_sizes <= _MAX_REPORTED_SAMPLE_SIZE
        directed_sums = {category: sums * signs for category, sums in effects.category_sums.items()}
        absolute_effects = np.abs(effects.effect)
        specific_mask = directed_sums.get(NONSPECIFIC_EFFECT_CATEGORY, 0) < absolute_effects / 2
        return {
            "confirmation": confirmation,
            "sign": signs * directed_mask,
            "direction_confidence": confidence,
            "effect": np.where(tested_mask, effects.auc, np.nan),
            "prevalence": np.where(tested_mask, effects.prevalence, np.nan),
            "samples_needed": np.where(tested_mask & feasible_mask, sample_sizes, np.nan),
            "is_disease_specific": specific_mask & directed_mask,
            "leading_category": _find_leading_categories(directed_sums, signs.shape),
        }

    def compute_output_columns(
        self, rows: np.ndarray, site: str | None, samples_per_group: int
    ) -> dict[str, np.ndarray]:
        """Compute the "score" and the ensemble's other columns for `predict`.

        Args:
            rows: The indices of the diseases.
            site: The body site, or None for each disease's default sites.
            samples_per_group: The number of cases, and of controls, that "confirmation" refers to.

        Returns:
            A matrix of `rows` by microbes for each column. Where both submodels give a value, the cohorts' is used.
        """
        matrices = self._compute_literature_columns(rows, site)
        for column_name in _COHORT_ONLY_COLUMNS:
            matrices[column_name] = np.full((len(rows), self.data.shape[1]), np.nan)
        primary_sites = self.get_primary_sites(rows, site)
        for cohort_site in set(primary_sites) & set(self.weights.cohort_sites):
            query_indices = np.flatnonzero(primary_sites == cohort_site)
            effects = self._predict_effects(rows[query_indices], cohort_site)
            cell_indices = np.ix_(query_indices, self._site_matrices[cohort_site].microbe_indices)
            for column_name, values in self._compute_cohort_columns(effects, samples_per_group).items():
                matrices[column_name][cell_indices] = values
        return matrices

    def build_notes(self, row: int | None, site: str | None) -> list[str]:
        """Return the notes that interpret the ranking of disease `row` at `site`, or of any disease if it is None."""
        if not self._has_papers:
            return []
        if self.weights.hold_out == "pairs":
            notes = [
                f"{PROBABILITY_NOTE_PREFIX}the probability that the pair is among the next new links, "
                f"if the data grew by 1 in {INNER_FOLD_COUNT - 1}."
            ]
        else:
            notes = [
                f"{PROBABILITY_NOTE_PREFIX}the probability that the next study of this disease at this site "
                "reports the microbe."
            ]
        if site is None and self.data.findings.sites:
            notes.append(self._format_default_sites_note(row))
        return notes

    def _format_default_sites_note(self, row: int | None) -> str:
        if row is None:
            return "No site was given, so each disease is taken at the sites where it has been studied."
        site_weights = self._compute_site_weights(np.array([row]), None)[0]
        site_names = [site_name or "unstated" for site_name in self.site_coverage.site_names]
        site_labels = [
            f"{site_names[index]} {site_weights[index]:.0%}"
            for index in np.argsort(-site_weights, kind="stable")
            if site_weights[index] >= _MIN_REPORTED_SITE_WEIGHT
        ]
        subject = "this disease has" if self.site_coverage.studied_mask[row] else "related diseases have"
        note = f"No site was given, so the sites at which {subject} been studied are used: {format_list(site_labels)}."
        if len(site_labels) > 1:
            note += " The candidates are limited to taxa of the first listed site."
        return note

    def _get_disease_predictions(self, row: int, site: str | None) -> _DiseasePredictions:
        """Return the predictions for `row` at `site`. The last is cached, as a report explains a disease's pairs."""
        if (row, site) not in self._last_predictions:
            rows = np.array([row])
            (primary_site,) = self.get_primary_sites(rows, site)
            reports = self._predict_reports(rows, site) if self._has_papers else None
            effects = self._predict_effects(rows, primary_site) if primary_site in self.weights.cohort_sites else None
            self._last_predictions = {(row, site): _DiseasePredictions(reports, effects)}
        return self._last_predictions[row, site]

    def compute_contributions(self, row: int, column: int, site: str | None) -> dict[str, float]:
        """Return the terms of the log odds that a paper reports (`row`, `column`) at `site`."""
        reports = self._get_disease_predictions(row, site).reports
        return reports.compute_contributions(column) if reports else {}

    def compute_confirmation_contributions(
        self, row: int, column: int, site: str | None, samples_per_group: int
    ) -> dict[str, float]:
        """Decompose the log odds of a pair's confirmation.

        The base value is the log odds at zero effect. The remainder is divided among the feature categories in
        proportion to their terms of the effect.

        Args:
            row: The index of the disease.
            column: The index of the microbe.
            site: The body site, or None for the disease's primary site.
            samples_per_group: The number of cases, and of controls, in the cohort.

        Returns:
            The terms by name, or those of `compute_contributions` if the pair has no confirmation.
        """
        effects = self._get_disease_predictions(row, site).effects
        if effects is None or column not in effects.queries.site_matrices.microbe_indices:
            return self.compute_contributions(row, column, site)
        cell_index = (0, int(effects.queries.site_matrices.microbe_indices.searchsorted(column)))
        information = float(compute_information(samples_per_group, samples_per_group))
        null_probability, _ = effects.compute_detection_probabilities(information, 0, cell_index)
        confirmation, _ = effects.compute_detection_probabilities(information, 1, cell_index)
        probabilities = np.array([null_probability, confirmation])
        null_log_odds, log_odds = np.log(probabilities / (1 - probabilities)).tolist()
        slope = (log_odds - null_log_odds) / (effects.effect[cell_index] or 1)
        category_terms = {category: float(slope * sums[cell_index]) for category, sums in effects.category_sums.items()}
        return {BASE_VALUE_LABEL: null_log_odds} | category_terms

    def build_meta_paths(self, row: int, column: int, site: str | None) -> list[MetaPath]:
        """Return the meta-paths through papers that support (`row`, `column`) at `site`."""
        reports = self._get_disease_predictions(row, site).reports
        if reports is None:
            return []
        shared_link_paths = super().build_meta_paths(row, column, site)
        return self._literature_model.build_meta_paths(reports.queries, column, shared_link_paths)

"""The submodel of the ensemble that predicts papers: the probability of a report, its lift and its direction."""

from functools import cached_property

import numpy as np
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.data.signatures import build_signatures
from microbelink.models.base import MetaPath
from microbelink.models.ensemble.features.calibration import CALIBRATION_FEATURES, CalibrationInput
from microbelink.models.ensemble.features.direction import DIRECTION_FEATURES
from microbelink.models.ensemble.features.report import (
    DISEASE_SPECIFIC_CATEGORIES,
    LINKED_RELATED_TAXA_CATEGORY,
    MESH_CATEGORY,
    REPORT_FEATURES,
    SIMILAR_STUDIES_CATEGORY,
    SITE_CATEGORY,
)
from microbelink.models.ensemble.literature_statistics import LiteratureQueries, LiteratureStatistics
from microbelink.models.ensemble.literature_training import ReportWeights
from microbelink.models.ensemble.regression import compute_sigmoid

BASE_VALUE_LABEL = "an average candidate"
_SAME_DISEASE_STUDIES_LABEL = "this disease's own studies"
_SIBLING_WEIGHT = 0.5


class LiteraturePrediction:
    """The predicted reports of new papers. Rows are the `queries`, and columns the microbes.

    Attributes:
        queries: The diseases that are predicted, each at one site or at its default mixture of sites.
        category_sums: Each feature category's term of the uncalibrated score, with one row if all queries share it.
    """

    def __init__(self, queries: LiteratureQueries, weights: ReportWeights) -> None:
        self.queries = queries
        self._weights = weights
        self.category_sums = REPORT_FEATURES.compute_category_sums(queries, weights.ranking, (1, queries.shape[1]))

    def _compute_log_odds(
        self, categories: list[str], report_counts: np.ndarray, include_report_features: bool = True
    ) -> np.ndarray:
        """Return the calibrated log odds of a report.

        Args:
            categories: The feature categories that the score sums over.
            report_counts: The number of the disease's studies that report each microbe.
            include_report_features: If False, the calibration treats each pair as unreported.
        """
        queries = self.queries
        scores = sum((self.category_sums[category] for category in categories), np.zeros((1, queries.shape[1])))
        scores -= scores.max(axis=1, keepdims=True)
        reported_mask = report_counts > 0
        disease_degrees = np.count_nonzero(reported_mask, axis=1, keepdims=True)
        # A disease that is linked to every microbe is normalized over all of them.
        candidate_mask = ~reported_mask | (disease_degrees == queries.shape[1])
        unreported_input = CalibrationInput(
            log_softmax_score=scores - np.log((np.exp(scores) * candidate_mask).sum(axis=1, keepdims=True)),
            expected_new_link_count=(queries.site_rate * candidate_mask).sum(axis=1, keepdims=True),
            disease_degrees=disease_degrees,
            study_counts=queries.literature.study_counts[queries.disease_indices, None],
            report_counts=np.zeros(1),
        )
        weights = self._weights.calibration
        log_odds = CALIBRATION_FEATURES.compute_weighted_sum(unreported_input, weights, queries.shape)
        if include_report_features:
            # Few pairs are reported, so only their cells are computed with the report counts.
            cells = np.unravel_index(np.flatnonzero(reported_mask), queries.shape)
            reported_input = CalibrationInput._make(
                np.broadcast_to(values, queries.shape)[cells]
                for values in unreported_input._replace(report_counts=report_counts)
            )
            log_odds[cells] = CALIBRATION_FEATURES.compute_weighted_sum(reported_input, weights, cells[0].shape)
        return log_odds

    @cached_property
    def log_odds(self) -> np.ndarray:
        """The log odds of `probability`."""
        return self._compute_log_odds(list(self.category_sums), self.queries.report_counts)

    @cached_property
    def probability(self) -> np.ndarray:
        """The probability that the next study of the disease reports the microbe."""
        return compute_sigmoid(self.log_odds)

    @property
    def lift(self) -> np.ndarray:
        """The ratio of `probability` to the probability for an arbitrary disease at the same sites."""
        categories = [category for category in self.category_sums if category not in DISEASE_SPECIFIC_CATEGORIES]
        base_log_odds = self._compute_log_odds(categories, self.queries.report_counts, include_report_features=False)
        return self.probability / compute_sigmoid(base_log_odds)

    @property
    def increase_probability(self) -> np.ndarray:
        """The probability that a report is of an increase."""
        log_odds = DIRECTION_FEATURES.compute_weighted_sum(self.queries, self._weights.direction, self.queries.shape)
        return compute_sigmoid(log_odds)

    def compute_specific_terms(self, cells: tuple[np.ndarray, ...]) -> dict[str, np.ndarray]:
        """Return each disease-specific category's term at the rows and columns `cells`, relative to the row's mean."""
        terms = {}
        for category, sums in self.category_sums.items():
            if category in DISEASE_SPECIFIC_CATEGORIES:
                query_sums = np.broadcast_to(sums, self.queries.shape)
                terms[category] = query_sums[cells] - query_sums.mean(axis=1)[cells[0]]
        return terms

    def compute_contributions(self, column: int) -> dict[str, float]:
        """Return the terms of the first query's log odds for microbe `column`, each relative to the mean microbe."""
        slope = self._weights.calibration["log_softmax_score"]
        log_odds = float(self.log_odds[0, column])
        category_terms = {
            category: float(slope * (sums[0, column] - sums[0].mean())) for category, sums in self.category_sums.items()
        }
        same_disease_term = 0.0
        if self.queries.report_counts[0, column]:
            counts_without_pair = self.queries.report_counts.copy()
            counts_without_pair[0, column] = 0
            log_odds_without_pair = self._compute_log_odds(list(self.category_sums), counts_without_pair)
            same_disease_term = log_odds - float(log_odds_without_pair[0, column])
        base_value = log_odds - same_disease_term - sum(category_terms.values())
        contributions = {BASE_VALUE_LABEL: base_value} | category_terms
        if same_disease_term:
            contributions[_SAME_DISEASE_STUDIES_LABEL] = same_disease_term
        return contributions


class LiteratureModel:
    """The literature statistics of all of `data`, from which queries and meta-paths are built."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.literature = LiteratureStatistics(data, build_signatures(data))

    def build_queries(self, rows: np.ndarray, site: str | None) -> LiteratureQueries:
        """Return queries for the diseases in `rows` at `site`, or at their default sites if no paper has `site`."""
        if site not in self.data.findings.sites:
            return LiteratureQueries(self.literature, rows, self.literature.compute_default_site_weights(rows))
        site_index = self.data.findings.sites.index(site)
        return LiteratureQueries(self.literature, rows, np.eye(self.literature.site_count)[[site_index]])

    def build_meta_paths(
        self, queries: LiteratureQueries, column: int, shared_link_paths: list[MetaPath]
    ) -> list[MetaPath]:
        """Return the meta-paths from the first of `queries` to microbe `column`, including `shared_link_paths`."""
        sibling_group_indices = self.literature.taxonomic_relations.sibling_groups.group_indices
        sibling_mask = sibling_group_indices == sibling_group_indices[column]
        related_taxon_weights = _SIBLING_WEIGHT * sibling_mask + self._parent_child_adjacency[[column]].toarray()[0]
        return [
            self._build_site_meta_path(queries, column),
            *(meta_path._replace(evidence=SIMILAR_STUDIES_CATEGORY) for meta_path in shared_link_paths),
            MetaPath(
                MESH_CATEGORY,
                "{microbe} is {direction} in {other_disease}, a disease of the same kind as {disease}",
                queries.mesh_similarity[0],
                None,
            ),
            MetaPath(
                LINKED_RELATED_TAXA_CATEGORY,
                "{microbe} is related to {other_microbe}, which is {direction} in {disease}",
                None,
                related_taxon_weights,
            ),
        ]

    def _build_site_meta_path(self, queries: LiteratureQueries, column: int) -> MetaPath:
        """Return the meta-path through other diseases that report `column` at the primary site, or else at any.

        The path starts at the disease of `queries`.
        """
        signatures = self.literature.signatures
        sites = self.data.findings.sites
        site_index = int(queries.site_weights[0].argmax())
        reports = self._transposed_report_matrix[[column]].toarray()[0] * queries.other_disease_mask[0]
        site_reports = reports * (signatures.site_indices == site_index)
        template = "{microbe} is {direction} in {other_disease}"
        if site_index < len(sites) and site_reports.any():
            report_counts = np.bincount(signatures.disease_indices, site_reports, self.data.shape[0])
            return MetaPath(SITE_CATEGORY, "At the {site} site, " + template, report_counts, None, sites[site_index])
        report_counts = np.bincount(signatures.disease_indices, reports, self.data.shape[0])
        return MetaPath("studies at any site", template, report_counts, None)

    @cached_property
    def _transposed_report_matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.literature.signatures.report_matrix.T)

    @cached_property
    def _parent_child_adjacency(self) -> sparse.csr_array:
        parents = self.literature.taxonomic_relations.parents
        return parents + parents.T

"""The `fit` function, and the `Predictor` that it returns, which is queried by disease and microbe name."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.description import build_provenance, format_recency_note
from microbelink.data.loader import DataLike, ensure_dataset, require_findings
from microbelink.data.lookup import locate_disease, locate_microbe, locate_site
from microbelink.evidence_synthesis.citations import CitationIndex
from microbelink.evidence_synthesis.cohorts import MEASURED_RANKS, add_measured_nodes, find_cohort_sites
from microbelink.evidence_synthesis.established import find_known_status
from microbelink.evidence_synthesis.query_notes import format_pooling_notes
from microbelink.evidence_synthesis.sites import SiteCoverage
from microbelink.evidence_synthesis.stool import is_stool_query
from microbelink.evidence_synthesis.summary import summarize_pair_evidence
from microbelink.models.base import Model, Scorer
from microbelink.models.ensemble.planned_cohort import PlannedCohort
from microbelink.models.ensemble.scorer import DEFAULT_SAMPLES_PER_GROUP
from microbelink.models.registry import DEFAULT_MODEL, ModelLike, build_models
from microbelink.prediction.caveats import add_caveats
from microbelink.prediction.dispatch import (
    build_model_notes,
    build_other_site_notes,
    compute_scores,
)
from microbelink.prediction.explanation import Explanation, build_path_table, find_supporting_paths
from microbelink.prediction.generic_rankings import find_generic_rankings
from microbelink.prediction.notes import (
    format_new_disease_note,
    format_new_microbe_note,
    format_selection_notes,
    format_site_filter_note,
)
from microbelink.prediction.planning import apply_planned_cohort
from microbelink.prediction.result import PredictionResult
from microbelink.prediction.selection import ALL_RANKS_OPTION, CandidateSelection
from microbelink.prediction.tables import count_ranked_microbes, rank_candidate_diseases, rank_microbes
from microbelink.utils.errors import InputError
from microbelink.utils.limits import RowLimit


class _ResolvedQuery(NamedTuple):
    """A query whose names are resolved to indices of `scorer.data`. An index is None if the name was omitted."""

    scorer: Scorer
    row: int | None
    column: int | None
    site: str | None
    notes: list[str]


class Predictor:
    """A model fitted to a Dataset, as returned by `microbelink.fit`.

    Attributes:
        data: The training data.
        model: The model and its parameters.
        network: `data` with every node that the model can rank.
    """

    def __init__(self, data: Dataset, model: Model) -> None:
        model.validate_data(data)
        model.require_memory(data)
        self.data = data
        self.model = model
        self.network = self.add_measured_nodes(data)

    def add_measured_nodes(self, data: Dataset) -> Dataset:
        """Return `data` with the nodes that occur only in cohorts, if the model can rank them."""
        return add_measured_nodes(data) if self.model.uses_cohorts else data

    def __repr__(self) -> str:
        return f"<Predictor: {self.model.name} on {self.data!r}>"

    @cached_property
    def _scorer(self) -> Scorer:
        return self.model.fit_with_cache(self.network)

    @cached_property
    def _unpooled_predictor(self) -> "Predictor":
        return Predictor(self.data.without_subtype_pooling(), self.model) if self.data.pools_subtypes else self

    @property
    def _has_papers(self) -> bool:
        return len(self.data.network.disease_indices) > 0

    def get_scorer(self, data: Dataset) -> Scorer:
        """Return the scorer for `data`, which is `network` or an extension of it by nodes or a study."""
        if data is self.network:
            return self._scorer
        return self.model.fit_extended_data(data, lambda: self._scorer)

    def build_provenance(self, **query: Any) -> dict[str, Any]:
        """Return the provenance record of the data, the model and the arguments in `query`."""
        return build_provenance(self.data, models={self.model.name: self.model.provenance_entry}, query=query)

    def scores(self, site: str | None = None) -> pd.DataFrame:
        """Score every pair of a disease and a microbe.

        Args:
            site: A body site, in any source's spelling. The ensemble otherwise uses each disease's default site.

        Returns:
            A table of diseases by microbes. The ensemble's scores are its probabilities.

        >>> ml.fit("hmdad", "prwhmda").scores().shape
        (39, 292)
        """
        disease_count, microbe_count = require_findings(self.data).shape
        scores = compute_scores(self._scorer, np.arange(disease_count), locate_site(self.data, site))
        table = pd.DataFrame(
            scores[:, :microbe_count],
            pd.Index(self.data.diseases.names, name="disease"),
            pd.Index(self.data.microbes.names, name="microbe"),
        )
        table.attrs["provenance"] = self.build_provenance(site=site)
        return table

    def predict(
        self,
        disease: str | None = None,
        site: str | None = None,
        top: int | None = 20,
        *,
        microbe: str | None = None,
        rank: str | None = None,
        include_known: bool = False,
        sort: str = "score",
        samples: int = DEFAULT_SAMPLES_PER_GROUP,
        assay: str | None = None,
        specimen: str | None = None,
        tests: int = 1,
        exact: bool = False,
    ) -> pd.DataFrame:
        """Rank microbes for a `disease`, diseases for a `microbe`, or, with neither, microbes for every disease.

        Args:
            disease: The name, abbreviation or id of a disease. It need not have a study.
            site: A body site, in any source's spelling.
            top: The number of rows per queried disease or microbe, or None or 0 for all. Unless all are
                listed, a genus has at most three of any ten rows, and "grouped_relatives" names its other candidates.
            microbe: The name, abbreviation or id of a microbe. It need not have a study.
            rank: A taxonomic rank to keep, such as "genus", or "all". The default is the site's genera and species.
            include_known: Whether to rank the pairs that papers report or that cohorts establish, too.
            sort: "score" for the model's default order, or the ensemble's "confirmation", "probability" or "lift".
            samples: The number of cases, and of controls, in the cohort that `confirmation` refers to.
            assay: "16S" or "shotgun", if that cohort's assay is decided.
            specimen: Its specimen, such as "biopsy". The default is stool in the gut, and any specimen elsewhere.
            tests: The number of taxa that it will test, if it divides its significance level among them.
            exact: If True, a disease is not pooled with its subtypes, nor a genus with its species.

        Returns:
            A table with one row per ranked pair. Its `attrs` hold the notes and the provenance.

        >>> table = ml.fit("cohorts").predict("colorectal cancer", top=10, include_known=True)
        >>> "Parvimonas micra" in table["microbe"].tolist()
        True
        """
        predictor = self._unpooled_predictor if exact else self
        selection = CandidateSelection(top, rank, include_known, sort, samples, assay, specimen, tests)
        return predictor.run_query(disease, microbe, site, selection).table

    def count_ranked_microbes(self, disease: str | None, site: str | None, selection: CandidateSelection) -> int:
        """Return the row count of `run_query` for `disease` (None for all), `site` and `selection`, without a fit."""
        data = self.network
        site = locate_site(data, site, self.model.uses_cohorts)
        rows = np.arange(data.shape[0])
        if disease is not None:
            data, row = locate_disease(data, disease)
            rows = np.array([row])
        return count_ranked_microbes(self.model, data, rows, site, selection)

    def require_ranking_size(
        self, row_limit: RowLimit, disease: str | None, site: str | None, selection: CandidateSelection
    ) -> None:
        """Raise InputError if `count_ranked_microbes` for `disease`, `site` and `selection` exceeds `row_limit`."""
        disease_count, microbe_count = self.network.shape
        max_row_count = (disease_count if disease is None else 1) * (selection.top or microbe_count)
        if max_row_count > row_limit.max_row_count:
            row_limit.require_row_count(self.count_ranked_microbes(disease, site, selection))

    def run_query(
        self,
        disease: str | None,
        microbe: str | None,
        site: str | None,
        selection: CandidateSelection,
        is_text_output: bool = False,
    ) -> PredictionResult:
        """Run `predict` for `disease` or `microbe` at `site` under `selection`, and return the table with context.

        `is_text_output` is passed to `PredictionResult.log_notes`.
        """
        if disease is not None and microbe is not None:
            raise InputError(
                f"Give a disease or a microbe, not both ({disease!r} and {microbe!r}). To query one pair, use explain."
            )
        is_stool = is_stool_query(site) and selection.planned_cohort.allows_stool
        scorer, row, column, site, notes = self._resolve_query(disease, microbe, site)
        scorer = apply_planned_cohort(scorer, selection.planned_cohort, selection.samples, row, site)
        if column is not None:
            table = rank_candidate_diseases(scorer, column, site, selection)
        else:
            rows = np.arange(self.network.shape[0]) if row is None else np.array([row])
            table = rank_microbes(scorer, rows, site, selection)
        if selection.sort in ("probability", "lift") and not self._has_papers:
            raise InputError(f"`sort={selection.sort!r}` is unavailable, because this data has no papers.")
        table, caveat_notes = add_caveats(scorer, table, site, is_stool)
        notes.extend(caveat_notes)
        generic_statements = find_generic_rankings(table, selection, scorer.data) if column is None else {}
        notes += format_selection_notes(table, generic_statements)
        result = PredictionResult(table, scorer, site, notes, selection.samples, generic_statements)
        if selection.sort in ("score", "confirmation"):
            notes.extend(result.sort_order_notes)
        result.log_notes(is_text_output)
        table.attrs = {
            "notes": notes,
            "provenance": self.build_provenance(disease=disease, microbe=microbe, site=site, **vars(selection)),
        }
        return result.require_nonzero_scores()

    def _resolve_query(self, disease: str | None, microbe: str | None, site: str | None) -> _ResolvedQuery:
        """Return the query for `disease`, `microbe` and `site`, with a node added for a name that the data lacks."""
        data = self.network
        row = column = None
        notes = []
        site = locate_site(data, site, self.model.uses_cohorts)
        if disease is not None:
            data, row = locate_disease(data, disease)
            if self._is_new_disease(data, row):
                self._require_new_node_support(self.model.supports_new_diseases, data.diseases.names[row])
                notes.append(format_new_disease_note(data, row))
            notes += format_pooling_notes(data, row)
        if microbe is not None:
            data, column = locate_microbe(data, str(microbe))
            if self._is_new_microbe(data, column):
                microbe_name = data.microbes.names[column]
                self._require_new_node_support(self.model.supports_new_microbes, microbe_name)
                notes.append(format_new_microbe_note(microbe_name))
        scorer = self.get_scorer(data)
        if site and not self.model.uses_sites:
            ranks_diseases = disease is None and microbe is not None
            notes.append(format_site_filter_note(self.model.name, site, ranks_diseases))
        notes += build_model_notes(scorer, row, site)
        if row is not None:
            notes += build_other_site_notes(scorer, row, site)
        notes.append(format_recency_note(data))
        return _ResolvedQuery(scorer, row, column, site, notes)

    def _is_new_disease(self, data: Dataset, row: int) -> bool:
        disease_degrees, _ = data.network.degrees
        if disease_degrees[row]:
            return False
        return not (self.model.pools_subtypes and SiteCoverage(data).studied_mask[row])

    def _is_new_microbe(self, data: Dataset, column: int) -> bool:
        _, microbe_degrees = data.network.degrees
        is_cohort_node = self.data.shape[1] <= column < self.network.shape[1]
        return not microbe_degrees[column] and not is_cohort_node

    def _require_new_node_support(self, is_supported: bool, node_name: str) -> None:
        if not is_supported:
            raise InputError(
                f"{node_name} has no association in this data, and {self.model.name} cannot predict without one. "
                "Use the model wmghmda or ensemble."
            )

    def explain(
        self,
        disease: str,
        microbe: str,
        site: str | None = None,
        paths: int = 3,
        *,
        samples: int = DEFAULT_SAMPLES_PER_GROUP,
        assay: str | None = None,
        specimen: str | None = None,
        tests: int = 1,
        exact: bool = False,
    ) -> Explanation:
        """Explain the score of one pair.

        Args:
            disease: The name, abbreviation or id of a disease.
            microbe: The name, abbreviation or id of a microbe.
            site: A body site, in any source's spelling.
            paths: The maximum number of supporting paths for each type of evidence.
            samples: The number of cases, and of controls, in the cohort that `confirmation` refers to.
            assay: "16S" or "shotgun", if that cohort's assay is decided.
            specimen: Its specimen, such as "biopsy". The default is stool in the gut, and any specimen elsewhere.
            tests: The number of taxa that it will test, if it divides its significance level among them.
            exact: If True, a disease is not pooled with its subtypes, nor a genus with its species.

        Returns:
            The pair's studies, the contributions to its score, and its supporting paths.

        >>> explanation = ml.fit("hmdad", "wmghmda").explain("asthma", "Firmicutes")
        >>> print(f"{explanation.contributions['share'].sum():.2f}")
        1.00
        """
        predictor = self._unpooled_predictor if exact else self
        planned_cohort = PlannedCohort.from_arguments(assay, specimen, tests)
        explanation, _ = predictor.explain_with_result(disease, microbe, site, paths, samples, planned_cohort)
        return explanation

    def _build_pair_selection(self, data: Dataset, row: int, column: int, samples_per_group: int) -> CandidateSelection:
        """Return the selection within which `explain` ranks the pair (`row`, `column`) of `data`.

        `samples_per_group` is the size of the cohort that the confirmation probability assumes.
        """
        taxon_rank = data.microbes.ranks[column]
        is_measured_rank = taxon_rank in MEASURED_RANKS
        has_cohort_model = self.model.uses_cohorts and find_cohort_sites(self.data)
        # Only genera and species have a confirmation, so other taxa are ranked by probability.
        sorts_by_probability = not is_measured_rank and self._has_papers and has_cohort_model
        return CandidateSelection(
            top=None,
            rank=None if is_measured_rank or taxon_rank == "" else ALL_RANKS_OPTION,
            include_known=bool(find_known_status(data, np.array([row]), np.array([column])).known_mask[0]),
            sort="probability" if sorts_by_probability else "score",
            samples=samples_per_group,
        )

    def _build_contribution_table(self, contributions: dict[str, float]) -> pd.DataFrame:
        """Return `contributions` as a table. The "share" column is NaN unless the model's score is additive."""
        values = pd.Series(contributions, dtype=float)
        total = values.sum()
        fractions = values / total if self.model.has_additive_score and total else values * np.nan
        return pd.DataFrame(
            {"evidence": values.index, "contribution": values.to_numpy(), "share": fractions.to_numpy()}
        )

    def explain_with_result(
        self,
        disease: str,
        microbe: str,
        site: str | None,
        paths_per_meta_path: int,
        samples_per_group: int,
        planned_cohort: PlannedCohort,
        is_text_output: bool = False,
    ) -> tuple[Explanation, PredictionResult]:
        """Explain one pair, and also return it as a result for reports.

        Args:
            disease: As for `explain`.
            microbe: As for `explain`.
            site: As for `explain`.
            paths_per_meta_path: The `paths` of `explain`.
            samples_per_group: As for `explain`.
            planned_cohort: The `assay`, `specimen` and `tests` of `explain`.
            is_text_output: As for `PredictionResult.log_notes`.

        Returns:
            The explanation, and a result whose table has the pair as its only row.
        """
        is_stool = is_stool_query(site) and planned_cohort.allows_stool
        scorer, row, column, site, notes = self._resolve_query(disease, microbe, site)
        scorer = apply_planned_cohort(scorer, planned_cohort, samples_per_group, row, site)
        assert row is not None and column is not None
        data = scorer.data
        selection = self._build_pair_selection(data, row, column, samples_per_group)
        ranked_table = rank_microbes(scorer, np.array([row]), site, selection, required_column=column)
        pair_table = ranked_table[ranked_table["microbe"] == data.microbes.names[column]].reset_index(drop=True)
        pair_table, caveat_notes = add_caveats(scorer, pair_table, site, is_stool)
        notes.extend(caveat_notes)
        result = PredictionResult(pair_table, scorer, site, notes, samples_per_group)
        contributions = result.compute_contributions(row, column)
        citation_index = CitationIndex(data)
        paths = find_supporting_paths(scorer, citation_index, row, column, site, paths_per_meta_path)
        result.log_notes(is_text_output)
        provenance = self.build_provenance(disease=disease, microbe=microbe, site=site, **planned_cohort._asdict())
        pair_table.attrs["provenance"] = provenance
        explanation = Explanation(
            prediction=pair_table.iloc[0],
            contributions=self._build_contribution_table(contributions),
            paths=build_path_table(paths),
            studies=citation_index.build_study_table(row, column),
            notes=notes,
            provenance=provenance,
            reports=citation_index.get_reports(row, column),
            broader_disease_reports=citation_index.find_broader_reports(row, column),
            evidence=summarize_pair_evidence(data, row, [column], site, is_stool),
            samples_per_group=samples_per_group,
        )
        return explanation, result


def fit(data: DataLike = "atlas", model: ModelLike = DEFAULT_MODEL, **parameters: Any) -> Predictor:
    """Fit a model. The fit is computed at the first query and reused for later ones.

    Args:
        data: Any source that `load` accepts.
        model: A model name, "FILE.py:Class", or a subclass or instance of `Model`.
        parameters: The model's parameters, as keyword arguments.

    Returns:
        The fitted model.

    >>> ml.fit("hmdad", "wmghmda", alpha=0.5)
    <Predictor: wmghmda on <Dataset: 39 diseases, 292 microbes, 483 findings>>
    """
    (model_instance,) = build_models([model], parameters)
    data = ensure_dataset(data)
    if not (model_instance.uses_cohorts and find_cohort_sites(data)):
        data = require_findings(data)
    return Predictor(data, model_instance)

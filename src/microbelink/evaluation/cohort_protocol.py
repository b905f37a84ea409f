"""The `cohort` protocol, which holds out a project and predicts the changes that its cohorts measured."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evaluation.fold_input import FoldInput
from microbelink.evaluation.metrics import MetricSet
from microbelink.evidence_synthesis.cohorts import (
    MIN_PROJECTS,
    add_measured_nodes,
    compute_cohort_test_mask,
    compute_subject_group_ids,
)
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.evidence_synthesis.established import find_known_status
from microbelink.models.base import ChangePrediction
from microbelink.models.ensemble.planned_cohort import PlannedCohort
from microbelink.prediction.ranking import rank_scores
from microbelink.utils.errors import InputError

TOP_TAXON_COUNT = 10
COHORT_STRATA = ("all", "new", "candidate")
"""Every tested taxon; those that no training paper reports; and those of them that no training cohorts establish."""
_RANKING_KEY_COLUMNS = ["cohort", "taxon_rank"]
"""Taxa are ranked separately for each combination of these columns."""


class CohortFold(NamedTuple):
    """A fold whose queries are held-out cohorts, with the results of their tests."""

    fold_input: FoldInput
    tested_indices: tuple[np.ndarray, np.ndarray]
    """The query index and the microbe index of each taxon that a cohort tested."""
    test_metadata: dict[str, np.ndarray]
    """The result columns that do not depend on the model, with one value per test."""

    @property
    def evaluated_mask(self) -> np.ndarray:
        """A mask, queries by microbes, of the pairs whose scores are evaluated."""
        mask = np.zeros(self.fold_input.shape, bool)
        mask[self.tested_indices] = True
        return mask


@dataclass(frozen=True)
class CohortSplit:
    """A split that holds out every study of some subject groups, both cohorts and papers."""

    held_out_subject_groups: np.ndarray
    held_out_contrast_type: str = ""
    """If "papers" or "cohorts", all other contrasts of that type are held out for the held-out cohorts' diseases."""
    repeat: int = 0

    def find_held_out_cohorts(self, data: Dataset) -> np.ndarray:
        """Return the sorted contrast indices of the cohorts in `data` that this split holds out."""
        tables = data.tables
        cohort_indices = np.unique(tables.observations.contrast[compute_cohort_test_mask(data)])
        subject_groups = compute_subject_group_ids(tables.studies)[tables.contrasts.study[cohort_indices]]
        return cohort_indices[np.isin(subject_groups, self.held_out_subject_groups)]

    def count_targets(self, data: Dataset) -> int:
        """Return the number of tests of a taxon in the held-out cohorts of `data`."""
        contrast_indices = data.tables.observations.contrast[compute_cohort_test_mask(data)]
        return int(np.isin(contrast_indices, self.find_held_out_cohorts(data)).sum())

    def build_training_data(self, data: Dataset) -> Dataset:
        """Return `data` without the observations of the held-out contrasts."""
        tables = data.tables
        contrasts = tables.contrasts
        subject_groups = compute_subject_group_ids(tables.studies)[contrasts.study]
        held_out_mask = np.isin(subject_groups, self.held_out_subject_groups)
        if self.held_out_contrast_type:
            subtype_matrix = build_subtype_matrix(data, tables.diseases)
            disease_indices = contrasts.disease[self.find_held_out_cohorts(data)]
            subtype_indices = subtype_matrix[disease_indices].indices
            supertype_indices = subtype_matrix[:, disease_indices].nonzero()[0]
            related_mask = np.isin(contrasts.disease, np.append(subtype_indices, supertype_indices))
            type_mask = contrasts.measured == (self.held_out_contrast_type == "cohorts")
            held_out_mask |= related_mask & type_mask
        training_tables = tables.select_observations(np.flatnonzero(~held_out_mask[tables.observations.contrast]))
        training = Dataset.from_tables(
            training_tables, data.name_resolver, data.import_log.provenance_log, **data.settings
        )
        return training.with_similarities([data])

    def build_fold(self, data: Dataset) -> CohortFold:
        """Return the fold of `data` that has one query per held-out cohort."""
        tables = data.tables
        observations = tables.observations
        cohort_indices = self.find_held_out_cohorts(data)
        cohorts = tables.contrasts.take(cohort_indices)
        training = self.build_training_data(data)

        test_indices = np.flatnonzero(compute_cohort_test_mask(data) & np.isin(observations.contrast, cohort_indices))
        taxon_ranks = tables.microbes.ranks[observations.microbe[test_indices]]
        test_order = np.lexsort((taxon_ranks, observations.contrast[test_indices]))
        tests = observations.take(test_indices[test_order])
        query_indices = cohort_indices.searchsorted(tests.contrast)
        network = _add_missing_nodes(add_measured_nodes(training), cohorts.disease, tests.microbe)

        # The strata must not depend on `held_out_contrast_type`.
        reference_data = network
        if self.held_out_contrast_type:
            full_training = CohortSplit(self.held_out_subject_groups).build_training_data(data)
            reference_data = _add_missing_nodes(full_training, cohorts.disease, tests.microbe)
        pair_indices = _get_network_indices(reference_data, cohorts.disease[query_indices], tests.microbe)
        known_pairs = find_known_status(reference_data, *pair_indices)

        subject_group_names = tables.studies.people[cohorts.study]
        projects = np.where(subject_group_names == "", tables.studies.id[cohorts.study], subject_group_names)
        test_metadata = {
            "project": projects[query_indices],
            "cohort": tests.contrast,
            "disease": tables.diseases.names[cohorts.disease[query_indices]],
            "site": cohorts.site[query_indices],
            "taxon_rank": tables.microbes.ranks[tests.microbe],
            "microbe": tables.microbes.names[tests.microbe],
            "new": ~known_pairs.reported_mask,
            "candidate": ~known_pairs.known_mask,
            "changed": tests.sign * tests.significant,
        }
        disease_indices, microbe_indices = _get_network_indices(network, cohorts.disease, tests.microbe)
        group_sizes = np.column_stack([cohorts.n_cases, cohorts.n_controls])
        planned_cohorts = list(map(PlannedCohort, cohorts.assay, cohorts.specimen))
        fold_input = FoldInput(training, network, disease_indices, cohorts.site, group_sizes, planned_cohorts)
        return CohortFold(fold_input, (query_indices, microbe_indices), test_metadata)


def build_cohort_splits(data: Dataset, fold_count: int | None, seed: int) -> list[CohortSplit]:
    """Return `fold_count` random splits of the projects in `data`, or one split per project if it is None.

    `seed` initializes the random number generator.
    """
    tables = data.tables
    contrast_indices = tables.observations.contrast[compute_cohort_test_mask(data)]
    subject_groups = np.unique(compute_subject_group_ids(tables.studies)[tables.contrasts.study[contrast_indices]])
    project_count = len(subject_groups)
    if project_count <= MIN_PROJECTS:
        raise InputError(
            f"The cohort protocol needs measured cohorts from more than {MIN_PROJECTS} projects, and this data has "
            f"{project_count}. Use `data='atlas'` or `data='cohorts'`."
        )
    shuffled_groups = np.random.default_rng(seed).permutation(subject_groups)
    split_count = min(fold_count or project_count, project_count)
    return [CohortSplit(held_out_groups) for held_out_groups in np.array_split(shuffled_groups, split_count)]


def _add_missing_nodes(data: Dataset, disease_table_indices: np.ndarray, microbe_table_indices: np.ndarray) -> Dataset:
    """Return `data` with a network node for each of `disease_table_indices` and `microbe_table_indices`."""
    missing_disease_indices = np.setdiff1d(disease_table_indices, data.disease_table_indices)
    missing_microbe_indices = np.setdiff1d(microbe_table_indices, data.microbe_table_indices)
    return data.with_nodes(
        [data.tables.diseases.entries[index] for index in missing_disease_indices],
        [data.tables.microbes.entries[index] for index in missing_microbe_indices],
    )


def _get_network_indices(
    data: Dataset, disease_table_indices: np.ndarray, microbe_table_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the network rows of `disease_table_indices` and columns of `microbe_table_indices` in `data`."""
    row_indices = pd.Index(data.disease_table_indices).get_indexer(disease_table_indices)
    column_indices = pd.Index(data.microbe_table_indices).get_indexer(microbe_table_indices)
    return row_indices, column_indices


def _compute_selection_probabilities(scores: np.ndarray, candidate_mask: np.ndarray) -> np.ndarray:
    """Return the probability that each taxon is among the top candidates by `scores`, with ties broken at random.

    Every value is NaN if `candidate_mask` selects fewer than `TOP_TAXON_COUNT` taxa.
    """
    probabilities = np.full(len(scores), 0.0 if candidate_mask.sum() >= TOP_TAXON_COUNT else np.nan)
    order, ranks = rank_scores(scores[candidate_mask])
    tie_sizes = np.bincount(ranks)[ranks]
    probabilities[np.flatnonzero(candidate_mask)[order]] += np.clip((TOP_TAXON_COUNT + 1 - ranks) / tie_sizes, 0, 1)
    return probabilities


def build_taxon_predictions(prediction: ChangePrediction, fold: CohortFold) -> dict[str, np.ndarray]:
    """Return the result columns of `prediction`, with one row per taxon that a held-out cohort of `fold` tested."""
    scores, signs, confidences = (values[fold.tested_indices] for values in prediction)
    metadata = fold.test_metadata
    boundary_mask = np.any([metadata[key][1:] != metadata[key][:-1] for key in _RANKING_KEY_COLUMNS], axis=0)
    indices_by_ranking = np.split(np.arange(len(scores)), np.flatnonzero(boundary_mask) + 1)
    columns = metadata | {"score": scores, "sign": signs.astype(int), "confidence": confidences}
    for stratum in COHORT_STRATA:
        candidate_mask = np.ones(len(scores), bool) if stratum == "all" else metadata[stratum]
        columns[f"named_{stratum}"] = np.concatenate(
            [
                _compute_selection_probabilities(scores[indices], candidate_mask[indices])
                for indices in indices_by_ranking
            ]
        )
    return columns


def _compute_cohort_metric_values(taxa: pd.DataFrame, stratum: str) -> pd.DataFrame:
    """Return the metrics of `taxa` in `stratum`: one row per top-10 list, then one row per changed taxon.

    A prediction without a direction counts as half correct.
    """
    changed_mask = taxa["changed"] != 0
    correctness = changed_mask * (1 + taxa["sign"] * taxa["changed"]) / 2
    hits = correctness * taxa[f"named_{stratum}"]
    rankings = taxa.assign(hits=hits).dropna(subset="hits").groupby(_RANKING_KEY_COLUMNS)
    ranking_metrics = pd.DataFrame(
        {"confirmed@10": rankings["hits"].sum() / TOP_TAXON_COUNT, "project": rankings["project"].first()}
    )

    changed_taxa = taxa[changed_mask if stratum == "all" else changed_mask & taxa[stratum]]
    high_confidence_mask = changed_taxa["confidence"] >= changed_taxa["confidence"].median()
    direction_accuracy = correctness[changed_taxa.index]
    direction_metrics = changed_taxa[["project"]].assign(
        direction_accuracy=direction_accuracy, surer_half=direction_accuracy.where(high_confidence_mask)
    )
    return pd.concat([ranking_metrics, direction_metrics], ignore_index=True).assign(repeat=0)


COHORT_METRIC_SET = MetricSet(
    strata=COHORT_STRATA,
    metrics=("confirmed@10", "direction_accuracy", "surer_half"),
    primary_metrics=("confirmed@10",),
    resampling_unit="project",
    compute_values=_compute_cohort_metric_values,
)


def compute_calibration_curve(taxa: pd.DataFrame, bin_count: int = 8) -> pd.DataFrame:
    """Return the mean score and the confirmed fraction of one model's top-10 `taxa` in `bin_count` score quantiles."""
    top_taxa = taxa[(taxa[[f"named_{stratum}" for stratum in COHORT_STRATA]] > 0).any(axis=1)]
    table = pd.DataFrame({"predicted": top_taxa["score"], "observed": top_taxa["sign"] * top_taxa["changed"] > 0})
    score_bins = pd.qcut(table["predicted"], bin_count, duplicates="drop")
    return table.groupby(score_bins, observed=True).mean().reset_index(drop=True)

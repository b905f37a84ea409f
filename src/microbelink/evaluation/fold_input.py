"""The input that a model receives in one fold, and the functions that compute its predictions.

Every fit uses a separate copy of the model, so that no state carries over to the next fold.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.cohorts import add_measured_nodes
from microbelink.models.base import ChangePrediction, Model, Scorer
from microbelink.models.cohort_baselines import compute_literature_vote
from microbelink.models.ensemble.planned_cohort import PlannedCohort
from microbelink.prediction.dispatch import predict_cohort_changes, specify_cohort
from microbelink.utils.errors import InputError


@dataclass(frozen=True)
class FoldInput:
    """A training set and its queries, without the test labels. A query is a disease with an optional site."""

    training: Dataset
    network: Dataset
    """The training set, followed by any nodes that occur only in the held-out data."""
    disease_indices: np.ndarray
    """The row of `network` for each query."""
    sites: np.ndarray
    group_sizes: np.ndarray | None = None
    """The number of cases and of controls of each query, if the queries are cohorts."""
    planned_cohorts: Sequence[PlannedCohort] = ()
    """The assay and the specimen of each query, if the queries are cohorts."""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of queries and the number of microbes."""
        return len(self.disease_indices), self.network.shape[1]


def _score_queries(scorer: Scorer, disease_indices: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Return one row of scores per pair of `disease_indices` and `sites`, calling `scorer` once per site."""
    distinct_sites = set(sites.tolist())
    if len(distinct_sites) == 1:
        return scorer.compute_validated_scores(disease_indices, distinct_sites.pop() or None)
    scores = np.empty((len(disease_indices), scorer.data.shape[1]))
    for site in distinct_sites:
        site_mask = sites == site
        scores[site_mask] = scorer.compute_validated_scores(disease_indices[site_mask], site or None)
    return scores


def compute_link_scores(model: Model, fold_input: FoldInput) -> np.ndarray:
    """Fit `model` on the training set of `fold_input`, and return its scores as queries by training microbes.

    An empty row changes the bandwidth of a Gaussian kernel and every normalization. Diseases that occur only in the
    held-out data are therefore scored by a second fit, as `predict` scores a new disease, so that the scores of the
    other diseases never depend on them.
    """
    training = fold_input.training
    disease_indices = fold_input.disease_indices
    sites = fold_input.sites
    scorer = deepcopy(model).fit(training)
    new_mask = disease_indices >= training.shape[0]
    if not new_mask.any():
        return _score_queries(scorer, disease_indices, sites)

    new_disease_indices, row_offsets = np.unique(disease_indices[new_mask], return_inverse=True)
    extended_data = training.with_nodes([fold_input.network.diseases.entries[index] for index in new_disease_indices])
    scores = np.empty((len(disease_indices), training.shape[1]))
    scores[~new_mask] = _score_queries(scorer, disease_indices[~new_mask], sites[~new_mask])
    extended_scorer = deepcopy(model).fit_extended_data(extended_data, lambda: scorer)
    scores[new_mask] = _score_queries(extended_scorer, training.shape[0] + row_offsets, sites[new_mask])
    return scores


def add_literature_directions(scores: np.ndarray, fold_input: FoldInput) -> ChangePrediction:
    """Return `scores` with the sign and confidence of the literature vote for each query of `fold_input`."""
    queries = zip(fold_input.disease_indices, fold_input.sites, strict=True)
    votes = np.array(
        [compute_literature_vote(fold_input.network, disease_index, site) for disease_index, site in queries]
    )
    return ChangePrediction(scores, np.sign(votes), np.abs(votes))


def _predict_changes_from_links(model: Model, fold_input: FoldInput) -> ChangePrediction:
    """Return the link scores of `model` on `fold_input`, with literature directions.

    Taxa that no paper reports rank last.
    """
    training = fold_input.training
    scores = np.zeros(fold_input.shape)
    if len(training.network.disease_indices):
        sites = np.where(np.isin(fold_input.sites, training.findings.sites), fold_input.sites, "")
        link_input = FoldInput(training, fold_input.network, fold_input.disease_indices, sites)
        link_scores = compute_link_scores(model, link_input)
        min_scores = link_scores.min(axis=1, keepdims=True)
        scores[:] = min_scores - np.abs(min_scores) - 1
        scores[:, : link_scores.shape[1]] = link_scores
    return add_literature_directions(scores, fold_input)


def predict_changes(model: Model, fold_input: FoldInput) -> ChangePrediction:
    """Return the changes that `model` predicts for the cohorts of `fold_input`, as queries by network microbes."""
    assert fold_input.group_sizes is not None
    if not model.uses_cohorts:
        return _predict_changes_from_links(model, fold_input)

    training_scorer = deepcopy(model).fit(add_measured_nodes(fold_input.training))
    scorers = [training_scorer]
    if training_scorer.data.shape != fold_input.network.shape:
        # The fit without the held-out nodes comes last, so that it overwrites every value that it can predict.
        scorers.insert(0, deepcopy(model).fit_extended_data(fold_input.network, lambda: training_scorer))

    predictions = np.full((len(ChangePrediction._fields), *fold_input.shape), np.nan)
    queries = zip(fold_input.disease_indices, fold_input.sites, fold_input.group_sizes, strict=True)
    for query_index, (disease_index, site, group_sizes) in enumerate(queries):
        for scorer in scorers:
            disease_count, microbe_count = scorer.data.shape
            if disease_index >= disease_count:
                continue
            cohort_scorer = specify_cohort(scorer, fold_input.planned_cohorts[query_index])
            prediction = predict_cohort_changes(cohort_scorer, disease_index, site, *group_sizes)
            if not prediction:
                continue
            if not np.isfinite(prediction).all():
                raise InputError(f"{model.name} returned a score, sign or confidence that is NaN or infinite.")
            predictions[:, query_index, :microbe_count] = prediction

    unpredicted_mask = np.isnan(predictions[1, :, 0])
    if unpredicted_mask.any():
        fallback_predictions = np.array(_predict_changes_from_links(model, fold_input))
        predictions[:, unpredicted_mask] = fallback_predictions[:, unpredicted_mask]
    return ChangePrediction(*predictions)

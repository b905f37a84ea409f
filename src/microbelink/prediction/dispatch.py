"""Uniform access to the features that only some scorers have, with a default for all other scorers."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.established import KnownPairs
from microbelink.models.base import ChangePrediction, ChangePredictor, Model, Scorer
from microbelink.models.ensemble.model import Ensemble
from microbelink.models.ensemble.planned_cohort import PlannedCohort
from microbelink.models.ensemble.scorer import PROBABILITY_NOTE_PREFIX, EnsembleScorer
from microbelink.prediction.default_sites import format_default_site_note, format_other_site_notes, get_default_sites
from microbelink.prediction.reasons import build_ensemble_columns
from microbelink.utils.threads import map_in_threads

ResultT = TypeVar("ResultT")


def get_primary_sites(scorer: Scorer, rows: np.ndarray, site: str | None) -> np.ndarray:
    """Return the site at which `scorer` ranks each disease in `rows` for the requested `site`, or "" for none."""
    if isinstance(scorer, EnsembleScorer) and site is None:
        return get_default_sites(scorer, rows)
    return np.full(len(rows), site or "", object)


def get_primary_site(scorer: Scorer, row: int, site: str | None) -> str | None:
    """Return the site at which `scorer` ranks the disease at `row` for the requested `site`, or None for none."""
    return get_primary_sites(scorer, np.array([row]), site)[0] or None


def _compute_at_primary_sites(
    scorer: Scorer,
    rows: np.ndarray,
    site: str | None,
    compute_matrices: Callable[[np.ndarray, str | None], dict[str, np.ndarray]],
) -> dict[str, np.ndarray]:
    """Call `compute_matrices` for the `rows` of each primary site of `scorer` for `site`, and merge the results."""
    sites = get_primary_sites(scorer, rows, site)
    distinct_sites = sorted(set(sites))
    if len(distinct_sites) <= 1:
        return compute_matrices(rows, next(iter(distinct_sites), site) or None)
    index_groups = [np.flatnonzero(sites == group_site) for group_site in distinct_sites]
    results = [compute_matrices(rows[indices], sites[indices[0]] or None) for indices in index_groups]
    order = np.argsort(np.concatenate(index_groups))
    return {name: np.concatenate([result[name] for result in results])[order] for name in results[0]}


def compute_scores(scorer: Scorer, rows: np.ndarray, site: str | None) -> np.ndarray:
    """Return the scores of `scorer` for each disease in `rows`, at `site` or else at its default site."""

    def compute_matrices(site_rows: np.ndarray, primary_site: str | None) -> dict[str, np.ndarray]:
        return {"score": scorer.compute_validated_scores(site_rows, primary_site)}

    return _compute_at_primary_sites(scorer, rows, site, compute_matrices)["score"]


def compute_output_columns(
    scorer: Scorer, rows: np.ndarray, site: str | None, samples_per_group: int
) -> dict[str, np.ndarray]:
    """Compute the "score" and any other columns that a scorer provides for `predict`.

    Args:
        scorer: The fitted model.
        rows: The indices of the diseases.
        site: The body site, if any.
        samples_per_group: The number of cases, and of controls, that the ensemble's "confirmation" refers to.

    Returns:
        A matrix of `rows` by microbes for each column.
    """
    if isinstance(scorer, EnsembleScorer):
        compute_matrices = partial(scorer.compute_output_columns, samples_per_group=samples_per_group)
        return _compute_at_primary_sites(scorer, rows, site, compute_matrices)
    return {"score": scorer.compute_validated_scores(rows, site)}


def map_batches(
    scorer: Scorer, score_batch: Callable[[np.ndarray], ResultT], batches: list[np.ndarray]
) -> list[ResultT]:
    """Return `score_batch` of each of the `batches` of one site, in threads if `scorer` is known to be thread-safe."""
    if not isinstance(scorer, EnsembleScorer):
        return list(map(score_batch, batches))
    # The first batch computes the lazy weights and the matrices of the site, so it runs alone.
    first_result = score_batch(batches[0])
    return [first_result, *map_in_threads(score_batch, batches[1:])]


def build_display_columns(
    scorer: Scorer,
    rows: np.ndarray,
    columns: np.ndarray,
    sites: np.ndarray,
    values: dict[str, np.ndarray],
    known_pairs: KnownPairs,
) -> dict[str, object]:
    """Build the model-specific columns of a ranked table.

    Args:
        scorer: The fitted model.
        rows: The disease index of each pair.
        columns: The microbe index of each pair.
        sites: The body site of each pair, or "" for none.
        values: The pairs' entries of `compute_output_columns`.
        known_pairs: Whether each pair is reported, and whether it is known.

    Returns:
        The columns by name. Only the ensemble has any.
    """
    if isinstance(scorer, EnsembleScorer):
        return build_ensemble_columns(scorer.data, rows, columns, sites, values, known_pairs)
    return {}


def has_reasons(model: Model) -> bool:
    """Return whether the display columns of `model` include a "reason"."""
    return isinstance(model, Ensemble)


def get_site_taxon_mask(scorer: Scorer, rows: np.ndarray, site: str | None) -> np.ndarray:
    """Return a mask of `rows` by microbes, false where `scorer` excludes the microbe as absent from `site`."""
    if not isinstance(scorer, EnsembleScorer):
        return np.ones((len(rows), scorer.data.shape[1]), bool)

    def compute_matrices(site_rows: np.ndarray, primary_site: str | None) -> dict[str, np.ndarray]:
        return {"resident": scorer.get_site_taxon_mask(site_rows, primary_site)}

    return _compute_at_primary_sites(scorer, rows, site, compute_matrices)["resident"]


def compute_unfitted_site_taxon_mask(model: Model, data: Dataset, rows: np.ndarray, site: str | None) -> np.ndarray:
    """Return `get_site_taxon_mask` of `rows` and `site` for `model` on `data`, without fitting or scoring."""
    if isinstance(model, Ensemble):
        return get_site_taxon_mask(model.fit(data), rows, site)  # The weights are lazy, and the mask needs none.
    return np.ones((len(rows), data.shape[1]), bool)


def has_confirmation(scorer: Scorer) -> bool:
    """Return whether `scorer` gives a confirmation at any site."""
    return isinstance(scorer, EnsembleScorer) and bool(scorer.weights.cohort_sites)


def build_model_notes(scorer: Scorer, row: int | None, site: str | None) -> list[str]:
    """Return any notes of `scorer` on the ranking of disease `row` at `site`, or of any disease if `row` is None."""
    if not isinstance(scorer, EnsembleScorer):
        return []
    if row is None:
        notes = [note for note in scorer.build_notes(row, site) if note.startswith(PROBABILITY_NOTE_PREFIX)]
        if site is None and any(get_default_sites(scorer, np.arange(scorer.data.shape[0]))):
            notes.append("No site was given, so each disease is ranked at its default site, which its rows name.")
        return notes
    primary_site = get_primary_site(scorer, row, site)
    notes = scorer.build_notes(row, primary_site)
    if primary_site != site:
        notes.append(format_default_site_note(scorer, row))
    return notes


def build_other_site_notes(scorer: Scorer, row: int, site: str | None) -> list[str]:
    """Return any note that offers the studied sites of disease `row`, other than the one `scorer` uses for `site`."""
    if isinstance(scorer, EnsembleScorer):
        return format_other_site_notes(scorer, row, get_primary_site(scorer, row, site))
    return []


def compute_contributions(
    scorer: Scorer, row: int, column: int, site: str | None, samples_per_group: int | None
) -> dict[str, float]:
    """Return the terms of the score that `scorer` gives (`row`, `column`) at `site`.

    If `samples_per_group` is given and the pair has a confirmation, the terms are those of the confirmation.
    """
    site = get_primary_site(scorer, row, site)
    if samples_per_group is not None and isinstance(scorer, EnsembleScorer):
        return scorer.compute_confirmation_contributions(row, column, site, samples_per_group)
    return scorer.compute_contributions(row, column, site)


def specify_cohort(scorer: Scorer, planned_cohort: PlannedCohort) -> Scorer:
    """Return `scorer` with its predictions referring to `planned_cohort`. Only the ensemble's depend on it."""
    return scorer.with_planned_cohort(planned_cohort) if isinstance(scorer, EnsembleScorer) else scorer


def predict_cohort_changes(
    scorer: Scorer, row: int, site: str, case_count: float, control_count: float
) -> ChangePrediction | None:
    """Return the changes in a cohort of disease `row` at `site`, with `case_count` cases and `control_count` controls.

    The result is None if `scorer` predicts no directions, or none at `site`.
    """
    if isinstance(scorer, ChangePredictor):
        return scorer.predict_changes(row, site, case_count, control_count)
    return None

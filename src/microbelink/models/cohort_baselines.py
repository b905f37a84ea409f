"""Count-based baselines for the evaluation protocol that holds out cohorts."""

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.cohorts import compute_cohort_test_mask
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix
from microbelink.evidence_synthesis.study_results import compute_study_votes
from microbelink.models.base import ChangePrediction, ChangePredictor, Model, Scorer
from microbelink.stats.significance import NULL_AUC

_PRIOR_COHORT_COUNT = 3


def _compute_net_votes(data: Dataset, finding_mask: np.ndarray) -> np.ndarray:
    """Return each microbe's number of increases minus decreases, with one vote per study in `finding_mask`.

    `finding_mask` indexes the findings of `data`.
    """
    votes = compute_study_votes(
        data.network.microbe_indices[finding_mask],
        data.findings.study_indices[finding_mask],
        data.findings.signs[finding_mask],
    )
    return np.bincount(votes.group_indices, votes.signs, data.shape[1])


def compute_literature_vote(data: Dataset, row: int, site: str) -> np.ndarray:
    """Return each microbe's increases minus decreases in the papers of `data` on disease `row` at `site`.

    Where that is 0, the value is the net vote of all diseases at `site`, scaled to a magnitude below 1.
    """
    site_mask = data.findings.get_text_column("site") == site
    disease_mask = np.isin(data.network.disease_indices, build_subtype_matrix(data)[[row]].indices)
    disease_votes = _compute_net_votes(data, site_mask & disease_mask)
    site_votes = _compute_net_votes(data, site_mask)
    scaled_site_votes = site_votes / (np.abs(site_votes).max(initial=0) + 1)
    return np.where(disease_votes != 0, disease_votes, scaled_site_votes)


class _CohortBaseline(Model):
    """A baseline whose score, direction and confidence all derive from one signed value per microbe."""

    uses_cohorts = True
    square_matrix_count = 0

    def compute_signed_scores(self, data: Dataset, row: int, site: str) -> np.ndarray:
        """Return each microbe's score in `data` for disease `row` at `site`, positive for an increase."""
        raise NotImplementedError

    def fit(self, data: Dataset) -> Scorer:
        """Return a scorer that predicts changes from `data`."""
        return _CohortBaselineScorer(self, data)


class _CohortBaselineScorer(Scorer, ChangePredictor):
    model: _CohortBaseline

    def predict_changes(self, row: int, site: str, case_count: float, control_count: float) -> ChangePrediction:
        signed_scores = self.model.compute_signed_scores(self.data, row, site)
        return ChangePrediction(np.abs(signed_scores), np.sign(signed_scores), np.abs(signed_scores))


class RandomBaseline(_CohortBaseline):
    """The random baseline: all taxa tie, and both directions are equally likely."""

    name = "chance"

    def compute_signed_scores(self, data: Dataset, row: int, site: str) -> np.ndarray:
        """Return 0 for every microbe of `data`, for any `row` and `site`."""
        return np.zeros(data.shape[1])


class SignedCount(_CohortBaseline):
    """A baseline that ranks by the net vote of the disease's papers, and then by that of all papers at the site."""

    name = "signed-count"

    def compute_signed_scores(self, data: Dataset, row: int, site: str) -> np.ndarray:
        """Return the literature vote in `data` for disease `row` at `site`."""
        return compute_literature_vote(data, row, site)


class OtherCohorts(_CohortBaseline):
    """A baseline that ranks by the mean effect in other diseases' cohorts, shrunk by three cohorts of zero effect."""

    name = "other-cohorts"

    def compute_signed_scores(self, data: Dataset, row: int, site: str) -> np.ndarray:
        """Return the shrunk mean effect in the cohorts of `data` at `site`, excluding disease `row` and subtypes."""
        contrasts = data.tables.contrasts
        observations = data.tables.observations
        excluded_diseases = data.disease_table_indices[build_subtype_matrix(data)[[row]].indices]
        contrast_mask = (contrasts.site == site) & ~np.isin(contrasts.disease, excluded_diseases)
        test_mask = compute_cohort_test_mask(data) & contrast_mask[observations.contrast]
        tests = observations.take(np.flatnonzero(test_mask))
        columns = pd.Index(data.microbe_table_indices).get_indexer(tests.microbe)
        effect_sums = np.bincount(columns, tests.effect - NULL_AUC, data.shape[1])
        test_counts = np.bincount(columns, minlength=data.shape[1])
        return effect_sums / (test_counts + _PRIOR_COHORT_COUNT)


COHORT_BASELINE_MODELS: tuple[type[Model], ...] = (RandomBaseline, SignedCount, OtherCohorts)

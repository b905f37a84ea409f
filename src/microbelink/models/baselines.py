"""Count-based baselines for link prediction. A model that does not outperform them has no predictive value."""

import math

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.data.signatures import compute_site_proportions, get_study_and_site_indices
from microbelink.models.base import Model, Scorer
from microbelink.models.parameters import parameter
from microbelink.utils.errors import InputError


class DiseaseDegree(Model):
    """A baseline that scores a pair by the degree of its disease, independently of the microbe."""

    name = "disease-degree"
    square_matrix_count = 0

    def score(self, data: Dataset) -> np.ndarray:
        """Return the disease degrees of `data`, broadcast over the microbes."""
        disease_degrees, _ = data.network.degrees
        return np.broadcast_to(disease_degrees[:, None].astype(float), data.shape)


class Popularity(Model):
    """A baseline that scores a pair by the degree of its microbe, independently of the disease."""

    supports_new_diseases = True
    square_matrix_count = 0

    def score(self, data: Dataset) -> np.ndarray:
        """Return the microbe degrees of `data`, broadcast over the diseases."""
        _, microbe_degrees = data.network.degrees
        return np.broadcast_to(microbe_degrees.astype(float), data.shape)


class SitePopularity(Model):
    """A baseline that scores a microbe by the fraction of the studies at a body site that report it.

    If a query has no site, the disease's sites are weighted by their study counts.

    Attributes:
        smoothing: The weight, in studies, of the fraction over all sites.
    """

    name = "site-popularity"
    uses_sites = True
    supports_new_diseases = True
    square_matrix_count = 0

    smoothing: float = parameter(5.0, 0, math.inf, "(]", search=(0.1, 50))

    def fit(self, data: Dataset) -> Scorer:
        """Return a scorer with the report rates of each site in `data`."""
        return _SitePopularityScorer(self, data)

    def validate_data(self, data: Dataset) -> None:
        """Raise InputError if `data` has no body sites."""
        if not data.findings.sites:
            raise InputError("site-popularity needs data with body sites. Use the model popularity.")


def _find_unique_tuples(indices: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Return the distinct coordinates among `indices` into an array of `shape`, as one array per axis."""
    # Sorting is several times faster than the hash table of `np.unique`.
    keys = np.ravel_multi_index(indices, shape)
    keys.sort()
    first_mask = np.ones(len(keys), bool)
    first_mask[1:] = keys[1:] != keys[:-1]
    return np.unravel_index(keys[first_mask], shape)


class _SitePopularityScorer(Scorer):
    def __init__(self, model: SitePopularity, data: Dataset) -> None:
        super().__init__(model, data)
        disease_count, microbe_count = data.shape
        network = data.network
        study_indices, site_indices = get_study_and_site_indices(data, np.arange(len(network.disease_indices)))
        study_count = study_indices.max(initial=0) + 1
        # Two indices follow the data's sites: the unstated site, and an empty one for any site absent from the data.
        site_count = len(data.findings.sites) + 2

        # A study counts once at each of its sites, whatever its number of findings.
        _, study_sites = _find_unique_tuples((study_indices, site_indices), (study_count, site_count))
        _, report_sites, report_microbes = _find_unique_tuples(
            (study_indices, site_indices, network.microbe_indices), (study_count, site_count, microbe_count)
        )
        _, signature_sites, signature_diseases = _find_unique_tuples(
            (study_indices, site_indices, network.disease_indices), (study_count, site_count, disease_count)
        )

        report_cells = report_sites * microbe_count + report_microbes
        report_counts = np.bincount(report_cells, minlength=site_count * microbe_count).reshape(site_count, -1)
        study_counts = np.bincount(study_sites, minlength=site_count)
        overall_rate = report_counts.sum(axis=0) / max(study_counts.sum(), 1)
        smoothed_counts = report_counts + model.smoothing * overall_rate
        self._site_rates = smoothed_counts / (study_counts[:, None] + model.smoothing)
        self._site_weights = compute_site_proportions(signature_diseases, signature_sites, (disease_count, site_count))

    def compute_scores(self, rows: np.ndarray, site: str | None) -> np.ndarray:
        if site is None:
            return self._site_weights[rows] @ self._site_rates
        sites = self.data.findings.sites
        site_index = sites.index(site) if site in sites else -1
        return np.tile(self._site_rates[site_index], (len(rows), 1))

"""The body site at which the ensemble ranks a disease if the query names none, and the notes on that choice."""

import numpy as np

from microbelink.models.ensemble.scorer import EnsembleScorer
from microbelink.ontology.sites import UNSPECIFIED_ORGAN, get_disease_site
from microbelink.utils.errors import format_count
from microbelink.utils.memoization import cache_per_instance

_NONSPECIFIC_SITES = ("", "other", UNSPECIFIED_ORGAN)
_MIN_AFFECTED_SITE_RATIO = 0.5
"""The affected organ's site is the default if it has this fraction of the studies of the most studied site."""


@cache_per_instance
def _select_default_sites(scorer: EnsembleScorer) -> np.ndarray:
    """Return the default site of each disease of `scorer`, or "" for none."""
    coverage = scorer.site_coverage
    diseases = scorer.data.diseases
    site_names = np.array(coverage.site_names, object)
    study_counts = np.where(np.isin(site_names, _NONSPECIFIC_SITES), 0, coverage.study_counts)
    # A tie goes to the site with the most studies of all diseases.
    site_order = np.argsort(-study_counts.sum(axis=0), kind="stable")
    most_studied_sites = site_names[site_order[study_counts[:, site_order].argmax(axis=1)]]
    max_counts = study_counts.max(axis=1)

    affected_sites = np.array([get_disease_site(mesh_id) for mesh_id in diseases.ids], object)
    affected_counts = (study_counts * (affected_sites[:, None] == site_names)).sum(axis=1)
    sites = np.where(affected_counts >= _MIN_AFFECTED_SITE_RATIO * max_counts, affected_sites, most_studied_sites)
    # A disease with no study at a specific site keeps the model's site, which may come from related diseases.
    return np.where(max_counts > 0, sites, scorer.get_primary_sites(np.arange(len(diseases)), None))


def get_default_sites(scorer: EnsembleScorer, rows: np.ndarray) -> np.ndarray:
    """Return the default site of each disease of `scorer` in `rows`, or "" for none."""
    return _select_default_sites(scorer)[rows]


def format_default_site_note(scorer: EnsembleScorer, row: int) -> str:
    """Return a note that names the default site of the disease of `scorer` at `row`, and says why it is chosen."""
    coverage = scorer.site_coverage
    site = _select_default_sites(scorer)[row]
    study_counts = coverage.study_counts[row]
    study_count = int(study_counts[coverage.site_names.index(site)])
    if not study_count:
        reason = "where related diseases are studied most"
    elif site == get_disease_site(scorer.data.diseases.ids[row]):
        reason = f"which the disease affects ({format_count(study_count, 'study')})"
    else:
        reason = f"where the disease is studied most ({format_count(study_count, 'study')})"
    return f"No site was given, so the ranking is for the {site} site, {reason}."


def format_other_site_notes(scorer: EnsembleScorer, row: int, site: str | None) -> list[str]:
    """Return a note that offers the sites, other than `site`, with studies of the disease of `scorer` at `row`."""
    coverage = scorer.site_coverage
    study_counts = coverage.study_counts[row]
    offers = [
        f"`site={coverage.site_names[index]!r}` ({format_count(int(study_counts[index]), 'study')})"
        for index in np.argsort(-study_counts, kind="stable")
        if study_counts[index] and coverage.site_names[index] not in ("", site)
    ]
    return [f"For the other sites at which it is studied, use {', '.join(offers)}."] if offers else []

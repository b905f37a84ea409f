"""The within-group correlations of taxa in the public cohorts. `tools/build_cohorts.py` builds the tables."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.datasets.cohorts import COHORTS_PATH

CORRELATIONS_PATH = Path(__file__).with_name("tables") / "taxon-correlations.npz"
COHORT_CORRELATIONS_PATH = CORRELATIONS_PATH.with_name("cohort-correlations.npz")
LOADING_SCALE = 127
"""The factor by which a table scales each loading to store it as a signed byte."""
POOLED_SITE = "gut"
"""The site of most cohorts, which the pooled correlations therefore represent."""


class TaxonCorrelations(NamedTuple):
    """A low-rank factorization of the correlation matrix of taxa.

    Attributes:
        taxids: The taxid of each row of `loadings`.
        loadings: A matrix of taxa by factors. The correlation of two taxa is the dot product of their rows.
    """

    taxids: np.ndarray
    loadings: np.ndarray


@cache
def load_correlations() -> TaxonCorrelations:
    """Return the correlations pooled over the public cohorts."""
    with np.load(CORRELATIONS_PATH) as arrays:
        return TaxonCorrelations(arrays["taxids"], arrays["loadings"].astype(np.float32) / LOADING_SCALE)


@cache
def load_cohort_correlations() -> dict[str, TaxonCorrelations]:
    """Return each public cohort's own correlations of its tested taxa, by the name of its contrast.

    They are the leading principal components of the ranks' residuals, given the group, covariates and blocks.
    """
    with np.load(COHORT_CORRELATIONS_PATH) as arrays:
        boundaries = arrays["taxon_counts"].cumsum()[:-1]
        taxids = np.split(arrays["taxids"], boundaries)
        loadings = np.split(arrays["loadings"].astype(np.float32) / LOADING_SCALE, boundaries)
        return dict(zip(arrays["names"].tolist(), map(TaxonCorrelations, taxids, loadings), strict=True))


@cache
def _load_cohort_sites() -> pd.DataFrame:
    """Return the contrast name, the project and the site of each public cohort."""
    return pd.read_csv(COHORTS_PATH, sep="\t", usecols=["contrast", "project", "site"])


def load_site_correlations(site: str | None, excluded_project: str | None = None) -> list[TaxonCorrelations]:
    """Return the correlations that represent `site`, as the equally weighted components of a mixture.

    Outside the gut, each cohort at `site` that is not in `excluded_project` is a component. These cohorts are few and
    dissimilar, so their mean correlations would understate the tails of a null distribution. For the gut, or if `site`
    has no cohort, the only component is the pooled correlations.
    """
    if site in (None, POOLED_SITE):
        return [load_correlations()]
    cohorts = _load_cohort_sites()
    cohort_mask = (cohorts["site"] == site) & (cohorts["project"] != excluded_project)
    components = [load_cohort_correlations()[name] for name in cohorts.loc[cohort_mask, "contrast"]]
    return components or [load_correlations()]


def count_site_projects(site: str) -> int:
    """Return the number of projects at `site` whose correlations are bundled."""
    cohorts = _load_cohort_sites()
    return int(cohorts.loc[cohorts["site"] == site, "project"].nunique())

"""A study's signature, and its signatures under the null hypothesis that suits its input type."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.datasets.correlations import TaxonCorrelations, load_correlations, load_site_correlations
from microbelink.matching.caching import cache_recent_results
from microbelink.matching.null_models import (
    compute_microbe_loadings,
    compute_mixture_loadings,
    has_unknown_correlations,
    permute_signature,
    requires_direction_null,
    simulate_conservative_lists,
    simulate_hit_directions,
    simulate_hit_lists,
    simulate_tested_lists,
)
from microbelink.matching.signature import Signature, build_signature
from microbelink.matching.signature_similarity import SignatureBatch, SignatureSimilarity
from microbelink.matching.study import MeasuredStudy, UserStudy
from microbelink.stats.permutation import PERMUTATION_COUNT


@cache_recent_results
def build_similarity(data: Dataset) -> SignatureSimilarity:
    """Return the scorer of signatures against the diseases of `data`."""
    return SignatureSimilarity(data)


@dataclass(frozen=True, repr=False, eq=False)
class StudySignatures:
    """The observed and null signatures that every test of a study shares. Each is computed on first access.

    Attributes:
        study: The user's study.
        reference_data: The evidence, whose microbes the signatures refer to.
        site: The body site of the study, or None if it is unknown.
        seed: The seed of the simulated signatures.
        correlations: The taxon correlations for the null model of a result or a list, or None for the bundled ones.
    """

    study: UserStudy
    reference_data: Dataset
    site: str | None
    seed: int
    correlations: TaxonCorrelations | None

    @cached_property
    def observed(self) -> Signature:
        """The signature of the study."""
        self.study.require_orientation()
        return build_signature(self.study.taxa, self.reference_data, isinstance(self.study, MeasuredStudy))

    @cached_property
    def similarity(self) -> SignatureSimilarity:
        """The scorer of signatures against the diseases."""
        return build_similarity(self.observed.data)

    @cached_property
    def loadings(self) -> np.ndarray:
        """The factor loadings of each microbe for a list of hits, for which the site's are no better calibrated."""
        return compute_microbe_loadings(self.observed.data, self.correlations or load_correlations())

    @cached_property
    def _components(self) -> list[TaxonCorrelations]:
        """The components of the mixture from which the null signatures of a result are drawn."""
        return [self.correlations] if self.correlations else load_site_correlations(self.site)

    @cached_property
    def _mixture_loadings(self) -> np.ndarray:
        return compute_mixture_loadings(self.observed.data, self._components)

    @cached_property
    def null(self) -> SignatureBatch:
        """The null distribution of `observed.compared_taxa`."""
        if isinstance(self.study, MeasuredStudy):
            return permute_signature(self.observed, self.study.analysis)
        taxa = self.observed.compared_taxa
        rng = np.random.default_rng(self.seed)
        if taxa.includes_unchanged:
            return simulate_tested_lists(taxa, self._mixture_loadings, PERMUTATION_COUNT, rng)
        return simulate_hit_lists(taxa, self.similarity, self.site, self.loadings, PERMUTATION_COUNT, rng)

    @cached_property
    def disease_nulls(self) -> list[SignatureBatch]:
        """The null distributions of `observed.compared_taxa` that a disease's similarity must exceed."""
        taxa = self.observed.compared_taxa
        rng = np.random.default_rng(self.seed)
        is_measured = isinstance(self.study, MeasuredStudy)
        if not is_measured and has_unknown_correlations(taxa, self.observed.data, self.site, self._components):
            return simulate_conservative_lists(taxa, self._mixture_loadings, self.loadings, PERMUTATION_COUNT, rng)
        if not requires_direction_null(taxa, self.site):
            return [self.null]
        return [self.null, simulate_hit_directions(taxa, self.loadings, PERMUTATION_COUNT, rng)]

    @cached_property
    def null_directions(self) -> SignatureBatch:
        """The null distribution of `observed.directions`."""
        directions = self.observed.directions
        if directions.includes_unchanged:
            return self.null
        # Random reported changes are biased toward the disease direction, so their expected agreement is not 50%.
        return simulate_hit_directions(directions, self.loadings, PERMUTATION_COUNT, np.random.default_rng(self.seed))

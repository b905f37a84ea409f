"""The results of a cohort that depend on neither the threshold nor the evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from microbelink.cohort.analysis import CohortAnalysis
from microbelink.cohort.community import CommunityResult, analyze_community
from microbelink.cohort.confounding import Characteristic, check_compositional, compare_characteristics


@dataclass(frozen=True, eq=False)
class CohortDiagnostics:
    """The further tests of `analysis`. Each runs on first access, and serves every comparison of the cohort."""

    analysis: CohortAnalysis

    @cached_property
    def characteristics(self) -> list[Characteristic]:
        """The comparison of the groups on each metadata column."""
        return compare_characteristics(self.analysis.design)

    @cached_property
    def compositional_mask(self) -> np.ndarray:
        """Whether LinDA confirms the direction of each tested taxon."""
        return check_compositional(self.analysis)

    @cached_property
    def community(self) -> CommunityResult:
        """The diversity, PERMANOVA, dispersion and ordination."""
        return analyze_community(self.analysis, self.characteristics)

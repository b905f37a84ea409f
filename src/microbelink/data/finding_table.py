"""The findings of a Dataset: which observations count as evidence, and their studies, sites and directions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from microbelink.data.tables import UNNAMED_STUDY_PREFIX, Tables
from microbelink.io.designs import DESIGNS
from microbelink.io.values import convert_signs_to_directions


@dataclass(frozen=True, eq=False)
class FindingTable:
    """A view of `tables` with one row per finding.

    A finding is a significant observation that a paper reports, in a contrast whose design counts as evidence.
    Observations that repeat a microbe and a direction for the same groups are one finding.

    Attributes:
        tables: The studies, contrasts and observations.
        designs: The designs that count as evidence.
        keep_names: Whether the other designs give findings too, without a direction.
    """

    tables: Tables
    designs: tuple[str, ...]
    keep_names: bool

    @cached_property
    def evidence_contrast_mask(self) -> np.ndarray:
        """A mask of the contrasts whose design is in `designs`."""
        design_mask = np.array([design in self.designs for design in DESIGNS])
        return design_mask[self.tables.contrasts.design]

    @cached_property
    def observation_votes(self) -> np.ndarray:
        """The direction that each observation supports: 1, -1, or 0 for none."""
        observations = self.tables.observations
        evidence_mask = self.evidence_contrast_mask[observations.contrast]
        return observations.sign * (observations.significant & ~observations.is_near_match & evidence_mask)

    @cached_property
    def index_by_observation(self) -> np.ndarray:
        """For each observation, the index of the finding that it reports or repeats, or -1."""
        contrasts = self.tables.contrasts
        observations = self.tables.observations
        reporting_mask = ~contrasts.measured & (self.evidence_contrast_mask | self.keep_names)
        selected_indices = np.flatnonzero(observations.significant & reporting_mask[observations.contrast])
        key_columns = (
            contrasts.group_indices[observations.contrast[selected_indices]],
            observations.microbe[selected_indices],
            self.observation_votes[selected_indices] + 1,
            observations.is_near_match[selected_indices],
        )
        key_shape = [int(column.max(initial=0)) + 1 for column in key_columns]
        finding_indices = np.full(len(observations), -1)
        finding_indices[selected_indices] = pd.factorize(np.ravel_multi_index(key_columns, key_shape))[0]
        return finding_indices

    @cached_property
    def observation_indices(self) -> np.ndarray:
        """The index of each finding's first observation."""
        running_maximum = np.maximum.accumulate(self.index_by_observation)
        return np.flatnonzero(np.diff(running_maximum, prepend=-1))

    @cached_property
    def contrast_indices(self) -> np.ndarray:
        """The index of each finding's contrast."""
        return self.tables.observations.contrast[self.observation_indices]

    @cached_property
    def study_indices(self) -> np.ndarray:
        """The index of each finding's study."""
        return self.tables.contrasts.study[self.contrast_indices]

    @property
    def named_study_mask(self) -> np.ndarray:
        """A mask of the findings whose source identifies their study."""
        study_mask = np.array([not study.startswith(UNNAMED_STUDY_PREFIX) for study in self.tables.studies.id], bool)
        return study_mask[self.study_indices]

    @property
    def signs(self) -> np.ndarray:
        """The direction of each finding: 1 for increased, -1 for decreased, and 0 for none."""
        return self.observation_votes[self.observation_indices]

    @property
    def years(self) -> np.ndarray:
        """The publication year of each finding, or NaN."""
        return self.tables.studies.year[self.study_indices]

    @cached_property
    def sites(self) -> list[str]:
        """The body sites that have a finding, sorted."""
        sites = set(self.tables.contrasts.site[np.flatnonzero(np.bincount(self.contrast_indices))])
        return sorted(sites - {""})

    def get_text_column(self, column: str) -> np.ndarray:
        """Return the "direction", "site" or "study" of each finding, as `column` selects; "" where it is missing."""
        if column == "direction":
            return convert_signs_to_directions(self.signs)
        if column == "study":
            return self.tables.studies.id[self.study_indices]
        return getattr(self.tables.contrasts, column)[self.contrast_indices]

"""The filtering and ordering of the candidates of a query."""

import re
from dataclasses import dataclass

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.data.lookup import find_microbes_by_rank
from microbelink.data.nodes import Nodes, cache_per_nodes
from microbelink.evidence_synthesis.cohorts import MEASURED_RANKS
from microbelink.models.base import Model
from microbelink.models.ensemble.planned_cohort import PlannedCohort
from microbelink.models.ensemble.scorer import DEFAULT_SAMPLES_PER_GROUP
from microbelink.prediction.genus_groups import GROUPED_COLUMN, group_relatives
from microbelink.prediction.ranking import rank_scores
from microbelink.utils.errors import InputError, require_at_least, require_choice

ALL_RANKS_OPTION = "all"
_MIN_SAMPLES_PER_GROUP = 5
_MAX_SAMPLES_PER_GROUP = 1_000_000
_SORT_GROWTH_FACTOR = 4
_PLACEHOLDER_NAME_PATTERN = re.compile(r"\d| sp\.| bacterium\b|^uncultured")


@cache_per_nodes
def _compute_default_candidate_mask(microbes: Nodes) -> np.ndarray:
    """Return a mask of the genera and named species in `microbes`, and of unresolved names, which may be either."""
    named_mask = np.array([not _PLACEHOLDER_NAME_PATTERN.search(microbe_name) for microbe_name in microbes.names], bool)
    # A bare number is a taxid that the taxonomy lacks, and says nothing to a reader.
    unresolved_mask = (microbes.ids == "") & ~np.char.isdecimal(microbes.names.astype(str))
    return (np.isin(microbes.ranks, MEASURED_RANKS) & named_mask) | unresolved_mask


def _is_published_benchmark(model: Model, data: Dataset) -> bool:
    """Return whether `model` ranks every name of `data`, ungrouped, as the published methods do on a benchmark."""
    return data.keep_names and not model.uses_cohorts


@dataclass(frozen=True)
class CandidateSelection:
    """The options that select and order candidates. Each field is the `Predictor.predict` parameter of that name."""

    top: int | None = 20
    rank: str | None = None
    include_known: bool = False
    sort: str = "score"
    samples: int = DEFAULT_SAMPLES_PER_GROUP
    assay: str | None = None
    specimen: str | None = None
    tests: int = 1

    def __post_init__(self) -> None:
        require_at_least("top", self.top, 0)
        require_choice("sort order", self.sort, ("score", "confirmation", "probability", "lift"))
        if not _MIN_SAMPLES_PER_GROUP <= self.samples <= _MAX_SAMPLES_PER_GROUP:
            raise InputError(
                f"`samples` must be from {_MIN_SAMPLES_PER_GROUP} to {_MAX_SAMPLES_PER_GROUP:,}, not {self.samples}."
            )

    @property
    def planned_cohort(self) -> PlannedCohort:
        """The cohort that `assay`, `specimen` and `tests` describe."""
        return PlannedCohort.from_arguments(self.assay, self.specimen, self.tests)

    @property
    def includes_all_ranks(self) -> bool:
        """Whether `rank` is "all"."""
        return (self.rank or "").strip().lower() == ALL_RANKS_OPTION

    def get_rank_mask(self, model: Model, data: Dataset) -> np.ndarray:
        """Return a mask of the microbes of `data` whose taxonomic rank is selected for `model`."""
        microbes = data.microbes
        if self.rank is not None and not self.includes_all_ranks:
            return np.isin(np.arange(len(microbes)), find_microbes_by_rank(microbes, self.rank))
        is_benchmark = _is_published_benchmark(model, data)
        if self.includes_all_ranks or is_benchmark or not _compute_default_candidate_mask(microbes).any():
            return np.ones(len(microbes), bool)
        return _compute_default_candidate_mask(microbes).copy()

    def groups_relatives(self, model: Model, data: Dataset) -> bool:
        """Return whether the rows per genus are limited when `model` ranks the microbes of `data`."""
        return bool(self.top) and not _is_published_benchmark(model, data)

    def _select_scores(self, values: dict[str, np.ndarray], candidate_mask: np.ndarray) -> np.ndarray:
        """Return the "score" column: the confirmation if the order uses it, and otherwise the model's score.

        In an order by confirmation, pairs that have none get negative scores, so that they rank last. `values` are the
        output columns by name, and `candidate_mask` selects the pairs to rank.
        """
        if self.sort not in values:
            raise InputError(f"`sort={self.sort!r}` requires the model ensemble; other models have no such column.")
        if self.sort in ("score", "confirmation") and "confirmation" in values:
            has_confirmation_mask = ~np.isnan(values["confirmation"])
            if (has_confirmation_mask & candidate_mask).any():
                return np.where(has_confirmation_mask, values["confirmation"], values["score"] - 1)
        return values["score"]

    def _rank_candidates(
        self, indices: np.ndarray, sort_keys: np.ndarray, microbes: Nodes | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the `top` of `indices` by their `sort_keys`, their ranks, and the names of the grouped `microbes`."""
        if microbes is None or not self.top:
            order, ranks = rank_scores(sort_keys, self.top)
            return indices[order], ranks, np.full(len(order), None, object)
        # Grouping skips an unknown number of candidates, so ever more are sorted until the rows are filled.
        sorted_count = self.top
        while True:
            sorted_count *= _SORT_GROWTH_FACTOR
            order, ranks = rank_scores(sort_keys, sorted_count)
            listed_indices, grouped_names = group_relatives(microbes, indices[order], self.top)
            if len(listed_indices) == self.top or sorted_count >= len(indices):
                return indices[order[listed_indices]], ranks[listed_indices], grouped_names

    def select_top_candidates(
        self, values: dict[str, np.ndarray], candidate_mask: np.ndarray, microbes: Nodes | None = None
    ) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Select the highest-ranked candidates.

        Args:
            values: A vector for each output column.
            candidate_mask: The entries of those vectors that may be selected.
            microbes: The microbes that the entries stand for, if near relatives are to be grouped.

        Returns:
            The indices of the selected entries in rank order, their ranks among all candidates, and their `values`
            with the names that are grouped under each.
        """
        values = values | {"score": self._select_scores(values, candidate_mask)}
        sort_keys = values["score" if self.sort == "confirmation" else self.sort]
        candidate_indices = np.flatnonzero(candidate_mask & ~np.isnan(sort_keys))
        top_indices, ranks, grouped_names = self._rank_candidates(
            candidate_indices, sort_keys[candidate_indices], microbes
        )
        top_values = {column_name: vector[top_indices] for column_name, vector in values.items()}
        return top_indices, ranks, top_values | {GROUPED_COLUMN: grouped_names}

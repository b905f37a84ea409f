"""Registries of named features, and their weighted sums."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

QueryT = TypeVar("QueryT")
FeatureFunction: TypeAlias = Callable[[QueryT], np.ndarray]
FeatureWeights: TypeAlias = Mapping[str, float]
"""A mapping from a feature's name to its weight."""


class ModelFeature(NamedTuple, Generic[QueryT]):
    """One feature of a submodel.

    Attributes:
        name: The key of the feature's weight.
        category: The label under which explanations show its contribution.
        description: One sentence that defines it.
        compute_values: Returns an array that broadcasts to queries by microbes.
    """

    name: str
    category: str
    description: str
    compute_values: Callable[[QueryT], np.ndarray]


class FeatureRegistry(Generic[QueryT]):
    """An ordered collection of features, each a function of a batch of queries."""

    def __init__(self) -> None:
        self._features: list[ModelFeature[QueryT]] = []

    def __iter__(self) -> Iterator[ModelFeature[QueryT]]:
        return iter(self._features)

    def register_feature(self, category: str = "") -> Callable[[FeatureFunction[QueryT]], FeatureFunction[QueryT]]:
        """Return a decorator that registers a function as a feature in `category`.

        The feature's name is the function's without the prefix "compute_", and its description is the docstring.
        """

        def register_function(function: FeatureFunction[QueryT]) -> FeatureFunction[QueryT]:
            feature_name = function.__name__.removeprefix("compute_")
            self.append_feature(ModelFeature(feature_name, category, function.__doc__ or "", function))
            return function

        return register_function

    def append_feature(self, feature: ModelFeature[QueryT]) -> None:
        """Add `feature` to the end of the registry."""
        self._features.append(feature)

    def compute_table(self, queries: QueryT, cell_mask: np.ndarray) -> dict[str, np.ndarray]:
        """Return the values of each feature of `queries` in the cells of `cell_mask`, by feature name."""
        return {
            feature.name: np.broadcast_to(feature.compute_values(queries), cell_mask.shape)[cell_mask]
            for feature in self
        }

    def compute_category_sums(
        self, queries: QueryT, weights: FeatureWeights, shape: tuple[int, ...]
    ) -> dict[str, np.ndarray]:
        """Return for each category the sum of its features of `queries` under `weights`, broadcast with `shape`."""
        category_sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(shape))
        for feature in self:
            if weights.get(feature.name):
                term = weights[feature.name] * feature.compute_values(queries)
                category_sums[feature.category] = category_sums[feature.category] + term
        return dict(category_sums)

    def compute_weighted_sum(self, queries: QueryT, weights: FeatureWeights, shape: tuple[int, ...]) -> np.ndarray:
        """Return the sum of all features of `queries` under `weights`, as an array of `shape`."""
        terms = [
            weights[feature.name] * feature.compute_values(queries) for feature in self if weights.get(feature.name)
        ]
        # Most terms are constant along an axis, and are added before they are broadcast.
        total = sum(sorted(terms, key=np.size), np.zeros(1))
        return total if total.shape == shape else np.full(shape, total)

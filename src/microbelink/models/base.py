"""The model interface: a `Model` declares parameters, and fitting it to a Dataset returns a `Scorer`."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, fields
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.models.parameters import ParameterizedBase, convert_parameter_value
from microbelink.similarity.normalization import compute_reciprocal
from microbelink.utils.errors import InputError, format_list, require_choice
from microbelink.utils.limits import get_available_memory

_IMMUTABLE_TYPES = (int, float, str)
_BYTES_PER_FLOAT = 8
_BYTES_PER_GIGABYTE = 1e9
_DISEASE_MATRIX_COUNT = 12
"""The assumed number of disease-by-disease matrices in a fit, and also of disease-by-microbe matrices."""


class Model(ParameterizedBase):
    """The base class of all models. A subclass declares parameters as annotated attributes and implements `score`.

    >>> class Neighbors(ml.Model):
    ...     def score(self, data):
    ...         return data.matrix @ data.matrix.T @ data.matrix
    >>> len(ml.fit("starter", Neighbors).predict("asthma", top=3))
    3
    """

    name: ClassVar[str]
    source_file: ClassVar[str] = ""
    """The plugin file that the class was loaded from, if any."""
    supports_new_diseases: ClassVar[bool] = False
    """Whether the model can rank microbes for a disease with no link."""
    supports_new_microbes: ClassVar[bool] = False
    """Whether the model can rank diseases for a microbe with no link."""
    pools_subtypes: ClassVar[bool] = False
    """Whether the model counts the findings of a disease's subtypes as findings of the disease."""
    uses_sites: ClassVar[bool] = False
    """Whether the scores depend on the body site."""
    uses_cohorts: ClassVar[bool] = False
    """Whether the model is trained on measured cohorts, and so ranks diseases and taxa that occur only in them."""
    has_additive_score: ClassVar[bool] = False
    """Whether the contributions sum to the score itself."""
    square_matrix_count: ClassVar[int] = 4
    """The peak number of microbe-by-microbe matrices in a fit, for the memory check."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def __post_init__(self) -> None:
        for field in fields(self):
            value = convert_parameter_value(field.name, getattr(self, field.name), field.default)
            allowed_range = field.metadata.get("range")
            if allowed_range and not allowed_range.contains_value(value):
                raise InputError(f"{field.name} of {self.name} must be in {allowed_range}, not {value:g}.")
            if choices := field.metadata.get("choices"):
                require_choice(field.name, value, choices)
            object.__setattr__(self, field.name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Return a deep copy. Numbers and strings take a fast path, as leave-one-out copies a model in every fold.

        `memo` is the dictionary of copied objects from `copy.deepcopy`.
        """
        clone = object.__new__(type(self))
        memo[id(self)] = clone
        attributes = vars(clone)
        for attribute_name, value in vars(self).items():
            attributes[attribute_name] = value if type(value) in _IMMUTABLE_TYPES else deepcopy(value, memo)
        return clone

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each declared parameter, by name."""
        return asdict(self)

    @property
    def provenance_entry(self) -> dict[str, Any]:
        """The model's entry in the provenance of a result."""
        return self.parameters | ({"file": self.source_file} if self.source_file else {})

    def score(self, data: Dataset) -> np.ndarray:
        """Score every pair of a disease and a microbe.

        Args:
            data: The training data.

        Returns:
            A disease-by-microbe matrix in the order of `data.matrix`. A higher score means a more likely link.
        """
        raise InputError(f"{type(self).__name__} must define score(self, data).")

    def fit(self, data: Dataset) -> Scorer:
        """Fit the model. Override this instead of `score` if the scores depend on the body site.

        Args:
            data: The training data.

        Returns:
            The fitted model.
        """
        return MatrixScorer(self, data, deepcopy(self).score(data))

    def fit_with_cache(self, data: Dataset) -> Scorer:
        """Return the model fitted to `data` for queries. A slow model may use the cache; evaluation calls `fit`."""
        return self.fit(data)

    def fit_extended_data(self, data: Dataset, get_base_scorer: Callable[[], Scorer]) -> Scorer:
        """Fit the model to data that adds a node or a study to the data of an earlier fit.

        Args:
            data: The extended data.
            get_base_scorer: Returns the earlier fit, which a model may reuse.

        Returns:
            The fitted model.
        """
        return self.fit(data)

    def validate_data(self, data: Dataset) -> None:
        """Raise InputError if `data` lacks something that the model requires."""

    def estimate_memory(self, disease_count: int, microbe_count: int) -> int:
        """Return an upper estimate of the bytes required to fit `disease_count` by `microbe_count` nodes."""
        microbe_cell_count = self.square_matrix_count * microbe_count**2
        disease_cell_count = _DISEASE_MATRIX_COUNT * disease_count * (disease_count + microbe_count)
        return _BYTES_PER_FLOAT * (microbe_cell_count + disease_cell_count)

    def require_memory(self, data: Dataset) -> int:
        """Return the number of concurrent fits to `data` that the available memory allows.

        Raises:
            InputError: The memory is insufficient for one fit. The message gives a size that would fit.
        """
        disease_count, microbe_count = data.shape
        required_bytes = self.estimate_memory(disease_count, microbe_count)
        available_bytes = get_available_memory()
        if required_bytes <= available_bytes:
            return available_bytes // max(required_bytes, 1)
        fraction = self._find_max_node_fraction(disease_count, microbe_count, available_bytes)
        message = (
            f"{self.name} needs about {required_bytes / _BYTES_PER_GIGABYTE:.1f} GB for {disease_count:,} diseases "
            f"and {microbe_count:,} microbes, and {available_bytes / _BYTES_PER_GIGABYTE:.1f} GB is free. "
            f"About {int(disease_count * fraction):,} diseases and {int(microbe_count * fraction):,} microbes "
            "would fit."
        )
        if self.square_matrix_count:
            message += " The models ensemble and prwhmda need the least memory for many microbes."
        raise InputError(message)

    def _find_max_node_fraction(self, disease_count: int, microbe_count: int, available_bytes: int) -> float:
        """Return the largest fraction of the nodes, in steps of 1%, whose fit needs at most `available_bytes`.

        The full network has `disease_count` diseases and `microbe_count` microbes.
        """
        for percent in range(99, 0, -1):
            if self.estimate_memory(disease_count * percent // 100, microbe_count * percent // 100) <= available_bytes:
                return percent / 100
        return 0


class MetaPath(NamedTuple):
    """A type of path from a disease to a microbe through one reported link.

    Attributes:
        evidence: The category of evidence that the path belongs to.
        sentence_template: The format string that describes one instance of the path.
        disease_weights: The weight of each intermediate disease, or None to use the pair's disease.
        microbe_weights: The weight of each intermediate microbe, or None to use the pair's microbe.
        site: The body site that the link's reports are restricted to, if any.
    """

    evidence: str
    sentence_template: str
    disease_weights: np.ndarray | None
    microbe_weights: np.ndarray | None
    site: str | None = None


def drop_broadcast_copies(scores: np.ndarray) -> np.ndarray:
    """Return `scores` with length 1 along each axis that it is broadcast over, or `scores` itself if there is none."""
    if all(scores.strides):
        return scores
    return scores[tuple(slice(None if stride else 1) for stride in scores.strides)]


class Scorer:
    """A `model` fitted to `data`. A `row` is a disease index of `data.matrix`, and a `column` a microbe index."""

    def __init__(self, model: Model, data: Dataset) -> None:
        self.model = model
        self.data = data

    def compute_scores(self, rows: np.ndarray, site: str | None) -> np.ndarray:
        """Return the score of every microbe for each disease in `rows`, at `site`."""
        raise NotImplementedError

    def compute_validated_scores(self, rows: np.ndarray, site: str | None) -> np.ndarray:
        """Return `compute_scores` for `rows` and `site`, and raise InputError if a score is not finite."""
        scores = self.compute_scores(rows, site)
        if not np.isfinite(drop_broadcast_copies(np.asarray(scores))).all():
            raise InputError(f"{self.model.name} returned a score that is NaN or infinite.")
        return scores

    def compute_contributions(self, row: int, column: int, site: str | None) -> dict[str, float]:
        """Return the named terms of the score of (`row`, `column`) at `site`. By default there are none."""
        return {}

    def build_meta_paths(self, row: int, column: int, site: str | None) -> list[MetaPath]:
        """Return the meta-paths that support (`row`, `column`) at `site`. By default they follow shared links."""
        links = self.data.network.sparse_matrix
        disease_degrees, microbe_degrees = self.data.network.degrees
        shared_microbe_counts = links @ self.data.matrix[row]
        shared_disease_counts = self.data.matrix[:, column] @ links
        disease_cosines = shared_microbe_counts * np.sqrt(compute_reciprocal(disease_degrees * disease_degrees[row]))
        microbe_cosines = shared_disease_counts * np.sqrt(compute_reciprocal(microbe_degrees * microbe_degrees[column]))
        return [
            MetaPath(
                "similar diseases",
                "{disease} shares microbes with {other_disease}, in which {microbe} is {direction}",
                disease_cosines,
                None,
            ),
            MetaPath(
                "similar microbes",
                "{microbe} shares diseases with {other_microbe}, which is {direction} in {disease}",
                None,
                microbe_cosines,
            ),
        ]


def _align_rows(table: pd.DataFrame, node_names: np.ndarray, model: Model) -> pd.DataFrame:
    """Return `table` in the order of `node_names`, or unchanged if its index contains none of them.

    `model` produced `table`, and is named in error messages.
    """
    if not table.index.isin(node_names).any():
        return table
    missing_names = [node_name for node_name in node_names if node_name not in table.index]
    if missing_names:
        raise InputError(f"{model.name} returned a DataFrame with no scores for {format_list(missing_names, 3)}.")
    return table.loc[node_names]


class MatrixScorer(Scorer):
    """A scorer with one site-independent `matrix` of scores: an array, a sparse array or a DataFrame."""

    def __init__(self, model: Model, data: Dataset, matrix: Any) -> None:
        super().__init__(model, data)
        if isinstance(matrix, pd.DataFrame):
            matrix = _align_rows(matrix, data.diseases.names, model)
            matrix = _align_rows(matrix.T, data.microbes.names, model).T
        self.matrix = np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=float)
        if self.matrix.shape != data.shape:
            raise InputError(f"{model.name} returned scores of shape {self.matrix.shape}; expected {data.shape}.")

    def compute_scores(self, rows: np.ndarray, site: str | None) -> np.ndarray:
        """Return `rows` of the matrix, without a copy if all are requested. `site` is ignored."""
        selects_all_rows = len(rows) == len(self.matrix) and (rows == np.arange(len(rows))).all()
        return self.matrix if selects_all_rows else self.matrix[rows]


class ChangePrediction(NamedTuple):
    """The predicted change of each microbe in a new cohort.

    Attributes:
        score: Higher where a change in the direction of `sign` is more likely.
        sign: 1 for an increase, -1 for a decrease and 0 for no predicted direction.
        confidence: Higher where `sign` is more certain.
    """

    score: np.ndarray
    sign: np.ndarray
    confidence: np.ndarray


@runtime_checkable
class ChangePredictor(Protocol):
    """The optional interface of a scorer that predicts the direction of each microbe's change in a cohort."""

    def predict_changes(self, row: int, site: str, case_count: float, control_count: float) -> ChangePrediction | None:
        """Predict the results of a new cohort.

        Args:
            row: The index of the cohort's disease.
            site: The cohort's body site.
            case_count: The number of cases.
            control_count: The number of controls.

        Returns:
            The prediction for every microbe, or None if the scorer has none for `site`.
        """

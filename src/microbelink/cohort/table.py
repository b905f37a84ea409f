"""The sample table: abundances, metadata and groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.stats.sparse_batches import count_column_values, iter_value_slices
from microbelink.utils.errors import InputError

MIN_PREVALENCE = 0.05
MIN_GROUP_SIZE = 5
_CONSTANT_TOTAL_TOLERANCE = 1e-3


def require_valid_abundances(values: np.ndarray) -> None:
    """Raise InputError unless all `values` are finite and non-negative."""
    if not (values.min(initial=0) >= 0 and values.max(initial=0) < np.inf):  # NaN fails both comparisons
        invalid_values = values[~np.isfinite(values) | (values < 0)]
        raise InputError(
            "Abundances must be untransformed counts or proportions: no value may be negative or missing. "
            f"Invalid values: {len(invalid_values):,}, of which the first is {invalid_values[0]:g}."
        )


def are_counts(values: np.ndarray) -> bool:
    """Return whether all `values` are integers."""
    batches = (values[value_slice] for value_slice in iter_value_slices(len(values)))
    return all((batch == np.rint(batch)).all() for batch in batches)


def compute_totals(abundances: sparse.csr_array | sparse.csc_array) -> np.ndarray:
    """Return the row sums of `abundances`. Sums that differ only by rounding are made equal, which preserves ties."""
    totals = abundances.sum(axis=1)
    nonzero_totals = totals[totals > 0]
    if are_counts(abundances.data) or np.ptp(nonzero_totals) > _CONSTANT_TOTAL_TOLERANCE * nonzero_totals.max():
        return totals
    return np.where(totals > 0, np.median(nonzero_totals), 0)


@dataclass(frozen=True)
class Cohort:
    """Cases and controls, with a row per sample in `abundances`, `totals`, `metadata` and `is_case`.

    Attributes:
        abundances: The matrix of samples by features. No read is counted in two features, and no zero is stored. It is
            stored by column, because every test selects features.
        totals: The denominator of each sample's relative abundances.
        membership: The matrix of features by taxa, with 1 where the feature is summed into the taxon.
        taxon_ranks: "genus" or "species" for each taxon. The taxa of one rank share no feature.
        metadata: Text indexed by sample id, with "" for a missing value. It excludes the group column.
        is_case: Whether each sample is from a case.
        case_name: The group label of the cases.
        control_name: The group label of the controls.
    """

    abundances: sparse.csc_array
    totals: np.ndarray
    membership: sparse.csr_array
    taxon_ranks: np.ndarray
    metadata: pd.DataFrame
    is_case: np.ndarray
    case_name: str = ""
    control_name: str = ""

    def __post_init__(self) -> None:
        # Derived matrices share these indices, which SciPy would otherwise sort in place later.
        self.abundances.sum_duplicates()

    @classmethod
    def from_frame(cls, abundances: pd.DataFrame, is_case: np.ndarray) -> "Cohort":
        """Return a cohort without metadata from `abundances` (samples by taxa of one rank) and the labels `is_case`."""
        matrix = sparse.csc_array(abundances.to_numpy(float))
        taxon_count = matrix.shape[1]
        return cls(
            abundances=matrix,
            totals=compute_totals(matrix),
            membership=sparse.eye_array(taxon_count, format="csr"),
            taxon_ranks=np.full(taxon_count, "genus"),
            metadata=pd.DataFrame(index=abundances.index.astype(str)),
            is_case=is_case,
        )

    @cached_property
    def sample_feature_counts(self) -> np.ndarray:
        """The number of features that are present in each sample."""
        return count_column_values(self.abundances.T)

    @property
    def feature_sample_counts(self) -> np.ndarray:
        """The number of samples in which each feature is present."""
        return np.diff(self.abundances.indptr)

    @property
    def feature_prevalence(self) -> np.ndarray:
        """The fraction of the samples in which each feature is present."""
        return self.feature_sample_counts / len(self.is_case)

    def select_samples(self, mask: np.ndarray) -> "Cohort":
        """Return the cohort of the samples where `mask` is true."""
        if mask.all():
            return self
        return replace(
            self,
            abundances=self.abundances[mask],
            totals=self.totals[mask],
            metadata=self.metadata[mask],
            is_case=self.is_case[mask],
        )

    def compute_relative_abundances(self, feature_indices: np.ndarray | None = None) -> sparse.csc_array:
        """Return `abundances` divided by each sample's total, for the features at `feature_indices` or for all."""
        abundances = self.abundances if feature_indices is None else self.abundances[:, feature_indices]
        values = self.totals.astype(float)[abundances.indices]
        np.divide(abundances.data, values, out=values)
        return sparse.csc_array((values, abundances.indices, abundances.indptr), abundances.shape)

    def require_group_sizes(self, is_case: np.ndarray, context: str = "") -> None:
        """Raise InputError if a group in `is_case` is too small. `context` is appended to the message."""
        case_count = int(is_case.sum())
        control_count = len(is_case) - case_count
        if min(case_count, control_count) >= MIN_GROUP_SIZE:
            return
        case_text = f"{case_count} cases" + (f" ({self.case_name})" if self.case_name else "")
        control_text = f"{control_count} controls" + (f" ({self.control_name})" if self.control_name else "")
        message = f"{case_text} and {control_text} are too few: each group needs {MIN_GROUP_SIZE}. {context}"
        raise InputError(message.strip())

"""Differential abundance tests for every taxon of a cohort."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.cohort.design import CohortDesign, DesignOptions, build_design
from microbelink.cohort.table import MIN_PREVALENCE, Cohort, require_valid_abundances
from microbelink.stats.compositional import fit_ancombc2, fit_linda
from microbelink.stats.fdr import DirectionalWeights, SignedTests, compute_q_values
from microbelink.stats.linear_model import GroupFit, GroupModel
from microbelink.stats.permutation import PERMUTATION_COUNT
from microbelink.stats.ranks import rank_columns
from microbelink.stats.significance import NULL_AUC
from microbelink.utils.errors import InputError, format_list, require_choice, require_type
from microbelink.utils.logs import log_warning
from microbelink.utils.threads import map_in_threads

_LOG_RATIO_FUNCTIONS: dict[str, Callable[..., tuple[np.ndarray, np.ndarray]]] = {
    "linda": fit_linda,
    "ancombc2": fit_ancombc2,
}
_PERMUTABLE_METHODS = ("linda",)
"""The log-ratio methods whose function takes the permuted groups as its third argument."""
TEST_METHODS = ("rank", *_LOG_RATIO_FUNCTIONS)
_MIN_LOG_RATIO_TAXA = 3


class MethodResult(NamedTuple):
    """The tests of one method, with a value per tested taxon."""

    tests: SignedTests
    null_tests: SignedTests | None = None
    log2_fold_change: np.ndarray | None = None


class _BatchTests(NamedTuple):
    """The summaries of a batch of taxa, the `fit` of the prevalent ones, and the `ranks` of those that also vary."""

    prevalence: np.ndarray
    mean_abundance: np.ndarray
    fit: GroupFit
    ranks: sparse.csc_array


def _select_columns(matrix: sparse.csc_array, mask: np.ndarray) -> sparse.csc_array:
    """Return the columns of `matrix` in `mask`, without a copy if that is all of them."""
    return matrix if mask.all() else matrix[:, mask]


class CohortAnalysis:
    """The tests of one design, as returned by `analyze_cohort`.

    Effects and signature-level statistics are computed from ranks for every `method`. Permutations are drawn lazily.

    Attributes:
        prevalence: The fraction of the units in which each of the cohort's taxa is present.
        mean_abundance: The mean relative abundance of each of the cohort's taxa.
        tested_indices: The indices of the cohort's taxa that are prevalent and have nonzero variance.
        rank_fit: The fit of `model` to the ranks of each tested taxon.
    """

    def __init__(self, design: CohortDesign, method: str, seed: int) -> None:
        self.design = design
        self.model = design.model
        self.method = method
        self.seed = seed
        batches = map_in_threads(self._test_batch, design.select_taxa(np.arange(len(design.cohort.taxon_ranks))))
        prevalences, mean_abundances, fits, self._rank_batches = zip(*batches, strict=True)
        self.prevalence = np.concatenate(prevalences)
        self.mean_abundance = np.concatenate(mean_abundances)
        fit = GroupFit.concatenate(fits)
        varying_mask = fit.null_standard_error > 0
        self.tested_indices = np.flatnonzero(self.prevalence >= MIN_PREVALENCE)[varying_mask]
        self.rank_fit = GroupFit(*(values[varying_mask] for values in fit))

    def _test_batch(self, abundances: sparse.csc_array) -> _BatchTests:
        prevalence = np.diff(abundances.indptr) / abundances.shape[0]
        mean_abundance = abundances.sum(axis=0) / abundances.shape[0]
        ranks = rank_columns(_select_columns(abundances, prevalence >= MIN_PREVALENCE))
        fit = self.model.fit(ranks)
        return _BatchTests(prevalence, mean_abundance, fit, _select_columns(ranks, fit.null_standard_error > 0))

    @property
    def ranks(self) -> sparse.csc_array:
        """A copy of the shifted ranks of `rank_columns`, with a row per unit and a column per tested taxon."""
        return sparse.hstack(self._rank_batches, "csc")

    def _split_by_batch(self, values: np.ndarray) -> list[np.ndarray]:
        """Return the `values` of the tested taxa in each batch of ranks."""
        return np.split(values, np.cumsum([ranks.shape[1] for ranks in self._rank_batches[:-1]], dtype=int))

    def fit_ranks(self, model: GroupModel, taxon_mask: np.ndarray) -> GroupFit:
        """Return the fit of another `model` of the same units to the ranks of the tested taxa in `taxon_mask`."""
        batch_masks = self._split_by_batch(taxon_mask)
        return GroupFit.concatenate(map(model.fit, map(_select_columns, self._rank_batches, batch_masks)))

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The AUC, null standard error, P value and prevalence of each tested taxon, by its index in the cohort."""
        unit_count = len(self.model.is_case)
        columns = {
            "effect": np.clip(NULL_AUC + self.rank_fit.coefficient / unit_count, 0, 1).round(12),
            "standard_error": self.rank_fit.null_standard_error / unit_count,
            "p_value": self.rank_fit.p_value,
            "prevalence": self.prevalence[self.tested_indices],
        }
        return pd.DataFrame(columns, self.tested_indices)

    @cached_property
    def permuted_groups(self) -> np.ndarray:
        """The permuted group residuals in single precision, with a row per unit and a column per permutation."""
        rng = np.random.default_rng([self.seed, 1])
        return self.model.permute_group(PERMUTATION_COUNT, rng).astype(np.float32)

    @cached_property
    def null_z(self) -> np.ndarray:
        """The null z scores, with a row per permutation and a column per tested taxon."""
        batches = zip(self._rank_batches, self._split_by_batch(self.rank_fit.null_standard_error), strict=True)
        return np.hstack([self.model.compute_null_z(ranks, errors, self.permuted_groups) for ranks, errors in batches])

    def fit_log_ratios(self, method: str, model: GroupModel, with_permutations: bool = False) -> MethodResult:
        """Return the log-ratio tests of each taxonomic rank. A rank with too few taxa gets P values of 1.

        Args:
            method: A key of `_LOG_RATIO_FUNCTIONS`.
            model: The linear model to fit.
            with_permutations: Whether to compute the null tests too. Only `_PERMUTABLE_METHODS` support them.
        """
        fit_method = _LOG_RATIO_FUNCTIONS[method]
        permuted_groups = self.permuted_groups if with_permutations and method in _PERMUTABLE_METHODS else None
        permutation_arguments = () if permuted_groups is None else (permuted_groups,)
        shape = (1 if permuted_groups is None else 1 + PERMUTATION_COUNT, len(self.tested_indices))
        fold_changes = np.zeros(shape)
        p_values = np.ones(shape)
        taxon_ranks = self.design.cohort.taxon_ranks[self.tested_indices]
        for rank in np.unique(taxon_ranks):
            rank_mask = taxon_ranks == rank
            if rank_mask.sum() < _MIN_LOG_RATIO_TAXA:
                continue
            abundances = self.design.select_taxa(self.tested_indices[rank_mask])
            estimates = fit_method(abundances, model, *permutation_arguments)
            fold_changes[:, rank_mask], p_values[:, rank_mask] = estimates
        null_tests = None if permuted_groups is None else SignedTests(p_values[1:], np.sign(fold_changes[1:]))
        return MethodResult(SignedTests(p_values[0], np.sign(fold_changes[0])), null_tests, fold_changes[0])

    @cached_property
    def rank_result(self) -> MethodResult:
        """The tests on ranks."""
        tests = SignedTests(self.rank_fit.p_value, np.sign(self.effects["effect"].to_numpy() - NULL_AUC))
        return MethodResult(tests, SignedTests(self.model.interpolate_p_values(self.null_z), np.sign(self.null_z)))

    @cached_property
    def result(self) -> MethodResult:
        """The tests of `method`."""
        if self.method == "rank":
            return self.rank_result
        return self.fit_log_ratios(self.method, self.model, with_permutations=True)

    @cached_property
    def rank_q_values(self) -> np.ndarray:
        """The unweighted q values of `rank_result`."""
        return compute_q_values(self.rank_result.tests, self.rank_result.null_tests)

    def compute_q_values(self, weights: DirectionalWeights | None = None) -> np.ndarray:
        """Return the q value of each tested taxon, with the prior's `weights` if given."""
        if weights is None and self.method == "rank":
            return self.rank_q_values.copy()
        return compute_q_values(self.result.tests, self.result.null_tests, weights)


def analyze_cohort(
    cohort: Cohort, options: DesignOptions | None = None, method: str = "rank", seed: int = 0
) -> CohortAnalysis:
    """Check the design of `cohort`, and return the tests of its prevalent taxa.

    Args:
        cohort: The samples.
        options: The covariate, subject and block columns. There are none by default.
        method: One of `TEST_METHODS`.
        seed: The seed of the permutations and of any subsampling of reads.
    """
    require_choice("method", method, TEST_METHODS)
    design = build_design(cohort, options or DesignOptions(), np.random.default_rng([seed, 0]))
    return CohortAnalysis(design, method, seed)


def measure_cohort(abundances: pd.DataFrame, is_case: Sequence[bool] | np.ndarray | pd.Series) -> pd.DataFrame:
    """Compare cases with controls by ranks, for each taxon in at least 5% of the samples, as for the bundled cohorts.

    The `effect` is the AUC: the probability that a case has more of the taxon than a control, so 0.5 is no change.
    The `p_value` is the Mann-Whitney test's with a t reference. For covariates and q values, use `match_details`.

    Args:
        abundances: Counts or proportions, with samples in rows and the taxa of one rank in columns.
        is_case: True or False for each sample. A Series is aligned with the rows by its index.

    Returns:
        A row per tested taxon, with the columns `effect`, `standard_error`, `p_value` and `prevalence`.

    >>> counts = pd.DataFrame({"Roseburia": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], "Blautia": 10})
    >>> ml.measure_cohort(counts, [True] * 5 + [False] * 5)["effect"].tolist()
    [0.0, 1.0]
    """
    require_type("abundances", abundances, pd.DataFrame, "pd.DataFrame(counts)")
    text_columns = list(abundances.select_dtypes(exclude=["number", "bool"]).columns)
    if text_columns:
        raise InputError(f"`abundances` must be numbers, and these columns are not: {format_list(text_columns)}.")
    for parameter, table in (("abundances", abundances), ("is_case", is_case)):
        if isinstance(table, pd.DataFrame | pd.Series) and table.index.has_duplicates:
            duplicate_ids = table.index[table.index.duplicated()].unique()
            raise InputError(f"The index of `{parameter}` repeats these samples: {format_list(duplicate_ids, 3)}.")
    if isinstance(is_case, pd.Series):
        is_case = is_case.reindex(abundances.index).tolist()
    labels = np.asarray(is_case)
    if labels.dtype != bool or labels.shape != (len(abundances),):
        raise InputError(
            f"`is_case` must be True for a case or False for a control, for each of the {len(abundances):,} samples."
        )
    require_valid_abundances(abundances.to_numpy(float))
    cohort = Cohort.from_frame(abundances, labels)
    if not cohort.totals.all():
        raise InputError(
            f"Sample {abundances.index[cohort.totals.argmin()]!r} holds no taxon: its row of `abundances` sums to 0."
        )
    analysis = analyze_cohort(cohort)
    for check in analysis.design.checks:
        if check.action:
            log_warning(check.message)
    return analysis.effects.set_axis(abundances.columns[analysis.tested_indices])

"""Community-level results under the cohort's design: diversity, PERMANOVA, dispersion and ordination."""

import warnings
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.cohort.analysis import CohortAnalysis
from microbelink.cohort.confounding import Characteristic
from microbelink.cohort.covariates import Covariate
from microbelink.cohort.design import CohortDesign, can_separate_group
from microbelink.stats.linear_model import GroupModel
from microbelink.stats.permanova import compute_centroid_distances, run_permanova
from microbelink.stats.permutation import PERMUTATION_COUNT
from microbelink.stats.ranks import rank_dense_columns
from microbelink.stats.significance import NULL_AUC
from microbelink.stats.sparse_batches import split_by_size

COMMUNITY_COLUMNS = ["section", "measure", "cases", "controls", "statistic", "value", "p_value"]
_MAX_DISTANCE_UNITS = 2_000
_MAX_DISTANCE_OPERATIONS = 10**10
_MAX_FAMILY_SIZE = 10
"""Blocks of a smaller mean size are taken as pairs or families, and are subsampled as a unit."""
_BATCH_VALUE_COUNT = 10_000_000
_AXIS_COUNT = 2


class CommunityResult(NamedTuple):
    """The community-level results of a cohort.

    Attributes:
        table: A row per measure, with `COMMUNITY_COLUMNS`.
        ordination: A row per unit that has distances: its first sample's id, its group and its principal coordinates.
    """

    table: pd.DataFrame
    ordination: pd.DataFrame


def _compare_groups_by_ranks(section: str, covariate: Covariate, model: GroupModel) -> tuple:
    """Return the table row in `section` for the rank test of `covariate` under `model`."""
    fit = model.fit(rank_dense_columns(covariate.values))
    auc = np.clip(NULL_AUC + fit.coefficient[0] / len(model.is_case), 0, 1)
    summaries = (covariate.format_summary(model.is_case), covariate.format_summary(~model.is_case))
    return (section, covariate.name, *summaries, "AUC", auc, fit.p_value[0])


def _compute_alpha_diversity(design: CohortDesign) -> list[Covariate]:
    """Return the richness and the Shannon diversity of each unit of `design`.

    Each is averaged over the unit's samples, since a mixture of samples is more diverse than any one of them.
    """
    from skbio.diversity.alpha import shannon

    cohort = design.cohort
    shannon_indices = []
    for sample_slice in split_by_size(cohort.sample_feature_counts, _BATCH_VALUE_COUNT):
        abundances = cohort.abundances[sample_slice].tocsr()
        nonzero_rows = (abundances.data[start:stop] for start, stop in pairwise(abundances.indptr))
        shannon_indices += [shannon(row, base=np.e) if len(row) else 0.0 for row in nonzero_rows]
    measures = {"richness": cohort.sample_feature_counts, "Shannon diversity": shannon_indices}
    return [
        Covariate(measure_name, np.array(values, float)[:, None]).average_values_by_unit(design.averaging_matrix)
        for measure_name, values in measures.items()
    ]


def _select_model_rows(model: GroupModel, row_indices: np.ndarray) -> GroupModel:
    blocks = pd.factorize(model.blocks[row_indices])[0]
    return GroupModel(model.is_case[row_indices], model.covariates[row_indices], blocks)


def _select_distance_units(analysis: CohortAnalysis) -> tuple[np.ndarray, GroupModel]:
    """Return the indices of the units of `analysis` to compute distances for, and their model.

    These are all units, or a random subset of a very large study.
    """
    model = analysis.model
    unit_count = len(model.is_case)
    feature_count = analysis.design.cohort.abundances.shape[1]
    max_count = min(_MAX_DISTANCE_UNITS, int(np.sqrt(2 * _MAX_DISTANCE_OPERATIONS / feature_count)))
    if unit_count <= max_count:
        return np.arange(unit_count), model
    rng = np.random.default_rng([analysis.seed, 2])
    sort_keys = rng.random(unit_count)
    block_count = model.blocks.max() + 1
    if block_count > unit_count / _MAX_FAMILY_SIZE:
        sort_keys = sort_keys[model.blocks]
    unit_indices = np.sort(sort_keys.argsort(kind="stable")[:max_count])
    subset_model = _select_model_rows(model, unit_indices)
    if min(np.bincount(subset_model.is_case, minlength=2)) < 2 or not can_separate_group(subset_model):
        cases_are_minority = model.is_case.mean() < 0.5
        unit_indices = np.union1d(unit_indices, np.flatnonzero(model.is_case == cases_are_minority))
        subset_model = _select_model_rows(model, unit_indices)
    return unit_indices, subset_model


def analyze_community(analysis: CohortAnalysis, characteristics: list[Characteristic]) -> CommunityResult:
    """Return the `characteristics`, depth, alpha diversity and Bray-Curtis comparison of the groups of `analysis`."""
    from skbio.diversity import beta_diversity
    from skbio.stats.ordination import pcoa

    design = analysis.design
    is_case = design.model.is_case
    rows: list[tuple] = [
        ("characteristics", "subjects", f"{is_case.sum():,}", f"{(~is_case).sum():,}", None, np.nan, np.nan)
    ]
    for covariate, p_value in characteristics:
        summaries = (covariate.format_summary(is_case), covariate.format_summary(~is_case))
        rows.append(("characteristics", covariate.name, *summaries, None, np.nan, p_value))
    if design.depth.depth is not None:
        unit_depth = design.depth.depth.average_values_by_unit(design.averaging_matrix)
        rows.append(_compare_groups_by_ranks("diversity", unit_depth, design.model))
    rows += [
        _compare_groups_by_ranks("diversity", measure, design.model) for measure in _compute_alpha_diversity(design)
    ]

    unit_indices, model = _select_distance_units(analysis)
    abundances = design.compute_feature_abundances(unit_indices).toarray()
    distance_matrix = beta_diversity("braycurtis", abundances, validate=False)
    distances = np.nan_to_num(distance_matrix.data)
    permuted_groups = model.permute_group(PERMUTATION_COUNT, np.random.default_rng([analysis.seed, 1]))
    permanova = run_permanova(distances, model, permuted_groups)
    group_sizes = (f"{model.is_case.sum():,}", f"{(~model.is_case).sum():,}")
    rows.append(("PERMANOVA", "Bray-Curtis", *group_sizes, "R2", permanova.r_squared, permanova.p_value))
    rows.append(("PERMANOVA", "Bray-Curtis", *group_sizes, "pseudo-F", permanova.pseudo_f, permanova.p_value))
    dispersion = Covariate("distance to centroid", compute_centroid_distances(distances, model.is_case)[:, None])
    rows.append(_compare_groups_by_ranks("dispersion", dispersion, model))

    with warnings.catch_warnings(action="ignore"):  # Bray-Curtis always has negative eigenvalues
        coordinates = pcoa(distances, dimensions=_AXIS_COUNT)
    first_sample_indices = design.averaging_matrix.indices[design.averaging_matrix.indptr[unit_indices]]
    ordination = pd.DataFrame(
        {
            "sample": design.cohort.metadata.index[first_sample_indices],
            "group": np.where(model.is_case, design.cohort.case_name, design.cohort.control_name),
        }
    )
    for index, variance_fraction in enumerate(coordinates.proportion_explained):
        axis = Covariate(f"PCo{index + 1}", coordinates.samples.to_numpy()[:, [index]])
        ordination[axis.name] = axis.values[:, 0]
        summaries = (axis.format_summary(model.is_case), axis.format_summary(~model.is_case))
        rows.append(("ordination", axis.name, *summaries, "variance explained", variance_fraction, np.nan))
    return CommunityResult(pd.DataFrame(rows, columns=COMMUNITY_COLUMNS), ordination)

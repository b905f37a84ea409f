"""A user's study, read from a table of abundances, a tool's result or a list of taxa."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from microbelink.cohort.analysis import CohortAnalysis, analyze_cohort
from microbelink.cohort.confounding import (
    check_confounding,
)
from microbelink.cohort.design_check import DesignCheck
from microbelink.cohort.diagnostics import CohortDiagnostics
from microbelink.cohort.reader import CohortFile, SampleOptions, read_cohort
from microbelink.cohort.table import MIN_PREVALENCE
from microbelink.cohort.taxon_table import TESTED, build_taxon_table, count_unsummed_rows
from microbelink.data.dataset import Dataset
from microbelink.data.name_resolution import read_name_tables
from microbelink.data.views import NEAR_TAXON, SAME_TAXON
from microbelink.io.findings import Findings, build_measured_observations
from microbelink.io.results.effect_direction import build_positive_group_error
from microbelink.io.results.reader import DifferentialAbundanceResult, read_result
from microbelink.io.results.table import ReadOptions
from microbelink.io.values import convert_directions_to_signs, convert_signs_to_directions
from microbelink.matching.taxon_names import (
    PARTIAL_TAXON_MATCH,
    compute_taxon_weights,
    resolve_result_taxa,
    resolve_taxa,
)
from microbelink.ontology.resolver import NameResolver
from microbelink.stats.fdr import DirectionalWeights, SignedTests, compute_q_values
from microbelink.stats.power import compute_information
from microbelink.utils.errors import InputError, format_count, format_list
from microbelink.utils.limits import REPORT_ROW_LIMIT
from microbelink.utils.logs import log_warning

_STATISTIC_COLUMNS = ["effect", "standard_error", "p_value", "q_value"]
_ASSUMED_GROUP_SIZE = 30
"""The group size for the prior's weights, since a result states none. It affects power, not validity."""
_MIN_UNFILTERED_MAX_P = 0.5


def get_signs(taxa: pd.DataFrame) -> np.ndarray:
    """Return 1, -1 or 0 for the `direction` of each row of `taxa`."""
    return convert_directions_to_signs(taxa["direction"].to_numpy(object, na_value=""))


def _set_significance(taxa: pd.DataFrame, significant_mask: pd.Series) -> pd.DataFrame:
    """Return `taxa` with the columns `significant` and `used` set from `significant_mask`."""
    return taxa.assign(significant=significant_mask, used=significant_mask & taxa["taxid"].notna())


def _apply_threshold(taxa: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Return a cohort's `taxa`, in which the tested ones with a q value of at most `threshold` are significant."""
    return _set_significance(taxa, (taxa["outcome"] == TESTED) & (taxa["q_value"] <= threshold))


@dataclass(frozen=True)
class ResultStudy:
    """A study that was read from a tool's result or a list of taxa.

    Attributes:
        taxa: A row per taxon, with its resolution and statistics.
        result: The parsed file.
        name_resolver: The resolver of the taxon names.
        threshold: The significance threshold.
        uses_prior: Whether `q_informed` defines significance.
    """

    taxa: pd.DataFrame
    result: DifferentialAbundanceResult
    name_resolver: NameResolver
    threshold: float
    uses_prior: bool = False

    @property
    def name(self) -> str:
        """The name of the study's file."""
        return self.result.findings.source

    @property
    def is_oriented(self) -> bool:
        """Whether the directions are known to be those of the cases relative to the controls."""
        return not self.result.orientation.unoriented_effect_header

    def require_orientation(self) -> None:
        """Raise AmbiguityError unless it is known which group the effects are positive in."""
        effect_header = self.result.orientation.unoriented_effect_header
        if effect_header:
            problem = f"{self.name} names no groups, and R's default reference level is the alphabetically first."
            if self.result.is_numeric_term:
                problem = (
                    f"{self.result.contrast_name!r} is a numeric variable in {self.name}, so it has no groups. Unless "
                    "it encodes the cases and the controls, select another term with `covariate`."
                )
            raise build_positive_group_error(problem, effect_header)

    @property
    def information(self) -> float:
        """The inverse variance of a standardized effect, at an assumed group size."""
        return float(compute_information(_ASSUMED_GROUP_SIZE, _ASSUMED_GROUP_SIZE))

    @property
    def fdr_row_indices(self) -> np.ndarray:
        """The rows to recompute q values over. It is empty unless the file has P values for all tested taxa."""
        row_indices = np.flatnonzero(self.taxa["p_value"].notna())
        is_unfiltered = self.taxa["p_value"].max() > _MIN_UNFILTERED_MAX_P
        is_directed = 2 * np.count_nonzero(get_signs(self.taxa)[row_indices]) > len(row_indices)
        return row_indices if is_unfiltered and is_directed else row_indices[:0]

    def compute_informed_q_values(self, weights: DirectionalWeights) -> np.ndarray:
        """Return the q value under `weights` of each row in `fdr_row_indices`."""
        p_values = np.where(self.result.unusable_mask, 1, self.taxa["p_value"])
        tests = SignedTests(p_values[self.fdr_row_indices], get_signs(self.taxa)[self.fdr_row_indices])
        return compute_q_values(tests, weights=weights)

    def format_summary(self) -> str:
        """Return a summary of how the file was read, and of how many rows are significant."""
        criterion = f"informed q <= {self.threshold:g}" if self.uses_prior else self.result.significance_criterion
        return (
            f"{self.result.description} {format_count(len(self.taxa), 'row')} tested, "
            f"{self.taxa['significant'].sum():,} significant ({criterion}), "
            f"{self.taxa['used'].sum():,} of them resolved."
        )

    def to_findings(self) -> tuple[Findings, str]:
        """Return the rows to save, and an empty adjustment text. An overridden label is saved as its taxon."""
        rows = self.result.findings.table
        overridden_mask = (
            rows["microbe"].map(self.name_resolver.is_overridden).astype(bool) & self.taxa["taxid"].notna()
        )
        table = rows.assign(
            microbe=rows["microbe"].mask(overridden_mask, self.taxa["compared_with"]),
            taxid=rows["taxid"].mask(overridden_mask, self.taxa["taxid"].astype("str")),
        )
        return Findings(self.name, table), ""


@dataclass(frozen=True)
class MeasuredStudy:
    """A study that was tested from its table of abundances.

    Attributes:
        taxa: A row per taxon and feature. The first rows are those of `analysis.tested_indices`.
        cohort_file: The samples and the features.
        diagnostics: The tests of the taxa, with the further tests that copies of this study share.
        threshold: The false discovery rate.
        uses_prior: Whether `q_informed` defines significance.
    """

    taxa: pd.DataFrame
    cohort_file: CohortFile
    diagnostics: CohortDiagnostics
    threshold: float
    uses_prior: bool = False

    @property
    def analysis(self) -> CohortAnalysis:
        """The tests of the taxa."""
        return self.diagnostics.analysis

    def with_threshold(self, threshold: float) -> "MeasuredStudy":
        """Return the study in which the taxa with a q value of at most `threshold` are significant."""
        return replace(self, taxa=_apply_threshold(self.taxa, threshold), threshold=threshold, uses_prior=False)

    @property
    def name(self) -> str:
        """The name of the table of abundances."""
        return self.cohort_file.name

    @property
    def is_oriented(self) -> bool:
        """Always true, since the metadata names the groups."""
        return True

    def require_orientation(self) -> None:
        """Do nothing: the metadata names the groups."""

    @property
    def information(self) -> float:
        """The inverse variance of a standardized effect under the study's design."""
        return self.analysis.model.information

    @property
    def fdr_row_indices(self) -> np.ndarray:
        """The rows of the tested taxa, over which q values are computed."""
        return np.arange(len(self.analysis.tested_indices))

    @property
    def group_labels(self) -> tuple[str, str]:
        """The names of the cases and of the controls, each with its number of subjects."""
        cohort = self.cohort_file.cohort
        is_case = self.analysis.model.is_case
        return f"{cohort.case_name} ({is_case.sum():,})", f"{cohort.control_name} ({(~is_case).sum():,})"

    @property
    def incomplete_sample_count(self) -> int:
        """The number of samples that were excluded because they lack a value of a covariate or the block."""
        return len(self.cohort_file.cohort.is_case) - len(self.analysis.design.subjects.subjects)

    @property
    def effective_alpha(self) -> float:
        """The P value threshold that the false discovery rate procedure amounts to in this study."""
        hit_p_values = self.taxa["p_value"][self.taxa["significant"]].to_numpy()
        bonferroni_alpha = self.threshold / len(self.fdr_row_indices)
        return float(min(hit_p_values.max(initial=bonferroni_alpha), self.threshold))

    def compute_informed_q_values(self, weights: DirectionalWeights) -> np.ndarray:
        """Return the q value under `weights` of each row in `fdr_row_indices`."""
        return self.analysis.compute_q_values(weights)

    @cached_property
    def robustness(self) -> tuple[pd.DataFrame, list[DesignCheck]]:
        """The columns `explained_by` and `survives_compositional` for each hit, and all design checks."""
        hit_mask = self.taxa["significant"].to_numpy()[self.fdr_row_indices]
        confounding = check_confounding(self.analysis, self.diagnostics.characteristics, hit_mask)
        columns = {
            "explained_by": pd.array([", ".join(names) or None for names in confounding.explained_by], "str"),
            "survives_compositional": pd.array(self.diagnostics.compositional_mask if hit_mask.any() else hit_mask),
        }
        table = pd.DataFrame(columns)[hit_mask].reindex(self.taxa.index)
        return table, [*self.analysis.design.checks, *confounding.checks]

    def format_summary(self) -> str:
        """Return a summary of the groups, the test, and the number of significant taxa."""
        cases, controls = self.group_labels
        adjustment = self.analysis.design.describe_adjustment()
        method = f"{self.analysis.method} test" + (f", {adjustment}" if adjustment else "")
        if self.incomplete_sample_count:
            checks = self.analysis.design.checks
            columns = " or ".join(check.column for check in checks if check.check == "missing values")
            method += f"; {format_count(self.incomplete_sample_count, 'sample')} with no value of {columns} excluded"
        hits = self.taxa[self.taxa["significant"]]
        criterion = f"{'informed q' if self.uses_prior else 'q'} <= {self.threshold:g}"
        increased_count = (get_signs(hits) > 0).sum()
        directions = f": {increased_count:,} increased and {len(hits) - increased_count:,} decreased"
        return (
            f"{len(hits):,} of {format_count(len(self.fdr_row_indices), 'taxon')} are significant ({criterion})"
            f"{directions if len(hits) else ''}. {self.name}: cases {cases}, controls {controls}; {method}."
        )

    def to_findings(self) -> tuple[Findings, str]:
        """Return the rank tests to save, which neither the prior nor the threshold affects, and their adjustment."""
        taxa = self.taxa.iloc[self.fdr_row_indices]
        analysis = self.analysis
        # The evidence holds one test per NCBI taxon: that of the row that has most of the taxon's reads.
        majority_mask = compute_taxon_weights(self.taxa).iloc[self.fdr_row_indices] > 0.5
        other_names = taxa["input"].mask(
            taxa["taxon_match"] == PARTIAL_TAXON_MATCH, "GTDB:" + taxa["taxon"].str.replace(" ", "-")
        )
        table = build_measured_observations(analysis.effects.reset_index(drop=True).assign(taxid="")).assign(
            microbe=taxa["compared_with"].where(majority_mask, other_names),
            taxid=taxa["taxid"].astype("str").where(majority_mask, ""),
            q_value=analysis.rank_q_values,
            case_group=self.cohort_file.cohort.case_name,
            control_group=self.cohort_file.cohort.control_name,
            n_cases=float(analysis.model.is_case.sum()),
            n_controls=float((~analysis.model.is_case).sum()),
        )
        return Findings(self.name, table), analysis.design.describe_adjustment() or "none"


UserStudy = ResultStudy | MeasuredStudy


def add_informed_q_values(study: UserStudy, weights: DirectionalWeights | None, use_as_criterion: bool) -> UserStudy:
    """Return `study` with the column `q_informed`, which is empty without `weights`.

    With `use_as_criterion`, that column determines which taxa are significant.
    """
    q_informed = pd.Series(np.nan, study.taxa.index)
    if weights is not None:
        q_informed.iloc[study.fdr_row_indices] = study.compute_informed_q_values(weights)
    taxa = study.taxa.copy()
    taxa.insert(taxa.columns.get_loc("q_value") + 1, "q_informed", q_informed)
    if use_as_criterion:
        taxa = _set_significance(taxa, q_informed <= study.threshold)
    return replace(study, taxa=taxa, uses_prior=use_as_criterion)


def _reorder_columns(taxa: pd.DataFrame) -> pd.DataFrame:
    leading_columns = ["input", "taxid", "microbe", "status", "rank", "suggestion", "taxon_match"]
    leading_columns += ["direction", "significant", "used", *_STATISTIC_COLUMNS, "taxon", "compared_with"]
    return taxa[
        [*leading_columns, *(column_name for column_name in taxa.columns if column_name not in leading_columns)]
    ]


def _list_unresolved_names(taxa: pd.DataFrame) -> list[str]:
    """Return the unresolved names, with any suggestion, of the significant rows of `taxa`, or else of all rows."""
    return [
        f"{row.input} (perhaps {row.suggestion})" if isinstance(row.suggestion, str) else row.input
        for row in taxa[(taxa["significant"] | ~taxa["significant"].any()) & taxa["taxid"].isna()].itertuples()
    ]


def _log_name_resolution(taxa: pd.DataFrame, file_name: str) -> None:
    """Log the names in `taxa` that were resolved to a different name.

    Raises:
        InputError: If no name in the file `file_name` resolves to a taxon.
    """
    if taxa["taxid"].isna().all():
        raise InputError(
            f"None of the names in {file_name} resolves to a taxon: {format_list(_list_unresolved_names(taxa), 5)}. "
            "If they are feature ids, add a column of taxon names."
        )
    renamed_taxa = taxa[taxa["used"] & (taxa["taxon_match"] != NEAR_TAXON) & (taxa["status"] != "exact")]
    if len(renamed_taxa):
        renamings = [f"{row.input} -> {row.compared_with}" for row in renamed_taxa.itertuples()]
        log_warning(f"Resolved to a different name: {format_list(renamings)}.")


def log_name_caveats(taxa: pd.DataFrame) -> None:
    """Log the names in a result's `taxa` that `match` treats as approximate, contradictory or unresolved."""
    used_taxa = taxa[taxa["used"]]
    near_match_mask = used_taxa["taxon_match"] == NEAR_TAXON
    direction_counts = used_taxa[used_taxa["taxon_match"] == SAME_TAXON].groupby("microbe")["direction"].nunique()
    names_by_heading = {
        "Approximate matches, whose verdict is at most 'related'": [
            f"{row.input} ~ {row.compared_with}" for row in used_taxa[near_match_mask].itertuples()
        ],
        "Listed in both directions": list(direction_counts.index[direction_counts > 1]),
        "Not resolved, and not used": _list_unresolved_names(taxa) if taxa["significant"].any() else [],
    }
    for heading, listed_names in names_by_heading.items():
        if listed_names:
            log_warning(f"{heading}: {format_list(listed_names)}.")


def read_result_study(source: Any, data: Dataset, read_options: ReadOptions, for_report: bool) -> ResultStudy:
    """Return the study in `source`, a result or a list of taxa, with its names resolved against `data`.

    `read_options` control how `source` is parsed. If `for_report`, its row count must be within a report's limit.
    """
    result = read_result(*read_name_tables(source, "microbe"), data.name_resolver, read_options)
    rows = result.findings.table
    if for_report:
        REPORT_ROW_LIMIT.require_row_count(len(rows))
    taxa = resolve_result_taxa(rows["microbe"], rows["taxid"], data).join(rows[_STATISTIC_COLUMNS])
    taxa["direction"] = rows["direction"].astype("str").replace("", None)
    taxa = _reorder_columns(_set_significance(taxa, rows["significant"]))
    _log_name_resolution(taxa, result.findings.source)
    return ResultStudy(taxa, result, data.name_resolver, read_options.threshold)


def read_measured_study(
    source: Any,
    options: SampleOptions,
    data: Dataset,
    read_options: ReadOptions,
    method: str,
    seed: int,
    for_report: bool,
) -> MeasuredStudy:
    """Read a table of abundances with its metadata, test it, and resolve its names.

    Args:
        source: The table of abundances.
        options: The metadata and the design.
        data: The evidence, whose resolver is used for the names.
        read_options: The case and control labels, the column roles and the threshold.
        method: The test, one of `TEST_METHODS`.
        seed: The seed of the permutations and of any subsampling of reads.
        for_report: Whether to refuse more rows than a report holds, before any test is run.

    Returns:
        The study, with one row of test results per taxon.
    """
    cohort_file = read_cohort(source, options, data.name_resolver, read_options)
    if for_report:
        REPORT_ROW_LIMIT.require_row_count(count_unsummed_rows(cohort_file))
    analysis = analyze_cohort(cohort_file.cohort, cohort_file.design_options, method, seed)
    if not len(analysis.tested_indices):
        raise InputError(
            f"No genus or species of {cohort_file.name} varies and has a prevalence of at least {MIN_PREVALENCE:.0%}."
        )
    rows = build_taxon_table(cohort_file, analysis, data.name_resolver)
    resolvable_mask = (rows["label"] != "") | (rows["taxid"] != "")
    resolvable_rows = rows[resolvable_mask]
    # With a label, a taxid only disambiguates homonyms. GTDB's table applies to the labels without a taxid.
    taxa = resolve_taxa(resolvable_rows["label"], resolvable_rows["taxid"], resolvable_rows["name"], data).reindex(
        rows.index
    )
    taxa["input"] = rows["input"].astype("str")
    taxa["taxon"] = rows["name"].mask(rows["name"] == "", rows["input"]).astype("str")

    result = analysis.result
    statistics = analysis.effects.reset_index(drop=True).drop(columns="prevalence")
    statistics["p_value"] = result.tests.p_values
    statistics["q_value"] = analysis.compute_q_values()
    statistics["direction"] = pd.Series(convert_signs_to_directions(result.tests.signs), dtype="str").replace("", None)
    if result.log2_fold_change is not None:
        statistics["log2_fold_change"] = result.log2_fold_change
    taxa = taxa.join(rows[["outcome", "prevalence", "abundance"]]).join(statistics)
    taxa = _apply_threshold(taxa, read_options.threshold)
    return MeasuredStudy(_reorder_columns(taxa), cohort_file, CohortDiagnostics(analysis), read_options.threshold)

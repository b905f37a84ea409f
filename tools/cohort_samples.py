"""The samples of the public cohorts, read by the same code as a user's table."""

import importlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.cohort.covariates import Covariate
from microbelink.cohort.design import DesignOptions
from microbelink.cohort.reader import SampleOptions, read_cohort
from microbelink.cohort.table import Cohort
from microbelink.io.groups import GroupAssignment
from microbelink.io.results.table import ReadOptions
from microbelink.ontology.resolver import NameResolver
from microbelink.stats.significance import NOMINAL_ALPHA
from tools.cohort_catalog import CatalogEntry, read_catalog, split_values
from tools.converters.base import SourceDataset

_NAME_RESOLVER = NameResolver()
_ESCHERICHIA_PATTERN = re.compile(r"Escherichia[-/_.]Shigella")
_GENUS_DIVISION_PATTERN = re.compile(r"(g__[A-Z][a-z]+)[ _]\d{1,2}$")
_DEMOGRAPHIC_COLUMNS = ("age", "sex")
_MIN_RECORDED_FRACTION = 0.9
"""The fraction of each group for which a covariate must be recorded, since the other samples are dropped."""


class PublicCohort(NamedTuple):
    """The cases and the controls of one catalog entry.

    Attributes:
        entry: The catalog's entry.
        samples: The sample table. Its taxa are the NCBI taxa of the ranks that the entry trusts.
        taxids: The taxid of each taxon of `samples`.
        design_options: The subjects, blocks and covariates.
        host_variables: The "age" in years, the "sex" (1 for male, 0 for female) and the "BMI" of each sample, or NaN.
    """

    entry: CatalogEntry
    samples: Cohort
    taxids: np.ndarray
    design_options: DesignOptions
    host_variables: pd.DataFrame

    @property
    def project(self) -> str:
        """The project of the entry."""
        return self.entry.project

    @property
    def disease(self) -> str:
        """The disease of the entry."""
        return self.entry.disease

    @property
    def is_case(self) -> np.ndarray:
        """Whether each sample is from a case."""
        return self.samples.is_case

    @property
    def relative_abundances(self) -> dict[str, pd.DataFrame]:
        """A table of samples by taxids for each taxonomic rank, with the genera first."""
        values = (self.samples.compute_relative_abundances() @ self.samples.membership).toarray()
        table = pd.DataFrame(values, self.samples.metadata.index, self.taxids)
        ranks = self.samples.taxon_ranks
        return {str(rank): table.loc[:, ranks == rank] for rank in np.unique(ranks)}


@lru_cache(maxsize=1)
def _read_dataset(directory: Path, converter: str, dataset: str) -> SourceDataset:
    """Return `dataset` as the module `converter` reads it from `directory`. Its entries are adjacent in the catalog."""
    return importlib.import_module(f"tools.converters.{converter}").read_dataset(directory, dataset)


def _parse_host_variables(metadata: pd.DataFrame) -> pd.DataFrame:
    """Return `PublicCohort.host_variables` from a converter's `metadata`."""
    columns = metadata.reindex(columns=["age", "BMI", "sex"])
    numbers = columns[["age", "BMI"]].apply(pd.to_numeric).astype(float)
    return numbers.assign(sex=columns["sex"].astype(object).map({"female": 0.0, "male": 1.0}).astype(float))


def _find_unbalanced_demographics(host_variables: pd.DataFrame, is_case: np.ndarray) -> list[str]:
    """Return those of age and sex in `host_variables` that are nearly complete, and differ by `is_case`."""
    column_names = []
    for column_name in _DEMOGRAPHIC_COLUMNS:
        values = host_variables[column_name]
        if values.notna().groupby(is_case).mean().min() < _MIN_RECORDED_FRACTION or values.nunique() < 2:
            continue
        if Covariate(column_name, values.to_numpy()[:, None]).compare_groups(is_case) < NOMINAL_ALPHA:
            column_names.append(column_name)
    return column_names


def _harmonize_label(label: str) -> str:
    """Return `label` with SILVA's and RDP's divisions and unions of genera replaced by the NCBI genus.

    Otherwise "Prevotella_9" and "Escherichia-Shigella" would resolve to no genus, and not be pooled with other cohorts.
    """
    label = _ESCHERICHIA_PATTERN.sub("Escherichia", label)
    return _GENUS_DIVISION_PATTERN.sub(r"\1", label)


def _select_taxa(cohort: Cohort, taxids: np.ndarray, taxon_indices: np.ndarray) -> tuple[Cohort, np.ndarray]:
    """Return `cohort` and its `taxids` with only the taxa at `taxon_indices`. The denominators do not change."""
    membership = cohort.membership[:, taxon_indices]
    return replace(cohort, membership=membership, taxon_ranks=cohort.taxon_ranks[taxon_indices]), taxids[taxon_indices]


def _read_profile(
    abundances: pd.DataFrame, metadata: pd.DataFrame, design_options: DesignOptions, ranks: Sequence[str]
) -> tuple[Cohort, np.ndarray]:
    """Return the cohort of `abundances` and `metadata` under `design_options`, and its taxids, at `ranks` only."""
    abundances = abundances.loc[metadata.index]
    abundances = abundances.rename(columns=_harmonize_label)
    label_header = "taxid" if abundances.columns.str.isdecimal().all() else "taxon"
    table = abundances.loc[:, abundances.any()].T.rename_axis(index=label_header, columns=None).reset_index()
    sample_options = SampleOptions(metadata.rename_axis("sample").reset_index(), "group", design=design_options)
    read_options = ReadOptions(group_assignment=GroupAssignment.from_arguments("case", "control"))
    cohort_file = read_cohort(table, sample_options, _NAME_RESOLVER, read_options)

    taxonomy = _NAME_RESOLVER.taxon_resolver.taxonomy
    taxids = np.array([taxon.taxid for taxon in cohort_file.taxa])
    taxon_indices = [
        index for index in np.argsort(taxids) if taxids[index] and taxonomy.get_rank(taxids[index]) in ranks
    ]
    return _select_taxa(cohort_file.cohort, taxids, np.array(taxon_indices))


def _join_profiles(cohorts: Sequence[Cohort]) -> Cohort:
    """Return one cohort with the relative abundances of `cohorts`, which are profiles of the same samples."""
    return replace(
        cohorts[0],
        abundances=sparse.hstack([cohort.compute_relative_abundances() for cohort in cohorts], format="csc"),
        totals=np.ones(len(cohorts[0].is_case)),
        membership=sparse.block_diag([cohort.membership for cohort in cohorts], format="csr"),
        taxon_ranks=np.concatenate([cohort.taxon_ranks for cohort in cohorts]),
    )


def read_public_cohort(directory: Path, entry: CatalogEntry) -> PublicCohort:
    """Return the cohort of `entry`, from the original files in `directory`."""
    dataset = _read_dataset(directory, entry.converter, entry.dataset)
    case_groups = split_values(entry.cases)
    metadata = dataset.metadata[dataset.metadata["group"].isin([*case_groups, *split_values(entry.controls)])]
    is_case = metadata["group"].isin(case_groups).to_numpy()
    host_variables = _parse_host_variables(metadata).rename(index=str)
    covariates = (*split_values(entry.adjust), *_find_unbalanced_demographics(host_variables, is_case))
    design_options = DesignOptions(tuple(dict.fromkeys(covariates)), entry.subject or None, entry.block or None)

    design_columns = {*design_options.modeled_columns, entry.subject}
    metadata = metadata.filter(sorted(design_columns - {"sample"})).assign(group=np.where(is_case, "case", "control"))
    if dataset.species_abundances is None:
        samples, taxids = _read_profile(dataset.abundances, metadata, design_options, split_values(entry.ranks))
    else:
        genera, genus_taxids = _read_profile(dataset.abundances, metadata, design_options, ["genus"])
        species, species_taxids = _read_profile(dataset.species_abundances, metadata, design_options, ["species"])
        samples = _join_profiles([genera, species])
        taxids = np.append(genus_taxids, species_taxids)
    if entry.min_abundance:
        mean_abundances = (samples.compute_relative_abundances() @ samples.membership).mean(axis=0)
        samples, taxids = _select_taxa(samples, taxids, np.flatnonzero(mean_abundances >= float(entry.min_abundance)))
    return PublicCohort(entry, samples, taxids, design_options, host_variables.loc[samples.metadata.index])


def read_cohorts(directory: Path, entries: Iterable[CatalogEntry] | None = None) -> list[PublicCohort]:
    """Return the cohorts of `entries`, or of the whole catalog, from the original files in `directory`."""
    return [read_public_cohort(directory, entry) for entry in (read_catalog() if entries is None else entries)]

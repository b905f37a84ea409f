"""Rebuild the bundled associations of stool taxa with microbial load, age, sex and BMI.

Usage: python -m tools.build_exposures DIRECTORY

DIRECTORY holds the samples of the public cohorts, as for `tools.build_cohorts`. The microbial load models are
downloaded, or read from MICROBELINK_MIRROR. Needs the `rdata` package, and `Rscript` on the PATH.
"""

import hashlib
import io
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import ndtr

from microbelink.cohort.analysis import analyze_cohort
from microbelink.cohort.table import MIN_PREVALENCE
from microbelink.datasets.downloads import PinnedFile, download_bytes, get_download_address
from microbelink.datasets.exposures import EFFECTS_PATH, resolve_exact_taxids
from microbelink.ontology.taxonomy import RANKS, load_bundled_taxonomy
from microbelink.stats.correlation import compute_rank_correlations
from microbelink.stats.fdr import SignedTests, compute_q_values
from microbelink.stats.meta_analysis import pool_effects
from tools.cohort_samples import PublicCohort, read_cohorts

_LOAD_PREFIX = "grp-bork/microbial_load_predictor/b5dd6666ed5c27a9bc0dbd4595bfc003d16d22b3/inst/extdata"
# The 16S model is not used: its 708 samples form about 20 clusters of replicates, which are too few subjects.
LOAD_MODEL_FILES = {
    "nishijima-shotgun-1.rds": PinnedFile(
        f"{_LOAD_PREFIX}/galaxy/model.metaphlan3.rds",
        2213106,
        "92200e36156221b4e5b3b89e08ee09422972d75a66817448b2ce8be0edd87ed9",
    ),
    "nishijima-shotgun-2.rds": PinnedFile(
        f"{_LOAD_PREFIX}/metacardis/model.metaphlan3.rds",
        3292355,
        "c3529babc45be2e7ad1617fba6c17a933d3cbf71f1b20603ce30155de52004a6",
    ),
}
# The models contain R bytecode, which the rdata package cannot parse.
_EXPORT_SCRIPT = 'write.csv(readRDS(gzcon(file("stdin", "rb")))$trainingData, row.names = FALSE)'
_SPECIES_PATTERN = r"\|s__"
# In the MetaCardis samples, 90% of the nearest neighbors correlate below 0.54. In GALAXY, half are above 0.73.
_MIN_REPLICATE_CORRELATION = 0.6
_ADULT_AGE = 18
_MIN_SUBJECT_COUNT = 20
_MIN_PROJECT_COUNT = 3
# A project in which the variable hardly varies would bias the pooled correlation toward 0.
MIN_STANDARD_DEVIATIONS = {"age": 5.0, "sex": 0.3, "BMI": 1.5}


class ControlGroup(NamedTuple):
    """The adult controls of one cohort, with a row per subject.

    Attributes:
        subject_group: A name that is shared by all cohorts that may have subjects in common.
        abundances: The relative abundances, with a column per taxid.
        host_variables: The age, sex and BMI.
    """

    subject_group: str
    abundances: pd.DataFrame
    host_variables: pd.DataFrame


def extract_controls(cohort: PublicCohort) -> ControlGroup:
    """Return the controls of `cohort` that are known to be adults, with each subject's samples averaged."""
    design = analyze_cohort(cohort.samples, cohort.design_options).design
    sample_indices = cohort.samples.metadata.index.get_indexer(design.cohort.metadata.index)
    sample_variables = cohort.host_variables.iloc[sample_indices]
    variables = pd.DataFrame(design.averaging_matrix @ sample_variables.to_numpy(), columns=sample_variables.columns)
    batches = design.select_taxa(np.arange(len(cohort.taxids)))
    abundances = pd.DataFrame(np.hstack([batch.toarray() for batch in batches]), columns=cohort.taxids)
    control_mask = ~design.model.is_case & (variables["age"] >= _ADULT_AGE)
    return ControlGroup(cohort.entry.subject_group, abundances[control_mask], variables[control_mask])


def select_controls(cohorts: Sequence[PublicCohort]) -> list[ControlGroup]:
    """Return the controls of the stool `cohorts`. Of cohorts that share subjects, only the largest is used."""
    eligible_cohorts = [
        cohort for cohort in cohorts if cohort.entry.specimen == "stool" and cohort.host_variables["age"].notna().any()
    ]
    groups = sorted(map(extract_controls, eligible_cohorts), key=lambda group: len(group.abundances))
    return list({group.subject_group: group for group in groups}.values())


def _correlate_taxa(abundances: pd.DataFrame, predictor: pd.Series, covariates: pd.DataFrame) -> pd.DataFrame:
    """Return a row per taxid in the columns of `abundances`, with its correlation with `predictor`."""
    fisher_z = compute_rank_correlations(abundances.to_numpy(), predictor.to_numpy(), covariates.to_numpy(float))
    columns = {"taxid": abundances.columns, "fisher_z": fisher_z.value, "standard_error": fisher_z.standard_error}
    return pd.DataFrame(columns).assign(participants=len(predictor))


def correlate_host_variable(groups: Sequence[ControlGroup], name: str) -> Iterator[pd.DataFrame]:
    """Yield the correlations with the variable `name` in each of `groups`, adjusted for the other complete ones."""
    for group in groups:
        variables = group.host_variables.dropna(subset=name)
        if len(variables) < _MIN_SUBJECT_COUNT or variables[name].std() < MIN_STANDARD_DEVIATIONS[name]:
            continue
        abundances = group.abundances.loc[variables.index]
        prevalent_mask = (abundances > 0).mean() >= MIN_PREVALENCE
        covariates = variables.drop(columns=name).dropna(axis=1)
        yield _correlate_taxa(abundances.loc[:, prevalent_mask], variables[name], covariates)


def read_load_samples(file_name: str) -> pd.DataFrame:
    """Return the training samples of the load model `file_name`, which is a key of `LOAD_MODEL_FILES`."""
    pinned_file = LOAD_MODEL_FILES[file_name]
    address = get_download_address(file_name, pinned_file.repository_path)
    content = download_bytes(address, pinned_file.size_bytes, pinned_file.size_bytes)
    if hashlib.sha256(content).hexdigest() != pinned_file.sha256:
        raise ValueError(f"{address} does not have the SHA-256 hash {pinned_file.sha256}.")
    process = subprocess.run(["Rscript", "-e", _EXPORT_SCRIPT], input=content, capture_output=True, check=True)
    return pd.read_csv(io.BytesIO(process.stdout))


def average_replicates(samples: pd.DataFrame) -> pd.DataFrame:
    """Return the mean of each cluster of near-identical species profiles in `samples`, which have no subject ids."""
    tree = linkage(samples.filter(regex=_SPECIES_PATTERN), "average", "correlation")
    return samples.groupby(fcluster(tree, 1 - _MIN_REPLICATE_CORRELATION, "distance")).mean()


def read_load_subjects(file_name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return the subjects by species and genus taxids, and each subject's load, from the load model `file_name`.

    The values are standardized log abundances, which cannot be summed. A genus is the mean of its species.
    """
    subjects = average_replicates(read_load_samples(file_name))
    taxids = pd.Series(resolve_exact_taxids(subjects.filter(regex=_SPECIES_PATTERN).columns))
    species = subjects[taxids.index].T.groupby(taxids).mean()
    taxonomy = load_bundled_taxonomy()
    genus_taxids = np.array([taxonomy.get_ranked_lineage(taxid)[RANKS.index("genus")] for taxid in species.index])
    genera = species.groupby(genus_taxids).mean().drop(index=0, errors="ignore")
    return pd.concat([species, genera]).T, subjects[".outcome"]


def pool_correlations(tables: Sequence[pd.DataFrame], min_cohort_count: int) -> pd.DataFrame:
    """Return the random-effects mean and its test for each taxon that is in at least `min_cohort_count` `tables`."""
    rows = pd.concat(tables)
    rows = rows[rows.groupby("taxid")["taxid"].transform("size") >= min_cohort_count]
    taxids, taxon_indices = np.unique(rows["taxid"], return_inverse=True)
    pooled = pool_effects(taxon_indices, rows["fisher_z"].to_numpy(), rows["standard_error"].to_numpy(), len(taxids))
    p_values = 2 * ndtr(-np.abs(pooled.effect) / pooled.standard_error)
    columns = {
        "taxid": taxids,
        "fisher_z": pooled.effect,
        "standard_error": pooled.standard_error,
        "p_value": p_values,
        "q_value": compute_q_values(SignedTests(p_values, np.sign(pooled.effect))),
        "participants": np.bincount(taxon_indices, rows["participants"]).astype(int),
        "cohorts": np.bincount(taxon_indices),
        "heterogeneity": pooled.heterogeneity,
    }
    return pd.DataFrame(columns)


def pool_host_variable(groups: Sequence[ControlGroup], name: str) -> pd.DataFrame:
    """Return the meta-analysis of the host variable `name` over `groups`."""
    return pool_correlations(list(correlate_host_variable(groups, name)), _MIN_PROJECT_COUNT)


def pool_load(cohorts: Sequence[tuple[pd.DataFrame, pd.Series]]) -> pd.DataFrame:
    """Return the meta-analysis of microbial load over `cohorts`, each a result of `read_load_subjects`."""
    tables = [_correlate_taxa(abundances, loads, abundances[[]]) for abundances, loads in cohorts]
    return pool_correlations(tables, min_cohort_count=1)


def build_effects_table(cohorts: Sequence[PublicCohort]) -> pd.DataFrame:
    """Return a row per exposure and taxon, from the controls of `cohorts` and from the load models."""
    groups = select_controls(cohorts)
    tables = {name: pool_host_variable(groups, name) for name in MIN_STANDARD_DEVIATIONS}
    tables["microbial load"] = pool_load([read_load_subjects(file_name) for file_name in LOAD_MODEL_FILES])
    return pd.concat(tables, names=["exposure"]).reset_index("exposure").reset_index(drop=True)


def write_effects_table(directory: Path) -> None:
    """Overwrite the bundled effects with those of the cohorts in `directory`."""
    table = build_effects_table(read_cohorts(directory))
    table.to_csv(EFFECTS_PATH, sep="\t", index=False, float_format="%.5g", compression={"method": "gzip", "mtime": 0})


if __name__ == "__main__":
    write_effects_table(Path(sys.argv[1]))

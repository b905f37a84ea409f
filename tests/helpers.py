"""Small synthetic datasets, and functions that run the command line."""

import json
import os
import subprocess
import sys
import time
from itertools import cycle

import numpy as np
import pandas as pd
from scipy.special import ndtr

import microbelink as ml
from microbelink.data import loader
from microbelink.io.findings import Findings, build_measured_observations
from tests import forked_cli

GUT_TAXA = [
    "Roseburia",
    "Blautia",
    "Faecalibacterium prausnitzii",
    "Escherichia coli",
    "Bacteroides",
    "Alistipes",
    "Lachnospiraceae",
    "Akkermansia",
    "Bifidobacterium",
    "Dorea",
    "Coprococcus",
    "Roseburia hominis",
]
ORAL_TAXA = ["Porphyromonas gingivalis", "Veillonella", "Neisseria", "Fusobacterium nucleatum", "Treponema", "Rothia"]
SITE_BY_DISEASE = {
    "Crohn's disease": "feces",
    "Ulcerative colitis": "feces",
    "Obesity": "feces",
    "Asthma": "feces",
    "Celiac disease": "feces",
    "Periodontitis": "saliva",
    "Gingivitis": "saliva",
    "Dental caries": "saliva",
}
_DECREASED_TAXA = GUT_TAXA[:3]
_FIRST_PMID = 1000
_FIRST_YEAR = 2014
_YEAR_COUNT = 8
_GROUP_SIZE = 50
_ZERO_FRACTION = 0.2
_CLI_TIMEOUT_SECONDS = 600
_POLL_INTERVAL_SECONDS = 0.05
_MAX_POLL_COUNT = 1200


def make_findings(study_count=24, seed=0):
    """Return the findings of `study_count` synthetic studies, drawn with `seed`. The two sites share no microbe."""
    rng = np.random.default_rng(seed)
    rows = []
    for study_index, (disease, site) in zip(range(study_count), cycle(SITE_BY_DISEASE.items())):
        if site == "feces":
            microbes = rng.choice(GUT_TAXA, 3, replace=False)
        else:
            microbes = rng.choice(ORAL_TAXA, 2, replace=False)
        year = _FIRST_YEAR + _YEAR_COUNT * study_index // study_count
        for microbe in microbes:
            direction = "decreased" if microbe in _DECREASED_TAXA else "increased"
            rows.append((disease, microbe, direction, site, _FIRST_PMID + study_index, year))
    return pd.DataFrame(rows, columns=["disease", "microbe", "direction", "site", "pmid", "year"])


def make_cohort_dataset(rows):
    """Return a Dataset of cohorts with 50 cases and 50 controls, from `rows` of study, disease, taxon and AUC."""
    table = pd.DataFrame(rows, columns=["study", "disease", "microbe", "effect"])
    # The null standard error of an AUC, corrected for the ties at zero abundance.
    tie_correction = 1 - _ZERO_FRACTION**3
    standard_error = np.sqrt(tie_correction / 12 / (_GROUP_SIZE / 2))
    table = table.assign(
        taxid="",
        standard_error=standard_error,
        prevalence=1 - _ZERO_FRACTION,
        site="stool",
        n_cases=str(_GROUP_SIZE),
        n_controls=str(_GROUP_SIZE),
    )
    table["p_value"] = 2 * ndtr(-(table["effect"] - 0.5).abs() / standard_error)
    return loader.build_dataset_from_findings(Findings("invented", build_measured_observations(table)))


def make_dataset_from_matrix(matrix):
    """Return a Dataset with the adjacency `matrix`, including its empty rows and columns, and placeholder names."""
    matrix = np.asarray(matrix)
    row_indices, column_indices = np.indices(matrix.shape).reshape(2, -1)
    diseases = [f"dx{index:03}" for index in row_indices]
    microbes = [f"mx{index:03}" for index in column_indices]
    complete_data = ml.load(pd.DataFrame({"disease": diseases, "microbe": microbes}))
    network = complete_data.network
    return complete_data.select_findings(matrix[network.disease_indices, network.microbe_indices] > 0)


def make_random_matrix(seed, shape=(7, 12), density=0.3):
    """Return a binary matrix of `shape`, drawn with `seed`, whose entries are 1 with probability `density`."""
    return (np.random.default_rng(seed).random(shape) < density).astype(float)


def run_cli(*arguments, expected_exit_code=0, **options):
    """Run the command line with `arguments`, and return the completed process.

    The process must exit with `expected_exit_code` and print no traceback. `options` are those of `subprocess.run`.
    Any but `cwd` starts a new interpreter instead of a forked one.
    """
    arguments = [str(argument) for argument in arguments]
    if forked_cli.IS_SUPPORTED and set(options) <= {"cwd"}:
        process = forked_cli.run_forked_cli(arguments, _CLI_TIMEOUT_SECONDS, **options)
    else:
        command = [sys.executable, "-m", "microbelink", *arguments]
        process = subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=_CLI_TIMEOUT_SECONDS, **options
        )
    assert process.returncode == expected_exit_code, process.stderr
    assert "Traceback" not in process.stderr
    return process


def run_cli_json(*arguments):
    """Run the command line with `arguments` and `--format json`, and return its parsed output."""
    return json.loads(run_cli(*arguments, "--format", "json").stdout)


def format_bugsigdb_dump(table):
    """Return the signatures in `table` as the bytes of BugSigDB's full_dump.csv."""
    header = "# BugSigDB 2026-04-01_03:29_UTC, License: CC BY 4.0, URL: none\n"
    return (header + table.to_csv(index=False, na_rep="NA")).encode()


def wait_for_another_process(marker_path, parent_pid):
    """Block the process `parent_pid` until another process calls this function, which creates `marker_path`."""
    if os.getpid() != parent_pid:
        marker_path.touch()
    for _ in range(_MAX_POLL_COUNT):
        if marker_path.exists():
            return
        time.sleep(_POLL_INTERVAL_SECONDS)
    raise AssertionError(f"Timed out waiting for a process other than {parent_pid} to create {marker_path}.")

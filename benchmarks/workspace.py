"""Print the seconds that the workspace takes to listen, to run a cohort and to rerun it after one changed choice.

Usage: python -m benchmarks.workspace [--samples N] [--large]

The requests are those of the page: the uploads, a check of the form, the run, and the report. CPU time is the server's
and its workers'. A cohort has 500 of the atlas's taxa or, with --large, 10,000 random taxa.
"""

import argparse
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import microbelink as ml
from benchmarks.reporting import print_table
from benchmarks.synthetic import write_cohort
from tests.server.client import start_server, wait_until

_FEATURE_COUNT = 500
_LARGE_FEATURE_COUNT = 10_000
_FIRST_OPTIONS = {
    "group": "group",
    "case": ["case"],
    "control": ["control"],
    "disease": "Crohn's disease",
    "site": "gut",
}
_CHANGED_OPTIONS = {
    "a covariate": {"adjust": ["age"]},
    "the threshold": {"threshold": 0.1},
    "the disease": {"disease": "colorectal cancer"},
    "the prior": {"prior": True},
    "the test": {"method": "linda"},
}


def write_study(directory, sample_count, feature_count):
    """Write `sample_count` samples of the atlas's `feature_count` most reported taxa, and return the two paths.

    A tenth of the taxa differ between the groups, so that the report has hits.
    """
    rng = np.random.default_rng(0)
    data = ml.load("atlas")
    _, microbe_degrees = data.network.degrees
    microbe_degrees = np.where(np.isin(data.microbes.ranks, ["genus", "species"]), microbe_degrees, -1)
    taxa = data.microbes.names[np.argsort(-microbe_degrees, kind="stable")[:feature_count]]
    is_case = np.arange(sample_count) % 2 == 0
    log_fold_changes = rng.choice([-1, 0, 1], len(taxa), p=[0.05, 0.9, 0.05])
    log_means = rng.normal(2, 1.5, (len(taxa), 1)) + np.outer(log_fold_changes, is_case)
    sample_ids = [f"S{index}" for index in range(sample_count)]
    counts = pd.DataFrame(rng.poisson(rng.lognormal(log_means, 1.5)), pd.Index(taxa, name="taxon"), sample_ids)
    counts.to_csv(directory / "counts.csv")
    groups = np.where(is_case, "case", "control")
    metadata = pd.DataFrame({"sample": sample_ids, "group": groups, "age": rng.integers(20, 70, sample_count)})
    metadata.to_csv(directory / "samples.csv", index=False)
    return [directory / "counts.csv", directory / "samples.csv"]


def get_cpu_seconds(server):
    """Return the CPU time of the process of `server` and of its children."""
    process = psutil.Process(server.process.pid)
    return sum(sum(member.cpu_times()[:2]) for member in [process, *process.children()])


@contextmanager
def measure_step(server, label, rows):
    """Append the row `label` to `rows`, with the block's time and the CPU time that `server` used in it."""
    start_cpu_seconds = get_cpu_seconds(server)
    start_time = time.perf_counter()
    yield
    seconds = time.perf_counter() - start_time
    rows.append({"step": label, "seconds": seconds, "CPU seconds": get_cpu_seconds(server) - start_cpu_seconds})


def run_until_reported(server, form):
    """Check and run `form` on `server`, and download its report."""
    problems = server.check_form(form)["problems"]
    assert not problems, problems
    run = server.run_form(form)
    server.send_request("GET", f"/reports/{run['id']}").raise_for_status()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--large", action="store_true")
    arguments = parser.parse_args()
    feature_count = _LARGE_FEATURE_COUNT if arguments.large else _FEATURE_COUNT
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        if arguments.large:
            write_cohort(directory, arguments.samples, feature_count)
            paths = [directory / "counts.tsv", directory / "samples.csv"]
        else:
            paths = write_study(directory, arguments.samples, feature_count)
        start_time = time.perf_counter()
        with start_server(directory_name) as server:
            seconds = time.perf_counter() - start_time
            rows = [{"step": "Until the page is served", "seconds": seconds, "CPU seconds": get_cpu_seconds(server)}]
            wait_until(lambda: server.get_state()["data"]["status"] == "done")
            with measure_step(server, "The uploads", rows):
                form = server.build_form(paths, **_FIRST_OPTIONS)
            with measure_step(server, "The first run", rows):
                run_until_reported(server, form)
            for choice, options in _CHANGED_OPTIONS.items():
                form = form | {"options": form["options"] | options}
                with measure_step(server, f"A rerun after changing {choice}", rows):
                    run_until_reported(server, form)
    title = f"The workspace on the atlas, {arguments.samples:,} samples by {feature_count:,} features"
    print_table(title, pd.DataFrame(rows).round(2).astype("str"))


if __name__ == "__main__":
    main()

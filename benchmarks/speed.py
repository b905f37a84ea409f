"""Print the tables of docs/speed.md.

Usage: python -m benchmarks.speed [commands|scaling|loocv] [--every N]

Each command is timed in a new process. Peak memory is summed over that process and its workers.
"""

import argparse
import os
import runpy
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import microbelink as ml
from benchmarks import dense
from benchmarks.external_methods import EXAMPLES_DIRECTORY
from benchmarks.processes import Installation
from benchmarks.reporting import print_table
from benchmarks.synthetic import generate_findings
from tests import oracles

TAXA = ["Fusobacterium nucleatum", "Escherichia coli", "Roseburia", "Faecalibacterium prausnitzii", "Blautia"]
_MAX_EXHAUSTIVE_ROUNDS = 1000
"""A LOOCV with at most this many rounds is refitted densely in every round."""
_COLD_CACHE_LABEL = "predict, ensemble, first"
_LARGE_DATA_TITLE = "10 x atlas"


def print_timings(title, table):
    """Print `table` under the heading `title`, with its numbers rounded to one decimal."""
    print_table(title, table.round(1).astype("str"))


def iter_benchmark_cases(data, directory, is_large):
    """Yield each job's label, its command-line arguments, and the equivalent Python statement or None.

    Args:
        data: The Dataset, whose diseases and microbe with the highest degrees are queried.
        directory: The directory of the jobs' input and output files.
        is_large: Whether to skip the ensemble's evaluation and the tuning, which are the slowest jobs.
    """
    disease_degrees, microbe_degrees = data.network.degrees
    other_disease, disease = data.diseases.names[disease_degrees.argsort()[-2:]]
    microbe = data.microbes.names[microbe_degrees.argmax()]

    yield "data describe", ["data", "describe"], "ml.describe(data)"
    for label, model in (
        ("predict, prwhmda", "prwhmda"),
        ("predict, wmghmda", "wmghmda"),
        (_COLD_CACHE_LABEL, "ensemble"),
        ("predict, ensemble", "ensemble"),
    ):
        yield label, ["predict", disease, "--model", model], f"ml.fit(data, {model!r}).predict({disease!r})"
    yield "evidence", ["evidence", disease], f"ml.evidence({disease!r}, data)"
    yield "predict --microbe", ["predict", "--microbe", microbe], f"ml.fit(data).predict(microbe={microbe!r})"
    yield "predict --all", ["predict", "--all"], "ml.fit(data).predict()"
    yield "explain", ["explain", disease, microbe], f"ml.fit(data).explain({disease!r}, {microbe!r})"
    yield "match", ["match", directory / "taxa.txt"], f"ml.match({TAXA}, data)"
    yield (
        "similarity diseases",
        ["similarity", "diseases", "--kind", "semantic", "--format", "tsv"],
        "ml.similarity_matrix(data, 'diseases', 'semantic')",
    )
    yield "compare", ["compare", disease, other_disease], f"ml.compare({disease!r}, {other_disease!r}, data)"
    yield "explorer", ["explorer", directory / "explorer.html"], None
    yield "serve, until it listens", ["serve", "--port", 0], None
    yield "evaluate, prwhmda", ["evaluate", "--model", "prwhmda"], "ml.evaluate(data, 'prwhmda').summary"
    model_spec = f"{EXAMPLES_DIRECTORY / 'neighbours.py'}:Neighbours"
    yield (
        "evaluate, a class and its leak check",
        ["evaluate", "--model", model_spec],
        f"ml.evaluate(data, {model_spec!r}).summary",
    )

    split_directory = str(directory / "splits")
    score_directory = str(directory / "scores")
    write_statement = f"ml.write_splits({split_directory!r}, data)"
    yield "splits", ["splits", split_directory], write_statement
    yield (
        "splits --scores, popularity",
        ["splits", split_directory, "--scores", score_directory, "--model", "popularity"],
        f"{write_statement}; ml.write_scores({score_directory!r}, {split_directory!r}, 'popularity', data)",
    )
    yield (
        "evaluate --scores",
        ["evaluate", "--splits", split_directory, "--scores", score_directory, "--model", "popularity"],
        f"ml.evaluate(data, [], splits={split_directory!r}, scores={score_directory!r}).summary",
    )
    if not is_large:
        yield "evaluate, ensemble", ["evaluate"], "ml.evaluate(data).summary"
        yield "tune, prwhmda", ["tune"], "ml.tune(data)"


def _reset_job_state(label, installation, directory):
    """Delete the files of `installation` and in `directory` that must not exist when the job `label` starts."""
    if label == _COLD_CACHE_LABEL:
        installation.delete_cache_entries("ensemble-*")
    if label.startswith("splits"):
        shutil.rmtree(directory / "splits", ignore_errors=True)
        shutil.rmtree(directory / "scores", ignore_errors=True)


def benchmark_commands(installation, directory):
    """Print the time and memory of each command of `installation` on four datasets, with files in `directory`."""
    (directory / "taxa.txt").write_text("\n".join(TAXA))
    generate_findings().to_csv(directory / "large.tsv", sep="\t", index=False)
    sources = {
        "HMDAD": "hmdad",
        "Disbiome benchmark": "disbiome-benchmark",
        "Atlas": "atlas",
        _LARGE_DATA_TITLE: str(directory / "large.tsv"),
    }
    rows_by_label = {}
    for title, source in sources.items():
        data = ml.load(source)
        load_statement = f"data = ml.load({source!r})"
        # Accessing `ml.load` in the setup keeps its lazy imports out of the timing.
        load_seconds = installation.measure_statement(load_statement, setup="ml.load")
        rows_by_label.setdefault("load", {})[title] = f"- / {load_seconds:.2f}"
        for label, arguments, statement in iter_benchmark_cases(data, directory, is_large=title == _LARGE_DATA_TITLE):
            _reset_job_state(label, installation, directory)
            measurement = installation.measure_command(*arguments, "--data", source)
            statement_timing = "-"
            if statement:
                _reset_job_state(label, installation, directory)
                statement_timing = f"{installation.measure_statement(statement, setup=load_statement):.2f}"
            cell = f"{measurement.seconds:.1f} / {statement_timing} / {measurement.peak_gigabytes:.1f}"
            rows_by_label.setdefault(label, {})[title] = cell
    table = pd.DataFrame(rows_by_label).T.rename_axis("job").reset_index()
    print_timings("Command seconds / Python call seconds / command's peak GB", table)


def benchmark_scaling(installation, directory):
    """Print the time and memory of `installation` on large inputs and long commands, with files in `directory`."""
    rows = []

    def add_measurement(label, *arguments):
        measurement = installation.measure_command(*arguments)
        rows.append((label, measurement.seconds, measurement.peak_gigabytes))

    add_measurement("--help", "--help")
    installation.delete_cache_entries("*")
    add_measurement("Build the atlas", "data", "describe")

    findings = generate_findings(row_count=800_000)
    for row_count in (50_000, 200_000, 800_000):
        findings.head(row_count).to_csv(directory / "rows.tsv", sep="\t", index=False)
        add_measurement(f"Read and resolve {row_count:,} findings", "data", "describe", directory / "rows.tsv")

    names = pd.Series(findings["microbe"].unique())
    labels_by_type = {
        "names": names,
        "lineages": "k__Bacteria|s__" + names.str.replace(" ", "_"),
        "misspelt names": names + "x",
    }
    for label_type, labels in labels_by_type.items():
        labels.to_csv(directory / "labels.txt", index=False, header=False)
        add_measurement(f"resolve {len(labels):,} distinct {label_type}", "resolve", directory / "labels.txt")

    add_measurement("evaluate --protocol cohort", "evaluate", "--protocol", "cohort")
    for protocol, source in (("cohort", "atlas"), ("loocv", "hmdad")):
        arguments = ["splits", directory / protocol, "--protocol", protocol, "--data", source]
        add_measurement(f"splits --protocol {protocol}, {source}", *arguments)
    add_measurement("reproduce", "reproduce", directory / "papers")
    print_timings("Other commands", pd.DataFrame(rows, columns=["job", "seconds", "peak GB"]))


def _load_reference_functions(path):
    """Return the dense scoring functions by model name: from the Python file `path`, or the defaults if it is None."""
    if path:
        return runpy.run_path(path)
    return {"prwhmda": dense.compute_prwhmda_scores, "wmghmda": dense.compute_wmghmda_scores}


def benchmark_loocv(large_stride, reference_path=None):
    """Print the time of LOOCV and of a dense refit per round, and the number of rounds in which their ranks are equal.

    Args:
        large_stride: A large LOOCV is refitted once per this many rounds, and its time is extrapolated.
        reference_path: A Python file that defines `prwhmda(A)` and `wmghmda(A)`, to time instead of the defaults.
    """
    reference_functions = _load_reference_functions(reference_path)
    rows = []
    for source in ("hmdad", "disbiome-benchmark"):
        data = ml.load(source)
        semantic_similarity = ml.similarity_matrix(data, "diseases", "semantic").to_numpy()
        functional_similarity = ml.similarity_matrix(data, "microbes", "functional").to_numpy()
        score_with_priors = partial(
            dense.compute_wmghmda_scores,
            semantic_similarity=semantic_similarity,
            functional_similarity=functional_similarity,
        )
        pairs = list(zip(*data.network.linked_pairs, strict=True))
        stride = large_stride if len(pairs) > _MAX_EXHAUSTIVE_ROUNDS else 1
        for label, model, parameters, compute_scores in (
            ("prwhmda", "prwhmda", {}, reference_functions["prwhmda"]),
            ("wmghmda, no priors", "wmghmda", {"alpha": 0, "beta": 0}, reference_functions["wmghmda"]),
            ("wmghmda", "wmghmda", {}, score_with_priors),
        ):
            start_time = time.perf_counter()
            evaluation = ml.evaluate(data, model, "loocv", parameters=parameters)
            seconds = time.perf_counter() - start_time

            start_time = time.perf_counter()
            dense_ranks = [oracles.compute_loocv_rank(compute_scores, data.matrix, pair) for pair in pairs[::stride]]
            dense_seconds = (time.perf_counter() - start_time) * len(pairs) / len(dense_ranks)

            ranks = evaluation.ranks.query("model == @model")["rank_global"].to_numpy()
            equal_count = (np.array(dense_ranks) == ranks[::stride]).sum()
            speedup = dense_seconds / seconds
            rows.append((source, label, seconds, dense_seconds, speedup, f"{equal_count} of {len(dense_ranks)}"))
    columns = ["data", "model", "seconds, with controls", "dense refit", "ratio", "equal ranks"]
    print_timings("LOOCV", pd.DataFrame(rows, columns=columns))


def main():
    """Run the sections that the command line names, with an empty cache."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["commands", "scaling", "loocv"])
    parser.add_argument("--every", type=int, default=10, help="refit densely on every Nth round of a large LOOCV")
    parser.add_argument("--dense", help="a Python file with other dense implementations, prwhmda(A) and wmghmda(A)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        installation = Installation(directory / "cache")
        os.environ["MICROBELINK_CACHE"] = str(installation.cache_directory)
        sections = {
            "commands": partial(benchmark_commands, installation, directory),
            "scaling": partial(benchmark_scaling, installation, directory),
            "loocv": partial(benchmark_loocv, options.every, options.dense),
        }
        for section in options.sections:
            sections[section]()


if __name__ == "__main__":
    main()

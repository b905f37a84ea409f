"""Time this version against a released one, in one run, and print the ratios of docs/speed.md.

Usage: python -m benchmarks.release RELEASE_PYTHON [queries|cohorts|results|large|loocv]...

RELEASE_PYTHON is the interpreter of a virtual environment in which the release is installed.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.processes import Installation
from benchmarks.reporting import print_table
from benchmarks.synthetic import generate_findings, write_cohort, write_result, write_species_result

_DISEASE = "Crohn's disease"
_QUERY_REPEAT_COUNT = 5
_COLD_REPEAT_COUNT = 3
_METRICS = {"seconds": "s", "cpu_seconds": "CPU s", "peak_gigabytes": "GB"}


def _format_comparison(release_value, current_value):
    return f"{release_value:.2f} / {current_value:.2f} / {current_value / release_value:.2f}"


def compare_command(label, installations, arguments, repeat_count=1, stale_pattern=None, current_arguments=()):
    """Return a table row with the median measurements of a command in the release and in this version.

    Args:
        label: The name of the job.
        installations: The release and this version. Their runs alternate, so that both meet the same machine load.
        arguments: The command-line arguments. "{cache}" is replaced by a directory of the installation's own.
        repeat_count: The number of runs of each version.
        stale_pattern: The glob pattern of the cache entries to delete before each run.
        current_arguments: Further arguments, which only this version receives.
    """
    measurements = {installation: [] for installation in installations}
    for _ in range(repeat_count):
        for installation, extra_arguments in zip(installations, ((), current_arguments), strict=True):
            if stale_pattern:
                installation.delete_cache_entries(stale_pattern)
            own_arguments = [str(argument).format(cache=installation.cache_directory) for argument in arguments]
            measurements[installation].append(installation.measure_command(*own_arguments, *extra_arguments))
    row = {"job": label}
    for metric, heading in _METRICS.items():
        medians = [statistics.median(getattr(run, metric) for run in runs) for runs in measurements.values()]
        row[heading] = _format_comparison(*medians)
    return row


def iter_query_rows(installations, directory):
    """Yield the rows of the first and repeated queries on the atlas of each of `installations`."""
    predict_arguments = ["predict", _DISEASE]
    yield compare_command("`predict`, empty cache", installations, predict_arguments, _COLD_REPEAT_COUNT, "*")
    yield compare_command("`predict`, first", installations, predict_arguments, _COLD_REPEAT_COUNT, "ensemble-*")
    for arguments in (predict_arguments, ["evidence", _DISEASE], ["explain", _DISEASE, "Blautia"]):
        yield compare_command(f"`{arguments[0]}`, repeat", installations, arguments, _QUERY_REPEAT_COUNT)
    microbe_arguments = ["predict", "--microbe", "Blautia"]
    yield compare_command("`predict --microbe`, repeat", installations, microbe_arguments, _QUERY_REPEAT_COUNT)
    yield compare_command("`explorer`", installations, ["explorer", directory / "explorer.html"])


def iter_cohort_rows(installations, directory):
    """Yield the rows of `match` by `installations`, on abundances of three sizes that are written to `directory`."""
    arguments = ["match", directory / "counts.tsv", "--metadata", directory / "samples.csv", "--group", "group"]
    for sample_count in (200, 2_000, 20_000):
        write_cohort(directory, sample_count)
        label = f"`match`, {sample_count:,} samples by 10,000 features"
        yield compare_command(label, installations, arguments, current_arguments=["--adjust", "age", "--adjust", "sex"])


def iter_result_rows(installations, directory):
    """Yield the rows of `match --disease` by `installations`, on results that are written to `directory`."""
    for row_kind, write_file in (("ASVs", write_result), ("species", write_species_result)):
        for row_count in (10_000, 100_000):
            arguments = ["match", write_file(directory, row_count), "--disease", _DISEASE, "--site", "gut"]
            yield compare_command(f"`match --disease`, a result of {row_count:,} {row_kind}", installations, arguments)


def iter_large_data_rows(installations, directory):
    """Yield the rows of the commands of `installations` on 200,000 findings, which are written to `directory`."""
    generate_findings().to_csv(directory / "large.tsv", sep="\t", index=False)
    data_arguments = ["--data", directory / "large.tsv"]
    arguments = ["explorer", directory / "explorer.html", *data_arguments]
    yield compare_command("`explorer`, 10 x atlas", installations, arguments)
    arguments = ["serve", "--port", 0, *data_arguments]
    yield compare_command("`serve` until it listens, 10 x atlas", installations, arguments)
    model_arguments = ["--scores", "{cache}/scores", "--model", "popularity", *data_arguments]
    arguments = ["splits", "{cache}/splits", *model_arguments]
    yield compare_command("`splits --scores`, 10 x atlas", installations, arguments)
    arguments = ["evaluate", "--splits", "{cache}/splits", *model_arguments]
    yield compare_command("`evaluate --scores`, 10 x atlas", installations, arguments)


def iter_loocv_rows(installations, directory):
    """Yield the rows of leave-one-out evaluation by `installations`. It needs no file in `directory`."""
    for source in ("hmdad", "disbiome-benchmark"):
        for model in ("prwhmda", "wmghmda"):
            arguments = ["evaluate", "--data", source, "--model", model, "--protocol", "loocv"]
            yield compare_command(f"Leave-one-out, {model}, {source}", installations, arguments)


SECTIONS = {
    "queries": iter_query_rows,
    "cohorts": iter_cohort_rows,
    "results": iter_result_rows,
    "large": iter_large_data_rows,
    "loocv": iter_loocv_rows,
}


def main():
    """Print a table for each section that the command line names, or for all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release_python")
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        installations = [Installation(directory / "release", options.release_python), Installation(directory / "main")]
        for installation in installations:
            installation.measure_command("predict", _DISEASE)  # This fills the cache.
        for section in options.sections:
            rows = list(SECTIONS[section](installations, directory))
            print_table(f"{section}: release / this version / ratio", rows)


if __name__ == "__main__":
    main()

"""Print the time and memory of every analysis of a user's study, by the command line and by Python, at several sizes.

Usage: python -m benchmarks.studies [results|cohorts]...
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import Installation
from benchmarks.reporting import print_table
from benchmarks.synthetic import write_cohort, write_result, write_species_result, write_taxon_sets
from microbelink.utils.limits import REPORT_ROW_LIMIT

_DISEASE = "Crohn's disease"
_RESULT_ROW_COUNTS = (10_000, 100_000)
_SAMPLE_COUNTS = (200, 2_000, 20_000)
_SET_COUNT = 1_000


def iter_match_cases(directory, arguments, python_arguments, has_report=True):
    """Yield the label, the command-line arguments and the Python statement of each analysis by `match`.

    `arguments` and `python_arguments` select the study. The sets and, if `has_report`, the report are in `directory`.
    """
    command = ["match", *arguments, "--disease", _DISEASE, "--site", "gut"]
    call = f"ml.match_details({python_arguments}, data=data, disease={_DISEASE!r}, site='gut'"
    sets_path = str(directory / "sets.gmt")
    yield "`match --disease`", command, f"{call}).summary"
    yield "`--show enrichment`", [*command, "--show", "enrichment"], f"{call}).enrichment"
    yield "`--taxon-sets`", [*command, "--taxon-sets", sets_path], f"{call}, taxon_sets={sets_path!r}).enrichment"
    if has_report:
        yield "`--report`", [*command, "--report", directory / "report.html"], None


def iter_result_inputs(directory):
    """Write each result to `directory` in turn, and yield its title and its cases, as `iter_match_cases` does."""
    for row_kind, write_file in (("ASVs", write_result), ("species", write_species_result)):
        for row_count in _RESULT_ROW_COUNTS:
            path = str(write_file(directory, row_count))
            validation_case = (
                "`validate`",
                ["validate", path, "--disease", _DISEASE],
                f"ml.validation_details({path!r}, {_DISEASE!r}, data)",
            )
            has_report = row_count <= REPORT_ROW_LIMIT.max_row_count
            match_cases = iter_match_cases(directory, [path], repr(path), has_report)
            yield f"{row_count:,} {row_kind}", [*match_cases, validation_case]


def iter_cohort_inputs(directory):
    """Write each cohort to `directory` in turn, and yield its title and its cases, as `iter_match_cases` does."""
    counts_path = str(directory / "counts.tsv")
    metadata_path = str(directory / "samples.csv")
    arguments = [counts_path, "--metadata", metadata_path, "--group", "group", "--adjust", "age", "--adjust", "sex"]
    python_arguments = f"{counts_path!r}, metadata={metadata_path!r}, group='group', adjust=['age', 'sex']"
    for sample_count in _SAMPLE_COUNTS:
        write_cohort(directory, sample_count)
        yield f"{sample_count:,} samples", iter_match_cases(directory, arguments, python_arguments)


def measure_case(installation, arguments, statement):
    """Return a table cell for the command with `arguments` and for any Python `statement`, run by `installation`."""
    measurement = installation.measure_command(*arguments)
    statement_timing = "-"
    if statement:
        statement_timing = f"{installation.measure_statement(statement, setup='data = ml.load()'):.1f}"
    return f"{measurement.seconds:.1f} / {statement_timing} / {measurement.peak_gigabytes:.1f}"


SECTIONS = {"results": iter_result_inputs, "cohorts": iter_cohort_inputs}


def main():
    """Print a table for each section that the command line names, or for all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        installation = Installation(directory / "cache")
        write_taxon_sets(directory / "sets.gmt", _SET_COUNT)
        # These fill the cache.
        installation.measure_command("data", "fetch")
        installation.measure_command("predict", _DISEASE)
        for section in options.sections:
            rows_by_label = {}
            for title, cases in SECTIONS[section](directory):
                for label, arguments, statement in cases:
                    row = rows_by_label.setdefault(label, {"job": label})
                    row[title] = measure_case(installation, arguments, statement)
            heading = f"{section}: command seconds / Python call seconds / command's peak GB"
            print_table(heading, list(rows_by_label.values()))


if __name__ == "__main__":
    main()

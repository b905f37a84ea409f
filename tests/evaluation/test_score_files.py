"""Writing splits to a directory, and evaluating the score files computed from them."""

import csv
import hashlib
import json
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from microbelink.evaluation.protocols import PROTOCOLS, ProtocolConfig
from microbelink.utils.limits import RowLimit
from tests.helpers import GUT_TAXA, make_cohort_dataset, make_findings, run_cli, run_cli_json


@pytest.fixture(scope="module")
def dataset_with_cohorts():
    rng = np.random.default_rng(0)
    taxa = [*GUT_TAXA, "Slackia", "Rothia", "Veillonella", "Prevotella"]
    rows = [
        (f"s{study_index}", disease, microbe, rng.uniform(0.3, 0.7))
        for study_index, disease in enumerate(["Obesity", "Asthma"] * 4)
        for microbe in taxa
    ]
    rows.append(("s0", "Acne", "Gemella", 0.7))
    recent_finding = pd.DataFrame({"disease": ["Gout"], "microbe": "Dorea", "site": "feces", "pmid": 5, "year": 2021})
    return ml.load([make_findings(), recent_finding, make_cohort_dataset(rows)])


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory, small_dataset):
    """A directory with 3-fold splits in `splits`, and WMGHMDA's scores for them in `external`."""
    directory = tmp_path_factory.mktemp("template")
    ml.write_splits(directory / "splits", small_dataset, "kfold", folds=3)
    ml.write_scores(directory / "external", directory / "splits", "wmghmda", small_dataset)
    return directory


@pytest.fixture
def working_directory(template_directory, tmp_path, monkeypatch):
    """The current directory, which is a copy of `template_directory`."""
    shutil.copytree(template_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def evaluate_score_files(data, **options):
    default_options = {"splits": "splits", "scores": "external", "jobs": 1}
    return ml.evaluate(data, "wmghmda", **(default_options | options))


def assert_same_ranks(evaluation, first_label, second_label):
    def select_ranks(label):
        return evaluation.ranks.query("model == @label").drop(columns="model").reset_index(drop=True)

    pd.testing.assert_frame_equal(select_ranks(first_label), select_ranks(second_label), check_exact=True)


def read_score_matrix(fold_number=1):
    return pd.read_table(f"external/fold-{fold_number}.tsv", index_col=0, dtype="str").astype(float)


def to_long_format(table):
    return table.rename_axis(columns="microbe").stack().rename("score").reset_index()


def replace_manifest_text(old_text, new_text):
    path = Path("splits/manifest.json")
    path.write_text(path.read_text().replace(old_text, new_text))


@pytest.mark.parametrize("model", ["ensemble", "wmghmda"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_score_files_reproduce_model_results_exactly(dataset_with_cohorts, tmp_path, protocol, model):
    splits_directory = tmp_path / "splits"
    score_directory = tmp_path / "external"
    ml.write_splits(splits_directory, dataset_with_cohorts, protocol, seed=3)
    ml.write_scores(score_directory, splits_directory, model, dataset_with_cohorts)
    result = ml.evaluate(dataset_with_cohorts, [], splits=splits_directory, scores=score_directory, leak_check=False)
    expected = ml.evaluate(dataset_with_cohorts, model, protocol, seed=3)
    pd.testing.assert_frame_equal(result.ranks.replace("external", model), expected.ranks, check_exact=True)
    pd.testing.assert_frame_equal(result.intervals.replace("external", model), expected.intervals, check_exact=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_rank_row_limit_is_compared_with_exact_row_count(dataset_with_cohorts, protocol):
    evaluate = partial(ml.evaluate, dataset_with_cohorts, "popularity", protocol, jobs=1)
    row_count = len(evaluate().ranks)
    with pytest.raises(ml.InputError, match=rf"a sheet \({row_count:,}\)"):
        evaluate(rank_row_limits=[RowLimit("a sheet", row_count - 1)])


@pytest.mark.parametrize("protocol", ["kfold", "study", "time"])
def test_split_files_suffice_to_reimplement_popularity(small_dataset, tmp_path, protocol):
    splits_directory = tmp_path / "splits"
    score_directory = tmp_path / "external"
    score_directory.mkdir()
    for fold_name in ml.write_splits(splits_directory, small_dataset, protocol)["name"]:
        training, queries, microbes = (
            pd.read_table(splits_directory / fold_name / f"{table_name}.tsv")
            for table_name in ("train", "queries", "microbes")
        )
        link_counts = training.groupby("microbe")["disease"].nunique().reindex(microbes["microbe"], fill_value=0)
        assert link_counts.tolist() == microbes["links"].tolist()
        assert microbes["taxid"].notna().all()
        scores = queries.merge(link_counts.rename("score").reset_index(), "cross")
        scores.to_csv(score_directory / f"{fold_name}.csv")
    result = ml.evaluate(small_dataset, [], splits=splits_directory, scores=score_directory, jobs=1)
    assert_same_ranks(result, "external", "popularity")


def test_split_files_are_independent_of_test_labels(tmp_path):
    def write_time_split(directory_name, records):
        ml.write_splits(tmp_path / directory_name, records, "time")
        return json.loads((tmp_path / directory_name / "manifest.json").read_text())

    original_records = make_findings()
    test_mask = original_records["year"] > 2018
    test_microbes_by_site = original_records.loc[test_mask, "microbe"].groupby(original_records["site"])
    permuted_records = original_records.copy()
    permuted_records.loc[test_mask, "microbe"] = test_microbes_by_site.transform(np.roll, 3)
    original_manifest = write_time_split("original", original_records)
    permuted_manifest = write_time_split("permuted", permuted_records)
    assert original_manifest["folds_written"] == permuted_manifest["folds_written"]
    assert original_manifest["data_sha256"] != permuted_manifest["data_sha256"]

    (fold_record,) = original_manifest["folds_written"]
    fold_directory = tmp_path / "original" / "fold-1"
    expected_hashes = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in fold_directory.iterdir()}
    assert fold_record["sha256"] == expected_hashes
    assert original_manifest["version"] == 1


def test_cohort_table_of_each_fold_excludes_held_out_study(dataset_with_cohorts, tmp_path):
    ml.write_splits(tmp_path / "splits", dataset_with_cohorts, "cohort")
    studies = [f"s{study_index}" for study_index in range(8)]
    excluded_studies_by_fold = [
        sorted(set(studies) - set(pd.read_table(path)["study"])) for path in tmp_path.glob("splits/*/cohorts.tsv")
    ]
    assert sorted(excluded_studies_by_fold) == [[study] for study in studies]


def write_r_table(table, path):
    """Write `table` to `path` as R's `write.table` does, with dots for the punctuation in column names."""
    renamed_table = table.rename(columns=lambda name: re.sub(r"\W", ".", name))
    renamed_table.to_csv(path, sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC)


WRITER_BY_LAYOUT = {
    "long.csv": lambda table, path: to_long_format(table).sample(frac=1, random_state=0).to_csv(path),
    "uppercase.tsv": lambda table, path: (
        to_long_format(table).rename(columns=str.upper).to_csv(path, sep="\t", index=False)
    ),
    "transposed.csv": lambda table, path: table.T.to_csv(path),
    "decimal_comma.csv": lambda table, path: table.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"),
    "utf16.txt": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16"),
    "compressed.tsv.gz": lambda table, path: table.iloc[::-1, ::-1].to_csv(path, sep="\t"),
    "title_row.csv": lambda table, path: path.write_text("My scores\n\n" + table.to_csv() + "\n\n"),
    "r.txt": write_r_table,
    "quoted.csv": lambda table, path: table.to_csv(path, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n"),
    "row_names.tsv": lambda table, path: table.to_csv(path, sep="\t", index_label=False),
    "numeric_metadata.tsv": lambda table, path: table.assign(n_cases=1).to_csv(path, sep="\t"),
    "comment_row.tsv": lambda table, path: pd.concat([table, table[:1].set_axis(["# mean"])]).to_csv(path, sep="\t"),
}


@pytest.mark.parametrize("layout", WRITER_BY_LAYOUT)
def test_all_layouts_give_identical_ranks(small_dataset, working_directory, layout):
    table = read_score_matrix()
    score_directory = working_directory / "external"
    (score_directory / "fold-1.tsv").unlink()
    _, _, extension = layout.partition(".")
    WRITER_BY_LAYOUT[layout](table, score_directory / f"Fold_01.{extension}")
    assert_same_ranks(evaluate_score_files(small_dataset, leak_check=False), "external", "wmghmda")


@pytest.mark.usefixtures("working_directory")
def test_numeric_matrix_is_read_without_a_string_per_cell(small_dataset, monkeypatch):
    monkeypatch.delattr("microbelink.evaluation.score_files.read_raw_table")
    assert_same_ranks(evaluate_score_files(small_dataset), "external", "wmghmda")


@pytest.mark.usefixtures("working_directory")
def test_training_links_need_no_finite_score(small_dataset):
    fold = ProtocolConfig("kfold", folds=3).build_splits(small_dataset)[0].build_fold(small_dataset)
    read_score_matrix().mask(fold.training.matrix > 0, -np.inf).to_csv("external/fold-1.tsv", sep="\t")
    assert_same_ranks(evaluate_score_files(small_dataset), "external", "wmghmda")


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(
    ("corrupt_table", "expected_message"),
    [
        (lambda table: table.drop(columns="Treponema"), r"missing a finite score for \d pairs, such as Treponema"),
        (lambda table: table.iloc[1:], r"missing a finite score .* for fold-1-\w{8}-1 \(Asthma\)"),
        (lambda table: table.assign(Veillonella=np.nan), "missing a finite score"),
        (lambda table: table.assign(Veillonella="high"), "non-numeric values: 'high'"),
        (lambda table: table.assign(Slackia=1), "not in its fold's microbes.tsv: 'Slackia'"),
        (lambda table: pd.concat([table, table[:1]]), "twice"),
        (lambda table: table.reset_index(drop=True), "contains no query ID"),
        (lambda table: to_long_format(table).rename(columns={"microbe": "taxon"}), "columns query, microbe and score"),
        (
            lambda table: to_long_format(table).set_axis(["Var1", "Var2", "Freq"], axis=1),
            "columns query, microbe and score",
        ),
        (lambda table: read_score_matrix(2), "contains the scores of fold-2, not of fold-1"),
    ],
)
def test_invalid_score_file_raises_input_error_with_file_name(small_dataset, corrupt_table, expected_message):
    corrupt_table(read_score_matrix()).to_csv("external/fold-1.tsv", sep="\t")
    with pytest.raises(ml.InputError, match=f"external/fold-1.tsv .*{expected_message}"):
        evaluate_score_files(small_dataset)


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(
    ("corrupt_directory", "expected_message"),
    [
        (lambda: Path("external/fold-2.tsv").unlink(), "no scores for fold-2"),
        (lambda: Path("external/fold-4.tsv").touch(), "fold-4.tsv, but these splits have 3 folds"),
        (lambda: Path("external/fold-2.csv").touch(), "more than one file"),
        (lambda: Path("splits/fold-2/train.tsv").write_text("other"), "train.tsv has changed"),
        (lambda: Path("splits/manifest.json").unlink(), "has no manifest.json"),
        (lambda: Path("splits/manifest.json").write_text("[]"), "not a manifest"),
        (lambda: replace_manifest_text('"version": 1', '"version": 2'), "Upgrade microbelink"),
        (lambda: replace_manifest_text('"seed": 0', '"seed": 1'), "do not reproduce the folds"),
    ],
)
def test_invalid_directory_raises_input_error(small_dataset, corrupt_directory, expected_message):
    corrupt_directory()
    with pytest.raises(ml.InputError, match=expected_message):
        evaluate_score_files(small_dataset)


def test_invalid_directions_raise_input_error_and_missing_directions_warn(dataset_with_cohorts, tmp_path, caplog):
    directories = {"splits": tmp_path / "splits", "scores": tmp_path / "external"}
    ml.write_splits(directories["splits"], dataset_with_cohorts, "cohort", folds=2)
    ml.write_scores(directories["scores"], directories["splits"], "ensemble", dataset_with_cohorts)
    path = directories["scores"] / "fold-1.tsv"
    table = pd.read_table(path)
    for invalid_directions in (0.5 + table["direction"] / 10, table["direction"].clip(lower=0)):
        table.assign(direction=invalid_directions).to_csv(path, sep="\t")
        with pytest.raises(ml.InputError, match="Write 1 for increased"):
            ml.evaluate(dataset_with_cohorts, [], **directories)

    table.rename(columns={"direction": "sign"}).to_csv(path, sep="\t")
    result = ml.evaluate(dataset_with_cohorts, [], **directories)
    assert result.summary["leak_check"][0] in ("partly checked", "not checked")
    assert "external has no 'direction' column" in caplog.text


@pytest.mark.usefixtures("working_directory")
def test_mismatched_or_missing_data_raises_input_error():
    with pytest.raises(ml.InputError, match="generated from different data"):
        evaluate_score_files(ml.load(make_findings()[1:]))
    with pytest.raises(ml.InputError, match="Give it again as `data`"):
        evaluate_score_files(None)


@pytest.mark.usefixtures("working_directory")
def test_mismatched_or_missing_splits_raise_input_error(small_dataset):
    with pytest.raises(ml.InputError, match="not generated with `protocol='loocv'`"):
        evaluate_score_files(small_dataset, protocol="loocv")
    with pytest.raises(ml.InputError, match="`scores` requires `splits`"):
        evaluate_score_files(small_dataset, splits=None)
    ml.write_splits("other_splits", small_dataset, "kfold", folds=3, seed=1)
    with pytest.raises(ml.InputError, match="computed from different splits"):
        evaluate_score_files(small_dataset, splits="other_splits")


def test_options_equal_to_manifest_are_accepted(small_dataset, tmp_path):
    ml.write_splits(tmp_path / "splits", small_dataset)
    ml.evaluate(small_dataset, [], "study", folds=5, splits=tmp_path / "splits")


@pytest.mark.usefixtures("working_directory")
def test_data_with_reordered_rows_matches_manifest():
    assert_same_ranks(evaluate_score_files(ml.load(make_findings()[::-1])), "external", "wmghmda")


def test_existing_files_are_not_overwritten(small_dataset, working_directory):
    original_contents = {path: path.read_bytes() for path in working_directory.rglob("*.*")}
    with pytest.raises(ml.InputError, match="already exists"):
        ml.write_splits("external", small_dataset)
    make_findings().to_csv("small.csv")
    for output_path in ("external/fold-2.tsv", "splits/manifest.json"):
        arguments = "--data", "small.csv", "--splits", "splits", "--scores", "external", "--ranks", output_path
        assert "overwrite" in run_cli("evaluate", "--model", "popularity", *arguments, expected_exit_code=2).stderr
    assert {path: path.read_bytes() for path in original_contents} == original_contents


def test_formula_like_name_is_escaped_and_round_trips(tmp_path):
    data = ml.load(make_findings().replace({"Akkermansia": "=1+1", "Rothia": 'the "odd", one'}))
    ml.write_splits(tmp_path / "splits", data, "kfold")
    ml.write_scores(tmp_path / "external", tmp_path / "splits", "prwhmda", data)
    assert "'=1+1" in pd.read_table(tmp_path / "splits/fold-1/microbes.tsv")["microbe"].tolist()
    result = ml.evaluate(data, "prwhmda", splits=tmp_path / "splits", scores=tmp_path / "external")
    assert_same_ranks(result, "external", "prwhmda")


@pytest.mark.usefixtures("hmdad")
def test_cli_loads_built_in_data_from_manifest(tmp_path):
    splits_directory = tmp_path / "splits"
    score_directory = tmp_path / "popularity"
    model_options = "--model", "katzhmda", "--scores", score_directory
    assert len(run_cli_json("splits", splits_directory, "--data", "hmdad", *model_options)) == 5
    summary = pd.DataFrame(run_cli_json("evaluate", "--splits", splits_directory, *model_options))
    aucs = summary.query("stratum == 'all'").set_index("model")["auc_global"]
    assert aucs["popularity'"] == aucs["katzhmda"] != aucs["popularity"]

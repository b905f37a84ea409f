"""Tests of `validate`, on the bundled cohorts."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import microbelink as ml
from benchmarks import validation as validation_benchmark
from benchmarks.sample_classifiers import rank_cohort
from microbelink.data.lookup import locate_disease
from microbelink.evidence_synthesis.cohorts import add_measured_nodes
from microbelink.models.ensemble.model import Ensemble
from microbelink.report.validation import format_validation
from microbelink.stats.separation import Separation
from microbelink.utils.logs import capture_warnings
from microbelink.validation.cohort_summaries import build_cohort_summaries
from microbelink.validation.ensemble_signature import compute_ensemble_weights
from microbelink.validation.pooling import pool_separations
from tests.doc_examples import EXAMPLES_DIRECTORY
from tests.helpers import GUT_TAXA, make_cohort_dataset, run_cli

DISEASE = "colorectal cancer"
WEIGHTS = {"Parvimonas": 3.0, "Fusobacterium": 1.0, "Porphyromonas": 0.5, "Roseburia": -0.5}
SIGNS = {microbe: np.sign(weight) for microbe, weight in WEIGHTS.items()}
WEIGHT_TABLE = pd.DataFrame({"microbe": list(WEIGHTS), "weight": list(WEIGHTS.values())})
DIRECTIONS = ["increased", "increased", "increased", "decreased"]
REQUIRED_COLUMNS = ["study", "n_cases", "n_controls", "taxa_measured", "auc", "auc_low", "auc_high"]


@pytest.fixture(scope="module")
def cohorts():
    return ml.load("cohorts")


@pytest.fixture(scope="module")
def result(cohorts):
    return ml.validation_details(WEIGHTS, DISEASE, cohorts)


@pytest.fixture(scope="module")
def source_tests(cohorts, result):
    """The tests of the disease's largest cohort."""
    name = result.cohorts.nlargest(1, "n_cases")["cohort"].item()
    contrast = cohorts.contrasts[cohorts.contrasts["name"] == name]
    return cohorts.observations.merge(contrast, on="contrast").query("taxon_match == 'same'")


def test_known_signature_separates_its_disease_better_than_random_ones_and_other_diseases(result):
    table = result.cohorts.dropna(subset="auc")
    pooled = result.pooled.set_index("signature").loc["given"]
    assert list(table.columns[: len(REQUIRED_COLUMNS)]) == REQUIRED_COLUMNS
    assert ((table["auc_low"] < table["auc"]) & (table["auc"] < table["auc_high"])).all()
    assert pooled["auc_low"] > 0.65
    assert pooled["p_random"] < 0.01
    assert table["random_auc"].mean() == pytest.approx(0.5, abs=0.05)
    assert result.diseases["auc"].median() < pooled["auc_low"]
    assert result.disease not in set(result.diseases["disease"])


@pytest.mark.parametrize("microbe", ["Blautia", "Parvimonas"])
def test_single_taxon_reproduces_its_measured_auc(cohorts, microbe):
    table = ml.validate_signature({microbe: "up"}, DISEASE, cohorts)
    measured = cohorts.observations.query("microbe == @microbe").merge(cohorts.contrasts, on="contrast")
    pairs = table.merge(measured, left_on="cohort", right_on="name")
    assert len(pairs) > 10
    assert (pairs["auc"] - pairs["effect"]).abs().mean() < 0.01


@pytest.mark.parametrize(
    ("signature", "options"),
    [
        (WEIGHT_TABLE, {}),
        (pd.Series(WEIGHTS) * 1e200, {}),
        (WEIGHT_TABLE.assign(weight=WEIGHT_TABLE["weight"].abs(), direction=DIRECTIONS), {}),
        (WEIGHT_TABLE.assign(weight=-WEIGHT_TABLE["weight"]), {"positive": "controls"}),
        (WEIGHT_TABLE.assign(weight=-WEIGHT_TABLE["weight"]), {"reverse": True}),
        (WEIGHT_TABLE.rename(columns={"weight": "lasso"}), {"columns": {"weight": "lasso"}, "positive": "cases"}),
    ],
)
def test_equivalent_weight_inputs_give_the_same_aucs(cohorts, result, signature, options):
    table = ml.validate_signature(signature, DISEASE, cohorts, **options)
    np.testing.assert_allclose(table["auc"], result.cohorts["auc"])


def test_series_indexed_by_taxid_gives_weights(cohorts):
    taxa = ml.validation_details(
        pd.Series({543311: 2.0, 841: -1.0}), DISEASE, cohorts, columns={"taxid": "microbe"}
    ).taxa
    assert taxa.set_index("microbe")["weight"].to_dict() == {"Parvimonas": 2.0, "Roseburia": -1.0}


def test_result_table_contributes_the_directions_of_its_significant_rows(cohorts, result):
    table = pd.DataFrame({"taxon": [*WEIGHTS, "Dorea"], "log2FC": [*WEIGHTS.values(), 9], "padj": [0.01] * 4 + [0.3]})
    details = ml.validation_details(table, DISEASE, cohorts, positive="cases")
    np.testing.assert_allclose(details.cohorts["auc"], ml.validate_signature(SIGNS, DISEASE, cohorts)["auc"])
    assert not np.allclose(details.cohorts["auc"], result.cohorts["auc"], equal_nan=True)
    assert details.taxa["outcome"].tolist() == ["used"] * 4 + ["not significant"]


@pytest.mark.parametrize(
    "signature",
    [
        WEIGHT_TABLE.rename(columns={"weight": "log2FC"}).assign(padj=0.01),
        WEIGHT_TABLE.assign(weight=[3, 2, 1, 1]),
    ],
)
def test_unstated_direction_raises_ambiguity_error(cohorts, signature):
    with pytest.raises(ml.AmbiguityError) as error:
        ml.validate_signature(signature, DISEASE, cohorts)
    assert error.value.parameter == "positive"


@pytest.mark.parametrize(
    ("signature", "disease", "options", "message"),
    [
        (list(WEIGHTS), DISEASE, {}, "has no directions"),
        (WEIGHT_TABLE.assign(q=0.5), DISEASE, {}, "the signature is empty"),
        ({"Lachnospiraceae": "down"}, DISEASE, {}, "Not a genus or species"),
        (WEIGHTS, "gout", {}, "no cohort of Gout"),
        (WEIGHTS, DISEASE, {"site": "skin"}, "Its sites: gut"),
        (WEIGHTS, DISEASE, {"specimen": "saliva"}, "Its specimens: stool"),
        (WEIGHTS, None, {}, "`disease` must be"),
        (WEIGHTS, DISEASE, {"exclude_study": "PMID:1"}, "Cannot exclude"),
    ],
)
def test_invalid_input_raises_input_error(cohorts, signature, disease, options, message):
    with pytest.raises(ml.InputError, match=message):
        ml.validate_signature(signature, disease, cohorts, **options)


def test_weight_that_opposes_its_direction_raises_input_error(cohorts):
    with pytest.raises(ml.InputError, match="'direction'"):
        ml.validate_signature(WEIGHT_TABLE.assign(direction=DIRECTIONS[::-1]), DISEASE, cohorts)


def test_data_without_cohorts_raises_input_error(starter):
    with pytest.raises(ml.InputError, match="no measured cohort"):
        ml.validate_signature(WEIGHTS, DISEASE, starter)


def test_text_names_every_cohort(result):
    unattributed_cohorts = result.cohorts.query("label == study")["cohort"]
    assert len(unattributed_cohorts)
    text = format_validation(result, "cohorts")
    assert all(cohort_name in text for cohort_name in unattributed_cohorts)


def test_every_input_row_has_an_outcome(cohorts):
    rows = [
        ("Parvimonas", "increased", "used"),
        ("Notataxon xyz", "increased", "not resolved"),
        ("Lachnospiraceae", "decreased", "not a genus or species"),
        ("Dorea", "", "no direction"),
        ("Blautia", "increased", "listed in both directions"),
        ("g__Blautia", "decreased", "listed in both directions"),
        ("Thermotoga maritima", "increased", "measured in no cohort"),
    ]
    table = pd.DataFrame(rows, columns=["microbe", "direction", "outcome"])
    with capture_warnings() as notes:
        taxa = ml.validation_details(table.drop(columns="outcome"), DISEASE, cohorts).taxa
    assert taxa["input"].tolist() == table["microbe"].tolist()
    assert taxa["outcome"].tolist() == table["outcome"].tolist()
    assert sum("Notataxon" in note for note in notes) == 1


def test_cohort_without_the_taxa_has_no_auc_and_is_not_pooled(cohorts):
    details = ml.validation_details({"Parvimonas micra": "up"}, DISEASE, cohorts)
    unmeasured_mask = details.cohorts["taxa_measured"] == 0
    assert unmeasured_mask.any()
    assert details.cohorts["auc"].isna().equals(unmeasured_mask)
    assert details.pooled["cohorts"].tolist() == [(~unmeasured_mask).sum()] * 2


def test_cohorts_of_one_project_pool_as_one(cohorts):
    summary = build_cohort_summaries(add_measured_nodes(cohorts))[0]
    separations = Separation(np.full(2, 0.8), np.full(2, 0.2))
    pooled = pool_separations([summary, summary], separations, "label")
    assert pooled["auc_low"].item() == pytest.approx(separations.compute_auc_columns()["auc_low"][0])
    assert pooled[["cohorts", "projects"]].to_numpy().tolist() == [[2, 1]]


@pytest.mark.parametrize("is_full_result", [True, False])
def test_source_cohort_is_recognized_and_excluded(cohorts, source_tests, is_full_result):
    table = source_tests.assign(direction=np.where(source_tests["effect"] > 0.5, "increased", "decreased"))
    signature = table[["microbe", "direction", "p_value"]]
    if not is_full_result:
        signature = signature.nsmallest(12, "p_value").drop(columns="p_value")
    study = source_tests["study"].iloc[0]
    with capture_warnings() as notes:
        validated = ml.validate_signature(signature, DISEASE, cohorts)
    assert study not in set(validated["study"])
    assert any(note.startswith("The signature seems to come from") for note in notes)


def test_exclude_study_and_specimen_select_cohorts(cohorts, result):
    study = result.cohorts["study"][0]
    assert study not in set(ml.validate_signature(WEIGHTS, DISEASE, cohorts, exclude_study=study)["study"])
    stool_table = ml.validate_signature(WEIGHTS, DISEASE, cohorts, specimen="feces")
    assert len(stool_table) == (result.cohorts["specimen"] == "stool").sum() < len(result.cohorts)


def test_ensemble_signature_does_not_depend_on_the_hidden_project(atlas):
    network, disease_index = locate_disease(add_measured_nodes(atlas), "Crohn's disease")
    summaries = validation_benchmark.index_summaries(network)
    table = ml.validate_signature(WEIGHTS, "Crohn's disease", atlas)
    hidden_names = table["cohort"][table["study"] == "PMID:24629344"]
    other_name = table["cohort"][table["study"] == "PMID:30531976"].iloc[0]
    queried_cohorts = [summaries[hidden_names.iloc[0]], summaries[other_name]]
    tables = network.tables
    observations = tables.observations
    hidden_mask = tables.studies.id[tables.contrasts.study[observations.contrast]] == "PMID:24629344"
    inverted_observations = replace(
        observations,
        effect=np.where(hidden_mask, 1 - observations.effect, observations.effect),
        sign=np.where(hidden_mask, -observations.sign, observations.sign),
    )
    inverted_network = replace(network, tables=replace(tables, observations=inverted_observations))
    effect_weights = Ensemble().fit_with_cache(add_measured_nodes(atlas)).weights.effect_weights

    weights, inverted_weights = (
        compute_ensemble_weights(data, disease_index, "gut", queried_cohorts, effect_weights)
        for data in (network, inverted_network)
    )

    np.testing.assert_allclose(inverted_weights[0], weights[0], atol=1e-12)
    assert np.abs(inverted_weights[1] - weights[1]).max() > 0.01


def test_user_cohorts_use_pooled_correlations_and_have_no_ensemble():
    rows = [(study, "Crohn's disease", taxon, 0.4) for study in ("a", "b") for taxon in GUT_TAXA[:2]]
    table = ml.validate_signature(dict.fromkeys(GUT_TAXA[:2], -1), "Crohn's disease", make_cohort_dataset(rows))
    assert set(table["correlations"]) == {"pooled"}
    assert table["ensemble_auc"].isna().all()
    assert table["auc"].between(0.6, 0.64).all()


def test_saved_contrast_is_a_signature_and_a_cohort(cohorts):
    options = {"metadata": EXAMPLES_DIRECTORY / "samples.tsv", "group": "diagnosis"}
    study = ml.match_details(EXAMPLES_DIRECTORY / "counts.tsv", cohorts, "Crohn's disease", "gut", **options)
    contrast = study.contrast("our cohort")
    hits = contrast[contrast["q_value"] <= 0.05]
    expected = ml.validate_signature(hits.set_index("microbe")["effect"] - 0.5, "Crohn's disease", cohorts)

    table = ml.validate_signature(contrast, "Crohn's disease", [cohorts, contrast], columns={"weight": "effect"})

    np.testing.assert_allclose(table["auc"], expected["auc"])
    other_table = ml.validate_signature({"Roseburia": -1, "Escherichia": 1}, "Crohn's disease", [cohorts, contrast])
    assert other_table.query("study == 'our cohort'")["correlations"].tolist() == ["pooled"]


def test_estimates_are_within_0_02_of_aucs_from_samples(cohorts, public_cohorts):
    sampled_cohorts = {cohort.entry.cohort: rank_cohort(cohort) for cohort in public_cohorts[::5]}
    data = cohorts.filter(contrasts=cohorts.contrasts["name"].isin(list(sampled_cohorts)))
    errors = validation_benchmark.measure_errors(data, sampled_cohorts)
    assert np.average(errors["own components"], weights=errors["estimates"]) < 0.02


def test_command_reads_stdin_and_writes_every_file_offline(result, tmp_path, monkeypatch):
    monkeypatch.setenv("MICROBELINK_MIRROR", str(tmp_path / "missing"))
    arguments = ["validate", "-", "--disease", DISEASE, "--data", "cohorts", "--format", "tsv"]
    arguments += ["--plot", tmp_path / "forest.svg", "--report", tmp_path / "report.html"]

    process = run_cli(*arguments, input=WEIGHT_TABLE.to_csv(index=False))

    np.testing.assert_allclose(pd.read_csv(io.StringIO(process.stdout), sep="\t")["auc"], result.cohorts["auc"])
    assert "an estimate from a cohort's summary statistics" in process.stderr
    assert "Random effects" in (tmp_path / "forest.svg").read_text("utf-8")
    assert "estimated AUC is" in (tmp_path / "report.html").read_text("utf-8")

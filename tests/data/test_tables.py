"""Tests of the study, contrast and observation tables, and of filtering a Dataset."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import microbelink as ml
from microbelink.data.signatures import build_signatures
from tests.helpers import make_findings


def make_table(rows, columns="disease microbe direction pmid"):
    return pd.DataFrame(rows, columns=columns.split())


def test_joined_tables_equal_records(small_dataset):
    joined = small_dataset.observations.merge(small_dataset.contrasts, on="contrast")
    joined = joined.merge(small_dataset.studies, on="study")
    columns = ["disease", "microbe", "direction", "site", "study", "pmid", "year"]
    pd.testing.assert_frame_equal(joined[columns], small_dataset.records[columns])
    assert set(small_dataset.contrasts["design"]) == {"case-control"}
    assert set(small_dataset.contrasts["specimen"]) == {"stool", "saliva"}


def test_group_columns_determine_design_and_direction(caplog):
    rows = [
        ("Gout", "Dorea", "up", "gout patients", "healthy controls"),
        ("Gout", "Rothia", "up", "healthy controls", "gout patients"),
        ("Gout", "Blautia", "up", "severe gout", "mild gout"),
        ("Gout", "Alistipes", "up", "group A", "group B"),
    ]
    table = make_table(rows, "disease microbe direction case_group control_group")
    data = ml.load(table)
    assert data.records[["microbe", "direction"]].to_numpy().tolist() == [
        ["Dorea", "increased"],
        ["Rothia", "decreased"],
    ]
    assert data.contrasts["design"].tolist() == ["case-control", "within-disease", "other"]
    assert "within-disease" in caplog.text
    assert "other or unclear" in caplog.text

    all_records = ml.load(table, design="all").records
    assert len(all_records) == 4
    assert len(ml.load(all_records.rename(columns=str.title)).contrasts) == 3
    assert ml.load(table, keep_names=True).records["direction"].isna().tolist() == [False, False, True, True]
    with pytest.raises(ml.InputError, match="`design`"):
        ml.fit(table[2:])


def test_numeric_group_columns_are_read_as_sample_sizes():
    data = ml.load(make_table([("Gout", "Dorea", 20, "n = 31")], "disease microbe cases controls"))
    assert data.contrasts[["design", "n_cases", "n_controls"]].to_numpy().tolist() == [["case-control", 20, 31]]


def test_rows_without_study_id_count_as_one_study():
    rows = [
        ("Gout", "Dorea", "up", None),
        ("Gout", "Dorea", "down", None),
        ("Gout", "Dorea", None, None),
        ("Gout", "Rothia", "up", None),
    ]
    data = ml.load(make_table(rows))
    assert ml.describe(data).set_index("item")["count"]["studies"] == 1
    assert ml.match(["Dorea"], data, "gout")["studies"][0] == 1
    assert len(data.studies) == 1
    assert len(build_signatures(data)) == 1
    assert data.records["study"].nunique() == 1


def test_studies_with_same_doi_are_merged_under_pmid():
    pmid_table = make_table([("Gout", "Dorea", 7, "10.1000/ABC")], "disease microbe pmid doi")
    doi_table = make_table(
        [("Gout", "Dorea", "https://doi.org/10.1000/abc"), ("Gout", "Dorea", "doi:10.1000/x")], "disease microbe study"
    )
    assert ml.load([pmid_table, doi_table]).studies["study"].tolist() == ["PMID:7", "doi:10.1000/x"]


@pytest.mark.parametrize(
    "label", ["s__Lachnospiraceae bacterium", "Lachnospiraceae_unclassified", "f__Lachnospiraceae;g__uncultured"]
)
def test_near_match_does_not_count_as_vote_for_family(label):
    rows = [("Gout", label, "up", 1), ("Gout", label, "up", 2), ("Gout", "Lachnospiraceae", "down", 3)]
    data = ml.load(make_table(rows))
    for source in (data, ml.load(data.records)):
        result = ml.match({"Lachnospiraceae": "down"}, source, "gout").iloc[0]
        assert result[["verdict", "studies", "agreeing", "opposing"]].tolist() == ["known", 1, 1, 0]
    assert ml.match(["Lachnospiraceae"], data.filter(studies="pmid < 3"), "gout")["verdict"][0] == "related"


def test_load_and_filter_preserve_similarity_overrides_and_sources(small_dataset):
    similarity = ml.similarity_matrix(small_dataset, "diseases", "semantic")
    data = ml.load(make_findings(), overrides={"my bug": "Dorea"}, disease_similarity=similarity)
    for derived_data in (ml.load(data), ml.load([data, "starter"]), data.filter(studies="year <= 2018")):
        assert derived_data.diseases.user_similarity is not None
        assert derived_data.name_resolver.resolve_taxon("my bug").name == "Dorea"
        assert all(source in derived_data.import_log.sources for source in data.import_log.sources)
    assert data.import_log.sources[0] in ml.load(data.records.query("year <= 2018")).import_log.sources
    assert len(data.import_log.sources) == 2


@given(st.integers(2014, 2020), st.sampled_from(["gut", "oral"]))
def test_filter_equals_loading_filtered_records_and_counts_excluded_rows(small_dataset, year, site):
    expected = small_dataset.records.query("year >= @year and site == @site")
    filtered_data = small_dataset.filter(studies=small_dataset.studies["year"] >= year, contrasts=f"site == '{site}'")
    pd.testing.assert_frame_equal(filtered_data.records, expected.reset_index(drop=True))
    assert (filtered_data.matrix == ml.load(expected).matrix).all()
    assert ml.describe(filtered_data).set_index("item")["count"]["rows read"] == len(small_dataset.records)


def test_select_findings_removes_all_observations_of_held_out_pair():
    rows = [("Gout", "Dorea", "case-control"), ("Gout", "Dorea", "intervention"), ("Gout", "Rothia", "case-control")]
    data = ml.load(make_table(rows, "disease microbe design"))
    train_mask = data.records["microbe"].to_numpy() != "Dorea"
    assert data.select_findings(train_mask).observations["microbe"].tolist() == ["Rothia"]

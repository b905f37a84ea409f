"""Traits and likely contaminants, against textbook facts, and their behavior without downloads."""

import json

import numpy as np
import pandas as pd
import pytest
import rdata

import microbelink as ml
from microbelink.datasets import contaminants, downloads, optional_files, traits
from microbelink.datasets.habitats import resolve_taxid
from microbelink.evidence_synthesis.contaminants import UNAVAILABLE_NOTE
from microbelink.matching.taxon_sets import build_trait_collection
from microbelink.ontology.taxonomy import load_bundled_taxonomy
from microbelink.prediction.selection import CandidateSelection
from microbelink.report.evidence_text import format_comparison_table, format_summary_table
from microbelink.report.explorer import build_explorer_payload
from microbelink.report.match_page import build_match_report
from microbelink.report.match_tables import build_match_sheets
from microbelink.report.match_text import format_match
from tests.helpers import run_cli

FILE_NAMES = {*contaminants.FILE_NAMES, *traits.FILE_NAMES}


@pytest.fixture(scope="module")
def taxon_set_files(find_external_file):
    for file_name in FILE_NAMES:
        find_external_file(file_name)
        downloads.fetch_file(file_name)


def get_set_names(taxon, site):
    lineages = np.array([load_bundled_taxonomy().get_ranked_lineage(resolve_taxid(taxon))])
    assert lineages.any()
    collection = build_trait_collection(lineages, site)
    return set(np.array(collection.set_names)[collection.sets.members.toarray()[0] > 0])


def make_established_data():
    rows = [
        (disease, microbe, "increased", site, pmid)
        for disease, pmids in (("asthma", (1, 2, 3)), ("obesity", (4, 5, 6)))
        for pmid in pmids
        for microbe, site in (("Ralstonia", "feces"), ("Escherichia", "feces"), ("Escherichia", "blood"))
    ]
    return ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "direction", "site", "pmid"]))


def test_supports_equal_formula():
    records = pd.DataFrame(
        [(1, 11, True, 3), (1, 11, False, 1), (1, 12, False, 1), (1, 0, True, 1), (0, 0, True, 1)],
        columns=["genus", "species", "has_trait", "record_count"],
    )
    genus_support = (3 / 4 + 0 + 1) / 3
    expected = {1: genus_support, 11: (3 + genus_support) / 5, 12: genus_support / 2}
    assert traits.compute_supports(records).to_dict() == pytest.approx(expected)


def test_blocklist_equals_rdata_reading(find_external_file):
    expected = rdata.read_rda(find_external_file("eisenhofer-blocklist.rda"))["bl"].tolist()
    assert contaminants.read_blocklist_names() == expected


@pytest.mark.usefixtures("taxon_set_files")
@pytest.mark.parametrize(
    ("taxon", "expected"),
    [
        ("Escherichia coli", {"oxygen-tolerant taxa"}),
        ("Bacteroides", {"anaerobes"}),
        ("Clostridioides difficile", {"anaerobes", "spore formers"}),
        ("Faecalibacterium prausnitzii", {"anaerobes", "butyrate producers"}),
        ("Parvimonas micra", {"anaerobes", "oral taxa"}),
        ("Streptococcus", {"oxygen-tolerant taxa", "oral taxa"}),
        ("Prevotella copri", {"anaerobes"}),
        ("Ralstonia pickettii", {"oxygen-tolerant taxa", "likely contaminants"}),
        ("Lachnospiraceae", set()),
    ],
)
def test_traits_match_textbook(taxon, expected):
    assert get_set_names(taxon, "gut") == expected


@pytest.mark.usefixtures("taxon_set_files")
@pytest.mark.parametrize(
    ("site", "residents", "expected_contaminants"),
    [
        ("gut", ["Escherichia", "Streptococcus", "Oxalobacter", "Granulicatella"], ["Bradyrhizobium", "Sphingomonas"]),
        ("skin", ["Cutibacterium", "Propionibacterium", "Staphylococcus", "Acinetobacter"], ["Ralstonia"]),
        ("vaginal", ["Lactobacillus", "Megasphaera", "Atopobium"], ["Sphingomonas"]),
        ("airway", ["Pseudomonas", "Haemophilus", "Burkholderia"], ["Methylobacterium"]),
        ("blood", ["Bacteroides", "Pseudomonas aeruginosa"], ["Staphylococcus", "Pseudomonas"]),
        (None, ["Prevotella"], ["Pelomonas"]),
    ],
)
def test_residents_are_not_contaminants(site, residents, expected_contaminants):
    taxa = [*residents, *expected_contaminants]
    assert [taxon for taxon in taxa if "likely contaminants" in get_set_names(taxon, site)] == expected_contaminants


@pytest.mark.usefixtures("taxon_set_files")
def test_contaminant_is_marked_in_every_graded_table():
    data = make_established_data()
    expected = {("Ralstonia", "gut"), ("Escherichia", "blood")}
    summary = ml.evidence("asthma", data)
    comparison = ml.compare("asthma", "obesity", data)
    for table, text in (
        (summary, format_summary_table(summary, [])),
        (comparison, format_comparison_table(comparison)),
    ):
        marked_rows = table[table["likely_contaminant"]]
        assert set(zip(marked_rows["microbe"], marked_rows["site"], strict=True)) == expected
        assert text.count("likely contaminant") == 2
        assert any(note.startswith("Likely contaminants: ") for note in table.attrs["notes"])

    match = ml.match_details(["Ralstonia", "Escherichia", "Afipia", "no such taxon"], data, "asthma", "gut")
    assert match.verdicts["likely_contaminant"].tolist() == [True, False, True, False]
    assert "likely contaminant" in format_match(match)
    assert build_match_report(match).sections[0].table["caveat"].count() == 2
    assert "likely reagent contaminant" in ml.fit(data).explain("asthma", "Ralstonia").summary_text


@pytest.mark.usefixtures("taxon_set_files")
def test_contaminant_is_marked_in_rankings():
    predictor = ml.fit(make_established_data(), "wmghmda")
    table = predictor.predict("asthma", "gut", include_known=True)
    assert table["microbe"][table["likely_contaminant"]].tolist() == ["Ralstonia"]
    assert any(note.startswith("Likely contaminants: Ralstonia.") for note in table.attrs["notes"])
    assert "likely reagent contaminant" in predictor.explain("asthma", "Afipia", "gut").summary_text
    assert "likely reagent contaminant" not in predictor.explain("asthma", "Escherichia", "gut").summary_text
    payload = build_explorer_payload(predictor, "gut", CandidateSelection(include_known=True))
    assert "likely contaminant" in json.dumps(payload["rankings"])
    assert "likely contaminant" in json.dumps(payload["tables"]["summary"])


@pytest.mark.usefixtures("taxon_set_files")
def test_contaminant_hit_is_named_without_disease():
    match = ml.match_details(["Ralstonia", "Escherichia"], make_established_data(), site="colon biopsy")
    assert any(note.startswith("Likely contaminants: Ralstonia.") for note in match.notes)


@pytest.fixture
def download_addresses(tmp_path, monkeypatch):
    """Use an empty cache and no mirror, and return the list of the addresses whose download fails."""
    monkeypatch.setenv("MICROBELINK_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MICROBELINK_MIRROR")
    addresses = []

    def record_download(address, *sizes):
        addresses.append(address)
        raise ml.InputError("offline")

    monkeypatch.setattr(downloads, "download_bytes", record_download)
    return addresses


def test_user_data_downloads_only_on_explicit_request(download_addresses):
    data = make_established_data()
    summary = ml.evidence("asthma", data)
    assert summary["likely_contaminant"].isna().all()
    assert summary.attrs["notes"].count(UNAVAILABLE_NOTE) == 1
    match = ml.match_details(["Ralstonia", "Escherichia"], data, "asthma", "gut")
    assert "enrichment" not in build_match_sheets(match)
    assert build_match_report(match).notes.count(UNAVAILABLE_NOTE) == 1
    assert download_addresses == []

    with pytest.raises(ml.InputError, match="Cannot fetch"):
        _ = match.enrichment


def test_failed_implicit_download_is_not_repeated(atlas, download_addresses, monkeypatch):
    for _ in range(2):
        assert ml.evidence("asthma", atlas)["likely_contaminant"].isna().all()
    assert len(download_addresses) == 1

    monkeypatch.setattr(optional_files, "_RETRY_INTERVAL_SECONDS", 0)
    ml.evidence("asthma", atlas)
    assert len(download_addresses) > 1


def test_fetch_accepts_mirror_without_taxon_sets(find_external_file, tmp_path, monkeypatch):
    for file_name in set(downloads.PINNED_FILES) - FILE_NAMES:
        (tmp_path / file_name).write_bytes(find_external_file(file_name).read_bytes())
    monkeypatch.setenv("MICROBELINK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MICROBELINK_MIRROR", str(tmp_path))
    assert f"Skipped {len(FILE_NAMES)} optional files" in run_cli("data", "fetch").stderr

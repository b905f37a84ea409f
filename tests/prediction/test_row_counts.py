"""Tests of the row count that a ranking is known to have before it is scored."""

import pytest

import microbelink as ml
from microbelink.prediction.selection import CandidateSelection
from microbelink.report import explorer, explorer_rankings
from microbelink.utils.limits import EXPLORER_ROW_LIMIT


@pytest.mark.parametrize("model", ["ensemble", "wmghmda"])
def test_row_count_equals_table_length(small_dataset, model):
    predictor = ml.fit(small_dataset, model)
    selections = [
        CandidateSelection(top=3),
        CandidateSelection(top=0),
        CandidateSelection(top=0, rank="all", include_known=True),
        CandidateSelection(top=0, rank="genus"),
    ]
    row_counts = set()
    for disease in (None, small_dataset.diseases.names[0]):
        for site in (None, "gut"):
            for selection in selections:
                row_count = predictor.count_ranked_microbes(disease, site, selection)
                assert row_count == len(predictor.run_query(disease, None, site, selection).table)
                row_counts.add(row_count)
    assert len(row_counts) > len(selections)


def test_row_count_excludes_known_pairs_without_lift(small_dataset):
    predictor = ml.fit(small_dataset, "ensemble", hold_out="pairs")
    selection = CandidateSelection(top=0, include_known=True, sort="lift")
    row_count = predictor.count_ranked_microbes(None, None, selection)
    assert 0 < row_count <= len(predictor.run_query(None, None, None, selection).table)


@pytest.mark.parametrize("oversized_table", ["links", "ranking"])
def test_oversized_explorer_is_refused_before_fitting_and_aggregation(small_dataset, monkeypatch, oversized_table):
    predictor = ml.fit(small_dataset, "ensemble")
    selection = CandidateSelection(top=1 if oversized_table == "links" else 0, rank="all", include_known=True)
    row_count = int(small_dataset.matrix.sum()) if oversized_table == "links" else small_dataset.matrix.size
    for module in (explorer, explorer_rankings):
        monkeypatch.setattr(module, "EXPLORER_ROW_LIMIT", EXPLORER_ROW_LIMIT._replace(max_row_count=row_count - 1))
    monkeypatch.delattr(explorer, "aggregate_evidence")
    monkeypatch.delattr(type(predictor), "get_scorer")
    with pytest.raises(ml.InputError, match=rf"Too many rows for an explorer \({row_count:,}\)"):
        explorer.build_explorer_payload(predictor, selection=selection)

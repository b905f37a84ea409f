"""Tests of the propagation between co-abundant taxa, and of the planned cohort's assay and specimen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import microbelink as ml
from microbelink.datasets.correlations import load_cohort_correlations
from microbelink.models.ensemble.coabundance import CoabundanceModel
from microbelink.stats.power import compute_information, compute_power, compute_sample_size


def test_propagation_matches_dense_formula():
    names = ["PRJDB8639_PD", "", "PRJNA601994_PD"]
    subject_counts = np.array([400, 50, 100])
    taxids = np.union1d(*(load_cohort_correlations()[name].taxids for name in names if name))
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2, len(taxids)))
    cohort_weights = rng.random((2, len(names)))

    totals = np.zeros(values.shape)
    weight_sums = np.zeros(values.shape)
    for cohort_index in (0, 2):
        cohort_taxids, loadings = load_cohort_correlations()[names[cohort_index]]
        columns = taxids.searchsorted(cohort_taxids)
        projection = loadings @ np.linalg.solve(loadings.T @ loadings + 6 * np.eye(loadings.shape[1]), loadings.T)
        np.fill_diagonal(projection, 0)
        weights = cohort_weights[:, [cohort_index]] * np.sqrt(subject_counts[cohort_index] / 100)
        totals[:, columns] += weights * (values[:, columns] @ projection)
        weight_sums[:, columns] += weights

    result = CoabundanceModel(names, subject_counts, taxids).propagate_values(values, cohort_weights)
    # The stored components are rounded, and so are not exactly orthogonal.
    np.testing.assert_allclose(result, totals / (weight_sums + 0.5), atol=0.01)
    assert np.abs(result).max() > 0.1


@given(st.floats(0.1, 1), st.floats(0, 0.1), st.sampled_from([0.05, 0.001]))
def test_sample_size_is_smallest_with_80_percent_power(effect, variance, alpha):
    sample_size = compute_sample_size(-effect, variance, alpha)
    if np.isnan(sample_size):
        assert compute_power(effect, 1e12, variance, alpha) <= 0.8
        return
    sizes = np.array([sample_size - 1, sample_size])
    smaller_power, power = compute_power(effect, compute_information(sizes, sizes), variance, alpha)
    assert smaller_power < 0.8 <= power + 1e-9


@pytest.fixture(scope="module")
def predictor():
    return ml.fit("cohorts")


@pytest.mark.parametrize("test_count", [1, 200])
def test_confirmation_at_samples_needed_is_80_percent(predictor, test_count):
    query = {"disease": "Crohn's disease", "top": None, "include_known": True, "tests": test_count}
    row = predictor.predict(**query).dropna(subset="samples_needed").iloc[0]
    table = predictor.predict(**query, samples=int(row["samples_needed"])).set_index("microbe")
    assert table.loc[row["microbe"], "confirmation"] == pytest.approx(0.8, abs=0.01)


def test_specimen_and_assay_change_predictions_without_affecting_default(predictor):
    def get_effects(**methods):
        return predictor.predict("Crohn's disease", top=None, include_known=True, **methods).set_index("microbe")[
            "effect"
        ]

    default_effects = get_effects()
    assert (get_effects(specimen="biopsy") - default_effects).abs().max() > 0.01
    assert (get_effects(assay="16S") - get_effects(assay="shotgun")).abs().max() > 0.01
    assert get_effects(specimen="feces").equals(default_effects)
    assert get_effects().equals(default_effects)


@pytest.mark.parametrize("options", [{"assay": "qPCR"}, {"specimen": "stoll"}, {"specimen": "saliva"}, {"tests": 0}])
def test_invalid_planned_cohort_raises_input_error(predictor, options):
    with pytest.raises(ml.InputError, match=next(iter(options))):
        predictor.predict("Crohn's disease", **options)


def test_planned_cohort_is_rejected_by_model_without_confirmation():
    with pytest.raises(ml.InputError, match="assay"):
        ml.fit("starter", "prwhmda").predict("asthma", assay="16S")

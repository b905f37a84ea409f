"""The tests of taxon sets, against a direct transcription and on simulated z scores."""

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import hypergeom

from microbelink.stats.enrichment import TaxonSets, compute_set_statistics, run_set_tests, stratify_taxa

TAXON_COUNT = 60
MEMBER_MASK = (np.arange(TAXON_COUNT) < 10)[:, None]
SINGLE_STRATUM = np.zeros(TAXON_COUNT, int)


def build_sets(member_mask, background_mask=None):
    if background_mask is None:
        background_mask = np.ones((len(member_mask), 1), bool)
    return TaxonSets(sparse.csc_array(member_mask, dtype=float), background_mask)


def compute_p_value(z, rng, strata=SINGLE_STRATUM):
    statistics = compute_set_statistics(z[0], z[1:], build_sets(MEMBER_MASK), strata, rng)
    return run_set_tests(statistics, np.sign(z[0] @ MEMBER_MASK)).p_values[0]


def test_p_values_equal_direct_count():
    rng = np.random.default_rng(0)
    statistics = rng.normal(1, 1, (2, 200, 30))
    statistics[:, 0] += 1
    signs = rng.choice([-1, 1], 30)

    result = run_set_tests(list(statistics), signs)

    expected = []
    for set_index, sign in enumerate(signs):
        p_values = []
        for column in statistics[:, :, set_index]:
            deviations = column - column.mean()
            extreme_count = sum(abs(deviation) >= sign * deviations[0] for deviation in deviations[1:])
            p_values.append((1 + extreme_count) / 200)
        expected.append(max(p_values))
    assert result.p_values == pytest.approx(expected)
    assert (result.adjusted_p_values >= result.p_values).all()


@pytest.mark.parametrize("background_count", [1, 4])
def test_statistics_equal_direct_means_at_any_block_size(monkeypatch, background_count):
    rng = np.random.default_rng(2)
    z = rng.standard_normal((50, TAXON_COUNT))
    background_mask = rng.random((TAXON_COUNT, background_count)) < 0.8
    member_mask = (rng.random((TAXON_COUNT, 4)) < 0.3) & background_mask
    other_mask = background_mask & ~member_mask
    arguments = (z[0], z[1:], build_sets(member_mask, background_mask), np.arange(TAXON_COUNT) % 2)
    means = np.column_stack([z[:, mask].mean(axis=1) for mask in member_mask.T])
    differences = means - np.column_stack([z[:, mask].mean(axis=1) for mask in other_mask.T])

    statistics = compute_set_statistics(*arguments, np.random.default_rng(0))
    monkeypatch.setattr("microbelink.stats.enrichment._MAX_BLOCK_CELLS", 100)
    block_statistics = compute_set_statistics(*arguments, np.random.default_rng(0))

    np.testing.assert_allclose(statistics[0], means / means.std(axis=0))
    np.testing.assert_allclose(statistics[1], differences / differences.std(axis=0))
    np.testing.assert_allclose(block_statistics, statistics)


def test_taxon_permutation_matches_hypergeometric_tail_within_background():
    z = np.zeros((20_000, TAXON_COUNT))
    z[0, [0, 1, 2, 3, 4, 20, 21, 22]] = 1
    z[0, 40:] = 5
    background_masks = np.column_stack([np.arange(TAXON_COUNT) < 40, np.ones(TAXON_COUNT, bool)])
    sets = build_sets(MEMBER_MASK.repeat(2, axis=1), background_masks)

    statistics = compute_set_statistics(z[0], z[1:], sets, SINGLE_STRATUM, np.random.default_rng(0))

    differences = statistics[2][:, 0]
    assert (differences >= differences[0] - 1e-9).mean() == pytest.approx(hypergeom.sf(4, 40, 8, 10), abs=0.004)


def test_correlated_members_keep_nominal_error_rate():
    rng = np.random.default_rng(1)
    p_values = []
    for _ in range(300):
        z = rng.standard_normal((200, TAXON_COUNT)) + rng.standard_normal((200, 1)) * MEMBER_MASK.T
        p_values.append(compute_p_value(z, rng))
    assert 0.02 < np.mean(np.array(p_values) <= 0.05) < 0.08


@pytest.mark.parametrize(
    ("member_shift", "other_shift", "is_significant"), [(2, 0, True), (-2, 0, True), (2, 2, False), (0, -2, False)]
)
def test_members_must_change_and_differ_from_other_taxa(member_shift, other_shift, is_significant):
    rng = np.random.default_rng(2)
    z = rng.standard_normal((1000, TAXON_COUNT))
    z[0] += np.where(MEMBER_MASK[:, 0], member_shift, other_shift)
    assert (compute_p_value(z, rng) <= 0.05) == is_significant


def test_strata_separate_ranks_and_keep_ties_together():
    ranks = np.array(["genus"] * 30 + ["species"] * 15 + ["family"] * 40)
    prevalences = np.concatenate([np.linspace(0, 1, 30), np.linspace(0, 1, 15), np.zeros(40)])
    strata = stratify_taxa(ranks, prevalences)
    _, first_indices, sizes = np.unique(strata, return_index=True, return_counts=True)
    assert dict(zip(first_indices, sizes, strict=True)) == {0: 10, 10: 10, 20: 10, 30: 15, 45: 40}


@pytest.mark.parametrize(("member_shift", "is_significant"), [(0, False), (-2, True)])
def test_set_must_differ_from_equally_common_taxa(member_shift, is_significant):
    rng = np.random.default_rng(3)
    z = rng.standard_normal((1000, TAXON_COUNT))
    common_mask = np.arange(TAXON_COUNT) < 24
    z[0, common_mask] -= 3
    z[0] += member_shift * MEMBER_MASK[:, 0]
    assert compute_p_value(z, rng) <= 0.05
    assert (compute_p_value(z, rng, common_mask.astype(int)) <= 0.05) == is_significant

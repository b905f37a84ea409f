"""Detection of replicates from their nearest neighbors."""

import numpy as np
import pytest

from microbelink.stats.clustering import has_replicate_neighbors

IS_CASE = np.arange(180) < 90


def test_triplicates_of_few_taxa_are_detected():
    rng = np.random.default_rng(0)
    profiles = rng.normal(size=(60, 15)).repeat(3, axis=0)
    assert has_replicate_neighbors(profiles + rng.normal(0, 0.3, profiles.shape), IS_CASE)


@pytest.mark.parametrize("is_type_aligned_with_group", [False, True])
def test_community_types_are_not_replicates(is_type_aligned_with_group):
    rng = np.random.default_rng(0)
    type_indices = rng.integers(0, 3, 180) + 3 * (IS_CASE & is_type_aligned_with_group)
    profiles = rng.normal(size=(6, 15))[type_indices]
    assert not has_replicate_neighbors(profiles + rng.normal(0, 0.3, profiles.shape), IS_CASE)

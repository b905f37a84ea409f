"""Tests of the similarity measures against reference implementations and external values."""

import itertools
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import microbelink as ml
from microbelink.similarity.functional import QUANTIZATION_STEP, compute_functional_index
from microbelink.similarity.profiles import compute_cosine_similarity, compute_gaussian_kernel
from microbelink.similarity.semantic import compute_semantic_similarity
from microbelink.similarity.string_db import read_string_database
from tests import oracles
from tests.helpers import make_random_matrix

SEEDS = st.integers(0, 10_000)


@given(SEEDS, st.sampled_from([6, 400]))
def test_profile_similarities_match_oracles(seed, column_count):
    profiles = make_random_matrix(seed, (70, column_count))
    row_indices = np.array([5, 2, 60])
    for compute_similarity, compute_expected_similarity in (
        (compute_gaussian_kernel, oracles.compute_gaussian_kernel),
        (compute_cosine_similarity, oracles.compute_cosine_similarity),
    ):
        expected_similarity = compute_expected_similarity(profiles)
        with patch("microbelink.similarity.profiles._BLOCK_CELL_COUNT", 1000):
            np.testing.assert_allclose(compute_similarity(profiles), expected_similarity, atol=1e-14)
        selected_rows = compute_similarity(sparse.csr_array(profiles), rows=row_indices)
        np.testing.assert_allclose(selected_rows, expected_similarity[row_indices], atol=1e-14)


@given(SEEDS)
def test_functional_index_matches_link_enumeration(seed):
    presence_mask = make_random_matrix(seed, (3, 9), 0.5) > 0
    family_links = np.argwhere(np.triu(make_random_matrix(seed + 1, (9, 9), 0.6), 1))
    similarity = compute_functional_index(presence_mask, family_links)
    for first_index, second_index in itertools.permutations(range(3), 2):
        # The sign is 1 for a family in the first genome only, -1 for one in the second only, and otherwise 0.
        family_signs = presence_mask[first_index].astype(int) - presence_mask[second_index]
        link_signs = family_signs[family_links]
        exclusive_link_signs = link_signs[(link_signs != 0).all(axis=1)]
        exclusive_count = len(exclusive_link_signs)
        between_count = (exclusive_link_signs[:, 0] != exclusive_link_signs[:, 1]).sum()
        expected_similarity = between_count / exclusive_count if exclusive_count else 0
        assert similarity[first_index, second_index] == pytest.approx(expected_similarity)


def test_semantic_similarity_treats_narrower_disease_as_child_of_descriptor():
    # Neoplasms is a root: the child has weights 1 and 0.5, and shares only the root.
    np.testing.assert_allclose(
        compute_semantic_similarity(["D009369", "D009369", ""], [False, True, False]),
        [[1, 0.6, 0], [0.6, 1, 0], [0, 0, 0]],
    )


def test_semantic_similarity_matches_external_values(find_external_file):
    mesh_ids = pd.read_csv(find_external_file("../checks/hmdad-mesh-map.csv")).set_index("Old disease")["Mesh ID"]
    expected_similarity = pd.read_csv(find_external_file("../checks/hmdad-semantic-similarity.csv"), index_col=0)
    similarity = compute_semantic_similarity(mesh_ids[expected_similarity.index])
    np.testing.assert_allclose(similarity, expected_similarity, rtol=0, atol=1e-12)


def test_functional_index_matches_kamneva_values(find_external_file):
    reference_path = find_external_file("../checks/kamneva-index.tsv")
    expected_similarity = pd.read_csv(reference_path, sep="\t", header=None, index_col=0).fillna(0)
    taxids, presence_mask, family_links = read_string_database(find_external_file("../string"))
    genome_indices = pd.Index(taxids).get_indexer(expected_similarity.index)
    similarity = compute_functional_index(presence_mask[genome_indices], family_links)
    np.testing.assert_allclose(similarity, expected_similarity, rtol=0, atol=1e-12)


def test_bundled_table_matches_table_rebuilt_from_string(find_external_file, hmdad):
    rebuilt_similarity = ml.similarity_matrix(hmdad, "microbes", "functional", string=find_external_file("../string"))
    has_neighbor_mask = (rebuilt_similarity > 0).sum() > 1
    assert has_neighbor_mask.sum() > 180
    bundled_similarity = ml.similarity_matrix(hmdad, "microbes", "functional")
    np.testing.assert_allclose(bundled_similarity, rebuilt_similarity, rtol=0, atol=QUANTIZATION_STEP / 2 + 1e-12)


def test_user_similarity_is_aligned_by_name_and_validated(small_dataset):
    disease_similarity = ml.similarity_matrix(small_dataset, "diseases", "semantic")
    microbe_similarity = ml.similarity_matrix(small_dataset, "microbes", "functional")
    default_scores = ml.fit(small_dataset, "wmghmda").scores()

    reordered_data = ml.load(
        small_dataset.records,
        disease_similarity=disease_similarity.iloc[::-1].rename(index=str.upper),
        microbe_similarity=microbe_similarity.iloc[::-1].rename(index=str.upper),
    )
    np.testing.assert_allclose(ml.fit(reordered_data, "wmghmda").scores(), default_scores, rtol=1e-8)

    constant_similarity_data = ml.load(small_dataset.records, disease_similarity=disease_similarity * 0 + 0.5)
    assert not np.allclose(ml.fit(constant_similarity_data, "wmghmda").scores(), default_scores)

    with pytest.raises(ml.InputError, match="from 0 to 1"):
        ml.load(small_dataset.records, disease_similarity=disease_similarity * 2)

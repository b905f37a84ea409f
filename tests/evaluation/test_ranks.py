"""Tests of the rank counts against a direct comparison of every pair of scores."""

import numpy as np
import pytest

from microbelink.evaluation.protocols import ProtocolConfig
from microbelink.evaluation.ranks import FoldRanker, build_rank_table
from microbelink.evaluation.runner import compute_model_ranks
from microbelink.models.published.prwhmda import PRWHMDA
from microbelink.models.published.wmghmda import WMGHMDA
from tests.helpers import make_dataset_from_matrix, make_random_matrix


def count_directly(scores, negative_mask, query_index, microbe_index):
    """Return the counts of higher, tied and all negatives: first in every query, and then in the target's own."""
    target_score = scores[query_index, microbe_index]
    masks = [negative_mask & (scores > target_score), negative_mask & (scores == target_score), negative_mask]
    return [mask.sum() for mask in masks] + [mask[query_index].sum() for mask in masks]


@pytest.mark.parametrize("protocol", ["loocv", "kfold", "new-disease", "new-microbe"])
@pytest.mark.parametrize("distinct_shape", [(7, 12), (7, 1), (1, 12), (1, 1)])
def test_rank_counts_equal_direct_counts(protocol, distinct_shape):
    links = make_random_matrix(1, (7, 12), 0.25)
    data = make_dataset_from_matrix(links)
    scores = np.broadcast_to(np.random.default_rng(0).integers(-2, 3, distinct_shape).astype(float), data.shape)
    for split in ProtocolConfig(protocol).build_splits(data):
        fold = split.build_fold(data)
        training_links = fold.training.matrix
        warm_mask = np.outer(training_links.any(axis=1), training_links.any(axis=0))
        expected_counts = [
            count_directly(scores, links == 0, *target)
            + count_directly(scores, (links == 0) & warm_mask & warm_mask[target], *target)
            for target in zip(*fold.target_indices, strict=True)
        ]
        table = build_rank_table(FoldRanker(fold)(scores))
        assert table.loc[:, "above_global":].to_numpy().tolist() == expected_counts


@pytest.mark.parametrize("model", [PRWHMDA(), WMGHMDA()])
def test_loocv_result_of_a_fold_is_independent_of_other_folds(small_dataset, model):
    splits = ProtocolConfig("loocv").build_splits(small_dataset)[:10]
    ranks = compute_model_ranks(small_dataset, model, splits)
    for split_index, split in enumerate(splits):
        fold = split.build_fold(small_dataset)
        assert ranks["score"][split_index] == model.score(fold.training)[fold.target_indices]
        single_fold_ranks = compute_model_ranks(small_dataset, model, [split])
        assert single_fold_ranks.iloc[0].drop("site").equals(ranks.iloc[split_index].drop("site"))

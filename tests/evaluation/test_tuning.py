"""The particle swarm and `tune`."""

import numpy as np
import pytest

import microbelink as ml
from microbelink.evaluation.particle_swarm import minimize_with_swarm
from microbelink.evaluation.protocols import ProtocolConfig


def test_swarm_converges_to_minimum():
    minimum = [0.2, 0.7]

    def compute_costs(positions):
        return ((positions - minimum) ** 2).sum(axis=1)

    result = minimize_with_swarm(
        compute_costs, dimension_count=2, particle_count=10, generation_count=40, mutation_probability=0.1, seed=0
    )
    assert result.best_position == pytest.approx(minimum, abs=0.02)
    assert result.best_costs == sorted(result.best_costs, reverse=True)


def test_search_excludes_outer_test_pairs(small_dataset):
    training_mask = np.zeros(small_dataset.shape, bool)

    class RecordingModel(ml.Model):
        weight: float = ml.parameter(0.1)

        def score(self, data):
            training_mask[data.network.linked_pairs] = True
            return np.broadcast_to((self.weight - 0.5) * data.network.degrees[1], data.shape)

    result = ml.tune(small_dataset, RecordingModel, "auc_disease", "kfold", particles=4, generations=3, jobs=1)
    held_out_cells = ProtocolConfig("kfold").build_splits(small_dataset)[0].held_out_cells
    assert not training_mask.ravel()[held_out_cells].any()
    assert training_mask.sum() + len(held_out_cells) == small_dataset.matrix.sum()
    assert result.summary["n"].tolist() == [len(held_out_cells)] * 2


def test_tuning_is_deterministic_and_preserves_fixed_parameters(small_dataset):
    serial_result, parallel_result = (
        ml.tune(small_dataset, "prwhmda", "mrr", parameters={"xi": 0.3}, generations=2, seed=3, jobs=job_count)
        for job_count in (1, 2)
    )
    assert serial_result.parameters == parallel_result.parameters
    assert serial_result.parameters["xi"] == 0.3
    assert serial_result.trace.equals(parallel_result.trace)


class UppercaseParameterModel(ml.Model):
    K: float = ml.parameter(0.5)
    Power: float = ml.parameter(1.0, low=0.5, high=3)

    def score(self, data):
        return (data.matrix @ data.matrix.T + self.K) ** self.Power @ data.matrix


def test_uppercase_parameters_can_be_fixed_and_searched(small_dataset):
    fixed_result = ml.tune(small_dataset, UppercaseParameterModel, parameters={"K": 0.1}, generations=2, jobs=1)
    search_result = ml.tune(small_dataset, UppercaseParameterModel, search=["power"], generations=2, jobs=1)
    assert fixed_result.parameters["K"] == 0.1
    assert search_result.parameters["K"] == 0.5

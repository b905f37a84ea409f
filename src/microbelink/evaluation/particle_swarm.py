"""Particle swarm optimization with mutation, as in the PRWHMDA paper."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LEARNING_RATE = 1.49445
INERTIA = 0.729
"""The paper gives no inertia. This value is the one conventionally used with its learning rates."""
_BOUNDARY_MARGIN = 1e-6
_MAX_INITIAL_VELOCITY = 0.1


class SwarmResult(NamedTuple):
    """The best position that a swarm visited, and the history of its cost."""

    best_position: np.ndarray
    best_costs: list[float]
    """The lowest cost so far, after each generation."""


def minimize_with_swarm(
    compute_costs: Callable[[np.ndarray], np.ndarray],
    dimension_count: int,
    particle_count: int,
    generation_count: int,
    mutation_probability: float,
    seed: int,
    initial_position: np.ndarray | None = None,
) -> SwarmResult:
    """Minimize a cost function over the unit cube.

    Args:
        compute_costs: Returns the cost of each row of a matrix of positions.
        dimension_count: The number of coordinates of a position.
        particle_count: The size of the swarm.
        generation_count: The number of iterations.
        mutation_probability: The probability that a particle is reset to a random position in a generation.
        seed: The seed of the random number generator.
        initial_position: The initial position of the first particle. It is random by default.

    Returns:
        The best position, and the lowest cost after each generation.
    """
    rng = np.random.default_rng(seed)
    shape = (particle_count, dimension_count)
    positions = rng.random(shape)
    velocities = rng.uniform(-_MAX_INITIAL_VELOCITY, _MAX_INITIAL_VELOCITY, shape)
    if initial_position is not None:
        positions[0] = initial_position
    personal_best_positions = positions.copy()
    personal_best_costs = np.full(particle_count, np.inf)
    best_costs = []
    for _ in range(generation_count):
        positions = np.clip(positions, _BOUNDARY_MARGIN, 1 - _BOUNDARY_MARGIN)
        costs = compute_costs(positions)
        improved_mask = costs < personal_best_costs
        personal_best_positions[improved_mask] = positions[improved_mask]
        personal_best_costs[improved_mask] = costs[improved_mask]
        best_costs.append(float(personal_best_costs.min()))

        global_best_position = personal_best_positions[personal_best_costs.argmin()]
        cognitive_term = rng.random(shape) * (personal_best_positions - positions)
        social_term = rng.random(shape) * (global_best_position - positions)
        velocities = INERTIA * velocities + LEARNING_RATE * (cognitive_term + social_term)
        mutation_mask = rng.random((particle_count, 1)) < mutation_probability
        positions = np.where(mutation_mask, rng.random(shape), positions + velocities)
    return SwarmResult(personal_best_positions[personal_best_costs.argmin()], best_costs)

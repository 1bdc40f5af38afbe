"""Particle swarm optimisation: plain, and switching delayed (after Zeng et al. 2016)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from pulmo.swarm.search import Objective, SearchResult, Seed, check_box, check_counts, evaluate, make_rng

# A state's pulls toward the particle's own best and the swarm's best, then whether each of those is delayed.
STATES = (
    (2.0, 2.0, False, False),  # convergence
    (2.1, 1.9, True, False),  # exploitation
    (2.2, 1.8, False, True),  # exploration
    (1.8, 2.2, True, True),  # jumping out
)
STAY_PROBABILITY = 0.9
TOP_SPEED = 0.2  # of the range, in one iteration


def particle_search(
    objective: Objective,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    n_particles: int = 30,
    n_iterations: int = 500,
    switching: bool = True,
    random_state: Seed = None,
) -> SearchResult:
    """Minimise `objective` between `lower` and `upper`.

    With `switching`, the swarm's spread sets its inertia and state, and the state decides whether particles follow
    today's bests or those of an earlier iteration. Without, inertia falls from 0.9 to 0.4 and nothing is delayed.
    """
    check_counts(n_particles=n_particles, n_iterations=n_iterations)
    low, high = check_box(lower, upper)
    rng = make_rng(random_state)
    strata = rng.random((n_particles, len(low))).argsort(axis=0)  # a Latin hypercube leaves no range unvisited
    positions = low + (high - low) * (strata + rng.random(strata.shape)) / n_particles
    velocities, top_speed = np.zeros_like(positions), TOP_SPEED * (high - low)
    values = evaluate(objective, positions)
    own_bests, swarm_bests, history = [positions], [positions[values.argmin()]], [values.min()]

    for iteration in range(n_iterations):
        if switching:
            factor = _evolutionary_factor(positions, int(values.argmin()))
            inertia, state = 0.4 + 0.5 * factor, _next_state(factor, rng)
        else:
            inertia, state = 0.9 - 0.5 * iteration / n_iterations, 0
        own_pull, swarm_pull, *delayed = STATES[state]
        own_delay, swarm_delay = (iteration * rng.random(2) * delayed).astype(int)
        velocities = (
            inertia * velocities
            + own_pull * rng.random(positions.shape) * (own_bests[-1 - own_delay] - positions)
            + swarm_pull * rng.random(positions.shape) * (swarm_bests[-1 - swarm_delay] - positions)
        ).clip(-top_speed, top_speed)
        positions = (positions + velocities).clip(low, high)

        moved_values = evaluate(objective, positions, values)
        own_bests.append(np.where((moved_values < values)[:, None], positions, own_bests[-1]))
        values = np.minimum(values, moved_values)
        swarm_bests.append(own_bests[-1][values.argmin()])
        history.append(values.min())
    return SearchResult(swarm_bests[-1], np.array(history))


def _evolutionary_factor(positions: np.ndarray, best: int) -> float:
    """0 when the best particle is the most central one, 1 when it is the most outlying."""
    remoteness = cdist(positions, positions).mean(axis=1)
    spread = np.ptp(remoteness)
    return float((remoteness[best] - remoteness.min()) / spread) if spread else 0.0


def _next_state(factor: float, rng: np.random.Generator) -> int:
    state = min(int(factor * len(STATES)), len(STATES) - 1)
    if rng.random() < STAY_PROBABILITY:
        return state
    return int(rng.choice([neighbour for neighbour in (state - 1, state + 1) if 0 <= neighbour < len(STATES)]))

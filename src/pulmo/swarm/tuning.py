"""The search for an RBF SVM's log2 C and log2 gamma."""

import numpy as np
from scipy.spatial.distance import cdist

from pulmo.swarm.particles import particle_search
from pulmo.swarm.scoring import Race
from pulmo.swarm.search import SearchResult

LOWEST, HIGHEST = np.array([-5.0, -15.0]), np.array([15.0, 3.0])
LATTICE = np.array([2.0, 1.0])  # the error changes more slowly with C than with gamma
N_ELITES, REFINING_SPREAD = 5, 0.6


def tune(race: Race, n_particles: int, n_iterations: int, switching: bool, rng: np.random.Generator) -> SearchResult:
    """Search a lattice, where a setting that is visited again costs no fit.

    Some of the fits that this saves then try settings between the lattice points, around the best ones.
    """
    errors: dict[tuple[float, ...], float] = {}

    def score(settings: np.ndarray, to_beat: np.ndarray) -> np.ndarray:
        values = (1 - race.scores(settings, 1 - to_beat)).round(12)
        errors.update((tuple(row), value) for row, value in zip(settings, values, strict=True) if value < np.inf)
        return values

    swarm = particle_search(
        lambda positions, to_beat: score(LOWEST + LATTICE * np.rint((positions - LOWEST) / LATTICE), to_beat),
        LOWEST,
        HIGHEST,
        n_particles=n_particles,
        n_iterations=n_iterations,
        switching=switching,
        random_state=rng,
    )
    unspent_rounds = n_iterations + 1 - int(np.ceil(len(race.cards) / n_particles))
    for _ in range(min(unspent_rounds, n_iterations // 3)):
        elites = sorted(errors, key=errors.__getitem__)[:N_ELITES]
        nearby = rng.normal(rng.choice(elites, n_particles), REFINING_SPREAD).clip(LOWEST, HIGHEST)
        score(nearby, np.full(n_particles, errors[elites[-1]]))

    least = min(errors.values())
    tied = np.array([setting for setting, error in errors.items() if error == least])
    central = tied[cdist(tied, tied).sum(axis=1).argmin()]  # of equally good settings, the most central is safest
    return SearchResult(central, np.append(swarm.history[:-1], least))

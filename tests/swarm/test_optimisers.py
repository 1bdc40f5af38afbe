"""The optimisers find minima, keep to their box and their budget, and repeat for a seed."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.swarm.functions import final_value
from pulmo.swarm import particle_search, whale_search, whale_subset_search
from pulmo.swarm.particles import _evolutionary_factor, _next_state

SEARCHES = {
    **{variant: partial(whale_search, variant=variant, n_whales=12) for variant in ("original", "aimdp", "signed")},
    "switching": partial(particle_search, n_particles=12),
    "plain": partial(particle_search, n_particles=12, switching=False),
}
every_search = pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
every_variant = pytest.mark.parametrize("variant", ["original", "aimdp", "crossover"])


def bowl(positions, _=None):
    return ((positions - [1.5, -2]) ** 2).sum(axis=-1)


@every_search
def test_finds_a_minimum_off_the_origin(search):
    result = search(bowl, [-5, -5], [5, 5], n_iterations=150, random_state=0)
    assert result.position == pytest.approx([1.5, -2], abs=0.05)


@every_search
@settings(max_examples=10, deadline=None, derandomize=True)
@given(low=st.floats(-100, 100), width=st.floats(0, 50), seed=st.integers(0, 1000))
def test_history_is_the_best_seen_inside_the_box(search, low, width, seed):
    seen = []
    result = search(lambda x, _: seen.append(x) or bowl(x), [low, low], low + width, n_iterations=6, random_state=seed)
    assert np.shape(seen) == (7, 12, 2)
    assert low <= np.min(seen) <= np.max(seen) <= low + width
    assert result.history.tolist() == np.minimum.accumulate(bowl(np.array(seen)).min(axis=1)).tolist()
    assert result.value == bowl(result.position)


@every_search
def test_a_seed_fixes_the_run_even_if_the_objective_gives_up_on_losers(search):
    def lazy(positions, to_beat):
        return np.where(bowl(positions) < to_beat, bowl(positions), np.inf)

    run = partial(search, lower=[-5, -5], upper=[5, 5], n_iterations=20)
    assert np.array_equal(run(bowl, random_state=1).history, run(lazy, random_state=1).history)
    assert not np.array_equal(run(bowl, random_state=1).history, run(bowl, random_state=2).history)


@every_search
def test_nan_never_wins(search):
    result = search(lambda x, _: np.where(x[:, 0] > 0, np.nan, bowl(x)), [-5, -5], 5, n_iterations=20, random_state=0)
    assert result.position[0] <= 0
    assert np.isfinite(result.value)


@pytest.mark.parametrize(
    ("name", "published"), [("F1", 1.41e-30), ("F3", 5.39e-07), ("F5", 27.87 + 0.76), ("F9", 0), ("F12", 0.34 + 0.21)]
)
def test_default_whale_is_no_worse_than_published(name, published):
    assert np.median([final_value(whale_search, name, seed) for seed in range(3)]) <= published


def test_spread_sets_the_state_and_it_mostly_stays():
    positions = np.array([[0.0], [1], [2], [10]])
    assert [_evolutionary_factor(positions, best) for best in (1, 3)] == [0, 1]
    assert _evolutionary_factor(np.zeros((3, 2)), 0) == 0
    rng = np.random.default_rng(0)
    for factor, shares in (0.1, [0.9, 0.1, 0, 0]), (0.6, [0, 0.05, 0.9, 0.05]), (1, [0, 0, 0.1, 0.9]):
        states = [_next_state(factor, rng) for _ in range(2000)]
        assert np.bincount(states, minlength=4) / 2000 == pytest.approx(shares, abs=0.02)


@every_variant
def test_subset_result_is_consistent(variant):
    wanted = np.arange(12) < 4
    result = whale_subset_search(lambda masks, _: (masks != wanted).sum(axis=1), 12, variant=variant, random_state=0)
    assert result.value == (result.position != wanted).sum() <= 3
    assert (np.diff(result.history) <= 0).all()
    assert 1 >= result.frequencies[wanted].mean() > result.frequencies[~wanted].mean() >= 0


@pytest.mark.parametrize("seed", range(3))
def test_crossover_recovers_a_subset(seed):
    wanted = np.random.default_rng(seed).random(25) < 0.3
    result = whale_subset_search(lambda masks, _: (masks != wanted).sum(axis=1), 25, random_state=seed)
    assert np.array_equal(result.position, wanted)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: whale_search(bowl, [1, 1], [0, 2]), "low to high"),
        (lambda: particle_search(bowl, [0, 0], [1, np.inf]), "finite range"),
        (lambda: whale_search(bowl, [0, 0], 1, variant="orca"), "variant must be one of"),
        (lambda: particle_search(bowl, [0, 0], 1, n_particles=0), "n_particles"),
        (lambda: whale_search(lambda x, _: x.sum(), [0, 0], 1), "one value for each"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

"""Whale optimisation (Mirjalili and Lewis 2016), over a box and over subsets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from pulmo.swarm.search import Objective, SearchResult, Seed, check_box, check_counts, evaluate, make_rng

Variant = Literal["original", "aimdp", "signed"]
SubsetVariant = Literal["original", "aimdp", "crossover"]

FIRST_SWAPS, LAST_SWAPS = 3, 1  # items that a mutation exchanges, at the start of a run and at its end


@dataclass(frozen=True)
class SubsetResult(SearchResult):
    """`position` is a boolean mask; `frequencies` is the share of all whales and iterations that held each item."""

    frequencies: np.ndarray


def whale_search(
    objective: Objective,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    n_whales: int = 30,
    n_iterations: int = 500,
    variant: Variant = "signed",
    random_state: Seed = None,
) -> SearchResult:
    """Minimise `objective` between `lower` and `upper`.

    In the "original" variant a coin decides whether a whale spirals, and every move is taken. In "aimdp" the whales
    nearer to the leader than average spiral, and a move is kept only if it improves its whale. "signed" is "aimdp"
    with two changes that free a whale from moving the same way in every dimension: the gap to its prey keeps its sign,
    and each dimension takes its own turn of the spiral.
    """
    check_counts(n_whales=n_whales, n_iterations=n_iterations)
    _check_variant(variant, Variant)
    low, high = check_box(lower, upper)
    rng = make_rng(random_state)
    whales = rng.uniform(low, high, (n_whales, len(low)))
    move = partial(_move_in_box, rng=rng, low=low, high=high, variant=variant)
    result = _search(objective, whales, move, n_iterations, variant)
    return SearchResult(result.position, result.history)


def whale_subset_search(
    objective: Objective,
    n_items: int,
    *,
    n_whales: int = 20,
    n_iterations: int = 50,
    variant: SubsetVariant = "crossover",
    random_state: Seed = None,
) -> SubsetResult:
    """Minimise `objective` over boolean masks of `n_items`. One whale starts with every item.

    "original" and "aimdp" swim in the unit box and select above 0.5. "crossover" replaces encircling with mutation and
    crossover, after Mafarja and Mirjalili's WOA-CM, and keeps a move only if it improves its whale.
    """
    check_counts(n_items=n_items, n_whales=n_whales, n_iterations=n_iterations)
    _check_variant(variant, SubsetVariant)
    rng = make_rng(random_state)
    whales: np.ndarray = rng.random((n_whales, n_items))
    whales[0] = 1
    if variant == "crossover":
        whales, move = whales > 0.5, partial(_move_masks, rng=rng)
    else:
        move = partial(_move_in_box, rng=rng, low=0.0, high=1.0, variant=variant)
    result = _search(lambda whales, to_beat: objective(whales > 0.5, to_beat), whales, move, n_iterations, variant)
    return replace(result, position=result.position > 0.5)


def _check_variant(variant: str, known: object) -> None:
    if variant not in get_args(known):
        raise ValueError(f"variant must be one of {get_args(known)}, not {variant!r}.")


def _search(
    objective: Objective,
    whales: np.ndarray,
    move: Callable[[np.ndarray, np.ndarray, float], np.ndarray],
    n_iterations: int,
    variant: str,
) -> SubsetResult:
    """The loop of both searches. `frequencies` means something only for subsets."""
    greedy, held = variant != "original", np.zeros(whales.shape[1])
    values = evaluate(objective, whales)
    leader, history = whales[values.argmin()], [values.min()]
    for iteration in range(n_iterations):
        moved = move(whales, leader, 1 - iteration / n_iterations)
        moved_values = evaluate(objective, moved, values if greedy else history[-1])
        taken = (moved_values < values) | (not greedy)
        whales, values = np.where(taken[:, None], moved, whales), np.where(taken, moved_values, values)
        if values.min() < history[-1]:
            leader = whales[values.argmin()]
        history.append(min(values.min(), history[-1]))
        held += (whales > 0.5).sum(axis=0)
    return SubsetResult(leader, np.array(history), held / (len(whales) * n_iterations))


def _choose_prey(
    whales: np.ndarray, leader: np.ndarray, remaining: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each whale's step A, and what it encircles: the leader if |A| < 1, otherwise a random whale."""
    step = 2 * remaining * rng.uniform(-1, 1, (len(whales), 1))
    return step, np.where(np.abs(step) < 1, leader, whales[rng.integers(len(whales), size=len(whales))])


def _spiral(turns: np.ndarray) -> np.ndarray:
    """The multiple of its distance at which a whale passes the leader."""
    return np.exp(turns) * np.cos(2 * np.pi * turns)


def _move_in_box(
    whales: np.ndarray,
    leader: np.ndarray,
    remaining: float,
    *,
    rng: np.random.Generator,
    low: ArrayLike,
    high: ArrayLike,
    variant: str,
) -> np.ndarray:
    """The next positions in a box, with `remaining` of the run still to go."""
    step, prey = _choose_prey(whales, leader, remaining, rng)
    gap, distance = rng.uniform(0, 2, step.shape) * prey - whales, np.abs(leader - whales)
    signed = variant == "signed"
    encircled = prey - step * (gap if signed else np.abs(gap))
    spiralled = leader + distance * _spiral(rng.uniform(-1, 1, whales.shape if signed else step.shape))
    if variant == "original":
        spirals = rng.random(step.shape) < 0.5
    else:
        lengths = np.linalg.norm(distance, axis=1, keepdims=True)
        spirals = lengths < lengths.mean()
    return np.clip(np.where(spirals, spiralled, encircled), low, high)


def _move_masks(whales: np.ndarray, leader: np.ndarray, remaining: float, *, rng: np.random.Generator) -> np.ndarray:
    """The next masks: a coin decides whether a whale spirals, or crosses uniformly with a mutant of its prey."""
    step, prey = _choose_prey(whales, leader, remaining, rng)
    # A mutant drops as many items as it gains, on average, so that a small subset of many items can stay small.
    swaps = LAST_SWAPS + (FIRST_SWAPS - LAST_SWAPS) * remaining
    n_held = prey.sum(axis=1, keepdims=True)
    rates = np.minimum(swaps / np.where(prey, n_held, prey.shape[1] - n_held), 0.5)
    mutants = prey ^ (rng.random(prey.shape) < rates)
    crossed = np.where(rng.random(prey.shape) < 0.5, mutants, whales)
    spiralled = leader + (leader ^ whales) * _spiral(rng.uniform(-1, 1, step.shape)) > 0.5
    return np.where(rng.random(step.shape) < 0.5, spiralled, crossed)

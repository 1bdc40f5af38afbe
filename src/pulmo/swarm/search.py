"""What the optimisers share: the objective, the search box and the result."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

Seed = int | np.random.Generator | np.random.RandomState | None

# objective(positions, to_beat) gives a value to minimise for each row of `positions`. A value that is not below its
# `to_beat` is never used, so a costly objective may give up on that row and answer infinity.
Objective = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class SearchResult:
    """The best position found, and the best value of the first population and after each iteration."""

    position: np.ndarray
    history: np.ndarray

    @property
    def value(self) -> float:
        return float(self.history[-1])


def make_rng(random_state: Seed) -> np.random.Generator:
    """A generator for `random_state`. Unlike scikit-learn's, `None` leaves NumPy's global state alone."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    return np.random.default_rng(random_state)


def check_counts(**counts: int) -> None:
    for name, count in counts.items():
        check_scalar(count, name, Integral, min_val=1)


def check_box(lower: ArrayLike, upper: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.broadcast_arrays(np.asarray(lower, dtype=float), np.asarray(upper, dtype=float))
    if low.ndim != 1 or not low.size or not (np.isfinite(low) & np.isfinite(high) & (low <= high)).all():
        raise ValueError("lower and upper must give a finite range, low to high, for each dimension.")
    return low, high


def evaluate(objective: Objective, positions: np.ndarray, to_beat: ArrayLike = np.inf) -> np.ndarray:
    """The objective's values, with NaN counted as the worst."""
    values = np.asarray(objective(positions, np.full(len(positions), to_beat)), dtype=float)
    if values.shape != (len(positions),):
        raise ValueError(f"The objective must give one value for each of {len(positions)} rows, not {values.shape}.")
    return np.where(np.isnan(values), np.inf, values)

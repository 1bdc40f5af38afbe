"""What every benchmark shares: the stopwatch, and how figures are printed."""

import subprocess
import sys
import timeit
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pulmo.stats import bootstrap_counts, interval


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The quickest of some runs, with the garbage collector on."""
    return min(timeit.repeat(work, "import gc; gc.enable()", repeat=repeats, number=1))


def python_s(*arguments: object, repeats: int) -> float:
    """The quickest of some runs of a whole Python process."""
    command = [sys.executable, *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, capture_output=True, check=True), repeats)


def mean_with_interval(values: ArrayLike, weights: ArrayLike = 1, digits: int = 3) -> str:
    """The mean of one value a patient, with its 95% bootstrap interval. NaN is left out."""
    values, weights = np.broadcast_arrays(np.asarray(values, float), np.asarray(weights, float))
    values, weights = values[~np.isnan(values)], weights[~np.isnan(values)]
    if not len(values):
        return "none"
    drawn = bootstrap_counts(np.zeros(len(values)), 2000) * weights
    return with_interval(drawn @ values / drawn.sum(axis=1), digits)


def with_interval(resampled: np.ndarray, digits: int = 3) -> str:
    """The figure of the data itself, which comes first, with the 95% interval of the resamples after it."""
    low, high = interval(resampled[1:])
    return f"{resampled[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"

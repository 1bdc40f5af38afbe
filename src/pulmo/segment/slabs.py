"""Averages thin slices into thicker ones, which are less noisy and quicker to read."""

import math

import numpy as np
from numpy.typing import NDArray


def slab_mean(hu: NDArray[np.int16], start: float, stop: float) -> NDArray:
    """The mean of the slices from `start` to `stop`. A slice that either of them cuts counts in part."""
    start, stop = max(start, 0), min(stop, len(hu))
    first, last = int(start), math.ceil(stop)
    if last - first == 1:
        return hu[first]
    shares = np.diff(np.arange(first, last + 1).clip(start, stop)) / (stop - start)
    return np.einsum("s,sij->ij", shares.astype(np.float32), hu[first:last])

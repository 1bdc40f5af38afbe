"""Encodes a window of 20 x 20 pixels in four grey levels as the lesion network's input: two cells a pixel."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

WINDOW_PX = 20
STEP_PX = 10
UNKNOWN = 4  # the level of a pixel that is not lung

# A Gray code: neighbouring levels differ in one cell. An unknown pixel's cells are 0, and favour no pattern.
_CODE = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1], [0, 0]], np.int8)


def encode(levels: NDArray[np.uint8]) -> NDArray[np.int8]:
    """(window, row, column) levels as (window, 800) cells."""
    pairs = _CODE.view(np.int16).ravel().take(levels)  # as one int16, both cells take one look-up
    return pairs.view(np.int8).reshape(len(levels), 2 * WINDOW_PX**2)


def windows(image: NDArray) -> NDArray:
    """A view of every window, as (row of windows, column of windows, row, column)."""
    return sliding_window_view(image, (WINDOW_PX, WINDOW_PX))[::STEP_PX, ::STEP_PX]

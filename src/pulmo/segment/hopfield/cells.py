"""Grey levels to the second network's cells: 20 x 20 pixels, four levels, two cells a pixel."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

WINDOW_PX = 20
STEP_PX = 10
UNKNOWN = 4  # the level of a pixel that is not lung

# A Gray code: neighbouring levels differ in one cell. An unknown pixel's cells are silent.
_CODE = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1], [0, 0]], np.int8)


def encode(levels: NDArray[np.uint8]) -> NDArray[np.int8]:
    """(window, row, column) levels as (window, 800) cells."""
    pairs = _CODE.view(np.int16).ravel().take(levels)  # both cells in one look-up
    return pairs.view(np.int8).reshape(len(levels), 2 * WINDOW_PX**2)


def windows(image: NDArray) -> NDArray:
    """A view of every window, as (row of windows, column of windows, row, column)."""
    return sliding_window_view(image, (WINDOW_PX, WINDOW_PX))[::STEP_PX, ::STEP_PX]

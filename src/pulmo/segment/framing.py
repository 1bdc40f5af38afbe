"""What the network is shown. Training and inference share these definitions."""

import cv2
import numpy as np
from numpy.typing import NDArray

Box = tuple[slice, slice]  # rows, columns

WINDOW_HU = (-1100, 250)
FRAME = (224, 288)  # rows and columns that the lung box is resized to; the answer has half as many
_MARGIN = 0.05
_SMALLEST_BOX = (0.38, 0.5)  # of the slice, so that a lung's tip isn't blown up to fill the frame


def network_input(hu: NDArray, window_hu: tuple[int, int] = WINDOW_HU) -> NDArray[np.float32]:
    """The window, scaled to run from -2 to 2."""
    low, high = window_hu
    return ((hu.clip(low, high).astype(np.float32) - (low + high) / 2) * (4 / (high - low))).astype(np.float32)


def framed(hu: NDArray[np.int16], shape: tuple[int, int]) -> NDArray[np.float32]:
    """One slice, windowed and resized for the network."""
    shrinking = hu.shape[1] > shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return network_input(cv2.resize(hu.clip(*WINDOW_HU), shape[::-1], interpolation=method))


def lung_box(footprint: NDArray[np.bool_]) -> Box:
    """The part of a slice that the network looks at closely, given where any slice has lung."""

    def span(occupied: NDArray, least_share: float) -> slice:
        first, last = np.flatnonzero(occupied)[[0, -1]]
        length = min(len(occupied), round(max((last + 1 - first) * (1 + 2 * _MARGIN), least_share * len(occupied))))
        start = int(np.clip((first + last + 1 - length) // 2, 0, len(occupied) - length))
        return slice(start, start + length)

    return span(footprint.max(axis=1), _SMALLEST_BOX[0]), span(footprint.max(axis=0), _SMALLEST_BOX[1])

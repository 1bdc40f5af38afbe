"""Morphology of one slice's masks, which are bool or else uint8. Sizes are in pixels of whatever grid is given."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray  # a function that returns a mask keeps the dtype that it was given


@cache
def disc(diameter: int) -> NDArray[np.uint8]:
    offsets = np.arange(diameter) - (diameter - 1) / 2
    return (np.hypot(*np.meshgrid(offsets, offsets)) <= diameter / 2 - 0.1).astype(np.uint8)


def grown(mask: Mask, by: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), disc(2 * by + 1)).view(mask.dtype)


def shrunk(mask: Mask, by: int) -> Mask:
    return cv2.erode(mask.view(np.uint8), disc(2 * by + 1)).view(mask.dtype)


def opened(mask: Mask, radius: int) -> Mask:
    return grown(shrunk(mask, radius), radius)


def opened_widely(mask: Mask, radius: float) -> Mask:
    """Like `opened`, at a cost that doesn't grow with the radius."""
    return mask & (depth(depth(mask) < radius) <= radius + 1)


def closed(mask: Mask, radius: int) -> Mask:
    return shrunk(grown(mask, radius), radius)


def depth(mask: Mask) -> NDArray[np.float32]:
    """The distance to the nearest pixel outside."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)


def outlines(mask: Mask) -> list[NDArray]:
    """The outer contour of each connected part."""
    return list(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def inside(contours: list[NDArray], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    return cv2.drawContours(np.zeros(shape, np.uint8), contours, -1, 1, cv2.FILLED)


def filled(mask: Mask) -> Mask:
    """Without holes."""
    return inside(outlines(mask), mask.shape).view(mask.dtype)


def hull(mask: Mask) -> Mask:
    """The convex hull around all its parts."""
    convex = np.zeros(mask.shape, np.uint8)
    if contours := outlines(mask):
        cv2.fillConvexPoly(convex, cv2.convexHull(np.vstack(contours)), 1)
    return convex.view(mask.dtype)


def share(mask: Mask, window: int) -> NDArray[np.float32]:
    """How much of the square window around each pixel is set."""
    return cv2.boxFilter(mask.view(np.uint8), cv2.CV_32F, (window, window))


class Piece(NamedTuple):
    """One connected part of a mask."""

    box: tuple[slice, slice]
    mask: Mask  # within the box
    area: int
    row: float
    column: float

    def of(self, image: NDArray) -> NDArray:
        return image[self.box][self.mask]

    def axis(self) -> "Axis":
        points = np.argwhere(self.mask)
        variances, directions = np.linalg.eigh(np.cov(points.T))
        return Axis(float(np.ptp(points @ directions[:, 1])) + 1, np.sqrt(12 * variances[0] + 1), directions[:, 1])

    def around(self, nearest: int, farthest: int) -> Mask:
        """A band outside it, within the box."""
        return grown(self.mask, farthest) & ~grown(self.mask, nearest)


class Axis(NamedTuple):
    length: float
    breadth: float  # of the straight bar that is spread as widely; bends and branches add to it
    direction: NDArray  # a unit vector, (row, column)


def pieces(mask: Mask, least_area: float = 1, least_span: float = 0, margin: int = 0) -> Iterator[Piece]:
    """The parts that are large enough, each in its box with a margin."""
    if cv2.countNonZero(mask.view(np.uint8)) < least_area:
        return
    _, parts, stats, centres = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    wanted = (stats[:, 4] >= least_area) & (np.hypot(stats[:, 2], stats[:, 3]) >= least_span)
    for part in np.flatnonzero(wanted[1:]) + 1:
        left, top, width, height, area = stats[part].tolist()
        box = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
        yield Piece(box, parts[box] == part, area, *centres[part, ::-1].tolist())

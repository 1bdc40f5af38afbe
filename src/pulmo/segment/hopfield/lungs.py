"""From a stack of slices to its two lungs. The work is done on a coarse grid, and the answer enlarged."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Side
from pulmo.morphology import disc, filled, grown
from pulmo.scan.geometry import Spacing
from pulmo.segment.hopfield.edges import fit_edges
from pulmo.segment.hopfield.locating import locate
from pulmo.segment.hopfield.network import Network
from pulmo.segment.hopfield.pieces import SQUARE, Pieces, dark_pieces
from pulmo.segment.hopfield.sides import first_mask
from pulmo.threads import threaded

_COARSE_MM = 1.4
_COARSE_LIMITS_PX = (8, 512)
_PICTURE_PX = 256
_WIDEST_LUNGS_MM = 270  # lungs that seem wider in a picture show that it is cropped
_LEAST_STEP_HU = 240  # across the pleura
_MOST_WALL_STEP_HU = 48
_MOST_DARK = 4  # all that is dark in the body, in multiples of the lungs
_SPAN_HU = (-1100, 300)


class Lungs(NamedTuple):
    sides: NDArray  # (slice, row, column) on the slices' own grid
    pixel_mm: tuple[float, float]  # row and column; for pictures, judged by the size of the lungs


def find_lungs(hu: NDArray[np.int16], spacing: Spacing | None, shapes: Network, degree: int | None) -> Lungs | None:
    """Without a `degree` for the edge fit, the first mask is the answer."""
    field_px = np.array(hu.shape[1:])
    if spacing:
        coarse_px = field_px * (spacing.row_mm, spacing.column_mm) / _COARSE_MM
    else:
        coarse_px = field_px * _PICTURE_PX / field_px.max()
    shape = np.rint(coarse_px).clip(*_COARSE_LIMITS_PX).astype(int)
    coarse = np.stack(threaded(lambda plane: resized(plane.clip(*_SPAN_HU), shape), hu))
    pieces = threaded(dark_pieces, coarse)
    location = locate(pieces, shapes)
    if location is None or not (spacing or _looks_like_ct(coarse, location.lungs, pieces)):
        return None
    sides = first_mask(coarse, location)
    if degree is not None:
        sides = fit_edges(sides, degree)
    sides = np.stack(threaded(lambda plane: _enlarged(plane, field_px), sides))
    if not sides.any():
        return None
    if spacing:
        return Lungs(sides, (spacing.row_mm, spacing.column_mm))
    pixel_mm = min(_COARSE_MM, _WIDEST_LUNGS_MM / location.width_px) * _PICTURE_PX / field_px.max()
    return Lungs(sides, (pixel_mm, pixel_mm))


def resized(image: NDArray, shape: NDArray | tuple[int, ...]) -> NDArray:
    method = cv2.INTER_AREA if shape[1] < 0.8 * image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, (int(shape[1]), int(shape[0])), interpolation=method)


def _looks_like_ct(hu: NDArray[np.int16], lungs: NDArray, pieces: list[Pieces]) -> bool:
    """An X-ray or a photograph can hold the right shape too, but not with a sharp edge in a plain wall."""
    widest = lungs.sum(axis=(1, 2)).argmax()
    lung, slice_hu, body = filled(lungs[widest]), hu[widest], pieces[widest].body.box
    steps_hu = cv2.morphologyEx(cv2.GaussianBlur(slice_hu, (0, 0), 1), cv2.MORPH_GRADIENT, disc(3))
    outline = lung > cv2.erode(lung, SQUARE, borderValue=0)
    wall = grown(lung, 10) > grown(lung, 2)
    return bool(
        wall[body].any()
        and np.percentile(steps_hu[outline], 70) >= _LEAST_STEP_HU
        and np.percentile(steps_hu[body][wall[body]], 30) <= _MOST_WALL_STEP_HU
        and np.count_nonzero(pieces[widest].labels) <= _MOST_DARK * lung.sum()
    )


def _enlarged(sides: NDArray, shape: NDArray) -> NDArray:
    right, left = (resized((sides == side) * np.uint8(255), shape) for side in Side)
    return (cv2.add(right, left) > 127) * ((left > right) + np.uint8(Side.RIGHT))

"""Prepares the lungs for the lesion network: resamples them, removes vessels, and masks the blurred rim."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.morphology import Mask, depth, hull, opened, shrunk
from pulmo.scan.geometry import bounds
from pulmo.segment.framing import Box
from pulmo.segment.hopfield.cells import STEP_PX, UNKNOWN, WINDOW_PX
from pulmo.segment.hopfield.lungs import Lungs, resized
from pulmo.segment.hopfield.sides import between_lung
from pulmo.threads import threaded

FINE_MM = 0.7  # the usual pixel size of a chest CT of 512 x 512
BLACK_HU, HU_PER_GREY = -1100, 5

_MAX_FRAME_PX = 1000
_VESSEL_RADIUS_PX = 3
# Vessels thicken toward the hilum: (depth from the chest wall, the radius that is removed beyond that depth).
_CENTRAL_VESSELS_PX = ((35, 5), (65, 11))
_PLEURA_PX = 4
_MAX_NOISE_HU = 25  # noisier slices are smoothed first, or removing vessels would take their lesions too
_CLEAR_PERCENTILE = 10
_CLEAR_LIMITS_HU = (-930, -800)  # so that emphysema doesn't make healthy lung a lesion, nor diffuse disease hide


class Frames(NamedTuple):
    """The box around a stack's lungs, resampled to `FINE_MM`, as (slice, row, column)."""

    box: Box  # on the slices' own grid
    greys: NDArray
    lung: NDArray
    known: NDArray  # the lung without its rim
    clear_hu: float  # of this patient's best aerated lung

    def levels(self, index: int, thresholds_hu: tuple[float, float, float]) -> NDArray:
        return cv2.LUT(self.greys[index], level_table(self.clear_hu, thresholds_hu))

    def masked(self, index: int, levels: NDArray) -> NDArray:
        return np.maximum(levels, (1 - self.known[index]) * np.uint8(UNKNOWN))


def level_table(clear_hu: float, thresholds_hu: tuple[float, float, float]) -> NDArray:
    """The level of each grey. The first threshold counts from the patient's clear lung; the others are absolute."""
    margin_hu, *dense_hu = thresholds_hu
    steps_hu = [np.clip(clear_hu, *_CLEAR_LIMITS_HU) + margin_hu, *dense_hu]
    return np.searchsorted(steps_hu, BLACK_HU + HU_PER_GREY * np.arange(256)).astype(np.uint8)


def as_greys(hu: NDArray) -> NDArray:
    return cv2.convertScaleAbs(np.maximum(hu, BLACK_HU), alpha=1 / HU_PER_GREY, beta=-BLACK_HU / HU_PER_GREY)


def without_vessels(greys: NDArray, radius_px: int = _VESSEL_RADIUS_PX) -> NDArray:
    return opened(greys, radius_px)


def clear_hu(greys: NDArray) -> float:
    return BLACK_HU + HU_PER_GREY * float(np.percentile(greys, _CLEAR_PERCENTILE) if greys.size else 0)


def frames(hu: NDArray[np.int16], lungs: Lungs, continuous: bool) -> Frames:
    """`continuous` slices are near enough for a lesion to show in more than one."""
    rows, columns = bounds(lungs.sides.max(axis=0), round(STEP_PX * FINE_MM / lungs.pixel_mm[1]))
    size_px = np.array([rows.stop - rows.start, columns.stop - columns.start]) * lungs.pixel_mm / FINE_MM
    shape = STEP_PX * np.rint(size_px.clip(WINDOW_PX, _MAX_FRAME_PX) / STEP_PX)
    rim_px = max(_PLEURA_PX, round(1.5 * max(lungs.pixel_mm) / FINE_MM))  # coarse pixels blur the wall further in

    def frame(index: int) -> tuple[NDArray, Mask, Mask]:
        lung = (resized((lungs.sides[index, rows, columns] > 0) * np.uint8(255), shape) > 127).view(np.uint8)
        known = shrunk(lung, rim_px)
        return _filtered(resized(as_greys(hu[index, rows, columns]), shape), lung, known), lung, known

    greys, lung, known = map(np.stack, zip(*threaded(frame, range(len(hu))), strict=True))
    if continuous and len(hu) > 2:
        # The diaphragm and vessels that lie in the plane blur into one slice; a lesion is in the next as well.
        np.minimum(greys, np.maximum(*_neighbours(greys * lung)), out=greys)
        known &= np.minimum(*_neighbours(between_lung(lung)))
    return Frames((rows, columns), greys, lung, known, clear_hu(greys[:, ::3, ::3][known[:, ::3, ::3] > 0]))


def _filtered(greys: NDArray, lung: Mask, known: Mask) -> NDArray:
    if not lung.any():
        return greys
    smooth = cv2.medianBlur(greys, 3)
    if HU_PER_GREY * cv2.mean(cv2.absdiff(greys, smooth), known)[0] > _MAX_NOISE_HU:
        greys = smooth
    filtered = without_vessels(greys)
    depth_px = depth(hull(lung))
    for min_depth_px, radius_px in _CENTRAL_VESSELS_PX:
        if (central := depth_px > min_depth_px).any():
            box = bounds(central, 2 * radius_px)
            np.copyto(filtered[box], without_vessels(greys[box] * lung[box], radius_px), where=central[box])
    return filtered


def _neighbours(stack: NDArray) -> tuple[NDArray, NDArray]:
    padded = np.concatenate([stack[:1], stack, stack[-1:]])
    return padded[:-2], padded[2:]

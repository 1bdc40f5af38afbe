"""Separates the right lung from the left, and fills in each one's vessels."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Side
from pulmo.morphology import Mask, closed, depth, filled, grown, hull, inside, outlines, shrunk
from pulmo.segment.hopfield.locating import Location

_CLOSING_PX = 3
_WALL_HU = -700
_AIR_HU = -900
_BRONCHUS_OFFSET = 0.17  # of the lungs' width, from the midline
_BRONCHUS_SHARE = 0.06  # of the slice's lung
_MIN_DOME_PX = 80
_DOME_SOLIDITY = 0.88  # area over convex area: the diaphragm's dome is smooth, and consolidation is ragged
_EROSIONS_PX = (0, 2, 4, 7, 11)
_BOTH_LUNGS_REACH = 0.15  # of the lungs' width: a piece this far past the midline on both sides is both lungs


def first_mask(hu: NDArray[np.int16], location: Location) -> NDArray:
    """(slice, row, column) in the values of `Side`."""
    sides = np.zeros_like(location.lungs)
    between = between_lung(location.lungs)
    for index in np.flatnonzero(location.lungs.any(axis=(1, 2))):
        lung = location.lungs[index] & ~_bronchi(hu[index], location.lungs[index], location)
        left = _left_of(lung, location.midline, _BOTH_LUNGS_REACH * location.width_px)
        for side, part in ((Side.RIGHT, lung & ~left), (Side.LEFT, lung & left)):
            sides[index][_closed(part, between[index]).view(bool)] = side
    return sides


def between_lung(lungs: NDArray) -> NDArray:
    """Where there is lung both above and below, which is never so in the dome of the diaphragm."""
    above, below = lungs.copy(), lungs.copy()
    for index in range(1, len(lungs)):
        above[index] |= above[index - 1]
        below[-index - 1] |= below[-index]
    return above & below


def _bronchi(hu: NDArray[np.int16], lung: Mask, location: Location) -> Mask:
    """The main bronchi with their thin walls: small, central pockets of pure air."""
    count, labels, stats, centres = cv2.connectedComponentsWithStats(lung & (hu < _WALL_HU), connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA]
    pure = np.bincount(labels[hu < _AIR_HU], minlength=count) > 0.4 * areas
    central = np.abs(centres[:, 0] - location.midline) < _BRONCHUS_OFFSET * location.width_px
    chosen = pure & central & (areas < _BRONCHUS_SHARE * areas[1:].sum())
    chosen[0] = False
    if not chosen.any():
        return np.zeros_like(lung)
    pockets = chosen.view(np.uint8).take(labels)
    return grown(pockets, 2) & ((labels == 0) | pockets)


def _closed(lung: Mask, between: Mask) -> Mask:
    """One lung with its vessels and enclosed lesions, but without the dome of the diaphragm."""
    smooth = closed(np.pad(lung, _CLOSING_PX), _CLOSING_PX)[_CLOSING_PX:-_CLOSING_PX, _CLOSING_PX:-_CLOSING_PX]
    whole = filled(smooth)
    for outline in outlines(whole & ~smooth):
        if cv2.contourArea(outline) > _MIN_DOME_PX:
            hole = inside([outline], lung.shape) & ~smooth
            if between[hole.view(bool)].mean() < 0.5 and hole.sum() > _DOME_SOLIDITY * hull(hole).sum():
                whole &= ~hole
    return whole


def _left_of(lung: Mask, midline: float, reach_px: float) -> Mask:
    """The pixels nearer to the left lung than to the right. Lungs that touch are eroded until they separate."""
    for erosion_px in _EROSIONS_PX:
        core = shrunk(filled(lung), erosion_px) if erosion_px else lung
        _, labels, stats, centres = cv2.connectedComponentsWithStats(core, connectivity=4)
        first, last = stats[1:, 0], stats[1:, 0] + stats[1:, 2]
        if ((first < midline - reach_px) & (last > midline + reach_px)).any():
            continue
        left = (centres[:, 0] > midline).view(np.uint8)[np.asarray(labels, np.intp)] & core
        if not erosion_px:
            return left
        to_left, to_right = (depth(1 - each) for each in (left, core & ~left))
        return (to_left < to_right).view(np.uint8)
    return np.broadcast_to(np.arange(lung.shape[1]) > midline, lung.shape).astype(np.uint8)

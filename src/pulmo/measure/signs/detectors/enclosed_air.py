"""Air inside something solid: a cavity if it is wide and closed, an air bronchogram if it is a narrow tube."""

import cv2
import numpy as np

from pulmo.measure.signs.blocks import Block
from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.detectors import IN_SLICE, register
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.types import Spot
from pulmo.morphology import Piece, disc, grown, opened, pieces, shrunk

_AERATED_HU, _GAS_HU, _WALL_HU = -600, -900, -350
_CAVITY_RADIUS_MM = (3.5, 40)  # of the gas
_WALL_MM = (3, 25)  # a cyst's is thinner

_DENSE_HU, _HAZY_HU = -250, -520
_BRONCHUS_CONTRAST_HU = 180
_LEAST_BRONCHUS_MM = 12


@register(IN_SLICE, "cavity")
def find_cavities(plane: Plane) -> list[Spot]:
    spots = []
    for hole in pieces(plane.smooth < _AERATED_HU, np.pi * _CAVITY_RADIUS_MM[0] ** 2):
        if _is_round_gas(plane, hole) and (size_mm := _walled_size_mm(plane, hole)):
            spot = plane.spot(hole.row, hole.column, size_mm, hole.area)
            if not plane.chest.is_volume or _is_closed_off(plane.chest, spot):
                spots.append(spot)
    return spots


def _is_round_gas(plane: Plane, hole: Piece) -> bool:
    """As opposed to an airway of the hilum, or a pocket of spared lung with its vessels."""
    at, radius_mm = (round(hole.row), round(hole.column)), np.sqrt(hole.area / np.pi)
    if radius_mm > _CAVITY_RADIUS_MM[1] or max(hole.mask.shape) > 3.6 * radius_mm:
        return False
    if plane.smooth[at] > _AERATED_HU - 150 or not plane.within[at] or plane.is_central(*at):
        return False
    core = plane.hu[hole.box][shrunk(np.pad(hole.mask, 1), 2)[1:-1, 1:-1]]
    return bool(core.size and np.median(core) < _GAS_HU and core.size > 0.7 * np.pi * (radius_mm - 2.5) ** 2)


def _walled_size_mm(plane: Plane, hole: Piece) -> float | None:
    """The outer diameter, if rays from the gas all cross a thick wall and enough of them come out in lung."""
    nearest_mm = 1.8 * np.sqrt(hole.area / np.pi) + 2
    hu, sides = (
        plane.rays(each, hole.row, hole.column, nearest_mm + _WALL_MM[1]) for each in (plane.smooth, plane.sides)
    )
    past_wall = np.logical_or.accumulate(hu > _WALL_HU, axis=1)
    outside = past_wall & (hu < _AERATED_HU + 50)
    inner, outer = past_wall.argmax(axis=1), outside.argmax(axis=1)
    free = (outside & (sides > 0)).any(axis=1)
    is_walled = np.mean(past_wall[:, int(nearest_mm)]) > 0.9
    is_thick = np.mean((outer == 0) | (outer - inner > _WALL_MM[0])) > 0.6
    if is_walled and is_thick and free.mean() >= (0.45 if plane.chest.is_volume else 0.7):
        return 2 * float(np.median(outer[free])) - 1
    return None


def _is_closed_off(chest: Chest, spot: Spot) -> bool:
    """An airway's gas leads away, and gas under a dome of the diaphragm has no lung below it."""
    block = Block(chest, spot, spot.size_mm + chest.slice_mm + 6)
    at = np.s_[block.slices, round(spot.row), round(spot.column)]
    lung = (chest.segmentation.lungs[at] > 0) & (chest.scan.axial[at] < _AERATED_HU + 50)
    rises_mm = block.up_mm.ravel()[lung]
    if not ((rises_mm > spot.size_mm / 2).any() and (rises_mm < -spot.size_mm / 2).any()):
        return False
    return block.encloses(block.hu < _GAS_HU + 60, neck_mm=np.sqrt(spot.area_mm2) / 2)


@register(IN_SLICE, "air_bronchogram")
def find_air_bronchograms(plane: Plane) -> list[Spot]:
    """Straight dark lines that point to the hilum, with dense opacity on both sides."""
    spots = []
    for patch in plane.patches:
        hu = plane.smooth[patch.box]
        filled = cv2.morphologyEx(hu, cv2.MORPH_CLOSE, disc(7))
        darkness = filled - hu
        dense = opened((filled > _HAZY_HU) & grown(patch.mask, 2), 4)
        dark = (darkness > _BRONCHUS_CONTRAST_HU) & (2 * darkness > cv2.dilate(darkness, disc(5)))
        for tube in pieces(dense & dark, 15, _LEAST_BRONCHUS_MM, margin=4):
            axis, beside = tube.axis(), tube.around(1, 3)
            at = patch.box[0].start + tube.row, patch.box[1].start + tube.column
            wall_hu = np.percentile(hu[tube.box][beside], 25)
            # Ground glass has dark streaks of its own, so there the tube must be longer and hold air.
            in_glass = (
                wall_hu > _HAZY_HU
                and axis.length >= 5 * axis.breadth
                and np.median(tube.of(plane.hu[patch.box])) < -750
            )
            if (
                axis.length >= max(_LEAST_BRONCHUS_MM, 3 * axis.breadth)
                and plane.points_inward(*at, axis.direction) > 0.5
                and (wall_hu > _DENSE_HU or in_glass)
                and patch.mask[tube.box][beside].mean() > 0.75  # a spared strip under the pleura has it on one side
            ):
                spots.append(plane.spot(*at, axis.length, tube.area))
    return spots

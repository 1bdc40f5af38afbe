"""Air in the pleural space: as dark as air, without vessels, spread along the chest wall, ending sharply on lung."""

from typing import NamedTuple

import cc3d
import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Side
from pulmo.measure.figures import Measurements
from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.detectors import IN_SCAN, RULES, register
from pulmo.measure.signs.types import Details, Finding, Outline, Spot
from pulmo.measure.signs.wording import described
from pulmo.morphology import Mask, Piece, closed, depth, disc, grown, hull, opened, pieces, shrunk
from pulmo.scan.geometry import bounds
from pulmo.threads import threaded

_GRID_MM = 2
_AIR_HU = (-955, -925)  # the ceiling for air, by how dense the lungs are
_WALL_HU = -250
_LEAST_MM2 = 100
_LEAST_WALL_MM, _LEAST_FACING_MM = 50, 30  # a subpleural bleb is shorter
_LEAST_STEP_HU, _LEAST_STEP_IN_PICTURES_HU = 70, 110
_MOST_NOISE_HU, _MOST_MARKS = 35, 0.015
_LEAST_HEIGHT_MM = 12
_HEMITHORAX_MM2 = 4800
_RIM_MM = 2.5  # the blurred edge of the air


class Pocket(NamedTuple):
    """Free air against the chest wall, in one slice."""

    spot: Spot
    air: Mask  # the whole slice, on the coarse grid
    is_sure: bool  # by this slice alone


@register(IN_SCAN, "pneumothorax")
def find_pneumothorax(chest: Chest) -> list[Spot]:
    ceiling_hu = _ceiling_hu(chest)
    by_slice = threaded(lambda index: _pockets(chest, index, ceiling_hu), chest.searched)
    pockets = [each for found in by_slice for each in found]
    if not any(pocket.is_sure for pocket in pockets):
        return []
    pockets = _continuing(chest, pockets) if chest.is_volume else [each for each in pockets if each.is_sure]
    return [spot for pocket in pockets for spot in _outlined(chest, pocket, ceiling_hu)]


@register(RULES, "pneumothorax")
def pneumothorax(finding: Finding | None, _: Measurements) -> Details | None:
    if finding is None or finding.size_mm is None:
        return finding and described(finding)
    details = described(finding)
    extent = f"{details['extent']}, up to {finding.size_mm:.0f} mm thick"
    return details | {"extent": extent, "size_mm": finding.size_mm}


def _ceiling_hu(chest: Chest) -> float:
    """The most HU that count as air. Scatter lifts air in a body above -1000, but it stays well below the lung."""
    if not chest.scan.spacing:
        return _AIR_HU[0]
    hu, sides = (each[:: chest.stride, ::8, ::8] for each in (chest.scan.axial, chest.segmentation.lungs))
    lungs_hu = [np.median(hu[sides == side]) for side in Side if (sides == side).any()]
    return float(np.clip(max(lungs_hu, default=-1000) - 80, *_AIR_HU))


def _pockets(chest: Chest, index: int, ceiling_hu: float) -> list[Pocket]:
    hu = chest.hu(index, np.s_[:, :], _GRID_MM)
    sides, lesions = chest.masks(index, np.s_[:, :], _GRID_MM)
    # The median sees through noise; the second test keeps vessels and the pleural line, which the median erases.
    air = opened((cv2.medianBlur(hu, 3) < ceiling_hu) & (hu < ceiling_hu + 50), 1)
    pockets = []
    for piece in pieces(air, _LEAST_MM2 / _GRID_MM**2, 10, margin=6):
        is_external = piece.mask[[0, -1]].any() or piece.mask[:, [0, -1]].any()
        if is_external and np.mean(piece.of(sides) > 0) < 0.8:
            continue
        own = np.zeros_like(air)
        own[piece.box] = piece.mask
        on_wall = _on_wall(piece, hu, own | (sides > 0))
        if on_wall.sum() >= 5:
            is_sure = _is_pleural(piece, on_wall, hu, sides, lesions, has_hu=bool(chest.scan.spacing))
            pockets.append(Pocket(_spot(chest, index, piece), own, is_sure))
    return pockets


def _on_wall(piece: Piece, hu: NDArray, chest_cavity: Mask) -> Mask:
    """The part of its rim that lies on the chest wall, which is the hull around all lung and air."""
    walled = cv2.dilate(hu[piece.box], disc(5)) > _WALL_HU
    return piece.around(0, 1) & walled & ~shrunk(hull(chest_cavity), 2)[piece.box]


def _is_pleural(piece: Piece, on_wall: Mask, hu: NDArray, sides: NDArray, lesions: NDArray, has_hu: bool) -> bool:
    """A picture's darkest lung is given the density of air, so there the tests are stricter."""
    whole = closed(np.pad(piece.mask, 4), 4)[4:-4, 4:-4]  # with any vessels that run through it
    rim = grown(whole, 1) & ~whole
    if on_wall.sum() * _GRID_MM < _LEAST_WALL_MM or on_wall.sum() < 0.3 * rim.sum():
        return False
    near, air_hu = hu[piece.box], np.median(piece.of(hu))
    noise_hu = min(1.5 * np.median(abs(piece.of(hu) - air_hu)), _MOST_NOISE_HU)
    marks = near[shrunk(whole, 2) | shrunk(piece.mask, 1)] > air_hu + max(50, 5 * noise_hu)
    if marks.mean() > _MOST_MARKS or (not has_hu and piece.area < 0.95 * whole.sum()):
        return False

    # Emphysema fades into the lung. Here the lung, or the pleural line, is denser all along the edge.
    least_step_hu = _LEAST_STEP_HU if has_hu else max(_LEAST_STEP_IN_PICTURES_HU, 4.5 * noise_hu)
    bare = rim & (cv2.dilate(near, disc(5)) <= _WALL_HU)
    if bare.sum() > 5 and np.percentile(cv2.dilate(near, disc(3))[bare], 15) < air_hu + least_step_hu:
        return False
    # Gas in the bowel has a wall between it and aerated lung.
    lung = opened((sides[piece.box] > 0) & ~grown(whole, 1), 1)
    facing = bare & grown(lung, 2)
    if has_hu:
        facing |= rim & ~on_wall & grown(lung & (lesions[piece.box] > 0), 2)
    return bool(facing.sum() * _GRID_MM >= _LEAST_FACING_MM) or _fills_hemithorax(piece, sides)


def _fills_hemithorax(piece: Piece, sides: NDArray) -> bool:
    """A lung that has collapsed entirely leaves a hollow curve of air, level with the other lung."""
    others = sides.copy()
    others[piece.box][grown(piece.mask, 3)] = 0
    lesser, greater = sorted(int(np.count_nonzero(others == side)) for side in Side)
    if min(piece.area, greater) * _GRID_MM**2 < _HEMITHORAX_MM2 or lesser > greater / 3:
        return False
    _, top, _, height = cv2.boundingRect(others)
    return top < piece.row < top + height and piece.area < 0.9 * int(hull(piece.mask).sum())


def _spot(chest: Chest, index: int, piece: Piece) -> Spot:
    _, half_gap, _, (column, row) = cv2.minMaxLoc(depth(piece.mask))
    at = np.array([piece.box[0].start + row, piece.box[1].start + column])
    at = (at + 0.5) * _GRID_MM / chest.pixel_mm[index] - 0.5
    # By position: a network that has never seen a collapsed lung may give it either side.
    side = Side.LEFT if at[1] > chest.midline(index) else Side.RIGHT
    return Spot(index, float(at[0]), float(at[1]), side, (2 * half_gap + 1) * _GRID_MM, 0)


def _continuing(chest: Chest, pockets: list[Pocket]) -> list[Pocket]:
    """The pockets that join up with enough sure ones."""
    layers = [chest.searched.index(pocket.spot.slice) for pocket in pockets]
    air = np.zeros((len(chest.searched), *pockets[0].air.shape), bool)
    for layer, pocket in zip(layers, pockets, strict=True):
        air[layer] |= pocket.air
    parts = cc3d.connected_components(air, connectivity=26)
    owners = [parts[layer][pocket.air][0] for layer, pocket in zip(layers, pockets, strict=True)]
    least = max(2, round(_LEAST_HEIGHT_MM / (chest.stride * chest.slice_mm)))
    sure = np.bincount(owners, [pocket.is_sure for pocket in pockets])
    return [pocket for pocket, owner in zip(pockets, owners, strict=True) if sure[owner] >= least]


def _outlined(chest: Chest, pocket: Pocket, ceiling_hu: float) -> list[Spot]:
    """Outline the air on the scan's own grid, in every slice that the pocket stands for."""
    pixel_mm = chest.pixel_mm[pocket.spot.slice]
    near = grown(pocket.air, 4).view(np.uint8)
    near = cv2.resize(near, chest.scan.axial.shape[:0:-1], interpolation=cv2.INTER_NEAREST_EXACT)
    box = bounds(near, 6)
    rim_px = max(1, round(_RIM_MM / pixel_mm.mean()))
    spots = []
    for index in chest.slices_around(pocket.spot.slice):
        hu = cv2.GaussianBlur(chest.scan.axial[index][box], (0, 0), 1 / pixel_mm.mean())
        air = grown(closed(opened(near[box].view(bool) & (hu < ceiling_hu + 5), 1), 2), rim_px)
        area_mm2 = np.count_nonzero(air & (hu < -500)) * pixel_mm.prod()
        outline = Outline(range(index, index + 1), box, air)
        spots.append(pocket.spot._replace(slice=index, area_mm2=area_mm2, outline=outline))
    return spots

"""Nodules and masses: solid, rounded, bordered by clear lung, and not the cross-section of something longer."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from pulmo.measure.figures import Measurements
from pulmo.measure.signs.blocks import Block
from pulmo.measure.signs.detectors import IN_SLICE, RULES, register
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.types import Details, Finding, Spot
from pulmo.measure.signs.wording import described
from pulmo.morphology import depth, opened_widely

MASS_MM = 30  # anything larger is no nodule

_SOLID_HU, _CLEAR_HU = -480, -650
_LEAST_RADIUS_MM = 2.8
# The widest that a vessel is at the chest wall, and what it gains with each millimetre inward. In a volume the
# neighbouring slices expose vessels too, so the bound is tighter.
_VESSEL_MM = {"volume": (5.0, 0.05), "picture": (5.0, 0.09)}
_LARGEST_MM = 120
_FORK_MM = 14  # up to this size, a fork in a vessel can pass for a nodule
_PNEUMONIA_SHARE = 0.01


class Blob(NamedTuple):
    """A solid patch, as rays from its centre see it."""

    row: int
    column: int
    radius_mm: float  # of the largest disc that fits
    size_mm: float  # mean diameter
    free: float  # the share of its outline that borders on clear lung
    edge_hu: float  # the fall across that outline
    core_hu: float
    halo_hu: float  # just outside it
    arms: int  # separate places where the solid carries on
    on_wall: bool


@register(IN_SLICE, "nodule_or_mass")
def find_nodules(plane: Plane) -> list[Spot]:
    spots = []
    for candidate in _candidates(plane):
        blob = _blob(plane, *candidate)
        if blob and _looks_like_a_nodule(plane, blob):
            spot = plane.spot(blob.row, blob.column, blob.size_mm, np.pi * blob.size_mm**2 / 4)
            if not plane.chest.is_volume or _ends_above_and_below(plane, blob, spot):
                spots.append(spot)
    return spots


@register(RULES, "nodule_or_mass")
def nodule_or_mass(finding: Finding | None, _: Measurements) -> Details | None:
    details = finding and described(finding, "across")
    if details and "size_mm" in details:
        details["extent"] += " (mass)" if details["size_mm"] > MASS_MM else " (nodule size)"
    return details


def _candidates(plane: Plane) -> Iterator[tuple[int, int, float]]:
    """The centre and radius of each largest solid disc that is wider than a vessel would be in its place."""
    at_wall_mm, taper = _VESSEL_MM["volume" if plane.chest.is_volume else "picture"]
    radii_mm = depth((plane.smooth > _SOLID_HU) & plane.within)
    peaks = (radii_mm >= _LEAST_RADIUS_MM) & (radii_mm == cv2.dilate(radii_mm, np.ones((7, 7), np.uint8)))
    taken: list[tuple[int, int, float]] = []
    for at in sorted(np.flatnonzero(peaks).tolist(), key=lambda at: -radii_mm.flat[at]):
        row, column = divmod(at, peaks.shape[1])
        radius_mm = float(radii_mm[row, column])
        if 2 * radius_mm < at_wall_mm + taper * plane.depth_mm[row, column]:
            continue
        if all((row - r) ** 2 + (column - c) ** 2 > other_mm**2 for r, c, other_mm in taken):
            taken.append((row, column, radius_mm))
            yield row, column, radius_mm


def _blob(plane: Plane, row: int, column: int, radius_mm: float) -> Blob | None:
    """None unless most rays soon leave the solid for clear lung."""
    reach = int(1.7 * radius_mm + 1)
    rays = plane.rays(plane.smooth, row, column, reach + 8, 32)
    edges = (rays < _SOLID_HU).argmax(axis=1)
    if np.count_nonzero((edges > 0) & (edges <= reach)) < len(rays) / 2:
        return None
    across = np.take_along_axis(rays, (np.minimum(edges, reach)[:, None] + np.arange(-3, 9)).clip(0), axis=1)
    free = (edges > 0) & (edges <= reach) & ((across[:, 5:] < _CLEAR_HU).sum(axis=1) >= 3)
    if free.mean() < 0.58:
        return None
    edge_hu = np.median(across[free, 0] - across[free, 5])
    core_hu = np.percentile(rays[:, : max(1, int(0.7 * radius_mm))], 50 if radius_mm < 10 else 10)
    size_mm, halo_hu = 2 * edges[free].mean() - 1, np.median(across[free, 5:8])
    carries_on = (edges == 0) | (edges > 1.4 * radius_mm + 1)
    arms = int(np.sum(carries_on & ~np.roll(carries_on, 1)))
    on_wall = plane.depth_mm[row, column] < radius_mm + 3
    return Blob(row, column, radius_mm, size_mm, free.mean(), edge_hu, core_hu, halo_hu, arms, on_wall)


def _looks_like_a_nodule(plane: Plane, blob: Blob) -> bool:
    at = blob.row, blob.column
    if blob.size_mm > _LARGEST_MM or blob.free < _least_free_share(plane, blob):
        return False
    if blob.core_hu < -220 or blob.edge_hu < 500 or blob.halo_hu > _CLEAR_HU:
        return False
    if blob.arms > 1 and blob.size_mm < _FORK_MM * (1.3 if blob.arms > 2 else 1):
        return False
    if _amid_opacities(plane, blob) and not _is_unlike_pneumonia(blob):
        return False
    if plane.chest.is_volume:
        return True
    if plane.is_central(*at) or blob.core_hu < -100:
        return False
    # One slice can't show that a dome goes on below. It lies outside the lung mask, and is wide, soft-edged, or
    # joined to the heart.
    if plane.lung[at]:
        return blob.edge_hu > 550
    could_be_dome = blob.row < plane.middle[0] and blob.arms > 0 and plane.depth_mm[at] > blob.size_mm / 2 + 8
    return blob.edge_hu > 820 and blob.size_mm < 50 and not could_be_dome


def _least_free_share(plane: Plane, blob: Blob) -> float:
    """The smaller and deeper a blob, the likelier it is part of a vessel, and the freer it must stand."""
    if blob.on_wall:
        return 0.58 if blob.size_mm > 11 else 0.8
    is_deep = plane.depth_mm[blob.row, blob.column] > 30
    return 0.85 if is_deep and blob.size_mm < _FORK_MM else 0.7


def _is_unlike_pneumonia(blob: Blob) -> bool:
    """Pneumonia makes round foci too, but seldom airless, sharp and free ones."""
    is_airless = blob.core_hu > (-100 if blob.size_mm <= MASS_MM else -30)
    return is_airless and blob.edge_hu > 680 and blob.halo_hu < -720 and blob.free > (0.6 if blob.on_wall else 0.85)


def _amid_opacities(plane: Plane, blob: Blob) -> bool:
    """Whether there is much opacity besides it. In a volume, a blob that is not itself marked as opacity is exempt."""
    chest, own_mm2 = plane.chest, 2 * blob.size_mm**2
    slices = 0.7 * blob.size_mm / (chest.stride * chest.slice_mm) if chest.is_volume else min(3, len(chest.searched))
    lung_mm2, opacity_mm2 = chest.searched_mm2
    is_widespread = opacity_mm2 - own_mm2 * slices > _PNEUMONIA_SHARE * lung_mm2
    in_slice = np.count_nonzero(plane.opacity) > 200 + own_mm2
    is_suspect = plane.opacity[blob.row, blob.column] or not chest.is_volume
    return bool(is_suspect and (is_widespread or in_slice))


def _ends_above_and_below(plane: Plane, blob: Blob, spot: Spot) -> bool:
    """Clear lung must lie above and below it, and nothing but a wall may lead away from it at half its thickness."""
    inner_mm, wall_mm = 0.7 * blob.size_mm + 2, 1.5 * blob.radius_mm + 3
    block = Block(plane.chest, spot, inner_mm + max(4, plane.chest.slice_mm, blob.radius_mm / 2), wall_mm)
    distance_mm = np.hypot(block.up_mm, block.across_mm)
    shell, clear = (distance_mm > inner_mm) & (distance_mm <= block.reach_mm), block.hu < _CLEAR_HU
    caps = [clear[shell & (rise_mm > distance_mm / 2)] for rise_mm in (block.up_mm, -block.up_mm)]
    if not all(cap.size and cap.mean() > (0.2 if blob.on_wall else 0.3) for cap in caps) or clear[shell].mean() < 0.5:
        return False

    solid = block.hu > _SOLID_HU - 70  # a vessel that crosses a thick slice is fainter
    if not plane.is_hilar(blob.row, blob.column):  # there, what leads to the mediastinum is a vessel
        walls = np.stack([opened_widely(each, wall_mm / block.grid_mm) for each in solid])
        solid &= ~walls & block.inside_chest_wall()
        if plane.lung[blob.row, blob.column]:
            solid &= block.lung() | (distance_mm < blob.radius_mm + 1)
    return block.encloses(solid, neck_mm=1.12 * blob.radius_mm)

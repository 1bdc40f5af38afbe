"""Nodules and masses: solid, rounded, bordered by clear lung, and not the cross-section of something longer."""

from collections.abc import Iterator
from typing import NamedTuple

import cc3d
import cv2
import numpy as np

from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.shapes import Mask, depth, hull, opened, opened_widely, shrunk
from pulmo.measure.signs.types import Spot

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


def find_nodules(plane: Plane) -> list[Spot]:
    spots = []
    for candidate in _candidates(plane):
        blob = _blob(plane, *candidate)
        if blob and _looks_like_a_nodule(plane, blob):
            spot = plane.spot(blob.row, blob.column, blob.size_mm, np.pi * blob.size_mm**2 / 4)
            if not plane.chest.is_volume or _ends_above_and_below(plane, blob, spot):
                spots.append(spot)
    return spots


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
    core_hu = np.median(rays[:, : max(1, int(0.7 * radius_mm))])
    size_mm, halo_hu = 2 * edges[free].mean() - 1, np.median(across[free, 5:8])
    carries_on = (edges == 0) | (edges > 1.4 * radius_mm + 1)
    arms = np.count_nonzero(carries_on & ~np.roll(carries_on, 1))
    on_wall = plane.depth_mm[row, column] < radius_mm + 3
    return Blob(row, column, radius_mm, size_mm, free.mean(), edge_hu, core_hu, halo_hu, arms, on_wall)


def _looks_like_a_nodule(plane: Plane, blob: Blob) -> bool:
    at = blob.row, blob.column
    if blob.size_mm > _LARGEST_MM or blob.free < _least_free(plane, blob):
        return False
    if blob.core_hu < -220 or blob.edge_hu < 500 or blob.halo_hu > _CLEAR_HU:
        return False
    if blob.size_mm < _FORK_MM and blob.arms > 1:
        return False
    # Pneumonia makes round foci too. Among other opacities, only a fully solid, sharp and free one counts.
    if _amid_opacities(plane, blob) and (
        blob.core_hu < -100 or blob.edge_hu < 650 or blob.free < (0.6 if blob.on_wall else 0.85)
    ):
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


def _least_free(plane: Plane, blob: Blob) -> float:
    """The smaller and deeper a blob, the likelier it is part of a vessel, and the freer it must stand."""
    if blob.on_wall:
        return 0.58 if blob.size_mm > 11 else 0.8
    is_deep = plane.depth_mm[blob.row, blob.column] > 30
    return 0.85 if is_deep and blob.size_mm < _FORK_MM else 0.7


def _amid_opacities(plane: Plane, blob: Blob) -> bool:
    """Whether it is marked as an opacity, and far from the only one."""
    own_mm2 = 2 * blob.size_mm**2
    is_widespread = plane.chest.opacity_share > _PNEUMONIA_SHARE + own_mm2 / np.count_nonzero(plane.lung)
    in_slice = np.count_nonzero(plane.opacity) > 200 + own_mm2
    return bool(plane.opacity[blob.row, blob.column] and (is_widespread or in_slice))


def _ends_above_and_below(plane: Plane, blob: Blob, spot: Spot) -> bool:
    """Clear lung must lie above and below it, and nothing but a wall may lead away from it at half its thickness."""
    chest = plane.chest
    inner_mm = 0.7 * blob.size_mm + 2
    outer_mm = inner_mm + max(4, chest.slice_mm, blob.radius_mm / 2)
    grid_mm = max(1, blob.radius_mm / 6)
    step = max(1, int(2 * grid_mm / chest.slice_mm))
    offsets_mm = chest.offsets_mm(spot.slice)
    slices = [i for i in np.flatnonzero(abs(offsets_mm) <= outer_mm + 1).tolist() if (i - spot.slice) % step == 0]
    wall_mm = 1.5 * blob.radius_mm + 3
    centre, pixel_mm = np.array(spot[1:3]), chest.pixel_mm[spot.slice]
    first = (centre - (outer_mm + wall_mm) / pixel_mm).clip(0).astype(int)
    box = tuple(map(slice, first, (centre + (outer_mm + wall_mm) / pixel_mm + 1).astype(int)))
    hu = np.stack([chest.hu(index, box, grid_mm) for index in slices])

    up_mm = offsets_mm[slices, None, None]
    row, column = (centre - first) * pixel_mm / grid_mm
    rows, columns = np.ogrid[: hu.shape[1], : hu.shape[2]]
    across_mm = np.hypot(rows - row, columns - column) * grid_mm
    distance_mm = np.hypot(up_mm, across_mm)
    shell = (distance_mm > inner_mm) & (distance_mm <= outer_mm)
    caps = [(hu < _CLEAR_HU)[shell & (rise_mm > distance_mm / 2)] for rise_mm in (up_mm, -up_mm)]
    if (
        not all(cap.size and cap.mean() > (0.2 if blob.on_wall else 0.3) for cap in caps)
        or np.mean(hu[shell] < _CLEAR_HU) < 0.5
    ):
        return False

    solid = hu > _SOLID_HU - 70
    if not plane.is_central(blob.row, blob.column):
        for each, index in zip(solid, slices, strict=True):
            each &= ~opened_widely(each, wall_mm / grid_mm) & _inside_chest_wall(chest, index, box, grid_mm)
    neck = max(1, round(0.56 * blob.radius_mm / grid_mm - 0.3))
    parts = cc3d.connected_components(np.stack([opened(each, neck) for each in solid]), connectivity=26)
    body = parts == parts[slices.index(spot.slice), round(row), round(column)]
    return not (body[[0, -1]].any() or body[:, across_mm > outer_mm].any())


def _inside_chest_wall(chest: Chest, index: int, box: tuple[slice, ...], grid_mm: float) -> Mask:
    inside = chest.regridded(hull(chest.masks.lungs[index] > 0).view(np.uint8)[box], index, grid_mm)
    return shrunk(inside.view(bool), 2)

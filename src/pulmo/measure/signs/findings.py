"""Gathers the spots of one sign, slice by slice, into a finding."""

import numpy as np
from numpy.typing import NDArray

from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.types import Finding, KeyImage, Spot
from pulmo.measure.volumes import LEVELS
from pulmo.scan.types import Side

_LEAST_RADIUS_MM = 10  # of the key image's circle
_SAME_SITE_MM = 8


def sites(chest: Chest, spots: list[Spot]) -> list[list[Spot]]:
    """Group the spots that show one thing in neighbouring slices. Each lone picture is a site of its own."""
    if chest.positions_mm is None:
        return [[spot for spot in spots if spot.slice == index] for index in sorted({spot.slice for spot in spots})]
    groups: list[list[Spot]] = []
    for spot in sorted(spots):
        touched = [group for group in groups if any(touch(chest, spot, other) for other in group[-8:])]
        groups = [group for group in groups if not any(group is each for each in touched)]
        groups.append(sorted([spot, *(each for group in touched for each in group)]))
    return groups


def touch(chest: Chest, one: Spot, other: Spot) -> bool:
    if abs(one.slice - other.slice) > chest.stride * chest.is_volume:
        return False
    row_mm, column_mm = chest.pixel_mm[one.slice]
    apart_mm = np.hypot((one.row - other.row) * row_mm, (one.column - other.column) * column_mm)
    return bool(apart_mm <= _SAME_SITE_MM + max(one.size_mm, other.size_mm) / 2)


def lung_levels(chest: Chest) -> NDArray[np.intp] | None:
    """By side and slice, the third of that lung's height, as an index into `LEVELS`."""
    if not (spacing := chest.scan.spacing):
        return None
    sampled = chest.masks.lungs[:, ::4, ::4]
    levels = []
    for side in Side:
        heights_mm = spacing.positions_mm[(sampled == side).any(axis=(1, 2))]
        top_mm, base_mm = (heights_mm if len(heights_mm) else spacing.positions_mm)[[-1, 0]]
        levels.append((3 * (top_mm - spacing.positions_mm) / (top_mm - base_mm or 1)).clip(0, 2).astype(int))
    return np.array(levels)


def finding(chest: Chest, groups: list[list[Spot]], levels: NDArray | None, slices_each: int) -> Finding:
    """`slices_each` is how many slices a spot stands for."""
    spots = [spot for group in groups for spot in group]
    best = max(spots, key=lambda spot: spot.area_mm2)
    radius_px = max(0.5 * best.size_mm + 5, _LEAST_RADIUS_MM) / chest.pixel_mm[best.slice].mean()
    zones = set() if levels is None else {(spot.side, levels[spot.side - 1, spot.slice]) for spot in spots}
    spacing = chest.scan.spacing
    return Finding(
        spots,
        KeyImage(slice=best.slice, row=round(best.row), column=round(best.column), radius_px=round(radius_px)),
        sides=tuple(Side(side).key for side in sorted({spot.side for spot in spots})),
        zones=tuple(f"{Side(side).key}_{LEVELS[level]}" for side, level in sorted(zones)),
        count=len(groups),
        size_mm=spacing and max(spot.size_mm for spot in spots),
        volume_ml=spacing and slices_each * sum(spot.area_mm2 * spacing.slabs_mm[spot.slice] for spot in spots) / 1000,
    )

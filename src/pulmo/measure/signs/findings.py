"""Gathers the spots of one sign, slice by slice, into a finding."""

import math

import numpy as np
from numpy.typing import NDArray

from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.types import Finding, KeyImage, Spot
from pulmo.measure.volumes import LEVELS
from pulmo.scan.types import Side

_LEAST_RADIUS_MM = 10  # of the key image's circle
_SAME_SITE_MM = 9


def sites(chest: Chest, spots: list[Spot]) -> list[list[Spot]]:
    """Group the spots that show one thing in neighbouring slices. Each lone picture is a site of its own."""
    if chest.positions_mm is None:
        return [[spot for spot in spots if spot.slice == index] for index in sorted({spot.slice for spot in spots})]
    finished: list[list[Spot]] = []
    growing: list[list[Spot]] = []
    for spot in sorted(spots):
        joined, apart = [spot], []
        for group in growing:
            if spot.slice - group[-1].slice > chest.stride:
                finished.append(group)
            elif any(overlap(chest, spot, other) for other in group[-8:]):
                joined = sorted(group + joined)
            else:
                apart.append(group)
        growing = [*apart, joined]
    return finished + growing


def overlap(chest: Chest, one: Spot, other: Spot) -> bool:
    """Whether the centre of the smaller lies in or just beside the larger."""
    if chest.positions_mm is None:
        rise_mm = 0 if one.slice == other.slice else math.inf
    else:
        rise_mm = chest.positions_mm[one.slice] - chest.positions_mm[other.slice]
    row_mm, column_mm = chest.pixel_mm[one.slice]
    apart_mm = math.hypot(rise_mm, (one.row - other.row) * row_mm, (one.column - other.column) * column_mm)
    return apart_mm <= _SAME_SITE_MM + max(one.size_mm, other.size_mm) / 2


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
        sites=len(groups),
        size_mm=max(spot.size_mm for spot in spots) if spacing else None,
        volume_ml=slices_each * sum(spot.area_mm2 * spacing.slabs_mm[spot.slice] for spot in spots) / 1000
        if spacing
        else None,
    )

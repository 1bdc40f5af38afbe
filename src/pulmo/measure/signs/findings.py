"""Gathers the spots of one sign, slice by slice, into a finding."""

import math

from pulmo.labels import Side
from pulmo.measure.regions import LEVELS, thirds
from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.types import Finding, KeyImage, Spot

_LEAST_RADIUS_MM = 10  # of the key image's circle
_SAME_SITE_MM = 9


def sites(chest: Chest, spots: list[Spot]) -> list[list[Spot]]:
    """Group the spots that show one thing in neighbouring slices. Each lone picture is a site of its own."""
    if chest.positions_mm is None:
        return [[spot for spot in spots if spot.slice == index] for index in sorted({spot.slice for spot in spots})]
    finished: list[list[Spot]] = []
    growing: list[list[Spot]] = []
    for spot in sorted(spots, key=_place):
        joined, apart = [spot], []
        for group in growing:
            if spot.slice - group[-1].slice > chest.stride:
                finished.append(group)
            elif any(overlap(chest, spot, other) for other in group[-8:]):
                joined = sorted(group + joined, key=_place)
            else:
                apart.append(group)
        growing = [*apart, joined]
    return finished + growing


def _place(spot: Spot) -> tuple[float, ...]:
    return spot.slice, spot.row, spot.column


def overlap(chest: Chest, one: Spot, other: Spot) -> bool:
    """Whether the centre of the smaller lies in or just beside the larger."""
    if chest.positions_mm is None:
        rise_mm = 0 if one.slice == other.slice else math.inf
    else:
        rise_mm = chest.positions_mm[one.slice] - chest.positions_mm[other.slice]
    row_mm, column_mm = chest.pixel_mm[one.slice]
    apart_mm = math.hypot(rise_mm, (one.row - other.row) * row_mm, (one.column - other.column) * column_mm)
    return apart_mm <= _SAME_SITE_MM + max(one.size_mm, other.size_mm) / 2


def finding(chest: Chest, groups: list[list[Spot]], slices_each: int) -> Finding:
    """`slices_each` is how many slices a spot stands for."""
    spots = tuple(spot for group in groups for spot in group)
    best = max(spots, key=lambda spot: spot.area_mm2)
    radius_px = max(0.5 * best.size_mm + 5, _LEAST_RADIUS_MM) / chest.pixel_mm[best.slice].mean()
    zones = set()
    if spacing := chest.scan.spacing:
        levels = thirds(chest.segmentation, spacing).argmax(axis=1)
        zones = {(spot.side, levels[spot.side - 1, spot.slice]) for spot in spots}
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

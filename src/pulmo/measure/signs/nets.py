"""Nets of lines, told apart by what their cells hold: ground glass, aerated lung, or air."""

import cv2
import numpy as np

from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.shapes import Mask, closed, grown, pieces, share, opened
from pulmo.measure.signs.types import Spot

_LINE_RIDGE = 25
_GLASS_HU = (-720, -250)


def find_nets(plane: Plane) -> tuple[dict[str, list[Spot]], Mask | None]:
    """The spots of each kind of net, and where the crazy paving lies."""
    noise = -np.percentile(plane.ridge[::3, ::3][plane.lung[::3, ::3]], 5)
    lines = plane.ridge > max(_LINE_RIDGE, 2.5 * noise)
    count, cells, stats, centres = cv2.connectedComponentsWithStats(
        (~lines & (plane.smooth < -200)).view(np.uint8), connectivity=4
    )
    area, span = stats[:, 4], stats[:, 2:4].max(axis=1)
    columns, rows = np.nan_to_num(centres).round().astype(int).T
    is_cell = (
        (area >= 3)
        & (span <= 28)
        & (area > 0.3 * span**2)
        & plane.within[rows, columns]
        & (cells[rows, columns] == np.arange(count))
    )
    is_cell[0] = False
    hu = plane.smooth[rows, columns]
    kinds = {
        "crazy_paving": (
            is_cell & (hu > _GLASS_HU[0]) & (hu < -300) & plane.opacity[rows, columns] & (area >= 8),
            5,
            16,
        ),
        "septal_thickening": (is_cell & (hu <= _GLASS_HU[0]) & (area >= 45), 4, 24),
        "honeycombing": (
            is_cell
            & (cv2.erode(plane.hu, None)[rows, columns] < -850)
            & (area < 70)
            & (cv2.morphologyEx(plane.smooth, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))[rows, columns] > -600)
            & (plane.depth_mm[rows, columns] < 25),
            6,
            14,
        ),
    }
    spots: dict[str, list[Spot]] = {key: [] for key in kinds}
    paving = None
    for key, (chosen, least, reach_mm) in kinds.items():
        members = np.flatnonzero(chosen)
        if len(members) < least:
            continue
        near = np.linalg.norm(centres[members, None] - centres[members], axis=2) <= reach_mm
        members = members[near[near.sum(axis=1) >= least].any(axis=0)]
        if len(members):
            region = closed(grown(np.isin(cells, members), 2), 3)
            spots[key] = [
                plane.spot(each.row, each.column, max(each.mask.shape), each.area) for each in pieces(region, 150)
            ]
            if key == "crazy_paving":
                paving = region
    return spots, paving

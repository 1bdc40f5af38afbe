"""Reticulation: meshes of lines, told apart by what their cells hold: ground glass, aerated lung, or air."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Lesion
from pulmo.measure.figures import Measurements
from pulmo.measure.signs.detectors import IN_SLICE, RULES, register
from pulmo.measure.signs.detectors.from_masks import enough_of
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.types import Details, Finding, Spot
from pulmo.measure.signs.wording import described, sized
from pulmo.morphology import Mask, closed, grown, pieces
from pulmo.signs import SIGNS

_LEAST_RIDGE = 25  # a line 1 mm thick and about 110 HU above its surroundings
_ABOVE_NOISE = 2.1
_WIDEST_CELL_MM = 28  # a secondary lobule
_GLASS_HU = (-720, -280)
_CYST_HU, _CYST_WALL_HU = -850, -600
_SUBPLEURAL_MM = 25
_LEAST_MESH_MM2 = 200


class Cluster(NamedTuple):
    """So many cells must lie so near to one of them."""

    cells: int
    reach_mm: float


_CLUSTERS = {"crazy_paving": Cluster(6, 14), "septal_thickening": Cluster(4, 24), "honeycombing": Cluster(6, 14)}


def find_reticulation(sign: str, plane: Plane) -> list[Spot]:
    if (mesh := plane.once(_meshes).get(sign)) is None:
        return []
    outline = mesh if SIGNS[sign].label else None
    return [plane.spot_of(piece, outline) for piece in pieces(mesh, _LEAST_MESH_MM2)]


IN_SLICE.update({sign: partial(find_reticulation, sign) for sign in _CLUSTERS})


@register(RULES, "crazy_paving")
def crazy_paving(finding: Finding | None, measurements: Measurements) -> Details | None:
    """Also where only the segmentation marks it."""
    if finding is None:
        return enough_of([Lesion.CRAZY_PAVING], None, measurements)
    return described(finding) | sized(measurements.involvement.by_class[Lesion.CRAZY_PAVING.key])


def _meshes(plane: Plane) -> dict[str, Mask]:
    """Where each kind of mesh lies, for the kinds that there are."""
    # The ridge is negative only in small round pits. Anatomy has few, so its lowest values measure the noise.
    noise = -np.percentile(plane.ridge[::3, ::3][plane.lung[::3, ::3]], 5) if plane.lung[::3, ::3].any() else 0
    between_lines = (plane.ridge < max(_LEAST_RIDGE, _ABOVE_NOISE * noise)) & (plane.smooth < -200)
    count, cells, stats, centres = cv2.connectedComponentsWithStats(between_lines.view(np.uint8), connectivity=4)
    area_mm2, span_mm = stats[:, 4], stats[:, 2:4].max(axis=1)
    at = tuple(np.nan_to_num(centres).round().astype(int).T[::-1])
    is_cell = (area_mm2 >= 3) & (span_mm <= _WIDEST_CELL_MM) & (area_mm2 > 0.3 * span_mm**2)
    is_cell &= plane.within[at] & (cells[at] == np.arange(count)) & between_lines[at]
    if np.count_nonzero(is_cell) < min(cluster.cells for cluster in _CLUSTERS.values()):
        return {}

    hu = plane.smooth[at]
    is_cyst = is_cell & (area_mm2 < 70) & (plane.depth_mm[at] < _SUBPLEURAL_MM) & (hu < _CYST_WALL_HU)
    if np.count_nonzero(is_cyst) >= _CLUSTERS["honeycombing"].cells:
        walls_hu = cv2.morphologyEx(plane.smooth, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))[at]
        is_cyst &= (cv2.erode(plane.hu, np.ones((3, 3), np.uint8))[at] < _CYST_HU) & (walls_hu > _CYST_WALL_HU)
    kinds = {
        "crazy_paving": is_cell & (area_mm2 >= 5) & (hu > _GLASS_HU[0]) & (hu < _GLASS_HU[1]) & plane.opacity[at],
        "septal_thickening": is_cell & (area_mm2 >= 45) & (hu <= _GLASS_HU[0]),
        "honeycombing": is_cyst,
    }
    members = {key: _clustered(np.flatnonzero(chosen), centres, _CLUSTERS[key]) for key, chosen in kinds.items()}
    return {key: closed(grown(np.isin(cells, own), 2), 3) for key, own in members.items() if len(own)}


def _clustered(members: NDArray, centres: NDArray, cluster: Cluster) -> NDArray:
    near = np.linalg.norm(centres[members, None] - centres[members], axis=2) <= cluster.reach_mm
    return members[near[near.sum(axis=1) >= cluster.cells].any(axis=0)]

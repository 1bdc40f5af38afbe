"""Where to look for the signs that the masks and the measurements decide."""

import cv2
import numpy as np

from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.shapes import Mask, pieces, share
from pulmo.measure.signs.types import Spot
from pulmo.measure.slices import EMPHYSEMA_HU
from pulmo.scan.types import Lesion

_WINDOW_MM = 21
_LEAST_FOCUS_MM2 = 30


def find_views(plane: Plane) -> dict[str, list[Spot]]:
    regions = {"emphysema": plane.lung & (plane.smooth < EMPHYSEMA_HU)}
    if plane.lesions.any():
        regions |= {
            "ground_glass": plane.lesions == Lesion.GROUND_GLASS,
            "consolidation": plane.lesions == Lesion.CONSOLIDATION,
            "pleural_effusion": plane.lesions == Lesion.PLEURAL_EFFUSION,
            "marked_paving": plane.lesions == Lesion.CRAZY_PAVING,  # by an engine that has the class
            "opacity": plane.opacity,
        }
    views = {key: _densest(plane, region) for key, region in regions.items()}
    if not plane.chest.scan.spacing and plane.opacity.any():
        foci = pieces(plane.opacity, _LEAST_FOCUS_MM2)
        views["focus"] = [plane.spot(focus.row, focus.column, max(focus.mask.shape), focus.area) for focus in foci]
    return views


def _densest(plane: Plane, region: Mask) -> list[Spot]:
    area_mm2 = np.count_nonzero(region)
    if not area_mm2:
        return []
    *_, (column, row) = cv2.minMaxLoc(share(region, _WINDOW_MM), region.view(np.uint8))
    return [plane.spot(row, column, min(2 * np.sqrt(area_mm2 / np.pi), 3 * _WINDOW_MM), area_mm2)]

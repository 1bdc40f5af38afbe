"""Where to look for the signs that the masks and the measurements decide."""

from itertools import compress

import cv2
import numpy as np

from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.types import Spot
from pulmo.measure.slices import EMPHYSEMA_HU
from pulmo.morphology import Mask, pieces, share
from pulmo.scan.types import Lesion, Side

EMPHYSEMA_PERCENT = 6
_WINDOW_MM = 21
_LEAST_FOCUS_MM2 = 30


def find_views(plane: Plane) -> dict[str, list[Spot]]:
    if not plane.lesions.any():
        return {}
    regions = {
        "ground_glass": plane.lesions == Lesion.GROUND_GLASS,
        "consolidation": plane.lesions == Lesion.CONSOLIDATION,
        "pleural_effusion": plane.lesions == Lesion.PLEURAL_EFFUSION,
        "marked_paving": plane.lesions == Lesion.CRAZY_PAVING,  # by an engine that has the class
        "opacity": plane.opacity,
    }
    views = {key: [_densest(plane, region)] for key, region in regions.items() if region.any()}
    if not plane.chest.scan.spacing:  # where the measurements count no lesions
        foci = pieces(plane.opacity, _LEAST_FOCUS_MM2)
        views["focus"] = [plane.spot(focus.row, focus.column, max(focus.mask.shape), focus.area) for focus in foci]
    return views


def find_emphysema(plane: Plane) -> list[Spot]:
    """A spot for each lung that has its share of low density in this slice."""
    low = plane.smooth < EMPHYSEMA_HU
    lungs = [plane.sides == side for side in Side]
    is_affected = [100 * np.count_nonzero(lung & low) > EMPHYSEMA_PERCENT * np.count_nonzero(lung) for lung in lungs]
    return [_densest(plane, lung & low) for lung in compress(lungs, is_affected)]


def _densest(plane: Plane, region: Mask) -> Spot:
    area_mm2 = int(np.count_nonzero(region))
    *_, (column, row) = cv2.minMaxLoc(share(region, _WINDOW_MM), region.view(np.uint8))
    return plane.spot(row, column, min(2 * np.sqrt(area_mm2 / np.pi), 3 * _WINDOW_MM), area_mm2)

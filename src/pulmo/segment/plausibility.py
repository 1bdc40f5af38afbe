"""Decides whether what was segmented is a chest CT at all, so that a failure never reads as a clear chest."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.errors import InputError
from pulmo.scan.geometry import Spacing
from pulmo.scan.hounsfield import require_hu
from pulmo.scan.segmentation import Coverage, Segmentation
from pulmo.scan.types import Scan
from pulmo.segment.likeness import without_other_pictures

FEWEST_PICTURES = 8  # of lung, to bear out a normal chest

_CHEST_REMEDY = "Give a CT of the chest"
_LEAST_SLICE_CM2 = 20  # of lung, in the slice that has most
_LEAST_WHOLE_LUNGS_ML = 300
_CUT_OFF_SHARE = 0.12  # of the largest slice's lung, still present in an end slice
_CUT_EDGE_MM = 25
_FRINGE_MM = 120  # less lung than this at one end of a longer scan means a study of the neck or abdomen
_LEAST_WALLED_SHARE = 0.55  # of the outline; the rest may border on a pneumothorax or the edge of the field of view
_LOPSIDED_SHARE = 0.25


def segment_chest(scan: Scan, segment: Callable[[Scan], Segmentation]) -> Segmentation:
    """An engine's segmentation with its coverage and warnings; or `InputError` for what is no chest CT."""
    if scan.spacing is None:
        found = without_other_pictures(scan, segment(scan))
        return replace(found, coverage=Coverage(sufficient=bool(found.lung_px.any(axis=1).sum() >= FEWEST_PICTURES)))
    require_hu(scan.hu, scan.name)
    found = segment(scan)
    coverage = _coverage(scan, scan.spacing, found.lungs, found.lung_px.sum(axis=1))
    warnings = []
    if not coverage.complete:
        where = " and ".join(coverage.cut_off)
        warnings.append(f"The lungs are cut off at the {where}: every figure covers only the part in the scan.")
    right, left = scan.spacing.voxel_ml @ found.lung_px
    if min(right, left) < _LOPSIDED_SHARE * (right + left) and coverage.complete:
        warnings.append(
            f"The {'right' if right < left else 'left'} lung is very small or was not found. If it is collapsed, "
            "airless or under fluid rather than removed, the involvement is underestimated: check the images."
        )
    return replace(found, coverage=coverage, warnings=tuple(warnings))


def _coverage(scan: Scan, spacing: Spacing, lungs: NDArray[np.uint8], pixels: NDArray) -> Coverage:
    widest = int(pixels.argmax())
    area_cm2 = pixels * spacing.pixel_mm2 / 100
    no_lungs = InputError(scan.name, "no lungs were found: it is a head, neck, abdomen or other scan", _CHEST_REMEDY)
    if area_cm2[widest] < _LEAST_SLICE_CM2 or not _is_walled_air(scan.axial[widest], lungs[widest]):
        raise no_lungs

    # Lungs have no gap in height. What lies beyond one is something else, such as air between the neck and an arm.
    runs = np.cumsum(pixels == 0)
    area_cm2[runs != runs[widest]] = 0
    base, top = area_cm2[[0, -1]] > _CUT_OFF_SHARE * area_cm2[widest]
    volume_ml = spacing.voxel_ml @ pixels
    height_mm = spacing.slabs_mm[area_cm2 > _CUT_OFF_SHARE * area_cm2[widest]].sum()
    if not (base or top) and volume_ml < _LEAST_WHOLE_LUNGS_ML:
        raise no_lungs
    if base != top and height_mm < min(_FRINGE_MM, 0.6 * spacing.slabs_mm.sum()):
        part, study = ("bases", "an abdomen") if top else ("tips", "a head or neck")
        cause = f"it shows only the lung {part} ({height_mm:.0f} mm, {volume_ml:.0f} mL), as {study} scan does"
        raise InputError(scan.name, cause, _CHEST_REMEDY)

    side = _length_on_edge_px(scan.axial[widest], lungs.max(axis=0) > 0) * spacing.column_mm > _CUT_EDGE_MM
    cut_off = [where for where, is_cut in (("top", top), ("base", base), ("side", side)) if is_cut]
    return Coverage.model_validate({"complete": not cut_off, "sufficient": not cut_off, "cut_off": cut_off})


def _is_walled_air(hu: NDArray[np.int16], lungs: NDArray[np.uint8]) -> bool:
    """Lungs hold air and have tissue around them, which the air beside a body has not."""
    near, far = (cv2.dilate(lungs, np.ones((size, size), np.uint8)) > 0 for size in (3, 3 + len(lungs) // 40))
    wall = hu[far & ~near]
    return bool(np.percentile(hu[lungs > 0], 5) < -500 and wall.size and np.mean(wall > -400) > _LEAST_WALLED_SHARE)


def _length_on_edge_px(hu: NDArray[np.int16], footprint: NDArray[np.bool_]) -> float:
    """How much lung lies along the edge of the field of view, which is round where the corners are padding."""
    field = np.ones(hu.shape, np.uint8)
    rows, columns = hu.shape
    circle = cv2.circle(np.zeros_like(field), (columns // 2, rows // 2), rows // 2 + 1, 1, -1)
    if rows == columns and np.ptp(hu[cv2.dilate(circle, np.ones((5, 5), np.uint8)) == 0]) == 0:
        field = circle
    inner = cv2.erode(field, np.ones((5, 5), np.uint8), borderValue=0)
    return np.count_nonzero(footprint & (inner == 0)) / 2

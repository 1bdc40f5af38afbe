"""Decides whether what was segmented is a chest CT at all, so that a failure never reads as a clear chest."""

from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.errors import InputError
from pulmo.record import Record
from pulmo.scan.geometry import Spacing, bounds
from pulmo.scan.types import Masks, Scan

_CHEST_REMEDY = "Give a CT of the chest"
_LEAST_SLICE_CM2 = 20  # of lung, in the slice that has most
_LEAST_WHOLE_LUNGS_ML = 300
_CUT_OFF_SHARE = 0.12  # of the largest slice's lung, still present in an end slice
_CUT_EDGE_MM = 25
_FRINGE_MM = 120  # less lung than this at one end of a longer scan is the fringe of another study
_LOPSIDED_SHARE = 0.25

_LEAST_PICTURE_SHARE = 0.015
_LEAST_EDGE_HU = 330  # across the lung's outline. An X-ray's is soft; a CT's is a step of about 700
_LEAST_DETAIL_HU = 3  # a soft-tissue window shows the lung as plain black


class Coverage(Record):
    """Whether the scan holds all of both lungs. Pictures never do."""

    complete: bool
    cut_off: tuple[Literal["top", "base", "side"], ...] = ()


def assess(scan: Scan, masks: Masks) -> tuple[Coverage, list[str]]:
    """The coverage and warnings; or `InputError`. Pictures that show no CT lung have their masks cleared."""
    if scan.spacing is None:
        return Coverage(complete=False), _assess_pictures(scan, masks)
    pixels = np.array([[np.count_nonzero(plane == side) for side in (1, 2)] for plane in masks.lungs])
    coverage = _assess_volume(scan, scan.spacing, masks.lungs, pixels.sum(axis=1))
    warnings = []
    if not coverage.complete:
        where = " and ".join(coverage.cut_off)
        warnings.append(f"The lungs are cut off at the {where}: every figure covers only the part in the scan.")
    right, left = scan.spacing.voxel_ml @ pixels
    if min(right, left) < _LOPSIDED_SHARE * (right + left) and coverage.complete:
        warnings.append(
            f"The {'right' if right < left else 'left'} lung is very small or was not found. If it is collapsed, "
            "airless or under fluid rather than removed, the involvement is underestimated: check the images."
        )
    return coverage, warnings


def _assess_volume(scan: Scan, spacing: Spacing, lungs: NDArray[np.uint8], pixels: NDArray) -> Coverage:
    widest = int(pixels.argmax())
    area_cm2 = pixels * spacing.pixel_mm2 / 100
    no_lungs = InputError(scan.name, "no lungs were found: it is a head, neck, abdomen or other scan", _CHEST_REMEDY)
    if area_cm2[widest] < _LEAST_SLICE_CM2 or np.percentile(scan.axial[widest][lungs[widest] > 0], 5) > -500:
        raise no_lungs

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
    return Coverage.model_validate({"complete": not cut_off, "cut_off": cut_off})


def _length_on_edge_px(hu: NDArray[np.int16], footprint: NDArray[np.bool_]) -> float:
    """How much lung lies along the edge of the field of view, which is round where the corners are padding."""
    field = np.ones(hu.shape, np.uint8)
    rows, columns = hu.shape
    circle = cv2.circle(np.zeros_like(field), (columns // 2, rows // 2), rows // 2 + 1, 1, -1)
    if rows == columns and np.ptp(hu[cv2.dilate(circle, np.ones((5, 5), np.uint8)) == 0]) == 0:
        field = circle
    inner = cv2.erode(field, np.ones((5, 5), np.uint8), borderValue=0)
    return np.count_nonzero(footprint & (inner == 0)) / 2


def _assess_pictures(scan: Scan, masks: Masks) -> list[str]:
    faults = {stack[0].start: _picture_fault(scan.axial[stack], masks.lungs[stack]) for stack in scan.stacks}
    if all(faults.values()):
        raise InputError(scan.name, str(faults[0]), "Give axial chest CT slices in a lung window, or the DICOM study")
    for stack in scan.stacks:
        if faults[stack[0].start]:
            masks.lungs[stack] = masks.lesions[stack] = 0
    left_out = [scan.slice_name(index) for index, fault in faults.items() if fault]
    names = ", ".join(left_out[:8]) + (" and more" if len(left_out) > 8 else "")
    return [f"No lung in a CT lung window was found in {names}; nothing is measured there."] if left_out else []


def _picture_fault(hu: NDArray[np.int16], lungs: NDArray[np.uint8]) -> str | None:
    widest = int(np.count_nonzero(lungs, axis=(1, 2)).argmax())
    lung = (lungs[widest] > 0).view(np.uint8)
    if lung.mean() < _LEAST_PICTURE_SHARE:
        return "no lungs were found in it"
    # At one size, so that the outline's width means the same in every picture.
    box = np.s_[:, :] if lung.mean() > 0.3 else bounds(lung, len(lung) // 16)
    image, lung = (cv2.resize(each[box], (256, 208), interpolation=cv2.INTER_AREA) for each in (hu[widest], lung))
    square = np.ones((5, 5), np.uint8)
    outline = cv2.morphologyEx(lung, cv2.MORPH_GRADIENT, square[:2, :2]) > 0
    step_hu = cv2.morphologyEx(cv2.medianBlur(image, 3), cv2.MORPH_GRADIENT, square)[outline]
    if not outline.any() or np.percentile(step_hu, 70) < _LEAST_EDGE_HU:
        return "it is not a CT slice: it has no sharply outlined lungs, and may be an X-ray or a photograph"
    detail_hu = np.abs(image - cv2.blur(image, (5, 5)))[cv2.erode(lung, square) > 0]
    if detail_hu.size and np.percentile(detail_hu, 40) < _LEAST_DETAIL_HU:
        return "its lungs are plain black, as in a soft-tissue window, where lesions can't be seen"
    return None

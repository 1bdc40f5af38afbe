"""Tells a picture of a chest CT slice from an X-ray, a photograph or a slice in the wrong window."""

from dataclasses import replace
from itertools import compress

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.errors import InputError
from pulmo.scan.geometry import bounds
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan

_LUNG_SHARE = (0.012, 0.82)  # of the picture
_LEAST_CONTRAST_HU = 500  # between the chest wall and clear lung; the next two are shares of it
_MOST_WALL_SPREAD = 0.17  # a lung window shows the chest wall as an even grey
_LEAST_CRISPNESS = 0.52  # the step in density at the lung's edge, minus twice that spread: 0.9 in CT, 0.3 in an X-ray
_LEAST_DETAIL_HU = 1.5


def without_other_pictures(scan: Scan, segmentation: Segmentation) -> Segmentation:
    """Clears, with a warning, the masks of pictures that show no CT lung. Raises `InputError` if none does."""
    lungs, lesions = segmentation.lungs, segmentation.lesions
    faults = [_fault(scan.axial[stack], lungs[stack], lesions[stack]) for stack in scan.stacks]
    if all(faults):
        raise InputError(scan.name, str(faults[0]), "Give axial chest CT slices in a lung window, or the DICOM study")
    if not (left_out := [stack[0] for stack in compress(scan.stacks, faults)]):
        return segmentation
    kept = np.ones((len(scan.axial), 1, 1), np.uint8)
    kept[np.r_[*left_out]] = 0
    names = ", ".join(scan.slice_name(each.start) for each in left_out[:8]) + (" and more" if len(left_out) > 8 else "")
    warning = f"No lung in a CT lung window was found in {names}; nothing is measured there."
    return replace(segmentation, lungs=lungs * kept, lesions=lesions * kept, warnings=(warning,))


def _fault(hu: NDArray[np.int16], lungs: NDArray[np.uint8], lesions: NDArray[np.uint8]) -> str | None:
    widest = int(np.count_nonzero(lungs, axis=(1, 2)).argmax())
    lung = (lungs[widest] > 0).view(np.uint8)
    if not _LUNG_SHARE[0] < lung.mean() < _LUNG_SHARE[1]:
        return "no lungs were found in it"
    # At one size, so that the outline's width means the same in every picture.
    box = bounds(lung, len(lung) // 16)
    planes = hu[widest], lung, lesions[widest]
    image, lung, lesion = (cv2.resize(each[box], (256, 208), interpolation=cv2.INTER_AREA) for each in planes)
    inner = cv2.erode(lung, _square(7)) > 0
    wall = (cv2.dilate(lung, _square(21)) > 0) & (cv2.dilate(lung, _square(7)) == 0)
    if not (inner.any() and wall.any()):
        return "no lungs were found in it"
    if np.percentile(np.abs(image - cv2.blur(image, (5, 5)))[inner], 40) < _LEAST_DETAIL_HU:
        return "it shows no lung markings, as in a soft-tissue window, where lesions can't be seen"

    image = cv2.medianBlur(image, 3)
    clear = inner & (lesion == 0)
    air_hu = np.median(image[clear]) if clear.sum() > 0.1 * inner.sum() else np.percentile(image[inner], 10)
    wall_hu = np.median(image[wall])
    contrast_hu, spread_hu = wall_hu - air_hu, np.median(np.abs(image[wall] - wall_hu))
    outline = cv2.morphologyEx(lung, cv2.MORPH_GRADIENT, _square(2)) > 0
    step_hu = np.percentile(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _square(5))[outline], 70)
    is_crisp = step_hu - 2 * spread_hu >= _LEAST_CRISPNESS * contrast_hu
    if contrast_hu < _LEAST_CONTRAST_HU or spread_hu > _MOST_WALL_SPREAD * contrast_hu or not is_crisp:
        return "it has no sharply outlined lungs within an even chest wall, so it may be an X-ray or a photograph"
    return None


def _square(size: int) -> NDArray[np.uint8]:
    return np.ones((size, size), np.uint8)

"""One form for every input: a few slices of lung alone, at one size and sharpness."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.scan.geometry import bounds
from pulmo.scan.greys import TISSUE_HU
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.threads import threaded

WINDOW_HU = (-1100, 250)  # the encoder's, whatever the segmentation network's may be
SLICES = 14
SHAPE = (160, 208)
_LEAST_AREA = 0.2  # of the largest slice's lung; a tip or base blown up to this size looks like nothing else
_RIM_PX = 5
_BLUR_PX = 0.6  # hides the kernel, the resolution and the compression


class Canonical(NamedTuple):
    """Arrays of (slice, row, column). Outside the lungs `hu` is plain tissue."""

    hu: NDArray[np.float32]
    lungs: NDArray[np.uint8]
    lesions: NDArray[np.uint8]
    inner: NDArray[np.bool_]  # the lung without its rim


def canonical(scan: Scan, segmentation: Segmentation) -> Canonical:
    def plane(index: int) -> tuple[NDArray, ...]:
        lungs, lesions = segmentation.lungs[index], segmentation.lesions[index]
        box = bounds(lungs | lesions)
        hu = np.where(lungs[box] > 0, scan.axial[index][box].clip(WINDOW_HU[0], TISSUE_HU), TISSUE_HU)
        hu = cv2.GaussianBlur(_fitted(hu.astype(np.float32), cv2.INTER_AREA, TISSUE_HU), (0, 0), _BLUR_PX)
        lungs, lesions = (_fitted(mask[box], cv2.INTER_NEAREST_EXACT, 0) for mask in (lungs, lesions))
        return hu, lungs, lesions, cv2.erode(lungs, np.ones((_RIM_PX, _RIM_PX), np.uint8)) > 0

    return Canonical(*map(np.stack, zip(*threaded(plane, chosen_slices(segmentation)), strict=True)))


def chosen_slices(segmentation: Segmentation) -> list[int]:
    """Evenly spread over the slices that show enough lung."""
    areas = segmentation.lung_px.sum(axis=1)
    usable = np.flatnonzero(areas >= _LEAST_AREA * areas.max())
    count = min(SLICES, len(usable))
    return usable[((np.arange(count) + 0.5) * len(usable) / count).astype(int)].tolist()


def _fitted(image: NDArray, method: int, outside: float) -> NDArray:
    margin = 4
    rows, columns = (length - 2 * margin for length in SHAPE)
    return np.pad(cv2.resize(image, (columns, rows), interpolation=method), margin, constant_values=outside)

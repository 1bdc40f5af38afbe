"""How dense the lungs are, and where in each slice the opacities lie."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import OPACITIES
from pulmo.morphology import hull
from pulmo.scan.geometry import bounds
from pulmo.scan.segmentation import Segmentation, is_any
from pulmo.scan.types import Scan
from pulmo.threads import threaded

EMPHYSEMA_HU = -950
_DENOISING_SIGMA_MM = 1.0


class Tally(NamedTuple):
    """Counts of pixels, and sums of HU over them."""

    lung: float = 0
    lung_hu: float = 0
    emphysema: float = 0
    emphysema_denoised: float = 0
    opacity: float = 0
    opacity_hu: float = 0
    peripheral: float = 0  # of the opacity
    posterior: float = 0


def tallies(scan: Scan, segmentation: Segmentation) -> NDArray[np.float64]:
    """A row for each slice, with the fields of `Tally`."""
    pixel_mm = np.sqrt(scan.spacing.pixel_mm2) if scan.spacing else 1.0
    planes: list[tuple[NDArray, NDArray, NDArray]] = []
    for stack in scan.stacks:
        hu, lungs, lesions = (array[stack] for array in (scan.axial, segmentation.lungs, segmentation.lesions))
        marked = lungs.max(axis=0) | lesions.max(axis=0)
        box = np.s_[:, *bounds(marked)] if marked.any() else np.s_[:, :1, :1]
        planes += zip(hu[box], lungs[box], lesions[box], strict=True)
    return np.array(threaded(lambda each: _tally(*each, pixel_mm), planes), np.float64)


def _tally(hu: NDArray, lungs: NDArray, lesions: NDArray, pixel_mm: float) -> Tally:
    lung = lungs > 0
    if not (lung_px := np.count_nonzero(lung)):
        return Tally()
    denoised = cv2.GaussianBlur(hu, (0, 0), _DENOISING_SIGMA_MM / pixel_mm)
    emphysema = (int(np.count_nonzero(lung & (each < EMPHYSEMA_HU))) for each in (hu, denoised))
    tally = Tally(int(lung_px), cv2.mean(hu, lungs)[0] * lung_px, *emphysema)
    opacity = lung & is_any(lesions, OPACITIES)
    if not opacity.any():
        return tally
    behind = np.cumsum(np.count_nonzero(lung, axis=1)) > lung_px / 2
    return tally._replace(
        opacity=int(np.count_nonzero(opacity)),
        opacity_hu=hu[opacity].sum(dtype=float),
        posterior=int(np.count_nonzero(opacity[behind])),
        peripheral=int(np.count_nonzero(opacity & _outer_half(lung))),
    )


def _outer_half(lung: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The half of the lung's area nearest the chest wall, which is taken as the hull around both lungs."""
    small = np.pad(lung[::2, ::2], 1)
    if not small.any():
        return lung
    depth = cv2.distanceTransform(hull(small).view(np.uint8), cv2.DIST_L2, 5)
    outer = (depth <= np.median(depth[small]))[1:-1, 1:-1]
    return outer.repeat(2, axis=0).repeat(2, axis=1)[: lung.shape[0], : lung.shape[1]]

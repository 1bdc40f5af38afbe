"""What one slice contributes to the figures, in pixels."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.scan.types import Lesion, Side

EMPHYSEMA_HU = -950
_DENOISING_SIGMA_MM = 1.0
_CLASSES = len(Lesion) + 1


class Tally(NamedTuple):
    pixels: NDArray  # by side and lesion class; class 0 is clear lung
    peripheral: float = 0  # opacity pixels
    posterior: float = 0
    lung_hu: float = 0  # sums
    opacity_hu: float = 0
    emphysema: float = 0
    emphysema_denoised: float = 0


def tally(hu: NDArray, lungs: NDArray, lesions: NDArray, midline: int, pixel_mm: float) -> Tally:
    """`midline` is the column that gives fluid, which lies outside both lungs, its side."""
    codes = lungs * np.uint8(_CLASSES) + lesions
    pixels = cv2.calcHist([codes], [0], None, [3 * _CLASSES], [0, 3 * _CLASSES]).reshape(3, _CLASSES).astype(float)
    fluid = pixels[0, Lesion.PLEURAL_EFFUSION]
    on_right = np.count_nonzero(lesions[:, :midline] == Lesion.PLEURAL_EFFUSION) if fluid else 0
    pixels[[Side.RIGHT, Side.LEFT], Lesion.PLEURAL_EFFUSION] = on_right, fluid - on_right
    lung_pixels, clear_pixels = pixels[1:, : Lesion.PLEURAL_EFFUSION].sum(), pixels[1:, 0].sum()
    if not lung_pixels:
        return Tally(pixels[1:])

    lung = lungs > 0
    denoised = cv2.GaussianBlur(hu, (0, 0), _DENOISING_SIGMA_MM / pixel_mm)
    counted = Tally(
        pixels[1:],
        lung_hu=cv2.mean(hu, lungs)[0] * lung_pixels,
        emphysema=int(np.count_nonzero(lung & (hu < EMPHYSEMA_HU))),
        emphysema_denoised=int(np.count_nonzero(lung & (denoised < EMPHYSEMA_HU))),
    )
    if lung_pixels == clear_pixels:
        return counted
    opacity = lung & (lesions > 0)
    behind = np.cumsum(np.count_nonzero(lung, axis=1)) > lung_pixels / 2
    return counted._replace(
        opacity_hu=hu[opacity].sum(dtype=float),
        posterior=int(np.count_nonzero(opacity[behind])),
        peripheral=int(np.count_nonzero(opacity & _outer_half(lung))),
    )


def _outer_half(lung: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The half of the lung's area nearest the chest wall, which is taken as the hull around both lungs."""
    small = np.pad(lung[::2, ::2], 1).view(np.uint8)
    outlines, _ = cv2.findContours(small, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return lung
    hull = cv2.fillConvexPoly(np.zeros_like(small), cv2.convexHull(np.vstack(outlines)), 1)
    depth = cv2.distanceTransform(hull, cv2.DIST_L2, 5)
    outer = (depth <= np.median(depth[small > 0]))[1:-1, 1:-1]
    return outer.repeat(2, axis=0).repeat(2, axis=1)[: lung.shape[0], : lung.shape[1]]

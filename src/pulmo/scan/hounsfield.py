"""Stored values to Hounsfield units, and the check that a volume really holds them."""

import numpy as np
from numpy.typing import NDArray

from pulmo.errors import InputError

LOWEST_HU = -1024
_PADDING_FROM = 31000  # negative padding read as unsigned, such as 63536; no metal is this dense


def as_hu(stored: NDArray, slope: float = 1, intercept: float = 0) -> NDArray[np.int16]:
    """Rescale, with padding and NaN as air. A volume goes plane by plane, so that no float copy of it is made."""
    if stored.ndim == 3:
        hu = np.empty_like(stored, np.int16)
        slowest = np.abs(stored.strides).argmax()
        for target, plane in zip(np.moveaxis(hu, slowest, 0), np.moveaxis(stored, slowest, 0), strict=True):
            target[:] = as_hu(plane, slope, intercept)
        return hu
    values = stored.astype(np.float32)
    values *= slope
    values += intercept
    np.fmax(values, LOWEST_HU, out=values)
    values[values >= _PADDING_FROM] = LOWEST_HU
    return np.rint(values, out=values).astype(np.int16)


def require_hu(volume: NDArray[np.int16], name: str) -> None:
    """Refuse a volume whose air and soft tissue aren't where a CT has them."""
    sample = volume[tuple(slice(None, None, max(length // 64, 1)) for length in volume.shape)]
    low, high = int(sample.min()), int(sample.max())

    def share(lowest: int, highest: int) -> float:
        return float(np.mean((sample >= lowest) & (sample <= highest)))

    if low == high:
        cause = f"every voxel is {low}"
    elif low >= 0 and high <= 255:
        cause = f"its values run from {low} to {high}, as in an 8-bit, normalised or mask image, not in HU"
    elif share(850, 1200) > 0.1:
        cause = "its soft tissue lies near 1000 instead of 0, so the values are offset from HU by about 1000"
    elif low > -700:
        cause = f"its values run from {low} to {high} with no air near -1000 HU, so it is windowed, scaled or not CT"
    elif share(-200, 200) < 0.03:
        cause = "it has next to no soft tissue near 0 HU, so the values are offset, masked or not CT"
    else:
        return
    raise InputError(name, cause, "Give the original CT, or export it again in Hounsfield units")

"""The faint texture of the lung itself, for users' classes such as emphysema.

The bundled diagnosis leaves it out: it carries the scanner's noise, and with that the capture tool.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.diagnose.canonical import Canonical
from pulmo.diagnose.encoder import encode, weighted_mean

GRAIN_FAMILIES = _SPREAD, _FAINT = "grain_of_the_lung", "faint_texture_of_the_lung"
_SIGMAS_PX = (1, 2, 4, 8)
_PERCENTILES = (0.5, 2, 10, 25, 75, 90, 98)


def grain_features(slices: Canonical, encoder: str) -> dict[str, float]:
    inner = slices.inner if slices.inner.sum() >= 50 else slices.lungs > 0
    return _spread_by_scale(slices.hu, inner) | _stretched(slices, inner, encoder)


def _spread_by_scale(hu: NDArray, inner: NDArray[np.bool_]) -> dict[str, float]:
    """How the density is spread at each scale: holes, haze and vessels each skew it in their own way."""
    air = float(np.median(hu[inner]))
    density = (hu - air) / max(-air, 100)
    capped = np.minimum(density, 2 * np.percentile(density[inner], 84)).astype(np.float32)  # or vessels dominate
    step = len(inner)  # a sample the size of one slice is enough

    def blurred(planes: NDArray, sigma: float) -> NDArray:
        return np.stack([cv2.GaussianBlur(each, (0, 0), sigma) for each in planes])[inner][::step]

    weights = inner.astype(np.float32)
    levels = [blurred(capped * weights, sigma) / blurred(weights, sigma) for sigma in _SIGMAS_PX]
    bands = -np.diff([capped[inner][::step], *levels], axis=0)
    features: dict[str, float] = {}
    for scale, values in enumerate([density[inner][::step], *levels, *bands]):
        *dark, low, high, bright, brightest = np.percentile(values - np.median(values), _PERCENTILES)
        spread = high - low + 1e-3
        shape = [np.log(spread), *np.arcsinh(np.array([*dark, bright, brightest]) / spread)]
        features |= {f"{_SPREAD}: {scale}.{at}": float(value) for at, value in enumerate(shape)}
    return features


def _stretched(slices: Canonical, inner: NDArray[np.bool_], encoder: str) -> dict[str, float]:
    """The encoder's view of the lung with its own contrast stretched to a fixed one, whatever the window was."""
    dark, air = np.percentile(slices.hu[inner], (16, 50))
    lung = slices.lungs[::2] > 0
    stretched = np.where(lung, (-650 + 90 * (slices.hu[::2] - air) / (air - dark + 1)).clip(-1000, 0), 0)
    fine, _ = encode(stretched, encoder)
    return {f"{_FAINT}: {at}": value for at, value in enumerate(weighted_mean(fine, lung).tolist())}

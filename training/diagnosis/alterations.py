"""A patient's pictures as another viewer or capture tool would have saved them."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Alteration = Callable[[NDArray[np.uint8]], NDArray[np.uint8]]


def rewindowed(rng: Generator) -> Alteration:
    gain, offset, gamma = rng.uniform(0.75, 1.25), rng.uniform(-0.08, 0.08), np.exp(rng.uniform(-0.15, 0.15))
    table = ((np.linspace(0, 1, 256) ** gamma - 0.5) * gain + 0.5 + offset).clip(0, 1)
    return lambda grey: np.rint(255 * table).astype(np.uint8)[grey]


def rescaled(rng: Generator) -> Alteration:
    factor = np.exp(rng.uniform(np.log(0.55), np.log(1.7)))
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return lambda grey: cv2.resize(grey, None, fx=factor, fy=factor, interpolation=method)


def blurred(rng: Generator) -> Alteration:
    sigma_px = rng.uniform(0.6, 1.4)
    return lambda grey: cv2.GaussianBlur(grey, (0, 0), sigma_px)


def recompressed(rng: Generator) -> Alteration:
    options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 60))]
    return lambda grey: cv2.imdecode(cv2.imencode(".jpg", grey, options)[1], cv2.IMREAD_GRAYSCALE)


ALTERATIONS = {each.__name__: each for each in (rewindowed, rescaled, blurred, recompressed)}

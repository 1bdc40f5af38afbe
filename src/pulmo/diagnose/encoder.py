"""Pooled features of an encoder: the first half of a segmentation network, which ignores window, kernel and noise.

A classifier is valid only with the encoder that it was fitted to, so an encoder that was ever released stays bundled.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo import models
from pulmo.diagnose.canonical import WINDOW_HU, Canonical
from pulmo.segment.framing import network_input
from pulmo.threads import threaded

ENCODER = "6299e47a1656"  # for new classifiers
_TRACE = 0.003  # the weight of clear lung beside opacity, so that a clear chest is described by its lung


def bundled_encoders() -> list[str]:
    return sorted(file.stem.removeprefix("encoder-") for file in models.FOLDER.glob("encoder-*.onnx"))


def encoder_features(slices: Canonical, encoder: str) -> dict[str, float]:
    """Each id is "family: channel"."""
    fine, coarse = encode(slices.hu, encoder)
    lung = slices.lungs > 0
    opacity = lung * ((slices.lesions > 0) + np.float32(_TRACE))
    peaks = np.sort((coarse * (_shrunk(lung, coarse)[:, None] > 0.3)).max(axis=(2, 3)), axis=0)
    pooled = {
        "texture_of_the_lung": weighted_mean(fine, lung),
        "texture_of_the_opacities": weighted_mean(fine, opacity),
        "shape_of_the_opacities": weighted_mean(coarse, opacity),
        "peak_response": peaks[-max(1, len(peaks) // 4) :].mean(axis=0),
    }
    return {f"{name}: {at}": value for name, values in pooled.items() for at, value in enumerate(values.tolist())}


def encode(planes: NDArray, encoder: str) -> tuple[NDArray, NDArray]:
    """The encoder's last two stages, as (slice, channel, row, column)."""
    session = models.onnx_session(f"encoder-{encoder}.onnx")
    images = network_input(planes, WINDOW_HU)[:, None, None]
    answers = threaded(lambda image: session.run(["fine", "coarse"], {"slices": image}), images)
    fine, coarse = map(np.concatenate, zip(*answers, strict=True))
    return fine, coarse


def _shrunk(weights: NDArray, maps: NDArray) -> NDArray[np.float32]:
    size = maps.shape[:1:-1]
    return np.stack([cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA) for each in weights])


def weighted_mean(maps: NDArray, weights: NDArray) -> NDArray:
    weights = _shrunk(weights, maps)
    return np.einsum("scij,sij->c", maps, weights) / weights.sum()

"""Pooled features of the segmentation network's encoder, which was trained to ignore window, kernel and noise."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo import models
from pulmo.diagnose.canonical import Canonical
from pulmo.segment.cnn import MODEL
from pulmo.segment.framing import network_input
from pulmo.threads import threaded

_TRACE = 0.003  # the weight of clear lung beside opacity, so that a clear chest is described by its lung


def encoder_features(slices: Canonical) -> dict[str, float]:
    """Named "what is described: channel"."""
    fine, coarse = encode(slices.hu)
    lung = slices.lungs > 0
    opacity = lung * ((slices.lesions > 0) + np.float32(_TRACE))
    peaks = np.sort((coarse * (_shrunk(lung, coarse)[:, None] > 0.3)).max(axis=(2, 3)), axis=0)
    pooled = {
        "texture of the lung": weighted_mean(fine, lung),
        "texture of the opacities": weighted_mean(fine, opacity),
        "shape of the opacities": weighted_mean(coarse, opacity),
        "most striking places": peaks[-max(1, len(peaks) // 4) :].mean(axis=0),
    }
    return {f"{name}: {at}": value for name, values in pooled.items() for at, value in enumerate(values.tolist())}


def encode(planes: NDArray) -> tuple[NDArray, NDArray]:
    """The encoder's last two stages, as (slice, channel, row, column)."""
    session = models.onnx_session(MODEL)
    answers = threaded(lambda hu: session.run(["fine", "coarse"], {"slices": network_input(hu)[None, None]}), planes)
    fine, coarse = map(np.concatenate, zip(*answers, strict=True))
    return fine, coarse


def _shrunk(weights: NDArray, maps: NDArray) -> NDArray[np.float32]:
    size = maps.shape[:1:-1]
    return np.stack([cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA) for each in weights])


def weighted_mean(maps: NDArray, weights: NDArray) -> NDArray:
    weights = _shrunk(weights, maps)
    return np.einsum("scij,sij->c", maps, weights) / weights.sum()

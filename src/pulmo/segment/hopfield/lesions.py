"""The second network: each window is recalled to a pattern, and the overlapping windows vote on each pixel."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Lesion
from pulmo.segment.hopfield.cells import STEP_PX, UNKNOWN, encode, windows
from pulmo.segment.hopfield.filtering import Frames
from pulmo.segment.hopfield.model import Model, Pattern
from pulmo.segment.hopfield.network import Network
from pulmo.threads import threaded

NOT_RECALLED = -1
COUNTED_PX = 200  # a window with less lung helps to paint the pleura, but is too unsure to count toward the call

_LEAST_KNOWN_PX = 60
_LEAST_VOTE = 0.2
_BATCH_SLICES = 8


def has_lung(masked: NDArray, least_px: int = _LEAST_KNOWN_PX) -> NDArray[np.bool_]:
    """Which of a slice's windows show enough lung to be recalled."""
    return window_sums((masked != UNKNOWN).view(np.uint8)) >= least_px


def cues(masked: NDArray, least_px: int = _LEAST_KNOWN_PX) -> NDArray[np.int8]:
    return encode(windows(masked)[has_lung(masked, least_px)])


def pattern_network(patterns: Sequence[Pattern]) -> Network:
    return Network(encode(np.stack([pattern.levels for pattern in patterns])))


def window_sums(image: NDArray) -> NDArray:
    corners = cv2.integral(image)[::STEP_PX, ::STEP_PX]
    return corners[2:, 2:] - corners[:-2, 2:] - corners[2:, :-2] + corners[:-2, :-2]


def recall_windows(frames: Frames, model: Model) -> NDArray[np.int8]:
    """The pattern of each window, as (slice, row of windows, column of windows)."""
    network = pattern_network(model.patterns)

    def recall_batch(start: int) -> NDArray[np.int8]:
        indices = range(len(frames.greys))[start : start + _BATCH_SLICES]
        slices = [frames.masked(index, frames.levels(index, model.thresholds_hu)) for index in indices]
        chosen = np.stack([has_lung(masked) for masked in slices])
        recalled = np.full(chosen.shape, NOT_RECALLED, np.int8)
        recalled[chosen] = network.identify(np.concatenate([cues(masked) for masked in slices]))
        return recalled

    return np.concatenate(threaded(recall_batch, range(0, len(frames.greys), _BATCH_SLICES)))


def paint(frames: Frames, index: int, recalled: NDArray[np.int8], model: Model) -> NDArray:
    """One slice's lesions: the pixels above the lowest level where enough of their windows recall a lesion."""
    kinds = np.array([*(pattern.kind for pattern in model.patterns), "healthy"])[recalled]
    diseased = _votes(kinds != "healthy")
    if not diseased.any():
        return diseased
    lesion = diseased > cv2.convertScaleAbs(_votes(recalled != NOT_RECALLED), alpha=_LEAST_VOTE)
    lesion &= frames.levels(index, model.thresholds_hu) > 0
    dense = _votes(kinds == "consolidation") > diseased // 2
    return lesion * np.where(dense, np.uint8(Lesion.CONSOLIDATION), np.uint8(Lesion.GROUND_GLASS))


def _votes(chosen: NDArray[np.bool_]) -> NDArray:
    """For each pixel, the chosen windows over it, weighed by how near their centres are: 0 to 255."""
    margin = STEP_PX // 2
    votes = cv2.resize(np.pad(chosen * np.uint8(255), 1), None, fx=STEP_PX, fy=STEP_PX)
    return votes[margin:-margin, margin:-margin]

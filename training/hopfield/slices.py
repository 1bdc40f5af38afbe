"""The training patients, as the engine's second network sees them."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.segment.hopfield.filtering import Frames, as_greys, frames
from pulmo.segment.hopfield.lungs import find_lungs, resized
from pulmo.segment.hopfield.model import Model
from training.segmentation.cases import TRUE_LESION, cases


class Stack(NamedTuple):
    """One series, or one picture that stands alone, with its labels."""

    source: str
    patient: str
    hu: NDArray[np.int16]
    labels: NDArray[np.uint8]
    lung_labelled: NDArray[np.bool_]


class Framed(NamedTuple):
    patient: str
    frames: Frames
    unfiltered: NDArray[np.uint8]
    labels: NDArray[np.uint8] | None = None
    lesion_px: float = 0  # in the labels, those outside the frames included


def training_stacks() -> list[Stack]:
    return [
        Stack(case.source, case.patient, case.scan.axial[stack], case.labels[stack], case.lung_labelled[stack[0]])
        for case in cases(held_out=False)
        for stack in case.scan.stacks
    ]


def framed_with_labels(stacks: list[Stack], model: Model) -> Iterator[Framed]:
    for stack in stacks:
        if stack.source != "finding-lungs" and (each := framed_stack(stack.patient, stack.hu, model)):
            cut, shape = stack.labels[:, *each.frames.box], each.unfiltered.shape[1:]
            labels = np.stack([cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) for plane in cut])
            lesion_px = np.isin(stack.labels, TRUE_LESION).sum() * labels.size / cut.size
            yield each._replace(labels=labels, lesion_px=lesion_px)


def framed_stack(patient: str, hu: NDArray[np.int16], model: Model) -> Framed | None:
    lungs = find_lungs(hu, None, model.shape_network, model.degree)
    if lungs is None:
        return None
    cut = frames(hu, lungs, continuous=True)
    return Framed(patient, cut, np.stack([resized(as_greys(plane[cut.box]), cut.greys.shape[1:]) for plane in hu]))

"""The CNN engine: find the lungs in a few whole slices, then segment every slice's lung box."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo import models
from pulmo.scan.geometry import Spacing
from pulmo.scan.types import Lesion, Masks, Scan, Side
from pulmo.segment.cleanup import HALF, clean_up, drop_outdoors
from pulmo.segment.framing import FRAME, Box, Channel, framed, lung_box
from pulmo.threads import threaded

MODEL = "segmentation.onnx"

_SURVEY_STEP_MM = 25
_SURVEY_PICTURES = 16
_SURVEY_PX = 272
_SLAB_MM = 3.0  # thinner slices are averaged up to this, which is quieter and quicker
_THICK_MM = 3.5  # from here on a slice's neighbours say too little, and it is read twice instead
_NEIGHBOUR_WEIGHTS = {"thin": 0.15, "thick": 0.1}


def segment(scan: Scan) -> Masks:
    models.onnx_session(MODEL)  # before the threads, which would each load it
    masks = Masks(np.zeros(scan.axial.shape, np.uint8), np.zeros(scan.axial.shape, np.uint8))

    def segment_stack(stack: tuple[slice, slice, slice]) -> None:
        if region := _survey(scan.axial[stack], scan.spacing):
            _segment_region(scan.axial[stack][region], scan.spacing, Masks(*(mask[stack][region] for mask in masks)))

    threaded(segment_stack, scan.stacks)
    return masks


def _predict(image: NDArray[np.float32], mirrored: bool = False) -> NDArray[np.float32]:
    """Probabilities as (channel, row, column)."""
    image = np.ascontiguousarray(image[:, ::-1]) if mirrored else image
    answer = models.onnx_session(MODEL).run(["probabilities"], {"slices": image[None, None]})[0][0]
    drop_outdoors(image, answer)
    if mirrored:
        answer = answer[..., ::-1]
        answer[Channel.LEFT] = 1 - answer[Channel.LEFT]
    return answer


def _survey(hu: NDArray[np.int16], spacing: Spacing | None) -> tuple[slice, *Box] | None:
    """The slices, rows and columns that hold the lungs, if any do."""
    count, rows, columns = hu.shape
    stride = max(1, int(_SURVEY_STEP_MM / spacing.slice_mm) if spacing else count // _SURVEY_PICTURES)
    stride = min(stride, max(1, count // 4))
    sampled = np.arange(stride // 2, count, stride)
    aspect = np.sqrt(rows / columns * (spacing.row_mm / spacing.column_mm if spacing else 1)).clip(0.5, 2)
    shape = 16 * round(_SURVEY_PX * aspect / 16), 16 * round(_SURVEY_PX / aspect / 16)

    def lung_in(index: int) -> NDArray[np.uint8]:
        answer = _predict(framed(hu[index], shape))[[Channel.LUNG, Channel.LESION, Channel.EFFUSION]].max(axis=0)
        return cv2.morphologyEx((answer > 0.5).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))

    found = np.stack(threaded(lung_in, sampled))
    with_lung = sampled[found.any(axis=(1, 2))]
    if not len(with_lung):
        return None
    footprint = cv2.resize(found.max(axis=0), (columns, rows), interpolation=cv2.INTER_AREA) > 0
    if not footprint.any():
        return None
    reach = stride + stride // 2
    return slice(max(with_lung[0] - reach, 0), with_lung[-1] + reach + 1), *lung_box(footprint)


def _segment_region(hu: NDArray[np.int16], spacing: Spacing | None, masks: Masks) -> None:
    """Fill `masks`, which like `hu` are cut to the lungs."""
    count = min(len(hu), math.ceil(len(hu) * spacing.slice_mm / _SLAB_MM)) if spacing else len(hu)
    per_slab = len(hu) / count
    is_thin = spacing is not None and spacing.slice_mm < _THICK_MM

    def read_slab(number: int) -> NDArray[np.uint8]:
        image = framed(_slab(hu, number * per_slab, (number + 1) * per_slab), FRAME)
        # Mirroring every other thin slab lets the blend with its neighbours average both views for free.
        answer = _predict(image, number % 2 == 1) if is_thin else (_predict(image) + _predict(image, True)) / 2
        return (answer * 255 + 0.5).astype(np.uint8)

    answers = np.stack(threaded(read_slab, range(count)))
    if spacing is None or spacing.slice_mm < 2 * _THICK_MM:
        answers = _blend_neighbours(answers, _NEIGHBOUR_WEIGHTS["thin" if is_thin else "thick"])
    clean_up(answers, spacing.slice_mm * per_slab if spacing else None)

    places = ((np.arange(len(hu)) + 0.5) / per_slab - 0.5).clip(0, count - 1)
    flat = answers.reshape(count, -1)  # OpenCV would take the columns for channels

    def paint_slice(index: int) -> None:
        below, share = int(places[index]), places[index] % 1
        answer = answers[below]
        if share:
            answer = cv2.addWeighted(flat[below], 1 - share, flat[below + 1], share, 0).reshape(answer.shape)
        _paint(answer, masks.lungs[index], masks.lesions[index])

    threaded(paint_slice, range(len(hu)))


def _slab(hu: NDArray[np.int16], start: float, stop: float) -> NDArray:
    """The mean of the slices between two places. One that is cut counts in part."""
    first, last = int(start), min(math.ceil(stop), len(hu))
    shares = np.diff(np.arange(first, last + 1).clip(start, stop)) / (stop - start)
    return hu[first] if len(shares) == 1 else np.einsum("s,sij->ij", shares.astype(np.float32), hu[first:last])


def _blend_neighbours(answers: NDArray[np.uint8], weight: float) -> NDArray[np.uint8]:
    kernel = np.array([[weight], [1 - 2 * weight], [weight]], np.float32)
    blended = cv2.filter2D(answers.reshape(len(answers), -1), -1, kernel, borderType=cv2.BORDER_REPLICATE)
    return blended.reshape(answers.shape).astype(np.uint8, copy=False)


def _paint(answer: NDArray[np.uint8], lungs: NDArray[np.uint8], lesions: NDArray[np.uint8]) -> None:
    """Enlarge one slice's probabilities to its own grid and decide each pixel there."""

    def where(channel: Channel) -> NDArray[np.bool_]:
        return cv2.resize(answer[channel], lungs.shape[::-1]) >= HALF

    present = answer.max(axis=(1, 2)) >= HALF
    lung = where(Channel.LUNG)
    lungs[:] = lung * (where(Channel.LEFT) + np.uint8(Side.RIGHT))
    if present[Channel.LESION]:
        lesions[:] = (lung & where(Channel.LESION)) * (where(Channel.DENSE) + np.uint8(Lesion.GROUND_GLASS))
    if present[Channel.EFFUSION]:
        lesions[where(Channel.EFFUSION) & ~lung] = Lesion.PLEURAL_EFFUSION

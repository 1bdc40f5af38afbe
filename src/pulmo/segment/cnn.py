"""The CNN engine: find the lungs in a few whole slices, then segment every slice's lung box."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo import models
from pulmo.labels import Lesion, Role, Side
from pulmo.scan.geometry import Spacing
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.segment.cleanup import HALF, clean_up, remove_external_air
from pulmo.segment.framing import FRAME, Box, framed, lung_box
from pulmo.segment.network import BUNDLED, Network
from pulmo.segment.slabs import slab_mean
from pulmo.threads import threaded

_SURVEY_STEP_MM = 25
_SURVEY_PICTURES = 16
_SURVEY_PX = 272
_SLAB_MM = 3.0  # thinner slices are averaged up to this, which is quieter and quicker
_THICK_MM = 3.5  # thicker slices differ much from their neighbours, so each is read both plain and mirrored
_NEIGHBOUR_WEIGHTS = {"thin": 0.15, "thick": 0.1}


def segment(scan: Scan, network: Network = BUNDLED) -> Segmentation:
    models.onnx_session(network.file)  # before the threads, which would each load it
    lungs, lesions = np.zeros((2, *scan.axial.shape), np.uint8)

    def segment_stack(stack: tuple[slice, slice, slice]) -> None:
        if region := _survey(network, scan.axial[stack], scan.spacing):
            hu, *masks = (array[stack][region] for array in (scan.axial, lungs, lesions))
            _segment_region(network, hu, scan.spacing, *masks)

    threaded(segment_stack, scan.stacks)
    blind_to = tuple(label for label in Lesion if label not in (Lesion.GROUND_GLASS, *network.classes))
    return Segmentation(lungs, lesions, "cnn", blind_to)


def _predict(network: Network, image: NDArray[np.float32], mirrored: bool = False) -> NDArray[np.float32]:
    """Probabilities as (channel, row, column)."""
    image = np.ascontiguousarray(image[:, ::-1]) if mirrored else image
    answer = network.run(image)
    remove_external_air(image, answer, network)
    if mirrored:
        answer = answer[..., ::-1]
        left = network.named(answer)["left"]
        left[:] = 1 - left
    return answer


def _survey(network: Network, hu: NDArray[np.int16], spacing: Spacing | None) -> tuple[slice, *Box] | None:
    """The slices, rows and columns that hold the lungs, if any do."""
    count, rows, columns = hu.shape
    stride = max(1, int(_SURVEY_STEP_MM / spacing.slice_mm) if spacing else count // _SURVEY_PICTURES)
    stride = min(stride, max(1, count // 4))
    sampled = np.arange(stride // 2, count, stride)
    aspect = np.sqrt(rows / columns * (spacing.row_mm / spacing.column_mm if spacing else 1)).clip(0.5, 2)
    shape = 16 * round(_SURVEY_PX * aspect / 16), 16 * round(_SURVEY_PX / aspect / 16)

    def lung_in(index: int) -> NDArray[np.uint8]:
        channels = network.named(_predict(network, framed(hu[index], shape)))
        answer = np.max([channels[name] for name in ("lung", "opacity", *network.pleural)], axis=0)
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


def _segment_region(network: Network, hu: NDArray, spacing: Spacing | None, lungs: NDArray, lesions: NDArray) -> None:
    """Fills the two masks, which like `hu` are cropped to the lungs."""
    count = min(len(hu), math.ceil(len(hu) * spacing.slice_mm / _SLAB_MM)) if spacing else len(hu)
    per_slab = len(hu) / count
    is_thin = spacing is not None and spacing.slice_mm < _THICK_MM

    def read_slab(number: int) -> NDArray[np.uint8]:
        image = framed(slab_mean(hu, number * per_slab, (number + 1) * per_slab), FRAME)
        if is_thin:  # every other slab is mirrored, so blending neighbours averages both views at no cost
            answer = _predict(network, image, number % 2 == 1)
        else:
            answer = (_predict(network, image) + _predict(network, image, True)) / 2
        return (answer * 255 + 0.5).astype(np.uint8)

    answers = np.stack(threaded(read_slab, range(count)))
    if spacing is None or spacing.slice_mm < 2 * _THICK_MM:
        answers = _blend_neighbours(answers, _NEIGHBOUR_WEIGHTS["thin" if is_thin else "thick"])
    clean_up(answers, network, spacing.slice_mm * per_slab if spacing else None)

    places = ((np.arange(len(hu)) + 0.5) / per_slab - 0.5).clip(0, count - 1)
    flat = answers.reshape(count, -1)  # OpenCV would take the columns for channels

    def paint_slice(index: int) -> None:
        below, share = int(places[index]), places[index] % 1
        answer = answers[below]
        if share:
            answer = cv2.addWeighted(flat[below], 1 - share, flat[below + 1], share, 0).reshape(answer.shape)
        _paint(network, answer, lungs[index], lesions[index])

    threaded(paint_slice, range(len(hu)))


def _blend_neighbours(answers: NDArray[np.uint8], weight: float) -> NDArray[np.uint8]:
    kernel = np.array([[weight], [1 - 2 * weight], [weight]], np.float32)
    blended = cv2.filter2D(answers.reshape(len(answers), -1), -1, kernel, borderType=cv2.BORDER_REPLICATE)
    return blended.reshape(answers.shape).astype(np.uint8, copy=False)


def _paint(network: Network, answer: NDArray[np.uint8], lungs: NDArray[np.uint8], lesions: NDArray[np.uint8]) -> None:
    """Enlarges one slice's probabilities to its own grid, and decides each pixel there."""
    channels = network.named(answer)

    def where(name: str) -> NDArray[np.bool_]:
        return cv2.resize(channels[name], lungs.shape[::-1]) >= HALF

    lung = where("lung")
    lungs[:] = lung * (where("left") + np.uint8(Side.RIGHT))
    within = {Role.PLEURAL: ~lung}
    if channels["opacity"].max() >= HALF:
        within[Role.OPACITY] = lung & where("opacity")
        lesions[within[Role.OPACITY]] = Lesion.GROUND_GLASS
    for label in network.classes:
        if label.role in within and channels[label.key].max() >= HALF:
            lesions[within[label.role] & where(label.key)] = label

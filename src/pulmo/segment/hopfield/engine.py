"""The Hopfield engine's steps in order, for each continuous part of a scan."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.scan.geometry import Spacing
from pulmo.scan.types import Lesion, Masks, Scan
from pulmo.segment.hopfield.examples import with_examples
from pulmo.segment.hopfield.filtering import frames
from pulmo.segment.hopfield.lesions import COUNTED_PX, paint, recall_windows, window_sums
from pulmo.segment.hopfield.lungs import find_lungs
from pulmo.segment.hopfield.model import Model, bundled
from pulmo.threads import threaded

# Fluid lies outside the lungs, where no window looks. The filter that removes vessels also removes the septal lines
# of crazy paving, so its patterns count toward the call but are painted as ground glass.
NOT_ASSESSED = (Lesion.CRAZY_PAVING, Lesion.PLEURAL_EFFUSION)

_SLAB_MM = 2.4  # thinner slices are averaged up to about this, which is quieter and quicker
_FARTHEST_NEIGHBOUR_MM = 8


class Detection(NamedTuple):
    masks: Masks
    recalls: NDArray[np.int64]  # (slice, pattern): how many windows were recalled to each
    model: Model


def detect(scan: Scan, patterns: Path | None = None) -> Detection:
    """Find lungs and lesions. `patterns` is a folder of example images that replace the bundled ones."""
    return detect_with(scan, bundled() if patterns is None else with_examples(bundled(), patterns))


def detect_with(scan: Scan, model: Model) -> Detection:
    masks = Masks(np.zeros(scan.axial.shape, np.uint8), np.zeros(scan.axial.shape, np.uint8))
    recalls = np.zeros((len(scan.axial), len(model.patterns)), np.int64)

    def detect_stack(stack: tuple[slice, slice, slice]) -> None:
        part = Detection(Masks(masks.lungs[stack], masks.lesions[stack]), recalls[stack[0]], model)
        _fill(part, scan.axial[stack], scan.spacing)

    threaded(detect_stack, scan.stacks)
    return Detection(masks, recalls, model)


def _fill(detection: Detection, hu: NDArray[np.int16], spacing: Spacing | None) -> None:
    masks, recalls, model = detection
    per_slab = max(1, round(_SLAB_MM / spacing.slice_mm)) if spacing else 1
    slabs = [np.s_[start : start + per_slab] for start in range(0, len(hu), per_slab)]
    if per_slab > 1:
        hu = np.stack(threaded(lambda slab: hu[slab].mean(axis=0, dtype=np.float32).astype(np.int16), slabs))

    lungs = find_lungs(hu, spacing, model.shape_network, model.degree)
    if lungs is None:
        return
    framed = frames(hu, lungs, continuous=spacing is None or spacing.slice_mm <= _FARTHEST_NEIGHBOUR_MM)
    recalled = recall_windows(framed, model)

    def paint_slab(index: int) -> None:
        inside = lungs.sides[index][framed.box] > 0
        painted = paint(framed, index, recalled[index], model)
        lesions = cv2.resize(painted, inside.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        counted = recalled[index][window_sums(framed.known[index]) >= COUNTED_PX]
        recalls[slabs[index]] = np.bincount(counted, minlength=len(model.patterns))
        masks.lungs[slabs[index]] = lungs.sides[index]
        masks.lesions[slabs[index], *framed.box] = lesions * inside

    threaded(paint_slab, range(len(slabs)))

"""The Hopfield engine's steps in order, for each continuous part of a scan."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Lesion
from pulmo.scan.geometry import Spacing
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan, read_only
from pulmo.segment.hopfield.examples import with_examples
from pulmo.segment.hopfield.filtering import frames
from pulmo.segment.hopfield.lesions import COUNTED_PX, paint, recall_windows, window_sums
from pulmo.segment.hopfield.lungs import find_lungs
from pulmo.segment.hopfield.model import Model, bundled
from pulmo.segment.slabs import slab_mean
from pulmo.threads import threaded

# Fluid lies outside the lungs, where no window looks. The filter that removes vessels also removes the septal lines
# of crazy paving, so its patterns count toward the call but are painted as ground glass.
_BLIND_TO = tuple(label for label in Lesion if label not in (Lesion.GROUND_GLASS, Lesion.CONSOLIDATION))

_SLAB_MM = 2.4  # thinner slices are averaged up to about this, which is quieter and quicker
_FARTHEST_NEIGHBOUR_MM = 8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detection(Segmentation):
    """A segmentation with what the Hopfield call reads."""

    recalls: NDArray[np.int64]  # (slice, pattern): how many windows were recalled to each
    model: Model


def detect(scan: Scan, patterns: Path | None = None) -> Detection:
    """Find lungs and lesions. `patterns` is a folder of example images that replace the bundled ones."""
    return detect_with(scan, bundled() if patterns is None else with_examples(bundled(), patterns))


def detect_with(scan: Scan, model: Model) -> Detection:
    lungs, lesions = np.zeros((2, *scan.axial.shape), np.uint8)
    recalls = np.zeros((len(scan.axial), len(model.patterns)), np.int64)

    def detect_stack(stack: tuple[slice, slice, slice]) -> None:
        _fill(lungs[stack], lesions[stack], recalls[stack[0]], scan.axial[stack], scan.spacing, model)

    threaded(detect_stack, scan.stacks)
    return Detection(lungs, lesions, "hopfield", _BLIND_TO, recalls=read_only(recalls), model=model)


def _fill(
    sides: NDArray, lesions: NDArray, recalls: NDArray, hu: NDArray, spacing: Spacing | None, model: Model
) -> None:
    per_slab = max(1, round(_SLAB_MM / spacing.slice_mm)) if spacing else 1
    slabs = [np.s_[start : start + per_slab] for start in range(0, len(hu), per_slab)]
    if per_slab > 1:
        hu = np.stack(threaded(lambda slab: slab_mean(hu, slab.start, slab.stop).astype(np.int16), slabs))

    lungs = find_lungs(hu, spacing, model.shape_network, model.degree)
    if lungs is None:
        return
    framed = frames(hu, lungs, continuous=spacing is None or spacing.slice_mm <= _FARTHEST_NEIGHBOUR_MM)
    recalled = recall_windows(framed, model)

    def paint_slab(index: int) -> None:
        inside = lungs.sides[index][framed.box] > 0
        painted = paint(framed, index, recalled[index], model)
        painted = cv2.resize(painted, inside.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        counted = recalled[index][window_sums(framed.known[index]) >= COUNTED_PX]
        recalls[slabs[index]] = np.bincount(counted, minlength=len(model.patterns))
        sides[slabs[index]] = lungs.sides[index]
        lesions[slabs[index], *framed.box] = painted * inside

    threaded(paint_slab, range(len(slabs)))

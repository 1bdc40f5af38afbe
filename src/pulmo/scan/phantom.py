"""A generated chest with known masks. It tests logic, never accuracy."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pulmo.labels import Lesion, Side
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan, Source

SYNTHETIC = "This chest is synthetic: a generated phantom, not a patient."
_FIELD_MM, _LENGTH_MM = 380, 300


class Patch(NamedTuple):
    """A rounded lesion. Its centre is in millimetres from the chest's: toward the head, the back and the left."""

    kind: Lesion
    centre_mm: tuple[float, float, float]
    radius_mm: float


PNEUMONIA = (
    Patch(Lesion.GROUND_GLASS, (-15, 45, -100), 42),
    Patch(Lesion.GROUND_GLASS, (45, -20, -105), 26),
    Patch(Lesion.GROUND_GLASS, (15, 20, 112), 30),
    Patch(Lesion.CONSOLIDATION, (-45, 68, 72), 30),
)


def make_phantom(
    patches: Sequence[Patch] = PNEUMONIA, *, slices: int = 60, size_px: int = 288, seed: int = 0
) -> tuple[Scan, Segmentation]:
    """A scan, and the masks that are true of it."""
    rng = np.random.default_rng(seed)
    pixel_mm, slice_mm = _FIELD_MM / size_px, _LENGTH_MM / slices
    y, x = (np.indices((size_px, size_px), np.float32) - (size_px - 1) / 2) * pixel_mm
    vessels = _vessels(rng)
    planes = [
        _slice(z, y, x, patches, vessels, pixel_mm, rng) for z in (np.arange(slices) - (slices - 1) / 2) * slice_mm
    ]
    hu, lungs, lesions = map(np.stack, zip(*planes, strict=True))
    affine = np.diag([-pixel_mm, -pixel_mm, slice_mm, 1])
    source = Source(kind="phantom", patient_id="SYNTHETIC")
    return Scan(hu.T, affine, source, "the phantom", (SYNTHETIC,)), Segmentation(lungs, lesions)


def _slice(
    z: float, y: NDArray, x: NDArray, patches: Sequence[Patch], vessels: NDArray, pixel_mm: float, rng: Generator
) -> tuple[NDArray, NDArray, NDArray]:
    def oval(back: float, left: float, depth: float, width: float, squareness: float = 2) -> NDArray[np.bool_]:
        if min(depth, width) <= 0:
            return np.zeros(x.shape, bool)
        return np.abs((y - back) / depth) ** squareness + np.abs((x - left) / width) ** squareness < 1

    def dome(rise: float) -> float:
        """The relative width of a dome at `rise`: 1 at its foot (0) and below, 0 at its top (1) and above."""
        return float(np.sqrt(1 - np.clip(rise, 0, 1) ** 2))

    def mottle(cell_mm: float) -> NDArray:
        cells = round(_FIELD_MM / cell_mm)
        return cv2.resize(rng.standard_normal((cells, cells), np.float32), x.shape, interpolation=cv2.INTER_CUBIC)

    hu = np.full(x.shape, -1000, np.float32)
    hu[oval(0, 0, 122, 168, 2.5)] = -100
    hu[oval(2, 0, 110, 154, 2.5)] = 45
    taper = dome((z + 20) / 150)
    depth, width = 30 + 62 * taper, 50 + 84 * taper
    ribs = oval(2, 0, depth + 10, width + 10, 2.4) & ~oval(2, 0, depth + 3, width + 3, 2.4)
    hu[ribs & (np.sin(9 * np.arctan2(np.abs(x), y) + z / 4) > 0.2)] = 500

    heart = oval(-32, 20, 50 * dome(abs(z + 35) / 75), 62 * dome(abs(z + 35) / 75))
    lung = oval(2, 0, depth, width, 2.4) & ~(heart | oval(0, 0, 130, 19) | oval(66, 0, 34, 27) | oval(34, 20, 16, 16))
    for left, top in ((-62, -62), (70, -78)):
        lung &= ~oval(-18, left, 125 * dome((z - top + 55) / 55), 95 * dome((z - top + 55) / 55))
    apex = 170 * dome((z - 60) / 68)
    lung &= np.where(x < 0, oval(8, -48, apex, apex), oval(8, 48, apex, apex))
    lung = cv2.morphologyEx(lung.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
    hu[oval(62, 0, 19, 19) | oval(92, 0, 16, 5)] = 350
    if z > 35:
        hu[oval(5, 0, 9, 9)] = -1000

    marks = np.zeros(x.shape, np.uint8)
    for *ends, vessel_mm in vessels[np.abs(vessels[:, 0] + vessels[:, 3] - 2 * z) < 9]:
        start, stop = (np.array(ends).reshape(2, 3)[:, :0:-1] / pixel_mm + len(x) / 2).astype(int).tolist()
        cv2.line(marks, start, stop, min(255, 90 + 70 * vessel_mm), max(1, round(2 * vessel_mm / pixel_mm)))
    opacity = 0.13 + 0.012 * mottle(4)
    lesions = np.zeros(x.shape, np.uint8)
    for kind, (at_z, at_y, at_x), radius_mm in patches:
        distance = np.sqrt((z - at_z) ** 2 + (y - at_y) ** 2 + (x - at_x) ** 2) + 0.05 * radius_mm * mottle(14)
        inside = lung & (distance < radius_mm)
        lesions[inside] = kind
        opacity[inside] = (0.9 if kind == Lesion.CONSOLIDATION else 0.45) + 0.07 * mottle(4)[inside]
    hu[lung] = (-1000 + 1040 * np.maximum(opacity, marks / 255).clip(0, 1))[lung]

    hu = cv2.GaussianBlur(hu, (0, 0), 0.8 / pixel_mm) + 12 * rng.standard_normal(x.shape, np.float32)
    return hu.astype(np.int16), (lung * np.where(x < 0, Side.RIGHT, Side.LEFT)).astype(np.uint8), lesions


def _vessels(rng: Generator) -> NDArray:
    """Trees that branch out from each hilum, as rows of start, end and radius in millimetres."""
    segments = []
    for outward in (-1, 1):
        points = np.tile([10.0, 10, 30 * outward], (8, 1))
        headings = rng.normal((0, 0, 0.9 * outward), (1, 0.9, 0.3), points.shape)
        for radius_mm in (2.0, 1.5, 1.1, 0.8, 0.6, 0.5):
            headings /= np.linalg.norm(headings, axis=1, keepdims=True)
            for _ in range(3):
                ends = points + headings * 6.5
                segments.append(np.column_stack([points, ends, np.full(len(points), radius_mm)]))
                points = ends
            points = points.repeat(2, axis=0)
            headings = headings.repeat(2, axis=0) + rng.normal(0, 0.4, points.shape)
    return np.vstack(segments)

"""The labelled slices, their partial labels, and the split by patient."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.paths import DATA
from pulmo.scan.greys import approximate_hu
from pulmo.segment.framing import Box, lung_box
from pulmo.segment.network import BUNDLED

Channel = IntEnum("Channel", [name.upper() for name in BUNDLED.channels], start=0)

# Targets are stored one bit a channel, beside a second image that says which bits are known.
LUNG, LEFT, LESION, DENSE, EFFUSION = (np.uint8(1 << channel) for channel in Channel)

# Fixed before the first training run. Every eighth finding-lungs slice joins them.
HELD_OUT = {
    *("coronacases_001", "coronacases_007", "radiopaedia_27", "radiopaedia_29"),
    *(f"sirm_{number}" for number in (6, 8, 14, 22, 31, 38, 44, 47)),
    *(f"lungs_{number:04}" for number in range(0, 267, 8)),
}


@dataclass
class Slice:
    source: str
    patient: str
    hu: NDArray[np.int16]
    target: NDArray[np.uint8]
    known: NDArray[np.uint8]
    box: Box  # around the lungs of the whole series
    lung_labelled: bool
    following: "Slice | None" = None  # the next thin slice of the same scan

    def has(self, bit: np.uint8) -> NDArray[np.bool_]:
        return self.target & bit > 0

    def label_lung(self, lung: NDArray[np.bool_], certain: NDArray[np.bool_] | bool = True) -> None:
        """Set the lung target, and the side of the lung wherever its position leaves no doubt."""
        left, right = _sides(lung, self.box[1])
        self.target = self.target & ~(LUNG | LEFT) | lung * LUNG | left * LEFT
        self.known = self.known & ~(LUNG | LEFT) | certain * LUNG | (left | right) * LEFT


def read_index() -> pd.DataFrame:
    index = pd.read_csv(DATA / "segmentation" / "index.csv").sort_values(["series", "slice"])
    return index.assign(held_out=index.patient.isin(HELD_OUT))


def read_label(name: str) -> NDArray[np.uint8]:
    return cv2.imread(DATA / "segmentation" / "label" / f"{name}.png", cv2.IMREAD_GRAYSCALE)


def training_slices() -> list[Slice]:
    index = read_index().query("not held_out")
    # A SIRM patient's slices are separate crops, each with a window of its own.
    stack = index.series.where(index.source != "sirm", index.name)
    return [each for _, rows in index.groupby(stack) for each in _read_stack(rows)] + _lesion_free_slices()


def _read_stack(rows: pd.DataFrame) -> list[Slice]:
    paths = [DATA / "segmentation" / "image" / f"{name}.jpg" for name in rows.name]
    hu = approximate_hu(np.stack([cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in paths]))
    labels = np.stack([read_label(name) for name in rows.name])
    box = lung_box((labels > 0).any(axis=0))
    slices = []
    for row, image, label in zip(rows.itertuples(), hu, labels, strict=True):
        lung = np.isin(label, (1, 2, 3, 5))
        target = np.isin(label, (2, 3, 5)) * LESION | (label == 3) * DENSE | (label == 4) * EFFUSION
        known = LESION | EFFUSION | np.isin(label, (2, 3)) * DENSE
        each = Slice(row.source, row.patient, image, target, known, box, bool(row.lung_labelled))
        if row.source == "finding-lungs":
            # These outlines skip tumours and collapse. Trust neither their notches nor that dense lung is healthy.
            doubtful = _notches(lung) | _dense_patches(image, lung)
            each.known = ~doubtful * (LESION | EFFUSION)
            each.label_lung(lung, certain=lung | ~doubtful)
        else:
            each.label_lung(lung, certain=each.lung_labelled or lung)
        if slices and row.source == "coronacases":
            slices[-1].following = each
        slices.append(each)
    return slices


def _lesion_free_slices() -> list[Slice]:
    """The emphysema set, both classes alike: 322 more chests without pneumonia, for the network to outline itself."""
    slices = []
    for path in sorted((DATA / "conditions" / "emphysema").glob("*/*.jpg")):
        hu = approximate_hu(cv2.imread(path, cv2.IMREAD_GRAYSCALE)[None])[0]
        nothing = np.zeros(hu.shape, np.uint8)
        rows, columns = hu.shape
        box = slice(rows // 5, rows - rows // 5), slice(columns // 7, columns - columns // 7)
        slices.append(Slice("emphysema", path.stem, hu, nothing, nothing | LESION | EFFUSION, box, False))
    return slices


def disc(radius: int) -> NDArray[np.uint8]:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def _notches(lung: NDArray[np.bool_]) -> NDArray[np.bool_]:
    mask = lung.view(np.uint8)
    gaps = cv2.morphologyEx(mask, cv2.MORPH_BLACKHAT, np.ones((51, 51), np.uint8))
    return cv2.dilate(cv2.morphologyEx(gaps, cv2.MORPH_OPEN, disc(2)), disc(3)) > 0


def _dense_patches(hu: NDArray[np.int16], lung: NDArray[np.bool_]) -> NDArray[np.bool_]:
    dense = (lung & (cv2.blur(hu, (3, 3)) > -550)).view(np.uint8)
    return cv2.dilate(cv2.morphologyEx(dense, cv2.MORPH_OPEN, disc(5)), disc(8)) > 0


def _sides(lung: NDArray[np.bool_], columns: slice) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Left and right lung by position. Where the two touch, the part near the midline is neither."""
    offset = (np.arange(lung.shape[1]) - (columns.start + columns.stop) / 2) / (columns.stop - columns.start)
    count, parts = cv2.connectedComponents(cv2.erode(lung.view(np.uint8), disc(3)))
    share_left = np.bincount(parts.ravel(), np.broadcast_to(offset > 0, lung.shape).ravel(), count)
    share_left /= np.maximum(np.bincount(parts.ravel(), minlength=count), 1)
    share_left[0] = 0.5
    left, right = (cv2.dilate(side[parts].view(np.uint8), disc(4)) > 0 for side in (share_left > 0.8, share_left < 0.2))
    left, right = left | ~right & (offset > 0.12), right | ~left & (offset < -0.12)
    return lung & left & ~right, lung & right & ~left

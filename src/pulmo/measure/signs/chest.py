"""A scan and its segmentation in millimetres, which for pictures are estimated, and the slices worth a look."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Side
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.segment.slabs import slab_mean

_STEP_MM = 4.0  # between the slices that are searched
_LEAST_VOLUME_MM = 25  # a thinner stack shows too little above and below, so its slices are read one by one
_SLAB_MM = 2.0  # thinner slices are averaged up to this, to lower their noise
_LUNGS_WIDTH_MM, _BODY_WIDTH_MM, _LUNGS_HEIGHT_MM = 260, 370, 250  # of a usual adult


@dataclass(frozen=True, eq=False)
class Chest:
    scan: Scan
    segmentation: Segmentation
    pixel_mm: NDArray[np.float64]  # by slice: a pixel's height and width
    positions_mm: NDArray[np.float64] | None  # by slice; None if the slices are read one by one
    slice_mm: float  # 0 without positions

    @classmethod
    def of(cls, scan: Scan, segmentation: Segmentation) -> "Chest":
        count = len(scan.axial)
        if spacing := scan.spacing:
            pixel_mm = np.tile([spacing.row_mm, spacing.column_mm], (count, 1))
            if spacing.slabs_mm.sum() < _LEAST_VOLUME_MM:
                return cls(scan, segmentation, pixel_mm, None, 0)
            return cls(scan, segmentation, pixel_mm, spacing.positions_mm, spacing.slice_mm)
        widths_px = np.array([[picture.columns] * 2 for picture in scan.pictures])
        pixel_mm = _picture_width_mm(scan, segmentation) / widths_px
        if count == 1 or len(scan.stacks) > 1:
            return cls(scan, segmentation, pixel_mm, None, 0)
        slice_mm = min(_STEP_MM + 1, _LUNGS_HEIGHT_MM / max(1, int(segmentation.lung_px.any(axis=1).sum())))
        return cls(scan, segmentation, pixel_mm, np.arange(count, dtype=np.float64) * slice_mm, slice_mm)

    @property
    def is_volume(self) -> bool:
        return self.positions_mm is not None

    def midline(self, index: int) -> float:
        """The column midway across the lungs; with only one lung, across the image."""
        sides = self._footprint if self.is_volume else self.segmentation.lungs[index]
        right, left = (np.flatnonzero((sides == side).any(axis=0)) for side in Side)
        if len(right) and len(left):
            return float(right[0] + left[-1]) / 2
        return (self.scan.pictures[index].columns if self.scan.pictures else sides.shape[1]) / 2

    @cached_property
    def _footprint(self) -> NDArray[np.uint8]:
        return self.segmentation.lungs[:: self.stride, ::8].max(axis=0)

    @cached_property
    def searched_mm2(self) -> tuple[float, float]:
        """Roughly how much lung, and how much opacity, the searched slices hold in all."""
        sample = np.s_[:: self.stride, ::4, ::4]
        lungs, lesions = self.segmentation.lungs[sample] > 0, self.segmentation.lesions[sample] > 0
        sample_mm2 = 16 * self.pixel_mm.prod(axis=1).mean()
        return sample_mm2 * np.count_nonzero(lungs), sample_mm2 * np.count_nonzero(lungs & lesions)

    @property
    def stride(self) -> int:
        return max(1, int(_STEP_MM / self.slice_mm + 0.01)) if self.is_volume else 1

    @property
    def searched(self) -> range:
        """The slices that are searched. Each stands for `stride` slices."""
        count = len(self.scan.axial)
        return range(min(self.stride, count) // 2, count, self.stride)

    def slices_around(self, index: int) -> range:
        """Those that a searched slice stands for."""
        first, count = max(0, index - self.stride // 2), len(self.scan.axial)
        return range(first, count if index == self.searched[-1] else first + self.stride)

    def offsets_mm(self, index: int) -> NDArray[np.float64]:
        """How far each slice of a volume lies from this one."""
        assert self.positions_mm is not None
        return self.positions_mm - self.positions_mm[index]

    def hu(self, index: int, box: tuple[slice, ...], grid_mm: float) -> NDArray[np.float32]:
        """Part of a slice, on a grid of square pixels."""
        slices = max(1, round(_SLAB_MM / self.slice_mm - 0.01)) if self.is_volume else 1
        first = index - (slices - 1) // 2
        image = slab_mean(self.scan.axial[:, *box], first, first + slices).astype(np.float32, copy=False)
        height, width = np.rint(grid_mm / self.pixel_mm[index]).clip(1).astype(int)
        if height * width > 1:
            image = cv2.sepFilter2D(image, -1, _box_weights(width), _box_weights(height))
        return cv2.resize(image, self._size(index, image, grid_mm))

    def regridded(self, labels: NDArray[np.uint8], index: int, grid_mm: float) -> NDArray[np.uint8]:
        """Part of a slice's mask, on the same grid as `hu`."""
        return cv2.resize(labels, self._size(index, labels, grid_mm), interpolation=cv2.INTER_NEAREST_EXACT)

    def masks(self, index: int, box: tuple[slice, ...], grid_mm: float) -> tuple[NDArray, NDArray]:
        """The lungs and the lesions, on the same grid as `hu`."""
        lungs, lesions = self.segmentation.lungs[index][box], self.segmentation.lesions[index][box]
        return self.regridded(lungs, index, grid_mm), self.regridded(lesions, index, grid_mm)

    def _size(self, index: int, part: NDArray, grid_mm: float) -> list[int]:
        return np.rint(part.shape * self.pixel_mm[index] / grid_mm).clip(1).astype(int).tolist()[::-1]


def _box_weights(length: int) -> NDArray:
    """A moving average. One of even length would shift the image, so it gets a half weight at both ends."""
    return np.convolve(np.ones(length) / length, [1] if length % 2 else [0.5, 0.5])


def _picture_width_mm(scan: Scan, segmentation: Segmentation) -> float:
    """How much the pictures span, if neither the lungs nor the body are anywhere wider than usual."""
    widths_mm = []
    for hu, lungs, picture in zip(scan.axial, segmentation.lungs, scan.pictures, strict=True):
        _, top, width, height = cv2.boundingRect(lungs)
        if width:
            body = np.count_nonzero(hu[top + height // 2] > -500) + np.count_nonzero(lungs[top + height // 2])
            widths_mm.append(picture.columns * min(_LUNGS_WIDTH_MM / width, _BODY_WIDTH_MM / max(int(body), 1)))
    return min(widths_mm, default=_BODY_WIDTH_MM)

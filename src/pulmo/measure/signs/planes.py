"""One slice's lungs on a grid of 1 mm, with the filtered images that several detectors need."""

from collections.abc import Callable
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import OPACITIES, Side
from pulmo.measure.signs.chest import Chest
from pulmo.measure.signs.types import Outline, Spot
from pulmo.morphology import Mask, Piece, closed, depth, hull, pieces
from pulmo.scan.greys import AIR_HU, TISSUE_HU
from pulmo.scan.segmentation import is_any

Answer = TypeVar("Answer")

_MARGIN_MM = 12
_LEAST_SPAN_MM = 20
_LEAST_PATCH_MM2 = 150
_LINE_SIGMA_MM = 0.8
_MEDIASTINUM_MM, _HILUM_MM = 20, 72  # from the midline
_HILAR_DEPTH_MM = 42


class Plane:
    """Since a pixel is 1 mm wide, lengths and areas in pixels are also millimetres."""

    def __init__(self, chest: Chest, index: int, box: tuple[slice, slice]) -> None:
        self.chest, self.index, self.box = chest, index, box
        self.hu = chest.hu(index, box, 1).clip(AIR_HU - 100, TISSUE_HU + 60)
        self.sides, self.lesions = chest.masks(index, box, 1)
        self.lung = self.sides > 0
        self.opacity = self.lung & is_any(self.lesions, OPACITIES)
        # Closed over the vessels and airways that a lesion mask leaves out.
        self.patches = list(pieces(closed(self.opacity, 3), _LEAST_PATCH_MM2, margin=8)) if self.opacity.any() else []
        self.outlines = [hull(self.sides == side.value) for side in Side]  # these take in what the lung mask leaves out
        self.within: Mask = self.outlines[0] | self.outlines[1]
        self.depth_mm = depth(np.pad(hull(self.lung), 1))[1:-1, 1:-1]  # from the chest wall
        self.middle = np.array([len(self.hu) / 2, (chest.midline(index) - box[1].start) * chest.pixel_mm[index, 1]])
        self.smooth = cv2.GaussianBlur(self.hu, (5, 5), _LINE_SIGMA_MM)
        self.ridge = _ridge(self.smooth)
        self._results: dict[Callable, Any] = {}

    @classmethod
    def of(cls, chest: Chest, index: int) -> "Plane | None":
        left, top, width, height = cv2.boundingRect(chest.segmentation.lungs[index])
        if min((height, width) * chest.pixel_mm[index]) < _LEAST_SPAN_MM:
            return None
        rows, columns = (_MARGIN_MM / chest.pixel_mm[index]).astype(int)
        box = np.s_[max(top - rows, 0) : top + height + rows, max(left - columns, 0) : left + width + columns]
        return cls(chest, index, box)

    def once(self, work: Callable[["Plane"], Answer]) -> Answer:
        """The result of work that several signs share."""
        if work not in self._results:
            self._results[work] = work(self)
        return self._results[work]

    def spot_of(self, piece: Piece, outline: Mask | None = None) -> Spot:
        """An `outline` covers this plane, and corrects the masks of the slices that it stands for."""
        spot = self.spot(piece.row, piece.column, max(piece.mask.shape), piece.area)
        slices = self.chest.slices_around(self.index)
        return spot if outline is None else spot._replace(outline=Outline(slices, self.box, outline))

    def spot(self, row: float, column: float, size_mm: float, area_mm2: float) -> Spot:
        inside = [outline[round(row), round(column)] for outline in self.outlines]
        is_left = inside[1] if any(inside) else column > self.hu.shape[1] / 2
        side = self.sides[round(row), round(column)] or (Side.LEFT if is_left else Side.RIGHT)
        corner = self.box[0].start, self.box[1].start
        row, column = np.add((row, column), 0.5) / self.chest.pixel_mm[self.index] - 0.5 + corner
        return Spot(self.index, float(row), float(column), int(side), float(size_mm), float(area_mm2))

    def is_hilar(self, row: int, column: int) -> bool:
        return bool(abs(column - self.middle[1]) < _HILUM_MM and self.depth_mm[row, column] > _HILAR_DEPTH_MM)

    def is_central(self, row: int, column: int) -> bool:
        """In the mediastinum or a hilum, where wide airways and vessels are normal."""
        return bool(abs(column - self.middle[1]) < _MEDIASTINUM_MM) or self.is_hilar(row, column)

    def points_inward(self, row: float, column: float, direction: NDArray) -> float:
        """The cosine between a line and the way to the middle of the chest, which vessels and airways take."""
        inward = self.middle - (row, column)
        return float(abs(direction @ inward) / (np.linalg.norm(inward) or 1))

    def rays(self, image: NDArray, row: float, column: float, length: float, count: int = 24) -> NDArray:
        """`image` along rays from a point, as (ray, millimetre)."""
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False, dtype=np.float32)[:, None]
        steps = np.arange(int(length) + 1, dtype=np.float32)
        columns, rows = float(column) + steps * np.cos(angles), float(row) + steps * np.sin(angles)
        return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _ridge(smooth: NDArray[np.float32]) -> NDArray[np.float32]:
    """Minus the Hessian's lower eigenvalue, in HU per square millimetre: high along thin bright lines."""
    half_sum, half_difference, mixed = (
        cv2.filter2D(smooth, -1, np.array(kernel, np.float32) / 4)
        for kernel in (
            [[0, 2, 0], [2, -8, 2], [0, 2, 0]],
            [[0, -2, 0], [2, 0, 2], [0, -2, 0]],
            [[1, 0, -1], [0, 0, 0], [-1, 0, 1]],
        )
    )
    return cv2.magnitude(half_difference, mixed) - half_sum

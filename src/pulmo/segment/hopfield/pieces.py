"""The dark pieces inside the body: lungs, airways, bowel gas. They are what the shape network chooses from."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.morphology import Mask, depth, filled, hull, inside, opened, outlines

SQUARE = np.ones((3, 3), np.uint8)

_TISSUE_HU = -250  # as high as fat allows, so that ground glass counts as dark
_AIR_HU = -940
_MIN_PIECE_PX = 6
# A piece is "open" where it touches the body's outline, as where the field of view cuts a lung.
_MAX_OPEN_SHARE = 0.36  # of the piece's outline
_MIN_CUT_PX = 20
_MIN_OPEN_DEPTH_PX = 9  # a thinner piece on the body's outline is a skin fold or the gap above the table


class Rectangle(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def middle(self) -> float:
        return self.left + self.width / 2

    @property
    def box(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.height, self.left : self.left + self.width]


class Pieces(NamedTuple):
    """One slice's pieces. Row 0 of each table stands for the background."""

    labels: NDArray
    areas: NDArray[np.int32]  # 0 for what can't be lung
    columns: NDArray[np.float64]  # of the centres
    air_shares: NDArray[np.float64]  # how much of each piece is as dark as pure air
    body: Rectangle

    def mask(self, chosen: NDArray[np.bool_]) -> Mask:
        return chosen.view(np.uint8).take(self.labels)

    def share_in(self, region: Mask) -> NDArray[np.float64]:
        counts = np.bincount(self.labels[region.view(bool)], minlength=len(self.areas))
        return counts * (self.areas > 0) / np.maximum(self.areas, 1)


def dark_pieces(hu: NDArray[np.int16]) -> Pieces:
    tissue = (hu > _TISSUE_HU).view(np.uint8)
    body = _body(tissue)
    count, labels, stats, centres = cv2.connectedComponentsWithStats(body & ~tissue, connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA] * (stats[:, cv2.CC_STAT_AREA] >= _MIN_PIECE_PX)
    areas[0] = 0
    rim = body > cv2.erode(body, SQUARE, borderValue=0)
    open_px = np.bincount(labels[rim], minlength=count)
    for piece in np.flatnonzero(open_px * areas).tolist():
        if _is_outside((labels[Rectangle(*stats[piece, :4]).box] == piece).view(np.uint8), open_px[piece]):
            areas[piece] = 0
        elif open_px[piece] >= _MIN_CUT_PX:
            areas[piece] += _extend(labels, piece, (hu > _AIR_HU) & ~(body | tissue).view(bool))
    air_shares = np.bincount(labels[(hu < _AIR_HU) & body.view(bool)], minlength=count) / np.maximum(areas, 1)
    return Pieces(labels, areas, centres[:, 0], air_shares, Rectangle(*cv2.boundingRect(body)))


def _body(tissue: Mask) -> Mask:
    """The convex outline of the patient, without the table. Parts in a corner count: a tight crop splits the wall."""
    parts = outlines(cv2.morphologyEx(tissue, cv2.MORPH_OPEN, SQUARE))
    areas = np.array([cv2.contourArea(part) for part in parts])
    if not parts:
        return np.zeros_like(tissue)
    rows, columns = tissue.shape

    def in_corner(part: NDArray) -> bool:
        left, top, width, height = cv2.boundingRect(part)
        return (left == 0 or left + width == columns) and (top == 0 or top + height == rows)

    kept = [part for part, area in zip(parts, areas, strict=True) if area == areas.max() or in_corner(part)]
    return hull(inside(kept, tissue.shape))


def _extend(labels: NDArray, piece: int, beyond: NDArray[np.bool_]) -> int:
    """Where a round field of view cuts a lung, the lung bulges out of the convex body. Add that part and count it."""
    _, parts = cv2.connectedComponents(opened(beyond.view(np.uint8), 2))
    touching = parts[cv2.dilate((labels == piece).view(np.uint8), SQUARE) > 0]
    added = np.isin(parts, touching[touching > 0])
    labels[added] = piece
    return int(added.sum())


def _is_outside(piece: Mask, open_px: int) -> bool:
    piece = filled(np.pad(piece, 1))
    outline_px = np.count_nonzero(piece > cv2.erode(piece, SQUARE))
    return bool(open_px > _MAX_OPEN_SHARE * outline_px or depth(piece).max() < _MIN_OPEN_DEPTH_PX)

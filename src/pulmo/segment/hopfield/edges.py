"""Fills the notches in the first lung mask, where consolidation at the pleura was taken for chest wall."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Side
from pulmo.morphology import Mask, disc, grown, hull, inside, outlines, shrunk
from pulmo.segment.hopfield.envelopes import envelopes
from pulmo.segment.hopfield.pieces import SQUARE, Rectangle

_MIN_EDGE_PX = 20
_BACK_SHARE = 0.15  # of a lung's depth: the posterior edge is the part this near its back, which leaves out the spine
_NOTCH_PX = 2  # a notch must hold a disc of this radius; shallower ones come from ribs or a loosely fitted curve
_JOINING_PX = 4  # parts of a lung count as one if they touch when grown by this
_BULGE_PX = 2  # how far a curve may swing out beyond the lung's convex outline
_MIN_ENCLOSED_SHARE = 0.4  # share of a notch's rim that is lung. With less, it is part of the liver or spleen


class _Edge(NamedTuple):
    """One edge of a lung, turned so that the chest wall is at row 0."""

    depths: NDArray[np.float64]  # of the lung in each column; inf where there is none
    gap: Mask  # between the fitted curve and the lung; a view into `_Lung.gap`

    def draw(self, curve: NDArray[np.float64]) -> None:
        rows = np.arange(len(self.gap))[:, None]
        self.gap[(rows >= curve) & (rows < np.nan_to_num(self.depths, posinf=0))] = 1


class _Lung:
    """One lung in one slice, cut to its box and mirrored so that its outer wall is at column 0."""

    def __init__(self, sides: NDArray, side: Side) -> None:
        main = _main_part((sides == side).view(np.uint8))
        box, step = Rectangle(*cv2.boundingRect(main)).box, 1 if side == Side.RIGHT else -1
        self.side = side
        self.target = sides[box][:, ::step]
        self.mask = main[box][:, ::step].copy()
        self.convex = hull(self.mask)
        self.gap = np.zeros_like(self.mask)

    def notched_edges(self) -> list[_Edge]:
        hollows = shrunk(self.convex & ~self.mask, _NOTCH_PX - 1)
        back = self.mask[-max(1, round(_BACK_SHARE * len(self.mask))) :]
        reach = np.flatnonzero(back.any(axis=0))[-1] + 1
        layers = self.mask, hollows, self.gap
        edges = []
        for mask, hollow, gap in ([each[::-1, :reach] for each in layers], [each.T for each in layers]):
            depths, present = mask.argmax(axis=0), mask.any(axis=0)
            if present.sum() >= _MIN_EDGE_PX and (hollow.any(axis=0) & (hollow.argmax(axis=0) < depths)).any():
                edges.append(_Edge(np.where(present, depths, np.inf), gap))
        return edges

    def fill_notches(self) -> None:
        gap = self.gap & grown(self.convex, _BULGE_PX)
        deep = cv2.morphologyEx(gap, cv2.MORPH_OPEN, disc(2 * _NOTCH_PX + 1), borderValue=0)
        notches = cv2.dilate(deep, SQUARE) & gap
        for outline in outlines(notches):
            notch = inside([outline], gap.shape)
            if self.mask[cv2.dilate(notch, SQUARE) > notch].mean() >= _MIN_ENCLOSED_SHARE:
                self.target[notch.view(bool) & (self.target == 0)] = self.side


def _main_part(lung: Mask) -> Mask:
    """The lung without distant fragments: a curve fitted to those would cross the liver or spleen."""
    largest = max(outlines(grown(lung, _JOINING_PX)), key=cv2.contourArea)
    return lung & inside([largest], lung.shape)


def fit_edges(sides: NDArray, degree: int) -> NDArray:
    """(slice, row, column) sides, with each lung extended to its fitted posterior and outer edges."""
    fitted = sides.copy()
    lungs = [_Lung(plane, side) for plane in fitted for side in Side if (plane == side).any()]
    edges = [edge for lung in lungs for edge in lung.notched_edges()]
    for edge, curve in zip(edges, envelopes([edge.depths for edge in edges], degree), strict=True):
        edge.draw(curve)
    for lung in lungs:
        lung.fill_notches()
    return fitted

"""Wins back the notches that consolidation at the pleura bites out of the first mask."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.morphology import Mask, disc, grown, hull, inside, outlines, shrunk
from pulmo.scan.types import Side
from pulmo.segment.hopfield.envelopes import envelopes
from pulmo.segment.hopfield.pieces import SQUARE, Rectangle

_SHORTEST_EDGE_PX = 20
_BACK_SHARE = 0.15  # of a lung's depth. Its posterior edge starts where it comes this near its back, past the spine
_NOTCH_PX = 2  # a disc of this radius must fit into a notch: ribs and the curve's own slack make shallower ones
_NEAR_PX = 4
_BULGE_PX = 2  # how far a curve may swing out beyond the lung's convex outline
_LEAST_ENCLOSED = 0.4  # share of a notch's rim that is lung. With less, it is part of the liver or spleen


class _Edge(NamedTuple):
    """One edge, seen with the chest wall at row 0. `gap` is a view into its lung's."""

    depths: NDArray[np.float64]  # of the lung in each column; inf where there is none
    gap: Mask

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
            if present.sum() >= _SHORTEST_EDGE_PX and (hollow.any(axis=0) & (hollow.argmax(axis=0) < depths)).any():
                edges.append(_Edge(np.where(present, depths, np.inf), gap))
        return edges

    def win_back(self) -> None:
        gap = self.gap & grown(self.convex, _BULGE_PX)
        deep = cv2.morphologyEx(gap, cv2.MORPH_OPEN, disc(2 * _NOTCH_PX + 1), borderValue=0)
        notches = cv2.dilate(deep, SQUARE) & gap
        for outline in outlines(notches):
            notch = inside([outline], gap.shape)
            if self.mask[cv2.dilate(notch, SQUARE) > notch].mean() >= _LEAST_ENCLOSED:
                self.target[notch.view(bool) & (self.target == 0)] = self.side


def _main_part(lung: Mask) -> Mask:
    """Without distant scraps, to which a curve would bridge across the liver or spleen."""
    largest = max(outlines(grown(lung, _NEAR_PX)), key=cv2.contourArea)
    return lung & inside([largest], lung.shape)


def fit_edges(sides: NDArray, degree: int) -> NDArray:
    """(slice, row, column) sides, with each lung extended to its fitted posterior and outer edges."""
    fitted = sides.copy()
    lungs = [_Lung(plane, side) for plane in fitted for side in Side if (plane == side).any()]
    edges = [edge for lung in lungs for edge in lung.notched_edges()]
    for edge, curve in zip(edges, envelopes([edge.depths for edge in edges], degree), strict=True):
        edge.draw(curve)
    for lung in lungs:
        lung.win_back()
    return fitted

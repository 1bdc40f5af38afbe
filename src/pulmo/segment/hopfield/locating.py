"""The first network: five stored shapes say which dark pieces are the lungs, and where the midline runs."""

from itertools import combinations, pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.morphology import Mask, filled, grown
from pulmo.segment.hopfield.network import Network
from pulmo.segment.hopfield.pieces import SQUARE, Pieces, Rectangle

SHAPE_PX = 32

_CANDIDATES = 4  # the largest pieces, tried in every combination
_MIN_CANDIDATE_SHARE = 0.03  # of the largest piece
_SAMPLED_SLICES = 24
_MIN_DEPTH_SHARE = 0.58  # how far back in the body the lungs must reach
_MIN_WIDTH_SHARE = 0.25  # of the body's width
_MAX_MIDDLE_SHARE = 0.55  # how much of the middle fifth, where the mediastinum lies, may be dark
_MIN_DICE = 0.42
_SURE_DICE = 0.75  # with this and the next, a slice's match counts without support from its neighbours
_SURE_AREA_SHARE = 0.5  # of the best slice's lungs
_MIN_OVERLAP = 0.35  # a piece continues the lung if this share of it is lung in the neighbouring slice
_GAS_AREA = 0.15  # bowel gas is smaller than this share of the best slice's lungs
_GAS_EXCESS = 0.2  # and its share of pure air is higher than theirs by this much
_AIRWAY_OFFSET = 0.085  # of the lungs' width, from the midline
_AIRWAY_AREA = 0.02  # of that width squared


class Match(NamedTuple):
    """The group of pieces in one slice that looks most like a pair of lungs."""

    dice: float  # between the group and the shape recalled from it
    area_px: int
    frame: Rectangle
    shape: Mask
    members: list[int]
    air_share: float

    @property
    def score(self) -> float:
        return self.dice * np.sqrt(self.area_px)


class Location(NamedTuple):
    lungs: NDArray  # (slice, row, column)
    midline: float
    width_px: int


def shape_cells(mask: Mask) -> NDArray[np.int8]:
    """A mask that is cut to its box, as the network's cells."""
    small = cv2.resize(mask * np.uint8(255), (SHAPE_PX, SHAPE_PX))
    return np.where(small.ravel() > 127, np.int8(1), np.int8(-1))


def locate(slices: list[Pieces], shapes: Network) -> Location | None:
    """The lungs of neighbouring slices: recognised in some, and followed from there through the rest."""
    sampled = range(0, len(slices), -(-len(slices) // _SAMPLED_SLICES))
    matches = {index: match for index in sampled if (match := best_match(slices[index], shapes))}
    best = max(matches.values(), key=lambda match: match.score, default=None)
    if best is None:
        return None
    midline, width = best.frame.middle, best.frame.width
    possible = [(pieces.areas > 0) & ~_airways(pieces, midline, width) & ~_gas(pieces, best) for pieces in slices]

    lungs = np.zeros((len(slices), *slices[0].labels.shape), np.uint8)
    chosen = [np.zeros_like(each) for each in possible]
    for index, match in matches.items():
        if match is best or (match.dice >= _SURE_DICE and match.area_px >= _SURE_AREA_SHARE * best.area_px):
            chosen[index] = _under_shape(slices[index], match) & possible[index]
            lungs[index] = slices[index].mask(chosen[index])
    for order in (range(len(slices)), range(len(slices))[::-1]):
        for before, index in pairwise(order):
            if chosen[before].any() and (possible[index] & ~chosen[index]).any():
                overlapping = slices[index].share_in(cv2.dilate(lungs[before], SQUARE)) >= _MIN_OVERLAP
                chosen[index] |= overlapping & possible[index]
                lungs[index] = slices[index].mask(chosen[index])
    return Location(lungs, midline, width) if lungs.any() else None


def best_match(pieces: Pieces, shapes: Network) -> Match | None:
    largest = np.argsort(-pieces.areas)[:_CANDIDATES]
    masks = {
        int(piece): filled((pieces.labels == piece).view(np.uint8))
        for piece in largest
        if pieces.areas[piece] > _MIN_CANDIDATE_SHARE * pieces.areas.max()
    }
    matches = []
    for group in (list(group) for size in range(len(masks)) for group in combinations(masks, size + 1)):
        pair = _as_pair(np.bitwise_or.reduce([masks[piece] for piece in group]), pieces.body)
        frame = Rectangle(*cv2.boundingRect(pair))
        cue = shape_cells(pair[frame.box])
        if _could_be_lungs(cue, frame, pieces.body):
            shape = shapes.patterns[shapes.identify(cue[None])[0]] > 0
            dice = 2 * (shape & (cue > 0)).sum() / (shape.sum() + (cue > 0).sum())
            areas = pieces.areas[group]
            air_share = pieces.air_shares[group] @ areas / areas.sum()
            matches.append(Match(dice, areas.sum(), frame, shape.view(np.uint8), group, air_share))
    return max((each for each in matches if each.dice >= _MIN_DICE), key=lambda each: each.score, default=None)


def _as_pair(group: Mask, body: Rectangle) -> Mask:
    """A group on one side of the body may be a lone lung, so its mirror image joins it."""
    frame = Rectangle(*cv2.boundingRect(group))
    if abs(frame.middle - body.middle) < frame.width / 3:
        return group
    return group | cv2.warpAffine(group, np.array([[-1, 0, round(2 * body.middle)], [0, 1, 0.0]]), group.shape[::-1])


def _could_be_lungs(cue: NDArray[np.int8], frame: Rectangle, body: Rectangle) -> bool:
    """The network recalls a shape from any cue, so check that it reaches the back and has a mediastinum."""
    middle = cue.reshape(SHAPE_PX, SHAPE_PX)[:, 2 * SHAPE_PX // 5 : -2 * SHAPE_PX // 5]
    reach = (frame.top + frame.height - body.top) / body.height
    return bool(
        reach >= _MIN_DEPTH_SHARE
        and frame.width >= _MIN_WIDTH_SHARE * body.width
        and (middle > 0).mean() <= _MAX_MIDDLE_SHARE
    )


def _under_shape(pieces: Pieces, match: Match) -> NDArray[np.bool_]:
    """The matched pieces, and the fragments of lung that disease has cut off from them."""
    region = np.zeros(pieces.labels.shape, np.uint8)
    region[match.frame.box] = cv2.resize(match.shape.reshape(SHAPE_PX, -1), (match.frame.width, match.frame.height))
    chosen = pieces.share_in(grown(region, 5)) >= 0.5
    chosen[match.members] = True
    return chosen


def _gas(pieces: Pieces, lungs: Match) -> NDArray[np.bool_]:
    """Small pieces with far more pure air than this patient's lungs have: the stomach and bowel."""
    return (pieces.areas < _GAS_AREA * lungs.area_px) & (pieces.air_shares > lungs.air_share + _GAS_EXCESS)


def _airways(pieces: Pieces, midline: float, width_px: int) -> NDArray[np.bool_]:
    central = np.abs(pieces.columns - midline) < _AIRWAY_OFFSET * width_px
    return central & (pieces.areas < _AIRWAY_AREA * width_px**2)

"""Removes from the network's answer what can't be right, given the anatomy around it."""

import cc3d
import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.segment.framing import network_input
from pulmo.segment.network import Network

HALF = 128  # probabilities are held as 0 to 255

_VOLUME_SLICES = 16  # in fewer, separate pieces of lung may join out of sight
_SURE_LESION = 215
_SURE_PLEURAL = 200
_FLOOR_FILM_MM, _ROOF_FILM_MM = 12, 6
_FILM_SHARE = 0.7  # of a region's pixels
_SMALLEST_PLEURAL = 0.002  # of the lung
_TISSUE = float(network_input(np.array(-350)))
_EXTERNAL_SHARE = 0.4  # of a piece of lung


def external_air(is_tissue: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """What lies in front of the chest: no tissue above it, and none to one side. A cropped lung still has its walls."""
    past = np.logical_or.accumulate
    return ~past(is_tissue) & ~(past(is_tissue, axis=1) & past(is_tissue[:, ::-1], axis=1)[:, ::-1])


def remove_external_air(image: NDArray[np.float32], answer: NDArray[np.float32], network: Network) -> None:
    """Clears the pieces of lung that lie largely in front of the chest, in one slice's probabilities."""
    lung = network.named(answer)["lung"] > 0.5
    external = lung & external_air(cv2.blur(image[::2, ::2], (3, 3)) > _TISSUE)
    if external.any():
        count, parts = cv2.connectedComponents(lung.view(np.uint8))
        is_air = np.bincount(parts[external], minlength=count) > _EXTERNAL_SHARE * np.bincount(parts.ravel())
        answer[:, is_air[parts]] = 0


def clean_up(answers: NDArray[np.uint8], network: Network, slice_mm: float | None = None) -> None:
    """Edits (slice, channel, row, column) probabilities in place."""
    channels = network.named(answers)
    lung, left, lesion = channels["lung"], channels["left"], channels["opacity"]
    np.maximum(lung, lesion, out=lung)
    pleural = []
    for space in (channels[name] for name in network.pleural):
        if (outside := (space >= HALF) & (space > lesion)).any():
            lung[outside] = np.minimum(lung[outside], 255 - space[outside])
            pleural.append(space)

    # A fragment may only have the wrong side. One that joins neither lung is bowel gas or the like.
    fragments = _fragments(lung, left)
    if fragments.any():
        left[fragments] = 255 - left[fragments]
        lung[_fragments(lung, left)] = 0
    np.minimum(lesion, lung, out=lesion)

    _drop_unsure(lesion, _SURE_LESION, 0)
    if len(answers) >= _VOLUME_SLICES:
        _drop_domes(lesion, lung, channels["consolidation"], slice_mm)
    for space in pleural:
        _drop_unsure(space, _SURE_PLEURAL, _SMALLEST_PLEURAL * np.count_nonzero(lung >= HALF))
        _drop_apart(space, lung)


def _fragments(lung: NDArray[np.uint8], left: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The pieces of either lung that are tiny beside the rest."""
    sides = (lung >= HALF) * ((left >= HALF) + np.uint8(1))
    parts, count = cc3d.connected_components(sides, connectivity=26, return_N=True)
    inside = sides > 0
    sizes = np.bincount(parts[inside], minlength=count + 1)
    side_of = np.zeros(count + 1, np.uint8)
    side_of[parts[inside]] = sides[inside]
    if len(lung) >= _VOLUME_SLICES:
        largest = np.array([sizes[side_of == side].max(initial=0) for side in range(3)])
        least = np.maximum(0.1 * largest[side_of], 0.01 * sizes.max())
    else:
        least = np.full(count + 1, 0.005 * sizes.max())
    return ((sizes < least) & (sizes > 0))[parts]


def _drop_unsure(probability: NDArray[np.uint8], sure: int, least_px: float) -> None:
    """Keep the connected regions that are large enough and somewhere reach `sure`."""
    inside = probability >= HALF
    parts, count = cc3d.connected_components(inside, connectivity=26, return_N=True)
    members, values = parts[inside], probability[inside]
    kept = np.bincount(members, values >= sure, count + 1) > 0
    kept &= np.bincount(members, minlength=count + 1) >= least_px
    probability[inside] = values * kept[members]


def _drop_domes(lesion: NDArray, lung: NDArray, dense: NDArray, slice_mm: float | None) -> None:
    """A film of opacity on the lung's floor or roof is the diaphragm or a rib, cut at a grazing angle."""
    inside = lesion >= HALF
    parts, count = cc3d.connected_components(inside, connectivity=26, return_N=True)
    slices, rows, columns = cells = np.unravel_index(np.flatnonzero(inside), inside.shape)
    film = np.zeros(len(slices), bool)
    for direction, thickest_mm in ((-1, _FLOOR_FILM_MM), (1, _ROOF_FILM_MM)):
        step = direction * (max(1, round(thickest_mm / slice_mm)) if slice_mm else 1)
        outward, inward = ((each.clip(0, len(lung) - 1), rows, columns) for each in (slices + step, slices - step))
        film |= (lung[outward] < HALF) & (lung[inward] >= HALF) & ~inside[inward]
    members = parts[cells]
    is_dome = np.bincount(members, film, count + 1) > _FILM_SHARE * np.bincount(members, minlength=count + 1)
    dome = tuple(axis[is_dome[members]] for axis in cells)
    lesion[dome] = 0
    lung[dome] = np.minimum(lung[dome], 255 - dense[dome])


def _drop_apart(space: NDArray[np.uint8], lung: NDArray[np.uint8]) -> None:
    """What doesn't touch a lung is not pleural."""
    parts = cc3d.connected_components((space >= HALF // 2) | (lung >= HALF), connectivity=26)
    space[~np.isin(parts, np.unique(parts[lung >= HALF]))] = 0

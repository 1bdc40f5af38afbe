"""Parts of the lungs, such as sides and zones, and how much of each class they hold."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import OPACITIES, Lesion, Side
from pulmo.measure.figures import Amount, RegionFigures
from pulmo.scan.geometry import Spacing
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan
from pulmo.threads import threaded

LEVELS = ("upper", "middle", "lower")
_LEAST_HEIGHT_FOR_ZONES_MM = 100
_CLASSES = max(Lesion) + 1  # 0 is clear lung


class Region(NamedTuple):
    """The lung where a label map has one of these values."""

    label_map: NDArray[np.uint8]  # laid out like `Scan.axial`
    values: Sequence[int]
    slice_shares: NDArray | float = 1.0  # how much of each slice belongs to it


def sides(segmentation: Segmentation) -> dict[str, Region]:
    return {side.key: Region(segmentation.lungs, [side]) for side in Side}


def zones(segmentation: Segmentation, spacing: Spacing | None) -> dict[str, Region]:
    """Each lung in thirds of its own height; none for pictures or a short stack."""
    if not spacing or spacing.slabs_mm[segmentation.lung_px.any(axis=1)].sum() < _LEAST_HEIGHT_FOR_ZONES_MM:
        return {}
    return {
        f"{side.key}_{level}": Region(segmentation.lungs, [side], shares)
        for side, own in zip(Side, thirds(segmentation, spacing), strict=True)
        for level, shares in zip(LEVELS, own, strict=True)
    }


def thirds(segmentation: Segmentation, spacing: Spacing) -> NDArray[np.float64]:
    """By side, level and slice, the share of the slice. One on a boundary is shared in proportion."""
    edges_mm = np.concatenate([[0], np.cumsum(spacing.slabs_mm)])
    shares = []
    for own in segmentation.lung_px.T:
        base, top = np.flatnonzero(own)[[0, -1]] if own.any() else (0, len(own) - 1)
        cuts_mm = np.array([np.inf, *np.linspace(edges_mm[top + 1], edges_mm[base], 4)[1:3], -np.inf])
        below = ((cuts_mm[:, None] - edges_mm[:-1]) / spacing.slabs_mm).clip(0, 1)
        shares.append(below[:-1] - below[1:])
    return np.array(shares)


def measure_regions(scan: Scan, segmentation: Segmentation, regions: Mapping[str, Region]) -> dict[str, RegionFigures]:
    label_maps = {id(region.label_map): region.label_map for region in regions.values()}
    pixels = {key: _count_pixels(each, segmentation) for key, each in label_maps.items()}
    figures = {}
    for name, (label_map, values, slice_shares) in regions.items():
        by_class = (voxel_sizes(scan) * slice_shares) @ pixels[id(label_map)][:, list(values)].sum(axis=1)
        lung = by_class.sum()
        figures[name] = RegionFigures(
            **dict(amount(scan, by_class[list(OPACITIES)].sum(), lung)),
            lung_ml=lung if scan.spacing else None,
            by_class={kind.key: amount(scan, by_class[kind], lung) for kind in OPACITIES},
        )
    return figures


def voxel_sizes(scan: Scan) -> NDArray[np.float64]:
    """For each slice, in millilitres; for pictures, in pixels."""
    return scan.spacing.voxel_ml if scan.spacing else np.ones(len(scan.axial))


def amount(scan: Scan, size: float, lung: float) -> Amount:
    return Amount(percent=100 * size / lung if lung else None, volume_ml=size if scan.spacing else None)


def _count_pixels(label_map: NDArray[np.uint8], segmentation: Segmentation) -> NDArray[np.float64]:
    """The lung's pixels by slice, value of the label map, and class."""

    def count(index: int) -> NDArray:
        left, top, width, height = cv2.boundingRect(segmentation.lungs[index])
        box = np.s_[index, top : top + max(height, 1), left : left + max(width, 1)]
        planes = [label_map[box], segmentation.lesions[box]]
        return cv2.calcHist(planes, [0, 1], segmentation.lungs[box], [256, _CLASSES], [0, 256, 0, _CLASSES])

    return np.array(threaded(count, range(len(label_map))), np.float64)

"""The stage that measures a segmentation."""

import cc3d
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import OPACITIES, Label, Lesion, Side
from pulmo.measure.distribution import Tally, tallies
from pulmo.measure.figures import Involvement, Lungs, Measurements, Pleural
from pulmo.measure.regions import Region, amount, measure_regions, sides, voxel_sizes, zones
from pulmo.measure.severity import NOISE_FLOOR_PERCENT, severity
from pulmo.scan.geometry import Spacing, bounds
from pulmo.scan.segmentation import Segmentation, is_any
from pulmo.scan.types import Scan

SMALLEST_LESION_ML = 0.1
_COUNTING_GRID_MM = 1.3


def measure(scan: Scan, segmentation: Segmentation) -> Measurements:
    """The segmentation must hold some lung."""
    spacing = scan.spacing
    by_side, by_zone = sides(segmentation), zones(segmentation, spacing)
    figures = measure_regions(scan, segmentation, {"both": Region(segmentation.lungs, list(Side))} | by_side | by_zone)
    by_slice = tallies(scan, segmentation) * voxel_sizes(scan)[:, None]
    total = Tally(*by_slice.sum(axis=0).tolist())
    above_noise = 100 * total.opacity / total.lung > NOISE_FLOOR_PERCENT  # noise has no distribution worth stating

    involvement = Involvement(
        **dict(figures["both"]),
        above_noise=above_noise,
        by_side={name: figures[name] for name in by_side},
        by_zone={name: figures[name] for name in by_zone} or None,
        peripheral_percent=100 * total.peripheral / total.opacity if above_noise else None,
        posterior_percent=100 * total.posterior / total.opacity if above_noise else None,
        basal_percent=_basal_percent(by_slice) if above_noise and by_zone else None,
        lesion_count=_count_lesions(segmentation.lesions, spacing) if spacing else None,
        mean_hu=total.opacity_hu / total.opacity if above_noise and spacing else None,
    )
    lungs = Lungs(
        volume_ml=figures["both"].lung_ml,
        right_ml=figures["right"].lung_ml,
        left_ml=figures["left"].lung_ml,
        mean_hu=total.lung_hu / total.lung if spacing else None,
        emphysema_percent=100 * total.emphysema / total.lung if spacing else None,
        emphysema_denoised_percent=100 * total.emphysema_denoised / total.lung if spacing else None,
    )
    effusion = _pleural(scan, segmentation, Lesion.PLEURAL_EFFUSION, total.lung)
    return Measurements(lungs=lungs, involvement=involvement, effusion=effusion, severity=severity(involvement))


def _pleural(scan: Scan, segmentation: Segmentation, label: Label, lung: float) -> Pleural | None:
    """It lies outside both lungs, so the midline gives it its side."""
    if label in segmentation.blind_to:
        return None
    pixels = np.zeros((len(scan.axial), len(Side)))
    for stack in scan.stacks:
        midline = _midline(segmentation.lungs[stack].max(axis=0))
        for index, plane in enumerate(segmentation.lesions[stack], stack[0].start):
            marked = plane == label.value
            pixels[index] = np.count_nonzero(marked[:, :midline]), np.count_nonzero(marked[:, midline:])
    sizes = voxel_sizes(scan) @ pixels
    by_side = {side.key: amount(scan, size, lung) for side, size in zip(Side, sizes, strict=True)}
    return Pleural(**dict(amount(scan, sizes.sum(), lung)), by_side=by_side)


def _midline(footprint: NDArray[np.uint8]) -> int:
    """The column midway between the lungs' centres; with one lung, so that everything is on its side."""
    right, left = (np.nonzero(footprint == side.value)[1] for side in Side)
    if len(right) and len(left):
        return round((right.mean() + left.mean()) / 2)
    return footprint.shape[1] if len(right) else 0


def _basal_percent(by_slice: NDArray) -> float:
    """The share of the opacities that lies in the lower half of the lung volume."""
    below = Tally(*np.pad(by_slice, ((1, 0), (0, 0))).cumsum(axis=0).T)
    return 100 * float(np.interp(np.max(below.lung) / 2, below.lung, below.opacity) / np.max(below.opacity))


def _count_lesions(lesions: NDArray[np.uint8], spacing: Spacing) -> int:
    step = max(1, int(_COUNTING_GRID_MM / max(spacing.row_mm, spacing.column_mm)))
    lesions = lesions[:, ::step, ::step]
    if not lesions.any():
        return 0
    box = bounds(lesions)
    opacity = is_any(np.ascontiguousarray(lesions[box]), OPACITIES)
    parts, count = cc3d.connected_components(opacity, connectivity=26, binary_image=True, return_N=True)
    volumes_ml = np.zeros(count + 1)
    for plane, inside, voxel_ml in zip(parts, opacity, step**2 * spacing.voxel_ml[box[0]], strict=True):
        volumes_ml += voxel_ml * np.bincount(plane[inside], minlength=count + 1)
    return int(np.count_nonzero(volumes_ml >= SMALLEST_LESION_ML))

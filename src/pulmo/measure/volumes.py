"""Adds the slices' tallies up into the figures of a scan."""

import cc3d
import numpy as np
from numpy.typing import NDArray

from pulmo.measure.figures import Amount, Effusion, Involvement, Lungs, Measurements, Region
from pulmo.measure.severity import NOISE_FLOOR_PERCENT, severity
from pulmo.measure.slices import Tally, tally
from pulmo.scan.geometry import Spacing, bounds
from pulmo.scan.types import OPACITIES, Lesion, Masks, Scan, Side
from pulmo.threads import threaded

LEVELS = ("upper", "middle", "lower")
SMALLEST_LESION_ML = 0.1
_COUNTING_GRID_MM = 1.3
_LEAST_HEIGHT_FOR_ZONES_MM = 100
_LUNG = np.s_[..., : Lesion.PLEURAL_EFFUSION]
_OPACITY = np.s_[..., Lesion.GROUND_GLASS : Lesion.PLEURAL_EFFUSION]


def measure(scan: Scan, masks: Masks) -> Measurements:
    """`masks` must hold some lung."""
    spacing = scan.spacing
    tallies = _tallies(scan, masks)
    # Millilitres by slice, side and class; for pictures, pixels.
    per_pixel = spacing.voxel_ml if spacing else np.ones(len(masks.lungs))
    amounts = tallies.pixels * per_pixel[:, None, None]
    by_side = amounts.sum(axis=0)
    lung, opacity = by_side[_LUNG].sum(), by_side[_OPACITY].sum()

    def in_ml(value: float) -> float | None:
        return value if spacing else None

    def amount(part: float, of_lung: float) -> Amount:
        return Amount(percent=100 * part / of_lung if of_lung else None, volume_ml=in_ml(part))

    def region(by_class: NDArray) -> Region:
        own_lung = by_class[_LUNG].sum()
        classes = {kind.key: amount(by_class[kind], own_lung) for kind in OPACITIES}
        return Region(**dict(amount(by_class[_OPACITY].sum(), own_lung)), lung_ml=in_ml(own_lung), by_class=classes)

    def mean(per_slice: NDArray | float, over: float, factor: float = 1) -> float | None:
        return factor * float(np.sum(per_slice * per_pixel)) / over if over else None

    zones = _zones(amounts, spacing) if spacing else None
    above_noise = bool(100 * opacity / lung > NOISE_FLOOR_PERCENT)
    placed = opacity if above_noise else 0  # noise has no distribution worth stating
    involvement = Involvement(
        **dict(region(by_side.sum(axis=0))),
        above_noise=above_noise,
        by_side={side.key: region(own) for side, own in zip(Side, by_side, strict=True)},
        by_zone={name: region(own) for name, own in zones.items()} if zones else None,
        peripheral_percent=mean(tallies.peripheral, placed, 100),
        posterior_percent=mean(tallies.posterior, placed, 100),
        basal_percent=_basal_percent(amounts) if zones and placed else None,
        lesion_count=_count_lesions(masks.lesions, spacing) if spacing else None,
        mean_hu=mean(tallies.opacity_hu, placed) if spacing else None,
    )
    with_hu = lung if spacing else 0
    right, left = by_side[_LUNG].sum(axis=1)
    lungs = Lungs(
        volume_ml=in_ml(lung),
        right_ml=in_ml(right),
        left_ml=in_ml(left),
        mean_hu=mean(tallies.lung_hu, with_hu),
        emphysema_percent=mean(tallies.emphysema, with_hu, 100),
        emphysema_denoised_percent=mean(tallies.emphysema_denoised, with_hu, 100),
    )
    fluid = by_side[:, Lesion.PLEURAL_EFFUSION]
    fluid_by_side = {side.key: amount(own, lung) for side, own in zip(Side, fluid, strict=True)}
    effusion = Effusion(**dict(amount(fluid.sum(), lung)), by_side=fluid_by_side)
    return Measurements(lungs=lungs, involvement=involvement, effusion=effusion, severity=severity(involvement))


def _tallies(scan: Scan, masks: Masks) -> Tally:
    """A `Tally` whose every field has one more axis, the slice."""
    pixel_mm = np.sqrt(scan.spacing.pixel_mm2) if scan.spacing else 1.0
    work = []
    for stack in scan.stacks:
        hu, lungs, lesions = (array[stack] for array in (scan.axial, *masks))
        footprint = lungs.max(axis=0)
        marked = footprint | lesions.max(axis=0)
        box = bounds(marked) if marked.any() else np.s_[:1, :1]
        midline = _midline(footprint[box])
        work += [(hu[at][box], lungs[at][box], lesions[at][box], midline, pixel_mm) for at in range(len(hu))]
    return Tally._make(map(np.array, zip(*threaded(lambda each: tally(*each), work), strict=True)))


def _midline(footprint: NDArray[np.uint8]) -> int:
    """The column midway between the lungs' centres; with one lung, so that all fluid is on its side."""
    right, left = (np.nonzero(footprint == side)[1] for side in Side)
    if len(right) and len(left):
        return round((right.mean() + left.mean()) / 2)
    return footprint.shape[1] if len(right) else 0


def _zones(amounts: NDArray, spacing: Spacing) -> dict[str, NDArray] | None:
    """Each lung in thirds of its own height. A slice on a boundary is shared in proportion."""
    if spacing.slabs_mm[amounts[_LUNG].any(axis=(1, 2))].sum() < _LEAST_HEIGHT_FOR_ZONES_MM:
        return None
    edges_mm = np.concatenate([[0], np.cumsum(spacing.slabs_mm)])
    zones = {}
    for side, own in zip(Side, amounts.swapaxes(0, 1), strict=True):
        present = np.flatnonzero(own[_LUNG].sum(axis=1))
        top_mm, base_mm = edges_mm[[present[-1] + 1, present[0]]] if len(present) else (0, 0)
        below = ((np.linspace(top_mm, base_mm, 4)[:, None] - edges_mm[:-1]) / spacing.slabs_mm).clip(0, 1)
        for level, shares in zip(LEVELS, below[:-1] - below[1:], strict=True):
            zones[f"{side.key}_{level}"] = shares @ own
    return zones


def _basal_percent(amounts: NDArray) -> float:
    """The share of the opacities that lies in the lower half of the lung volume."""
    lung, opacity = (np.cumsum([0, *amounts[part].sum(axis=(1, 2))]) for part in (_LUNG, _OPACITY))
    return 100 * float(np.interp(lung[-1] / 2, lung, opacity) / opacity[-1])


def _count_lesions(lesions: NDArray[np.uint8], spacing: Spacing) -> int:
    step = max(1, int(_COUNTING_GRID_MM / max(spacing.row_mm, spacing.column_mm)))
    lesions = lesions[:, ::step, ::step]
    if not lesions.any():
        return 0
    box = bounds(lesions)
    opacity = lesions[box] - np.uint8(1) < len(OPACITIES)  # 0 wraps round to 255
    parts, count = cc3d.connected_components(opacity, connectivity=26, binary_image=True, return_N=True)
    volumes_ml = np.zeros(count + 1)
    for plane, inside, voxel_ml in zip(parts, opacity, step**2 * spacing.voxel_ml[box[0]], strict=True):
        volumes_ml += voxel_ml * np.bincount(plane[inside], minlength=count + 1)
    return int(np.count_nonzero(volumes_ml >= SMALLEST_LESION_ML))

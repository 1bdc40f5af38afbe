"""Single lines where normal lung has none so strong: fibrous stripes and thickened vessels."""

import cv2
import numpy as np

from pulmo.measure.signs.detectors import IN_SLICE, register
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.types import Spot
from pulmo.morphology import Piece, disc, opened, pieces

_OUTER_LUNG_MM = 30  # from the chest wall; normal vessels here are under 2.5 mm wide and fade before the pleura
_STRIPE_CONTRAST_HU, _STRIPE_RIDGE = 250, 30
_LEAST_STRIPE_MM = 20
_VESSEL_CONTRAST_HU = 200
_LEAST_VESSEL_MM = 15
_VESSEL_WIDTH_MM = (2.6, 6.5)


@register(IN_SLICE, "fibrous_stripes")
def find_stripes(plane: Plane) -> list[Spot]:
    """Long, thin, dense lines through aerated lung that reach the pleura or run beside it."""
    contrast = cv2.morphologyEx(plane.smooth, cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8))
    outer_lung = plane.lung & (plane.depth_mm > 3) & (plane.depth_mm < _OUTER_LUNG_MM)
    lines = outer_lung & (contrast > _STRIPE_CONTRAST_HU) & (plane.ridge > _STRIPE_RIDGE)
    lengths_mm = ((line, line.axis().length) for line in pieces(lines, 30, _LEAST_STRIPE_MM, margin=4))
    return [plane.spot(line.row, line.column, mm, line.area) for line, mm in lengths_mm if _is_stripe(plane, line, mm)]


def _is_stripe(plane: Plane, line: Piece, length_mm: float) -> bool:
    depths_mm, beside = line.of(plane.depth_mm), line.around(2, 4)
    reaches_pleura = depths_mm.min() < 6 and np.ptp(depths_mm) > 8
    follows_pleura = np.ptp(depths_mm) < length_mm / 3 and 5 < depths_mm.mean() < 15
    return bool(
        (reaches_pleura or follows_pleura)
        and length_mm >= max(_LEAST_STRIPE_MM, line.area / 4.5)
        and np.median(plane.smooth[line.box][beside]) < -600
        and np.mean(plane.sides[line.box][beside] == line.of(plane.sides)[0]) > 0.8  # not where the two lungs meet
    )


@register(IN_SLICE, "vessel_thickening")
def find_thick_vessels(plane: Plane) -> list[Spot]:
    """Straight, wide, dense lines through ground glass in the outer lung that point to the hilum."""
    spots = []
    for patch in plane.patches:
        hu = plane.smooth[patch.box]
        contrast = cv2.morphologyEx(hu, cv2.MORPH_TOPHAT, disc(9))
        above_half_height = 2 * contrast > cv2.dilate(contrast, disc(5))
        wide = opened(above_half_height & (contrast > 0.8 * _VESSEL_CONTRAST_HU) & (hu > -420), 1)
        wide &= patch.mask & (plane.depth_mm[patch.box] < _OUTER_LUNG_MM)
        for vessel in pieces(wide, 30, _LEAST_VESSEL_MM, margin=4):
            axis, beside = vessel.axis(), vessel.around(2, 4)
            at = patch.box[0].start + vessel.row, patch.box[1].start + vessel.column
            width_mm = vessel.area / axis.length
            beside_hu = np.percentile(hu[vessel.box][beside], (25, 75))
            if (
                axis.length >= max(_LEAST_VESSEL_MM, 3.5 * axis.breadth)
                and _VESSEL_WIDTH_MM[0] <= width_mm <= _VESSEL_WIDTH_MM[1]
                and plane.points_inward(*at, axis.direction) > 0.75
                and np.median(vessel.of(hu)) - beside_hu[1] > _VESSEL_CONTRAST_HU
                and np.ptp(beside_hu) < 160  # a streak of consolidation has ragged flanks
                and patch.mask[vessel.box][beside].mean() > 0.6
            ):
                spots.append(plane.spot(*at, width_mm, vessel.area))
    return spots

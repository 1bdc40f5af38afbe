"""The signs that the measurements decide. Their detectors only find the best place to show them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import compress

import cv2
import numpy as np

from pulmo.labels import OPACITIES, Lesion, Side
from pulmo.measure.distribution import EMPHYSEMA_HU
from pulmo.measure.figures import Amount, Measurements, RegionFigures
from pulmo.measure.severity import NOISE_FLOOR_PERCENT, ZONE_NOISE_FLOOR_PERCENT
from pulmo.measure.signs.detectors import IN_SLICE, RULES, register
from pulmo.measure.signs.planes import Plane
from pulmo.measure.signs.types import Details, Finding, Spot
from pulmo.measure.signs.wording import millilitres, placed, shown, sized
from pulmo.morphology import Mask, pieces, share

_LEAST_CLASS_PERCENT = 0.1
_LEAST_EFFUSION_PERCENT = 0.5
_PERIPHERAL_PERCENT = 65  # an even spread has 50
_LEAST_FOCI = 3
_EMPHYSEMA_PERCENT = 6
_WINDOW_MM = 21
_LEAST_FOCUS_MM2 = 30


def find_class(label: Lesion, plane: Plane) -> list[Spot]:
    return _densest(plane, plane.lesions == label.value)


for _label in Lesion:  # a sign of the same name may bring a detector of its own
    IN_SLICE.setdefault(_label.key, partial(find_class, _label))


@register(IN_SLICE, "bilateral", "peripheral")
def find_opacity(plane: Plane) -> list[Spot]:
    return _densest(plane, plane.opacity)


@register(IN_SLICE, "multifocal")
def find_foci(plane: Plane) -> list[Spot]:
    """Only pictures need theirs counted here. In a volume the measurements do that."""
    if plane.chest.scan.spacing:
        return plane.once(find_opacity)
    return [plane.spot_of(focus) for focus in pieces(plane.opacity, _LEAST_FOCUS_MM2)]


@register(IN_SLICE, "emphysema")
def find_emphysema(plane: Plane) -> list[Spot]:
    """A spot for each lung that has its share of low density in this slice."""
    low = plane.smooth < EMPHYSEMA_HU
    lungs = [plane.sides == side.value for side in Side]
    is_affected = [100 * np.count_nonzero(lung & low) > _EMPHYSEMA_PERCENT * np.count_nonzero(lung) for lung in lungs]
    return [spot for lung in compress(lungs, is_affected) for spot in _densest(plane, lung & low)]


def _densest(plane: Plane, region: Mask) -> list[Spot]:
    if not (area_mm2 := int(np.count_nonzero(region))):
        return []
    *_, (column, row) = cv2.minMaxLoc(share(region, _WINDOW_MM), region.view(np.uint8))
    return [plane.spot(row, column, min(2 * np.sqrt(area_mm2 / np.pi), 3 * _WINDOW_MM), area_mm2)]


def enough_of(labels: Iterable[Lesion], finding: Finding | None, measurements: Measurements) -> Details | None:
    """The rule of a class of opacity, or of several that count together."""
    classes = [label.key for label in labels]
    amount = _together(measurements.involvement, classes)
    if measurements.involvement.above_noise and (amount.percent or 0) >= _LEAST_CLASS_PERCENT:
        return sized(amount) | _place_of(classes, measurements) | shown(finding)
    return None


RULES["ground_glass"] = partial(enough_of, [Lesion.GROUND_GLASS, Lesion.CRAZY_PAVING])
for _label in OPACITIES:
    RULES.setdefault(_label.key, partial(enough_of, [_label]))


@register(RULES, "bilateral")
def bilateral(finding: Finding | None, measurements: Measurements) -> Details | None:
    right, left = (side.percent or 0 for side in measurements.involvement.by_side.values())
    if min(right, left) <= NOISE_FLOOR_PERCENT:
        return None
    return _of_all_opacity(finding, measurements, extent=f"{right:.1f}% of the right lung, {left:.1f}% of the left")


@register(RULES, "peripheral")
def peripheral(finding: Finding | None, measurements: Measurements) -> Details | None:
    if (outer := measurements.involvement.peripheral_percent or 0) < _PERIPHERAL_PERCENT:
        return None
    extent = f"{outer:.0f}% of the opacities lie in the outer half of the lung"
    return _of_all_opacity(finding, measurements, extent=extent, percent=outer)


@register(RULES, "multifocal")
def multifocal(finding: Finding | None, measurements: Measurements) -> Details | None:
    counted = measurements.involvement.lesion_count
    foci = counted or (max(Counter(spot.slice for spot in finding.spots).values()) if finding else 0)
    if foci < _LEAST_FOCI or not measurements.involvement.above_noise:
        return None
    extent = f"{foci} separate opacities{'' if counted else ' in one picture'}"
    return _of_all_opacity(finding, measurements, extent=extent, count=foci)


@register(RULES, "pleural_effusion")
def effusion(finding: Finding | None, measurements: Measurements) -> Details | None:
    fluid = measurements.effusion
    if not fluid or fluid.percent < _LEAST_EFFUSION_PERCENT:
        return None
    sides = [name for name, side in fluid.by_side.items() if (side.percent or 0) >= _LEAST_EFFUSION_PERCENT / 3]
    extent = millilitres(fluid.volume_ml) if fluid.volume_ml else f"{fluid.percent:.1f}% of the lung's area"
    place = "both sides" if len(sides) > 1 else f"{sides[0]} side"
    return sized(fluid) | {"extent": extent, "place": place, "sides": sides} | shown(finding)


@register(RULES, "emphysema")
def emphysema(finding: Finding | None, measurements: Measurements) -> Details | None:
    if (percent := measurements.lungs.emphysema_denoised_percent or 0) < _EMPHYSEMA_PERCENT:
        return None
    details = {"extent": f"{percent:.0f}% of the lung is below {EMPHYSEMA_HU} HU", "percent": percent}
    return details | (placed(finding.sides, finding.zones) | shown(finding) if finding else {})


def _of_all_opacity(finding: Finding | None, measurements: Measurements, **details: object) -> Details:
    return _place_of(list(measurements.involvement.by_class), measurements) | shown(finding) | details


def _place_of(classes: list[str], measurements: Measurements) -> Details:
    def holding(regions: Mapping[str, RegionFigures], floor_percent: float) -> list[str]:
        percents = {name: _together(region, classes).percent or 0 for name, region in regions.items()}
        floor_percent = min(floor_percent, max(percents.values(), default=0) / 2)
        return [name for name, percent in percents.items() if percent > floor_percent]

    by_side, by_zone = measurements.involvement.by_side, measurements.involvement.by_zone or {}
    return placed(holding(by_side, NOISE_FLOOR_PERCENT), holding(by_zone, ZONE_NOISE_FLOOR_PERCENT))


def _together(region: RegionFigures, classes: Iterable[str]) -> Amount:
    amounts = [region.by_class[name] for name in classes]
    volume_ml = None if region.volume_ml is None else sum(amount.volume_ml or 0 for amount in amounts)
    return Amount(percent=sum(amount.percent or 0 for amount in amounts), volume_ml=volume_ml)

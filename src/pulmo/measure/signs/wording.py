"""Turns findings, measurements and a reader's entries into the signs of the result."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from pulmo.measure.figures import Amount, Measurements, Region
from pulmo.measure.severity import NOISE_FLOOR_PERCENT, ZONE_NOISE_FLOOR_PERCENT
from pulmo.measure.signs.catalogue import NAMES, URGENT, VALIDATED
from pulmo.measure.signs.from_masks import EMPHYSEMA_PERCENT
from pulmo.measure.signs.nodules import MASS_MM
from pulmo.measure.signs.types import Finding, Inspection, Sign
from pulmo.measure.volumes import LEVELS

Details = dict[str, Any]  # the fields of a sign that is present

_LEAST_CLASS_PERCENT = 0.1
_LEAST_EFFUSION_PERCENT = 0.5
_PERIPHERAL_PERCENT = 65  # an even spread has 50
_LEAST_FOCI = 3
_MEASURED_AS = {
    "cavity": "across",
    "fibrous_stripes": "long",
    "air_bronchogram": "long",
    "vessel_thickening": "wide",
    "nodule_or_mass": "across",
}


def signs(inspection: Inspection, measurements: Measurements) -> dict[str, Sign]:
    """Every sign in `NAMES`, in that order."""
    present = _from_images(inspection, measurements) | _from_measurements(inspection, measurements)
    answers = {}
    for key, name in NAMES.items():
        basis: Any = "validated on labelled patients" if key in VALIDATED else "rule-based"
        if key in inspection.not_assessed:
            sign = Sign(name=name, status="not assessed", reason=inspection.not_assessed[key])
        elif key in present:
            sign = Sign(name=name, status="present", basis=basis, urgent=key in URGENT, **present[key])
        else:
            sign = Sign(name=name, status="not detected", basis=basis)
        answers[key] = sign
    return answers


def overrule(answers: Mapping[str, Sign], entered: Mapping[str, bool]) -> dict[str, Sign]:
    """The program's answers, with a reader's in their place where there are any."""
    if unknown := sorted(set(entered) - set(NAMES)):
        raise ValueError(f"no such sign: {', '.join(unknown)}; the signs are {', '.join(NAMES)}")
    return {key: _as_entered(key, sign, entered[key]) if key in entered else sign for key, sign in answers.items()}


def _as_entered(key: str, sign: Sign, is_present: bool) -> Sign:
    status: Any = "present" if is_present else "not detected"
    if status == sign.status:
        return sign.model_copy(update={"basis": "entered by the reader"})
    overruled = None if sign.status == "not assessed" else sign.status
    urgent = is_present and key in URGENT
    return Sign(name=sign.name, status=status, basis="entered by the reader", urgent=urgent, overruled=overruled)


def _from_images(inspection: Inspection, measurements: Measurements) -> dict[str, Details]:
    def found(key: str, finding: Finding) -> Details:
        details = _placed(finding.sides, finding.zones) | {"key_image": finding.key_image}
        if finding.size_mm is None:
            return details | {"extent": f"on {_counted(finding.sites, 'picture')}"}
        if key in _MEASURED_AS:
            size = f"{finding.size_mm:.0f} mm {_MEASURED_AS[key]}"
            extent = size if finding.sites == 1 else f"{finding.sites} sites, up to {size}"
            if key == "nodule_or_mass":
                extent += " (mass)" if finding.size_mm > MASS_MM else " (nodule size)"
            return details | {"extent": extent, "count": finding.sites, "size_mm": finding.size_mm}
        details |= {"extent": f"about {_ml(finding.volume_ml or 0)}", "volume_ml": finding.volume_ml}
        if key == "pneumothorax":
            details |= {
                "extent": f"{details['extent']}, up to {finding.size_mm:.0f} mm thick",
                "size_mm": finding.size_mm,
            }
        return details

    keys = (*_MEASURED_AS, "crazy_paving", "septal_thickening", "honeycombing", "pneumothorax")
    present = {key: found(key, inspection.findings[key]) for key in keys if key in inspection.findings}
    if "crazy_paving" in present:
        present["crazy_paving"] |= _sized(measurements.involvement.by_class["crazy_paving"])
    return present


def _from_measurements(inspection: Inspection, measurements: Measurements) -> dict[str, Details]:
    involvement, effusion = measurements.involvement, measurements.effusion
    present: dict[str, Details] = {}

    def view(key: str) -> Details:
        return {"key_image": inspection.findings[key].key_image} if key in inspection.findings else {}

    def placed(*classes: str) -> Details:
        def holding(regions: Mapping[str, Region], floor_percent: float) -> list[str]:
            percents = {name: _together(region, classes).percent or 0 for name, region in regions.items()}
            floor_percent = min(floor_percent, max(percents.values(), default=0) / 2)
            return [name for name, percent in percents.items() if percent > floor_percent]

        zones = holding(involvement.by_zone or {}, ZONE_NOISE_FLOOR_PERCENT)
        return _placed(holding(involvement.by_side, NOISE_FLOOR_PERCENT), zones)

    if involvement.above_noise:
        for key, *also in (("ground_glass", "crazy_paving"), ("consolidation",)):
            amount = _together(involvement, (key, *also))
            if (amount.percent or 0) >= _LEAST_CLASS_PERCENT:
                present[key] = _sized(amount) | placed(key, *also) | view(key)
        if "marked_paving" in inspection.findings and "crazy_paving" not in inspection.findings:
            amount = involvement.by_class["crazy_paving"]
            if (amount.percent or 0) >= _LEAST_CLASS_PERCENT:
                present["crazy_paving"] = _sized(amount) | placed("crazy_paving") | view("marked_paving")
        anywhere = placed(*involvement.by_class) | view("opacity")
        right, left = (side.percent or 0 for side in involvement.by_side.values())
        if min(right, left) > NOISE_FLOOR_PERCENT:
            present["bilateral"] = anywhere | {"extent": f"{right:.1f}% of the right lung, {left:.1f}% of the left"}
        if (outer := involvement.peripheral_percent or 0) >= _PERIPHERAL_PERCENT:
            extent = f"{outer:.0f}% of the opacities lie in the outer half of the lung"
            present["peripheral"] = anywhere | {"extent": extent, "percent": outer}
        if (foci := involvement.lesion_count or _most_foci_in_a_picture(inspection)) >= _LEAST_FOCI:
            extent = f"{foci} separate opacities{'' if involvement.lesion_count else ' in one picture'}"
            present["multifocal"] = anywhere | {"extent": extent, "count": foci}
    if effusion.percent >= _LEAST_EFFUSION_PERCENT:
        sides = [name for name, side in effusion.by_side.items() if (side.percent or 0) >= _LEAST_EFFUSION_PERCENT / 3]
        extent = _ml(effusion.volume_ml) if effusion.volume_ml else f"{effusion.percent:.1f}% of the lung's area"
        place = {"place": "both sides" if len(sides) > 1 else f"{sides[0]} side", "sides": sides}
        present["pleural_effusion"] = _sized(effusion) | {"extent": extent} | place | view("pleural_effusion")
    if (percent := measurements.lungs.emphysema_denoised_percent or 0) >= EMPHYSEMA_PERCENT:
        extent = f"{percent:.0f}% of the lung is below -950 HU"
        present["emphysema"] = {"extent": extent, "percent": percent} | view("emphysema")
        if finding := inspection.findings.get("emphysema"):
            present["emphysema"] |= _placed(finding.sides, finding.zones)
    return present


def _most_foci_in_a_picture(inspection: Inspection) -> int:
    foci = inspection.findings.get("focus")
    return max(Counter(spot.slice for spot in foci.spots).values()) if foci else 0


def _together(region: Region, classes: Iterable[str]) -> Amount:
    amounts = [region.by_class[name] for name in classes]
    volume_ml = None if region.volume_ml is None else sum(amount.volume_ml or 0 for amount in amounts)
    return Amount(percent=sum(amount.percent or 0 for amount in amounts), volume_ml=volume_ml)


def _sized(amount: Amount) -> Details:
    percent = amount.percent or 0
    extent = f"{percent:.1f}% of the lung" if percent >= 0.1 else "under 0.1% of the lung"
    if amount.volume_ml is not None:
        extent = f"{_ml(amount.volume_ml)}, {extent}"
    return {"extent": extent, "percent": amount.percent, "volume_ml": amount.volume_ml}


def _placed(sides: Iterable[str], zones: Iterable[str]) -> Details:
    """For instance "right lower zone; left middle and lower zones"."""
    sides, zones = tuple(sides), tuple(zones)
    parts = []
    for side in sides:
        levels = [level for level in LEVELS if f"{side}_{level}" in zones]
        words = f"{' and '.join(levels)} zone{'s' * (len(levels) > 1)}" if 0 < len(levels) < 3 else "lung"
        parts.append(f"{side} {words}")
    place = "both lungs" if parts == ["right lung", "left lung"] else "; ".join(parts)
    return {"place": place, "sides": sides, "zones": zones}


def _ml(volume_ml: float) -> str:
    return f"{volume_ml:,.0f} mL" if volume_ml >= 10 else f"{volume_ml:.1f} mL"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"

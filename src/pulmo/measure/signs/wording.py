"""A finding's extent and place, in words and as data."""

from collections.abc import Iterable

from pulmo.measure.figures import Amount
from pulmo.measure.regions import LEVELS
from pulmo.measure.signs.types import Details, Finding


def described(finding: Finding, size: str | None = None) -> Details:
    """With a word for its `size`, such as "across", its largest site is measured; otherwise its volume."""
    details = placed(finding.sides, finding.zones) | shown(finding)
    if finding.size_mm is None:
        return details | {"extent": f"on {finding.sites} picture{'s' * (finding.sites != 1)}"}
    if size is None:
        return details | {"extent": f"about {millilitres(finding.volume_ml or 0)}", "volume_ml": finding.volume_ml}
    extent = f"{f'{finding.sites} sites, up to ' * (finding.sites != 1)}{finding.size_mm:.0f} mm {size}"
    return details | {"extent": extent, "count": finding.sites, "size_mm": finding.size_mm}


def shown(finding: Finding | None) -> Details:
    return {"key_image": finding.key_image} if finding else {}


def sized(amount: Amount) -> Details:
    percent = amount.percent or 0
    extent = f"{percent:.1f}% of the lung" if percent >= 0.1 else "under 0.1% of the lung"
    if amount.volume_ml is not None:
        extent = f"{millilitres(amount.volume_ml)}, {extent}"
    return {"extent": extent, "percent": amount.percent, "volume_ml": amount.volume_ml}


def placed(sides: Iterable[str], zones: Iterable[str]) -> Details:
    """For instance "right lower zone; left middle and lower zones"."""
    sides, zones = tuple(sides), tuple(zones)
    parts = []
    for side in sides:
        levels = [level for level in LEVELS if f"{side}_{level}" in zones]
        words = f"{' and '.join(levels)} zone{'s' * (len(levels) > 1)}" if 0 < len(levels) < 3 else "lung"
        parts.append(f"{side} {words}")
    place = "both lungs" if parts == ["right lung", "left lung"] else "; ".join(parts)
    return {"place": place, "sides": sides, "zones": zones}


def millilitres(volume_ml: float) -> str:
    return f"{volume_ml:,.0f} mL" if volume_ml >= 10 else f"{volume_ml:.1f} mL"

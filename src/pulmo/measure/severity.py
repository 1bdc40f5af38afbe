"""Grades CT-0 to CT-4 and the zone score."""

import math

from pulmo.measure.figures import Involvement, Severity

# What the segmentation marks in clear chests stays below these; docs/accuracy.md has the measurement.
NOISE_FLOOR_PERCENT = 0.3
ZONE_NOISE_FLOOR_PERCENT = 1.0


def step(percent: float | None, floor_percent: float) -> int:
    """0 for nothing above the floor, then 1 to 4 for up to 25%, 50%, 75% and more."""
    return math.ceil(percent / 25) if percent is not None and percent > floor_percent else 0


def severity(involvement: Involvement) -> Severity:
    if involvement.by_zone is None:
        return Severity(grade=None, zone_score=None, zone_scores=None, noise_floor_percent=NOISE_FLOOR_PERCENT)
    grade = step(involvement.percent, NOISE_FLOOR_PERCENT)
    # The worst zone always counts once the whole is above its floor, so grade and score agree on "none".
    worst = max(zone.percent or 0 for zone in involvement.by_zone.values())
    floor = min(ZONE_NOISE_FLOOR_PERCENT, worst / 2)
    scores = {name: step(zone.percent, floor) if grade else 0 for name, zone in involvement.by_zone.items()}
    return Severity(
        grade=f"CT-{grade}",
        zone_score=sum(scores.values()),
        zone_scores=scores,
        noise_floor_percent=NOISE_FLOOR_PERCENT,
    )

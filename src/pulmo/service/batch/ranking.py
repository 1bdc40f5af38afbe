"""Which study to read first. The cohort's table and the server's worklist share this order."""

from typing import NamedTuple

from pulmo.diagnose.opinion import COVID
from pulmo.report.wording import chance, percent
from pulmo.result import Result

URGENT, UNREAD = 3.0, 2.0  # other studies score from 0 to 1
_PROBABILITY_WEIGHT = 0.6  # the rest is severity's
_WORST_PERCENT = 75  # of the lung, where CT-4 begins


class Priority(NamedTuple):
    score: float  # the higher, the sooner
    reason: str


def priority(result: Result | None) -> Priority:
    """Urgent findings; then studies without a result, which may hold anything; then COVID-19 and severity."""
    if result is None:
        return Priority(UNREAD, "Not analysed: read it without Pulmo")
    covid, involvement = result.diagnosis.probabilities.get(COVID), result.involvement
    severity = min(involvement.percent / _WORST_PERCENT, 1) if involvement.above_noise else 0
    score = _PROBABILITY_WEIGHT * (covid or 0) + (1 - _PROBABILITY_WEIGHT) * severity
    urgent = [f"URGENT: possible {sign.name.lower()}" for sign in result.signs.values() if sign.urgent]
    reasons = [
        *urgent,
        *([] if covid is None else [f"COVID-19 {chance(covid)}"]),
        f"{percent(involvement.percent)} of the lung involved" if involvement.above_noise else "no measurable opacity",
    ]
    return Priority(round(score + URGENT * bool(urgent), 6), "; ".join(reasons))

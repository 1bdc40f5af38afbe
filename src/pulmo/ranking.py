"""Which study to read first. The cohort's table and the server's worklist share this order."""

from typing import NamedTuple

from pulmo.diagnose.opinion import COVID
from pulmo.report import wording
from pulmo.result import Result

SHORTEST_WAIT_S, LONGEST_WAIT_S = 10 * 60, 4 * 3600
UNSURE_WAIT_S = 3600  # at most, without a result or a label, or with part of the chest missing
_COVID_WEIGHT, _SEVERITY_WEIGHT = 0.7, 0.9


class Urgency(NamedTuple):
    """Urgent studies come first, then those that failed, then the rest by `wait_s`."""

    is_urgent: bool
    wait_s: float  # how long it may go unread
    covid_probability: float | None  # with the laboratory, if there is any
    reason: str


def urgency(result: Result, lacks: str | None = None) -> Urgency:
    """`lacks` says what is missing of the scan."""
    covid = result.clinical.probability if result.clinical else result.diagnosis.probabilities.get(COVID)
    wait = wait_s(covid or 0, result.involvement.percent + (result.effusion.percent if result.effusion else 0))
    if lacks or result.diagnosis.withheld_because:
        wait = min(wait, UNSURE_WAIT_S)
    alerts = wording.alerts(result)
    reasons = [
        *alerts,
        *([f"Incomplete: {lacks}."] if lacks else []),
        *([result.clinical.summary] if result.clinical else []),
        f"{wording.verdict(result.diagnosis)}." if result.diagnosis.label == "normal" else wording.description(result),
    ]
    return Urgency(bool(alerts), wait, covid, " ".join(reasons))


def wait_s(covid_probability: float, affected_percent: float) -> float:
    """Either figure alone brings a study forward: half a lung lost to another disease is no less pressing."""
    severity = min(affected_percent, 100) ** 0.5 / 10
    calm = (1 - _COVID_WEIGHT * covid_probability) * (1 - _SEVERITY_WEIGHT * severity)
    return SHORTEST_WAIT_S * (LONGEST_WAIT_S / SHORTEST_WAIT_S) ** calm

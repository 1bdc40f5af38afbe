"""Which study to read first. The cohort's table and the server's worklist share this order."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pulmo.diagnose.likelihoods import COVID
from pulmo.report import wording
from pulmo.result import Result
from pulmo.scan.geometry import MIN_GAP_STEPS

SHORTEST_WAIT_S, LONGEST_WAIT_S = 10 * 60, 4 * 3600
UNSURE_WAIT_S = 3600  # at most, without a result or a label, or with part of the chest missing
_COVID_WEIGHT, _SEVERITY_WEIGHT = 0.7, 0.9


class Band(IntEnum):
    """The parts of a ranked list, from the top. Within one, the order is by how long a study may wait."""

    URGENT = 0
    ATTENTION = 1  # it has no result, which never means a clear chest
    ROUTINE = 2
    READ = 3


class Urgency(NamedTuple):
    band: Band
    wait_s: float  # how long it may go unread
    covid_probability: float | None  # with the laboratory, if there is any
    reason: str


def urgency(result: Result) -> Urgency:
    covid = result.clinical.probability if result.clinical else result.diagnosis.probabilities.get(COVID)
    wait = wait_s(covid or 0, result.involvement.percent + (result.effusion.percent if result.effusion else 0))
    missing, alerts = lacks(result), wording.alerts(result)
    if missing or result.diagnosis.withheld_because:
        wait = min(wait, UNSURE_WAIT_S)
    reasons = [
        *alerts,
        *([f"Incomplete: {missing}."] if missing else []),
        *([result.clinical.summary] if result.clinical else []),
        f"{wording.verdict(result.diagnosis)}." if result.diagnosis.label == "normal" else wording.description(result),
    ]
    return Urgency(Band.URGENT if alerts else Band.ROUTINE, wait, covid, " ".join(reasons))


def lacks(result: Result) -> str | None:
    """What is missing of the scan, and more slices might bring."""
    steps_mm = np.diff(result.grid.slice_positions_mm or ())
    if steps_mm.size and steps_mm.max() > MIN_GAP_STEPS * np.median(steps_mm):
        return "slices are missing"
    if result.coverage.cut_off:
        return f"the lungs are cut off at the {' and '.join(result.coverage.cut_off)}"
    return None


def wait_s(covid_probability: float, affected_percent: float) -> float:
    """Either figure alone brings a study forward: half a lung lost to another disease is no less pressing."""
    severity = min(affected_percent, 100) ** 0.5 / 10
    patience = (1 - _COVID_WEIGHT * covid_probability) * (1 - _SEVERITY_WEIGHT * severity)
    return SHORTEST_WAIT_S * (LONGEST_WAIT_S / SHORTEST_WAIT_S) ** patience

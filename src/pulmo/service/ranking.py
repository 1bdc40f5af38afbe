"""A study's place on the worklist, and the reason for it.

Each study gets a time by which it should be read: the worse it looks, the sooner after its arrival. The list is in
the order of those times, so a mild study is overtaken only for so long, and no rank changes as the clock runs.
"""

from typing import Any

from sqlalchemy import Connection, select

from pulmo.report import wording
from pulmo.result import Result
from pulmo.service.schema import Band, readings, studies

SHORTEST_WAIT_S, LONGEST_WAIT_S = 10 * 60, 4 * 3600
UNSURE_WAIT_S = 3600  # at most, without a result or a label, or with part of the chest missing
_COVID_WEIGHT, _SEVERITY_WEIGHT = 0.7, 0.9


def wait_s(covid_probability: float, affected_percent: float) -> float:
    """Either figure alone brings a study forward: half a lung lost to another disease is no less pressing."""
    severity = min(affected_percent, 100) ** 0.5 / 10
    calm = (1 - _COVID_WEIGHT * covid_probability) * (1 - _SEVERITY_WEIGHT * severity)
    return SHORTEST_WAIT_S * (LONGEST_WAIT_S / SHORTEST_WAIT_S) ** calm


def place(db: Connection, study_id: int, **changes: Any) -> None:
    """Stores changes to a study, and ranks it anew."""
    study = db.execute(studies.select().where(studies.c.id == study_id)).one()._asdict() | changes
    reading = db.execute(select(readings.c.result, readings.c.outcome).where(readings.c.study_id == study_id)).first()
    band, wait, reasons = Band.ROUTINE, float(UNSURE_WAIT_S), []
    if reading:
        result, lacks = Result.model_validate_json(reading.result), reading.outcome["lacks"]
        covid = result.clinical.probability if result.clinical else result.diagnosis.probabilities["covid19"]
        share = result.involvement.percent
        wait = wait_s(covid, share + (result.effusion.percent if result.effusion else 0))
        if lacks or result.diagnosis.withheld_because:
            wait = min(wait, UNSURE_WAIT_S)
        if alerts := wording.alerts(result):
            band, wait = Band.URGENT, 0
        reasons = [*alerts, *([f"Incomplete: {lacks}."] if lacks else []), *_findings(result)]
        label, grade = result.diagnosis.label, result.severity.grade
        changes |= {"label": label, "covid_probability": covid, "involvement_percent": share, "grade": grade}
    if study["problem"]:
        band, wait = min(band, Band.ATTENTION), 0
    rank = read_by = study["received_at"] + wait
    if study["reviewed_at"]:
        band, rank = Band.READ, -study["reviewed_at"]
    changes |= {"band": band, "rank": rank, "read_by": read_by, "reason": " ".join(reasons) or None}
    db.execute(studies.update().where(studies.c.id == study_id).values(changes))


def _findings(result: Result) -> list[str]:
    labs = [result.clinical.summary] if result.clinical else []
    if result.diagnosis.label == "normal":
        return [*labs, f"{wording.verdict(result.diagnosis)}."]
    return [*labs, wording.description(result)]

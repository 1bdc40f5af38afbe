"""A study's place on the worklist, and the reason for it.

Each study gets a time by which it should be read: the worse it looks, the sooner after its arrival. The list is in
the order of those times, so a mild study is overtaken only for so long, and no rank changes as the clock runs.
"""

from typing import Any

from sqlalchemy import Connection, select

from pulmo.ranking import UNSURE_WAIT_S, Band, urgency
from pulmo.result import Result
from pulmo.worklist.schema import readings, studies


def place(db: Connection, study_id: int, **changes: Any) -> None:
    """Stores changes to a study, and ranks it anew."""
    study = db.execute(studies.select().where(studies.c.id == study_id)).one()._asdict() | changes
    stored = db.scalar(select(readings.c.result).where(readings.c.study_id == study_id))
    band, wait_s = Band.ROUTINE, float(UNSURE_WAIT_S)
    if stored:
        result = Result.model_validate_json(stored)
        own = urgency(result)
        band, wait_s = own.band, 0 if own.band == Band.URGENT else own.wait_s
        changes |= {"label": result.diagnosis.label, "covid_probability": own.covid_probability, "reason": own.reason}
        changes |= {"involvement_percent": result.involvement.percent, "grade": result.severity.grade}
    if study["problem"]:
        band, wait_s = min(band, Band.ATTENTION), 0
    rank = read_by = study["received_at"] + wait_s
    if study["reviewed_at"]:
        band, rank = Band.READ, -study["reviewed_at"]
    db.execute(
        studies.update().where(studies.c.id == study_id).values(band=band, rank=rank, read_by=read_by, **changes)
    )

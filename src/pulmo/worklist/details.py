"""Everything about one study, with its patient's trend."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection, func, select

from pulmo.comparison import Trend, compare
from pulmo.ranking import lacks
from pulmo.record import Record
from pulmo.result import Result
from pulmo.worklist.listing import Entry
from pulmo.worklist.readings import get_reading
from pulmo.worklist.schema import State, deliveries, readings, studies
from pulmo.worklist.store import Store, get_study
from pulmo.worklist.work import SLAB_SLICES

_MOST_VISITS = 50


class Visit(Record):
    id: int
    taken: str = Field(description="Or the time of its arrival, in UTC, where the scan has none")
    involvement_percent: float
    grade: str | None
    label: str
    trend: Trend | None = Field(description="Since the visit before, as `pulmo compare` gives it")
    not_comparable_because: str | None


class Sending(Record):
    destination: str
    attempts: int
    problem: str | None
    due_at: datetime | None
    sent_at: datetime | None


class Details(Entry):
    result: Result | None = Field(None, description="As in result.json, with the labs and signs below taken in")
    clinical: dict[str, str | float | bool] = Field({})
    signs: dict[str, bool] = Field({})
    lacks: str | None = Field(None, description="What the scan is missing of the chest")
    key_slice: int | None = Field(None, description="From the foot end")
    slab_slices: int = SLAB_SLICES
    visits: list[Visit] = Field([])
    deliveries: list[Sending] = Field([])


def details(store: Store, study_id: int) -> Details:
    with store.reading() as db:
        study = get_study(db, study_id)
        entry = dict(Entry.of(study))
        if (reading := get_reading(db, study_id)) is None:
            return Details(**entry)
        current = deliveries.c.study_id == study_id, deliveries.c.analysis == study.analysis
        result = Result.model_validate_json(reading.result)
        return Details(
            result=result,
            clinical=reading.clinical,
            signs=reading.signs,
            lacks=lacks(result),
            key_slice=reading.outcome["key_slice"],
            visits=_visits(db, study.patient_key) if study.patient_key else [],
            deliveries=[Sending(**row._asdict()) for row in db.execute(deliveries.select().where(*current))],
            **entry,
        )


def _visits(db: Connection, patient_key: str) -> list[Visit]:
    """The latest studies under the same id and name, oldest first."""
    taken = func.coalesce(studies.c.taken, func.strftime("%Y-%m-%d %H:%M", studies.c.received_at, "unixepoch"))
    own = studies.c.patient_key == patient_key, studies.c.state != State.VOID
    query = select(studies.c.id, taken, readings.c.result).join(readings).where(*own)
    rows = db.execute(query.order_by(taken.desc(), studies.c.id.desc()).limit(_MOST_VISITS)).all()
    visits: list[Visit] = []
    earlier: Result | None = None
    for study_id, when, text in reversed(rows):
        result = Result.model_validate_json(text)
        change = compare(earlier, result, same_patient=True) if earlier else None
        visit = Visit(
            id=study_id,
            taken=when,
            involvement_percent=result.involvement.percent,
            grade=result.severity.grade,
            label=result.diagnosis.label,
            trend=change.trend if change else None,
            not_comparable_because=change.not_comparable_because if change else None,
        )
        visits.append(visit)
        earlier = result
    return visits

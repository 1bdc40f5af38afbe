"""The worklist and its exports."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, Literal, cast

from pydantic import ConfigDict, Field
from sqlalchemy import ColumnElement, Executable, Row, func, select

from pulmo.ranking import Band
from pulmo.record import Record
from pulmo.signs import SIGNS
from pulmo.tables.writing import as_csv
from pulmo.worklist.schema import State, readings, studies
from pulmo.worklist.store import Store

Label = Literal["covid19", "other", "normal"]
Priority = Literal["urgent", "attention", "routine", "read"]
View = Literal["all", "unread", "urgent", "attention", "pending", "read"]

_PAGE = 1000
_ORDER = studies.c.band, studies.c.rank, studies.c.id
_VIEWS: dict[View, ColumnElement[bool]] = {
    "all": studies.c.band <= Band.READ,
    "unread": studies.c.band < Band.READ,
    "urgent": studies.c.band == Band.URGENT,
    "attention": studies.c.band == Band.ATTENTION,
    "pending": studies.c.state.in_((State.WAITING, State.ANALYSING)),
    "read": studies.c.band == Band.READ,
}


class Entry(Record):
    id: int
    patient_id: str | None
    patient_name: str | None
    description: str | None
    accession: str | None
    taken: str | None = Field(description="By the scanner's clock")
    sender: str | None = Field(description="The AE title that sent it; null for an upload")
    status: Literal["receiving", "queued", "analysing", "ready", "failed", "refused"]
    priority: Priority
    reason: str | None = Field(description="Why it has its place")
    problem: str | None
    label: str | None
    covid_probability: float | None = Field(description="With the labs, where they were entered")
    involvement_percent: float | None
    grade: str | None
    received_at: datetime
    read_by: datetime
    waiting_s: int = Field(description="From its arrival to its review, or to now")
    is_overdue: bool
    analysis: int = Field(description="Counts its results; 0 before the first")
    reviewed_at: datetime | None
    reviewer: str | None
    reviewed_label: Label | None
    note: str | None

    @classmethod
    def of(cls, row: Row[Any]) -> "Entry":
        now, status = time.time(), row.state
        if status == State.WAITING:
            status = "receiving" if row.due_at > now and row.sender else "queued"
        return cls(
            status=status,
            priority=cast(Priority, Band(row.band).name.lower()),
            waiting_s=max(0, int((row.reviewed_at or now) - row.received_at)),
            is_overdue=row.band != Band.READ and now > row.read_by,
            **row._asdict(),
        )


class Given(Record):
    """What a request brings."""

    model_config = ConfigDict(defer_build=False)  # FastAPI loses the parameter's name otherwise


class Filter(Given):
    view: View = "all"
    label: Literal[Label, "indeterminate"] | None = None
    search: str = Field("", max_length=200, description="Words of the name, id, accession, description or date")

    @property
    def conditions(self) -> list[ColumnElement[bool]]:
        words = self.search.casefold().replace("^", " ").replace(",", " ").split()
        label = [studies.c.label == self.label] if self.label else []
        return [_VIEWS[self.view], *label, *(func.instr(studies.c.search, word) > 0 for word in words)]


class Page(Record):
    studies: list[Entry]
    total: int = Field(description="Of those that match")
    counts: dict[View, int] = Field(description="Of all studies, whatever the filter")


def page(store: Store, wanted: Filter, limit: int, offset: int) -> Page:
    def count(*conditions: ColumnElement[bool]) -> int:
        return db.execute(select(func.count()).select_from(studies).where(*conditions)).scalar_one()

    with store.reading() as db:
        counts: dict[View, int] = {view: count(_VIEWS[view]) for view in _VIEWS if view != "all"}
        counts["all"] = counts["unread"] + counts["read"]
        ids = select(studies.c.id).where(*wanted.conditions).order_by(*_ORDER).limit(limit).offset(offset)
        rows = db.execute(studies.select().where(studies.c.id.in_(ids)).order_by(*_ORDER)).all()
        if not offset and len(rows) < limit:  # spares a search its second pass
            total = len(rows)
        else:
            total = count(*wanted.conditions) if wanted.label or wanted.search else counts[wanted.view]
        return Page(studies=list(map(Entry.of, rows)), total=total, counts=counts)


def exported(store: Store, wanted: Filter) -> Iterator[bytes]:
    """As CSV, in pieces. Names stay on the server."""
    header = [name for name in Entry.model_fields if name != "patient_name"]
    query = studies.select().where(*wanted.conditions).order_by(*_ORDER)
    return _csv(store, query, header, lambda row: Entry.of(row).model_dump(mode="json"))


def manifest(store: Store) -> Iterator[bytes]:
    """The reviewed studies, as `pulmo train` reads them. A sign is filled in only where a reader answered."""

    def cells(row: Row[Any]) -> dict[str, object]:
        case = {"path": store.input_folder(row.id), "class": row.reviewed_label, "patient": row.patient_id}
        signs = {sign: "yes" if is_seen else "no" for sign, is_seen in row.signs.items()}
        return case | {"reviewer": row.reviewer, "pulmo_label": row.label} | signs

    reviewed = studies.c.reviewed_label.is_not(None), studies.c.state == State.READY
    query = select(studies, readings.c.signs).join(readings).where(*reviewed).order_by(studies.c.id)
    return _csv(store, query, ["path", "class", "patient", "reviewer", "pulmo_label", *SIGNS], cells)


def _csv(store: Store, query: Executable, header: list[str], cells: Callable[[Row[Any]], dict]) -> Iterator[bytes]:
    yield (top := as_csv(dict.fromkeys(header, ())))
    with store.reading() as db:
        for batch in db.execute(query).partitions(_PAGE):
            rows = list(map(cells, batch))
            yield as_csv({name: [row.get(name) for row in rows] for name in header}).removeprefix(top)

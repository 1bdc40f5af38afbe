"""The results that are still to be sent to other DICOM systems."""

import time
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from pulmo.worklist.schema import State, deliveries, studies
from pulmo.worklist.store import ConflictError, Store, get_study, note

HELD_QUIET_PERIODS = 6  # how long the result of a study that lacks slices waits for them
FIRST_RETRY_S, LONGEST_RETRY_S = 5, 600
_MAX_DUE = 100


class Delivery(NamedTuple):
    id: int
    study_id: int
    destination: str
    attempts: int
    input_folder: Path
    result_folder: Path


def post(store: Store, db: Connection, study_id: int, analysis: int, is_complete: bool) -> None:
    """Queues a result once for each destination, in place of any earlier one that wasn't sent."""
    own = deliveries.c.study_id == study_id
    db.execute(deliveries.delete().where(own, deliveries.c.analysis != analysis, deliveries.c.sent_at.is_(None)))
    due_at = time.time() + (0 if is_complete else HELD_QUIET_PERIODS * store.quiet_s)
    for destination in store.destinations:
        row = {"study_id": study_id, "analysis": analysis, "destination": destination, "due_at": due_at, "attempts": 0}
        db.execute(deliveries.insert().prefix_with("OR IGNORE").values(row))


def due(store: Store) -> list[Delivery]:
    """The oldest first. A study that is getting more images is left until it has been analysed again."""
    is_ready = studies.c.state.concat("") == State.READY  # the concat makes SQLite use due_at's index, not state's
    query = deliveries.select().join(studies).where(deliveries.c.due_at <= time.time(), is_ready)
    with store.reading() as db:
        rows = db.execute(query.order_by(deliveries.c.due_at).limit(_MAX_DUE)).all()
    return [
        Delivery(
            *(row.id, row.study_id, row.destination, row.attempts),
            *(store.input_folder(row.study_id), store.result_folder(row.study_id, row.analysis)),
        )
        for row in rows
    ]


def sent(store: Store, delivery: Delivery) -> None:
    with store.writing() as db:
        _update(db, delivery, due_at=None, sent_at=time.time(), problem=None)
        note(db, "Pulmo", "sent the result", delivery.study_id, f"to {delivery.destination}")


def failed(store: Store, delivery: Delivery, problem: str) -> None:
    pause_s = min(FIRST_RETRY_S * 2 ** min(delivery.attempts, 20), LONGEST_RETRY_S)
    with store.writing() as db:
        _update(db, delivery, due_at=time.time() + pause_s, problem=problem)


def send_again(store: Store, study_id: int, actor: str) -> None:
    with store.writing() as db:
        current = deliveries.c.study_id == study_id, deliveries.c.analysis == get_study(db, study_id).analysis
        if not db.execute(deliveries.update().where(*current).values(due_at=time.time(), sent_at=None)).rowcount:
            raise ConflictError("Only the result of a study that came through the DICOM node can be sent back.")
        note(db, actor, "asked to send the result again", study_id)


def _update(db: Connection, delivery: Delivery, **values: object) -> None:
    db.execute(
        deliveries.update().where(deliveries.c.id == delivery.id).values(attempts=delivery.attempts + 1, **values)
    )

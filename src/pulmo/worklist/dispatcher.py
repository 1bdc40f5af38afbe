"""Hands waiting studies to the workers, and stores what comes back. The queue itself is the `studies` table."""

import logging
import shutil
import threading
import time
import uuid
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, Row

from pulmo.errors import InputError
from pulmo.executors import Executor, JobLost
from pulmo.ranking import lacks
from pulmo.worklist import outbox
from pulmo.worklist.ranking import place
from pulmo.worklist.readings import UNREAD, combined, get_reading
from pulmo.worklist.schema import State, readings, studies
from pulmo.worklist.store import NotFoundError, Store, get_study, is_full, note
from pulmo.worklist.work import Published, analyse_into
from pulmo.writing import sync

POSTPONED_S = 30
_IDLE_S = 5
_log = logging.getLogger(__name__)


class Job(NamedTuple):
    revision: int
    out: Path  # in the scratch folder, so that a worker never writes into a study
    future: Future[Published]


class Dispatcher:
    def __init__(self, store: Store, executor: Executor) -> None:
        self._store, self._executor = store, executor
        self._jobs: dict[int, Job] = {}  # by study
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="pulmo-dispatcher", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """What is under way is analysed again after the next start."""
        self._stopping.set()
        self._store.changed.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._store.changed.clear()
            try:
                for study_id in [key for key, job in self._jobs.items() if job.future.done()]:
                    self._finish(study_id, self._jobs[study_id])
                    shutil.rmtree(self._jobs.pop(study_id).out, ignore_errors=True)
                pause_s = self._start_due()
            except Exception:  # such as a database that can't be written just now
                _log.exception("The queue is held up, and will try again")
                pause_s = _IDLE_S
            if not self._stopping.is_set():
                self._store.changed.wait(min(pause_s, _IDLE_S))

    def _start_due(self) -> float:
        """Returns the time until the next study is due."""
        while len(self._jobs) < self._executor.capacity:
            waiting = studies.select().where(studies.c.state == State.WAITING, studies.c.id.not_in(self._jobs))
            with self._store.writing() as db:
                study = db.execute(waiting.order_by(studies.c.due_at).limit(1)).first()
                if study is None or study.due_at > time.time():
                    return study.due_at - time.time() if study else _IDLE_S
                db.execute(studies.update().where(studies.c.id == study.id).values(state=State.ANALYSING))
            out = self._store.scratch / uuid.uuid4().hex
            future = self._executor.submit(analyse_into, self._store.input_folder(study.id), out, study.patient_id)
            self._jobs[study.id] = Job(study.revision, out, future)
            future.add_done_callback(lambda _: self._store.changed.set())
        return _IDLE_S

    def _finish(self, study_id: int, job: Job) -> None:
        try:
            with self._store.writing() as db:
                analysis = self._publish(db, get_study(db, study_id), job, job.future.result())
        except NotFoundError:
            return
        except Exception as error:
            self._record_failure(study_id, job, error)
            return
        for folder in self._store.study_folder(study_id).glob("analysis-*"):
            if folder != self._store.result_folder(study_id, analysis):
                shutil.rmtree(folder, ignore_errors=True)

    def _publish(self, db: Connection, study: Row[Any], job: Job, outcome: Published) -> int:
        """If images came meanwhile, the result is shown all the same, and the study stays in the queue."""
        store, earlier = self._store, get_reading(db, study.id)
        changes: dict[str, Any] = {"problem": None, "analysis": study.analysis}
        if job.revision == study.revision:
            changes["state"] = State.READY
        entered = {name: getattr(earlier, name, {}) for name in ("clinical", "signs")}
        result = combined(store, job.out, **entered)
        if earlier is None or earlier.outcome["fingerprint"] != outcome["fingerprint"]:
            changes |= UNREAD | {"analysis": study.analysis + 1}
            row = {"study_id": study.id, "outcome": outcome, "result": result.model_dump_json(), **entered}
            db.execute(readings.insert().prefix_with("OR REPLACE").values(row))
            folder = store.result_folder(study.id, changes["analysis"])
            shutil.rmtree(folder, ignore_errors=True)  # left by a crash
            job.out.rename(folder)
            sync(folder.parent)
            if study.reviewed_at:
                note(db, "Pulmo", "marked unread", study.id, "there is a new result")
        place(db, study.id, **changes)
        if study.sender:
            outbox.post(store, db, study.id, changes["analysis"], is_complete=not lacks(result))
        return changes["analysis"]

    def _record_failure(self, study_id: int, job: Job, error: Exception) -> None:
        state, problem = _state_after(error)
        with self._store.writing() as db:
            study = db.execute(studies.select().where(studies.c.id == study_id)).first()
            if study and study.state == State.ANALYSING and study.revision == job.revision:
                unread = UNREAD if problem != study.problem else {}
                place(db, study_id, state=state, problem=problem, due_at=time.time() + POSTPONED_S, **unread)


def _state_after(error: Exception) -> tuple[State, str]:
    if isinstance(error, InputError):
        return State.REFUSED, f"Refused: {error.cause}. {error.remedy}."
    if is_full(error) or isinstance(error, ConnectionError):  # no fault of the study's
        cause = "the server's disk is full" if is_full(error) else "the cluster doesn't answer"
        return State.WAITING, f"Not analysed yet: {cause}. Pulmo keeps trying."
    if not isinstance(error, JobLost):
        _log.error("An analysis failed", exc_info=error)
    cause = str(error) if isinstance(error, JobLost) else f"Pulmo met an error of its own ({type(error).__name__})"
    return State.FAILED, f"The analysis failed: {cause}. Read the study without it."

"""Empties the outbox: makes each result's DICOM objects once, and sends them until they have arrived."""

import logging
import shutil
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pulmo.errors import InputError
from pulmo.executors import Executor, JobLost, open_executor
from pulmo.worklist import outbox
from pulmo.worklist.node.association import NotSentError, UnreachableError, send
from pulmo.worklist.node.entity import application_entity
from pulmo.worklist.node.settings import Settings
from pulmo.worklist.outbox import Delivery
from pulmo.worklist.store import Store, is_full
from pulmo.writing import sync, write_files

_OBJECTS_FOLDER = "dicom"  # within a result's folder
_POLL_S = 0.25
_log = logging.getLogger(__name__)


@contextmanager
def delivering(settings: Settings, store: Store) -> Iterator[None]:
    """What is under way at the end stays in the outbox, for the next start."""
    if not settings.destinations:
        yield
        return
    # A process of its own, so that making objects neither slows the pages nor waits behind analyses.
    with open_executor(prepare=_warm_up) as executor:
        sender = _Sender(settings, store, executor)
        sender.start()
        try:
            yield
        finally:
            sender.stop()


class _Sender(threading.Thread):
    """Each destination has its own thread while there is work for it, so one that hangs holds up no other."""

    def __init__(self, settings: Settings, store: Store, executor: Executor) -> None:
        super().__init__(name="pulmo-sender", daemon=True)
        self._settings, self._store, self._executor = settings, store, executor
        self._entity = application_entity(settings)
        self._destinations = {each.ae_title: each for each in settings.destinations}
        self._threads: dict[str, threading.Thread] = {}
        self._stored: dict[int, set[str]] = defaultdict(set)  # the acknowledged UIDs of each unfinished delivery
        self._stopping = threading.Event()

    def run(self) -> None:
        while not self._stopping.wait(_POLL_S):
            try:
                self._start_threads()
            except Exception:
                _log.exception("DICOM: the outbox could not be read")
                self._stopping.wait(outbox.FIRST_RETRY_S)

    def stop(self) -> None:
        self._stopping.set()
        self.join()
        self._executor.close()
        self._entity.shutdown()
        for each in self._threads.values():
            each.join(1)  # one that is still connecting will do nothing more

    def _start_threads(self) -> None:
        # Before reading the outbox: a thread that ended after the reading would have its deliveries sent twice.
        self._threads = {name: each for name, each in self._threads.items() if each.is_alive()}
        due = defaultdict(list)
        for delivery in outbox.due(self._store):
            due[delivery.destination].append(delivery)
        for name in due.keys() - self._threads.keys():
            self._threads[name] = threading.Thread(target=self._deliver, args=(due[name],), name=self.name, daemon=True)
            self._threads[name].start()

    def _deliver(self, deliveries: list[Delivery]) -> None:
        unreachable = None  # once the destination is unreachable, the rest fail without each waiting for a time-out
        for delivery in deliveries:
            problem = unreachable or self._attempt(delivery)
            if self._stopping.is_set():
                return
            try:
                self._record(delivery, problem)
            except Exception:  # such as a full disk; what has arrived is remembered
                _log.exception("DICOM: the outbox could not be written")
                self._stopping.wait(outbox.FIRST_RETRY_S)
            unreachable = problem if isinstance(problem, UnreachableError) else None

    def _attempt(self, delivery: Delivery) -> NotSentError | None:
        if delivery.destination not in self._destinations:
            return NotSentError(f"{delivery.destination} is no longer among the destinations.")
        try:
            files, destination = self._objects(delivery), self._destinations[delivery.destination]
            send(self._entity, self._settings, destination, files, self._stored[delivery.id])
        except NotSentError as problem:
            return problem
        except Exception as error:
            return None if self._stopping.is_set() else NotSentError(f"The result was not sent: {_cause(error)}.")
        return None

    def _objects(self, delivery: Delivery) -> list[Path]:
        folder = delivery.result_folder / _OBJECTS_FOLDER
        if not folder.is_dir():
            staging = self._store.scratch / uuid.uuid4().hex
            try:
                self._executor.submit(_make_objects, delivery.input_folder, folder, staging).result()
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        return sorted(folder.iterdir())  # which puts each SEG before the measurements that refer to it

    def _record(self, delivery: Delivery, problem: NotSentError | None) -> None:
        if problem:
            _log.warning("DICOM: study %d will be sent again. %s", delivery.study_id, problem)
            outbox.failed(self._store, delivery, str(problem))
        else:
            outbox.sent(self._store, delivery)
            del self._stored[delivery.id]


def _cause(error: Exception) -> str:
    if isinstance(error, InputError | JobLost):
        return getattr(error, "cause", str(error))
    if is_full(error):
        return "the server's disk is full"
    if isinstance(error, FileNotFoundError):
        return "it was replaced or deleted meanwhile"
    _log.error("DICOM: a result could not be sent", exc_info=error)
    return f"Pulmo met an error of its own ({type(error).__name__})"


def _warm_up() -> None:
    import pulmo.report.dicom.objects
    import pulmo.worklist.work  # noqa: F401


def _make_objects(input_folder: Path, folder: Path, staging: Path) -> None:
    """The folder appears whole or not at all, and never brings back a study that was deleted meanwhile."""
    from pulmo.report.dicom.objects import dicom_files
    from pulmo.worklist.work import reopen

    if not folder.is_dir():  # another destination's thread may have made them already
        write_files(staging, dicom_files(reopen(input_folder, folder.parent)))
        sync(staging)
        staging.rename(folder)

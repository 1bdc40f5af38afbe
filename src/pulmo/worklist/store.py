"""The data folder: one SQLite database, and a folder for each study."""

import errno
import hashlib
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Connection, Row, create_engine, event, select
from sqlalchemy.exc import DatabaseError, OperationalError

from pulmo.errors import InputError
from pulmo.worklist.schema import State, audit, studies
from pulmo.writing import require_writable

DATABASE = "pulmo.db"
QUIET_S = 10.0
RESERVE_MB = 500  # left free, so that what was accepted can still be analysed and read
_LOCK = "pulmo.lock"
_SPARE, _SPARE_BYTES = "spare", 2**20  # given up for a deletion, which on a full disk could not be recorded
_ONE_VIEW_S = 600


class NoRoomError(OSError):
    def __init__(self) -> None:
        super().__init__("The server's disk is full, so nothing was stored. Delete studies or add space.")


class NotFoundError(LookupError):
    """The message is a sentence for the user."""


class ConflictError(RuntimeError):
    """The request doesn't fit the present state. The message is a sentence for the user."""


class Store:
    """One process at a time may open a folder. Its threads may share the store."""

    def __init__(self, folder: Path, *, quiet_s: float = QUIET_S, reserve_mb: float = RESERVE_MB) -> None:
        self.folder, self.quiet_s, self.reserve_mb = folder.absolute(), quiet_s, reserve_mb
        self.scratch = self.folder / "scratch"
        self.destinations: tuple[str, ...] = ()  # for the results of what the DICOM node received
        self.changed = threading.Event()  # wakes the dispatcher
        self._writer = threading.Lock()
        with ExitStack() as opened:
            opened.callback(_claim(self.folder).close)
            self._engine = create_engine(URL.create("sqlite", database=str(self.folder / DATABASE)), max_overflow=-1)
            opened.callback(self._engine.dispose)
            event.listen(self._engine, "connect", _configure)
            event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
            self._migrate()
            self._recover()
            self.close = opened.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reading(self) -> Connection:
        return self._engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. There is one at a time."""
        with self._writer, refusing_when_full(), self._engine.begin() as db:
            yield db

    def study_folder(self, study_id: int) -> Path:
        return self.folder / "studies" / str(study_id)

    def input_folder(self, study_id: int) -> Path:
        return self.study_folder(study_id) / "input"

    def result_folder(self, study_id: int, analysis: int) -> Path:
        return self.study_folder(study_id) / f"analysis-{analysis}"

    def require_room(self, size_bytes: int) -> None:
        if shutil.disk_usage(self.folder).free - size_bytes < self.reserve_mb * 2**20:
            raise NoRoomError

    def note(self, actor: str, action: str, study_id: int | None = None, detail: str | None = None) -> None:
        with self.writing() as db:
            note(db, actor, action, study_id, detail)

    def note_view(self, actor: str, study_id: int) -> None:
        """An open page makes many requests, so one reader's views of a study are noted once in a while."""
        same = audit.c.study_id == study_id, audit.c.actor == actor, audit.c.action == "viewed"
        with self.writing() as db:
            if not db.scalar(select(audit.c.id).where(*same, audit.c.at > time.time() - _ONE_VIEW_S)):
                note(db, actor, "viewed", study_id)

    def delete(self, study_id: int, actor: str) -> None:
        with self.writing() as db:
            get_study(db, study_id)
            (self.folder / _SPARE).unlink(missing_ok=True)
            gone = {"state": State.VOID, "band": None, "key": f"deleted {study_id}"}
            db.execute(studies.update().where(studies.c.id == study_id).values(gone))
            note(db, actor, "deleted", study_id)
        self._erase(study_id)
        self._keep_spare()

    def _keep_spare(self) -> None:
        with suppress(OSError):
            (self.folder / _SPARE).write_bytes(os.urandom(_SPARE_BYTES))

    def _erase(self, study_id: int) -> None:
        """The row goes last, so that the next start finishes what a crash interrupted."""
        if self.study_folder(study_id).exists():
            shutil.rmtree(self.study_folder(study_id))
        with self.writing() as db:
            db.execute(studies.delete().where(studies.c.id == study_id))
        with self._writer, self._engine.raw_connection() as raw:
            raw.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the log still holds the patient's name

    def _migrate(self) -> None:
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", "pulmo.worklist:migrations")
        try:
            with self.writing() as db:
                settings.attributes["connection"] = db
                command.upgrade(settings, "head")
        except util.CommandError:
            raise InputError(self.folder, "it was written by a newer Pulmo", "Upgrade Pulmo") from None
        except DatabaseError as error:
            raise InputError(self.folder / DATABASE, f"it is damaged ({error.orig})", "Restore a backup") from None

    def _recover(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        for each in (self.scratch, self.folder / "studies"):
            each.mkdir(exist_ok=True)
        sync(self.folder)
        with self.writing() as db:
            db.execute(studies.update().where(studies.c.state == State.ANALYSING).values(state=State.WAITING))
            void = db.scalars(select(studies.c.id).where(studies.c.state == State.VOID)).all()
        for study_id in void:
            self._erase(study_id)
        self._keep_spare()


def get_study(db: Connection, study_id: int) -> Row[Any]:
    row = db.execute(studies.select().where(studies.c.id == study_id, studies.c.state != State.VOID)).first()
    if row is None:
        raise NotFoundError(f"There is no study {study_id}. It may have been deleted.")
    return row


def note(db: Connection, actor: str, action: str, study_id: int | None = None, detail: str | None = None) -> None:
    """Adds to the audit trail, which outlives deletion and so must hold nothing about a patient."""
    db.execute(audit.insert().values(at=time.time(), actor=actor, action=action, study_id=study_id, detail=detail))


def digest(*texts: str) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()


def sync(path: Path) -> None:
    """Forces a file, or a folder's list of names, onto the disk. Windows has no such call for folders."""
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_full(error: BaseException) -> bool:
    if isinstance(error, OperationalError):
        return getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return isinstance(error, NoRoomError) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def refusing_when_full() -> Iterator[None]:
    try:
        yield
    except (OSError, OperationalError) as error:
        if is_full(error):
            raise NoRoomError from error
        raise


def _claim(folder: Path) -> sqlite3.Connection:
    """Makes the folder private, and locks it for as long as the answer is open and the process lives."""
    require_writable(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {each.name for each in folder.iterdir()} - {"lost+found"}
    if names and not names & {DATABASE, _LOCK}:
        raise InputError(folder, "it holds files that are not Pulmo's", "Give --data a new or empty folder")
    if DATABASE not in names and any(folder.glob("studies/*")):
        raise InputError(folder, f"it holds studies, but their {DATABASE} is missing", "Restore it from a backup")
    folder.chmod(0o700)
    lock = sqlite3.connect(folder / _LOCK, timeout=1, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        raise InputError(folder, "another Pulmo server is using it", "Stop that one, or give another --data") from None
    if ".gitignore" not in names:
        (folder / ".gitignore").write_text("*\n")
    return lock


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # the driver's own transactions leave out reads and changes of schema
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "temp_store=MEMORY"):
        connection.execute(f"PRAGMA {pragma}")

"""The data folder: one SQLite database, and a folder for each study."""

import errno
import hashlib
import math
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
from pulmo.writing import lock, require_writable, sync

DATABASE = "pulmo.db"
QUIET_S = 10.0
RESERVE_MB = 500  # left free, so that what was accepted can still be analysed and read
_LOCK = "pulmo.lock"
_BACKUP = "pulmo-before-upgrade.db"
_UPGRADE_COPIES = 3  # of the database: the backup, the rebuilt tables, and the same in the write-ahead log
_SPARE, _SPARE_BYTES = "spare", 2**20  # a file that is removed to make room for recording a deletion on a full disk
_VIEW_INTERVAL_S = 600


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
            opened.callback(_lock_folder(self.folder).close)
            self._engine = create_engine(URL.create("sqlite", database=str(self.folder / DATABASE)), max_overflow=-1)
            opened.callback(self._engine.dispose)
            event.listen(self._engine, "connect", _configure_connection)
            event.listen(self._engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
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
        """An open page makes many requests, so a reader's views of a study are noted once in each interval."""
        same = audit.c.study_id == study_id, audit.c.actor == actor, audit.c.action == "viewed"
        with self.writing() as db:
            if not db.scalar(select(audit.c.id).where(*same, audit.c.at > time.time() - _VIEW_INTERVAL_S)):
                note(db, actor, "viewed", study_id)

    def delete(self, study_id: int, actor: str) -> None:
        with self.writing() as db:
            get_study(db, study_id)
            (self.folder / _SPARE).unlink(missing_ok=True)
            gone = {"state": State.VOID, "band": None, "key": f"deleted {study_id}"}
            db.execute(studies.update().where(studies.c.id == study_id).values(gone))
            note(db, actor, "deleted", study_id)
        self._erase(study_id)
        self._write_spare()

    def _write_spare(self) -> None:
        with suppress(OSError):
            (self.folder / _SPARE).write_bytes(os.urandom(_SPARE_BYTES))

    def _erase(self, study_id: int) -> None:
        """The row goes last, so that the next start finishes what a crash interrupted."""
        if self.study_folder(study_id).exists():
            shutil.rmtree(self.study_folder(study_id))
        (self.folder / _BACKUP).unlink(missing_ok=True)  # it may hold the patient's name
        with self.writing() as db:
            db.execute(studies.delete().where(studies.c.id == study_id))
        with self._writer, self._engine.raw_connection() as raw:
            raw.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the log still holds the patient's name

    def _migrate(self) -> None:
        from alembic import command, config, migration, script, util

        settings = config.Config()
        settings.set_main_option("script_location", "pulmo.worklist:migrations")
        steps, database = script.ScriptDirectory.from_config(settings), self.folder / DATABASE
        try:
            with self.reading() as db:
                current = steps.get_revision(migration.MigrationContext.configure(db).get_current_revision() or "base")
        except util.CommandError:
            raise InputError(self.folder, "it was written by a newer Pulmo", "Upgrade Pulmo") from None
        except DatabaseError as error:
            raise InputError(database, f"it is damaged ({error.orig})", "Restore a backup") from None
        if current and current.is_head:
            return
        try:
            with refusing_when_full(), self._engine.connect() as db:
                if current:
                    self._back_up(db)
                settings.attributes["connection"] = db
                (command.upgrade if current else command.stamp)(settings, "head")
        except (DatabaseError, sqlite3.DatabaseError) as error:
            cause = f"it could not be upgraded, and is unchanged ({getattr(error, 'orig', error)})"
            raise InputError(database, cause, "Use the earlier Pulmo, and report this") from None

    def _back_up(self, db: Connection) -> None:
        needed_bytes = _UPGRADE_COPIES * sum(each.stat().st_size for each in self.folder.glob(f"{DATABASE}*"))
        if shutil.disk_usage(self.folder).free < needed_bytes:
            remedy = f"Free {math.ceil(needed_bytes / 2**20):,} MB"
            raise InputError(self.folder, "there is no room to back up and upgrade its database", remedy)
        (staged := self.scratch / _BACKUP).touch(0o600)
        db.connection.execute("VACUUM INTO ?", [str(staged)])
        sync(staged)
        staged.replace(self.folder / _BACKUP)
        sync(self.folder)

    def _recover(self) -> None:
        (self.folder / "studies").mkdir(exist_ok=True)
        sync(self.folder)
        with self.writing() as db:
            last_id = db.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = 'studies'").scalar() or 0
            if any(each.name.isdecimal() and int(each.name) > last_id for each in self.folder.glob("studies/*")):
                cause = f"it holds studies after number {last_id}, which its {DATABASE} doesn't know"
                raise InputError(self.folder, cause, "Move their folders out of studies/, and upload them again")
            db.execute(studies.update().where(studies.c.state == State.ANALYSING).values(state=State.WAITING))
            void = db.scalars(select(studies.c.id).where(studies.c.state == State.VOID)).all()
        for study_id in void:
            self._erase(study_id)
        self._write_spare()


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


def _lock_folder(folder: Path) -> sqlite3.Connection:
    """Makes the folder private, and locks it until the returned connection is closed or the process ends."""
    require_writable(folder)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {each.name for each in folder.iterdir()} - {"lost+found"}
    if names and not names & {DATABASE, _LOCK}:
        raise InputError(folder, "it holds files that are not Pulmo's", "Give --data a new or empty folder")
    if DATABASE not in names and any(folder.glob("studies/*")):
        raise InputError(folder, f"it holds studies, but their {DATABASE} is missing", "Restore it from a backup")
    folder.chmod(0o700)
    rival = InputError(folder, "another Pulmo server is using it", "Stop that one, or give another --data")
    held = lock(folder / _LOCK, rival, wait_s=1)
    if ".gitignore" not in names:
        (folder / ".gitignore").write_text("*\n")
    return held


def _configure_connection(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # Store sends BEGIN itself: the driver wouldn't before a read or an ALTER
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "temp_store=MEMORY"):
        connection.execute(f"PRAGMA {pragma}")

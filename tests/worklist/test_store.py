import errno
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from harness.builders import contents
from harness.serving import image
from pulmo import InputError
from pulmo.worklist import intake
from pulmo.worklist.intake import receive_instance
from pulmo.worklist.schema import State, audit, metadata, studies
from pulmo.worklist.store import DATABASE, NoRoomError, NotFoundError, Store


def states(store):
    with store.reading() as db:
        return dict(db.execute(select(studies.c.id, studies.c.state)).all())


def test_the_migrations_give_the_schema(store):
    with store.reading() as db:
        assert compare_metadata(MigrationContext.configure(db, opts={"compare_type": True}), metadata) == []
        made = dict(db.exec_driver_sql("SELECT name, sql FROM sqlite_master").all())
    for table in metadata.sorted_tables:  # which Alembic doesn't compare
        assert ("AUTOINCREMENT" in made[table.name]) == table.dialect_options["sqlite"]["autoincrement"]


def test_the_folder_is_private_and_has_one_server(store):
    assert stat.S_IMODE(store.folder.stat().st_mode) == 0o700
    with pytest.raises(InputError, match="another Pulmo server"):
        Store(store.folder)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "scratch").write_text("mine")
    with pytest.raises(InputError, match="not Pulmo's"):
        Store(tmp_path)
    assert contents(tmp_path) == {"scratch": b"mine"}


def from_the_future(database):
    with closing(sqlite3.connect(database)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")


@pytest.mark.parametrize(
    ("harm", "cause"),
    [(from_the_future, "newer Pulmo"), (Path.unlink, "is missing"), (lambda db: db.write_bytes(b"x" * 999), "damaged")],
)
def test_a_database_that_cannot_be_used_is_refused_and_costs_no_image(store, harm, cause):
    receive_instance(store, image(), "CT")
    store.close()
    harm(store.folder / DATABASE)
    with pytest.raises(InputError, match=cause):
        Store(store.folder)
    assert len(contents(store.folder / "studies")) == 1


def test_a_start_finishes_what_a_crash_interrupted(store):
    analysing, unacknowledged = (receive_instance(store, image(), "CT") for _ in range(2))
    with store.writing() as db:
        db.execute(studies.update().where(studies.c.id == analysing).values(state=State.ANALYSING))
        db.execute(studies.update().where(studies.c.id == unacknowledged).values(state=State.VOID))
    (store.scratch / "half").write_bytes(b"of an upload")
    store.close()
    with Store(store.folder) as again:
        assert states(again) == {analysing: State.WAITING}
        assert list(again.folder.glob("studies/*")) == [again.study_folder(analysing)]
        assert not contents(again.scratch)


def test_an_image_and_its_folders_are_synced_before_the_answer(store, monkeypatch):
    synced = []
    monkeypatch.setattr(intake, "sync", lambda path: synced.append(path.stat().st_ino))
    [kept] = store.input_folder(receive_instance(store, image(), "CT")).iterdir()
    assert {each.stat().st_ino for each in (kept, *kept.parents[:3])} <= set(synced)
    with store.reading() as db:
        assert db.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


def test_an_image_sent_twice_is_kept_once_and_patients_never_share_a_study(store):
    first = image(StudyInstanceUID="1.2.3")
    assert receive_instance(store, first, "CT") == receive_instance(store, first, "CT") == 1
    assert receive_instance(store, image(StudyInstanceUID="1.2.3"), "CT") == 1
    assert receive_instance(store, image(StudyInstanceUID="1.2.3", PatientID="P2"), "CT") == 2
    assert receive_instance(store, image(StudyInstanceUID="1.2.3", PatientName="Else^Someone"), "CT") == 3
    assert len(contents(store.input_folder(1))) == 2


def test_deleting_leaves_no_trace_of_the_patient_and_never_frees_the_id(store):
    content = image(PatientName="Zebedee^Quux", PatientID="ZQ-77")
    store.delete(study_id := receive_instance(store, content, "CT"), "reader")
    everything = b"".join(contents(store.folder).values()).lower()
    assert b"zebedee" not in everything
    assert b"zq-77" not in everything
    with store.reading() as db:
        assert db.scalars(select(audit.c.action).where(audit.c.study_id == study_id)).all() == ["sent", "deleted"]
    with pytest.raises(NotFoundError):
        store.delete(study_id, "reader")
    assert receive_instance(store, content, "CT") > study_id


def test_a_disk_that_fills_in_mid_write_refuses_the_image_and_takes_it_later(store, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(intake, "sync", full)
        with pytest.raises(NoRoomError, match="disk is full"):
            receive_instance(store, content := image(), "CT")
    assert (states(store), contents(store.scratch)) == ({}, {})
    assert {receive_instance(store, content, "CT"): State.WAITING} == states(store)


def test_a_full_database_is_a_full_disk(store):
    def overfill():
        with store.writing() as db:
            db.exec_driver_sql("PRAGMA max_page_count = 1")  # as many as it has
            db.execute(audit.insert().values(at=0, actor="a", action="b" * 10**6))

    with pytest.raises(NoRoomError):
        overfill()

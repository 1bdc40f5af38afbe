"""Upgrades the database that 0.1.0 wrote, with a step such as a later release might bring."""

import shutil
import sqlite3
import stat
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from harness.builders import contents
from harness.serving import image
from pulmo import InputError
from pulmo.worklist import store as store_module
from pulmo.worklist.intake import receive_instance
from pulmo.worklist.schema import metadata
from pulmo.worklist.store import DATABASE, Store
from tests.release.frozen import unpack

BACKUP = "pulmo-before-upgrade.db"
MIGRATIONS = Path(store_module.__file__).parent / "migrations"
STEP = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "next", {head!r}

def upgrade():
    for table in {tables!r}:
        with op.batch_alter_table(table, recreate="always"):
            pass
    {then}
"""


@pytest.fixture
def folder(tmp_path):
    return unpack(tmp_path, "server") / "server/data"


@pytest.fixture
def add_step(tmp_path, monkeypatch):
    """The step rebuilds these tables, as SQLite needs for most changes to one."""

    def add(tables=("studies",), then=""):
        scripts = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
        head = ScriptDirectory(scripts).get_current_head()
        (scripts / "versions/next.py").write_text(STEP.format(head=head, tables=tables, then=then))
        monkeypatch.setattr(ScriptDirectory, "from_config", lambda _: ScriptDirectory(scripts))

    return add


def dump(database):
    with closing(sqlite3.connect(database)) as db:
        return list(db.iterdump())


def rows(database):
    with closing(sqlite3.connect(database)) as db:
        return {name: set(db.execute(f"SELECT * FROM {name}")) for name in (*metadata.tables, "sqlite_sequence")}


@pytest.mark.parametrize("tables", [["studies"], list(metadata.tables)])
def test_rebuilding_tables_keeps_every_row_counter_index_and_constraint(folder, add_step, tables):
    Store(folder).close()
    before = rows(folder / DATABASE)
    assert all(before[name] for name in ("files", "readings", "deliveries", "tokens"))
    add_step(tables)
    with Store(folder) as store, store.reading() as db:
        assert MigrationContext.configure(db).get_current_revision() == "next"
        assert rows(folder / DATABASE) == before
        assert compare_metadata(MigrationContext.configure(db, opts={"compare_type": True}), metadata) == []
        for table, values in (("studies", "key = 'same'"), ("deliveries", "destination = 'same'")):
            with pytest.raises(sqlite3.IntegrityError, match="UNIQUE"):  # Alembic doesn't compare unnamed ones
                db.connection.execute(f"UPDATE {table} SET {values}")


@pytest.mark.parametrize("deleted", [[], [1, 2, 3]])
def test_the_id_of_a_deleted_study_is_not_used_again(folder, add_step, deleted):
    with Store(folder) as store:
        for study_id in deleted:
            store.delete(study_id, "reader")
    add_step()
    with Store(folder, reserve_mb=1) as store:
        assert receive_instance(store, image(), "CT") == 5
        store.delete(5, "reader")
        assert receive_instance(store, image(), "CT") == 6


def test_foreign_keys_hold_again_on_every_connection(folder, add_step):
    add_step(list(metadata.tables))
    with Store(folder) as store, ExitStack() as stack:
        store.delete(1, "reader")
        for db in [stack.enter_context(store.reading()) for _ in range(6)]:
            assert db.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1
    after = rows(folder / DATABASE)
    assert ({row[0] for row in after["files"] | after["readings"]}, after["deliveries"]) == ({2, 3}, set())


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("DELETE FROM studies WHERE id = 1", "refer to rows that are gone"), ("UPDATE studies SET key = 1", "UNIQUE")],
)
def test_a_step_that_fails_or_breaks_a_foreign_key_changes_nothing(folder, add_step, statement, cause):
    before = dump(folder / DATABASE)
    add_step(then=f"op.execute({statement!r})")
    with pytest.raises(InputError, match=f"could not be upgraded.*{cause}"):
        Store(folder)
    assert dump(folder / DATABASE) == before


def test_the_backup_is_private_and_has_what_a_crash_left_in_the_log(folder, add_step, tmp_path):
    with Store(folder) as store:
        store.note("reader", "only in the log")
        crashed = shutil.copytree(folder, tmp_path / "crashed")
    assert b"only in the log" not in (crashed / DATABASE).read_bytes()
    add_step()
    Store(crashed).close()
    assert sorted(dump(crashed / BACKUP)) == sorted(dump(folder / DATABASE))
    assert stat.S_IMODE((crashed / BACKUP).stat().st_mode) == 0o600


def test_only_an_upgrade_makes_a_backup(tmp_path):
    for _ in range(2):
        Store(tmp_path).close()
        assert list(tmp_path.glob("*.db")) == [tmp_path / DATABASE]


def test_the_backup_outlasts_a_restart_but_not_a_deletion(folder, add_step):
    with Store(folder, reserve_mb=1) as store:
        study_id = receive_instance(store, image(PatientName="Zebedee^Quux"), "CT")
    add_step()
    Store(folder).close()
    with Store(folder) as store:
        assert b"Zebedee" in (folder / BACKUP).read_bytes()
        store.delete(study_id, "reader")
        assert b"zebedee" not in b"".join(contents(folder).values()).lower()


def test_a_restored_backup_never_mixes_a_new_study_with_the_files_of_a_later_one(folder, add_step):
    add_step()
    with Store(folder, reserve_mb=1) as store:
        later = store.study_folder(receive_instance(store, image(), "CT"))
    (folder / BACKUP).replace(folder / DATABASE)
    with pytest.raises(InputError, match="studies after number 4"):
        Store(folder)
    shutil.rmtree(later)
    Store(folder).close()


def test_without_room_nothing_is_upgraded(folder, add_step, monkeypatch):
    before = dump(folder / DATABASE)
    add_step()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=(folder / DATABASE).stat().st_size))
    with pytest.raises(InputError, match=r"no room.*Free 1 MB"):
        Store(folder)
    assert dump(folder / DATABASE) == before
    assert not (folder / BACKUP).exists()


def test_a_new_database_has_the_tables_of_an_upgraded_one_and_needs_no_step(folder, add_step, tmp_path):
    def tables(database):
        with closing(sqlite3.connect(database)) as db:
            queries = [f"PRAGMA {part}({name})" for name in metadata.tables for part in ("table_info", "index_list")]
            return [sorted(row[1:] for row in db.execute(query)) for query in queries]

    Store(folder).close()
    add_step(then="raise AssertionError")
    with Store(tmp_path / "new") as store, store.reading() as db:
        assert MigrationContext.configure(db).get_current_revision() == "next"
    assert tables(tmp_path / "new" / DATABASE) == tables(folder / DATABASE)

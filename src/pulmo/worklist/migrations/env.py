"""Alembic runs this with a connection from `Store`. All due steps are one transaction.

To alter a table, `batch_alter_table` copies it and drops the original. With foreign keys on, the drop would delete
every row that refers to it. The copy also lacks AUTOINCREMENT and its counter, so old ids would be used again.
"""

import sqlite3

from alembic import context
from sqlalchemy import Table, event

from pulmo.worklist.schema import metadata

db = context.config.attributes["connection"]
db.detach()  # so that the pool never hands out a connection without foreign keys
db.connection.execute("PRAGMA foreign_keys=OFF")  # before BEGIN, since SQLite ignores it in a transaction


@event.listens_for(Table, "column_reflect")
def _keep_autoincrement(_inspector: object, table: Table, _column: object) -> None:
    if table.name in metadata.tables:
        table.kwargs.update(metadata.tables[table.name].kwargs)


with db.begin():
    context.configure(connection=db, target_metadata=metadata, render_as_batch=True)
    if not context.get_context().get_current_revision():
        metadata.create_all(db)
    counters = db.exec_driver_sql("SELECT seq, name FROM sqlite_sequence").all()
    context.run_migrations()
    for counter in counters:
        db.exec_driver_sql("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", tuple(counter))
    if orphans := db.exec_driver_sql("PRAGMA foreign_key_check").all():
        raise sqlite3.IntegrityError(f"rows of {orphans[0].table} would refer to rows that are gone")

"""Alembic runs this with the connection that `Store` gives it."""

from alembic import context

from pulmo.worklist.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()

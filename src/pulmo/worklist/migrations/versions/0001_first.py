"""The tables of 0.1.0. No step makes them: a new database gets those of `schema.py`, and the latest revision."""

revision, down_revision = "0001", None

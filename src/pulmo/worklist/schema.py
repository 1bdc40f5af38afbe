"""The server's tables. Every change here needs a step in `migrations/versions`. Times are Unix seconds."""

from enum import StrEnum

from sqlalchemy import JSON, Boolean, Column, Float, ForeignKey, Index, Integer, MetaData, Table, Text, UniqueConstraint


class State(StrEnum):
    VOID = "void"  # not yet acknowledged, or being deleted
    WAITING = "waiting"
    ANALYSING = "analysing"
    READY = "ready"
    FAILED = "failed"
    REFUSED = "refused"


def _study_id_column(primary_key: bool = False) -> Column[int]:
    return Column("study_id", ForeignKey("studies.id", ondelete="CASCADE"), primary_key=primary_key, nullable=False)


metadata = MetaData()

studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),  # what makes a second copy the same study
    Column("patient_key", Text, index=True),
    Column("patient_id", Text),
    Column("patient_name", Text),
    Column("description", Text),
    Column("accession", Text),
    Column("taken", Text),  # the scanner's own date and time, in ISO 8601
    Column("search", Text, nullable=False),
    Column("sender", Text),  # an AE title; none for an upload
    Column("received_at", Float, nullable=False),
    Column("state", Text, nullable=False),
    Column("due_at", Float),  # when a waiting study may be analysed
    Column("revision", Integer, nullable=False),  # counts the changes to its files
    Column("analysis", Integer, nullable=False),  # counts its results
    Column("problem", Text),
    Column("label", Text),
    Column("covid_probability", Float),
    Column("involvement_percent", Float),
    Column("grade", Text),
    Column("reason", Text),
    Column("band", Integer),
    Column("rank", Float),  # within the band
    Column("read_by", Float),  # the time when it is due to be read
    Column("reviewed_at", Float),
    Column("reviewer", Text),
    Column("reviewed_label", Text),
    Column("note", Text),
    Index("ix_worklist", "band", "rank", "id", "state", "label", "search"),  # covers the filters
    Index("ix_queue", "state", "due_at"),
    sqlite_autoincrement=True,  # so that a link or an audit entry never comes to mean another study
)

files = Table(
    "files",
    metadata,
    _study_id_column(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False),
)

readings = Table(
    "readings",
    metadata,
    _study_id_column(primary_key=True),
    Column("outcome", JSON, nullable=False),  # `work.Published`
    Column("result", Text, nullable=False),  # as in result.json, updated with `clinical` and `signs`
    Column("clinical", JSON, nullable=False),
    Column("signs", JSON, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Integer, primary_key=True),
    _study_id_column(),
    Column("analysis", Integer, nullable=False),
    Column("destination", Text, nullable=False),
    Column("due_at", Float, index=True),  # none once sent
    Column("attempts", Integer, nullable=False),
    Column("problem", Text),
    Column("sent_at", Float),
    UniqueConstraint("study_id", "analysis", "destination"),
    sqlite_autoincrement=True,
)

accounts = Table(
    "accounts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("password_hash", Text, nullable=False),
    Column("is_admin", Boolean, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),  # session, api or setup
    Column("account", ForeignKey("accounts.name", ondelete="CASCADE")),
    Column("label", Text),
    Column("created_at", Float, nullable=False),
    Column("expires_at", Float),
    sqlite_autoincrement=True,
)

attempts = Table(
    "attempts",
    metadata,
    Column("name_digest", Text, nullable=False),  # hashed, since people mistype their password as the name
    Column("address", Text, nullable=False),
    Column("at", Float, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Float, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("study_id", Integer, index=True),  # outlives the study
    Column("detail", Text),
)

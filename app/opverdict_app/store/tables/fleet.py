"""Workers, and the suites that were pushed to the service."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Table, Text

from opverdict_app.store.tables.base import metadata

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("status", JSON, nullable=False),  # its latest WorkerStatus
    Column("last_seen", Double, nullable=False),  # on the database's clock
)

pushed_suites = Table(
    "pushed_suites",
    metadata,
    Column("name", Text, primary_key=True),
    Column("pack_id", ForeignKey("packs.id"), nullable=False),
)

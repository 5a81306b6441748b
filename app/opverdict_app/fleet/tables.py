"""Workers."""

from sqlalchemy import JSON, Column, Double, Table, Text

from opverdict_app.base.database import metadata

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("status", JSON, nullable=False),  # its latest WorkerStatus
    Column("last_seen", Double, nullable=False),  # on the database's clock
)

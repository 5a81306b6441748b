"""Measured speeds, and what the gate has made of them."""

from sqlalchemy import Column, Double, ForeignKey, Integer, Table

from opverdict_app.store.tables.base import metadata

# The fields of a Timing, for each result that has one.
timings = Table(
    "timings",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("steady_ms", Double, nullable=False),
    Column("low_ms", Double, nullable=False),
    Column("high_ms", Double, nullable=False),
    Column("spread", Double, nullable=False),
    Column("first_ms", Double, nullable=False),
    Column("load_ms", Double, nullable=False),
    Column("processes", Integer, nullable=False),
    Column("peak_mb", Double),
    sqlite_with_rowid=False,
)

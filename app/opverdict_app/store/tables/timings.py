"""Measured speeds, and what the gate has made of them."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, Table, Text

from opverdict_app.store.tables.base import Moment, metadata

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

# A confirmed slowdown. On a branch, its run begins a new level for its case, and so does its recovery.
slowdowns = Table(
    "slowdowns",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("project", Text, nullable=False),
    Column("branch", Text),
    Column("pull_request", Integer),
    Column("backend", Text, nullable=False),
    Column("suite", Text, nullable=False),
    Column("case", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("hardware", Text, nullable=False),
    Column("check_id", ForeignKey("checks.id", ondelete="CASCADE"), nullable=False),
    Column("commit", Text, nullable=False),
    Column("finding", JSON, nullable=False),
    Column("resolution", Text),  # null while it is open
    Column("closed_by", Text),  # a commit, or the name of the token that accepted it
    Column("closed_run", Integer),
    Column("closed_at", Moment),
    Index("ix_slowdowns_line", "project", "backend", "suite"),
    Index("ix_slowdowns_check", "check_id"),
    sqlite_autoincrement=True,
)

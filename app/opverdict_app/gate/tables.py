"""What the gate remembers from check to check."""

from sqlalchemy import JSON, Column, ForeignKey, Index, Integer, Table, Text

from opverdict_app.base.database import Moment, metadata

regressions = Table(
    "regressions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("project", Text, nullable=False),
    Column("branch", Text),
    Column("pull_request", Integer),
    Column("backend", Text, nullable=False),
    Column("suite", Text, nullable=False),
    Column("case", Text, nullable=False),
    Column("check_id", ForeignKey("checks.id", ondelete="CASCADE"), nullable=False),
    Column("commit", Text, nullable=False),  # the first that is known to be bad
    Column("finding", JSON, nullable=False),
    Column("good_rank", Integer, nullable=False),
    Column("opened_at", Moment, nullable=False),
    Column("resolution", Text),  # null while it is open
    Column("closed_by", Text),  # a commit
    Column("closed_at", Moment),
    Column("note", Text),
    Column("ticket", Text),
    Column("acknowledged_by", Text),
    Column("acknowledged_at", Moment),
    Index("ix_regressions_open", "resolution", "project"),
    Index("ix_regressions_check", "check_id"),
    sqlite_autoincrement=True,
)

flaky_cases = Table(
    "flaky_cases",
    metadata,
    Column("check_id", ForeignKey("checks.id", ondelete="CASCADE"), primary_key=True),
    Column("backend", Text, primary_key=True),
    Column("suite", Text, primary_key=True),
    Column("case", Text, primary_key=True),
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

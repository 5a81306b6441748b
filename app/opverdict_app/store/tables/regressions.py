"""What the gate remembers from check to check."""

from sqlalchemy import JSON, Column, ForeignKey, Index, Integer, Table, Text

from opverdict_app.store.tables.base import Moment, metadata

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

# Commits that can be tested on demand, when the culprit is looked for.
known_builds = Table(
    "known_builds",
    metadata,
    Column("project", Text, primary_key=True),
    Column("commit", Text, primary_key=True),
    Column("build", JSON, nullable=False),
    Column("created_at", Moment, nullable=False),
)

"""What the gate remembers from check to check."""

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Index, Integer, Table, Text, false, true

from opverdict_app.base.database import Moment, metadata

# Regressions and slowdowns alike. `gate.rules.standing.Record` explains the columns.
regressions = Table(
    "regressions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False, server_default="regression"),
    Column("former_id", Integer),  # of a slowdown from when those were numbered apart
    Column("project", Text, nullable=False),
    Column("branch", Text),
    Column("pull_request", Integer),
    Column("target", Text),
    Column("backend", Text, nullable=False),
    Column("suite", Text, nullable=False),
    Column("case", Text, nullable=False),
    Column("check_id", ForeignKey("checks.id", ondelete="CASCADE"), nullable=False),
    Column("commit", Text, nullable=False),  # the first that is known to be bad
    Column("finding", JSON, nullable=False),
    Column("digest", Text),
    Column("hardware", Text),
    Column("is_announced", Boolean, nullable=False, server_default=true()),
    Column("is_expected", Boolean, nullable=False, server_default=false()),
    Column("opened_at", Moment, nullable=False),
    Column("resolution", Text),  # null while it is open
    Column("closed_by", Text),  # a commit
    Column("closed_run", Integer),
    Column("closed_at", Moment),
    Column("note", Text),
    Column("ticket", Text),
    Column("noted_by", Text),
    Column("noted_at", Moment),
    Column("accepted_by", Text),
    Column("accepted_at", Moment),
    Index("ix_regressions_open", "resolution", "project"),
    Index("ix_regressions_line", "project", "backend", "suite"),  # what a run is judged with
    Index("ix_regressions_check", "check_id"),
    sqlite_autoincrement=True,
)

# Rows are only ever added. `regressions` holds what stands, which is all that the gate reads.
acknowledgements = Table(
    "acknowledgements",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("record_id", ForeignKey("regressions.id", ondelete="CASCADE"), nullable=False),
    Column("action", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("at", Moment, nullable=False),
    Column("note", Text),
    Column("ticket", Text),
    Index("ix_acknowledgements_record", "record_id"),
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

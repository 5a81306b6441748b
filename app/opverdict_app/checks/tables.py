"""Checks, what is known of each project's history, and the suites that were pushed to the service."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table, Text, false

from opverdict_app.base.database import Moment, metadata

checks = Table(
    "checks",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("project", Text, nullable=False),
    Column("commit", Text, nullable=False),
    Column("branch", Text),
    Column("pull_request", Integer),
    Column("merge_base", Text),
    Column("target", Text),
    Column("head", Text),
    Column("is_submitted", Boolean, nullable=False, server_default=false()),  # its runs were made elsewhere
    Column("expectations", Text),  # a digest in `expectation_files`
    Column("backends", JSON, nullable=False),
    Column("suites", JSON, nullable=False),
    Column("build", JSON, nullable=False),
    Column("is_planned", Boolean, nullable=False),  # its runs exist; a suite's pack may take a while
    Column("state", Text, nullable=False),
    Column("conclusion", Text),
    Column("reason", Text),
    Column("findings", JSON, nullable=False),
    Column("idempotency_key", Text, unique=True),  # hashed, with the project
    Column("request_digest", Text),
    Column("created_at", Moment, nullable=False),
    Column("finished_at", Moment),
    Column("priority", Text, nullable=False, server_default="normal"),
    Column("in_merge_queue", Boolean, nullable=False, server_default=false()),
    Column("superseded_by", Integer),  # a newer check's id, which pruning may have deleted
    Column("committed_at", BigInteger),
    Column("is_tip", Boolean, nullable=False, server_default=false()),
    Index("ix_checks_commit", "project", "commit"),  # the search for a tested ancestor
    Index("ix_checks_branch", "project", "branch", "id"),  # a branch's previous check, and its timeline
    Index("ix_checks_state", "state"),  # those that are yet to be concluded
    sqlite_autoincrement=True,
)

# Checks that were accepted or cancelled, until a background job has told of it.
unannounced_checks = Table(
    "unannounced_checks",
    metadata,
    Column("check_id", ForeignKey("checks.id", ondelete="CASCADE"), primary_key=True),
)

# Most commits send the same file as their parent, so each is stored once.
expectation_files = Table(
    "expectation_files",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("entries", JSON, nullable=False),
)

commits = Table(
    "commits",
    metadata,
    Column("project", Text, primary_key=True),
    Column("sha", Text, primary_key=True),
    Column("parents", JSON, nullable=False),
    sqlite_with_rowid=False,
)

pushed_suites = Table(
    "pushed_suites",
    metadata,
    Column("name", Text, primary_key=True),
    Column("project", Text, primary_key=True, server_default=""),  # empty for none
    Column("pack_id", ForeignKey("packs.id"), nullable=False),
)

# The wheels, packs and models that limited tokens have sent. Each file is kept once, whoever sends it.
uploads = Table(
    "uploads",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("project", Text, primary_key=True),
    Column("created_at", Moment, nullable=False),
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

"""Packs, runs, their results and their timings."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    SmallInteger,
    Table,
    Text,
    false,
    text,
)

from opverdict.core.result import Outcome
from opverdict_app.base.database import Moment, metadata

# Stored in every result row: add to the end, never reorder.
_STORED = "pass fallback wrong unsupported error crash timeout skipped inexact acceptable"
OUTCOMES = tuple(map(Outcome, _STORED.split()))
OUTCOME_CODES = {outcome: code for code, outcome in enumerate(OUTCOMES)}

packs = Table(
    "packs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("case_count", Integer, nullable=False),
    Column("built_with", JSON, nullable=False),
    Column("problems", JSON, nullable=False),
)

cases = Table(
    "cases",
    metadata,
    Column("pack_id", ForeignKey("packs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("operators", JSON, nullable=False),
    Column("opset", Integer),
    Column("dtypes", JSON, nullable=False),
    Column("expanded", Boolean, nullable=False),
    Column("disputed", Text),
    Column("supporting", JSON, nullable=False),
    Column("version", Integer),
    Column("dtype", Text),
    Column("attributes", Text),
    Column("origin", Text),
    Column("has_readings", Boolean, nullable=False, server_default=false()),
    # For a case's history. Options for PostgreSQL, here a hash that takes any length, stand only in the
    # migrations, since naming one would make every command import that dialect.
    Index("ix_cases_name", "name"),
    sqlite_with_rowid=False,
)

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("backend", Text, nullable=False),
    Column("suite", Text, nullable=False),
    Column("pack_id", ForeignKey("packs.id"), nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("environment", JSON, nullable=False),
    Column("selection", JSON, nullable=False),
    Column("options", JSON, nullable=False),
    Column("is_standard", Boolean, nullable=False),  # whole, and not of a pull request
    Column("is_timed", Boolean, nullable=False, default=False),
    Column("check_id", Integer, ForeignKey("checks.id", ondelete="CASCADE")),
    # Copied from the check, so that one index finds a branch's latest run. A hand-made run has none.
    Column("project", Text),
    Column("branch", Text),
    Column("pull_request", Integer),
    Column("build", JSON, nullable=False),  # the packages and wheels under test
    Column("probe", Text),  # for a run that the gate made: its purpose, and a digest of its question
    Column("total", Integer, nullable=False),
    Column("done", Integer, nullable=False),
    # The process that executes this run's shards itself, and until when it is known to live.
    Column("owner", Text),
    Column("owner_until", Double),
    Column("created_at", Moment, nullable=False),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Column("priority", Text, nullable=False, server_default="normal"),  # its check's
    Index("ix_runs_latest", "suite", "backend", "id"),  # the matrix's default columns
    Index("ix_runs_branch", "suite", "backend", "branch", "id"),  # those of a named branch
    Index("ix_runs_check", "check_id"),
    Index("ix_runs_state", "state"),  # the sweep for abandoned runs
    sqlite_autoincrement=True,  # ids are in people's links, so a deleted run's id is never reused
)

# When a branch first finished a whole run. It outlives that run, so pruning moves no column's project.
tested_branches = Table(
    "tested_branches",
    metadata,
    Column("branch", Text, primary_key=True),
    Column("project", Text, primary_key=True),
    Column("suite", Text, primary_key=True),
    Column("backend", Text, primary_key=True),
    Column("since", Moment, nullable=False),
    Index("ix_tested_branches_since", "since"),  # the newest, which pages offer
    sqlite_with_rowid=False,
)

shards = Table(
    "shards",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    Column("spans", JSON, nullable=False),  # [start, stop) pairs of positions in the pack
    Column("is_done", Boolean, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("lease_until", Double, nullable=False),
    Column("host", Text),
    # Names a worker's request for this shard. Until the sweep clears it, nobody else may claim the shard.
    Column("ticket", Text),
    Column("failures", Integer, nullable=False),  # how often its worker vanished
    Column("is_excused", Boolean, nullable=False),  # the service was down since its last heartbeat
    Index("ix_shards_claim", "run_id", "is_done"),
    sqlite_autoincrement=True,
)

# Messages and evidence repeat from run to run, so each is stored once, under a hash of itself.
texts = Table(
    "texts",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
)

# Always reached through run ids. A second index of every row would cost most of the speed of inserts.
results = Table(
    "results",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("message_id", BigInteger),
    Column("details_id", BigInteger),
    Column("load_ms", Double),
    Column("run_ms", Double),
    Column("max_error", Double),
    Column("outcome", SmallInteger, nullable=False),
    Column("flaky", Boolean, nullable=False),
    Column("error_share", Double),
    Column("error_steps", Double),
    # A search for flaky results, which are few. Each condition is spelled as that database is asked for it.
    Index("ix_results_flaky", "run_id", "position", "flaky", sqlite_where=text("flaky = 1")),
    sqlite_with_rowid=False,
)

# The files that a run's results name. Their packed contents are among the texts, and so shared between runs.
kept_files = Table(
    "kept_files",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("sha256", Text, primary_key=True),
    Column("text_id", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

summaries = Table(
    "summaries",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("total", JSON, nullable=False),
    Column("operators", JSON, nullable=False),
)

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

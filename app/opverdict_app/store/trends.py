"""Each backend's latest scores, from stored summaries."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, select, union_all

from opverdict_app.rules.checks import Check, CheckState
from opverdict_app.rules.matrix import Score
from opverdict_app.rules.records import RunState
from opverdict_app.rules.summary import Tally
from opverdict_app.store.checks import CHECKS, fetch_checks
from opverdict_app.store.tables.checks import checks
from opverdict_app.store.tables.results import runs, summaries


class Standing(NamedTuple):
    run: int
    finished_at: datetime
    pack_id: int
    commit: str | None
    score: Score


def standings(
    connection: Connection,
    suite: str,
    backends: Sequence[str],
    limit: int,
    project: str = "",
    branch: str = "",
) -> dict[str, list[Standing]]:
    """Of each backend's last finished whole runs, the oldest first."""
    if not backends:
        return {}
    wanted = [
        checks.c[name] == value for name, value in {"project": project, "branch": branch}.items() if value
    ]
    latest = (
        select(runs.c.id, runs.c.backend, runs.c.finished_at, runs.c.pack_id, checks.c.commit)
        .outerjoin_from(runs, checks)
        .where(runs.c.suite == suite, runs.c.is_standard, runs.c.state == RunState.FINISHED, *wanted)
        .order_by(runs.c.id.desc())
        .limit(limit)
    )
    # One short walk of ix_runs_latest for each backend, however long the history.
    chosen = union_all(
        *(select(latest.where(runs.c.backend == name).subquery()) for name in backends)
    ).subquery()
    query = select(chosen, summaries.c.total).join_from(chosen, summaries, summaries.c.run_id == chosen.c.id)
    found: dict[str, list[Standing]] = {name: [] for name in backends}
    for row in connection.execute(query.order_by(chosen.c.id)):
        counts = Tally.from_json(row.total).scored
        score = Score(counts, counts.total())
        found[row.backend].append(Standing(row.id, row.finished_at, row.pack_id, row.commit, score))
    return {name: each for name, each in found.items() if each}


def latest_conclusion(connection: Connection, project: str, branch: str) -> Check | None:
    query = CHECKS.where(
        checks.c.project == project, checks.c.branch == branch, checks.c.pull_request.is_(None)
    )
    query = query.where(checks.c.state == CheckState.FINISHED).order_by(checks.c.id.desc())
    return next(iter(fetch_checks(connection, query.limit(1))), None)

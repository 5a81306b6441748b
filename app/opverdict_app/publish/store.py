"""Each backend's latest scores, from stored summaries."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, select, union_all

from opverdict_app.checks.rules.check import OPEN, Conclusion
from opverdict_app.checks.rules.current import current_checks, is_partial
from opverdict_app.checks.store import CHECKS, ancestry_of, fetch_checks
from opverdict_app.checks.tables import checks
from opverdict_app.gate.store.history import left_open
from opverdict_app.gate.store.records import IS_ACCEPTED, IS_OF_A_COMMIT, IS_OPEN
from opverdict_app.gate.tables import regressions
from opverdict_app.runs.counts import Counted, listed_at
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.rules.scores import Score, Tally, cell_of
from opverdict_app.runs.tables import runs, summaries

_RECENT_CHECKS = 200


class RunScore(NamedTuple):
    run: int
    finished_at: datetime
    pack_id: int
    commit: str | None
    tally: Tally
    environment: dict[str, str]

    @property
    def score(self) -> Score:
        counts = self.tally.scored
        return Score(counts, counts.total())

    @property
    def cases(self) -> Counted:
        return listed_at(f"/runs/{self.run}#results", cell_of(self.tally, self.tally))


def score_history(
    connection: Connection, focus: Focus, suite: str, backends: Sequence[str], limit: int
) -> dict[str, list[RunScore]]:
    """Of each backend's last finished whole runs in focus, the oldest first."""
    if not backends:
        return {}
    latest = (
        select(runs.c.id, runs.c.backend, runs.c.finished_at, runs.c.pack_id, checks.c.commit)
        .add_columns(runs.c.environment)
        .outerjoin_from(runs, checks)
        .where(runs.c.suite == suite, runs.c.is_standard, runs.c.state == RunState.FINISHED)
        .order_by(runs.c.id.desc())
        .limit(limit)
    )
    # One short walk of an index for each backend, however long the history.
    chosen = union_all(
        *(
            select(latest.where(runs.c.backend == name, focus.follows(name, suite)).subquery())
            for name in backends
        )
    ).subquery()
    query = select(chosen, summaries.c.total).join_from(chosen, summaries, summaries.c.run_id == chosen.c.id)
    found: dict[str, list[RunScore]] = {name: [] for name in backends}
    for row in connection.execute(query.order_by(chosen.c.id)):
        tally = Tally.from_json(row.total)
        found[row.backend].append(
            RunScore(row.id, row.finished_at, row.pack_id, row.commit, tally, row.environment)
        )
    return {name: each for name, each in found.items() if each}


def branch_standing(connection: Connection, project: str, branch: str) -> str | None:
    """By the ended checks of its newest commit. Running an old one again changes nothing."""
    line: dict[str, object] = {"project": project, "branch": branch, "pull_request": None}
    unfixed = select(regressions.c.id).filter_by(**line).where(IS_OPEN, ~IS_ACCEPTED, IS_OF_A_COMMIT)
    if connection.scalar(unfixed.limit(1)):  # its suite may not be run at every commit
        return Conclusion.FAILURE
    has_ended = checks.c.state.not_in(OPEN)
    query = select(checks.c.commit, checks.c.is_tip).filter_by(**line).order_by(checks.c.id.desc())
    commits: list[str] = []
    for commit, is_tip in connection.execute(query.where(has_ended).limit(_RECENT_CHECKS)).all():
        commits.insert(0, commit)
        if is_tip:  # whatever was checked before may have been forced away
            break
    if len(set(commits)) > 1:
        commits = ancestry_of(connection, project).in_order(commits)
    if not commits:
        return None
    newest = CHECKS.filter_by(**line, commit=commits[-1]).where(has_ended)
    current = current_checks(fetch_checks(connection, newest))
    if current[0].conclusion is not Conclusion.SUCCESS:
        return current[0].conclusion
    if left_open(connection, current).suspended:
        return "suspended"
    return "partial" if is_partial(current) else Conclusion.SUCCESS

"""What the matrix needs beside summaries: each backend's last word, and what unfinished runs were to run."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from opverdict.core.result import Outcome
from opverdict_app.rules.records import Run
from opverdict_app.rules.summary import Summary, summarise
from opverdict_app.store.packs import cases_of
from opverdict_app.store.runs import get_runs
from opverdict_app.store.tables import runs, shards


def latest_runs(connection: Connection, suite: str) -> list[Run]:
    """Each backend's newest run of a suite, whatever its state."""
    newest = select(func.max(runs.c.id)).where(runs.c.suite == suite).group_by(runs.c.backend)
    return sorted(get_runs(connection, connection.scalars(newest).all()).values(), key=lambda r: r.backend)


def planned_positions(connection: Connection, wanted: Sequence[Run]) -> dict[int, list[int]]:
    """By run id, for the runs that lack results: the positions in the pack of all their cases."""
    lacking = [run.id for run in wanted if run.done < run.total]
    if not lacking:
        return {}
    positions: defaultdict[int, list[int]] = defaultdict(list)
    query = select(shards.c.run_id, shards.c.spans).where(shards.c.run_id.in_(lacking))
    for run_id, spans in connection.execute(query):
        positions[run_id] += (at for start, stop in spans for at in range(start, stop))
    return {run.id: positions[run.id] or _whole_pack(connection, run) for run in wanted if run.id in lacking}


def _whole_pack(connection: Connection, run: Run) -> list[int]:
    """For a run whose shards are gone. Which cases a narrowed one chose is then unknown."""
    return list(range(run.total)) if run.total == len(cases_of(connection, run.pack_digest)) else []


def plans_of(connection: Connection, wanted: Sequence[Run]) -> dict[int, Summary]:
    """Like `planned_positions`, counted by operator and kind of case."""
    planned = planned_positions(connection, wanted)
    plans = {}
    for run in wanted:
        if run.id in planned:
            infos = cases_of(connection, run.pack_digest)
            plans[run.id] = summarise((infos[at], Outcome.SKIPPED) for at in planned[run.id])
    return plans

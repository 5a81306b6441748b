"""What the matrix needs beside summaries: each backend's last word, and what unfinished runs were to run."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from opverdict.core.result import Outcome
from opverdict_app.rules.records import Run
from opverdict_app.rules.sharding import positions_in
from opverdict_app.rules.summary import Summary, summarise
from opverdict_app.store.packs import cases_of
from opverdict_app.store.runs import get_runs, newest_ids
from opverdict_app.store.tables.results import runs, shards


def latest_runs(connection: Connection, suite: str) -> list[Run]:
    """Each backend's newest run of a suite, whatever its state."""
    ids = list(filter(None, connection.scalars(newest_ids(suite, runs.c.probe.is_(None)))))
    return sorted(get_runs(connection, ids).values(), key=lambda run: run.backend)


def planned_positions(connection: Connection, wanted: Sequence[Run]) -> dict[int, list[int]]:
    """By run id, for the runs that lack results: the positions of their cases in the pack.

    A run that ends early loses its open shards. If it was narrowed, only the cases that ran are then known.
    """
    positions: dict[int, list[int]] = {}
    for run in wanted:
        if run.done < run.total:
            has_every_case = run.total == len(cases_of(connection, run.pack_digest))
            positions[run.id] = list(range(run.total)) if has_every_case else []
    if narrowed := [run_id for run_id, known in positions.items() if not known]:
        query = select(shards.c.run_id, shards.c.spans).where(shards.c.run_id.in_(narrowed))
        for run_id, spans in connection.execute(query):
            positions[run_id] += positions_in(spans)
    return positions


def plans_of(connection: Connection, wanted: Sequence[Run]) -> dict[int, Summary]:
    """Like `planned_positions`, counted by operator and kind of case."""
    planned = planned_positions(connection, wanted)
    plans = {}
    for run in wanted:
        if run.id in planned:
            infos = cases_of(connection, run.pack_digest)
            plan = plans[run.id] = summarise((infos[at], Outcome.SKIPPED) for at in planned[run.id])
            # Cases that are no longer known stay in the denominator, or a cancelled run could score 100%.
            plan.total.direct[Outcome.SKIPPED] += run.total - len(planned[run.id])
    return plans

"""The runs of signatures, whichever model they were made for."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import Connection, select

from opverdict_app.runs.rules.run import SIGNATURES, Run
from opverdict_app.runs.store import newest_ids, runs_among
from opverdict_app.runs.tables import cases, results, runs


def newest_signature_runs(connection: Connection) -> list[Run]:
    """Of each backend, and the newest that has told its environment."""
    either = newest_ids(SIGNATURES).union(newest_ids(SIGNATURES, runs.c.started_at.is_not(None))).subquery()
    return runs_among(connection, select(either.c.id))


def runs_with_cases(
    connection: Connection, backend: str, names: Collection[str]
) -> list[tuple[Run, dict[str, int | None]]]:
    """The newest first. Of each case that a run's pack has: its position, or None without a result."""
    query = (
        select(runs.c.id, cases.c.name, results.c.position)
        .join_from(runs, cases, cases.c.pack_id == runs.c.pack_id)
        .outerjoin(results, (results.c.run_id == runs.c.id) & (results.c.position == cases.c.position))
        .where(runs.c.suite == SIGNATURES, runs.c.backend == backend, cases.c.name.in_(names))
    )
    found: defaultdict[int, dict[str, int | None]] = defaultdict(dict)
    for run_id, name, position in connection.execute(query):
        found[run_id][name] = position
    known = runs_among(connection, select(runs.c.id).where(runs.c.id.in_(found))) if found else []
    return [(run, found[run.id]) for run in sorted(known, key=lambda run: -run.id)]

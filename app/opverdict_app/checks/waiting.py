"""Reads the queue, to say what checks wait for."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from opverdict_app.base.projects import own_projects
from opverdict_app.base.service import Service
from opverdict_app.checks.rules.check import Check
from opverdict_app.checks.rules.waits import ActiveRun, BackendLoad, Server, Wait, waits_of
from opverdict_app.fleet.store import FOR_WORKERS, live_workers
from opverdict_app.runs.tables import runs, shards


def waits_of_checks(
    service: Service, connection: Connection, checks: Sequence[Check]
) -> dict[int, list[Wait]]:
    """By id, of those that are open."""
    if not (checks := [check for check in checks if check.is_open]):
        return {}
    loads = {name: BackendLoad([], [], own_projects() is None) for check in checks for name in check.backends}
    held = select(shards.c.id).where(
        shards.c.run_id == runs.c.id, ~shards.c.is_done, shards.c.ticket.is_not(None)
    )
    query = select(*runs.c["backend", "build", "options", "id", "check_id", "project", "priority"])
    query = query.add_columns(runs.c.probe.is_not(None), held.exists(), runs.c.environment)
    for backend, build, options, *rest in connection.execute(
        query.where(FOR_WORKERS, runs.c.backend.in_(loads))
    ):
        loads[backend].runs.append(ActiveRun._make((*rest, not build and not options)))
    for each in (
        each for status, _ in live_workers(connection) for each in status.backends if each.name in loads
    ):
        loads[each.name].servers.append(Server(each.environment, each.preparing, each.fault is not None))
    has_broker = bool(service.settings.broker_url)
    return {check.id: waits_of(check, loads, has_broker=has_broker) for check in checks}

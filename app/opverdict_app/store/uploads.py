"""Records what was made elsewhere: pushed suites and submitted runs."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, update

from opverdict.fleet.uploads import SubmittedRun
from opverdict_app.rules.checks import Check
from opverdict_app.rules.records import RunState
from opverdict_app.store import lifecycle
from opverdict_app.store.database import insert_missing
from opverdict_app.store.results import insert_results
from opverdict_app.store.tables.fleet import pushed_suites
from opverdict_app.store.tables.results import runs


def name_pack(connection: Connection, name: str, pack_id: int) -> None:
    insert_missing(connection, pushed_suites, [{"name": name, "pack_id": pack_id}])
    connection.execute(update(pushed_suites).where(pushed_suites.c.name == name).values(pack_id=pack_id))


def insert_ended_run(connection: Connection, check: Check, run: SubmittedRun, pack_id: int) -> None:
    """It begins and ends in one transaction, so no worker ever sees a shard of it."""
    run_id = lifecycle.create_run(
        connection,
        run.backend,
        run.suite,
        pack_id,
        run.positions,
        selection={str(kind): values for kind, values in run.selection.items()},
        options=run.options,
        check=check,
        is_timed=any("timing" in (result.details or {}) for result in run.results),
    )
    lifecycle.start_run(connection, run_id, run.environment)
    if run.results:
        results = {at: result.to_result() for at, result in zip(run.positions, run.results, strict=True)}
        insert_results(connection, run_id, results)
    began = datetime.now(UTC) - timedelta(seconds=run.seconds)
    own = update(runs).where(runs.c.id == run_id)
    connection.execute(own.values(done=len(run.results), created_at=began, started_at=began))
    lifecycle.end_run(connection, run_id, RunState(run.state), run.reason)

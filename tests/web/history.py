"""Stores made-up runs, in any state."""

import hashlib
from datetime import UTC, datetime

from sqlalchemy import insert, update

from opverdict.core.result import Outcome, Result
from opverdict_app.rules.records import RunState
from opverdict_app.store.packs import register_pack
from opverdict_app.store.results import insert_results, store_summary
from opverdict_app.store.runs import get_run
from opverdict_app.store.tables import runs, shards
from support.records import case

CASES = [
    case("abs"),
    case("abs_int", dtypes=("int32",)),
    case("add", ["Add"]),
    case("gelu", ["Gelu"]),
    case("gelu_expanded", ["Gelu"], expanded=True),
    case("random", ["RandomNormal"], disputed="random by nature"),
]


class History:
    """A case passes unless a keyword of its name gives an outcome or a Result."""

    def __init__(self, database):
        self.database = database
        self.cases = CASES
        self._waiting = {}

    def start(self, backend, suite="onnx", only=None):
        positions = [at for at, info in enumerate(self.cases) if not only or info.name in only]
        digest = hashlib.sha256(repr(self.cases).encode()).hexdigest()
        now = datetime.now(UTC)
        row = {"backend": backend, "suite": suite, "state": "running", "environment": {"runtime": backend}}
        row |= {"selection": {"names": only} if only else {}, "options": {}, "is_whole": not only}
        row |= {"total": len(positions), "done": 0, "created_at": now, "started_at": now}
        with self.database.write() as connection:
            row["pack_id"] = register_pack(connection, digest, {}, self.cases)
            run_id = connection.scalar(insert(runs).returning(runs.c.id), row)
            shard = {"run_id": run_id, "is_done": False, "attempt": 0, "lease_until": 0}
            connection.execute(insert(shards), {**shard, "spans": [[at, at + 1] for at in positions]})
        self._waiting[run_id] = positions
        return run_id

    def record(self, run_id, count=None, **outcomes):
        """The next `count` results, or all the rest, which finishes the run."""
        waiting = self._waiting[run_id]
        given = {at: outcomes.get(self.cases[at].name, "pass") for at in waiting[:count]}
        results = {at: r if isinstance(r, Result) else Result(Outcome(r)) for at, r in given.items()}
        del waiting[:count]
        with self.database.write() as connection:
            insert_results(connection, run_id, results)
            connection.execute(
                update(runs).where(runs.c.id == run_id).values(done=runs.c.done + len(results))
            )
        if not waiting:
            self.end(run_id, RunState.FINISHED)

    def end(self, run_id, state, reason=None):
        ending = {"state": state, "reason": reason, "finished_at": datetime.now(UTC)}
        with self.database.write() as connection:
            connection.execute(update(runs).where(runs.c.id == run_id).values(ending))
            store_summary(connection, get_run(connection, run_id))

    def finished(self, backend, suite="onnx", only=None, **outcomes):
        run_id = self.start(backend, suite, only)
        self.record(run_id, **outcomes)
        return run_id

    def broken(self, backend, reason, suite="onnx"):
        run_id = self.start(backend, suite)
        self.end(run_id, RunState.BROKEN, reason)
        return run_id

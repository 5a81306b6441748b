"""Stores made-up runs, in any state."""

import hashlib
from itertools import islice

from sqlalchemy import update

from opverdict.core.result import Outcome, Result
from opverdict_app.runs.lifecycle import claim_shard, complete_shard, create_run, end_run, start_run
from opverdict_app.runs.packs import register_pack
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.tables import runs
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
        self.environment = {}

    def start(self, backend, suite="onnx", only=None, for_workers=False):
        """The run is the test's own, since a real service's worker takes any other."""
        positions = [at for at, info in enumerate(self.cases) if not only or info.name in only]
        digest = hashlib.sha256(repr(self.cases).encode()).hexdigest()
        selection = only and {"names": only}
        with self.database.write() as connection:
            pack_id = register_pack(connection, digest, {}, self.cases)
            # So many slots that each case is a shard.
            run_id = create_run(
                connection,
                backend,
                suite,
                pack_id,
                positions,
                selection=selection,
                slots=len(positions),
                owner=None if for_workers else "test",
            )
            # Or the service would cancel it, as its owner is silent.
            lease = update(runs).filter_by(id=run_id).values(owner_until=runs.c.owner_until + 24 * 3600)
            connection.execute(lease)
            start_run(connection, run_id, {"runtime": backend, **self.environment})
        return run_id

    def record(self, run_id, count=None, **outcomes):
        """The next `count` results, or all the rest, which finishes the run."""
        with self.database.write() as connection:
            for claim in islice(iter(lambda: claim_shard(connection, run_id, "host"), None), count):
                [at] = claim.positions
                given = outcomes.get(self.cases[at].name, "pass")
                complete_shard(
                    connection, claim, {at: given if isinstance(given, Result) else Result(Outcome(given))}
                )

    def end(self, run_id, state, reason=None):
        with self.database.write() as connection:
            end_run(connection, run_id, state, reason)

    def finished(self, backend, suite="onnx", only=None, **outcomes):
        run_id = self.start(backend, suite, only)
        self.record(run_id, **outcomes)
        return run_id

    def broken(self, backend, reason, suite="onnx"):
        run_id = self.start(backend, suite)
        self.end(run_id, RunState.BROKEN, reason)
        return run_id

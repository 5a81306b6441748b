"""Moves runs through the store as a worker would, each step in a transaction of its own."""

import hashlib

from sqlalchemy import update

from opverdict.core.result import Outcome, Result
from opverdict_app.runs import lifecycle
from opverdict_app.runs.packs import register_pack
from opverdict_app.runs.store import get_run
from opverdict_app.runs.tables import shards
from support.records import case


class Ledger:
    def __init__(self, database):
        self.database = database

    def read(self, query, *args, **options):
        with self.database.read() as connection:
            return query(connection, *args, **options)

    def write(self, change, *args, **options):
        with self.database.write() as connection:
            return change(connection, *args, **options)

    def create(self, backend="cpu", suite="onnx", cases=None, **options):
        cases = cases or [case("test_abs"), case("test_add", ["Add"])]
        digest = hashlib.sha256(ascii(cases).encode()).hexdigest()
        pack_id = self.write(register_pack, digest, {}, cases)
        return self.write(lifecycle.create_run, backend, suite, pack_id, range(len(cases)), **options)

    def run(self, run_id):
        return self.read(get_run, run_id)

    def claim(self, run_id):
        return self.write(lifecycle.claim_shard, run_id, "host")

    def complete(self, claim, outcome="pass"):
        results = dict.fromkeys(claim.positions, Result(Outcome(outcome)))
        return self.write(lifecycle.complete_shard, claim, results)

    def finish(self, run_id, results=None):
        """`results` are by position; without them, every case passes."""
        self.write(lifecycle.start_run, run_id, {})
        while claim := self.claim(run_id):
            found = {at: results[at] if results else Result(Outcome.PASS) for at in claim.positions}
            assert self.write(lifecycle.complete_shard, claim, found)
        return run_id

    def let_leases_expire(self):
        self.write(lambda connection: connection.execute(update(shards).values(lease_until=0)))

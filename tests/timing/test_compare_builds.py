"""Timed runs and comparisons of two builds, as the service's own workers take them."""

import json
from contextlib import closing

import pytest

from opverdict_app.base.database import Database
from opverdict_app.base.settings import sqlite_url
from opverdict_app.runs import lifecycle
from opverdict_app.runs.results import results_of
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.store import get_run
from opverdict_app.timing.store import timings_of
from support.faults import faulty_section, only, wait_until
from support.wheels import publish, toy_wheel

pytestmark = pytest.mark.slow

TOY = """
[backends.toy]
adapter = "onnx-backend"
module = "toy_runtime"
packages = ["toy-runtime==1.0"]
allow_builds = true
env.FAULTY_NOTES = {notes}
"""


@pytest.fixture(scope="module")
def work(new_cli):
    """Queues a run of two cases, as the gate does, and returns it with its results once it has ended."""
    with new_cli() as cli:
        cli.configure(faulty_section({}, cli.folder) + TOY.format(notes=json.dumps(str(cli.folder))))
        cli("run", "onnx", "-e", "faulty", *only("abs", "floor"))
        cli.listen(env=publish(cli.folder / "index", toy_wheel(cli.folder, "1.0")))
        with closing(Database(sqlite_url(cli.home))) as database:

            def read(query, *arguments, **options):
                with database.read() as connection:
                    return query(connection, *arguments, **options)

            def work(backend, **options):
                pack_id, positions = read(get_run, 1).pack_id, sorted(read(results_of, 1))
                with database.write() as connection:
                    run_id = lifecycle.create_run(connection, backend, "onnx", pack_id, positions, **options)
                wait_until(lambda: not read(get_run, run_id).is_active, 120, pause=0.1)
                results = read(results_of, run_id, with_details=True)
                return read(get_run, run_id), results, read(timings_of, [run_id])[run_id]

            yield work
        assert "Traceback" not in cli.logs()


def test_a_worker_times_a_timed_run(work):
    run, results, timings = work("faulty", is_timed=True)
    assert (run.is_whole, len(timings), timings.keys()) == (True, 2, results.keys())


def test_each_pass_of_a_comparison_has_a_ratio(work):
    run, results, _ = work("toy", options={"against": {"packages": ["toy-runtime==1.0"]}})
    assert (run.state, len(results)) == (RunState.FINISHED, 2), run.reason
    for result in results.values():
        ratio = result.evidence.to_json()["ratio"]
        assert 0 < ratio["low"] <= ratio["ratio"] <= ratio["high"]


@pytest.mark.parametrize(
    ("backend", "package", "reason"),
    [
        ("toy", "toy-runtime==9", "the build to compare with does not work"),
        ("toy", "toy-runtime @ file:///toy.whl", "may have only a name"),
        ("faulty", "toy-runtime==1.0", "does not test builds"),
    ],
)
def test_a_base_that_cannot_be_had_breaks_the_comparison(work, backend, package, reason):
    run, results, _ = work(backend, options={"against": {"packages": [package]}})
    assert (run.state, results) == (RunState.BROKEN, {})
    assert reason in run.reason

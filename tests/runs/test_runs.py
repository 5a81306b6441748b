from opverdict_app.runs.focus import Focus
from opverdict_app.runs.lifecycle import end_run, start_run
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.store import (
    choices_of,
    count_runs,
    default_columns,
    get_runs,
    list_runs,
    previous_run,
)


def columns(ledger):
    return [(run.backend, run.id) for run in ledger.read(default_columns, Focus(), "onnx")]


def add_runs_that_are_no_baseline(ledger):
    ledger.finish(ledger.create(selection={"cases": ["test_abs"]}))
    ledger.finish(ledger.create(options={"timeout": 1}))
    ledger.finish(ledger.create(suite="onnx-models"))
    for state in (RunState.BROKEN, RunState.CANCELLED):
        ledger.write(end_run, ledger.create(), state, "because")


def test_the_default_columns_are_each_backends_latest_finished_whole_run(ledger):
    reference, _, cpu = (ledger.finish(ledger.create(backend)) for backend in ("reference", "cpu", "cpu"))
    add_runs_that_are_no_baseline(ledger)
    ledger.write(end_run, ledger.create("cuda"), RunState.BROKEN, "no GPU")
    assert columns(ledger) == [("cpu", cpu), ("reference", reference)]


def test_a_run_under_way_is_a_column_only_until_its_backend_has_a_finished_one(ledger):
    first, second = ledger.create(), ledger.create()
    ledger.write(start_run, first, {})
    assert columns(ledger) == [("cpu", first)]
    ledger.finish(first)
    ledger.write(start_run, second, {})
    assert columns(ledger) == [("cpu", first)]
    ledger.finish(second)
    assert columns(ledger) == [("cpu", second)]


def test_the_previous_run_is_the_last_finished_whole_one_of_the_same_backend_and_suite(ledger):
    oldest, previous = ledger.finish(ledger.create()), ledger.finish(ledger.create())
    add_runs_that_are_no_baseline(ledger)
    ledger.finish(ledger.create("reference"))
    latest = ledger.finish(ledger.create())
    assert ledger.read(previous_run, Focus(), ledger.run(latest)).id == previous
    assert ledger.read(previous_run, Focus(), ledger.run(oldest)) is None


def test_runs_are_listed_newest_first_by_filter_and_page(ledger):
    for backend, suite in [("cpu", "onnx"), ("cpu", "mine"), ("reference", "onnx"), ("cpu", "onnx")]:
        ledger.create(backend, suite)
    assert [run.id for run in ledger.read(list_runs, limit=2, offset=1)] == [3, 2]
    assert [run.id for run in ledger.read(list_runs, backend="cpu", suite="onnx")] == [4, 1]
    assert ledger.read(count_runs, backend="cpu") == 3
    assert ledger.read(choices_of, Focus()).suites == ["onnx", "mine"]


def test_an_id_that_no_column_could_hold_is_merely_absent(ledger):
    run_id = ledger.create()
    assert list(ledger.read(get_runs, [run_id, -1, 0, 2, 2**31, 10**30])) == [run_id]

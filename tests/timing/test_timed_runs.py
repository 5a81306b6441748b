"""`opverdict run --time`. Speed is never asserted: calls and processes are counted."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from opverdict.core.evidence import Evidence
from opverdict.core.result import Outcome, Result
from opverdict.runner.timing import ROUNDS, Sample, summarise
from opverdict_app.runs.results import timing_of
from support.faults import faulty_section, only

pytestmark = pytest.mark.slow

FAULTS = {
    "test_abs": None,
    "test_add": "add_fifty",
    "test_ceil": "fail_in_third_process",
    "test_exp": "spike_memory",
    "test_floor": None,
}


@pytest.fixture(scope="module")
def timed(new_cli):
    with new_cli() as cli:
        cli.configure(faulty_section(FAULTS, cli.folder))
        arguments = ("onnx", "-e", "faulty", "-j", 1, "--time", *only(*FAULTS))
        process, report = cli.run_json(*arguments, env={"OMP_NUM_THREADS": 2})
        [run] = report["runs"]
        yield cli, process, run, {result["case"]: result for result in run["results"]}


def calls_by_process(cli, case):
    calls = (line.split() for line in (cli.folder / "calls").read_text().splitlines())
    return Counter(pid for pid, graph in calls if graph == case)


def test_a_pass_is_judged_once_then_sampled_in_fresh_processes_that_cases_share(timed):
    cli, _, run, results = timed
    verdict, *rounds = calls_by_process(cli, "test_floor").values()
    assert (verdict, len(rounds)) == (1, ROUNDS)
    assert min(rounds) >= 3  # checked, warmed up, sampled
    assert calls_by_process(cli, "test_exp").keys() == calls_by_process(cli, "test_floor").keys()
    timing = results["test_floor"]["details"]["timing"]
    assert 0 < timing["low_ms"] <= timing["steady_ms"] <= timing["high_ms"]
    assert (timing["processes"], run["is_timed"], run["options"]) == (ROUNDS, True, {})


def test_only_cases_that_always_passed_have_a_time(timed):
    cli, process, _, results = timed
    assert set(calls_by_process(cli, "test_add").values()) == {1}  # a failure is tried afresh, and not timed
    late = results["test_ceil"]
    assert (late["outcome"], late["flaky"], process.returncode) == ("error", True, 1)
    assert "round 2 of timing" in late["message"]
    with_time = {name for name, result in results.items() if "timing" in (result["details"] or {})}
    assert with_time == {"test_abs", "test_exp", "test_floor"}
    with closing(sqlite3.connect(cli.home / "opverdict.sqlite3")) as database:
        assert database.execute("select count(*) from timings").fetchone() == (3,)


def test_peak_memory_belongs_to_the_case_and_not_to_the_next(timed):
    peaks = [timed[3][name]["details"]["timing"]["peak_mb"] for name in ("test_exp", "test_floor")]
    assert 390 < peaks[0] < 450
    assert peaks[1] < 20


def test_the_summary_shows_times_and_the_environment_shows_threads(timed):
    _, process, run, _ = timed
    assert "steady ms" in process.stdout
    assert "test_floor" in process.stdout
    assert run["environment"]["OMP_NUM_THREADS"] == "2"


def test_onnxruntime_is_timed_whether_or_not_its_tensors_can_be_bound(cli):
    cases = ("abs", "nonzero_example", "cast_FLOAT_to_BFLOAT16", "string_concat", "sequence_insert_at_back")
    process, report = cli.run_json("onnx", "-j", 1, "--time", *only(*cases))
    results = report["runs"][0]["results"]
    assert [result["details"]["timing"]["processes"] for result in results] == [ROUNDS] * 5, json.dumps(
        results
    )
    assert process.returncode == 0


def test_two_disturbed_processes_move_neither_the_time_nor_much_of_its_spread():
    timing = summarise([Sample(ms, 9, 4, None) for ms in (2.0, 7.0, 1.9, 2.1, 30.0)])
    assert timing == (2.1, 1.9, 30.0, pytest.approx(0.141, abs=0.001), 9, 4, 5, None)


@pytest.mark.parametrize("odd", [{"steady_ms": 0}, {"steady_ms": 1e-320}, {"peak_mb": ""}, {"low_ms": None}])
def test_a_submitted_timing_that_makes_no_sense_is_dropped(odd):
    sound = summarise([Sample(2.0, 9, 4, None)])
    assert timing_of(Result(Outcome.PASS, evidence=Evidence.from_json({"timing": sound._asdict()}))) == sound
    assert (
        timing_of(Result(Outcome.PASS, evidence=Evidence.from_json({"timing": sound._asdict() | odd})))
        is None
    )


def test_a_submitted_run_carries_its_timings(cli, new_cli):
    with new_cli() as service:
        token = service("token", "create", "ci", "--scope", "trigger").stdout.strip()
        remote = {"OPVERDICT_URL": service.listen(), "OPVERDICT_TOKEN": token}
        subject = ("--submit", "--project", "runtime", "--commit", "a" * 40)
        process, report = cli.run_json("onnx", "-n", "abs", "--time", *subject, env=remote)
        assert process.returncode == 0, process.stderr
        with closing(sqlite3.connect(service.home / "opverdict.sqlite3")) as database:
            stored = database.execute("select is_timed, steady_ms from runs, timings").fetchall()
    assert stored == [(1, report["runs"][0]["results"][0]["details"]["timing"]["steady_ms"])]

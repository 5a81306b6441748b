"""`opverdict bench`, on calls of a microsecond and sleeps of thousands."""

import json
import re
from pathlib import Path

import pytest

from opverdict.core.ratios import FEWEST_FOR_A_CHANGE

pytestmark = pytest.mark.slow

CASES = """
import numpy as np
from opverdict.cases import node_case

x = np.array([-1.5, 0, 2.5], np.float32)
for name, kernel in dict(Abs=np.abs, Neg=np.negative, Floor=np.floor, Ceil=np.ceil, Sign=np.sign).items():
    node_case(name.lower(), name, [x], [kernel(x)])
"""
ODD_CASES = """
import numpy as np
from opverdict.cases import node_case

x = np.array([1.5], np.float32)
node_case("disputed", "Abs", [x], [x], disputed="the spec is silent")
node_case("mistaken", "Neg", [x], [x])
"""


def backend(cli, name, **faults):
    options = {"notes": str(cli.cwd / f"{name}.notes"), **faults}
    settings = {"adapter": str(Path(__file__).with_name("scripted_adapter.py"))}
    settings |= {f"options.{key}": value for key, value in options.items()}
    return f"[backends.{name}]\n" + "".join(f"{key} = {json.dumps(text)}\n" for key, text in settings.items())


def bench(cli, *args, cases=CASES):
    (cli.cwd / "cases.py").write_text(cases)
    process = cli("bench", "cases.py", *args, "--json", "-")
    assert "Traceback" not in process.stderr
    return process, json.loads(process.stdout or "null")


def by_case(entries):
    return {entry["case"]: entry for entry in entries}


@pytest.fixture(scope="module")
def compared(new_cli):
    with new_cli() as cli:
        head = {"Abs": "sleep", "Ceil": "wrong in the third process", "Sign": "die when timed"}
        cli.configure(backend(cli, "old", Neg="sleep") + backend(cli, "new", **head))
        yield cli, *bench(cli, "-e", "old", "-e", "new")


def test_a_slowdown_is_named_and_fails_the_command(compared):
    _, process, report = compared
    [slower] = report["slower"]
    assert process.returncode == 1
    assert (slower["case"], slower["operators"]) == ("abs", ["Abs"])
    assert 1 < slower["low"] < slower["ratio"] < slower["high"]
    assert "Slower: Abs (1)" in process.stderr
    assert re.search(r"^  abs .* [\d,.]*\d×  +[\d,.]*\d× to [\d,.]*\d× ", process.stderr, re.MULTILINE)
    assert (report["base"]["backend"], report["head"]["environment"]["scripted"]) == ("old", "1.0")


def test_the_other_cases_keep_their_own_verdicts(compared):
    *_, report = compared
    assert (list(by_case(report["faster"])), list(by_case(report["same"]))) == (["neg"], ["floor"])


def test_a_time_counts_only_if_the_case_passed_in_every_round(compared):
    _, process, report = compared
    outcomes = {e["case"]: (e["base"]["outcome"], e["head"]["outcome"]) for e in report["not_timed"]}
    assert outcomes == {"ceil": ("pass", "wrong"), "sign": ("pass", "crash")}
    assert "sign: crash on the head. while being timed" in process.stderr


def test_each_round_has_a_fresh_process_and_only_the_undecided_cases(compared):
    cli, _, report = compared
    loads = [line.split() for line in (cli.cwd / "old.notes").read_text().splitlines()]
    processes = {name: {pid for operator, pid in loads if operator == name} for name in ("Abs", "Sign")}
    assert len(processes["Abs"]) == report["slower"][0]["rounds"] >= FEWEST_FOR_A_CHANGE
    assert len(processes["Sign"]) == 1


def test_neither_a_disputed_case_nor_an_old_failure_is_held_against_the_head(cli):
    cli.configure(backend(cli, "old") + backend(cli, "new", Abs="sleep"))
    process, report = bench(cli, "-e", "old", "-e", "new", cases=ODD_CASES)
    assert [entry["disputed"] for entry in report["slower"]] == ["the spec is silent"]
    assert process.returncode == 0
    assert "disputed (disputed, not counted)" in process.stderr
    assert "mistaken: wrong on the base, wrong on the head." in process.stderr


def test_a_refusal_that_a_dispute_allows_is_not_timed_and_is_no_failure(cli):
    cli.configure(backend(cli, "old") + backend(cli, "new", Abs="raise"))
    process, report = bench(cli, "-e", "old", "-e", "new", "-n", "disputed", cases=ODD_CASES)
    assert (report["stopped_passing"], report["not_timed"][0]["head"]["outcome"]) == ([], "acceptable")
    assert "disputed: acceptable on the head. refused, as the spec allows" in process.stderr

    process, report = cli.run_json("cases.py", "-e", "new", "-n", "disputed", "--time")
    assert (process.returncode, report["runs"][0]["results"][0]["outcome"]) == (0, "acceptable")


@pytest.mark.parametrize("names", [["abs"], ["abs", "neg"]])
def test_a_case_that_stops_passing_is_named_and_fails_the_command(cli, names):
    cli.configure(backend(cli, "old", Neg="sleep") + backend(cli, "new", Abs="wrong"))
    process, report = bench(cli, "-e", "old", "-e", "new", "-k", "|".join(names))
    assert (process.returncode, report["slower"], report["problems"]) == (1, [], [])
    assert list(by_case(report["stopped_passing"])) == list(by_case(report["not_timed"])) == ["abs"]
    assert "Stopped passing\n  abs: wrong on the head." in process.stderr


def test_a_real_backend_may_meet_itself_on_a_selection(cli):
    process, report = bench(cli, "-e", "cpu", "-e", "cpu", "--op", "abs")
    assert process.returncode == 0
    assert list(by_case(report["same"] + report["inconclusive"])) == ["abs"]


def test_a_hang_is_ended_and_a_comparison_of_nothing_is_not_done(cli):
    cli.configure(backend(cli, "old", Abs="hang when timed") + backend(cli, "new"))
    process, report = bench(cli, "-e", "old", "-e", "new", "-n", "abs", "--timeout", 1)
    assert process.returncode == 2
    assert "no case passed on both" in report["problems"][0]
    assert "abs: timeout on the base" in process.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-e", "cpu"], "name two backends"),
        (["-e", "absent", "-e", "cpu"], "absent is broken"),
    ],
)
def test_what_cannot_be_compared_is_refused(cli, args, message):
    cli.configure('[backends.absent]\nadapter = "no_such_module:Adapter"')
    process, _ = bench(cli, *args)
    assert process.returncode == 2
    assert message in process.stderr

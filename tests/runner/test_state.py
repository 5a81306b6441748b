"""Faults that the outputs of one call cannot show."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from opverdict.backends.catalog import BUILT_IN
from opverdict.executor.adapter import Session
from opverdict.fleet.backend_state import BackendState
from opverdict.fleet.protocol import Offer
from opverdict.fleet.requests import Build
from opverdict.process.child import never
from support.faults import faulty_section, faulty_variables, only, processes_of, run_faulty

TWO_CALLS = """
import numpy as np
from onnx.parser import parse_model
from opverdict.cases import model_case

model = parse_model('<ir_version: 8, opset_import: ["": 14]> g (float[2] x) => (float[2] y) { y = Abs(x) }')
x = np.array([-1, np.nan], np.float32)
model_case("twice", model, [x], [abs(x)], more_data=[([2 * x], [abs(2 * x)])])
"""


def results_of(cli, *args):
    process, report = cli.run_json(*args)
    assert report["runs"][0]["state"] == "finished", process.stdout
    return {each["case"]: each for each in report["runs"][0]["results"]}


def script_of(cli, case, variables=None):
    """How the reproducer of a case of the first run ends."""
    assert cli("reproduce", "1", case).returncode == 0
    [archive] = cli.cwd.glob("*.zip")
    zipfile.ZipFile(archive).extractall(cli.folder / "unpacked")
    [script] = cli.folder.glob("unpacked/*/reproduce.py")
    environment = {**os.environ, **(variables or {})}
    return subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)


def test_overwriting_an_input_is_wrong_and_returning_it_is_not(cli):
    faults = {
        "test_abs": "overwrite_input",
        "test_identity": None,
        "test_sequence_insert_at_back": "overwrite_input",
    }
    process, results = run_faulty(cli, faults)

    assert process.returncode == 1
    assert [(each["outcome"], each["message"], each["max_error"]) for each in results.values()] == [
        ("wrong", "the runtime overwrote its input 'x'", None),
        ("pass", "", 0),
        ("wrong", "the runtime overwrote its input 'sequence'", None),
    ]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("overwrite_input", "the runtime overwrote its input 'x'"),
        ("repeat_last_output", "output 'y': 1 of 2 values differ"),
    ],
)
@pytest.mark.slow
def test_a_fault_of_every_model_is_wrong_rather_than_broken_and_its_script_shows_it(cli, fault, words):
    (cli.cwd / "cases.py").write_text(TWO_CALLS)
    cli.configure(faulty_section({"*": fault}, cli.folder))

    result = results_of(cli, "cases.py", "-e", "faulty")["twice"]
    ended = script_of(cli, "twice", faulty_variables({"*": fault}, cli.folder))

    assert (result["outcome"], result["flaky"], ended.returncode) == ("wrong", False, 1)
    assert words in result["message"]
    assert words in ended.stderr
    assert script_of(cli, "twice", faulty_variables({}, cli.folder)).returncode == 0


def test_a_runtime_may_reuse_the_buffers_of_its_outputs(cli):
    (cli.cwd / "cases.py").write_text(TWO_CALLS)
    cli.configure(faulty_section({"*": "reuse_buffers"}, cli.folder))

    assert results_of(cli, "cases.py", "-e", "faulty")["twice"]["outcome"] == "pass"


@pytest.mark.parametrize(("second", "is_stale"), [("[x]", False), ("[2 * x]", True)])
def test_a_repeated_answer_is_stale_only_if_the_inputs_changed(cli, second, is_stale):
    (cli.cwd / "cases.py").write_text(TWO_CALLS.replace("[2 * x]", second))
    cli.configure(faulty_section({"*": "repeat_last_output"}, cli.folder))

    result = results_of(cli, "cases.py", "-e", "faulty")["twice"]

    assert (result["outcome"], "repeated its answer" in result["message"]) == ("wrong", is_stale)


def test_to_decline_a_later_data_set_does_not_undo_a_wrong_answer(cli):
    (cli.cwd / "cases.py").write_text(TWO_CALLS)
    cli.configure(faulty_section({"g": "err_then_decline"}, cli.folder))

    result = results_of(cli, "cases.py", "-e", "faulty")["twice"]

    assert (result["outcome"], result["max_error"]) == ("wrong", 50)


@pytest.mark.slow
def test_the_generated_suite_sees_a_session_repeat_its_last_output(cli):
    cli.configure(faulty_section({"*": "repeat_last_output"}, cli.folder))

    results = results_of(cli, "generated", "-e", "faulty", "-k", "^Floor/13/float32/")

    [wrong] = [each for each in results.values() if each["outcome"] == "wrong"]
    assert wrong["case"] == "Floor/13/float32/other_values"
    assert wrong["message"].startswith("data set 1: the runtime repeated its answer to the call before")


def outcomes(results):
    return [each["outcome"] for each in results.values()]


@pytest.mark.slow
def test_the_case_that_spoils_a_later_answer_is_charged_though_its_shard_is_recorded(cli):
    faults = {"test_abs": None, "test_ceil": "set_trap", "test_cos": None, "test_exp": "wrong_after_trap"}
    process, results = run_faulty(cli, faults)

    assert (process.returncode, outcomes(results)) == (1, ["pass", "wrong", "pass", "pass"])
    assert results["test_ceil"]["message"].startswith("it harms later sessions: test_exp works in a fresh")
    assert results["test_ceil"]["details"]["harmed"] == "test_exp"
    assert results["test_exp"]["message"] == "in a process that had run test_ceil, the outcome was wrong"


@pytest.mark.slow
def test_damage_that_only_the_canary_meets_is_wrong(cli):
    _, results = run_faulty(cli, {"test_abs": "garble_later_answers", "test_ceil": None})

    assert outcomes(results) == ["wrong", "pass"]
    assert "a trivial model works in a fresh process, but not after" in results["test_abs"]["message"]


@pytest.mark.parametrize(
    ("fault", "is_flaky", "ending"),
    [
        ("wrong_after_any", False, "it fails in one that has run test_ceil, among others"),
        ("wrong_once", True, "a fresh process gave pass"),
    ],
)
@pytest.mark.slow
def test_no_innocent_case_is_charged(cli, fault, is_flaky, ending):
    _, results = run_faulty(cli, {"test_abs": None, "test_ceil": None, "test_exp": fault})

    assert (outcomes(results), results["test_exp"]["flaky"]) == (["pass", "pass", "wrong"], is_flaky)
    assert results["test_exp"]["message"].endswith(ending)


STATEFUL_ADAPTER = """
import os
import numpy as np
from opverdict.executor.adapter import Adapter, Session

class Once(Session):
    def __init__(self, operator, is_spoilt):
        self.operator, self.is_spoilt = operator, is_spoilt

    def run(self, inputs):
        return [getattr(np, self.operator.lower())(*inputs.values()) + np.float32(self.is_spoilt)]

class Stateful(Adapter):
    can_fork = True
    seen = set()

    def describe(self):
        with open("starts", "a") as starts:
            starts.write(".")
        return {}

    def load(self, model):
        operator = model.proto().graph.node[0].op_type
        self.seen.add(operator)
        return Once(operator, operator == "Cos" or (operator == "Exp" and "Ceil" in self.seen))

ADAPTER = Stateful
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only there is an executor forked")
def test_a_forked_copy_stands_for_a_fresh_process(cli):
    (cli.cwd / "stateful.py").write_text(STATEFUL_ADAPTER)
    cli.configure('[backends.own]\nadapter = "stateful.py"')

    alone = results_of(cli, "onnx", "-e", "own", "-j", 1, *only("test_abs", "test_cos", "test_exp"))
    starts = (cli.cwd / "starts").read_text()
    harmed = results_of(cli, "onnx", "-e", "own", "-j", 1, *only("test_ceil", "test_cos", "test_exp"))

    assert (outcomes(alone), starts) == (["pass", "wrong", "pass"], ".")
    assert outcomes(harmed) == ["wrong", "wrong", "pass"]
    assert not processes_of(cli)


RACY_ADAPTER = """
from opverdict.executor.adapter import Adapter, Session

class Racy(Session):
    def __init__(self, threads):
        self.threads, self.calls = threads or 1, 0

    def run(self, inputs):
        self.calls += 1
        return [sum(inputs.values()) + (self.threads if self.threads > 1 and self.calls == 3 else 0)]

class Own(Adapter):
    def describe(self):
        return {}

    def load(self, model):
        return Racy(model.threads)

ADAPTER = Own
"""


@pytest.mark.parametrize(("flags", "threads"), [((), None), (("--threads", 1), None), (("--threads", 3), 3)])
def test_a_run_on_several_threads_repeats_its_calls_and_records_the_number(cli, flags, threads):
    (cli.cwd / "racy.py").write_text(RACY_ADAPTER)
    cli.configure('[backends.own]\nadapter = "racy.py"')

    [run] = cli.run_json("onnx", "-e", "own", "-n", "test_add", *flags)[1]["runs"]

    [result] = run["results"]
    assert run["options"] == ({"threads": flags[1]} if flags else {})
    assert run["environment"].get("threads") == (threads and str(threads))
    assert (result["outcome"], result["flaky"]) == (("wrong", True) if threads else ("pass", False))
    assert result["max_error"] == pytest.approx(threads or 0, abs=1e-5)


@pytest.mark.parametrize(
    ("flags", "error"), [((), 4), (("--threads", 2), 4), (("--threads", 6), 6), (("--threads", 1), 0)]
)
@pytest.mark.slow
def test_a_case_meant_for_threads_gets_at_least_four_unless_one_is_asked_for(cli, flags, error):
    (cli.cwd / "racy.py").write_text(RACY_ADAPTER)
    cli.configure('[backends.own]\nadapter = "racy.py"')

    [result] = results_of(cli, "generated", "-e", "own", "-n", "Add/14/float32/large_row", *flags).values()

    assert (result["outcome"], result["max_error"]) == ("wrong" if error else "pass", error)


def test_a_worker_takes_the_threads_of_a_run():
    offer = Offer(run_id=1, pack="0" * 64, build=Build(), options={"threads": 6}, environment={})

    backend = BackendState(BUILT_IN["cpu"]).backend_for(offer, Path, never)

    assert (backend.threads_for(None), backend.threads_for(8)) == (6, 8)


@pytest.mark.slow
def test_the_generated_suite_shows_the_race_in_onnxruntimes_scatter(cli):
    case = "ScatterND/18/float32/contended"

    # Whether threads meet is the scheduler's choice, so one quiet run proves nothing.
    runs = (results_of(cli, "generated", "-e", "cpu", "-n", case)[case] for _ in range(5))

    assert any(each["outcome"] == "wrong" for each in runs)
    assert results_of(cli, "generated", "-e", "cpu", "-n", case, "--threads", 1)[case]["outcome"] == "pass"


@given(arrays.arrays(arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes()), st.data())
def test_a_snapshot_changes_with_any_bit_and_with_nothing_else(array, data):
    snapshot = Session().snapshot
    before = snapshot([{"x": array}])
    assert snapshot([{"x": array.copy()}]) == before

    array.reshape(-1).view(np.uint8)[data.draw(st.integers(0, array.nbytes - 1))] ^= 1

    assert snapshot([{"x": array}]) != before


@pytest.mark.parametrize("array", [np.zeros((3, 1 << 17), np.float32).T, np.array(["a", "b"], object)])
def test_large_arrays_and_strings_have_snapshots(array):
    before = Session().snapshot(array)
    assert Session().snapshot(array) == before

    array.flat[-1] = "1"

    assert Session().snapshot(array) != before

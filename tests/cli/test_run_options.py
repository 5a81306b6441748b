"""The options of `run` that apply to every backend."""

import pytest

from opverdict.core.case import WEB_TOLERANCE, CaseInfo, Tolerance
from opverdict.core.compare import compare_values
from opverdict.core.values import from_numpy
from opverdict_app.runs.rules.selection import Selection

# Answers Abs rightly, but for what the variable BUG says.
BACKEND = """
import os, threading, time
import numpy as np

class prepare:
    def __init__(self, model, device):
        self.is_canary = model.graph.name != "test_abs"
        self.calls, self.busy = 0, threading.Lock()

    def run(self, inputs):
        if self.is_canary:
            return [inputs[0] + inputs[1]]
        self.calls += 1
        bug, answer = os.environ["BUG"], np.abs(inputs[0])
        if bug == "race":
            if not self.busy.acquire(blocking=False):
                return [answer + 1]
            time.sleep(0.3)
            self.busy.release()
        if bug == "raises" and self.calls == 3:
            raise RuntimeError("out of handles")
        return [answer + np.float32(0.01 * (bug == "always" or (bug == "third" and self.calls == 3)))]
"""


@pytest.fixture
def verdict(cli):
    (cli.cwd / "buggy.py").write_text(BACKEND)
    cli.configure('[backends.buggy]\nadapter = "onnx-backend"\nmodule = "buggy"\nenv.PYTHONPATH = "."')

    def verdict(bug, options):
        _, report = cli.run_json("-e", "buggy", "-n", "abs", *options.split(), env={"BUG": bug})
        [result] = report["runs"][0]["results"]
        return result["outcome"], result["flaky"]

    return verdict


@pytest.mark.parametrize(
    ("bug", "options", "expected"),
    [
        ("third", "-r 2", ("pass", False)),
        ("third", "-r 4", ("wrong", True)),
        ("raises", "-r 4", ("error", True)),
        ("always", "-r 2", ("wrong", False)),
        ("race", "-c 2", ("wrong", True)),
        ("always", "-a 0.02", ("pass", False)),
        ("always", "-t 0.001", ("wrong", False)),
    ],
)
@pytest.mark.slow
def test_repeats_concurrency_and_tolerances_are_applied(verdict, bug, options, expected):
    assert verdict(bug, options) == expected


@pytest.mark.slow
def test_options_are_recorded_only_where_they_change_something(cli):
    arguments = "-e cpu -e reference -n abs -r 1 -c 1 -o 0 -A -t 0.5 -C a|1"
    process, report = cli.run_json(*arguments.split(), "-v")
    tolerance = {"tolerance": {"rtol": 0.5, "atol": 1e-5}}
    assert [run["options"] for run in report["runs"]] == [
        {**tolerance, "optimization": 0, "arena": False, "session_config": {"a": "1"}},
        tolerance,
    ]
    assert "pass test_abs (load" in process.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-C", "a|1 a|2"], "'a' is given twice"),
        (["-i", "device"], "not of the form key|value"),
        (["-o", "7"], "must be 0, 1, 2, 3 or 99"),
        (["-a", "-1"], "0 or more"),
        (["-k", "("], "no regular expression"),
        (["-e", "reference", "-A"], "only an onnxruntime backend can take arena"),
        (["--op", "Abs", "-m", "2"], "found 1 case, and -m asks for at least 2"),
        (["--op", "Absolute"], "no case"),
    ],
)
def test_bad_options_are_refused(cli, arguments, words):
    process = cli("run", *arguments)
    assert (process.returncode, words in process.stderr) == (2, True), process.stderr


@pytest.mark.parametrize(
    ("selection", "positions"),
    [
        (Selection(names=("add", "test_loop")), [0, 2]),
        (Selection(operators=("add",)), [0, 1]),
        (Selection(operators=("Add", "Loop"), dtypes=("FLOAT32",)), [0, 2]),
        (Selection(patterns=("int8$", "^loo")), [1, 2]),
    ],
)
def test_selection(selection, positions):
    infos = [
        CaseInfo("test_add", ("Add",), 14, ("float32",)),
        CaseInfo("test_add_int8", ("Add",), 14, ("int8",)),
        CaseInfo("loop", ("Add", "Loop"), 14, ("float32",), supporting=("Add",)),
    ]
    assert selection.positions(infos) == positions


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "passes"),
    [
        (0.00009, 0.0, WEB_TOLERANCE, True),
        (0.00011, 0.0, WEB_TOLERANCE, False),
        (1e6 + 0.9, 1e6, WEB_TOLERANCE, True),
        (1e6 + 1.1, 1e6, WEB_TOLERANCE, False),
        (-1e6, 1e6, WEB_TOLERANCE, False),
        (300.0, 255.0, Tolerance(clamp=True), True),
        (300.0, 300.0, Tolerance(clamp=True), False),
    ],
)
def test_the_rules_of_other_formats(actual, expected, tolerance, passes):
    assert (compare_values(from_numpy(actual), from_numpy(expected), tolerance) is None) == passes

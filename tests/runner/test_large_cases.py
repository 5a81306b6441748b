"""Cases that cross between processes in chunks, and are compared in chunks."""

import errno
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from opverdict.backends.definition import Backend
from opverdict.core import wire
from opverdict.core.buffers import LARGE, is_mapped
from opverdict.core.case import Case, DataSet, Reading, Readings, Tolerance
from opverdict.core.readings import objection
from opverdict.core.values import from_numpy
from opverdict.runner import inbox
from opverdict.runner.slot import Slot
from support.text_models import case_of, parse

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "memory.py"
X = np.arange(LARGE // 2 + 5, dtype=np.float32) % 251


def negation(y, name="g"):
    return case_of(parse(f"{name} (float[N] x) => (float[N] y) {{ y = Neg(x) }}"), {"x": X}, [y])


def attempt(case, info, **settings):
    slot = Slot(Backend("cpu", "onnxruntime", **settings), sys.executable)
    try:
        return slot.attempt(case, info)
    finally:
        slot.close()


@pytest.mark.slow
def test_one_wrong_value_at_the_end_of_a_large_output_is_found_on_every_call():
    x = np.tile(X, 9).astype(ml_dtypes.bfloat16)
    y = x.copy()
    y[-2] = 1000
    model = parse("g (bfloat16[N] x) => (bfloat16[N] y) { y = Identity(x) }")
    assert attempt(*case_of(model, {"x": x}, [x]), is_checked=True).outcome == "pass"
    result = attempt(*case_of(model, {"x": x}, [y]), repeats=2)
    assert (result.outcome, result.flaky) == ("wrong", False)
    assert f"1 of {x.size:,} values differ; worst at [{x.size - 2}]" in result.message
    assert result.evidence.answer["excerpts"][0]["worst"][0]["expected"] == "1000.0"


def test_overwriting_a_large_input_is_seen(faulty_slot):
    result = faulty_slot({"large": "overwrite_input"}).attempt(*negation(-X, "large"))
    assert (result.outcome, result.message) == ("wrong", "the runtime overwrote its input 'x'")


def test_the_oracles_do_not_start_on_a_case_that_they_cannot_hold():
    x = np.tile(X, 4)
    case, info = case_of(parse("g (float[N] x) => (float[N] y) { y = Neg(x) }"), {"x": x}, [x])
    result = attempt(case, info, precision="float16", memory_mb=600)
    assert result.outcome == "wrong"
    assert "unknown: a case of this size needs a memory cap of 640 MB or more" in result.message


def test_a_large_answer_may_mix_the_choices_of_a_reading():
    reading = Reading(((from_numpy(X),), (from_numpy(X + 1),)))
    case = Case(b"", ("y",), (DataSet({}, {"y": from_numpy(X)}, Readings((reading,))),), Tolerance(0, 0))
    y = X + (X % 2)
    assert objection(case, 0, [from_numpy(y)]) is None
    y[-1] = -5
    assert f"1 of {X.size:,} values differ; worst at [{X.size - 1}]" in objection(case, 0, [from_numpy(y)])


@pytest.mark.parametrize("has_room", [True, False])
def test_frames_arrive_whole_whether_or_not_the_disk_has_room(monkeypatch, has_room):
    def refuse(size):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(inbox, "_LARGEST_HELD", 500)
    if not has_room:
        monkeypatch.setattr(inbox, "reserved_file", refuse)
    frames = [wire.encode({"text": "x" * size}) for size in (3, 2000, 1000, 5, 7)]
    stream, box, taken = b"".join(frames), inbox.Inbox(10_000), []
    for start in range(0, len(stream), 97):
        box.add(stream[start : start + 97])
        taken += iter(box.take, None)
    assert taken == frames
    assert [is_mapped(each) for each in taken] == [False, has_room, has_room, False, False]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="peaks are read from /proc")
@pytest.mark.parametrize("trial", ["both-wrong", "matmul-inline", "layers-external"])
def test_no_process_holds_more_than_one_and_a_half_times_a_case_or_model(trial):
    """At this size Python itself takes over half of that, so one more copy is too much."""
    ended = subprocess.run([sys.executable, BENCHMARK, "--mb", "128", trial], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert ended.stdout.endswith("none\n")

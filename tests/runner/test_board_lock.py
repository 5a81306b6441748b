"""Two builds that share one board, which holds only the model that was loaded last."""

import sys
import tempfile
from contextlib import closing

import numpy as np
import pytest

from opverdict.backends.definition import Backend
from opverdict.process.child import Stopped
from opverdict.runner.host_locks import sole_use
from opverdict.runner.interleaved import CaseComparison, _run_round
from opverdict.runner.policy import Policy
from opverdict.runner.slot import Slot
from opverdict.runner.timing import open_stopwatch
from support.text_models import case_of, parse

ADAPTER = """
import pathlib
from opverdict.executor.adapter import Adapter, Session, Unsupported

BOARD = pathlib.Path(__file__).with_name("board")


class Pushed(Session):
    def __init__(self, build):
        self.build = build
        BOARD.write_text(build)

    def run(self, inputs):
        assert BOARD.read_text() == self.build, "another build is on the board"
        return [abs(inputs["x"])]


class Board(Adapter):
    def describe(self):
        return {}

    def load(self, model):
        if b"canary" in model.source:
            raise Unsupported("a canary")
        return Pushed(self.options["build"])


ADAPTER = Board
"""


@pytest.mark.slow
def test_a_loaded_model_has_the_board_to_itself_while_it_is_timed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "board.py").write_text(ADAPTER)
    builds = [Backend(each, str(tmp_path / "board.py"), {"build": each}, lock="board") for each in "ab"]
    case, info = case_of(parse("net (float[2] x) => (float[2] y) { y = Abs(x) }"), {"x": np.float32([-1, 2])})
    comparison = CaseComparison()

    with closing(Slot(builds[0], sys.executable)) as base, closing(Slot(builds[1], sys.executable)) as head:
        _run_round([base, head], list(map(Policy, builds)), (1, 0), info, case, comparison, 0)
        with open_stopwatch(base, case, info), pytest.raises(Stopped), sole_use(builds[1], lambda: True):
            pass

    assert [(each.outcome, each.message) for each in comparison.results] == [("pass", "")] * 2
    assert len(comparison.rounds) == 1

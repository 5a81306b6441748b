import sys
from contextlib import closing

import numpy as np
import onnx.parser
import pytest

from opverdict.backends.definition import Backend
from opverdict.core.case import NO_ERROR, Case, DataSet
from opverdict.core.result import Outcome, Result
from opverdict.core.values import from_numpy
from opverdict.fuzzing.oracles import GraphOracles
from opverdict.fuzzing.order import Cause, Tally
from opverdict.fuzzing.signature import signature_of
from opverdict.fuzzing.triage import Triage
from opverdict.graph_suite.finishing import finished
from opverdict.graph_suite.graph import Graph
from opverdict.graph_suite.registry import load
from opverdict.reducing.expected import Invalid
from opverdict.runner.slot import Slot
from opverdict.suites.graphs import describe
from support.planted import PLANTED


def test_names_numbers_and_lines_of_source_do_not_change_it():
    messages = [
        "while loading: FAIL: pad.cc:83: node 'a_1' has 3 pads, of shape [2, 3]",
        "while running: data set 1: FAIL: pad.cc:91: node 'other' has 12 pads, of shape [4]",
    ]

    assert {signature_of(Result(Outcome.ERROR, each), ["Pad", "Conv"]) for each in messages} == {
        "error/Conv+Pad/FAIL pad.cc node has pads of shape"
    }


def test_a_wrong_shape_is_another_cause_than_a_wrong_value():
    messages = [
        "output 'y': 1 of 2 values differ; worst at [0]: got 1, expected 2",
        "output 'y': got shape [2], expected [3]",
    ]

    assert len({signature_of(Result(Outcome.WRONG, each), ["Pad"]) for each in messages}) == 2


def test_one_that_could_not_be_shrunk_hides_no_graph_of_other_operators():
    hang = Result(Outcome.TIMEOUT, "while running: no answer within 60 s")

    assert signature_of(hang, ["Loop", "Add"], False) != signature_of(hang, ["Conv", "Add"], False)


@pytest.mark.slow
def test_neighbours_that_could_be_any_operator_are_no_part_of_it(tmp_path):
    tally, x = Tally(), np.array([[1, 2], [3, 4]], np.float32)
    (tmp_path / "own").mkdir()
    with closing(
        Slot(Backend("planted", PLANTED, {"faults": {"Abs": "error_between"}}), sys.executable)
    ) as slot:
        triage = Triage(slot, tmp_path, tmp_path / "own", tally)
        for before, after in [("Exp", "Sqrt"), ("Transpose", "Neg"), ("Neg", "Tanh")]:
            model = onnx.parser.parse_model(
                '<ir_version: 8, opset_import: ["" : 17]> g (float[2, 2] x) => (float[2, 2] y) '
                f"{{ r = Relu(x) a = {before}(r) b = Abs(a) y = {after}(b) }}"
            )
            case = Case(model.SerializeToString(), ("y",), (DataSet({"x": from_numpy(x)}, {}),), NO_ERROR)
            info = describe("graph", model, case)
            triage.explain(info, case, triage.judged([(info, case)])[0])

    [cause] = Cause.all_in(tmp_path).values()
    assert (cause.operators, cause.nodes, dict(tally.failures)) == (["Abs"], 3, {cause.signature: 3})


@pytest.mark.slow
def test_a_small_error_is_shrunk_and_saved_with_the_graphs_own_bound(tmp_path):
    load()
    g, tally = Graph(17, "float32", 0, "test"), Tally()
    g.is_plain = True
    g.op("Relu", g.op("Abs", g.op("Transpose", g.input(3, 4))))
    (tmp_path / "own").mkdir()
    with closing(Slot(Backend("planted", PLANTED, {"faults": {"Abs": "drift"}}), sys.executable)) as slot:
        triage, graph = Triage(slot, tmp_path, tmp_path / "own", tally), finished(g, "graph")
        triage.explain(*graph, triage.judged([graph])[0])

    assert [(each.signature, each.nodes) for each in Cause.all_in(tmp_path).values()] == [
        ("wrong/Abs/values differ", 1)
    ]


@pytest.mark.slow
def test_an_error_that_follows_from_a_wrong_shape_has_the_signature_of_that(tmp_path):
    load()
    g, tally = Graph(17, "float32", 0, "test"), Tally()
    g.is_plain = True
    g.op("MatMul", g.op("Abs", g.input(3, 4)), g.data([4, 2]))
    (tmp_path / "own").mkdir()
    with closing(Slot(Backend("planted", PLANTED, {"faults": {"Abs": "turn"}}), sys.executable)) as slot:
        triage, graph = Triage(slot, tmp_path, tmp_path / "own", tally), finished(g, "graph")
        [result] = triage.judged([graph])
        triage.explain(*graph, result)

    assert (result.outcome, [*Cause.all_in(tmp_path)]) == ("error", ["wrong/Abs/got shape expected"])


def test_shrinking_keeps_the_shapes_that_no_checker_knows():
    load()
    oracles = GraphOracles()

    def expect(width):
        model = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]> '
            f"g (float[2, 3] x, float[{width}] b) => (float[2, 3] y) {{ y = com.microsoft.BiasGelu(x, b) }}"
        )
        inputs = {"x": np.ones((2, 3), np.float32), "b": np.ones(width, np.float32)}
        return oracles.expect(
            model.SerializeToString(), {name: from_numpy(x) for name, x in inputs.items()}, 1
        )

    assert expect(3).whole
    with pytest.raises(Invalid, match="cannot be checked"):
        expect(1)

import json

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from opverdict.core.case import Case, DataSet, Tolerance
from opverdict.core.evidence import Evidence
from opverdict.core.excerpts import compare_excerpt
from opverdict.core.kept_answer import keep_answer, whole_answer
from opverdict.core.result import Outcome, Result
from opverdict.core.values import from_numpy
from opverdict.fleet.wire import SentResult
from opverdict.suites.graph_summary import MAX_NODES, summarise_graph
from opverdict_app.diagnose.graph_layout import draw


def kept(actual, expected):
    """As it arrives from a worker."""
    case = Case(b"", ("y",), (DataSet({}, {"y": from_numpy(expected)}),), Tolerance())
    details = {"answer": keep_answer(case, 0, [from_numpy(actual)]), "log": "x" * 4000}
    return json.loads(
        json.dumps(SentResult.of(Result(Outcome.WRONG, evidence=Evidence.from_json(details))).details)
    )


def sketch(nodes, constants=()):
    model = helper.make_model(helper.make_graph(nodes, "g", [], [], constants))
    return summarise_graph(Case(model.SerializeToString(), (), (), Tolerance()))


@pytest.mark.parametrize(
    "actual",
    [
        np.float32([np.nan, -0.0, np.inf]),
        np.array([[1, -2]], ml_dtypes.int4),
        np.array(["é\x00x", ""], object),
        np.zeros((0, 3)),
        [np.int64([2**63 - 1]), {7: np.float32(1)}],
        None,
    ],
)
def test_a_small_answer_comes_back_bit_for_bit(actual):
    assert whole_answer(kept(actual, np.ones(1))["answer"]) == (0, [from_numpy(actual)])


def test_a_large_answer_keeps_where_and_how_much_it_differs():
    expected = np.ones((2, 320, 640), np.float32)
    actual = expected.copy()
    actual[0, 0, 0], actual[1, 0, 320], actual[1, 319, 639] = 1.5, 101, np.nan

    details = kept(actual, expected)

    [excerpt] = details["answer"]["excerpts"]
    assert whole_answer(details["answer"]) is None
    assert excerpt["differing"] == 3
    assert [(each["index"], each["actual"], each["error"]) for each in excerpt["worst"]] == [
        ("[1, 319, 639]", "nan", ""),
        ("[1, 0, 320]", "101.0", "100"),
        ("[0, 0, 0]", "1.5", "0.5"),
    ]
    heat = {(y, x): level for y, row in enumerate(excerpt["heat"]) for x, level in enumerate(row)}
    assert {at: level for at, level in heat.items() if level != "0"} == {
        (0, 0): "1",
        (16, 32): "4",
        (31, 63): "5",
    }
    assert excerpt["actual"]["columns"][-1] == "639"
    assert excerpt["actual"]["rows"][-1] == {
        "label": "[1, 319, :]",
        "values": ["1.0"] * 4 + ["nan"],
        "differing": [4],
    }


def test_only_elements_out_of_tolerance_are_marked():
    actual, expected = from_numpy(np.float32([1.05, 1, 1, 1, 1, 1, 2])), from_numpy(np.ones(7, np.float32))

    rows = compare_excerpt("y", actual, expected, Tolerance(rtol=0.1)).actual.rows

    assert [(row.label, row.differing) for row in rows] == [("[0]", []), ("[5]", [1])]


def test_attributes_subgraphs_and_constants_are_read():
    body = helper.make_graph([helper.make_node("Neg", ["x"], ["z"])], "body", [], [])
    value = helper.make_tensor("", TensorProto.INT64, [2], [-1, 5])
    given = {"alpha": 0.1, "axis": -1, "zero": 0, "mode": "é", "pads": [0, -2], "scales": [0.5], "body": body}
    node = helper.make_node("Odd", ["w"], ["y"], domain="own", value=value, **given)

    graph = sketch([node], [numpy_helper.from_array(np.float16([[1.5]]), "w")])

    assert (graph.nodes[0].operator, graph.nodes[0].subgraphs) == ("own.Odd", ["body"])
    assert graph.nodes[0].attributes == {
        "alpha": "0.1",
        "axis": "-1",
        "zero": "0",
        "mode": "é",
        "pads": "[0, -2]",
        "scales": "[0.5]",
        "body": "a subgraph of 1 node: Neg",
        "value": "int64 [2] = [-1, 5]",
    }
    assert graph.constants == {"w": "float16 [1, 1] = [1.5]"}
    assert summarise_graph(Case(b"\x14\0\0\0ORTM", (), (), Tolerance())) is None


def test_a_large_graph_is_cut_and_drawn_downwards():
    graph = sketch([helper.make_node("Add", [f"v{at}", "v0"], [f"v{at + 1}"]) for at in range(500)])

    drawing = draw(graph, ["v0"], ["v500"], {})

    assert graph.node_count == 500
    assert [box.layer for box in drawing.boxes] == list(range(MAX_NODES + 1))
    assert all(box.width / 2 <= box.x <= drawing.width - box.width / 2 for box in drawing.boxes)

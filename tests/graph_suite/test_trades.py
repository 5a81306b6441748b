"""A graph takes a form in which runtimes give up accuracy on purpose only if its values lose nothing."""

import numpy as np
import onnxruntime as ort
import pytest

from opverdict.core.compare import compare_values
from opverdict.core.values import from_numpy, to_numpy
from opverdict.generated.numbers import Undefined
from opverdict.graph_suite.finishing import finished
from opverdict.graph_suite.graph import Graph
from opverdict.graph_suite.registry import load

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def round_trip(g, x, scale):
    grid = g.constant(scale), g.constant(g.of(128, "uint8"))
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, *grid), *grid)


def two_pairs(g, is_lossy):
    x = g.feed(g.of([0.3 if is_lossy else 0.25, -1.5, 2]))
    return round_trip(g, g.op("Identity", round_trip(g, x, 0.25)), 0.0625)


def float_bias(g, is_lossy):
    x = g.op("DequantizeLinear", g.feed(g.of([[3, 1]], "uint8")), 0.5, g.of(0, "uint8"))
    w = g.op("DequantizeLinear", g.of([[1, 2], [3, -1]], "int8"), 0.5, g.of(0, "int8"))
    y = g.op("Gemm", x, w, g.of([0.35 if is_lossy else 0.25, 1]))
    return g.op("QuantizeLinear", y, 0.031, g.of(0, "uint8"))


def quantised_weights(g, is_lossy):
    w = g.op("DequantizeLinear", g.uniform([32, 2], -7, 7, "int8"), 0.25, g.of(0, "int8"))
    x = np.resize([127, 5, -31, 64.4 if is_lossy else 64], (1, 32)) / 64
    return g.op("MatMul", g.feed(g.of(x)), w)


def graph():
    load()
    made = Graph(21, "float32", 0, "test")
    made.is_plain = True
    return made


def is_right_when_optimised(form, is_lossy):
    form(g := graph(), is_lossy)
    _, case = finished(g, "test")
    [data] = case.data_sets
    feeds = {name: to_numpy(value) for name, value in data.inputs.items()}
    [got], [expected] = ort.InferenceSession(case.model).run(None, feeds), data.outputs.values()
    return not compare_values(from_numpy(got), expected, case.tolerance)


@pytest.mark.parametrize("form", [two_pairs, float_bias, quantised_weights])
def test_only_values_that_onnxruntime_would_change_on_purpose_are_refused(form, monkeypatch):
    assert is_right_when_optimised(form, is_lossy=False)
    with pytest.raises(Undefined, match="on purpose"):
        form(graph(), is_lossy=True)

    monkeypatch.setattr("opverdict.graph_suite.graph.check_trades", lambda *_: None)
    assert not is_right_when_optimised(form, is_lossy=True)


def test_bytes_whose_products_would_saturate_without_vnni_are_refused():
    def multiplied(largest):
        g = graph()
        x = g.op("DequantizeLinear", g.feed(g.of([[255, 255]], "uint8")), 0.01)
        return g.op("MatMul", x, g.op("DequantizeLinear", g.of([[largest], [largest]], "int8"), 0.01))

    assert multiplied(64)
    with pytest.raises(Undefined, match="on purpose"):
        multiplied(65)

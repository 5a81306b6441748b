"""Patterns, their near misses, and the invalid nodes that those could be."""

import numpy as np
import onnx
import onnx.inliner
import pytest
from onnx.reference import ReferenceEvaluator

from opverdict.core.compare import compare_outputs
from opverdict.core.values import from_numpy, to_numpy
from opverdict.generated.numbers import Undefined
from opverdict.generated.sites import ints
from opverdict.graph_suite.composing import Order, compose
from opverdict.graph_suite.finishing import finished
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.registry import PATTERNS, load
from opverdict.graph_suite.steps.bodies import body

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def graph(opset=17, seed=0):
    load()
    g = PatternGraph(opset, "float32", seed, "test")
    g.is_plain = True
    return g


@pytest.mark.parametrize(
    ("opset", "invalid"),
    [
        (7, lambda g: g.op("Max", g.input(2, 3), g.input(3))),
        (9, lambda g: g.op("Concat", g.input(2), g.input(2), axis=-1)),
        (9, lambda g: g.op("Gather", g.input(2), [-1])),
        (17, lambda g: g.op("ReduceSum", g.input(2, 3), g.feed(ints([1, -1])))),
        (17, lambda g: g.op("Slice", g.input(2, 3), [0], [1])),
        (17, lambda g: g.op("Reshape", g.input(0, 2), [0, -1], allowzero=1)),
        (17, lambda g: g.several("Split", 2, [g.input(5), g.feed(ints([2, 2]))], {})),
        (17, lambda g: g.op("Mod", g.feed(ints([])), ints(0))),
        (17, lambda g: g.op("Add", g.input(2))),
        (17, lambda g: g.op("Neg", g.op("SequenceConstruct", g.input(2)))),
        (17, lambda g: g.op("Resize", g.input(2, 2), None, g.of([1, 0]))),
        (17, lambda g: body(g, [g.data([1, 3])], lambda x: [g.op("Transpose", x)], carried=slice(1))),
    ],
)
def test_a_near_miss_that_the_spec_forbids_is_refused(opset, invalid):
    with pytest.raises(Undefined):
        invalid(graph(opset))


def test_a_deviation_changes_its_own_point_and_no_other():
    for seed in range(20):
        g = graph(seed=seed)
        x = g.input(2, 3)
        g.is_open, g.deviations = True, {1}
        assert [g.usually("usual", "other") for _ in range(3)] == ["usual", "other", "usual"]

        g.deviations = {3}
        y = g.op("Add", x, 2)
        is_plain_sum = [each.op_type for each in g.nodes] == ["Add"] and g.nodes[0].input[0] == x
        other = g.nodes[0].input[-1]
        is_plain_term = other in g.constants and np.array_equal(g.tensors[other], 2)
        assert not (is_plain_sum and is_plain_term) or g.outputs == [y]


def test_calls_of_one_function_keep_their_own_attributes():
    g = graph()
    x = g.input(3, 3)
    g.op("Sub", g.op("Softmax", x, axis=0), g.op("Softmax", x, axis=1))
    g.in_functions = {"Softmax"}
    info, case = finished(g, "graphs/test/0-0")
    model, [data] = onnx.load_from_string(case.model), case.data_sets

    onnx.checker.check_model(model, full_check=True)
    assert len(model.functions) == 1
    assert [each.domain for each in model.graph.node] == ["local", "local", ""]
    assert "Softmax" in info.operators
    inlined = ReferenceEvaluator(onnx.inliner.inline_local_functions(model))
    got = inlined.run(None, {name: to_numpy(value) for name, value in data.inputs.items()})
    assert not compare_outputs(case.output_names, [*map(from_numpy, got)], data.outputs, case.tolerance)


@pytest.mark.slow
def test_every_pattern_gives_its_plain_graph_and_others():
    load()
    for title in PATTERNS:
        made = [compose(Order(title, 0, number)) for number in range(4)]
        assert made[0], title
        assert any(made[1:]), title
        for _, case in filter(None, made):
            onnx.checker.check_model(case.model, full_check=True)

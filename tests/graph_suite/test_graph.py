"""What a random graph takes, and what it is then held to."""

import functools
import itertools

import numpy as np
import onnx
import pytest

from opverdict.core.compare import compare_values
from opverdict.core.values import Tensor, from_numpy
from opverdict.generated.numbers import Undefined
from opverdict.generated.oracle_graph import OracleGraph
from opverdict.generated.redefinitions import with_changes
from opverdict.graph_suite.composing import FREE, Order, compose, orders
from opverdict.graph_suite.finishing import finished
from opverdict.graph_suite.graph import Graph
from opverdict.graph_suite.registry import load
from opverdict.graph_suite.steps.bodies import branching

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def g():
    load()
    made = Graph(17, "float32", 0, "test")
    made.is_plain = True
    return made


def test_a_step_is_taken_only_where_rounding_cannot_decide_it(g):
    tenths = g.op("Mul", g.feed(g.of([10, 25])), 0.1)

    with pytest.raises(Undefined):
        g.attempt(lambda: g.op("Floor", tenths))
    with pytest.raises(Undefined):
        g.attempt(lambda: g.op("Less", tenths, 2.5))
    assert g.tensors[g.op("Floor", g.op("Add", tenths, 0.25))].tolist() == [1, 2]


def cancelled(g, x, offset):
    return g.op("Sub", g.op("Add", x, offset), offset)


@pytest.mark.parametrize("is_in_a_branch", [False, True])
def test_the_bound_allows_for_a_cancellation_that_an_optimiser_may_remove(g, is_in_a_branch):
    x = g.feed(g.of([1.1, 0.7, -1.3]))
    branching(g, lambda: [cancelled(g, x, 1000)]) if is_in_a_branch else cancelled(g, x, 1000)
    _, case = finished(g, "test")
    [expected] = case.data_sets[0].outputs.values()

    assert expected != from_numpy(g.tensors[x])
    assert not compare_values(from_numpy(g.tensors[x]), expected, case.tolerance)


def test_a_graph_is_discarded_if_one_outputs_bound_would_excuse_anothers_error(g):
    x = g.feed(g.of([1.1, 0.7, -1.3]))
    cancelled(g, x, 1000)
    g.op("Mul", x, 0.01)

    with pytest.raises(Undefined, match="excuse"):
        finished(g, "test")


def test_one_large_element_does_not_excuse_the_errors_of_the_others(g):
    g.op("Neg", g.op("Add", g.feed(g.of([1.1, 0.7, -1.3, 0.2])), g.of([0, 0, 0, -9000])))

    with pytest.raises(Undefined, match="excuse"):
        finished(g, "test")


def test_moves_alone_are_held_to_their_exact_values(g):
    g.op("Relu", g.op("Transpose", g.input(2, 3)))

    assert finished(g, "test")[1].tolerance.atol == 0


@pytest.mark.parametrize(
    "invalid",
    [
        lambda g: g.op("PRelu", g.input(3), g.data([2, 3])),
        lambda g: g.op("Gemm", g.input(1, 2), g.data([2, 2]), g.data([3, 2])),
        lambda g: g.op("Add", g.input(2), g.data([2], dtype="float64")),
        lambda g: g.op("Clip", g.input(2), g.data([2])),
        lambda g: g.op("DepthToSpace", g.input(1, 2, 2, 2), blocksize=2),
        lambda g: g.op("Dropout", g.input(2), -0.5),
        lambda g: g.op("ReduceLogSumExp", g.feed(g.of([1, 10], "int64"))),
        lambda g: g.op("Log", g.feed(g.of([-1, 1]))),
        lambda g: g.op("Pad", g.input(2), [2, 0], mode="reflect"),
    ],
)
def test_a_node_that_numpy_would_compute_is_refused_if_it_is_invalid(g, invalid):
    with pytest.raises(Undefined):
        invalid(g)


def test_every_graph_is_valid_and_notices_an_error_of_one_percent():
    load()
    noticed = 0
    for number in range(60):
        info, case = compose(Order(FREE, 5, number))
        onnx.checker.check_model(case.model, full_check=True)
        assert (info.subjects, info.disputed) == ((), None)
        for y in case.data_sets[0].outputs.values():
            if (
                isinstance(y, Tensor)
                and y.dtype == "float32"
                and np.isfinite(y.numpy()).all()
                and y.numpy().any()
            ):
                assert compare_values(
                    from_numpy(np.asarray(y.numpy() * 1.0101, "float32")), y, case.tolerance
                )
                noticed += 1

    assert noticed > 50


@pytest.mark.slow
def test_no_graph_has_an_answer_that_is_unspecified_or_depends_on_the_release():
    load()
    made = [*filter(None, map(compose, itertools.islice(orders(1, "com.microsoft.GroupQueryAttention"), 25)))]
    for _, case in made:
        graph = OracleGraph.of(onnx.load_from_string(case.model))
        values = graph.constants | {name: x.numpy() for name, x in case.data_sets[0].inputs.items()}
        found, changes = with_changes(functools.partial(graph.evaluated, graph.nodes, values))
        assert (found.unspecified, changes) == ({}, {})

    assert len(made) > 10


@pytest.mark.slow
@pytest.mark.parametrize("operator", ["Loop", "LSTM", "Conv", "com.microsoft.QLinearAdd"])
def test_graphs_can_be_ordered_to_have_an_operator(operator):
    load()
    made = [each for each in map(compose, itertools.islice(orders(3, operator), 12)) if each]

    assert len(made) >= 8
    assert all(operator in info.operators for info, _ in made)

"""The bounds of a lower precision, against NumPy really computing in it."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from opverdict.generated.families import load_families
from opverdict.generated.oracle_graph import OracleGraph
from opverdict.generated.precision import bounds_of
from support.text_models import parse

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
BODIES = [
    "y = Sub(a, b)",
    "y = Mul(a, b)",
    "y = MatMul(a, b)",
    "s = Add(a, b) y = Softmax(s)",
    "p = MatMul(a, b) r = Relu(p) y = Mul(r, a)",
]


def bounded(body, precision, **feeds):
    load_families()
    inputs = ", ".join(f"float[M, N] {name}" for name in feeds)
    model = parse(f"g ({inputs}) => (float[M, N] y) {{ {body} }}")
    with np.errstate(all="ignore"):
        [[bound]] = bounds_of(OracleGraph.of(model), feeds, precision)
    return model, bound


@given(st.sampled_from(BODIES), st.sampled_from(list(TYPES)), st.integers(0, 2**31), st.integers(1, 12))
def test_a_bound_covers_real_rounding(body, precision, seed, size):
    a, b = np.random.RandomState(seed).standard_normal((2, size, size)).astype(np.float32)
    model, bound = bounded(body, precision, a=a, b=b)

    def answer(dtype):
        values = {"a": a.astype(dtype), "b": b.astype(dtype)}
        for node in model.graph.node:
            inputs = {name: values[name].astype(np.float64) for name in node.input}
            values[node.output[0]] = ReferenceEvaluator(node).run(None, inputs)[0].astype(dtype)
        return values["y"].astype(np.float64)

    assert (np.abs(answer(TYPES[precision]) - answer(np.float64)) <= bound.reach).all()
    assert bound.radius.max() <= np.abs(answer(np.float64)).max() / 7.9
    assert not bound.is_open.any()
    assert not bound.overflows.any()


@given(st.integers(0, 2**31), st.sampled_from(["float16", "tf32"]))
def test_the_bound_of_one_product_is_a_few_steps(seed, precision):
    a, b = np.random.RandomState(seed).uniform(0.5, 100, (2, 3, 3)).astype(np.float32)

    _, bound = bounded("y = Mul(a, b)", precision, a=a, b=b)

    assert (bound.radius < 6 * 2.0**-10 * a * b).all()


@pytest.mark.parametrize(("precision", "expected"), [("float16", True), ("bfloat16", False), ("tf32", False)])
def test_an_overflow_inside_a_graph_marks_the_values_that_it_reaches(precision, expected):
    a = np.float32([[2, 300]])

    _, bound = bounded("s = Mul(a, a) y = Div(s, a)", precision, a=a)

    assert np.broadcast_to(bound.overflows, a.shape).tolist() == [[False, expected]]


def test_a_node_whose_first_output_is_left_out_has_a_bound():
    load_families()
    model = parse("""g (float[2, 1, 3] x, float[1, 2, 3] w, float[1, 2, 2] r) => (float[1, 1, 2] last) {
        every, last = RNN<hidden_size = 2>(x, w, r) }""")
    model.graph.node[0].output[0] = ""
    shapes = {"x": (2, 1, 3), "w": (1, 2, 3), "r": (1, 2, 2)}
    feeds = {name: np.full(shape, 0.3, np.float32) for name, shape in shapes.items()}
    [[bound]] = bounds_of(OracleGraph.of(model), feeds, "float16")

    assert ((bound.radius > 1e-4) & (bound.radius < 0.1)).all()

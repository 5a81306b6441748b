import base64

import numpy as np
import onnx
import onnxruntime
import pytest

from opverdict.core.values import to_numpy
from opverdict.cutting.scratch import Scratch
from opverdict.signatures.inventory import inventory_of
from opverdict.signatures.whole_graph import graph_case
from support.text_models import parse

SECRET = np.float32(0.123456)
MODEL = """g (float[n, 1, 2, 2] x, bool c) => (float[n, 1, 4, 4] y)
    <float[2] ones = {1, 1}, float[2] twos = {2, 2},
    float[4] bias = {0.123456, 0.123456, 0.123456, 0.123456}> {
    scales = Concat<axis = 0>(ones, twos)
    large = Resize(x, , scales)
    more = Constant<value = float[4] {0.123456, 0.123456, 0.123456, 0.123456}>()
    a = Sum(large, bias, more)
    y = If(c) <then_branch = t () => (float[n, 1, 4, 4] r) <float[4] inner = {0.123456, 0.123456, 1, 1}> {
        r = Mul(a, inner) }, else_branch = e () => (float[n, 1, 4, 4] s) { s = Neg(a) }>
}"""


@pytest.fixture
def graph_of(tmp_path):
    def graph_of(model, **sizes):
        onnx.save(model, tmp_path / "m.onnx")
        return inventory_of(tmp_path / "m.onnx", sizes)["graph"]

    return graph_of


def test_the_graph_keeps_its_settings_and_no_weight_and_runs(graph_of, tmp_path):
    model = parse(MODEL)
    model.graph.node[0].doc_string = "a private path"
    entry = graph_of(model, n=3)
    kept = base64.b64decode(entry["recipe"]["graph"])
    _, case = graph_case(entry["case"], entry["recipe"], Scratch(tmp_path))
    feeds = {name: to_numpy(value) for name, value in case.data_sets[0].inputs.items()}

    assert SECRET.tobytes() in model.SerializeToString()
    assert SECRET.tobytes() not in kept
    assert b"private" not in kept
    assert onnxruntime.InferenceSession(case.model.path).run(None, feeds)[0].shape == (3, 1, 4, 4)


def test_a_graph_whose_sizes_depend_on_data_is_only_loaded(graph_of, tmp_path):
    entry = graph_of(parse("g (float[n] x) => (int64[1, ?] y) { y = NonZero(x) }"), n=7)
    _, case = graph_case(entry["case"], entry["recipe"], Scratch(tmp_path))
    assert (case.data_sets, case.sizes) == ((), {"x": [7]})


def test_weights_past_the_limit_are_not_made_up(graph_of):
    model = parse("g (int64[2] x) => (float[2, 1024] y) { y = Gather(table, x) }")
    table = model.graph.initializer.add(name="table", data_type=onnx.TensorProto.FLOAT, dims=[1 << 20, 1024])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="absent.bin")

    assert "exceed 1,024 MB" in graph_of(model)["obstacle"]


@pytest.mark.parametrize(
    ("nodes", "is_run"),
    [
        ("y = Div(x, w)", True),
        ("y = Mod(x, w)", True),
        ("k = Constant<value = int32[4] {1, 2, 3, 4}>() y = Div(x, k)", True),
        ("k = Cast<to = 6>(f) y = Div(x, k)", True),
        ("k = Gather(w, x) y = Mod(x, k)", True),
        ("s = Shape(w) k = Cast<to = 6>(s) y = Div(x, k)", True),
        ("k = Sub(w, v) y = Div(x, k)", False),
        ("k = Mul(x, w) y = Div(x, k)", False),
    ],
)
def test_no_integer_is_divided_by_a_made_up_zero(graph_of, tmp_path, nodes, is_run):
    weights = "int32[4] w = {5, 6, 7, 8}, int32[4] v = {1, 1, 1, 1}, float[4] f = {2, 3, 4, 5}"
    entry = graph_of(parse(f"g (int32[4] x) => (int32[4] y) <{weights}> {{ {nodes} }}"))
    _, case = graph_case(entry["case"], entry["recipe"], Scratch(tmp_path))

    assert (bool(case.data_sets), "divisor of zero" not in entry["description"]) == (is_run, is_run)
    for data in case.data_sets:
        onnxruntime.InferenceSession(case.model.path).run(None, {"x": to_numpy(data.inputs["x"])})


@pytest.mark.parametrize(
    ("nodes", "size"),
    [("y = Relu(x)", 999_999_999), ("t = Transpose(x) y = MatMul(x, t)", 5000), ("y = Shape(x)", 1 << 25)],
)
def test_a_graph_with_large_values_is_only_loaded(graph_of, tmp_path, nodes, size):
    entry = graph_of(parse(f"g (float[n, 4] x) => (y) {{ {nodes} }}"), n=size)

    assert "only loaded, since its values are too large" in entry["description"]
    assert graph_case(entry["case"], entry["recipe"], Scratch(tmp_path))[1].data_sets == ()

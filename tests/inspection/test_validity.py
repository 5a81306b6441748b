import numpy as np
import onnx
import pytest

from opverdict.cutting.source import Source
from opverdict.inspection.validity import fault_of
from opverdict.suites.models import read_outline
from opverdict.suites.user_files import Malformed
from support.text_models import parse

HEAD = "g (float[2, 3] x, float16[1] h, float[4] v, float[n, 3] free, bool c) => (float[2, 3] y)"


def fault_in(model, folder):
    onnx.save(model, path := folder / "m.onnx")
    return fault_of(read_outline(path), path)


@pytest.mark.parametrize(
    ("nodes", "fault"),
    [
        ("y = Add(x, h)", "Add 'y': it mixes float32 and float16"),
        ("a = Cast<to = 6>(x) b = Sin(a) y = Neg(x)", "Sin 'b': its input cannot be int32 at opset 18"),
        ("y = ReduceMean<axes = [0]>(x)", "Unrecognized attribute: axes"),
        ("a = Add(x, y) y = Neg(a)", "Add 'a': it reads 'y', which depends on its own output"),
        ("y = Add(x, y)", "has a cycle"),
        ("y = Neg(a) a = Abs(x)", "only a later node computes"),
        ("y = Mul(x, w)", "it reads 'w', which is no input, no weight and no node's output"),
        ("a = Neg(x)", "no node computes the output 'y'"),
        ("y = Neg(x) y = Abs(x)", "its output 'y' already has a value"),
        ("y = Add(x, v)", "Add 'y': it cannot take float32[2, 3], float32[4]"),
        ("y = MatMul(free, x)", "it cannot take float32[?, 3], float32[2, 3]"),
        ("a = Gemm(x, x) y = Neg(x)", "Gemm 'a': it cannot take"),
        ("s = Shape(x) y = Reshape(v, s)", "Reshape 'y': it cannot take"),
        ("y = Transpose(x)", "it gives float32[3, 2], but the model declares 'y' as float32[2, 3]"),
        ("y = Cast<to = 7>(x)", "it gives int64[2, 3], but the model declares"),
        ("k = Constant() y = Add(x, k)", "Constant 'k': it needs exactly one value"),
        ("k = Constant<value = float {1}, value_float = 2.0>() y = Add(x, k)", "exactly one value"),
        ("k = Constant<value = float {1}>(x) y = Add(x, k)", "has input size 1 not in range"),
        ("y = Neg(x) = Constant<value = float {1}>()", "has zero input and zero output"),
        ("y = Neg<value = float {1}>(x)", "Unrecognized attribute: value"),
        ("y = If(c) <then_branch = a () => (t) { t = Neg(x) }>", "'else_branch' is missing"),
        ("y = Nonsense(x)", "opset 18 has no such operator"),
        ("y = vendor.Magic(x)", "imports no opset of its domain 'vendor'"),
        (
            "y = If(c) <then_branch = a () => (t) { t = Neg(q) }, else_branch = b () => (e) { e = Abs(x) }>",
            "it reads 'q'",
        ),
    ],
)
def test_the_first_fault_is_named(tmp_path, nodes, fault):
    assert fault in fault_in(parse(f"{HEAD} {{ {nodes} }}"), tmp_path)


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Cast<to = 1>(h) y = Add(x, a)",
        "y = Add(x, free)",  # for some sizes
        "y = SimplifiedLayerNormalization(x, v)",
        "a = local.Magic(x) y = Neg(a)",
        "y = If(c) <then_branch = a () => (t) { t = Add(x, v) }, else_branch = b () => (e) { e = Abs(x) }>",
    ],
)
def test_what_some_runtime_runs_on_some_input_is_valid(tmp_path, nodes):
    assert fault_in(parse(f"{HEAD} {{ {nodes} }}"), tmp_path) is None


@pytest.mark.parametrize("size", [3, 3000])
@pytest.mark.parametrize(("kept", "fault"), [(None, None), (0, "has no data"), (-4, "but its shape needs")])
def test_a_weight_needs_all_its_data_though_large_ones_are_not_read(tmp_path, size, kept, fault):
    model = parse(f"g (float[{size}] x) => (float[{size}] y) {{ y = Mul(x, w) }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(size, np.float32), "w"))
    weight = model.graph.initializer[0]
    weight.raw_data = weight.raw_data[:kept]
    if kept == 0:
        weight.ClearField("raw_data")

    found = fault_in(model, tmp_path)

    assert fault in found if fault else found is None


def holding(tensor, place):
    """A model with this tensor in such a place."""
    model, make = parse("g (bool c) => (y) { y = Not(c) }"), onnx.helper
    constant = make.make_node("Constant", [], ["w"], value=tensor)
    if place == "initializer":
        model.graph.initializer.append(tensor)
    elif place == "constant":
        model.graph.node.append(constant)
    elif place == "function":
        model.functions.append(make.make_function("local", "F", [], ["w"], [constant], model.opset_import))
    else:
        branch = make.make_graph([], "b", [], [onnx.ValueInfoProto(name="w")], [tensor])
        model.graph.node.append(make.make_node("If", ["c"], ["z"], then_branch=branch, else_branch=branch))
    return model


@pytest.mark.parametrize("place", ["initializer", "constant", "function", "branch"])
@pytest.mark.parametrize("size", [5, 5001])
def test_a_short_weight_is_found_in_every_field_and_place(tmp_path, place, size):
    for dtype in ("FLOAT", "DOUBLE", "COMPLEX64", "FLOAT16", "INT4", "INT32", "INT64", "UINT64", "STRING"):
        values = {"STRING": b"word", "UINT64": 1 << 40}.get(dtype, -3)
        tensor = onnx.helper.make_tensor("w", getattr(onnx.TensorProto, dtype), [size], [values] * size)
        [entries] = [content for field, content in tensor.ListFields() if field.name.endswith("_data")]
        assert "weight" not in (fault_in(holding(tensor, place), tmp_path) or ""), dtype
        del entries[-1]
        assert "but its shape needs" in fault_in(holding(tensor, place), tmp_path), dtype
        del entries[:]
        assert fault_in(holding(tensor, place), tmp_path) == "the weight 'w' has no data"


@pytest.mark.parametrize(
    ("head", "fault"),
    [
        ("(float x) => (y) <float w = {1}, float w = {2}>", "the weight 'w' is defined twice"),
        ("(float x, float w, float x) => (y)", "the input 'x' is defined twice"),
        ("(float x, float w) => (y) <float w = {1}>", None),
    ],
)
def test_a_name_is_defined_once_though_a_weight_may_be_an_input_too(tmp_path, head, fault):
    assert fault_in(parse(f"g {head} {{ y = Add(x, w) }}"), tmp_path) == fault


def test_a_model_is_not_cut_unless_it_is_valid(tmp_path):
    onnx.save(parse(f"{HEAD} {{ y = Add(x, v) }}"), path := tmp_path / "m.onnx")

    with pytest.raises(Malformed, match="is not valid ONNX: Add 'y': it cannot take"):
        Source(path)

"""Made-up values suit their node: the spec gives one answer, and a sound runtime gives it too."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from opverdict.core.compare import compare_outputs
from opverdict.core.values import from_numpy, to_numpy
from opverdict.signatures.cases import case_of
from opverdict.signatures.inventory import inventory_of
from opverdict.signatures.signature import Signature
from opverdict.signatures.terms import UNDECIDED
from support.text_models import parse

LOOP = """Loop(n, , a) <body = b (int64 i, bool c, float[2, 5] s) => (bool d, float[2, 5] t, float[2, 5] o) {
    d = Identity(c) t = Add(s, a) o = Tanh(t) }>"""
SCAN = """Scan(a, b) <num_scan_inputs = 1, scan_output_axes = [1],
    body = b (float[5] s, float[5] w) => (float[5] t, float[5] o) { t = Mul(s, w) o = Abs(t) }>"""
QUANTISED = "uint8[1, 64, 14, 14] a, float b, uint8 c, int8[32, 64, 3, 3] d, float[32] e, int8[32] f"


def cases_of(folder, model):
    onnx.save(model, path := folder / "m.onnx")
    entries = [each for usage in inventory_of(path, {})["usages"] for each in usage["signatures"]]
    assert entries
    return [case_of(each["case"], Signature.from_json(each["recipe"])) for each in entries]


def assert_sound(info, case):
    [data] = case.data_sets
    model = onnx.ModelProto.FromString(case.model)
    onnx.checker.check_model(model)
    answer = ReferenceEvaluator(model).run(None, {name: to_numpy(x) for name, x in data.inputs.items()})
    assert (info.disputed, info.origin) == (None, "spec")
    assert not compare_outputs(case.output_names, from_numpy(answer), data.outputs, case.tolerance)
    for value in map(to_numpy, data.outputs.values()):
        assert np.isfinite(value).all()
        assert value.size < 10 or len(np.unique(value)) > 1


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        *(("float[40] a", f"y = {name}(a)") for name in ("Sqrt", "Log", "Acosh", "Atanh", "Reciprocal")),
        ("int32[40] a, int32[40] b", "y = Div(a, b)"),
        ("uint8[40] a, uint8[40] b", "y = Sub(a, b)"),
        ("float[40] a, float[40] b", "y = Pow(a, b)"),
        ("float[40] a, float[40] b", "y = Equal(a, b)"),
        ("int32[40] a", "y = Cast<to = 2>(a)"),
        ("float16[2, 4000] a", "y = ReduceProd(a)"),
        (
            "float[2, 3, 4] a, float[3] b, float[3] c, float[3] d, float[3] e",
            "y = BatchNormalization(a, b, c, d, e)",
        ),
        ("float[9, 2] a, int64[40] b", "y = Gather<axis = 1>(a, b)"),
        ("float[2, 9, 3] a, int64[2, 40, 2] b", "y = GatherND<batch_dims = 1>(a, b)"),
        ("float[4, 5] a, int64[20, 2] b, float[20] c", "y = ScatterND(a, b, c)"),
        ("float[3, 7] a, int64[3, 7] b, float[3, 7] c", "y = ScatterElements<axis = 1>(a, b, c)"),
        ("float[8, 20000] a, float[8] b, int8[8] c", "y = QuantizeLinear<axis = 0>(a, b, c)"),
        ("float[200000] a", "y, s, z = DynamicQuantizeLinear(a)"),
        (f"{QUANTISED}, float g, uint8 h", "y = QLinearConv(a, b, c, d, e, f, g, h)"),
        ("float[6, 1, 8] a, float[1, 32, 8] b, float[1, 32, 8] c", "y = LSTM<hidden_size = 8>(a, b, c)"),
        ("float[5] a, float[4, 5] b", f"t, y = {SCAN.replace(' scan_output_axes = [1],', '')}"),
    ],
)
def test_the_values_suit_the_operator(tmp_path, inputs, node):
    for each in cases_of(tmp_path, parse(f"g ({inputs}) => (y) {{ {node} }}")):
        assert_sound(*each)


@pytest.mark.parametrize(
    ("inputs", "node", "shape"),
    [("int64 n, float[2, 5] a", LOOP, (3, 2, 3)), ("float[5] a, float[4, 5] b", SCAN, (3, 3))],
)
def test_control_flow_has_a_case_of_its_own_and_one_for_each_node_within(tmp_path, inputs, node, shape):
    cases = cases_of(tmp_path, parse(f"g ({inputs}) => (y) {{ q, y = {node} }}"))

    [outer] = [case for info, case in cases if info.supporting]
    assert {info.subjects[0] for info, _ in cases} in (
        {"Loop", "Identity", "Add", "Tanh"},
        {"Scan", "Mul", "Abs"},
    )
    assert [each.shape for each in outer.data_sets[0].outputs.values()] == [shape]
    assert not any(info.disputed for info, _ in cases)


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=4),
    st.sampled_from(["Gather", "GatherElements"]),
    st.data(),
)
def test_indices_are_in_range_on_any_axis(tmp_path_factory, shape, operator, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    model = parse(f"g (float{shape} a, int64{shape} b) => (y) {{ y = {operator}<axis = {axis}>(a, b) }}")

    [(info, case)] = cases_of(tmp_path_factory.getbasetemp(), model)

    indices = case.data_sets[0].inputs["x1"].numpy()
    assert (info.disputed, indices.min() >= 0, indices.max() < shape[axis]) == (None, True, True)


def test_a_folded_node_meets_the_data_as_in_its_model_and_has_the_model_s_versions(tmp_path):
    [(info, case)] = cases_of(tmp_path, parse("g (float[2, 3] x) => (y) { y = Shape(x) }", opset=15))

    model = onnx.ModelProto.FromString(case.model)
    assert [node.op_type for node in model.graph.node] == ["Shape", "Cast", "Add"]
    assert (model.ir_version, {x.domain: x.version for x in model.opset_import}) == (9, {"": 15, "local": 1})
    assert info.subjects == ("Shape",)
    assert_sound(info, case)


@pytest.mark.parametrize(("domain", "operator"), [("local", "Magic"), ("com.microsoft", "Inverse")])
def test_without_an_oracle_no_answer_is_called_wrong(tmp_path, domain, operator):
    model = parse(f"g (float[4, 4] x) => (float[4, 4] y) {{ y = {domain}.{operator}(x) }}", domain=domain)

    [(info, case)] = cases_of(tmp_path, model)

    assert info.disputed.startswith(UNDECIDED)
    assert case.data_sets[0].readings.allows_any


def test_an_input_that_the_model_computes_from_sizes_is_computed_in_its_case_too(tmp_path):
    model = parse("""g (float[3, 4] x, float[2] v) => (y, z) <int64 two = {2}> {
        k = Size(v) y = Trilu(x, k) z = Trilu(x, two)
    }""")

    cases = [each for each in cases_of(tmp_path, model) if each[0].subjects == ("Trilu",)]

    assert [info.supporting for info, _ in cases] == [("Gather", "Mul", "Shape"), ()]
    for each in cases:
        assert_sound(*each)

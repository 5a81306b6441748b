import contextlib

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.errors import OpverdictError
from opverdict.signatures.inventory import inventory_of, read_checked
from opverdict_app.models import files as model_files
from opverdict_app.models.files import read_inventory
from opverdict_app.models.rules.inventory import Inventory
from support.text_models import parse

NESTED = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 17, "mine": 1]>
    nested (bool c, float[2] x, float16[2] h) => (float[2] y, float16[2] g) {
        g = mine.Leak<slope = 0.5>(h)
        y = If(c) <
            then_branch = a () => (float[2] t) { t = mine.Leak<slope = 0.25>(x) },
            else_branch = b () => (float[2] e) { n = Neg(x) e = Where(c, n, x) }
        >
    }
    <domain: "mine", opset_import: ["": 16]>
    Leak <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
""")


@pytest.fixture
def read(tmp_path):
    def read(model, **sizes):
        onnx.save(model, path := tmp_path / "m.onnx")
        return Inventory.from_json(inventory_of(path, sizes))

    return read


def by_node(inventory):
    return {name: each for each in inventory.signatures for name in each.names}


def with_weights(model, **weights):
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def test_subgraphs_and_each_call_of_a_function_count_with_their_own_types(read):
    found = read(NESTED)

    assert {(x.operator, x.version, x.dtype): x.signatures[0].description for x in found.usages} == {
        ("If", 16, "float32"): "bool[] = True",
        ("LeakyRelu", 16, "float16"): "float16[2]; alpha=0.5",
        ("LeakyRelu", 16, "float32"): "float32[2]; alpha=0.25",
        ("Neg", 13, "float32"): "float32[2]",
        ("Where", 16, "float32"): "bool[], float32[2], float32[2]",
        ("local.Function", None, "float32"): "float32[2, 3]",
    }


def test_sizes_that_the_model_computes_are_followed_and_their_nodes_are_folded(read):
    model = parse("""g (float[batch, length, 8] x) => (y) <int64[1] two = {2}, int64[2] heads = {2, -1}> {
        s = Shape(x) start = Sub(two, two) first = Slice(s, start, two) t = Concat<axis = 0>(first, heads)
        a = Reshape(x, t) y = Softmax(a)
    }""")

    usual, longer = by_node(read(model)), by_node(read(model, length=5))

    assert (usual["y"].description, longer["y"].description) == (
        "float32[1, 16, 2, 4]",
        "float32[1, 5, 2, 4]",
    )
    assert usual["a"].description == "float32[1, 16, 8], computed int64[4] = [1, 16, 2, -1]"
    assert {name for name, each in usual.items() if each.is_folded} == {"s", "start", "first", "t"}
    with pytest.raises(ValueError, match="no dimension 'width'"):
        read(model, width=2)


def test_sizes_that_depend_on_data_are_learnt_and_fold_nothing(read):
    found = by_node(read(parse("g (float[9000] x) => (y, s) { at = NonZero(x) y = Neg(at) s = Shape(at) }")))

    [(rank, count)] = found["y"].shapes
    assert (rank, 0 < count < 9000, found["s"].is_folded) == (1, True, False)


def test_sizes_that_were_made_up_never_make_a_model_invalid(read):
    model = parse("g (float[n] x) => (y) <int64[2] s = {-1, 5}> { a = Reshape(x, s) y = Neg(a) }")

    found = read(model)

    assert (found.fault, "--dim" in by_node(found)["a"].obstacle, by_node(found)["y"].case) == (
        None,
        True,
        None,
    )
    assert all(each.case for each in read(model, n=10).signatures)


def test_a_branch_for_other_sizes_is_passed_over(read):
    found = read(
        parse("""g (float[n] x, float[3] v, float[5] w) => (y) <int64 five = {5}> {
            n = Size(x) c = Equal(n, five)
            y = If(c) <then_branch = a () => (t) { t = Add(v, w) }, else_branch = b () => (e) { e = Abs(x) }>
        }""")
    )

    assert {name: bool(each.case) for name, each in by_node(found).items()} == dict.fromkeys("ncey", True)


def test_a_signature_has_settings_and_versions_but_neither_names_nor_weights(read):
    def case(name="y", weight=1.25, exponent=2, opset=18, constant=True):
        inputs = "float[3] x" + ("" if constant else ", float[3] w")
        model = parse(f"g ({inputs}) => (z) {{ {name} = Mul(x, w) z = Pow({name}, e) }}", opset)
        weights = {"w": np.full(3, weight, np.float32)} if constant else {}
        found = read(with_weights(model, e=np.array(exponent, np.float32), **weights))
        assert all(str(weight) not in each.recipe["operands"] for each in found.signatures)
        return [each.case for each in found.signatures]

    mul, power = case()

    assert case(name="other", weight=7.5) == [mul, power]
    assert [each in (mul, power) for each in case(exponent=3)] == [True, False]
    assert [each in (mul, power) for each in case(constant=False)] == [False, True]
    assert not {mul, power} & set(case(opset=17))


def test_weights_in_attributes_are_not_kept(read):
    text = "g (float[1, 2] x) => (y) {{ y = ai.onnx.ml.LinearRegressor<coefficients = [{0}, 2.5]>(x) }}"

    one, other = (read(parse(text.format(each), domain="ai.onnx.ml")) for each in (1.5, 9.5))

    assert one == other


def test_missing_weights_do_not_matter_but_a_missing_setting_does(tmp_path):
    model = parse("g (float[1, 4] x) => (y) { a = MatMul(x, w) y = Reshape(a, shape) }")
    with_weights(model, w=np.ones((4, 6), np.float32), shape=np.array([2, 3]))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").unlink()

    found = by_node(read_inventory(tmp_path / "m.onnx", {}))

    assert (found["a"].description, found["a"].obstacle) == ("float32[1, 4], constant float32[4, 6]", None)
    assert "'shape' is not in the model’s own file" in found["y"].obstacle


def test_after_an_operator_that_nothing_computes_only_declarations_tell(read):
    found = by_node(
        read(
            parse("""g (float[n] x) => (y) <float[n, 2] b> {
                a = local.Magic(x) lost = Abs(a) b = local.Magic(x) y = Relu(b)
            }""")
        )
    )

    assert (found["lost"].case, found["y"].description) == (None, "float32[1, 2]")


def test_a_huge_node_is_tested_at_sizes_that_agree(read):
    model = parse("g (float[2, 100003] x) => (y) { y = Gemm<transB = 1>(x, w) }")
    weight = model.graph.initializer.add(name="w", data_type=1, dims=[5000, 100003], data_location=1)
    weight.external_data.add(key="location", value="absent")

    [found] = read(model).signatures

    assert found.description == "float32[2, 100003], constant float32[5000, 100003]; transB=1"
    assert found.shrunk_to == "float32[2, 3107], constant float32[5000, 3107]; transB=1"


@given(st.data())
def test_a_damaged_model_is_read_or_refused(tmp_path_factory, data):
    content = bytearray(NESTED.SerializeToString())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    (path := tmp_path_factory.getbasetemp() / "damaged.onnx").write_bytes(content)

    with contextlib.suppress(ValueError):
        found = Inventory.from_json(inventory_of(path, {}))
        assert bool(found.count) != bool(found.fault)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>", "is not an ONNX model"),
        (NESTED.SerializeToString()[:100], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, cause):
    (path := tmp_path / "m.onnx").write_bytes(content)

    with pytest.raises(ValueError, match=cause):
        read_checked(path)


@pytest.mark.parametrize(("size", "cause"), [(0, "is empty"), (3 << 30, "larger than 2,048 MB")])
def test_the_size_is_checked_before_reading(tmp_path, size, cause):
    with (path := tmp_path / "m.onnx").open("wb") as file:
        file.truncate(size)

    with pytest.raises(OpverdictError, match=cause):
        read_inventory(path, {})


@pytest.mark.parametrize(("limit", "value", "cause"), [("_MEMORY_MB", 200, "200 MB"), ("_SECONDS", 0, "0 s")])
@pytest.mark.slow
def test_functions_that_expand_without_bound_meet_a_limit(tmp_path, monkeypatch, limit, value, cause):
    header = '<domain: "f", opset_import: ["": 17, "f": 1]>'
    functions = [f"{header} F{n} (a) => (b) {{ t = f.F{n + 1}(a) b = f.F{n + 1}(t) }}" for n in range(30)]
    text = '<ir_version: 8, opset_import: ["": 17, "f": 1]> g (float x) => (float y) { y = f.F0(x) }'
    model = onnx.parser.parse_model(
        "\n".join([text, *functions, f"{header} F30 (a) => (b) {{ b = Abs(a) }}"])
    )
    onnx.save(model, tmp_path / "m.onnx")
    monkeypatch.setattr(model_files, limit, value)

    with pytest.raises(OpverdictError, match=cause):
        read_inventory(tmp_path / "m.onnx", {})

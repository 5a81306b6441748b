import contextlib

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.errors import OpverdictError
from opverdict.inspection.inventory import inventory_of, read_checked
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


def usages(model):
    found = Inventory.from_json(inventory_of(onnx.ModelProto.FromString(model.SerializeToString())))
    return {(each.operator, each.version, each.dtype): each for each in found.usages}


def test_subgraphs_and_each_call_of_a_function_count_with_their_own_types():
    assert {key: each.variants[0].attributes for key, each in usages(NESTED).items()} == {
        ("If", 16, "float32"): "{}",
        ("LeakyRelu", 16, "float16"): '{"alpha":0.5}',
        ("LeakyRelu", 16, "float32"): '{"alpha":0.25}',
        ("Neg", 13, "float32"): "{}",
        ("Where", 16, "float32"): "{}",
    }


def test_a_model_of_subgraphs_and_functions_is_valid():
    assert inventory_of(onnx.ModelProto.FromString(NESTED.SerializeToString()))["fault"] is None


def test_types_after_a_vendor_s_operator_are_unknown_until_a_schema_ties_them():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17, "vendor": 1]>
        g (float[2] x) => (float[2] y) {
            a = vendor.Magic(x) b = Abs(a) c = vendor.Magic(b) d = Add(c, x) e = Relu(d) y = Relu(e)
        }
    """)

    assert {key: each.count for key, each in usages(model).items()} == {
        ("Abs", 13, None): 1,
        ("Add", 14, "float32"): 1,
        ("Relu", 14, "float32"): 2,
        ("vendor.Magic", None, "float32"): 1,
        ("vendor.Magic", None, None): 1,
    }


def test_missing_weights_do_not_matter(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        g (float[4] x) => (float[2, 2] y) { a = Reshape(x, shape) b = Abs(a) y = Neg(b) }
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([2, 2]), "shape"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").unlink()

    found = usages(read_checked(tmp_path / "m.onnx"))

    assert {key[0]: each.dtypes for key, each in found.items()} == {
        "Abs": ["float32"],
        "Neg": ["float32"],
        "Reshape": ["float32", "int64"],
    }


@given(st.data())
def test_a_damaged_model_is_read_or_refused(tmp_path_factory, data):
    content = bytearray(NESTED.SerializeToString())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    (path := tmp_path_factory.getbasetemp() / "damaged.onnx").write_bytes(content)

    with contextlib.suppress(ValueError):
        assert Inventory.from_json(inventory_of(read_checked(path))).count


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
        read_inventory(path)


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
        read_inventory(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("nodes", "fault"),
    [
        ("a = Cast<to = 1>(h) y = Add(x, a)", None),
        ("y = Add(x, h)", "Add 'y': it mixes float32 and float16"),
        ("a = Cast<to = 6>(x) b = Sin(a) y = Neg(x)", "Sin 'b': its input cannot be int32 at opset 18"),
        (
            "y = ReduceMean<axes = [0]>(x)",
            "ReduceMean 'y': Unrecognized attribute: axes for operator ReduceMean",
        ),
    ],
)
def test_the_first_node_that_breaks_its_schema_is_named(nodes, fault):
    assert (
        inventory_of(parse(f"g (float[1] x, float16[1] h) => (float[1] y) {{ {nodes} }}"))["fault"] == fault
    )

"""What a reduced model tells of the original: no word, and only the values that are reported."""

import numpy as np
import onnx
import pytest
from onnx.inliner import inline_local_functions
from onnx.reference import ReferenceEvaluator

from opverdict.core.values import to_numpy
from opverdict.cutting.source import Source
from opverdict.reducing.assembly import Assembly
from opverdict.reducing.draft import Draft, messages_in
from opverdict.reducing.privacy import remains_of
from support.text_models import parse

WORDY = """
secret_graph (float[secret_batch, 2] secret_x, bool secret_flag) => (float[secret_batch, 2] secret_y)
<float[2] secret_weight = {1.5, 2.5}, float[secret_batch, 2] secret_sum> {
    [secret_node] secret_sum = secret.domain.secret_function <secret_slope = 0.25> (secret_x, secret_weight)
    secret_y = If (secret_flag) <
        then_branch = secret_then () => (float[secret_rows, 2] secret_a) <float secret_inner = {3.0}> {
            secret_a = Mul (secret_sum, secret_inner)
        },
        else_branch = secret_else () => (float[secret_rows, 2] secret_b) {
            secret_c = Constant <value = float secret_tensor {4.0}> ()
            secret_b = Sub (secret_sum, secret_c)
        }
    >
}
<domain: "secret.domain", opset_import: ["": 18]>
secret_function <secret_slope> (secret_p, secret_q) => (secret_r) {
    secret_s = Add (secret_p, secret_q)
    secret_r = LeakyRelu <alpha: float = @secret_slope> (secret_s)
}
"""


def wordy_model():
    model = parse(WORDY, domain="secret.domain")
    model.producer_name = model.producer_version = model.domain = "secret"
    model.opset_import.add(domain="secret.unused", version=1)
    for message in list(messages_in(model)):
        fields = message.DESCRIPTOR.fields_by_name
        for field in {"doc_string", "denotation"} & set(fields.keys()):
            setattr(message, field, "secret")
        if "metadata_props" in fields:
            message.metadata_props.add(key="secret", value="/home/secret/train.py")
    model.graph.node[0].MergeFromString(b"\xfa\x7f\x06secret")  # a field of some later ONNX
    return model


@pytest.mark.parametrize("flag", [True, False])
def test_no_word_of_the_model_is_left_and_it_computes_the_same(draft_of, flag):
    model, inputs = wordy_model(), {"secret_x": np.float32([[1, -8]]), "secret_flag": np.array(flag)}
    stripped = Assembly(draft_of(model, **inputs)).stripped()
    assert b"secret" not in stripped.content
    assert "secret" not in "".join(stripped.inputs)
    onnx.checker.check_model(stripped.model, full_check=True)
    fed = {name: to_numpy(value) for name, value in stripped.inputs.items()}
    [got] = ReferenceEvaluator(inline_local_functions(stripped.model)).run(None, fed)
    assert got.tolist() == ([[7.5, -4.125]] if flag else [[-1.5, -5.375]])


def test_weights_in_another_file_come_into_the_model_without_that_files_name(tmp_path):
    model = parse("g () => (float[400] y) { y = Neg (w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(400, dtype=np.float32), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="secret.bin")
    stripped = Assembly(Draft.of(Source(tmp_path / "m.onnx"), {})).stripped()
    assert b"secret" not in stripped.content
    assert onnx.numpy_helper.to_array(stripped.model.graph.initializer[0]).tolist() == list(range(400))


def test_a_large_model_is_written_as_a_file(draft_of, tmp_path):
    model, weight = parse("g () => (float[N] y) { y = Neg (secret) }"), np.arange(3 << 20, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "secret"))
    stripped = Assembly(draft_of(model)).stripped()
    assert stripped.model.ByteSize() < 1000
    [stored] = onnx.load(stripped.content.path).graph.initializer
    assert stored.name == "w_0"
    assert np.array_equal(onnx.numpy_helper.to_array(stored), weight)


@pytest.mark.parametrize(
    ("body", "domain", "remains"),
    [
        ("y = LeakyRelu <alpha = 0.3> (x)", "local", []),
        ('y = Pad <mode = "reflect"> (x, pads)', "local", []),
        ("t = Cast <to = 1> (pads)\n y = Mul (x, t)", "local", ["the constant w_0 int64[2]"]),
        ("t = Constant <value_floats = [1.0, 2.0]> ()\n y = Mul (x, t)", "local", ["value_floats"]),
        ("t = Constant <value_float = 2.0> ()\n y = Mul (x, t)", "local", ["value_float"]),
        ("t = Constant <value = float {2.0}> ()\n y = Mul (x, t)", "local", ["a tensor in an attribute"]),
        ("y = ai.onnx.ml.Scaler <offset = [1.0], scale = [2.0]> (x)", "ai.onnx.ml", ["offset", "scale"]),
        (
            't = ai.onnx.ml.Binarizer (x)\n y = com.microsoft.Gelu <note = "mine"> (t)',
            'ai.onnx.ml": 1, "com.microsoft',
            ["an attribute"],
        ),
        ("y = acme.Secret (x)", "acme", ["the name of the operator acme.Secret"]),
        ("y = ai.onnx.contrib.Secret (x)", "ai.onnx.contrib", ["the operator ai.onnx.contrib.Secret"]),
    ],
)
def test_what_remains_is_reported_and_settings_are_not(draft_of, body, domain, remains):
    model = parse(f"g (float[2] x) => (float[N] y) <int64[2] pads = {{1, 0}}> {{ {body} }}", domain=domain)
    draft = draft_of(model, x=np.float32([1, 2])).pruned()
    draft = draft.with_values({"x": draft.given["x"].value}, is_own=False)
    found = remains_of(draft, Assembly(draft).stripped().names)
    assert len(found) == len(remains), found
    assert all(part in each for part, each in zip(remains, found, strict=True))


def test_values_in_subgraphs_and_given_inputs_remain(draft_of):
    draft = draft_of(wordy_model(), secret_x=np.float32([[1, 2]]), secret_flag=np.array(True))
    found = remains_of(draft, Assembly(draft).stripped().names)
    assert "the input x_0 float32[1, 2]" in found
    assert "a tensor in an attribute, a subgraph or a function" in found
    assert "secret" not in "".join(found)

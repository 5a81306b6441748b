"""Models of onnxruntime's own operators, cut in this process and run on onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest

from opverdict.core.values import from_numpy, to_numpy
from opverdict.cutting.inputs import made_up_inputs
from opverdict.cutting.manifest import CutRequest
from opverdict.cutting.priming import primed_inputs
from opverdict.cutting.source import Source
from opverdict.runner.grading import Grader
from support.decoder import decoder
from support.text_models import parse
from support.whole_models import Judged

RIGHT = ("pass", "acceptable")


def judged(folder, model, **dims):
    inputs = {name: each.make() for name, each in made_up_inputs(model, dims, 0).items()}
    return Judged(folder / "model.onnx", model, inputs), inputs


def on_onnxruntime(model, inputs):
    return onnxruntime.InferenceSession(model).run(None, inputs)


@pytest.mark.parametrize("dims", [{}, {"past": 0, "length": 9, "batch": 2}, {"past": 40, "length": 1}])
def test_the_oracles_vouch_for_a_decoder_s_prompt_and_its_steps(tmp_path, dims):
    model = decoder()
    found, inputs = judged(tmp_path, model, **dims)

    assert (found.info.origin, found.manifest.unvouched, found.manifest.is_capped) == ("spec", None, False)
    assert inputs["past_key"].shape[-1] == 16
    assert found.outcome(*on_onnxruntime(model.SerializeToString(), inputs)) in RIGHT
    for info, case in found.nodes:
        feeds = {name: to_numpy(each) for name, each in case.data_sets[0].inputs.items()}
        answer = from_numpy(on_onnxruntime(case.model, feeds))
        assert (info.disputed, Grader(case, False).grade(0, answer).outcome.value) == (None, "pass")


def test_a_made_up_cache_is_one_that_the_decoder_makes(tmp_path):
    onnx.save(model := decoder(0), path := tmp_path / "model.onnx")
    inputs = primed_inputs(Source(path), CutRequest(str(path), dims={"past": 40, "length": 1, "total": 41}))
    prompt = {name: each.make() for name, each in made_up_inputs(model, {"past": 0, "length": 32}, 1).items()}
    _, keys, _ = on_onnxruntime(model.SerializeToString(), prompt)

    assert np.allclose(to_numpy(inputs["past_key"]), keys[:, :, [*range(32), *range(1, 9)]], atol=1e-4)


@pytest.mark.parametrize(("level", "allowed", "refused"), [(0, 1.001, 1.01), (4, 1.01, 1.2)])
def test_only_a_decoder_that_may_compute_in_bytes_gets_their_margin(tmp_path, level, allowed, refused):
    found, _ = judged(tmp_path, decoder(level))
    logits, *caches = found.expected

    assert found.outcome(logits * allowed, *caches) in RIGHT
    assert found.outcome(logits * refused, *caches) == "wrong"


def test_the_one_new_row_of_a_long_cache_has_a_margin_and_the_old_rows_have_none(tmp_path):
    found, _ = judged(tmp_path, decoder(), past=40, length=1)
    logits, keys, values = found.expected
    moved = np.abs(values[:, :, -1]).max() / 100 * (np.arange(41)[:, None] == 40)

    assert found.outcome(logits, keys, values + moved) == "acceptable"
    assert found.outcome(logits, keys, values + 10 * np.roll(moved, 1)) == "wrong"


def test_the_step_within_a_product_is_followed_to_the_outputs(tmp_path):
    product = "com.microsoft.DynamicQuantizeMatMul"
    body = f"a = {product}(x, w, scale)\n b = Tanh(a)\n y = {product}(b, w, scale)"
    model = parse(
        f"g (float[9, 64] x) => (float[9, 64] y) <float scale = {{0.004}}> {{ {body} }}", 18, product[:13]
    )
    weights = np.random.default_rng(0).integers(-63, 64, (64, 64), np.int8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    found, inputs = judged(tmp_path, model)

    assert found.outcome(*on_onnxruntime(model.SerializeToString(), inputs)) in RIGHT
    assert found.outcome(np.tanh(inputs["x"] @ weights * 0.004) @ weights * 0.004) in RIGHT
    assert found.outcome(found.expected[0] * 1.2) == "wrong"


@pytest.mark.parametrize("dims", [{}, {"past": 0, "length": 5}, {"past": 7, "length": 1}])
@pytest.mark.parametrize(
    ("inputs", "lengths"),
    [
        ("int32[1] last, int32 all", ""),
        ("int64[1] a, int64 b", "last = Cast<to = 6>(a)\n all = Cast<to = 6>(b)"),
        (
            "int32[1, total] mask",
            "one = Constant<value = int32 {1}>()\n all = ReduceSum<keepdims = 0>(mask)\n"
            "less = Sub(all, one)\n axes = Constant<value = int64[1] {0}>()\n last = Unsqueeze(less, axes)",
        ),
    ],
)
def test_lengths_and_masks_cover_the_cache_and_the_new_tokens_by_any_name(tmp_path, inputs, lengths, dims):
    attention = "com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>"
    body = f"{lengths}\n q = Tanh(x)\n y, keys, values = {attention}(q, , , k, v, last, all)"
    given = f"{inputs}, float[1, 1, past, 16] k, float[1, 1, past, 16] v, float[1, length, 64] x"
    outputs = "float[1, length, 32] y, float[1, 1, n, 16] keys, float[1, 1, n, 16] values"
    model = parse(f"g ({given}) => ({outputs}) {{ {body} }}", 18, "com.microsoft")
    found, feeds = judged(tmp_path, model, **dims)
    answer = on_onnxruntime(model.SerializeToString(), feeds)

    assert answer[1].shape[2] == dims.get("past", 16) + dims.get("length", 16)
    assert found.outcome(*answer) == "pass"

"""onnxruntime's attention operators, against the standard oracles and against themselves."""

import numpy as np
import onnx
import pytest

from opverdict.generated.drafts import Trial
from opverdict.generated.evaluation import evaluate
from opverdict.generated.families import load_families
from opverdict.generated.families.contrib import attending
from opverdict.generated.numbers import Undefined

load_families()

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

GQA, MHA = "com.microsoft.GroupQueryAttention", "com.microsoft.MultiHeadAttention"
HEADS = {"num_heads": 4, "kv_num_heads": 2}
STANDARD_HEADS = {"q_num_heads": 4, "kv_num_heads": 2}
i32 = np.int32


def drawn(*shapes):
    random = np.random.RandomState(len(shapes))
    return [random.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]


Q, K, V, COS, SIN, SINK = drawn((1, 9, 32), (1, 9, 16), (1, 9, 16), (9, 2), (9, 2), (4,))


def answers(operator, inputs, outputs=1, **attributes):
    draft = Trial("", inputs, attributes, outputs).draft(operator, 25, "")
    return [draft.evaluated().values[name] for name in draft.outputs]


def assert_close(got, wanted):
    for one, other in zip(got, wanted, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-6)


def step(start, end, past=(None, None), more=(), **attributes):
    fresh = [x[:, start:end] for x in (Q, K, V)]
    return answers(GQA, [*fresh, *past, i32([end - 1]), i32(end), *more], 3, **HEADS, **attributes)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_a_prompt_is_the_standard_rotation_and_attention(interleaved):
    rotation = {"interleaved": interleaved, "rotary_embedding_dim": 4}
    q, k = (
        answers("RotaryEmbedding", [x, COS, SIN, np.arange(9)[None]], num_heads=heads, **rotation)[0]
        for x, heads in ((Q, 4), (K, 2))
    )
    wanted = answers(
        "Attention", [q, k, V], 3, is_causal=1, left_window_size=2, softcap=0.5, **STANDARD_HEADS
    )
    got = step(
        0, 9, more=[COS, SIN], do_rotary=1, rotary_interleaved=interleaved, local_window_size=3, softcap=0.5
    )

    assert_close(got, wanted)
    assert_close(
        answers("com.microsoft.RotaryEmbedding", [Q, np.array([0]), COS, SIN], num_heads=4, **rotation), [q]
    )


@pytest.mark.parametrize("capacity", [None, 3, 5])
def test_steps_of_any_length_give_what_the_prompt_gives(capacity):
    settings = {"more": [COS, SIN, None, None, SINK], "do_rotary": 1, "local_window_size": 3}
    y, keys, _ = step(0, 9, **settings)
    past = [np.zeros((1, 2, capacity or 0, 8), np.float32)] * 2
    for start, end in ((0, 2), (2, 3), (3, 7), (7, 8), (8, 9)):
        got, *past = step(start, end, past, sliding_window_cache=int(bool(capacity)), **settings)
        assert_close([got], [y[:, start:end]])
    held = {None: 9, 3: 3, 5: 3}[capacity]
    assert_close([past[0][:, :, :held]], [keys[:, :, -held:]])


def test_a_sink_is_a_key_whose_value_is_zero():
    k, v = (np.pad(x, [(0, 0), (0, 1), (0, 0)]) for x in (K, V))
    mask = np.broadcast_to(np.where(np.tri(9, 10), 0, -np.inf), (1, 4, 9, 10)).astype(np.float32)
    mask[..., 9] = SINK[:, None]

    assert_close(
        step(0, 9, more=[None] * 4 + [SINK])[:1], answers("Attention", [Q, k, v, mask], **STANDARD_HEADS)
    )


def test_padding_changes_no_other_row_and_is_alone_unspecified():
    y, keys, values = step(0, 9)
    fresh = [np.concatenate([x[:, 3:7], x[:, 5:9]]) for x in (Q, K, V)]
    past = [np.concatenate([x, x]) for x in (keys, values)]
    inputs = [*fresh, *past, i32([4, 8]), i32(9), *[None] * 9, i32([2, 4])]
    found = Trial("", inputs, HEADS, 3).draft(GQA, 17, "").evaluated()

    assert_close([found.values["y0"][0, :2], found.values["y0"][1]], [y[0, 3:5], y[0, 5:]])
    assert found.unspecified["y0"].sum(axis=2).tolist() == [[0, 0, 32, 32], [0] * 4]
    assert found.unspecified["y1"][:, 0, :, 0].sum(axis=1).tolist() == [4, 0]
    assert not found.disputed


def test_a_cache_of_four_bits_is_the_float_cache_of_its_levels():
    levels = np.arange(32).reshape(1, 2, 2, 8) * 5 % 16
    packed = np.uint8(levels[..., ::2] + 16 * levels[..., 1::2])
    plain, scale = np.float32((levels - 8) / 4), np.float32([0.25])
    new, modes = (
        plain[:, :, 1].reshape(1, 1, 16),
        dict.fromkeys(("k_quant_type", "v_quant_type"), "PER_TENSOR"),
    )
    given = [Q[:, :1], new, new, packed, packed, i32([2]), i32(3), *[None] * 5, scale, scale]
    y, keys, _ = answers(GQA, given, 3, kv_cache_bit_width=4, **modes, **HEADS)

    assert_close([y], answers(GQA, [*given[:3], plain, plain, *given[5:7]], **HEADS))
    assert (keys == packed[:, :, [0, 1, 1]]).all()


def test_the_multi_head_operators_are_a_projection_and_the_standard_attention():
    x, w, added, past, bias = drawn((2, 3, 5), (5, 24), (24,), (2, 2, 2, 2, 4), (1, 2, 3, 5))
    ends, qkv = i32([5, 4]), np.split(x @ w, 3, axis=2)
    mask = np.float32(np.where(np.arange(5) < ends[:, None, None, None], bias, -np.inf))
    standard = [*np.split(x @ w + added, 3, axis=2), mask, *past]
    y, *present = answers("Attention", standard, 3, is_causal=1, q_num_heads=2, kv_num_heads=2)
    own = {"num_heads": 2, "unidirectional": 1}

    assert_close(answers(MHA, [*qkv, added, ends, bias, *past], 3, **own), [y, *present])
    assert_close(answers("com.microsoft.Attention", [x, w, added, ends, past, bias], 2, **own), [y, present])


def test_a_beam_attends_to_the_rows_that_it_came_from():
    q, k, v, keys, values = drawn(*[(2, 1, 8)] * 3, *[(2, 2, 4, 4)] * 2)
    sources = i32([[[1, 0, 0, 0], [1, 1, 0, 0]]])
    given = [q, k, v, None, None, keys, values, i32([2]), i32([2]), sources]
    got = answers(
        "com.microsoft.DecoderMaskedMultiHeadAttention", given, num_heads=2, past_present_share_buffer=1
    )
    past = [np.stack([x[[1, 1], :, 0], x[:, :, 1]], axis=2) for x in (keys, values)]

    assert_close(got, answers("Attention", [q, k, v, None, *past], 3, q_num_heads=2, kv_num_heads=2)[:1])


def test_qattention_is_attention_of_what_is_dequantised():
    x, w, added, scales = drawn((2, 3, 5), (5, 12), (12,), (12,))
    x, w, scales, zeros = np.uint8(x * 99 + 99), np.int8(w * 99), scales / 99, np.arange(12, dtype=np.int8)
    given = [x, w, added, np.float32(0.01), scales, None, np.uint8(90), zeros]
    floats = [answers("DequantizeLinear", [given[at], given[3 + at], given[6 + at]])[0] for at in (0, 1)]
    wanted = answers("com.microsoft.Attention", [*floats, added], num_heads=2)

    assert_close(answers("com.microsoft.QAttention", given, num_heads=2), wanted)


def test_working_in_blocks_changes_nothing(monkeypatch):
    settings = {"more": [None, None, None, *drawn((1, 4, 9, 9)), SINK], "local_window_size": 4}
    wanted = step(0, 9, **settings)
    monkeypatch.setattr(attending, "_MOST_SCORES", 20)

    assert_close(step(0, 9, **settings), wanted)


def test_what_is_not_modelled_or_not_valid_gets_no_answer():
    with pytest.raises(NotImplementedError):
        step(0, 9, of_a_later_release=1)
    with pytest.raises(Undefined):
        step(3, 4)  # without the cache of the first three


def test_the_reported_window_has_the_expected_outputs(shared):
    folder = shared / "data/reported-graphs/gqa_window"
    graph = onnx.load(folder / "model.onnx").graph
    inputs, outputs = (
        [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in sorted(folder.glob(f"*/{side}_*.pb"))]
        for side in ("input", "output")
    )
    given = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    found = evaluate(graph.node, given | dict(zip("qkv", inputs, strict=True)), 17)

    assert_close([found.values[each.name] for each in graph.output], outputs)

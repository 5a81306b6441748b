"""Each oracle gives what a composition of standard operators does, on the trials that the suite draws."""

import itertools
import math
from dataclasses import replace
from pathlib import Path
from statistics import NormalDist

import numpy as np
import onnx
import pytest

from opverdict.core.compare import compare_values
from opverdict.core.values import from_numpy
from opverdict.generated.drafts import Trial, node
from opverdict.generated.evaluation import evaluate
from opverdict.generated.families import load_families
from opverdict.generated.numbers import rounded
from opverdict.generated.oracles import attribute_value
from opverdict.generated.samplers import sampled_drafts
from opverdict.generated.sites import ints, onnx_type

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # oracles overflow on purpose
SAMPLE = Path(__file__).parents[4] / "shared/data/reported-graphs/skip_rms_const_f16"


@pytest.fixture(scope="module", autouse=True)
def _families():
    load_families()


def op(operator, *inputs, outputs=1, **attributes):
    draft = Trial("", inputs, attributes, outputs).draft(operator, onnx.defs.onnx_opset_version(), "")
    found = [*map(draft.evaluated().values.get, draft.outputs)]
    return found[0] if outputs == 1 else found


def f32(value):
    return np.asarray(value).astype(np.float32)


def unpack(packed, bits, count):
    return op("Unpack", packed, ints(count), bits=bits)


def dequantise(codes, scales, zeros, axis, block):
    """DequantizeLinear takes no float zero point, so that is subtracted apart."""
    scales = f32(scales)
    shift = op(
        "DequantizeLinear", np.ones(codes.shape, np.uint8), f32(scales * zeros), axis=axis, block_size=block
    )
    return op("DequantizeLinear", codes, scales, axis=axis, block_size=block).astype(np.float64) - shift


def matmul_n_bits(a, b, scales, zeros=None, g_idx=None, bias=None, *, K, N, block_size, bits=4, **_):
    w = np.zeros((N, K))
    if b.size:
        scales, codes = scales.reshape(N, -1), unpack(b.reshape(N, -1), bits, K)
        zeros = np.full(scales.shape, 2 ** (bits - 1)) if zeros is None else zeros.reshape(N, -1)
        zeros = unpack(zeros, bits, scales.shape[1]) if zeros.dtype == np.uint8 else zeros
        if g_idx is not None:
            scales, zeros, block_size = (
                op("Gather", scales, g_idx, axis=1),
                op("Gather", zeros, g_idx, axis=1),
                1,
            )
        w = dequantise(codes, scales, zeros, 1, block_size)
    return [op("MatMul", a.astype(np.float64), w.T) + (0 if bias is None else bias)]


def skip_rms(x, skip, gamma, bias=0, epsilon=1e-12):
    total = x + skip + bias
    return [op("RMSNormalization", total, gamma, epsilon=epsilon), None, None, total]


def skip_layer(x, skip, gamma, beta=None, bias=0, epsilon=1e-12):
    total = x + skip + bias
    return [*op("LayerNormalization", total, gamma, beta, epsilon=epsilon, outputs=3), total]


def embed(ids, kinds, words, places, segments, gamma, beta, mask=None, at=None, epsilon=1e-12, **_):
    total = op("Gather", words, ids) + op("Gather", places, np.arange(ids.shape[1]) if at is None else at)
    total = total if kinds is None else total + op("Gather", segments, kinds)
    index = None if mask is None else np.int32([[*row, 0].index(0) for row in mask])
    return [op("LayerNormalization", total, gamma, beta, epsilon=epsilon), index, total]


def quantised_embed(*inputs, **attributes):
    given = zip(inputs[2:7], inputs[8:13], inputs[13:], strict=True)
    weights = [None if each[0] is None else op("DequantizeLinear", *each) for each in given]
    return embed(*inputs[:2], *weights, inputs[7], **attributes)


def gather(data, indices, scales, zeros=None, *, gather_axis=0, quantize_axis=1, block_size=128, bits=4):
    size, usual = data.shape[gather_axis], 0
    if data.dtype == np.uint8:
        data, usual = unpack(data, bits, data.shape[-1] * 8 // bits), 2 ** (bits - 1)
        zeros = None if zeros is None else unpack(zeros, bits, scales.shape[-1])
    shape = list(data.shape)
    shape[quantize_axis] = scales.shape[quantize_axis]
    zeros, block = usual if zeros is None else f32(zeros), block_size or data.shape[quantize_axis]
    table = dequantise(data, np.broadcast_to(scales, shape), zeros, quantize_axis, block)
    table = op("Pad", table, ints([0, 1]), None, ints([gather_axis]))  # for indices that are outside
    indices = np.where((indices >= -size) & (indices < size), indices % size, size)
    return [op("Gather", table, indices, axis=gather_axis)]


def activate(g, linear, activation_type="relu", swiglu_fusion=0, swiglu_limit=math.inf, **others):
    if swiglu_fusion:
        g, linear = (g[:, ::2], g[:, 1::2]) if swiglu_fusion == 1 else np.split(g, 2, axis=1)
    if activation_type == "swiglu":
        alpha, is_late = others.get("activation_alpha"), others.get("swiglu_limit_after_activation")
        y = op("Swish", g if is_late else g.clip(max=swiglu_limit), alpha=alpha)
        factor = linear.clip(-swiglu_limit, swiglu_limit) + others.get("activation_beta", 0)
        return (y.clip(max=swiglu_limit) if is_late else y) * factor
    if activation_type in ("gelu", "geglu"):
        return op("Gelu", g, approximate="tanh") * linear
    y = op({"silu": "Swish", "identity": "Identity"}.get(activation_type, "Relu"), g)
    return (y * y if activation_type == "relu2" else y) * linear


def moe(x, logits, w1, b1, w2, b2=None, w3=None, b3=None, shares=None, k=1, **attributes):
    """Every expert takes every token."""
    rows, total = x.reshape(-1, x.shape[-1]).astype(np.float64), 0
    chosen = op("TopK", logits, ints([k]), outputs=2)[1]
    shares = op("GatherElements", op("Softmax", logits) if shares is None else shares, chosen, axis=1)
    if attributes.get("normalize_routing_weights"):
        shares = op("LpNormalization", shares, p=1)
    for expert in range(len(w1)):

        def dense(a, w, b, at=expert):
            return op("Gemm", a, w[at], None if b is None else b[at], transB=1)

        hidden = activate(dense(rows, w1, b1), 1 if w3 is None else dense(rows, w3, b3), **attributes)
        total = total + dense(hidden, w2, b2) * (shares * (chosen == expert)).sum(axis=1, keepdims=True)
    return [total.reshape(x.shape)]


def quantised_moe(*inputs, block_size=None, expert_weight_bits=4, **attributes):
    inputs, dense = [*inputs, *[None] * 21], []
    for at in range(3):
        (w, scales, bias), zeros = inputs[2 + 3 * at : 5 + 3 * at], inputs[11 + at]
        bits = attributes.get(f"fc{at + 1}_expert_weight_bits", expert_weight_bits)
        if w is not None and w.dtype == np.uint8:
            codes = unpack(w, bits, w.shape[-1] * 8 // bits)
            zeros = (
                np.full(scales.shape, 2 ** (bits - 1))
                if zeros is None
                else unpack(zeros, bits, scales.shape[-1])
            )
            w = dequantise(codes, *np.atleast_3d(scales, zeros), 2, block_size or codes.shape[-1])
        elif w is not None and block_size:
            w = f32(w) * np.kron(scales, np.ones((block_size, block_size)))[:, : w.shape[1], : w.shape[2]]
        elif w is not None:
            w = f32(w) * inputs[15 + at][:, None, None]
        dense += [w, bias]
    return moe(*inputs[:2], *dense, inputs[14], **attributes)


# With the step from one draft that is taken to the next.
COMPOSITIONS = {
    "MatMulNBits": (matmul_n_bits, 5),
    "SimplifiedLayerNormalization": (lambda *given, **named: [op("RMSNormalization", *given, **named)], 1),
    "SkipSimplifiedLayerNormalization": (skip_rms, 1),
    "SkipLayerNormalization": (skip_layer, 1),
    "EmbedLayerNormalization": (embed, 1),
    "QEmbedLayerNormalization": (quantised_embed, 1),
    "Gelu": (lambda x: [op("Gelu", x)], 1),
    "BiasGelu": (lambda x, bias: [op("Gelu", x + bias)], 1),
    "FastGelu": (
        lambda x, bias=0: [0.5 * (z := x + bias) * (1 + op("Tanh", 0.797885 * z + 0.035677 * z**3))],
        1,
    ),
    "QuickGelu": (lambda x, alpha=1.702: [x * op("Sigmoid", alpha * x)], 1),
    "GatherBlockQuantized": (gather, 1),
    "MoE": (moe, 1),
    "QMoE": (quantised_moe, 2),
}


def drafts_of(operator, step=1):
    name = operator if operator.startswith("Simplified") else f"com.microsoft.{operator}"
    drafts = itertools.takewhile(lambda draft: "/float16/" not in draft.name, sampled_drafts(name, 0))
    # The compositions go element by element.
    small = (each for each in drafts if all(np.size(x) < 20_000 for x in each.values.values()))
    return itertools.islice(small, None, None, step)


@pytest.mark.parametrize(
    "operator", [pytest.param(name, marks=[pytest.mark.slow] * ("M" in name)) for name in COMPOSITIONS]
)
def test_an_oracle_agrees_with_standard_operators(operator):
    (composition, step), compared = COMPOSITIONS[operator], 0
    for draft in drafts_of(operator, step):
        [subject], found = draft.nodes, draft.evaluated()
        if not all(np.isfinite(f32(found.values[name])).all() for name in draft.outputs):
            continue
        attributes = {each.name: attribute_value(each) for each in subject.attribute}
        composed = composition(*map(draft.values.get, subject.input), **attributes)
        tolerance = replace(found.allowance, fixed=0).tolerance(found.dtypes)
        if "Gather" in operator:  # for the zero points, which are subtracted apart
            tolerance = replace(tolerance, atol=1e-4)
        for name, wanted in zip(subject.output, composed, strict=False):
            if name and wanted is not None:
                got = found.values[name]
                wanted = from_numpy(rounded(wanted, got.dtype.name))
                assert not compare_values(from_numpy(got), wanted, tolerance), draft.name
                compared += 1
    assert compared >= 8


def test_the_codes_of_bitsandbytes():
    """NF4's are quantiles of a normal distribution, as its paper builds them."""

    def quantiles(count):
        return [NormalDist().inv_cdf(p) for p in np.linspace(0.9677083, 0.5, count + 1)[:-1]]

    def book(kind):
        codes, sizes = np.frombuffer(bytes.fromhex("0123456789abcdef"), np.uint8), {"K": 1, "N": 16}
        return op(
            "com.microsoft.MatMulBnb4", f32([1]), codes, f32([12]), block_size=16, quant_type=kind, **sizes
        )

    normal = np.sort([*quantiles(8), 0, *np.negative(quantiles(7))])
    assert np.allclose(book(1), 12 * normal / normal.max(), atol=1e-5)
    assert sorted(book(0)[:8]) == sorted(-book(0)[8:]) == [0, 1 / 16, 2, 3, 4, 6, 8, 12]


def _at_level(a, level):
    random, (n, k) = np.random.RandomState(0), (40, a.shape[-1])
    weight = [
        random.randint(128, 256, (n, k // 32, 16)).astype(np.uint8),
        f32(random.uniform(1, 2, (n, k // 32))),
    ]
    sizes = {"K": k, "N": n, "block_size": 32, "accuracy_level": level}
    found = Trial("", [a, *weight], sizes).draft("com.microsoft.MatMulNBits", 17, "").evaluated()
    return found.values["y0"], found.allowance.tolerance(found.dtypes).atol


def _quantised(a, highest):
    blocks = a.reshape(len(a), -1, 32)
    steps = np.abs(blocks).max(axis=-1, keepdims=True) / highest
    return f32(np.rint(blocks / steps) * steps).reshape(a.shape)


def _cast(a, dtype):
    return f32(op("Cast", a, to=onnx_type(dtype)))


@pytest.mark.parametrize("k", [32, 1024])
@pytest.mark.parametrize(
    ("level", "permitted", "too_coarse"),
    [
        (0, lambda a: a, lambda a: _cast(a, "float16")),
        (1, lambda a: a, lambda a: _cast(a, "float16")),
        (2, lambda a: _cast(a, "float16"), lambda a: _cast(a, "bfloat16")),
        (3, lambda a: _cast(a, "bfloat16"), lambda a: _cast(a, "float8_e4m3fn")),
        (4, lambda a: _quantised(a, 127), lambda a: _quantised(a, 31)),
    ],
)
def test_an_accuracy_level_allows_its_own_rounding_and_no_coarser(k, level, permitted, too_coarse):
    a = f32(np.random.RandomState(1).normal(size=(50, k)))
    y, allowed = _at_level(a, level)

    errors = [np.abs(_at_level(change(a), 0)[0] - y).max() for change in (permitted, too_coarse)]
    assert errors[0] <= allowed < errors[1]


def test_int8_is_allowed_errors_that_all_lean_one_way():
    a = f32(np.resize([127, *[1.4] * 31], (1, 1024)))
    y, allowed = _at_level(a, 4)

    assert np.abs(_at_level(_quantised(a, 127), 0)[0] - y).max() <= allowed * 1.005  # it has three digits


@pytest.mark.parametrize(
    ("operator", "attribute", "value"),
    [
        ("MatMulNBits", "weight_prepacked", 1),
        ("MoE", "use_sparse_mixer", 1),
        ("QMoE", "quant_type", "nvfp4"),
        *((name, "of_a_later_release", 0) for name in (*COMPOSITIONS, "MatMulBnb4")),
    ],
)
def test_what_is_not_modelled_is_not_ignored(operator, attribute, value):
    draft = next(drafts_of(operator))
    draft.nodes[0].attribute.extend(node("", "", "", **{attribute: value}).attribute)

    with pytest.raises(NotImplementedError):
        draft.evaluated()


@pytest.mark.skipif(not SAMPLE.is_dir(), reason="../shared is absent")
def test_it_gives_the_answer_of_a_reported_case():
    graph = onnx.load(SAMPLE / "model.onnx").graph
    *feeds, expected = (
        onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(SAMPLE.glob("*/*.pb"))
    )
    given = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    given |= {each.name: feed for each, feed in zip(graph.input, feeds, strict=True)}

    assert np.array_equal(evaluate(graph.node, given, 17).values["y"], expected)


@pytest.mark.slow
def test_the_suite_finds_a_constant_gamma_that_an_old_release_loses(cli):
    cases = "SkipSimplifiedLayerNormalization/1/float16/.*constant=gamma"
    _, report = cli.run_json("contrib", "-e", "cpu@1.20.0", "-e", "cpu", "-k", cases, timeout=600)

    old, new = (run["results"] for run in report["runs"])
    assert {(each["outcome"], "Missing Input" in each["message"], each["disputed"]) for each in old} == {
        ("error", True, None)
    }
    assert {each["outcome"] for each in new} == {"pass"}

"""Matrix products, convolutions and attention, in floats and in bytes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from opverdict.generated.accuracy import accumulated, approximated, largest
from opverdict.generated.numbers import Array
from opverdict.generated.oracles import ORACLES, Answer, Call, Oracle
from opverdict.generated.sites import Data, Shape
from opverdict.timing_suite.workloads import (
    BOTH,
    HALF,
    SINGLE,
    Fed,
    Weight,
    Workload,
    scalar,
    sized,
    workloads,
)

_SMALL = 2.0**-4  # weights, so that sums stay far inside float16's range
_BYTES = ("uint8",)


def cancelling(terms: int) -> Oracle:
    """For long float16 sums, where the allowances of `generated` would let any answer pass.

    Those hold for the worst order of adding, in which all terms of one sign come first. Here the terms are
    random around zero and no kernel sorts them, so a partial sum is about as large as the largest whole one.
    """

    def answer(call: Call) -> Answer:
        usual = ORACLES[call.operator](call)
        if call.dtype != "float16":
            return usual
        return replace(usual, allowance=accumulated(usual.outputs[0], terms))

    return answer


def _attention_oracle(call: Call) -> Answer:
    usual = ORACLES["Attention"](call)
    if call.dtype != "float16":
        return usual
    (q, k, v), (y, *_, scores) = call.inputs, usual.outputs
    # An error e in a score moves its weight w by e * w * (1 - w), at most e / 4, between values that are at
    # most twice the largest apart. Errors in several scores are independent, and each then counts for less.
    of_scores = accumulated(scores, q.shape[3]) * (largest(v) / 2)
    return replace(usual, allowance=of_scores + accumulated(y, k.shape[2]) + approximated(largest(y) / 4))


def products() -> Iterator[Workload]:
    for section in (_matrices, _convolutions, _attention, _quantised):
        yield from section()


def _matrices() -> Iterator[Workload]:
    for dtypes, label, m, k, n in (
        (BOTH, "bert-base-ffn", 128, 768, 3072),
        (BOTH, "bert-base-projection", 128, 768, 768),
        (SINGLE, "minilm-ffn-out", 256, 1536, 384),
        (SINGLE, "vit-small-qkv", 197, 384, 1152),
        (SINGLE, "swin-tiny-qkv", 3136, 96, 288),
        (BOTH, "gpt2-decode-ffn", 4, 768, 3072),
    ):
        inputs = Fed((1, m, k)), Weight((k, n), _SMALL)
        yield from workloads("MatMul", dtypes, sized(label, m, k, n), *inputs, oracle=cancelling(k))
    for dtypes, label, heads, m, k, n in (
        (BOTH, "vit-base-scores", 12, 197, 64, 197),
        (SINGLE, "bert-base-context", 12, 128, 128, 64),
    ):
        pair = Fed((1, heads, m, k)), Fed((1, heads, k, n))
        yield from workloads("MatMul", dtypes, sized(label, heads, m, k, n), *pair, oracle=cancelling(k))
    for dtypes, label, m, k, n, transposes in (
        (BOTH, "resnet50-classifier", 8, 2048, 1000, 1),
        (SINGLE, "mobilenetv2-classifier", 32, 1280, 1000, 1),
        (BOTH, "gpt2-projection", 256, 768, 768, 0),
    ):
        operands = Fed((m, k)), Weight((n, k) if transposes else (k, n), _SMALL), Weight((n,))
        name = sized(label, m, k, n)
        yield from workloads("Gemm", dtypes, name, *operands, oracle=cancelling(k + 1), transB=transposes)


def _convolutions() -> Iterator[Workload]:
    yield from _conv(BOTH, "resnet50-stem-7x7-stride2", (1, 3, 224, 224), 64, 7, stride=2)
    yield from _conv(BOTH, "resnet50-3x3", (1, 64, 56, 56), 64, 3)
    yield from _conv(BOTH, "resnet50-3x3", (1, 256, 14, 14), 256, 3)
    yield from _conv(SINGLE, "resnet50-3x3-stride2", (1, 128, 56, 56), 128, 3, stride=2)
    yield from _conv(BOTH, "resnet50-1x1", (1, 64, 56, 56), 256, 1)
    yield from _conv(SINGLE, "resnet50-1x1", (1, 1024, 14, 14), 256, 1)
    yield from _conv(SINGLE, "mobilenetv2-stem-3x3-stride2", (1, 3, 224, 224), 32, 3, stride=2)
    yield from _conv(BOTH, "mobilenetv2-depthwise-3x3", (1, 144, 56, 56), 144, 3, group=144)
    yield from _conv(SINGLE, "convnext-tiny-depthwise-7x7", (1, 192, 28, 28), 192, 7, group=192)
    yield from _conv(SINGLE, "resnext50-grouped-3x3", (1, 256, 28, 28), 256, 3, group=32)
    yield from _conv(SINGLE, "vit-small-patches-16x16", (1, 3, 224, 224), 384, 16, stride=16)
    yield from _conv(SINGLE, "whisper-tiny-1d", (1, 80, 3000), 384, 3)
    x, w = Fed((1, 256, 32, 32)), Weight((256, 128, 2, 2), _SMALL)
    yield from workloads("ConvTranspose", SINGLE, sized("unet-up-2x2", *x.shape), x, w, strides=[2, 2])


def _conv(
    dtypes: Sequence[str], label: str, shape: Shape, features: int, taps: int, stride: int = 1, group: int = 1
) -> Iterator[Workload]:
    rank, channels = len(shape) - 2, shape[1] // group
    return workloads(
        "Conv",
        dtypes,
        f"{sized(label, *shape)}-to-{features}",
        Fed(shape),
        Weight((features, channels, *[taps] * rank), _SMALL),
        Weight((features,), _SMALL),
        oracle=cancelling(channels * taps**rank + 1),
        kernel_shape=[taps] * rank,
        strides=[stride] * rank,
        pads=[0 if stride == taps else taps // 2] * 2 * rank,
        group=group,
    )


def _attention() -> Iterator[Workload]:
    for dtypes, label, heads, shared_heads, queries, keys, size, is_causal in (
        (BOTH, "bert-base", 12, 12, 128, 128, 64, None),
        (SINGLE, "vit-base", 12, 12, 197, 197, 64, None),
        (BOTH, "gpt2-causal", 12, 12, 256, 256, 64, 1),
        (SINGLE, "llama3-8b-decode", 32, 8, 1, 512, 128, None),
        (HALF, "qwen2-0.5b-causal", 14, 2, 128, 128, 64, 1),
    ):
        q = Fed((1, heads, queries, size), 4)  # large enough that the weights differ, and the outputs too
        k = v = Fed((1, shared_heads, keys, size))
        name, oracle = sized(label, heads, queries, keys, size), _attention_oracle
        yield from workloads("Attention", dtypes, name, q, k, v, opset=23, oracle=oracle, is_causal=is_causal)


def _quantised() -> Iterator[Workload]:
    """Weights have seven bits, so that a pair of products fits the 16 that AVX2 adds them in. Scales are
    powers of two, so that requantising is exact.
    """
    zero, no_zero = scalar(128, "uint8"), scalar(0, "int8")
    for label, m, k, n in (("bert-base-ffn", 128, 768, 3072), ("bert-base-projection", 128, 768, 768)):
        a, b, name = Fed((1, m, k), 127, 128), Weight((k, n), 63, dtype="int8"), sized(label, m, k, n)
        yield from workloads("MatMulInteger", _BYTES, name, a, b, zero, no_zero)
        scaled = a, scalar(2**-5), zero, b, scalar(2**-8), no_zero, scalar(2**-2), zero
        yield from workloads("QLinearMatMul", _BYTES, name, *scaled)
    for label, shape, features, taps, group in (
        ("resnet50-3x3", (1, 64, 56, 56), 64, 3, 1),
        ("resnet50-1x1", (1, 512, 28, 28), 128, 1, 1),
        ("mobilenetv2-depthwise-3x3", (1, 144, 56, 56), 144, 3, 144),
    ):
        x, w = Fed(shape, 127, 128), Weight((features, shape[1] // group, taps, taps), 31, dtype="int8")
        name, y_scale = f"{sized(label, *shape)}-to-{features}", scalar(2**-2 if group == 1 else 2**-5)
        inputs = x, scalar(2**-5), zero, _even(w), scalar(2**-8), no_zero, y_scale, zero, _odd(features)
        yield from workloads("QLinearConv", _BYTES, name, *inputs, pads=[taps // 2] * 4, group=group)


def _even(weights: Weight) -> Callable[[Data], Array]:
    """With an odd bias, every sum is odd, so none is a tie, which QLinearConv may round either way."""
    return lambda data: weights.draw(data) * 2


def _odd(count: int) -> Callable[[Data], Array]:
    return lambda data: data.uniform((count,), -1000, 1000, "int32") | 1

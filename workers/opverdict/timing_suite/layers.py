"""What lies between a model's products. A batch is as large as it takes to make a call worth timing."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.generated.sites import Shape, ints
from opverdict.timing_suite.products import cancelling
from opverdict.timing_suite.workloads import (
    BOTH,
    HALF,
    SINGLE,
    Fed,
    Input,
    Weight,
    Workload,
    scalar,
    sized,
    workloads,
)


def layers() -> Iterator[Workload]:
    for section in (_normalisations, _elementwise, _reductions, _pools, _movement, _conversions):
        yield from section()


def _layer(
    operator: str, dtypes: Sequence[str], label: str, x: Fed, *others: Input, **options: Any
) -> Iterator[Workload]:
    return workloads(operator, dtypes, sized(label, *x.shape), x, *others, **options)


def _affine(size: int) -> tuple[Weight, Weight]:
    return Weight((size,), 0.5, centre=1), Weight((size,), 0.5)


def _normalisations() -> Iterator[Workload]:
    yield from _layer("LayerNormalization", BOTH, "bert-base", Fed((2, 512, 768)), *_affine(768), opset=17)
    yield from _layer("LayerNormalization", SINGLE, "swin-tiny", Fed((2, 3136, 96)), *_affine(96), opset=17)
    scale, _ = _affine(4096)
    yield from _layer("RMSNormalization", BOTH, "llama3-8b", Fed((1, 256, 4096)), scale, opset=23)
    variance, mean = _affine(64)
    x = Fed((2, 64, 112, 112))
    yield from _layer("BatchNormalization", SINGLE, "resnet50", x, *_affine(64), mean, variance)
    yield from _layer("InstanceNormalization", BOTH, "cyclegan", Fed((1, 128, 64, 64)), *_affine(128))
    x, label = Fed((1, 640, 32, 32)), "stable-diffusion-unet"
    yield from _layer("GroupNormalization", HALF, label, x, *_affine(640), opset=21, num_groups=32)
    yield from _layer("Softmax", BOTH, "vit-base-scores", Fed((1, 12, 197, 197), 4))
    yield from _layer("Softmax", SINGLE, "gpt2-vocabulary", Fed((16, 50257), 8))
    yield from _layer("Softmax", SINGLE, "deeplabv3-classes", Fed((1, 21, 129, 129), 4), axis=1)
    yield from _layer("LogSoftmax", SINGLE, "whisper-vocabulary", Fed((8, 51865), 8))


def _elementwise() -> Iterator[Workload]:
    residual, hidden = Fed((1, 256, 56, 56)), Fed((1, 128, 3072), 4)
    yield from _layer("Add", BOTH, "resnet50-residual", residual, residual)
    yield from _layer("Add", HALF, "bert-base-bias", Fed((1, 384, 3072), 4), Weight((3072,)))
    yield from _layer("Mul", SINGLE, "efficientnet-b0-excite", Fed((3, 144, 56, 56)), Fed((3, 144, 1, 1)))
    yield from _layer("Div", SINGLE, "bert-base-scores", Fed((1, 12, 320, 320), 4), scalar(8))
    yield from _layer("Relu", HALF, "resnet50", residual)
    yield from _layer("Sigmoid", BOTH, "yolov8n", Fed((1, 32, 160, 160), 4))
    yield from _layer("HardSwish", SINGLE, "mobilenetv3", Fed((4, 16, 112, 112), 4), opset=14)
    yield from _layer("Erf", SINGLE, "bert-base-gelu", hidden)
    yield from _layer("Tanh", SINGLE, "gpt2-gelu", Fed((1, 256, 3072), 4))
    yield from _layer("Gelu", BOTH, "bert-base", hidden, opset=20)
    mask, scores = Fed((1, 1, 256, 256), dtype="bool"), Fed((1, 12, 256, 256), 4)
    yield from workloads("Where", SINGLE, sized("gpt2-mask", *scores.shape), mask, scores, scalar(-16))


def _reductions() -> Iterator[Workload]:
    yield from _layer("ReduceMean", BOTH, "bert-base", Fed((6, 512, 768)), axes=[-1], oracle=cancelling(768))
    yield from _layer("ReduceSum", SINGLE, "minilm-pooling", Fed((32, 256, 384)), ints([1]))
    yield from _layer("ReduceMax", SINGLE, "yolov8-classes", Fed((3, 80, 8400)), axes=[1])
    yield from _layer("ReduceL2", SINGLE, "clip-embeddings", Fed((1024, 512)), axes=[-1])
    yield from _layer("ArgMax", SINGLE, "deeplabv3-classes", Fed((1, 21, 129, 129)), axis=1)


def _pools() -> Iterator[Workload]:
    halving = {"strides": [2, 2]}
    x = Fed((1, 64, 112, 112))
    yield from _layer("MaxPool", BOTH, "resnet50-3x3", x, kernel_shape=[3, 3], pads=[1] * 4, **halving)
    x = Fed((3, 128, 56, 56))
    yield from _layer("AveragePool", SINGLE, "densenet121-2x2", x, kernel_shape=[2, 2], **halving)
    yield from _layer("GlobalAveragePool", BOTH, "resnet50", Fed((12, 2048, 7, 7)), oracle=cancelling(49))


def _resize(dtypes: Sequence[str], label: str, shape: Shape, factor: int, mode: str) -> Iterator[Workload]:
    scales = np.array([1, 1, factor, factor], np.float32)
    return _layer("Resize", dtypes, f"{label}-{mode}-{factor}x", Fed(shape), None, scales, mode=mode)


def _movement() -> Iterator[Workload]:
    yield from _resize(BOTH, "yolov8n", (1, 128, 40, 40), 2, "nearest")
    yield from _resize(BOTH, "deeplabv3", (1, 21, 64, 64), 4, "linear")
    yield from _resize(SINGLE, "srcnn", (1, 3, 128, 128), 2, "cubic")
    yield from _layer("Transpose", BOTH, "bert-base-keys", Fed((3, 512, 12, 64)), perm=[0, 2, 3, 1])
    yield from _layer("Transpose", SINGLE, "bert-base-heads", Fed((2, 512, 12, 64)), perm=[0, 2, 1, 3])
    yield from _layer("Transpose", SINGLE, "convnext-tiny-to-nhwc", Fed((2, 96, 56, 56)), perm=[0, 2, 3, 1])
    table, tokens = Weight((30522, 128)), Fed((32, 512), 15260, 15260, "int64")
    yield from workloads("Gather", HALF, sized("electra-small-tokens", *tokens.shape), table, tokens)
    table, places = Weight((732, 12)), Fed((197, 197), 365, 365, "int64")
    yield from workloads("Gather", SINGLE, sized("beit-base-position-bias", *places.shape), table, places)
    cache, new = Fed((1, 8, 1023, 128)), Fed((1, 8, 1, 128))
    yield from _layer("Concat", SINGLE, "llama3-8b-cache", cache, new, axis=2)
    yield from _layer("DepthToSpace", SINGLE, "edsr", Fed((1, 256, 48, 48)), blocksize=2, mode="CRD")


def _conversions() -> Iterator[Workload]:
    shape, step = (2, 256, 56, 56), (scalar(2**-6), scalar(128, "uint8"))
    yield from _layer("QuantizeLinear", SINGLE, "resnet50", Fed(shape, 2), *step)
    yield from _layer("DequantizeLinear", ("uint8",), "resnet50", Fed(shape, 127, 128), *step)

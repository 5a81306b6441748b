"""onnxruntime's own operators, of which a 4-bit decoder is made."""

from collections.abc import Iterator

from opverdict.timing_suite.products import cancelling
from opverdict.timing_suite.workloads import BOTH, SINGLE, Fed, Weight, Workload, sized, workloads

_BLOCK = 32


def decoders() -> Iterator[Workload]:
    for section in (_products, _attention, _between):
        yield from section()


def _products() -> Iterator[Workload]:
    for dtypes, label, m, k, n, level in (
        (SINGLE, "qwen2-0.5b-ffn", 32, 896, 4864, 0),
        (SINGLE, "qwen2-0.5b-ffn", 32, 896, 4864, 4),
        (SINGLE, "smollm2-135m-ffn-out", 128, 1536, 576, 4),
        (BOTH, "llama3.2-1b-decode-projection", 1, 2048, 2048, 0),
        (SINGLE, "llama3.2-1b-decode-projection", 1, 2048, 2048, 4),
    ):
        yield from workloads(
            "com.microsoft.MatMulNBits",
            dtypes,
            f"{sized(label, m, k, n)}-level{level}",
            Fed((1, m, k)),
            Weight((n, k // _BLOCK, _BLOCK // 2), 127.5, 127.5, "uint8"),
            Weight((n, k // _BLOCK), 2**-7),
            oracle=cancelling(k),
            K=k,
            N=n,
            bits=4,
            block_size=_BLOCK,
            accuracy_level=level,
        )


def _attention() -> Iterator[Workload]:
    for dtypes, label, heads, shared_heads, queries, keys, size in (
        (BOTH, "qwen2-0.5b", 14, 2, 128, 128, 64),
        (SINGLE, "qwen2-0.5b-decode", 14, 2, 1, 4096, 64),
    ):
        new = Fed((1, queries, shared_heads * size))
        past = Fed((1, shared_heads, keys - queries, size)) if keys > queries else None
        yield from workloads(
            "com.microsoft.GroupQueryAttention",
            dtypes,
            sized(label, heads, queries, keys, size),
            *(Fed((1, queries, heads * size), 4), new, new, past, past),
            *(Fed((1,), 0, keys - 1, "int32"), Fed((), 0, keys, "int32")),
            outputs=3,
            num_heads=heads,
            kv_num_heads=shared_heads,
        )


def _between() -> Iterator[Workload]:
    x, scale = Fed((1, 256, 2048)), Weight((2048,), 0.5, centre=1)
    label, with_sum = sized("llama3.2-1b", *x.shape), (True, False, False, True)
    yield from workloads("SimplifiedLayerNormalization", SINGLE, label, x, scale, epsilon=1e-5)
    skipping = "com.microsoft.SkipSimplifiedLayerNormalization"
    yield from workloads(skipping, BOTH, label, x, x, scale, outputs=with_sum, epsilon=1e-5)
    positions, table = Fed((1, 256), 1023, 1023, "int64"), Weight((2048, 32))
    yield from workloads("com.microsoft.RotaryEmbedding", BOTH, label, x, positions, table, table)

"""Attention as exporters spell it, with its masks, caches and rotations."""

import math

import numpy as np

from opverdict.graph_suite.growth import broadcast_form, given
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import END, cast, commuted, cut, split
from opverdict.graph_suite.registry import FLOAT32, pattern

_NARROW = (*FLOAT32 * 5, "float16")
_RECENT = (13, 14, 17, 18, 21)
_HEADS_FIRST = [0, 2, 1, 3]
_MASKED = -10000


def _linear(g: PatternGraph, x: str, size: int) -> str:
    return g.op("Add", g.op("MatMul", x, g.weights([g.shape(x)[-1], size], 16)), g.data([size], -0.5, 0.5))


def _padding_mask(g: PatternGraph, rows: int, length: int) -> str:
    """Fusions take it to hold only zeros and ones, as a mask does, so no near miss changes its values."""
    kept = g.random.random_sample((rows, length)) < 0.7
    kept[np.arange(rows), g.random.randint(0, length, rows)] = True
    given_mask = g.feed(g.of(kept.astype(np.int64), g.pick("int64", "int32", g.dtype)))
    mask = g.op("Unsqueeze", g.aside(lambda: g.op("Unsqueeze", given_mask, axes=[1])), axes=[2])
    mask = mask if g.type(mask) == g.dtype else cast(g, mask, g.dtype)
    return g.op("Mul", g.op("Sub", 1, mask), g.often(_MASKED, -100, -2))


@pattern("spelt-attention_padded", dtypes=FLOAT32, opsets=(17, 17, 18, 21))
def bert(g: PatternGraph) -> str:
    rows, length, heads, size = g.pick(1, 2), g.number(2, 3), g.pick(1, 2, 2), g.pick(2, 4)
    hidden = heads * size
    g.named_sizes |= {length} - {hidden}  # with sizes that are all known, each product becomes a Gemm first
    x = g.feed(g.of(g.distinct([rows, length, hidden]) / 4))
    x = g.op("LayerNormalization", x, g.data([hidden], 0.5, 1), g.data([hidden], -0.5, 0.5), epsilon=0.25)
    q, k, v = (
        g.op("Transpose", g.op("Reshape", _linear(g, x, hidden), [0, 0, heads, size]), perm=order)
        for order in (_HEADS_FIRST, [0, 2, 3, 1], _HEADS_FIRST)
    )
    scores = g.op("Div", g.op("MatMul", q, k), g.usually(math.sqrt(size), size, math.sqrt(hidden)))
    weights = g.op("Softmax", g.op("Add", scores, _padding_mask(g, rows, length)), axis=g.usually(3, -1, 2))
    y = g.op("Reshape", g.op("Transpose", g.op("MatMul", weights, v), perm=_HEADS_FIRST), [0, 0, hidden])
    return g.op("Add", _linear(g, y, hidden), x)


@pattern("spelt-attention_packed", dtypes=_NARROW, opsets=(13, 14, 17, 18), weight=2)
def packed(g: PatternGraph) -> str:
    """Over the pixels of an image, with one product for queries, keys and values."""
    rows, heads, size, length = g.pick(1, 2), g.pick(1, 2, 2), g.pick(2, 4), g.pick(2, 4)
    hidden = heads * size
    x = g.op("Reshape", g.input(rows, hidden, 2, length // 2), [rows, hidden, length])
    x = g.op("MatMul", g.op("Transpose", x, perm=[0, 2, 1]), g.weights([hidden, 3 * hidden], 16))
    parts = split(g, g.op("Reshape", x, [rows, length, 3, heads, size]), 2, [1, 1, 1])
    q, k, v = g.usually(parts, parts[::-1], [parts[0], parts[0], parts[2]])
    q, v = (g.op("Squeeze", g.op("Transpose", each, perm=[2, 0, 3, 1, 4]), axes=[0]) for each in (q, v))
    k = g.op("Transpose", g.op("Squeeze", k, axes=[2]), perm=[0, 2, 3, 1])
    scores = g.op("MatMul", commuted(g, "Mul", q, g.often(size**-0.5, 0.3, -0.5, 0)), k)
    y = g.op("Transpose", g.op("MatMul", g.op("Softmax", scores, axis=-1), v), perm=_HEADS_FIRST)
    y = g.op("Reshape", y, g.often([rows, length, hidden], [rows * length, hidden], [length, rows, hidden]))
    if g.rank(y) == 2:
        factors = {"alpha": g.pick(None, 0.5), "beta": g.pick(None, 2), "transB": g.pick(0, 1)}
        return g.op("Gemm", y, g.weights([hidden, hidden], 16), g.data([hidden]), **factors)
    return _linear(g, y, g.varied(hidden, 3))


def _masked(g: PatternGraph, scores: str) -> str:
    *_, queries, keys = shape = g.shape(scores)
    way, low = (
        g.pick(None, "added", "causal", "chosen"),
        g.pick(-math.inf, -1000, float(np.finfo(np.float16).min)),
    )
    seen = np.tri(queries, keys, g.often(keys - queries, 0, keys - queries + 1), dtype=bool)
    if way == "added":
        return commuted(g, "Add", scores, given(g, g.data(broadcast_form(g, shape))))
    if way == "causal":
        return g.op("Add", scores, given(g, g.of(np.where(seen, 0, low))))
    return g.op("Where", given(g, seen), scores, low) if way else scores


def _attended(g: PatternGraph, q: str, k: str, v: str) -> str:
    rank, scale = g.rank(k), g.often(g.shape(q)[-1] ** -0.5, 0.3, -0.5)
    place = g.pick("scores", "divided", "query", "key", "both", None)
    factor = abs(scale) ** 0.5 if place == "both" else scale
    q = g.op("Mul", q, factor) if place in ("query", "both") else q
    k = g.op("Transpose", k, perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = g.op("MatMul", q, g.op("Mul", k, factor) if place in ("key", "both") else k)
    if place in ("scores", "divided"):
        scores = g.op("Mul", scores, scale) if place == "scores" else g.op("Div", scores, 1 / scale)
    if g.usually(False, True):
        scores = g.op("Mul", g.op("Tanh", g.op("Div", scores, 2)), 2)
    return g.op("MatMul", g.op("Softmax", _masked(g, scores), axis=g.usually(-1, -2, rank - 1)), v)


@pattern("spelt-attention", dtypes=_NARROW, opsets=_RECENT, weight=3)
def scaled_dot_product(g: PatternGraph) -> str:
    batch, size, queries = g.pick([1, 2], [2, 2], [2], []), g.pick(2, 4, 8), g.number(1, 4)
    keys, shared = (
        g.pick(queries, queries + 1, max(queries, size)),
        g.usually(batch, [1] * len(batch), batch[1:]),
    )
    q, k = g.input(*batch, queries, size), g.input(*shared, keys, size)
    return _attended(g, q, k, g.input(*shared, keys, g.usually(size, 3)))


@pattern("spelt-attention_grouped", dtypes=_NARROW, opsets=_RECENT, weight=2)
def grouped(g: PatternGraph) -> str:
    """Several heads of queries share one of keys and values, which come after those of the cache."""
    rows, groups, size, new, past = (
        g.pick(1, 2),
        g.pick(1, 2, 2),
        g.pick(2, 4),
        g.number(1, 2),
        g.number(0, 2),
    )
    axis = g.often(2, 1)  # on the other axis, the heads take turns

    def repeated() -> str:
        x = g.input(rows, groups, new, size)
        if past:
            x = g.op("Concat", g.input(rows, groups, past, size), x, axis=g.pick(2, -2))
            g.outputs.append(x)
        sizes = [rows, *((groups, 2) if axis == 2 else (2, groups)), past + new, size]
        x = g.op("Expand", g.op("Unsqueeze", x, axes=[axis]), sizes)
        return g.op("Reshape", x, [rows, 2 * groups, past + new, size])

    return _attended(g, g.input(rows, 2 * groups, new, size), repeated(), repeated())


@pattern("MatMul-Add-Softmax")
def biased_softmax(g: PatternGraph) -> str:
    shape = g.sizes(g.number(2, 4))
    scores = g.op("MatMul", g.input(*shape[:-1], 3), g.input(3, shape[-1]))
    scores = g.op("Mul", scores, 0.5) if g.chance(0.5) else scores
    y = g.op("Softmax", _masked(g, scores), axis=g.pick(None, -1, g.axis(len(shape))))
    return g.op("Dropout", y) if g.chance(0.2) else y


def _rotated(g: PatternGraph, x: str, is_woven: bool) -> str:
    """Each pair (a, b) becomes (-b, a). A pair is two neighbours, or the same place in the two halves."""
    size = g.shape(x)[-1]
    half = g.usually(size // 2, 1)
    if not is_woven and g.chance(0.3):
        a, b = split(g, x, -1, [half, size - half])
    else:
        spans = [(0, size, 2), (1, size, 2)] if is_woven else [(0, half, 1), (half, END, 1)]
        a, b = (cut(g, x, -1, *span) for span in spans)
    a, b = g.often((a, b), (b, a))
    parts = [g.op("Neg", b) if g.chance(0.6) else g.op("Mul", b, -1), a][:: g.usually(1, -1)]
    if not is_woven:
        return g.op("Concat", *parts, axis=-1)
    stacked = g.op("Concat", *(g.op("Unsqueeze", each, axes=[-1]) for each in parts), axis=g.usually(-1, -2))
    return g.op("Reshape", stacked, [*g.shape(x)])


@pattern("spelt-RotaryEmbedding", dtypes=_NARROW, opsets=_RECENT, weight=3)
def rotary(g: PatternGraph) -> str:
    rows, heads, length, size, is_woven = (
        g.pick(1, 2),
        g.pick(1, 2, 3),
        g.number(1, 3),
        g.pick(4, 8),
        g.chance(0.4),
    )
    rest = g.pick(0, 0, 2)  # of a head, which is not turned
    whole = g.op("Transpose", g.input(rows, length, heads, size + rest), perm=_HEADS_FIRST)
    x = cut(g, whole, 3, 0, size) if rest else whole
    angles = g.random.uniform(
        -3, 3, [*g.usually([g.pick(1, rows), 1, length], [1, heads, 1], [length]), size]
    )
    if g.often(True, False):  # a fused kernel may read only one angle of each pair
        angles = angles[..., np.arange(size) // 2 if is_woven else np.arange(size) % (size // 2)]
    if g.chance(0.3):
        fed = g.feed(g.of(angles))
        cos, sin = g.op("Cos", fed), g.op("Sin", fed)
    else:
        cos, sin = (g.constant(given(g, g.of(each(angles).round(3)))) for each in (np.cos, np.sin))
    y = g.op("Add", g.op("Mul", x, cos), g.op("Mul", _rotated(g, x, is_woven), sin))
    return g.op("Concat", y, cut(g, whole, 3, size), axis=-1) if rest else y

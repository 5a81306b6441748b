"""MatMul and Gemm."""

import math
from collections.abc import Iterator

import numpy as np

from opverdict.generated.accuracy import EXACT, accumulated
from opverdict.generated.disputes import OVERFLOW, each_of, left_open, one_of
from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Array, Undefined, exact, kind_of, limits
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site

OPERAND_SHAPES: tuple[tuple[Shape, Shape], ...] = (
    ((3, 4), (4, 5)),
    ((4,), (4,)),
    ((4,), (4, 3)),
    ((3, 4), (4,)),
    ((4,), (2, 4, 3)),
    ((2, 3, 4), (4,)),
    ((2, 2, 3, 4), (4,)),
    ((1, 1), (1, 1)),
    ((2, 3, 4), (4, 5)),
    ((3, 4), (2, 4, 5)),
    ((2, 3, 4), (2, 4, 5)),
    ((2, 3, 4), (1, 4, 5)),
    ((3, 4), (1, 1, 4, 5)),
    ((2, 1, 3, 4), (3, 4, 2)),
    ((1, 3, 1, 4), (2, 1, 4, 1)),
    ((2, 1, 2, 2, 3), (1, 2, 1, 3, 2)),
    ((0, 4), (4, 3)),
    ((3, 4), (4, 0)),
    ((3, 0), (0, 2)),
    ((0,), (0,)),
    ((2, 3, 0), (0,)),
    ((2, 3, 0), (2, 0, 2)),
    ((0, 3, 4), (4, 2)),
    ((1, 3, 4), (0, 4, 2)),
)


def summed_products(total: Array, magnitude: Array, terms: int, dtype: str) -> Answer:
    """`magnitude` is the same sum over absolute values."""
    allowance = accumulated(magnitude, terms) if kind_of(dtype) == "float" else EXACT
    overflows = (magnitude > limits(dtype)[1]) & (magnitude != np.inf)
    if kind_of(dtype) != "float":
        return Answer([total], allowance, left_open(OVERFLOW, overflows))
    return Answer([total], allowance, each_of(OVERFLOW, total, overflows, np.inf, -np.inf, np.nan))


def _product(a: Array, b: Array) -> Array:
    if a.dtype == b.dtype == object and a.size and b.size:
        reach = max(1, np.abs(a).max()) * max(1, np.abs(b).max()) * a.shape[-1]
        if reach < 2**63:  # then 64 bits are exact too, and far quicker than Python's integers
            return np.asarray(np.matmul(a.astype(np.int64), b.astype(np.int64))).astype(object)
    return np.asarray(np.matmul(a, b), dtype=a.dtype)


@oracle("MatMul")
def matmul(call: Call) -> Answer:
    a, b = map(exact, call.inputs)
    return summed_products(_product(a, b), _product(np.abs(a), np.abs(b)), a.shape[-1], call.dtype)


@oracle("Gemm")
def gemm(call: Call) -> Answer:
    a, b, c = exact(call.input(0)), exact(call.input(1)), exact(call.input(2, np.array(0)))
    alpha, beta = call.attribute("alpha"), call.attribute("beta")
    if kind_of(call.dtype) == "int":
        if alpha % 1 or beta % 1:
            raise Undefined("the spec does not say where integers times a fraction are rounded")
        alpha, beta = int(alpha), int(beta)
    a = a.swapaxes(-1, -2) if call.attribute("transA") and a.ndim > 1 else a
    b = b.T if call.attribute("transB") else b
    bias = np.asarray(beta * c if beta else 0, dtype=a.dtype)
    magnitude = abs(alpha) * _product(np.abs(a), np.abs(b)) + np.abs(bias)
    answer = summed_products(alpha * _product(a, b) + bias, magnitude, a.shape[-1] + 2, call.dtype)
    if not beta and call.version < 29 and not np.isfinite(c.astype(np.float64)).all():
        reason = "by the formula 0 * NaN is NaN, but BLAS ignores C"
        return Answer(answer.outputs, answer.allowance, one_of(reason, lambda: [answer.outputs[0] + 0 * c]))
    return answer


def factor(site: Site, shape: Shape) -> Array:
    """Mostly positive, so that long sums stay large beside their tolerance."""
    return site.uniform(shape, -1, 2)


@forms("MatMul")
def ranks_and_batches(site: Site) -> Iterator[Trial]:
    for a, b in OPERAND_SHAPES:
        operands = [factor(site, a), factor(site, b)]
        yield Trial(label(a=a, b=b), operands)
        yield Trial(label(a=a, b=b, constant="b"), operands, constants=[1])
    operands = [factor(site, (2, 3, 4)), factor(site, (4, 5))]
    yield Trial("constant=a", operands, constants=[0])
    yield Trial("constant=both", operands, constants=[0, 1])
    yield Trial("dynamic", operands, has_dynamic_shapes=True)


@forms("Gemm")
def scalings_and_biases(site: Site) -> Iterator[Trial]:
    alpha, beta = (0.5, -1.5) if site.is_float else (2.0, 3.0)
    biases = [(3, 5), (5,), (1, 5), (3, 1), (1,), (1, 1), (), *([None] if site.version >= 11 else [])]
    for chosen in pairwise(
        c=biases,
        transA=[None, 1],
        transB=[None, 1],
        alpha=[None, alpha],
        beta=[None, beta, 0.0],
        constants=[None, (1, 2), (0,)],
    ):
        name, c, constants = label(**chosen), chosen.pop("c"), chosen.pop("constants")
        a = factor(site, (4, 3) if chosen["transA"] else (3, 4))
        b = factor(site, (5, 4) if chosen["transB"] else (4, 5))
        yield Trial(name, [a, b, None if c is None else site.uniform(c)], chosen, constants=constants or ())


@forms("Gemm")
def corners(site: Site) -> Iterator[Trial]:
    square = [factor(site, (4, 4)), factor(site, (4, 4))]
    for c in ((4,), (4, 1), (1, 4)):
        yield Trial(label("square", c=c), [*square, site.uniform(c)])
    operands = [*square, site.uniform((4, 4))]
    yield Trial("alpha=0", operands, {"alpha": 0.0, "beta": 2.0})
    for name in ("transA", "transB"):
        yield Trial(f"square,{name}=1", operands, {name: 1})
    yield Trial("transA=2,transB=2", operands, {"transA": 2, "transB": 2})
    yield Trial("dynamic", operands, has_dynamic_shapes=True)
    for m, k, n in ((0, 4, 3), (3, 4, 0), (3, 0, 2)):
        empty = [factor(site, (m, k)), factor(site, (k, n))]
        yield Trial(label(mkn=(m, k, n)), [*empty, site.uniform((n,), 1, 4)])
        yield Trial(label(mkn=(m, k, n), beta=2), [*empty, site.uniform((n,), 1, 4)], {"beta": 2.0})
        if site.version >= 11:
            yield Trial(label("no-c", mkn=(m, k, n)), empty)


@forms("Gemm")
def other_ranks(site: Site) -> Iterator[Trial]:
    if site.version < 29:
        return
    for chosen in pairwise(a=[(4,), (2, 4, 4), (2, 1, 4, 4)], transA=[None, 1], c=[None, (5,), ()]):
        bias = None if chosen["c"] is None else site.uniform(chosen["c"])
        operands = [factor(site, chosen["a"]), factor(site, (4, 5)), bias]
        yield Trial(label(**chosen), operands, {"transA": chosen["transA"]})


def _operands(site: Site, a: Array, b: Array) -> list[Array]:
    return [a, b, site.of(np.zeros(b.shape[1]))] if site.operator == "Gemm" else [a, b]


@forms("MatMul", "Gemm")
def tile_edges(site: Site) -> Iterator[Trial]:
    """Kernels work on tiles, pack constant weights, and have paths for one row or column."""
    for chosen in pairwise(m=[1, 2, 7, 13], k=[1, 7, 33], n=[1, 15, 17, 33], packed=[False, True]):
        a, b = factor(site, (chosen["m"], chosen["k"])), factor(site, (chosen["k"], chosen["n"]))
        yield Trial(label(**chosen), _operands(site, a, b), constants=[1] if chosen["packed"] else [])
    for k in (129, 257):
        yield Trial(label(k=k), _operands(site, site.uniform((2, k), 0, 1), site.uniform((k, 2), 0, 1)))


@forms("Gemm")
def transposed_vectors(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(mkn=[(1, 9, 17), (17, 9, 1), (5, 1, 9)], transA=[0, 1], transB=[1, 0]):
        name, (m, k, n) = label(**chosen), chosen.pop("mkn")
        a = factor(site, (k, m) if chosen["transA"] else (m, k))
        b = factor(site, (n, k) if chosen["transB"] else (k, n))
        yield Trial(name, [a, b, site.uniform((n,))], {**chosen, "alpha": 2.0}, constants=[1])


@values("MatMul", "Gemm")
def large_and_special(site: Site) -> Iterator[Trial]:
    if site.is_integer:
        rows = site.of([[value, 0] for value in site.extremes()[site.is_signed :]])
        yield Trial("extremes", _operands(site, rows, site.of([[1, 0], [1, 1]])))
        root = (math.isqrt(limits(site.dtype)[1]) - 2) | 1
        yield Trial("large-products", _operands(site, site.of([[root, 1]]), site.of([[root, 1], [2, root]])))
        return
    weights = site.of([[1, 0, -2], [1, 1, 1]])
    for name, value in (("nan", math.nan), ("infinity", math.inf)):
        operands = _operands(site, site.of([[value, 1], [2, 3]]), weights)
        yield Trial(name, operands)
        yield Trial(f"{name},packed", operands, constants=[1])
    size = math.sqrt(limits(site.dtype)[1]) / 8
    large, small = site.uniform((3, 4), 0, size), site.uniform((4, 3), 0, 1 / size)
    yield Trial("large", _operands(site, large, large.T.copy()))
    yield Trial("large-by-small", _operands(site, large, small))


@values("Gemm")
def ignored_bias(site: Site) -> Iterator[Trial]:
    if site.is_float:
        operands = [factor(site, (2, 3)), factor(site, (3, 2)), site.of([math.nan, math.inf])]
        yield Trial("beta=0,c=nan", operands, {"beta": 0.0})

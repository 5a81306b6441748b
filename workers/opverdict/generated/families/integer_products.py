"""MatMulInteger and QLinearMatMul."""

import itertools
from collections.abc import Iterator

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.matrix_products import OPERAND_SHAPES
from opverdict.generated.families.quantisation import quantised, slack
from opverdict.generated.numbers import Array, dtype_of, kind_of, limits
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site

_BYTES = ("uint8", "int8")


def _parameter(call: Call, position: int, is_per_row: bool = False) -> Array:
    given: Array = call.input(position, np.array(0)).astype(np.float64)
    if given.size == 1:
        return given.reshape(())
    return given[:, None] if is_per_row and given.ndim == 1 else given


@oracle("MatMulInteger")
def matmul_integer(call: Call) -> Answer:
    a = call.input(0) - _parameter(call, 2, is_per_row=True)
    return Answer([np.matmul(a, call.input(1) - _parameter(call, 3))])  # exact in float64


@oracle("QLinearMatMul")
def qlinear_matmul(call: Call) -> Answer:
    a, b = call.input(0) - _parameter(call, 2, is_per_row=True), call.input(3) - _parameter(call, 5)
    scales = _parameter(call, 1, is_per_row=True), _parameter(call, 4), _parameter(call, 6)
    quotient = np.asarray(np.matmul(a, b) * scales[0] * scales[1] / scales[2])
    is_exact = all((np.frexp(scale)[0] == 0.5).all() for scale in scales)
    doubt = 0.0 if is_exact else slack(dtype_of(call.typed[1]))
    return Answer([quantised(quotient, doubt, _parameter(call, 7), dtype_of(call.typed[7]))])


def _stored(site: Site, shape: Shape, dtype: str) -> Array:
    """Within seven bits, where a pair of products still fits 16. The full range has trials of its own."""
    if kind_of(dtype) == "float":
        return site.of(site.uniform(shape, -3, 3, "int32").astype(np.float64), dtype)
    return site.uniform(shape, -100, 100, dtype)


def _zero(site: Site, shape: Shape, dtype: str) -> Array:
    if kind_of(dtype) == "float":
        return site.of(np.zeros(shape), dtype)
    return site.uniform(shape, *((30, 70) if dtype == "uint8" else (-20, 20)), dtype)


def _inputs(site: Site, a: Array, b: Array, rows: Shape = (), columns: Shape = ()) -> list[Array]:
    """`rows` and `columns` are the shapes of a's and b's zero points and scales."""
    a_zero, b_zero = _zero(site, rows, dtype_of(a)), _zero(site, columns, dtype_of(b))
    if site.operator == "MatMulInteger":
        return [a, b, a_zero, b_zero]
    a_scale, b_scale = (
        site.of(site.random.choice([0.25, 0.5], tuple(shape)), "float32") for shape in (rows, columns)
    )
    y_scale = site.of(site.random.uniform(12, 20) if site.is_integer else 0.25, "float32")
    return [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, _zero(site, (), site.dtype)]


def _trial(
    site: Site, name: str, a: Shape, b: Shape, other: str | None = None, packed: bool = False, **shapes: Shape
) -> Trial:
    inputs = _inputs(site, _stored(site, a, site.dtype), _stored(site, b, other or site.dtype), **shapes)
    weights = 1 if site.operator == "MatMulInteger" else 3
    return Trial(name, inputs, constants=[at for at in range(1, len(inputs)) if packed or at != weights])


@forms("MatMulInteger", "QLinearMatMul")
def shapes_and_signs(site: Site) -> Iterator[Trial]:
    for at, (a, b) in enumerate(OPERAND_SHAPES):
        yield _trial(site, label(a=a, b=b, packed=bool(at % 2)), a, b, packed=bool(at % 2))
    trial = _trial(site, "dynamic", (2, 3, 4), (4, 5))
    yield Trial("dynamic", trial.inputs, has_dynamic_shapes=True)


@values("MatMulInteger", "QLinearMatMul")
def kernels_by_sign(site: Site) -> Iterator[Trial]:
    """Each pair of signs has kernels of its own."""
    if not site.is_integer:
        return
    for chosen in pairwise(m=[1, 2, 7], k=[1, 7, 33], n=[1, 17, 33], b=_BYTES, packed=[False, True]):
        m, k, n = chosen["m"], chosen["k"], chosen["n"]
        yield _trial(site, label(**chosen), (m, k), (k, n), chosen["b"], chosen["packed"])
    for other, packed in itertools.product(_BYTES, (False, True)):
        name = label("per-column", b=other, packed=packed)
        yield _trial(site, name, (3, 17), (17, 17), other, packed, columns=(17,))
    yield _trial(site, "per-column,batched", (2, 3, 4), (2, 4, 4), columns=(2, 1, 4))
    yield _trial(site, "per-row", (4, 4), (4, 5), rows=(4,))
    yield _trial(site, "per-row,batched", (2, 3, 4), (2, 4, 5), rows=(2, 3, 1))


@values("MatMulInteger")
def full_range(site: Site) -> Iterator[Trial]:
    for other in _BYTES:
        a, b = _stored(site, (3, 5), site.dtype), _stored(site, (5, 4), other)
        _, _, a_zero, b_zero = _inputs(site, a, b)
        yield Trial(label("no-zero-points", b=other), [a, b])
        yield Trial(label("no-a-zero-point", b=other), [a, b, None, b_zero])
        yield Trial(label("no-b-zero-point", b=other), [a, b, a_zero])
        a = site.of([[end] * 18 for end in limits(site.dtype)])
        b = site.of([list(limits(other))] * 18, other)
        yield Trial(label("extremes", b=other), [a, b])
        zeros = [site.of(limits(site.dtype)[1]), site.of(limits(other)[0], other)]
        yield Trial(label("extreme-zero-points", b=other), [a, b, *zeros])
    highest = limits(site.dtype)[1]
    yield Trial("sum-past-2e24", [site.of(np.full(shape, highest)) for shape in ((1, 1051), (1051, 1))])


@values("QLinearMatMul")
def requantisation(site: Site) -> Iterator[Trial]:
    if not site.is_integer:
        return

    def trial(name: str, a: Array, b: Array, y_scale: float, y_zero: Array, kind: str = "float32") -> Trial:
        one, scale = site.of(1, kind), site.of(y_scale, kind)
        return Trial(name, [a, one, site.of(0), b, one, site.of(0, dtype_of(b)), scale, y_zero])

    odd, one = site.of([list(range(1, 39, 2))]), site.of([[1]])
    for zero in (0, 1):
        yield trial(label("ties", zero=zero), one, odd, 2, site.of(zero))
    yield trial("negative-ties", one, site.of(-odd.astype(np.int64), "int8"), 2, site.of(100))
    for other in _BYTES:
        a, b = _stored(site, (3, 2), site.dtype), _stored(site, (2, 17), other)
        yield trial(label("saturation", b=other), a, b, 4, site.of(3))
        yield trial(label("huge", b=other), a, b, 2.0**-24, site.of(3))
        yield trial(label("other-output", b=other), a, b, 128, site.of(3, _BYTES[site.dtype == "uint8"]))
        a = site.of([[end] * 2 for end in limits(site.dtype)])
        yield trial(
            label("extremes", b=other), a, site.of([list(limits(other))] * 2, other), 1024, site.of(70)
        )
    for kind in site.input_types(1):
        yield trial(label(scale=kind), site.uniform((3, 4)), site.uniform((4, 5)), 1, site.of(3), kind)

"""Matrix products of integers, with their scales."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.accuracy import ROUNDED, accumulated, largest
from opverdict.generated.disputes import Alternative, Dispute, one_of
from opverdict.generated.drafts import Trial
from opverdict.generated.families.contrib.composition import contrib, mapped, modelling, standard
from opverdict.generated.families.contrib.qlinear import requantised
from opverdict.generated.families.matrix_products import OPERAND_SHAPES, summed_products
from opverdict.generated.numbers import Array, Undefined, dtype_of, leaning, limits, rounded
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site

_BYTES = ("uint8", "int8")
_TO_FLOAT = contrib("MatMulIntegerToFloat", "DynamicQuantizeMatMul")
_DEVIATIONS = 8  # of a sum of rounding errors, which none of a real model's elements goes past
_DWARFED = 8  # times smaller than its tensor's largest value, is the largest of such a row
_HIGHEST_CODES = (127, 127.5, 128)  # that symmetric quantisers give the largest value
_NEAR_TIE = 1e-4  # of a step


def _parameter(call: Call, position: int, columns: int = 1) -> Array:
    """For the tensor, or for each of so many columns."""
    given: Array = call.input(position, np.array(0)).astype(np.float64)
    if given.size != 1 and given.shape != (columns,):
        raise NotImplementedError(f"a parameter of shape {given.shape}, which the docs do not describe")
    return given.reshape(()) if given.size == 1 else given


def _centred(call: Call, x: Array, zero: int) -> Array:
    return np.asarray(x - _parameter(call, zero, x.shape[-1]))


def _product(a: Array, b: Array, scale: Array, bias: Array | float) -> Answer:
    magnitude = np.abs(a) @ np.abs(b) * np.abs(scale) + np.abs(bias)
    return Answer([np.asarray(a @ b * scale + bias)], accumulated(magnitude, a.shape[-1] + 2))


@modelling("QGemm", 9, "alpha transA transB")
def quantised_gemm(call: Call) -> Answer:
    a = call.input(0).T if call.attribute("transA") else call.input(0)
    b = call.input(3).T if call.attribute("transB") else call.input(3)
    scale = call.attribute("alpha") * _parameter(call, 1) * _parameter(call, 4, b.shape[1])
    real = _product(a - _parameter(call, 2), _centred(call, b, 5), scale, call.input(6, 0) * scale)
    if call.input(7) is None and call.input(8) is None:
        return mapped(real, lambda y: rounded(y, "float32"))
    if call.input(7) is None or call.input(8) is None:
        raise Undefined("by the docs, the output is then both quantised and not")
    return requantised(call, replace(real, allowance=ROUNDED), 7, dtype_of(call.typed[8]))


def _widened(x: Array) -> Array:
    """Sums of products of 16 bits are exact in it."""
    return x.astype(np.float64)


@modelling("MatMulInteger16", 2)
def matmul_integer16(call: Call) -> Answer:
    a, b = map(_widened, call.typed)
    dtype = "uint32" if call.dtype == dtype_of(call.typed[1]) == "uint16" else "int32"
    total = rounded(np.asarray(a @ b), dtype)
    return summed_products(total, np.abs(a) @ np.abs(b), a.shape[-1], dtype)


@modelling("MatMulIntegerToFloat", 7)
def matmul_integer_to_float(call: Call) -> Answer:
    a, b = _centred(call, call.input(0), 4), _centred(call, call.input(1), 5)
    a_scale, b_scale = _parameter(call, 2, a.shape[-1]), _parameter(call, 3, b.shape[-1])
    bias = call.input(6, 0.0)
    if not a_scale.ndim:
        return _product(a, b, a_scale * b_scale, bias)
    answer = _product(a * a_scale, b, b_scale, bias)
    reason = "the docs give A a scale for each column, but optimisers write that form for B's columns"
    fits = a_scale.shape == b.shape[-1:]
    disputed = one_of(reason, lambda: [a @ b * a_scale * b_scale + bias] if fits else [], may_refuse=True)
    return replace(answer, disputed=disputed)


@modelling("DynamicQuantizeMatMul", 5)
def dynamic_quantize_matmul(call: Call) -> Answer:
    """Expects what DynamicQuantizeLinear makes of A. The docs promise only that it is quantised."""
    a, b = call.input(0), _centred(call, call.input(1), 3)
    b_scale, bias = _parameter(call, 2, b.shape[-1]), call.input(4, 0.0)
    if not a.size:
        return _product(a, b, b_scale, bias)
    with leaning(0):  # whatever is near a tie is disputed below
        stored, scale, zero = standard(call, "DynamicQuantizeLinear", [a]).outputs
    steps = _widened(stored) - zero
    answer = _product(steps, b, scale * b_scale, bias)
    has_one_range = all(np.ptp(end(a, axis=-1)) == 0 for end in (np.min, np.max))
    if has_one_range and np.array_equal(steps * scale, a):
        return answer

    def within_rounding() -> Iterator[Alternative]:
        """Half of the tensor's step would excuse anything in a far smaller row. So such rows are rounded
        to steps of their own, or else all to one of the usual steps of the tensor.
        """
        peaks = np.broadcast_to(np.abs(a).max(axis=-1, keepdims=True), a.shape)
        is_small, unrounded = _DWARFED * peaks < largest(a), a @ b * b_scale + bias
        half_steps = np.where(is_small, peaks, largest(a)) / 254
        spread = _DEVIATIONS * np.sqrt(half_steps**2 @ b**2 / 3) * np.abs(b_scale)
        likely = np.abs(answer.outputs[0] - unrounded) + spread
        error = np.minimum(half_steps @ np.abs(b) * np.abs(b_scale), likely)
        yield Alternative(bounds={0: (unrounded - error, unrounded + error)})
        in_small_row = is_small @ np.ones_like(b) > 0
        for step in (scale, *(largest(a) / each for each in _HIGHEST_CODES)) if is_small.any() else ():
            is_near_tie = np.abs(a / step % 1 - 0.5) < _NEAR_TIE
            centre = np.where(in_small_row, np.rint(a / step) @ b * step * b_scale + bias, unrounded)
            reach = np.where(in_small_row, is_near_tie @ np.abs(b) * step * np.abs(b_scale), error)
            yield Alternative(bounds={0: (centre - reach, centre + reach)})

    return replace(answer, disputed=Dispute("the docs do not say how A is quantised", within_rounding))


def _weights(site: Site, shape: Shape, dtype: str, columns: Shape = ()) -> list[Array]:
    """With their scales and zero points. They take seven bits, so that pairs of products fit 16."""
    scale = site.of(site.uniform(columns, 1, 4, "int32") / 64, "float32")
    zero = site.uniform(columns, *((20, 30) if dtype == "uint8" else (-9, -1)), dtype)
    return [site.uniform(shape, -40, 63, dtype), scale, zero]


def _activations(site: Site, shape: Shape) -> list[Array]:
    lowest, highest = limits(site.dtype)
    return [site.uniform(shape, lowest, highest), site.of(1 / 32, "float32"), site.of(lowest + 70)]


def _gemm(
    site: Site,
    name: str,
    mkn: Shape = (3, 4, 5),
    b: str = "int8",
    y: str = "same",
    c: str | None = "n",
    per_column: bool = False,
    fed: bool = False,
    **attributes: Any,
) -> Trial:
    """`c` spells its shape, and `y` is "float", or has A's sign or the other."""
    m, k, n = mkn
    left = _activations(site, (k, m) if attributes.get("transA") else (m, k))
    right = _weights(site, (n, k) if attributes.get("transB") else (k, n), b, [n] * per_column)
    shape = [{"m": m, "n": n, "1": 1}[letter] for letter in (c or "").replace("scalar", "")]
    inputs: list[Any] = [*left, *right, site.uniform(shape, -3000, 3000, "int32") if c else None]
    if y != "float":
        dtype = site.dtype if y == "same" else _BYTES[site.dtype == "uint8"]
        divisor = 2 * int(40 * max(k, 1) ** 0.75) + 1  # odd, so that nothing ties
        scale = divisor / 2048 * abs(attributes.get("alpha") or 1)
        inputs += [site.of(scale, "float32"), site.of(limits(dtype)[0] + 60, dtype)]
    return Trial(name, inputs, attributes, constants=() if fed else range(1, 9))


@forms(*contrib("QGemm"))
def gemm_forms(site: Site) -> Iterator[Trial]:
    signs = ["int8", "uint8"] if site.dtype == "uint8" else ["int8"]
    shared: dict[str, list[Any]] = {"y": ["same", "float"], "per_column": [False, True], "fed": [False, True]}
    shared |= {"b": signs, "transA": [None, 1], "transB": [None, 1], "alpha": [None, 0.75, -2.0]}
    for chosen in pairwise(c=["n", None, "mn", "1n", "m1", "1", "11", "scalar"], **shared):
        yield _gemm(site, label(**chosen), **chosen)
    sizes = [(1, 1, 1), (1, 33, 17), (7, 7, 1), (4, 4, 4), (13, 9, 33), (2, 257, 3)]
    for chosen in pairwise(mkn=sizes, **shared):
        yield _gemm(site, label(**chosen), **chosen)
    for chosen in pairwise(mkn=[(0, 4, 3), (3, 4, 0)], y=shared["y"]):
        yield _gemm(site, label("empty", **chosen), **chosen)
    for y, c in itertools.product(shared["y"], ["n", None]):
        yield _gemm(site, label("empty", mkn=(3, 0, 2), y=y, c=c), (3, 0, 2), y=y, c=c)
    yield _gemm(site, "empty,mkn=3x0x5,per_column,alpha=2", (3, 0, 5), per_column=True, alpha=2.0)
    yield replace(_gemm(site, "dynamic"), has_dynamic_shapes=True)
    for b, y in itertools.product(_BYTES, ("same", "other", "float")):
        yield _gemm(site, label("types", b=b, y=y), b=b, y=y)


@values(*contrib("QGemm"))
def gemm_values(site: Site) -> Iterator[Trial]:
    for name, scale in {"saturation": 3 / 2048, "huge": 2.0**-40, "ties": 1 / 128}.items():
        trial = _gemm(site, name, (3, 2, 17))
        yield _changed(
            trial, {4: site.of(1 / 64 if name != "ties" else 1 / 8, "float32"), 7: site.of(scale, "float32")}
        )
    for b, y in itertools.product(_BYTES, ("same", "float")):
        trial = _gemm(site, label("extremes", b=b, y=y), (2, 18, 2), b, y)
        a, weights = _extremes(site, site.dtype, b)
        yield _changed(
            trial, {0: a, 3: weights} | ({7: site.of(32767 / 2048, "float32")} if y == "same" else {})
        )


def _changed(trial: Trial, inputs: dict[int, Any]) -> Trial:
    return replace(trial, inputs=[inputs.get(at, each) for at, each in enumerate(trial.inputs)])


def _extremes(site: Site, a: str, b: str) -> tuple[Array, Array]:
    return site.of([[end] * 18 for end in limits(a)], a), site.of([list(limits(b))] * 18, b)


def _on_grid(site: Site, shape: Shape, zero: int = 70) -> Array:
    """Each row has the whole range and nothing between steps, so any way of quantising leaves it as it is."""
    steps = site.uniform(shape, 0, 255, "int32")
    if shape[-1] > 1:
        steps[..., 0], steps[..., -1] = 255, 0
    else:
        steps[...] = zero + 255
    return site.of((steps - zero) / 32, "float32")


def _to_float(
    site: Site,
    name: str,
    a: Shape = (3, 4),
    b: Shape = (4, 5),
    signs: str = "int8",
    zeros: str | None = "ab",
    bias: bool = True,
    per_column: str = "",
    fed: bool = False,
) -> Trial:
    """`signs` is B's type where the site's is A's. `per_column` names which of its parameters are."""
    is_dynamic = site.operator == "DynamicQuantizeMatMul"
    weights, scale, zero = _weights(site, b, site.dtype if is_dynamic else signs, b[-1:])
    scale = scale if "scale" in per_column else site.of(3 / 64, "float32")
    zero = zero if "zero" in per_column else site.of(25 if zero.dtype.kind == "u" else -5, dtype_of(zero))
    last = [zero if "b" in (zeros or "") else None, site.uniform(b[-1:], dtype="float32") if bias else None]
    if is_dynamic:
        inputs = [_on_grid(site, a), weights, scale, *last]
    else:
        x, x_scale, x_zero = _activations(site, a)
        inputs = [x, weights, x_scale, scale, x_zero if "a" in (zeros or "") else None, *last]
    return Trial(name, inputs, constants=() if fed else range(1, 7))


def _signs(site: Site) -> list[str]:
    """Those of B that are worth many trials."""
    return ["int8", "uint8"] if (site.operator, site.dtype) == ("MatMulIntegerToFloat", "uint8") else ["int8"]


@forms(*_TO_FLOAT)
def scaled_forms(site: Site) -> Iterator[Trial]:
    is_dynamic = site.operator == "DynamicQuantizeMatMul"
    shared: dict[str, list[Any]] = {"bias": [True, False], "fed": [False, True], "signs": _signs(site)}
    for chosen in pairwise(
        zeros=["b", None] if is_dynamic else ["ab", None, "a", "b"],
        per_column=["", "scale+zero", "scale", "zero"],
        a=[(3, 4), (2, 3, 4)],
        **shared,
    ):
        yield _to_float(site, _name(site, chosen), **chosen)
    for at, (a, b) in enumerate(OPERAND_SHAPES):
        name = label("shapes", a=a, b=b)
        yield _to_float(site, name, a, b, bias=len(b) > 1, fed=bool(at % 2))
    for chosen in pairwise(m=[1, 2, 7], k=[2, 7, 33], n=[1, 17, 33], **shared):
        name, (m, k, n) = _name(site, chosen), map(chosen.pop, "mkn")
        yield _to_float(site, name, (m, k), (k, n), per_column="scale+zero", **chosen)
    yield _to_float(site, "per_column,batched", (2, 3, 4), (2, 4, 5), per_column="scale+zero")
    yield replace(_to_float(site, "dynamic"), has_dynamic_shapes=True)


def _name(site: Site, chosen: dict[str, Any]) -> str:
    shown = {key: value or None for key, value in chosen.items() if key != "signs" or len(_signs(site)) > 1}
    return label(**shown)


@values(*contrib("MatMulIntegerToFloat"))
def scaled_values(site: Site) -> Iterator[Trial]:
    for signs in _BYTES:
        trial = _to_float(site, label("extremes", b=signs), (2, 18), (18, 2), signs)
        yield _changed(trial, dict(enumerate(_extremes(site, site.dtype, signs))))
        trial = _to_float(site, label("float16", b=signs), signs=signs, per_column="scale")
        yield _changed(trial, {at: site.of(trial.inputs[at], "float16") for at in (2, 3, 6)})
    for n in (4, 5):
        trial = _to_float(site, label("per_column_of_a", n=n), b=(4, n), bias=False)
        yield _changed(trial, {2: site.uniform([4], 0.01, 0.05, "float32")})


@values(*contrib("DynamicQuantizeMatMul"))
def dynamic_ranges(site: Site) -> Iterator[Trial]:
    shape = (3, 19)
    for name, a in {
        "positive": _on_grid(site, shape, 0),
        "negative": _on_grid(site, shape, 255),
        "all-zero": np.zeros(shape),
        "large": _on_grid(site, shape) * 2.0**80,
        "tiny": _on_grid(site, shape) * 2.0**-80,
        "between-steps": site.uniform(shape, -1, 4, "float32"),
        "far-from-zero": site.uniform(shape, 8, 9, "float32"),
    }.items():
        trial = _to_float(site, name, shape, (19, 5), bias=name != "tiny")
        yield _changed(trial, {0: site.of(a, "float32")})
    trial = _to_float(site, "extremes", (2, 18), (18, 2))
    a = site.of([[255] * 17 + [0]] * 2, "float32")
    yield _changed(trial, {0: a, 1: _extremes(site, "uint8", site.dtype)[1]})


@forms(*contrib("MatMulInteger16"))
def wide_forms(site: Site) -> Iterator[Trial]:
    tiles = [((m, k), (k, n)) for m, k, n in ((1, 33, 17), (7, 7, 1), (13, 9, 33))]
    for at, (a, b) in enumerate([*OPERAND_SHAPES, *tiles]):
        inputs = [site.uniform(a, -5000, 5000), site.uniform(b, -5000, 5000, "int16")]
        yield Trial(label(a=a, b=b), inputs, constants=[1] * (at % 2))
    yield Trial("dynamic", inputs, has_dynamic_shapes=True)


@values(*contrib("MatMulInteger16"))
def wide_values(site: Site) -> Iterator[Trial]:
    for other in site.input_types(1):
        a, b = site.of(site.extremes()), site.of(site.extremes(other), other)
        yield Trial(label("extremes", b=other), [a[:, None], b[None]])

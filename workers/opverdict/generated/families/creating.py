"""Operators that make a tensor from a description: constants, EyeLike, Range and OneHot."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.generated.accuracy import ROUNDED, Allowance, largest
from opverdict.generated.disputes import one_of
from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.families.movement import edges, filled, has_edges, moves
from opverdict.generated.numbers import Array, Undefined, limits, rounded
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import case_name, composes, forms, values
from opverdict.generated.sites import Site, ints, onnx_type
from opverdict.generated.versions import operator_versions, opset_of

_LITERALS = {"float": "float32", "int": "int64", "string": "string"}


@oracle("Constant")
def constant(call: Call) -> Answer:
    ((name, value),) = call.attributes.items()
    if name == "sparse_value":
        return Answer([_dense(value)])
    return Answer([value if name == "value" else rounded(value, _LITERALS[name[6:].removesuffix("s")])])


def _dense(sparse: onnx.SparseTensorProto) -> Array:
    entries, indices = map(onnx.numpy_helper.to_array, (sparse.values, sparse.indices))
    dense = np.zeros(tuple(sparse.dims), entries.dtype)
    dense[np.unravel_index(indices, dense.shape) if indices.ndim == 1 else tuple(indices.T)] = entries
    return dense


@oracle("ConstantOfShape")
def constant_of_shape(call: Call) -> Answer:
    value = call.attribute("value", np.zeros(1, np.float32))
    return Answer([np.broadcast_to(value.reshape(()), call.input(0).tolist()).copy()])


@oracle("EyeLike")
def eye_like(call: Call) -> Answer:
    rows, columns = np.indices(call.typed[0].shape)
    dtype = dtypes.BY_ONNX_TYPE[call.attribute("dtype", onnx_type(call.dtype))].name
    return Answer([rounded((columns - rows == call.attribute("k")).astype(np.int64), dtype)])


@oracle("Range")
def range_of(call: Call) -> Answer:
    start, limit, delta = (each.item() for each in call.inputs)
    steps = (Fraction(limit) - Fraction(start)) / Fraction(delta)
    y = [start + at * delta for at in range(math.ceil(steps))]
    if isinstance(start, int):
        lowest, highest = limits(call.dtype)
        wrapped = (limit - start - lowest) % (highest - lowest + 1) + lowest
        shorter = ints(y[: max(0, math.ceil(Fraction(wrapped, delta)))])
        reason = "`limit - start` overflows the type"
        doubt = one_of(reason, lambda: [shorter], may_refuse=True) if wrapped != limit - start else None
        return Answer([ints(y)], disputed=doubt)
    if 0 < abs(steps - round(steps)) < abs(steps) / 1000:
        raise Undefined("rounding decides the length")
    # Repeated additions of `delta` may all round the same way. The 16-bit types add in float32.
    drift = largest(y) * len(y) / 2 if call.dtype in ("float32", "float64") else 0
    return Answer([np.array(y, np.float64)], ROUNDED + Allowance(absolute_steps=drift))


@oracle("OneHot")
def one_hot(call: Call) -> Answer:
    indices, depth = call.input(0), int(call.input(1).item())
    if call.version < 11 and (indices < 0).any():
        raise Undefined("indices must not be negative")
    whole = [int(index) for index in indices.ravel().tolist()]
    is_on = ints([index in (at, at - depth) for index in whole for at in range(depth)])
    y = np.take(call.typed[2], is_on.reshape(*indices.shape, depth))
    return Answer([np.moveaxis(y, -1, call.attribute("axis"))])


@forms("Constant")
def literals(site: Site) -> Iterator[Trial]:
    for shape in [(2, 3), (), (0, 2), (33,)]:
        yield Trial(label(shape=shape), [], {"value": filled(site, shape)})
    if site.has_attribute("sparse_value"):
        for name, indices in {"flat": [1, 5], "coordinates": [[0, 1], [1, 2]]}.items():
            parts = filled(site, (2,)), np.array(indices, np.int64)
            entries, places = (onnx.numpy_helper.from_array(part, "part") for part in parts)
            sparse = onnx.helper.make_sparse_tensor(entries, places, [2, 3])
            yield Trial(label("sparse", name), [], {"sparse_value": sparse})


@values("Constant")
def literal_values(site: Site) -> Iterator[Trial]:
    if has_edges(site):
        yield Trial("extremes", [], {"value": edges(site, (17,))})
    for kind, dtype in _LITERALS.items():
        if dtype == site.dtype and site.has_attribute(f"value_{kind}"):
            items = (edges if has_edges(site) else filled)(site, (9,)).tolist()
            yield Trial(f"value_{kind}", [], {f"value_{kind}": items[-1]})
            yield Trial(f"value_{kind}s", [], {f"value_{kind}s": items})


@moves("ConstantOfShape", data=())
def fills(site: Site) -> Iterator[Trial]:
    for shape in [(3, 5), (), (0,), (2, 0, 3), (129,)]:
        value = site.of([True]) if site.dtype == "bool" else site.uniform((1,), 1, 100)
        yield Trial(label(shape=shape), [ints(shape)], {"value": value})
    if site.dtype == "float32":
        yield Trial("default_value", [ints([2, 3])])


@composes("ConstantOfShape")
def fills_of_a_constant_shape(_seed: int) -> Iterator[Draft]:
    """At every version, since models have it so, and some runtimes take no other shape."""
    for schema in operator_versions()["ConstantOfShape"]:
        for dtype in ("float32", "int64"):
            trial = Trial("constant_shape", [ints([3, 5])], {"value": rounded([7], dtype)}, constants=[0])
            yield trial.draft(schema.name, opset_of(schema), case_name(schema, dtype, trial.label))


@values("ConstantOfShape")
def extreme_fills(site: Site) -> Iterator[Trial]:
    if has_edges(site):
        for value in [-math.inf, math.nan, -0.0] if site.is_float else [limits(site.dtype)[1] - 1]:
            yield Trial(label(value=value), [ints([17])], {"value": site.of([value])})


@moves("EyeLike", data=())
def eyes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(k=[None, 1, -2, 4, -5], shape=[(3, 5), (5, 2)]):
        yield Trial(label(**chosen), [filled(site, chosen["shape"])], {"k": chosen["k"]})
    for shape in [(1, 1), (0, 3)]:
        yield Trial(label("thin", shape=shape), [filled(site, shape)])
    for dtype in ("float32", "float16", "int64", "bool"):
        yield Trial(label(dtype=dtype), [filled(site, (3, 3))], {"dtype": onnx_type(dtype)})


def _range(site: Site, start: float, limit: float, delta: float) -> Trial:
    return Trial(
        label(start=start, limit=limit, delta=delta), [site.of(each) for each in (start, limit, delta)]
    )


@moves("Range", data=())
def walks(site: Site) -> Iterator[Trial]:
    yield _range(site, 1, 11, 3)


@values("Range")
def walk_values(site: Site) -> Iterator[Trial]:
    ranges: list[tuple[float, float, float]] = [(0, 33, 1), (10, 4, -2), (5, -6, -4), (3, 3, 1), (5, 1, 2)]
    ranges += [(1, 5, -1), (-7, -6, 100)]
    if site.is_float:
        ranges += [(-1, 1, 0.125), (0.1, 2.25, 0.3), (1, -0.25, -0.5), (2000, 2100, 1)]
    else:
        lowest, highest = limits(site.dtype)
        ranges += [(highest - 5, highest, 1), (lowest + 6, lowest, -2), (highest - 5, highest, 3)]
        ranges += [(0, highest // 2 + 2, highest // 4 + 1), (lowest, highest, highest)]
    for each in ranges:
        yield _range(site, *each)


def _one_hot(site: Site, name: str, indices: Any, depth: Array, dtype: str = "float32", **axis: Any) -> Trial:
    pair = {"bool": [False, True], "string": np.array(["off", "on"], object)}.get(dtype, [2, 7])
    return Trial(name, [indices, depth, site.of(pair, dtype)], axis, constants=[1, 2])


@moves("OneHot", data=())
def classes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(axis=[None, 0, 1], shape=[(2, 3), (7,), (0,)]):
        indices = site.of(site.uniform(chosen["shape"], 0, 4, "int64"))
        yield _one_hot(site, label(**chosen), indices, ints(5), axis=chosen["axis"])
    yield _one_hot(site, "vector_depth", site.of([2]), ints([4]))
    yield _one_hot(site, "depth_1", site.of([0, 1, 0]), site.of(1))
    if site.version >= 11:
        yield _one_hot(site, "negative_axis", site.of([[0, 3, 1], [2, 2, 0]]), ints(4), axis=-3)


@values("OneHot")
def class_values(site: Site) -> Iterator[Trial]:
    yield _one_hot(site, "out_of_range", site.of([3, 4, 0, 100]), ints(4))
    if site.is_signed and site.version >= 11:
        yield _one_hot(site, "negative", site.of([-1, -4, -5, -9, 2]), ints(4))
    if site.is_float:
        yield _one_hot(site, "fractions", site.of([0.5, 1.75, 2.5, 3.0]), site.of(4.5))
        yield _one_hot(site, "negative_fractions", site.of([-0.5, -1.75, -4.5]), site.of(4))
    if site.dtype == "int64":
        yield _one_hot(site, "past_int32", site.of([2**32 + 1, 1, 2**53 + 1]), ints(4))
        for dtype in site.input_types(2):
            yield _one_hot(site, label(values=dtype), site.of([2, 0, 1]), ints(3), dtype)

"""GatherBlockQuantized."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.core.values import numpy_dtype
from opverdict.generated.accuracy import ROUNDED
from opverdict.generated.drafts import Trial
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.families.contrib.weights import MUST_BE_CONSTANT, unpacked
from opverdict.generated.families.movement import resized
from opverdict.generated.numbers import Array, Undefined, limits
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.redefinitions import is_before
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site

_GATHER = "com.microsoft.GatherBlockQuantized"


@modelling("GatherBlockQuantized", 4, "bits block_size gather_axis quantize_axis")
def gather_block_quantized(call: Call) -> Answer:
    """Only the slices that are gathered are dequantised."""
    (data, indices, scales), zeros = call.typed[:3], call.typed[3] if len(call.typed) > 3 else None
    axis, blocked = (call.attribute(name) % data.ndim for name in ("gather_axis", "quantize_axis"))
    bits = call.attribute("bits") if call.dtype == "uint8" else 8
    if bits < 8 and (axis == data.ndim - 1 or (zeros is not None and blocked != data.ndim - 1)):
        raise NotImplementedError("the docs do not say how this layout is packed")
    size, wanted = data.shape[axis], indices.astype(np.int64).ravel()
    is_inside = (wanted >= -size) & (wanted < size)
    if not is_inside.all() and is_before("1.31.0", "an index out of range was an error"):
        raise Undefined("an index is out of range")
    if bits == 2 and is_before("1.27.0", "codes had 4 or 8 bits"):
        raise Undefined("codes have 2 bits")
    picked = np.where(is_inside, wanted % size, 0)
    before = (slice(None),) * axis

    def codes_of(stored: Array) -> Array:
        return (unpacked(stored, bits) if bits < 8 else stored).astype(np.float64)

    codes = codes_of(data[(*before, picked)])
    block = call.attribute("block_size") or data.shape[blocked]

    def spread(parameter: Array, is_code: bool = False) -> Array:
        at = picked // block if axis == blocked else picked if parameter.shape[axis] > 1 else [0]
        rows = codes_of(parameter[(*before, at)]) if is_code else parameter[(*before, at)].astype(np.float64)
        return rows if axis == blocked else rows.take(np.arange(codes.shape[blocked]) // block, blocked)

    usual = 2 ** (bits - 1) if call.dtype == "uint8" else 0
    y = (codes - (usual if zeros is None else spread(zeros, is_code=True))) * spread(scales)
    y[(*before, ~is_inside)] = 0
    shape = (*y.shape[:axis], *indices.shape, *y.shape[axis + 1 :])
    return Answer([y.reshape(shape)], ROUNDED, is_in_output_type=True)


def _codes(site: Site, shape: Shape) -> Array:
    return site.uniform(shape, *((-6, 6) if site.is_float else limits(site.dtype)))


def _lookup(
    site: Site,
    shape: Shape = (5, 64),
    axes: tuple[int | None, int | None] = (None, None),
    block: int | None = 16,
    bits: int | None = None,
    zeros: bool = False,
    indices: Shape = (2, 3),
    index: str = "int64",
    scale: str = "float32",
) -> Trial:
    """`shape` counts codes. `axes` are the gathered and the quantised one."""
    axis, blocked = axes[0] or 0, 1 if axes[1] is None else axes[1]
    blocks = resized(
        shape, blocked, math.ceil(shape[blocked] / (128 if block is None else block or math.inf)) or 1
    )
    per_byte = 8 // (bits or 4) if site.dtype == "uint8" else 1
    data, points = (
        _codes(site, resized(each, -1, math.ceil(each[-1] / per_byte))) for each in (shape, blocks)
    )
    scales = site.of(site.random.uniform(0.05, 2, blocks) * site.random.choice([1, 1, -1], blocks), scale)
    at = site.uniform(indices, -shape[axis], shape[axis] - 1, index)
    attributes = {"gather_axis": axes[0], "quantize_axis": axes[1], "block_size": block, "bits": bits}
    name = label(shape=shape, **attributes, zeros=zeros, indices=indices, index=index, scale=scale)
    return Trial(name, [data, at, scales, points if zeros else None], attributes, constants=(0, 2, 3))


@forms(_GATHER)
def tables(site: Site) -> Iterator[Trial]:
    for rows in (5, 7):
        yield _lookup(site, (rows, 64))


@values(_GATHER)  # as forms, they would be left out for the narrow types
def layouts(site: Site) -> Iterator[Trial]:
    is_bytes = site.dtype == "uint8"
    rows: list[tuple[Shape, Any]] = [((5, 256), (0, 1)), ((6, 40), (None, -1)), ((4, 3, 48), (0, 2))]
    others: list[tuple[Shape, Any]] = [
        ((5, 35), (-2, 1)),  # a row starts within a byte
        ((37, 3), (0, 0)),
        ((33, 5), (1, 0)),
        ((3, 40), (1, 1)),
        ((2, 35, 3), (-1, 1)),
        ((40,), (0, 0)),
    ]
    for bits in (None, 8, 2) if is_bytes else (None,):
        for chosen in pairwise(
            layout=rows if is_bytes else others[::2] + rows[:1] if site.is_float else rows + others,
            block=[16, 0] if site.is_float else [16, 32, None],
            zeros=[False] if site.is_float else [True, False],
            indices=[(7,), (), (2, 1, 3)] if is_bytes else [(7,), (2, 3)],
            index=["int32", "int64"],
            scale=["float32", "float16"],
        ):
            shape, axes = chosen.pop("layout")
            yield _lookup(site, shape, axes, bits=bits, **chosen)
    yield _lookup(site, scale="bfloat16")
    yield _lookup(site, indices=(0, 2))
    if is_bytes:
        yield _lookup(site, (3, 32, 4), (0, 1), bits=8)
        yield _lookup(site, (32, 4), (0, 0), bits=8)


@values(_GATHER)
def lookups(site: Site) -> Iterator[Trial]:
    trial = _lookup(site, zeros=not site.is_float)
    data, at, scales, zeros = trial.inputs
    for name, constants in (("none", ()), ("data", [0]), ("but_data", (2, 3))):
        yield replace(trial, label=f"constant={name}", constants=constants, disputed=MUST_BE_CONSTANT)
    yield replace(trial, label="folded", constants=range(4))
    yield replace(
        trial, label="outside", inputs=[data, site.of([4, 5, -5, -6, 2**32], "int64"), scales, zeros]
    )
    repeated = site.uniform([600], -5, 4, "int64")
    yield replace(trial, label="repeated", inputs=[data, repeated, scales, zeros], is_for_threads=True)
    if site.is_float:
        yield replace(trial, label="shared_scales", inputs=[data, at, scales[:1]])
        count = 16 if site.dtype == "float4_e2m1fn" else 256
        every = np.resize(np.arange(count, dtype=np.uint8), data.shape).view(numpy_dtype(site.dtype))
        yield replace(trial, label="every_code", inputs=[every, np.arange(5), scales])

"""Trials of QuantizeLinear and DequantizeLinear."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.core.values import numpy_dtype
from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Array, kind_of, limits
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site, onnx_type


@dataclass(frozen=True)
class Layout:
    """Which elements share a scale."""

    shape: Shape
    axis: int | None = None  # None is per tensor
    block: int | None = None

    @property
    def name(self) -> str:
        return label(shape=self.shape, axis=self.axis, block=self.block)

    @property
    def attributes(self) -> dict[str, Any]:
        return {"axis": None if self.axis == 1 else self.axis, "block_size": self.block}

    @property
    def scale_shape(self) -> Shape:
        if self.axis is None:
            return ()
        if not self.block:
            return (self.shape[self.axis],)
        sizes = list(self.shape)
        sizes[self.axis] = math.ceil(sizes[self.axis] / self.block)
        return sizes

    def spread(self, scale: Array) -> Array:
        wide = scale.astype(np.float64)
        if self.axis is None:
            return wide
        if self.block:
            return np.repeat(wide, self.block, self.axis).take(range(self.shape[self.axis]), self.axis)
        return np.moveaxis(wide.reshape(-1, *[1] * (len(self.shape) - 1)), 0, self.axis)


def _layouts(site: Site) -> list[Layout]:
    """Odd sizes, so that rows of packed types start in the middle of a byte."""
    found = [Layout((3, 5)), Layout(()), Layout((0, 3)), Layout((67,))]
    if site.has_attribute("axis"):
        found += [Layout((2, 3, 5), 1), Layout((3, 17), 0), Layout((3, 3, 3), -1), Layout((0, 3), 1)]
    if site.has_attribute("block_size"):
        found += [Layout((3, 8), 1, 4), Layout((5, 3), 0, 2), Layout((2, 5, 3), -2, 3)]
        found += [Layout((3, 35), -1, 16), Layout((3, 3), 1, 1), Layout((3, 3), 1, 8)]
    return found


def _scale_type(site: Site) -> str:
    if site.version < 19:
        return "float32"
    if site.operator == "QuantizeLinear" and (site.is_float or site.version < 23):
        return site.dtype
    return "float32"


def _scales(site: Site, shape: Shape, dtype: str, is_dyadic: bool = False) -> Array:
    if dtype == "int32":
        return site.uniform(shape, 2, 5, dtype)
    if is_dyadic or dtype == "float8_e8m0fnu":
        return site.of(np.exp2(site.uniform(shape, -2, 1, "int32").astype(np.float64)), dtype)
    return site.uniform(shape, 0.25, 2, dtype)


def _zeros(site: Site, shape: Shape, dtype: str) -> Array:
    if kind_of(dtype) == "float" or dtype == "int32":
        return site.of(np.zeros(shape), dtype)
    return site.uniform(shape, *((1, 12) if limits(dtype)[0] == 0 else (-5, 5)), dtype)


def _quantize(site: Site, name: str, layout: Layout, target: str, scale_type: str | None = None) -> Trial:
    """The quotients lie near values of the target type, far from any tie."""
    scale = _scales(site, layout.scale_shape, scale_type or _scale_type(site), not site.is_float)
    reach = 8 if "bfloat16" in (site.dtype, scale_type) else 40
    steps = site.uniform(layout.shape, -reach, reach, "int32").astype(np.float64)
    if kind_of(target) == "float":
        steps = site.uniform(layout.shape, -6, 6, target).astype(np.float64)
    elif limits(target)[1] < 16:
        steps = np.fmod(steps, limits(target)[1] + 2)
    if site.is_float and kind_of(target) == "int" and scale_type != "int32":
        steps = steps + site.random.uniform(-0.25, 0.25, layout.shape)
    x = site.of((steps if site.is_float else np.rint(steps) * 4) * layout.spread(scale))
    return Trial(name, [x, scale, _zeros(site, layout.scale_shape, target)], layout.attributes)


def _at_scale(
    site: Site, name: str, x: Any, scale: float, zero: int, target: str, **attributes: Any
) -> Trial:
    return Trial(name, [site.of(x), site.of(scale, _scale_type(site)), site.of(zero, target)], attributes)


@forms("QuantizeLinear")
def granularities(site: Site) -> Iterator[Trial]:
    yield replace(_quantize(site, "plain", Layout((3, 5)), "uint8"), constants=[1, 2])
    kinds = [
        each for each in ("uint8", "int8", "int16", "int4", "float8_e4m3fn") if each in site.output_types()
    ]
    for chosen in pairwise(layout=_layouts(site), to=kinds if site.version <= 21 else kinds[1:2], fed=[1, 0]):
        layout = chosen.pop("layout")
        trial = _quantize(site, label(layout.name, **chosen), layout, chosen["to"])
        yield replace(trial, constants=[] if chosen["fed"] else [1, 2])
    trial = _quantize(site, "dynamic", Layout((3, 5)), "uint8")
    yield replace(trial, has_dynamic_shapes=True)
    yield replace(trial, label="no-zero-point", inputs=trial.inputs[:2])
    yield replace(trial, label="all-constant", constants=[0, 1, 2])
    if site.has_attribute("axis"):
        yield replace(trial, label="per-tensor,axis=0", attributes={"axis": 0})
        trial = _quantize(site, "per-axis,no-zero-point", Layout((2, 3, 4), 1), "uint8")
        yield replace(trial, inputs=trial.inputs[:2])


@forms("QuantizeLinear")
def targets(site: Site) -> Iterator[Trial]:
    for target in site.output_types():
        layout = Layout((3, 5), 0 if site.has_attribute("axis") else None)
        yield _quantize(site, label(to=target), layout, target)
        if site.has_attribute("output_dtype"):
            trial = _quantize(site, label(output_dtype=target), Layout((3, 5), 1, 2), target)
            attributes = {**trial.attributes, "output_dtype": onnx_type(target)}
            yield replace(trial, inputs=trial.inputs[:2], attributes=attributes)


@forms("QuantizeLinear")
def precisions(site: Site) -> Iterator[Trial]:
    if site.has_attribute("precision"):
        for dtype in site.input_types(1):
            yield _quantize(site, label(scale=dtype), Layout((3, 5), 1), "int8", dtype)
        for dtype in ("float32", "float16"):
            trial = _quantize(site, label(precision=dtype), Layout((3, 5)), "int8", "float16")
            yield replace(trial, attributes={"precision": onnx_type(dtype)})


def _every_value(dtype: str) -> Array:
    """Of a float type of at most eight bits, NaN and the infinities included."""
    bits = int(dtype.removeprefix("float")[0])
    return np.asarray(np.arange(2**bits, dtype=np.uint8).view(numpy_dtype(dtype)))


def _edges(site: Site, target: str) -> Iterator[Trial]:
    """Each is long enough to reach both a vector loop and its tail."""
    lowest, highest = limits(target)
    largest = limits(site.dtype)[1]
    beyond = [sign * min(size, largest) for size in (2 * highest + 2, 4 * highest) for sign in (1, -1)]
    if not site.is_float:
        yield _at_scale(site, label("saturation", to=target), [*map(int, beyond), 1, 0], 1, 0, target)
        return
    if kind_of(target) == "int":
        halves = np.arange(-9, 10) + 0.5
        yield _at_scale(site, label("ties", to=target), halves / 4, 0.25, 1, target)
        ends = [min(end + step, largest) for end in (lowest, highest) for step in (-2, -1, 0, 1)]
        near = [] if highest > 255 and site.dtype != "float32" else ends
        yield _at_scale(site, label("saturation", to=target), [*near, *beyond] * 3, 1, 1, target)
        huge = [sign * min(size, largest) for size in (2.0**31, 2.0**33, largest) for sign in (1, -1)]
        yield _at_scale(site, label("huge", to=target), huge * 3, 1, 1, target)
        yield _at_scale(site, label("infinity", to=target), [math.inf, -math.inf, 1] * 7, 1, 1, target)
        return
    grid = np.unique(_every_value(target).astype(np.float64))
    grid = grid[np.isfinite(grid)]
    yield _at_scale(site, label("ties", to=target), (grid[1:] + grid[:-1]) / 2, 1, 0, target)
    yield _at_scale(site, label("saturation", to=target), [lowest, highest, *beyond], 1, 0, target)
    if target.startswith("float8"):
        yield _at_scale(site, label("saturate=0", to=target), [highest, *beyond], 1, 0, target, saturate=0)
        barely = [highest * 1.125, lowest * 1.125]  # these overflow only by rounding up
        yield _at_scale(site, label("saturate=0,barely", to=target), barely, 1, 0, target, saturate=0)
        yield _at_scale(site, label("nan", to=target), [math.nan, 1], 1, 0, target)
        yield _at_scale(site, label("infinity", to=target), [math.inf, -math.inf, 1], 1, 0, target)


_LATE_TARGETS = {23: ["float4_e2m1fn"], 25: ["uint2", "int2"], 28: ["float6_e2m3fn", "float6_e3m2fn"]}


@forms("QuantizeLinear")
def edges_of_new_targets(site: Site) -> Iterator[Trial]:
    """Values are tried only where the input's type is new, which would leave these out."""
    for target in _LATE_TARGETS.get(site.version, ["uint8", "int8"] if site.version == 13 else []):
        yield from _edges(site, target)


@values("QuantizeLinear")
def rounding_and_saturation(site: Site) -> Iterator[Trial]:
    for target in site.output_types():
        yield from _edges(site, target)
    if not site.is_float:
        return
    halves = np.arange(-9, 10) + 0.5
    yield _at_scale(site, "ties,scale=7", halves * 7, 7, 0, "int8")
    yield _at_scale(site, "negative-scale", halves + 0.25, -0.5 / 2, 3, "int8")
    for target in ("uint8", "int8", "uint16", "int16"):
        for end, zero in zip(("lowest", "highest"), limits(target), strict=True):
            yield _at_scale(site, label(zero=end, to=target), np.arange(-9.0, 10) * 8, 0.5, zero, target)
    for target in ("uint8", "int4", "float8_e4m3fn"):
        for layout in (Layout((2, 19), 0), Layout((19, 2), 1), Layout((2, 19), 1, 8), Layout((19, 2), 0, 8)):
            scale, zero = site.of(np.ones(layout.scale_shape)), _zeros(site, layout.scale_shape, target)
            for name, x in (("ties", halves), ("huge", np.sign(halves) * limits(site.dtype)[1])):
                inputs = [site.of(np.resize(x, layout.shape)), scale, zero]
                yield Trial(label(name, layout.name, to=target), inputs, layout.attributes)


def _dequantize(site: Site, name: str, layout: Layout, scale_type: str = "float32") -> Trial:
    x, scale = site.uniform(layout.shape, -120, 250), _scales(site, layout.scale_shape, scale_type)
    zero = None if site.dtype == "int32" else _zeros(site, layout.scale_shape, site.dtype)
    return Trial(name, [x, scale, zero], layout.attributes)


@forms("DequantizeLinear")
def scales_and_outputs(site: Site) -> Iterator[Trial]:
    trial = _dequantize(site, "plain", Layout((3, 5)))
    yield replace(trial, constants=[1, 2])
    yield replace(trial, label="dynamic", has_dynamic_shapes=True)
    yield replace(trial, label="all-constant", constants=[0, 1, 2])
    for layout in _layouts(site):
        yield _dequantize(site, layout.name, layout)
    if site.has_attribute("output_dtype"):
        for chosen in pairwise(scale=site.input_types(1), output_dtype=site.output_types()):
            trial = _dequantize(site, label(**chosen), Layout((3, 5), 1), chosen["scale"])
            yield replace(trial, attributes={"output_dtype": onnx_type(chosen["output_dtype"])})


@values("DequantizeLinear")
def stored_types(site: Site) -> Iterator[Trial]:
    """Each stored type has loops of its own for each granularity."""
    for at, layout in enumerate(_layouts(site)[3:]):
        scale_type = ("float32", "float16", "float32", "bfloat16")[at % 4]
        trial = _dequantize(site, label(layout.name, scale=scale_type), layout, scale_type)
        yield trial
        if at % 2:
            yield replace(trial, label=label(trial.label, "no-zero-point"), inputs=trial.inputs[:2])
    half = site.of(0.5, "float32")
    if site.is_float:
        yield Trial("every-value", [_every_value(site.dtype), half])
        yield Trial("zero=1", [site.uniform((7,)), half, site.of(1)])
        return
    x = site.of(site.extremes() * 5)
    yield Trial("extremes", [x, half])
    yield Trial("negative-scale", [x, site.of(-0.75, "float32")])
    if site.dtype != "int32":
        for end, zero in zip(("lowest", "highest"), limits(site.dtype), strict=True):
            yield Trial(label("extremes", zero=end), [x, half, site.of(zero)])

"""Trials of the operators that dequantise, do as a standard one does, and quantise again."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families import pooling_trials
from opverdict.generated.families.binary_trials import BROADCASTS
from opverdict.generated.families.contrib.composition import channels_last, contrib
from opverdict.generated.numbers import Array, NearTie, limits
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import LENGTHS, Shape, Site

_BINARY = contrib("QLinearAdd", "QLinearMul")
_ACTIVATIONS = contrib("QLinearLeakyRelu", "QLinearSigmoid")
_POOLS = contrib("QLinearAveragePool", "QLinearGlobalAveragePool")
_OTHERS = contrib("QLinearWhere", "QLinearConcat", "QLinearSoftmax", "QLinearReduceMean")
_MOST_DRAWS = 20


@dataclass(frozen=True)
class Grid:
    """What a tensor's integers stand for."""

    scale: float
    zero: int | None  # counted from the type's lowest value; None leaves it out

    def inputs(self, site: Site) -> list[Any]:
        zero = None if self.zero is None else site.of(limits(site.dtype)[0] + self.zero)
        return [site.of(self.scale, "float32"), zero]


def _grids(site: Site, count: int) -> list[Grid]:
    """Of the inputs, and then of the output. In effect it divides by an odd number, so nothing ties."""
    first = Grid(0.032, 131)
    inputs = list(itertools.islice(itertools.cycle([first, Grid(0.024, 120), Grid(0.016, 140)]), count))
    if site.operator in ("QLinearSoftmax", "QLinearSigmoid"):
        return [first, Grid(1 / 256, 0)]
    scale = {"QLinearAdd": 0.047, "QLinearMul": 0.032 * 0.024 * 101}.get(site.operator, 0.029)
    return [*inputs, Grid(scale, 123)]


def _bytes(site: Site, shape: Shape) -> Array:
    return site.uniform(shape, *limits(site.dtype))


def _trial(
    site: Site,
    name: str,
    shapes: Sequence[Shape],
    attributes: dict[str, Any] | None = None,
    grids: Sequence[Grid] = (),
    fed: bool = False,
    **more: Any,
) -> Trial:
    """Its data are drawn again while a result is near a tie. `fed` is about scales and zero points."""
    *own, output = (each.inputs(site) for each in grids or _grids(site, len(shapes) - _is_where(site)))
    for _ in range(_MOST_DRAWS):
        tensors = [_bytes(site, shape) for shape in shapes[_is_where(site) :]]
        inputs = [each for x, grid in zip(tensors, own, strict=True) for each in (x, *grid)]
        inputs = [*output, *inputs] if site.operator == "QLinearConcat" else [*inputs, *output]
        if _is_where(site):
            inputs.insert(0, site.uniform(shapes[0], dtype="bool"))
        data = {0, 1, 4} if _is_where(site) else range(2 * (site.operator == "QLinearConcat"), len(inputs), 3)
        fixed = {*range(len(inputs))} - {*list(data)[: len(shapes)]}
        trial = Trial(name, inputs, attributes or {}, constants=() if fed else fixed, **more)
        try:
            trial.draft_for(site.schema, name).evaluated()
            break
        except NearTie:
            continue
    return trial


def _is_where(site: Site) -> bool:
    return site.operator == "QLinearWhere"


def _plain(site: Site, name: str, grids: Sequence[Grid] = (), **more: Any) -> Trial:
    """Long enough for a vector loop and its tail."""
    plain: dict[str, tuple[list[Shape], dict[str, Any]]] = {
        "QLinearAveragePool": ([(1, 17, 3, 4)], {"kernel_shape": [2, 2]}),
        "QLinearGlobalAveragePool": ([(2, 19, 2, 2)], {}),
        "QLinearReduceMean": ([(37, 4)], {"axes": [1], "keepdims": 1}),
        "QLinearSoftmax": ([(3, 9)], {"opset": 13}),
        "QLinearConcat": ([(2, 19), (2, 35)], {"axis": 1}),
        "QLinearWhere": ([(3, 19)] * 3, {}),
        "QLinearLeakyRelu": ([(3, 19)], {"alpha": 0.25}),
        "QLinearSigmoid": ([(19,)], {}),
    }
    shapes, attributes = plain.get(site.operator, ([(3, 19)] * 2, {}))
    return _trial(site, name, shapes, attributes, grids, **more)


def _plain_grids(site: Site) -> list[Grid]:
    return _grids(site, 2 if site.operator[7:] in ("Add", "Mul", "Where", "Concat") else 1)


@forms(*_BINARY, *_ACTIVATIONS, *_POOLS, *_OTHERS)
def parameters(site: Site) -> Iterator[Trial]:
    trial = _plain(site, "plain")
    yield trial
    yield _plain(site, "fed", fed=True)
    yield _plain(site, "dynamic", has_dynamic_shapes=True)
    yield replace(trial, label="all-constant", constants=range(len(trial.inputs)))
    for at in trial.constants:  # kernels make tables when they load, if all that they need is constant
        yield replace(trial, label=label(fed=at), constants={*trial.constants} - {at})
    grids, declared = _plain_grids(site), site.schema.inputs
    optional = [each.option == each.option.Optional for each in declared if each.name.endswith("zero_point")]
    for absent in itertools.product(*([False, True] if each else [False] for each in optional)):
        if any(absent):
            chosen = [replace(a, zero=None) if b else a for a, b in zip(grids, absent, strict=True)]
            name = label(no_zero_points=[at for at, each in enumerate(absent) if each])
            yield _plain(site, name, chosen, fed=absent[0] == (site.dtype == "int8"))


@values(*_BINARY, *_ACTIVATIONS, *_POOLS, *_OTHERS)
def output_grids(site: Site) -> Iterator[Trial]:
    *inputs, output = _plain_grids(site)
    first, is_coarse = inputs[0], site.operator == "QLinearMul"
    tried = {
        "saturation": [*inputs, replace(output, scale=output.scale / 8)],
        "huge": [*inputs, replace(output, scale=output.scale / 2**32)],
        "tiny": [*inputs, replace(output, scale=output.scale * 2001)],
        "odd-scale": [*inputs, replace(output, scale=output.scale * 1.37)],
        "zeros=lowest": [replace(each, zero=0) for each in (*inputs, output)],
        "zeros=highest": [replace(each, zero=255) for each in (*inputs, output)],
        "zeros=apart": [*(replace(each, zero=255) for each in inputs), replace(output, zero=0)],
        "coarse-input": [*(replace(each, scale=each.scale * 31) for each in inputs), output],
        "same-grids": [first] * (len(inputs) + 1),
        "same-scales": [replace(each, scale=first.scale) for each in (*inputs, output)],
        "first-as-output": [output, *inputs[1:], output],
        "last-as-output": [*inputs[:-1], output, output],
        "ties": [*(replace(each, scale=0.25) for each in inputs), Grid(2 if is_coarse else 0.5, 123)],
    }
    if len(inputs) == 1:
        del tried["last-as-output"]
    for name, grids in tried.items():
        yield _plain(site, name, grids)


@forms(*_BINARY)
def broadcasts(site: Site) -> Iterator[Trial]:
    for at, (name, shapes) in enumerate(BROADCASTS.items()):
        yield _trial(site, f"broadcast={name}", shapes, fed=bool(at % 2))
    for length, scalar in zip(LENGTHS, itertools.cycle([None, 0, 1])):
        lengths = [() if at == scalar else (length,) for at in range(2)]
        yield _trial(site, label(length=length, scalar=scalar), lengths)
    trial = _plain(site, "constant=b")
    yield replace(trial, constants=range(1, 8))


@forms(*contrib("QLinearWhere"))
def choices(site: Site) -> Iterator[Trial]:
    x, y, output = _grids(site, 2)
    # Where an input has the output's grid, kernels copy it.
    grids = {"none": [x, y, output], "x": [output, y, output], "y": [x, output, output], "both": [x, x, x]}
    for at, (name, (a, b)) in enumerate(BROADCASTS.items()):
        for odd, shapes in enumerate(([b, a, a], [a, b, a], [a, a, b])):
            copied, fed = list(grids)[(at + odd) % 4], not at % 3
            if not odd or a != b:
                name_ = label(broadcast=name, odd=odd, copied=copied, fed=fed)
                yield _trial(site, name_, shapes, grids=grids[copied], fed=fed)
    yield _trial(site, "each_its_axis", [(3, 1, 1), (4, 1), (5,)])


@forms(*contrib("QLinearConcat"))
def joins(site: Site) -> Iterator[Trial]:
    sizes = [(2, 3), (4,), (1, 2, 3, 1, 2), (0, 3), (2, 0, 1), (17, 33)]
    for chosen in pairwise(sizes=sizes, axis=[0, 1, -1], copied=[None, 0, -1], fed=[False, True]):
        axis = chosen["axis"] % 3
        shapes = [[size if at == axis else 2 + at for at in range(3)] for size in chosen["sizes"]]
        *grids, output = _grids(site, len(shapes))
        if chosen["copied"] is not None:
            grids[chosen["copied"]] = output
        yield _trial(site, label(**chosen), shapes, {"axis": chosen["axis"]}, [*grids, output], chosen["fed"])
    yield _trial(site, "vectors", [(3,), (67,)], {"axis": 0})
    yield _trial(site, "empty", [(0, 2), (0, 3)], {"axis": 1})


@forms(*_ACTIVATIONS)
def tables(site: Site) -> Iterator[Trial]:
    for shape in ((), (0, 3), (1,), (2, 3, 5)):
        yield _trial(site, label(shape=shape), [shape])
    lowest, highest = limits(site.dtype)
    is_leaky = site.has_attribute("alpha")
    for alpha, fed in itertools.product([None, 0.0, 0.25, -0.5, 3.0] if is_leaky else [None], (False, True)):
        trial = _trial(site, label("every-value", alpha=alpha, fed=fed), [()], {"alpha": alpha}, fed=fed)
        x, (_, scale, zero, y_scale, _) = np.arange(lowest, highest + 1), trial.inputs
        if not is_leaky:  # but for those near a tie
            x = x[np.abs(1 / (1 + np.exp((int(zero) - x) * float(scale))) / float(y_scale) % 1 - 0.5) > 0.02]
        yield replace(trial, inputs=[site.of(x), *trial.inputs[1:]])


@forms(*contrib("QLinearSoftmax"))
def softmax_axes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        axis=[None, 0, 1, 2, -1, -2], opset=[13, 11, 1], shape=[(3, 4, 5), (4, 3, 4, 3)], fed=[False, True]
    ):
        attributes = {"axis": chosen["axis"], "opset": chosen["opset"]}
        if chosen["opset"] > 1 or (chosen["axis"] or -1) >= 0:
            grids = [Grid(0.011, 131), Grid(1 / 256, 0)]
            yield _trial(site, label(**chosen), [chosen["shape"]], attributes, grids, chosen["fed"])
    for shape in ((7,), (2, 1), (2, 33), (2, 129), (1, 1000), (0, 3), (2, 0)):
        yield _trial(site, label(shape=shape), [shape], {"opset": 13})
    for steps in (255, 127, 300.5):
        yield _plain(site, label(steps=steps), [Grid(0.1, 131), Grid(1 / steps, 0)])


@forms(*contrib("QLinearReduceMean"))
def mean_axes(site: Site) -> Iterator[Trial]:
    for axes, keepdims in itertools.product([[0], [-1], [0, 2], [2, 1, 0]], (0, 1)):
        attributes = {"axes": axes, "keepdims": keepdims}
        yield _trial(site, label(**attributes), [(2, 3, 4)], attributes)


@forms(*_POOLS)
def pooled_windows(site: Site) -> Iterator[Trial]:
    """The windows that the standard operators are tried with."""
    local = pooling_trials.pooling_windows, pooling_trials.rounding_up, pooling_trials.special_windows
    samplers = local if site.has_attribute("kernel_shape") else (pooling_trials.whole_channels,)
    for at, twin in enumerate(trial for sampler in samplers for trial in sampler(site)):
        is_padded = "pads" in twin.attributes or twin.attributes.get("auto_pad", "VALID") != "VALID"
        counts = [None, 1] if is_padded or "ceil_mode" in twin.attributes else [None]
        for last, count in itertools.product([None, 1], counts):
            if len(counts) > 1 and (at + bool(last) + bool(count) + site.is_signed) % 2:
                continue  # the other sign has it
            own, x = {"channels_last": last, "count_include_pad": count}, twin.inputs[0]
            trial = _trial(
                site,
                label(twin.label, **own),
                [channels_last(x).shape if last else x.shape],
                {**twin.attributes, **own},
                fed=not at % 3,
            )
            yield replace(trial, has_dynamic_shapes=twin.has_dynamic_shapes)


@forms(*contrib("QLinearGlobalAveragePool"))
def image_sizes(site: Site) -> Iterator[Trial]:
    """Kernels take several pixels and channels at a time, and may first sum in 16 bits."""
    for chosen in pairwise(channels=[1, 8, 9, 33], pixels=[1, 6, 7, 8, 15, 49], channels_last=[None, 1]):
        channels, pixels, last = chosen.values()
        shape = (2, 1, pixels, channels) if last else (2, channels, 1, pixels)
        yield _trial(site, label(**chosen), [shape], {"channels_last": last})
    for last, end in itertools.product([None, 1], limits(site.dtype)):
        grids = [Grid(0.02, 131), Grid(0.029, 123)]
        trial = _trial(
            site, label(full_of=end, channels_last=last), [(1, 1, 1, 1)], {"channels_last": last}, grids
        )
        x = site.of(np.full((1, 2, 23, 23), end))
        yield replace(trial, inputs=[channels_last(x) if last else x, *trial.inputs[1:]])

"""Operators that repeat a standard one, in another layout or for other types. They borrow its trials."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from opverdict.generated.drafts import Trial
from opverdict.generated.families import convolution_trials, pooling_trials, quantisation_trials
from opverdict.generated.families.contrib.composition import (
    WINDOW,
    channels_last,
    contrib,
    in_own_layout,
    modelling,
    standard,
)
from opverdict.generated.numbers import Undefined, dtype_of
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import Sampler, forms, values
from opverdict.generated.sites import Site


@modelling("QLinearConv", 9, f"{WINDOW} channels_last dilations group")
@modelling("NhwcMaxPool", 1, f"{WINDOW} ceil_mode dilations")
def in_either_layout(call: Call) -> Answer:
    """Only the image's layout changes, and not that of the weights."""
    return in_own_layout(call, call.schema.name.removeprefix("Nhwc"), *call.typed)


@modelling("QuantizeLinear", 3, "axis")
@modelling("DequantizeLinear", 3, "axis")
def quantisation(call: Call) -> Answer:
    if call.typed[1].size != 1 and "axis" not in call.attributes:
        raise Undefined("without an axis, the scale must be a scalar")
    return standard(call, call.schema.name, call.typed)


def borrowed(site: Site, *samplers: Sampler) -> Iterator[Trial]:
    return (trial for sampler in samplers for trial in sampler(site))


def _transposed(trial: Trial) -> Trial:
    return replace(trial, inputs=[channels_last(trial.inputs[0]), *trial.inputs[1:]])


def _in_both_layouts(trials: Iterable[Trial]) -> Iterator[Trial]:
    """Channels come last in all that an optimiser makes, so fewer have them first."""
    for at, trial in enumerate(trials):
        attributes = {**trial.attributes, "channels_last": 1}
        yield replace(_transposed(trial), label=label("channels_last", trial.label), attributes=attributes)
        if not at % 4:
            yield trial


@forms(*contrib("QLinearConv"))
def convolution_forms(site: Site) -> Iterator[Trial]:
    twin = convolution_trials
    return _in_both_layouts(borrowed(site, twin.convolution_windows, twin.special_layers, twin.quantisations))


@values(*contrib("QLinearConv"))
def convolution_values(site: Site) -> Iterator[Trial]:
    twin = convolution_trials
    return _in_both_layouts(borrowed(site, twin.integer_limits, twin.requantisation))


@forms(*contrib("NhwcMaxPool"))
def pooling_forms(site: Site) -> Iterator[Trial]:
    twin = pooling_trials
    yield from map(_transposed, borrowed(site, twin.pooling_windows, twin.rounding_up, twin.special_windows))
    for channels in (7, 8, 31, 33, 65):
        x = site.uniform((1, 3, 3, channels), -128, 255)
        yield Trial(label(channels=channels), [x], {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1]})


@values(*contrib("NhwcMaxPool"))
def pooling_values(site: Site) -> Iterator[Trial]:
    return map(_transposed, pooling_trials.pooled_values(site))


def _as_documented(site: Site, *samplers: Sampler) -> Iterator[Trial]:
    """There are no blocks, an axis goes with a vector of scales and only so, and the types are fewer."""
    for trial in borrowed(site, *samplers):
        x, scale, *zero = trial.inputs
        attributes = {name: each for name, each in trial.attributes.items() if each is not None}
        if scale.ndim:
            attributes.setdefault("axis", 1)
        inputs = [x, site.of(scale) if site.is_float else scale, *zero]
        is_typed = all(y is None or dtype_of(y) in site.input_types(at) for at, y in enumerate(inputs))
        if is_typed and list(attributes) == ["axis"] * scale.ndim:
            yield replace(trial, inputs=inputs, attributes=attributes)


@forms(*contrib("QuantizeLinear"))
def quantising_forms(site: Site) -> Iterator[Trial]:
    return _as_documented(site, quantisation_trials.granularities, quantisation_trials.targets)


@values(*contrib("QuantizeLinear"))
def quantising_values(site: Site) -> Iterator[Trial]:
    return _as_documented(site, quantisation_trials.rounding_and_saturation)


@forms(*contrib("DequantizeLinear"))
def dequantising_forms(site: Site) -> Iterator[Trial]:
    return _as_documented(site, quantisation_trials.scales_and_outputs)


@values(*contrib("DequantizeLinear"))
def dequantising_values(site: Site) -> Iterator[Trial]:
    return _as_documented(site, quantisation_trials.stored_types)

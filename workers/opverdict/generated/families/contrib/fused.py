"""Products and convolutions of floats, with the neighbours that an optimiser folds into them.

The docs name the attributes of activations but do not explain them. They are read as optimisers write them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.accuracy import ROUNDED, Allowance, largest
from opverdict.generated.disputes import Dispute
from opverdict.generated.drafts import Trial
from opverdict.generated.families import convolution_trials, matrix_products, windows
from opverdict.generated.families.contrib.composition import WINDOW, contrib, mapped, modelling, standard
from opverdict.generated.families.contrib.twins import borrowed
from opverdict.generated.families.matrix_products import factor
from opverdict.generated.numbers import Array, Undefined, side_of_tie
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site

# The names of each activation's parameters, in order, with values to try.
_ACTIVATIONS: dict[str, dict[str, float]] = {
    "Relu": {},
    "Tanh": {},
    "Sigmoid": {},
    "LeakyRelu": {"alpha": 0.25},
    "HardSigmoid": {"alpha": 0.125, "beta": 0.375},
    "Clip": {"min": -1.5, "max": 6.0},
    "Elu": {"alpha": 0.5},
    "Selu": {"alpha": 1.5, "gamma": 1.25},
    "Softplus": {},
    "Softsign": {},
    "ThresholdedRelu": {"alpha": 0.75},
}
_OF_CONVOLUTIONS = list(_ACTIVATIONS)[:6]
_OF_PRODUCTS = [name for name in _ACTIVATIONS if name != "Clip"]
_PRODUCTS = contrib("FusedMatMul", "TransposeMatMul")


def _activated(call: Call, linear: Answer, parameters: Sequence[float | None]) -> Answer:
    name, y = call.attribute("activation"), linear.outputs[0]
    if name is None:
        return linear
    if name not in _ACTIVATIONS:
        raise NotImplementedError(f"the activation {name}")
    if len(parameters) != len(_ACTIVATIONS[name]) or None in parameters:
        raise Undefined("the docs give an activation's parameters no defaults")
    own: dict[str, Any] = dict(zip(_ACTIVATIONS[name], parameters, strict=True))

    def activation(x: Array) -> Answer:
        return standard(call, name, [x], 10, **own)  # where Clip's bounds are still attributes

    if name == "ThresholdedRelu":
        error = linear.allowance.tolerance([call.dtype])
        doubt = error.atol + error.rtol * abs(own["alpha"])
        if (is_near := np.abs(y - own["alpha"]) <= doubt).any():
            y = y + is_near * side_of_tie("a sum lies too near the threshold") * 2 * doubt
    answer = activation(y)
    if answer.disputed and linear.disputed:
        raise Undefined("both steps are disputed")
    slope = {"Sigmoid": 0.25, "HardSigmoid": abs(own.get("alpha", 0))}.get(name)
    slope = slope or max(1, abs(own.get("alpha", 1))) * abs(own.get("gamma", 1))
    disputed = linear.disputed and linear.disputed.mapped(lambda each: activation(each).outputs[0])
    return Answer(answer.outputs, linear.allowance * slope + answer.allowance, disputed or answer.disputed)


@modelling("FusedConv", 4, f"{WINDOW} dilations group activation activation_params")
def fused_conv(call: Call) -> Answer:
    """Z is added before the activation."""
    answer = standard(call, "Conv", call.typed[:3])
    if (z := call.input(3)) is not None:
        if z.shape != answer.outputs[0].shape:
            raise Undefined("the docs do not say that Z broadcasts")
        terms = call.typed[1][0].size + 2  # a kernel may start its sum from Z
        added = Allowance(absolute_steps=largest(z) * (1 + terms**0.5 / 2))
        answer = replace(mapped(answer, lambda y: y + z), allowance=answer.allowance + added)
    return _activated(call, answer, call.attribute("activation_params", []))


@modelling(
    "FusedGemm", 3, "alpha beta transA transB activation activation_alpha activation_beta activation_gamma"
)
def fused_gemm(call: Call) -> Answer:
    answer, name = standard(call, "Gemm", call.typed), call.attribute("activation")
    if name is None:
        unsaid = Dispute("the docs do not say that the activation may be left out")
        return replace(answer, disputed=replace(answer.disputed or unsaid, may_refuse=True))
    return _activated(
        call, answer, [call.attribute(f"activation_{each}") for each in _ACTIVATIONS.get(name, ())]
    )


def operand(call: Call, side: str) -> Array:
    """A or B, as it is multiplied."""
    x: Array = call.typed["AB".index(side)]
    if call.attribute(f"transBatch{side}"):
        if x.ndim < 3:
            raise Undefined("there is no batch to transpose")
        x = np.moveaxis(x, 0, -2)
    return x.swapaxes(-1, -2) if call.attribute(f"trans{side}") and x.ndim > 1 else x


@modelling("FusedMatMul", 2, "alpha transA transB transBatchA transBatchB")
@modelling("TransposeMatMul", 2, "alpha transA transB")
def fused_matmul(call: Call) -> Answer:
    answer, alpha = (
        standard(call, "MatMul", [operand(call, "A"), operand(call, "B")]),
        call.attribute("alpha"),
    )
    return replace(mapped(answer, lambda y: alpha * y), allowance=answer.allowance * abs(alpha) + ROUNDED)


def _with_activation(site: Site, trial: Trial, name: str | None) -> Trial:
    own = _ACTIVATIONS.get(name or "", {})
    if site.has_attribute("activation_params"):
        parameters: dict[str, Any] = {"activation_params": list(own.values()) or None}
    else:
        parameters = {f"activation_{key}": value for key, value in own.items()}
    attributes = {**trial.attributes, "activation": name, **parameters}
    return replace(trial, label=label(name or "linear", trial.label), attributes=attributes)


def _with_z(site: Site, trial: Trial, is_constant: bool) -> Trial:
    x, w, *bias = trial.inputs
    sizes = windows.counts(windows.slide(x.shape[2:], w.shape[2:], trial.attributes))
    inputs = [x, w, *(bias or [None]), site.uniform((len(x), len(w), *sizes))]
    constants = {*trial.constants} - {3} | ({3} if is_constant else set())
    return replace(trial, label=label(trial.label, "z"), inputs=inputs, constants=constants)


@forms(*contrib("FusedConv"))
def fused_layers(site: Site) -> Iterator[Trial]:
    """Each of the standard operator's layers gets two activations in turn, the second with Z."""
    names = [*_OF_CONVOLUTIONS, None]
    for at, trial in enumerate(
        borrowed(site, convolution_trials.convolution_windows, convolution_trials.special_layers)
    ):
        if site.dtype == "float32" or not at % 4:
            yield _with_activation(site, trial, names[at % len(names)])
            yield _with_activation(site, _with_z(site, trial, not at % 3), names[(at + 3) % len(names)])


@values(*contrib("FusedConv"))
def fused_layer_values(site: Site) -> Iterator[Trial]:
    for trial in convolution_trials.convolved_values(site) if site.dtype == "float32" else ():
        names = ["Relu", "LeakyRelu"] if trial.label == "large" else _OF_CONVOLUTIONS
        yield from (_with_activation(site, trial, name) for name in names)


@forms(*contrib("FusedGemm"))
def fused_products(site: Site) -> Iterator[Trial]:
    twin, names = matrix_products, _OF_PRODUCTS if site.is_float else ["Relu"]
    for at, trial in enumerate(
        borrowed(site, twin.scalings_and_biases, twin.corners, twin.transposed_vectors)
    ):
        if site.dtype == "float32" or not at % 4:
            yield _with_activation(site, trial, names[at % len(names)])
    if site.dtype != "float32":
        return
    for chosen in pairwise(
        activation=[*names, None], mkn=[(3, 4, 17), (1, 9, 33), (3, 0, 2)], c=[False, True]
    ):
        m, k, n = chosen["mkn"]
        inputs = [
            site.uniform((m, k)),
            site.uniform((k, n), -1, 1),
            site.uniform((n,)) if chosen["c"] else None,
        ]
        trial = Trial(label(sizes=chosen["mkn"], c=chosen["c"]), inputs, constants=[1, 2] if m > 1 else [])
        yield _with_activation(site, trial, chosen["activation"])


def _stored(site: Site, shape: Shape, is_transposed: Any, has_batch_inside: Any = False) -> Array:
    """An operand that has this shape once it is transposed."""
    x = factor(site, shape)
    x = x.swapaxes(-1, -2) if is_transposed else x
    return np.ascontiguousarray(np.moveaxis(x, -2, 0) if has_batch_inside else x)


@forms(*_PRODUCTS)
def transpositions(site: Site) -> Iterator[Trial]:
    shapes = [*matrix_products.OPERAND_SHAPES, ((1, 9), (9, 17)), ((17, 9), (9, 1)), ((7, 33), (33, 17))]
    if site.operator == "TransposeMatMul" or site.dtype not in ("float32", "float64"):
        shapes = shapes[::4]
    for chosen in pairwise(
        shapes=shapes, transA=[None, 1], transB=[None, 1], alpha=[None, -0.375], packed=[False, True]
    ):
        (a, b), packed = chosen.pop("shapes"), chosen.pop("packed")
        chosen |= {side: None for side, shape in (("transA", a), ("transB", b)) if len(shape) == 1}
        inputs = [_stored(site, a, chosen["transA"]), _stored(site, b, chosen["transB"])]
        yield Trial(label(a=a, b=b, packed=packed, **chosen), inputs, chosen, constants=[1] if packed else [])
    square = [factor(site, (2, 4, 4)), factor(site, (4, 4))]
    yield Trial("dynamic", square, {"transA": 1, "alpha": 2.0}, has_dynamic_shapes=True)
    yield Trial("alpha=0", square, {"alpha": 0.0})


@forms(*contrib("FusedMatMul"))
def transposed_batches(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        batches=[((2,), (2,)), ((2, 3), (2, 3)), ((1,), (1,)), ((3,), (1,)), ((2, 1), (1, 3))],
        inside=["A", "B", "AB"],
        transA=[None, 1],
        transB=[None, 1],
        alpha=[None, 0.5],
        packed=[False, True],
    ):
        name, (a, b), inside, packed = label(**chosen), *map(chosen.pop, ("batches", "inside", "packed"))
        inputs = [
            _stored(site, (*a, 3, 4), chosen["transA"], "A" in inside),
            _stored(site, (*b, 4, 5), chosen["transB"], "B" in inside),
        ]
        attributes = chosen | {f"transBatch{side}": 1 for side in inside}
        yield Trial(name, inputs, attributes, constants=[1] if packed else [])

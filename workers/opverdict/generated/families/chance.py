"""Dropout and the random operators, in the settings where their answer is certain."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opverdict.core import dtypes
from opverdict.generated.accuracy import EXACT, ROUNDED
from opverdict.generated.disputes import left_open
from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Undefined, rounded
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site, onnx_type

_FILLS = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
_NEGLIGIBLE_SPREAD = 2.0**-40  # of the mean; a thousandth of any tolerance
_CERTAIN_LEAD = 100  # in log-probability


def _output_dtype(call: Call) -> str:
    wanted = call.attribute("dtype")
    return call.dtype if wanted is None else dtypes.BY_ONNX_TYPE[wanted].name


@oracle("Dropout")
def dropout(call: Call) -> Answer:
    if call.input(2, False) and call.input(1, 0.5):
        raise Undefined("the answer is random")
    is_open = call.version < 12 and call.output_count > 1
    disputed = left_open("this version does not say what the mask is outside training", is_open, output=1)
    return Answer([call.typed[0], np.ones(call.typed[0].shape, bool)], EXACT, disputed)


@oracle("Bernoulli")
def bernoulli(call: Call) -> Answer:
    chances = call.input(0)
    if not np.all((chances == 0) | (chances == 1)):
        raise Undefined("the answer is random")
    return Answer([rounded(chances, _output_dtype(call))])


@oracle("Multinomial")
def multinomial(call: Call) -> Answer:
    logits = call.input(0)
    if np.any(np.sum(logits > logits.max(axis=1, keepdims=True) - _CERTAIN_LEAD, axis=1) != 1):
        raise Undefined("the answer is random")
    drawn = np.repeat(logits.argmax(axis=1)[:, None], call.attribute("sample_size"), axis=1)
    return Answer([rounded(drawn, _output_dtype(call))])


@oracle(*_FILLS)
def random_fill(call: Call) -> Answer:
    value = call.attribute("mean", call.attribute("low"))
    spread = call.attribute("scale") if "scale" in call.schema.attributes else call.attribute("high") - value
    if abs(spread) > abs(value) * _NEGLIGIBLE_SPREAD:
        raise Undefined("the answer is random")
    shape = call.typed[0].shape if call.typed else call.attribute("shape")
    return Answer([rounded(np.full(shape, value), _output_dtype(call))], ROUNDED)


@forms("Dropout")
def dropout_modes(site: Site) -> Iterator[Trial]:
    yield Trial("plain", [site.uniform((3, 7))])
    yield Trial("mask", [site.uniform((3, 7))], outputs=2)
    if site.has_attribute("ratio"):
        yield Trial("ratio=0.75", [site.uniform((3, 7))], {"ratio": 0.75})
        return
    modes = [(0.75, None), (0.75, False), (None, False), (0.0, True)]
    for chosen in pairwise(mode=modes, outputs=[1, 2], shape=[(2, 17), (), (0, 3)], constant=[True, False]):
        ratio, training = chosen["mode"]
        inputs = [
            site.uniform(chosen["shape"]),
            None if ratio is None else site.of(ratio, "float32"),
            None if training is None else np.array(training),
        ]
        constants = [1, 2] if chosen["constant"] else []
        yield Trial(label(**chosen), inputs, outputs=chosen["outputs"], constants=constants)
    for dtype in ("float16", "float64"):
        inputs = [site.uniform((9,)), site.of(0.0, dtype), np.array(True)]
        yield Trial(label(ratio=dtype), inputs, {"seed": 1}, outputs=2)


@forms("Bernoulli")
def certain_chances(site: Site) -> Iterator[Trial]:
    chances = site.of(site.uniform((3, 7), dtype="bool").astype(np.float64))
    yield Trial("plain", [chances])
    yield Trial("seed=1", [chances], {"seed": 1.0})
    for dtype in ("bool", "int64", "uint8", "float64"):
        yield Trial(label(dtype=dtype), [chances], {"dtype": onnx_type(dtype)})


def _logits(site: Site, classes: int, likely: float, unlikely: float) -> Any:
    return site.of(np.where(np.eye(classes)[[0, classes - 1, classes // 2]], likely, unlikely))


@forms("Multinomial")
def certain_classes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(classes=[5, 1, 33], sample_size=[None, 7], dtype=[None, "int64"]):
        attributes = {"sample_size": chosen["sample_size"], "dtype": chosen["dtype"] and onnx_type("int64")}
        yield Trial(label(**chosen), [_logits(site, chosen["classes"], 0, -200)], attributes)


@values("Multinomial")
def extreme_logits(site: Site) -> Iterator[Trial]:
    for name, likely, unlikely in (("impossible", 0, -np.inf), ("high", 2000, 1000), ("low", -1000, -2000)):
        yield Trial(name, [_logits(site, 5, likely, unlikely)], {"sample_size": 4})


@forms(*_FILLS)
def no_spread(site: Site) -> Iterator[Trial]:
    fixed = (
        {"mean": -2.5, "scale": _NEGLIGIBLE_SPREAD}
        if site.has_attribute("mean")
        else {"low": -2.5, "high": -2.5}
    )
    is_like, is_own_type = bool(site.input_types(0)), site.dtype in site.output_types()
    for name, shape in (("plain", (3, 7)), ("empty", (2, 0)), ("seeded", (33,))):
        attributes = {**fixed, "seed": 1.0 if name == "seeded" else None}
        if is_like:
            dtype = None if is_own_type else onnx_type("float32")
            yield Trial(name, [site.uniform(shape)], {**attributes, "dtype": dtype})
        else:
            yield Trial(name, [], {**attributes, "shape": shape, "dtype": onnx_type(site.dtype)})
    if is_like:
        yield Trial("dtype=float64", [site.uniform((5,))], {**fixed, "dtype": onnx_type("float64")})


@values("RandomNormal", "RandomNormalLike")
def zero_scale(site: Site) -> Iterator[Trial]:
    if site.dtype == "float32":
        plain = next(iter(no_spread(site)))
        yield Trial("scale=0", plain.inputs, {**plain.attributes, "scale": 0.0})

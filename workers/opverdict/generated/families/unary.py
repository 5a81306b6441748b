"""Oracles of the functions and activations of one tensor, and of the gated ones."""

import math
from collections.abc import Callable

import numpy as np

from opverdict.generated.accuracy import EXACT, ROUNDED, Allowance, approximated, largest
from opverdict.generated.numbers import Array, exact, kind_of, limits
from opverdict.generated.oracles import Answer, Call, oracle

Function = Callable[[Array], Array]

OPEN_NAN = "the spec does not say what becomes of NaN"
_LONGEST_ANGLE = 2.0**16  # radians; the spec sets no accuracy, and fast range reductions end about here


def _erf(x: Array) -> Array:
    return np.vectorize(math.erf, otypes=[np.float64])(x)  # type: ignore[no-any-return]


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _softplus(x: Array) -> Array:
    return np.asarray(np.logaddexp(x, 0))


_EXACT: dict[str, Function] = {
    "Abs": np.abs,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "IsNaN": np.isnan,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Round": np.rint,
}
_RELATIVELY_ACCURATE: dict[str, Function] = {
    "Cosh": np.cosh,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Sqrt": np.sqrt,
    "Softsign": lambda x: x / (1 + np.abs(x)),
}
# Common formulas for these subtract numbers near 1.
_ABSOLUTELY_ACCURATE: dict[str, Function] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cos": np.cos,
    "Erf": _erf,
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Log": np.log,
    "Mish": lambda x: x * np.tanh(_softplus(x)),
    "Sigmoid": _sigmoid,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": _softplus,
    "Tan": np.tan,
    "Tanh": np.tanh,
}


def open_nan(*arrays: Array) -> str | None:
    """For operators that choose by comparing, which NaN fails either way."""
    return OPEN_NAN if any(np.any(each != each) for each in arrays) else None


def _undefined_point(x: Array, y: Array) -> str | None:
    is_new_nan = np.isnan(y) & ~np.isnan(x)
    return "the formula has no value here, and the spec gives none" if is_new_nan.any() else None


@oracle(*_EXACT)
def exact_function(call: Call) -> Answer:
    x = exact(call.input(0))
    return Answer([_EXACT[call.schema.name](x)])


@oracle("BitwiseNot")
def bitwise_not(call: Call) -> Answer:
    return Answer([~call.input(0)])


@oracle(*_RELATIVELY_ACCURATE, *_ABSOLUTELY_ACCURATE)
def elementary_function(call: Call) -> Answer:
    name, x = call.schema.name, call.input(0).astype(np.float64)
    y = (_RELATIVELY_ACCURATE.get(name) or _ABSOLUTELY_ACCURATE[name])(x)
    disputed = None if name in ("Sqrt", "Log1p") else _undefined_point(x, y)
    if name in ("Sin", "Cos", "Tan") and largest(x) > _LONGEST_ANGLE:
        disputed = "the spec sets no accuracy for so large an angle"
    if name == "Softplus" and largest(np.maximum(x, 0)) > math.log(limits(call.dtype)[1]):
        disputed = "exp(x) overflows in the spec's own function body"
    return Answer([y], approximated(name in _ABSOLUTELY_ACCURATE), disputed)


@oracle("Reciprocal")
def reciprocal(call: Call) -> Answer:
    return Answer([1 / call.input(0)], ROUNDED)


@oracle("IsInf")
def is_inf(call: Call) -> Answer:
    x = call.input(0)
    above, below = bool(call.attribute("detect_positive")), bool(call.attribute("detect_negative"))
    return Answer([(x == np.inf) & above | (x == -np.inf) & below])


@oracle("Sign")
def sign(call: Call) -> Answer:
    x = call.input(0)
    return Answer([np.sign(x)], EXACT, open_nan(x))


@oracle("Relu")
def relu(call: Call) -> Answer:
    x = call.input(0)
    return Answer([np.maximum(x, 0)], EXACT, open_nan(x))


@oracle("ThresholdedRelu")
def thresholded_relu(call: Call) -> Answer:
    x = call.input(0)
    return Answer([np.where(x > call.attribute("alpha"), x, 0)], EXACT, open_nan(x))


@oracle("LeakyRelu")
def leaky_relu(call: Call) -> Answer:
    x = call.input(0)
    y = np.where(x < 0, call.attribute("alpha") * x, x)
    return Answer([y], ROUNDED, _undefined_point(x, y))


@oracle("Shrink")
def shrink(call: Call) -> Answer:
    x, bias, lambd = exact(call.input(0)), call.attribute("bias"), call.attribute("lambd")
    if kind_of(call.dtype) == "int" and bias == int(bias):
        bias = int(bias)
    flat = x.reshape(-1)
    y = np.where(flat < -lambd, flat + bias, np.where(flat > lambd, flat - bias, 0)).reshape(x.shape)
    return Answer([y], ROUNDED + Allowance(absolute_steps=abs(bias)), open_nan(x))


@oracle("HardSigmoid")
def hard_sigmoid(call: Call) -> Answer:
    x, beta = call.input(0), call.attribute("beta")
    y = np.clip(call.attribute("alpha") * x + beta, 0, 1)
    return Answer([y], ROUNDED + Allowance(absolute_steps=2 * abs(beta)), open_nan(y))


@oracle("Elu", "Selu")
def exponential_unit(call: Call) -> Answer:
    x, alpha, gamma = call.input(0), call.attribute("alpha"), call.attribute("gamma", 1.0)
    return Answer([gamma * np.where(x < 0, alpha * np.expm1(x), x)], approximated(alpha * gamma))


@oracle("Celu")
def celu(call: Call) -> Answer:
    x, alpha = call.input(0), call.attribute("alpha")
    y = np.maximum(0, x) + np.minimum(0, alpha * np.expm1(x / alpha))
    return Answer([y], approximated(alpha), open_nan(x))


@oracle("Gelu", "GeGLU")
def gelu(call: Call) -> Answer:
    x = call.input(0)
    if call.attribute("approximate") == "tanh":
        return _gated(call, 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
    return _gated(call, 0.5 * x * (1 + _erf(x / math.sqrt(2))))


@oracle("Swish", "SwiGLU")
def swish(call: Call) -> Answer:
    x = call.input(0)
    return _gated(call, x * _sigmoid(call.attribute("alpha") * x))


def _gated(call: Call, gate: Array) -> Answer:
    linear = call.input(1, 1.0)
    return Answer([gate * linear], approximated(linear), _undefined_point(call.input(0), gate))

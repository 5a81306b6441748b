"""Oracles of the functions and activations of one tensor, and of the gated ones."""

import math
from collections.abc import Callable

import numpy as np

from opverdict.generated.accuracy import EXACT, ROUNDED, Allowance, approximated, largest
from opverdict.generated.disputes import Alternative, Dispute, each_of, left_open
from opverdict.generated.numbers import Array, exact, kind_of
from opverdict.generated.oracles import Answer, Call, oracle

Function = Callable[[Array], Array]

_OPEN_NAN = "the spec does not say what becomes of NaN"
_NO_VALUE = "the formula has no value here, and the spec gives none"
_FAR = 1e30  # where every function here has reached its limit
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


def open_nan(y: Array, *values: Array | float) -> Dispute | None:
    """For operators that choose by comparing, which NaN fails either way. It may pick one of `values`."""
    return each_of(_OPEN_NAN, y, y != y, *values)


def _limit(function: Function, x: Array, factor: Array | float = 1.0) -> Dispute | None:
    """A formula that gives NaN at an infinity may stand for its limit there."""
    y = function(x)
    is_new_nan = np.isnan(y) & np.isinf(x)
    if not is_new_nan.any():
        return None
    return each_of(_NO_VALUE, y * factor, is_new_nan, function(np.clip(x, -_FAR, _FAR)) * factor)


def _long_angles(name: str, x: Array, y: Array) -> Dispute:
    is_long, most = np.abs(x) > _LONGEST_ANGLE, np.inf if name == "Tan" else 1
    bounds = np.where(is_long, -most, y), np.where(is_long, most, y)
    in_range = Alternative(open={0: np.isinf(x)}, bounds={0: bounds})
    return Dispute("the spec sets no accuracy for so large an angle", lambda: [in_range])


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
    function = _RELATIVELY_ACCURATE.get(name) or _ABSOLUTELY_ACCURATE[name]
    y, disputed = function(x), None
    if name in ("Sin", "Cos", "Tan") and largest(x) > _LONGEST_ANGLE:
        disputed = _long_angles(name, x, y)
    elif name in ("HardSwish", "Mish", "Softsign"):
        disputed = _limit(function, x)
    elif name not in ("Sqrt", "Log1p"):  # whose texts say NaN
        disputed = left_open(_NO_VALUE, np.isnan(y) & ~np.isnan(x))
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
    return Answer([np.sign(x)], EXACT, open_nan(np.sign(x), -1, 0, 1))


@oracle("Relu")
def relu(call: Call) -> Answer:
    x = call.input(0)
    return Answer([np.maximum(x, 0)], EXACT, open_nan(np.maximum(x, 0), 0))


@oracle("ThresholdedRelu")
def thresholded_relu(call: Call) -> Answer:
    x = call.input(0)
    return Answer([np.where(x > call.attribute("alpha"), x, 0)])


@oracle("LeakyRelu")
def leaky_relu(call: Call) -> Answer:
    x = call.input(0)
    y = np.where(x < 0, call.attribute("alpha") * x, x)
    return Answer([y], ROUNDED, each_of(_NO_VALUE, y, np.isnan(y) & np.isinf(x), 0))


@oracle("Shrink")
def shrink(call: Call) -> Answer:
    x, bias, lambd = exact(call.input(0)), call.attribute("bias"), call.attribute("lambd")
    if kind_of(call.dtype) == "int" and bias == int(bias):
        bias = int(bias)
    flat = x.reshape(-1)
    y = np.where(flat < -lambd, flat + bias, np.where(flat > lambd, flat - bias, 0)).reshape(x.shape)
    return Answer([y], ROUNDED + Allowance(absolute_steps=abs(bias)))


@oracle("HardSigmoid")
def hard_sigmoid(call: Call) -> Answer:
    x, beta = call.input(0), call.attribute("beta")
    y = np.clip(call.attribute("alpha") * x + beta, 0, 1)
    return Answer([y], ROUNDED + Allowance(absolute_steps=2 * abs(beta)), open_nan(y, 0, 1))


@oracle("Elu", "Selu")
def exponential_unit(call: Call) -> Answer:
    x, alpha, gamma = call.input(0), call.attribute("alpha"), call.attribute("gamma", 1.0)
    return Answer([gamma * np.where(x < 0, alpha * np.expm1(x), x)], approximated(alpha * gamma))


@oracle("Celu")
def celu(call: Call) -> Answer:
    x, alpha = call.input(0), call.attribute("alpha")
    y = np.maximum(0, x) + np.minimum(0, alpha * np.expm1(x / alpha))
    return Answer([y], approximated(alpha), open_nan(y, 0))


@oracle("Gelu", "GeGLU")
def gelu(call: Call) -> Answer:
    if call.attribute("approximate") == "tanh":
        return _gated(call, lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))
    return _gated(call, lambda x: 0.5 * x * (1 + _erf(x / math.sqrt(2))))


@oracle("Swish", "SwiGLU")
def swish(call: Call) -> Answer:
    return _gated(call, lambda x: x * _sigmoid(call.attribute("alpha") * x))


def _gated(call: Call, gate: Function) -> Answer:
    x, linear = call.input(0), call.input(1, 1.0)
    return Answer([gate(x) * linear], approximated(linear), _limit(gate, x, linear))

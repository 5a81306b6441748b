"""Made-up values for a signature: ordinary ones, for which the spec promises an answer."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opverdict.generated.numbers import Array, kind_of, limits
from opverdict.generated.sites import Data
from opverdict.inspection.nodes import TypedNode
from opverdict.signatures.contrib_values import fitting
from opverdict.signatures.learnt import suitable_input
from opverdict.signatures.signature import REQUANTISING, Operand, Signature

_POSITIVE = (0.25, 4.0)
# By operator and the position of an input.
_RANGES: dict[tuple[str, int], tuple[float, float]] = {
    **{(name, 0): _POSITIVE for name in ("Sqrt", "Log", "Reciprocal", "ReduceLogSum", "Pow")},
    **{(name, 0): (-0.9, 0.9) for name in ("Asin", "Acos", "Atanh", "Tan")},
    **{(name, 1): (1, 4) for name in ("Div", "Mod", "BitShift")},
    ("Bernoulli", 0): (0.1, 0.9),
    ("Acosh", 0): (1.1, 4),
    ("ReduceProd", 0): (0.999, 1.001),
    ("Pow", 1): (1, 3),
    ("Clip", 1): (-1, -0.5),
    ("Clip", 2): (0.5, 1),
    ("BatchNormalization", 4): _POSITIVE,
    ("Dropout", 1): (0.25, 0.5),
    ("GridSample", 1): (-1, 1),
    ("NonMaxSuppression", 1): (0, 1),
    ("NonMaxSuppression", 3): (0.4, 0.6),
    ("NonMaxSuppression", 4): (0, 0.2),
    ("NegativeLogLikelihoodLoss", 2): _POSITIVE,
    ("SoftmaxCrossEntropyLoss", 2): _POSITIVE,
}
# For settings that the model computes from its data. Any other is 1.
_SETTINGS = {"starts": 0, "start": 0, "ends": 1 << 30, "limit": 4, "pads": 0, "position": 0, "depth": 4}
_ON_WHOLE_NUMBERS = ("Equal", "NonZero", "Unique")  # to which distinct floats are all alike
_SCALE = 1 / 64
_QUANTISED_SPREAD = 63  # of signed weights. Beyond it, x86's paired 8-bit products may saturate
_REQUANTISED_SPREAD = 15
_OUTPUT_STEPS = 24  # the deviation of a requantised output
_HUGE = 1e4


def made_up(signature: Signature, seed: int = 0) -> dict[str, Any]:
    """By operand."""
    typed, values = signature.typed, {}
    places = {name: at for at, name in reversed(list(enumerate(signature.node.input)))}
    for operand in reversed(signature.operands):  # scales and zero points before what they apply to
        data = Data(operand.dtype, seed, f"{typed.operator}/{operand.name}")
        if operand.values is not None:
            values[operand.name] = operand.value
        elif operand.items is not None:
            values[operand.name] = [data.uniform(shape) for shape in operand.items]
        elif operand.name in places:
            values[operand.name] = _Slot(typed, places[operand.name], operand, data, values).filled()
        else:
            values[operand.name] = data.uniform(operand.shape)
    return {operand.name: values[operand.name] for operand in signature.operands}


class _Slot:
    """One input of a node."""

    def __init__(
        self, typed: TypedNode, at: int, operand: Operand, data: Data, later: dict[str, Any]
    ) -> None:
        self._typed, self._at, self._data, self._later = typed, at, data, later
        self._operator, self._role = typed.operator, typed.role(at)
        self._shape, self._is_constant = operand.shape, operand.is_constant
        self._first = typed.given[0].sizes

    def filled(self) -> Array:
        typed, data = self._typed, self._data
        if not self._at and (suitable := suitable_input(typed.node, data, self._shape)) is not None:
            return np.asarray(suitable)
        if kind_of(data.dtype) in ("string", "complex") or not math.prod(self._shape):
            return data.uniform(self._shape)
        if typed.any_schema and not typed.schema and (fit := fitting(typed, self._at, data)) is not None:
            return data.of(fit)
        if typed.takes_indices(self._at):
            return data.of(self._indices())
        if typed.takes_setting(self._at):
            return data.of(self._setting())
        rules: list[Callable[[], Any]] = [self._of_quantisation, self._of_operator]
        found = next((found for rule in rules if (found := rule()) is not None), None)
        return data.uniform(self._shape, *self._range()) if found is None else data.of(found)

    def _between(self, low: float, high: float) -> Array:
        return np.asarray(self._data.random.uniform(low, high, self._shape))

    def _below(self, count: Any) -> Array:
        return np.asarray(self._data.random.randint(0, np.maximum(1, count), self._shape))

    def _input(self, position: int, default: Any) -> Any:
        name = next(iter(self._typed.node.input[position:]), "")
        return np.asarray(self._later.get(name, default), np.float64)

    def _setting(self) -> Array:
        if self._role in ("axes", "values"):
            return np.arange(math.prod(self._shape)).reshape(self._shape)
        if self._role in ("sizes", "shape") and self._shape == (len(self._first),):
            return np.array(self._first)
        if self._role == "roi":
            return np.repeat([0, 1], math.prod(self._shape) // 2)
        return np.full(self._shape, _SETTINGS.get(self._role, 1))

    def _indices(self) -> Array:
        """In range, and for a scatter without repeats."""
        typed, operator, sizes, random = self._typed, self._operator, self._first, self._data.random
        if operator == "OneHot":
            return self._below(int(self._input(1, 1).item()))
        if not sizes:
            return np.zeros(self._shape)
        if operator == "GatherND":
            return self._below(np.array(sizes[typed.attribute("batch_dims", 0) :][: self._shape[-1]]))
        if operator == "ScatterND":
            indexed, count = sizes[: self._shape[-1]], math.prod(self._shape[:-1])
            flat = np.resize(random.permutation(math.prod(indexed)), count)
            return np.stack(np.unravel_index(flat, indexed), -1).reshape(self._shape)
        if operator in ("Scatter", "ScatterElements"):
            axis = typed.attribute("axis", 0) % len(sizes)
            along = np.resize(random.permutation(sizes[axis]), self._shape[axis])
            return np.broadcast_to(along.reshape(-1, *[1] * (len(sizes) - axis - 1)), self._shape).copy()
        if operator == "MaxUnpool":
            return np.arange(math.prod(self._shape)).reshape(self._shape)
        if operator == "RotaryEmbedding":
            return self._below(typed.given[1].sizes[0])
        return self._below(
            sizes[typed.attribute("axis", int(self._role in ("target", "labels"))) % len(sizes)]
        )

    def _of_quantisation(self) -> Any:
        typed, data, role = self._typed, self._data, self._role
        if "zero_point" in role:
            lowest, highest = limits(data.dtype)
            return np.full(self._shape, (highest + 1) // 2 if data.is_integer and lowest == 0 else 0)
        if self._operator in REQUANTISING:
            return self._of_requantising()
        if self._operator == "DynamicQuantizeLinear":
            steps = (data.random.randint(-99, 155, self._shape) + self._between(-0.2, 0.2)).reshape(-1)
            steps[[0, -1]] = -100, 155  # so that it finds the scale by which they are clear of ties
            return steps.reshape(self._shape) * _SCALE
        if role.endswith("_scale"):
            return self._between(0.75, 1.25) * _SCALE
        if (self._operator.removeprefix("com.microsoft."), self._at) != ("QuantizeLinear", 0):
            return None
        # Clear of the ties between two steps, where the last bit of a division decides.
        steps = data.random.randint(-140, 141, self._shape) + self._between(-0.2, 0.2)
        scale = self._input(1, 1)
        if scale.size == 1:
            return steps * scale.item()
        axis = typed.attribute("axis", 1) % len(self._shape)
        if scale.ndim == 1 and not typed.attribute("block_size"):
            return steps * scale.reshape(-1, *[1] * (len(self._shape) - axis - 1))
        return steps * scale.repeat(typed.attribute("block_size", 1), axis).take(
            range(self._shape[axis]), axis
        )

    def _of_requantising(self) -> Any:
        """A sum is divided by a small odd number, which leaves every quotient clear of a tie."""
        x, w = self._typed.given[0], self._typed.given[3]
        if self._at == 1:
            return np.full(self._shape, _SCALE)
        if self._at == 3:
            spread = self._below(2 * _REQUANTISED_SPREAD + 1) - _REQUANTISED_SPREAD
            return np.clip(spread + round(self._input(5, 0).mean()), *limits(self._data.dtype))
        if self._at == 4:
            return _SCALE / (1 + 2 * self._below(2))
        if self._at == 6:
            terms = math.prod(w.sizes[1:]) if self._operator == "QLinearConv" else x.sizes[-1]
            deviation = 128 * _REQUANTISED_SPREAD / 3 * math.sqrt(terms)
            return np.full(self._shape, (int(deviation / _OUTPUT_STEPS) | 1) * _SCALE**2)
        return self._below(2001) - 1000 if self._role == "B" else None

    def _of_operator(self) -> Any:
        operator, role, is_bool = self._operator, self._role, self._data.dtype == "bool"
        if operator in _ON_WHOLE_NUMBERS and self._data.is_float:
            return self._below(3)
        if role == "training_mode":
            return np.zeros(self._shape)
        if role == "attn_mask" and is_bool:  # no row is masked whole
            return self._below(4) + (np.arange(self._shape[-1]) == 0) > 0
        if role == "sequence_lens":
            return np.full(self._shape, self._first[self._typed.attribute("layout", 0)])
        if role in ("rois", "boxes") and self._shape[-1] >= 4:
            corners = np.sort(self._between(0, 8), -1)
            corners[..., :-4] = 0  # MaxRoiPool's index in the batch
            return corners
        if operator == "Det":
            return np.eye(self._shape[-1]) + self._between(-0.5, 0.5) / self._shape[-1]
        if role in ("W", "R") and operator in ("RNN", "GRU", "LSTM"):  # larger ones make it chaotic
            return self._between(-1, 1) / math.sqrt(self._shape[-1])
        return None

    def _range(self) -> tuple[float, float]:
        typed, data, place = self._typed, self._data, (self._operator, self._at)
        others = [each.value for each in typed.given if each.value is not None and each.size == 1]
        if place == ("Pow", 0) and others and float(others[0].item()).is_integer() and others[0].item() > 0:
            return -2, 2
        if place in _RANGES:
            low, high = _RANGES[place]
            return (low, high) if data.is_float else (math.ceil(low), max(math.ceil(low), high))
        if data.dtype == "bool":
            return 0, 1
        if place in (("Cast", 0), ("CastLike", 0)):
            return 0, 4  # within every type of four bits or more
        if data.is_float:
            is_scaled_up = any(abs(float(each.item())) > _HUGE for each in others if each.dtype != object)
            if self._operator == "Clip" and not is_scaled_up:
                return -8, 8
            return (-1, 1) if self._is_constant or is_scaled_up else (-2, 2)
        is_quantised = "Linear" in self._operator or "Integer" in self._operator or typed.schema is None
        if is_quantised and limits(data.dtype)[1] <= 255:
            is_weight = self._is_constant and data.is_signed and self._operator != "DequantizeLinear"
            return (-_QUANTISED_SPREAD, _QUANTISED_SPREAD) if is_weight else (-128, 255)
        if typed.schema is None:  # probably indices or lengths
            return 0, 1
        if self._operator == "Sub" and not data.is_signed:
            return (4, 8) if self._at == 0 else (0, 4)
        return -4, 4

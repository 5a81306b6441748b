"""What RNN, GRU and LSTM compute."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from opverdict.generated.accuracy import accumulated, approximated, largest
from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import Answer, Call, oracle

Activation = Callable[[Array], Array]
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DEFAULT_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_THRESHOLD_MARGIN = 0.02  # more than float16 may be off by


def _thresholded(alpha: float, x: Array) -> Array:
    if (np.abs(x - alpha) < _THRESHOLD_MARGIN).any():
        raise Undefined("a gate's input lies too near the threshold")
    return np.where(x >= alpha, x, 0)


# Each with the defaults of its alpha and beta. None is a parameter that no operator gives a default.
_FUNCTIONS: dict[str, tuple[Callable[..., Array], tuple[float | None, ...]]] = {
    "Relu": (lambda x: np.maximum(x, 0), ()),
    "Tanh": (np.tanh, ()),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), ()),
    "Affine": (lambda alpha, beta, x: alpha * x + beta, (None, None)),
    "LeakyRelu": (lambda alpha, x: np.where(x >= 0, x, alpha * x), (0.01,)),
    "ThresholdedRelu": (_thresholded, (1.0,)),
    "ScaledTanh": (lambda alpha, beta, x: alpha * np.tanh(beta * x), (None, None)),
    "HardSigmoid": (lambda alpha, beta, x: np.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "Elu": (lambda alpha, x: np.where(x >= 0, x, alpha * np.expm1(x)), (1.0,)),
    "Softsign": (lambda x: x / (1 + np.abs(x)), ()),
    "Softplus": (lambda x: np.logaddexp(0, x), ()),
}


def _activations(call: Call) -> list[Activation]:
    supplies = [iter(call.attribute(name, ())) for name in ("activation_alpha", "activation_beta")]
    made: list[Activation] = []
    for name in call.attribute("activations", DEFAULT_ACTIVATIONS[call.schema.name] * 2):
        function, defaults = _FUNCTIONS[name]
        parameters = [next(supply, default) for supply, default in zip(supplies, defaults, strict=False)]
        if None in parameters:
            raise Undefined(f"{name} has no default parameters")
        made.append(functools.partial(function, *parameters))
    return made


@dataclass
class _Cell:
    """One direction's weights."""

    call: Call
    activations: list[Activation]
    w: Array
    r: Array
    biases: list[Array]
    peepholes: list[Array]
    forget_leads: bool  # of coupled gates
    clips_cell: bool
    magnitude: float = 0  # of the terms that a gate sums

    def step(self, x: Array, h: Array, c: Array) -> tuple[Array, Array]:
        terms = np.abs(x) @ np.abs(self.w.T) + np.abs(h) @ np.abs(self.r.T) + sum(map(np.abs, self.biases))
        self.magnitude = max(self.magnitude, largest(terms), largest(c))
        fed, recurrent = x @ self.w.T + self.biases[0], h @ self.r.T + self.biases[1]
        if self.call.schema.name == "RNN":
            return self._gate(0, fed + recurrent), c
        if self.call.schema.name == "GRU":
            return self._gru(fed, recurrent, h), c
        return self._lstm(fed + recurrent, c)

    def _gate(self, activation: int, x: Array) -> Array:
        bound = self.call.attribute("clip", np.inf)
        return self.activations[activation](np.clip(x, -bound, bound))

    def _gru(self, fed: Array, recurrent: Array, h: Array) -> Array:
        size = h.shape[1]
        update, reset = np.split(self._gate(0, (fed + recurrent)[:, :-size]), 2, axis=1)
        if self.call.attribute("linear_before_reset"):
            recalled = reset * recurrent[:, -size:]
        else:
            recalled = (reset * h) @ self.r[-size:].T + self.biases[1][-size:]
        return np.asarray((1 - update) * self._gate(1, fed[:, -size:] + recalled) + update * h)

    def _lstm(self, sums: Array, c: Array) -> tuple[Array, Array]:
        into, out, forget, candidate = np.split(sums, 4, axis=1)
        peep_into, peep_out, peep_forget = self.peepholes
        into = self._gate(0, into + peep_into * c)
        forget = self._gate(0, forget + peep_forget * c)
        if self.call.attribute("input_forget"):
            into, forget = (1 - forget, forget) if self.forget_leads else (into, 1 - into)
        c = forget * c + into * self._gate(1, candidate)
        squashed = self._gate(2, c) if self.clips_cell else self.activations[2](c)
        return self._gate(0, out + peep_out * c) * squashed, c


def _cells(call: Call, forget_leads: bool = False, clips_cell: bool = True) -> list[_Cell]:
    w, r = call.input(1), call.input(2)
    biases = call.input(3, np.zeros((len(w), 2 * w.shape[1])))
    peepholes = call.input(7, np.zeros((len(w), 3 * r.shape[2])))
    activations, count = _activations(call), len(DEFAULT_ACTIVATIONS[call.schema.name])
    return [
        _Cell(
            call,
            activations[at * count :],
            w[at],
            r[at],
            np.split(biases[at], 2),
            np.split(peepholes[at], 3),
            forget_leads,
            clips_cell,
        )
        for at in range(len(w))
    ]


@oracle("RNN", "GRU", "LSTM")
def recurrent(call: Call) -> Answer:
    cells = _cells(call)
    outputs, largest_cell = _unrolled(call, cells)
    magnitude = max(cell.magnitude for cell in cells)
    # A gate's terms have mixed signs, so its partial sums stay well below their magnitude.
    allowance = accumulated(
        magnitude / 2, call.typed[0].shape[2] + call.typed[2].shape[2] + 2
    ) + approximated(1.0)
    return Answer(outputs, allowance, _dispute(call, largest_cell))


def _laid_out(call: Call, array: Array) -> Array:
    return array.swapaxes(0, 1) if call.attribute("layout") else array


def _is_live(call: Call) -> Array:
    """[step, batch]."""
    steps, batch, _ = _laid_out(call, call.typed[0]).shape
    return np.asarray(np.arange(steps)[:, None] < call.input(4, np.full(batch, steps)))


def _as_y(call: Call, y: Array) -> Array:
    return np.moveaxis(y, 2, 0) if call.attribute("layout") else y


def _unrolled(call: Call, cells: list[_Cell]) -> tuple[list[Array], float]:
    """The outputs, and the largest cell state on the way."""
    x, size, is_live = _laid_out(call, call.input(0)), call.typed[2].shape[2], _is_live(call)
    steps, batch = is_live.shape
    zeros = _laid_out(call, np.zeros((len(cells), batch, size)))
    h, c = (_laid_out(call, call.input(position, zeros)).copy() for position in (5, 6))
    y, largest_cell = np.zeros((steps, len(cells), batch, size)), 0.0
    for at, cell in enumerate(cells):
        is_reversed = at == 1 or call.attribute("direction") == "reverse"
        for step in reversed(range(steps)) if is_reversed else range(steps):
            live = is_live[step]
            h[at, live], c[at, live] = cell.step(x[step, live], h[at, live], c[at, live])
            y[step, at, live] = h[at, live]
            largest_cell = max(largest_cell, largest(c[at]))
    return [_as_y(call, y), _laid_out(call, h), _laid_out(call, c)], largest_cell


def _dispute(call: Call, largest_cell: float) -> Dispute | None:
    is_live = _is_live(call)
    has_steps = _laid_out(call, is_live.any(axis=0).reshape(1, -1, 1))
    if not has_steps.all():
        reason = "the spec does not say whether an empty sequence ends in zeros or in its initial state"
    elif call.attribute("input_forget"):
        reason = "the spec does not say how the gates are coupled; this takes forget = 1 - input"
    elif largest_cell > call.attribute("clip", np.inf):
        reason = "the spec clips the input of activations, but runtimes leave the cell state unclipped"
    elif not is_live.all() and 0 not in call.omitted:
        reason = "the spec does not say what Y holds past the end of a sequence; this takes zeros"
    else:
        return None

    def alternatives() -> Iterator[Alternative]:
        padding = {0: _as_y(call, ~is_live[:, None, :, None])}
        for options in itertools.product((False, True), repeat=2):
            y, *states = _unrolled(call, _cells(call, *options))[0]
            yield Alternative([[y, *states]], padding)
            yield Alternative([[y, *(np.where(has_steps, state, 0) for state in states)]], padding)

    return Dispute(reason, alternatives)

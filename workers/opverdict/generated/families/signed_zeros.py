"""The sign of zero, where the spec fixes it. Zeros compare as equal, so a Reciprocal brings it out."""

import functools
from collections.abc import Iterator

import numpy as np

from opverdict.generated.drafts import Draft, node
from opverdict.generated.numbers import Array, rounded
from opverdict.generated.samplers import composes

_OPSETS = {"Abs": 13, "Ceil": 13, "Expm1": 29, "Floor": 13, "Log1p": 29, "Neg": 13, "Round": 13, "Where": 16}


def _signed_zeros(operator: str, seed: int) -> Iterator[Draft]:
    for dtype in ("float32", "float16", "float64"):
        zeros = rounded(np.resize([0.0, -0.0, 2.0], 37), dtype)
        inputs: dict[str, Array] = {"x": zeros}
        if operator == "Where":
            inputs = {"condition": np.arange(zeros.size) % 2 == 0, "x": zeros, "other": -zeros}
        nodes = [node(operator, list(inputs), ["zeros"]), node("Reciprocal", ["zeros"], ["y"])]
        yield Draft(f"{operator}+Reciprocal/{dtype}/signed_zeros", _OPSETS[operator], nodes, inputs, ["y"])


for _operator in _OPSETS:
    composes(_operator)(functools.partial(_signed_zeros, _operator))

"""A case of the suite, before its data are drawn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.numbers import Array
from opverdict.generated.oracles import Oracle
from opverdict.generated.sites import Data, Shape

BOTH, SINGLE, HALF = ("float32", "float16"), ("float32",), ("float16",)
_LEVELS = 1024  # on each side of zero: as many as float16 and TF32 hold exactly


@dataclass(frozen=True)
class Fed:
    """An input of the graph, drawn evenly from `centre` ± `reach`."""

    shape: Shape
    reach: float = 1
    centre: float = 0
    dtype: str | None = None  # where it is not the case's

    def draw(self, data: Data) -> Array:
        """Floats lie on a grid, where float64 sums their products exactly, so alike on every host."""
        dtype = self.dtype or data.dtype
        if not dtype.startswith("float"):
            return data.uniform(self.shape, self.centre - self.reach, self.centre + self.reach, dtype)
        levels = data.uniform(self.shape, -_LEVELS, _LEVELS, "int16")
        return data.of(levels * (self.reach / _LEVELS) + self.centre, dtype)


class Weight(Fed):
    """An initializer, which a runtime may prepare while it loads the model."""


Input = Fed | Array | Callable[[Data], Array] | None  # all but Fed itself are initializers


@dataclass(frozen=True)
class Workload:
    operator: str
    dtype: str
    label: str
    inputs: Sequence[Input]
    attributes: dict[str, Any]
    opset: int
    oracle: Oracle | None
    outputs: int | Sequence[bool]

    @property
    def name(self) -> str:
        return f"{self.operator}/{self.dtype}/{self.label}"

    def draft(self) -> Draft:
        data = Data(self.dtype, 0, self.name)
        values = [
            each.draw(data) if isinstance(each, Fed) else each(data) if callable(each) else each
            for each in self.inputs
        ]
        constants = [at for at, each in enumerate(self.inputs) if type(each) is not Fed]
        trial = Trial(self.label, values, self.attributes, self.outputs, constants)
        return replace(trial.draft(self.operator, self.opset, self.name), oracle=self.oracle)


def workloads(
    operator: str,
    dtypes: Sequence[str],
    label: str,
    *inputs: Input,
    opset: int = 13,
    oracle: Oracle | None = None,
    outputs: int | Sequence[bool] = 1,
    **attributes: Any,
) -> Iterator[Workload]:
    for dtype in dtypes:
        yield Workload(operator, dtype, label, inputs, attributes, opset, oracle, outputs)


def sized(label: str, *sizes: int) -> str:
    return f"{label}-{'x'.join(map(str, sizes))}"


def scalar(value: float, dtype: str = "float32") -> Array:
    return np.array(value, dtype)

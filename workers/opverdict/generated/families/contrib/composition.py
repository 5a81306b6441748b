"""For operators that are defined by the standard ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.numbers import Array
from opverdict.generated.oracles import ORACLES, Answer, Call, Oracle, oracle
from opverdict.suites.contrib_schemas import CONTRIB, IN_DEFAULT_DOMAIN
from opverdict.suites.schemas import schema_of

WINDOW = "auto_pad kernel_shape pads strides"
_OPSET = 21


def contrib(*names: str) -> list[str]:
    return [name if name in IN_DEFAULT_DOMAIN else f"{CONTRIB}.{name}" for name in names]


def modelling(name: str, inputs: int | None, attributes: str = "") -> Callable[[Oracle], Oracle]:
    """Registers an oracle that knows so many inputs and these attributes. A later release may add others.

    Any other attribute must be at its default, which for a switch is off.
    """

    def register(function: Oracle) -> Oracle:
        @oracle(*contrib(name))
        def guarded(call: Call) -> Answer:
            others, plain = call.attributes.keys() - attributes.split(), replace(call, attributes={})
            if unknown := [
                x
                for x in others
                if x not in call.schema.attributes or call.attributes[x] != plain.attribute(x, 0)
            ]:
                raise NotImplementedError(f"{name} with {min(unknown)}")
            if inputs and any(each is not None for each in call.typed[inputs:]):
                raise NotImplementedError(f"{name} with more than {inputs} inputs")
            return function(call)

        return function

    return register


def standard(call: Call, operator: str, inputs: Sequence[Any], opset: int = _OPSET, **own: Any) -> Answer:
    """That operator's answer, with those of the call's attributes that it has too. None leaves one out."""
    schema = schema_of(operator, opset)
    assert schema is not None
    given = {**call.attributes, **own}
    shared = {name: each for name, each in given.items() if name in schema.attributes and each is not None}
    return ORACLES[operator](replace(call, schema=schema, typed=inputs, attributes=shared))


def mapped(answer: Answer, change: Callable[[Array], Array]) -> Answer:
    """Of one output, in each of its readings."""
    disputed = answer.disputed and answer.disputed.mapped(change)
    return replace(answer, outputs=[change(answer.outputs[0])], disputed=disputed)


def is_channels_last(call: Call) -> bool:
    return call.schema.name.startswith("Nhwc") or bool(call.attribute("channels_last"))


def in_own_layout(call: Call, operator: str, x: Array, *others: Any) -> Answer:
    """The standard operator's answer for an image whose channels may come last."""
    if not is_channels_last(call):
        return standard(call, operator, [x, *others])
    return mapped(standard(call, operator, [np.moveaxis(x, -1, 1), *others]), channels_last)


def channels_last(x: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(x, 1, -1))

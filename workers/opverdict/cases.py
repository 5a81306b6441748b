"""Declare cases of your own in a Python file, and run them with `opverdict run FILE.py`.

    import numpy as np
    from opverdict.cases import node_case

    x = np.array([-1, 2], np.float32)
    node_case("test_leaky", "LeakyRelu", [x], [np.where(x < 0, x / 2, x)], attributes={"alpha": 0.5})

A tensor is a NumPy array or scalar, a sequence is a list, and a map is a dict.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Union

import numpy as np
import onnx
from numpy.typing import NDArray

from opverdict.core.case import Case, CaseInfo
from opverdict.suites import declared, models
from opverdict.suites.custom import declare, declaring

__all__ = ["Value", "Values", "model_case", "node_case"]

Value = Union[NDArray[Any], np.generic, Sequence["Value"], Mapping[Any, Any], None]
Values = Union[Sequence[Value], Mapping[str, Value]]  # in the graph's order, or by name


@declaring
def node_case(
    name: str,
    operator: str,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    *,
    attributes: Mapping[str, Any] | None = None,
    constants: Collection[int] = (),
    domain: str = "",
    opset: int | None = None,
    rtol: float = 1e-3,
    atol: float = 1e-7,
    disputed: str | None = None,
    check: bool = True,
) -> None:
    """Declare a test of one operator. None in `inputs` or `outputs` leaves that optional slot out.

    `constants` are the positions of the inputs that the model holds as initializers, as it would weights.
    `opset` is the version of `domain`: by default the one in which the operator last changed, or 1 for a
    vendor's. `disputed` says why no values or shapes can be called wrong, and nor can a refusal.
    `check=False` accepts a node that ONNX's checker refuses.
    """

    def build() -> tuple[CaseInfo, Case]:
        model = declared.node_model(operator, inputs, outputs, attributes or {}, domain, opset)
        model = declared.holding(model, inputs, constants)
        if check:
            declared.check(model)
        fed = [value for position, value in enumerate(inputs) if position not in constants]
        given = ([value for value in side if value is not None] for side in (fed, outputs))
        return declared.case_of(name, model, model.SerializeToString(), [tuple(given)], rtol, atol, disputed)

    declare(name, build)


@declaring
def model_case(
    name: str,
    model: onnx.ModelProto | str | os.PathLike[str],
    inputs: Values,
    outputs: Values,
    *,
    more_data: Sequence[tuple[Values, Values]] = (),
    rtol: float = 1e-3,
    atol: float = 1e-7,
    disputed: str | None = None,
) -> None:
    """Declare a test of a whole model, given in memory or as the path of an `.onnx` or `.ort` file.

    Outputs that are left out are not compared, and None is an empty optional. `more_data` holds further
    pairs of inputs and outputs for the same session.
    """

    def build() -> tuple[CaseInfo, Case]:
        if not isinstance(model, onnx.ModelProto):
            outline, source = models.read_model(Path(model).absolute())
        elif any(models.external_tensors(model)):
            raise ValueError("the model has external data; give its path instead")
        else:
            declared.check_spelling(model)
            outline, source = model, model.SerializeToString()
        return declared.case_of(name, outline, source, [(inputs, outputs), *more_data], rtol, atol, disputed)

    declare(name, build)

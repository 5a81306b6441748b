"""ONNX's reference evaluator as a stand-in for an oracle that is not written yet."""

from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.generated.accuracy import EXACT, Allowance, accumulated, approximated, largest
from opverdict.generated.evaluation import arrays_in
from opverdict.generated.numbers import Undefined, dtype_of, kind_of
from opverdict.generated.oracles import Answer, Call, Oracle
from opverdict.generated.versions import opset_of
from opverdict.suites.schemas import main_types


def only_moves_values(schema: OpSchema) -> bool:
    """What takes text and truth values alike does no arithmetic."""
    return {"string", "bool"} <= {*main_types(schema)}


def reference_oracle(node: onnx.NodeProto, schema: OpSchema) -> Oracle:
    """Computes in 64 bits. The evaluator is right for few old versions, so it always runs as `schema`."""

    def answer(call: Call) -> Answer:
        from onnx.reference import ReferenceEvaluator

        feeds = {name: _wide(value) for name, value in zip(node.input, call.inputs, strict=True) if name}
        inputs = [onnx.ValueInfoProto(name=name) for name in feeds]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        graph = onnx.helper.make_graph([node], "one", inputs, outputs)
        try:
            found = ReferenceEvaluator(graph, opsets={"": opset_of(schema)}).run(None, feeds)
        except Exception as error:
            raise Undefined(f"the reference evaluator fails: {error}") from error
        given = iter(found)
        allowance = EXACT if only_moves_values(schema) else _generous([*feeds.values()], [*found])
        return Answer([next(given) if name else None for name in node.output], allowance)

    return answer


def _wide(value: Any) -> Any:
    """So that an overflow shows, as an answer that does not fit."""
    is_narrow = isinstance(value, np.ndarray) and kind_of(dtype_of(value)) == "int" and value.itemsize < 8
    return value.astype(np.int64) if is_narrow else value


def _generous(inputs: list[Any], outputs: list[Any]) -> Allowance:
    """The arithmetic is unknown: allow for a sum along the longest axis, and a function of it."""
    arrays = [np.asarray(array) for value in outputs for array in arrays_in(value)]
    if not (sizes := [largest(array) for array in arrays if kind_of(dtype_of(array)) == "float"]):
        return EXACT
    scale = max(sizes)
    terms = max((size for value in inputs for array in arrays_in(value) for size in array.shape), default=1)
    return accumulated(scale, terms) + approximated(scale) + Allowance(at_best="float32")

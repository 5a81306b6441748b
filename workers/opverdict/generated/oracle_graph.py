"""Any model, as the oracles see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import onnx.inliner

from opverdict.core.case import STANDARD, operator_name
from opverdict.generated.evaluation import Evaluation, evaluate
from opverdict.generated.numbers import Undefined
from opverdict.generated.oracles import ORACLES
from opverdict.suites import graphs


@dataclass(frozen=True)
class OracleGraph:
    nodes: Sequence[onnx.NodeProto]
    constants: dict[str, Any]
    outputs: Sequence[str]
    opset: int
    imports: Mapping[str, int]

    @classmethod
    def of(cls, model: onnx.ModelProto) -> "OracleGraph":
        """Raises Undefined if an operator has no oracle."""
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        for node in graphs.nodes_of(model):
            if operator_name(node.domain, node.op_type) not in ORACLES:
                raise Undefined(f"{node.op_type} has no oracle")
        graph = model.graph
        return cls(
            list(graph.node),
            {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer},
            [output.name for output in graph.output],
            max((each.version for each in model.opset_import if each.domain in STANDARD), default=0),
            {each.domain: each.version for each in model.opset_import},
        )

    def evaluated(self, nodes: Sequence[onnx.NodeProto], values: Mapping[str, Any]) -> Evaluation:
        return evaluate(nodes, values, self.opset, imports=self.imports)

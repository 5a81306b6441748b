"""Answers the candidates of a shrinking by the rules by which graphs are grown, and with their tight bounds.

Otherwise shrinking could turn a fault into an invalid model, or into a loss that a runtime takes on purpose.
"""

from collections.abc import Hashable, Mapping

import numpy as np
import onnx

from opverdict.core.case import Case, CaseInfo, DataSet, ModelFile
from opverdict.core.values import Value, from_numpy, to_numpy
from opverdict.generated.evaluation import arrays_in
from opverdict.generated.oracle_graph import OracleGraph
from opverdict.graph_suite.graph import Graph
from opverdict.graph_suite.shadows import CONTROL_FLOW, Unstable, tolerance_of
from opverdict.reducing.expected import Expectation, Invalid
from opverdict.reducing.oracle_process import oddities
from opverdict.suites.contrib_schemas import IN_DEFAULT_DOMAIN

_FIRST_TRIES = 8  # with other noise. The first model was steady under the noise that it was grown with.


class GraphOracles:
    """For one search. The graphs are small and no runtime is asked, so it needs no process of its own."""

    def __init__(self) -> None:
        self._values: dict[str, Value] = {}
        self._forms: set[Hashable] | None = None  # of the first model

    def expect(self, model: bytes | ModelFile, inputs: Mapping[str, Value], seconds: float) -> Expectation:
        assert isinstance(model, bytes)
        for turn in range(1 if self._values else _FIRST_TRIES):
            try:
                return self._expectation(OracleGraph.of(onnx.load_from_string(model)), inputs, turn)
            except Unstable:
                continue
            except Exception as error:  # a candidate may be malformed in any way
                raise Invalid(str(error)) from error
        raise Invalid("rounding may change its answer")

    def _expectation(self, graph: OracleGraph, inputs: Mapping[str, Value], turn: int) -> Expectation:
        g = Graph(graph.opset, "float32", turn, "")
        g.imports, g.constants = dict(graph.imports), [*graph.constants]
        g.tensors = graph.constants | {name: to_numpy(value) for name, value in inputs.items()}
        for node in graph.nodes:
            g.append(node)
        # Nothing checks that the inputs of these fit each other, or fit what a body declares.
        forms: set[Hashable] = {
            (node.op_type, at, np.shape(x))
            for node in graph.nodes
            if node.domain or node.op_type in (*CONTROL_FLOW, *IN_DEFAULT_DOMAIN)
            for at, name in enumerate(node.input)
            for x in arrays_in(g.tensors.get(name))
        }
        self._forms = forms if self._forms is None else self._forms
        if not forms <= self._forms:
            raise Invalid("a shape has changed that cannot be checked")
        tolerance = tolerance_of({name: g.tensors[name] for name in graph.outputs}, g.movements)
        self._values = {name: from_numpy(value) for name, value in g.tensors.items()}
        data = DataSet({}, {name: self._values[name] for name in graph.outputs})
        case = Case(b"", tuple(graph.outputs), (data,), tolerance)
        return Expectation(oddities(self._values), (CaseInfo("", (), None, (), origin="spec"), case))

    def values(self, seconds: float) -> dict[str, Value]:
        return self._values

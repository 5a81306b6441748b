"""Cases from models in ONNX's text syntax."""

import numpy as np
import onnx.parser
from onnx.reference import ReferenceEvaluator

from opverdict.core.case import Case, DataSet, Tolerance
from opverdict.core.values import from_numpy
from opverdict.suites.graphs import describe


def parse(graph, opset=18, domain="local"):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "{domain}": 1]>\n{graph}')


def case_of(model, inputs, outputs=None, tolerance=None):
    """The case and its description. Unless given, the outputs are the reference evaluator's."""
    names = tuple(output.name for output in model.graph.output)
    outputs = outputs or ReferenceEvaluator(model).run(None, inputs)
    data = DataSet(
        {name: from_numpy(value) for name, value in inputs.items()},
        {name: from_numpy(np.asarray(value)) for name, value in zip(names, outputs, strict=True)},
    )
    case = Case(model.SerializeToString(), names, (data,), tolerance or Tolerance(1e-3, 1e-5))
    return case, describe("case", model, case)

"""What the reference evaluator declines, and what it fails at."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from opverdict.runtimes.reference.adapter import ReferenceAdapter


@pytest.mark.parametrize(
    ("opset", "body", "dtype", "words", "is_refusal"),
    [
        (10, "y = DequantizeLinear(x, x)", "float32", "No implementation for operator", True),
        (14, "y = Nothing(x)", "float32", "No registered", True),
        (9, 'y = Upsample<mode = "linear">(x, x)', "float32", "Not implemented for mode", True),
        (18, "y = ReduceLogSum(x)", "int32", "does not support integer input", True),
        (14, "y = Reshape(x, x)", "int64", "cannot reshape", False),
        (14, "y = Reshape(x, x)", "float32", "TypeError", False),
    ],
)
def test_a_refusal_is_told_from_an_error(opset, body, dtype, words, is_refusal):
    text = f'<ir_version: 8, opset_import: ["": {opset}]> g (float[2] x) => (float[2] y) {{ {body} }}'
    with pytest.raises((RuntimeError, TypeError, ValueError)) as raised:
        ReferenceEvaluator(onnx.parser.parse_model(text)).run(None, {"x": np.array([2, 3], dtype)})
    adapter = ReferenceAdapter({})
    assert words in adapter.explain(raised.value)
    assert adapter.is_refusal(raised.value) == is_refusal

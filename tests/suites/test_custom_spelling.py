"""Misspelt names in cases that are declared in Python."""

import numpy as np
import onnx
import pytest

from opverdict.cases import model_case, node_case
from opverdict.core.errors import OpverdictError

X = [np.float32([1])]


@pytest.mark.parametrize(
    ("operator", "keywords", "meant"),
    [
        ("softplus", {"opset": 13, "check": False}, "Softplus"),
        ("quickgelu", {"domain": "com.microsoft"}, "QuickGelu"),
        ("QuickGelu", {"domain": "com.Microsoft"}, "com.microsoft"),
        ("QuickGelu", {"domain": "com.microsoft", "attributes": {"Alpha": 1.0}}, "alpha"),
    ],
)
def test_a_node(operator, keywords, meant):
    with pytest.raises(OpverdictError, match=f"did you mean '{meant}'"):
        node_case("c", operator, X, X, **keywords)


def test_a_model():
    text = '<ir_version: 8, opset_import: ["": 14]> g (float[1] x) => (float[1] y) { y = relu(x) }'
    with pytest.raises(OpverdictError, match="did you mean 'Relu'"):
        model_case("c", onnx.parser.parse_model(text), X, X)

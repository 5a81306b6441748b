import json

import pytest

CASES = """
import numpy as np
import onnx
from opverdict.cases import model_case

for number in range(8):
    x = np.array([-number, 1], np.float32)
    graph = f"case_{number} (float[2] x) => (float[2] y) {{ y = Abs(x) }}"
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + graph)
    model_case(f"case_{number}", model, {"x": x}, {"y": np.abs(x)})
"""


@pytest.fixture(scope="package")
def tiny_section(tmp_path_factory):
    """The suite `tiny`, for `opverdict.toml`. Its cases and their graphs are case_0 to case_7."""
    path = tmp_path_factory.mktemp("tiny") / "cases.py"
    path.write_text(CASES)
    return f"[suites.tiny]\npath = {json.dumps(str(path))}\n"

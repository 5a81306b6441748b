"""Cases whose answer onnxruntime 1.26.0 changes by optimising, and one where it does not."""

import numpy as np
import onnx.parser

from opverdict.cases import model_case, node_case

# Padding with zeros makes a window of negative numbers pool to 0. MaxPool's own `pads` do not.
model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["": 18]>
    padded (float[1, 1, 2, 2] x) => (float[1, 1, 3, 3] y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
        wider = Pad(x, pads)
        y = MaxPool<kernel_shape = [2, 2]>(wider)
    }
""")
x = -np.array([[[[1, 2], [3, 4]]]], np.float32)
y = np.array([[[[0, 0, 0], [0, -1, 0], [0, 0, 0]]]], np.float32)
model_case("test_pad_then_maxpool", model, {"x": x}, {"y": y})

# Overflows if the scaling is moved behind the product.
model = onnx.parser.parse_model("""
    <ir_version: 9, opset_import: ["": 18]>
    scaled (float[2, 2] x) => (float[2, 2] y) <float tiny = {1e-30}> {
        small = Mul(x, tiny)
        y = MatMul(small, x)
    }
""")
huge = np.full((2, 2), 1e30, np.float32)
model_case("test_scale_then_matmul", model, {"x": huge}, {"y": 2 * huge})

# Expects what no runtime gives, so that it is wrong at every level.
node_case("test_always_wrong", "Abs", [x], [x])

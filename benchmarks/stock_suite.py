"""The stock way to run the official node cases: `onnx.backend.test` under pytest, on onnxruntime's CPU."""

import onnx.backend.test
import onnxruntime.backend

_cases = onnx.backend.test.BackendTest(onnxruntime.backend, __name__).test_cases
OnnxBackendNodeModelTest = _cases["OnnxBackendNodeModelTest"]
for _name in [name for name in vars(OnnxBackendNodeModelTest) if name.endswith("_cuda")]:
    delattr(OnnxBackendNodeModelTest, _name)

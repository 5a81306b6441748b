"""ONNX Runtime's execution providers, under the short names of `onnx_test_runner`."""

from __future__ import annotations

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "dnnl": "DnnlExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
    "webgpu": "WebGpuExecutionProvider",
    "xnnpack": "XnnpackExecutionProvider",
    "acl": "ACLExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "dml": "DmlExecutionProvider",
    "migraphx": "MIGraphXExecutionProvider",
    "nnapi": "NnapiExecutionProvider",
    "qnn": "QNNExecutionProvider",
    "snpe": "SNPEExecutionProvider",
    "vsinpu": "VSINPUExecutionProvider",
}
CPU, CUDA, TENSORRT = PROVIDERS["cpu"], PROVIDERS["cuda"], PROVIDERS["tensorrt"]
OPENVINO, WEBGPU = PROVIDERS["openvino"], PROVIDERS["webgpu"]
DML, MIGRAPHX = PROVIDERS["dml"], PROVIDERS["migraphx"]
COREML, QNN = PROVIDERS["coreml"], PROVIDERS["qnn"]

WITHOUT_PROVIDER = {"without_provider": True}  # a variation: the same settings, on the CPU alone
IF_IDLE = {**WITHOUT_PROVIDER, "if_idle": True}  # which is skipped if the provider would be given a node

# The modules of the official plugins, and their packages.
PLUGINS = {WEBGPU: "onnxruntime_ep_webgpu", OPENVINO: "onnxruntime_ep_openvino", QNN: "onnxruntime_qnn"}
PLUGIN_PACKAGES = {provider: module.replace("_", "-") for provider, module in PLUGINS.items()}


def provider_name(name: str) -> str:
    """The runtime's own name for a provider. One that is not listed must be given in full."""
    return PROVIDERS.get(name.lower(), name)

"""Runs a whole model as a runtime's user would. It uses nothing of opverdict, so any Python can start it.

direct_run.py RUNTIME MODEL INPUTS.npz OUTPUTS.npz OUTPUT_NAME...
"""

import sys
from functools import partial

import numpy as np

REFERENCE_OPSET = 19  # the evaluator lacks the older DequantizeLinear, and misreads the older Softmax


def in_floats(model: str) -> bytes:
    import onnx

    loaded = onnx.load(model)
    for attribute in (each for node in loaded.graph.node for each in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    return loaded.SerializeToString()


def with_onnxruntime(model: str | bytes, inputs: dict, names: list[str], optimise: bool = True) -> list:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        model = in_floats(model)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return session.run(names, inputs)


def with_reference(model: str, inputs: dict, names: list[str]) -> list:
    import onnx.reference

    loaded = onnx.load(model)
    if any(not each.domain and each.version < REFERENCE_OPSET for each in loaded.opset_import):
        loaded.ir_version = onnx.IR_VERSION  # so that the converter may add weights that are not inputs
        loaded = onnx.version_converter.convert_version(loaded, REFERENCE_OPSET)
    return onnx.reference.ReferenceEvaluator(loaded).run(names, inputs)


def with_opencv(model: str, inputs: dict, names: list[str]) -> list:
    import cv2

    net = cv2.dnn.readNetFromONNX(model)
    for name, array in inputs.items():
        net.setInput(cv2.Mat(array, wrap_channels=False), name)
    return list(net.forward(names))


def with_tract(model: str, inputs: dict, names: list[str]) -> list:
    import tract

    parsed = tract.onnx().load(model)
    arrays = [inputs[parsed.input_name(number)] for number in range(parsed.input_count())]
    return [output.to_numpy() for output in parsed.into_model().into_runnable().run(arrays)]


RUNTIMES = {
    "cpu": with_onnxruntime,
    "opencv": with_opencv,
    "tract": with_tract,
    "unoptimised": partial(with_onnxruntime, optimise=False),
    "reference": with_reference,
}

if __name__ == "__main__":
    runtime, model, inputs_file, outputs_file, *names = sys.argv[1:]
    try:
        outputs = RUNTIMES[runtime](model, dict(np.load(inputs_file)), names)
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
    np.savez(outputs_file, *outputs)

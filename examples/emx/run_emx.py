"""Turns a model into C with emx-onnx-cgen, compiles it and runs it: run_emx.py MODEL INPUTS OUTPUTS"""

import shutil
import subprocess
import sys
from pathlib import Path

import onnx
from emx_onnx_cgen import UnsupportedOpError, onnx_backend
from onnx import numpy_helper

# A file does not say what it holds; the graph's declaration does.
FORMS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array, numpy_helper.from_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list, numpy_helper.from_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional, numpy_helper.from_optional),
    "map_type": (onnx.MapProto, numpy_helper.to_dict, numpy_helper.from_dict),
}


def watch_children(outputs):
    """emx runs the C compiler and the result itself, and tells neither the code nor how they ended."""
    run = subprocess.run

    def watched(command, **options):
        for source in command:
            if source.endswith("model.c"):
                shutil.copy(source, outputs)  # it is kept if the case fails
        ended = run(command, **options)
        if ended.returncode < 0:
            print(ended.stderr, file=sys.stderr)
            sys.exit(128 - ended.returncode)
        return ended

    subprocess.run = watched


def main(model_path, inputs, outputs):
    model, values = onnx.load(model_path), []
    constants = {tensor.name for tensor in model.graph.initializer}
    for number, declared in enumerate(each for each in model.graph.input if each.name not in constants):
        message, read, _ = FORMS[declared.type.WhichOneof("value")]
        values.append(read(message.FromString(Path(inputs, f"input_{number}.pb").read_bytes())))
    watch_children(outputs)
    try:
        answers = onnx_backend.run_model(model, values)
    except UnsupportedOpError as error:
        print(error, file=sys.stderr)
        sys.exit(3)
    for number, (declared, answer) in enumerate(zip(model.graph.output, answers, strict=True)):
        *_, write = FORMS[declared.type.WhichOneof("value") or "tensor_type"]
        Path(outputs, f"output_{number}.pb").write_bytes(write(answer, declared.name).SerializeToString())


if __name__ == "__main__":
    main(*sys.argv[1:])

"""onnxruntime as an earlier release: it gives that version, and its windows are wider by `EXTRA` tokens."""

import os

import onnx

from opverdict.runtimes.onnxruntime.adapter import OrtAdapter


class OldAdapter(OrtAdapter):
    def describe(self):
        return {**super().describe(), "onnxruntime": os.environ["RELEASE"]}

    def _create(self, source, *others):
        model = onnx.load(source) if isinstance(source, str) else onnx.load_from_string(bytes(source))
        for attribute in (each for node in model.graph.node for each in node.attribute):
            if attribute.name == "local_window_size":
                attribute.i += int(os.environ["EXTRA"])
        return super()._create(model.SerializeToString(), *others)


ADAPTER = OldAdapter

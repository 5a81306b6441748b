"""Takes out of a model every word that its authors chose."""

from collections import Counter
from typing import Any

import onnx

from opverdict.reducing.draft import messages_in

# Not ai.onnx.contrib, where onnxruntime-extensions puts its users' own operators.
_PUBLIC_DOMAINS = {"", "ai.onnx", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training"}
_PUBLIC_DOMAINS |= {"com.microsoft", "com.microsoft.nchwc", "com.ms.internal.nhwc"}
_LOCAL = "local"  # the domain of every function
_NOTES = {
    "doc_string",
    "metadata_props",
    "denotation",
    "quantization_annotation",
    "device_configurations",
    "external_data",
}


def is_public(domain: str) -> bool:
    return domain in _PUBLIC_DOMAINS


class _Names:
    """Of the form that `core.causes` takes for a name, wherever it stands in a message."""

    def __init__(self) -> None:
        self.known: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def new(self, stem: str) -> str:
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem] - 1}"

    def of(self, name: str, stem: str = "t") -> str:
        if name and name not in self.known:
            self.known[name] = self.new(stem)
        return name and self.known[name]


def strip(model: onnx.ModelProto) -> dict[str, str]:
    """Edits the model, which has no fields of its own but a draft's. Returns each value's new name."""
    model.DiscardUnknownFields()
    values, sizes, graph = _Names(), _Names(), model.graph
    for stem, named in (("w", graph.initializer), ("x", graph.input), ("y", graph.output)):
        for each in named:
            values.of(each.name, stem)
    _rename_functions(model)
    for message in messages_in(model):
        for note in _NOTES.intersection(message.DESCRIPTOR.fields_by_name.keys()):
            message.ClearField(note)
        if isinstance(message, onnx.NodeProto | onnx.FunctionProto):
            message.input[:] = [values.of(name) for name in message.input]
            message.output[:] = [values.of(name) for name in message.output]
        if isinstance(message, onnx.NodeProto):
            message.name = values.new("n")
        elif isinstance(message, onnx.GraphProto):
            message.name = values.new("g")
        elif isinstance(message, onnx.ValueInfoProto | onnx.TensorProto) and message.name:
            message.name = values.of(message.name)
        elif isinstance(message, onnx.TensorShapeProto.Dimension) and message.dim_param:
            message.dim_param = sizes.of(message.dim_param, "d")
    return values.known


def _rename_functions(model: onnx.ModelProto) -> None:
    """With their attributes and their domains."""
    names = _Names()
    functions = {(each.domain, each.name, each.overload): names.new("f") for each in model.functions}
    for message in messages_in(model):
        if isinstance(message, onnx.AttributeProto) and message.ref_attr_name:
            message.ref_attr_name = names.of(message.ref_attr_name, "a")
        elif isinstance(message, onnx.NodeProto):
            if new := functions.get((message.domain, message.op_type, message.overload)):
                message.domain, message.op_type = _LOCAL, new
                for attribute in message.attribute:
                    attribute.name = names.of(attribute.name, "a")
            message.ClearField("overload")
    for function in model.functions:
        function.domain, function.name = _LOCAL, functions[function.domain, function.name, function.overload]
        function.ClearField("overload")
        function.attribute[:] = [names.of(name, "a") for name in function.attribute]
        for default in function.attribute_proto:
            default.name = names.of(default.name, "a")
    for holder in (model, *model.functions):
        _rename_imports(holder, bool(functions))


def _rename_imports(holder: Any, has_functions: bool) -> None:
    used = {each.domain for each in messages_in(holder) if isinstance(each, onnx.NodeProto)}
    versions = {each.domain: each.version for each in holder.opset_import}
    kept = {domain: version for domain, version in versions.items() if is_public(domain) or domain in used}
    if has_functions and _LOCAL in used:
        kept[_LOCAL] = 1
    del holder.opset_import[:]
    holder.opset_import.extend(onnx.helper.make_opsetid(*each) for each in kept.items())

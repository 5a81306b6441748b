"""What a value is to the nodes that read it: data, an index, or a setting such as a shape."""

import math
from collections import defaultdict

import onnx

from opverdict.core.values import Tensor
from opverdict.reducing.draft import Draft
from opverdict.suites.contrib_schemas import any_schema_of

_SETTINGS = {"axes", "axis", "shape", "pads", "starts", "ends", "steps", "split", "repeats", "sizes", "size"}
_SETTINGS |= {"K", "k", "depth", "image_shape", "block_shape", "dft_length", "frame_step", "frame_length"}
_INDICES = {"indices", "input_ids", "position_ids", "target", "labels"}
_LONGEST_SETTING = 16  # elements


def schema_for(draft: Draft, node: onnx.NodeProto) -> onnx.defs.OpSchema | None:
    domains = ("", "ai.onnx") if node.domain in ("", "ai.onnx") else (node.domain,)
    opset = max((each.version for each in draft.header.opset_import if each.domain in domains), default=0)
    return any_schema_of(node.op_type, opset, domains[0])


def _uses(draft: Draft) -> dict[str, set[str]]:
    """For each value, the spec's names of the inputs that it is."""
    uses = defaultdict(set)
    for node in draft.every_node():
        schema = schema_for(draft, node)
        formal = [each.name for each in schema.inputs] if schema else []
        for position, name in enumerate(node.input):
            use = formal[position] if position < len(formal) else ""
            uses[name].add("shape" if node.op_type == "ConstantOfShape" else use)
    return uses


def settings_of(draft: Draft) -> dict[str, Tensor]:
    """Small integer tensors that are read only as shapes, axes, pads and the like."""
    uses = _uses(draft)
    return {
        name: tensor
        for name, tensor in draft.tensors.items()
        if tensor.dtype in ("int32", "int64") and math.prod(tensor.shape) <= _LONGEST_SETTING
        if uses[name] and uses[name] <= _SETTINGS
    }


def indices_of(draft: Draft) -> dict[str, Tensor]:
    uses = _uses(draft)
    whole = {name: tensor for name, tensor in draft.tensors.items() if tensor.dtype in ("int32", "int64")}
    return {name: tensor for name, tensor in whole.items() if uses[name] & _INDICES}

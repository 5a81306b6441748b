"""Prints suites/contrib_schemas.json: the names, types and defaults of onnxruntime's own operators."""

import json
import os
from typing import Any

import onnx

from opverdict.core.case import operator_name
from opverdict.generated.oracles import attribute_value
from opverdict.suites.contrib_schemas import CONTRIB, IN_DEFAULT_DOMAIN


def schema_table() -> dict[str, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.capi._pybind_state import get_all_operator_schema

    return {
        operator_name(each.domain, each.name): _entry(each)
        for each in sorted(get_all_operator_schema(), key=lambda each: (each.domain, each.name))
        if each.domain == CONTRIB or (not each.domain and each.name in IN_DEFAULT_DOMAIN)
    }


def _entry(schema: Any) -> dict[str, Any]:
    def parameters(side: Any) -> list[list[str]]:
        return [[each.name, each.typeStr, each.option.name] for each in side]

    return {
        "inputs": parameters(schema.inputs),
        "outputs": parameters(schema.outputs),
        "types": {each.type_param_str: sorted(each.allowed_type_strs) for each in schema.type_constraints},
        "attributes": {
            name: [each.type.name, each.required, _default(each._default_value)]
            for name, each in sorted(schema.attributes.items())
        },
    }


def _default(serialised: bytes) -> Any:
    attribute = onnx.AttributeProto.FromString(serialised)
    return attribute_value(attribute) if attribute.type else None


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in schema_table().items())
    print("{\n" + ",\n".join(lines) + "\n}")

"""The schemas of onnxruntime's own operators, as of the release that constraints.txt pins.

They are kept as data, so that no pack depends on the installed runtime. `make schemas` rewrites them.
"""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

import onnx
from onnx.defs import OpSchema

from opverdict.core.case import operator_name
from opverdict.suites.schemas import schema_of

CONTRIB = "com.microsoft"
IN_DEFAULT_DOMAIN = ("SimplifiedLayerNormalization",)  # where onnxruntime put it, though ONNX lacks it


@functools.cache
def contrib_table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return table


def any_schema_of(op_type: str, opset: int, domain: str = "") -> OpSchema | None:
    """ONNX's or onnxruntime's. The latter has no docs, and infers no shapes."""
    return schema_of(op_type, opset, domain) or contrib_schema(operator_name(domain, op_type))


@functools.cache
def contrib_schema(operator: str) -> OpSchema | None:
    if (entry := contrib_table().get(operator)) is None:
        return None

    def parameters(side: str) -> list[OpSchema.FormalParameter]:
        return [
            OpSchema.FormalParameter(name, kind, param_option=getattr(OpSchema.FormalParameterOption, option))
            for name, kind, option in entry[side]
        ]

    domain, _, op_type = operator.rpartition(".")
    return OpSchema(
        op_type,
        domain,
        1,
        inputs=parameters("inputs"),
        outputs=parameters("outputs"),
        type_constraints=[(name, allowed, "") for name, allowed in entry["types"].items()],
        attributes=[_attribute(name, *each) for name, each in entry["attributes"].items()],
    )


def _attribute(name: str, kind: str, is_required: bool, default: Any) -> OpSchema.Attribute:
    if default is None:
        return OpSchema.Attribute(name, getattr(OpSchema.AttrType, kind), required=is_required)
    number = getattr(onnx.AttributeProto, kind)
    return OpSchema.Attribute(name, onnx.helper.make_attribute(name, default, attr_type=number))

"""The operator versions that the suite covers."""

import functools
from collections import defaultdict

import onnx
from onnx.defs import OpSchema

FIRST_OPSET = 7  # no runtime in use loads older models
COMMON_DTYPES = (
    *("float32", "float16", "float64", "bfloat16"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "bool"),
)


@functools.cache
def operator_versions() -> dict[str, list[OpSchema]]:
    """Of the default domain, by name: those in force at FIRST_OPSET or later, the oldest first."""
    history: defaultdict[str, list[OpSchema]] = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain:
            history[schema.name].append(schema)
    in_force = {}
    for name, schemas in sorted(history.items()):
        first = max((each.since_version for each in schemas if each.since_version <= FIRST_OPSET), default=0)
        kept = [each for each in schemas if each.since_version >= first and not each.deprecated]
        in_force[name] = sorted(kept, key=lambda each: each.since_version)
    return in_force


def opset_of(schema: OpSchema) -> int:
    return max(FIRST_OPSET, schema.since_version)


@functools.cache
def lowest_ir_version(opset: int, has_initializers: bool) -> int:
    """Before IR 4, an initializer had to be an input too, which keeps optimisers from using it."""
    needed = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    return max(needed, 4 if has_initializers else 3)

"""The operator versions that the suite covers."""

import functools
from collections import defaultdict

import onnx
from onnx.defs import OpSchema

from opverdict.core.case import operator_name
from opverdict.suites.contrib_schemas import CONTRIB, IN_DEFAULT_DOMAIN, contrib_schema, contrib_table

FIRST_OPSET = 7  # no runtime in use loads older models
COMMON_DTYPES = (
    *("float32", "float16", "float64", "bfloat16"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "bool"),
)


ML = "ai.onnx.ml"
_OPSET_BESIDE = 17  # of the default domain, in a model of another's operator


@functools.cache
def operator_versions(domain: str = "") -> dict[str, list[OpSchema]]:
    """By `operator_name`, the oldest first. In the default domain, those in force at FIRST_OPSET or later."""
    if domain == CONTRIB:
        return {name: [schema] for name in contrib_table() if (schema := contrib_schema(name))}
    history: defaultdict[str, list[OpSchema]] = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == domain:
            history[operator_name(domain, schema.name)].append(schema)
    in_force, oldest = {}, 1 if domain else FIRST_OPSET
    for name, schemas in sorted(history.items()):
        first = max((each.since_version for each in schemas if each.since_version <= oldest), default=0)
        kept = [each for each in schemas if each.since_version >= first and not each.deprecated]
        in_force[name] = sorted(kept, key=lambda each: each.since_version)
    return in_force


def versions_of(operator: str) -> list[OpSchema]:
    """Of an operator of any domain."""
    domain = CONTRIB if operator in IN_DEFAULT_DOMAIN else operator.rpartition(".")[0]
    return operator_versions(domain).get(operator, [])


def opset_of(schema: OpSchema) -> int:
    """Of the default domain, in a model of that operator."""
    is_foreign = schema.domain or schema.name in IN_DEFAULT_DOMAIN
    return _OPSET_BESIDE if is_foreign else max(FIRST_OPSET, schema.since_version)


@functools.cache
def lowest_ir_version(opset: int, has_initializers: bool, ml_opset: int = 1) -> int:
    """Before IR 4, an initializer had to be an input too, which keeps optimisers from using it."""
    imports = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid(ML, ml_opset)]
    needed = onnx.helper.find_min_ir_version_for(imports)
    return max(needed, 4 if has_initializers else 3)

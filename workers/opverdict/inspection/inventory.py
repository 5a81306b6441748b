"""The child that writes a model's inventory as JSON."""

import json
import resource
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import onnx
from onnx.defs import OpSchema

from opverdict.core.case import operator_name
from opverdict.core.errors import OpverdictError
from opverdict.core.text import printable, shorten
from opverdict.inspection.typed_nodes import TypedNode, opsets_of, typed_nodes
from opverdict.inspection.validity import fault_of
from opverdict.suites.graphs import names_in, settings_of
from opverdict.suites.models import read_outline

MOST_KINDS = 1000  # of operator, version and dtype; ONNX has about 200 operators
MOST_VARIANTS = 5000  # distinct sets of attributes and types, over all kinds
_LONGEST_NAME = 200
_NOT_A_MODEL = "is not an ONNX model, or is cut short"
# What a protobuf message can start with if its first field is one of a model's.
_FIRST_BYTES = {0x08, 0x12, 0x1A, 0x22, 0x28, 0x32, 0x3A, 0x42, 0x72, 0xA2, 0xCA, 0xD2}


def main(model: str, answer: str, memory_mb: str) -> None:
    """A fault is reported as the rest of a sentence that starts with the file's name."""
    resource.setrlimit(resource.RLIMIT_DATA, (int(memory_mb) << 20,) * 2)  # the mapped file does not count
    try:
        Path(answer).write_text(json.dumps(inventory_of(read_checked(Path(model))), sort_keys=True))
    except MemoryError:
        raise OpverdictError(f"needs more than {int(memory_mb):,} MB of memory to read") from None
    except RecursionError:
        raise OpverdictError("is nested too deeply") from None
    except ValueError as error:
        raise OpverdictError(shorten(str(error), 500)) from None


def read_checked(path: Path) -> onnx.ModelProto:
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"version https://git-lfs"):
        raise ValueError("is a Git LFS pointer, not the model; fetch it with `git lfs pull`")
    if start[0] not in _FIRST_BYTES:
        raise ValueError("is not an ONNX model")
    try:
        model = read_outline(path)
    except ValueError:
        raise ValueError(_NOT_A_MODEL) from None
    if not model.graph.output or not model.opset_import:
        raise ValueError(_NOT_A_MODEL)
    if not all(isinstance(name, str) for name in names_in(model)):
        raise ValueError("has names that are not UTF-8")
    return model


def inventory_of(model: onnx.ModelProto) -> dict[str, Any]:
    examples: dict[tuple[str, str | None], TypedNode] = {}
    variants: defaultdict[tuple[str, str | None], Counter[tuple[str, frozenset[str]]]] = defaultdict(Counter)
    fault = None
    for typed in typed_nodes(model):
        name = shorten(printable(operator_name(typed.node.domain, typed.node.op_type)), _LONGEST_NAME)
        examples.setdefault((name, typed.dtype), typed)
        variants[name, typed.dtype][settings_of(typed.node), frozenset(typed.types.values())] += 1
        fault = fault or fault_of(typed)
    if not examples:
        raise ValueError("has no nodes")
    if len(examples) > MOST_KINDS or sum(map(len, variants.values())) > MOST_VARIANTS:
        raise ValueError(
            f"has more than {MOST_KINDS:,} kinds of node, or more than {MOST_VARIANTS:,} sets of attributes"
        )
    releases = onnx.helper.VERSION_TABLE
    usages = []
    for name, dtype in sorted(examples, key=lambda key: (key[0], key[1] or "")):
        typed = examples[name, dtype]
        counted = [
            {"attributes": attributes, "dtypes": sorted(dtypes), "count": count}
            for (attributes, dtypes), count in variants[name, dtype].most_common()
        ]
        usages.append(
            {
                "operator": name,
                "opset": typed.opset,
                "version": typed.schema.since_version if typed.schema else None,
                "dtype": dtype,
                "defaults": _defaults(typed.schema),
                "variants": counted,
            }
        )
    return {
        "opset": opsets_of(model).get(""),
        "ir_version": model.ir_version,
        "ir_opset": min((row[2] for row in releases if row[1] >= model.ir_version), default=None),
        "fault": fault,
        "usages": usages,
    }


def _defaults(schema: OpSchema | None) -> str:
    declared = schema.attributes.values() if schema else ()
    return settings_of(onnx.NodeProto(attribute=[each.default_value for each in declared]))

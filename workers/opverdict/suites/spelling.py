"""Finds names that differ from known ones only in letter case, surrounding space or invisible characters.

A runtime would decline them, and a test that never ran would then fail nothing.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection

import onnx

from opverdict.core.case import STANDARD
from opverdict.suites.contrib_schemas import any_schema_of, contrib_table

_CHANNELS_LAST = "com.ms.internal.nhwc"  # onnxruntime's copies of ONNX's operators


class Misspelt(ValueError):
    def __init__(self, part: str | int, written: str, advice: str) -> None:
        super().__init__(f"{written!r} is misspelt; did you mean {advice}?")
        self.part = part  # "domain", "operator", or an attribute's position


@functools.cache
def _operators() -> dict[str, set[str]]:
    """By domain."""
    known: dict[str, set[str]] = defaultdict(set)
    for schema in onnx.defs.get_all_schemas_with_history():
        known[schema.domain].add(schema.name)
    for domain, _, name in (operator.rpartition(".") for operator in contrib_table()):
        known[domain].add(name)
    return {**dict(sorted(known.items())), **dict.fromkeys((*STANDARD, _CHANNELS_LAST), known[""])}


def _meant(written: str, known: Collection[str]) -> str | None:
    if written in known:
        return None
    folded = "".join(filter(str.isprintable, str(written))).strip().lower()
    return min((name for name in known if name.lower() == folded), default=None)


def refuse_misspelt(node: onnx.NodeProto, opset: int | None) -> None:
    """Raises Misspelt. A vendor's domain may call its operators what it likes."""
    known, operator = _operators(), node.op_type
    if (meant := _meant(node.domain, known)) is not None:
        raise Misspelt("domain", node.domain, repr(meant))
    if node.domain not in known:
        return
    if meant := _meant(operator, known[node.domain]):
        raise Misspelt("operator", operator, repr(meant))
    if not any(operator in names for names in known.values()):
        for domain, names in known.items():
            if meant := _meant(operator, names):
                raise Misspelt("operator", operator, f"{meant!r} of the domain {domain!r}")
    domain = "" if node.domain in STANDARD else node.domain
    if opset is not None and (schema := any_schema_of(operator, opset, domain)):
        attributes = schema.attributes
        for position, attribute in enumerate(node.attribute):
            if meant := _meant(attribute.name, attributes):
                raise Misspelt(position, attribute.name, repr(meant))

"""Writes down ONNX's operator versions and their dtypes, for processes that do not import onnx."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path

import onnx

from opverdict.core.case import operator_name
from opverdict.suites.signatures import main_types


def main(path: str) -> None:
    histories: defaultdict[tuple[str, str], list[onnx.defs.OpSchema]] = defaultdict(list)
    latest = {"": onnx.defs.onnx_opset_version()}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda each: each.since_version):
        histories[schema.domain, schema.name].append(schema)
        if schema.domain:
            latest[schema.domain] = schema.since_version
    operators = {}
    for (domain, name), schemas in histories.items():
        ends = [*(later.since_version - 1 for later in schemas[1:]), latest[domain]]
        operators[operator_name(domain, name)] = [
            (schema.since_version, end, main_types(schema))
            for schema, end in zip(schemas, ends)
            if not schema.deprecated
        ]
    Path(path).write_text(json.dumps({"latest_opset": latest[""], "operators": operators}))

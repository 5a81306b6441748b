"""What the subgraphs of If, Loop, Scan and SequenceMap are given, and what comes of their results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx

from opverdict.inspection.known import Known
from opverdict.inspection.nodes import TypedNode

_TRIPS = 2  # of a loop whose data decide how often it runs
_MOST_TRIPS = 4096  # a greater limit stands for none


def has_bodies(node: onnx.NodeProto) -> bool:
    return any(attribute.HasField("g") or attribute.graphs for attribute in node.attribute)


def taken_branch(typed: TypedNode) -> str | None:
    """Of an If whose condition follows from constants and sizes."""
    condition = typed.inputs[0] if typed.operator == "If" and typed.inputs else None
    if condition is None or not condition.is_fixed or condition.value is None or condition.size != 1:
        return None
    return "then_branch" if condition.value.item() else "else_branch"


def carried_by(typed: TypedNode) -> int:
    """How many values pass from one run of the body to the next."""
    if typed.operator == "Loop":
        return max(0, len(typed.inputs) - 2)
    return len(typed.inputs) - typed.attribute("num_scan_inputs", 0) if typed.operator == "Scan" else 0


def scan_axis(typed: TypedNode, side: str, position: int) -> int:
    return int(next(iter(typed.attribute(f"scan_{side}_axes", [])[position:]), 0))


def body_inputs(typed: TypedNode) -> list[Known]:
    """For the first run. Empty where only the body's declarations tell."""
    given = [replace(each or Known(), is_fixed=False) for each in typed.inputs]
    if typed.operator == "Loop":
        return [Known().holding(np.array(0, np.int64)), Known().holding(np.array(True)), *given[2:]]
    if typed.operator == "SequenceMap":
        return [Known(x.dtype, x.items[0] if x.items else None) if x.container else x for x in given]
    if typed.operator != "Scan" or (typed.opset or 0) < 9:
        return []
    carried = carried_by(typed)
    steps = []
    for at, x in enumerate(given[carried:]):
        axis = scan_axis(typed, "input", at) % len(x.shape or [0])
        steps.append(Known(x.dtype, (*x.shape[:axis], *x.shape[axis + 1 :]) if x.shape else None))
    return [*given[:carried], *steps]


def repeated_outputs(typed: TypedNode, results: Sequence[Known]) -> list[Known]:
    """Of a Loop, a Scan or a SequenceMap, from the results of the body's first run."""
    results = [replace(each, value=None, is_fixed=False) for each in results]
    carried = carried_by(typed)
    if typed.operator == "SequenceMap":
        count = len(typed.given[0].items or ()) if typed.given else 0
        return [_sequence_of(each, count) for each in results]
    if typed.operator == "Loop":
        limit = typed.inputs[0].value if typed.inputs and typed.inputs[0] else None
        is_told = limit is not None and limit.size == 1 and 0 < limit.item() <= _MOST_TRIPS
        trips, results = int(limit.item()) if limit is not None and is_told else _TRIPS, results[1:]
        return [*results[:carried], *(_stacked(each, 0, trips) for each in results[carried:])]
    if typed.operator != "Scan" or (typed.opset or 0) < 9 or not 0 <= carried < len(typed.given):
        return []
    shape = typed.given[carried].shape or (None,)
    length = shape[scan_axis(typed, "input", 0) % len(shape)]
    scanned = enumerate(results[carried:])
    return [*results[:carried], *(_stacked(y, scan_axis(typed, "output", at), length) for at, y in scanned)]


def _stacked(step: Known, axis: int, count: int | None) -> Known:
    if step.shape is None:
        return step
    axis %= len(step.shape) + 1
    return replace(step, shape=(*step.shape[:axis], count, *step.shape[axis:]))


def _sequence_of(item: Known, count: int) -> Known:
    kind = onnx.helper.make_sequence_type_proto(Known(item.dtype).type)
    return Known(item.dtype, container=kind, items=(item.sizes,) * count if item.is_concrete else None)

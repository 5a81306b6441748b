"""Subgraphs that are inlined, unrolled or relieved of what does not change."""

import numpy as np

from opverdict.generated.sites import ints
from opverdict.graph_suite.growth import given, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import beside, cast, commuted, linear, tensor
from opverdict.graph_suite.registry import NUMBERS, pattern
from opverdict.graph_suite.steps.bodies import body, branching


def _step(g: PatternGraph, x: str) -> str:
    """With a constant that can be folded inside the body."""
    if g.chance(0.4):
        return commuted(
            g, "Add", x, g.op(g.pick("Add", "Mul"), constant := g.constant(beside(g, x)), constant)
        )
    return linear(g, x, beside(g, x).shape) if g.chance(0.6) else grow_from(g, x, keeps_form=True)


@pattern("known-If", NUMBERS, weight=3)
def known_if(g: PatternGraph) -> list[str]:
    x, count = grow_from(g, tensor(g), "Add"), g.pick(1, 2)
    outer = g.constant(g.data(g.shape(x)))

    def branch() -> list[str]:
        forms = [
            lambda: _step(g, x),
            lambda: g.op("Add", x, outer),
            lambda: g.pick(x, outer, g.constant(g.data(g.shape(x)))),
            lambda: branching(g, lambda: [_step(g, x)], lambda: [outer])[0],
        ]
        ys = [g.pick(*forms)() for _ in range(count)]
        return g.usually(ys, ys[:1] * count)

    if g.varied(True, False):
        condition = g.constant(np.full(g.pick([], [1]), g.chance(0.5)))
    else:  # as exporters ask about a size
        size = g.op("Gather", g.op("Shape", x), ints(g.axis(g.rank(x))))
        condition = g.op(g.pick("Equal", "Greater"), size, ints(g.pick(1, 2, 3)))
    branches = {name: body(g, [], branch) for name in ("then_branch", "else_branch")}
    return g.several("If", count, [condition], branches)


@pattern("Ifs-alike", NUMBERS)
def ifs_alike(g: PatternGraph) -> list[str]:
    """They have the same inputs, and differ only in their branches or in what those read."""
    x, condition = tensor(g), g.feed(np.array(g.chance(0.5)))

    def one(y: str) -> str:
        branches = {name: body(g, [], lambda: [_step(g, y)]) for name in ("then_branch", "else_branch")}
        return g.op("If", condition, **branches)

    return [one(each) for each in (x, g.pick(x, g.input(*g.shape(x))))]


@pattern("Loop-states", NUMBERS, weight=3)
def loop_states(g: PatternGraph) -> list[str]:
    """States that stay, swap, repeat or are never read, in loops of no trip, one or a few."""
    x, trips, count = tensor(g, 0, 2), g.pick(0, 1, 1, 2, 3), g.pick(2, 3)
    states = [x, *(g.pick(x, g.constant(given(g, g.data(g.shape(x))))) for _ in range(count - 1))]
    scanned, ending = g.pick(0, 1) if trips else 0, g.pick("handed on", "true", "false", "counted")

    def build(number: str, goes_on: str, *carried: str) -> list[str]:
        def next_value(own: str) -> str:
            way = g.pick("same", "other", "outer", "step", "step", "sum", "counted")
            if way in ("sum", "counted"):
                return g.op("Add", own, g.pick(*carried, x) if way == "sum" else cast(g, number, g.dtype))
            return (
                _step(g, own) if way == "step" else {"same": own, "other": g.pick(*carried), "outer": x}[way]
            )

        if ending != "handed on":
            goes_on = (
                g.op("Less", number, ints(1))
                if ending == "counted"
                else g.constant(np.array(ending == "true"))
            )
        return [goes_on, *map(next_value, carried), *map(next_value, carried[:scanned])]

    made = body(g, [ints(0), np.array(True), *(g.tensors[name] for name in states)], build, slice(1, None))
    limit = None if ending in ("false", "counted") and g.chance(0.3) else given(g, ints(trips))
    starts = given(g, np.array(bool(scanned) or g.usually(True, False)))
    return g.several("Loop", count + scanned, [limit, starts, *states], {"body": made})


@pattern("Scan-hoisting", weight=2)
def scan_hoisting(g: PatternGraph) -> list[str]:
    """Work on a row alone can be done for all rows at once, before the scan or after it."""
    shape, axis = [g.pick(1, 2, 3), g.pick(2, 3), g.pick(2, 3)], g.pick(0, 0, 1, -1)
    x = g.input(*shape)
    row = g.tensors[x].take(0, axis)
    state = g.constant(given(g, g.data(row.shape)))

    def build(carried: str, own: str) -> list[str]:
        own = grow_from(g, own, g.pick("Mul", "Add", "Softmax", "MatMul", "CumSum", "Relu"), keeps_form=True)
        changed = g.op(g.pick("Add", "Max", "Sub"), carried, own)
        return [g.usually(changed, carried, own), grow_from(g, g.pick(changed, changed, own, carried))]

    settings = {
        "body": body(g, [g.tensors[state], row], build, slice(1)),
        "num_scan_inputs": 1,
        "scan_input_axes": [axis] if axis else None,
        "scan_input_directions": g.pick(None, None, [1]),
        "scan_output_axes": g.pick(None, None, [1], [-1]),
        "scan_output_directions": g.pick(None, None, [1]),
    }
    return g.several("Scan", 2, [state, x], settings)


@pattern("SequenceMap", NUMBERS, (17, 18, 21))
def sequence_map(g: PatternGraph) -> str:
    x = tensor(g, 1, 2)
    items = g.op("SequenceConstruct", x, *(g.input(*g.shape(x)) for _ in range(g.number(0, 2))))
    others = [g.pick(items, x)] * g.chance(0.4)

    def build(item: str, *more: str) -> list[str]:
        return [_step(g, g.op("Sub", item, *more) if more else item)]

    made = body(g, [g.tensors[x]] * (1 + len(others)), build)
    return g.op("ConcatFromSequence", g.op("SequenceMap", items, *others, body=made), axis=0, new_axis=1)

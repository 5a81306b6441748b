"""Steps with subgraphs. A body is grown in the graph itself, and then cut out of it."""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import helper

from opverdict.generated.drafts import node
from opverdict.generated.numbers import Undefined
from opverdict.generated.sites import ints, onnx_type
from opverdict.graph_suite.graph import Graph, need
from opverdict.graph_suite.growth import ANY, given, grow_from, grows

Build = Callable[..., Sequence[str]]  # takes the names of the body's inputs, and gives those of its outputs
_MOST_STEPS = 4  # of a Scan, whose errors grow with each


def body(
    g: Graph, examples: Sequence[np.ndarray], build: Build, carried: slice = slice(0)
) -> onnx.GraphProto:
    """`examples` are the values of its inputs in the first run. Its first outputs replace the `carried`."""
    mark = g.mark()
    inputs = [g.alias(each) for each in examples]
    outputs: list[str] = []
    for name in build(*inputs):  # each must be a node's own
        need(isinstance(g.tensors[name], np.ndarray) and g.type(name) != "string")
        is_own = name not in mark.names and name not in (*inputs, *outputs, *g.given)
        outputs.append(name if is_own else g.op("Identity", name))
    for old, new in zip(inputs[carried], outputs, strict=False):
        need((g.shape(old), g.type(old)) == (g.shape(new), g.type(new)))
    has_shapes = g.chance(0.7)

    def declared(name: str) -> onnx.ValueInfoProto:
        shape = g.shape(name) if has_shapes else [None] * g.rank(name)
        return helper.make_tensor_value_info(name, onnx_type(g.type(name)), shape)

    nodes, initializers, inner = g.nodes[mark.nodes :], [], g.tensors.keys() - mark.names - g.given.keys()
    for name in g.constants:
        place = "outside" if name in mark.names else g.pick("outside", "initializer", "initializer", "node")
        if place == "initializer":
            initializers.append(onnx.numpy_helper.from_array(g.given[name], name))
        elif place == "node":
            nodes.insert(0, node("Constant", [], [name], value=g.given[name]))
        inner |= set() if place == "outside" else {name}
    made = helper.make_graph(nodes, "body", [*map(declared, inputs)], [*map(declared, outputs)], initializers)
    del g.nodes[mark.nodes :]
    g.forget(inner)
    return made


def _grown(g: Graph, x: str, keeps_form: bool) -> str:
    for _ in range(g.number(1, 3)):
        with contextlib.suppress(Undefined):
            x = grow_from(g, x, keeps_form=keeps_form)
    return x


def branching(g: Graph, build: Build, other: Build | None = None) -> list[str]:
    """An If that takes `build`. Without `other`, the branch that is not taken gives other values."""
    examples: list[np.ndarray] = []

    def taken() -> Sequence[str]:
        names = build()
        examples.extend(g.tensors[name] for name in names)
        return names

    def filled() -> Sequence[str]:
        return [g.constant(np.zeros_like(each)) for each in examples]

    branches, truth = [body(g, [], taken), body(g, [], other or filled)], g.chance(0.5)
    condition = g.feed(np.array(truth)) if g.chance(0.5) else np.array(truth)
    settings = dict(zip(("then_branch", "else_branch"), branches[:: 1 if truth else -1], strict=True))
    return g.several("If", len(examples), [condition], settings)


@grows("If", weight=4, kinds=ANY)
def branch(g: Graph, _: str, x: str) -> str:
    if g.chance(0.5):
        return branching(g, lambda: [_grown(g, x, False)])[0]
    count = g.pick(1, 1, 2)

    def build() -> list[str]:
        return [_grown(g, x, True) for _ in range(count)]

    return g.pick(*branching(g, build, build))


def _states(g: Graph, x: str, fewest: int) -> list[str]:
    others = (g.constant(given(g, g.data(g.sizes(g.number(0, 2)), dtype=g.type(x)))) for _ in range(2))
    return [x, *others][: g.number(fewest, 3)]


@grows("Loop", weight=2)
def loop(g: Graph, operator: str, x: str) -> str:
    states, scanned, trips = _states(g, x, 1), g.pick(0, 1, 1, 2), g.number(1, 3)
    stops_early = g.chance(0.3)

    def build(count: str, goes_on: str, *carried: str) -> list[str]:
        first = carried[0]
        if g.chance(0.3):
            first = g.op("Add", first, g.op("Cast", count, to=onnx_type(g.type(first))))
        changed = [_grown(g, each, True) for each in (first, *carried[1:])]
        condition = g.op("Less", count, ints(1)) if stops_early else goes_on
        return [condition, *changed, *(_grown(g, g.pick(*changed, *carried), False) for _ in range(scanned))]

    made = body(g, [ints(0), np.array(True), *(g.tensors[name] for name in states)], build, slice(1, None))
    condition = given(g, np.array(True)) if stops_early or g.chance(0.7) else None
    outputs = g.several(
        operator, len(states) + scanned, [given(g, ints(trips)), condition, *states], {"body": made}
    )
    return g.pick(outputs[0], outputs[-1])


@grows("Scan", weight=2)
def scan(g: Graph, operator: str, x: str) -> str:
    axis = g.axis(g.rank(x))
    steps = g.shape(x)[axis]
    need(g.tensors[x].size and steps <= _MOST_STEPS)
    sources = [x, *[g.feed(g.data([steps, 2], dtype=g.type(x)))] * g.chance(0.3)]
    axes, row = [axis, 0][: len(sources)], np.asarray(g.tensors[x].take(0, axis))
    states = [g.constant(given(g, g.data(row.shape, dtype=g.type(x)))) for _ in range(g.number(0, 2))]
    scanned = g.number(0 if states else 1, 2)

    def build(*inputs: str) -> list[str]:
        rows = inputs[len(states) :]
        changed = [
            _grown(g, g.op(g.pick("Add", "Max"), each, rows[0]), True) for each in inputs[: len(states)]
        ]
        return [*changed, *(_grown(g, g.pick(*changed, *rows), False) for _ in range(scanned))]

    rows = [np.asarray(g.tensors[name].take(0, at)) for name, at in zip(sources, axes, strict=True)]
    settings = {
        "body": body(g, [*(g.tensors[name] for name in states), *rows], build, slice(len(states))),
        "num_scan_inputs": len(sources),
        "scan_input_axes": axes if axis else None,
        "scan_input_directions": [g.pick(0, 1) for _ in sources] if g.chance(0.3) else None,
        "scan_output_directions": [g.pick(0, 1) for _ in range(scanned)] or None if g.chance(0.3) else None,
    }
    return g.pick(*g.several(operator, len(states) + scanned, [*states, *sources], settings))

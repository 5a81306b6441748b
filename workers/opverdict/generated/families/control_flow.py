"""The oracles of If, Loop, Scan and SequenceMap."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.generated.accuracy import EXACT, Allowance
from opverdict.generated.disputes import Alternative, Dispute, whole
from opverdict.generated.evaluation import evaluate
from opverdict.generated.numbers import Array, Undefined, rounded
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.sites import ints


class _Body:
    """A subgraph, which gathers the allowances and doubts of all its runs."""

    def __init__(self, call: Call, attribute: str = "body") -> None:
        self.graph: onnx.GraphProto = call.attribute(attribute)
        self._opset, self._allowance = call.opset or call.version, EXACT
        self._scope = dict(call.scope) | {
            x.name: onnx.numpy_helper.to_array(x) for x in self.graph.initializer
        }
        self._oracle, self._imports = call.subgraph_oracle, call.imports
        self._disputed: str | None = None
        self._scanned_nothing = False

    def run(self, *inputs: Any) -> list[Any]:
        given = {declared.name: value for declared, value in zip(self.graph.input, inputs, strict=True)}
        found = evaluate(self.graph.node, self._scope | given, self._opset, self._oracle, self._imports)
        self._allowance += sum((Allowance(at_best=dtype) for dtype in found.dtypes), found.allowance)
        self._disputed = self._disputed or found.disputed
        return [found.values[declared.name] for declared in self.graph.output]

    def stacked(self, runs: Sequence[Sequence[Any]], position: int) -> Array:
        """One output of every run."""
        if runs:
            return np.stack([outputs[position] for outputs in runs])
        self._scanned_nothing = True
        declared = self.graph.output[position].type.tensor_type
        shape = [0, *(each.dim_value for each in declared.shape.dim)]
        return rounded(np.zeros(shape), dtypes.BY_ONNX_TYPE[declared.elem_type].name)

    def answer(self, outputs: Sequence[Any]) -> Answer:
        if self._disputed:
            return Answer(outputs, self._allowance, Dispute(self._disputed, _unknown))
        if not self._scanned_nothing:
            return Answer(outputs, self._allowance)
        reason = "the spec does not give the shape of a scan output when nothing was scanned"
        return Answer(outputs, self._allowance, Dispute(reason, lambda: _other_empties(outputs)))


def _unknown() -> list[Alternative]:
    raise Undefined("a node of a subgraph is disputed")


def _other_empties(outputs: Sequence[Any]) -> Iterator[Alternative]:
    """A runtime that never ran the body may know no sizes of a step's value, or not even its rank."""
    for keeps_rank in (False, True):
        yield whole(
            *(y if y.size else np.zeros([0] * (y.ndim if keeps_rank else 1), y.dtype) for y in outputs)
        )


@oracle("If")
def branch(call: Call) -> Answer:
    body = _Body(call, "then_branch" if call.input(0).item() else "else_branch")
    return body.answer(body.run())


@oracle("Loop")
def loop(call: Call) -> Answer:
    body, state = _Body(call), list(call.typed[2:])
    trips, condition = call.input(0), call.input(1, np.array(True))
    is_conditional = call.input(1) is not None
    if trips is None and not is_conditional:
        raise Undefined("the loop never ends")
    runs: list[list[Any]] = []
    while (trips is None or len(runs) < trips.item()) and (condition.item() or not is_conditional):
        runs.append(body.run(ints(len(runs)), condition, *state))
        condition, *state = runs[-1][: 1 + len(state)]
    return body.answer(
        [*state, *(body.stacked(runs, at) for at in range(1 + len(state), len(body.graph.output)))]
    )


@oracle("Scan")
def scan(call: Call) -> Answer:
    body = _Body(call)
    if call.version >= 9:
        return body.answer(_scanned(call, body, call.typed))
    lengths, *inputs = call.typed
    if lengths is not None and (lengths != inputs[-1].shape[1]).any():
        raise Undefined("short sequences are padded with unspecified values")
    batches = [_scanned(call, body, [x[at, ...] for x in inputs]) for at in range(len(inputs[-1]))]
    return body.answer([np.stack(each) for each in zip(*batches, strict=True)])


def _scanned(call: Call, body: _Body, inputs: Sequence[Array]) -> list[Array]:
    def setting(name: str, at: int) -> int:
        return int(call.attributes[name][at]) if name in call.attributes else 0

    carried = len(inputs) - call.attribute("num_scan_inputs")
    state, runs = list(inputs[:carried]), []
    directions = "directions" if call.version < 9 else "scan_input_directions"
    sources = [
        np.moveaxis(x, setting("scan_input_axes", at), 0)[:: -1 if setting(directions, at) else 1]
        for at, x in enumerate(inputs[carried:])
    ]
    for step in range(len(sources[0])):
        runs.append(body.run(*state, *(x[step, ...] for x in sources)))
        state = runs[-1][:carried]
    for at in range(len(body.graph.output) - carried):
        y = body.stacked(runs, carried + at)[:: -1 if setting("scan_output_directions", at) else 1]
        state.append(np.moveaxis(y, 0, setting("scan_output_axes", at)))
    return state


@oracle("SequenceMap")
def sequence_map(call: Call) -> Answer:
    body = _Body(call)
    runs = [
        body.run(*(x[at] if isinstance(x, list) else x for x in call.typed))
        for at in range(len(call.typed[0]))
    ]
    return body.answer([[outputs[at] for outputs in runs] for at in range(call.output_count)])

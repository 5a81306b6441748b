"""The official single-node cases, as drafts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import onnx

from opverdict.core.case import Tolerance
from opverdict.core.compare import compare_outputs
from opverdict.core.values import Value, from_numpy, to_numpy
from opverdict.generated.drafts import Draft
from opverdict.generated.evaluation import evaluate
from opverdict.generated.oracles import Oracle
from opverdict.suites.pack import Pack


@dataclass(frozen=True)
class Example:
    draft: Draft
    expected: dict[str, Value]
    tolerance: Tolerance

    def difference(self, oracle: Oracle | None = None) -> str | None:
        """From the oracle's answer, past both sides' tolerances. Raises Undefined."""
        draft = self.draft
        found = evaluate(draft.nodes, draft.values, draft.opset, oracle)
        own, official = found.allowance.tolerance(found.dtypes), self.tolerance
        both = replace(official, rtol=official.rtol + own.rtol, atol=official.atol + own.atol)
        answers = [from_numpy(found.values[name]) for name in draft.outputs]
        mismatch = compare_outputs(draft.outputs, answers, self.expected, both)
        return mismatch.message if mismatch else None


def examples_of(operator: str, official: Pack) -> Iterator[Example]:
    """The undisputed ones, by name."""
    for position, info in enumerate(official.infos):
        if info.version and info.opset and info.subjects == (operator,) and not info.disputed:
            case = official.case(position)
            assert isinstance(case.model, bytes | bytearray | memoryview)
            graph, data = onnx.load_from_string(bytes(case.model)).graph, case.data_sets[0]
            constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
            values = {**constants, **{name: to_numpy(value) for name, value in data.inputs.items()}}
            draft = Draft(info.name, info.opset, list(graph.node), values, case.output_names, {*constants})
            yield Example(draft, data.outputs, case.tolerance)

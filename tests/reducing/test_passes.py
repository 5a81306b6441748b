"""The passes on random graphs, with a rule in place of a runtime."""

from types import SimpleNamespace

import numpy as np
import onnx
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper
from onnx.reference import ReferenceEvaluator

from opverdict.core.values import from_numpy, to_numpy
from opverdict.reducing.assembly import Assembly
from opverdict.reducing.draft import Draft, Given
from opverdict.reducing.passes import nodes
from opverdict.reducing.search import Search

X = np.float32([[1, -2, 3]])


@st.composite
def drafts(draw):
    """Each node reads earlier values, and the last is an output whatever else is."""
    names, made = ["x", "w"], []
    for number in range(draw(st.integers(2, 20))):
        operator, count = draw(st.sampled_from([("Neg", 1), ("Sin", 1), ("Add", 2), ("Max", 3)]))
        inputs = [draw(st.sampled_from(names)) for _ in range(count)]
        made.append(helper.make_node(operator, inputs, [f"v{number}"]))
        names.append(f"v{number}")
    outputs = sorted({names[-1], *draw(st.lists(st.sampled_from(names[2:]), max_size=3))})
    header = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)])
    values = {"x": Given(from_numpy(X), "input", False), "w": Given(from_numpy(X / 7), "constant", True)}
    return Draft(header, tuple(made), values, tuple(outputs), {}).pruned()


class NeedsValue:
    """A draft fails as long as one of its nodes computes this value."""

    def __init__(self, name):
        self.name = name

    def begin(self, draft):
        stripped = Assembly(draft).stripped()
        onnx.checker.check_model(stripped.model, full_check=True)
        fed = {name: to_numpy(value) for name, value in stripped.inputs.items()}
        every = ReferenceEvaluator(stripped.model).run(None, fed, intermediate=True)
        values = {name: from_numpy(every[new]) for name, new in stripped.names.items()}
        return SimpleNamespace(draft=draft, values=values)

    def judge(self, draft, best):
        return self.begin(draft) if any(self.name in node.output for node in draft.nodes) else None


@settings(max_examples=25)
@given(drafts(), st.data())
def test_dropping_nodes_ends_at_the_one_at_fault_with_the_values_that_it_had(draft, data):
    [name] = data.draw(st.sampled_from(draft.nodes)).output
    search = Search(NeedsValue(name), draft)
    before = search.best.values
    best = search.run([nodes.drop_outputs, nodes.drop_nodes])
    assert [node.output[0] for node in best.draft.nodes] == [name]
    assert best.values[name] == before[name]

    behind = {"x": {"x"}, "w": {"w"}}
    for node in draft.nodes:
        behind[node.output[0]] = set().union(*(behind[each] for each in node.input))
    for each, (_, role, is_own) in best.draft.given.items():
        assert is_own == ("w" in behind[each])
        assert role == ("input" if "x" in behind[each] else "constant")

"""The reader of graphs agrees with the onnx package."""

from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from opverdict.runtimes.onnxruntime.outline import read_outline

NAMES = st.lists(st.text(max_size=200), max_size=3)
NODES = st.lists(st.tuples(st.text(), st.sampled_from(["Add", "Constant"]), NAMES, NAMES), max_size=5)


@given(NODES, st.floats(width=32), st.integers(-(2**63), 2**63 - 1))
def test_names_and_edges_survive_any_attributes(nodes, real, whole):
    protos = [helper.make_node(op, ins, outs, name, real=real, whole=whole) for name, op, ins, outs in nodes]
    declared = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xwy"]
    weight = helper.make_tensor("w", TensorProto.FLOAT, [1], [real])
    inner = helper.make_graph(protos, "inner", declared[:2], declared[2:], [weight])
    outer = helper.make_graph([helper.make_node("Loop", [], [], body=inner)], "outer", [], [])

    [loop] = read_outline(helper.make_model(outer).SerializeToString()).nodes

    [graph] = loop.subgraphs
    kept = [node for node in nodes if node[1] != "Constant"]
    assert [node[:4] for node in graph.nodes] == [
        (name or f"Add_{index}", *rest) for index, (name, *rest) in enumerate(kept)
    ]
    assert (graph.inputs, graph.outputs) == (["x"], ["y"])

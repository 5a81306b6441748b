"""The search as a library, on a real executor with planted faults."""

import math

import numpy as np
import onnx
import pytest

from opverdict.core.result import Outcome
from opverdict.reducing.expected import Doubt
from opverdict.reducing.passes import nodes
from opverdict.reducing.passes.every import PASSES
from opverdict.reducing.privacy import remains_of
from support.text_models import parse

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).uniform(0.1, 1, (4, 6)).astype(np.float32)


def chain(*operators):
    lines = [f"t{at + 1} = {operator} (t{at})" for at, operator in enumerate(operators)]
    return parse(f"g (float[4, 6] t0) => (float[4, 6] t{len(lines)}) {{ {' '.join(lines)} }}")


def operators_of(best):
    model = onnx.load_from_string(best.case.model)
    onnx.checker.check_model(model, full_check=True)
    return [node.op_type for node in best.draft.every_node()]


def remains(best):
    return remains_of(best.draft, best.names)


def test_candidates_that_fail_otherwise_crash_or_hang_are_passed_over(draft_of, search_of):
    faults = {">Relu": "other_error", ">Cos": "segfault", ">Sin": "hang", "Tanh>Exp": "error"}
    draft = draft_of(chain("Abs", "Sin", "Cos", "Relu", "Tanh", "Exp", "Sqrt", "Neg"), t0=X)
    search = search_of(draft, faults, timeout=2)
    first = search.best
    for position in (1, 2, 3):
        assert not search.offer(draft_of(chain(*[n.op_type for n in draft.nodes[position:]]), t0=X))
    assert search.best is first
    nodes.drop_nodes(search)
    assert operators_of(search.best) == ["Tanh", "Exp"]
    assert "the planner has no slot" in search.best.result.message


def test_a_fault_within_a_function_within_a_loop_within_a_branch(draft_of, search_of):
    model = parse("""
        g (float[4, 6] x, bool flag) => (float[4, 6] y) <int64 turns = {1}, bool yes = {1}> {
            a = Abs (x)
            y = If (flag) <
                then_branch = t () => (float[4, 6] looped) {
                    looped = Loop (turns, yes, a) <body = b (int64 i, bool go, float[4, 6] s) => (bool on, float[4, 6] r) {
                        on = Identity (go)
                        k = Constant <value = float {1.2345}> ()
                        m = Mul (s, k)
                        r = local.inner (m)
                    }>
                },
                else_branch = e () => (float[4, 6] other) { other = Neg (a) }
            >
        }
        <domain: "local", opset_import: ["": 18]>
        inner (p) => (q) { u = Sin (p)  v = Exp (u)  q = Sqrt (u) }
    """)  # noqa: E501
    best = search_of(draft_of(model, x=X, flag=np.array(True)), {"Sin>Sqrt": "negate"}).run(PASSES)
    assert operators_of(best) == ["Sin", "Sqrt"]
    assert remains(best) == []
    # Half of all made-up inputs would have a NaN for their answer, which hides a sign.
    assert np.isfinite(best.case.data_sets[0].outputs["y_0"].numpy()).all()


def test_weights_shapes_and_indices_shrink_together(draft_of, search_of):
    model = parse("""
        g (int64[3, 20] ids) => (float[3, 20, 96] y) <int64[4] heads = {3, 20, 6, 8}, int64[3] flat = {3, 20, 48}> {
            a = Gather (table, ids)
            b = Reshape (a, heads)
            c = Softmax (b)
            d = Reshape (c, flat)
            y = MatMul (d, weight)
        }
    """)  # noqa: E501
    random = np.random.default_rng(0)
    for name, shape in {"table": (500, 48), "weight": (48, 96)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.random(shape, np.float32), name))
    search = search_of(draft_of(model, ids=random.integers(0, 500, (3, 20))), {"Softmax": "negate"})
    best = search.run([each for each in PASSES if each.__module__ != nodes.__name__])
    assert len(operators_of(best)) == 5
    assert all(math.prod(tensor.shape) <= 4 for tensor in best.draft.tensors.values())
    assert remains(best) == []


def test_an_error_is_reduced_where_nothing_can_compute_the_model(draft_of, search_of):
    text = (
        "g (float[4, 6] x) => (float[4, 6] y) <float[4, 6] b> { a = Abs (x)  b = acme.Blur (a)  y = Exp (b) }"
    )
    search = search_of(draft_of(parse(text, domain="acme"), x=X), {"Blur": "error"})
    best = search.run(PASSES)
    assert operators_of(best) == ["Blur"]
    assert best.result.outcome is Outcome.ERROR
    assert Doubt.UNANSWERED in best.doubts
    assert remains(best) == ["the name of the operator acme.Blur"]


def test_a_crash_does_not_slide_into_input_for_which_the_spec_promises_nothing(draft_of, search_of):
    model = parse("g (int32[2] a, int32[2] b) => (int32[2] y) { y = Mod (a, b) }")
    search = search_of(draft_of(model, a=np.int32([5, 6]), b=np.int32([2, 3])), {"Mod": "abort"})
    assert not search.offer(draft_of(model, a=np.int32([5, 6]), b=np.int32([0, 3])))
    assert search.offer(draft_of(model, a=np.int32([5, 6]), b=np.int32([1, 3])))

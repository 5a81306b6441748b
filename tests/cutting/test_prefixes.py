import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from opverdict.cutting.prefixes import Prefixes
from support.text_models import parse

MODEL = """net (float[n, 2] x, float[n, 2] z, bool k) => (float[n, 2] y)
    <float[2] first = {1, 2}, float[2] second = {3, 4}> {
    s = Shape(x)
    a = Mul(x, second)
    unread = Neg(a)
    b = Reshape(a, s)
    c = If(k) <then_branch = t () => (float[n, 2] p) { p = Add(b, first) },
               else_branch = e () => (float[n, 2] q) { q = Neg(b) }>
    d = Mul(z, c)
    y = Add(d, b)
}"""
INPUTS = {"x": np.float32([[1, -2]]), "z": np.float32([[5, 7]]), "k": np.array(True)}


@pytest.fixture
def prefixes(tmp_path):
    onnx.save(parse(MODEL), tmp_path / "net.onnx")
    (tmp_path / "parts").mkdir()
    return Prefixes(tmp_path / "net.onnx", tmp_path / "parts")


def test_it_stops_only_at_values_that_lead_from_an_input_to_an_output(prefixes):
    parents = {position: its_parents for position, *_, its_parents in prefixes.describe()["stops"]}

    assert parents == {1: [], 3: [1], 4: [3], 5: [4], 6: [5, 3]}


@pytest.mark.parametrize(
    ("position", "inputs", "weights", "outputs"),
    [
        (1, ["x"], ["second"], ["a"]),
        (4, ["x", "k"], ["first", "second"], ["c", "a", "b"]),  # `a` and `b` have other readers
        (6, ["x", "z", "k"], ["first", "second"], ["y", "a"]),
    ],
)
def test_a_prefix_has_what_it_needs_and_gives_the_values_of_the_whole(
    prefixes, position, inputs, weights, outputs
):
    written = prefixes.write(position)
    model = onnx.load(written["path"])
    found = ReferenceEvaluator(model).run(None, {name: INPUTS[name] for name in inputs})

    assert (written["inputs"], written["outputs"]) == (inputs, outputs)
    assert [each.name for each in model.graph.initializer] == weights
    np.testing.assert_equal(found, ReferenceEvaluator(parse(MODEL)).run(outputs, INPUTS))

"""Rules of the quantised and fused oracles that no kernel at hand can vouch for."""

import numpy as np
import pytest

from opverdict.core.readings import objection
from opverdict.core.values import from_numpy
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Trial
from opverdict.generated.families import load_families
from opverdict.generated.numbers import NearTie, leaning

load_families()
ONE, ZERO = np.array(1, np.float32), np.array(0, np.uint8)


def draft(operator, inputs, **attributes):
    return Trial("", inputs, attributes).draft(f"com.microsoft.{operator}", 17, "case")


def halved(x, scale=2.0):
    return draft("QLinearLeakyRelu", [np.array(x, np.uint8), ONE, ZERO, np.array(scale, np.float32), ZERO])


def accepts(case, y):
    return objection(case, 0, [from_numpy(y)]) is None


def test_each_tie_may_go_either_way_and_nothing_else_may():
    info, case = assemble(halved([1, 3, 4]))

    assert info.disputed
    assert accepts(case, np.array([1, 1, 2], np.uint8))
    assert not accepts(case, np.array([1, 1, 3], np.uint8))
    assert not accepts(case, np.array([2, 2, 2], np.uint8))


def test_a_near_tie_has_two_sides_and_makes_no_case():
    near, sides = halved([3], 2.000002), []
    for side in (-1, 1):
        with leaning(side):
            sides += near.evaluated().values["y0"].tolist()

    assert sides == [1, 2]
    with pytest.raises(NearTie):
        assemble(near)


def test_the_mean_is_taken_of_real_values():
    inputs = [np.array([[10, 20, 60], [0, 0, 0]], np.uint8), ONE / 2, ZERO + 10, ONE * 5, ZERO + 100]

    assert draft("QLinearReduceMean", inputs, axes=[1], keepdims=0).evaluated().values["y0"].tolist() == [
        102,
        99,
    ]


@pytest.mark.parametrize("seed", range(5))
def test_a_dynamic_product_may_quantise_each_row_but_not_be_a_fifth_too_large(seed):
    random = np.random.RandomState(seed)
    a, b = random.normal(size=(4, 300)).astype(np.float32), random.randint(-63, 63, (300, 8)).astype(np.int8)
    _, case = assemble(draft("DynamicQuantizeMatMul", [a, b, ONE]))
    step = np.abs(a).max(axis=1, keepdims=True) / 127
    by_rows = (np.rint(a / step) * step @ b).astype(np.float32)

    assert accepts(case, by_rows)
    assert not accepts(case, by_rows * np.float32(1.2))


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        ("FusedMatMul", [np.ones((2, 2), np.float32)] * 2, {"beta": 2.0}),
        ("FusedMatMul", [np.ones((2, 2), np.float32)] * 3, {}),
        ("FusedGemm", [np.ones((2, 2), np.float32)] * 2, {"activation": "ScaledTanh"}),
        ("MatMulIntegerToFloat", [*[np.ones((2, 2), np.uint8)] * 2, np.ones((2, 1), np.float32), ONE], {}),
    ],
)
def test_what_is_not_modelled_is_not_ignored(operator, inputs, attributes):
    with pytest.raises(NotImplementedError):
        draft(operator, inputs, **attributes).evaluated()

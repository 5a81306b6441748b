"""A large row of a product, as a prompt's first token is, excuses no error in the others."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from opverdict.core.rows import with_equal_rows
from opverdict.core.values import from_numpy, to_numpy
from opverdict.cutting.blocks import Blocks
from opverdict.cutting.scratch import Scratch
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Trial
from opverdict.generated.evaluation import evaluate
from opverdict.generated.families import load_families
from opverdict.runner.grading import Grader
from opverdict.suites.pack import Pack, write_pack
from support.whole_models import Judged

load_families()

K, N = 256, 48
SOUND = ("pass", "acceptable")


def tokens(dtype="float32", first=300):
    return (np.random.RandomState(0).normal(size=(4, K)) * [[first], [1], [1], [1]]).astype(dtype)


def codes(*shape):
    return np.random.RandomState(1).randint(0, 256, shape).astype(np.uint8)


def block_product(level, dtype="float32"):
    inputs = [tokens(dtype), codes(N, K // 32, 16), np.full((N, K // 32), 0.01, dtype)]
    settings = {"K": K, "N": N, "bits": 4, "block_size": 32, "accuracy_level": level}
    return Trial("", inputs, settings, constants=(1, 2)).draft("com.microsoft.MatMulNBits", 17, "case")


def experts(width, **more):
    first, second = (
        [codes(1, n, k // 2), np.full((1, n), 0.01, "float32"), None] for n, k in ((width, K), (K, 64))
    )
    settings = {"k": 1, "accuracy_level": 4, "weights_prepacked": 0, "expert_weight_bits": 4} | more
    inputs = [tokens(), np.zeros((4, 1), "float32"), *first, *second[:2]]
    return Trial("", inputs, settings).draft("com.microsoft.QMoE", 17, "case")


def dynamic_product():
    inputs = [tokens(first=100), codes(K, N).view(np.int8) // 2, np.array(0.01, "float32")]
    return Trial("", inputs, constants=(1, 2)).draft("com.microsoft.DynamicQuantizeMatMul", 17, "case")


def outcome(info, case, y):
    return Grader(case, bool(info.disputed)).grade(0, [from_numpy(y)]).outcome.value


def parts_of(case):
    inputs = {name: to_numpy(each) for name, each in case.data_sets[0].inputs.items()}
    return inputs, to_numpy(*case.data_sets[0].outputs.values())


@pytest.mark.parametrize(
    "draft",
    [
        block_product(4),
        block_product(0, "float16"),
        experts(128, activation_type="swiglu", swiglu_fusion=1),
        experts(64, activation_type="gelu"),
        dynamic_product(),
    ],
)
def test_a_kernel_that_is_right_only_in_the_large_row_is_wrong(tmp_path, draft):
    info, case = assemble(draft)
    inputs, y = parts_of(case)
    [cut] = Judged(tmp_path / "model.onnx", onnx.load_from_string(case.model), inputs).nodes
    write_pack(tmp_path, [(info, case)], {})

    for each in (cut, (info, Pack(tmp_path).case(0))):
        assert outcome(*each, y) == "pass"
        assert outcome(*each, y * np.array([[1], [1], [0.5], [1]], y.dtype)) == "wrong"
        if "gelu" not in info.attributes:  # which the kernel lacks
            assert outcome(*each, *onnxruntime.InferenceSession(case.model).run(None, inputs)) in SOUND


def test_the_large_row_keeps_its_bound_and_a_tolerance_that_is_given_holds_for_all():
    info, case = assemble(block_product(4))
    moved = np.float32(parts_of(case)[1] + 0.9 * case.tolerance.atol * np.eye(4)[..., None])

    assert [outcome(info, case, y) for y in moved] == ["pass", "wrong", "wrong", "wrong"]
    assert {outcome(info, with_equal_rows(case), y) for y in moved} == {"pass"}


@pytest.mark.parametrize("axis", [None, -1])
def test_an_input_may_be_quantised_whole_or_a_row_at_a_time(axis):
    draft = dynamic_product()
    a, b, scale = draft.values.values()
    step = np.abs(a).max(axis, keepdims=True) / 127

    assert outcome(*assemble(draft), np.float32(np.rint(a / step) * step @ b * scale)) == "acceptable"


def test_a_node_that_is_answered_in_blocks_has_the_same_rows(tmp_path):
    draft = block_product(4)
    many = np.float32(tokens()[:, None] * np.arange(1, 41)[:, None])
    draft = replace(draft, values={**draft.values, draft.nodes[0].input[0]: many})
    in_blocks = evaluate(draft.nodes, draft.values, 17, Blocks(Scratch(tmp_path), most_held=9000))

    assert np.allclose(*in_blocks.rows.values(), *draft.evaluated().rows.values())

"""Which answers a whole model may give once its values have passed a step."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from opverdict.core.result import Outcome
from opverdict.core.values import from_numpy
from opverdict.runner.grading import Grader
from support.whole_models import ROUNDED

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # as the cutter does


@pytest.mark.parametrize(("operator", "sign"), [("ArgMax", 1), ("ArgMin", -1)])
def test_a_label_may_only_give_way_to_one_that_is_nearly_as_good(judge, operator, sign):
    model = f"g (float[2, 4] x) => (int64[2] y) {{ {ROUNDED} y = {operator}<axis = 1, keepdims = 0>(a) }}"
    whole = judge(model, sign * np.float32([[5, 1, 4.9999, 4.9998], [1, 5, 2, 4.9]]))

    assert whole.outcome([0, 1]) == "pass"
    assert whole.outcome([2, 1]) == whole.outcome([3, 1]) == "acceptable"
    assert whole.outcome([1, 1]) == whole.outcome([0, 3]) == "wrong"


def test_a_model_with_nothing_near_a_tie_is_not_disputed(judge):
    whole = judge(f"g (float[3] x) => (int64[1] y) {{ {ROUNDED} y = ArgMax(a) }}", [1, 5, 2])
    assert (whole.info.disputed, whole.outcome([2])) == (None, "wrong")


def test_a_label_is_followed_into_the_table_that_it_indexes(judge):
    model = f"""g (float[3] x) => (float[1] y) <float[3] table = {{10, 20, 30}}> {{
        {ROUNDED} label = ArgMax(a)\n y = Gather(table, label) }}"""
    whole = judge(model, [5, 1, 4.9999])
    assert [whole.outcome([each]) for each in (10, 20, 30)] == ["pass", "wrong", "acceptable"]


def test_only_neighbours_that_are_nearly_equal_may_swap_in_a_ranking(judge):
    model = f"""g (float[5] x) => (float[3] top, int64[3] y) <int64[1] k = {{3}}> {{
        {ROUNDED} top, y = TopK(a, k) }}"""
    whole, top = judge(model, [9, 5, 4.9999, 1, 4.9998]), [9, 5, 5]

    assert whole.outcome(top, [0, 2, 1]) == whole.outcome(top, [0, 1, 4]) == "acceptable"
    assert whole.outcome(top, [1, 0, 2]) == whole.outcome(top, [0, 1, 3]) == "wrong"
    assert whole.outcome([9, 5, 4.5], [0, 1, 2]) == "wrong"


def test_small_probabilities_are_not_all_tied(judge):
    model = """g (float[4] x) => (float[3] top, int64[3] y) <int64[1] k = {3}> {
        a = Softmax(x)\n top, y = TopK(a, k) }"""
    whole = judge(model, [12, 3, 2, 1])
    assert whole.outcome(whole.expected[0], [0, 2, 1]) == "wrong"


def test_masked_scores_do_not_make_the_others_tie(judge):
    whole = judge(f"g (float[3] x) => (int64[1] y) {{ {ROUNDED} y = ArgMax(a) }}", [-3e9, 5, 4])
    assert whole.outcome([2]) == "wrong"


def test_only_a_comparison_near_its_threshold_may_flip(judge):
    model = f"g (float[3] x) => (bool[3] y) <float half = {{0.5}}> {{ {ROUNDED} y = Greater(a, half) }}"
    whole = judge(model, [0.50001, 0.6, 0.4])

    assert whole.outcome([False, True, False]) == "acceptable"
    assert whole.outcome([True, False, False]) == whole.outcome([True, True, True]) == "wrong"


def test_a_quantised_value_near_a_boundary_may_move_one_step_that_way(judge):
    model = f"""g (float[3] x) => (float[3] y) <float scale = {{2}}> {{
        {ROUNDED} q = QuantizeLinear(a, scale)\n y = DequantizeLinear(q, scale) }}"""
    whole = judge(model, [4.9999, 10.2, 20])

    assert whole.outcome([4, 10, 20]) == "pass"
    assert whole.outcome([6, 10, 20]) == "acceptable"
    assert {whole.outcome(each) for each in ([8, 10, 20], [2, 10, 20], [4, 12, 20])} == {"wrong"}


def test_a_node_near_a_tie_is_held_to_the_spec_in_its_other_elements(judge):
    model = "g (float[2] x) => (uint8[2] y) <float scale = {0.1}> { y = QuantizeLinear(x, scale) }"
    whole = judge(model, [0.25, 1.02])
    [(info, case)] = whole.nodes

    def outcome(*y):
        return Grader(case, True).grade(0, [from_numpy(np.uint8(y))]).outcome

    assert info.origin == "spec"
    assert (outcome(3, 10), outcome(2, 11), outcome(4, 10)) == (Outcome.ACCEPTABLE, *[Outcome.WRONG] * 2)
    assert (whole.outcome([3, 10]), whole.outcome([2, 11])) == ("acceptable", "wrong")


def test_a_flip_is_followed_into_a_sum_and_no_further(judge):
    model = f"""g (float[20, 2] x) => (float[20] y) <int64[1] axes = {{1}}> {{
        {ROUNDED} b = Floor(a)\n y = ReduceSum<keepdims = 0>(b, axes) }}"""
    x = np.full((20, 2), 10.5)
    x[0, 0] = 10.999999
    whole = judge(model, x)

    assert whole.outcome([21] + [20] * 19) == "acceptable"
    assert whole.outcome([20] * 19 + [21]) == whole.outcome([25] + [20] * 19) == "wrong"


def test_a_mask_that_passed_through_floats_is_exact(judge):
    model = """g (float[3] x) => (bool[3] y) <float one = {1}> { a = Sub(one, x)\n y = Cast<to = 9>(a) }"""
    assert judge(model, [1, 1, 0]).info.disputed is None


def test_a_shape_that_rounding_decides_leaves_the_model_open(judge):
    model = f"""g (float[2] x) => (int64[1, ?] y) <float half = {{0.5}}> {{
        {ROUNDED} b = Greater(a, half)\n y = NonZero(b) }}"""
    assert judge(model, [0.5000001, 0.9]).manifest.is_open
    assert not judge(model, [0.4, 0.9]).manifest.is_open


def quantised_layers(random, depth=4, width=48):
    nodes, weights, x = [], {"scale": np.float32(0.03), "zero": np.int8(0), "step": np.float32(0.003)}, "x"
    nodes.append(helper.make_node("Tanh", [x], [x := "start"]))
    for at in range(depth):
        weights[f"w{at}"] = np.int8(random.integers(-110, 110, (width, width)))
        nodes += [
            helper.make_node("QuantizeLinear", [x, "scale", "zero"], [f"q{at}"]),
            helper.make_node("DequantizeLinear", [f"q{at}", "scale", "zero"], [f"a{at}"]),
            helper.make_node("DequantizeLinear", [f"w{at}", "step", "zero"], [f"b{at}"]),
            helper.make_node("MatMul", [f"a{at}", f"b{at}"], [f"m{at}"]),
            helper.make_node("Tanh", [f"m{at}"], [x := f"t{at}"]),
        ]
    ends = ([helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [64, width])] for name in ("x", x))
    tensors = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "g", *ends, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


@pytest.mark.parametrize("seed", range(4))
def test_a_deep_quantised_model_allows_rounding_but_not_a_fault(judge, seed):
    random = np.random.default_rng(seed)
    model, x = quantised_layers(random), np.float32(random.standard_normal((64, 48)))
    whole = judge(model, x)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def outcome(error):
        return whole.outcome(
            *session.run(None, {"x": np.float32(x * (1 + error * random.uniform(-1, 1, x.shape)))})
        )

    assert {outcome(1e-5) for _ in range(5)} <= {"pass", "acceptable"}
    assert outcome(0.3) == "wrong"


def test_a_bound_never_grows_as_large_as_the_answer(judge):
    random = np.random.default_rng(0)
    whole = judge(quantised_layers(random, depth=20), random.standard_normal((64, 48)))

    assert whole.manifest.is_capped
    assert whole.outcome(whole.expected[0] + 0.2) == "wrong"

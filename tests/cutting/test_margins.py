"""What a whole model's floats may be off by."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from support.whole_models import ROUNDED

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # as the cutter does
TAIL = "low = Constant<value = float {-15}>()\n logit = Add(x, low)\n a = Sigmoid(logit)\n"


@pytest.mark.parametrize("last", ["Identity(a)", "Relu(a)", "Mul(a, x)"])
def test_the_tail_of_a_sigmoid_is_held_no_tighter_than_its_node(judge, last):
    whole = judge(f"g (float[2] x) => (float[2] y) {{ {TAIL} y = {last} }}", [1, 2])

    assert whole.outcome(whole.expected[0] + 1e-7) == "pass"
    assert whole.outcome(whole.expected[0] + 1e-3) == "wrong"


def test_a_label_among_scores_that_all_round_to_nothing_is_a_tie(judge):
    whole = judge(f"g (float[2] x) => (int64[1] y) {{ {TAIL} y = ArgMax(a) }}", [-9, -8])
    assert whole.outcome([0]) == "acceptable"


def test_a_sum_that_cancels_may_be_off_by_the_rounding_of_its_terms(judge):
    model = "g (float[1, 3] x) => (float[1, 1] y) <float[3, 1] w = {1, 1, -1}> { y = MatMul(x, w) }"
    whole = judge(model, [[0.1, 0.2, 0.3]])

    assert whole.outcome([[0]]) == "pass"
    assert whole.outcome([[1e-5]]) == "wrong"


@pytest.mark.parametrize("dtype", ["float", "float16"])
@pytest.mark.parametrize(
    "tail",
    [
        "boxes = Mul(a, side)\n both = Concat<axis = 0>(boxes, a)\n y = Identity(both)",
        "both = Concat<axis = 0>(a, a)\n y = Mul(both, sides)",
    ],
)
def test_boxes_in_pixels_excuse_no_score_in_the_same_tensor(judge, dtype, tail):
    to = {"float": 1, "float16": 10}[dtype]
    model = f"""g (float[2] x) => ({dtype}[4] y) <float long = {{640}}, float[4] all = {{640, 640, 1, 1}}> {{
        side = Cast<to = {to}>(long)\n sides = Cast<to = {to}>(all)\n own = Cast<to = {to}>(x)
        a = Sigmoid(own)\n {tail} }}"""
    whole = judge(model, [0, 1])
    [y] = whole.expected

    assert whole.outcome(y + np.float32([0.5, 0.5, 0, 0])) in ("pass", "acceptable")
    assert whole.outcome(y - np.float32([0, 0, 0.4, 0])) == "wrong"


def test_an_exact_mask_of_any_size_excuses_no_label(judge):
    model = f"""g (float[3] x) => (int64[1] y) <float[3] mask = {{-5000, 0, 0}}> {{
        {ROUNDED} b = Add(a, mask)\n y = ArgMax(b) }}"""
    assert judge(model, [3, 2, 1]).outcome([2]) == "wrong"


def test_a_coarse_type_excuses_only_what_has_passed_through_it(judge):
    model = """g (float[2] x) => (float[2] y, float[2] side) {
        y = Exp(x)\n coarse = Cast<to = 16>(y)\n side = Cast<to = 1>(coarse) }"""
    whole = judge(model, [0, 1])
    y, side = whole.expected

    assert whole.outcome(y, side * 1.05) == "acceptable"
    assert whole.outcome(y * 1.05, side) == whole.outcome(y, side * 1.5) == "wrong"


def test_a_difference_that_cancels_may_keep_the_last_bits_of_its_terms(judge):
    model = f"g (float[2] x) => (float[2] y) {{ {ROUNDED} y = Sub(a, x) }}"
    whole = judge(model, [3, 6])

    assert whole.outcome([2.4e-7, -4.8e-7]) == "pass"
    assert whole.outcome([0, 1e-4]) == "wrong"


def test_a_phase_keeps_the_rounding_of_its_large_angle(judge):
    model = """g (float[1, 2] x) => (float[1, 1] y) <float[2, 1] w = {0.7, 0.9}, float fast = {10000}> {
        a = MatMul(x, w)\n angle = Mul(a, fast)\n y = Sin(angle) }"""
    whole = judge(model, [[0.8, 0.6]])

    assert whole.outcome(whole.expected[0] + 0.002) == "pass"
    assert whole.outcome(whole.expected[0] + 0.05) == "wrong"


@pytest.mark.parametrize(
    ("output", "body", "reason"),
    [
        ("float[2] y", "less = Neg(x)\n y = Sqrt(less)", "the output 'y' is all NaN"),
        ("int64[1, ?] y", "none = Less(x, x)\n y = NonZero(none)", "'y' is empty (node 1 (NonZero)"),
    ],
)
def test_an_output_that_shows_nothing_vouches_for_nothing(judge, output, body, reason):
    model = f"g (float[2] x) => ({output}, float[2] other) {{ {body}\n other = Abs(x) }}"
    assert reason in judge(model, [1, 2]).manifest.unvouched


def test_a_small_output_is_not_excused_by_a_large_one(judge):
    model = """g (float[2] x) => (float[2] boxes, float[2] scores) <float side = {640}> {
        boxes = Mul(x, side)\n scores = Sqrt(x) }"""
    whole = judge(model, [0, 1])

    assert whole.outcome([0, 640], [0.1, 1]) == whole.outcome([2, 640], [0, 1]) == "wrong"
    assert whole.outcome([0.5, 640], [0, 1]) == "acceptable"


def random_graph(random):
    """Of values whose sizes lie far apart, which later nodes put together, cancel and take apart again."""
    nodes, weights, values = [], [], ["x"]

    def constant(array):
        weights.append(numpy_helper.from_array(array, f"w{len(weights)}"))
        return weights[-1].name

    def node(operator, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    for _ in range(random.integers(2, 9)):
        a, b = values[-1], str(random.choice(values))
        operator = str(random.choice(["Add", "Sub", "Mul", "Div", "MatMul", "Concat", "unary", "unary"]))
        if operator == "unary":
            made = node(str(random.choice(["Sigmoid", "Tanh", "Relu", "Neg", "Softmax", "Sin"])), a)
        elif operator == "Concat":
            made = node("Gather", node("Concat", a, b, axis=1), constant(random.permutation(8)[:4]), axis=1)
        elif operator == "MatMul":
            made = node(operator, a, constant(np.float32(random.standard_normal((4, 4)))))
        else:
            sizes = np.float32(random.choice([-1, 1], 4) * 10 ** random.uniform(-2, 3, 4))
            made = node(operator, a, b if operator != "Div" and random.random() < 0.4 else constant(sizes))
        values.append(made)
    x, y = ([helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [3, 4])] for name in ("x", made))
    graph = helper.make_graph(nodes, "g", x, y, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


@pytest.mark.parametrize("seed", range(40))
def test_a_sound_runtime_is_never_wrong(judge, seed):
    random = np.random.default_rng(seed)
    model, x = random_graph(random), np.float32(random.standard_normal((3, 4)))
    answer = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})

    assert judge(model, x).outcome(*answer) in ("pass", "acceptable"), onnx.printer.to_text(model)

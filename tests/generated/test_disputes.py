"""Each kind of dispute accepts the other readings of the spec, and nothing else."""

import functools
from contextlib import closing

import numpy as np
import pytest

from opverdict.core.readings import may_refuse, objection
from opverdict.core.values import from_numpy
from opverdict.generated.assembly import assemble
from opverdict.generated.drafts import Draft, Trial, node
from opverdict.generated.families import load_families
from opverdict.generated.numbers import Undefined
from opverdict.runner.grading import Grader
from opverdict.runner.oracle_process import OracleProcess
from opverdict.suites.root_writer import write_case
from support.faults import faulty_section
from support.spoilt_answers import excused_faults

load_families()

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAN, INF, LOWEST = np.nan, np.inf, np.finfo(np.float32).min
f16, f32, i32, i64, u8 = np.float16, np.float32, np.int32, np.int64, np.uint8
ROW, PAIR = f32([[[1, 2, 3, 4, 5]]]), f32([[[1, 10]]])
CEILED = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
SAME = {"strides": [2], "auto_pad": "SAME_UPPER"}
BOXES = f32([[[0, 0, 1, 1], [5, 5, 6, 6]]])
ONE, ZERO = np.ones((1, 1, 1), f32), np.zeros((1, 1, 1), f32)
IMAGE = f32([[[[1, 2, 3], [1, 2, 3]]]])


def made(operator, opset, inputs, outputs=1, **attributes):
    inputs = [None if each is None else np.asarray(each) for each in inputs]
    return Trial("", inputs, attributes, outputs).draft(operator, opset, operator)


# A case, its first output by another reading, and one that is close to that but follows none.
KINDS = {
    "outside the domain": (made("Log", 13, [f32([-1, 1])]), [-88, 0], [NAN, 1]),
    "a limit": (made("Softsign", 22, [f32([INF, 1])]), [1, 0.5], [0, 0.5]),
    "a gate's limit": (made("Gelu", 20, [f32([-INF, 0])]), [0, 0], [-INF, 0]),
    "a long angle": (made("Sin", 22, [f32([1e30, 0])]), [0.25, 0], [2, 0]),
    "NaN in an activation": (made("Relu", 14, [f32([NAN, 2])]), [0, 2], [1, 2]),
    "NaN in Max": (made("Max", 13, [f32([NAN, 1]), f32([3, 2])]), [3, 2], [0, 2]),
    "NaN in a reduction": (made("ReduceMax", 13, [f32([1, NAN, 3])]), [3], [1]),
    "NaN in ArgMax": (made("ArgMax", 13, [f32([1, NAN, 3, 3])]), [2], [3]),
    "NaN in Hardmax": (made("Hardmax", 13, [f32([1, NAN, 3])]), [0, 0, 1], [0, 1, 1]),
    "NaN in MaxPool": (made("MaxPool", 12, [f32([[[1, NAN, 3]]])], kernel_shape=[2]), [[[1, 3]]], [[[3, 3]]]),
    "ties": (made("ArgMin", 11, [i64([0, 5, 0])]), [2], [1]),
    "a power": (made("Pow", 15, [f32([-4, 4]), f32(0.5)]), [2, 2], [-2, 2]),
    "crossed bounds": (made("Clip", 12, [i64([0, 9]), i64(5), i64(2)]), [5, 5], [0, 9]),
    "lost bits": (made("BitShift", 11, [u8([255, 1]), u8([1, 1])], direction="LEFT"), [255, 2], [254, 1]),
    "a large quotient": (made("Mod", 28, [f32([1000, 1]), f32([3, 3])]), [0, 1], [4, 1]),
    "a fraction": (made("Cast", 21, [f32([1.75, 2.75])], to=6), [2, 3], [2, 2]),
    "out of range": (made("Cast", 9, [i64([300, 1])], to=3), [127, 1], [0, 1]),
    "a sum overflows": (made("ReduceMean", 13, [f16([6e4, 6e4])]), [INF], [-INF]),
    "squares underflow": (made("ReduceL2", 13, [f32([1e-30, 1e-30])]), [0], [1e-10]),
    "a variance overflows": (
        made("InstanceNormalization", 6, [f16([[[300, -300]]]), f16([1]), f16([7])]),
        [[[7, 7]]],
        [[[NAN, NAN]]],
    ),
    "a range overflows": (made("Range", 11, [i32(-(2**31)), i32(2**31 - 1), i32(2**31 - 1)]), [], [-(2**31)]),
    "an infinite logit": (made("Softmax", 13, [f32([INF, 1])]), [1, 0], [0, 1]),
    "beta is zero": (made("Gemm", 13, [f32([[2]]), f32([[3]]), f32([[NAN]])], beta=0.0), [[NAN]], [[0]]),
    "ceil_mode": (made("AveragePool", 19, [ROW], **CEILED), [[[1.5, 3.5, 2.5]]], [[[1.5, 3.5, 0]]]),
    "SAME rounds down": (
        made("AveragePool", 11, [ROW], kernel_shape=[2], **SAME),
        [[[1.5, 3.5]]],
        [[[2.5, 3.5]]],
    ),
    "SAME crops": (made("Conv", 11, [f32([[[1, 2, 3]]]), ONE], **SAME | {"strides": [3]}), [[[2]]], [[[3]]]),
    "SAME keeps the size": (made("Conv", 7, [f32([[[1, 2, 3]]]), ONE], **SAME), [[[0, 2, 0]]], [[[1, 2, 3]]]),
    "the odd pad": (
        made("ConvTranspose", 7, [PAIR, f32([[[1, 2]]])], output_shape=[2]),
        [[[1, 12]]],
        [[[1, 20]]],
    ),
    "old Upsample": (made("Upsample", 9, [f32([0, 4]), f32([2])], mode="linear"), [0, 1, 3, 4], [0, 0, 4, 4]),
    "scale or ratio": (
        made(
            "Resize",
            13,
            [f32([0, 3]), None, f32([1.75])],
            mode="linear",
            coordinate_transformation_mode="asymmetric",
        ),
        [0, 2, 3],
        [0, 1.5, 3],
    ),
    "one pixel": (
        made("AffineGrid", 20, [f32([[[1, 0, 0], [0, 1, 0]]]), i64([1, 1, 1, 1])], align_corners=1),
        [[[[0, 0]]]],
        [[[[NAN, NAN]]]],
    ),
    "a cubic border": (
        made("GridSample", 20, [PAIR, f32([[[2]]])], mode="cubic", padding_mode="border", align_corners=1),
        [[[10]]],
        [[[0]]],
    ),
    "a tiny region": (
        made("RoiAlign", 10, [IMAGE, f32([[0, 0, 0.5, 0.5]]), i64([0])]),
        [[[[1.25]]]],
        [[[[1]]]],
    ),
    "rounded bins": (
        made("MaxRoiPool", 22, [IMAGE, f32([[0, 0, 0, 2, 1]])], pooled_shape=[1, 2]),
        [[[[1, 3]]]],
        [[[[3, 3]]]],
    ),
    "equal scores": (
        made("NonMaxSuppression", 11, [BOXES, f32([[[1, 1]]]), i64([2])]),
        [[0, 0, 1], [0, 0, 0]],
        [[0, 0, 1], [0, 0, 1]],
    ),
    "a score at the threshold": (
        made("NonMaxSuppression", 11, [BOXES, f32([[[1, 2]]]), i64([2]), f32([0.5]), f32([1])]),
        [[0, 0, 1]],
        [[0, 0, 0]],
    ),
    "padded steps": (
        made("RNN", 14, [np.zeros((2, 1, 1), f32), ONE, ONE, None, i32([1])], hidden_size=1),
        [[[[0]]], [[[9]]]],
        [[[[9]]], [[[0]]]],
    ),
    "no steps": (
        made("RNN", 14, [ONE, ONE, ONE, None, i32([0]), ONE], [False, True], hidden_size=1),
        ZERO,
        ONE / 2,
    ),
    "a string's zero": (
        made("Trilu", 14, [np.array([["a"], ["b"]], object)]),
        [["a"], ["0"]],
        [["a"], ["b"]],
    ),
    "cropping and padding": (
        made("Pad", 19, [f32([1, 2, 3]), i64([-1, 1])], mode="wrap"),
        [2, 3, 1],
        [2, 3, 3],
    ),
    "a backward slice": (
        made("Slice", 10, [f32([1, 2]), i64([1]), i64([2**31 - 1]), i64([0]), i64([-1])]),
        [2, 1],
        [2],
    ),
    "no axes": (made("Squeeze", 13, [f32([[1, 2]]), i64([])]), [1, 2], [[1], [2]]),
}


@functools.cache
def case_of(kind):
    return assemble(KINDS[kind][0])


def answer(case, first):
    like, *others = case.data_sets[0].outputs.values()
    return [from_numpy(np.array(first, like.numpy().dtype)), *others]


@pytest.mark.parametrize("kind", KINDS)
def test_another_reading_is_accepted_and_a_near_miss_is_not(kind):
    (info, case), (_, other, miss) = case_of(kind), KINDS[kind]

    assert info.disputed
    assert answer(case, other) != list(case.data_sets[0].outputs.values())
    assert objection(case, 0, answer(case, other)) is None
    assert "no reading of the spec allows this" in objection(case, 0, answer(case, miss))
    assert list(excused_faults(case)) == []


def test_an_index_must_be_that_of_one_of_the_equal_maxima():
    _, case = assemble(made("MaxPool", 12, [f32([[[5, 1, 5]]])], 2, kernel_shape=[3]))
    verdicts = [objection(case, 0, from_numpy([f32([[[5]]]), i64([[[at]]])])) is None for at in range(3)]

    assert verdicts == [True, False, True]


def test_a_reading_is_followed_through_later_nodes():
    nodes = [node("AveragePool", ["x"], ["pooled"], **CEILED), node("Neg", ["pooled"], ["y"])]
    _, case = assemble(Draft("chain", 19, nodes, {"x": ROW}, ["y"]))

    assert objection(case, 0, answer(case, [[[-1.5, -3.5, -2.5]]])) is None
    assert objection(case, 0, answer(case, [[[1.5, 3.5, 2.5]]]))


def test_a_chain_that_mixes_open_elements_is_left_out():
    nodes = [node("Log", ["x"], ["logs"]), node("ReduceSum", ["logs"], ["y"])]

    with pytest.raises(Undefined):
        assemble(Draft("chain", 13, nodes, {"x": f32([-1, 1])}, ["y"]))


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        (made("LayerNormalization", 17, [f32([2999, 3001]), f32([1, 1])], epsilon=0.0), [-1, 1]),
        (made("Softplus", 22, [f32([1000])]), [1000]),
        (made("ReduceLogSumExp", 18, [f32([1000, 0])]), [1000]),
        (made("Clip", 13, [f32([-INF]), None, f32(1)]), [LOWEST]),
        (made("ThresholdedRelu", 22, [f32([NAN])]), [0]),
        (made("Upsample", 9, [f32([3, 4]), f32([1])], mode="linear"), [3, 4]),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_what_the_text_or_all_readings_settle_is_not_disputed(draft, expected):
    info, case = assemble(draft)

    assert (info.disputed, case.data_sets[0].readings) == (None, None)
    assert case.data_sets[0].outputs["y0"].numpy().tolist() == expected


def test_a_refusal_is_acceptable_only_where_a_reading_bars_the_model():
    barred = made("Mod", 13, [i32([7]), i32([2])], fmod=1), made("TopK", 11, [f32([1]), i64([0])], 2)

    assert all(may_refuse(assemble(draft)[1]) for draft in barred)
    assert not may_refuse(case_of("ceil_mode")[1])


def test_a_declared_precision_may_round_another_reading():
    _, case = assemble(made("AveragePool", 19, [ROW / 7], **CEILED))
    other = f32([[[1.5, 3.5, 2.5]]]) / 7
    answers = [answer(case, each) for each in (other.astype(f16), other * 1.02)]

    with closing(OracleProcess(4096, lambda: False)) as oracles:
        graders = [Grader(case, True, precision, oracles) for precision in (None, "float16")]
        outcomes = [grader.grade(0, each).outcome for grader in graders for each in answers]

    assert outcomes == ["wrong", "wrong", "acceptable", "wrong"]


def run_exported(cli, drafts, *arguments):
    (cli.cwd / "root").mkdir()
    for name, draft in drafts.items():
        info, case = assemble(draft)
        write_case(cli.cwd / "root" / name, info._replace(name=name), case)
    process, report = cli.run_json("root", *arguments)
    return process, {each["case"]: each["outcome"] for each in report["runs"][0]["results"]}


@pytest.mark.parametrize(
    ("fault", "outcomes"),
    [
        ("add_fifty", ["wrong", "wrong"]),
        ("other_shape", ["wrong", "wrong"]),
        ("other_dtype", ["wrong", "wrong"]),
        ("segfault", ["crash", "crash"]),
        ("fail", ["error", "acceptable"]),
    ],
)
@pytest.mark.slow
def test_a_backends_fault_on_a_disputed_case_fails_the_run(cli, fault, outcomes):
    cli.configure(faulty_section({"Log": fault, "Mod": fault}, cli.folder))
    drafts = {"log": KINDS["outside the domain"][0], "mod": made("Mod", 13, [i32([7]), i32([2])], fmod=1)}

    process, found = run_exported(cli, drafts, "-e", "faulty", "-j", 1)

    assert ([found["log"], found["mod"]], process.returncode) == (outcomes, 1), process.stdout


def test_another_reading_by_a_real_runtime_fails_nothing(cli):
    process, found = run_exported(
        cli, {"squeeze": KINDS["no axes"][0], "slice": KINDS["a backward slice"][0]}, "-e", "cpu"
    )

    assert (found["slice"], process.returncode) == ("acceptable", 0), process.stdout


@pytest.mark.parametrize(
    "damage",
    [lambda data: data.rstrip(b"\0")[:-1], lambda data: b"", lambda data: data.replace(b"open", b"nope")],
)
def test_damaged_readings_are_reported(cli, damage):
    (cli.cwd / "root").mkdir()
    write_case(cli.cwd / "root/log", *case_of("outside the domain"))
    file = cli.cwd / "root/log/test_data_set_0/readings.bin"
    file.write_bytes(damage(file.read_bytes()))

    process = cli("run", "root", "-e", "cpu")

    assert process.returncode == 2
    assert "readings.bin" in process.stderr
    assert "Traceback" not in process.stderr

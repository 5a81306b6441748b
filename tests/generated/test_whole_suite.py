"""The whole pack is built once, and every command here finds it built."""

import re

import numpy as np
import onnx
import pytest

from opverdict.core.compare import compare_values
from opverdict.core.values import from_numpy
from opverdict.suites.catalog import recipe_for
from support.faults import only
from support.reproducing import assert_every_cause_repeats
from support.whole_suites import (
    PLAIN_ERRORS,
    amnesties,
    mostly_accepted,
    reviews_without_example,
    scaled_answers,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@pytest.fixture(scope="module", autouse=True)
def whole(pack_cache):
    return pack_cache.build(recipe_for("generated"))


def test_its_size(whole):
    assert 15_000 <= len(whole.infos) <= 40_000


def test_it_covers_nine_tenths_of_dtypes_and_versions(cli):
    shares = re.findall(r"\(([\d.]+)%\)", cli("suite", "coverage").stdout)

    assert len(shares) == 2
    assert min(map(float, shares)) >= 90


def test_each_review_has_a_real_example(whole):
    assert reviews_without_example(whole, "generated") == []


@pytest.mark.parametrize(("dtype", "factor"), PLAIN_ERRORS.items())
def test_no_operators_tolerance_is_vacuous(whole, dtype, factor):
    tried, accepted = scaled_answers(whole, dtype, factor)

    assert len(tried) > 100
    assert mostly_accepted(tried, accepted) == {}
    assert accepted.total() < 0.02 * tried.total()


def _matching(pack, pattern):
    positions = [at for at, info in enumerate(pack.infos) if re.search(pattern, info.name)]
    assert positions
    return [(pack.infos[at], case) for at, case in zip(positions, pack.read(positions), strict=True)]


def test_a_coarse_exponent_or_scale_loosens_nothing(whole):
    cases = _matching(whole, "^Pow/15/float32/exponent=b?float16|scale=b?float16,output_dtype=float32")

    assert max(case.tolerance.rtol for _, case in cases) < 1e-4


def test_dropping_a_pair_of_lossy_casts_is_noticed(whole):
    for _, case in _matching(whole, "^chains/Cast-Cast-Sub/"):
        expected = case.data_sets[0].outputs[case.output_names[0]]

        assert compare_values(from_numpy(np.zeros_like(expected.numpy())), expected, case.tolerance)


def test_same_padding_that_could_crop_is_disputed(whole):
    assert all(info.disputed for info, _ in _matching(whole, "/gaps_same$"))


def test_no_dispute_is_an_amnesty(whole):
    assert sum(bool(info.disputed) for info in whole.infos) > 800
    assert amnesties(whole) == []


def test_a_rerun_changes_the_shapes_and_returns_to_the_first(whole):
    cases = _matching(whole, "/rerun$")

    assert len(cases) > 100
    for info, case in cases:
        first, second, *_, last = case.data_sets
        shapes = [[x.shape for x in (*run.inputs.values(), *run.outputs.values())] for run in (first, second)]
        assert (shapes[0] != shapes[1], last, info.disputed) == (True, first, None)


@pytest.mark.parametrize(
    ("backend", "pattern", "outcome", "sound_backend"),
    [
        ("cpu", "^ReduceSum/13/int64/", "wrong", "reference"),
        ("cpu", "^ReduceSum/11/int64/", "wrong", "reference"),
        ("cpu@1.23.2", "^Mod/13/int(32|64)/", "crash", "reference"),
        ("cpu@1.26.0", "^chains/.*Pad.*MaxPool", "wrong", "cpu"),
        ("cpu@1.26.0", "^LayerNormalization/17/float32/offset$", "wrong", "cpu"),
        ("cpu@1.15.1", "^SequenceMap/17/float32/body,.*constant=folded,last=passed", "error", "cpu"),
        ("opencv@4.9.0.80", r"^ReduceSum/11/float32/shape=(\dx){4}\d,axes=0,", "wrong", "cpu"),
        ("cpu", "^ScatterND/18/float32/contended$", "wrong", "reference"),
        ("cpu", r"^chains/spelt-LayerNorm/.*\+overridden", "wrong", "reference"),
        ("reference", "^Softmax/11/float32/", "wrong", "cpu"),
    ],
)
def test_it_finds_known_bugs(cli, backend, pattern, outcome, sound_backend):
    _, report = cli.run_json("generated", "-e", backend, "-e", sound_backend, "-k", pattern, timeout=600)

    accused, sound = ({each["case"]: each for each in run["results"]} for run in report["runs"])
    found = [each for each in accused.values() if each["outcome"] == outcome and not each["disputed"]]
    assert any(sound[each["case"]]["outcome"] == "pass" for each in found)
    assert {each["origin"] for each in found} == {"spec"}


def test_a_sparse_output_and_a_damaged_heap_have_true_reproducers(cli):
    cases = "Constant/21/uint8/sparse,coordinates", "TensorScatter/24/string/length=2,indices"
    cli("run", "generated", "-e", "cpu@1.26.0", "-j", 1, *only(*cases))

    assert assert_every_cause_repeats(cli, 1, "generated").keys() == set(cases)


def test_a_sample_that_rounding_moves_to_the_pixel_before_is_acceptable(cli):
    _, report = cli.run_json("generated", "-e", "cpu", "-k", "/borders,.*asymmetric,nearest_mode=floor")

    results = report["runs"][0]["results"]
    assert {each["outcome"] for each in results} == {"acceptable"}
    assert all("border of two pixels" in each["disputed"] for each in results)


def test_an_initializer_is_overridden_and_then_left_to_its_default(whole):
    for info, case in _matching(whole, r"^chains/(Neg-.*|Conv-BatchNormalization)/.*\+overridden"):
        graph, (first, second) = onnx.load_from_string(bytes(case.model)).graph, case.data_sets
        [name] = first.inputs.keys() - second.inputs.keys()

        assert name in {each.name for each in graph.input} & {each.name for each in graph.initializer}
        assert first.outputs != second.outputs, info.name


def test_a_tail_that_is_cut_off_at_minus_eleven_is_noticed(whole):
    for _, case in _matching(whole, "^(Sigmoid|Softplus)/.*/float32/lower_tail$"):
        [x], [y] = case.data_sets[0].inputs.values(), case.data_sets[0].outputs.values()

        assert compare_values(from_numpy(y.numpy() * (x.numpy() > -11)), y, case.tolerance)


def test_every_model_is_valid_and_no_expectation_is_contradicted(cli):
    process = cli("suite", "corroborate", timeout=900)

    assert process.returncode == 0, process.stdout + process.stderr
    corroborated, total = (
        int(re.search(rf"([\d,]+) {word}", process.stdout)[1].replace(",", ""))
        for word in ("corroborated", "cases:")
    )
    assert corroborated > 0.8 * total

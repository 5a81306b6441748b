"""The whole pack is built once, and every command here finds it built."""

import re
from collections import Counter

import numpy as np
import pytest

from opverdict.core.compare import compare_values
from opverdict.core.values import Tensor, from_numpy
from opverdict.generated.numbers import rounded
from opverdict.generated.reviews import load_reviews
from opverdict.suites.catalog import recipe_for
from support.spoilt_answers import excused_faults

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
    names = {info.name for info in whole.infos}
    reviews = [each for each in load_reviews() if each.suite == "generated"]

    assert [each.example for each in reviews if each.example not in names] == []
    assert [each.example for each in reviews if not each.covers(each.backends[0], each.example)] == []


@pytest.mark.parametrize(("dtype", "factor"), [("float32", 1.01), ("float16", 1.1), ("bfloat16", 1.2)])
def test_no_operators_tolerance_is_vacuous(whole, dtype, factor):
    """Single cases may be: what is left after a cancellation has no right digits."""
    positions = [at for at, info in enumerate(whole.infos) if info.dtype == dtype and not info.disputed]
    tried, accepted = Counter(), Counter()
    for position, case in zip(positions, whole.read(positions), strict=True):
        expected = case.data_sets[0].outputs[case.output_names[0]]
        if isinstance(expected, Tensor) and expected.dtype == dtype:
            right = expected.numpy().astype(np.float64)
            if np.any(np.isfinite(right) & (np.abs(right) > 1e-3)):
                wrong = from_numpy(rounded(np.where(np.isfinite(right), right * factor, right), dtype))
                operator = whole.infos[position].subjects[0]
                tried[operator] += 1
                accepted[operator] += not compare_values(wrong, expected, case.tolerance)

    assert len(tried) > 100
    assert {name: (count, tried[name]) for name, count in accepted.items() if count > tried[name] / 2} == {}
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
    positions = [at for at, info in enumerate(whole.infos) if info.disputed]
    cases = zip((whole.infos[at] for at in positions), whole.read(positions), strict=True)

    assert len(positions) > 800
    assert [(info.name, fault) for info, case in cases for fault in excused_faults(case)] == []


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
        ("reference", "^Softmax/11/float32/", "wrong", "cpu"),
    ],
)
def test_it_finds_known_bugs(cli, backend, pattern, outcome, sound_backend):
    _, report = cli.run_json("generated", "-e", backend, "-e", sound_backend, "-k", pattern, timeout=600)

    accused, sound = ({each["case"]: each for each in run["results"]} for run in report["runs"])
    found = [each for each in accused.values() if each["outcome"] == outcome and not each["disputed"]]
    assert any(sound[each["case"]]["outcome"] == "pass" for each in found)
    assert {each["origin"] for each in found} == {"spec"}


def test_every_model_is_valid_and_no_expectation_is_contradicted(cli):
    process = cli("suite", "corroborate", timeout=900)

    assert process.returncode == 0, process.stdout + process.stderr
    corroborated, total = (
        int(re.search(rf"([\d,]+) {word}", process.stdout)[1].replace(",", ""))
        for word in ("corroborated", "cases:")
    )
    assert corroborated > 0.8 * total

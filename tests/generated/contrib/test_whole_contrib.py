"""The whole pack is built once, and every command here finds it built."""

import re

import pytest

from opverdict.generated.reviews import load_reviews
from opverdict.suites.catalog import recipe_for
from opverdict.suites.contrib_schemas import contrib_table
from opverdict_app.runs.corroboration import invalid_models
from support.whole_suites import (
    PLAIN_ERRORS,
    amnesties,
    mostly_accepted,
    reviews_without_example,
    scaled_answers,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
# Shares of the cases. Some operators' docs permit int8 activations, and bfloat16 fades in long formulas.
MOST_ACCEPTED = {"float32": 0.03, "float16": 0.03, "bfloat16": 0.15}
TOO_COARSE = {"bfloat16": {"com.microsoft.QMoE"}}  # as docs/suites.md says


@pytest.fixture(scope="module", autouse=True)
def whole(pack_cache):
    return pack_cache.build(recipe_for("contrib"))


def test_every_model_is_valid(whole):
    assert list(invalid_models(whole)) == []


def test_each_review_has_a_real_example(whole):
    assert reviews_without_example(whole, "contrib") == []


@pytest.mark.parametrize(("dtype", "factor"), PLAIN_ERRORS.items())
def test_no_operators_tolerance_is_vacuous(whole, dtype, factor):
    tried, accepted = scaled_answers(whole, dtype, factor)

    assert len(tried) > 1
    assert mostly_accepted(tried, accepted).keys() <= TOO_COARSE.get(dtype, set())
    assert accepted.total() <= MOST_ACCEPTED[dtype] * tried.total()


def test_no_dispute_is_an_amnesty(whole):
    assert any(info.disputed for info in whole.infos)
    assert amnesties(whole) == []


def test_every_failure_on_the_cpu_has_a_review(cli):
    _, report = cli.run_json("contrib", "-e", "cpu", timeout=600)
    results, reviews = report["runs"][0]["results"], load_reviews()
    failed = [each["case"] for each in results if each["outcome"] in ("wrong", "crash", "error")]

    assert [name for name in failed if not any(each.covers("cpu", name) for each in reviews)] == []
    assert sum(each["outcome"] == "pass" for each in results) > 0.6 * len(results)


def test_its_coverage_is_of_onnxruntimes_own_operators(cli, whole):
    lines = cli("suite", "coverage", "contrib").stdout.splitlines()
    untested = {line.split(":")[0].strip() for line in lines if line.endswith(": 1")}
    tested = {info.subjects[0] for info in whole.infos if info.version and not info.disputed}

    assert re.fullmatch(rf"{len(tested)} of 15\d operator versions .*", lines[-1])
    assert untested == contrib_table().keys() - tested
    assert not any("com.microsoft.QGemm" in line for line in lines)


def test_an_operator_may_be_named_without_its_domain(cli):
    checked = cli("suite", "corroborate", "--suite", "contrib", "TransposeMatMul")
    _, report = cli.run_json("contrib", "-e", "cpu", "--op", "TransposeMatMul")
    names = [each["case"] for each in report["runs"][0]["results"]]

    assert {name.partition("/")[0] for name in names} == {"com.microsoft.TransposeMatMul"}
    assert (checked.returncode, checked.stdout.split()[:2]) == (0, [str(len(names)), "cases:"])

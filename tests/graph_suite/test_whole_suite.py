"""The whole pack is built once, and every command here finds it built."""

import contextlib
import itertools
import sys
from collections import Counter

import onnx
import pytest

from opverdict.backends.catalog import BUILT_IN
from opverdict.core.result import FAILURES
from opverdict.generated.numbers import Undefined
from opverdict.generated.reviews import load_reviews
from opverdict.graph_suite.build import COUNT
from opverdict.graph_suite.composing import compose, orders, tried
from opverdict.graph_suite.registry import load
from opverdict.runner.judge import Judge
from opverdict.runner.slot import Slot
from opverdict.suites.catalog import graphs_recipe, recipe_for
from opverdict.suites.graphs import nodes_of
from opverdict.suites.pack import Pack, write_pack
from opverdict.suites.pack_cache import PackCache

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@pytest.fixture(scope="module")
def whole(new_cli):
    return PackCache(new_cli().home).build(recipe_for("graphs"))


def test_its_size_and_its_halves(whole):
    sizes = Counter(
        len([*nodes_of(onnx.load_from_string(bytes(case.model)))])
        for case in whole.read(range(len(whole.infos)))
    )
    free = [info for info in whole.infos if info.name.startswith("graphs/free/")]

    assert 4900 <= len(whole.infos) <= 5000
    assert 0.48 < len(free) / len(whole.infos) < 0.52
    assert (min(sizes), max(sizes)) == (2, 30)
    assert all(sum(operator in info.operators for info in free) > 20 for operator in ("If", "Loop", "Scan"))


def test_it_has_overridden_initializers_and_branches_that_repeat_names(whole):
    overridden = repeating = 0
    for case in whole.read(range(len(whole.infos))):
        graph = onnx.load_from_string(bytes(case.model)).graph
        overridden += any(each.name in case.data_sets[0].inputs for each in graph.initializer)
        for node in (each for each in graph.node if each.op_type == "If"):
            one, other = ({name for inner in each.g.node for name in inner.output} for each in node.attribute)
            repeating += bool(one & other)

    assert overridden > 10
    assert repeating > 100


def test_a_seed_gives_one_pack_and_another_seed_other_graphs(tmp_path, monkeypatch, whole):
    packs = []
    for seed in (0, 7):
        monkeypatch.setenv("PYTHONHASHSEED", str(seed + 1))
        packs.append(PackCache(tmp_path).build(graphs_recipe(seed, 300)))

    assert packs[0].infos == whole.infos[: len(packs[0].infos)]
    assert not {info.digest for info in packs[1].infos} & {info.digest for info in whole.infos}


def test_no_step_or_pattern_raises_what_composing_would_hide():
    load()
    made = 0
    for order in itertools.islice(orders(11), 1000):
        with contextlib.suppress(Undefined):
            made += bool(tried(order, 0))

    assert made > 700


def test_nearly_all_pass_on_the_cpu_and_few_fail_without_an_optimiser_to_blame(cli, whole):
    """An invalid graph or too tight a bound would fail with optimisation off too."""
    _, report = cli.run_json("graphs", "-e", "cpu", timeout=900)
    results, reviews = report["runs"][0]["results"], load_reviews()
    unexplained = [
        each["case"]
        for each in results
        if each["outcome"] in FAILURES
        and "passes with optimisation off" not in each["message"]
        and not any(review.covers("cpu", each["case"]) for review in reviews)
    ]

    assert sum(each["outcome"] == "pass" for each in results) > 0.9 * len(results)
    assert len(unexplained) <= 10, unexplained


def test_the_examples_of_the_findings_fail(tmp_path):
    """A change to the generators renames graphs. `opverdict run graphs -k KIND` finds new examples."""
    load()
    examples = sorted(
        {each.example for each in load_reviews() if each.suite == "graphs" and "cpu" in each.backends}
    )
    seeds = {int(name.rpartition("/")[2].partition("-")[0]) for name in examples}
    known = {each.name: each for seed in seeds for each in itertools.islice(orders(seed), COUNT)}
    write_pack(tmp_path, (compose(known[name]) for name in examples), {})
    with contextlib.closing(Slot(BUILT_IN["cpu"], sys.executable)) as slot:
        results = Judge(slot, Pack(tmp_path)).run(range(len(examples)), lambda: None)
    sound = [examples[at] for at, result in results.items() if result.outcome not in FAILURES]

    assert len(sound) <= 2, sound  # a crash may depend on what memory holds


@pytest.mark.parametrize(
    ("backend", "kind", "outcome", "optimiser"),
    [
        ("cpu", "Relu-Clip", "error", "FuseReluClip"),
        ("cpu", "Transpose-Resize", "error", "it declines what its own optimiser made"),
        ("cpu@1.26.0", "empty-Reshape", "wrong", "ReshapeFusion"),
        ("cpu@1.26.0", "DQ-Conv-Q", "wrong", "QDQSelectorActionTransformer"),
        ("cpu@1.26.0", "Pad-pool", "wrong", "Pad_Fusion"),
    ],
)
def test_it_finds_known_bugs_and_names_their_optimiser(cli, whole, backend, kind, outcome, optimiser):
    _, report = cli.run_json("graphs", "-e", backend, "-k", f"^graphs/{kind}/", timeout=600)

    assert any(
        each["outcome"] == outcome and optimiser in each["message"] for each in report["runs"][0]["results"]
    )

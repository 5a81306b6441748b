"""The suite `ml`, and its oracles where scikit-learn has nothing to say."""

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array

from opverdict.generated.drafts import node
from opverdict.generated.evaluation import evaluate
from opverdict.generated.families import load_families
from opverdict.generated.families.ml.forests import Forest
from opverdict.generated.families.ml.trees import MODES
from opverdict.generated.numbers import NearTie, Undefined, leaning
from opverdict.generated.reviews import load_reviews
from opverdict.generated.sites import Data
from opverdict.generated.versions import ML, operator_versions
from opverdict.suites.catalog import recipe_for
from support.spoilt_answers import excused_faults

load_families()


def answer(operator, x, version=3, outputs=("y",), **attributes):
    made = node(f"{ML}.{operator}", ["x"], outputs, **attributes)
    return evaluate([made], {"x": x}, 21, imports={ML: version}).values["y"]


def test_the_reported_tree_gets_its_logistic_function(shared):
    folder = shared / "data/reported-graphs/tree_logistic"
    x, y = (
        to_array(onnx.load_tensor(folder / f"test_data_set_0/{side}_0.pb")) for side in ("input", "output")
    )

    found = evaluate(onnx.load(folder / "model.onnx").graph.node, {"x": x}, 21, imports={ML: 5})

    np.testing.assert_allclose(found.values["y"], y, rtol=1e-6)
    assert not found.disputed


@pytest.mark.parametrize("seed", range(5))
def test_a_forest_answers_alike_in_any_spelling(seed):
    def forest(numbering):
        plan = {"modes": MODES, "has_categories": True, "tracks_missing": True, "depth": 3}
        return Forest(Data("float32", seed, ""), numbering=numbering, **plan)

    x = forest("depth_first").inputs(50, missing=0.2)
    first = answer("TreeEnsembleRegressor", x, **forest("depth_first").regressor())

    assert len(np.unique(first)) > 3
    np.testing.assert_allclose(
        answer("TreeEnsembleRegressor", x, **forest("breadth_first").regressor()), first
    )
    for numbering in ("breadth_first", "shuffled"):
        np.testing.assert_allclose(
            answer("TreeEnsemble", x, 5, **forest(numbering).ensemble()), first, atol=1e-6
        )


def test_a_tree_with_a_cycle_has_no_answer():
    forest = Forest(Data("float32", 0, ""), trees=1, depth=1)
    loop = {f"nodes_{side}{name}": [0] for side in ("true", "false") for name in ("leafs", "nodeids")}

    with pytest.raises(Undefined, match="cycle"):
        answer("TreeEnsemble", forest.inputs(2), 5, **forest.ensemble() | loop)


def test_either_label_is_near_at_a_tie():
    def label():
        model = {"coefficients": [1.0, 0.0, 1.0], "intercepts": [0.0] * 3, "classlabels_ints": [7, 8, 9]}
        return answer("LinearClassifier", np.ones((1, 1), np.float32), outputs=("y", "z"), **model).item()

    with pytest.raises(NearTie):
        label()
    with leaning(0):
        exact = label()
    with leaning(1):
        assert (exact, label()) == (7, 9)


@pytest.fixture(scope="module")
def pack(pack_cache):
    return pack_cache.build(recipe_for("ml"))


@pytest.mark.slow
def test_every_version_has_cases_and_every_review_an_example(pack):
    due = {(name, each.since_version) for name, schemas in operator_versions(ML).items() for each in schemas}
    examples = {each.example for each in load_reviews() if each.suite == "ml"}

    assert {(info.operators[0], info.version) for info in pack.infos} == due
    assert examples <= {info.name for info in pack.infos}


@pytest.mark.slow
def test_no_dispute_is_an_amnesty(pack):
    positions = [at for at, info in enumerate(pack.infos) if info.disputed]
    cases = zip(positions, pack.read(positions), strict=True)

    assert [(pack.infos[at].name, fault) for at, case in cases for fault in excused_faults(case)] == []


@pytest.mark.slow
def test_each_failure_of_onnxruntime_has_been_reviewed(cli, pack):
    _, report = cli.run_json("ml", "-e", "cpu", "--dtype", "float32", timeout=600)
    results, reviews = report["runs"][0]["results"], load_reviews()
    failed = {each["case"]: each for each in results if each["outcome"] in ("wrong", "error", "crash")}

    assert [name for name in failed if not any(each.covers("cpu", name) for each in reviews)] == []
    assert sum(each["outcome"] == "pass" for each in results) > len(results) / 2
    assert not failed[f"{ML}.TreeEnsemble/5/float32/each,SUM,transform=LOGISTIC,targets=1"]["disputed"]

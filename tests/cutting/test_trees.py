"""Made-up rows tell a tree from one with a small fault, with the model's own thresholds and without."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from opverdict.core.values import from_numpy, to_numpy
from opverdict.cutting.inputs import inputs_for
from opverdict.cutting.manifest import CutRequest
from opverdict.generated.drafts import node
from opverdict.generated.families import load_families
from opverdict.generated.families.ml.forests import Forest
from opverdict.generated.families.ml.trees import MODES
from opverdict.generated.sites import Data
from opverdict.runner.grading import Grader
from opverdict.signatures.cases import case_of
from opverdict.signatures.inventory import inventory_of
from opverdict.signatures.signature import Signature

load_families()
FLOAT, DOUBLE, INT = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64
TRACKS = "nodes_missing_value_tracks_true"
DIRECT = [node("Identity", ["x"], ["a"])]


def tree_model(before=DIRECT, dtype=FLOAT, rows="N", depth=1, mode=MODES[0], tracks=True, shift=30):
    forest = Forest(Data("float32", 0, ""), [mode], trees=1, depth=depth, growth="full", features=3)
    own = forest.regressor()
    root = own["nodes_values"][0]
    own["nodes_values"] = [float(round(10 * (each - root)) + shift) for each in own["nodes_values"]]
    own[TRACKS] = [int(tracks)] * len(own["nodes_values"])
    nodes = [*before, node("ai.onnx.ml.TreeEnsembleRegressor", ["a"], ["y"], **own)]
    x, y = (
        helper.make_tensor_value_info(*each) for each in [("x", dtype, [rows, 3]), ("y", FLOAT, [rows, 1])]
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(helper.make_graph(nodes, "g", [x], [y]), opset_imports=opsets, ir_version=9)


def answers(model, feeds, fault=None):
    model = onnx.ModelProto.FromString(model if isinstance(model, bytes) else model.SerializeToString())
    own = {each.name: each for each in model.graph.node[-1].attribute}
    if fault == "strict":
        own["nodes_modes"].strings[:] = [x.replace(b"LEQ", b"LT") for x in own["nodes_modes"].strings]
    elif fault == "untracked":
        own[TRACKS].ints[:] = [0] * len(own[TRACKS].ints)
    elif fault == "raised":
        own["nodes_values"].floats[:] = np.nextafter(np.float32(own["nodes_values"].floats), np.inf).tolist()
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]


def feeds_of(model):
    return {name: to_numpy(each) for name, each in inputs_for(model, CutRequest("")).items()}


@pytest.mark.parametrize("fault", ["strict", "untracked", "raised"])
@pytest.mark.parametrize(
    "model",
    [
        tree_model(),
        tree_model(depth=6),
        tree_model([node("Cast", ["x"], ["a"], to=FLOAT)], DOUBLE),
    ],
    ids=["stump", "deep", "cast"],
)
def test_rows_lie_on_the_thresholds_and_beside_them_and_some_are_missing(model, fault):
    feeds = feeds_of(model)

    assert not np.array_equal(answers(model, feeds), answers(model, feeds, fault))


def test_integers_lie_on_the_thresholds_too():
    model = tree_model([node("Cast", ["x"], ["a"], to=FLOAT)], INT)

    assert not np.array_equal(answers(model, feeds_of(model)), answers(model, feeds_of(model), "strict"))


@pytest.mark.parametrize(
    "model",
    [
        tree_model(tracks=False),
        tree_model([*DIRECT, node("Exp", ["a"], ["b"])]),
        tree_model([node("Cast", ["x"], ["b"], to=INT), node("Cast", ["b"], ["a"], to=FLOAT)]),
        tree_model([node("ai.onnx.ml.Scaler", ["x"], ["a"], offset=[5e4], scale=[1e-3])], shift=1),
        tree_model([node("Sqrt", ["x"], ["a"])]),
    ],
    ids=["untracked", "second reader", "to integers", "scaled", "computed"],
)
def test_rows_reach_several_leaves_and_none_is_missing_where_that_could_upset_a_node(model):
    feeds = feeds_of(model)

    assert len(np.unique(answers(model, feeds))) == 2
    assert (feeds["x"] > 0).all() if model.graph.node[0].op_type == "Sqrt" else np.isfinite(feeds["x"]).all()


def outcomes(folder, model, fault=None):
    onnx.save(model, folder / "m.onnx")
    usages = inventory_of(folder / "m.onnx", {})["usages"]
    [entry] = next(each["signatures"] for each in usages if "Tree" in each["operator"])
    info, case = case_of(entry["case"], Signature.from_json(entry["recipe"]))
    grader, feeds = Grader(case, bool(info.disputed)), (each.inputs for each in case.data_sets)
    found = (answers(case.model, {name: to_numpy(x) for name, x in each.items()}, fault) for each in feeds)
    return entry["case"], {grader.grade(at, from_numpy([y])).outcome.value for at, y in enumerate(found)}


@pytest.mark.parametrize("rows", ["N", 1])
@pytest.mark.parametrize("fault", [None, "strict", "untracked", "raised"])
def test_a_signature_shows_the_same_faults_on_thresholds_of_its_own(tmp_path, fault, rows):
    name, found = outcomes(tmp_path, tree_model(rows=rows), fault)

    assert "wrong" in found if fault else found == {"pass"}
    assert name == outcomes(tmp_path, tree_model(rows=rows, shift=777))[0]


def test_a_signature_sends_nan_only_where_the_model_does(tmp_path):
    """At BRANCH_NEQ onnxruntime is right only if NaN is to take the true branch."""
    assert outcomes(tmp_path, tree_model(mode="BRANCH_NEQ"))[1] == {"pass"}

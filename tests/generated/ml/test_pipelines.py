"""The commands for users' models, on what scikit-learn has fitted."""

import json

import numpy as np
import onnx
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier

from support.pipelines import amounts, converted, mixed_pipeline, table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def pipeline(cli):
    onnx.save(mixed_pipeline(RandomForestClassifier(20, random_state=0))[0], cli.cwd / "m.onnx")


@pytest.fixture
def thresholds(cli):
    """Of a boosted model with one target, whose LOGISTIC onnxruntime leaves out."""
    x = table(60)
    model = converted(GradientBoostingRegressor(n_estimators=5, random_state=0).fit(x, amounts(x)), x)
    attributes = {each.name: each for each in model.graph.node[0].attribute}
    attributes["post_transform"].s = b"LOGISTIC"
    onnx.save(model, cli.cwd / "m.onnx")
    return np.array([each for each in attributes["nodes_values"].floats if each], np.float32)


def test_a_pipeline_is_right_by_the_oracles_alone(cli, pipeline):
    process = cli("model", "m.onnx", "--run", "-e", "cpu", "--json", "-", timeout=300)
    [found] = json.loads(process.stdout)["backends"]

    assert (process.returncode, found["verdict"]) == (0, "right"), process.stderr
    assert "12 nodes in 12 cases; expected values: 12 from the spec" in process.stderr


def test_each_node_of_a_pipeline_has_a_signature_that_passes(cli, pipeline):
    process = cli("model", "m.onnx", "-e", "cpu", timeout=300)

    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize("options", [["--run"], []])
def test_a_tree_whose_transform_is_left_out_is_wrong(cli, thresholds, options):
    process = cli("model", "m.onnx", "-e", "cpu", *options, timeout=300)

    assert process.returncode == 1
    assert "wrong" in process.stdout
    assert "TreeEnsembleRegressor" in process.stdout


def test_a_reduced_tree_is_not_the_users(cli, thresholds):
    process = cli("reduce", "m.onnx", "-e", "cpu", "-o", "out", "--json", "-", timeout=300)
    [model] = (cli.cwd / "out").rglob("model.onnx")

    assert (process.returncode, json.loads(process.stdout)["remains"]) == (0, [])
    assert b"LOGISTIC" in model.read_bytes()
    assert not any(each.tobytes() in model.read_bytes() for each in thresholds)

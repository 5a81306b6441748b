"""An upload keeps none of the data that a model has in its attributes."""

import base64
import json
import struct

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx.numpy_helper import from_array

from opverdict.core.protobuf_wire import varint
from opverdict.core.values import to_numpy
from opverdict.signatures.cases import case_of
from opverdict.signatures.inventory import inventory_of
from opverdict.signatures.signature import Signature

WORDS, WHOLE, FLOATS = ["secret", "secrets"], [987654321, 987654322], [0.123456, 7.5]
TRACES = [b"secret", b"987654321", b"0.12345", varint(WHOLE[0])]
TRACES += [struct.pack("<i", WHOLE[0]), struct.pack("<f", FLOATS[0])]
ML, TEXT, INT, FLOAT = "ai.onnx.ml", onnx.TensorProto.STRING, onnx.TensorProto.INT64, onnx.TensorProto.FLOAT
GRAMS = {"mode": "TFIDF", "min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
GRAMS |= {"ngram_counts": [0], "ngram_indexes": [1, 0], "weights": FLOATS}
TENSORS = {"keys_tensor": from_array(np.array(WORDS, object)), "values_tensor": from_array(np.array(WHOLE))}
STUMP = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [1, 0, 0]}
STUMP |= {"nodes_modes": ["BRANCH_LT", "LEAF", "LEAF"], "nodes_values": [FLOATS[0], 0.0, 0.0]}
STUMP |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0], "classlabels_strings": WORDS}
STUMP |= {"class_treeids": [0, 0], "class_nodeids": [1, 2], "class_ids": [0, 0], "class_weights": FLOATS}
MACHINE = {"n_supports": 1, "support_vectors": FLOATS, "coefficients": FLOATS[:1], "rho": FLOATS[:1]}
MACHINE |= {"kernel_type": "POLY", "kernel_params": [*FLOATS, 3.0]}


def kept_of(folder, domain, operator, dtype, attributes):
    """The node's entry, and all that an upload would keep."""
    inputs = [helper.make_tensor_value_info("x", dtype, [1, 2])] if dtype else []
    outputs = ["y", "scores"] if operator.endswith("Classifier") else ["y"]
    node = helper.make_node(operator, ["x"] * len(inputs), outputs, domain=domain, **attributes)
    graph = helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name="y")])
    opsets = [helper.make_opsetid(*each) for each in {"": 18, ML: 4, "vendor": 1}.items()]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), folder / "m.onnx")
    found = inventory_of(folder / "m.onnx", {})
    [entry] = found["usages"][0]["signatures"]
    recipes = filter(None, (entry["recipe"], found.get("graph", {}).get("recipe")))
    decoded = [base64.b64decode(each.get("frame") or each["graph"]) for each in recipes]
    return entry, b"".join([json.dumps(found).encode(), *decoded])


@pytest.mark.parametrize(
    "node",
    [
        (ML, "LabelEncoder", TEXT, {"keys_strings": WORDS, "values_int64s": WHOLE}),
        (
            ML,
            "LabelEncoder",
            INT,
            {"keys_int64s": WHOLE, "values_strings": WORDS, "default_string": "secret"},
        ),
        (ML, "LabelEncoder", TEXT, {**TENSORS, "default_tensor": from_array(np.array(WHOLE[:1]))}),
        (ML, "CategoryMapper", TEXT, {"cats_strings": WORDS, "cats_int64s": WHOLE}),
        (ML, "OneHotEncoder", INT, {"cats_int64s": WHOLE, "zeros": 0}),
        (ML, "TreeEnsembleClassifier", FLOAT, STUMP),
        (ML, "SVMRegressor", FLOAT, MACHINE),
        (ML, "Imputer", INT, {"imputed_value_int64s": WHOLE}),
        ("", "TfIdfVectorizer", TEXT, {**GRAMS, "pool_strings": WORDS}),
        ("", "TfIdfVectorizer", INT, {**GRAMS, "pool_int64s": WHOLE}),
        ("", "Constant", None, {"value_floats": FLOATS}),
        ("", "Constant", None, {"value_strings": WORDS}),
        ("", "Constant", None, {"value_ints": WHOLE * 40}),
    ],
)
def test_tables_are_made_up_and_their_case_still_runs(tmp_path, node):
    entry, kept = kept_of(tmp_path, *node)
    _, case = case_of(entry["case"], Signature.from_json(entry["recipe"]))
    feeds = {name: to_numpy(value) for name, value in case.data_sets[0].inputs.items()}

    assert [each for each in TRACES if each in kept] == []
    assert onnxruntime.InferenceSession(case.model).run(None, feeds)


@pytest.mark.parametrize(
    "node",
    [
        (ML, "TreeEnsembleRegressor", FLOAT, {"nodes_featureids": WHOLE, "n_targets": 1}),
        ("vendor", "Tokenizer", TEXT, {"model": "secret " * 20}),
        ("vendor", "Lookup", INT, {"table": WHOLE * 40}),
        ("vendor", "Lookup", INT, {"table": from_array(np.array(WHOLE, np.int32))}),
    ],
)
def test_a_node_whose_data_cannot_be_made_up_has_no_case(tmp_path, node):
    entry, kept = kept_of(tmp_path, *node)

    assert (entry["case"], "only --run" in entry["obstacle"]) == (None, True)
    assert [each for each in TRACES if each in kept] == []


@pytest.mark.parametrize(
    "node",
    [
        ("", "StringNormalizer", TEXT, {"stopwords": WORDS, "case_change_action": "LOWER"}),
        ("vendor", "Fused", FLOAT, {"action": "LOWER", "bias": from_array(np.array(FLOATS, np.float32))}),
    ],
)
def test_settings_beside_the_data_are_kept(tmp_path, node):
    entry, kept = kept_of(tmp_path, *node)

    assert "action=LOWER" in entry["description"]
    assert [each for each in TRACES if each in kept] == []

"""Weights beyond a few megabytes go from the model's file to a case's without being parsed."""

import gc

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from opverdict.core.buffers import is_mapped
from opverdict.core.values import from_numpy
from opverdict.cutting import model_files
from opverdict.cutting.build import Cut
from opverdict.cutting.scratch import Scratch
from opverdict.cutting.source import Source
from opverdict.generated.families import load_families
from support.text_models import parse

SIDE = 1500
W = np.random.default_rng(0).integers(-3, 4, (SIDE, SIDE)).astype(np.float32)
B, X = W[7].copy(), W[:2].copy()


def source_of(folder, form, body="y = Gemm(x, w, b)"):
    model = parse(f"g (float[2, {SIDE}] x) => (float[2, {SIDE}] y) {{ {body} }}", domain="com.microsoft")
    model.graph.initializer.append(numpy_helper.from_array(B, "b"))
    if form == "constant":
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(W)))
    else:
        model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    onnx.save(model, folder / "model.onnx", save_as_external_data=form == "external", location="data")
    load_families()
    source = Source(folder / "model.onnx")
    (folder / "scratch").mkdir()
    source.scratch = Scratch(folder / "scratch")
    return source


def first_case(source):
    return next(Cut(source, {"x": from_numpy(X)}).cases())


def answer_to(case):
    onnx.checker.check_model(case.model.path)
    return onnxruntime.InferenceSession(case.model.path).run(None, {"x": X})[0]


@pytest.mark.parametrize("form", ["inline", "external", "constant"])
def test_a_node_gets_its_weights_in_a_file_that_goes_with_the_case(tmp_path, form):
    source = source_of(tmp_path, form)
    info, case = first_case(source)
    assert source.model.ByteSize() < 1000
    assert (info.origin, info.dtype, bool(case.model.external_data)) == (
        "spec",
        "float32",
        form == "external",
    )
    assert case.data_sets[0].outputs["y"] == from_numpy(X @ W + B) == from_numpy(answer_to(case))
    del case
    gc.collect()
    assert not list((tmp_path / "scratch").iterdir())


def test_weights_beyond_what_protobuf_holds_become_external_data(tmp_path, monkeypatch):
    monkeypatch.setattr(model_files, "_LARGEST_MESSAGE", W.nbytes)
    _, case = first_case(source_of(tmp_path, "inline"))
    assert case.model.external_data
    assert np.array_equal(answer_to(case), X @ W + B)


def test_a_weight_that_was_left_in_place_can_be_had_whole(tmp_path):
    source = source_of(tmp_path, "inline")
    assert is_mapped(source.weight("w"))
    assert source.self_contained(source.model) == onnx.load(tmp_path / "model.onnx")


def test_a_vendors_node_with_a_large_weight_is_answered_too(tmp_path):
    info, case = first_case(
        source_of(tmp_path, "inline", 'y = com.microsoft.CDist<metric = "sqeuclidean">(x, w)')
    )
    distances = np.square(X[:, None] - W).sum(axis=2)
    assert (info.origin, case.data_sets[0].outputs["y"]) == ("onnxruntime", from_numpy(distances))

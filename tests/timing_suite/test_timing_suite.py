"""Builds a few cases of `timing`. The whole suite is too large to build in a test."""

import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

from opverdict.core.errors import OpverdictError
from opverdict.core.values import from_numpy, to_numpy
from opverdict.generated.assembly import assemble
from opverdict.generated.families import load_families
from opverdict.runner.grading import Grader
from opverdict.suites import catalog
from opverdict.suites.catalog import Catalog, timing_recipe
from opverdict.suites.export import export_pack
from opverdict.suites.pack_cache import PackCache
from opverdict.timing_suite.build import all_workloads
from opverdict_app.base.config import load_config
from opverdict_app.base.settings import Settings

WORKLOADS = {workload.name: workload for workload in all_workloads()}
CLASSIFIER = "Gemm/float16/resnet50-classifier-8x2048x1000"
ATTENTION = "Attention/float16/bert-base-12x128x128x64"
FEW = (
    "MatMul/float32/bert-base-projection-128x768x768",
    "Conv/float16/resnet50-1x1-1x64x56x56-to-256",
    "QLinearConv/uint8/resnet50-1x1-1x512x28x28-to-128",
    ATTENTION,
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    said = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalog, "timing_recipe", lambda: timing_recipe(FEW))
        return Catalog(tmp_path_factory.mktemp("home"), {}).provide("timing", said.append), said


def test_the_build_logs_its_progress(built):
    pack, said = built

    assert tuple(info.name for info in pack.infos) == FEW
    assert said == [f"Building the pack of timing{end}" for end in (", once", ": 25%", ": 50%", ": 75%")]


def test_a_case_is_the_same_in_every_build(built, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    again = PackCache(tmp_path).build(timing_recipe(FEW[::-1]))

    assert list(again.infos) == built[0].infos[::-1]


def test_the_cases_pass_on_cpu(built, cli, tmp_path):
    export_pack(built[0], tmp_path / "few")
    process, report = cli.run_json(tmp_path / "few", "-e", "cpu")

    assert process.returncode == 0
    assert [case["outcome"] for case in report["runs"][0]["results"]] == ["pass"] * len(FEW)


def test_weights_are_initializers(built):
    graph = onnx.load_from_string(bytes(built[0].case(1).model)).graph

    assert [list(tensor.dims) for tensor in graph.initializer] == [[256, 64, 1, 1], [256]]
    assert len(graph.input) == 1


def test_names_are_unique_and_most_opsets_are_old():
    assert len(WORKLOADS) == len(all_workloads()) >= 100
    assert all(re.fullmatch(r"[\w.]+/(float32|float16|uint8)/[\w.-]+\dx\d[\w-]*", name) for name in WORKLOADS)
    assert Counter(each.operator for each in WORKLOADS.values() if each.opset > 21) == {
        "Attention": 7,
        "RMSNormalization": 2,
    }


def test_an_unknown_case_is_named(tmp_path):
    with pytest.raises(OpverdictError, match="the timing suite has no case 'Abs'"):
        PackCache(tmp_path).build(timing_recipe(["Abs"]))


def test_which_suites_are_timed(tmp_path):
    file = tmp_path / "opverdict.toml"
    file.write_text('[suites.models]\npath = "."\ntimed = true\n[suites.ops]\npath = "."\n')
    suites = Catalog(tmp_path, load_config(Settings(tmp_path, "", file)).suites)

    assert [*filter(suites.is_timed, ("timing", "models", "ops", "onnx", "./timing"))] == ["timing", "models"]


def inputs_and_judge(name, part=...):
    """The judge gives the share of an answer's elements that are within the tolerance."""
    load_families()
    draft = WORKLOADS[name].draft()
    _, case = assemble(draft)
    expected, tolerance = to_numpy(case.data_sets[0].outputs["y0"])[part].astype(np.float64), case.tolerance
    inputs = [value[part] for value in draft.values.values()]
    return inputs, lambda y: np.isclose(y, expected, tolerance.rtol, tolerance.atol).mean()


def product_in_float16(a, b):
    """The least accurate kernel that is right: it rounds after every term."""
    total = np.float16(0)
    for at in range(a.shape[-1]):
        total = total + a[..., at, None] * b[..., None, at, :]
    return total


def test_a_long_float16_sum_may_be_rounded_but_not_cut_short():
    (a, b, bias), share_within = inputs_and_judge(CLASSIFIER)

    assert share_within(product_in_float16(a, b.T) + bias) == 1
    assert share_within(a[:, :-16].astype(float) @ b.T[:-16].astype(float) + bias) < 0.9
    assert share_within(0) < 0.1


def test_float16_attention_may_be_rounded_but_not_scaled_wrongly():
    (q, k, v), share_within = inputs_and_judge(ATTENTION, part=np.s_[:, :2])
    scores = product_in_float16(q, k.swapaxes(2, 3))

    def weights(scale):
        powers = np.exp((scores - scores.max(-1, keepdims=True)) * np.float16(scale))
        return powers / powers.sum(-1, keepdims=True)

    assert share_within(product_in_float16(weights(1 / 8), v)) == 1
    assert share_within(weights(1 / 7).astype(float) @ v.astype(float)) < 0.9
    assert share_within(0) < 0.25


@pytest.mark.parametrize(
    "name", [name for name in WORKLOADS if re.search("microsoft.*decode.*(4|x64)$", name)]
)
def test_a_step_of_decoding_passes_on_onnxruntime_and_not_with_an_error_of_a_tenth(name):
    load_families()
    _, case = assemble(WORKLOADS[name].draft())
    feeds = {key: to_numpy(value) for key, value in case.data_sets[0].inputs.items()}
    y, *caches = onnxruntime.InferenceSession(case.model).run(None, feeds)
    answers = (from_numpy([each, *caches]) for each in (y, y * np.float32(1.1)))

    assert [Grader(case, False).grade(0, each).outcome.value for each in answers] == ["pass", "wrong"]

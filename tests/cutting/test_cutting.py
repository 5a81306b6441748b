"""Cuts in this process, and runs the pieces on onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest

from opverdict.core.compare import compare_outputs
from opverdict.core.errors import OpverdictError
from opverdict.core.readings import may_refuse, objection
from opverdict.core.values import from_numpy, to_numpy
from opverdict.cutting.build import Cut
from opverdict.cutting.inputs import inputs_for
from opverdict.cutting.manifest import WHOLE, CutRequest
from opverdict.cutting.source import Source
from opverdict.generated.families import load_families
from support.text_models import parse

TOKENS = """g (int64[batch, length] input_ids, int64[batch, length] attention_mask) => (float[?, ?] y)
    <float[3] table = {1, 2, 3}> {
    found = Gather(table, input_ids)
    mask = Cast<to = 1>(attention_mask)
    y = Mul(found, mask)
}"""


@pytest.fixture
def cut(tmp_path):
    load_families()

    def cut(model, **request):
        path = tmp_path / "model.onnx"
        if model is not None:
            onnx.save(parse(model) if isinstance(model, str) else model, path)
        source, request = Source(path), CutRequest(str(path), **request)
        cut.last = Cut(source, inputs_for(source.model, request), request.is_thinned)
        return {info.name: (info, case) for info, case in cut.last.cases()}

    return cut


def mismatch_on_onnxruntime(case):
    [data] = case.data_sets
    feeds = {name: to_numpy(value) for name, value in data.inputs.items()}
    actual = onnxruntime.InferenceSession(case.model).run(None, feeds)
    return compare_outputs(case.output_names, from_numpy(actual), data.outputs, case.tolerance)


def graph_of(case):
    return onnx.load_from_string(case.model).graph


def test_subgraphs_functions_and_sequences_run_alone(cut):
    cases = cut("""g (float[2, 3] x) => (float[2, 3] y) <float[3] w = {1, 2, 3}> {
        yes = Constant<value = bool {1}>()
        a = Mul(x, w)
        b = If(yes) <then_branch = t () => (float[2, 3] r) { r = Add(a, w) },
                     else_branch = e () => (float[2, 3] s) { s = Neg(x) }>
        c = local.Outer(b)
        row = SequenceConstruct(c, a)
        first = Constant<value = int64 {0}>()
        y = SequenceAt(row, first)
    }
    <domain: "local", opset_import: ["": 18]> Unused (i) => (o) { o = Neg(i) }
    <domain: "local", opset_import: ["": 18]> Inner (i) => (o) { o = Add(i, i) }
    <domain: "local", opset_import: ["": 18, "local": 1]> Outer (i) => (o) { o = local.Inner(i) }""")

    assert len(cases) == 6
    for name, (info, case) in cases.items():
        assert (info.origin, info.disputed, mismatch_on_onnxruntime(case)) == ("spec", None, None), name
    branch = graph_of(cases["0002_If_b"][1])
    assert {each.name for each in branch.input} == {"a", "x"}
    assert {each.name for each in branch.initializer} == {"yes", "w"}
    functions = onnx.load_from_string(cases["0003_local_Outer_c"][1].model).functions
    assert [each.name for each in functions] == ["Inner", "Outer"]
    [data] = cases[WHOLE][1].data_sets
    np.testing.assert_allclose(data.outputs["y"].numpy(), (data.inputs["x"].numpy() + 1) * [2, 4, 6], 1e-6)
    assert cut.last._live.keys() == {"y"}


def test_an_old_softmax_is_taken_over_all_later_axes(cut):
    cases = cut(parse("g (float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax(x) }", opset=11))
    y = cases["0000_Softmax_y"][1].data_sets[0].outputs["y"].numpy()
    np.testing.assert_allclose(y.sum(axis=(1, 2)), 1, 1e-5)


def test_a_plain_sum_of_equal_terms_is_not_accused(cut, tmp_path):
    x = np.full((1, 4096), 0.1, np.float32)
    np.savez(tmp_path / "x.npz", x=x)
    cases = cut("g (float[1, 4096] x) => (float[1, 1] y) { y = ReduceSum(x) }", inputs=tmp_path / "x.npz")
    case = cases["0000_ReduceSum_y"][1]

    def mismatch(total):
        actual = [from_numpy(np.full((1, 1), total, np.float32))]
        return compare_outputs(["y"], actual, case.data_sets[0].outputs, case.tolerance)

    assert mismatch(np.cumsum(x)[-1]) is None
    assert mismatch(409.6 * 1.001)


def test_a_random_node_is_disputed_and_its_readers_are_not(cut):
    cases = cut("g (float[4] x) => (float[4] y) { noise = RandomUniformLike(x)\n y = Add(x, noise) }")
    assert [bool(info.disputed) for info, _ in cases.values()] == [True, False, True]
    assert mismatch_on_onnxruntime(cases["0001_Add_y"][1]) is None


@pytest.mark.parametrize(
    ("body", "is_bad"), [("a = RandomUniformLike(x)", False), ("a = Div(x, zero)", True)]
)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_no_dispute_excuses_a_whole_model_that_raises(cut, body, is_bad):
    x = "int32[4] x" if is_bad else "float[4] x"
    cases = cut(f"g ({x}) => (float[4] y) <int32 zero = {{0}}> {{ {body}\n y = Cast<to = 1>(a) }}")
    (_, node), (info, whole) = next(iter(cases.values())), cases[WHOLE]

    assert (may_refuse(node), bool(cut.last.manifest.bad_input)) == (is_bad, is_bad)
    assert info.disputed
    assert cut.last.manifest.is_open
    assert not may_refuse(whole)


def test_an_answer_that_differs_from_onnxruntimes_accuses_nobody_and_vouches_for_nothing(cut):
    model = "g (float[2, 2] x) => (float[2, 2] y) { y = com.microsoft.Inverse(x) }"
    cases = cut(parse(model, domain="com.microsoft"))
    for info, case in cases.values():
        assert (info.origin, may_refuse(case)) == ("onnxruntime", False)
        assert "no oracle" in info.disputed
        assert objection(case, 0, [from_numpy(np.float32([7, 8, 9, 10]))]) is None
    assert "node 0 (com.microsoft.Inverse)" in cut.last.manifest.unvouched


def test_an_output_without_an_oracle_excuses_no_other(cut):
    model = (
        "g (float[2, 2] x) => (float[2, 2] z, float[2, 2] y) { z = com.microsoft.Inverse(x)\n y = Neg(x) }"
    )
    _, case = cut(parse(model, domain="com.microsoft"))[WHOLE]
    y, other = case.data_sets[0].outputs["y"], from_numpy(np.float32([7, 8, 9, 10]))

    assert objection(case, 0, [from_numpy(np.float32([7])), y]) is None
    assert "output 'y'" in objection(case, 0, [other, other])
    assert "output 'z': got dtype" in objection(case, 0, [from_numpy(np.int8([7])), y])
    assert cut.last.manifest.settled == ["y"]


def test_an_unknown_operator_costs_only_what_depends_on_it(cut):
    cases = cut("g (float[4] x) => (float[4] y) { a = local.Odd(x)\n b = Neg(x)\n y = Add(a, b) }")
    assert list(cases) == ["0001_Neg_b", WHOLE]
    assert cases[WHOLE][1].data_sets[0].outputs == {}
    assert cut.last.manifest.unvouched == "nothing can compute node 0"
    assert cut.last.manifest.nodes[2].uncut == "it depends on node 0"


def test_like_nodes_are_thinned_only_on_request(cut):
    model = """g (float[2, 2] x) => (float[2, 2] y) {
        a = Softmax<axis = 0>(x)\n b = Softmax<axis = 1>(a)\n y = Softmax<axis = 0>(b) }"""
    assert len(cut(model)) == 4
    assert list(cut(model, is_thinned=True)) == ["0000_Softmax_a", "0001_Softmax_b", WHOLE]
    assert cut.last.manifest.nodes[2].case == "0000_Softmax_a"


def test_seeded_tokens_lie_in_their_table_and_the_mask_pads(cut):
    inputs = cut(TOKENS, dims={"length": 40})[WHOLE][1].data_sets[0].inputs
    assert set(inputs["input_ids"].numpy().flat) == {0, 1, 2}
    assert inputs["attention_mask"].numpy().tolist() == [[1] * 30 + [0] * 10]
    assert cut(TOKENS, dims={"length": 40})[WHOLE][1].data_sets[0].inputs == inputs
    assert cut(TOKENS, dims={"length": 40}, seed=1)[WHOLE][1].data_sets[0].inputs != inputs


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"input_ids": np.ones((1, 2), np.int64)}, "'attention_mask' is not given"),
        ({"ids": np.ones((1, 2), np.int64)}, "has no input 'ids'"),
        (
            {"input_ids": np.ones((1, 2), np.int32)},
            r"int32\[1, 2\], but the model takes int64\[batch, length\]",
        ),
        ({"input_ids": np.ones(2, np.int64)}, "but the model takes"),
        ({"input_ids": np.array([{}])}, "Object arrays"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(cut, tmp_path, arrays, message):
    np.savez(tmp_path / "in.npz", **arrays)
    with pytest.raises(OpverdictError, match=message):
        cut(TOKENS, inputs=tmp_path / "in.npz")


def test_inputs_come_from_a_data_set_without_outputs(cut, tmp_path):
    (tmp_path / "set").mkdir()
    for number, values in enumerate(([[2, 0]], [[1, 1]])):
        onnx.save_tensor(onnx.numpy_helper.from_array(np.int64(values)), tmp_path / f"set/input_{number}.pb")
    [data] = cut(TOKENS, inputs=tmp_path / "set")[WHOLE][1].data_sets
    assert data.outputs["y"].numpy().tolist() == [[3, 1]]


def test_a_mistyped_dimension_is_refused(cut):
    with pytest.raises(OpverdictError, match="no dimension 'len'; choose from batch, length"):
        cut(TOKENS, dims={"len": 3})


def test_external_weights_are_read_and_missing_ones_are_named(cut, tmp_path):
    model = parse("g (float[2] x) => (float[2] y) { a = Add(x, v)\n y = Add(a, w) }")
    for name, values in (("v", [1, 2]), ("w", [3, 4])):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    [weight] = graph_of(cut(None)["0001_Add_y"][1]).initializer
    assert onnx.numpy_helper.to_array(weight).tolist() == [3, 4]

    (tmp_path / "w.bin").unlink()
    with pytest.raises(OpverdictError, match=r"needs its weights.*'w.bin' is missing"):
        cut(None)
    stripped = parse(TOKENS)
    stripped.graph.initializer[0].ClearField("float_data")
    with pytest.raises(OpverdictError, match="the weight 'table' has no data"):
        cut(stripped)


def test_an_invalid_model_is_refused_since_no_runtime_is_to_blame(cut):
    with pytest.raises(OpverdictError, match="is not valid ONNX: Add 'y': it mixes float32 and float16"):
        cut("g (float[2] x, float16[2] h) => (float[2] y) { y = Add(x, h) }")


@pytest.mark.parametrize("total", ["total_length", "past_length + 1", "past_length + length"])
def test_a_decoder_gets_a_cache_that_its_mask_and_positions_fit(cut, total):
    model = parse("""g (int64[batch, length] input_ids, int64[batch, all] attention_mask,
        int64[batch, length] position_ids, float[batch, 2, past_length, 4] past_key, bool[1] use_cache_branch)
        => (float[?, ?, ?, ?] y) { y = Neg(past_key) }""")
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = total
    inputs = cut(model, dims={"length": 3})[WHOLE][1].data_sets[0].inputs

    assert inputs["past_key"].shape == (1, 2, 16, 4)
    assert inputs["attention_mask"].numpy().tolist() == [[1] * 19]
    assert inputs["position_ids"].numpy().tolist() == [[16, 17, 18]]
    assert inputs["use_cache_branch"].numpy().all()


def test_a_classifier_that_ends_in_a_map_is_cut(cut):
    model = parse(
        "g (float[1, 2] x) => (seq(map(int64, float)) y) {"
        " y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 4]>(x) }"
    )
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    info, case = cut(model)[WHOLE]
    assert (info.disputed, info.origin) == (None, "spec")
    assert case.data_sets[0].outputs["y"][0].keys() == {3, 4}

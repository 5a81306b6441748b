"""Inputs as initializers: for a whole run, and where a case marks them."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

from opverdict.core import dtypes
from opverdict.core.case import Case, DataSet, ModelFile, Tolerance
from opverdict.core.values import Tensor, from_numpy
from opverdict.suites import constants, protos
from opverdict.suites.constants import with_constants
from opverdict.suites.web_ops import read_web_ops

X, Y = from_numpy(np.float32([5, 7])), from_numpy(np.float32([1, 2]))
FLOATS = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)


def case_with(*data_sets, types=None, ir_version=9, initializers=()):
    declared = [helper.make_value_info(name, (types or {}).get(name, FLOATS)) for name in data_sets[0]]
    node = helper.make_node("Sum", list(data_sets[0]), ["y"])
    graph = helper.make_graph([node], "g", declared, [helper.make_value_info("y", FLOATS)], initializers)
    model = helper.make_model(graph, ir_version=ir_version, doc_string="kept")
    data = tuple(DataSet(inputs, {"y": X}) for inputs in data_sets)
    return Case(model.SerializeToString(), ("y",), data, Tolerance(), rounding=Tolerance(1, 1))


def form_of(case):
    """The graph's inputs, its initializers, and what each data set feeds."""
    graph = onnx.load_from_string(case.model).graph
    lists = ([each.name for each in graph.input], [each.name for each in graph.initializer])
    return ["".join(names) for names in (*lists, *(data.inputs for data in case.data_sets))]


def test_inputs_after_the_first_become_initializers_where_the_data_sets_agree():
    case = case_with(
        {"a": X, "b": X, "c": X, "d": Y}, {"a": X, "b": Y, "c": X, "d": Y._replace(shape=(1, 2))}
    )
    edited, obstacle = with_constants(case)
    assert (form_of(edited), obstacle) == (["abd", "c", "abd", "abd"], None)
    assert (edited.rounding, edited.data_sets[1].outputs) == (case.rounding, {"y": X})
    assert onnx.load_from_string(edited.model).doc_string == "kept"


def test_before_ir_version_4_an_initializer_is_listed_as_an_input_too():
    assert form_of(with_constants(case_with({"a": X, "b": Y}, ir_version=3)).case) == ["ab", "b", "a"]


def test_only_what_the_model_declares_as_such_a_tensor_becomes_a_constant():
    sequence, optional = helper.make_sequence_type_proto(FLOATS), helper.make_optional_type_proto(FLOATS)
    case = case_with(
        {"a": [X], "b": [X], "c": X, "d": None, "e": from_numpy(np.int8([1])), "f": X, "g": X},
        types={"a": sequence, "b": sequence, "c": optional, "d": optional},
        initializers=[protos.message_of(Y, FLOATS, "f")],  # which the case overrides on purpose
    )
    assert form_of(with_constants(case).case) == ["abcdef", "fg", "abcdef"]


@st.composite
def tensors(draw):
    dtype = draw(st.sampled_from(list(dtypes.BY_NAME.values())))
    shape = tuple(draw(st.lists(st.integers(0, 3), max_size=3)))
    count = int(np.prod(shape))
    if dtype.kind == "string":
        texts = draw(st.lists(st.text(max_size=3), min_size=count, max_size=count))
        return Tensor("string", shape, json.dumps(texts).encode())
    size = count * dtype.itemsize
    content = draw(st.binary(min_size=size, max_size=size))
    return Tensor(dtype.name, shape, bytes(byte % (1 << min(dtype.bits, 8)) for byte in content))


@given(tensors(), st.text(min_size=2, max_size=5))
def test_onnx_reads_back_any_tensor_from_its_initializer(tensor, name):
    declared = helper.make_tensor_type_proto(dtypes.BY_NAME[tensor.dtype].onnx_type, tensor.shape)
    edited = with_constants(case_with({"a": X, name: tensor}, types={name: declared})).case
    [initializer] = onnx.load_from_string(edited.model).graph.initializer
    assert (initializer.name, protos.value_of(initializer)) == (name, tensor)


@given(st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_model_raises_nothing(cut, damage):
    case = case_with({"a": X, "b": Y})
    damaged = Case(case.model[:cut] + damage + case.model[cut + 1 :], ("y",), case.data_sets, Tolerance())
    edited = with_constants(damaged).case
    assert (edited.model == damaged.model) == ("b" in edited.data_sets[0].inputs)


def test_a_model_on_disk_is_edited_unless_it_needs_its_folder_or_is_too_large(tmp_path, monkeypatch):
    inline = case_with({"a": X, "b": Y})
    (path := tmp_path / "model.onnx").write_bytes(inline.model)

    def edit(*model):
        return with_constants(Case(ModelFile(*model), ("y",), inline.data_sets, Tolerance()))

    assert form_of(edit(path).case) == ["a", "b", "a"]
    assert edit(path, ("weights",)).obstacle == "the model has external data"
    assert edit(path.with_suffix(".ort")).obstacle == "the model is in onnxruntime's own format"
    monkeypatch.setattr(constants, "LARGEST_MB", 0)
    assert (edit(path).case.model, edit(path).obstacle) == (ModelFile(path), "the model would pass 0 MB")


def test_editing_does_not_import_onnx():
    script = "import sys, opverdict.runner.slot; sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


# Like a compiler that must know a Reshape's shape.
STATIC = """
from onnx.reference import ReferenceEvaluator

class Prepared:
    def __init__(self, model):
        self.model = model

    def run(self, inputs):
        names = [each.name for each in self.model.graph.input]
        return ReferenceEvaluator(self.model).run(None, dict(zip(names, inputs, strict=True)))

def prepare(model, device):
    if model.graph.node[0].op_type == "Reshape" and not model.graph.initializer:
        raise NotImplementedError("the shape must be a constant")
    return Prepared(model)
"""
BACKEND = 'adapter = "onnx-backend"\nmodule = "static"\nenv = {PYTHONPATH = "."}\n'
RESHAPE = ("onnx", "-n", "reshape_reordered_all_dims")


@pytest.mark.slow
def test_the_option_and_the_setting_reach_the_runtime_and_are_recorded(cli):
    (cli.cwd / "static.py").write_text(STATIC)
    cli.configure(f"[backends.fed]\n{BACKEND}[backends.held]\n{BACKEND}constants = true\n")

    def seen(*options):
        runs = cli.run_json(*RESHAPE, "-e", "fed", "-e", "held", *options)[1]["runs"]
        return [(r["results"][0]["outcome"], r["environment"].get("constants"), r["options"]) for r in runs]

    assert seen() == [("unsupported", None, {}), ("pass", "true", {})]
    assert seen("--constants") == [("pass", "true", {"constants": True}), ("pass", "true", {})]
    assert seen("--no-constants") == [("unsupported", None, {}), ("unsupported", None, {"constants": False})]


def test_a_reproducer_has_the_model_that_ran(cli):
    cli.configure("[backends.cpu]\nconstants = true\n")
    assert cli("run", *RESHAPE).returncode == 0
    cli.configure("")
    made = cli("reproduce", "1", "test_reshape_reordered_all_dims", "-o", "case.zip")
    assert made.returncode == 0, made.stderr
    zipfile.ZipFile(cli.cwd / "case.zip").extractall(cli.cwd / "out")
    [folder] = (cli.cwd / "out").iterdir()
    assert [each.name for each in onnx.load(folder / "case/model.onnx").graph.initializer] == ["shape"]
    assert [each.name for each in folder.glob("case/test_data_set_0/input*")] == ["input_0.pb"]
    assert subprocess.run([sys.executable, "reproduce.py"], cwd=folder, check=False).returncode == 0


def test_a_result_says_when_its_inputs_were_fed_all_the_same(cli, roots):
    model = roots.model()
    model.graph.initializer.append(roots.external("weights").graph.initializer[0])
    model.graph.initializer[0].name = "unused"
    roots.case(cli.cwd / "root/one", model, files={"weights": "12345678"})
    [result] = cli.run_json("root", "--constants")[1]["runs"][0]["results"]
    assert result["outcome"] == "pass"
    assert result["message"] == "no input was made a constant: the model has external data"


MARKED = """\
import numpy as np
from opverdict.cases import node_case
x = np.float32([5, 7])
node_case("clip", "Clip", [x, None, np.float32(6)], [np.float32([5, 6])], constants=[2])
node_case("old", "Sub", [3 * x, x], [2 * x], constants=[0], opset=7)
node_case("all", "Sub", [3 * x, x], [2 * x], constants=[0, 1])
node_case("absent", "Clip", [x, None], [x], constants=[1])
node_case("beyond", "Neg", [x], [-x], constants=[1])
node_case("bare", "Sub", [x, x], [0 * x], constants=1)
node_case("flags", "Sub", [x, x], [0 * x], constants=[False, True])
"""


def test_node_case_marks_inputs_as_constants(cli):
    (cli.cwd / "mine.py").write_text(MARKED)
    report = cli.run_json("mine.py")[1]
    assert [each["outcome"] for each in report["runs"][0]["results"]] == ["pass"] * 3
    causes = ["input 1 is not a tensor", "there is no input 1", "a list of positions", "a list of positions"]
    assert all(cause in problem for cause, problem in zip(causes, report["problems"], strict=True))

    (cli.cwd / "mine.py").write_text("\n".join(MARKED.splitlines()[:6]))
    assert cli("suite", "export", "mine.py", "out").returncode == 0
    held = {
        folder.name: [each.name for each in onnx.load(folder / "model.onnx").graph.initializer]
        for folder in (cli.cwd / "out").iterdir()
    }
    assert held == {"clip": ["input_2"], "old": ["input_0"], "all": ["input_0", "input_1"]}


def written(data, type="float32", **more):
    return {"type": type, "dims": [len(data)], "data": data, **more}


def filling(value=None, outputs=None, **mark):
    """A ConstantOfShape."""
    case = {
        "name": "c",
        "inputs": [written([2], "int64", **mark)],
        "outputs": outputs or [written([3, 3], "int32")],
    }
    attribute = {"name": "value", "type": "tensor", "data": value or written([3], "int32")}
    return {"name": "g", "operator": "ConstantOfShape", "attributes": [attribute], "cases": [case]}


def read(folder, *groups):
    (folder / "f.jsonc").write_text(json.dumps(groups))
    problems = []
    return [case for _, case in read_web_ops(folder / "f.jsonc", problems)], problems


def test_an_operator_file_has_constant_inputs_and_tensor_attributes(cli):
    cases, problems = read(cli.cwd, filling(constant=True), filling(constant=False))
    assert ([form_of(case) for case in cases], problems) == (
        [["", "input_0", ""], ["input_0", "", "input_0"]],
        [],
    )
    assert [each["outcome"] for each in cli.run_json("f.jsonc")[1]["runs"][0]["results"]] == ["pass"] * 2


@pytest.mark.parametrize(
    ("group", "fault"),
    [
        (filling(constant="yes"), "inputs[0].constant: expected true, false"),
        (filling(const=True), "is it 'constant'?"),
        (filling(isConstant=True), "is it 'constant'?"),
        (filling(outputs=[written([3, 3], constant=True)]), "outputs[0].constant: only an input"),
        (filling([3]), "attributes[0].data: expected a tensor with type, dims and data"),
        (filling(written([3], dims=[2])), "attributes[0].data: dims [2] promise 2 values"),
    ],
)
def test_a_faulty_mark_or_tensor_attribute_is_named(tmp_path, group, fault):
    cases, [problem] = read(tmp_path, group)
    assert not cases
    assert fault in problem

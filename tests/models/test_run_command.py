import json

import onnx
import pytest

from support.faults import faulty_section
from support.text_models import parse

MODEL = """net (float[batch, 3] x) => (float[batch, 3] y) {
    a = Abs(x)\n b = Sqrt(a)\n c = Exp(b)\n d = Sin(c)\n y = Cos(d)
}"""
FAULTS = {"0001_Sqrt_b": "not_implemented", "0002_Exp_c": "add_fifty", "0004_Cos_y": "add_fifty"}


@pytest.fixture(scope="module")
def ran(new_cli):
    with new_cli() as cli:
        onnx.save(parse(MODEL), cli.cwd / "net.onnx")
        cli.configure(faulty_section(FAULTS, cli.folder))
        options = "--run -e faulty --dim batch=2 --save kept --only-failing --json -"
        process = cli("model", "net.onnx", *options.split())
        assert process.returncode == 1, process.stderr
        yield cli, process.stderr, json.loads(process.stdout)


def test_it_names_the_first_failing_and_the_first_declined_node(ran):
    _, words, document = ran
    faulty = document["backends"][0]
    assert document["inputs"] == {"x": "float32[2, 3]"}
    assert [node["outcome"] for node in faulty["nodes"]] == ["pass", "unsupported", "wrong", "pass", "wrong"]
    assert (faulty["first_failing"], faulty["first_declined"], faulty["first_fallback"]) == (2, 1, None)
    assert "First failing: node 2, Exp 'c'" in words
    assert "After it: 1 Cos" in words
    assert "First declined: node 1, Sqrt 'b'" in words
    assert "right although a node fails alone" in faulty["disagreement"]


def test_the_saved_cases_give_the_same_verdicts(ran):
    cli, _, document = ran
    faulty = document["backends"][0]
    before = {each["case"]: each for each in faulty["nodes"]}
    process, report = cli.run_json("kept", "-e", "faulty", "-j", 1)
    after = {each["case"]: each for each in report["runs"][0]["results"]}
    assert process.returncode == 1
    assert after.keys() == {"0002_Exp_c", "0004_Cos_y"}
    for name, result in after.items():  # a case's digest covers its tolerance
        assert (result["outcome"], result["digest"]) == (before[name]["outcome"], before[name]["digest"])


def test_the_options_of_a_run_are_refused_without_one(ran):
    process = ran[0]("model", "net.onnx", "--thin")
    assert process.returncode == 2
    assert "need --run" in process.stderr

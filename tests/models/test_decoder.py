"""The commands on a 4-bit decoder."""

import json

import onnx
import pytest

from support.decoder import decoder
from support.planted import planting

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("operator", "options"), [("GroupQueryAttention", ["--run"]), ("MatMulNBits", ["--dim", "length=1"])]
)
def test_it_is_right_on_cpu_and_a_planted_fault_is_found(cli, operator, options):
    onnx.save(decoder(), cli.cwd / "decoder.onnx")
    planting(cli)({operator: "negate"})
    process = cli("model", "decoder.onnx", "-e", "cpu", "-e", "planted", *options, "--json", "-")
    cpu, planted = json.loads(process.stdout)["backends"]
    wrong = {x["operator"] for x in planted["nodes"] if x.get("outcome", x.get("verdict")) == "wrong"}

    assert process.returncode == 1
    assert cpu["verdict"] in ("right", "pass")
    assert wrong == {f"com.microsoft.{operator}"}


def test_it_is_reduced_to_the_faulty_node(cli):
    onnx.save(decoder(), cli.cwd / "decoder.onnx")
    planting(cli)({"SimplifiedLayerNormalization": "negate"})
    process = cli("reduce", "decoder.onnx", "-e", "planted", "-o", "out", "--json", "-")
    report = json.loads(process.stdout)

    assert (report["operators"], report["remains"]) == (["SimplifiedLayerNormalization"], [])

"""`opverdict model --run` on real runtimes, and its runs on the dashboard."""

import json
import os
import subprocess
import sys
import zipfile

import httpx2
import onnx
import pytest

from support.pad_classifier import pad_classifier
from support.text_models import parse

pytestmark = pytest.mark.slow


def run(cli, model, *options, name="model.onnx"):
    onnx.save(parse(model) if isinstance(model, str) else model, cli.cwd / name)
    process = cli("model", name, "--run", "--json", "-", *options, timeout=600)
    return process, json.loads(process.stdout)["backends"]


def test_a_fusion_that_changes_labels_is_a_fault_of_the_release_that_has_it(cli):
    process, (old, new) = run(cli, pad_classifier(), "-e", "cpu@1.26.0", "-e", "cpu")

    assert (process.returncode, old["verdict"], new["verdict"]) == (1, "faulty", "right")
    assert (old["counts"], old["whole"]["outcome"]) == ({"pass": 30}, "wrong")
    assert "Pad_Fusion" in process.stderr


def test_tract_is_told_sizes_that_it_cannot_work_out(cli):
    model = parse(
        "g (float[?, ?] x) => (float[rows, columns] y) <float[rows, columns] a> { a = Neg(x)\n y = Exp(a) }"
    )
    process, [tract] = run(cli, model, "-e", "tract", "--dim", "x:1=5", "--save", "saved")
    assert (process.returncode, tract["whole"]["outcome"]) == (0, "pass")

    saved = cli("run", "saved", "-e", "tract", "-n", "whole_model", "--json", "-")
    [again] = json.loads(saved.stdout)["runs"]
    assert [each["outcome"] for each in again["results"]] == ["pass"]

    assert cli("reproduce", str(tract["run"]), "whole_model", "-o", "script.zip").returncode == 0
    zipfile.ZipFile(cli.cwd / "script.zip").extractall(cli.cwd / "script")
    [folder] = (cli.cwd / "script").iterdir()
    pins = (folder / "requirements.txt").read_text().split()
    assert "onnx" in pins
    # Other tests leave other environments with tract in this folder.
    [release] = (pin.replace("==", "-") for pin in pins if pin.startswith("tract=="))
    installed = min(cli.home.glob(f"environments/*/lib/*/site-packages/{release}.dist-info"))
    environment = {**os.environ, "PYTHONPATH": str(installed.parent)}
    script = [sys.executable, folder / "reproduce.py"]
    assert subprocess.run(script, env=environment, capture_output=True).stdout == b"The outputs are right.\n"


def test_a_graph_that_is_only_loaded_is_given_its_sizes_too(cli):
    body = "a = Neg(x)\n y = Exp(a)\n b = Abs(n)\n z = Div(n, b)"
    model = parse(f"g (float[?, ?] x, int32[2] n) => (float[?, ?] y, int32[2] z) {{ {body} }}")
    onnx.save(model, cli.cwd / "model.onnx")
    process = cli("model", "model.onnx", "-e", "tract", "--json", "-", timeout=600)
    graph = json.loads(process.stdout)["backends"][0]["nodes"][-1]

    assert "only loaded" in process.stderr
    assert (graph["operator"], graph["verdict"]) == ("whole graph", "pass")
    [case] = graph["signatures"]
    reduced = cli("reduce", str(case["run"]), case["case"], "-o", "out", timeout=600)
    assert (reduced.returncode, "nothing to reduce" in reduced.stderr) == (2, True)


def test_a_model_that_is_declined_does_not_run_correctly(cli):
    process, [cpu] = run(cli, "g (double[2] x) => (double[2] y) { y = Acosh(x) }")
    assert (process.returncode, cpu["verdict_reason"]) == (1, "the whole model is declined")


def test_onnxruntime_does_not_vouch_for_itself(cli):
    model = parse(
        "g (float[2, 2] x) => (float[2, 2] y) { y = com.microsoft.Inverse(x) }", domain="com.microsoft"
    )
    process, [cpu] = run(cli, model)
    assert (process.returncode, cpu["verdict"], cpu["whole"]["outcome"]) == (1, "unvouched", "pass")


def test_two_models_of_one_name_have_their_own_suites_and_no_tabs(cli):
    for operator in ("Neg", "Abs"):
        run(cli, f"g (float[2] x) => (float[2] y) {{ y = {operator}(x) }}")
    with httpx2.Client(base_url=cli.listen()) as client:
        suites = {each["suite"] for each in client.get("/api/v1/runs").json()["runs"]}
        assert len(suites) == 2
        assert "model.onnx" not in client.get("/").text
        assert all(client.get("/", params={"suite": suite}).status_code == 200 for suite in suites)

"""`opverdict reduce`, on real faults of onnxruntime and on planted ones."""

import json
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.pad_classifier import pad_classifier
from support.text_models import parse

CHAIN = (
    "secret (float[batch, 6] x) => (float[batch, 6] y) { a = Abs (x) b = Tanh (a) c = Exp (b) y = Neg (c) }"
)


def reduce(cli, *arguments):
    process = cli("reduce", *arguments, "-o", "out", "--json", "-")
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout), process.stderr


def everything_in(folder):
    with zipfile.ZipFile(folder / "reproducer.zip") as archive:
        packed = [name.encode() + archive.read(name) for name in archive.namelist()]
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".zip"]
    return b"".join([*packed, *(path.read_bytes() for path in files)])


@pytest.mark.slow
def test_the_pad_classifier_comes_down_to_the_fusion_that_the_old_release_gets_wrong(cli):
    model = pad_classifier()
    onnx.save(model, cli.cwd / "private_classifier.onnx")
    report, printed = reduce(cli, "private_classifier.onnx", "-e", "cpu@1.26.0")
    assert (report["before"]["nodes"], report["after"]["nodes"]) == (30, 2)
    assert (report["operators"], report["remains"], report["cut_short"]) == (["MaxPool", "Pad"], [], None)
    assert "Pad_Fusion" in printed
    assert "None of your values remain" in printed
    out = cli.cwd / "out"
    assert sum(path.stat().st_size for path in (out / "reduced").rglob("*") if path.is_file()) < 5000
    for word in ("private", "pad_out", "image", str(cli.cwd), str(cli.home)):
        assert word.encode() not in everything_in(out)
    assert cli("run", "out", "-e", "cpu@1.26.0").returncode == 1
    assert cli("run", "out", "-e", "cpu@1.32.0").returncode == 0


@pytest.mark.slow
def test_an_error_of_a_fusion_keeps_its_constant_and_its_script_fails_too(cli):
    model = parse("""g (float[2, 8] x) => (double[2, 8] y) <double low = {0.37}, double high = {6.1}> {
        a = Sin (x)  b = Cast <to = 11> (a)  c = Relu (b)  d = Clip (c, low, high)  e = Sqrt (d)  y = Add (e, b)
    }""")  # noqa: E501
    onnx.save(model, cli.cwd / "model.onnx")
    report, _ = reduce(cli, "model.onnx", "-e", "cpu@1.26.0")
    assert (report["outcome"], report["operators"], report["remains"]) == ("error", ["Clip", "Relu"], [])
    assert len(onnx.load(cli.cwd / "out/reduced/model.onnx").graph.initializer) == 1
    zipfile.ZipFile(cli.cwd / "out/reproducer.zip").extractall(cli.cwd)
    [python] = (path for path in cli.home.glob("environments/*/bin/python") if _has(path, "1.26.0"))
    script = subprocess.run([python, cli.cwd / "reproducer/reproduce.py"], capture_output=True, text=True)
    assert "Unexpected data type for Clip" in script.stderr


def _has(python, version):
    return any(python.parents[1].glob(f"lib/*/site-packages/onnxruntime-{version}.dist-info"))


@pytest.mark.slow
def test_a_crash_of_a_stored_case(cli):
    model = parse("""g (int32[4] x) => (int32[4] y) <int32[4] d = {5, 3, 7, -1}, int32 one = {1}> {
        a = Sub (x, one)  b = Mod (a, d)  y = Abs (b)
    }""")
    data = cli.cwd / "suite/remainders/test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(model, data.parent / "model.onnx")
    for name, numbers in {"input": [11, 12, 13, 1 - 2**31], "output": [0, 2, 5, 0]}.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(np.int32(numbers)), data / f"{name}_0.pb")
    assert cli("run", "suite", "-e", "cpu@1.23.2").returncode == 1
    report, _ = reduce(cli, "1", "remainders")
    assert (report["backend"], report["outcome"], report["operators"]) == ("cpu@1.23.2", "crash", ["Mod"])
    assert "SIGFPE" in report["message"]
    assert report["remains"] == []
    assert b"remainders" not in everything_in(cli.cwd / "out")
    assert cli("run", "out", "-e", "cpu").returncode == 0  # so it has not become a division by zero


@pytest.mark.slow
def test_a_stored_case_is_reduced_with_its_runs_options(cli):
    model = parse("g (double[2] x, double low) => (double[2] y) { a = Relu (x)  y = Clip (a, low) }")
    data = cli.cwd / "suite/clipped/test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(model, data.parent / "model.onnx")
    for name, numbers in {"input_0": [1, 2], "input_1": 0.5, "output_0": [1, 2]}.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(np.float64(numbers)), data / f"{name}.pb")
    assert cli("run", "suite", "-e", "cpu@1.26.0", "--constants", "-o", "1").returncode == 1
    report, printed = reduce(cli, "1", "clipped")
    assert report["outcome"] == "error"
    assert "Add the options that the first run had: optimization\n" in printed
    assert b"ORT_ENABLE_BASIC" in everything_in(cli.cwd / "out")


@pytest.mark.slow
def test_a_traceback_in_the_report_names_no_folder_of_this_host(cli, plant):
    plant({"Tanh>Exp": "error"})
    onnx.save(parse(CHAIN), cli.cwd / "model.onnx")
    report, printed = reduce(cli, "model.onnx", "-e", "planted", "--dim", "batch=50")
    assert report["before"]["bytes"] > 50 * 6 * 4
    assert report["operators"] == ["Exp", "Tanh"]
    written = everything_in(cli.cwd / "out")
    assert b"planted_adapter.py" in written
    assert b"ADAPTER = " not in written
    for word in ("secret", "batch", str(Path(__file__).parents[2]), sys.prefix):
        assert word.encode() not in written
    assert "opverdict run out -e planted" in printed


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["Ctrl-C", "deadline"])
def test_the_best_so_far_is_written_when_the_search_is_cut_short(cli, plant, ending):
    plant({"Neg": "negate", ">Exp": "hang", ">Tanh": "hang", ">Neg": "hang"})
    onnx.save(parse(CHAIN), cli.cwd / "model.onnx")
    np.savez(cli.cwd / "inputs.npz", x=np.ones((2, 6), np.float32))
    if ending == "deadline":  # the command's own clock, made to jump once there is a best
        (cli.cwd / "sitecustomize.py").write_text(JUMPING_CLOCK)
    arguments = [
        "model.onnx",
        "-e",
        "planted",
        "--inputs",
        "inputs.npz",
        "-o",
        "out",
        "--json",
        "report.json",
    ]
    process = cli.start("reduce", *arguments, env={"PYTHONPATH": str(cli.cwd)}, stderr=subprocess.PIPE)
    assert "Reducing 4 nodes" in process.stderr.readline()
    if ending == "Ctrl-C":
        process.send_signal(signal.SIGINT)
    assert process.wait(120) == (0 if ending == "deadline" else 130)
    report = json.loads((cli.cwd / "report.json").read_text())
    assert report["cut_short"] == ("the time ran out" if ending == "deadline" else "it was interrupted")
    assert report["remains"] == ["the input x_0 float32[2, 6]"]
    assert report["outcome"] == "wrong"
    assert (cli.cwd / "out/reduced/model.onnx").exists()


JUMPING_CLOCK = """
import glob, os, sys, time
if "reduce" in sys.argv or "reduce" in sys.orig_argv:
    real, seen = time.monotonic, []
    def monotonic():
        seen.extend(glob.glob(os.environ["OPVERDICT_HOME"] + "/.opverdict-*/t/progress.json"))
        return real() + 3600 * (len(seen) > 1)
    time.monotonic = monotonic
"""


@pytest.mark.slow
def test_a_model_that_does_not_fail_is_not_reduced(cli):
    onnx.save(parse(CHAIN), cli.cwd / "model.onnx")
    process = cli("reduce", "model.onnx", "-o", "out")
    assert process.returncode == 2
    assert "nothing to reduce: on cpu the model does not fail (pass)" in process.stderr
    assert not (cli.cwd / "out").exists()


@pytest.mark.slow
def test_a_failure_that_lies_in_the_names_is_not_called_a_pass(cli):
    model = parse(CHAIN)
    model.graph.node[0].name = model.graph.node[1].name = "twice"
    onnx.save(model, cli.cwd / "model.onnx")
    process = cli("reduce", "model.onnx", "-o", "out")
    assert process.returncode == 2
    assert "fails as it is, but not with new names" in process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.onnx", "-o", "out"], "missing.onnx"),
        (["junk.onnx", "-o", "out"], "cannot be read as an ONNX"),
        (["junk.onnx", "-o", "."], "is not an empty folder"),
        (["junk.onnx", "-o", "junk.onnx/out"], "cannot write"),
        (["junk.onnx", "-o", "out", "--minutes", "nan"], "must be above 0"),
        (["junk.onnx", "-o", "out", "--dim", "n"], "batch_size=2"),
        (["junk.onnx", "-o", "out", "--dim", "n=1", "--inputs", "x.npz"], "leave out --dim"),
        (["junk.onnx", "case", "-o", "out"], "is not a run's id"),
        (["7", "-o", "out"], "give the name of a case"),
        (["7", "case", "-o", "out"], "There is no run 7"),
        (["7", "case", "-o", "out", "--dim", "n=1"], "a case has its own inputs"),
    ],
)
def test_bad_input_is_refused(cli, arguments, message):
    (cli.cwd / "junk.onnx").write_text("not a model")
    process = cli("reduce", *arguments)
    assert (process.returncode, "Traceback" in process.stderr) == (2, False)
    assert message in process.stderr

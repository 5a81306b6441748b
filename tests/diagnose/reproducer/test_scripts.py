"""Reproducers of real results, run as their readers would run them."""

import json
import re
import subprocess
import sys

import httpx2
import numpy as np
import onnx
import pytest
import uv

from support.reproducing import unpack

pytestmark = pytest.mark.slow

CPU, REFERENCE, OLD_CPU = 1, 2, 3
ODD = "a\"b' ``` <i>$(touch x) ../é"


def download(url, run, name, folder):
    response = httpx2.get(f"{url}/api/v1/reproducer", params={"run": run, "name": name}, timeout=60)
    assert response.status_code == 200, response.text
    assert re.fullmatch(r'attachment; filename="[\w-]+\.zip"', response.headers["content-disposition"])
    return unpack(response.content, folder)


def run_script(root, python=sys.executable):
    return subprocess.run([python, "-I", root / "reproduce.py"], capture_output=True, text=True, timeout=60)


def test_a_failure_of_onnxruntime_repeats_in_an_environment_made_from_its_pins(real_url, tmp_path):
    wrong = httpx2.get(f"{real_url}/api/v1/runs/{OLD_CPU}/results?outcome=wrong", timeout=60).json()[
        "results"
    ]
    failure = next(each for each in wrong if not each["disputed"] and "values differ" in each["message"])
    root = download(real_url, OLD_CPU, failure["case"], tmp_path / "unpacked")
    python = tmp_path / "env/bin/python"
    for step in (
        ["venv", "--python", sys.executable, tmp_path / "env"],
        ["pip", "install", "--python", python, "-r", root / "requirements.txt"],
    ):
        subprocess.run([uv.find_uv_bin(), "--quiet", *step], check=True, cwd=tmp_path, timeout=600)

    ended = run_script(root, python)

    installed = {path.name for path in tmp_path.glob("env/lib/*/site-packages/*")}
    assert "onnxruntime-1.23.2.dist-info" in installed
    assert not installed & {"onnx", "opverdict", "ml_dtypes"}
    assert ended.returncode == 1
    assert ended.stderr.startswith(failure["message"].partition(";")[0])
    stored = onnx.numpy_helper.to_array(onnx.load_tensor(root / "actual/output_0.pb"))
    np.testing.assert_array_equal(np.load(root / "actual/output_0.npy"), stored, strict=True)


@pytest.mark.parametrize(
    ("run", "name", "right", "spoilt"),
    [
        (CPU, "test_cast_INT4_to_INT8", "0, -8, ", "0, -7, "),
        (REFERENCE, "test_cast_FLOAT_to_BFLOAT16", r"16117, ", "16200, "),
        (CPU, "test_string_concat", "'abc.com'", "'abc.org'"),
        (CPU, "test_sequence_insert_at_back", r"10, 11, 12\], 'int64'\)\]", "10, 11, 13], 'int64')]"),
    ],
)
def test_the_script_tells_right_from_wrong_in_each_kind_of_value(
    real_url, tmp_path, run, name, right, spoilt
):
    root = download(real_url, run, name, tmp_path)
    script = root / "reproduce.py"
    assert run_script(root).returncode == 0

    script.write_text(re.sub(right, spoilt, script.read_text(), count=1))

    assert " 1 of " in run_script(root).stderr


def test_the_command_keeps_options_and_odd_names_and_says_what_it_lacks(cli, tmp_path):
    size = 5000  # too many to be stored whole
    tensors = [[{"data": [value] * size, "dims": [size], "type": "float32"}] for value in (-1, 2)]
    case = {"name": ODD, "inputs": tensors[0], "outputs": tensors[1]}
    (cli.cwd / "odd.jsonc").write_text(json.dumps([{"name": "g", "operator": "Abs", "cases": [case]}]))
    _, report = cli.run_json("odd.jsonc", "-e", "cpu", "-o", "1", "-t", "0.25")
    [result] = report["runs"][0]["results"]

    made = cli("reproduce", "1", result["case"])
    pasted = cli("reproduce", "1", result["case"], "--markdown").stdout

    [archive] = cli.cwd.glob("*.zip")
    assert re.fullmatch(r"[\w-]+\.zip", archive.name, re.ASCII)
    assert "were not stored whole" in made.stdout
    root = unpack(archive.read_bytes(), tmp_path / "unpacked")
    script = (root / "reproduce.py").read_text()
    assert "ORT_ENABLE_BASIC" in script
    assert "RTOL, ATOL = 0.25, 1e-05" in script
    assert run_script(root).stderr.startswith("output 'output_0': 5,000 of 5,000 values differ")
    assert np.load(root / "actual/output_0.npy").tolist() == [1] * size
    assert f"Case ```` odd/g/{ODD} ````" in pasted
    assert f"attached `{archive.name}`" in pasted


def test_the_markdown_of_a_small_case_needs_no_attachment(real_url, tmp_path):
    address = f"{real_url}/api/v1/reproducer.md?run={CPU}&name=test_neg_example"
    blocks = dict(re.findall(r"(?s)```(sh|python)\n(.*?)```", httpx2.get(address, timeout=60).text))
    (tmp_path / "reproduce.py").write_text(blocks["python"])

    subprocess.run(["sh", "-ec", blocks["sh"].partition("python3")[0]], cwd=tmp_path, check=True)

    assert run_script(tmp_path).stdout == "The outputs are right.\n"


def test_what_does_not_exist_is_named(real_url):
    for query, words in {"run=99&name=x": "no run 99", "run=1&name=abs%00": "no case named"}.items():
        response = httpx2.get(f"{real_url}/api/v1/reproducer?{query}", timeout=60)
        assert (response.status_code, words in response.json()["detail"]) == (404, True)

"""The lower bounds in pyproject.toml are true: the product works with the oldest releases that they allow."""

import json
import os
import subprocess
import sys

import httpx2
import pytest
from uv import find_uv_bin

from checks.things import CASES

pytestmark = pytest.mark.slow

CONFIGURATION = """
[suites.tiny]
path = "tiny.py"

[backends.old]
adapter = "onnxruntime"
packages = ["onnxruntime==1.24.4"]
excluded_packages = ["sympy"]
lists = [{ path = "web.jsonc", sections = ["wasm"] }]
"""
IMPORT_ALL = """
import importlib, pkgutil, opverdict_app
for module in pkgutil.walk_packages(opverdict_app.__path__, "opverdict_app."):
    if ".migrations" not in module.name:
        importlib.import_module(module.name)
"""


@pytest.fixture(scope="module")
def lowest(pytestconfig, tmp_path_factory, new_cli):
    folder = tmp_path_factory.mktemp("lowest") / "a venv"
    python = folder / "bin/python"
    variables = {name: value for name, value in os.environ.items() if name != "UV_CONSTRAINT"}
    for command in (
        ["venv", "--python", sys.executable, folder],
        ["pip", "install", "--python", python, "--resolution", "lowest-direct", "-e", pytestconfig.rootpath],
    ):
        subprocess.run([find_uv_bin(), "--quiet", *command], env=variables, check=True)
    with new_cli(program=folder / "bin/opverdict") as cli:
        cli.unshare()
        cli.env = {"PYTHONPATH": None, "PYTHONDONTWRITEBYTECODE": None}
        (cli.cwd / "tiny.py").write_text(CASES)
        (cli.cwd / "web.jsonc").write_text('{"wasm": {"node": ["test_{abs,neg}"]}}')
        cli.configure(CONFIGURATION)
        subprocess.run([python, "-c", IMPORT_ALL], check=True)
        yield cli


def test_runs_an_environment_and_a_service(lowest):
    cli = lowest
    process, report = cli.run_json(
        "tiny", "-e", "cpu", "-e", "reference", "-e", "old", "--junit", "junit.xml"
    )
    assert process.returncode == 0, process.stdout + process.stderr
    outcomes = {run["backend"]: [each["outcome"] for each in run["results"]] for run in report["runs"]}
    assert outcomes == {"cpu": ["pass", "pass"], "reference": ["pass", "pass"], "old": ["pass", "skipped"]}
    assert report["runs"][2]["environment"]["onnxruntime"] == "1.24.4"
    assert not list(cli.home.glob("environments/*/lib/*/site-packages/sympy"))
    assert "test_relu" in (cli.cwd / "junit.xml").read_text()

    token = cli("token", "create", "ci", "--scope", "trigger").stdout.split()[-1]
    job = {"OPVERDICT_URL": (url := cli.listen()), "OPVERDICT_TOKEN": token}
    subject = ("--project", "p", "--commit", "c1", "--branch", "main")
    process = cli("trigger", "tiny", *subject, "--wait", "--json", "-", env=job)
    assert process.returncode == 0, process.stderr + cli.logs()
    assert json.loads(process.stdout)["conclusion"] == "success"
    expected = {
        "/?suite=tiny": "Relu",
        "/runs/1": "tiny",
        "/checks/1": "c1",
        "/regressions": "Regressions",
        "/api/v1/runs/1/results": "test_abs",
        "/api/v1/openapi.json": "/api/v1/checks",
        "/metrics": "opverdict_",
    }
    with httpx2.Client(base_url=url, trust_env=False, timeout=60, follow_redirects=True) as web:
        web.post("/sign-in", data={"token": token})
        for path, words in expected.items():
            assert words in web.get(path).raise_for_status().text, path
    assert "Traceback" not in cli.logs()

"""A user's adapter for a compiler: its deadlines, its helpers' deaths, its kept files and its reproducers."""

import contextlib
import io
import json
import re
import signal
import sqlite3
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import httpx2
import numpy as np
import pytest

from opverdict.backends.definition import Backend
from opverdict.backends.identity import digest_of_definition
from opverdict.core.kept_files import LARGEST

pytestmark = pytest.mark.slow

CASES = """
import ml_dtypes
import numpy as np
import onnx
from opverdict.cases import model_case

for name in "right wrong killed helper_died destructor aborts slow_run hung_load narrow".split():
    kind, dtype = ("bfloat16", ml_dtypes.bfloat16) if name == "narrow" else ("float", np.float32)
    graph = f"{name} ({kind}[2] x) => ({kind}[2] y) {{ y = Abs(x) }}"
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + graph)
    model_case(name, model, {"x": np.array([-1, 2], dtype)}, {"y": np.array([1, 2], dtype)})
"""
ADAPTER = """
import os, pathlib, subprocess, sys, time
from opverdict.executor.adapter import Adapter, Crashed, Session, Unsupported
from kernels.simple import absolute

DIES = "import os, sys; print('LLVM ERROR: not supported', file=sys.stderr); os.abort()"


class Compiled(Session):
    def __init__(self, model, is_buggy):
        self.model, self.is_buggy = model, is_buggy
        self.name = next((name for name in NAMES if name.encode() in model.source), "")
        if not self.name:
            raise Unsupported("a canary")
        model.keep("../gen erated.html", "<script>alert(1)</script> weights 0.1234")
        model.keep("absent.log", pathlib.Path("/no/such/file"))
        model.keep("source.py", pathlib.Path(__file__))
        if self.name == "killed":
            subprocess.run([sys.executable, "-c", DIES], capture_output=True, check=True)
        if self.name == "aborts":
            model.keep("model.so", b"\\0\\1\\2")
            model.keep("huge.so", bytes(300_000))
            for number in range(9):
                model.keep(f"{number}.log", "first\\n" + "a line\\n" * 50_000 + "last")
            os.abort()
        time.sleep({"slow_run": 1.1, "hung_load": 600}.get(self.name, 0))

    def run(self, inputs):
        if self.name == "helper_died":
            raise Crashed.of("the board", -11, b"its last line")
        time.sleep(600 * (self.name == "slow_run"))
        is_wrong = self.is_buggy and self.name in ("wrong", "narrow")
        return [inputs["x"] if is_wrong else absolute(inputs["x"])]

    def __del__(self):
        if self.name == "destructor":
            raise Crashed("the driver died")


class Compiler(Adapter):
    def describe(self):
        return {"compiler": "1"}

    def load(self, model):
        return Compiled(model, self.options["mode"] == "buggy")


NAMES = "right wrong killed helper_died destructor aborts slow_run hung_load narrow".split()
ADAPTER = Compiler
"""
CONFIG = """
[backends.own]
adapter = "compiler.py"
options = { mode = "buggy", level = 2, licence = "hush-1", api_key = "hush-2" }
env = { VENDOR = "hush-3" }

[backends.named]
adapter = "compiler:Compiler"
options = { mode = "buggy" }
env = { PYTHONPATH = "." }
"""
PAGE = "_gen_erated.html"


def named(*names):
    return [part for name in names for part in ("-n", name)]


@pytest.fixture(scope="module")
def own(new_cli):
    with new_cli() as cli:
        (cli.cwd / "kernels").mkdir()
        (cli.cwd / "kernels/simple.py").write_text("from .base import absolute\n")
        (cli.cwd / "kernels/base.py").write_text("from numpy import abs as absolute\n")
        (cli.cwd / "unrelated.py").write_text("'hush-4'\n")
        (cli.cwd / "compiler.py").write_text(ADAPTER)
        (cli.cwd / "cases.py").write_text(CASES)
        cli.configure(CONFIG)
        chosen = named("right", "wrong", "killed", "helper_died", "destructor", "aborts", "narrow")
        _, report = cli.run_json("cases.py", "-e", "own", "-j", "1", *chosen)
        cli.results = by_name(report)
        cli.url = cli.listen()
        cli.token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
        cli.get = partial(httpx2.get, headers={"Authorization": f"Bearer {cli.token}"})
        yield cli


def by_name(report):
    return {each["case"]: each for each in report["runs"][0]["results"]}


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """It has NumPy and ml_dtypes, and no opverdict."""
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    for each in Path(np.__file__).parents[1].iterdir():
        if each.name.startswith(("numpy", "ml_dtypes")):
            (packages / each.name).symlink_to(each)
    assert subprocess.run([folder / "bin/python", "-Ic", "import opverdict"], capture_output=True).returncode
    return folder / "bin/python"


def reproduced(archive, python, folder):
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    [root] = folder.iterdir()
    files = {str(each.relative_to(root)): each.read_bytes() for each in root.rglob("*") if each.is_file()}
    return files, subprocess.run(
        [python, "-I", root / "reproduce.py"], capture_output=True, text=True, timeout=60
    )


def written(cli, *arguments):
    assert cli("reproduce", *arguments, "-o", "out.zip").returncode == 0
    return (cli.cwd / "out.zip").read_bytes()


def test_the_death_of_a_helper_is_a_crash(own):
    found = {name: (each["outcome"], each["message"]) for name, each in own.results.items()}
    assert found["right"] == ("pass", "")
    assert found["destructor"] == ("crash", "while running: the driver died")
    assert found["killed"][0] == found["helper_died"][0] == "crash"
    assert re.match(r"while loading: python\S* was killed by SIGABRT .*: LLVM ERROR", found["killed"][1])
    assert re.fullmatch(
        r"while running: the board was killed by SIGSEGV .*\nits last line", found["helper_died"][1]
    )


def test_only_failures_name_files_and_reports_hold_none_of_them(own):
    names = {
        name: [x["name"] for x in (each["details"] or {}).get("files", ())]
        for name, each in own.results.items()
    }
    assert names["right"] == []
    assert names["wrong"] == names["killed"] == [PAGE, "source.py"]
    assert names["aborts"] == [PAGE, "source.py", "model.so", "huge.so", "0.log", "1.log", "2.log", "3.log"]
    assert (
        "weights 0.1234" not in json.dumps(own.results) + own("reproduce", "1", "wrong", "--markdown").stdout
    )


def test_kept_files_are_shown_as_text_and_sent_as_downloads(own):
    def get(path, **more):
        return own.get(own.url + path, params={"run": 1, "name": "aborts", **more}, timeout=60)

    page = get("/case").text
    assert "&lt;script&gt;alert(1)" in page
    assert "there was no room" in page
    sent = get("/api/v1/case/file", file=PAGE)
    assert sent.content.startswith(b"<script>")
    assert sent.headers["content-type"] == "application/octet-stream"
    assert sent.headers["content-disposition"].startswith("attachment")
    assert get("/api/v1/case/file", file="model.so").content == b"\0\1\2"
    log = get("/api/v1/case/file", file="0.log").content
    assert (log[:5], log[-4:], len(log) <= LARGEST) == (b"first", b"last", True)
    assert [get("/api/v1/case/file", file=each).status_code for each in ("huge.so", "../x")] == [404, 404]


def test_a_static_copy_has_no_kept_file(own, tmp_path):
    assert own("report", "--run", "1", str(tmp_path / "site")).returncode == 0
    pages = [each.read_text() for each in tmp_path.glob("site/case-*.html")]
    assert pages
    assert not any("weights 0.1234" in page for page in pages)


def test_loading_and_running_have_a_deadline_each(own):
    def run(name, timeout, compile_timeout):
        deadlines = ["--timeout", timeout, "--compile-timeout", compile_timeout]
        return by_name(own.run_json("cases.py", "-e", "own", *deadlines, *named(name))[1])[name]

    # It loads for longer than `timeout`, and then hangs. So nothing here has to be quick.
    assert run("slow_run", "1", "60")["message"] == "while running: no answer within 1 s (timeout)"
    hung = run("hung_load", "60", "3")
    assert hung["message"] == "while loading: no answer within 3 s (compile_timeout)"
    assert hung["details"]["files"]
    assert digest_of_definition(Backend("a", "b", compile_timeout=5)) != digest_of_definition(
        Backend("a", "b")
    )


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("right", 0, ""),
        ("wrong", 1, "got -1.0, expected 1.0"),
        ("narrow", 1, "got -1.0, expected 1.0"),
        ("helper_died", 1, "the board was killed by SIGSEGV"),
        ("destructor", 1, "the driver died"),
        ("aborts", -signal.SIGABRT, "Aborted"),
    ],
)
def test_a_reproducer_ends_as_the_case_did_without_opverdict(own, bare_python, tmp_path, name, status, words):
    archive = own.get(f"{own.url}/api/v1/reproducer", params={"run": 1, "name": name}, timeout=60)
    files, ended = reproduced(archive.content, bare_python, tmp_path)
    assert ended.returncode == status, ended.stderr
    assert words in ended.stderr
    assert "licence api_key" in ended.stderr
    assert not any(b"hush-" in content for content in files.values())
    assert (f"kept/{PAGE}" in files) == bool(status)


def test_a_visitor_of_a_public_service_gets_no_source(own, tmp_path):
    (tmp_path / "public.toml").write_text(
        "[service]\npublic = true\n" + CONFIG.replace("compiler.py", str(own.cwd / "compiler.py"))
    )
    url = own.listen(env={"OPVERDICT_CONFIG": str(tmp_path / "public.toml")})
    _, report = own.run_json("onnx", "-e", "own", "-j", "1", "-n", "test_abs")  # a visitor gets no own case

    def has_source(**headers):
        asked = {
            "params": {"run": report["runs"][0]["id"], "name": "test_abs"},
            "headers": headers,
        }
        archive = httpx2.get(f"{url}/api/v1/reproducer", **asked, timeout=60).content
        return any("/adapter/" in name for name in zipfile.ZipFile(io.BytesIO(archive)).namelist())

    assert not has_source()
    assert has_source(Authorization=f"Bearer {own.token}")


def test_text_options_are_given_on_request_but_for_plain_secrets(own, bare_python, tmp_path):
    files, _ = reproduced(written(own, "1", "wrong", "--text-options"), bare_python, tmp_path)
    assert set(re.findall(rb"hush-\d", b"".join(files.values()))) == {b"hush-1"}


def test_a_submitted_run_of_a_class_keeps_its_files_and_has_a_reproducer(own, bare_python, tmp_path):
    service = {"OPVERDICT_URL": own.url, "OPVERDICT_TOKEN": own.token}
    commit = ["--submit", "--project", "p", "--commit", "a" * 40, "--branch", "main"]
    ended = own("run", "cases.py", "-e", "named", "-j", "1", *named("wrong"), *commit, env=service)
    assert ended.returncode == 1, ended.stderr
    run = own.get(f"{own.url}/api/v1/runs").json()["runs"][0]
    assert run["check_id"]
    files, ended = reproduced(written(own, str(run["id"]), "wrong"), bare_python, tmp_path)
    assert f"kept/{PAGE}" in files
    assert "got -1.0, expected 1.0" in ended.stderr

    with (
        contextlib.closing(sqlite3.connect(own.home / "opverdict.sqlite3", timeout=60)) as database,
        database,
    ):
        database.execute("UPDATE runs SET options = ? WHERE id = ?", ['{"python": "/sent"}', run["id"]])
    refused = own("reduce", run["id"], "wrong", "-o", "reduced")
    assert (refused.returncode, "was submitted with python" in refused.stderr) == (2, True)

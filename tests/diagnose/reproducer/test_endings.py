"""A script succeeds only on right outputs, and its deadline is for the case alone."""

import os
import subprocess
import sys
from types import SimpleNamespace

import onnx
import pytest

from opverdict.backends.definition import Backend
from opverdict.core.case import Tolerance
from opverdict.reproducers.files import CaseFiles
from opverdict.reproducers.own_adapter import own_adapter
from opverdict.reproducers.script import script_for
from opverdict_app.diagnose.reproducer.texts import needs

pytestmark = pytest.mark.slow

ONE = "np.float32([1])"
MODEL = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Abs(x) }'
ADAPTER = """
import os, sys
from opverdict.executor.adapter import Adapter, Session

class Echo(Session):
    def run(self, inputs):
        {running}
        return [inputs["x"]]

class ADAPTER(Adapter):
    def describe(self):
        return dict()

    def load(self, model):
        {loading}
        return Echo()
"""


def ending(folder, backend, expected=True):
    files = CaseFiles(
        has_strings=False, has_containers=False, has_narrow_outputs=False,
        is_expanded=False, stays_a_file=False,
        model="case/model.onnx", model_base64="", graph="", outputs=["y"], tolerance=Tolerance(),
        data_sets=[[{"x": ONE}, {"y": ONE} if expected else {}]],
        rounding=[], narrow={}, array_count=0, answered=None, threads=None, sizes={}, subjects=[],
    )  # fmt: skip
    (folder / "case").mkdir()
    onnx.save(onnx.parser.parse_model(MODEL), folder / files.model)
    (folder / "reproduce.py").write_text(script_for(backend, {}, files, own_adapter(backend)))
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    return subprocess.run(
        [sys.executable, folder / "reproduce.py"], env=environment, capture_output=True, text=True
    )


def own(folder, loading="pass", running="pass"):
    (folder / "adapter").mkdir()
    (folder / "adapter/own.py").write_text(ADAPTER.format(loading=loading, running=running))
    return Backend("own", str(folder / "adapter/own.py"))


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [
        ({"loading": "sys.exit()"}, 1, "called sys.exit(0)"),
        ({"running": "sys.exit(0)"}, 1, "called sys.exit(0)"),
        ({"running": "os._exit(0)"}, 1, "called os._exit(0)"),
        ({"running": "assert os.waitpid(os.fork() or os._exit(0), 0)[1] == 0"}, 0, ""),
        ({"loading": "assert 'onnx' in sys.modules; model.proto()"}, 0, ""),
    ],
)
def test_only_right_outputs_are_a_success(tmp_path, code, status, words):
    ended = ending(tmp_path, own(tmp_path, **code))

    assert (ended.returncode, words in ended.stderr) == (status, True), ended.stderr


def test_nothing_to_compare_is_no_success(tmp_path):
    ended = ending(tmp_path, own(tmp_path), expected=False)

    assert (ended.returncode, ended.stdout, "nothing was compared" in ended.stderr) == (2, "", True)


def test_a_local_module_is_asked_for_and_cannot_end_the_script_well(tmp_path):
    (tmp_path / "mine.py").write_text("def prepare(model, device):\n    raise SystemExit(0)\n")
    backend = Backend("b", "onnx-backend", {"module": "mine"}, packages=("scipy",), env={"PYTHONPATH": "."})

    assert "called sys.exit(0)" in ending(tmp_path, backend).stderr
    need, _ = needs(SimpleNamespace(backend=backend), "a script", None)
    assert need.startswith("The module `mine` must be importable")


@pytest.mark.parametrize("line", ["kill -TERM $$", "exit 143"])
def test_a_commands_signal_is_in_the_status(tmp_path, line):
    options = {"command": ["sh", "-c", line], "compile_command": [], "cwd": str(tmp_path)}

    assert ending(tmp_path, Backend("b", "command", options)).returncode == 143

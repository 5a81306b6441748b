"""Downloads and runs a reproducer for each cause of failure in a run, and compares the two failures."""

import io
import os
import re
import signal
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from opverdict.backends.catalog import find_backend
from opverdict.backends.environments import Environments
from opverdict.core.causes import cause_of
from opverdict.core.result import FAILURES
from opverdict.process.child import Ended
from opverdict.reproducers import writer
from opverdict.suites.pack_cache import PackCache
from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from opverdict_app.diagnose.reproducer import assembly
from opverdict_app.runs.results import results_of
from opverdict_app.runs.store import get_run
from support.apps import visitor

_WARM_START = Path(__file__).with_name("warm_start.py")
# By adapter, what its script would spend most of its time importing.
_IMPORTS = {
    "onnxruntime": ["onnxruntime"],
    "reference": ["onnx.reference.ops"],
    "opencv": ["cv2"],
    "tract": ["tract"],
    "openvino-native": ["openvino"],
    "tvm": ["onnx", "tvm.relax.frontend.onnx"],
    "iree": ["onnx", "iree.runtime", "iree.compiler.extras.onnx_importer"],
    "mxnet": ["onnx", "mxnet"],
    "gluon": ["onnx", "mxnet"],
}
_OUR_WORDS = re.compile(r"^(while \w+|after answering): (CompileError: )?|; a second attempt gave \w+$")
_DAMAGED_HEAP = re.compile(r"(free|alloc|chunk)\w*\(\): |double free|corrupted ")
_DIFFERENCE = re.compile(r"(?m)^(data set \d+: )?(output '.*?': |got \d+ output|the runtime overwrote)")


def assert_every_cause_repeats(cli, run_id, *suite):
    """`suite` is what `opverdict run` needs to run a case again. Returns what each script printed."""
    faults, unsteady, printed = [], [], {}
    with _downloads(cli.home, run_id) as (run, examples, download), _scripts(cli, run.backend) as run_script:
        assert examples, "the run has no failure"
        for name, result in examples.items():
            ended = run_script(download(name, Path(tempfile.mkdtemp(dir=cli.folder))) / "reproduce.py")
            printed[name] = ended.stderr
            if (ended.returncode == 0) != ("The outputs are right" in ended.stdout):
                faults.append(f"{name}: its words and its status disagree")
            elif how := departure(result, ended, "precision" in run.environment):
                is_steady = not result.flaky and _is_steady(cli, (*suite, "-e", run.backend), name, result)
                told = f"{name}: {how}\n{result.outcome}: {result.message}\n{ended.stderr[-1000:]}"
                (faults if is_steady else unsteady).append(told)
    counts = f"{len(examples)} causes, {len(unsteady)} unsteady, {len(faults)} not repeated"
    print(f"{run.suite} on {run.backend}: {counts}", *unsteady, sep="\n\n")
    assert not faults, "\n\n".join(faults)
    return printed


def departure(result, ended, has_precision):
    """None if the script failed as the case did: by the same signal, words or wrong values."""
    message, printed, status = _gist(result.message), ended.stderr, ended.returncode
    if result.outcome == "crash":
        if status < 0 and _DAMAGED_HEAP.search(message + printed):  # which signal then comes is chance
            return None
        named, exited = re.search(r"killed by (SIG\w+)", message), re.search(r"status (\d+)", message)
        wanted = -signal.Signals[named[1]] if named else (exited and int(exited[1])) or 1
        is_a_helpers = named and status == 128 - wanted and f"killed by signal {-wanted}" in printed
        return None if status == wanted or is_a_helpers else f"its status is {status}"
    if status != 1:
        return f"its status is {status}"
    if result.outcome == "timeout":
        return None if "Timeout" in printed else "it ends in time"
    if result.outcome == "error":  # an adapter only drops and reorders words, and a long message is cut
        lacking = _words(re.sub(r"\S* … \S*", " ", message)) - _words(printed)
        return f"it does not say {sorted(lacking)}" if lacking else None
    if not _DIFFERENCE.search(printed):
        return "it finds no wrong answer"
    if "no reading of the spec" in message:  # the case compares with the nearest reading
        return None
    if has_precision:  # the case counts the values that are only rounded too
        message = re.sub(r"[\d,]+ of [\d,]+ values differ.*", "", message)
    parts = re.split(r"(?<=: )(?=item \d|key )", message.partition(" (off by ")[0])
    return None if all(part in printed for part in parts) else "it finds another wrong answer"


def unpack(archive, folder):
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    [root] = folder.iterdir()
    return root


def _gist(message):
    return _OUR_WORDS.sub("", message.partition("\n")[0])


def _words(text):
    return set(re.findall(r"[A-Za-z]+|(?<![_\d])\d+", text))  # a number in a name counts the process's nodes


def _is_steady(cli, arguments, name, result):
    """A runtime that reads memory which it does not own answers otherwise alone, or when that is filled."""
    for filling in ("0", "165"):
        _, report = cli.run_json(*arguments, "-j", 1, "-n", name, env={"MALLOC_PERTURB_": filling})
        again = next(each for each in report["runs"][0]["results"] if each["case"] == name)
        if again["flaky"] or _gist(again["message"]) != _gist(result.message):
            return False
    return True


@contextmanager
def _downloads(home, run_id):
    """Through the API. To save time, the case is written in this process, from a pack that is opened once."""
    with closing(open_database(sqlite_url(home))) as database:
        with database.read() as connection:
            run, results = get_run(connection, run_id), results_of(connection, run_id)
        pack, examples = PackCache(home).get(run.pack_digest), {}
        for at, result in sorted(results.items(), key=lambda each: (each[1].flaky, each[0])):
            if result.outcome in FAILURES:
                case = pack.infos[at]
                cause = cause_of(result.outcome, case.implicated, result.message, case.is_graph)
                examples.setdefault(cause, (case.name, result))

        def download(name, folder):
            with (
                patch.object(PackCache, "get", return_value=pack),
                patch.object(writer, "Pack", return_value=pack),
                patch.object(assembly, "run_module", lambda *call: writer.main(*call[2]) or Ended(0, "")),
            ):
                response = client.get("/api/v1/reproducer", params={"run": run_id, "name": name})
            return unpack(response.raise_for_status().content, folder)

        with visitor(home, sqlite_url(home), database) as client:
            yield run, dict(examples.values()), download


@contextmanager
def _scripts(cli, backend_name):
    """Runs scripts under the backend's Python. Their children are forks of one that has the runtime."""
    backend = find_backend(backend_name, {})
    python = Environments(cli.home).provide(backend)
    packages = Path(python).parents[1] / "node_modules"
    variables = {**os.environ, **backend.env, **cli.env, "OMP_NUM_THREADS": 1, "NODE_PATH": packages}
    options = {"env": {name: str(value) for name, value in variables.items()}, "errors": "replace"}
    with tempfile.TemporaryDirectory() as folder:
        address, relay = f"{folder}/socket", Path(folder, "python")
        relay.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{_WARM_START}" relay "{address}" "$@"\n')
        relay.chmod(0o700)
        start = f"import runpy, sys; sys.executable = {str(relay)!r}; runpy.run_path(sys.argv[1])"
        serve = [python, _WARM_START, "serve", address, "numpy", *_IMPORTS.get(backend.adapter, ())]
        with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as server:
            server.stdout.readline()
            yield lambda script: subprocess.run(
                [python, "-S", "-c", start, script], capture_output=True, timeout=600, **options
            )

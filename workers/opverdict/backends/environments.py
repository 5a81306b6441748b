"""Python environments for runtimes. uv builds each once; it is found again by its packages."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from opverdict.backends.definition import Backend
from opverdict.core.errors import BrokenBackend
from opverdict.process.child import never, run_program
from opverdict.process.locks import locked

_READY = "packages.json"  # written last, so that an interrupted build is started again


class Environments:
    def __init__(self, home: Path) -> None:
        self.folder = home / "environments"

    def find(self, backend: Backend) -> str | None:
        """The backend's interpreter, or None while its environment is yet to be built."""
        if backend.python or not backend.packages:
            return backend.python or sys.executable
        folder = self._folder_for(backend.packages)
        python = folder / "bin" / "python"
        return str(python) if (folder / _READY).exists() and python.exists() else None

    def provide(self, backend: Backend, should_stop: Callable[[], bool] = never) -> str:
        if python := self.find(backend):
            return python
        folder = self._folder_for(backend.packages)
        with locked(folder.with_suffix(".lock"), should_stop):
            if not self.find(backend):
                _build(folder, backend.packages, should_stop)
        return str(folder / "bin" / "python")

    def _folder_for(self, packages: Sequence[str]) -> Path:
        identity = json.dumps([sorted(packages), sys.version_info[:2]])
        return self.folder / hashlib.sha256(identity.encode()).hexdigest()[:20]


def _build(folder: Path, packages: Sequence[str], should_stop: Callable[[], bool]) -> None:
    task = f"install {' '.join(packages)}"
    shutil.rmtree(folder, ignore_errors=True)
    try:
        _uv(task, ["venv", "--python", sys.executable, str(folder)], should_stop)
        _uv(task, ["pip", "install", "--python", str(folder), "--", "numpy", *packages], should_stop)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / _READY).write_text(json.dumps(list(packages)))


def newest_release(requirement: str, should_stop: Callable[[], bool] = never) -> str:
    """The newest version that fits the requirement and has a wheel for this interpreter."""
    with tempfile.TemporaryDirectory() as folder:
        wanted, pinned = Path(folder, "wanted.in"), Path(folder, "pinned.txt")
        wanted.write_text(requirement)
        options = ["--no-deps", "--no-header", "--no-annotate", "--no-build", "--python", sys.executable]
        _uv(
            f"look up {requirement}",
            ["pip", "compile", *options, str(wanted), "-o", str(pinned)],
            should_stop,
        )
        return pinned.read_text().partition("==")[2].strip()


def _uv(task: str, arguments: Sequence[str], should_stop: Callable[[], bool]) -> None:
    import uv

    # uv keeps the user's variables: they may hold the credentials of a private index. Those that pin
    # versions are meant for another environment.
    unwanted = ("OPVERDICT_", "UV_CONSTRAINT", "UV_OVERRIDE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    command = [uv.find_uv_bin(), "--quiet", "--color=never", "--directory", "/", *arguments]
    ended = run_program(command, environment, should_stop)
    if ended.status:
        raise BrokenBackend(f"could not {task}:\n{ended.output}")

"""Environments for runtimes. uv and npm build each once; it is found again by its packages."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from opverdict.backends.definition import Backend
from opverdict.core.errors import BrokenBackend
from opverdict.process.child import never, run_program
from opverdict.process.locks import locked

_READY = "packages.json"  # written last, so that an interrupted build is started again

# Run at each start of the environment's Python. Without a cache every restart after a crash compiles NumPy
# anew. The cache is inside the environment, so PYTHONDONTWRITEBYTECODE still keeps the user's folders clean.
_CACHE_BYTECODE = (
    "import sys; sys.dont_write_bytecode = False; sys.pycache_prefix = sys.prefix + '/bytecode'\n"
)


class Environments:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / "environments"

    def find(self, backend: Backend) -> str | None:
        """The backend's interpreter, or None while its environment is yet to be built."""
        if backend.python or not (backend.packages or backend.npm_packages):
            return backend.python or sys.executable
        folder = self._folder_for(backend)
        python = folder / "bin" / "python"
        if not ((folder / _READY).exists() and python.exists()):
            return None
        with contextlib.suppress(OSError):  # read-only, or just removed
            os.utime(folder / _READY)  # its last use, for retention
        return str(python)

    def provide(self, backend: Backend, should_stop: Callable[[], bool] = never) -> str:
        if python := self.find(backend):
            return python
        folder = self._folder_for(backend)
        with locked(folder.with_suffix(".lock"), should_stop):
            if not self.find(backend):
                _build(folder, backend, should_stop)
        return str(folder / "bin" / "python")

    def _folder_for(self, backend: Backend) -> Path:
        """Named after the first package, so that a user can find the one to delete."""
        identity = json.dumps([_contents(backend), sys.version_info[:2]])
        label = re.findall(r"[\w-]+", " ".join((*backend.npm_packages, *backend.packages, "environment")))[0]
        return self.folder / f"{label[:40]}-{hashlib.sha256(identity.encode()).hexdigest()[:20]}"


def _contents(backend: Backend) -> dict[str, list[str]]:
    return {
        "packages": sorted(backend.packages),
        "excluded_packages": sorted(backend.excluded_packages),
        "npm_packages": sorted(backend.npm_packages),
    }


def _build(folder: Path, backend: Backend, should_stop: Callable[[], bool]) -> None:
    if backend.npm_packages and (lacking := [name for name in ("node", "npm") if not shutil.which(name)]):
        raise BrokenBackend(f"{backend.name} needs Node.js, and PATH has no {' or '.join(lacking)}")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        _install_python_packages(folder, backend, should_stop)
        if backend.npm_packages:
            _install_npm_packages(folder, backend.npm_packages, should_stop)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / _READY).write_text(json.dumps(_contents(backend)))


def _install_python_packages(folder: Path, backend: Backend, should_stop: Callable[[], bool]) -> None:
    task = f"install {' '.join(backend.packages) or 'numpy'}"
    _uv(task, ["venv", "--python", sys.executable, str(folder)], should_stop)
    site_packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    Path(site_packages, "opverdict-bytecode.pth").write_text(_CACHE_BYTECODE)
    options = ["--python", str(folder)]
    if backend.wheels_only:
        options += ["--no-build", *_refreshing(backend.packages)]
    if backend.excluded_packages:
        excluded = folder / "excluded.txt"
        excluded.write_text("\n".join(backend.excluded_packages))
        options += ["--excludes", excluded.as_uri()]  # uv would split a plain path at its spaces
    _uv(task, ["pip", "install", *options, "--", "numpy", *backend.packages], should_stop)


def _install_npm_packages(folder: Path, packages: Sequence[str], should_stop: Callable[[], bool]) -> None:
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
    command = ["npm", "install", *options, "--prefix", str(folder), "--", *packages]
    _run_installer(f"install {' '.join(packages)}", command, should_stop)


def newest_release(requirement: str, should_stop: Callable[[], bool] = never, *, final: bool = False) -> str:
    """The newest version that fits the requirement and has a wheel for this interpreter."""
    with tempfile.TemporaryDirectory() as folder:
        wanted, pinned = Path(folder, "wanted.in"), Path(folder, "pinned.txt")
        wanted.write_text(requirement)
        options = ["--no-deps", "--no-header", "--no-annotate", "--no-build", "--python", sys.executable]
        options += ["--prerelease=disallow"] if final else []
        _uv(
            f"look up {requirement}",
            ["pip", "compile", *options, *_refreshing([requirement]), str(wanted), "-o", str(pinned)],
            should_stop,
        )
        return pinned.read_text().partition("==")[2].strip()


def _refreshing(requirements: Sequence[str]) -> list[str]:
    """uv trusts its copy of an index for minutes, and would miss what was published a moment ago."""
    from packaging.requirements import Requirement

    return [f"--refresh-package={Requirement(each).name}" for each in requirements]


def _uv(task: str, arguments: Sequence[str], should_stop: Callable[[], bool]) -> None:
    import uv

    command = [uv.find_uv_bin(), "--quiet", "--color=never", "--directory", "/", *arguments]
    _run_installer(task, command, should_stop)


def _run_installer(task: str, command: Sequence[str], should_stop: Callable[[], bool]) -> None:
    # Installers keep the user's variables: they may hold the credentials of a private index. Those that pin
    # versions are meant for another environment.
    unwanted = ("OPVERDICT_", "UV_CONSTRAINT", "UV_OVERRIDE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    ended = run_program(command, environment, should_stop)
    if ended.status:
        raise BrokenBackend(f"could not {task}:\n{ended.output}")

import re
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from image.deployment import Deployment
from image.engine import ROOT, any_engine

RELEASE = "2b5bb82"
RECIPE = ["Dockerfile", ".dockerignore", "constraints.txt", "pyproject.toml"]


def copy(names, folder):
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)


@pytest.fixture(scope="session")
def today(tmp_path_factory):
    """Without the `.env`, configuration and overrides of a real deployment in this checkout."""
    folder = tmp_path_factory.mktemp("today")
    sources = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copy({*sources, *RECIPE, "docker-compose.yml", ".env.example"}, folder)
    (folder / "config").mkdir()
    (folder / "config/opverdict.toml").touch()
    return folder


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """With today's recipe, so that both images share their dependencies. None without git's history."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        return None
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "--extract"], cwd=folder, input=archive.stdout, check=True)
    copy(RECIPE, folder)
    return folder


@pytest.fixture(scope="session")
def engine(today, release):
    # In memory if there is room: on some disks, deleting the layers takes longer than all the tests.
    memory = Path("/dev/shm")
    has_room = memory.is_dir() and shutil.disk_usage(memory).free > 6 << 30
    with (
        tempfile.TemporaryDirectory(dir=memory if has_room else None) as folder,
        any_engine(Path(folder), filter(None, [today, release])) as it,
    ):
        yield it


@pytest.fixture
def deployment(engine, today, tmp_path):
    with closing(Deployment(engine, shutil.copytree(today, tmp_path / "checkout"))) as deployment:
        yield deployment

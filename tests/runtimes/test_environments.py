"""Environments, really built."""

import dataclasses
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments

pytestmark = pytest.mark.slow

BACKEND = Backend("mine", "mine.py", packages=("python-dateutil",), excluded_packages=("six",))


def test_an_environment_lacks_what_is_excluded_caches_bytecode_and_lasts_until_it_is_deleted(tmp_path):
    environments = Environments(tmp_path / "a home")
    (tmp_path / "mine.py").write_text("import dateutil")

    python = environments.provide(BACKEND)

    folder = Path(python).parent.parent
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([python, "-c", "import mine"], cwd=tmp_path, env=variables, check=True)
    assert not list(folder.glob("lib/*/site-packages/six*"))
    assert list(folder.glob("bytecode/**/dateutil/__init__.*.pyc"))
    assert not (tmp_path / "__pycache__").exists()
    assert environments.find(dataclasses.replace(BACKEND, excluded_packages=())) is None
    assert environments.find(BACKEND) == python
    assert folder.name.startswith("python-dateutil-")
    shutil.rmtree(folder)
    assert environments.find(BACKEND) is None

"""What a newcomer sees on a machine that lacks something."""

import shutil
import subprocess

import pytest

from support.command import clean_environment
from support.programs import require

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("setting", "outcome"), [("", pytest.skip), ("1", pytest.fail)])
def test_a_missing_program_is_a_skip_unless_programs_are_required(monkeypatch, setting, outcome):
    monkeypatch.setenv("OPVERDICT_REQUIRE_PROGRAMS", setting)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="is not installed") as raised:
        require("no-such-program")
    assert raised.type is outcome.Exception


def test_make_says_which_python_it_needs_and_installs_nothing(pytestconfig, tmp_path):
    files = ["Makefile", "constraints.txt", "pyproject.toml"]
    for name in files:
        shutil.copy(pytestconfig.rootpath / name, tmp_path)
    command = [require("make"), "run", "PYTHON=false"]
    variables = {**clean_environment(), "MAKEFLAGS": ""}
    process = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert process.returncode != 0
    assert "needs Python 3.11 or newer" in process.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == files

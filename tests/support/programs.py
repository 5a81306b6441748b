"""Finds the programs that tests start, and skips the test where one is not installed."""

import os
import shutil
from pathlib import Path

import pytest


def require(*names, also_in=()):
    """The path of the first of `names` that is on PATH or in one of the folders `also_in`."""
    search = os.pathsep.join([os.environ.get("PATH", os.defpath), *map(str, also_in)])
    for name in names:
        if found := shutil.which(name, path=search):
            return Path(found)
    return missing(f"{' or '.join(names)} is not installed")


def missing(reason):
    """Skips the test, or fails it where everything must be installed."""
    if os.environ.get("OPVERDICT_REQUIRE_PROGRAMS") == "1":
        pytest.fail(f"{reason}, and OPVERDICT_REQUIRE_PROGRAMS=1 forbids skipping", pytrace=False)
    pytest.skip(reason)

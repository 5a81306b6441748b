"""What an interpreter has of the packages that cases are built with. None of them is imported."""

from __future__ import annotations

import contextlib
import sys
from importlib import metadata, util
from pathlib import Path

from opverdict.core.errors import OpverdictError
from opverdict.suites.user_files import fingerprint

_GENERATOR_PACKAGES = ("onnx", "numpy", "ml_dtypes")  # the bytes of official cases depend on all three


def generator_versions() -> dict[str, str]:
    versions = {}
    for name in _GENERATOR_PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):  # an old onnx does without ml_dtypes
            versions[name] = metadata.version(name)
    return versions


def main() -> None:
    """Prints a line that changes with this interpreter's onnx, even where its version does not."""
    spec = util.find_spec("onnx")
    if spec is None or spec.origin is None:
        raise OpverdictError(f"{sys.executable} has no onnx package")
    print(generator_versions(), fingerprint(Path(spec.origin).parent))

"""The code that an executor has imported. A rebuilt runtime or an edited adapter may keep its version."""

from __future__ import annotations

import hashlib
import os
import sys
import sysconfig

from opverdict.core.buffers import LARGE


def digest_of_code() -> str:
    """By content, so that like hosts agree. Libraries that a module loads for itself are not seen."""
    digest = hashlib.sha256()
    for name, module in sorted(sys.modules.copy().items()):
        path = getattr(module, "__dict__", {}).get("__file__")  # a lazy module would import on getattr
        if isinstance(path, str) and _is_under_test(name, path) and os.path.isfile(path):
            with open(path, "rb") as file:
                while block := file.read(LARGE):
                    digest.update(block)
    return digest.hexdigest()[:12]


def _is_under_test(name: str, path: str) -> bool:
    if name.partition(".")[0] == "opverdict":
        return name.startswith("opverdict.runtimes.")
    if name.startswith("_") and path.endswith(".py"):  # the hooks of installers, and __main__
        return False
    return "-packages" in path or not path.startswith(sysconfig.get_path("stdlib") + os.sep)

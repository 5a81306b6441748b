"""Started by path: `python launch.py LIFELINE_FD MODULE [ARGUMENT]...` calls that module's `main`.

The interpreter need not have opverdict installed. Only this package is made importable, not its
neighbours, whose NumPy or runtime would shadow the interpreter's own.
"""

import importlib
import importlib.util
import os
import sys


def _import_package() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry not in (here, os.path.realpath(here))]
    spec = importlib.util.spec_from_file_location(
        "opverdict", os.path.join(os.path.dirname(here), "__init__.py")
    )
    assert spec is not None
    assert spec.loader is not None
    sys.modules["opverdict"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["opverdict"])


if __name__ == "__main__":
    _import_package()
    from opverdict.core.errors import OpverdictError
    from opverdict.process.keeper import fork_under_keeper

    fork_under_keeper(int(sys.argv[1]))
    try:
        importlib.import_module(sys.argv[2]).main(*sys.argv[3:])
    except OpverdictError as error:
        sys.exit(str(error))

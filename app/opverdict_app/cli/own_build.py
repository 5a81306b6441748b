"""`opverdict run --package` and `--wheel`: a check's build, on this machine."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from opverdict.backends.definition import Backend
from opverdict.fleet.builds import with_build
from opverdict.fleet.requests import Build, checked
from opverdict.fleet.wheels import digest_of, intact_wheel, store_wheel
from opverdict.process.holds import hold
from opverdict.process.scratch import scratch


def with_own_build(
    home: Path, backends: Iterable[Backend], packages: Sequence[str], wheels: Sequence[Path]
) -> list[Backend]:
    """The build counts as an overridden option, so the run is no default column of the matrix."""
    kept = {path.parent.name: path for path in (_keep(home, wheel) for wheel in wheels)}
    build = checked(Build, {"packages": packages, "wheels": list(kept)})
    named = {"build": [*packages, *(wheel.name for wheel in wheels)]}
    return [
        with_build(each, build, kept.__getitem__).overridden({"run_options": {**each.run_options, **named}})
        for each in backends
    ]


def _keep(home: Path, wheel: Path) -> Path:
    """Under its digest, or a rebuilt wheel would be given the environment of the one before."""
    digest = digest_of(wheel)
    kept = home / "wheels" / digest / wheel.name
    hold(kept.parent)
    if not (kept.exists() and intact_wheel(home, digest)):
        with scratch(home / "wheels") as folder:
            store_wheel(home, Path(shutil.copyfile(wheel, folder / "wheel")), digest, wheel.name)
    return kept

"""Which release of its runtime a backend asks for, and what its age means for the environment."""

import contextlib
import mmap
import re
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from opverdict.backends.catalog import runtime_of, runtime_package
from opverdict.backends.definition import Backend
from opverdict.core.errors import BrokenBackend
from opverdict.core.readings import release_of

# Patterns, because `packaging` is slow to import and every run comes here.
_NAME = re.compile(r"\s*([\w.-]+)")
_PINNED = re.compile(r"\s*[\w.-]+\s*(?:\[.*\])?\s*==\s*(\d[\w.!+]*?)(?:\.\*)?\s*")
_PINNED_IN_NPM = re.compile(r"(.+)@(\d+\.\d+\.\d+(?:-[\w.-]+)?)")


class Release(NamedTuple):
    package: str
    version: str
    requirement: str


def name_in(requirement: str) -> str:
    """In its canonical form. Empty for an address or a path."""
    found = _NAME.match(requirement)
    is_name = found and not re.search(r"[/\\]|\.whl$", re.split("[@;]", requirement)[0])
    return re.sub(r"[-_.]+", "-", found[1]).lower() if found and is_name else ""


def pinned_releases(backend: Backend) -> list[Release]:
    """Of its runtime. A check's build may be of any package."""
    own = name_in(runtime_package(backend))
    builds = [pin.alternatives for pin in runtime_of(backend).pins.values()]
    pinned = [
        Release(name_in(each), at[1], each) for each in backend.packages if (at := _PINNED.fullmatch(each))
    ]
    return [
        each
        for each in pinned
        if backend.wheels_only or each.package == own or any(re.fullmatch(x, each.package) for x in builds)
    ]


def pinned_npm_release(backend: Backend) -> Release | None:
    pinned = filter(None, map(_PINNED_IN_NPM.fullmatch, backend.npm_packages))
    return next((Release(at[1], at[2], at[0]) for at in pinned if at[1] == runtime_package(backend)), None)


def require_known_release(backend: Backend) -> None:
    """Raises BrokenBackend. A pre-release counts as the release that it leads to."""
    for release in filter(None, (*pinned_releases(backend), pinned_npm_release(backend))):
        oldest = runtime_of(backend).oldest.get(release.package)
        if oldest and release_of(release.version)[:2] < release_of(oldest)[:2]:
            raise BrokenBackend(
                f"{release.package} {release.version} is too old: "
                f"the oldest release that the adapter {backend.adapter} knows is {oldest}"
            )


def built_for_numpy_1(site_packages: Path, requirements: Sequence[str]) -> list[str]:
    """Those that cannot work with the NumPy 2 that is installed beside them. Their metadata seldom says so.

    An extension finds NumPy's C API by the name of a module, which NumPy 2 changed.
    """
    installed = {name_in(each.name): each for each in metadata.distributions(path=[str(site_packages)])}
    if "numpy" not in installed or installed["numpy"].version.startswith("1."):
        return []
    named = sorted((installed.keys() - {"numpy"}) & {*map(name_in, requirements)})
    return [name for name in named if any(map(_knows_only_numpy_1, _extensions(installed[name])))]


def _extensions(package: metadata.Distribution) -> Iterator[Path]:
    for file in package.files or ():
        if file.suffix in (".so", ".pyd") and not file.name.startswith("lib"):
            yield Path(file.locate())


def _knows_only_numpy_1(path: Path) -> bool:
    with (
        contextlib.suppress(OSError, ValueError),  # missing or empty
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code,
    ):
        old_names = b"numpy.core._multiarray_umath", b"numpy.core.multiarray"
        return code.find(b"numpy._core") < 0 and any(code.find(name) >= 0 for name in old_names)
    return False

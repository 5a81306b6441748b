"""A backend with a check's build in place of its own runtime."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from opverdict.backends.catalog import runtime_of
from opverdict.backends.definition import Backend
from opverdict.backends.environments import newest_release
from opverdict.core.errors import BrokenBackend
from opverdict.fleet.requests import Build
from opverdict.process.child import never

_ONNXRUNTIME = "onnxruntime"
_ADD_ONS = ("-ep-", "-extensions", "-genai", "-tools")  # named like builds of onnxruntime, but used beside it


def with_build(
    backend: Backend,
    build: Build,
    find_wheel: Callable[[str], Path],
    should_stop: Callable[[], bool] = never,
) -> Backend:
    """Every package of the build is pinned, and a wheel's path holds its digest, so equal backends hold
    equal builds. Whether builds are allowed is the caller's question. Raises BrokenBackend.
    """
    given = [_pinned(package, should_stop) for package in build.packages]
    given += [_from_wheel(find_wheel(digest)) for digest in build.wheels]
    if not given:
        return backend
    runtime = runtime_of(backend)
    implied = (runtime.package or "onnx", *runtime.companions)
    own = [Requirement(each) for each in backend.packages or implied]
    for requirement in given:
        requirement.extras = requirement.extras or _extras(own, requirement.name)
    replaced = {role for each in given for role in (_role(each), canonicalize_name(each.name))}
    supplied = tuple(map(str, given))
    packages = (*supplied, *(str(each) for each in own if _role(each) not in replaced))
    return dataclasses.replace(backend, python=None, packages=packages, supplied=supplied, wheels_only=True)


def _pinned(package: str, should_stop: Callable[[], bool]) -> Requirement:
    """A range is looked up each time: last week's newest must not pass for today's."""
    requirement = Requirement(package)
    clauses = list(requirement.specifier)
    if len(clauses) == 1 and clauses[0].operator == "==" and not clauses[0].version.endswith("*"):
        return requirement
    try:
        release = Version(newest_release(str(requirement), should_stop))
    except InvalidVersion:
        raise BrokenBackend(f"could not tell which release {package} stands for") from None
    requirement.specifier = type(requirement.specifier)(f"=={release}")
    return requirement


def _from_wheel(path: Path) -> Requirement:
    try:
        name = parse_wheel_filename(path.name)[0]
    except InvalidWheelFilename as error:
        raise BrokenBackend(f"could not install {path.name}: {error}") from None
    return Requirement(f"{name} @ {path.absolute().as_uri()}")


def _extras(own: Iterable[Requirement], name: str) -> set[str]:
    """Such as the CUDA libraries that onnxruntime-gpu needs."""
    same = (each for each in own if canonicalize_name(each.name) == canonicalize_name(name))
    return {extra for each in same for extra in each.extras}


def _role(requirement: Requirement) -> str:
    """The builds of onnxruntime all install the same module, so one takes the place of another."""
    name = canonicalize_name(requirement.name)
    if name == "onnxruntime-qnn" and not re.search(r"(==|~=|qnn-)1\.|<2$", str(requirement)):
        return name  # a plugin from release 2 on
    is_build = name.startswith((f"{_ONNXRUNTIME}-", "ort-nightly")) and not any(x in name for x in _ADD_ONS)
    return _ONNXRUNTIME if is_build else name

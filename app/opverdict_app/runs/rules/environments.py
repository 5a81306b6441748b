"""Tells the build under test from what surrounds it, so that each can be blamed for its own faults."""

from collections.abc import Collection, Mapping

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from opverdict.backends.definition import NVIDIA_LIBRARIES

HOST = frozenset({"cpu", "platform", "gpu", "driver", "cuda", "python"})
_LIBRARIES = ("numpy", "onnx")


def outside_build(under_test: Collection[str]) -> set[str]:
    """Names in a run's environment. Without a build, onnx may be the very runtime that a commit changes."""
    libraries = (*(_LIBRARIES if under_test else ("numpy",)), *NVIDIA_LIBRARIES)
    return {*HOST, *(name for name in libraries if name not in under_test)}


def differing(one: Mapping[str, str], other: Mapping[str, str]) -> set[str]:
    return {name for name in {*one, *other} if one.get(name) != other.get(name)}


def distribution_of(package: str) -> str:
    return canonicalize_name(Requirement(package).name)


def control_build(
    build: Mapping[str, list[str]], base: Mapping[str, str], head: Mapping[str, str], changed: Collection[str]
) -> dict[str, list[str]]:
    """The baseline's build, at the releases that it had then, with the libraries that the head has now."""
    if not build:
        return {}
    names = (*_LIBRARIES, *(name for name in NVIDIA_LIBRARIES if name in base))  # never another CUDA's
    libraries = [_as_installed(name, head) for name in names if name in changed and name in head]
    return {**build, "packages": [*pinned(build, base).get("packages", ()), *libraries]}


def pinned(build: Mapping[str, list[str]], environment: Mapping[str, str]) -> dict[str, list[str]]:
    """At the releases that a run had, since a range may have come to mean a newer one."""
    packages = [_as_installed(package, environment) for package in build.get("packages", ())]
    return {**build, "packages": packages} if packages else dict(build)


def _as_installed(package: str, environment: Mapping[str, str]) -> str:
    requirement = Requirement(package)
    try:
        release = Version(environment.get(distribution_of(package), ""))
    except InvalidVersion:  # a runtime may call its version anything
        return package
    if not any(each.operator == "==" and "*" not in each.version for each in requirement.specifier):
        requirement.specifier = SpecifierSet(f"=={release}")
    return str(requirement)

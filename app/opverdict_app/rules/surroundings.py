"""Tells the build under test from what surrounds it, so that each can be blamed for its own faults."""

from collections.abc import Collection, Mapping

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_HOST = ("cpu", "platform", "gpu", "driver", "cuda", "python")
_LIBRARIES = ("numpy", "onnx")


def surroundings(under_test: Collection[str]) -> set[str]:
    """Names in a run's environment. Without a build, onnx may be the very runtime that a commit changes."""
    libraries = _LIBRARIES if under_test else ("numpy",)
    return {*_HOST, *(name for name in libraries if name not in under_test)}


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
    packages = [_as_installed(package, base) for package in build.get("packages", ())]
    packages += [f"{name}=={head[name]}" for name in _LIBRARIES if name in changed and name in head]
    return {**build, "packages": packages}


def _as_installed(package: str, environment: Mapping[str, str]) -> str:
    requirement, release = Requirement(package), environment.get(distribution_of(package))
    if release and not any(clause.operator == "==" for clause in requirement.specifier):
        requirement.specifier &= f"=={release}"
    return str(requirement)

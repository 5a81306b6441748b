"""From a backend's name, with or without a version, to its definition."""

import dataclasses
import difflib
import importlib
import re
from collections.abc import Mapping

from opverdict.backends.definition import Backend, Runtime
from opverdict.core.errors import OpverdictError

# Of `opverdict/runtimes/`, in the order in which their backends are listed.
_FOLDERS = (
    "onnxruntime",
    "reference",
    "opencv",
    "tract",
    "openvino_native",
    "tvm",
    "iree",
    "ort_web",
    "mxnet",
    "gluon",
    "onnx_backend",
    "converter",
    "command",
)

_DEFINITIONS = [importlib.import_module(f"opverdict.runtimes.{folder}.definition") for folder in _FOLDERS]
RUNTIMES: dict[str, Runtime] = {module.RUNTIME.adapter: module.RUNTIME for module in _DEFINITIONS}
BUILT_IN = {backend.name: backend for runtime in RUNTIMES.values() for backend in runtime.backends}


def runtime_of(backend: Backend) -> Runtime:
    """Of a user's own adapter, nothing is known."""
    return RUNTIMES.get(backend.adapter) or Runtime(backend.adapter)


def runtime_package(backend: Backend) -> str:
    """The package whose version NAME@VERSION sets. Empty if that is not known."""
    return backend.runtime_package or runtime_of(backend).package or ""


def find_backend(name: str, configured: Mapping[str, Backend]) -> Backend:
    known = {**BUILT_IN, **configured}
    if name in known:
        return known[name]
    plain, at, version = name.partition("@")
    backend = known.get(plain) or known.get(plain.lower())
    if backend is None:
        close = difflib.get_close_matches(plain, known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
        raise OpverdictError(f"there is no backend {plain!r}; {hint}")
    return at_version(backend, version) if at else backend


def at_version(backend: Backend, version: str) -> Backend:
    """The backend with that release of its runtime's package, in an environment of its own."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name
    from packaging.version import InvalidVersion, Version

    package = runtime_package(backend)
    if not package:
        raise OpverdictError(f"{backend.name}@{version}: set runtime_package to say whose version that is")
    if any(_npm_name(spec) == package for spec in backend.npm_packages):
        return _at_npm_version(backend, package, version)
    try:
        release = Version(version)
    except InvalidVersion:
        raise OpverdictError(
            f"{backend.name}@{version}: {version!r} is not a version, such as 1.26.0"
        ) from None
    runtime = canonicalize_name(Requirement(package).name)
    others = [spec for spec in backend.packages if canonicalize_name(Requirement(spec).name) != runtime]
    if not backend.packages:
        others += runtime_of(backend).companions
    others = [f"{spec}=={release}" if spec in runtime_of(backend).in_step else spec for spec in others]
    packages = (f"{package}=={release}", *others)
    return dataclasses.replace(backend, name=f"{backend.name}@{release}", python=None, packages=packages)


def _at_npm_version(backend: Backend, package: str, version: str) -> Backend:
    # npm would take anything shorter for a range, and anything else for a tag, a path or a URL.
    if not re.fullmatch(r"\d+\.\d+\.\d+(-[\w.-]+)?", version):
        raise OpverdictError(f"{backend.name}@{version}: {version!r} is not a version, such as 1.26.0")
    others = [spec for spec in backend.npm_packages if _npm_name(spec) != package]
    pinned = (f"{package}@{version}", *others)
    return dataclasses.replace(backend, name=f"{backend.name}@{version}", python=None, npm_packages=pinned)


def _npm_name(spec: str) -> str:
    return spec[:1] + spec[1:].partition("@")[0]  # a scope begins with @ too

"""A reproducer's script, from its runtime's template, and the packages that the script needs."""

import importlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import jinja2
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from opverdict.backends.catalog import RUNTIMES, runtime_of, runtime_package
from opverdict.backends.cuda import is_usual_tensorrt
from opverdict.backends.definition import NVIDIA_LIBRARIES, Backend, Pin
from opverdict.core import dtypes
from opverdict.core.result import Outcome, Result
from opverdict.reproducers.files import CaseFiles
from opverdict.reproducers.own_adapter import OwnAdapter
from opverdict.runner.attempt import MOST_CALLS

_HERE = Path(__file__).parent
_RUNTIME_FOLDERS = _HERE.with_name("runtimes")
_TEMPLATE = "reproducer.py.jinja"
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_COMMON_PINS = {"numpy": Pin("numpy", "numpy"), "onnx": Pin("onnx", "onnx")}
_VERSION = re.compile(r"\d[\w.+!-]*", re.ASCII)
_PACKAGE = re.compile(r"[a-z\d][a-z\d-]*", re.ASCII)

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader([_HERE, _RUNTIME_FOLDERS]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters["py"] = repr
_templates.globals["DTYPES"] = dtypes.BY_NAME


def script_for(
    backend: Backend,
    environment: Mapping[str, str],
    files: CaseFiles,
    adapter: OwnAdapter | None = None,
    result: Result | None = None,
) -> str | None:
    """None where the runtime has no template, and for the export direction."""
    folder = _RUNTIME_FOLDERS / backend.adapter.replace("-", "_")
    is_built_in = backend.adapter.replace("_", "-") in RUNTIMES and (folder / _TEMPLATE).exists()
    if not (is_built_in or adapter) or backend.direction != "import":
        return None
    if threads := backend.threads_for(files.threads):
        backend = backend.overridden({"threads": threads})
    may_race = (threads or 1) > 1
    rounds = 100 if may_race and files.threads else MOST_CALLS if may_race or (result and result.flaky) else 1
    own = {"adapter": adapter}
    if is_built_in and (folder / "reproducer.py").exists():
        module = importlib.import_module(f"opverdict.runtimes.{folder.name}.reproducer")
        own = module.template_variables(backend, environment)
    variables = {name: environment.get(name, "1") for name in _THREADS}
    if "onnxruntime" in environment:
        variables["ORT_DISABLE_TELEMETRY"] = "1"
    return _templates.get_template(
        f"{folder.name}/{_TEMPLATE}" if is_built_in else "own_adapter.py.jinja"
    ).render(
        files=files,
        options=backend.options,
        fed="given(inputs)" if files.narrow else "inputs",
        timeout=backend.timeout * backend.repeats,
        compile_timeout=backend.compile_timeout,
        threads=threads,
        was_wrong=result and result.outcome is Outcome.WRONG,
        rounds=max(rounds, backend.repeats),
        variables=variables,
        **own,
    )


def variables_left_out(backend: Backend) -> list[str]:
    """Those of the backend that could change an answer. A script sets none, since they may hold secrets."""
    harmless = {name for runtime in RUNTIMES.values() for name in runtime.harmless_variables}
    return sorted(backend.env.keys() - harmless)


def pins(backend: Backend, environment: Mapping[str, str], build_packages: Iterable[str] = ()) -> list[str]:
    """What was imported, at its version, then the backend's other packages as it asks for them."""
    # A check's build comes last, and so wins.
    packages = (*runtime_of(backend).companions, *backend.packages, *build_packages)
    # Those that were chosen for the run's host take the place of the usual ones.
    if libraries := [
        f"{name}=={environment[name]}" for name in environment if _is_library(name, environment)
    ]:
        packages = (*(each for each in packages if not is_usual_tensorrt(each)), *libraries)
    asked = {canonicalize_name(each.name): each for each in _parsed(packages)}
    lines = []
    for key, pin in _known_pins(backend).items():
        version = environment.get(key, "")
        if not _VERSION.fullmatch(version):
            continue
        # The run tells which package held a library that the backend's own option names.
        told = environment.get(f"{key}_package", "") if key in backend.options else ""
        told = told if _PACKAGE.fullmatch(told) else ""
        names = [name for name in asked if re.fullmatch(told or pin.alternatives, name)]
        own = [asked.pop(name) for name in names]
        usual = told or pin.by_provider.get(environment.get("provider", ""), pin.package)
        if own:
            lines.append(_pinned(own[-1], version + pin.suffix))
        elif usual:
            lines.append(f"{usual}=={version}{pin.suffix}")
    return [*lines, *map(str, asked.values())]


def npm_pins(backend: Backend, environment: Mapping[str, str]) -> list[str]:
    """The runtime's package at the version that ran, if it comes from npm."""
    name = runtime_package(backend)
    is_known = backend.npm_packages and _VERSION.fullmatch(environment.get(name, ""))
    return [f"{name}@{environment[name]}"] if is_known else []


def _is_library(name: str, environment: Mapping[str, str]) -> bool:
    return bool(name in NVIDIA_LIBRARIES and _VERSION.fullmatch(environment[name]))


def _known_pins(backend: Backend) -> dict[str, Pin]:
    """Of every runtime, since a user's own adapter may wrap any."""
    known = dict(_COMMON_PINS)
    for runtime in RUNTIMES.values():
        known.update(runtime.pins)
    if module := re.match(r"\w+", str(backend.options.get("module", ""))):
        known.setdefault(module[0], Pin("", canonicalize_name(module[0])))
    return known


def _pinned(requirement: Requirement, version: str) -> str:
    if re.fullmatch(r"==[^,*]+", str(requirement.specifier)):
        return str(requirement)  # a nightly's own version is more exact than its module's
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}=={version}"


def _parsed(packages: Iterable[str]) -> Iterator[Requirement]:
    """An address may hold a password, and is left out."""
    for text in packages:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if not requirement.url:
            yield requirement

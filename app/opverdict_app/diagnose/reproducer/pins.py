"""A run's environment as a requirements file."""

import re
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from opverdict.backends.definition import Backend
from opverdict.core.providers import PLUGINS
from opverdict_app.base.markdown import flat
from opverdict_app.runs.rules.run import Run

# By the key in an environment: the usual package, and the names of those that take its place.
_PACKAGES = {
    "numpy": ("numpy", "numpy"),
    "onnx": ("onnx", "onnx"),
    "onnxruntime": ("onnxruntime", r"onnxruntime(-(?!ep-|extensions|genai|tools).*)?|ort-nightly.*"),
    "plugin": ("", r"onnxruntime-ep-.*"),
    "opencv": ("opencv-python-headless", r"opencv-.*"),
    "tract": ("tract", "tract"),
    "openvino": ("openvino", "openvino"),
}
_VERSION = re.compile(r"\d[\w.+!-]*", re.ASCII)


def requirements(run: Run, backend: Backend) -> str:
    facts = (f"# {flat(name)}: {flat(value)}" for name, value in run.environment.items())
    return "\n".join([*facts, *pins(run, backend)]) + "\n"


def pins(run: Run, backend: Backend) -> list[str]:
    """What was imported, at its version, then the backend's other packages as it asks for them."""
    asked = {canonicalize_name(each.name): each for each in _parsed(run, backend)}
    known = dict(_PACKAGES)
    if module := re.match(r"\w+", str(backend.options.get("module", ""))):
        known.setdefault(module[0], ("", canonicalize_name(module[0])))
    lines = []
    for key, (usual, pattern) in known.items():
        version = run.environment.get(key, "")
        if not _VERSION.fullmatch(version):
            continue
        names = [name for name in asked if re.fullmatch(pattern, name)]
        own = [asked.pop(name) for name in names]
        if key == "plugin":
            usual = PLUGINS.get(run.environment.get("provider", ""), "").replace("_", "-")
        if own and re.fullmatch(r"==[^,*]+", str(own[-1].specifier)):
            lines.append(str(own[-1]))  # a nightly's own version is more exact than its module's
        elif name := own[-1].name if own else usual:
            extras = f"[{','.join(sorted(own[-1].extras))}]" if own and own[-1].extras else ""
            lines.append(
                f"{name}{extras}=={version}{'.*' if key == 'opencv' else ''}"
            )  # its wheels add a part
    return [*lines, *map(str, asked.values())]


def _parsed(run: Run, backend: Backend) -> Iterator[Requirement]:
    """A check's build comes last, and so wins. An address may hold a password, and is left out."""
    implied = ["pillow"] if backend.adapter == "reference" else []
    for text in (*implied, *backend.packages, *run.build.get("packages", ())):
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        if not requirement.url:
            yield requirement
